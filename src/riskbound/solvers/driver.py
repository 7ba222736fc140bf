"""Prepare a hinge problem and hand it to the solver that suits it."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from riskbound.inputs import Array
from riskbound.solvers.problem import HingeProblem, Solution
from riskbound.solvers.simplex import WorkingSetLP
from riskbound.solvers.working_set import solve_on_working_sets
from riskbound.threat import Attack, ranges


def solve(
    problem: HingeProblem, tol: float, max_rounds: int, start: tuple[Array, float] | None = None
) -> Solution:
    """Solve to a relative duality gap of `tol`. `start` is a guess at (w, b)."""
    useful = _useful_features(problem)
    X = problem.X[:, useful]
    # A free intercept absorbs any shift, and a large offset would cost the solvers their digits.
    centre = np.zeros(len(useful))
    if problem.fit_intercept and not sparse.issparse(X):
        means = X.mean(axis=0)
        centre = np.where(np.abs(means) > ranges(X), means, 0)
        X -= centre
    reduced = replace(problem, X=X, attack=Attack(problem.attack.radii[useful], problem.attack.q))
    guess = None
    if start is not None:
        w, b = start[0][useful], start[1] + float(start[0][useful] @ centre)
        violated = reduced.margins(w, b, reduced.attack.reach(w)) < 1
        guess = reduced.judge(w, b, 0.0, problem.costs * violated)

    solution = _solve_reduced(reduced, tol, max_rounds, guess)
    w = np.zeros(problem.X.shape[1])
    w[useful] = solution.w
    return replace(solution, w=w, b=solution.b - float(solution.w @ centre))


def _solve_reduced(
    problem: HingeProblem, tol: float, max_rounds: int, guess: Solution | None
) -> Solution:
    if not problem.is_papers_lp:
        return solve_on_working_sets(problem, tol, max_rounds, guess)
    vertex = WorkingSetLP(problem).solve(problem, tol, max_rounds, guess)
    if vertex.is_within(tol):
        return vertex
    # Features of very different sizes can defeat the simplex method's fixed tolerances.
    return min(vertex, solve_on_working_sets(problem, tol, max_rounds, vertex), key=lambda s: s.gap)


def _useful_features(problem: HingeProblem) -> Array:
    """All but the features that are 0 in every row, which can only add to the attack's reach."""
    useful = np.asarray((problem.X != 0).sum(axis=0)).ravel() > 0
    # Eq 71 can gain from reach alone, so the widest radius stays.
    useful[np.argmax(problem.attack.radii)] = True
    if problem.signs is not None and not problem.is_l1_ball:
        useful[:] = True
    return np.flatnonzero(useful)
