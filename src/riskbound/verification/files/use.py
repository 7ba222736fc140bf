"""How production runs a booster, in the respects that its file leaves open."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from riskbound.data.source import find
from riskbound.inputs import Array, LibraryModel
from riskbound.options import option, speaks_in_flags
from riskbound.preprocessing.as_fitted import CategoryTables, as_read
from riskbound.serialization import Storable
from riskbound.wrappers import unwrap

ALL_ROUNDS, BEST_ROUNDS = "all", "best"
ZERO, MISSING_VALUE = "zero", "missing"
# In place of a column's categories: its numbers are codes, or LightGBM's next table is for it.
CODES, STORED = "codes", "stored"


@dataclass(frozen=True)
class ModelUse(Storable, kind="model_use"):
    """What a user has said of a model's file. None leaves a matter to the file.

    Attributes
    ----------
    rounds : how many of XGBoost's rounds answer: "all", "best" or a number.
    missing : the number that XGBoost takes for a missing value, beside NaN.
    categories : pairs of a column and its categories in the order of their codes.
    first_index : the number that the model's first column has in a LIBSVM file.
    absent : what XGBoost gets for a feature that a LIBSVM row lacks: "zero" or "missing".
    """

    rounds: int | str | None = None
    missing: float | None = None
    categories: Sequence[tuple[str, Sequence[Any] | str]] | None = None
    first_index: int | None = None
    absent: str | None = None

    def __post_init__(self) -> None:
        is_count = isinstance(self.rounds, Integral) and int(self.rounds) > 0
        if not (is_count or self.rounds in (None, ALL_ROUNDS, BEST_ROUNDS)):
            raise ValueError(f"rounds is all, best or a positive number; got {self.rounds!r}.")
        if not isinstance(self.missing, Real | None):
            raise ValueError(f"missing is a number or nan; got {self.missing!r}.")
        if self.absent not in (None, ZERO, MISSING_VALUE):
            raise ValueError(
                f"{option('absent')} is {ZERO} or {MISSING_VALUE}; got {self.absent!r}."
            )
        if self.first_index not in (None, 0, 1):
            raise ValueError(f"{option('first_index')} is 0 or 1; got {self.first_index}.")

    @property
    def given(self) -> dict[str, Any]:
        """Give the matters that were settled, by name."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def __or__(self, other: "ModelUse") -> "ModelUse":
        categories = None
        if other.categories is not None:
            categories = tuple({**dict(self.categories or ()), **dict(other.categories)}.items())
        return replace(self, **replace(other, categories=categories).given)

    def as_options(self) -> str:
        """Write this as options of the command, or of `certify_table`."""
        if not speaks_in_flags():
            return self.as_arguments(for_categories="model_categories")
        words = []
        for name, value in self.given.items():
            if name == "categories":
                for column, table in value:
                    words.append(option("model_categories", f"{column}={_typed(table)}"))
            else:
                words.append(option(name, _typed(value)))
        return " ".join(words)

    def as_arguments(self, for_categories: str = "categories") -> str:
        """Write this as Python's arguments, by default those of `load_model`."""
        arguments = []
        for name, value in self.given.items():
            if name == "categories":
                arguments.append(f"{for_categories}={dict(value)!r}")
            elif name == "missing" and np.isnan(value):
                arguments.append("missing=np.nan")
            else:
                arguments.append(f"{name}={value!r}")
        return ", ".join(arguments)


def _typed(value: Any) -> str:
    """Write a value, or a list of them, as it is typed after a flag."""
    if isinstance(value, list | tuple):
        return ",".join(f'"{each}"' if "," in str(each) else _typed(each) for each in value)
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def set_rounds_and_missing(model: LibraryModel, use: ModelUse) -> None:
    """Make an XGBClassifier or an XGBRegressor predict as production does."""
    booster = model.get_booster()
    n_rounds = booster.num_boosted_rounds()
    if use.rounds == ALL_ROUNDS:
        booster.set_attr(best_iteration=None)
    elif use.rounds not in (None, BEST_ROUNDS):
        if (n_used := int(use.rounds or 0)) > n_rounds:
            raise ValueError(f"it has {n_rounds:,} rounds, and {n_used:,} were asked for")
        booster.set_attr(best_iteration=str(n_used - 1))
    if use.missing is not None:
        model.missing = float(use.missing)


def column_names(model: LibraryModel) -> list[str]:
    """Name a booster's columns as its file does, or else by their positions from 0."""
    return unwrap(model).feature_names or list(map(str, range(model.n_features_in_)))


def category_step(
    model: LibraryModel, use: ModelUse, stored: Sequence[Sequence[Any]]
) -> CategoryTables:
    """Make the step that codes categories as `use` says. `stored` are LightGBM's own tables."""
    names = column_names(model)
    said = {_position(column, names): table for column, table in use.categories or ()}
    with_tables = sorted(j for j, table in said.items() if not _is(table, CODES))
    uses_stored = any(_is(table, STORED) for table in said.values())
    if (uses_stored or (stored and with_tables)) and len(with_tables) != len(stored):
        raise ValueError(
            f"it has tables of categories for {len(stored)} columns, and {len(with_tables)} were "
            "named. Name each column that was a category in training"
        )
    tables: list[Array | None] = [None] * len(names)
    for number, j in enumerate(with_tables):
        tables[j] = _as_table(stored[number] if _is(said[j], STORED) else said[j], names[j])
    return CategoryTables(tuple(tables), True, unwrap(model).feature_names)


def said_positions(model: LibraryModel, use: ModelUse) -> list[int]:
    """List the columns whose coding the user has given."""
    return [_position(column, column_names(model)) for column, _ in use.categories or ()]


def _position(column: str, names: list[str]) -> int:
    """Find the position of the model's column that the user means."""
    with suppress(ValueError):
        # LightGBM records spaces as underscores.
        return names.index(find(column.replace(" ", "_"), names, "column"))
    return names.index(find(column, names, "column of the model named"))


def _is(table: Sequence[Any] | str, word: str) -> bool:
    """Tell whether this word was given in place of a column's categories."""
    return isinstance(table, str) and table == word


def _as_table(values: Sequence[Any] | str, name: str) -> Array:
    """Validate one column's list of categories."""
    if isinstance(values, str) or len(set(map(as_read, values))) < len(values):
        raise ValueError(f"the categories of {name!r} must be a list of different values")
    return np.array(values, dtype=object)


def as_pairs(categories: Mapping[Any, Any] | None) -> Sequence[tuple[str, Any]] | None:
    """Turn the `categories` that `load_model` takes into those of a `ModelUse`."""
    if categories is None:
        return None
    return tuple(
        (str(column), table if isinstance(table, str) else np.array(table, object).tolist())
        for column, table in categories.items()
    )
