"""One draw's supremum as a mixed-integer program, for small problems."""

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from riskbound.bounds.contraction import largest_reach
from riskbound.complexity.directions import norm_directions
from riskbound.complexity.ramp_class import RampClass
from riskbound.inputs import Array, dense
from riskbound.threat import dual, norm

_MOST_ROWS = 40
_MOST_FEATURES = 6
# The solver's tolerances are relative to the constants that switch constraints off.
_LARGEST_CONSTANT = 1e5
_SOLVER_SLACK = 1e-6
# Work is counted, so that results repeat. These are its prices for each binary variable, in seconds
# of a typical core.
_COST_OF_ROOT = 1e-2
_COST_OF_NODE = 5e-5
_MOST_NODES = 10**9


class Supremum:
    """Maximises the mean of c, with c ≤ 1 and either c ≤ sign·g or c ≤ -1 in each row.

    The variables are w/radius, b, the reach t, c, a switch for each row, and one for each
    direction in which t may be attained. Polygons around an L2 ball only widen the class.
    """

    def __init__(self, models: RampClass, ball: Array, faces: Array, stretch: float) -> None:
        X = dense(models.X)
        n, d = models.X.shape
        self.models = models
        self.n = n
        self.d = d
        self.centre = (X.max(axis=0) + X.min(axis=0)) / 2 * models.fit_intercept
        self.rows = (X - self.centre) * models.radius
        self.ball = ball
        self.faces = faces * models.attack.radii * models.radius
        self.stretch = stretch
        self.most_t = models.radius * largest_reach(models.attack, models.p)
        lengths = norm(self.rows, dual(models.p))
        # Beyond this intercept every margin is already clipped.
        self.most_b = (lengths.max() + self.most_t + 1) * models.fit_intercept
        self.big = lengths + self.most_t + self.most_b

    @classmethod
    def of(cls, models: RampClass) -> "Supremum | None":
        """Set up the program for a class of models, or return None if the problem is not small."""
        n, d = models.X.shape
        if n > _MOST_ROWS or d > _MOST_FEATURES:
            return None
        ball = norm_directions(d, models.p)
        reach = norm_directions(d, dual(models.attack.q))
        reach = reach if models.attack.is_active else (np.zeros((1, d)), 1.0)
        if ball is None or reach is None:
            return None
        program = cls(models, ball[0], *reach)
        return program if program.big.max() <= _LARGEST_CONSTANT else None

    def solve(self, signs: Array, seconds: float) -> tuple[float, Array, float]:
        """Bound one draw's supremum in `seconds` of counted work. Give the bound, plane and cost.

        The bound is the solver's dual one, which holds wherever it stopped.
        """
        n = self.n
        d = self.d
        k = len(self.faces)
        w = slice(0, d)
        b = d
        t = d + 1
        c = slice(d + 2, d + 2 + n)
        off = slice(c.stop, c.stop + n)
        face = slice(c.stop + n, c.stop + n + k)
        constraints = []

        def at_most(limit: Array | float, count: int, *parts: tuple[slice | int, object]) -> None:
            """Add `count` constraints that cap the sum of factors times variables at `limit`."""
            matrix = np.zeros((count, face.stop))
            for variables, factors in parts:
                matrix[:, variables] = factors
            constraints.append(LinearConstraint(matrix, ub=limit))

        targets = signs * self.models.y
        most_t = self.most_t
        margin = (w, -targets[:, None] * self.rows), (b, -targets), (t, signs)
        at_most(0, n, *margin, (c, np.eye(n)), (off, -np.diag(self.big)))
        at_most(1, n, (c, np.eye(n)), (off, 2 * np.eye(n)))
        at_most(1, len(self.ball), (w, self.ball))
        at_most(0, k, (w, self.faces), (t, -1))
        room = (1 + self.stretch) * most_t
        at_most(room, k, (w, -self.stretch * self.faces), (t, 1), (face, room * np.eye(k)))
        at_most(-1, 1, (face, -1))

        low = np.r_[-np.ones(d), -self.most_b, 0, -np.ones(n), np.zeros(n + k)]
        high = np.r_[np.ones(d), self.most_b, most_t, np.ones(2 * n + k)]
        costs = np.zeros(face.stop)
        costs[c] = -1
        node_cost = _COST_OF_NODE * (n + k)
        most_nodes = int(np.clip(seconds / node_cost, 1, _MOST_NODES))
        result = milp(
            costs,
            integrality=np.arange(face.stop) >= off.start,
            bounds=Bounds(low, high),
            constraints=constraints,
            options={"node_limit": most_nodes, "mip_rel_gap": 0},
        )
        n_nodes = most_nodes if result.mip_node_count is None else result.mip_node_count
        cost = _COST_OF_ROOT * (n + k) + node_cost * n_nodes
        if result.x is None or result.mip_dual_bound is None:
            return 1.0, np.zeros(d + 1), cost
        weights = result.x[w] * self.models.radius
        plane = self.models.inside(np.append(weights, result.x[b] - weights @ self.centre))
        return min(1.0, _SOLVER_SLACK - result.mip_dual_bound / n), plane, cost
