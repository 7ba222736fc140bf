"""The columns that a model reads as categories, whatever they hold in given rows."""

from dataclasses import replace

import numpy as np

from riskbound.inputs import Array, Estimator, Rows
from riskbound.preprocessing.table_coder import TableCoder
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.model import VerifiableModel
from riskbound.verification.registry import read_model
from riskbound.wrappers import flattened, unwrap


def threat_to(model: Estimator, X: Rows, attack: Attack) -> tuple[ThreatModel, Array]:
    """A category has no neighbours, so a radius cannot move it. Those columns come second."""
    if not (asked := attack.on(X)).is_active:
        return asked, np.zeros(0, dtype=int)
    plain, order = read_model(model), unwrap(model).order(X)
    own = getattr((*plain.steps, plain.core)[0], "categorical", np.zeros(0, dtype=int))
    if not len(own) or own.max() >= len(order):
        return asked, own[:0]
    threat = attack.on(X, categorical=order[own])
    spared = np.flatnonzero(threat.radii != asked.radii)
    return replace(threat, names=threat.names or plain.feature_names_in_), spared


def unknown_categories(model: Estimator, X: Rows) -> list[str]:
    """Only our own models say which categories they know."""
    parts = unwrap(model)
    own = parts.core.steps if isinstance(parts.core, VerifiableModel) else ()
    first = next(flattened([*parts.steps, *own, getattr(parts.core, "coder_", None)]), None)
    return first.unknown_categories(parts.aligned(X)) if isinstance(first, TableCoder) else []
