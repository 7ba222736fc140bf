"""How far the attacker can move a regressor's predictions. See docs/theory/intervals.md."""

from copy import copy
from dataclasses import replace

import numpy as np

from riskbound.inputs import Array, Estimator, Rows, require_finite, take
from riskbound.threat import ThreatModel
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.engine import attackers_categories, batches, predict_numbers, read_for
from riskbound.verification.families.regression import HIGHER, LOWER, Regression
from riskbound.verification.families.thresholded import padded
from riskbound.wrappers import unwrap


class PredictionRange:
    """A regressor's `predictions`, which no attack takes below `low` or above `high`.

    Those start as a quick enclosure, and tighten as `stays_below` and `stays_above` prove more.
    Without an attack all three are equal, and any model with `predict` will do.
    """

    def __init__(self, model: Estimator, X: Rows, threat: ThreatModel) -> None:
        self.predictions: Array = predict_numbers(model, X)
        self.low = self.predictions.copy()
        self.high = self.predictions.copy()
        self._X = X
        self._batches: list[tuple[Array, AttackedRows]] = []
        if threat.is_active:
            require_finite(X, allow_nan=True)
            with attackers_categories():
                self._enclose(model, X, threat)
        self._start = self.low.copy(), self.high.copy()

    def _enclose(self, model: Estimator, X: Rows, threat: ThreatModel) -> None:
        """Bound each prediction quickly, and keep the batches whose bounds are not yet exact."""
        plain, options = read_for(model, X, threat, None)
        assert isinstance(plain.core, Regression)
        core = self._core = plain.core
        for rows, _ in batches(X, np.zeros(X.shape[0], dtype=int), options):
            moved = options.attacked(unwrap(model), take(X, rows), threat, True)
            moved = moved.through(plain.steps)
            lowest, is_exact = core.scorer.least_margins(moved, HIGHER)
            negated_highest, _ = core.scorer.least_margins(moved, LOWER)
            self.low[rows] = core.linked(lowest[:, LOWER])
            self.high[rows] = core.linked(-negated_highest[:, HIGHER])
            if not is_exact:
                self._batches.append((rows, moved))

    def anew(self) -> "PredictionRange":
        """Copy the bounds without what earlier calls proved, so that results can be repeated."""
        fresh = copy(self)
        fresh.low, fresh.high = (each.copy() for each in self._start)
        return fresh

    def stays_below(self, levels: Array) -> Array:
        """Mark the rows whose prediction is proven never to exceed their level.

        Only those are searched that the bounds leave open, so an infinite level costs nothing.
        """
        is_open = (self.predictions <= levels) & (levels < self.high)
        proven = self._searched(is_open, levels, LOWER)
        self.high[proven] = levels[proven]
        return np.asarray(self.high <= levels)

    def stays_above(self, levels: Array) -> Array:
        """Mark the rows whose prediction is proven never to fall below their level."""
        is_open = (self.predictions >= levels) & (levels > self.low)
        proven = self._searched(is_open, levels, HIGHER)
        self.low[proven] = levels[proven]
        return np.asarray(self.low >= levels)

    def raised_past(self, levels: Array) -> Rows:
        """Give the rows, with each replaced by any attack that was found to exceed its level."""
        raise NotImplementedError

    def lowered_past(self, levels: Array) -> Rows:
        """Give the rows, with each replaced by any attack that was found to undercut its level."""
        raise NotImplementedError

    def _searched(self, is_open: Array, levels: Array, side: int) -> Array:
        """Mark those of the open rows that are proven to stay on this side of their level."""
        proven = np.zeros(len(levels), dtype=bool)
        for rows, moved in self._batches:
            if len(chosen := np.flatnonzero(is_open[rows])):
                raw = self._core.unlinked(levels[rows[chosen]])
                required = np.full((len(chosen), 2), -np.inf)
                required[:, 1 - side] = padded(raw if side == HIGHER else -raw)
                part = replace(moved.rows(chosen))
                verifier = self._core.scorer.margin_verifier(part, side, required)
                proven[rows[chosen]] = verifier.margin_lower_bounds > 0
        return proven
