"""What the robust regressors share: checks of their loss, and robust measures of their targets."""

from numbers import Real
from typing import Any

import numpy as np

from riskbound.inputs import Array, LibraryModel
from riskbound.threat import ThreatModel


def check_quantile(quantile: Any) -> float:
    """Validate the quantile that a regressor aims at."""
    if not (isinstance(quantile, Real) and 0 < float(quantile) < 1):
        raise ValueError(f"quantile must lie between 0 and 1; got {quantile!r}.")
    return float(quantile)


def check_tube(tube: Any) -> float:
    """Validate the size of the errors that cost a regressor nothing."""
    if not (isinstance(tube, Real) and 0 <= float(tube) < np.inf):
        raise ValueError(f"tube must be a finite number of at least 0; got {tube!r}.")
    return float(tube)


def require_no_classes(model: LibraryModel, threat: ThreatModel) -> None:
    """Refuse an attack that only some classes make, since a regression has none."""
    if threat.classes is not None:
        raise ValueError(
            f"{type(model).__name__} predicts numbers, so no class can be the attacker. "
            "Leave `classes` out of the attack."
        )


def weighted_quantile(values: Array, weights: Array, level: float) -> float:
    """Find the least value that has `level` of the weight at or below it."""
    return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))


def spread(y: Array, weights: Array) -> float:
    """Give the median distance of the targets from their median, which is the unit for training.

    Targets at the median are left out, so that it is positive however many are tied.
    """
    distances = np.abs(y - weighted_quantile(y, weights, 0.5))
    is_apart = (distances > 0) & (weights > 0)
    return weighted_quantile(distances[is_apart], weights[is_apart], 0.5) if is_apart.any() else 1.0
