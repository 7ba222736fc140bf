"""Made-up rows on which to compare a file with its run, which holds no rows of its own."""

import unicodedata
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.data import Schema
from riskbound.drift.profile import Profile
from riskbound.export.splits import cells_at_splits, innermost
from riskbound.inputs import MISSING, Array, Rows
from riskbound.preprocessing.columns import Imputer
from riskbound.preprocessing.table_coder import TableCoder
from riskbound.verification.families.trees.leaf_sums import LeafSums
from riskbound.verification.model import VerifiableModel

_MOST_ROWS = 1000
_FEWEST_ROWS = 20
_MOST_CELLS = 4_000_000
_MOST_PAIRS = 100
# The rows end a ten-millionth of their distance apart, which is still far more than rounding.
_HALVINGS = 23
_SHARE_MISSING = 0.1
_SHARE_STRETCHED = 0.3
_CELLS_IN_A_SPARSE_ROW = 20
_UNKNOWN = "a category that no row had"


class Probes:
    """Rows for one model, as matrices in which a text is its position among its column's `texts`.

    A column's texts start with the known categories, so that position is also a tree's code.
    The rows that are `drawn` lack some numbers if the model allows it, unless not `with_missing`.
    """

    def __init__(
        self, model: VerifiableModel, schema: Schema, profile: Profile, with_missing: bool = True
    ) -> None:
        self._model = model
        self._schema = schema
        self._random = np.random.default_rng(0)
        self._n_rows = int(np.clip(_MOST_CELLS // schema.n_features, _FEWEST_ROWS, _MOST_ROWS))
        of_text = [j for j, name in enumerate(schema.names or ()) if name in schema.categorical]
        self._known = {j: list[str]() for j in of_text} | _known_categories(model)
        self.texts = {j: _ways_to_write(known) for j, known in self._known.items()}
        self.drawn = self._draw(profile, with_missing and _takes_missing(model))

    def as_rows(self, values: Array) -> Rows:
        """Give a matrix of probes in the form that the run takes."""
        if self._schema.names is None:
            return sparse.csr_array(values)
        columns = dict(zip(self._schema.names, values.T, strict=True))
        for j, texts in self.texts.items():
            places = np.nan_to_num(values[:, j], nan=-1).astype(int)
            columns[self._schema.names[j]] = texts[places]
        return pd.DataFrame(columns)

    def batches(self, *rules: Callable[[Rows], Array]) -> Iterator[Array]:
        """Yield rows like the certified ones, with each text, at splits, and where rules change."""
        yield self.drawn
        cells = self._cells()
        while batch := list(islice(cells, self._n_rows)):
            values = self.drawn[: len(batch)].copy()
            for row, written in zip(values, batch, strict=True):
                row[list(written)] = list(written.values())
            yield values
        for rule in rules:
            yield from self._at_boundaries(rule)

    def _cells(self) -> Iterator[dict[int, float]]:
        """Yield the cells to write into drawn rows: each text once, and the trees' splits."""
        for place in range(max(map(len, self.texts.values()), default=0)):
            yield {j: place for j, texts in self.texts.items() if place < len(texts)}
        yield from cells_at_splits(self._model)

    def _draw(self, profile: Profile, with_missing: bool) -> Array:
        """Draw each column on its own, around the quantiles that the run has kept of it."""
        random = self._random
        n_rows = self._n_rows
        values = random.normal(size=(n_rows, self._schema.n_features))
        is_stretched = random.random(n_rows) < _SHARE_STRETCHED
        if self._schema.names is None:
            share = _CELLS_IN_A_SPARSE_ROW / self._schema.n_features
            values *= (random.random(values.shape) < share) | is_stretched[:, None]
        for column in profile.columns:
            if column.numbers is not None:
                cuts = np.array(column.numbers.cuts, dtype=float)
                shares = np.maximum.accumulate(column.numbers.below)
                usual = np.interp(random.random(n_rows), shares, cuts)
                stretched = usual + (np.ptp(cuts) or 1.0) * random.normal(size=n_rows)
                values[:, column.position] = np.where(is_stretched, stretched, usual)
        for j, known in self._known.items():
            values[:, j] = random.integers(len(known) + 1, size=n_rows)
        if self._schema.names is not None and with_missing:
            has_missing = random.random((n_rows, 1)) < 0.5
            values[has_missing & (random.random(values.shape) < _SHARE_MISSING)] = np.nan
        return values

    def _at_boundaries(self, predict: Callable[[Rows], Array]) -> Iterator[Array]:
        """Yield rows on both sides of where the answer changes, found between drawn rows."""
        answers = predict(self.as_rows(self.drawn))
        one, other = self._random.integers(len(answers), size=(2, 100 * len(answers)))
        pairs = np.flatnonzero(answers[one] != answers[other])[: min(_MOST_PAIRS, self._n_rows)]
        if not len(pairs):
            return
        near = self.drawn[one[pairs]]
        far = self.drawn[other[pairs]]
        is_text = np.isin(np.arange(near.shape[1]), list(self.texts))
        for _ in range(_HALVINGS):
            # A text or a missing value has no halfway, so it comes from either row.
            either = np.where(self._random.random(near.shape) < 0.5, near, far)
            middle = (near + far) / 2
            middle = np.where(is_text | np.isnan(middle), either, middle)
            is_as_near = (predict(self.as_rows(middle)) == answers[one[pairs]])[:, None]
            near = np.where(is_as_near, middle, near)
            far = np.where(is_as_near, far, middle)
        yield near
        yield far


def _known_categories(model: VerifiableModel) -> dict[int, list[str]]:
    """List the categories that a model, or else its members, know in each column of text."""
    for step in model.steps:
        if isinstance(step, TableCoder):
            return {j: list(step.categories[j] or ()) for j in step.categorical.tolist()}
    joined: dict[int, list[str]] = {}
    for part in model.core.parts:
        for j, known in _known_categories(part).items():
            joined[j] = list(dict.fromkeys([*joined.get(j, ()), *known]))
    return joined


def _ways_to_write(known: list[str]) -> Array:
    """List the categories, an unknown one, other spellings of each, and last a missing value."""
    respelled = [
        written
        for text in known
        for written in (
            text.upper(),
            f" {text.title()}\t",
            unicodedata.normalize("NFD", text),
            f"0{text}",
            f"{text}.0",
        )
    ]
    return np.array([*known, _UNKNOWN, *respelled, *sorted(MISSING, reverse=True)], dtype=object)


def _takes_missing(model: VerifiableModel) -> bool:
    """Tell whether the model answers a row that lacks a number."""
    core = innermost(model.core)
    if any(isinstance(step, TableCoder | Imputer) for step in model.steps):
        return True
    return isinstance(core, LeafSums) or (bool(core.parts) and all(map(_takes_missing, core.parts)))
