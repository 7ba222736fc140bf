"""The robust hinge problem, and the value of any primal or dual point on it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from riskbound.inputs import Array, Matrix
from riskbound.solvers.shrinkage import unexplained
from riskbound.threat import Ball, dual, norm

# The (w, b, t) of a similar problem's solution.
Start = tuple[Array, float, float] | None


@dataclass(frozen=True, eq=False)
class Solution:
    """A feasible point, its objective, and a proven floor under the optimum."""

    w: Array
    b: float
    t: float
    multipliers: Array
    objective: float
    floor: float
    rounding: float
    rounds: int = 1

    @property
    def gap(self) -> float:
        """Compute the duality gap: how far the objective may lie above the optimum."""
        return max(0.0, self.objective - self.floor)

    @property
    def start(self) -> Start:
        """Give (w, b, t), from which the solver of a similar problem can start."""
        return self.w, self.b, self.t

    def is_within(self, tol: float) -> bool:
        """Tell whether the duality gap is at most `tol` times the objective, up to rounding."""
        return self.gap <= tol * self.objective + self.rounding


@dataclass(frozen=True, eq=False)
class HingeProblem:
    """Minimise Σ cost·max(0, 1 - sign·(y (w·x + b) - t)) where t is at least the attack's reach.

    With a `radius`, ‖w‖_p may not exceed it; without one, ‖w‖²/2 joins the objective. Training
    has no `signs`. With them this is eq 71 of Oneto et al., where a larger t can pay, so t is
    also capped by the largest reach within the ball. The rows marked in `squared` pay half the
    square of their hinge instead, which eq 72 needs. A regression has `goals`, which take the place
    of the 1 in each row's hinge.
    """

    X: Matrix
    y: Array
    costs: Array
    attack: Ball
    fit_intercept: bool
    radius: float | None = None
    p: float = 2.0
    signs: Array | None = None
    squared: Array | None = None
    goals: Array | None = None

    @cached_property
    def sides(self) -> Array:
        """Give the factor of t in each row's hinge."""
        return np.ones(len(self.y)) if self.signs is None else self.signs

    @cached_property
    def is_squared(self) -> Array:
        """Mark the rows that pay half the square of their hinge."""
        return np.zeros(len(self.y), dtype=bool) if self.squared is None else self.squared

    @cached_property
    def targets(self) -> Array:
        """Give the sign that each row wants of w·x + b."""
        return np.asarray(self.y * self.sides)

    @property
    def is_l1_ball(self) -> bool:
        """Tell whether the weights are confined to an L1 ball."""
        return self.radius is not None and self.p == 1

    @property
    def attack_is_box(self) -> bool:
        """Tell whether the attack is in the L∞ norm, or moves nothing."""
        return self.attack.q == np.inf or not self.attack.is_active

    @property
    def is_papers_lp(self) -> bool:
        """Tell whether this is Oneto et al.'s linear program: an L1 ball and a box attack."""
        return self.is_l1_ball and self.attack_is_box

    @property
    def largest_reach(self) -> float:
        """Compute the most that the attack can lower a margin, for any weights in the ball."""
        assert self.radius is not None
        spreads = self.p == 2 and self.attack.q == np.inf
        return self.radius * float(norm(self.attack.radii, 2 if spreads else np.inf))

    def on_rows(self, index: Array, costs: Array) -> "HingeProblem":
        """Restrict the problem to the rows at `index`, which get these costs."""
        signs = None if self.signs is None else self.signs[index]
        goals = None if self.goals is None else self.goals[index]
        return replace(
            self, X=self.X[index], y=self.y[index], costs=costs, signs=signs, goals=goals
        )

    def margins(self, w: Array, b: float, t: float) -> Array:
        """Compute each row's robust margin, times its sign if the problem has signs.

        With goals, each is shifted so that its hinge still bends at 1.
        """
        margins: Array = self.targets * (self.X @ w + b) - self.sides * t
        return margins if self.goals is None else margins + (1 - self.goals)

    def pull(self, multipliers: Array) -> tuple[Array, float]:
        """Compute what the multipliers pay for each weight, and what they charge for t."""
        return (multipliers * self.targets) @ self.X, float(multipliers @ self.sides)

    def residual(self, multipliers: Array) -> Array:
        """Compute the multipliers' pull on each weight that the attack does not cancel."""
        u, s = self.pull(multipliers)
        if s < 0 and self.is_papers_lp:
            return np.asarray(np.copysign(np.abs(u) - s * self.attack.radii, u))
        return unexplained(u, max(s, 0.0) * self.attack.radii, self.attack.q, self.is_l1_ball)

    def balanced(self, multipliers: Array) -> Array:
        """Find dual-feasible multipliers near the given ones."""
        feasible: Array = np.clip(multipliers, 0, np.where(self.is_squared, np.inf, self.costs))
        if self.fit_intercept:
            up = self.targets > 0
            totals = feasible[up].sum(), feasible[~up].sum()
            if max(totals) > 0:
                feasible[up if totals[0] > totals[1] else ~up] *= min(totals) / max(totals)
        return feasible

    def judge(self, w: Array, b: float, t: float, multipliers: Array) -> Solution:
        """Make a primal and a dual point feasible, and evaluate them on every row and feature."""
        if self.radius is not None and (size := norm(w, self.p)) > self.radius:
            w = w * (self.radius / size)
        t = self._feasible_reach(w, t)
        hinges = np.maximum(0, 1 - self.margins(w, b, t))
        objective = self.costs @ np.where(self.is_squared, hinges**2 / 2, hinges)
        if self.radius is None:
            objective += w @ w / 2
        multipliers = self.balanced(multipliers)
        # A ball or a regression can fit perfectly, and no relative test passes at an optimum of 0.
        may_be_perfect = self.radius is not None or self.goals is not None
        rounding = 1e-11 * float(self.costs.sum()) if may_be_perfect else 0.0
        return Solution(w, b, t, multipliers, float(objective), self._floor(multipliers), rounding)

    def _feasible_reach(self, w: Array, t: float) -> float:
        """Give the feasible t nearest to this one, or without signs the attack's reach on `w`."""
        least = float(self.attack.reach(w))
        if self.signs is None:
            return least
        most = self.largest_reach
        if self.is_papers_lp:
            most += least - self.attack.radii.max() * norm(w, 1)
        return max(least, min(t, most))

    def _floor(self, multipliers: Array) -> float:
        """Compute the dual objective of feasible multipliers, a lower bound on the optimum."""
        residual = self.residual(multipliers)
        total = multipliers.sum() if self.goals is None else multipliers @ self.goals
        total -= (multipliers**2 / self.costs)[self.is_squared].sum() / 2
        if self.radius is None:
            return max(0.0, float(total - residual @ residual / 2))
        floor = total - self.radius * norm(residual, dual(self.p))
        if not self.is_papers_lp:
            floor += min(0.0, float(multipliers @ self.sides)) * self.largest_reach
        return max(0.0, float(floor))
