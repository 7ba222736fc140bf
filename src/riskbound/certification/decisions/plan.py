"""Which thresholds to test, and in what order. It is fixed from rows that are not counted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import rel_entr

from riskbound.inputs import Array
from riskbound.quantities.metric import rate
from riskbound.quantities.outcomes import Counts
from riskbound.quantities.requirement import Requirement
from riskbound.verification.worst_scores import WorstScores

N_THRESHOLDS = 200
_RESAMPLES, _CELLS_RESAMPLED = 100, 2_000_000


@dataclass(frozen=True, eq=False)
class Plan:
    """The test of each threshold has its share of δ, and that of the tests just passed."""

    thresholds: Sequence[float]
    shares: Sequence[float]

    @classmethod
    def forecast_by(cls, pilot: WorstScores) -> "Plan":
        """It starts where a pass is surest, and moves towards the better thresholds.

        The pilot is unsure where that is, so each of its resamples names a start.
        """
        goal, thresholds = pilot.goal, pilot.thresholds(N_THRESHOLDS)
        n_resamples = int(np.clip(_CELLS_RESAMPLED // len(pilot.y), 1, _RESAMPLES))
        weights = np.random.default_rng(0).exponential(size=(n_resamples, len(pilot.y)))
        resampled = counts_across(pilot, thresholds, weights)
        starts = headroom(goal.threshold_requirements, resampled).argmax(axis=0)
        shares = np.bincount(starts, minlength=len(thresholds)) / n_resamples
        best = goal.objective.rate(counts_across(pilot, thresholds)).argmin()
        is_upward = goal.favours < 0 if goal.favours else best >= np.median(starts)
        order = np.arange(len(thresholds))[:: 1 if is_upward else -1]
        order = order[np.cumsum(shares[order]) > 0]
        return cls(thresholds[order].tolist(), shares[order].tolist())


def counts_across(scores: WorstScores, thresholds: Any, weights: Array | None = None) -> Counts:
    """An entry for each threshold; with `weights`, a row, with an entry for each row of them."""
    weights = np.ones(len(scores.y)) if weights is None else weights
    found = [np.array(scores.at(each).by_row()) @ weights.T for each in thresholds]
    return Counts(*np.moveaxis(np.array(found), 1, 0))


def headroom(requirements: Sequence[Requirement], counts: Counts) -> Array:
    """By how many standard errors the counts meet the requirement that they meet least."""
    found = []
    for each in requirements:
        shares = each.metric.ratios(counts)
        n = len(shares) ** 2 / sum(1 / np.maximum(bad + good, 1e-9) for bad, good in shares)
        seen = np.clip(np.mean([rate(*share) for share in shares], axis=0), 0, 1)
        divergence = rel_entr(seen, each.rate) + rel_entr(1 - seen, 1 - each.rate)
        found.append(np.sign(each.rate - seen) * np.sqrt(2 * n * np.maximum(divergence, 0)))
    return np.asarray(np.min(found, axis=0))
