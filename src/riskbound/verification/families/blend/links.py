"""From a model's scores to its probabilities, for single values and for intervals.

`least[row, i, k]` bounds the score of class i less that of class k from below.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp, softmax

from riskbound.inputs import Array
from riskbound.plain import Storable

# Libraries work in float32, so every stage is widened by this much of 1 plus its size.
ROUNDING = 1e-6
_LARGEST = 1e300

Interval = tuple[Array, Array]


def widened(low: Array, high: Array) -> Interval:
    low, high = np.clip(low, -_LARGEST, _LARGEST), np.clip(high, -_LARGEST, _LARGEST)
    return low - ROUNDING * (1 + np.abs(low)), high + ROUNDING * (1 + np.abs(high))


class Link(Storable, ABC):
    """It gives a value for each class."""

    @abstractmethod
    def values(self, scores: Array) -> Array: ...

    @abstractmethod
    def ranges(self, least: Array) -> Interval: ...

    @abstractmethod
    def least_leads(self, least: Array, own: int) -> Array:
        """Lower bounds on the value of class `own` less that of each."""

    def read_for_leads(self, own: int, width: int) -> Array:
        """The entries of `least` that `least_leads` needs."""
        return np.outer(np.arange(width) == own, np.arange(width) != own)

    def read_for_ranges(self, is_low: Array) -> Array:
        """The same for the low end of some classes' ranges, and the high end of the others'."""
        return (is_low[:, None] | ~is_low) & ~np.eye(len(is_low), dtype=bool)

    @property
    def has_zero_class(self) -> bool:
        """Whether `least` must come from `Scorer.with_zero_class`."""
        return False


@dataclass(frozen=True, eq=False)
class Scaled(Link, kind="scaled"):
    """Each score times `scale`, plus `shift`. Of two classes, a class's score is its lead."""

    scale: float = 1.0
    shift: float = 0.0

    def values(self, scores: Array) -> Array:
        own = scores - scores[:, ::-1] if scores.shape[1] == 2 else scores
        return np.asarray(self.scale * own + self.shift)

    def ranges(self, least: Array) -> Interval:
        """Of more than two classes, the last must be the zero class."""
        if least.shape[1] == 2:
            low, high = least[:, [0, 1], [1, 0]], -least[:, [1, 0], [0, 1]]
        else:
            low, high = least[:, :-1, -1], -least[:, -1, :-1]
        return widened(self.scale * low + self.shift, self.scale * high + self.shift)

    def least_leads(self, least: Array, own: int) -> Array:
        leads = (1 + (least.shape[1] == 2)) * self.scale * least[:, own]
        return widened(leads, leads)[0] - 2 * ROUNDING * abs(self.shift)

    def read_for_ranges(self, is_low: Array) -> Array:
        if len(is_low) == 2:
            return super().read_for_ranges(is_low)
        found = np.zeros((len(is_low) + 1,) * 2, dtype=bool)
        found[:-1, -1], found[-1, :-1] = is_low, ~is_low
        return found


@dataclass(frozen=True, eq=False)
class Softmax(Link, kind="softmax"):
    scale: float = 1.0

    def values(self, scores: Array) -> Array:
        return np.asarray(softmax(self.scale * scores, axis=1))

    def ranges(self, least: Array) -> Interval:
        leads = widened(self.scale * least, least)[0] * ~np.eye(least.shape[1], dtype=bool)
        return widened(np.exp(-logsumexp(-leads, axis=2)), np.exp(-logsumexp(leads, axis=1)))

    def least_leads(self, least: Array, own: int) -> Array:
        leads = widened(self.scale * least[:, own], least[:, own])[0]
        leads[:, own] = 0
        # Other classes shrink a lead when they are high, and a deficit is worst when they are nil.
        ahead = -np.expm1(-leads.clip(min=0)) * np.exp(-logsumexp(-leads, axis=1))[:, None]
        return np.asarray(np.where(leads > 0, ahead, np.tanh(leads / 2)) - ROUNDING)


class Curve(Storable, ABC):
    """A monotone function of one value."""

    @abstractmethod
    def __call__(self, values: Array) -> Array: ...

    @property
    def is_rising(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class Sigmoid(Curve, kind="sigmoid"):
    slope: float = 1.0
    intercept: float = 0.0

    @np.errstate(over="ignore")
    def __call__(self, values: Array) -> Array:
        return np.asarray(expit(self.slope * values + self.intercept))

    @property
    def is_rising(self) -> bool:
        return self.slope >= 0


@dataclass(frozen=True, eq=False)
class Interpolation(Curve, kind="interpolation"):
    x: Array
    y: Array

    def __call__(self, values: Array) -> Array:
        return np.asarray(np.interp(values, self.x, self.y))


@dataclass(frozen=True, eq=False)
class Tempering(Curve, kind="tempering"):
    """A probability raised to a power, after scikit-learn's guard against the logarithm of 0."""

    power: float

    def __call__(self, values: Array) -> Array:
        return np.asarray((np.clip(values, 0, 1) + 1e-12) ** self.power)


@dataclass(frozen=True, eq=False)
class Calibration(Link, kind="calibration"):
    """A curve on each class's `inner` value, and then their shares of the sum.

    A single curve gives the second of two classes its probability.
    """

    inner: Link
    curves: tuple[Curve, ...]

    @property
    def has_zero_class(self) -> bool:
        return isinstance(self.inner, Scaled) and len(self.curves) > 2

    def _curved(self, values: Array) -> Array:
        if len(self.curves) == 1:
            return np.column_stack([1 - (second := self.curves[0](values[:, 1])), second])
        return np.column_stack([f(each) for f, each in zip(self.curves, values.T, strict=True)])

    def _curved_ranges(self, least: Array) -> Interval:
        one, other = map(self._curved, self.inner.ranges(least))
        # A value may underflow to 0 here, and not in the library.
        high = np.maximum(one, other) * (1 + ROUNDING) + 1 / _LARGEST
        return np.minimum(one, other) * (1 - ROUNDING), high

    def values(self, scores: Array) -> Array:
        found = self._curved(self.inner.values(scores))
        return _share(found, found.sum(axis=1, keepdims=True), 1 / found.shape[1])

    def ranges(self, least: Array) -> Interval:
        low, high = self._curved_ranges(least)
        others = 1 - np.eye(low.shape[1])
        return widened(_share(low, low + high @ others, 0), _share(high, high + low @ others, 1))

    def least_leads(self, least: Array, own: int) -> Array:
        low, high = self._curved_ranges(least)
        is_other = np.arange(low.shape[1]) != own
        rest = (1 - np.eye(low.shape[1])) * is_other[:, None]
        leads = low[:, [own]] - high
        sums = low[:, [own]] + high + np.where(leads > 0, high @ rest, low @ rest)
        return _share(leads, sums, 0) - ROUNDING

    def read_for_leads(self, own: int, width: int) -> Array:
        is_rising = np.array([each.is_rising for each in self.curves])
        return self.inner.read_for_ranges((np.arange(width) == own) == is_rising)


def _share(part: Array, whole: Array, otherwise: float) -> Array:
    return np.asarray(np.where(whole > 0, part / np.where(whole > 0, whole, 1), otherwise))
