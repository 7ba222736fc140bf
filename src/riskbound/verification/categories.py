"""The columns that one of our own models reads as categories, whatever they hold in given rows."""

from dataclasses import replace

from riskbound.inputs import Estimator, Rows
from riskbound.preprocessing.table_coder import TableCoder
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.model import VerifiableModel
from riskbound.wrappers import flattened, unwrap


def _coder(model: Estimator) -> TableCoder | None:
    parts = unwrap(model)
    own = parts.core.steps if isinstance(parts.core, VerifiableModel) else ()
    first = next(flattened([*parts.steps, *own]), None)
    return first if isinstance(first, TableCoder) else None


def threat_to(model: Estimator, X: Rows, attack: Attack) -> ThreatModel:
    """A category has no neighbours, so a radius cannot move it."""
    if (coder := _coder(model)) is None or X.ndim != 2:
        return attack.on(X)
    order = unwrap(model).order(X)
    coder.require_width(len(order))
    threat = attack.on(X, categorical=order[[each is not None for each in coder.categories]])
    return replace(threat, names=threat.names or coder.names)


def unknown_categories(model: Estimator, X: Rows) -> list[str]:
    coder = _coder(model)
    return [] if coder is None else coder.unknown_categories(unwrap(model).aligned(X))
