"""Steps that fill gaps, encode categories, or treat some columns apart from others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.inputs import Array, Matrix, Rows, dense, numeric_columns, take_columns, to_float
from riskbound.plain import Storable
from riskbound.preprocessing.affine import selecting
from riskbound.preprocessing.step import Outputs, Step, UnverifiableError


@dataclass(frozen=True, eq=False)
class Imputer(Step, kind="imputer"):
    """The `kept` columns with their gaps filled, then an indicator for each that is `flagged`.

    A gap is NaN, or else the text `marker`.
    """

    fills: Array
    kept: Array
    flagged: Array
    marker: str | None = None
    is_none_a_gap: bool = False
    is_exact = True

    def transform(self, X: Rows) -> Rows:
        if sparse.issparse(X):
            filled, gaps = to_float(X).copy(), to_float(X).copy()
            gaps.data = 1.0 * np.isnan(filled.data)
            filled.data = np.where(gaps.data, self.fills[filled.indices], filled.data)
            return sparse.hstack([filled[:, self.kept], gaps[:, self.flagged]], format="csr")
        cells = _cells(X)
        gaps = pd.isna(cells) if self.marker is None else cells == self.marker
        if cells.dtype == object and not self.is_none_a_gap:
            # To scikit-learn, None among text is a category.
            gaps &= np.vectorize(lambda cell: cell is not None)(cells)
        return np.hstack([np.where(gaps, self.fills, cells)[:, self.kept], gaps[:, self.flagged]])

    def jacobian(self, moving: Array) -> Matrix:
        return selecting(len(moving), self.kept, len(self.flagged))

    def outputs(self, X: Rows) -> Outputs:
        sources = np.append(self.kept, self.flagged).astype(int)
        markers = [None] if self.is_none_a_gap else [] if self.marker is None else [self.marker]
        is_flag = np.arange(len(sources)) >= len(self.kept)
        return Outputs(sources, is_flag, dict.fromkeys(range(X.shape[1]), markers))


@dataclass(frozen=True, eq=False)
class Encoder(Step, kind="encoder"):
    """Each column's table has a row of outputs for each of its categories.

    A further row, if there is one, is for any other value.
    """

    name: str
    categories: tuple[Array, ...]
    tables: tuple[Matrix, ...]
    is_sparse: bool

    def transform(self, X: Rows) -> Matrix:
        parts = []
        for column, known, table in zip(_objects(X).T, self.categories, self.tables, strict=True):
            codes = pd.Index(known, dtype=object).get_indexer(pd.Index(column, dtype=object))
            if codes.min() < 0 and table.shape[0] == len(known):
                raise ValueError(f"{column[codes.argmin()]!r} is unknown to the {self.name}.")
            parts.append(table[codes])
        joined = sparse.hstack(parts, format="csr")
        return joined if self.is_sparse else joined.toarray()

    def jacobian(self, moving: Array) -> None:
        if moving.any():
            raise UnverifiableError(
                f"The attack moves a column that the step {self.name} reads as categories, which "
                "is not affine. Give it eps 0."
            )

    def outputs(self, X: Rows) -> Outputs:
        return encoded(self.categories, [table.shape[1] for table in self.tables])


def encoded(categories: Sequence[Array], widths: Sequence[int]) -> Outputs:
    known = {j: each.tolist() for j, each in enumerate(categories)}
    return Outputs(np.repeat(np.arange(len(widths)), widths), True, known)


@dataclass(frozen=True, eq=False)
class Part(Storable, kind="part"):
    """Steps on the columns at `positions`, whose outputs are multiplied by `weight`."""

    positions: Array
    steps: tuple["Step | SideBySide", ...]
    weight: float = 1.0

    def transform(self, X: Rows) -> Rows:
        X = take_columns(X, self.positions)
        for step in self.steps:
            X = step.transform(X)
        return X


@dataclass(frozen=True, eq=False)
class SideBySide(Storable, kind="side_by_side"):
    parts: tuple[Part, ...]
    is_sparse: bool

    def transform(self, X: Rows) -> Rows:
        return self.joined([part.transform(X) for part in self.parts])

    def joined(self, outputs: list[Rows]) -> Rows:
        weighted = [
            each if part.weight == 1 else to_float(each) * part.weight
            for part, each in zip(self.parts, outputs, strict=True)
        ]
        if self.is_sparse:
            return sparse.hstack([sparse.csr_array(to_float(e)) for e in weighted], format="csr")
        return np.hstack(list(map(_cells, weighted)))


def _cells(X: Rows) -> Array:
    """Floats, unless some column holds text."""
    return dense(to_float(X)) if numeric_columns(X).all() else _objects(X)


def _objects(X: Rows) -> Array:
    """Each cell as it is. To scikit-learn, a null of polars or Arrow among text is None."""
    if not isinstance(X, pd.DataFrame):
        return dense(X).astype(object)
    cells = X.astype(object).to_numpy(copy=True)
    for j, kind in enumerate(X.dtypes):
        if isinstance(kind, pd.ArrowDtype):
            cells[X.iloc[:, j].isna(), j] = np.nan if kind.kind in "iuf" else None
    return np.asarray(cells)


@dataclass(frozen=True, eq=False)
class CategoryCodes(Step, kind="category_codes"):
    """Each category's position among its column's `categories`, and NaN for any other.

    A numeric column has None. Unless `reads_numbers`, numbers are taken to be codes already.
    """

    categories: tuple[Array | None, ...]
    reads_numbers: bool
    is_exact = True

    @property
    def categorical(self) -> Array:
        return np.flatnonzero([each is not None for each in self.categories])

    def transform(self, X: Rows) -> Matrix:
        if sparse.issparse(X) and not self.reads_numbers:
            return X
        values, is_numeric = dense(to_float(X)).copy(), numeric_columns(X)
        for j in self.categorical.tolist():
            if self.reads_numbers or not is_numeric[j]:
                column = pd.Index(_objects(take_columns(X, np.array([j])))[:, 0], dtype=object)
                codes = pd.Index(self.categories[j], dtype=object).get_indexer(column)
                # To scikit-learn, None is a category like any other.
                is_gap = column.isna() & np.array([each is not None for each in column], bool)
                values[:, j] = np.where((codes < 0) | is_gap, np.nan, codes)
        return values

    def jacobian(self, moving: Array) -> Matrix:
        require_unmoved(self.categorical, moving)
        return selecting(len(moving), np.arange(len(moving)))

    def outputs(self, X: Rows) -> Outputs:
        is_read = self.reads_numbers | ~numeric_columns(X)
        known = {
            j: each.tolist()
            for j, each in enumerate(self.categories)
            if each is not None and is_read[j]
        }
        positions = np.arange(X.shape[1])
        return Outputs(positions, np.isin(positions, list(known)), known)


def require_unmoved(categorical: Array, moving: Array) -> None:
    if len(moved := categorical[moving[categorical]]):
        raise UnverifiableError(
            f"The attack moves the classifier's feature {moved[0]} (counted from 0), which it "
            "reads as categories. Give that column eps 0."
        )


@dataclass(frozen=True, eq=False)
class Densified(Step, kind="densified"):
    """Sparse rows with their zeros written out, since XGBoost takes an absent value for a gap."""

    is_exact = True

    def transform(self, X: Rows) -> Array:
        return dense(to_float(X))

    def jacobian(self, moving: Array) -> Matrix:
        return selecting(len(moving), np.arange(len(moving)))

    def outputs(self, X: Rows) -> Outputs:
        return Outputs(np.arange(X.shape[1]))
