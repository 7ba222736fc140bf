"""Search for multipliers that prove a bound, by Newton's method in float32.

The bound is concave in the multipliers, but exists only where their form is positive definite.
Beside the minimiser, the search therefore follows a few spreads, which inverse iteration turns
towards the flattest directions. Pulling on them costs more the flatter those get, and so keeps the
steps away from that edge. Nothing here needs to be exact, as `check.py` has the last word.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from riskbound.inputs import Array
from riskbound.verification.families.network.semidefinite.elimination import Elimination
from riskbound.verification.families.network.semidefinite.newton import newton_direction
from riskbound.verification.families.network.semidefinite.program import (
    Constraints,
    Objectives,
    Program,
)
from riskbound.verification.families.network.semidefinite.start import starting_point

_N_SPREADS = 12
# The pull may cost this share of the gain that is hoped for, within limits on its strength.
_PULL_COST = 0.35
_WEAKEST_PULL = 0.005
_STRONGEST_PULL = 1.0
# Random pulls find flat directions that the spreads have missed.
_NOISE = 0.5
# Weak spreads are pulled harder, by this power of their weakness, lest all turn the same way.
_EVENNESS = 0.4
# The barrier that keeps multipliers positive costs this share of what the pull does.
_BARRIER_COST = 0.05
_FIRST_DAMPING = 1.0
_DAMPING_FALL = 0.4
# A step leaves at least this share of each multiplier.
_MOST_FALL = 0.3
_MOST_HALVINGS = 8
# For new objectives, the multipliers go this share of the way back to their start.
_RETREAT = 0.1


class _Solution(NamedTuple):
    """What some multipliers give under a pull.

    `merit` is the mean of the `bounds`, less the pull's cost. The `cloud` holds the objectives'
    minimisers, as a mean and spreads, and then the pulled spreads.
    """

    elimination: Elimination
    bounds: Array
    merit: float
    cloud: Array


class Ascent:
    """Multipliers for one program, which raise the mean of some objectives' `bounds`.

    It raises `LinAlgError` if it finds none to start from.
    """

    def __init__(self, program: Program, objectives: Objectives) -> None:
        self._program = program = program.in_float32()
        self._rng = np.random.default_rng(0)
        self._elimination = starting_point(program, objectives.weights[0], self._rng)
        self._first_multipliers = self.multipliers
        shape = 2 * _N_SPREADS, program.positives.stop
        self._noise = self._rng.standard_normal(shape, np.float32)
        spreads, _ = self._elimination.minimise(self._random_pull())
        spreads *= 0.3 / np.sqrt(_N_SPREADS * np.mean(spreads[:, program.moves] ** 2))
        self._restart(objectives, spreads)

    @property
    def multipliers(self) -> Array:
        """Give the present multipliers."""
        return self._elimination.multipliers

    def aim(self, objectives: Objectives) -> None:
        """Turn to other objectives, from multipliers a little further from the edge."""
        multipliers = (1 - _RETREAT) * self.multipliers + _RETREAT * self._first_multipliers
        self._elimination = Elimination(self._program, multipliers)
        self._restart(objectives, self.cloud[-_N_SPREADS:])

    def _restart(self, objectives: Objectives, spreads: Array) -> None:
        """Bound these objectives by the present multipliers, and forget the last step's size."""
        self._objectives = objectives
        self._damping = _FIRST_DAMPING
        self._step_size = 1.0
        _, self.bounds, _, cloud = self._solve(self._elimination, spreads[:0])
        self.cloud = np.vstack([cloud, spreads])

    def step(self, hoped_gain: float) -> bool:
        """Take a step of Newton's method, and tell whether it gained.

        The less gain is hoped for from all further steps, the closer it may go to the edge.
        """
        multipliers = self.multipliers
        random_pull = self._random_pull()
        pull = self._pull(random_pull, _PULL_COST * hoped_gain)
        now = self._solve(self._elimination, pull)
        cost = max(float(now.bounds.mean()) - now.merit, 0.1 * hoped_gain)
        barrier = _BARRIER_COST * cost / len(multipliers)
        response, _ = self._elimination.minimise(random_pull)
        constraints = Constraints(self._program, now.cloud)
        direction = newton_direction(
            self._elimination, constraints, response, barrier, self._damping
        )
        size = min(1.0, 2 * self._step_size)
        for _ in range(_MOST_HALVINGS):
            trial = np.maximum(multipliers + size * direction, _MOST_FALL * multipliers)
            with suppress(np.linalg.LinAlgError):
                new = self._solve(Elimination(self._program, trial), pull)
                if new.merit + barrier * np.log(trial / multipliers).sum() > now.merit:
                    self._elimination, self.bounds, _, self.cloud = new
                    self._step_size = size
                    self._damping *= _DAMPING_FALL if size == 1 else 2
                    return True
            size /= 2
        return False

    def _solve(self, elimination: Elimination, pull: Array) -> _Solution:
        """Minimise each objective and the weighted constraints, and each row of the pull."""
        at_rest = self._program.at_rest
        weights, constants = self._objectives
        n = len(constants)
        slopes = np.vstack([np.repeat(at_rest.slopes(elimination.multipliers), n, axis=0), pull])
        final_slopes = np.zeros((len(slopes), weights.shape[1]), np.float32)
        final_slopes[:n] = weights / 2
        best, minima = elimination.minimise(slopes, final_slopes)
        bounds = constants + elimination.multipliers @ at_rest.values() + minima[:n]
        mean = best[:n].mean(axis=0)
        cloud = np.vstack([mean, (best[:n] - mean) / n**0.5, best[n:]])
        return _Solution(elimination, bounds, float(bounds.mean() + minima[n:].sum()), cloud)

    def _as_slopes(self, on_moves: Array, on_units: Array) -> Array:
        """Spread a pull on each open unit over its two parts."""
        mixture = self._elimination.curvature.mixture
        return np.hstack([on_moves, on_units * (1 - mixture), on_units * mixture])

    def _random_pull(self) -> Array:
        """Draw slopes whose sizes suit the curvature of each variable."""
        curvature = self._elimination.curvature
        noise = self._noise[self._rng.permutation(len(self._noise))[:_N_SPREADS]]
        return self._as_slopes(
            noise[:, self._program.moves] * np.sqrt(curvature.moves),
            noise[:, self._program.positives] * np.sqrt(curvature.output),
        )

    def _pull(self, random_pull: Array, cost: float) -> Array:
        """Make slopes that pull each spread onwards, and that lower the merit by about `cost`."""
        program = self._program
        curvature = self._elimination.curvature
        mixture = curvature.mixture
        spreads = self.cloud[-_N_SPREADS:]
        sums = (1 - mixture) * spreads[:, program.positives]
        sums += mixture * spreads[:, program.negatives]
        moves = spreads[:, program.moves]
        onwards = self._as_slopes(moves * curvature.moves, sums * curvature.output)
        energies, axes = np.linalg.eigh(onwards @ spreads.T)
        energy = float(energies.sum()) + 1e-30
        evened = (np.maximum(energies / energy, 0) + 1e-5) ** -_EVENNESS
        evened /= evened @ energies / energy
        strength = min(max(cost / energy, _WEAKEST_PULL), _STRONGEST_PULL)
        noise = _NOISE * (energy / self._noise[:_N_SPREADS].size) ** 0.5
        return np.asarray(-strength * ((axes * evened).T @ onwards + noise * random_pull))
