"""From a regressor's raw output to the target's units, for single values and for intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import exp10, expit, logit

from riskbound.inputs import Array
from riskbound.serialization import Storable

# Each stage is widened by so many units of rounding, of the sizes of its terms.
_ROUNDINGS = 8

_Function = Callable[[Array], Array]
# Each function, with its inverse. All rise, except that the square falls below 0.
_FUNCTIONS: dict[str, tuple[_Function, _Function]] = {
    "identity": (np.asarray, np.asarray),
    "exp": (np.exp, np.log),
    "expm1": (np.expm1, np.log1p),
    "exp2": (np.exp2, np.log2),
    "exp10": (exp10, np.log10),
    "sinh": (np.sinh, np.arcsinh),
    "sigmoid": (expit, lambda values: logit(np.clip(values, 0, 1))),
    "signed_square": (lambda z: z * np.abs(z), lambda values: np.sign(values) * abs(values) ** 0.5),
    "square": (np.square, np.sqrt),
}


@dataclass(frozen=True, eq=False)
class TargetLink(Storable, kind="target_link"):
    """The map `function(factor * z + shift)` of a raw output z, with a positive factor.

    A library may work it out in float32, unless it `is_double`.
    """

    function: str = "identity"
    factor: float = 1.0
    shift: float = 0.0
    is_double: bool = False

    def __post_init__(self) -> None:
        if self.function not in _FUNCTIONS or not self.factor > 0:
            raise ValueError(f"{self} needs a positive factor, and one of {', '.join(_FUNCTIONS)}.")

    @property
    def is_rising(self) -> bool:
        """Tell whether a higher output never gives a lower value."""
        return self.function != "square"

    def forward(self, outputs: Array) -> Array:
        """Turn raw outputs into the target's units."""
        return _FUNCTIONS[self.function][0](self.factor * outputs + self.shift)

    @np.errstate(over="ignore")
    def enclosed(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Bound what a library, with its rounding, makes of raw outputs within these bounds."""
        spare = self._rounding * abs(self.shift)
        low = self._widened(self.factor * low, -1) + self.shift - spare
        high = self._widened(self.factor * high, 1) + self.shift + spare
        if not self.is_rising:
            low, high = np.abs(np.clip(0, low, high)), np.maximum(-low, high)
        function = _FUNCTIONS[self.function][0]
        return self._widened(function(low), -1), self._widened(function(high), 1)

    @np.errstate(divide="ignore", invalid="ignore")
    def backward(self, values: Array, sign: int) -> Array:
        """Find raw outputs that give these values, or a little more or less if `sign` is 1 or -1.

        That leaves room for what `enclosed` adds. A value below all that can be given gets -inf.
        """
        inner = _FUNCTIONS[self.function][1](self._widened(self._widened(values, sign), sign))
        inner = np.where(np.isnan(inner), -np.inf, inner)
        scaled = inner - self.shift + sign * 2 * self._rounding * abs(self.shift)
        return np.asarray(self._widened(self._widened(scaled, sign), sign) / self.factor)

    @property
    def _floats(self) -> "np.finfo[Any]":
        return np.finfo(np.float64 if self.is_double else np.float32)

    @property
    def _rounding(self) -> float:
        return _ROUNDINGS * float(self._floats.eps)

    def _widened(self, values: Array, sign: int) -> Array:
        """Move values up or down by as much as they can be rounded, underflow or overflow."""
        moved = values * (1 + sign * np.sign(values) * self._rounding)
        moved = moved + sign * float(self._floats.tiny)
        return np.where(sign * moved > float(self._floats.max), sign * np.inf, moved)
