"""The trees' cuts as a row meets them whose features move in whole steps.

docs/theory/worst-case.md has the proof.
"""

import numpy as np

from riskbound.inputs import Array
from riskbound.verification.families.trees.pruning import Box

# A cut stands this share of a step before the first value that lies beyond it.
_JUST_BEFORE = 1e-4
_ROUNDING = 1e-14


def whole_cuts(
    cuts: tuple[Array, Array, Array], box: Box, steps: Array
) -> tuple[Array, Array, Array]:
    """Merge the cuts that no reachable value parts, and move each up to the value beyond it.

    `cuts` are each node's cut, and each cut's feature and threshold. A feature moves by multiples
    of its entry in `steps`, or freely where that is 0.
    """
    places, features, thresholds = cuts
    is_crossed = (box.low[features] <= thresholds) & (thresholds < box.high[features])
    chosen = np.flatnonzero(is_crossed & (steps[features] > 0))
    if not len(chosen):
        return cuts
    feature = features[chosen]
    threshold = thresholds[chosen]
    centre = box.centre[feature]
    step = steps[feature]
    doubt = box.errors[feature] + _ROUNDING * (np.abs(centre) + np.abs(threshold))
    fewest, most = (np.floor((threshold - centre + side * doubt) / step) for side in (-1, 1))
    is_exact = is_copied(box.centre, box.errors, steps)[feature]
    # The last step that stays left of the cut. Where rounding leaves that open, the cut stays.
    last_left = np.where(is_exact, np.floor(threshold) - centre, fewest)
    is_sure = is_exact | (fewest == most)

    beyond = np.where(last_left >= 0, last_left + 1 - _JUST_BEFORE, last_left + _JUST_BEFORE)
    moved = thresholds.copy()
    moved[chosen[is_sure]] = (centre + beyond * step)[is_sure]
    is_repeat = (np.diff(feature) == 0) & (np.diff(last_left) == 0) & is_sure[1:] & is_sure[:-1]
    is_first = np.append(True, ~is_repeat)
    merged = np.arange(len(thresholds), dtype=places.dtype)
    merged[chosen] = chosen[is_first][np.cumsum(is_first) - 1]
    return merged[places], features, moved


def is_copied(centre: Array, errors: Array, steps: Array) -> Array:
    """Mark the features that hold whole numbers without any rounding, however they are moved."""
    if not steps.any():
        return np.zeros(centre.shape, dtype=bool)
    is_whole = (centre % 1 == 0) & (np.abs(centre) < 2.0**50)
    return np.asarray((steps == 1) & (errors == 0) & is_whole)
