"""From a table with categories and gaps to numbers, by a recipe that is fixed once it is learnt."""

import unicodedata
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from riskbound.inputs import (
    MISSING,
    Array,
    Matrix,
    Rows,
    as_pandas,
    column_names,
    dense,
    numbers,
    numeric_columns,
)
from riskbound.threat import Attack

_MOST_INDICATORS = 100


class TableCoder(TransformerMixin, BaseEstimator):
    """Gives the numeric columns with their gaps filled, then an indicator of a gap for each column
    in `flagged`, then one for each known category. Other categories give no indicator.

    `categories` has None for a numeric column. Categories are in lower case, and a gap is "".
    """

    def __init__(
        self,
        names: Sequence[Any] | None,
        categories: Sequence[Sequence[str] | None],
        fills: Array,
        flagged: Array,
    ) -> None:
        self.names, self.categories, self.fills, self.flagged = names, categories, fills, flagged

    @classmethod
    def learn(cls, X: Rows) -> "TableCoder":
        """Medians, and the commonest categories that occur at least twice."""
        numeric = numeric_columns(X)
        values = pd.DataFrame(numbers(X)[:, numeric], copy=False)
        categories: list[list[str] | None] = [None] * len(numeric)
        for j in np.flatnonzero(~numeric).tolist():
            counts = _texts(X, j).value_counts()
            categories[j] = sorted(counts[counts > 1].index[:_MOST_INDICATORS])
        flagged = np.flatnonzero(values.isna().any())
        return cls(column_names(X), categories, values.median().fillna(0).to_numpy(), flagged)

    @property
    def feature_names_in_(self) -> Sequence[Any] | None:
        return self.names

    @property
    def numeric(self) -> Array:
        return np.flatnonzero([each is None for each in self.categories])

    @property
    def n_indicators(self) -> int:
        return len(self.flagged) + sum(len(each or ()) for each in self.categories)

    def fit(self, X: Rows, y: Any = None) -> Self:
        return self

    def require_width(self, width: int) -> None:
        if width != len(self.categories):
            raise ValueError(f"X has {width} features, but the model takes {len(self.categories)}.")

    def transform(self, X: Rows) -> Array:
        X = as_pandas(X)
        if isinstance(X, pd.DataFrame) and self.names is not None and list(X) != list(self.names):
            X = X[list(self.names)]
        self.require_width(X.shape[1])
        if not (is_number := numeric_columns(X)[self.numeric]).all():
            column = self.numeric[is_number.argmin()]
            raise ValueError(
                f"Column {(self.names or range(X.shape[1]))[column]!r} must hold numbers."
            )
        values = dense(numbers(X))
        values = values if len(self.numeric) == X.shape[1] else values[:, self.numeric]
        gaps = np.isnan(values)
        parts = [
            np.where(gaps, self.fills, values) if gaps.any() else values,
            gaps[:, self.flagged],
        ]
        for j, known in enumerate(self.categories):
            if known is not None:
                parts.append(
                    pd.Index(known).get_indexer(_texts(X, j))[:, None] == np.arange(len(known))
                )
        return np.hstack(parts) if self.n_indicators else parts[0]

    def unknown_categories(self, X: Rows) -> list[str]:
        """A sentence on each column in which some of these rows get no indicator."""
        self.require_width(X.shape[1])
        found = []
        for j, known in enumerate(self.categories):
            texts = None if known is None else _texts(X, j)
            if texts is not None and len(unknown := texts[~texts.isin(known)]):
                commonest = ", ".join(map(repr, unknown.value_counts().index[:3]))
                found.append(
                    f"In column {(self.names or range(X.shape[1]))[j]!r}, {len(unknown):,} of "
                    f"{len(texts):,} rows have a category that is unknown to the model, such as "
                    f"{commonest}. It treats them all alike."
                )
        return found

    def carry(self, slope: Matrix) -> Matrix:
        """Neither a category nor a gap can be changed, so the indicators never move."""
        still = sparse.csr_array((slope.shape[0], self.n_indicators))
        return sparse.hstack([sparse.csr_array(slope[:, self.numeric]), still], format="csr")

    def carried(self, attack: Attack) -> Attack:
        """The attack on the output, but for its not touching gaps."""

        def moved(values: Array, rest: float) -> Array:
            return np.append(values[self.numeric], np.full(self.n_indicators, rest))

        return Attack(
            moved(attack.radii, 0), attack.q, (moved(attack.low, 0), moved(attack.high, 1))
        )

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self


def _texts(X: Rows, position: int) -> pd.Series:
    column = X.iloc[:, position] if isinstance(X, pd.DataFrame) else pd.Series(X[:, position])
    codes, values = pd.factorize(column)
    return pd.Series(np.array([*map(_spelling, values.tolist()), ""], dtype=object)[codes])


def _spelling(value: object) -> str:
    """The same however the cell was read: whether "01" becomes 1 or 1.0 depends on its column."""
    text = unicodedata.normalize("NFC", str(value)).strip()
    if text in MISSING:
        return ""
    try:
        return repr(float(text.replace(",", "."))).removesuffix(".0")
    except ValueError:
        return text.casefold()
