"""Every metric. docs/theory/metrics.md says why each count is binomial."""

import copyreg
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

import numpy as np

from riskbound.bounds.binomial import hoeffding_bentkus_limit, hoeffding_limit
from riskbound.inputs import Array
from riskbound.options import option
from riskbound.quantities import constant_answers
from riskbound.quantities.metric import Metric
from riskbound.quantities.outcomes import Counts, Outcomes
from riskbound.quantities.residuals import Residuals


def _complement(value: Any) -> Any:
    return 1 - value


def _from_jaccard(value: Any) -> Any:
    """Turn a Jaccard distance into an F1 score, or back: the map is its own inverse."""
    return 2 * (1 - value) / (2 - value)


def _share(part: Array, weights: Array) -> float:
    """Give the weighted share of the rows that a mask marks."""
    return float(weights @ part / (weights.sum() or 1))


def _of_best_constant(rows: Outcomes, weights: Array, prices: Array | float = 1.0) -> float:
    """Give the mean loss of always predicting the one class for which that is least."""
    by_class = np.bincount(rows.classes, weights * prices, 1)
    return float((by_class.sum() - by_class.max()) / (weights.sum() or 1))


def _error_of_guess(rows: Outcomes, weights: Array) -> float:
    """Give the error of the best constant answer: a class, or an interval or set of like size."""
    if rows.sizes is None:
        return _of_best_constant(rows, weights)
    return constant_answers.misses_of_constant(rows, weights)


def _prevalence(rows: Outcomes, weights: Array) -> float:
    """Give the share of positive rows."""
    return _share(rows.is_positive, weights)


# A guess flags both classes equally often, so each class's rate is the other's baseline.
def _false_alarms(rows: Outcomes, weights: Array) -> float:
    """Give the share of the other rows that are flagged as positive."""
    return _share(rows.confused, weights * ~rows.is_positive)


def _misses(rows: Outcomes, weights: Array) -> float:
    """Give the share of the positive rows that are not flagged."""
    return _share(rows.confused, weights * rows.is_positive)


def _disjoint_pairs(counts: Counts) -> list[tuple[Any, Any]]:
    """Count misranked and other pairs among as many as share no row, and so are independent."""
    n = np.minimum(counts.tp + counts.fn, counts.fp + counts.tn)
    return [(n * counts.misranked, n * (1 - counts.misranked))]


ERROR = Metric(
    "error",
    "error",
    "the share of its answers that are wrong",
    lambda c: [(c.wrong, c.right)],
    _error_of_guess,
    is_of_class=False,
    article="an",
    depends_on_shares=True,
)
RECALL = Metric(
    "recall",
    "recall",
    "the share that it flags, among rows where {yes}",
    lambda c: [(c.fn, c.tp)],
    _false_alarms,
    _complement,
    favours=-1,
)
PRECISION = Metric(
    "precision",
    "precision",
    "the share of flagged rows where {yes}",
    lambda c: [(c.fp, c.tp)],
    _prevalence,
    _complement,
    is_mean=False,
    favours=1,
    depends_on_shares=True,
)
FPR = Metric(
    "fpr",
    "false-positive rate",
    "the share that it wrongly flags, among rows where {no}",
    lambda c: [(c.fp, c.tn)],
    lambda *rows: 1 - _misses(*rows),
    favours=1,
)
SPECIFICITY = Metric(
    "specificity",
    "specificity",
    "the share that it leaves alone, among rows where {no}",
    FPR.ratios,
    _misses,
    _complement,
    favours=1,
)
NPV = Metric(
    "npv",
    "negative predictive value",
    "the share of unflagged rows where {no}",
    lambda c: [(c.fn, c.tn)],
    lambda *rows: 1 - _prevalence(*rows),
    _complement,
    is_mean=False,
    favours=-1,
    depends_on_shares=True,
)
F1 = Metric(
    "f1",
    "F1 score",
    "recall and precision in one figure, which is low if either is",
    lambda c: [(c.fn + c.fp, c.tp)],
    lambda *rows: _from_jaccard(1 - _prevalence(*rows)),
    _from_jaccard,
    is_mean=False,
    article="an",
    depends_on_shares=True,
)
BALANCED_ERROR = Metric(
    "balanced_error",
    "balanced error",
    "the mean of the errors on the rows where {yes} and on the others",
    lambda c: [(c.fn, c.tp), (c.fp, c.tn)],
    lambda *_: 0.5,
)
SELECTION_RATE = Metric(
    "selection_rate",
    "selection rate",
    "the share of all rows that it flags",
    lambda c: [(c.flagged, c.n - c.flagged)],
    lambda *_: 1.0,
    favours=1,
    depends_on_shares=True,
)
COST = Metric(
    "cost",
    "mean cost",
    "what its mistakes cost per row, at {prices}",
    lambda c: [(c.cost, c.n - c.cost)],
    lambda rows, weights: _of_best_constant(rows, weights, rows.prices),
    limit=hoeffding_bentkus_limit,
    is_of_class=False,
    is_share=False,
    depends_on_shares=True,
)
AUC = Metric(
    "auc",
    "AUC",
    "the chance that it ranks a row where {yes} above another (0.5 is a coin toss)",
    _disjoint_pairs,
    lambda *_: 0.5,
    _complement,
    hoeffding_limit,
    is_mean=False,
    article="an",
    is_of_pairs=True,
    is_share=False,
)
BRIER = Metric(
    "brier",
    "Brier score",
    "how far its probabilities lie from what happened (0 is perfect)",
    lambda c: [(c.squared_error, c.n - c.squared_error)],
    lambda *rows: _prevalence(*rows) * (1 - _prevalence(*rows)),
    limit=hoeffding_limit,
    is_share=False,
    depends_on_shares=True,
)
COVERAGE = Metric(
    "coverage",
    "coverage",
    "the share of rows that it answers",
    lambda c: [(c.abstained, c.answered)],
    lambda *_: 0.0,
    _complement,
    is_of_class=False,
    favours=-1,
)
WITHIN_TOLERANCE = Metric(
    "within_tolerance",
    "share within the tolerance",
    "the share of rows whose prediction is near enough to the true value",
    lambda c: [(c.beyond_tolerance, c.n - c.beyond_tolerance)],
    constant_answers.within_tolerance_of_constant,
    _complement,
    is_of_class=False,
)
MAE = Metric(
    "mae",
    "capped mean absolute error",
    "how far its predictions are off on average, with no row counted beyond the cap",
    lambda c: [(c.capped_error, c.n - c.capped_error)],
    constant_answers.capped_error_of_constant,
    limit=hoeffding_limit,
    is_of_class=False,
    is_share=False,
    is_in_units=True,
)
HALF_WIDTH = Metric(
    "half_width",
    "half-width",
    "how far each interval reaches on either side of the prediction",
    lambda _: [],
    constant_answers.half_width_of_constant,
    is_of_class=False,
    is_share=False,
    is_in_units=True,
    amounts=lambda rows: cast(Array, rows.sizes),
)
MAX_RISE = replace(
    HALF_WIDTH,
    name="max_rise",
    title="rise of the prediction",
    meaning="how far the attacker can raise the prediction, on most rows",
    # No guess is the yardstick here, so only a bound that says nothing is vacuous.
    baseline=lambda *_: np.inf,
    amounts=lambda rows: cast(Residuals, rows.residuals).rises,
)
MAX_FALL = replace(
    MAX_RISE,
    name="max_fall",
    title="fall of the prediction",
    meaning="how far the attacker can lower the prediction, on most rows",
    amounts=lambda rows: cast(Residuals, rows.residuals).falls,
)
REGRESSION_METRICS = {
    each.name: each for each in (HALF_WIDTH, WITHIN_TOLERANCE, MAE, MAX_RISE, MAX_FALL)
}
# Two models with sets are compared by it.
SET_SIZE = replace(ERROR, name="set_size", title="mean set size", is_share=False)


def _difference_in(base: Metric) -> Metric:
    """Make the metric of a challenger's value on the `base`, less a champion's."""
    return replace(
        base,
        name=f"{base.name}_difference",
        title=f"{base.title} less the champion's",
        is_difference=True,
    )


# Of two models, so they are no metrics to ask of one. Each is above 0 if the challenger is worse.
DIFFERENCE = _difference_in(ERROR)
MAE_DIFFERENCE = _difference_in(MAE)
SIZE_DIFFERENCE = _difference_in(SET_SIZE)
TOLERANCE_DIFFERENCE = _difference_in(
    replace(WITHIN_TOLERANCE, name="beyond_tolerance", title="share beyond tolerance", mirror=None)
)
DIFFERENCES = {
    each.name: each for each in (DIFFERENCE, MAE_DIFFERENCE, SIZE_DIFFERENCE, TOLERANCE_DIFFERENCE)
}
METRICS = {
    each.name: each
    for each in (
        RECALL, PRECISION, FPR, SPECIFICITY, NPV, F1, BALANCED_ERROR, SELECTION_RATE, AUC, BRIER,
        COST, ERROR, COVERAGE,
    )
}  # fmt: skip


def _gap_in(base: Metric) -> Metric:
    """Make the metric of how far the highest slice lies above the lowest on the `base`."""
    return replace(
        base,
        name=f"{base.name}_gap",
        title=f"{base.title} gap",
        meaning=f"how much the slices by {{by}} differ in {base.meaning}",
        mirror=None,
        between_slices=base,
        favours=0,
    )


def _ratio_in(base: Metric) -> Metric:
    """Make the metric of the lowest slice's value on the `base`, as a share of the highest's."""
    return replace(
        _gap_in(base),
        name=f"{base.name}_ratio",
        title=f"{base.title} ratio",
        meaning=f"the lowest slice by {{by}} over the highest, in {base.meaning}",
        mirror=_complement,
        is_share=False,
    )


_COMPARED = SELECTION_RATE, RECALL, FPR, SPECIFICITY, PRECISION, NPV, ERROR
GAPS = {base: _gap_in(base) for base in _COMPARED}
RATIOS = {base: _ratio_in(base) for base in _COMPARED}
_BETWEEN_SLICES = {each.name: each for each in (*GAPS.values(), *RATIOS.values())}


def metric_named(name: str, costs: Iterable[float] = (), cap: float | None = None) -> Metric:
    """Look up a metric. The classes' `costs` scale the mean cost, and the `cap` the mean error."""
    known = METRICS | REGRESSION_METRICS | _BETWEEN_SLICES
    if name not in known:
        raise ValueError(
            f"Unknown metric {name!r}. Choose from {', '.join(METRICS)}. Between slices, add _gap "
            f"or _ratio to {', '.join(base.name for base in _COMPARED)}. A regression has "
            f"{', '.join(REGRESSION_METRICS)}."
        )
    if name == MAE.name and cap is None:
        raise ValueError(
            "No sample bounds a mean error, since one rare row may be off by any amount. Say up "
            f"to how much each row's error counts, with {option('cap')}."
        )
    if name == MAE.name:
        return replace(MAE, scale=cast(float, cap))
    if name == COST.name:
        return replace(COST, scale=max(costs, default=1.0))
    return known[name]


# A metric's functions have no names to pickle, so a worker process looks it up by its own.
copyreg.pickle(Metric, lambda metric: (metric_named, (metric.name, [metric.scale], metric.scale)))
