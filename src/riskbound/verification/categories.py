"""The columns that a model reads as categories, whatever they hold in given rows."""

from typing import Any

import numpy as np
import pandas as pd

from riskbound.cells import as_held, cells_of
from riskbound.inputs import FEWEST_NAMED, Array, Estimator, LibraryModel, Rows
from riskbound.options.spelling import option, speaks_in_flags
from riskbound.preprocessing.as_fitted import AsFitted
from riskbound.preprocessing.table_coder import Spelling, TableCoder, spelling, such_as
from riskbound.threat import Attack, ThreatModel
from riskbound.threat.move import joined
from riskbound.verification.model import VerifiableModel
from riskbound.verification.options import known_categories
from riskbound.verification.registry import read_model
from riskbound.wrappers import flattened, is_regressor, unwrap

_FEW_CATEGORIES = 60


def threat_model_for(
    model: Estimator, X: Rows, y: Array, attack: Attack, measured_on: Rows | None = None
) -> tuple[ThreatModel, Array]:
    """Build the threat model of an attack on this model, and list the columns that it spares.

    A category has no neighbours, so a radius cannot move a column that the model reads as
    categories.
    """
    if attack.classes is not None and is_regressor(model):
        name = option("attacker") if speaks_in_flags() else "the attack's classes="
        raise ValueError(
            f"A regressor's rows have no class, so none can be named as the attacker's. Leave out "
            f"{name}, and every row may attack."
        )
    parts = unwrap(model)
    none = np.zeros(0, dtype=int)
    names = parts.feature_names if attack.is_by_column and X.ndim == 2 else None
    names = names if names and len(names) == X.shape[1] else None
    if not (asked := attack.on(X, measured_on, names=names)).is_active:
        return asked, none
    plain = read_model(model)
    order = parts.order(X)
    if not plain.predicts_numbers:
        asked.require_classes(plain.classes_, y)
    categorical = getattr((*plain.steps, plain.core)[0], "categorical", none)
    if not len(categorical) or categorical.max() >= len(order):
        return asked, none
    threat = attack.on(
        X, measured_on, categorical=order[categorical], names=plain.feature_names_in_
    )
    return threat, np.flatnonzero(threat.radii != asked.radii)


def require_known_categories(threat: ThreatModel, X: Rows, model: Estimator | None = None) -> None:
    """Refuse a listed category that neither the rows nor the model know: it is likely misspelt."""
    listed = {j: move.categories for j, move in threat.discrete.items() if move.categories}
    known = {}
    if listed and model is not None:
        known = known_categories(unwrap(model), read_model(model), X, threat)
    for j, categories in listed.items():
        is_loose = model is None or any(isinstance(each, Spelling) for each in known.get(j, ()))
        spelt = spelling if is_loose else lambda each: each
        present = {spelt(each) for each in [*known.get(j, ()), *pd.unique(cells_of(X, j))]}
        held = zip(categories, as_held(X, j, categories), strict=True)
        if absent := [repr(given) for given, cell in held if spelt(cell) not in present]:
            raise ValueError(
                f"The attack lets {threat.name(j)!r} become {joined(absent, 'or')}, which no row "
                "holds, so the category that was meant would go untried. Check the spelling. To "
                'try values that the model never saw, allow "any".'
            )


def unknown_categories(model: Estimator, X: Rows, fewest_named: int = FEWEST_NAMED) -> list[str]:
    """Write a sentence on each column in which some rows have a category that the model lacks."""
    return [
        f"In column {name!r}, {len(cells):,} of {X.shape[0]:,} rows have a category that is "
        f"unknown to the model{such_as(cells, fewest_named)}. It treats them all alike."
        for name, cells in _unknown_cells(model, X).items()
        if len(cells)
    ]


def foreign_columns(model: Estimator, X: Rows) -> list[Any]:
    """Name the columns whose few values the model hardly knows, as if they were spelled anew."""
    return [
        name
        for name, cells in _unknown_cells(model, X).items()
        if 2 * len(cells) > X.shape[0] and cells.nunique() <= _FEW_CATEGORIES
    ]


def _unknown_cells(model: Estimator, X: Rows) -> dict[Any, pd.Series]:
    """Give, by column, the cells whose category the model does not know.

    Only our own models, and those from files, say which categories they know.
    """
    parts = unwrap(model)
    inner_steps = parts.core.steps if isinstance(parts.core, VerifiableModel) else ()
    steps: list[LibraryModel] = [*parts.steps, *inner_steps, getattr(parts.core, "coder_", None)]
    first = next(flattened(steps), None)
    return first.unknown_cells(parts.aligned(X)) if isinstance(first, TableCoder | AsFitted) else {}
