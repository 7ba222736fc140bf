"""Sum up where a monitored certificate stands, for the terminal, the page and the JSON."""

from collections.abc import Sequence

import numpy as np

from riskbound.certification.certificate import shown_limit
from riskbound.certification.decisions.scorecard import Scorecard
from riskbound.inputs import Array
from riskbound.monitoring.batches import Batch, alarms_in, labelled
from riskbound.monitoring.monitored import Monitored, counts_of
from riskbound.monitoring.statements import Statement
from riskbound.records.monitoring import Alarm, BatchEntry, Look, MonitorRecord, StatementState

# Fewer rows than this would show their own labels.
_FEWEST_SHOWN = 5


def record_of(monitored: Monitored, batches: Sequence[Batch]) -> MonitorRecord:
    """Set each monitored statement against these batches."""
    numbers = {batch: number for number, batch in enumerate(labelled(batches), 1)}
    entries = [
        BatchEntry(
            name=batch.name,
            added=batch.added,
            n_rows=batch.n_rows,
            changes=batch.changes,
            withdrawn=batch.withdrawn,
            number=numbers.get(batch),
        )
        for batch in batches
    ]
    return MonitorRecord(
        certificate=monitored.certificate(batches),
        certified=monitored.headline,
        in_scorecard=Scorecard(tuple(monitored.scorecard)).in_place_of(monitored.headline),
        alarms=alarms_of(monitored, batches),
        statements=[_state(monitored, statement, batches) for statement in monitored.statements],
        batches=entries,
    )


def alarms_of(monitored: Monitored, batches: Sequence[Batch]) -> list[Alarm]:
    """Describe each statement that the batches have broken."""
    raised_at = alarms_in(batches)
    alarms = []
    for statement in monitored.statements:
        if statement.key not in raised_at:
            continue
        number = raised_at[statement.key]
        observed = _observed(statement, counts_of(statement, batches)[number - 1 : number])
        metric = statement.quantity.metric
        there = "" if observed is None else f", where it was {metric.shown(observed)}"
        text = (
            f"The {statement.name} was certified as {shown_limit(statement.certificate)}. The "
            f"evidence against that sufficed at batch {number}{there}."
        )
        alarms.append(Alarm(statement.name, number, text))
    return alarms


def history_of(monitored: Monitored, statement: Statement, batches: Sequence[Batch]) -> list[Look]:
    """Give, for each labelled batch, what it showed of a statement and the bound up to it."""
    counts = counts_of(statement, batches)
    return [
        Look(_observed(statement, counts[i : i + 1]), _bound(monitored, statement, counts[: i + 1]))
        for i in range(len(counts))
    ]


def _state(monitored: Monitored, statement: Statement, batches: Sequence[Batch]) -> StatementState:
    """Set one statement against the batches. A slice gets a history only if it has an alarm."""
    counts = counts_of(statement, batches)
    alarm_at = alarms_in(batches).get(statement.key)
    has_history = statement.kind != "slice" or alarm_at
    return StatementState(
        name=statement.name,
        certificate=statement.certificate,
        is_required=statement.kind == "requirement",
        last=_observed(statement, counts[-1:]),
        observed=_observed(statement, counts),
        bound=_bound(monitored, statement, counts),
        alarm_at=alarm_at,
        history=history_of(monitored, statement, batches) if has_history else [],
    )


def _observed(statement: Statement, counts: Array) -> float | None:
    """Give a statement's metric on these batches, as the alarm counts it. None on too few rows."""
    n_against, n_others = map(np.sum, statement.against(counts))
    if n_against + n_others < _FEWEST_SHOWN:
        return None
    n_bad = n_against if statement.is_guarantee else n_others
    return float(statement.quantity.metric.of_rate(n_bad / (n_against + n_others)))


def _bound(monitored: Monitored, statement: Statement, counts: Array) -> float | None:
    """Bound a statement's metric from these batches. None on too few rows, or on the other side."""
    if not statement.is_guarantee or 0 < counts[:, :2].sum() < _FEWEST_SHOWN:
        return None
    return monitored.bound(statement, counts)
