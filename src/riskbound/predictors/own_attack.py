"""Which attack is meant when the caller leaves `eps` or `attack_norm` as None."""

from collections.abc import Mapping
from typing import Any

from sklearn.pipeline import Pipeline

from riskbound.boosting.base import RobustBoostingModel
from riskbound.inputs import Estimator, LibraryModel, Rows
from riskbound.models.base import RobustLinearModel
from riskbound.models.regressor import RobustLinearRegressor
from riskbound.threat import Attack, ThreatModel
from riskbound.wrappers import is_skipped, unwrap

_Robust = RobustLinearModel | RobustLinearRegressor | RobustBoostingModel


def attack_for(model: Estimator, X: Rows, asked: Attack) -> Attack:
    """Fill in what was left open from a fitted model's certificate, or else from its training."""
    certified = getattr(getattr(model, "certificate_", None), "threat", None)
    if isinstance(certified, ThreatModel):
        usual = Attack.from_threat(certified)
    else:
        usual = intended_attack(model, Attack(asked.moves, norm=asked.norm))
    if asked.moves is not None:
        return asked.filled_from(Attack(None, norm=usual.norm))
    is_declared = any(each is not None for each in (usual.feature_range, usual.whole, usual.limits))
    if X.ndim == 2 and (usual.is_active or is_declared):
        parts = unwrap(model)
        usual = usual.rearranged(parts.feature_names, parts.order(X), X.shape[1])
    return asked.filled_from(usual)


def intended_attack(model: LibraryModel, asked: Attack, grid: Any = None) -> Attack:
    """Fill in `eps` and the norm from the robust estimator inside `model`, if there is one."""
    searched = _searched_names(grid)
    is_transformed = False
    while not isinstance(model, _Robust | None):
        searched |= _searched_names(getattr(model, "param_grid", None))
        searched |= _searched_names(getattr(model, "param_distributions", None))
        if isinstance(model, Pipeline):
            is_transformed |= not all(is_skipped(step) for _, step in model.steps[:-1])
            model = model.steps[-1][1]
        else:
            model = getattr(model, "estimator", None)

    usual = Attack(0.0)
    if model is not None:
        trained_against = model.training_attack()
        usual = trained_against if asked.moves is None else Attack(None, norm=trained_against.norm)
    if "attack" in searched:
        searched.add("eps")
    for name, value in (("eps", asked.moves), ("attack_norm", asked.norm)):
        if value is None and name in searched:
            raise ValueError(
                f"{name} is among the settings being searched, so it is unclear which attack to "
                f"certify. Pass {name}= as well."
            )
    if asked.moves is None and is_transformed and usual.is_active:
        raise ValueError(
            f"The eps of {type(model).__name__} is in the units of the transformer before it, "
            "so it is unclear which attack to certify. Pass eps= in the units of the raw input."
        )
    return asked.filled_from(usual)


def _searched_names(grid: Any) -> set[str]:
    """Name the settings that a search's grid varies. Varying a robust estimator varies `eps`."""
    names: set[str] = set()
    for part in [grid] if isinstance(grid, Mapping) else grid or []:
        for key, values in part.items():
            names.add(key.rpartition("__")[2])
            is_listed = isinstance(values, list | tuple)
            if is_listed and any(isinstance(value, _Robust) for value in values):
                names.add("eps")
    return names
