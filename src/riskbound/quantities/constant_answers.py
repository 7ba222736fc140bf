"""How well the best constant answer does on some rows: the baseline of intervals and sets."""

import numpy as np

from riskbound.inputs import Array
from riskbound.quantities.outcomes import Outcomes

_CONSTANTS_TRIED = 41
_MOST_ROWS = 20_000


def misses_of_constant(rows: Outcomes, weights: Array) -> float:
    """Give the share of rows that the best constant interval, or set, of the mean size misses."""
    assert rows.sizes is not None
    size = float(np.average(rows.sizes, weights=weights))
    if rows.residuals is not None:
        targets = rows.residuals.targets
        return 1 - _most_held(targets - size, targets + size, weights)
    held = _held_by_commonest(rows, weights)
    # A size between two whole numbers is a random mix of those two sets.
    return float(1 - np.interp(size, np.arange(len(held)), held))


def within_tolerance_of_constant(rows: Outcomes, weights: Array) -> float:
    """Give the largest share of rows whose true value one constant is within the tolerance of."""
    assert rows.residuals is not None
    assert rows.residuals.tolerance is not None
    targets = rows.residuals.targets
    room = rows.residuals.tolerance.around(targets)
    return _most_held(targets - room, targets + room, weights)


def capped_error_of_constant(rows: Outcomes, weights: Array) -> float:
    """Estimate the least mean absolute error of a constant, as a share of the cap."""
    assert rows.residuals is not None
    some = slice(None, None, 1 + len(weights) // _MOST_ROWS)
    targets = rows.residuals.targets[some]
    constants = np.quantile(targets, np.linspace(0, 1, _CONSTANTS_TRIED))
    errors = np.minimum(np.abs(targets - constants[:, None]) / rows.residuals.cap, 1)
    return float(np.average(errors, axis=1, weights=weights[some]).min())


def half_width_of_constant(rows: Outcomes, weights: Array) -> float:
    """Give half the shortest constant interval that holds as many rows as the model's intervals."""
    assert rows.residuals is not None
    order = np.argsort(rows.residuals.targets)
    targets = rows.residuals.targets[order]
    up_to = np.cumsum(weights[order])
    # The allowance is for the rounding of these sums.
    wanted = weights @ rows.right * (1 - 1e-9)
    ends = np.searchsorted(up_to, up_to - weights[order] + wanted)
    starts = np.flatnonzero(ends < len(targets))
    return max(0.0, float((targets[ends[starts]] - targets[starts]).min() / 2))


def size_of_constant(rows: Outcomes, weights: Array) -> float:
    """Give the least half-width, or set size, of a constant answer that holds as many rows."""
    if rows.residuals is not None:
        return half_width_of_constant(rows, weights)
    held = _held_by_commonest(rows, weights)
    return float(np.interp(np.average(rows.right, weights=weights), held, np.arange(len(held))))


def _held_by_commonest(rows: Outcomes, weights: Array) -> Array:
    """Give the share of rows in none of the classes, in the commonest, in the two commonest..."""
    commonest_first = np.sort(np.bincount(rows.classes, weights))[::-1]
    return np.append(0, np.cumsum(commonest_first[commonest_first > 0]) / weights.sum())


def _most_held(starts: Array, ends: Array, weights: Array) -> float:
    """Give the largest weighted share of these closed intervals that have a point in common."""
    # The sort is stable, so an interval that starts where another ends meets it.
    order = np.argsort(np.concatenate([starts, ends]), kind="stable")
    held = np.cumsum(np.concatenate([weights, -weights])[order])
    return min(1.0, float(held.max() / weights.sum()))
