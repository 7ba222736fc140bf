"""The hinge problem on a working set of rows and features, written as a cone program."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy import sparse

from riskbound.inputs import Array, Matrix, dense
from riskbound.parallel import threads_for
from riskbound.solvers.interior import ConeProgram, minimise
from riskbound.solvers.newton import LARGEST_FACTORED
from riskbound.solvers.problem import HingeProblem, Solution

_LARGEST_DENSE = 30_000_000
# Up to here, the overhead of a sparse matrix is more than it saves.
_MOST_DENSE_CONSTRAINTS = 170


@dataclass(frozen=True, eq=False)
class Columns:
    """The variables of a working set.

    Variable k adds `directions[k]` to the weight of `features[k]`.

    A `one_sided` variable cannot be negative, which makes its absolute value linear.
    """

    features: Array
    directions: Array
    one_sided: Array


def solve_restricted(problem: HingeProblem, columns: Columns, pools: Array, tol: float) -> Solution:
    """Solve with the rows of each pool averaged into one, and judge on the whole problem.

    The hinge of a mean is at most the mean of the hinges, with equality when the rows lie on
    one side of the margin, so pooling is exact for rows that were guessed right.
    """
    pool_costs = np.bincount(pools, problem.costs)
    shares = problem.costs / pool_costs[pools]
    A = _pooled_rows(problem, columns, pools, shares)
    units = _units(problem, A, pool_costs)
    cost_unit = float(problem.costs.mean())
    curvature = np.zeros(len(units))
    if problem.radius is None:
        curvature[:-2] = units[:-2] ** 2 / cost_unit
    constraints = _Constraints(problem, columns, units)
    scaled = (A * units).tocsr() if sparse.issparse(A) else A * units
    stiffness = np.bincount(pools, problem.costs * problem.is_squared) / cost_unit
    program = constraints.program(scaled, pool_costs / cost_unit, stiffness, curvature)
    if problem.goals is not None:
        program = replace(program, goals=np.bincount(pools, shares * problem.goals))
    with threads_for(A.shape[0] * A.shape[1] ** 2):
        point = minimise(program, tol)

    x = point.x * units
    multipliers = cost_unit * point.z[pools] * shares
    b = float(x[-2]) if problem.fit_intercept else 0.0

    def judged(values: Array) -> Solution:
        """Evaluate the weights that these values of the columns give, on the whole problem."""
        w = np.bincount(columns.features, values * columns.directions, problem.X.shape[1])
        return problem.judge(w.astype(float), b, float(x[-1]), multipliers)

    # Interior points never reach a bound, so weights that are heading for 0 are put there.
    vanishing = np.zeros(len(columns.features), dtype=bool)
    bounds = 2 * len(pool_costs) + np.arange(columns.one_sided.sum())
    vanishing[columns.one_sided] = point.s[bounds] * len(pool_costs) < point.z[bounds]
    solution = judged(x[:-2])
    cleaned = judged(np.where(vanishing, 0, x[:-2]))
    is_as_good = cleaned.objective <= solution.objective * (1 + tol) + solution.rounding / 10
    return cleaned if is_as_good else solution


def _pooled_rows(problem: HingeProblem, columns: Columns, pools: Array, shares: Array) -> Matrix:
    """Compute what each variable (the columns, then b, then t) adds to each pool's margin."""
    average = sparse.csr_array((shares * problem.targets, (pools, np.arange(len(pools)))))
    pooled = cast(Matrix, average @ problem.X)
    features = cast(Matrix, pooled[:, columns.features] * columns.directions)
    intercept = average.sum(axis=1) * problem.fit_intercept
    reach = -np.bincount(pools, shares * problem.sides) * problem.attack.is_active
    extra = np.column_stack([intercept, reach])
    n_rows, width = features.shape
    if sparse.issparse(features) and (width > LARGEST_FACTORED or n_rows * width > _LARGEST_DENSE):
        return sparse.hstack([features, cast(sparse.csr_array, extra)], format="csr")
    return np.ascontiguousarray(np.hstack([dense(features), extra]))


def _units(problem: HingeProblem, A: Matrix, costs: Array) -> Array:
    """Estimate a likely size for each variable, so that the data's own units do not matter."""
    sizes = np.sqrt(costs @ (A * A) / costs.sum())
    sizes[sizes == 0] = 1
    units: Array = 1 / sizes
    most = costs.sum() * sizes[:-2] if problem.radius is None else problem.radius
    units[:-2] = np.minimum(units[:-2], most)
    return units


class _Constraints:
    """Collects the rows of h - G x, for x = (the columns, b, t)."""

    def __init__(self, problem: HingeProblem, columns: Columns, units: Array) -> None:
        self.units = units
        self.k = k = len(columns.features)
        self.is_small = k <= _MOST_DENSE_CONSTRAINTS
        self.linear: list[tuple[Matrix, Array]] = []
        self.full: list[tuple[Matrix, Array]] = []
        self.lorentz: list[tuple[Matrix, Array]] = []
        # First, since solve_restricted reads their slacks by position.
        self.linear.append(self._each(-1.0 * columns.one_sided))
        if problem.attack.is_active:
            self._limit_reach(problem, problem.attack.radii[columns.features])
        if problem.is_l1_ball:
            assert problem.radius is not None
            self.full.append(self._one(np.ones(k), t=0, h=problem.radius))
        elif problem.radius is not None:
            self._add_cone(self._one(np.zeros(k), t=0, h=problem.radius), np.ones(k))

    def program(self, A: Matrix, costs: Array, stiffness: Array, curvature: Array) -> ConeProgram:
        """Assemble the cone program from the hinges' terms and the collected constraints."""
        blocks = [self._normalised(*block, together=False) for block in self.linear + self.full]
        n_linear = start = sum(len(h) for _, h in blocks)
        cones = []
        for block in self.lorentz:
            blocks.append(self._normalised(*block, together=True))
            stop = start + len(block[1])
            cones.append(slice(start, stop))
            start = stop
        G = self._stacked([G for G, _ in blocks])
        h = np.concatenate([h for _, h in blocks])
        full_rows = np.arange(n_linear - len(self.full), n_linear)
        return ConeProgram(A, costs, stiffness, curvature, G, h, n_linear, cones, full_rows)

    def _limit_reach(self, problem: HingeProblem, radii: Array) -> None:
        """Require t to be at least the attack's reach, and cap it if the problem has signs."""
        nothing = np.zeros(self.k)
        if problem.attack.q == np.inf:
            self.full.append(self._one(radii, t=-1, h=0))
        elif problem.attack.q == 2:
            self._add_cone(self._one(nothing, t=-1, h=0), radii)
        else:
            self.linear += [self._each(radii, t=-1), self._each(-radii, t=-1)]
            self.linear.append(self._one(nothing, t=-1, h=0))
        if problem.signs is not None:
            # In the paper's LP, t outgrows the reach only by spending what is left of the ball.
            spent = problem.attack.radii.max() - radii if problem.is_papers_lp else nothing
            self.full.append(self._one(spent, t=1, h=problem.largest_reach))

    def _add_cone(self, head: tuple[Matrix, Array], factors: Array) -> None:
        """Require the row `head` to be at least the length of the variables times `factors`."""
        tail = self._each(factors)
        self.lorentz.append((self._stacked([head[0], tail[0]]), np.append(head[1], tail[1])))

    def _one(self, factors: Array, t: float, h: float) -> tuple[Matrix, Array]:
        """Build the single row h - factors·v - t·T, for the variables v and the reach T."""
        row = np.append(factors, [0, t])[None] * self.units
        return row if self.is_small else sparse.csr_array(row), np.array([h])

    def _each(self, factors: Array, t: float = 0) -> tuple[Matrix, Array]:
        """Build the row -factor·v - t·T for each variable v whose factor is not 0."""
        used = np.flatnonzero(factors)
        index = np.column_stack([used, np.full(len(used), self.k + 1)])
        values = np.column_stack([factors[used], np.full(len(used), t)]) * self.units[index]
        if self.is_small:
            rows = np.zeros((len(used), self.k + 2))
            np.put_along_axis(rows, index, values, axis=1)
            return rows, np.zeros(len(used))
        parts = values.ravel(), index.ravel(), 2 * np.arange(len(used) + 1)
        return sparse.csr_array(parts, shape=(len(used), self.k + 2)), np.zeros(len(used))

    def _stacked(self, blocks: list[Matrix]) -> Matrix:
        """Stack blocks of rows: densely for a small problem, and else sparsely."""
        if self.is_small:
            return np.vstack(cast(list[Array], blocks))
        return sparse.vstack(cast(list[sparse.csr_array], blocks), format="csr")

    @staticmethod
    def _normalised(G: Matrix, h: Array, together: bool) -> tuple[Matrix, Array]:
        """Scale each row of G and h to a largest factor of 1, or all `together` by one number."""
        if len(h) == 0:
            return G, h
        sizes = dense(cast(Matrix, cast(Matrix, abs(G)).max(axis=1))).ravel()
        sizes = np.full(len(h), sizes.max()) if together else sizes
        sizes[sizes == 0] = 1
        return cast(Matrix, G * (1 / sizes)[:, None]), h / sizes
