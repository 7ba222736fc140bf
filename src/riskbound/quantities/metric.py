"""A metric is the mean of a value over some rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from riskbound.bounds.rounding import percent_down, percent_up
from riskbound.inputs import Array


@dataclass(frozen=True, eq=False)
class Metric:
    """
    Attributes
    ----------
    wording : what the model does, with the fields `limit` and `rows`.
    values : each row's value at its worst, from a mask of the rows that may be misclassified.
        It is a mask itself, or numbers within `limits`.
    baseline : its value for guessing, from each class's share of all rows and whether one class
        is meant.
    side : whether a certificate bounds it from above or from below.
    """

    name: str
    wording: str
    values: Callable[[Array], Array]
    baseline: Callable[[Array, bool], float]
    side: Literal["upper", "lower"] = "upper"
    limits: tuple[float, float] = (0.0, 1.0)

    def is_within(self, bound: float, other: float) -> bool:
        """Whether the first bound is the stronger of the two."""
        return bound < other if self.side == "upper" else bound > other

    def rounded(self, bound: float) -> str:
        return percent_up(bound) if self.side == "upper" else percent_down(bound)
