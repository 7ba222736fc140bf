"""Which attack is meant when the caller leaves `eps` or `attack_norm` as None."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from riskbound.inputs import Estimator
from riskbound.models.base import RobustLinearModel
from riskbound.robustness.slopes import is_skipped


def intended_attack(
    model: Estimator, eps: Any, attack_norm: Any, grid: Any = None
) -> tuple[Any, Any]:
    """`eps` and `attack_norm`, filled in from the robust estimator in `model` if there is one."""
    searched, is_transformed = _searched_names(grid), False
    while not isinstance(model, RobustLinearModel | None):
        searched |= _searched_names(getattr(model, "param_grid", None))
        searched |= _searched_names(getattr(model, "param_distributions", None))
        if isinstance(model, Pipeline):
            is_transformed |= not all(is_skipped(step) for _, step in model.steps[:-1])
            model = model.steps[-1][1]
        else:
            model = getattr(model, "estimator", None)

    if eps is None:
        eps = 0.0 if model is None else model.eps
        if "eps" in searched:
            raise ValueError(
                "eps is among the settings being searched, so it is unclear which attack to "
                "certify. Pass eps= as well."
            )
        if is_transformed and np.any(np.asarray(eps) != 0):
            raise ValueError(
                f"The eps of {type(model).__name__} is in the units of the transformer before it, "
                "so it is unclear which attack to certify. Pass eps= in the units of the raw input."
            )
    if attack_norm is None:
        attack_norm = "inf" if model is None else model.attack_norm
        if "attack_norm" in searched:
            raise ValueError(
                "attack_norm is among the settings being searched, so it is unclear which attack "
                "to certify. Pass attack_norm= as well."
            )
    return eps, attack_norm


def _searched_names(grid: Any) -> set[str]:
    names: set[str] = set()
    for part in [grid] if isinstance(grid, Mapping) else grid or []:
        for key, values in part.items():
            names.add(key.rpartition("__")[2])
            if isinstance(values, list | tuple) and any(
                isinstance(value, RobustLinearModel) for value in values
            ):
                names.add("eps")
    return names
