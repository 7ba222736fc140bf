"""The rounds of boosting: a tree for each class, or one for two classes."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit, softmax

from riskbound.boosting.grower import Grower, Grown, Map, Slopes
from riskbound.inputs import Array
from riskbound.verification.families.trees.nodes import Tree

# A row that is predicted this well adds next to nothing to a histogram.
_LEAST_RESIDUAL = 1e-4
# Where a row is badly wrong the logistic loss is nearly flat in its slope, and a Newton step would
# overshoot. This floor on hessian over gradient keeps every leaf within 2.
_LEAST_CURVATURE = 0.5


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

        The trees are built only if they are read.
        """
        n = len(self.labels)
        base = self.base
        scores = np.tile(base[:, None], n)
        rng = np.random.default_rng(self.settings.seed)
        is_positive = self.labels == np.arange(self.n_classes)[-len(base) :, None]
        blanks = [self._blanks(k) for k in range(self.n_classes)[-len(base) :]]
        is_weighted = self.weights > 0
        n_threads = self._threads_worth_using(n_threads, n * len(base))
        with ThreadPoolExecutor(n_threads) as pool:
            threaded: Map = pool.map if n_threads > 1 else map
            # The threads share the classes, or else the rows that walk down one tree.
            outer, inner = (threaded, map) if len(base) > 1 else (map, threaded)
            parts = np.array_split(np.arange(n), 1 if inner is map else n_threads)

            def grow(residuals: Array, seeds: list[int], k: int) -> Grown:
                """Grow score k's tree, and add its worst leaves to that score."""
                rows = np.flatnonzero(is_weighted & (np.abs(residuals[k]) > _LEAST_RESIDUAL))
                gradients = self.weights[rows] * residuals[k, rows]
                curvatures = np.maximum(1 - np.abs(residuals[k, rows]), _LEAST_CURVATURE)
                slopes = Slopes(rows, gradients, np.abs(gradients) * curvatures)
                tree = self._grow(slopes, is_positive[k], blanks[k], seeds[k])
                worst = self._worst_values(tree, is_positive[k], inner, parts)
                scores[k] += self.settings.learning_rate * worst
                return tree

            trees: list[Grown] = []
            while True:
                probabilities = expit(scores) if len(base) == 1 else softmax(scores, axis=0)
                residuals = probabilities - is_positive
                if trees:
                    yield map(self._tree, trees), 1 - np.abs(residuals).max(axis=0)
                seeds = rng.integers(2**31, size=len(base)).tolist()
                trees = list(outer(partial(grow, residuals, seeds), range(len(base))))

    def _blanks(self, scored_class: int) -> Array:
        """Mark, for each feature, whether the other classes and this class can make it missing."""
        sides = [np.delete(self.attackers, scored_class).any(), self.attackers[scored_class]]
        return np.asarray(self.bins.may_blank[:, None] & sides)
