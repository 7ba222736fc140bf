"""What boosting does for any loss: it grows a tree on rows' gradients, and makes a `Tree` of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from riskbound.boosting.binning import GAP, Bins
from riskbound.boosting.growing import LEFT, Growth, Workspace, grow, worst_leaves
from riskbound.inputs import Array
from riskbound.verification.families.trees.nodes import Tree

# Below this many rows in all of a round's trees, threads take longer than they save.
_WORTH_THREADS = 10_000
_STEPS_TO_A_THRESHOLD = 3
# Once a deep tree has mended a straddling row's worse side, the attacker turns to the other, so
# that side gets a share of the row too. Shallow trees do better without.
_BETTER_SIDE_SHARE = 0.5
_DEEPEST_OF_ONE_SIDE = 10
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


@dataclass(frozen=True)
class TreeSettings:
    """How each tree is grown, in the terms of the estimators' parameters."""

    max_depth: int
    learning_rate: float
    max_features: float
    max_samples: int | None
    seed: int
    l2_regularization: float = 1.0
    min_child_weight: float = 1e-3


class Slopes(NamedTuple):
    """Rows with the gradient and the hessian of the loss at each."""

    rows: Array
    gradients: Array
    hessians: Array

    def sampled(self, size: int | None, rng: np.random.Generator) -> "Slopes":
        """Keep about `size` rows, and weigh them so that every sum keeps its expectation.

        A row's chance is in proportion to its gradient, up to 1. That gives the sums the least
        variance (Ibragimov and Gusev, NeurIPS 2019).
        """
        if size is None or len(self.rows) <= size:
            return self
        sizes = np.abs(self.gradients)
        threshold = sizes.sum() / size
        for _ in range(_STEPS_TO_A_THRESHOLD):
            threshold = np.minimum(sizes, threshold).sum() / size
        kept = np.flatnonzero(threshold * rng.random(len(sizes)) < sizes)
        factors = np.maximum(threshold / sizes[kept], 1)
        return Slopes(
            self.rows[kept], factors * self.gradients[kept], factors * self.hessians[kept]
        )


class Grown(NamedTuple):
    """A tree with its leaves' values, and the sides on which its rows can make a cell missing."""

    nodes: Growth
    values: Array
    blanks: Array


@dataclass(frozen=True, eq=False)
class Grower:
    """Binned rows with their weights, and the settings of the trees that are grown on them.

    Rows of weight 0 train nothing, but get scores, so they can serve for validation.
    """

    bins: Bins
    weights: Array
    settings: TreeSettings
    # How often the attacker replies to a tree's leaves before those are final.
    most_replies: ClassVar[int] = 5

    @cached_property
    def is_attacked(self) -> bool:
        """Tell whether an attack can take any row to another side of a cut."""
        return bool(self.bins.moves.any() or self.bins.may_blank.any())

    @cached_property
    def _codes(self) -> Array:
        """Give the codes of the rows that trees are grown on."""
        return self.bins.codes

    @staticmethod
    def _threads_worth_using(n_threads: int, n_rows: int) -> int:
        """Count the threads for a round whose trees hold so many rows in all."""
        return n_threads if n_rows > _WORTH_THREADS else 1

    def _grow(self, slopes: Slopes, is_positive: Array, blanks: Array, seed: int) -> Grown:
        """Grow a tree on a sample of these rows, and fit its leaves."""
        bins = self.bins
        settings = self.settings
        if settings.max_samples is not None and len(slopes.rows) > settings.max_samples:
            slopes = slopes.sampled(settings.max_samples, np.random.default_rng(seed))
        n_features = len(bins.columns)
        n_drawn = min(n_features, max(1, round(settings.max_features * n_features)))
        nodes = Growth.empty(len(slopes.rows), settings.max_depth)
        n_nodes = grow(
            nodes,
            Workspace.of(*slopes, settings.max_depth, bins.n_codes, n_drawn),
            self._codes,
            bins.ends,
            bins.n_codes,
            bins.n_bins,
            bins.is_categorical,
            bins.moves,
            blanks,
            settings.max_depth,
            settings.l2_regularization,
            settings.min_child_weight,
            _BETTER_SIDE_SHARE if settings.max_depth > _DEEPEST_OF_ONE_SIDE else 0.0,
            seed,
        )
        return self._with_leaves(nodes.first(n_nodes), slopes, is_positive, blanks)

    def _with_leaves(
        self, nodes: Growth, slopes: Slopes, is_positive: Array, blanks: Array
    ) -> Grown:
        """Fit the leaves' values to where the attacker would send the rows.

        The attacker picks from all the leaves that a row can reach. It replies to the values in
        turns, and they are fitted to the mean of all replies.
        """
        penalty = self.settings.l2_regularization
        gradients, hessians = nodes.sums.T
        values = -gradients / (hessians + penalty)
        n_replies = min(self.settings.max_depth - 1, self.most_replies) if self.is_attacked else 0
        for reply in range(n_replies):
            # Leaves that differ by rounding alone must tie, or the order of rows would matter.
            rounded = Grown(nodes, values.round(9), blanks)
            leaves = self._worst_leaves(rounded, is_positive, slopes.rows)
            gradients = gradients + np.bincount(leaves, slopes.gradients, len(gradients))
            hessians = hessians + np.bincount(leaves, slopes.hessians, len(hessians))
            values = -gradients / (hessians + (reply + 2) * penalty)
        return Grown(nodes, values, blanks)

    def _worst_leaves(self, tree: Grown, is_positive: Array, rows: Array) -> Array:
        """Find each of these rows' worst leaf."""
        leaves = np.empty(len(rows), np.int64)
        stack = np.empty(self.settings.max_depth + 2, np.int64)
        floors = np.empty((2, len(tree.values)))
        nodes, values, blanks = tree
        worst_leaves(nodes, values, self._codes, blanks, is_positive, rows, stack, floors, leaves)
        return leaves

    def _worst_values(self, tree: Grown, is_positive: Array, run: Map, parts: list[Array]) -> Array:
        """Give every row's worst leaf value, with the `parts` of the rows shared out by `run`."""
        leaves = run(partial(self._worst_leaves, tree, is_positive), parts)
        return np.asarray(tree.values[np.concatenate(list(leaves))])

    def _tree(self, grown: Grown, unit: float = 1.0) -> Tree:
        """Turn a grown tree, whose leaves are multiples of `unit`, into a `Tree` on the columns."""
        bins = self.bins
        nodes = grown.nodes
        is_leaf = nodes.feature < 0
        splits = np.flatnonzero(~is_leaf)
        used = nodes.feature[splits]
        columns = np.full(len(is_leaf), -1, np.int32)
        columns[splits] = bins.columns[used]
        threshold = np.zeros(len(is_leaf))
        threshold[splits] = bins.cuts[used, nodes.bin[splits]]
        missing_go_left = nodes.sides[:, GAP] == LEFT
        listed = {}
        for node in splits[bins.is_categorical[used]].tolist():
            f = nodes.feature[node]
            goes_left = np.zeros(GAP, dtype=bool)
            goes_left[: bins.n_codes[f]] = nodes.sides[node, : bins.n_codes[f]] == LEFT
            goes_left[bins.as_gaps[f]] = missing_go_left[node]
            listed[node] = np.flatnonzero(goes_left)
        values = (unit * self.settings.learning_rate * is_leaf * grown.values)[:, None]
        left = nodes.left.copy()
        return Tree(columns, threshold, left, left + 1, missing_go_left, values, listed)
