"""Coordinate ascent on the dual, for large problems with an L2 penalty or ball.

A step costs one row. The intercept and the attack's reach t tie all rows together, so each is held
near its last value by a spring, which is moved after every visit to the rows (an augmented
Lagrangian). `charge`, the multiplier of t ≥ reach, is set exactly between visits.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np
from scipy import sparse
from scipy.optimize import brentq

from riskbound.inputs import Array, Matrix, take_columns
from riskbound.solvers.problem import HingeProblem, Solution
from riskbound.solvers.shrinkage import shrinking
from riskbound.threat import Ball, dual, norm

_VISITS_PER_ROUND = 50
# How far b and t yield to an imbalance as large as the sum of the multipliers.
_GIVES = np.array([30.0, 1.5])
_LEAST_SHRINKAGE = 0.02
_NEARLY_ACTIVE = 0.8
# Until this many passes, the weights say little about how many of them will be 0.
_PASSES_TO_SETTLE = 60


def ascend(problem: HingeProblem, tol: float, passes: Callable[[int], float]) -> Solution:
    """Solve the dual by coordinate ascent, and return the best primal and dual points seen.

    It stops at a relative duality gap of `tol`, or after `passes(k)` passes over the data if k
    weights are not 0.
    """
    state = _State(problem)
    work = 0.0
    best = state.judged()
    while not best.is_within(tol) and work < max(
        passes(len(state.w.nonzero()[0])), _PASSES_TO_SETTLE
    ):
        goal = max(0.1 * best.gap, 0.2 * tol * best.objective)
        try:
            with np.errstate(all="raise", under="ignore"):
                work += 3 + state.improve(goal) / problem.X.size
                latest = state.judged()
        except FloatingPointError:
            break
        primal = min(best, latest, key=lambda solution: solution.objective)
        bound = max(latest, best, key=lambda solution: solution.floor)
        best = replace(primal, multipliers=bound.multipliers, floor=bound.floor)
    return best


def _as_rows(X: Matrix) -> tuple[Array, Array, Array]:
    """Lay out a matrix as `visit_rows` reads it: values, their columns, and each row's start."""
    if sparse.issparse(X):
        return X.data, X.indices.astype(np.uint32), X.indptr.astype(np.int64)
    return X.ravel(), np.zeros(0, np.uint32), X.shape[1] * np.arange(X.shape[0] + 1)


class _State:
    """`u` is the multipliers' pull, `left` what the attack leaves of it, and w that times `scale`.

    Within a round, `u`, `left` and `attack` may cover only some of the features.
    """

    def __init__(self, problem: HingeProblem) -> None:
        self.problem = problem
        self.attack = problem.attack
        X = problem.X
        n, d = problem.X.shape
        squares = (X * X).sum(axis=1) if sparse.issparse(X) else np.vecdot(X, X)
        self.data = _as_rows(X)
        self.rng = np.random.default_rng(0)
        goals = np.ones(n) if problem.goals is None else problem.goals
        self.rows = np.column_stack([problem.y, problem.costs, squares + 1e-300, goals])
        self.multipliers = np.zeros(n)
        self.offsets = np.zeros(2)
        self.charge = 0.0
        self.u = np.zeros(d)
        self.left = np.zeros(d)
        self.scale = 1.0
        self.give = 1.0
        # A feature that was left out once too often would go in and out for ever.
        self.was_missed = np.zeros(d, dtype=bool)

    @property
    def w(self) -> Array:
        """Compute the weights that the current multipliers give."""
        return self.scale * self.left

    def judged(self) -> Solution:
        """Evaluate the current weights and multipliers on the whole problem."""
        return self.problem.judge(self.w, float(self.offsets[0]), 0.0, self.multipliers)

    def improve(self, goal: float) -> float:
        """Visit the rows that matter until their duality gap is down to `goal`, for one round.

        It returns the work done, in cells read.
        """
        problem = self.problem
        rows = self._unsettled_rows()
        data = self.data
        work = 0.0
        is_kept = np.abs(self.u) >= _NEARLY_ACTIVE * self.charge * self.attack.radii
        is_kept |= self.was_missed
        features = np.flatnonzero(is_kept)
        is_narrow = problem.attack_is_box and 0 < len(features) < len(self.u) / 2
        if is_narrow:
            data = _as_rows(cast(Matrix, take_columns(problem.X, features)))
            self.u, self.attack = self.u[features], Ball(self.attack.radii[features], np.inf)
        for _ in range(_VISITS_PER_ROUND):
            work += len(data[0]) * len(rows) / len(problem.y) + 20 * len(self.u) + 1e5
            if self._visit(data, rows) <= goal:
                break
        if is_narrow:
            self.u = problem.pull(self.multipliers)[0]
            self.attack = problem.attack
            self.was_missed |= ~is_kept & (np.abs(self.u) > self.charge * self.attack.radii)
            self._set_charge()
        return work

    def _unsettled_rows(self) -> Array:
        """List all rows but those whose multiplier is at a bound, and well pressed against it."""
        room = self.problem.margins(self.w, *self.offsets) - 1
        at_bound = np.where(room > 0, self.multipliers == 0, self.multipliers == self.problem.costs)
        band = np.inf if at_bound.all() else np.quantile(np.abs(room[~at_bound]), 0.9)
        return np.flatnonzero(~at_bound | (np.abs(room) <= band))

    def _visit(self, data: tuple[Array, Array, Array], rows: Array) -> float:
        """Visit these rows once, and estimate the duality gap that they and the springs hold."""
        # Loading the compiler takes half a second, which the other solvers need not wait for.
        from riskbound.solvers.epochs import visit_rows

        problem = self.problem
        attack = self.attack
        total = max(self.multipliers.sum(), self.charge, 0.01 * problem.costs.sum())
        gives = _GIVES / total * [problem.fit_intercept, attack.is_active]
        self.offsets += gives * self._imbalances()
        shrinkage = 1.0
        pull = self.u
        thresholds = self.charge * attack.radii
        if not problem.attack_is_box:
            # These attacks do not shrink each weight on its own, so a linear map stands in.
            if attack.q == 2 and self.u.any():
                shrinkage = max(norm(self.left, 2) / norm(self.u, 2), _LEAST_SHRINKAGE)
            pull, thresholds = self.left / shrinkage, 0 * thresholds
        cancelled = self.u - pull
        order = self.rng.permutation(rows)
        weights = pull, thresholds, self.scale * shrinkage
        gap = visit_rows(*data, order, self.rows, self.multipliers, *weights, self.offsets, gives)
        self.u = pull + cancelled
        self.give = gives[1]
        self._set_charge()
        if problem.radius is not None and self.left.any():
            # Damped, as the charge responds to the scale in turn.
            self.scale *= np.clip(problem.radius / norm(self.w, 2), 0.3, 3) ** 0.3
        return gap + float(np.abs(self.offsets) @ np.abs(self._imbalances()))

    def _imbalances(self) -> Array:
        """Compute how far the multipliers miss the dual's equations for b and for t."""
        return np.array([self.multipliers @ self.problem.y, self.charge - self.multipliers.sum()])

    def _set_charge(self) -> None:
        """Set the charge so that the weights' reach equals t, which grows with the charge too."""
        attack = self.attack
        give = self.give
        self.left = self.u.copy()
        if not attack.is_active:
            return
        moving = attack.radii > 0
        radii = attack.radii[moving]
        at_no_charge = self.offsets[1] - give * self.charge
        shrunk = shrinking(np.abs(self.u[moving]), radii, attack.q)

        def excess(progress: float) -> float:
            """Compute how far the reach exceeds t at this stage of the shrinking."""
            left, charge = shrunk(progress)
            return float(
                self.scale * norm(radii * left, dual(attack.q)) - at_no_charge - give * charge
            )

        if excess(1) >= 0:
            left = shrunk(1)[0]
            self.charge = -at_no_charge / give
        else:
            left, self.charge = shrunk(brentq(excess, 0, 1, disp=False) if excess(0) > 0 else 0)
        self.offsets[1] = at_no_charge + give * self.charge
        self.left[moving] = np.copysign(left, self.u[moving])
