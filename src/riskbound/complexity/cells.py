"""Every robust error pattern of halfspaces, by cutting the space of planes into cells.

With the attack's reach t as one more coordinate, each row's margin is linear in (w, b, t), and a
pattern is a convex cone. docs/theory/vc.md shows which cones hold a real plane.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from riskbound.complexity.directions import norm_directions
from riskbound.complexity.reach import UndecidedError, least_reach
from riskbound.inputs import Array
from riskbound.threat import Ball, dual

# Rows and rays have length 1. A product below the first is a tie, and one above the second is none.
_TIE = 1e-13
_CLEAR = 1e-11
# Rows that differ by less, or radii below it, would give products that pass for ties.
_FINEST_DETAIL = 1e-5
_MOST_PAIR_CELLS = 50_000_000
# Work is counted, so that results repeat. These are its prices, in seconds of a typical core.
_COST_OF_STEP = 1e-4
_COST_OF_CONE_PROGRAM = 1e-3
_COST_OF_ENTRY = 5e-9


class OutOfBudgetError(Exception):
    """The enumeration needs more work or memory than it may take."""


@dataclass(frozen=True, eq=False)
class _Cell:
    """The cone spanned by `rays`, less its faces on the `strict` ones among its `walls`."""

    rays: Array
    walls: list[int]
    strict: list[int]
    point: Array | None


class Arrangement:
    """The cells into which the rows' margins cut the space of planes.

    The enumeration may do about as much work as a typical core does in `seconds`.
    """

    def __init__(
        self, X: Array, y: Array, attack: Ball, fit_intercept: bool, seconds: float
    ) -> None:
        self.budget = seconds
        self.n, self.d = X.shape
        self.attack = attack
        rows = np.c_[X, np.ones(self.n)] * y[:, None] if fit_intercept else X * y[:, None]
        rows = np.c_[rows, -np.ones(self.n)] if attack.is_active else rows
        if attack.is_active:
            # One more wall keeps t from being negative.
            rows = np.vstack([rows, -np.eye(1, rows.shape[1], rows.shape[1] - 1)])
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        self.rows = rows / np.where(lengths > 0, lengths, 1)
        self.basis = self._independent_rows()
        self._require_clear_detail()
        self.axes = np.linalg.pinv(self.rows[self.basis]).T
        # If some w moves no score, it can add any reach for free.
        visible = (self.axes * self.rows[self.basis]).sum(axis=0)[: self.d]
        self.has_spare_dimension = bool(np.any((visible < 1 - 1e-9) & (attack.radii > 0)))

    def patterns(self) -> Iterator[Array]:
        """Yield each pattern of a plane other than 0, as a row of booleans that mark the errors."""
        for cell in self._orthants():
            stack = [cell]
            while stack:
                cell = stack.pop()
                self._spend(_COST_OF_STEP + _COST_OF_ENTRY * len(cell.rays) * self.rows.size)
                products = _decided(cell.rays @ self.rows.T)
                right = products.max(axis=0) > _TIE
                if (row := self._cutting_row(cell, products, right)) is not None:
                    stack += self._halves(cell, products, row)
                elif self._holds_a_plane(cell, products):
                    yield ~right[: self.n]

    def _spend(self, cost: float) -> None:
        """Charge the budget for some work, and raise `OutOfBudgetError` if it cannot pay."""
        self.budget -= cost
        if self.budget < 0:
            raise OutOfBudgetError

    def _independent_rows(self) -> list[int]:
        """Choose linearly independent walls that span all the others, that of t first."""
        others = self.rows[: self.n, :-1] if self.attack.is_active else self.rows
        _, triangle, order = linalg.qr(others.T, mode="economic", pivoting=True)
        rank = int(np.sum(np.abs(np.diag(triangle)) > _TIE))
        return ([self.n] if self.attack.is_active else []) + [int(row) for row in order[:rank]]

    def _require_clear_detail(self) -> None:
        """Raise `UndecidedError` if rows or radii are so close that rounding could hide a cell."""
        spacings = np.diff(np.sort(np.abs(self.rows), axis=0), axis=0)
        is_crowded = ((spacings > _TIE) & (spacings < _FINEST_DETAIL**2)).any()
        radii = self.attack.radii[self.attack.radii > 0]
        sizes = np.append(linalg.svdvals(self.rows[self.basis]), radii / radii.max(initial=1))
        if is_crowded or sizes.min(initial=1) < _FINEST_DETAIL:
            raise UndecidedError

    def _orthants(self) -> Iterator[_Cell]:
        """Yield the cells that the independent rows alone cut out.

        Independent rows can take any signs, so only the attack can rule some out.
        """
        first = [-1.0] if self.attack.is_active else []
        stack: list[tuple[list[float], Array | None]] = [(first, None)]
        while stack:
            self._spend(_COST_OF_STEP)
            sides, point = stack.pop()
            walls = self.basis[: len(sides)]
            normals = self.rows[walls] * np.array(sides)[:, None]
            if self.attack.is_active and (point := self._affordable(normals, [point])) is None:
                continue
            if len(sides) < len(self.basis):
                stack += [([*sides, side], point) for side in (1.0, -1.0)]
            elif sides:
                strict = [wall for wall, side in zip(walls, sides, strict=True) if side > 0]
                yield _Cell(_unit(self.axes * np.array(sides)[:, None]), walls, strict, point)

    def _cutting_row(self, cell: _Cell, products: Array, right: Array) -> int | None:
        """Find a row on which the cell's planes disagree, if there is one."""
        crossing = right & (products < -_TIE).any(axis=0)
        if crossing.any():
            return int(crossing.argmax())
        # A row that only touches the cell is still an error on the face that it touches.
        touching = np.abs(products) <= _TIE
        rows = np.flatnonzero(right & touching.any(axis=0))
        survives = (touching[:, rows].T @ (products[:, cell.strict] > _TIE)).all(axis=1)
        return int(rows[survives][0]) if survives.any() else None

    def _halves(self, cell: _Cell, products: Array, row: int) -> list[_Cell]:
        """Cut a cell along a row's wall, and keep the halves that can afford the attack."""
        heights = products[:, row]
        above = np.flatnonzero(heights > _TIE)
        below = np.flatnonzero(heights < -_TIE)
        on_walls = np.abs(products[:, cell.walls]) <= _TIE
        n_entries = len(above) * len(below) * max(on_walls.shape)
        if n_entries > _MOST_PAIR_CELLS:
            raise OutOfBudgetError
        self._spend(_COST_OF_STEP + _COST_OF_ENTRY * n_entries)
        # Two rays span an edge when no third lies on all the walls that they share.
        i = np.repeat(above, len(below))
        j = np.tile(below, len(above))
        shared = (on_walls[i] & on_walls[j]).astype(np.float32)
        is_edge = (shared @ ~on_walls.T == 0).sum(axis=1) == 2
        i, j = i[is_edge], j[is_edge]
        cuts = _unit(heights[i, None] * cell.rays[j] - heights[j, None] * cell.rays[i])

        halves = []
        walls = [*cell.walls, row]
        for kept, strict in (
            (heights >= -_TIE, [*cell.strict, row]),
            (heights <= _TIE, cell.strict),
        ):
            rays = np.vstack([cell.rays[kept], cuts])
            point = None
            if self.attack.is_active:
                if not self.has_spare_dimension and np.all(self._surplus(rays) > _TIE):
                    continue
                normals = self.rows[walls] * np.where(np.isin(walls, strict), 1, -1)[:, None]
                point = self._affordable(normals, [cell.point, rays.sum(axis=0), *rays])
                if point is None:
                    continue
            halves.append(_Cell(rays, walls, strict, point))
        return halves

    def _surplus(self, points: Array) -> Array:
        """Compute how far t exceeds the true reach at each point."""
        return np.asarray(points[:, -1] - self.attack.reach(points[:, : self.d]))

    def _affordable(self, normals: Array, guesses: list[Array | None]) -> Array | None:
        """Find a point of the closed cone at which t exceeds the true reach, if there is one.

        It tries the `guesses` before it solves a cone program.
        """
        points = np.array([guess for guess in guesses if guess is not None]).reshape(
            -1, normals.shape[1]
        )
        works = (self._surplus(points) > _FINEST_DETAIL) & (points @ normals.T >= -_CLEAR).all(
            axis=1
        )
        if works.any():
            return np.asarray(points[works.argmax()])
        self._spend(_COST_OF_CONE_PROGRAM * (1 + normals.size / 500))
        return least_reach(normals, self.attack)

    def _holds_a_plane(self, cell: _Cell, products: Array) -> bool:
        """Tell whether a cell that can afford the attack holds a point where t is the true reach.

        It does if t is also at most the true reach somewhere, and so equal to it in between.
        """
        if not self.attack.is_active or self.has_spare_dimension:
            return True
        surplus = _decided(self._surplus(cell.rays))
        if np.any(surplus < -_TIE):
            return True
        # Only a tie is left: rays on one flat piece of the surface where t is the reach.
        tied = surplus <= _TIE
        pulls = cell.rays[tied, : self.d] * self.attack.radii
        power = dual(self.attack.q)
        if power != 2 and (known := norm_directions(self.d, power)) is not None:
            pieces = known[0]
        else:
            pieces = _unit(pulls) if power == 2 else np.sign(pulls + 1e-3 * pulls.sum(axis=0))
        on_piece = np.abs(pieces @ pulls.T - cell.rays[tied, -1]) <= _CLEAR
        stays_strict = on_piece @ (products[tied][:, cell.strict] > _TIE)
        return bool(np.any(stays_strict.all(axis=1) & on_piece.any(axis=1)))


def _decided(values: Array) -> Array:
    """Return the values, unless one is too small to tell from a tie: `UndecidedError`."""
    sizes = np.abs(values)
    if np.any((sizes > _TIE) & (sizes < _CLEAR)):
        raise UndecidedError
    return values


def _unit(vectors: Array) -> Array:
    """Scale each row to length 1."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300))
