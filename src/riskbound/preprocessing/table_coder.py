"""From a table with categories and missing values to numbers, by a recipe that is learnt once."""

import unicodedata
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from riskbound.inputs import (
    MISSING,
    Array,
    Matrix,
    Rows,
    as_pandas,
    column_names,
    dense,
    numeric_columns,
    to_float,
)
from riskbound.preprocessing.affine import Prefitted, selecting
from riskbound.preprocessing.step import Outputs, UnverifiableError
from riskbound.threat import Move

_MOST_INDICATORS = 100


class Spelling(str):
    """A category that stands for all the ways of writing it."""

    __slots__ = ()

    def as_cell(self) -> str:
        """Write this category as a cell that is read back as it.

        The category of "Null" is "null", which as a cell would be a missing value.
        """
        for cell in (str(self), self.capitalize()):
            if spelling(cell) == self:
                return cell
        raise UnverifiableError(f"No cell is read as the category {self!r}, so it cannot be tried.")


@dataclass(eq=False, repr=False)
class TableCoder(Prefitted, kind="table_coder"):
    """A coding of a table as numbers and indicators.

    It gives the numeric columns with their missing values filled, then an indicator of a missing
    value for each column in `flagged`, then one for each known category. Other categories give no
    indicator.

    `categories` has None for a numeric column. Categories are in lower case, and a missing value is
    "".
    """

    names: Sequence[Any] | None
    categories: Sequence[Sequence[str] | None]
    fills: Array
    flagged: Array
    is_exact = True

    @classmethod
    def learn(cls, X: Rows, may_be_blank: Sequence[int] = ()) -> "TableCoder":
        """Learn the medians, and the commonest categories that occur at least twice.

        A numeric column is flagged if it has missing values, or is among those that `may_be_blank`.
        """
        numeric = np.flatnonzero(numeric_columns(X))
        values = pd.DataFrame(cast(Array, to_float(X))[:, numeric], copy=False)
        categories = _commonest(X, _MOST_INDICATORS)
        flagged = np.flatnonzero(values.isna().any() | np.isin(numeric, may_be_blank))
        return cls(column_names(X), categories, values.median().fillna(0).to_numpy(), flagged)

    @property
    def feature_names_in_(self) -> Sequence[Any] | None:
        """Name the columns that it was learnt from, if they had names."""
        return self.names

    @property
    def numeric(self) -> Array:
        """List the positions of the numeric columns."""
        return np.flatnonzero([each is None for each in self.categories])

    @property
    def categorical(self) -> Array:
        """List the positions of the columns of categories."""
        return np.flatnonzero([each is not None for each in self.categories])

    @property
    def n_indicators(self) -> int:
        """Count the outputs that indicate a missing value or a category."""
        return len(self.flagged) + sum(len(each or ()) for each in self.categories)

    def require_width(self, width: int) -> None:
        """Refuse rows with another number of columns than the coder takes."""
        if width != len(self.categories):
            raise ValueError(f"X has {width} features, but the model takes {len(self.categories)}.")

    def _checked(self, X: Rows) -> Rows:
        """Put the columns in the learnt order, and refuse a wrong width or text for numbers."""
        X = as_pandas(X)
        if isinstance(X, pd.DataFrame) and self.names is not None and list(X) != list(self.names):
            # A table's reader names columns by text, also those that a frame names by number.
            as_learnt = {str(name): name for name in self.names}
            X = X.rename(columns=lambda name: as_learnt.get(str(name), name))[list(self.names)]
        self.require_width(X.shape[1])
        if not (is_number := numeric_columns(X)[self.numeric]).all():
            column = self.numeric[is_number.argmin()]
            raise ValueError(
                f"Column {(self.names or range(X.shape[1]))[column]!r} must hold numbers."
            )
        return X

    def transform(self, X: Rows) -> Matrix:
        values = dense(to_float(X := self._checked(X)))
        values = values if len(self.numeric) == X.shape[1] else values[:, self.numeric]
        is_missing = np.isnan(values)
        parts = [
            np.where(is_missing, self.fills, values) if is_missing.any() else values,
            is_missing[:, self.flagged],
        ]
        for j, known in enumerate(self.categories):
            if known is not None:
                parts.append(_places_among(known, X, j)[:, None] == np.arange(len(known)))
        return np.hstack(parts) if self.n_indicators else parts[0]

    def unknown_cells(self, X: Rows) -> dict[Any, pd.Series]:
        """Give, for each column of categories, the cells of these rows that get no indicator."""
        self.require_width(X.shape[1])
        names = self.names or range(X.shape[1])
        unknown = {}
        for j in self.categorical.tolist():
            texts = spellings(X, j)
            unknown[names[j]] = texts[~texts.isin(self.categories[j])]
        return unknown

    def jacobian(self, moving: Array) -> Matrix:
        """Give the Jacobian, in which no move of a number changes an indicator."""
        if np.delete(moving, self.numeric).any():
            raise UnverifiableError(
                "The attack moves a column that the model reads as categories. Give it eps 0."
            )
        return selecting(len(moving), self.numeric, self.n_indicators)

    def outputs(self, X: Rows) -> Outputs:
        widths = [len(each or ()) for each in self.categories]
        indicated = np.repeat(np.arange(len(widths)), widths)
        sources = np.concatenate([self.numeric, self.numeric[self.flagged], indicated])
        return Outputs(sources, np.arange(len(sources)) >= len(self.numeric), self._known())

    def _known(self) -> dict[int, list[Spelling]]:
        """List the known categories of each categorical column, by its position."""
        return {j: list(map(Spelling, self.categories[j] or ())) for j in self.categorical.tolist()}

    def __sklearn_clone__(self) -> Self:
        # A Pipeline marks its steps while it fits, so threads cannot share one.
        return copy(self)


class CategoryNumberer(TableCoder, kind="category_numberer"):
    """For trees: the columns in place, missing values kept, and each known category as a number."""

    @classmethod
    def numbering(cls, X: Rows, names: Sequence[str] | None, most: int) -> "CategoryNumberer":
        """Learn a numbering of each categorical column's `most` commonest categories."""
        return cls(names, _commonest(X, most), np.zeros(0), np.zeros(0, dtype=int))

    def claimable(self, moves: Mapping[int, Move]) -> dict[int, list[int]]:
        """List, for each categorical column, the category numbers that an attacker can claim."""
        return {
            j: [known.index(each) for each in within_reach(moves.get(j, Move()), known)]
            for j, known in enumerate(self.categories)
            if known is not None
        }

    def transform(self, X: Rows) -> Matrix:
        values = to_float(X := self._checked(X))
        values = dense(values).copy() if len(self.categorical) else values
        for j in self.categorical.tolist():
            codes = _places_among(self.categories[j] or (), X, j)
            values[:, j] = np.where(codes < 0, np.nan, codes)
        return values

    def jacobian(self, moving: Array) -> Matrix:
        super().jacobian(moving)
        return selecting(len(moving), np.arange(len(moving)))

    def outputs(self, X: Rows) -> Outputs:
        positions = np.arange(len(self.categories))
        return Outputs(positions, np.isin(positions, self.categorical), self._known())


def such_as(cells: pd.Series, fewest_named: int) -> str:
    """Name the commonest of these categories, but none of fewer rows, which could show a person."""
    counts = cells.value_counts()
    named = ["a blank" if e == "" else repr(e) for e in counts[counts >= fewest_named].index[:3]]
    return f", such as {', '.join(named)}" if named else ""


def _commonest(X: Rows, most: int) -> list[list[str] | None]:
    """List each column's `most` commonest categories that occur twice, or None if it is numeric."""
    categories: list[list[str] | None] = [None] * X.shape[1]
    for j in np.flatnonzero(~numeric_columns(X)).tolist():
        counts = spellings(X, j).value_counts()
        categories[j] = sorted(counts[counts > 1].index[:most])
    return categories


def spellings(X: Rows, position: int) -> pd.Series:
    """Give the `spelling` of each cell in one column, which is "" for a missing value."""
    codes, texts = _spelt_once(X, position)
    return pd.Series(np.array(texts, dtype=object)[codes])


def _places_among(known: Sequence[str], X: Rows, position: int) -> Array:
    """Find each cell of one column among the known spellings, or give it -1."""
    codes, texts = _spelt_once(X, position)
    places = {text: place for place, text in enumerate(known)}
    return np.asarray(np.array([places.get(text, -1) for text in texts])[codes])


def _spelt_once(X: Rows, position: int) -> tuple[Array, list[str]]:
    """Spell each distinct value of one column, and give each cell's place among those."""
    column = X.iloc[:, position] if isinstance(X, pd.DataFrame) else pd.Series(X[:, position])
    codes, values = pd.factorize(column)
    # A missing value has the code -1.
    return codes, [*map(spelling, values.tolist()), ""]


def spelling(value: object) -> str:
    """Spell a value in a way that is the same however its cell was read.

    Whether "01" becomes 1 or 1.0 depends on its column.
    """
    text = unicodedata.normalize("NFC", str(value)).strip()
    if text in MISSING:
        return ""
    try:
        return repr(float(text.replace(",", "."))).removesuffix(".0")
    except ValueError:
        return text.casefold()


def within_reach(move: Move, known: Sequence[str]) -> list[str]:
    """List the known categories that the attacker can claim."""
    claimed = {*map(spelling, move.categories), *([""] if move.may_blank else [])}
    return [each for each in known if move.is_any or each in claimed]
