"""What a metric counts on some rows or groups, and its confidence limits for a fixed model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from riskbound.bounds.binomial import binomial_limit, hoeffding_limit
from riskbound.inputs import Array
from riskbound.quantities.metric import Limit, Metric, rate
from riskbound.quantities.metrics import COST
from riskbound.quantities.outcomes import Counts, Outcomes
from riskbound.quantities.prevalence import Prevalence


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
        if outcomes.prevalence is not None and metric.depends_on_shares:
            return TallyBySide.at(outcomes.prevalence, metric, outcomes)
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


@dataclass(frozen=True, eq=False)
class TallyBySide(Tally):
    """The mistakes among the positive rows and among the others, to be mixed at a known share.

    The metric's rate is `mix` of those two rates, and grows with each.
    """

    mix: Callable[[float, float], float]

    @classmethod
    def at(cls, prevalence: Prevalence, metric: Metric, outcomes: Outcomes) -> "TallyBySide":
        """Tally a metric that depends on the classes' shares."""
        if metric.is_of_class:
            counts = outcomes.counts
            sides = [(counts.fn, counts.tp), (counts.fp, counts.tn)]
            return cls(sides, binomial_limit, partial(_of_confusion, metric, prevalence.share))
        is_priced = metric.name == COST.name
        sides, factors = [], []
        for is_positive in (True, False):
            rows = outcomes[outcomes.is_positive == is_positive]
            dearest = max(prevalence.prices(is_positive)) if is_priced else 1.0
            bad = float(
                rows.wrong @ (rows.prices / (dearest or 1) if is_priced else rows.wrong * 1)
            )
            sides.append((bad, len(rows) - bad))
            factors.append(prevalence.of_side(is_positive) * dearest)
        has_one_price = not is_priced or len(set(prevalence.other_prices)) == 1
        limit = binomial_limit if has_one_price else metric.limit
        return cls(sides, limit, lambda *rates: float(np.dot(factors, rates)))

    @property
    def rate(self) -> float:
        return self.mix(*(rate(*each) for each in self.shares))

    def limit(self, delta: float, is_upper: bool = True) -> float:
        limit = self.upper if is_upper else from_below(self.upper)
        ends = [limit(*each, delta / 2) for each in self.shares]
        # From below, a ratio of no rows could be anything.
        return self.mix(*ends) if is_upper or not set(ends) <= {0, 1} else 0.0


def _of_confusion(metric: Metric, share: float, missed: float, flagged: float) -> float:
    other = 1 - share
    cells = share * (1 - missed), share * missed, other * flagged, other * (1 - flagged)
    return float(metric.rate(Counts(*cells)))
