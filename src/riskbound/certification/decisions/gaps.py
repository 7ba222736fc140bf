"""Bounds on how far slices differ on a metric. See docs/theory/gaps.md."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from riskbound.certification.certificate import Certificate
from riskbound.certification.claim import BoundTerms, Claim
from riskbound.certification.decisions.limits import Limits
from riskbound.certification.decisions.slices import OUTSIDE, Slices
from riskbound.certification.spec import HOLDOUT
from riskbound.inputs import Array
from riskbound.predictors.observed import Observed
from riskbound.quantities import Quantity
from riskbound.quantities.metric import Metric, Side
from riskbound.quantities.tally import Tally


class _Ends(NamedTuple):
    """A lower and an upper end for each slice's value on a metric."""

    low: Array
    high: Array


@dataclass(frozen=True, eq=False)
class Gaps:
    """Turns what was observed in these slices into certificates on their gaps and ratios."""

    claim: Claim
    limits: Limits
    observed: Observed
    groups: Array | None
    model_name: str
    slices: Slices

    def guarantee(self, metric: Metric, attacked: bool, delta: float) -> Certificate:
        """Prove that the slices differ by no more than a bound, whatever the attacker does."""
        # Only the truly highest and lowest slices need covering, unless a choice decides those.
        covers_all = self.limits.pays_for_choice or self.slices.n_possible is not None
        share = self.slices.share_of_each if covers_all else self.slices.share
        ends = self._ends(metric, attacked, delta * share / 2)
        bound = _disparity(metric, ends.low.min(), ends.high.max())
        return self._certificate(metric, attacked, metric.side, bound, delta)

    def evidence(self, metric: Metric, delta: float) -> Certificate:
        """Prove that two slices, which it names, differ by at least a bound with no attacker."""
        ends = self._ends(metric, False, delta * self.slices.share_of_each / 2)
        values = [value for value, _ in self.slices]
        lowest = int(ends.high.argmin())
        highest = int(ends.low.argmax())
        is_proven = ends.low[highest] > ends.high[lowest]
        bound = _disparity(metric, ends.high[lowest], max(ends.low[highest], ends.high[lowest]))
        side: Side = "lower" if metric.side == "upper" else "upper"
        between = (values[highest], values[lowest]) if is_proven else None
        return self._certificate(metric, False, side, bound, delta, between)

    def _ends(self, metric: Metric, attacked: bool, delta: float) -> _Ends:
        """Bound the compared metric in each slice from both sides, each limit at this δ."""
        base = metric.between_slices
        assert base is not None
        at_best, at_worst = self.observed.extremes(attacked)
        from_above = replace(self.limits, proven={})
        from_below = replace(from_above, is_upper=False)
        rates = []
        for _, rows in self.slices:
            groups = None if self.groups is None else self.groups[rows]
            least, _ = from_below.of([base], at_best[rows], groups, delta)[base]
            most, _ = from_above.of([base], at_worst[rows], groups, delta)[base]
            rates.append((least, most))
        return _as_ends(base, rates)

    def observed_ends(self, metric: Metric, attacked: bool) -> _Ends:
        """Give the least and the most that the compared metric was seen to be in each slice."""
        base = metric.between_slices
        assert base is not None
        rates = []
        for _, rows in self.slices:
            groups = None if self.groups is None else self.groups[rows]
            tallies = [
                Tally.of(base, view[rows], groups) for view in self.observed.extremes(attacked)
            ]
            # A slice without the rows that the metric counts shows nothing.
            rates.append([tally.rate if tally.n else np.nan for tally in tallies])
        return _as_ends(base, rates)

    def _certificate(
        self,
        metric: Metric,
        attacked: bool,
        side: Side,
        bound: float,
        delta: float,
        between: tuple[Any, Any] | None = None,
    ) -> Certificate:
        """State a bound on a gap or a ratio, beside the value that was observed."""
        seen = self.observed_ends(metric, attacked)
        lowest = np.nanmin(seen.low, initial=1.0)
        empirical = _disparity(metric, lowest, np.nanmax(seen.high, initial=lowest))
        is_inside = self.slices.codes != OUTSIDE
        n = is_inside.sum() if self.groups is None else len(np.unique(self.groups[is_inside]))
        parameters = {"delta": delta, "slices": len(self.slices)}
        if between is not None:
            values = [value for value, _ in self.slices]
            parameters["higher"] = np.nan_to_num(seen.low[values.index(between[0])])
            parameters["lower"] = np.nan_to_num(seen.high[values.index(between[1])])
        return self.claim.within(**self.slices.scope, between=between).certificate(
            Quantity(metric, self.claim.population, attacked),
            BoundTerms.of_bound(bound, empirical, int(n), **parameters),
            bound=bound,
            method=HOLDOUT,
            model=self.model_name,
            # No guess is the yardstick here, so only a bound that says nothing is vacuous.
            baseline=float(metric.of_rate(1.0)),
            side=side,
        )


def _as_ends(base: Metric, rates: Any) -> _Ends:
    """Turn each slice's least and most mean loss into the two ends of the metric itself."""
    return _Ends(*np.sort(base.of_rate(np.array(rates, dtype=float)), axis=1).T)


def _disparity(metric: Metric, lowest: float, highest: float) -> float:
    """Give the gap between two slices' values, or their ratio, as the metric has it."""
    if metric.is_gap:
        return float(highest - lowest)
    return float(lowest / highest) if highest else 1.0
