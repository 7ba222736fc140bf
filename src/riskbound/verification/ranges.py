"""How far the attacker can move a regressor's predictions. See docs/theory/intervals.md."""

from collections.abc import Iterator
from copy import copy

import numpy as np

from riskbound.inputs import Array, Estimator, Rows, require_finite, take
from riskbound.parallel import spread
from riskbound.threat import ThreatModel
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.chunks import batches, chunks_of
from riskbound.verification.engine import (
    attackers_categories,
    misread,
    predict_numbers,
    read_for,
)
from riskbound.verification.families.regression import Regression, regression_in
from riskbound.verification.model import HIGHER, LOWER, ClassVerifier, Verdicts, carried_back
from riskbound.verification.replay import Replay
from riskbound.wrappers import unwrap


class PredictionRange:
    """A regressor's `predictions`, which no attack takes below `low` or above `high`.

    Those start as a quick enclosure, and tighten as `stays_below` and `stays_above` prove more.
    Without an attack all three are equal, and any model with `predict` will do. Unless it
    `is_thorough`, the searches give up early, and so prove less.
    """

    def __init__(
        self, model: Estimator, X: Rows, threat: ThreatModel, *, is_thorough: bool = True
    ) -> None:
        if threat.is_active:
            require_finite(X, allow_nan=True)
        self.predictions: Array = predict_numbers(model, X)
        self.low = self.predictions.copy()
        self.high = self.predictions.copy()
        self.is_thorough = is_thorough
        # Whether no search can improve on the quick enclosure.
        self.is_exact = True
        self._model = model
        self._X = X
        self._threat = threat
        if threat.is_active:
            with attackers_categories():
                self._enclose()
        self._start = self.low, self.high
        self.reset()

    def _enclose(self) -> None:
        """Read the model, check what was read, and bound each prediction quickly."""
        plain, self._options = read_for(self._model, self._X, self._threat, self.predictions)
        self._steps, self._regression = regression_in(plain)
        chunks = self._chunks(np.ones(len(self.low), dtype=bool))
        enclose = Regression.prediction_range
        with spread(
            enclose, self._regression, lambda rows: (self._attacked(rows),), chunks
        ) as ends:
            for rows, (low, high, is_exact) in zip(chunks, ends, strict=True):
                self.low[rows] = low
                self.high[rows] = high
                self.is_exact &= is_exact
        if not np.all((self.low <= self.predictions) & (self.predictions <= self.high)):
            raise misread(self._model)

    def reset(self) -> None:
        """Go back to the quick enclosure, and forget at which levels searches have failed."""
        self.low, self.high = (end.copy() for end in self._start)
        self._failed_below = np.full(len(self.low), -np.inf)
        self._failed_above = np.full(len(self.low), np.inf)
        # The rows on which a search has since run out of budget, and found no attack.
        self.is_undecided: Array = np.zeros(len(self.low), dtype=bool)

    def anew(self, is_thorough: bool | None = None) -> "PredictionRange":
        """Copy the bounds without what earlier calls proved, so that results can be repeated."""
        fresh = copy(self)
        fresh.is_thorough = self.is_thorough if is_thorough is None else is_thorough
        fresh.reset()
        return fresh

    def stays_below(self, levels: Array) -> Array:
        """Mark the rows whose prediction is proven never to exceed their level.

        Only those are searched that the bounds leave open, so an infinite level costs nothing.
        """
        levels = np.broadcast_to(levels, self.high.shape)
        is_open = self._may_pass(LOWER, levels) & (levels > self._failed_below)
        proven = self._proven(is_open, LOWER, levels)
        self.high[proven] = levels[proven]
        self._failed_below[is_open & ~proven] = levels[is_open & ~proven]
        return np.asarray(self.high <= levels)

    def stays_above(self, levels: Array) -> Array:
        """Mark the rows whose prediction is proven never to fall below their level."""
        levels = np.broadcast_to(levels, self.low.shape)
        is_open = self._may_pass(HIGHER, levels) & (levels < self._failed_above)
        proven = self._proven(is_open, HIGHER, levels)
        self.low[proven] = levels[proven]
        self._failed_above[is_open & ~proven] = levels[is_open & ~proven]
        return np.asarray(self.low >= levels)

    def tighten(self) -> tuple[Array, Array]:
        """Tighten `low` and `high` by a short search, and give the extremes that the search met.

        Where it runs out of budget, the true extremes lie between the two.
        """
        lowest = (self.low if self.is_exact else self.predictions).copy()
        highest = (self.high if self.is_exact else self.predictions).copy()
        if self.is_exact:
            return lowest, highest
        regression = self._regression
        with attackers_categories():
            for rows in self._chunks(self.low < self.high):
                attacked = self._attacked(rows)
                down = regression.scorer.bracket(attacked, HIGHER, False)
                up = regression.scorer.bracket(attacked, LOWER, False)
                if down is None or up is None:
                    break
                low, high = regression.enclosed(down.low[:, LOWER], -up.low[:, HIGHER])
                self.low[rows] = np.fmax(self.low[rows], low)
                self.high[rows] = np.fmin(self.high[rows], high)
                lowest[rows] = regression.linked(down.high[:, LOWER])
                highest[rows] = regression.linked(-up.high[:, HIGHER])
        return lowest.clip(self.low, self.predictions), highest.clip(self.predictions, self.high)

    def raised_past(self, levels: Array) -> Rows:
        """Give the rows, with each replaced by any attack that was found to exceed its level."""
        return self._attacks(LOWER, np.broadcast_to(levels, self.high.shape))

    def lowered_past(self, levels: Array) -> Rows:
        """Give the rows, with each replaced by any attack that was found to undercut its level."""
        return self._attacks(HIGHER, np.broadcast_to(levels, self.low.shape))

    def _may_pass(self, side: int, levels: Array) -> Array:
        """Mark the rows that are on this side of their level, but not yet proven to stay there."""
        if side == LOWER:
            return np.asarray((self.predictions <= levels) & (levels < self.high))
        return np.asarray((self.predictions >= levels) & (levels > self.low))

    def _proven(self, is_open: Array, side: int, levels: Array) -> Array:
        """Mark those of the open rows that a search proves to stay on this side of their level."""
        proven = np.zeros(len(levels), dtype=bool)
        if self.is_exact:
            return proven

        def arguments_of(rows: Array) -> tuple[AttackedRows, int, Array]:
            return self._attacked(rows), side, levels[rows]

        chunks = self._chunks(is_open)
        with (
            attackers_categories(),
            spread(_stays, self._regression, arguments_of, chunks) as found,
        ):
            for rows, verdicts in zip(chunks, found, strict=True):
                proven[rows] = verdicts.is_proven
                self.is_undecided[rows] |= verdicts.is_undecided
        return proven

    def _attacks(self, side: int, levels: Array) -> Rows:
        """Replace each row by any attack that the model's own `predict` takes off this side."""

        def succeeds(attacked: Rows, rows: Array) -> Array:
            predictions = predict_numbers(self._model, attacked)
            return predictions > levels[rows] if side == LOWER else predictions < levels[rows]

        replay = Replay(self._X, self._threat, succeeds)
        with attackers_categories():
            for rows, verifier in self._verifiers(self._may_pass(side, levels), side, levels):
                replay.try_on(rows, verifier, ~(verifier.margin_lower_bounds > 0), self._options)
        return replay.examples()

    def _verifiers(
        self, is_chosen: Array, side: int, levels: Array
    ) -> Iterator[tuple[Array, ClassVerifier]]:
        """Yield chunks of the chosen rows, each with the verifier of their levels."""
        for rows in self._chunks(is_chosen):
            attacked = self._attacked(rows)
            verifier = self._regression.level_verifier(attacked, side, levels[rows])
            yield rows, carried_back(verifier, attacked.enclosures)

    def _chunks(self, is_chosen: Array) -> list[Array]:
        """Split the positions of the chosen rows into chunks."""
        if not len(chosen := np.flatnonzero(is_chosen)):
            return []
        X = self._X if is_chosen.all() else take(self._X, chosen)
        whole = [chosen[rows] for rows, _ in batches(X, np.zeros_like(chosen), self._options)]
        if not self.is_thorough:
            return whole
        return [part for rows in whole for part in chunks_of(rows, len(chosen), self._regression)]

    def _attacked(self, rows: Array) -> AttackedRows:
        """Describe the attack on the features of these rows.

        It is not kept, since searches need few of the rows, and memory is then that of a chunk.
        """
        part = take(self._X, rows)
        attacked = self._options.attacked(unwrap(self._model), part, self._threat, self.is_thorough)
        return attacked.through(self._steps)


def _stays(regression: Regression, rows: AttackedRows, side: int, levels: Array) -> Verdicts:
    """Verify that the predictions of some attacked rows stay on this side of their levels."""
    return regression.level_verifier(rows, side, levels).verdicts
