"""What a metric counts on some rows or groups, and its confidence limits for a fixed model."""

from dataclasses import dataclass, replace

import numpy as np

from riskbound.bounds.binomial import hoeffding_limit
from riskbound.inputs import Array
from riskbound.quantities.metric import Limit, Metric, rate
from riskbound.quantities.outcomes import Outcomes


def from_below(limit: Limit) -> Limit:
    """The lower limit that goes with an upper one."""
    return lambda hits, misses, delta: 1 - limit(misses, hits, delta)


@dataclass(frozen=True, eq=False)
class Tally:
    """The bad and the good outcomes of each share that a metric's rate is the mean of."""

    shares: list[tuple[float, float]]
    upper: Limit

    @classmethod
    def of(cls, metric: Metric, outcomes: Outcomes, groups: Array | None = None) -> "Tally":
        """A group counts as one row, with the share of its outcomes that are bad."""
        if groups is None:
            return cls(metric.ratios(outcomes.counts), metric.limit)
        means = [rate(*each)[sum(each) > 0] for each in metric.ratios(outcomes.by_group(groups))]
        return cls([(each.sum(), (1 - each).sum()) for each in means], hoeffding_limit)

    @property
    def n(self) -> int:
        return round(sum(map(sum, self.shares)))

    @property
    def rate(self) -> float:
        return float(np.mean([rate(*each) for each in self.shares]))

    def limit(self, delta: float, is_upper: bool = True) -> float:
        limit = self.upper if is_upper else from_below(self.upper)
        return float(np.mean([limit(*each, delta / len(self.shares)) for each in self.shares]))

    def times(self, factor: float) -> "Tally":
        return replace(self, shares=[(factor * bad, factor * good) for bad, good in self.shares])
