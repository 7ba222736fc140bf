"""A predictor-corrector interior-point method for a hinge sum under cone constraints.

General cone solvers factor a sparse system with an entry for every cell of the data. Here the
hinge slacks are eliminated first, which leaves one small dense system that BLAS forms quickly.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError

from riskbound.inputs import Array, Matrix, dense
from riskbound.solvers.cones import Lorentz, Orthant
from riskbound.solvers.newton import NewtonSystem

_MAX_STEPS = 150
_STEPS_WITHOUT_PROGRESS = 8


@dataclass(frozen=True, eq=False)
class ConeProgram:
    """Minimise Σ curvature·x²/2 + Σ costs·max(0, goals - A x) with h - G x in the cones.

    A row whose `stiffness` equals its cost, instead of 0, pays half the square of its hinge.
    The first `n_linear` rows of G are inequalities and `lorentz` lists the second-order cones.
    Rows other than `full_rows` touch at most one variable besides the last.
    """

    A: Matrix
    costs: Array
    stiffness: Array
    curvature: Array
    G: Matrix
    h: Array
    n_linear: int
    lorentz: list[slice]
    full_rows: Array
    goals: Array | float = 1.0


class Point(NamedTuple):
    """Variables, slacks and multipliers. The last two list margins, hinges, then rows of G."""

    x: Array
    s: Array
    z: Array


def minimise(program: ConeProgram, tol: float) -> Point:
    """Run the interior-point method until its error is at most `tol`, and return the best point.

    The caller judges that point, so a numerical breakdown or a lack of progress just ends the run.
    """
    method = _Method(program)
    best = point = method.start()
    least_error = np.inf
    idle = 0
    with suppress(FloatingPointError, LinAlgError), np.errstate(all="raise", under="ignore"):
        for _ in range(_MAX_STEPS):
            residuals = method.residuals(point)
            error = method.error(point, residuals)
            idle = 0 if error < 0.9 * least_error or error > 1e-4 else idle + 1
            if error < least_error:
                best = point
                least_error = error
            if error <= tol or idle >= _STEPS_WITHOUT_PROGRESS:
                break
            point = method.step(point, residuals)
    return best


class _Residuals(NamedTuple):
    """How far a point is from meeting each group of equality conditions."""

    dual: Array
    margin: Array
    cone: Array


class _Method:
    """The steps of the interior-point method on one cone program."""

    def __init__(self, program: ConeProgram) -> None:
        self.program = program
        self.n = n = len(program.costs)
        self.G = program.G
        self.G_transposed = program.G.T
        self.G_squared_transposed = (program.G * program.G).T
        self.last_column = dense(program.G[:, [-1]]).ravel()
        self.full_rows = dense(program.G[program.full_rows])
        self.shares = np.concatenate([program.costs, program.costs, np.ones(program.n_linear)])
        self.degree = self.shares.sum() + len(program.lorentz)
        self.parts = [slice(0, len(self.shares))]
        self.parts += [slice(2 * n + cone.start, 2 * n + cone.stop) for cone in program.lorentz]

    def start(self) -> Point:
        """Choose a first point, strictly inside the cones."""
        program = self.program
        n = self.n
        axis = np.zeros(len(program.h))
        axis[: program.n_linear] = 1
        axis[[cone.start for cone in program.lorentz]] = 1
        room = np.maximum(program.h, 1)
        force = np.sqrt(program.costs.sum())
        goals = np.broadcast_to(program.goals, n)
        s = np.concatenate([1 + np.maximum(-goals, 0), 1 + np.maximum(goals, 0), axis * room])
        half = (program.costs + program.stiffness) / 2
        z = np.concatenate([half, half, axis * force / room])
        return Point(np.zeros(program.A.shape[1]), s, z)

    def residuals(self, point: Point) -> _Residuals:
        """Compute how far a point is from meeting the equality conditions."""
        program = self.program
        n = self.n
        x, s, z = point
        return _Residuals(
            dual=program.curvature * x - z[:n] @ program.A + self.G_transposed @ z[2 * n :],
            margin=program.A @ x + s[n : 2 * n] - program.goals - s[:n],
            cone=self.G @ x + s[2 * n :] - program.h,
        )

    def error(self, point: Point, residuals: _Residuals) -> float:
        """Estimate the relative duality gap at a point, counting infeasibility too."""
        program = self.program
        n = self.n
        x, s, z = point
        hinges = s[n : 2 * n]
        objective = program.curvature @ x**2 / 2 + program.costs @ hinges
        objective += program.stiffness @ (hinges**2 / 2 - hinges)
        gap = s @ z + np.abs(residuals.dual) @ np.maximum(np.abs(x), 1e-2)
        gap += np.abs(residuals.cone) @ np.abs(z[2 * n :])
        # Only a penalty on weights that must reach a goal of 1 keeps the optimum from 0.
        is_positive = program.curvature.any() and np.ndim(program.goals) == 0
        return float(gap / (objective + (0 if is_positive else 1e-4)))

    def step(self, point: Point, residuals: _Residuals) -> Point:
        """Take one predictor-corrector step from a point."""
        program = self.program
        n = self.n
        x, s, z = point
        orthant = Orthant(s[self.parts[0]], z[self.parts[0]], self.shares)
        lorentz = [Lorentz(s[part], z[part]) for part in self.parts[1:]]
        cones: list[Orthant | Lorentz] = [orthant, *lorentz]
        give = s[: 2 * n] / z[: 2 * n]
        give[n:] /= 1 + give[n:] * program.stiffness
        weights = 1 / (give[:n] + give[n:])
        solve = self._system(weights, orthant, lorentz).solver()

        def weigh(v: Array) -> Array:
            """Multiply a change in the slacks of G's rows by their cones' scalings."""
            linear = orthant.diagonal[2 * n :] * v[: program.n_linear]
            curved = (
                cone.weigh(v[part]) for cone, part in zip(lorentz, program.lorentz, strict=True)
            )
            return np.concatenate([linear, *curved])

        def direction(target: Array) -> Point:
            """Solve the Newton system for the change of the point that meets this target."""
            push = target[:n] * give[:n] - target[n : 2 * n] * give[n:] - residuals.margin
            pull = self.G_transposed @ (target[2 * n :] + weigh(residuals.cone))
            dx = solve((weights * push) @ program.A - pull - residuals.dual)
            da = weights * (push - program.A @ dx)
            d_cone = -residuals.cone - self.G @ dx
            d_rows = (target[: 2 * n] + np.concatenate([-da, da])) * give
            dz = [da, program.stiffness * d_rows[n:] - da, target[2 * n :] - weigh(d_cone)]
            return Point(dx, np.concatenate([d_rows, d_cone]), np.concatenate(dz))

        def length(change: Point, caution: float) -> float:
            """Choose a step of at most 1 that goes at most `caution` of the way to a boundary."""
            pairs = zip(cones, self.parts, strict=True)
            worst = max(cone.overshoot(change.s[part], change.z[part]) for cone, part in pairs)
            return caution / max(worst, caution)

        guess = direction(-z)
        reach = length(guess, 1.0)
        shrinkage = (s + reach * guess.s) @ (z + reach * guess.z) / (s @ z)
        mu = max(shrinkage, 0.0) ** 3 * (s @ z) / self.degree
        pairs = zip(cones, self.parts, strict=True)
        change = direction(
            np.concatenate([cone.target(mu, guess.s[part], guess.z[part]) for cone, part in pairs])
        )
        reach = length(change, 0.99)
        return Point(x + reach * change.x, s + reach * change.s, z + reach * change.z)

    def _system(self, weights: Array, orthant: Orthant, lorentz: list[Lorentz]) -> NewtonSystem:
        """Build the Newton system for these weights of the rows and scalings of the cones."""
        program = self.program
        scales = np.concatenate([orthant.diagonal[2 * self.n :], *(c.diagonal for c in lorentz)])
        spikes = [self.full_rows * np.sqrt(scales[program.full_rows])[:, None]]
        scales[program.full_rows] = 0
        for cone, part in zip(lorentz, program.lorentz, strict=True):
            spike = np.zeros(len(scales))
            spike[part] = cone.spike
            spikes.append(self.G_transposed @ spike)
        border = self.G_transposed @ (scales * self.last_column)
        border[-1] = 0
        diagonal = program.curvature + self.G_squared_transposed @ scales
        return NewtonSystem(program.A, weights, np.vstack(spikes), diagonal, border)
