"""The models that can be asked for by name, set up from rows that no bound counts."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from riskbound.certification.search import Candidate, Path
from riskbound.inputs import Array, Matrix, Rows, numbers
from riskbound.models.norm_ball import RobustLinearClassifier
from riskbound.models.svc import RobustLinearSVC
from riskbound.robustness.transparent import FixedScaler
from riskbound.threat import Attack, standard_deviations

MODEL_NAMES = ("auto", "linear", "sparse")

# For features of mean variance 1. C is divided by the number of rows, as it weighs their sum.
_TOTAL_COSTS = (0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 3000.0)
_RADII = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0)
_TRIMS = 5
# The error rate has settled long before the objective has.
_TOL = 1e-3


class NamedSearch:
    """First the regularisation and the scaling, then trimming and a gentler training attack."""

    is_smooth = True

    def __init__(self, name: str, X: Rows, n_classes: int, attack: Attack, n_training: int) -> None:
        values = numbers(X)
        self._attack = attack
        self._scalers = _scalers(values, attack)
        self._knob = "radius" if name == "sparse" else "C"
        self._levels = _RADII if name == "sparse" else [cost / n_training for cost in _TOTAL_COSTS]
        # Training ignores the range, and sets each class against all the others at once. Both
        # overstate what the attacker can do.
        is_overstated = attack.is_confined or n_classes > 2
        self._strengths = [1.0, 0.5] if attack.is_active and is_overstated else [1.0]

    def paths(self) -> list[Path]:
        return [
            [self._candidate(scaling, level, strength, trim=0) for level in self._levels]
            for scaling in self._scalers
            for strength in self._strengths
        ]

    def variations(self, best: Candidate) -> list[Path]:
        scaling, strength = best.params["scaling"], best.params.get("training_attack", 1.0)
        # Trimming leaves fewer hinges to weigh, so it wants no more regularisation.
        levels = [level for level in self._levels if level >= best.params[self._knob]][:3]
        return [[self._candidate(scaling, level, strength, _TRIMS) for level in levels]]

    def _candidate(self, scaling: str, level: float, strength: float, trim: int) -> Candidate:
        scaler = self._scalers[scaling]
        kind = RobustLinearClassifier if self._knob == "radius" else RobustLinearSVC
        settings: dict[str, Any] = {self._knob: level, **({"trim": trim} if trim else {})}
        eps = strength * self._attack.radii / scaler.scale
        model = kind(eps=eps, attack_norm=self._attack.attack_norm, tol=_TOL, **settings)
        settings |= {"scaling": scaling} | ({"training_attack": strength} if strength != 1 else {})
        return Candidate(Pipeline([("scale", scaler), ("model", model)]), settings)


def _scalers(values: Matrix, attack: Attack) -> dict[str, FixedScaler]:
    """The distinct ways to weigh the features against each other."""
    deviations = standard_deviations(values)
    if attack.is_bounded:
        units = {"range": attack.high - attack.low}
    elif np.ptp(attack.radii) == 0:
        units = {"standard": deviations, "common": np.ones(len(deviations))}
    else:
        units = {"standard": deviations, "attack": attack.radii}
    centre = 0.0 if sparse.issparse(values) else values.mean(axis=0)
    scalers: dict[str, FixedScaler] = {}
    for name, unit in units.items():
        scale = _with_unit_variance(unit, deviations)
        if not any(np.allclose(scale, other.scale, rtol=0.2, atol=0) for other in scalers.values()):
            scalers[name] = FixedScaler(centre, scale)
    return scalers


def _with_unit_variance(unit: Array, deviations: Array) -> Array:
    """A multiple of `unit` that leaves a mean variance of 1. Where it is 0, the deviation."""
    usable = (unit > 0) & (deviations > 0)
    size = np.sqrt(np.mean((deviations[usable] / unit[usable]) ** 2)) if usable.any() else 1.0
    return np.where(unit > 0, unit * size, np.where(deviations > 0, deviations, 1.0))
