"""Bounds as intervals to draw, from the observed value to the proven one, against a requirement.

A run may hold several true bounds on one quantity. What is chosen here has one for each.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isfinite, isinf
from typing import Any, NamedTuple

from riskbound.bounds.rounding import amount
from riskbound.certification.certificate import Certificate, shown_estimate
from riskbound.certification.decisions.decision import Decision
from riskbound.quantities.metrics import ERROR, FPR, HALF_WIDTH, SPECIFICITY
from riskbound.quantities.requirement import Requirement
from riskbound.records.certification import CertificationRecord
from riskbound.report import scorecard
from riskbound.report.charts import round_ceiling
from riskbound.report.wording import Wording, capitalised, metric_of


class Target(NamedTuple):
    """A required level, and whether a bound is accepted as meeting it."""

    requirement: Requirement
    is_met: bool


@dataclass(frozen=True)
class Interval:
    """One quantity on an axis from 0 to `end`. `sides` has its guarantee, and any other bound."""

    name: str
    sides: Sequence[Certificate]
    target: Target | None = None
    note: str = ""
    end: float | None = None

    @property
    def guarantee(self) -> Certificate:
        """Give the bound that says how bad the quantity can be."""
        return self.sides[0]

    @property
    def is_known(self) -> bool:
        """Tell whether the quantity is the same on every row, and so has no estimate."""
        return self.guarantee.bounded.metric == HALF_WIDTH

    @property
    def observed(self) -> float | None:
        """Give the value on the counted rows, or None if none of them shows it."""
        value = self.guarantee.empirical
        return value if self.guarantee.n and isfinite(value) and not self.is_known else None

    @property
    def span(self) -> list[float]:
        """List the observed value and the bounds, in their order on the axis."""
        bounds = [side.bound for side in self.sides]
        if self.is_known:
            return [0, *bounds]
        return sorted(bounds if self.observed is None else [*bounds, self.observed])

    @property
    def proven(self) -> str:
        """Write what is proven, as in "at most 7.3%" or "2.1% to 7.3%"."""
        metric = self.guarantee.bounded.metric
        if self.is_known:
            return f"±{metric.rounded(self.guarantee.bound)}"
        if isinf(self.guarantee.bound):
            return "no limit, as the rows are too few"
        ends = {side.side: metric.rounded(side.bound, side.side) for side in self.sides}
        if len(ends) == 2:
            return f"{ends['lower'].removesuffix(' points')} to {ends['upper']}"
        return f"at most {ends['upper']}" if "upper" in ends else f"at least {ends['lower']}"

    @property
    def seen(self) -> str:
        """Write the observed value."""
        return shown_estimate(self.guarantee)

    @property
    def status(self) -> str:
        """Say "met" or "missed", or nothing if no level is required."""
        if self.target is None:
            return ""
        return "met" if self.target.is_met else "missed"

    def place(self, value: float) -> float:
        """Give a value's place on the axis, in percent of its length."""
        return round(100 * min(max(value / self._end, 0), 1), 1)

    def tick(self, value: float | None = None) -> str:
        """Write a value on the axis or, by default, its end."""
        metric = self.guarantee.bounded.metric
        value = self._end if value is None else value
        if metric.is_in_units:
            return amount(value, digits=10)
        return metric.in_its_unit(f"{100 * value:.10g}%" if metric.is_share else f"{value:.10g}")

    @property
    def _end(self) -> float:
        return self.end or self.guarantee.bounded.metric.scale


def on_one_axis(intervals: Sequence[Interval]) -> list[Interval]:
    """Give intervals of one metric the shortest round axis that holds them all."""
    values = [value for interval in intervals for value in interval.span if isfinite(value)]
    values += [interval.target.requirement.level for interval in intervals if interval.target]
    highest = intervals[0].guarantee.bounded.metric.highest
    end = min(round_ceiling(1.1 * max(values, default=0)), highest)
    return [replace(interval, end=end) for interval in intervals]


def of_limit(record: CertificationRecord) -> Target | None:
    """Give the user's limit on the error as a target, if there is one."""
    limit = record.limit
    if limit is None:
        return None
    return Target(Requirement(ERROR, limit.max_error), limit.meets_max_error)


def is_error_required(decision: Decision) -> bool:
    """Tell whether a requirement is about the error on all rows."""
    requirements = [verdict.requirement for verdict in decision.verdicts]
    return any(each.metric == ERROR and not each.in_every_slice for each in requirements)


def errors(record: CertificationRecord, words: Wording) -> list[Interval]:
    """List the bounds on the error that the scorecard has in no form: on all rows, and by class."""
    headline = record.certificate
    decision = record.decision
    intervals: list[Interval] = []
    if decision.has_coverage:
        return intervals
    if _is_error_apart(record):
        name = "All kept rows" if headline.kept_classes or headline.labelled_only else "All rows"
        intervals += _views(name, [headline], of_limit(record), _counted(headline))
    # The error on the positive class is one less the recall and, of two classes, the other's is
    # the false-positive rate.
    is_positive_set = decision.goal is not None and headline.positive is not None
    for label, certificate in headline.per_class.items():
        if not (is_positive_set and (label == headline.positive or len(words.classes) == 2)):
            name = capitalised(words.where(label))
            intervals += _views(name, [certificate], None, _counted(certificate))
    return on_one_axis(intervals) if intervals else []


def classes(headline: Certificate, words: Wording) -> list[Interval]:
    """List the bounds on the share of each class's rows that their sets miss."""
    return on_one_axis(
        [
            Interval(f"{words.label} is {label}", [certificate], note=_counted(certificate))
            for label, certificate in headline.per_class.items()
        ]
    )


def error_shown(record: CertificationRecord) -> Certificate:
    """Give the one bound on the error on all rows that the page has."""
    return record.certificate if _is_error_apart(record) else record.decision.scorecard[ERROR.name]


def _is_error_apart(record: CertificationRecord) -> bool:
    """Tell whether the error on all rows is shown by its own bound, and not by the scorecard's."""
    decision = record.decision
    if decision.goal is None or ERROR.name not in decision.scorecard:
        return True
    if decision.has_coverage:
        return False
    return record.limit is not None and not is_error_required(decision)


def metrics(record: CertificationRecord, words: Wording) -> list[Interval]:
    """List the scorecard's metrics on all rows, with the required ones first."""
    decision = record.decision
    names = _without_mirror(scorecard.names_in_order(decision), decision)
    intervals = []
    for name in names:
        if name == ERROR.name and _is_error_apart(record):
            continue
        sides = decision.scorecard.sides(name)
        guarantee = sides[0]
        metric = metric_of(guarantee)
        note = f"{capitalised(words.meaning(guarantee))}. {_counted(guarantee)}"
        if baseline := scorecard.baseline(guarantee):
            note += (
                f"; {'a constant answer' if decision.has_coverage else 'guessing'} gives {baseline}"
            )
        target = _target(decision, guarantee)
        intervals += _views(capitalised(metric.title), sides, target, f"{note}.")
    return _with_units_on_one_axis(intervals)


def _with_units_on_one_axis(intervals: list[Interval]) -> list[Interval]:
    """Give the intervals in the label's units one axis, since those have no natural end."""
    in_units = [each for each in intervals if each.guarantee.bounded.metric.is_in_units]
    if not in_units:
        return intervals
    end = max(on_one_axis([each])[0].end or 0 for each in in_units)
    return [replace(each, end=end) if each in in_units else each for each in intervals]


def _without_mirror(names: list[str], decision: Decision) -> list[str]:
    """Keep one of the false-positive rate and the specificity, unless both are required."""
    twins = [name for name in names if name in (FPR.name, SPECIFICITY.name)]
    required = {verdict.requirement.metric.name for verdict in decision.verdicts}
    return [name for name in names if name not in twins[1:] or name in required]


def gaps(decision: Decision) -> dict[str, list[Interval]]:
    """List each column's gaps and ratios, each with any size that it is proven to have."""
    existing = {
        (each.metric, each.by): each
        for each in (*decision.weaknesses, *decision.metric_bounds)
        if each.between is not None and each.segment is None
    }
    by_column: dict[str, list[Interval]] = {}
    for guarantee in decision.metric_bounds:
        metric = guarantee.bounded.metric
        if metric.between_slices is None or guarantee.side != metric.side:
            continue
        evidence = existing.get((guarantee.metric, guarantee.by))
        sides = [guarantee] if evidence is None else [guarantee, evidence]
        views = _views(capitalised(metric_of(guarantee).title), sides, _target(decision, guarantee))
        by_column.setdefault(str(guarantee.by), []).extend(views)
    return by_column


def slices(decision: Decision) -> dict[str, dict[str, list[Interval]]]:
    """List each slice's interval, by column and by the title of each metric that matters most."""
    card = decision.scorecard
    values: dict[Any, dict[Any, None]] = {}
    for certificate in card:
        if certificate.slice is not None:
            values.setdefault(certificate.by, {})[certificate.slice] = None

    def of_slice(name: str, value: Any, by: str) -> Interval:
        sides = card.sides(name, value, by)
        return Interval(str(value), sides, _target(decision, sides[0]), _counted(sides[0]))

    return {
        str(by): {
            capitalised(metric_of(card[name]).title): on_one_axis(
                [of_slice(name, value, by) for value in values[by]]
            )
            for name in _without_mirror(scorecard.names_by_slice(decision), decision)
        }
        for by in values
    }


def _views(
    name: str, sides: Sequence[Certificate], target: Target | None, note: str = ""
) -> list[Interval]:
    """Make a quantity's interval or, if it is attacked, that and the one without the attacker."""
    attacked = [side for side in sides if side.bounded.attacked]
    if not attacked or sides[0].bounded.metric == HALF_WIDTH:
        return [Interval(name, sides, target, note)]
    intervals = [Interval(f"{name}, under attack", attacked, target, note)]
    if sides[0].clean is not sides[0]:
        intervals.append(Interval(f"{name}, no attack", [side.clean for side in sides]))
    return intervals


def _target(decision: Decision, guarantee: Certificate) -> Target | None:
    """Find the strictest requirement that is about this guarantee, and judge the bound by it."""
    # A requirement on slices is about each column's own, and not about their crossing.
    n_columns = 0 if guarantee.by is None else len(guarantee.sliced_by or [guarantee.by])
    requirements = [
        verdict.requirement
        for verdict in decision.verdicts
        if verdict.requirement.metric.name == guarantee.metric
        and verdict.requirement.needs_slices == n_columns
    ]
    if not requirements:
        return None
    strictest = min(requirements, key=lambda requirement: requirement.rate)
    is_whole = guarantee.slice is not None or not guarantee.omits_slices
    is_met = strictest.is_met_by(guarantee.bound) and decision.beats_guessing and is_whole
    return Target(strictest, is_met)


def _counted(certificate: Certificate) -> str:
    """Say how many rows or groups a bound counts."""
    unit = certificate.bounded.population.unit
    return f"{certificate.n:,} {unit}{'' if certificate.n == 1 else 's'}"
