"""Grow the sets of rows and features that the interior-point method sees, until the gap closes."""

from dataclasses import replace
from functools import partial

import numpy as np

from riskbound.inputs import Array
from riskbound.solvers.coordinate import ascend
from riskbound.solvers.problem import HingeProblem, Solution
from riskbound.solvers.restricted import Columns, solve_restricted
from riskbound.solvers.shrinkage import unexplained

_FEW_ROWS = 1500
_FEW_FEATURES = 80
_FINEST_TOL = 1e-13
_GAP_OF_A_GUIDE = 0.1
_MOST_FEATURES_TO_SIFT = 900
_FEWEST_PASSES = 40
_MOST_PASSES = 3000
_CELLS_WORTH_COMPILING = 2e8


def solve_on_working_sets(
    problem: HingeProblem, tol: float, max_rounds: int, start: Solution | None = None
) -> Solution:
    """Solve to a relative duality gap of `tol`, or return the best of `max_rounds` rounds."""
    if _suits_ascent(problem, start):
        ascended = ascend(problem, tol, partial(_passes_worth, problem))
        if ascended.is_within(tol):
            return ascended
        start = ascended if ascended.is_within(_GAP_OF_A_GUIDE) else start
    if start is None and _has_many_rows(problem):
        start = _solve_a_sample(problem, max_rounds)
    features = _Features(problem, start)
    rows = _Rows(problem, start)
    best = None
    inner_tol = tol / 20
    for rounds in range(1, max_rounds + 1):  # noqa: B007
        solution = solve_restricted(problem, features.columns(), rows.pools(), inner_tol)
        best = solution if best is None or solution.gap <= best.gap else best
        if best.is_within(tol):
            break
        if not features.grow(solution) | rows.grow(solution):
            # Nothing is missing, so the inner method misjudged its own accuracy.
            if inner_tol <= _FINEST_TOL:
                break
            inner_tol = _FINEST_TOL
    assert best is not None
    return replace(best, rounds=rounds)


def _suits_ascent(problem: HingeProblem, start: Solution | None) -> bool:
    """Tell whether coordinate ascent applies, and is likely to repay its time on this problem."""
    if problem.p != 2 or problem.signs is not None:
        return False
    # A box attack leaves few weights, which a working set of features finds soonest.
    is_thin = problem.attack.is_active and problem.attack_is_box
    if is_thin and start is None and problem.X.shape[1] <= _MOST_FEATURES_TO_SIFT:
        return False
    n_weights = problem.X.shape[1] if start is None else np.count_nonzero(start.w)
    passes = _passes_worth(problem, int(n_weights))
    return passes > _FEWEST_PASSES and passes * problem.X.size > _CELLS_WORTH_COMPILING


def _passes_worth(problem: HingeProblem, n_weights: int) -> float:
    """Estimate how long the interior-point method would take, in passes over the data."""
    n_rows = min(len(problem.y), np.sqrt(len(problem.y) * n_weights))
    return float(
        min(8 * n_rows * n_weights * min(n_rows, n_weights) / (problem.X.size or 1), _MOST_PASSES)
    )


def _has_many_rows(problem: HingeProblem) -> bool:
    """Tell whether the rows are worth pooling: they are many, and none pays a squared hinge."""
    n_rows, n_features = problem.X.shape
    is_large = n_rows > max(_FEW_ROWS, n_features) and n_rows * n_features > 100_000
    # Pooling is exact for a hinge, which is straight on either side, but not for its square.
    return is_large and problem.squared is None


def _solve_a_sample(problem: HingeProblem, max_rounds: int) -> Solution:
    """Solve roughly on every third row of each class, to guess the working sets from."""
    index = np.argsort(problem.targets, kind="stable")[::3]
    rough = solve_on_working_sets(
        problem.on_rows(index, 3 * problem.costs[index]), 0.03, max_rounds
    )
    multipliers = np.zeros(len(problem.y))
    multipliers[index] = rough.multipliers
    return replace(rough, multipliers=multipliers)


class _Features:
    """Which features may have a positive weight, and which a negative one."""

    def __init__(self, problem: HingeProblem, start: Solution | None) -> None:
        self.problem = problem
        n_features = problem.X.shape[1]
        # Only a weight whose absolute value is charged for can be exactly 0 at the optimum.
        self.one_sided = problem.is_l1_ball | (problem.attack_is_box & (problem.attack.radii > 0))
        self.active = np.full((2, n_features), n_features <= _FEW_FEATURES) & self.one_sided
        self.active[0, ~self.one_sided] = True
        if start is not None:
            self.active |= np.stack([start.w > 0, start.w < 0]) & self.one_sided
        multipliers = problem.balanced(problem.costs) if start is None else start.multipliers
        self._add_best(self._gains(multipliers), max(_FEW_FEATURES, self.active.sum() // 3))

    def columns(self) -> Columns:
        """List the active features and directions as the variables of a restricted problem."""
        negative, features = np.nonzero(self.active)
        return Columns(features, 1.0 - 2 * negative, self.one_sided[features])

    def grow(self, solution: Solution) -> bool:
        """Activate the features that would improve this solution, and tell whether any would."""
        gains = self._gains(solution.multipliers)
        n_wanted = int((gains[~self.active] > self._price(solution.multipliers, gains)).sum())
        # The nearly wanted come too, as each further round costs a whole solve.
        self._add_best(gains, min(2 * n_wanted, max(_FEW_FEATURES, self.active.sum())))
        return n_wanted > 0

    def _gains(self, multipliers: Array) -> Array:
        """Compute what a unit of each feature's weight would gain, in each direction."""
        u, s = self.problem.pull(multipliers)
        # The other attacks charge nothing for the first small step away from 0.
        charge = s * self.problem.attack.radii if self.problem.attack_is_box else 0
        if not self.problem.is_l1_ball:
            charge = np.maximum(charge, 0)
        return np.where(self.one_sided, np.stack([u - charge, -u - charge]), -np.inf)

    def _price(self, multipliers: Array, gains: Array) -> float:
        """Compute what a unit of the L1 ball earns in the working set, or 0 without that ball."""
        if not self.problem.is_l1_ball:
            return 0.0
        earnings = np.where(self.active, gains, 0).max(axis=0).clip(min=0)
        if not self.problem.attack_is_box:
            attack = self.problem.attack
            s = max(0.0, multipliers @ self.problem.sides)
            earnings = unexplained(earnings, s * attack.radii, attack.q, in_max_norm=True)
        return float(earnings.max())

    def _add_best(self, gains: Array, count: int) -> None:
        """Activate the `count` inactive directions that gain most."""
        candidates = np.flatnonzero(~self.active & self.one_sided)
        self.active.flat[candidates[np.argsort(-gains.flat[candidates])[:count]]] = True


class _Rows:
    """Which rows stand alone; the others are pooled by class and side of the margin."""

    def __init__(self, problem: HingeProblem, start: Solution | None) -> None:
        self.problem = problem
        self.alone = np.full(len(problem.y), not _has_many_rows(problem))
        self.inside = np.zeros(len(problem.y), dtype=bool)
        if start is not None and not self.alone.all():
            distance = self._distance(start)
            self.inside = distance < 0
            # A plane rests on about as many rows as it has weights, unless it has room to spare.
            resting = min(np.count_nonzero(start.w), np.sum(distance < 0.01) / 2) + 10
            self._release_nearest(np.abs(distance), int(np.sqrt(len(distance) * resting)))

    def pools(self) -> Array:
        """Number each row's pool.

        A row that stands alone has one to itself.
        """
        kind = self.inside + 2 * (self.problem.targets > 0) + 4 * (self.problem.sides > 0)
        keys = np.where(self.alone, 8 + np.arange(len(kind)), kind)
        return np.unique(keys, return_inverse=True)[1]

    def grow(self, solution: Solution) -> bool:
        """Release rows that are pooled on the wrong side of the margin, and tell if any were."""
        distance = self._distance(solution)
        safety = np.where(self.inside, -distance, distance)
        n_misplaced = int((safety[~self.alone] < 0).sum())
        if n_misplaced:
            self._release_nearest(safety, min(2 * n_misplaced + 100, int(self.alone.sum())))
        return n_misplaced > 0

    def _distance(self, solution: Solution) -> Array:
        """Compute how far each row's margin lies above 1."""
        return self.problem.margins(solution.w, solution.b, solution.t) - 1

    def _release_nearest(self, safety: Array, count: int) -> None:
        """Let the `count` pooled rows with the least `safety` stand alone."""
        pooled = np.flatnonzero(~self.alone)
        self.alone[pooled[np.argsort(safety[pooled])[:count]]] = True
