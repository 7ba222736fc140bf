"""Rows as some part of a model sees them, and how the attacker can move them there."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from riskbound.inputs import Array, Matrix, Rows, numbers, precision, take
from riskbound.robustness.slopes import carry
from riskbound.robustness.unwrap import Unwrapped
from riskbound.threat import Attack


@dataclass(frozen=True, eq=False)
class View:
    """Moving a row of `raw` by Δ moves the same row of `inputs` by Δ `slope`."""

    raw: Matrix
    attack: Attack
    inputs: Rows
    slope: Matrix
    precision: float
    is_thorough: bool

    @classmethod
    def of(cls, model: Unwrapped, X: Rows, attack: Attack, is_thorough: bool) -> "View":
        """At the input of the model's first step."""
        slope = sparse.diags_array((attack.radii > 0).astype(float), format="csr")
        return cls(
            numbers(X),
            attack,
            model.aligned(X),
            slope[:, model.order(X)],
            precision(X),
            is_thorough,
        )

    @cached_property
    def features(self) -> Matrix:
        return numbers(self.inputs)

    @cached_property
    def magnitudes(self) -> tuple[Matrix, Matrix]:
        """The sizes of the raw values and of the features, which rounding errors scale with."""
        raw = abs(self.raw)
        return raw if sparse.issparse(raw) else np.fmax(raw, 0), abs(self.features)

    def through(self, model: Unwrapped) -> "View":
        """At the input of the model's core."""
        if not model.steps:
            return self
        slope = self.slope
        for step in model.steps:
            slope = carry(slope, step)
        inputs = model.transform(self.inputs)
        return replace(
            self, inputs=inputs, slope=slope, precision=max(self.precision, precision(inputs))
        )

    def columns(self, chosen: Array) -> "View":
        if np.array_equal(chosen, np.arange(self.inputs.shape[1])):
            return self
        return replace(self, inputs=self.features[:, chosen], slope=self.slope[:, chosen])

    def rows(self, chosen: Array) -> "View":
        return replace(self, raw=self.raw[chosen], inputs=take(self.inputs, chosen))
