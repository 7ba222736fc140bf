"""Prepare a hinge problem and hand it to the solver that suits it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
from scipy import sparse

from riskbound.inputs import Array, Matrix, take_columns
from riskbound.solvers.problem import HingeProblem, Solution, Start
from riskbound.solvers.simplex import WorkingSetLP
from riskbound.solvers.working_set import solve_on_working_sets
from riskbound.threat import Ball, ranges

_MOST_SIMPLEX_ROWS = 20_000
_CELLS_OF_A_LARGE_PROBLEM = 100_000


def solve(problem: HingeProblem, tol: float, max_rounds: int, start: Start = None) -> Solution:
    """Solve a hinge problem to a relative duality gap of `tol`, in at most `max_rounds` rounds."""
    useful = _useful_features(problem)
    X = cast(Matrix, take_columns(problem.X, useful))
    # A free intercept absorbs any shift, and a large offset would cost the solvers their digits.
    centre = np.zeros(len(useful))
    if problem.fit_intercept and not sparse.issparse(X):
        means = X.mean(axis=0)
        # Coordinate ascent is slowed by small ones too.
        is_for_ascent = problem.p == 2 and X.size > _CELLS_OF_A_LARGE_PROBLEM
        centre = means if is_for_ascent else np.where(np.abs(means) > ranges(X), means, 0)
        X -= centre
    reduced = replace(problem, X=X, attack=Ball(problem.attack.radii[useful], problem.attack.q))
    if start is not None:
        start = start[0][useful], start[1] + float(start[0][useful] @ centre), start[2]
    solution = _solve_reduced(reduced, tol, max_rounds, start)
    w = np.zeros(problem.X.shape[1])
    w[useful] = solution.w
    return replace(solution, w=w, b=solution.b - float(solution.w @ centre))


def solve_along(
    problems: Sequence[HingeProblem], draws: Array, tol: float, max_rounds: int
) -> Iterator[list[Solution]]:
    """Solve problems that differ only in their radius and attack size, for each draw of signs."""
    program = None
    X = problems[0].X
    if all(map(_suits_simplex, problems)):
        # The simplex method reads whole columns.
        X = X if sparse.issparse(X) else np.asfortranarray(X)
        program = WorkingSetLP(problems[0])
    for signs in draws:
        solutions: list[Solution] = []
        # A large attack leaves few weights, so each solve adds a few to those of the last.
        for unsigned in reversed(problems):
            problem = replace(unsigned, X=X, signs=signs)
            solution = None if program is None else program.solve(problem, max_rounds)
            if solution is None or not solution.is_within(tol):
                solution = solve(
                    problem, tol, max_rounds, solutions[-1].start if solutions else None
                )
            solutions.append(solution)
        if program is not None:
            program.forget()
        yield solutions[::-1]


def _suits_simplex(problem: HingeProblem) -> bool:
    """Tell whether this is the paper's linear program, with few enough rows for pivoting."""
    has_plain_hinges = problem.squared is None and problem.goals is None
    return problem.is_papers_lp and has_plain_hinges and len(problem.y) <= _MOST_SIMPLEX_ROWS


def _solve_reduced(problem: HingeProblem, tol: float, max_rounds: int, start: Start) -> Solution:
    """Solve by the simplex method where it suits, and by working sets where it does not succeed."""
    if not _suits_simplex(problem):
        guess = start and problem.judge(*start, problem.costs * (problem.margins(*start) < 1))
        return solve_on_working_sets(problem, tol, max_rounds, guess)
    vertex = WorkingSetLP(problem, start).solve(problem, max_rounds)
    if vertex.is_within(tol) or vertex.rounds == max_rounds:
        return vertex
    # The basis outgrew the method, or features of very different sizes defeated its tolerances.
    return min(vertex, solve_on_working_sets(problem, tol, max_rounds, vertex), key=lambda s: s.gap)


def _useful_features(problem: HingeProblem) -> Array:
    """List the features to solve for, without those that are 0 in every row.

    Such a feature can only add to the attack's reach.
    """
    useful = np.asarray(cast(Matrix, problem.X != 0).sum(axis=0)).ravel() > 0
    # Eq 71 can gain from reach alone, so the widest radius stays.
    useful[np.argmax(problem.attack.radii)] = True
    if problem.signs is not None and not problem.is_l1_ball:
        useful[:] = True
    return np.flatnonzero(useful)
