"""Attacks on a kernel expansion, by Frank-Wolfe steps on many rows at once."""

from collections.abc import Sequence

import numpy as np

from riskbound.inputs import Array, dense
from riskbound.threat.worst_case import best_moves
from riskbound.verification.families.kernel.ball import BallBounds

_STEPS = 1.0, 1.0, 0.7, 0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.07, 0.05
_RESTARTS = 3
_SHORT_ATTACK = [_STEPS[:2]]
_FULL_ATTACK = [_STEPS[restart:] for restart in range(_RESTARTS)]


class KernelAttack(BallBounds):
    """The moves that lower a kernel sum on attacked rows, beside the cheap bounds on it."""

    def values_reached(self) -> Array:
        """Give the least score that the first few steps of the attack reach on each row."""
        least = []
        for rows in self._blocks():
            raw = dense(self.attacked.raw[rows])
            Z = dense(self.attacked.features[rows])
            least.append(self._short_attack(raw, Z)[0])
        return np.concatenate(least)

    def _short_attack(self, raw: Array, Z: Array) -> tuple[Array, Array]:
        """Take the attack's first few steps, and give the least score and its move."""
        return self._attack(raw, Z, np.zeros(len(Z)), _SHORT_ATTACK)

    def _attack(
        self,
        raw: Array,
        Z: Array,
        levels: Array,
        schedule: Sequence[Sequence[float]] = _FULL_ATTACK,
    ) -> tuple[Array, Array]:
        """Take Frank-Wolfe steps from several starts, and give the least margin and its move.

        `raw` has the rows in the attacker's units, and `Z` as the kernel gets them. A row's margin
        is its score less its entry of `levels`. The `schedule` has the steps' lengths for each
        start.
        """
        threat = self.attacked.threat
        least = np.full(len(Z), np.inf)
        best = np.zeros(raw.shape)
        for restart, steps in enumerate(schedule):
            rows = np.flatnonzero(least > 0)
            moves = self._start(restart, raw[rows], Z[rows])
            for step in (*steps, 0.0) if len(rows) else ():
                values, gradients = self._value_and_gradient(Z[rows] + moves @ self._jacobian)
                values = values - levels[rows]
                better = values < least[rows]
                least[rows[better]] = values[better]
                best[rows[better]] = moves[better]
                aims = best_moves(threat, raw[rows], self._to_raw(gradients))
                if np.array_equal(aims, moves):
                    break
                # A whole step lands on the very corner, where most attacks then stay.
                moves = aims if step == 1 else moves + step * (aims - moves)
        return least, best

    def _start(self, restart: int, raw: Array, Z: Array) -> Array:
        """Give the moves from which this restart of the attack begins.

        First comes the row itself, then a move towards the nearest opposing vector, then a fixed
        random corner.
        """
        if restart == 0 or not len(raw):
            return np.zeros(raw.shape)
        if restart == 1:
            pulls = self.score.kernel(Z, self.score.vectors) * self.score.weights
            away = self._to_raw(Z - self.score.vectors[pulls.argmin(axis=1)])
        else:
            # The same for every row, so that a row's verdict does not depend on its neighbours.
            away = np.random.default_rng(restart).standard_normal((raw.shape[1],))
        return best_moves(self.attacked.threat, raw, away)

    def _value_and_gradient(self, Z: Array) -> tuple[Array, Array]:
        """Compute each row's score, and its gradient up to a constant factor."""
        kernel = self.score.kernel
        vectors = self.score.vectors
        weights = self.score.weights
        if kernel.degree is None:
            terms = kernel(Z, vectors) * weights
            totals = terms.sum(axis=1)
            return totals + self.score.b, terms @ vectors - totals[:, None] * Z
        inner = kernel.gamma * (Z @ vectors.T) + kernel.coef0
        slopes = inner ** max(kernel.degree - 1, 0) * weights
        return inner**kernel.degree @ weights + self.score.b, slopes @ vectors
