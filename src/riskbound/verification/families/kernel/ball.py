"""Cheap bounds on a kernel expansion, over the ball around all that the attacker can reach."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from riskbound.inputs import Array, Matrix, blocks, dense
from riskbound.threat.worst_case import largest_drops
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.kernel.bounds import (
    Geometry,
    Terms,
    expand,
    quick_to_multiply,
    rounding_share,
)
from riskbound.verification.families.kernel.kernel_sum import KernelSum

# The length of the weights takes a kernel value for each pair of vectors.
_MOST_VECTORS_TO_MEASURE = 5000


class BallBounds:
    """Bounds on a kernel sum for many attacked rows at once, with no search."""

    def __init__(self, score: KernelSum, attacked: AttackedRows) -> None:
        self.score = score
        self.attacked = attacked
        self.geometry = Geometry.of(attacked)

    def least_values(self, further: Array | None = None) -> Array:
        """Bound each row's score from below, even if its features shift by a `further` length."""
        least = []
        for rows in self._blocks():
            Z = dense(self.attacked.features[rows])
            slack = self._slack(rows, Z, 0.0 if further is None else further[rows])
            least.append(self._least_values(dense(self.attacked.raw[rows]), Z, slack))
        return np.concatenate(least)

    def _blocks(self) -> list[Array]:
        """Split the rows' positions into blocks whose kernel values fit in memory."""
        n_rows, n_columns = self.attacked.raw.shape
        width = max(*self.score.vectors.shape, n_columns)
        return [np.arange(block.start, block.stop) for block in blocks(n_rows, width)]

    def _slack(self, rows: Array, Z: Array, further: Array | float = 0.0) -> Array:
        """Bound how far the rounding of its input, and a `further` shift, can move the score."""
        lengths = np.linalg.norm(Z, axis=1) + self.geometry.length + further
        steepness = self.score.kernel.steepest(lengths, self.score.vectors) @ np.abs(
            self.score.weights
        )
        errors = np.linalg.norm(self.attacked.feature_errors(rows), axis=1)
        return np.asarray((errors + further) * steepness)

    @np.errstate(over="ignore", invalid="ignore")
    def _cheap_lower_bounds(self, raw: Array, Z: Array, slack: Array) -> Array:
        """Give each row a number that is positive only if its score stays so."""
        terms, lower_bounds, _ = self._expanded(self.score, raw, Z)
        lower_bounds -= terms.rounding(self.attacked.coarsest) + slack * self._largest_factor
        return np.asarray(np.fmax(lower_bounds, terms.by_intervals - slack))

    @np.errstate(over="ignore", invalid="ignore")
    def _least_values(self, raw: Array, Z: Array, slack: Array) -> Array:
        """Bound each row's score itself from below, which `_cheap_lower_bounds` does in sign."""
        score = self.score
        terms, quadratic, drops = self._expanded(replace(score, b=0.0), raw, Z)
        rounding = terms.rounding(self.attacked.coarsest)
        # Without the intercept, the factor can be divided out: it lies between 1 and its largest.
        scaled = quadratic - rounding
        least = np.fmax(np.minimum(scaled, scaled / self._largest_factor), terms.by_intervals)
        least = np.fmax(least, terms.values - drops - rounding - self._off_tangent) - slack
        share = rounding_share(self.attacked.coarsest)
        if score.kernel.degree is None:
            # Every value of an RBF kernel lies between 0 and 1.
            least = np.fmax(least, np.minimum(score.weights, 0).sum() * (1 + share))
        return np.asarray(least + score.b - share * abs(score.b))

    @property
    def _off_tangent(self) -> float:
        """Bound how far an RBF sum can fall below its tangent, or give inf for any other.

        After a shift δ, the feature map lies within √3 gamma ‖δ‖² of its own tangent. Unlike the
        bounds term by term, this one lets weights of opposite signs cancel.
        """
        score = self.score
        if score.kernel.degree is not None or len(score.weights) > _MOST_VECTORS_TO_MEASURE:
            return np.inf
        return float(score.length * np.sqrt(3) * score.kernel.gamma * self.geometry.length**2)

    @property
    def _largest_factor(self) -> float:
        """Give the most by which the RBF bound multiplies the score, or 1 for a polynomial."""
        kernel = self.score.kernel
        return float(np.exp(kernel.gamma * self.geometry.length**2 * (kernel.degree is None)))

    def _expanded(self, score: KernelSum, raw: Array, Z: Array) -> tuple[Terms, Array, Array]:
        """Expand a score, and give the least of its quadratic bound and its tangent's drop."""
        length = self.geometry.length
        intercepts = np.full(len(Z), score.b)
        terms = expand(score, Z, intercepts, lambda each: each * length, np.full(len(Z), length))
        gradients = self._to_raw(terms.gradients)
        curved = np.minimum(terms.curvatures, 0) * terms.swings**2
        quadratic = terms.values + curved.sum(axis=1) + np.minimum(terms.bend, 0) * length**2
        drops = largest_drops(self.attacked.threat, raw, np.nan_to_num(gradients))
        return terms, quadratic - drops, drops

    def _to_raw(self, gradients: Array) -> Array:
        """Carry gradients from the features back to the raw columns."""
        return np.ascontiguousarray((self._jacobian @ gradients.T).T)

    @cached_property
    def _jacobian(self) -> Matrix:
        """Give the Jacobian in a form that multiplies quickly."""
        jacobian = self.attacked.jacobian
        return quick_to_multiply(jacobian) if sparse.issparse(jacobian) else jacobian
