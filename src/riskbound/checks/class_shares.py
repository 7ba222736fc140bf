"""Notice classes that were drawn in fixed numbers, and so say nothing of how common they are."""

from dataclasses import replace

import numpy as np

from riskbound.checks.inspection import Inspection
from riskbound.data import Findings
from riskbound.inputs import Array
from riskbound.quantities.metrics import ERROR

_USUAL_RATIOS = 1.5, 2, 3, 4, 5, 9, 10, 20
_FEWEST_IN_CLASS = 30


def refuse_designed_classes(inspection: Inspection) -> None:
    """Stop a requirement that depends on the classes' shares, if those look designed."""
    goal = inspection.use.goal
    is_settled = goal.prevalence is not None or inspection.assumes("natural-shares")
    if is_settled or inspection.data.is_regression:
        return
    inspection.looks_for("designed-classes")
    data = inspection.data
    # Copies that were left out may have been part of the design, or have hidden it.
    candidates = (np.bincount(inspection.labels, weights) for weights in (None, data.multiplicity))
    counts = next(filter(looks_designed, candidates), None)
    if counts is None or (counts.sum() > len(data) and inspection.was_oversampled):
        return
    sizes = " to ".join(f"{count:,.0f}" for count in np.sort(counts)[[-1, 0]])
    fact = f"The classes' counts, {sizes}, look designed"
    for requirement in goal.requirements:
        if requirement.metric.depends_on_shares and requirement.metric != ERROR:
            inspection.stop(
                f"{fact}, as in a balanced sample. The {requirement.metric.title} depends on how "
                "common each class is, so a bound from these rows would not hold for new ones.",
                "Give the positive class's real share, as in "
                f"{inspection.data.option('prevalence', 0.05)}.",
                overruled_by="natural-shares",
            )
    inspection.data = replace(data, has_designed_classes=True)
    assumption = (
        f"{fact}. The error over all rows holds only where the classes are as common as here; "
        "each class's own bound holds anywhere."
    )
    inspection.note(Findings(assumptions=(assumption,)))


def looks_designed(counts: Array) -> bool:
    """Tell whether counts are equal, in a usual ratio, or all round, more nearly than by chance."""
    n_rows = counts.sum()
    fewest = counts.min()
    most = counts.max()
    if len(counts) < 2 or fewest < _FEWEST_IN_CLASS:
        return False
    # A few rows are often lost after balancing.
    if most - fewest <= max(1, min(n_rows / 200, np.sqrt(n_rows) / 4)):
        return True
    is_usual = len(counts) == 2 and any(abs(most - ratio * fewest) < 1 for ratio in _USUAL_RATIOS)
    # All rows of a rare class are often joined by a round number of the others.
    is_topped_up = most % 100 == 0 and most <= 1.5 * fewest
    return bool(is_usual or is_topped_up or not np.any(counts % 100))
