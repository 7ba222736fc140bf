"""Rows as some part of a model sees them, and how the attacker can move them there."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from riskbound.inputs import Array, Matrix, Rows, dense, magnitudes, numbers, precision, take
from riskbound.robustness.slopes import Propagated
from riskbound.robustness.unwrap import Unwrapped
from riskbound.threat import Attack


@dataclass(frozen=True, eq=False)
class View:
    """Moving a row of `raw` by Δ moves the same row of `features` by Δ `slope`."""

    raw: Matrix
    attack: Attack
    inputs: Propagated
    is_thorough: bool

    @classmethod
    def of(cls, model: Unwrapped, X: Rows, attack: Attack, is_thorough: bool) -> "View":
        """At the input of the model's first step."""
        # The last column stands for any that X lacks, which the model does not read.
        slope = sparse.diags_array(
            (attack.radii > 0) * 1.0, shape=(X.shape[1], X.shape[1] + 1), format="csr"
        )
        inputs = Propagated(model.aligned(X), slope[:, model.order(X)], attack.radii, precision(X))
        return cls(numbers(X), attack, inputs, is_thorough)

    @property
    def slope(self) -> Matrix:
        return self.inputs.slope

    @property
    def precision(self) -> float:
        return self.inputs.precision

    @cached_property
    def features(self) -> Matrix:
        return numbers(self.inputs.values)

    @cached_property
    def _magnitudes(self) -> Matrix:
        return magnitudes(self.features)

    def rounding(self, weights: Array, intercept: float, n_terms: int) -> Array:
        """How far rounding can move each row's sum of `n_terms` terms of these sizes."""
        own = self._magnitudes @ weights + self.inputs.reach @ weights + intercept
        earlier = sum(sizes @ (gain @ weights) for sizes, gain in self.inputs.operands)
        # Twice, for the model's arithmetic and for ours.
        of_sum = n_terms * (precision(self.inputs.values) + np.finfo(float).eps)
        return np.asarray(of_sum * own + self.precision * (4 * own + earlier))

    def feature_errors(self, rows: Array) -> Array:
        """How far rounding can move each feature of these rows."""
        own = dense(self._magnitudes[rows]) + self.inputs.reach
        earlier = sum(dense(_rows(sizes, rows) @ gain) for sizes, gain in self.inputs.operands)
        return np.asarray(self.precision * (4 * own + earlier))

    def through(self, model: Unwrapped) -> "View":
        """At the input of the model's core."""
        return replace(self, inputs=self.inputs.through(model.steps)) if model.steps else self

    def columns(self, chosen: Array) -> "View":
        if np.array_equal(chosen, np.arange(self.slope.shape[1])):
            return self
        return replace(self, inputs=replace(self.inputs, values=self.features).columns(chosen))

    def rows(self, chosen: Array) -> "View":
        operands = tuple((_rows(sizes, chosen), gain) for sizes, gain in self.inputs.operands)
        inputs = replace(self.inputs, values=take(self.inputs.values, chosen), operands=operands)
        return replace(self, raw=self.raw[chosen], inputs=inputs)


def _rows(sizes: Matrix, chosen: Array) -> Matrix:
    """A single row stands for all."""
    return sizes if sizes.shape[0] == 1 else sizes[chosen]
