"""Which rows and which use of a model a statement is about, and that in words."""

from dataclasses import dataclass, replace
from decimal import Decimal
from math import inf
from typing import Any, NamedTuple, cast

from riskbound.bounds.rounding import amount_up
from riskbound.quantities import Population, Quantity
from riskbound.quantities.metric import Metric, Side
from riskbound.quantities.metrics import (
    COST,
    COVERAGE,
    DIFFERENCE,
    ERROR,
    HALF_WIDTH,
    MAE,
    MAX_FALL,
    MAX_RISE,
    WITHIN_TOLERANCE,
)

# What slices the rows into a weak segment and the rest, and the name of that rest.
SEGMENT = "segment"
OTHER_ROWS = "the other rows"
# It joins the names, and the values, of columns that are crossed.
CROSSED = " × "


class SliceColumn(NamedTuple):
    """A column that slices the rows: by its values, or into the bins that its `edges` make."""

    name: str
    edges: tuple[float | str, ...] = ()


class Condition(NamedTuple):
    """That the feature at a `position` is "<", ">=" or "=" (its `relation`) to a `value`."""

    position: int
    relation: str
    value: float | str


@dataclass(frozen=True, kw_only=True)
class Scope:
    """What narrows a statement, beside its quantity and attack. `Certificate` has each field."""

    positive: Any = None
    costs: tuple[tuple[Any, float], ...] | None = None
    by: str | None = None
    slice: Any = None
    sliced_by: tuple[SliceColumn, ...] | None = None
    omits_slices: bool = False
    between: tuple[Any, Any] | None = None
    segment: tuple[Condition, ...] | None = None
    threshold: float | None = None
    cutoff: float | None = None
    abstains: bool = False
    kept_classes: tuple[Any, ...] | None = None
    labelled_only: bool = False
    period: str | None = None
    prevalence: float | None = None
    designed_classes: bool = False
    interval: float | None = None
    sets: float | None = None
    each_class: bool = False
    offsets: tuple[float, ...] | None = None
    half_width: float | None = None
    tolerance: str | None = None
    cap: float | None = None

    @property
    def level(self) -> float | None:
        """Give the share of new rows that intervals or sets were meant to cover, if any were."""
        return self.interval or self.sets

    @property
    def is_regression(self) -> bool:
        """Tell whether the label is a number to predict."""
        return bool(self.interval or self.tolerance or self.cap)


def limit_in_words(quantity: Quantity, scope: Scope, side: Side, bound: float) -> str:
    """Say what a bound promises of a model, as in "is wrong on at most 7.3% of new rows"."""
    metric = quantity.metric
    limit = f"at {'most' if side == 'upper' else 'least'} {metric.rounded(bound, side)}"
    rows = _rows_in_words(quantity, scope)
    if metric.is_difference:
        return _difference_in_words(metric, scope, bound, rows)
    if metric.between_slices is not None:
        return _disparity_in_words(quantity, scope, limit, rows)
    if scope.level is not None:
        if scope.each_class and quantity.label is None and quantity.metric.side == side:
            rows += ", of each class and of all together"
        return _coverage_in_words(metric, scope, side, bound, rows)
    if metric == ERROR:
        return f"is wrong on {limit} of {rows}"
    if metric == COVERAGE:
        return f"answers {limit} of {rows}"
    if metric.name == COST.name:
        prices = ", ".join(f"{cost:g} on {label}" for label, cost in scope.costs or ())
        return f"has a mean cost of {limit} on {rows} (a mistake costs {prices})"
    if quantity.population is Population.GROUPS:
        of_those = ", of those with rows of the classes that it counts" if metric.is_mean else ""
        rows = f"{rows.removesuffix(')')}{of_those})"
    return f"has {metric.article} {metric.title} of {limit} for class {scope.positive} on {rows}"


def _difference_in_words(metric: Metric, scope: Scope, bound: float, rows: str) -> str:
    """Say what a bound promises of a challenger, set against the champion."""
    figure = metric.rounded(bound).removesuffix("%")
    is_ahead = figure.startswith("-")
    limit = f"at least {figure[1:]}" if is_ahead else f"at most {figure}"
    way = "less" if is_ahead else "more"
    if metric == DIFFERENCE:
        return f"errs {limit} percentage points {way} than the champion on {rows}"
    if scope.tolerance is not None:
        return (
            f"is off by over {scope.tolerance} {limit} percentage points {way} often than the "
            f"champion on {rows}"
        )
    side = "below" if is_ahead else "above"
    if scope.cap is None:
        return f"has a mean set size {limit} {side} the champion's on {rows}"
    capped = f"with no row's error counted beyond {scope.cap:,.15g}"
    return f"has a mean absolute error {limit} {side} the champion's on {rows}, {capped}"


def _coverage_in_words(metric: Metric, scope: Scope, side: Side, bound: float, rows: str) -> str:
    """Say what a bound promises of intervals or sets, or of the predictions within those."""
    limit = f"at {'most' if side == 'upper' else 'least'} {metric.rounded(bound, side)}"
    if metric == ERROR:
        held = f"at {'least' if side == 'upper' else 'most'} {share_covered(bound, side)}"
        truth = "value" if scope.sets is None else "class"
        return f"gives {answer_in_words(scope)} that holds the true {truth} on {held} of {rows}"
    if metric == HALF_WIDTH:
        return f"gives intervals that reach {limit} on either side of its prediction"
    if metric == WITHIN_TOLERANCE:
        return f"predicts within {scope.tolerance} of the true value on {limit} of {rows}"
    if metric.name == MAE.name:
        capped = f"with no row's error counted beyond {metric.scale:,.15g}"
        return f"has a mean absolute error of {limit} on {rows}, {capped}"
    way = "rises" if metric == MAX_RISE else "falls"
    if bound == inf:
        return f"gives a prediction that {way} by an amount which these rows are too few to bound"
    most = f"at least {in_percent(cast(float, scope.level))} of {rows}"
    return f"gives a prediction that {way} by {limit} on {most}"


def share_covered(missed: float, side: Side = "upper") -> str:
    """Write a bound on the share missed as one on the coverage, so that the two add up."""
    return f"{100 - Decimal(ERROR.rounded(missed, side).removesuffix('%'))}%"


def as_worded(metric: Metric, scope: Scope) -> Metric:
    """Give a metric the words that suit the scope: the error of intervals or sets is a miss."""
    if scope.level is None:
        return metric
    if metric == ERROR:
        missed = "value lies outside the interval"
        if scope.sets is not None:
            missed = "class is not in the set"
        meaning = f"the share of rows whose true {missed}"
        return replace(metric, title="share missed", meaning=meaning)
    if metric.between_slices is not None:
        base = as_worded(metric.between_slices, scope)
        title = f"{'gap' if metric.is_gap else 'ratio'} in the {base.title}"
        meaning = f"how the slices by {{by}} compare in {base.meaning}"
        return replace(metric, title=title, meaning=meaning, article="a", between_slices=base)
    if metric in (MAX_RISE, MAX_FALL):
        way = "raise" if metric == MAX_RISE else "lower"
        most = f"{in_percent(scope.level)} of rows"
        return replace(metric, meaning=f"the most that attackers {way} the prediction, on {most}")
    return metric


def answer_in_words(scope: Scope) -> str:
    """Name what a model gives each row, as in "an interval of ±2.5"."""
    if scope.sets is not None:
        return "a set of classes"
    if scope.half_width is None:
        return "an interval"
    return f"an interval of ±{amount_up(scope.half_width)}"


def _disparity_in_words(quantity: Quantity, scope: Scope, limit: str, rows: str) -> str:
    """Say what a bound promises of a gap or a ratio between slices."""
    metric = as_worded(quantity.metric, scope)
    of_class = f" for class {scope.positive}" if metric.is_of_class else ""
    start = f"has {metric.article} {metric.title} of {limit}{of_class} on {rows}"
    if scope.between is None:
        shown = " that are large enough to show" if scope.omits_slices else ""
        return f"{start}, between the slices by {scope.by}{shown}"
    higher, lower = (slice_in_words(scope, value) for value in scope.between)
    return f"{start}: it is higher {higher} than {lower}"


def slice_in_words(scope: Scope, value: Any) -> str:
    """Name one of the slices that a gap is between, as in "where region is north"."""
    if scope.segment is None:
        return "where " + " and ".join(_slice_clauses(scope, value))
    return f"on {OTHER_ROWS}" if value == OTHER_ROWS else f"where {value}"


def _slice_clauses(scope: Scope, value: Any) -> list[str]:
    """Say what each column is in one slice, as in ["region is north", "owner is yes"]."""
    columns = scope.sliced_by or ()
    parts = str(value).split(CROSSED)
    if len(columns) < 2 or len(parts) != len(columns):
        return [f"{scope.by} is {value}"]
    return [f"{column.name} is {part}" for column, part in zip(columns, parts, strict=True)]


def threshold_in_words(scope: Scope) -> str:
    """Name the threshold that a statement is at, in the terms in which it was given."""
    if scope.cutoff is None or scope.cutoff == scope.threshold:
        return f"at threshold {scope.threshold!r}"
    return f"at a threshold of {scope.cutoff!r} on its probability"


def _rows_in_words(quantity: Quantity, scope: Scope) -> str:
    """Describe the rows that a statement is about, as in "new rows that have a label"."""
    conditions = []
    if scope.labelled_only:
        conditions.append("that have a label")
    if scope.slice is not None:
        conditions += [f"whose {clause}" for clause in _slice_clauses(scope, scope.slice)]
    if scope.abstains and quantity.metric == ERROR:
        conditions.append("that it answers")
    return quantity.rows_in_words(scope.kept_classes, conditions)


def conditions_in_words(quantity: Quantity, scope: Scope, provisos: tuple[str, ...]) -> str:
    """Write the clauses that end a statement, each after a comma."""
    clauses = []
    if quantity.metric.depends_on_shares and quantity.label is None:
        if scope.prevalence is not None:
            share = f"{100 * scope.prevalence:.10g}%"
            clauses.append(f"if {share} of new rows are of class {scope.positive}")
        elif scope.designed_classes:
            clauses.append("if the classes are as common as in this sample, which looks designed")
    clauses += provisos
    if scope.period is not None:
        clauses.append(f"provided that nothing drifts from the rows with {scope.period}")
    return "".join(f", {clause}" for clause in clauses)


def confidence_in_words(confidence_level: float) -> str:
    """Write a confidence level as a percentage, such as "95%"."""
    return in_percent(confidence_level)


def in_percent(share: float) -> str:
    """Write a share that the user gave as a percentage, with all its digits."""
    return f"{100 * share:.10g}%"
