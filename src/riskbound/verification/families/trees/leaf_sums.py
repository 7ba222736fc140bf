"""Any ensemble of trees, as a sum of leaves for each class."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.inputs import (
    Array,
    LibraryModel,
    Matrix,
    Rows,
    as_pandas,
    blocks,
    column_names,
    dense,
    take_columns,
    to_float,
)
from riskbound.parallel import in_threads
from riskbound.preprocessing.step import UnverifiableError
from riskbound.verification.families.regression import SIDES
from riskbound.verification.families.trees.nodes import Nodes, Tree, add_leaves
from riskbound.verification.model import Scorer

_DOUBLE, _SINGLE = (float(np.finfo(kind).eps) for kind in (float, np.float32))
# Sums of multiples of this are exact.
_GRID = 2.0**-20
# Scores that lie closer can have the same probability in float32.
_SINGLE_TIE = 1e-6


def _leaf_sizes(tree: Tree) -> Array:
    """Give how many training rows reached each leaf, or NaN where that is not known."""
    is_leaf = tree.feature < 0
    return np.full(is_leaf.sum(), np.nan) if tree.sizes is None else 1.0 * tree.sizes[is_leaf]


@dataclass(frozen=True, eq=False)
class LeafSums(Scorer):
    """The class with the highest score wins, and a tie goes to the first unless `ties_to_last`.

    A class's score is its `base` plus a leaf of each tree. A leaf has a value for every class, or
    one for the class that `outputs` gives its tree. The nodes' features are positions in `columns`.
    """

    arrays: tuple[Array, ...]
    columns: Array
    values: Array
    outputs: Array
    base: Array
    classes_: Array
    n_features: int
    ties_to_last: bool = False
    sums_in_float32: bool = False
    absent_is_gap: bool = False
    integers_in_float32: bool = False
    # A number that counts as missing, as XGBoost's `missing` does.
    missing_code: float | None = None
    ignores_further_columns: bool = False
    # Whether the library scales the sum, as a forest's mean does, so that none is exact.
    is_rescaled: bool = False
    # Gives the scores of the model that these were read from.
    library_scores: Callable[[Any], Array] | None = field(default=None, compare=False)
    # How many training rows reached each leaf, or NaN where that is not known.
    leaf_sizes: Array | None = None

    @classmethod
    def of(
        cls, trees: Sequence[Tree], outputs: Any, base: Any, model: LibraryModel, **rules: Any
    ) -> Self:
        """Join the trees of a fitted model, where `outputs` gives the class that each adds to.

        With two classes, `base` may be the second's alone. A regressor's trees make the margin
        of the second of two. `rules` set the remaining fields.
        """
        nodes, values = Nodes.of(trees)
        splits = nodes.feature >= 0
        columns, nodes.feature[splits] = np.unique(nodes.feature[splits], return_inverse=True)
        classes = np.asarray(getattr(model, "classes_", SIDES))
        base = np.ravel(base).astype(float)
        outputs = np.broadcast_to(outputs, len(trees)).astype(np.int64)
        if len(classes) == 2 and len(base) == 1:
            base, outputs = np.append(0, base), outputs + 1
        if any(tree.sizes is not None for tree in trees):
            rules["leaf_sizes"] = np.concatenate(list(map(_leaf_sizes, trees)))
        return cls(
            tuple(nodes), columns, values, outputs, base, classes, model.n_features_in_, **rules
        )

    @cached_property
    def nodes(self) -> Nodes:
        """View the stored arrays as the nodes of all trees."""
        nodes = Nodes(*self.arrays)
        nodes.require_trees()
        return nodes

    @property
    def categorical(self) -> Array:
        """List the features that some tree splits by a list of categories."""
        is_listing = np.isnan(self.nodes.threshold) & (self.nodes.feature >= 0)
        return np.asarray(self.columns[np.unique(self.nodes.feature[is_listing])])

    def categories(self, feature: int) -> list[float] | None:
        nodes = self.nodes
        splits = np.flatnonzero(np.isin(nodes.feature, np.flatnonzero(self.columns == feature)))
        # An infinite threshold only parts the missing values from all the rest.
        if np.isfinite(nodes.threshold[splits]).any():
            return None
        lists = np.repeat(np.arange(len(nodes.feature)), np.diff(nodes.category_starts))
        return list(np.unique(nodes.categories[np.isin(lists, splits)]).astype(int).tolist())

    def in_words(self) -> str:
        if not len(self.columns):
            return "It reads no column, and gives every row the same answer."
        return (
            f"It is a sum of {len(self.outputs):,} decision trees. Each asks a few yes-or-no "
            "questions about a row's values, and gives points for the answers."
        )

    def used(self, X: Matrix) -> Array:
        """Take the columns that some tree reads as a dense array, with NaN for a missing value."""
        is_wider = self.ignores_further_columns and X.shape[1] > self.n_features
        if X.shape[1] != self.n_features and not is_wider:
            raise ValueError(f"X has {X.shape[1]} features, but the model takes {self.n_features}.")
        part = cast(Matrix, take_columns(X, self.columns))
        if not (self.absent_is_gap and sparse.issparse(part)):
            values = np.ascontiguousarray(dense(part))
        else:
            cells = part.tocoo()
            values = np.full(part.shape, np.nan)
            values[cells.row, cells.col] = cells.data
        if self.missing_code is None:
            return values
        return np.where(self.is_missing_code(values), np.nan, values)

    def is_missing_code(self, values: Array) -> Array:
        """Tell which values equal the `missing_code` in float32, where XGBoost compares them."""
        with np.errstate(over="ignore"):
            return np.asarray(values.astype(np.float32) == np.float32(self.missing_code))

    def scores(self, X: Rows) -> Array:
        if self.integers_in_float32 and isinstance(X, np.ndarray) and X.dtype.kind in "iu":
            X = X.astype(np.float32)
        X, scores = to_float(X), np.tile(self.base, (X.shape[0], 1))

        def add_to(rows: slice) -> None:
            forest = self.nodes, self.values, self.outputs
            add_leaves(*forest, self.used(X[rows]), scores[rows], self.nodes.empty_queue())

        parts = list(blocks(len(scores), len(self.columns) + len(self.outputs)))
        with in_threads(add_to, parts) as finished:
            list(finished)
        return scores

    def predict(self, X: Rows) -> Array:
        order = slice(None, None, -1 if self.ties_to_last else 1)
        return np.asarray(self.classes_[order][self.scores(X)[:, order].argmax(axis=1)])

    def matches_library(self, X: Rows, given: Callable[[], Any]) -> bool:
        if self.library_scores is None:
            return True
        self._require_same_missing(X, as_pandas(rows := given()))
        with warnings.catch_warnings(action="ignore"):
            theirs = np.reshape(self.library_scores(rows), (X.shape[0], -1))
        ours = self.scores(X)
        theirs = np.pad(theirs, [(0, 0), (len(self.base) - theirs.shape[1], 0)])
        return bool(np.abs((ours - ours[:, :1]) - (theirs - theirs[:, :1])).max() <= self.tolerance)

    def _require_same_missing(self, X: Rows, given: Rows) -> None:
        """Refuse a numeric feature whose missing values differ between us and the library.

        A cell that is missing to one of us alone may matter only once another has moved.
        """
        if sparse.issparse(given):
            theirs = np.isnan(self.used(to_float(given)))
        else:
            theirs = np.array(pd.isna(part := take_columns(given, self.columns)))
            if self.missing_code is not None:
                theirs |= self.is_missing_code(cast(Array, to_float(part)))
        differs = (np.isnan(self.used(to_float(X))) != theirs).any(axis=0)
        for j in np.setdiff1d(self.columns[differs], self.categorical).tolist():
            raise UnverifiableError(
                f"The trees read feature {(column_names(given) or range(j + 1))[j]!r} as numbers, "
                "but it comes from text or categories, or its missing values are unclear. "
                "Make it numeric."
            )

    @property
    def tolerance(self) -> float:
        """Bound how far rounding can set our margins apart from the library's."""
        slack, doubts = self.rounding
        return float(slack + 2 * doubts.max() + 1e-12)

    def with_zero_class(self) -> Self:
        values = np.pad(self.values, [(0, 0), (0, int(self.values.shape[1] > 1))])
        base = np.append(self.base, 0)
        return replace(self, values=values, base=base, classes_=np.arange(len(base)))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"library_scores": None}

    @cached_property
    def rounding(self) -> tuple[float, Array]:
        """Bound what rounding can take off any margin, and what more for each leaf in it.

        In double precision, leaves such as a pure one of a forest add up exactly, so that a tie
        between them is a tie for the library too.
        """
        nodes = self.nodes
        sizes = np.abs(self.values).max(axis=1)
        first_leaves = np.append(0, np.cumsum(nodes.feature < 0))[nodes.roots]
        largest = np.maximum.reduceat(sizes, first_leaves)
        total = 0.0
        for output in np.unique(self.outputs):
            partial_sums = np.cumsum(largest[self.outputs == output]) + np.abs(self.base).max()
            total = max(total, float(partial_sums.sum() + partial_sums[-1]))
        if self.sums_in_float32:
            n_sums = 1 if len(self.base) == 2 and self.outputs.min() == 1 else 2
            return n_sums * total * _SINGLE / 2 + _SINGLE_TIE, np.zeros(len(sizes))
        # Threads may add in any order, and we add too.
        error = 8 * (total + 1) * _DOUBLE
        if self.is_rescaled:
            return error, np.zeros(len(sizes))
        is_inexact = (self.values % _GRID != 0).any(axis=1) | (total * _DOUBLE > _GRID)
        return error * bool(np.any(self.base % _GRID)), error * is_inexact

    @cached_property
    def cuts(self) -> tuple[Array, Array, Array]:
        """Give each node's place among the distinct splits, and their features and thresholds."""
        nodes = self.nodes
        splits = np.flatnonzero((nodes.feature >= 0) & ~np.isnan(nodes.threshold))
        splits = splits[np.lexsort((nodes.threshold[splits], nodes.feature[splits]))]
        features = nodes.feature[splits]
        thresholds = nodes.threshold[splits]
        is_new = np.ones(len(splits), dtype=bool)
        is_new[1:] = (features[1:] != features[:-1]) | (thresholds[1:] != thresholds[:-1])
        places = np.zeros(len(nodes.feature), dtype=np.int32)
        places[splits] = np.cumsum(is_new) - 1
        return places, features[is_new], thresholds[is_new]
