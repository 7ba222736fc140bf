"""The columns that one of our own models reads as categories, whatever they hold in given rows."""

from dataclasses import replace

from riskbound.inputs import Estimator, Rows
from riskbound.robustness.slopes import flattened
from riskbound.robustness.table_coder import TableCoder
from riskbound.robustness.unwrap import unwrap
from riskbound.threat import Attack


def _coder(model: Estimator) -> TableCoder | None:
    first = next(flattened(unwrap(model).steps), None)
    return first if isinstance(first, TableCoder) else None


def sparing_categories(attack: Attack, model: Estimator, X: Rows) -> Attack:
    """A category has no neighbours, so a radius cannot move it."""
    if (coder := _coder(model)) is None or not attack.is_active:
        return attack
    radii, order = attack.radii.copy(), unwrap(model).order(X)
    coder.require_width(len(order))
    radii[order[[each is not None for each in coder.categories]]] = 0
    if not radii.any():
        raise ValueError("eps would move nothing, as the model reads its columns as categories.")
    return replace(attack, radii=radii, names=attack.names or coder.names)


def unknown_categories(model: Estimator, X: Rows) -> list[str]:
    coder = _coder(model)
    return [] if coder is None else coder.unknown_categories(unwrap(model).aligned(X))
