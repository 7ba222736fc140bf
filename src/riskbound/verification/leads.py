"""How far the attacker can bring one class's lead down, worked out as far as it is asked."""

from copy import copy
from dataclasses import replace

import numpy as np

from riskbound.inputs import Array, Estimator, Rows, require_finite, take
from riskbound.threat import ThreatModel
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.engine import attackers_categories, batches, read_for
from riskbound.verification.families.thresholded import padded
from riskbound.wrappers import unwrap

_HALVINGS = 60
_CLOSE_ENOUGH = 1e-5


class Leads:
    """The lead of each row's class in `owns` over those that are `rivals`, given its `scores`.

    No attack takes it below `low`, and nothing above `high` will be proven. Only the rows that
    `attack` are moved. Class -1 is one that the model does not know, and never leads.
    """

    def __init__(
        self,
        scorer: Estimator,
        X: Rows,
        scores: Array,
        owns: Array,
        rivals: Array,
        attack: Array,
        threat: ThreatModel,
    ) -> None:
        is_own = np.arange(len(rivals)) == owns[:, None]
        own = np.where(is_own, scores, -np.inf).max(axis=1)
        rival = np.where(rivals & ~is_own, scores, -np.inf).max(axis=1)
        self.low: Array = own - rival
        self.high, self.is_thorough = self.low.copy(), True
        self._scorer, self._rivals = scorer, rivals
        self._batches: list[tuple[Array, int, AttackedRows]] = []
        if threat.is_active and attack.any():
            require_finite(X, allow_nan=True)
            with attackers_categories():
                self._prepare(X, np.where(attack, owns, -1), threat)
        self._start = self.low.copy(), self.high.copy()

    def _prepare(self, X: Rows, owns: Array, threat: ThreatModel) -> None:
        plain, options = read_for(self._scorer, X, threat, None)
        for rows, own in batches(X, owns, options):
            moved = options.attacked(unwrap(plain), take(X, rows), threat, True).through(
                plain.steps
            )
            leads, is_exact = self._scorer.core.least_leads(moved, own)
            least = leads[:, self._rivals & (np.arange(len(self._rivals)) != own)].min(axis=1)
            # Strictly below, since a lead of exactly 0 is a tie that may go to a rival.
            self.low[rows] = np.nextafter(np.minimum(-padded(-least), self.high[rows]), -np.inf)
            if is_exact:
                self.high[rows] = self.low[rows]
            else:
                self._batches.append((rows, own, moved))

    def anew(self, is_thorough: bool = True) -> "Leads":
        """Without what earlier questions settled, so that its answers can be repeated."""
        found = copy(self)
        found.low, found.high = (each.copy() for each in self._start)
        found.is_thorough = is_thorough
        return found

    def settle(self, level: float) -> Array:
        """`low`, once each lead that can be proven to exceed this level has been."""
        margins = padded(np.where(self._rivals, level, -np.inf))
        for rows, own, moved in self._batches:
            if len(open_ := np.flatnonzero((self.low[rows] <= level) & (level < self.high[rows]))):
                part = replace(moved.rows(open_), is_thorough=self.is_thorough)
                holds = self._scorer.core.lead_verifier(part, own, margins).margin_lower_bounds > 0
                self.low[rows[open_[holds]]] = np.nextafter(level, np.inf)
                self.high[rows[open_[~holds]]] = level
        return self.low

    def settle_all(self, levels: Array) -> Array:
        """By halving, so that no row is verified at more than a few of them."""
        spans = [np.unique(levels)] if self._batches else []
        while spans:
            if len(span := spans.pop()):
                self.settle(span[middle := len(span) // 2])
                spans += [span[:middle], span[middle + 1 :]]
        return self.low

    def order_statistic(self, rank: int) -> float:
        """A level that all leads but `rank` of them are proven to reach, and nearly the highest."""
        reach = float(np.ptp(self.high)) or 1.0
        tolerance = _CLOSE_ENOUGH * reach
        for _ in range(_HALVINGS):
            low, high = (np.partition(each, rank)[rank] for each in (self.low, self.high))
            if high - low <= tolerance:
                break
            self.settle((low + high) / 2 if low > -np.inf else high - reach)
            reach *= 2
        return float(np.partition(self.low, rank)[rank])
