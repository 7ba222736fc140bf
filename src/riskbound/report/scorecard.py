"""A goal's scorecard, confusion matrix and slices, as plain text."""

from collections.abc import Sequence
from math import isinf
from typing import Any

from riskbound.certification.certificate import Certificate, shown_estimate, shown_limit
from riskbound.certification.decisions.decision import Decision
from riskbound.certification.decisions.verdict import metric_name
from riskbound.certification.scope import confidence_in_words
from riskbound.quantities.metrics import (
    COVERAGE,
    ERROR,
    FPR,
    HALF_WIDTH,
    MAE,
    MAX_FALL,
    MAX_RISE,
    PRECISION,
    RECALL,
    SELECTION_RATE,
    WITHIN_TOLERANCE,
)
from riskbound.quantities.outcomes import Counts
from riskbound.report import coverage
from riskbound.report.cells import Noted, Table

_UNGUESSED = COVERAGE, SELECTION_RATE, MAX_RISE, MAX_FALL
_BY_SLICE = RECALL, FPR, SELECTION_RATE, PRECISION, COVERAGE, ERROR, WITHIN_TOLERANCE, MAE
_MOST_BY_SLICE = 3
GUESSING_KEY = (
    "Observed values are estimates. Guessing is what a rule that reads no column achieves; for "
    "recall, specificity and the false-positive rate, one that errs on the other side as often as "
    "this model."
)


def remarks(decision: Decision) -> list[str]:
    """Give any advice, and say how the leading metric compares with guessing."""
    return [*decision.advice, *context(decision)]


def context(decision: Decision) -> list[str]:
    """Say how the leading metric compares with guessing, and whether a threshold was chosen."""
    if decision.has_coverage:
        return [" ".join(coverage.size_beside_constant(decision)), *coverage.moves_key(decision)]
    leading = decision.leading
    metric = leading.bounded.metric
    sentences = []
    guessing = f"By guessing, the {metric.title} is {metric.shown(leading.baseline)}"
    if metric == RECALL:
        guessing += " at this model's false-positive rate"
    elif metric.ratios == FPR.ratios:
        guessing += " at this model's recall"
    if metric not in _UNGUESSED and metric.between_slices is None:
        sentences.append(guessing + (", so the bound is vacuous." if leading.vacuous else "."))
    if decision.verdicts and not decision.is_threshold_chosen and leading.cutoff is None:
        sentences.append(
            "No threshold was chosen: the model was judged by the answers that it gives."
        )
    return sentences


def baseline(guarantee: Certificate) -> str:
    """Write the metric of a rule that reads no column, or nothing if that is no yardstick."""
    metric = guarantee.bounded.metric
    return "" if metric in _UNGUESSED else metric.shown(guarantee.baseline)


def decision_rule(certificate: Certificate) -> str:
    """Say how the certified model turns its scores into a prediction."""
    threshold = certificate.threshold
    if threshold is None:
        return "It names the class with the most points."
    if certificate.abstains:
        return f"It abstains unless its best class leads by {threshold!r} or more."
    if certificate.cutoff not in (None, threshold):
        return (
            f"It flags a row as {certificate.positive} where the probability is "
            f"{certificate.cutoff!r} or more."
        )
    return f"It flags a row as {certificate.positive} where the score is {threshold!r} or more."


def metrics_key(decision: Decision) -> str:
    """Say what the table of metrics is about, and that its bounds hold together."""
    leading = decision.leading
    about = "" if leading.positive is None else f", for class {leading.positive} against the rest"
    if leading.abstains:
        about += " (the error is that among its answers)"
    level = confidence_in_words(leading.confidence_level)
    return f"All of these hold together, with {level} confidence{about}:"


def metrics(decision: Decision) -> Table:
    """Tabulate each metric's bound on all rows, the required ones first."""
    leading = decision.leading
    is_attacked = decision.certificate.bounded.attacked
    rows = []
    for name in names_in_order(decision):
        sides = decision.scorecard.sides(name)
        guarantee = sides[0]
        is_shown = guarantee.bounded.attacked == is_attacked
        row = [metric_name(guarantee), _figures(sides) if is_shown else ""]
        if is_attacked:
            has_clean = not guarantee.clean.bounded.attacked
            row.append(_figures([side.clean for side in sides]) if has_clean else "")
        rows.append([*row, baseline(guarantee), f"{guarantee.n:,}"])
    views = ["under attack", "no attack"] if is_attacked else ["proven"]
    unit = leading.bounded.population.unit
    yardstick = "constant" if decision.has_coverage else "guessing"
    return Table(
        ["metric", *(Noted(view, "observed") for view in views), yardstick, f"{unit}s"], rows
    )


def names_in_order(decision: Decision) -> list[str]:
    """Name the scorecard's metrics on all rows, the required ones first."""
    return list(dict.fromkeys([*_foremost(decision), *_metric_names(decision)]))


def names_by_slice(decision: Decision) -> list[str]:
    """Name the few metrics that matter most in each slice."""
    every = _metric_names(decision)
    # The half-width is the same in every slice.
    foremost = [name for name in _foremost(decision) if name != HALF_WIDTH.name]
    usual = [metric.name for metric in _BY_SLICE if metric.name in every] or every
    return list(dict.fromkeys([*foremost, *usual]))[: max(_MOST_BY_SLICE, len(foremost))]


def slices(decision: Decision) -> list[Table]:
    """Tabulate, for each way of slicing the rows, the few metrics that matter most."""
    card = decision.scorecard
    names = names_by_slice(decision)
    parts = dict.fromkeys((each.by, each.slice) for each in card if each.slice is not None)

    def cell(name: str, value: Any, by: str | None) -> str:
        return _figures(card.sides(name, value, by))

    tables = []
    for by in dict.fromkeys(by for by, _ in parts):
        values = [value for column, value in parts if column == by]
        rows = [[str(value), *(cell(name, value, by) for name in names)] for value in values]
        tables.append(Table([str(by), *(metric_name(card[name]) for name in names)], rows))
    return tables


def slices_key(decision: Decision) -> str:
    """Say what the tables of slices are about, and which requirements are not."""
    key = "By slice, under attack:" if decision.certificate.bounded.attacked else "By slice:"
    if all(verdict.requirement.needs_slices for verdict in decision.verdicts):
        return key
    return f"A requirement is on all rows together, unless it says otherwise. {key}"


def confusions(decision: Decision, column: str, classes: Sequence[Any]) -> dict[str, Table]:
    """Tabulate what became of the counted rows, without and with the attacker, by caption."""
    leading = decision.leading
    others = [label for label in classes if label != leading.positive]
    rest = str(others[0]) if len(others) == 1 else "the rest"
    views = {"Without an attacker": decision.clean_counts}
    if leading.bounded.attacked:
        views["With the attacker, at worst"] = decision.worst_counts
    return {
        caption: _confusion(counts, leading, column, rest)
        for caption, counts in views.items()
        if counts
    }


def _confusion(counts: Counts, leading: Certificate, column: str, rest: str) -> Table:
    """Tabulate flagged against true classes or, with no positive class, right against wrong."""
    if leading.positive is not None:
        rows = [
            [str(leading.positive), f"{counts.tp:,}", f"{counts.fn:,}"],
            [rest, f"{counts.fp:,}", f"{counts.tn:,}"],
        ]
        return Table([column, "flagged", "not flagged"], rows)
    rows = [["right", f"{counts.right:,}"], ["wrong", f"{counts.wrong:,}"]]
    if leading.abstains:
        rows.append(["passed", f"{counts.n - counts.right - counts.wrong:,}"])
    return Table(["answer", "rows"], rows)


def _metric_names(decision: Decision) -> list[str]:
    """Name every metric that the scorecard has for all rows, in its order."""
    return list(dict.fromkeys(each.metric for each in decision.scorecard if each.by is None))


def _foremost(decision: Decision) -> list[str]:
    """Name any share missed and the required metrics or, if there are none, the leading one."""
    required = [verdict.requirement.metric for verdict in decision.verdicts]
    if decision.has_coverage:
        required = list(dict.fromkeys([ERROR, *required]))
    metrics = [
        each.between_slices or each for each in required or [decision.leading.bounded.metric]
    ]
    return [metric.name for metric in metrics if metric.name in _metric_names(decision)]


def _figures(sides: Sequence[Certificate]) -> str:
    """Write a metric's bound, or its interval if it has both sides, with the observed value."""
    guarantee = sides[0]
    if guarantee.bounded.metric == HALF_WIDTH:
        return HALF_WIDTH.rounded(guarantee.bound)
    bound = "no limit" if isinf(guarantee.bound) else shown_limit(guarantee)
    if len(sides) == 2:
        metric = guarantee.bounded.metric
        ends = {side.side: metric.rounded(side.bound, side.side) for side in sides}
        bound = f"{ends['lower']} to {ends['upper']}"
    return Noted(bound, shown_estimate(guarantee))
