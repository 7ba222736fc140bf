"""Every column of the data on a sample of its rows, and what kind of thing each holds."""

import re
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.data import Data
from riskbound.inputs import MISSING, Array, Rows, numeric_columns, take, to_float

_MOST_SPARSE_COLUMNS = 200
_FEWEST_VALUES = 20
_IDENTIFIER_WORDS = {
    "id", "index", "idx", "key", "uuid", "guid", "no", "nr", "num", "number", "ref", "rownames",
    "unnamed", "serial",
}  # fmt: skip


class Kind(Enum):
    """What a column is, if it is no measurement and no category."""

    ROW_NUMBER = "a row number"
    IDENTIFIER = "an identifier"
    FREE_TEXT = "free text"


@dataclass(frozen=True, eq=False)
class Column:
    """One column. `sample` has its cells on the sampled rows, as floats if it `is_numeric`.

    `table` is the whole of what it stands in, at `position`: X if it `is_in_X`.
    """

    name: Any
    table: pd.DataFrame
    position: int
    sample: Array
    is_numeric: bool
    is_in_X: bool
    is_feature: bool

    @cached_property
    def cells(self) -> pd.Series:
        """Give the column on all rows."""
        return _hashable(self.table.iloc[:, self.position].reset_index(drop=True))

    @cached_property
    def codes(self) -> Array:
        """Number the sampled values from 0, numbers in their order, and a missing value -1."""
        codes, values = pd.factorize(self.sample, sort=self.is_numeric)
        if self.is_numeric:
            return np.asarray(codes)
        is_missing = [isinstance(value, str) and value.strip() in MISSING for value in values]
        return np.where(np.append(is_missing, True)[codes], -1, codes)

    @cached_property
    def counts(self) -> Array:
        """Count the sampled rows that have each value."""
        return np.bincount(self.codes[self.codes >= 0], minlength=1)

    @cached_property
    def n_values(self) -> int:
        """Count the different values in the sample."""
        return int(np.count_nonzero(self.counts))

    @property
    def distinct_share(self) -> float:
        """Give the number of sampled values over that of the cells that are not missing."""
        return self.n_values / max(1, int(self.counts.sum()))

    @cached_property
    def words(self) -> list[str]:
        """Split the name into words in lower case, so that CustomerID gives customer and id."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(self.name))
        return re.findall(r"[^\W\d_]+", spaced.casefold())

    @cached_property
    def is_whole(self) -> bool:
        """Tell whether the sample holds whole numbers only."""
        return self.is_numeric and not np.any(self.sample[np.isfinite(self.sample)] % 1)

    @property
    def is_named_as_identifier(self) -> bool:
        """Tell whether the name starts with "id", or ends in a word such as "key"."""
        first = self.words[:1]
        last = self.words[-1:]
        return first == ["id"] or bool(_IDENTIFIER_WORDS.intersection(last))

    @cached_property
    def kind(self) -> Kind | None:
        """Tell a row number, an identifier or free text from an ordinary column, which is None."""
        if self.n_values < _FEWEST_VALUES:
            return None
        if not self.is_numeric:
            return self._kind_of_text()
        if not self.is_whole:
            return None
        if self._counts_rows():
            return Kind.ROW_NUMBER
        if not self._is_nearly_unique(0.9):
            return None
        rows = np.flatnonzero(self.codes >= 0)
        if abs(np.corrcoef(self.codes[rows], np.arange(len(rows)))[0, 1]) > 0.98:
            return Kind.ROW_NUMBER
        return Kind.IDENTIFIER if self.is_named_as_identifier or self._never_collides() else None

    def _counts_rows(self) -> bool:
        """Tell whether it goes up by 1 a row. It may start again, as in files put end to end."""
        if np.mean(np.diff(self.sample) > 0) < 0.6:
            return False
        return bool(np.mean(np.diff(self.cells.iloc[:1000].astype(float)) == 1) >= 0.95)

    def _kind_of_text(self) -> Kind | None:
        """Tell free text and identifiers from a column of categories, which is None."""
        cells = self.sample[self.codes >= 0][:200]
        if not all(isinstance(cell, str) for cell in cells):
            return None
        if np.median([len(cell.split()) for cell in cells]) >= 4 and self.distinct_share >= 0.5:
            return Kind.FREE_TEXT
        return Kind.IDENTIFIER if self._is_nearly_unique(0.9) else None

    def _is_nearly_unique(self, share: float) -> bool:
        """Tell whether the whole column has at least this share of different values."""
        # A sample has fewer repeats than the whole, so it can only rule that out.
        return self.distinct_share >= share and self.cells.nunique() >= share * self.cells.count()

    def _never_collides(self) -> bool:
        """Tell whether many values lie 1 apart yet hardly any are equal, unlike measurements."""
        steps = np.diff(np.sort(self.sample[self.codes >= 0]))
        return bool(np.sum(steps == 1) >= _FEWEST_VALUES * (1 + np.sum(steps == 0)))


def as_table(X: Rows) -> pd.DataFrame:
    """Turn rows of any kind into a frame. Of sparse rows it keeps the fullest columns."""
    if isinstance(X, pd.DataFrame):
        return X
    if not sparse.issparse(X):
        return pd.DataFrame(X.reshape(len(X), -1), copy=False)
    n_stored = np.bincount(X.indices, minlength=X.shape[1])
    # Dense, they may take no more room than the stored values do, or than a small table.
    most = int(np.clip(max(X.nnz, 2_000_000) // X.shape[0], 1, _MOST_SPARSE_COLUMNS))
    fullest = np.sort(np.argsort(-n_stored, kind="stable")[:most])
    return pd.DataFrame(X[:, fullest].toarray(), columns=fullest, copy=False)


def columns_of(data: Data, rows: Array, is_read: Array) -> list[Column]:
    """List the columns of X, of which a model reads those marked `is_read`, and then the others."""
    table = as_table(data.X)
    names: list[Any] = list(table.columns)
    if sparse.issparse(data.X):
        is_read = is_read[names]
        names = [data.schema.name(j) for j in names]
    columns = _columns(table, names, rows, is_read, is_in_X=True)
    if (others := data.other_columns) is not None:
        columns += _columns(others, list(others), rows, np.zeros(others.shape[1]), is_in_X=False)
    return columns


def outcome_columns(data: Data, rows: Array) -> list[Column]:
    """Describe a regression's targets and any predictions as columns, and give none for classes."""
    if not data.is_regression:
        return []
    table = pd.DataFrame({"target": data.y})
    if data.predictions is not None:
        table["prediction"] = data.predictions
    return _columns(table, list(table), rows, np.zeros(table.shape[1]), is_in_X=False)


def _columns(
    table: pd.DataFrame, names: list[Any], rows: Array, is_read: Array, *, is_in_X: bool
) -> list[Column]:
    """Describe each column of a table, with its cells on the sampled `rows`."""
    if not table.shape[1]:
        return []
    sample = take(table, rows)
    numbers = np.asfortranarray(to_float(sample))
    is_numeric = numeric_columns(sample)
    return [
        Column(
            name=name,
            table=table,
            position=j,
            sample=numbers[:, j]
            if is_numeric[j]
            else _hashable(sample.iloc[:, j]).to_numpy(object),
            is_numeric=bool(is_numeric[j]),
            is_in_X=is_in_X,
            is_feature=bool(is_read[j]),
        )
        for j, name in enumerate(names)
    ]


def _hashable(cells: pd.Series) -> pd.Series:
    """Replace the lists and dicts that vectorisers take by their text."""
    if cells.dtype != object or not pd.api.types.infer_dtype(cells).startswith("mixed"):
        return cells
    return cells.map(lambda cell: cell if pd.api.types.is_hashable(cell) else repr(cell))
