"""A run's monitoring log, as plain text."""

from collections.abc import Hashable
from dataclasses import replace
from math import inf

from riskbound.certification.certificate import Certificate, shown_limit
from riskbound.quantities.metrics import FPR, RECALL, SPECIFICITY
from riskbound.records.certification import CertificationRecord
from riskbound.records.monitoring import Look, MonitorRecord, StatementState
from riskbound.report import overview
from riskbound.report.cells import Noted, Table

_MOST_PLOTTED = 4
_MOST_IN_TERMINAL = 8


def without_repeats(record: MonitorRecord, n_classes: int) -> MonitorRecord:
    """Keep one statement on each number, and its alarm: the first to break, if any did."""
    alike: dict[Hashable, list[StatementState]] = {}
    for statement in record.statements:
        number = _number_of(statement.certificate, n_classes), statement.is_required
        alike.setdefault(number, []).append(statement)
    kept = [
        min(twins, key=lambda each: (each.alarm_at or inf, each.certificate.label is not None))
        for twins in alike.values()
    ]
    names = {statement.name for statement in kept}
    alarms = [alarm for alarm in record.alarms if alarm.name in names]
    return replace(record, statements=kept, alarms=alarms)


def _number_of(certificate: Certificate, n_classes: int) -> Hashable:
    """Identify what is bounded, alike for a class's error and the metric that restates it."""
    quantity = certificate.bounded
    metric = FPR if quantity.metric == SPECIFICITY else quantity.metric
    label = quantity.label
    positive = certificate.positive
    if label is not None and positive is not None and (label == positive or n_classes == 2):
        metric = RECALL if label == positive else FPR
        label = None
    is_guarantee = certificate.side == quantity.metric.side
    return metric, label, quantity.attacked, certificate.by, certificate.slice, is_guarantee


def plotted(record: MonitorRecord) -> list[StatementState]:
    """Pick the statements to draw: the headline, any with an alarm, then those that matter most."""
    headline, *others = record.statements
    others.sort(key=lambda statement: not statement.alarm_at)
    distinct: dict[tuple[Look, ...], StatementState] = {}
    for statement in (headline, *others):
        if statement.history:
            distinct.setdefault(tuple(statement.history), statement)
    return list(distinct.values())[:_MOST_PLOTTED]


def statements(record: MonitorRecord, is_page: bool) -> Table:
    """Tabulate each statement against the batches. A terminal gets the first few, and alarms."""
    every = record.statements
    is_attacked = every[0].certificate.bounded.attacked
    alike = [each for each in every if each.certificate.bounded.attacked == is_attacked]
    first = alike[:_MOST_IN_TERMINAL]
    rows = []
    for statement in every:
        name = statement.name
        if statement.alarm_at:
            name = Noted(name, f"alarm at batch {statement.alarm_at}")
        if is_page or statement.alarm_at or statement in first:
            rows.append([name, *statement.shown().values()])
    if len(rows) < len(every):
        rows.append([f"{len(every) - len(rows):,} more in the report", "", "", "", ""])
    return Table(["", "certified", "last batch", "all batches", "bound on those"], rows)


def statements_key(record: MonitorRecord) -> list[str]:
    """Explain it if the error is watched against a tighter bound than the scorecard shows."""
    own = shown_limit(record.certified)
    shared = shown_limit(record.in_scorecard)
    if own == shared:
        return []
    return [
        f"The error is watched against its own bound, {own}. The run's scorecard has {shared}, "
        "since its bounds hold together."
    ]


def cover(record: MonitorRecord, run: CertificationRecord) -> dict[str, str]:
    """Say whose run is monitored, when it was certified, and when it last got a batch."""
    of_run = overview.cover(run)
    return {
        "Owner": of_run["Owner"],
        "Certified": of_run["Date"],
        "Data period": of_run["Data period"],
        "Latest batch": record.batches[-1].added if record.batches else "none",
    }


def batches(record: MonitorRecord) -> Table:
    """Tabulate the log's batches, in the order in which they came."""
    rows = []
    for batch in record.batches:
        number = str(batch.number or "no labels")
        if batch.withdrawn:
            number = Noted("withdrawn", batch.withdrawn)
        rows.append([batch.name, batch.added, f"{batch.n_rows:,}", number])
    return Table(["file", "added", "rows", "batch"], rows)
