"""A class of robust linear models on given rows, and what its members score on random signs."""

from dataclasses import dataclass

import numpy as np

from riskbound.inputs import Array, Matrix
from riskbound.solvers import HingeProblem
from riskbound.threat import Ball, norm


@dataclass(frozen=True, eq=False)
class RampClass:
    """Planes with ‖w‖_p ≤ radius, judged by the ramp clip((1 - g)/2, 0, 1) of the robust margin g.

    A batch of planes is an array whose last axis holds w and then b.
    """

    X: Matrix
    y: Array
    attack: Ball
    radius: float
    p: float
    fit_intercept: bool

    def problem(self, signs: Array | None) -> HingeProblem:
        costs = np.ones(len(self.y))
        return HingeProblem(
            self.X, self.y, costs, self.attack, self.fit_intercept, self.radius, self.p, signs
        )

    def inside(self, planes: Array) -> Array:
        """The planes, shrunk where they leave the ball."""
        sizes = np.maximum(norm(planes[..., :-1], self.p), self.radius)
        return np.asarray(planes * (self.radius / sizes)[..., None])

    def margins(self, planes: Array) -> Array:
        flat = planes.reshape(-1, planes.shape[-1])
        w = flat[:, :-1]
        margins = self.y * (w @ self.X.T + flat[:, -1:]) - self.attack.reach(w)[:, None]
        return np.asarray(margins.reshape(*planes.shape[:-1], -1))

    def values(self, planes: Array, signs: Array, r: Array | None) -> Array:
        """Each draw's planes (draws, k, d + 1) scored at each local radius: (radii, draws, k)."""
        clipped = np.clip(self.margins(planes), -1, 1)
        return scores(clipped, signs[:, None, :], None if r is None else r[:, None, None]).reshape(
            -1, *planes.shape[:2]
        )

    def best(self, planes: Array, signs: Array, r: Array | None) -> tuple[Array, Array]:
        """For each local radius and draw, the best score and the plane that has it."""
        values = self.values(planes, signs, r)
        return values.max(axis=2), planes[np.arange(len(signs)), values.argmax(axis=2)]


def scores(clipped: Array, signs: Array, r: Array | None) -> Array:
    """The centred global score, or the local one with the loss scaled down as far as `r` needs."""
    if r is None:
        return np.asarray((signs * clipped).mean(axis=-1))
    losses = (1 - clipped) / 2
    return local_scores(2 * (signs * losses).mean(axis=-1), (losses**2).mean(axis=-1), r)


def local_scores(correlations: Array, mean_squares: Array, r: Array | float) -> Array:
    scales = np.sqrt(r / np.maximum(mean_squares, np.maximum(r, 1e-30)))
    return np.asarray(np.maximum(correlations, 0) * scales)
