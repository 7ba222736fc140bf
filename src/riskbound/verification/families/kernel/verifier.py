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


class KernelFloors(KernelAttack):
    """The bounds that are worked out row by row, and that let the terms' curvatures cancel."""

    def floors(self) -> Array:
        """Bound each row's score from below, by expanding it at the value that an attack reaches.

        The prover bounds the score less that level, times a factor of at least 1. So where its
        floor is negative, the score lies at most that far below the level.
        """
        floors = np.empty(self.attacked.raw.shape[0])
        moving = self.geometry.moving
        for rows in self._blocks():
            raw = dense(self.attacked.raw[rows])
            Z = dense(self.attacked.features[rows])
            slack = self._slack(rows, Z) + self._rounding_of_levels
            levels, moves = self._short_attack(raw, Z)
            starts = moves[:, moving] / self.attacked.threat.radii[moving]
            for i, row in enumerate(rows):
                prover = self._prover(raw[i], Z[i], levels[i], slack[i])
                floors[row] = levels[i] + np.minimum(prover.floor(starts[i]), 0)
        return floors

    @property
    def _rounding_of_levels(self) -> float:
        """Give the rounding that the prover misses where a level cancels the intercept."""
        return rounding_share(self.attacked.coarsest) * abs(self.score.b)

    def _prover(self, raw: Array, z: Array, level: float, slack: float) -> RowProver:
        """Prepare to prove that one row's score exceeds a level by more than the `slack`."""
        lowered = replace(self.score, b=self.score.b - level - slack)
        return RowProver(lowered, self.geometry, z, *self._box(raw))

    def _box(self, raw: Array) -> tuple[Array, Array]:
        """Give the lowest and highest move of each moving column of one raw row, in radii."""
        moving = self.geometry.moving
        down, up = (
            room(self.attacked.threat, raw[None, moving], side, moving)[0] for side in (1, -1)
        )
        return -down, up


class KernelVerifier(KernelFloors):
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
            slack = slack + self._rounding_of_levels
        open_ = np.flatnonzero(~(lower_bounds > 0))
        if not len(open_):
            return lower_bounds
        lower_bounds[open_], moves = self._attack(raw[open_], Z[open_], levels[open_])
        for position, move in zip(open_, moves, strict=True):
            if lower_bounds[position] > 0:
                prover = self._prover(raw[position], Z[position], levels[position], slack[position])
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
        is_proven, better = prover.search(
            start, self.attacked.is_thorough, self.attacked.threat.effort
        )
        move[moving] = better * radii[moving]
        return is_proven, move
