"""The default grid of a sweep: attack sizes and weight radii that suit the user's table."""

from math import ceil, floor, log10

import numpy as np
from sklearn.base import clone

from riskbound.bounds.contraction import row_norms
from riskbound.inputs import Array, Matrix
from riskbound.models.norm_ball import RobustLinearClassifier
from riskbound.options import option
from riskbound.studies.sweep_cells import NO_WEIGHT
from riskbound.threat import dual, norm

# The default attacks, as shares of the one that leaves a model with nothing to learn.
_SHARES_OF_COLLAPSE = 0.04, 0.15, 0.4
_MOST_HALVINGS = 5
_N_CANDIDATE_RADII = 9
_LEAST_RADII = 5


def default_attack_sizes(X: Matrix, y: Array, model: RobustLinearClassifier) -> list[float]:
    """Choose round multiples of the model's attack, from 0 to one that leaves nothing to learn.

    A robust certificate needs its attack fixed in advance, so no bound may count these rows.
    """
    unit = model.training_attack().on(X).enclosing_ball()
    is_movable = unit.radii > 0
    if not is_movable.any():
        raise ValueError(
            "There is no attack to sweep, as every column is fixed, constant or a category. "
            f"To sweep the weight radius alone, pass {option('eps', 0)}."
        )
    # Weights of 0 are optimal once the attacker can cancel the mean of y·x.
    shares = np.full(len(y), 1 / len(y))
    can_centre = model.fit_intercept and len(np.unique(y)) == 2
    if can_centre:
        shares = np.where(y > 0, 0.5 / np.sum(y > 0), 0.5 / np.sum(y < 0))
    signal = np.asarray((shares * y) @ X).ravel()
    collapse = float(norm(signal[is_movable] / unit.radii[is_movable], unit.q)) or 1.0
    # With an intercept and unequal classes, a smaller attack may do that already.
    for halvings in range(_MOST_HALVINGS if can_centre else 0):
        size = collapse / 2**halvings
        weights = clone(model).set_params(eps=size / 2 * unit.radii).fit(X, y).coef_[0]
        if np.abs(weights[is_movable]).max() > NO_WEIGHT * model.radius:
            collapse = size
            break
    step = 10.0 ** floor(log10(collapse))
    sizes = [share * collapse for share in _SHARES_OF_COLLAPSE] + [ceil(collapse / step) * step]
    return sorted({0.0, *(float(f"{size:.1g}") for size in sizes)})


def candidate_radii(X: Matrix, weight_norm: float) -> list[float]:
    """List weight radii like 0.3, 1, 3, 10, from one too small for a typical row to reach margin 1.

    Below that radius the hinge is linear, and a smaller ball only rescales the same model.
    """
    lengths = row_norms(X, dual(weight_norm))
    typical = float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0
    first = floor(2 * log10(0.5 / typical))
    steps = range(first, first + _N_CANDIDATE_RADII)
    return [float(f"{3 if step % 2 else 1}e{step // 2}") for step in steps]


def around(radii: list[float], best: list[float]) -> list[float]:
    """Keep each of the `best` radii with its two neighbours, and fill up a small grid.

    Larger radii fill it first, since it is at too large a radius that an attack does the most.
    """
    positions = set(range(len(radii)))
    kept = {radii.index(radius) + step for radius in best for step in (-1, 0, 1)} & positions
    spare = sorted(positions - kept, key=lambda i: (i < min(kept), abs(i - min(kept))))
    kept.update(spare[: max(_LEAST_RADII - len(kept), 0)])
    return [radii[position] for position in sorted(kept)]
