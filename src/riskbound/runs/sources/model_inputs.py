"""The columns that a model from elsewhere takes, and the steps from a table's cells to those."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskbound.data import Data
from riskbound.data.model_columns import ModelColumns
from riskbound.data.source import listed
from riskbound.inputs import Estimator, numeric_columns
from riskbound.preprocessing.as_fitted import TRUTHS, AsFitted, Categories, as_read
from riskbound.preprocessing.step import UnverifiableError
from riskbound.verification.files.inputs import UNLISTED, categories_of, width_of
from riskbound.wrappers import unwrap


@dataclass(frozen=True, eq=False)
class ModelInputs:
    """Of a model's `width` columns, it reads those at the positions `read`.

    `names` are the columns' names in the model, if it has any, and `categories` those that it
    knows, by position. A `category_error` says why those are unknown, if they are.
    """

    names: list[str] | None
    width: int
    read: Sequence[int]
    categories: Mapping[int, Categories]
    category_error: UnverifiableError | None = None

    @classmethod
    def of(cls, model: Estimator) -> "ModelInputs":
        """Describe a model's inputs by what it has recorded of them."""
        parts = unwrap(model)
        width = width_of(model)
        read = sorted(set(parts.columns_read(width)))
        try:
            return cls(parts.feature_names, width, read, categories_of(model))
        except UnverifiableError as error:
            return cls(parts.feature_names, width, read, {}, error)

    @classmethod
    def fitted_on(cls, model: Estimator, X: pd.DataFrame) -> "ModelInputs":
        """Describe a model's inputs by a frame that it takes, keeping all of that one's columns."""
        names = unwrap(model).feature_names
        read = np.arange(X.shape[1])
        if names is not None:
            order = unwrap(model).order(X)
            read = np.flatnonzero(order >= 0)
        text = dict.fromkeys(read[~numeric_columns(X)].tolist(), UNLISTED)
        width = X.shape[1] if names is None else len(names)
        known = categories_of(model) if text else {}
        return cls(names, width, read.tolist(), {j: known.get(j, UNLISTED) for j in text})

    @property
    def columns(self) -> ModelColumns:
        """Say what the reader must know to find these columns in a table."""
        return ModelColumns(
            names=self.names and list(map(str, self.names)),
            width=self.width,
            read=self.read,
            categorical={j: known.missing_lookalikes for j, known in self.categories.items()},
            listed=[j for j, known in self.categories.items() if len(known.values)],
            gap_like_classes=(),
        )

    def as_fitted(self, rows: Data) -> AsFitted:
        """Make the step that puts each column in its place, as the type that the model knows."""
        assert isinstance(rows.X, pd.DataFrame)
        categories = [self.categories.get(j) for j in self.read]
        truths = []
        for j, (name, cells) in enumerate(rows.X.items()):
            if (known := categories[j]) is not None:
                _require_recognisable(str(name), cells, known)
            elif name in rows.schema.categorical:
                if set(map(as_read, cells.dropna().unique())) <= set(TRUTHS):
                    truths.append(j)
                else:
                    categories[j] = UNLISTED
        return AsFitted(
            names=list(rows.X.columns),
            categories=categories,
            truths=np.array(truths, dtype=int),
            positions=np.array(self.read),
            width=self.width,
            model_names=self.names,
        )


def _require_recognisable(name: str, cells: pd.Series, known: Categories) -> None:
    """Refuse a column whose cells cannot be matched to the categories that the model knows."""
    if alike := known.confusable:
        raise ValueError(
            f"In {name!r}, the model tells apart {listed(list(map(repr, alike)))}, which read the "
            "same in a file. Certify it in Python, with load_model and certify."
        )
    if 0 < cells.count() == len(known.unknown(cells)):
        raise ValueError(
            f"The model knows none of the values in {name!r}, such as {cells.dropna().iloc[0]!r}. "
            f"Write them as its own: {listed(known.values)}."
        )
