"""Quadratic lower bounds on a kernel expansion.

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
from riskbound.threat import norm
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.kernel.kernel_sum import KernelSum
from riskbound.verification.families.kernel.kernels import squared_distances

# Up to so many cells, a dense product takes less time than setting up a sparse one.
_MOST_DENSE_CELLS = 4096


def quick_to_multiply(matrix: Any) -> Any:
    """Hold a small matrix as an array, and a large one as sparse rows."""
    is_small = matrix.shape[0] * matrix.shape[1] <= _MOST_DENSE_CELLS
    return dense(matrix) if is_small else sparse.csr_array(matrix)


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
        jacobian = quick_to_multiply(attacked.jacobian)
        q = attacked.threat.q
        moving = np.flatnonzero(abs(jacobian).sum(axis=1) * attacked.threat.radii)
        push = quick_to_multiply(jacobian[moving] * attacked.threat.radii[moving, None])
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
    bend: Array
    by_intervals: Array
    sizes: Array

    def rounding(self, precision: float) -> Array:
        """Bound how far rounding at this precision can move each row's terms."""
        return np.asarray(rounding_share(precision) * self.sizes)


def rounding_share(precision: float) -> float:
    """Bound the share of a term's size that rounding at this precision can take off it."""
    return 1e-10 + 100 * precision


def expand(
    score: KernelSum, Z: Array, b: Array, swings_of: Callable[[Array], Array], length: Array
) -> Terms:
    """Bound the score from below by a quadratic around each row of Z.

    Each row has its own intercept `b`, in place of the score's, and no shift of it is longer than
    its `length`. `swings_of` maps the directions' lengths to swings.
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
        bend = b * gamma * np.where(b >= 0, 1, 1 + spread * _exp_remainder(spread))
        extremes = np.exp(-gamma * np.maximum(distances + np.sign(a) * length[:, None], 0) ** 2)
        sizes = (np.abs(terms) * np.exp(reach)).sum(axis=1) + abs(b) + abs(bend) * length**2
        by_intervals = extremes @ a + b - 1e-5 * (extremes @ np.abs(a) + abs(b))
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
        sizes = (np.abs(inner) + reach) ** p @ np.abs(a) + abs(b)
        bend = np.zeros(len(Z))
        by_intervals = np.full(len(Z), -np.inf)
    values = terms.sum(axis=1) + b
    return Terms(values, gradients, curvatures, swings, bend, by_intervals, sizes)


def _exp_remainder(t: Array) -> Array:
    """Compute (e^t - 1 - t)/t², which grows with t."""
    is_small = np.abs(t) < 1e-3
    safe = np.where(is_small, 1, t)
    remainders = (np.expm1(safe) - safe) / safe**2
    small = t[is_small]
    remainders[is_small] = 0.5 + small / 6 + small**2 / 24
    return np.asarray(remainders)
