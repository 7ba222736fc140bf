"""A metric is a function of a rate: the mean of a loss from 0 to 1, over some of the rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from riskbound.bounds.binomial import binomial_limit
from riskbound.bounds.rounding import (
    amount,
    amount_up,
    digits_down,
    digits_up,
    percent_down,
    percent_up,
)
from riskbound.inputs import Array
from riskbound.quantities.outcomes import Counts, Outcomes

Side = Literal["upper", "lower"]
Limit = Callable[[float, float, float], float]


def rate(bad: Any, good: Any) -> Any:
    """Give the share of bad outcomes, or 1 where there are none, so that nothing is claimed."""
    total = np.asarray(bad + good, dtype=float)
    return np.divide(bad, total, out=np.ones(total.shape), where=total > 0)[()]


class RowLosses(NamedTuple):
    """A loss from 0 to 1 for each row, and a mask of the rows that count. The others have 0."""

    loss: Array
    mask: Array


@dataclass(frozen=True)
class Metric:
    """A figure of merit, such as the error or the recall, and how it is counted and worded.

    Attributes
    ----------
    title, meaning : its name in a sentence, and what it measures, for a `Wording` to fill in.
    ratios : picks the bad and the good outcomes, of single rows or of totals. With several
        such pairs, the rate is the mean of their shares.
    baseline : its value for a guess that reads no feature, on rows with these weights.
    mirror : from the rate to the metric and back, for one that is better when it is higher.
    limit : an upper confidence limit for a share, from its bad and good outcomes and δ.
    scale : the metric at a rate of 1, for one that is better when it is lower.
    is_of_class : whether it sets the positive class against the rest.
    is_mean : whether the rows that it counts do not depend on the model.
    article : what stands before its title.
    is_of_pairs : whether its loss belongs to pairs of rows, and so to no single one.
    is_share : whether it is shown as a percentage.
    favours : 1 if high thresholds are good for it, -1 if low ones, and 0 if neither.
    depends_on_shares : whether it changes with how common each class is.
    between_slices : for a gap or a ratio, the metric on which it compares the slices.
    is_in_units : whether it is in the units of a regression's target.
    is_difference : whether it is a challenger's value less a champion's.
    amounts : for a metric that is no mean, each row's amount. It is what most of those stay within.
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
    article: str = "a"
    is_of_pairs: bool = False
    is_share: bool = True
    favours: int = 0
    depends_on_shares: bool = False
    between_slices: "Metric | None" = None
    is_in_units: bool = False
    is_difference: bool = False
    amounts: Callable[[Outcomes], Array] | None = field(default=None, compare=False)

    @property
    def highest(self) -> float:
        """Give the highest value that it can take."""
        return self.scale if self.amounts is None else np.inf

    @property
    def side(self) -> Side:
        """Tell which bound is the guarantee: "upper" if lower values are better."""
        return "upper" if self.mirror is None else "lower"

    def losses(self, outcomes: Outcomes) -> list[RowLosses]:
        """Give each row's loss and whether it counts, for each share that the rate averages."""
        return [
            RowLosses(np.asarray(bad, dtype=float), bad + good > 0)
            for bad, good in self.ratios(outcomes.by_row())
        ]

    def of_rate(self, rate: Any) -> Any:
        """Turn a mean loss into the metric's own value, such as a miss rate into a recall."""
        return self.scale * rate if self.mirror is None else self.mirror(rate)

    def to_rate(self, value: Any) -> Any:
        """Turn the metric's own value into a mean loss, which is better when it is lower."""
        return value / self.scale if self.mirror is None else self.mirror(value)

    def rate(self, counts: Counts) -> Any:
        """Work out the mean loss from totals."""
        return np.mean([rate(bad, good) for bad, good in self.ratios(counts)], axis=0)

    def is_better(self, value: float, other: float) -> bool:
        """Tell whether the first of two values of this metric is strictly the better one."""
        return value < other if self.side == "upper" else value > other

    @property
    def is_gap(self) -> bool:
        """Tell whether it is a difference between slices, and so in percentage points."""
        return self.between_slices is not None and self.is_share

    def rounded(self, bound: float, side: Side | None = None) -> str:
        """Write a bound, rounded outwards so that it stays true."""
        is_upper = (side or self.side) == "upper"
        if self.is_in_units:
            return amount_up(bound) if is_upper else amount(float(digits_down(bound)))
        if is_upper:
            return self.in_its_unit(percent_up(bound) if self.is_share else digits_up(bound, 3))
        return self.in_its_unit(percent_down(bound) if self.is_share else digits_down(bound, 3))

    def shown(self, estimate: float) -> str:
        """Write an observed value, rounded to the nearest."""
        if self.is_in_units:
            return amount(estimate)
        return self.in_its_unit(f"{estimate:.1%}" if self.is_share else f"{estimate:.3g}")

    def in_its_unit(self, figure: str) -> str:
        """Turn a percentage into points, if the metric is a difference of two."""
        return figure.replace("%", " points") if self.is_gap else figure
