"""A regressor, as the margin of a scorer of two classes, so that every family's verifier serves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskbound.inputs import Array, Rows
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.scorer_wrapper import ScorerWrapper
from riskbound.verification.families.target_links import TargetLink
from riskbound.verification.families.thresholded import padded
from riskbound.verification.model import (
    HIGHER,
    LOWER,
    ClassVerifier,
    Range,
    VerifiableModel,
)

__all__ = ["HIGHER", "LOWER", "SIDES", "Regression", "TargetLink", "regression_in"]

SIDES = np.array([LOWER, HIGHER])
# It stands in for an infinite level, which a verifier cannot subtract.
_FAR = 1e100


@dataclass(frozen=True, eq=False)
class Regression(ScorerWrapper, kind="regression"):
    """Predicts the margin of the `scorer`'s second class, passed through the `links` in turn.

    The library's raw output may be off by `doubt`, beyond what the scorer's bounds allow for.
    """

    links: tuple[TargetLink, ...] = ()
    doubt: float = 0.0
    predicts_numbers = True

    def matches_library(self, X: Rows, given: Callable[[], Any]) -> bool:
        return self.scorer.matches_library(X, given)

    def predict(self, X: Rows) -> Array:
        scores = self.scorer.scores(X)
        return self.linked(scores[:, HIGHER] - scores[:, LOWER])

    def linked(self, outputs: Array) -> Array:
        """Turn raw outputs into predictions."""
        for link in self.links:
            outputs = link.forward(outputs)
        return outputs

    def unlinked(self, predictions: Array, sign: int = 0) -> Array:
        """Find the raw outputs that give these predictions, or a little more or less by `sign`."""
        for link in reversed(self.links):
            predictions = link.backward(predictions, sign)
        return predictions

    def prediction_range(self, rows: AttackedRows) -> Range:
        """Bound the library's prediction for each attacked row from both sides, quickly."""
        low, high, is_exact = self.scorer.margin_range(rows)
        # A bound that overflowed says nothing.
        low = np.where(np.isnan(low), -np.inf, low)
        high = np.where(np.isnan(high), np.inf, high)
        return Range(*self.enclosed(low, high), is_exact)

    def level_verifier(self, rows: AttackedRows, side: int, levels: Array) -> ClassVerifier:
        """Verify that each row's prediction stays HIGHER or LOWER than its level."""
        sign = 1 if side == HIGHER else -1
        raw = np.clip(self.unlinked(levels, sign) + sign * 2 * self.doubt, -_FAR, _FAR)
        verifier = self.scorer.level_verifier(rows, side, padded(sign * raw))

        # The links are applied to what was proven, so no proof rests on their inverses.
        low = high = raw
        if not all(link.is_rising for link in self.links):
            lowest, highest, _ = self.scorer.margin_range(rows)
            low, high = (raw, highest) if side == HIGHER else (lowest, raw)
        low, high = self.enclosed(low, high)
        is_enough = low >= levels if side == HIGHER else high <= levels
        bounds = verifier.margin_lower_bounds
        verifier.margin_lower_bounds = np.where(is_enough, bounds, np.minimum(bounds, 0))
        return verifier

    def enclosed(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Bound the predictions that the library can make of raw outputs within these bounds."""
        low = low - self.doubt
        high = high + self.doubt
        for link in self.links:
            low, high = link.enclosed(low, high)
        return low, high


def regression_in(model: VerifiableModel) -> tuple[tuple[Any, ...], Regression]:
    """Find the regression that makes a regressor's predictions, and all the steps before it.

    A stored model may hold it as its first part, as one with intervals does.
    """
    if not model.predicts_numbers:
        raise TypeError("Expected a regressor, but this model predicts classes.")
    if isinstance(model.core, Regression):
        return model.steps, model.core
    steps, regression = regression_in(model.core.parts[0])
    return (*model.steps, *steps), regression
