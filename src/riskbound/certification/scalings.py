"""The ways in which a named model may weigh the features against each other."""

import numpy as np
from scipy import sparse

from riskbound.inputs import Array, Matrix
from riskbound.robustness.transparent import FixedScaler
from riskbound.threat import Attack, standard_deviations


def scalers(values: Matrix, attack: Attack) -> dict[str, FixedScaler]:
    """Those that differ, by name. Each leaves a mean variance of 1."""
    deviations = standard_deviations(values)
    if attack.is_bounded:
        units = {"range": attack.high - attack.low}
    elif np.ptp(attack.radii) == 0:
        units = {"standard": deviations, "common": np.ones(len(deviations))}
    else:
        units = {"standard": deviations, "attack": attack.radii}
    centre = 0.0 if sparse.issparse(values) else values.mean(axis=0)
    found: dict[str, FixedScaler] = {}
    for name, unit in units.items():
        scale = _with_unit_variance(unit, deviations)
        if not any(np.allclose(scale, other.scale, rtol=0.2, atol=0) for other in found.values()):
            found[name] = FixedScaler(centre, scale)
    return found


def _with_unit_variance(unit: Array, deviations: Array) -> Array:
    """A multiple of `unit` that leaves a mean variance of 1. Where it is 0, the deviation."""
    usable = (unit > 0) & (deviations > 0)
    size = np.sqrt(np.mean((deviations[usable] / unit[usable]) ** 2)) if usable.any() else 1.0
    return np.where(unit > 0, unit * size, np.where(deviations > 0, deviations, 1.0))
