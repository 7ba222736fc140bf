"""Which attack is meant when the caller leaves `eps` or `attack_norm` as None."""

from collections.abc import Mapping
from typing import Any

from sklearn.pipeline import Pipeline

from riskbound.boosting.classifier import RobustBoostingClassifier
from riskbound.certification.certificate import Certificate, attack_of
from riskbound.inputs import Estimator, Rows
from riskbound.models.base import RobustLinearModel
from riskbound.threat import Attack
from riskbound.wrappers import is_skipped, unwrap

_Robust = RobustLinearModel | RobustBoostingClassifier


def attack_for(model: Estimator, X: Rows, asked: Attack) -> Attack:
    """For a fitted model: what was left open is that of its certificate, or of its training."""
    if isinstance(certificate := getattr(model, "certificate_", None), Certificate):
        own = attack_of(certificate)
    else:
        own = intended_attack(model, Attack(asked.moves, norm=asked.norm))
    if asked.moves is not None:
        return asked.filled_from(Attack(None, norm=own.norm))
    if X.ndim == 2 and (own.is_active or own.feature_range is not None):
        parts = unwrap(model)
        own = own.rearranged(parts.feature_names, parts.order(X), X.shape[1])
    return asked.filled_from(own)


def intended_attack(model: Estimator, asked: Attack, grid: Any = None) -> Attack:
    """With `eps` and the norm filled in from the robust estimator in `model`, if there is one."""
    searched, is_transformed = _searched_names(grid), False
    while not isinstance(model, _Robust | None):
        searched |= _searched_names(getattr(model, "param_grid", None))
        searched |= _searched_names(getattr(model, "param_distributions", None))
        if isinstance(model, Pipeline):
            is_transformed |= not all(is_skipped(step) for _, step in model.steps[:-1])
            model = model.steps[-1][1]
        else:
            model = getattr(model, "estimator", None)

    own = Attack(0.0)
    if model is not None:
        whole = model.training_attack()
        own = whole if asked.moves is None else Attack(None, norm=whole.norm)
    searched |= {"eps"} if "attack" in searched else set()
    for name, value in (("eps", asked.moves), ("attack_norm", asked.norm)):
        if value is None and name in searched:
            raise ValueError(
                f"{name} is among the settings being searched, so it is unclear which attack to "
                f"certify. Pass {name}= as well."
            )
    if asked.moves is None and is_transformed and own.is_active:
        raise ValueError(
            f"The eps of {type(model).__name__} is in the units of the transformer before it, "
            "so it is unclear which attack to certify. Pass eps= in the units of the raw input."
        )
    return asked.filled_from(own)


def _searched_names(grid: Any) -> set[str]:
    names: set[str] = set()
    for part in [grid] if isinstance(grid, Mapping) else grid or []:
        for key, values in part.items():
            names.add(key.rpartition("__")[2])
            if isinstance(values, list | tuple) and any(
                isinstance(value, _Robust) for value in values
            ):
                names.add("eps")
    return names
