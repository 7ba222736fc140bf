"""Can the attacker bring a kernel expansion to 0? See docs/theory/worst-case.md."""

import numpy as np

from riskbound.inputs import Array, dense
from riskbound.threat.worst_case import room
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.kernel.attack import KernelAttack
from riskbound.verification.families.kernel.bounds import rounding_share
from riskbound.verification.families.kernel.kernel_sum import KernelSum
from riskbound.verification.families.kernel.prover import RowProver, Searched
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
        for rows in self._blocks():
            raw = dense(self.attacked.raw[rows])
            Z = dense(self.attacked.features[rows])
            slack = self._slack(rows, Z) + self._rounding_of_levels
            levels, moves = self._short_attack(raw, Z)
            prover = self._prover(raw, Z, levels, slack)
            floors[rows] = levels + np.minimum(prover.floors(self._in_radii(moves)), 0)
        return floors

    @property
    def _rounding_of_levels(self) -> float:
        """Give the rounding that the prover misses where a level cancels the intercept."""
        return rounding_share(self.attacked.coarsest) * abs(self.score.b)

    def _prover(self, raw: Array, Z: Array, levels: Array, slack: Array) -> RowProver:
        """Prepare to prove that each row's score exceeds its level by more than its `slack`."""
        moving = self.geometry.moving
        down, up = (room(self.attacked.threat, raw[:, moving], side, moving) for side in (1, -1))
        return RowProver(self.score, self.geometry, Z, self.score.b - levels - slack, -down, up)

    def _in_radii(self, moves: Array) -> Array:
        """Express raw moves in radii of the moving columns."""
        moving = self.geometry.moving
        return np.asarray(moves[:, moving] / self.attacked.threat.radii[moving])


class KernelVerifier(KernelFloors):
    """A cheap bound on all rows, an attack on those left, then sharper bounds row by row.

    With `levels`, each row's score must exceed its own level, in place of 0.
    """

    def __init__(
        self, score: KernelSum, attacked: AttackedRows, levels: Array | None = None
    ) -> None:
        super().__init__(score, attacked)
        self._levels = levels
        self._n_costly_rows = _QUICK_EFFORT
        self.is_undecided = np.zeros(attacked.raw.shape[0], dtype=bool)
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
        is_standing = lower_bounds[open_] > 0
        if len(standing := open_[is_standing]):
            prover = self._prover(raw[standing], Z[standing], levels[standing], slack[standing])
            searched = self._prove(prover, moves[is_standing])
            moves[is_standing] = searched.moves
            lower_bounds[standing] *= searched.is_proven
            self.is_undecided[rows[standing]] = searched.is_undecided
        is_lost = lower_bounds[open_] <= 0
        self._harmful_moves.update(zip(rows[open_[is_lost]].tolist(), moves[is_lost], strict=True))
        return lower_bounds

    def _prove(self, prover: RowProver, moves: Array) -> Searched:
        """Try ever costlier proofs on some rows, and give the verdicts and most harmful moves."""
        attacked = self.attacked
        moving = self.geometry.moving
        starts = self._in_radii(moves)
        is_proven = prover.holds_termwise(starts)
        left = np.flatnonzero(~is_proven)
        if not attacked.is_thorough:
            left = left[: self._n_costly_rows]
            self._n_costly_rows -= len(left)
        found = prover.search(left, starts[left], attacked.is_thorough, attacked.threat.effort)
        is_proven[left] = found.is_proven
        moves[np.ix_(left, moving)] = found.moves * attacked.threat.radii[moving]
        is_undecided = np.zeros_like(is_proven)
        is_undecided[left] = found.is_undecided
        return Searched(is_proven, moves, is_undecided)
