"""What boosting does for any loss: it grows a planted tree, and turns that into a `Tree`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from riskbound.boosting.binning import GAP, Bins
from riskbound.boosting.growing import (
    Growth,
    apply_splits,
    find_splits,
    refit_leaves,
    worst_leaves,
)
from riskbound.inputs import Array
from riskbound.verification.families.trees.nodes import Tree

# Below this many cells for a level, handing work to threads takes longer than it saves.
_WORTH_THREADS = 200_000
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


@dataclass(frozen=True, eq=False)
class Grower:
    """Binned rows with their weights, and the settings of the trees that are grown on them.

    Rows of weight 0 train nothing, but get scores, so they can serve for validation.
    """

    bins: Bins
    weights: Array
    depth: int
    rate: float
    max_features: float
    seed: int
    # How often the attacker replies to a tree's leaves before those are final.
    most_replies: ClassVar[int] = 8

    @cached_property
    def _n_drawn(self) -> int:
        """Count the features that each node draws to choose from."""
        n_features = len(self.bins.codes)
        return min(n_features, max(1, round(self.max_features * n_features)))

    @cached_property
    def is_attacked(self) -> bool:
        """Tell whether an attack can take any row to another side of a cut."""
        return bool(np.diff(self.bins.ends).any() or self.bins.may_blank.any())

    def _is_worth_threads(self, n_rows: int) -> bool:
        """Tell whether threads would speed up a round whose trees hold so many rows in all."""
        return n_rows * self._n_drawn > _WORTH_THREADS

    def _grow(
        self,
        tree: Growth,
        codes: Array,
        is_positive: Array,
        seed: int,
        run: Map,
        parts: list[Array],
    ) -> tuple[int, Array]:
        """Grow a planted tree, and return its number of nodes and each row's worst leaf value.

        `run` shares out the work, and `parts` divides the rows among its threads.
        """
        n_nodes = self._split(tree, codes, seed, run, len(parts))
        n_replies = min(self.depth - 1, self.most_replies) if self.is_attacked else 0
        refit_leaves(tree, codes, is_positive, n_nodes, n_replies)
        leaves = run(partial(worst_leaves, tree, codes, is_positive), parts)
        return n_nodes, tree.value[np.concatenate(list(leaves))]

    def _split(self, tree: Growth, codes: Array, seed: int, run: Map, n_parts: int) -> int:
        """Split a planted tree level by level, and return its number of nodes."""
        bins = self.bins
        first = 0
        n_nodes = 1
        table = codes, bins.ends, bins.n_codes, bins.is_categorical
        for level in range(self.depth + 1):
            splits = np.empty((n_nodes - first, self._n_drawn if level < self.depth else 0, 5))
            if splits.size:
                search = partial(
                    find_splits, tree, *table, first, seed, n_parts=n_parts, splits=splits
                )
                list(run(search, range(n_parts)))
            first, n_nodes = n_nodes, apply_splits(tree, *table, first, splits)
        return n_nodes

    def _tree(self, grown: Growth, n: int, unit: float = 1.0) -> Tree:
        """Turn the first `n` nodes of a grown tree into a `Tree` on the original columns.

        Its leaves were grown in multiples of `unit`.
        """
        bins = self.bins
        feature = grown.feature[:n].copy()
        threshold = np.zeros(n)
        listed = {}
        splits = np.flatnonzero(feature >= 0)
        for node, f, b in zip(
            splits.tolist(), feature[splits].tolist(), grown.bin[splits].tolist(), strict=True
        ):
            if bins.is_categorical[f]:
                sides = grown.sides[node].copy()
                sides[bins.as_gaps[f]] = sides[GAP]
                listed[node] = np.flatnonzero(sides[:GAP] == 1)
            else:
                threshold[node] = bins.cuts[f][b] if b < len(bins.cuts[f]) else np.inf
        feature[splits], left = bins.columns[feature[splits]], grown.left[:n].copy()
        values = unit * self.rate * np.where(feature < 0, grown.value[:n], 0)[:, None]
        return Tree(feature, threshold, left, left + 1, grown.sides[:n, GAP] == 1, values, listed)
