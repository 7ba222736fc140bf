"""Quadratic lower bounds on a kernel expansion, and their refinement by splitting.

Near a point z, the score has the sign of Σ a_k ψ(t_k) + b·(a function of the move's length), where
each t_k is linear in the move. docs/theory/worst-case.md derives the bounds.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np
from scipy import linalg, sparse

from riskbound.inputs import Array, Matrix, dense
from riskbound.threat import dual, norm
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.kernel.kernel_sum import KernelSum
from riskbound.verification.families.kernel.kernels import squared_distances
from riskbound.verification.families.kernel.separable import least_value

_LARGEST_EIGENPROBLEM = 1500
_MOST_FEATURES_TO_SPLIT = 32
_MOST_BOXES = 100


@dataclass(frozen=True, eq=False)
class Geometry:
    """A move e, in radii of the `moving` features, shifts the kernel's input by e `push`.

    Σ `shortest`·e² ≤ ‖e push‖² ≤ Σ `longest`·e², and no allowed move goes further than `length`.
    """

    moving: Array
    push: Matrix
    shortest: Array
    longest: Array
    length: float
    q: float
    precision: float

    @classmethod
    def of(cls, attacked: AttackedRows) -> "Geometry":
        """Measure how the attack on these rows can move the kernel's input."""
        jacobian = sparse.csr_array(attacked.jacobian)
        q = attacked.threat.q
        moving = np.flatnonzero(abs(jacobian).sum(axis=1) * attacked.threat.radii)
        push = (jacobian[moving] * attacked.threat.radii[moving, None]).tocsr()
        shortest = longest = squares = (push * push).sum(axis=1)
        if (push != 0).sum(axis=0).max() > 1:
            push = dense(push)
            shortest = 0 * squares
            longest = np.full(len(moving), linalg.norm(push, 2) ** 2)
        most = {1: squares.max(initial=0), 2: longest.max(initial=0), np.inf: longest.sum()}[q]
        length = min(np.sqrt(most), np.sqrt(squares).sum())
        return cls(moving, push, shortest, longest, float(length), q, attacked.coarsest)


@dataclass(frozen=True, eq=False)
class Terms:
    """For each row: something with the score's sign is at least

        values + gradients·shift + Σ_k curvatures_k τ_k² + bend ‖shift‖²

    where τ_k, the shift's product with vector k's direction, is at most `swings` in size.
    """

    values: Array
    gradients: Array
    curvatures: Array
    swings: Array
    bend: float
    by_intervals: Array
    sizes: Array

    def rounding(self, precision: float) -> Array:
        """Bound how far rounding at this precision can move each row's terms."""
        return np.asarray(rounding_share(precision) * self.sizes)


def rounding_share(precision: float) -> float:
    """Bound the share of a term's size that rounding at this precision can take off it."""
    return 1e-10 + 100 * precision


def expand(score: KernelSum, Z: Array, swings_of: Callable[[Array], Array], length: float) -> Terms:
    """Bound the score from below by a quadratic around each row of Z.

    `swings_of` maps the directions' lengths to swings, and no shift is longer than `length`.
    """
    kernel = score.kernel
    vectors = score.vectors
    a = score.weights
    gamma = kernel.gamma
    if kernel.degree is None:
        distances = np.sqrt(squared_distances(Z, vectors, gamma))
        terms = a * np.exp(-gamma * distances**2)
        swings = swings_of(distances)
        reach = 2 * gamma * swings
        curvatures = 4 * gamma**2 * terms * _exp_remainder(np.where(a > 0, -reach, reach))
        gradients = 2 * gamma * (terms @ vectors - terms.sum(axis=1)[:, None] * Z)
        spread = gamma * length**2
        bend = score.b * gamma * (1 if score.b >= 0 else 1 + spread * _exp_remainder(spread))
        extremes = np.exp(-gamma * np.maximum(distances + np.sign(a) * length, 0) ** 2)
        sizes = (np.abs(terms) * np.exp(reach)).sum(axis=1) + abs(score.b) + abs(bend) * length**2
        by_intervals = extremes @ a + score.b - 1e-5 * (extremes @ np.abs(a) + abs(score.b))
    else:
        p = kernel.degree
        inner = gamma * (Z @ vectors.T) + kernel.coef0
        swings = np.broadcast_to(swings_of(norm(vectors, 2)[None]), inner.shape)
        terms = a * inner**p
        reach = gamma * swings
        higher: Any = sum(
            comb(p, i) * np.abs(inner) ** (p - i) * reach ** (i - 2) for i in range(3, p + 1)
        )
        curvatures = gamma**2 * (a * comb(p, 2) * inner ** max(p - 2, 0) - np.abs(a) * higher)
        gradients = gamma * p * (a * inner ** max(p - 1, 0)) @ vectors
        sizes = (np.abs(inner) + reach) ** p @ np.abs(a) + abs(score.b)
        bend = 0.0
        by_intervals = np.full(len(Z), -np.inf)
    values = terms.sum(axis=1) + score.b
    return Terms(values, gradients, curvatures, swings, float(bend), by_intervals, sizes)


def _exp_remainder(t: Any) -> Any:
    """Compute (e^t - 1 - t)/t², which grows with t."""
    safe = np.where(np.abs(t) < 1e-3, 1, t)
    return np.where(np.abs(t) < 1e-3, 0.5 + t / 6 + t**2 / 24, (np.expm1(safe) - safe) / safe**2)


class RowProver:
    """One row, whose moves lie in the attack's ball and in the box from `low` to `high`."""

    def __init__(
        self, score: KernelSum, geometry: Geometry, z: Array, low: Array, high: Array
    ) -> None:
        self.score = score
        self.geometry = geometry
        self.z = z
        self.low = low
        self.high = high

    def holds_termwise(self, guess: Array) -> bool:
        """Try to prove the score positive without the costly step that lets curvatures cancel."""
        return self._bound(self.low, self.high, guess, jointly=False)[0] > 0

    def floor(self, guess: Array) -> float:
        """Give the best floor over the whole box, without splitting it."""
        return self._bound(self.low, self.high, guess, jointly=self._may_bound_jointly)[0]

    @property
    def _may_bound_jointly(self) -> bool:
        """Tell whether there is an eigenproblem, and of a size that can be solved."""
        return 0 < min(len(self.low), len(self.score.weights)) <= _LARGEST_EIGENPROBLEM

    def search(self, guess: Array, may_split: bool, effort: int) -> tuple[bool, Array]:
        """Try to prove the score positive, by splitting the box if `may_split`.

        It returns whether that worked, and else the most harmful move that was met.
        """
        if not self._may_bound_jointly:
            return False, guess
        may_split &= len(self.low) <= _MOST_FEATURES_TO_SPLIT
        boxes = [(self.low, self.high, guess)]
        for _ in range(effort * _MOST_BOXES if may_split else 1):
            low, high, near = boxes.pop()
            floor, near, blame = self._bound(low, high, near, jointly=True)
            if floor <= 0:
                allowed = near / max(1.0, norm(near, self.geometry.q))
                if self.score((self.z + allowed @ self.geometry.push)[None])[0] <= 0:
                    return False, allowed
                cut = np.arange(len(low)) == blame.argmax()
                middle = (low + high) / 2
                for half in (
                    (low, np.where(cut, middle, high)),
                    (np.where(cut, middle, low), high),
                ):
                    if norm(np.clip(0, *half), self.geometry.q) <= 1:
                        boxes.append((*half, np.clip(near, *half)))
            if not boxes:
                return True, guess
        return False, guess

    @np.errstate(over="ignore", invalid="ignore")
    def _bound(
        self, low: Array, high: Array, guess: Array, jointly: bool
    ) -> tuple[float, Array, Array]:
        """Give a floor over the box, a low point in it, and each feature's part in the slack."""
        geometry = self.geometry
        q = self.geometry.q
        centre = (low + high) / 2
        if norm(centre, q) > 1:
            centre = np.clip(0, low, high)
        half = np.maximum(high - centre, centre - low)
        z = self.z + centre @ geometry.push
        is_rbf = self.score.kernel.degree is None
        directions = np.asarray((self.score.vectors - is_rbf * z) @ geometry.push.T)
        swings = np.abs(directions) @ half
        if q != np.inf:
            swings = np.minimum(swings, norm(directions, dual(q)) + np.abs(directions @ centre))
        length = min(np.sqrt(geometry.longest @ half**2), geometry.length + norm(z - self.z, 2))
        terms = expand(self.score, z[None], lambda _: swings[None], length)
        curvatures = terms.curvatures[0]
        blame = half**2 * geometry.longest
        if terms.by_intervals[0] > 0 or not np.isfinite(curvatures @ swings**2 + terms.sizes[0]):
            return float(terms.by_intervals[0]), centre, blame

        # Split the quadratic into a convex part, replaced by a tangent, and a separable one.
        constant = terms.values[0] - terms.rounding(geometry.precision)[0]
        if jointly:
            least = _least_eigenvalue(directions * half, curvatures)
            diagonal = least / np.where(half > 0, half, np.inf) ** 2
        else:
            constant += np.minimum(curvatures, 0) @ swings**2
            curvatures = np.maximum(curvatures, 0)
            diagonal = np.zeros(len(half))
        squares = diagonal + terms.bend * (
            geometry.shortest if terms.bend > 0 else geometry.longest
        )
        best = -np.inf
        touch = guess - centre
        gradient = geometry.push @ terms.gradients[0]
        for step in (0.5, 0.4, 0.3, 0.2) if jointly else (0.0,):
            tangent = (curvatures * (directions @ touch)) @ directions - diagonal * touch
            floor, point = least_value(gradient + 2 * tangent, squares, centre, low, high, q)
            best = max(best, constant - tangent @ touch + floor)
            if best > 0:
                break
            touch = touch + step * (point - centre - touch)
        return float(best), point, blame


def _least_eigenvalue(directions: Array, weights: Array) -> float:
    """Bound the least eigenvalue of directionsᵀ diag(weights) directions from below.

    It works on the smaller side of `directions`.
    """
    n_terms, width = directions.shape
    rows = linalg.qr(directions.T, mode="r")[0][:n_terms].T if n_terms < width else directions
    least = linalg.eigvalsh((rows.T * weights) @ rows, subset_by_index=(0, 0))[0]
    least -= 1e-12 * np.abs(weights) @ (rows**2).sum(axis=1)
    return float(min(least, 0) if n_terms < width else least)
