"""Can the attacker bring a kernel expansion to 0? See docs/theory/worst-case.md."""

from dataclasses import replace

import numpy as np

from riskbound.inputs import Array, dense
from riskbound.threat.worst_case import room
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.kernel.attack import KernelAttack
from riskbound.verification.families.kernel.bounds import RowProver, rounding_share
from riskbound.verification.families.kernel.kernel_sum import KernelSum
from riskbound.verification.model import Change

# While tuning, only so many rows get the costly bound, and none is split.
_QUICK_EFFORT = 30


class KernelVerifier(KernelAttack):
    """A cheap bound on all rows, an attack on those left, then sharper bounds row by row.

    With `levels`, each row's score must exceed its own level, in place of 0.
    """

    def __init__(
        self, score: KernelSum, attacked: AttackedRows, levels: Array | None = None
    ) -> None:
        super().__init__(score, attacked)
        self._levels = levels
        self._effort = np.inf if attacked.is_thorough else _QUICK_EFFORT
        self._harmful_moves: dict[int, Array] = {}
        self.margin_lower_bounds = np.empty(attacked.raw.shape[0])
        for rows in self._blocks():
            self.margin_lower_bounds[rows] = self._settle(rows)

    def change(self, rows: Array) -> Change:
        """Give the most harmful move that was found for each of these rows."""
        nothing = np.zeros(self.attacked.raw.shape[1])
        shifts = np.stack([self._harmful_moves.get(row, nothing) for row in rows])
        return Change(shifts, self.attacked.no_picks(len(rows)))

    def gradients(self, rows: Array) -> Array:
        """Give the direction in which the score grows at each of these rows, in raw units."""
        return self._to_raw(self._value_and_gradient(dense(self.attacked.features[rows]))[1])

    def distances(self) -> float:
        """Return NaN, since no formula gives the attack at which a row falls."""
        return np.nan

    def _settle(self, rows: Array) -> Array:
        """Give each row a number that is positive only if its score is proven to stay so.

        It keeps the most harmful move of each row that is not proven.
        """
        raw = dense(self.attacked.raw[rows])
        Z = dense(self.attacked.features[rows])
        slack = self._slack(rows, Z)
        if self._levels is None:
            levels = np.zeros(len(rows))
            lower_bounds = self._cheap_lower_bounds(raw, Z, slack)
        else:
            levels = self._levels[rows]
            lower_bounds = self._least_values(raw, Z, slack) - levels
            # The prover sizes its rounding by the intercept, which the level may cancel.
            slack = slack + rounding_share(self.attacked.coarsest) * abs(self.score.b)
        open_ = np.flatnonzero(~(lower_bounds > 0))
        if not len(open_):
            return lower_bounds
        lower_bounds[open_], moves = self._attack(raw[open_], Z[open_], levels[open_])
        for position, move in zip(open_, moves, strict=True):
            if lower_bounds[position] > 0:
                lowered = replace(self.score, b=self.score.b - levels[position] - slack[position])
                prover = RowProver(lowered, self.geometry, Z[position], *self._box(raw[position]))
                is_proven, move = self._prove(prover, move)
                lower_bounds[position] *= is_proven
            if lower_bounds[position] <= 0:
                self._harmful_moves[int(rows[position])] = move
        return lower_bounds

    def _prove(self, prover: RowProver, move: Array) -> tuple[bool, Array]:
        """Try ever costlier proofs on one row, and give the verdict and its most harmful move."""
        moving = self.geometry.moving
        radii = self.attacked.threat.radii
        start = move[moving] / radii[moving]
        if prover.holds_termwise(start):
            return True, move
        self._effort -= 1
        if self._effort < 0:
            return False, move
        is_proven, better = prover.search(start, may_split=self.attacked.is_thorough)
        move[moving] = better * radii[moving]
        return is_proven, move

    def _box(self, raw: Array) -> tuple[Array, Array]:
        """Give the lowest and highest move of each moving column of one raw row, in radii."""
        moving = self.geometry.moving
        down, up = (
            room(self.attacked.threat, raw[None, moving], side, moving)[0] for side in (1, -1)
        )
        return -down, up
