"""The rounds of boosting for a regression."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riskbound.boosting.grower import Grower, Map, Slopes
from riskbound.inputs import Array
from riskbound.models.targets import spread, weighted_quantile
from riskbound.verification.families.regression import TargetLink
from riskbound.verification.families.trees.nodes import Tree

# For each loss, the multiple of the typical error at which it turns from a square into a line.
BENDS = {"squared_error": np.inf, "huber": 2.0, "absolute_error": 0.25}
# No error counts as more than this many times the last typical one, when that is measured again.
_MOST_TYPICAL = 5.0
# In units of the targets' spread. It keeps a perfect fit from dividing by 0.
_LEAST_TYPICAL = 1e-6


class Round(NamedTuple):
    """A round's tree, and the ends between which the trees so far keep each row's prediction."""

    tree: Tree
    lowest: Array
    highest: Array


@dataclass(frozen=True, eq=False)
class ResidualBoosting(Grower):
    """A regression to boost, with the loss that `RobustBoostingRegressor` describes.

    Under attack each row is there twice. Its positive copy takes the lowest leaves that it can
    reach, and pays for falling short of the target. Its negative copy takes the highest.
    """

    y: Array
    bend: float
    quantile: float
    tube: float
    penalty: float
    # Further replies take a third longer, and narrow no interval.
    most_replies = 2

    @cached_property
    def link(self) -> TargetLink:
        """Give the map from a sum of leaves to a prediction.

        Leaves are in units of the targets' spread, from a start at their quantile. So neither
        squares nor the verifier's allowance for rounding depend on the targets' own units.
        """
        start = weighted_quantile(self.y, self.weights, self.quantile)
        return TargetLink(factor=spread(self.y, self.weights), shift=start, is_double=True)

    @cached_property
    def _codes(self) -> Array:
        """Give the codes of the rows, and under attack those of their second copies too."""
        return np.tile(self.bins.codes, (2, 1)) if self.is_attacked else self.bins.codes

    def rounds(self, n_threads: int = 1) -> Generator[Round, None, None]:
        """Yield round after round, without end."""
        n = len(self.y)
        n_copies = 2 if self.is_attacked else 1
        weights = np.tile(self.weights, n_copies)
        y = np.tile((self.y - self.link.shift) / self.link.factor, n_copies)
        tube = self.tube / self.link.factor
        scores = np.zeros(len(y))
        is_positive = np.arange(len(y)) < n
        typical = 1.0
        rng = np.random.default_rng(self.settings.seed)
        blanks = np.column_stack([self.bins.may_blank] * 2)
        n_threads = self._threads_worth_using(n_threads, len(y))
        parts = np.array_split(np.arange(len(y)), n_threads)
        with ThreadPoolExecutor(n_threads) as pool:
            run: Map = pool.map if n_threads > 1 else map
            while True:
                residuals = y - scores
                if not self.is_attacked:
                    is_positive = residuals > 0
                errors = np.where(is_positive, residuals, -residuals) - tube
                rows = np.flatnonzero((errors > 0) & (weights > 0))
                errors = errors[rows]
                typical = _typical(errors, weights[rows], typical)
                slopes, step = self._slopes(
                    rows, errors / typical, weights[rows], is_positive[rows]
                )
                tree = self._grow(slopes, is_positive, blanks, int(rng.integers(2**31)))
                values = self._worst_values(tree, is_positive, run, parts)
                scores += self.settings.learning_rate * step * typical * values
                ends = self.link.forward(scores)
                yield Round(self._tree(tree, step * typical), ends[:n], ends[-n:])

    def _slopes(
        self, rows: Array, errors: Array, weights: Array, is_positive: Array
    ) -> tuple[Slopes, float]:
        """Give the loss's slopes at rows with these errors, and the unit of the leaves' values.

        Past the bend, the hessian is that of the parabola which touches the loss from above.
        """
        sides = np.where(is_positive, -2 * self.quantile, 2 * (1 - self.quantile))
        shares = 1 / np.maximum(errors / self.bend, 1)
        gradients = sides * shares * errors
        hessians = np.abs(sides) * shares
        # The grower has a fixed penalty, and tells gain from noise as if gradients had the hessians
        # for their variance. These two factors meet both.
        hessian_factor = self.settings.l2_regularization / self.penalty
        gradient_factor = 1.0
        if len(rows):
            hessian_factor *= weights.sum() / (weights @ hessians)
            variance = weights @ gradients**2
            gradient_factor = np.sqrt(hessian_factor * (weights @ hessians) / variance)
        slopes = Slopes(
            rows, gradient_factor * weights * gradients, hessian_factor * weights * hessians
        )
        return slopes, float(hessian_factor / gradient_factor)


def _typical(errors: Array, weights: Array, last: float) -> float:
    """Average the errors, each cut off at a multiple of the last such average."""
    if not len(errors):
        return last
    mean = weights @ np.minimum(errors, _MOST_TYPICAL * last) / weights.sum()
    return max(float(mean), _LEAST_TYPICAL)
