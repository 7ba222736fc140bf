"""Arrays in, a solution and its duality gap out. docs/architecture.md explains the methods."""

from riskbound.solvers.driver import solve, solve_along
from riskbound.solvers.hard_margin import NotSeparableError, solve_hard_margin
from riskbound.solvers.problem import HingeProblem, Solution, Start
from riskbound.solvers.simplex import WorkingSetLP

__all__ = [
    "HingeProblem",
    "NotSeparableError",
    "Solution",
    "Start",
    "WorkingSetLP",
    "solve",
    "solve_along",
    "solve_hard_margin",
]
