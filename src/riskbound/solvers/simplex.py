"""Eqs 65 and 71 of Oneto et al. by the simplex method, on a growing set of features.

HiGHS solves the dual, whose constraints are the features:

    maximise Σ a - radius·λ  over  0 ≤ a ≤ costs,  with  ±u_j - eps_j·s ≤ λ  for each feature j,

where u = Σ a·sign·y·x and s = Σ a·sign. Few constraints bind, so they are added as they are
violated, and each solve starts from the basis of the last.
"""

from dataclasses import replace

import highspy
import numpy as np
from scipy import sparse

from riskbound.inputs import Array
from riskbound.solvers.problem import HingeProblem, Solution

_BATCH = 30
_FIXED_ROWS = 2


class WorkingSetLP:
    """One data set and one draw of signs, solved for any number of radii and attack sizes."""

    def __init__(self, problem: HingeProblem) -> None:
        self._n = n = len(problem.y)
        self._features = np.zeros(0, dtype=int)
        self._directions = np.zeros(0)
        self._radii = problem.attack.radii
        # HiGHS's tolerances are absolute, so it sees costs and features of size about 1.
        self._cost_unit = float(problem.costs.mean())
        self._feature_unit = float(max(problem.X.max(), -problem.X.min())) or 1.0
        self._highs = highs = highspy.Highs()  # type: ignore[no-untyped-call]
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("presolve", "off")
        highs.setOptionValue("primal_feasibility_tolerance", 1e-9)
        highs.setOptionValue("dual_feasibility_tolerance", 1e-9)
        upper = np.append(problem.costs / self._cost_unit, [np.inf, np.inf])
        highs.addVars(n + 2, np.append(np.zeros(n + 1), -np.inf), upper)
        highs.changeColsCost(n, np.arange(n, dtype=np.int32), -np.ones(n))
        balance = np.append(problem.targets * problem.fit_intercept, [0, 0])
        self._add_rows(np.stack([balance, np.append(problem.sides, [0, -1])]), lower=0.0)

    def solve(
        self, problem: HingeProblem, tol: float, max_rounds: int, start: Solution | None = None
    ) -> Solution:
        """`problem` may differ from the first one in its radius and its attack's radii alone."""
        assert problem.radius is not None
        self._highs.changeColCost(self._n, problem.radius * self._feature_unit)
        self._set_radii(problem.attack.radii)
        if start is not None:
            support = np.flatnonzero(start.w)
            self._add_features(problem, support, np.sign(start.w[support]))
        for rounds in range(1, max_rounds + 1):  # noqa: B007
            # A failure shows in the gap, which is computed from the data and not by HiGHS.
            self._highs.run()
            solution, price = self._read(problem)
            if solution.is_within(tol) or not self._grow(problem, solution, price):
                break
        return replace(solution, rounds=rounds)

    def _read(self, problem: HingeProblem) -> tuple[Solution, float]:
        result = self._highs.getSolution()
        values, duals = np.array(result.col_value), -np.array(result.row_dual)
        sizes = np.maximum(duals[_FIXED_ROWS:], 0) / self._feature_unit
        w = np.bincount(self._features, sizes * self._directions, problem.X.shape[1]).astype(float)
        t = float(sizes @ self._radii[self._features])
        b = float(duals[0]) if problem.fit_intercept else 0.0
        solution = problem.judge(w, b, t, values[: self._n] * self._cost_unit)
        return solution, values[self._n] * self._cost_unit * self._feature_unit

    def _grow(self, problem: HingeProblem, solution: Solution, price: float) -> bool:
        u, s = problem.pull(solution.multipliers)
        violations = np.stack([u, -u]) - s * self._radii - price
        violations[(self._directions < 0).astype(int), self._features] = 0
        worst = np.argsort(-violations, axis=None)[: max(_BATCH, len(self._features) // 4)]
        negative, features = np.divmod(worst[violations.flat[worst] > 0], len(u))
        self._add_features(problem, features, 1.0 - 2 * negative)
        return len(features) > 0

    def _add_features(self, problem: HingeProblem, features: Array, directions: Array) -> None:
        pulls = sparse.csr_array(problem.X[:, features].T * problem.targets) * directions[:, None]
        prices = np.column_stack(
            [np.full(len(features), -self._feature_unit), -self._radii[features]]
        )
        self._add_rows(sparse.hstack([pulls, prices]) / self._feature_unit, lower=-np.inf)
        self._features = np.append(self._features, features)
        self._directions = np.append(self._directions, directions)

    def _add_rows(self, matrix: object, lower: float) -> None:
        rows = sparse.csr_array(matrix)
        count = rows.shape[0]
        limits = np.full(count, lower), np.zeros(count)
        self._highs.addRows(count, *limits, rows.nnz, rows.indptr, rows.indices, rows.data)

    def _set_radii(self, radii: Array) -> None:
        for row in np.flatnonzero((radii != self._radii)[self._features]).tolist():
            value = -radii[self._features[row]] / self._feature_unit
            self._highs.changeCoeff(_FIXED_ROWS + row, self._n + 1, value)
        self._radii = radii
