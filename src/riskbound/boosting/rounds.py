"""The rounds of boosting: a tree for each class, or one for two classes."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit, softmax

from riskbound.boosting.grower import Grower, Map
from riskbound.boosting.growing import Growth, plant
from riskbound.inputs import Array
from riskbound.verification.families.trees.nodes import Tree

# A row that is predicted this well adds next to nothing to a histogram.
_LEAST_RESIDUAL = 1e-4


@dataclass(frozen=True, eq=False)
class Boosting(Grower):
    """A classification to boost. `attackers` says for each class whether its rows attack."""

    labels: Array
    attackers: Array

    @property
    def n_classes(self) -> int:
        """Count the classes."""
        return len(self.attackers)

    @property
    def base(self) -> Array:
        """Compute the scores before any tree from the classes' shares; two classes have one."""
        shares = np.log(np.bincount(self.labels, self.weights, self.n_classes) + 1e-3)
        return np.asarray(shares[1:] - shares[0] if self.n_classes == 2 else shares - shares.mean())

    def rounds(self, n_threads: int = 1) -> Generator[tuple[Iterator[Tree], Array], None, None]:
        """Yield without end each round's trees, and each row's worst-case chance of its class.

        The trees are built only if they are read, which must be before the next round.
        """
        n = len(self.labels)
        base = self.base
        scores = np.tile(base[:, None], n)
        rng = np.random.default_rng(self.seed)
        is_positive = self.labels == np.arange(self.n_classes)[-len(base) :, None]
        scored_classes = range(self.n_classes)[-len(base) :]
        codes = self.bins.codes
        growths = [Growth.empty(n, self.depth, self._blanks(k)) for k in scored_classes]
        n_threads = n_threads if self._is_worth_threads(n * len(base)) else 1
        with ThreadPoolExecutor(n_threads) as pool:
            threaded: Map = pool.map if n_threads > 1 else map
            # The threads share the classes, or else one tree's features and rows.
            outer, inner = (threaded, map) if len(base) > 1 else (map, threaded)
            parts = np.array_split(np.arange(n, dtype=np.int32), 1 if inner is map else n_threads)

            def grow(residuals: Array, seeds: list[int], k: int) -> int:
                """Grow score k's tree, add its worst leaves to that score, and count its nodes."""
                plant(tree := growths[k], residuals[k], self.weights, _LEAST_RESIDUAL)
                n_nodes, values = self._grow(tree, codes, is_positive[k], seeds[k], inner, parts)
                scores[k] += self.rate * values
                return n_nodes

            sizes: list[int] = []
            while True:
                probabilities = expit(scores) if len(base) == 1 else softmax(scores, axis=0)
                residuals = probabilities - is_positive
                if sizes:
                    yield map(self._tree, growths, sizes), 1 - np.abs(residuals).max(axis=0)
                seeds = rng.integers(2**31, size=len(base)).tolist()
                sizes = list(outer(partial(grow, residuals, seeds), range(len(base))))

    def _blanks(self, scored_class: int) -> Array:
        """Mark, for each feature, whether the other classes and this class can make it missing."""
        sides = [np.delete(self.attackers, scored_class).any(), self.attackers[scored_class]]
        return np.asarray(self.bins.may_blank[:, None] & sides)
