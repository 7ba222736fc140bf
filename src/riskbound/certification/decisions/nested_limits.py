"""Confidence limits that pay for a width chosen on the same rows. See docs/theory/intervals.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor

from riskbound.bounds.band import simultaneous_limit
from riskbound.certification.decisions.limits import Limits
from riskbound.inputs import Array
from riskbound.quantities.metric import Metric
from riskbound.quantities.metrics import ERROR
from riskbound.quantities.outcomes import Outcomes

# With groups, a limit is one of so many equally spaced rates, which share its δ.
_N_RATES = 500


@dataclass(frozen=True, eq=False)
class NestedLimits(Limits):
    """Limits on the share of misses that hold at every width, since a wider one misses no more.

    The other metrics do not depend on the width.
    """

    @property
    def pays_for_choice(self) -> bool:
        return True

    def of(
        self, metrics: Sequence[Metric], rows: Outcomes, groups: Array | None, delta: float
    ) -> dict[Metric, tuple[float, float]]:
        share = delta / len(metrics)
        limits = {}
        for metric in metrics:
            if metric == ERROR:
                limit = min(self._on_misses(rows, groups, share), self.proven.get(ERROR, 1.0))
            else:
                limit = self.tally(metric, rows, groups).limit(share, self.is_upper)
            limits[metric] = limit, share
        return limits

    def _on_misses(self, rows: Outcomes, groups: Array | None, delta: float) -> float:
        """Bound the share of misses at whichever width was chosen."""
        if self.goal.each_class and len(set(rows.classes.tolist())) > 1:
            # Each class has its own offset, so the misses of several are not nested.
            return float(self.is_upper)
        if groups is None:
            n_missed = int(rows.wrong.sum())
            return self._directed(simultaneous_limit)(n_missed, len(rows) - n_missed, delta)
        limit = self.tally(ERROR, rows, groups).limit(delta / _N_RATES, self.is_upper)
        return (ceil if self.is_upper else floor)(limit * _N_RATES) / _N_RATES
