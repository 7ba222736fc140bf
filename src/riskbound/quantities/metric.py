"""A metric is a function of a rate: the share of bad outcomes among some that are bad or good."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from riskbound.bounds.binomial import binomial_limit
from riskbound.bounds.rounding import digits_down, digits_up, percent_down, percent_up
from riskbound.inputs import Array
from riskbound.quantities.outcomes import Counts, Outcomes

Side = Literal["upper", "lower"]
Limit = Callable[[float, float, float], float]


def rate(bad: Any, good: Any) -> Any:
    """1 where there is no row, so that nothing is ever claimed of none."""
    total = np.asarray(bad + good, dtype=float)
    return np.divide(bad, total, out=np.ones(total.shape), where=total > 0)[()]


@dataclass(frozen=True)
class Metric:
    """
    Attributes
    ----------
    title, meaning : its name in a sentence, and what it is in plain words, for `positive`.
    ratios : the bad and the good outcomes. The rate is the mean of several such shares.
    baseline : its value for a guess that reads no feature, on rows with these weights.
    mirror : from the rate to the metric and back, for one that is better when it is higher.
    limit : an upper confidence limit for a share, from its bad and good outcomes and δ.
    scale : the metric at a rate of 1, for one that is better when it is lower.
    is_of_class : whether it sets the positive class against the rest.
    is_mean : whether the rows that it counts do not depend on the model.
    is_share : whether it is shown as a percentage.
    favours : 1 if high thresholds are good for it, -1 if low ones, and 0 if neither.
    depends_on_shares : whether it changes with how common each class is.
    """

    name: str
    title: str = field(compare=False)
    meaning: str = field(compare=False)
    ratios: Callable[[Counts], list[tuple[Any, Any]]] = field(compare=False)
    baseline: Callable[[Outcomes, Array], float] = field(compare=False)
    mirror: Callable[[Any], Any] | None = field(default=None, compare=False)
    limit: Limit = field(default=binomial_limit, compare=False)
    scale: float = 1.0
    is_of_class: bool = True
    is_mean: bool = True
    is_share: bool = True
    favours: int = 0
    depends_on_shares: bool = False

    @property
    def side(self) -> Side:
        """Of the bound that is a guarantee."""
        return "upper" if self.mirror is None else "lower"

    def of_rate(self, rate: Any) -> Any:
        return self.scale * rate if self.mirror is None else self.mirror(rate)

    def to_rate(self, value: Any) -> Any:
        return value / self.scale if self.mirror is None else self.mirror(value)

    def rate(self, counts: Counts) -> Any:
        return np.mean([rate(*each) for each in self.ratios(counts)], axis=0)

    def is_within(self, bound: float, other: float) -> bool:
        """Whether the first value is the better of the two."""
        return bound < other if self.side == "upper" else bound > other

    def rounded(self, bound: float, side: Side | None = None) -> str:
        if (side or self.side) == "upper":
            return percent_up(bound) if self.is_share else digits_up(bound, 3)
        return percent_down(bound) if self.is_share else digits_down(bound, 3)

    def shown(self, estimate: float) -> str:
        return f"{estimate:.1%}" if self.is_share else f"{estimate:.3g}"
