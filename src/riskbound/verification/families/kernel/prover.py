"""Floors on a kernel expansion over boxes of moves, and their refinement by splitting.

Many boxes are bounded at once, since for a single one numpy's calls cost more than the arithmetic.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from riskbound.inputs import Array
from riskbound.threat import dual, norm
from riskbound.verification.families.kernel.bounds import Geometry, expand
from riskbound.verification.families.kernel.kernel_sum import KernelSum
from riskbound.verification.families.kernel.separable import least_values

_LARGEST_EIGENPROBLEM = 1500
_MOST_FEATURES_TO_SPLIT = 32
_MOST_BOXES = 100
# So many numbers still fit in the processor's cache.
_CELLS_AT_ONCE = 250_000


class Boxes(NamedTuple):
    """Boxes of moves from `low` to `high`, each of some `row` and with a `guess` at a low point."""

    row: Array
    low: Array
    high: Array
    guess: Array

    def at(self, chosen: Array | slice) -> "Boxes":
        """Keep the chosen boxes."""
        return Boxes(*(part[chosen] for part in self))


class Searched(NamedTuple):
    """Each row's verdict and most harmful move, and whether a larger budget may prove it."""

    is_proven: Array
    moves: Array
    is_undecided: Array


@dataclass(frozen=True, eq=False)
class RowProver:
    """The rows Z, whose moves lie in the attack's ball and in the boxes from `low` to `high`.

    Each row has its own of the `intercepts`, in place of the score's.
    """

    score: KernelSum
    geometry: Geometry
    Z: Array
    intercepts: Array
    low: Array
    high: Array

    def holds_termwise(self, guesses: Array) -> Array:
        """Try to prove each score positive without the costly step that lets curvatures cancel."""
        return self._bound(self._whole(guesses), jointly=False)[0] > 0

    def floors(self, guesses: Array) -> Array:
        """Give the best floor over each whole box, without splitting it."""
        return self._bound(self._whole(guesses), jointly=self._may_bound_jointly)[0]

    def _whole(self, guesses: Array) -> Boxes:
        """Give the whole box of each row."""
        return Boxes(np.arange(len(self.Z)), self.low, self.high, guesses)

    @property
    def _may_bound_jointly(self) -> bool:
        """Tell whether there is an eigenproblem, and of a size that can be solved."""
        return 0 < min(self.low.shape[1], len(self.score.weights)) <= _LARGEST_EIGENPROBLEM

    def search(self, rows: Array, guesses: Array, may_split: bool, effort: int) -> Searched:
        """Try to prove the scores of these rows positive, by splitting their boxes if `may_split`.

        A row leaves the search once it is fooled, or once its proof needs too many boxes.
        """
        if not (self._may_bound_jointly and len(rows)):
            nobody = np.zeros(len(rows), dtype=bool)
            return Searched(nobody, guesses, nobody)
        may_split &= self.low.shape[1] <= _MOST_FEATURES_TO_SPLIT
        budget = effort * _MOST_BOXES if may_split else 1
        moves = np.zeros(self.low.shape)
        moves[rows] = guesses
        is_fooled = np.zeros(len(self.Z), dtype=bool)
        n_boxes = np.ones(len(self.Z), dtype=int)
        boxes = self._whole(moves).at(rows)
        while len(boxes.row):
            floors, points = self._bound(boxes, jointly=True)
            boxes = boxes._replace(guess=points).at(~(floors > 0))
            if not len(boxes.row):
                break
            allowed = boxes.guess / np.maximum(1, norm(boxes.guess, self.geometry.q))[:, None]
            fools = self._scores(boxes.row, allowed) <= 0
            is_fooled[boxes.row[fools]] = True
            moves[boxes.row[fools]] = allowed[fools]
            boxes = self._halves(boxes)
            n_boxes += np.bincount(boxes.row, minlength=len(n_boxes))
            boxes = boxes.at((~is_fooled & (n_boxes <= budget))[boxes.row])
        is_undecided = ~is_fooled & (n_boxes > budget)
        # More effort helps only where boxes are split.
        may_gain = is_undecided & may_split
        return Searched(~(is_fooled | is_undecided)[rows], moves[rows], may_gain[rows])

    def _scores(self, rows: Array, moves: Array) -> Array:
        """Compute the scores of these rows after these moves."""
        moved = self.Z[rows] + moves @ self.geometry.push
        return np.asarray(replace(self.score, b=0.0)(moved) + self.intercepts[rows])

    def _halves(self, boxes: Boxes) -> Boxes:
        """Cut each box across its widest side, and keep the halves that meet the attack's ball."""
        widths = (boxes.high - boxes.low) ** 2 * self.geometry.longest
        is_cut = np.arange(widths.shape[1]) == widths.argmax(axis=1)[:, None]
        middle = (boxes.low + boxes.high) / 2
        low = np.concatenate([boxes.low, np.where(is_cut, middle, boxes.low)])
        high = np.concatenate([np.where(is_cut, middle, boxes.high), boxes.high])
        guess = np.clip(np.tile(boxes.guess, (2, 1)), low, high)
        halves = Boxes(np.tile(boxes.row, 2), low, high, guess)
        return halves.at(norm(np.clip(0, low, high), self.geometry.q) <= 1)

    def _bound(self, boxes: Boxes, jointly: bool) -> tuple[Array, Array]:
        """Give a floor over each box, and a low point in it."""
        size = max(1, _CELLS_AT_ONCE // max(1, self.score.vectors.size))
        starts = range(0, len(boxes.row), size)
        found = [self._bound_few(boxes.at(slice(i, i + size)), jointly) for i in starts]
        floors, points = map(np.concatenate, zip(*found, strict=True))
        return floors, points

    @np.errstate(over="ignore", invalid="ignore")
    def _bound_few(self, boxes: Boxes, jointly: bool) -> tuple[Array, Array]:
        """Do the work of `_bound` for as many boxes as are held at once."""
        geometry = self.geometry
        q = geometry.q
        row, low, high, guess = boxes
        centre = (low + high) / 2
        centre = np.where(norm(centre, q)[:, None] > 1, np.clip(0, low, high), centre)
        half = np.maximum(high - centre, centre - low)
        z = self.Z[row] + centre @ geometry.push
        directions = self._directions(z)
        swings = _applied(half, np.abs(directions))
        if q != np.inf:
            by_ball = norm(directions.mT, dual(q)) + np.abs(_applied(centre, directions))
            swings = np.minimum(swings, by_ball)
        by_box = np.sqrt(half**2 @ geometry.longest)
        length = np.minimum(by_box, geometry.length + norm(z - self.Z[row], 2))
        terms = expand(self.score, z, self.intercepts[row], lambda _: swings, length)
        is_finite = np.isfinite(np.vecdot(terms.curvatures, swings**2) + terms.sizes)
        is_quadratic = is_finite & ~(terms.by_intervals > 0)
        curvatures = np.where(is_quadratic[:, None], terms.curvatures, 0)

        # Split the quadratic into a convex part, replaced by a tangent, and a separable one.
        constant = terms.values - terms.rounding(geometry.precision)
        if jointly:
            least = _least_eigenvalues(directions * half[:, :, None], curvatures)
            diagonal = least[:, None] / np.where(half > 0, half, np.inf) ** 2
        else:
            constant += np.vecdot(np.minimum(curvatures, 0), swings**2)
            curvatures = np.maximum(curvatures, 0)
            diagonal = np.zeros(half.shape)
        bend = terms.bend[:, None]
        squares = diagonal + bend * np.where(bend > 0, geometry.shortest, geometry.longest)
        best = np.full(len(row), -np.inf)
        # The tangent is a floor only if it is taken at rest along each side of width 0.
        touch = np.clip(guess, low, high) - centre
        gradient = terms.gradients @ geometry.push.T
        for step in (0.5, 0.4, 0.3, 0.2) if jointly else (0.0,):
            pulls = curvatures * _applied(touch, directions)
            tangent = _applied(pulls, directions.mT) - diagonal * touch
            floor, point = least_values(gradient + 2 * tangent, squares, centre, low, high, q)
            best = np.fmax(best, constant - np.vecdot(tangent, touch) + floor)
            if np.all(best > 0):
                break
            touch = touch + step * (point - centre - touch)
        floors = np.where(is_quadratic, best, terms.by_intervals)
        return floors, np.where(is_quadratic[:, None], point, centre)

    def _directions(self, z: Array) -> Array:
        """Give, for each point, a matrix with a row for each moving feature and a column a term."""
        is_rbf = self.score.kernel.degree is None
        push = self.geometry.push
        if isinstance(push, np.ndarray):
            by_feature = np.ascontiguousarray(self.score.vectors.T)
            return np.asarray(push @ (by_feature - is_rbf * z[:, :, None]))
        offsets = self.score.vectors.T[:, None, :] - is_rbf * z.T[:, :, None]
        n_features, n_points, n_terms = offsets.shape
        pushed = push @ offsets.reshape(n_features, -1)
        return np.asarray(pushed).reshape(-1, n_points, n_terms).transpose(1, 0, 2)


def _applied(vectors: Array, matrices: Array) -> Array:
    """Multiply each row vector by its own matrix."""
    return np.asarray((vectors[:, None, :] @ matrices)[:, 0])


def _least_eigenvalues(directions: Array, weights: Array) -> Array:
    """Bound the least eigenvalue of each directions diag(weights) directionsᵀ from below.

    It works on the smaller side of `directions`.
    """
    _, width, n_terms = directions.shape
    factors = np.asarray(np.linalg.qr(directions, mode="r")) if n_terms < width else directions
    least = np.linalg.eigvalsh((factors * weights[:, None, :]) @ factors.mT)[:, 0]
    least -= 1e-12 * np.vecdot(np.abs(weights), np.einsum("bij,bij->bj", factors, factors))
    return np.asarray(np.minimum(least, 0) if n_terms < width else least)
