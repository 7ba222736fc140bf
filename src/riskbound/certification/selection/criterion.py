"""What training aims at: few errors, weighted or not, or a good threshold for a goal."""

from dataclasses import dataclass, field, replace

import numpy as np

from riskbound.certification.decisions.plan import counts_across
from riskbound.certification.splits import Sample
from riskbound.inputs import Array, Estimator
from riskbound.quantities.goal import Goal
from riskbound.quantities.metrics import BALANCED_ERROR
from riskbound.quantities.outcomes import Counts
from riskbound.threat import ThreatModel
from riskbound.verification.engine import Verification
from riskbound.verification.scores import scorer_of, verifiable_scorer
from riskbound.verification.threshold_classifier import UnknownClassError
from riskbound.verification.worst_scores import ScoredRows, WorstScores

_LEVELS, _THRESHOLDS = 31, 80
# One level alone would rest on a row or two. A proof needs room, so most are stricter than asked.
_STRICTNESS = 0.6, 0.8, 1.0, 1.2
# It tells candidates apart where none meets the requirements.
_FOR_RANKING = 0.25


@dataclass(frozen=True)
class Criterion:
    """With `has_threshold`, a model is judged at its best threshold, and not by its own answers."""

    goal: Goal = field(default_factory=Goal)
    has_threshold: bool = False
    is_named: bool = False

    def weighted(self, training: Sample) -> Sample:
        """With weights for the goal. They are worked out from these rows alone."""
        goal, weights = self.goal, training.weights
        if self.is_named and self._is_about_a_class:
            factors = self._balancing(training.y)
        elif (goal.costs and not self.has_threshold) or (self.is_named and self._reweighs_classes):
            # A class of weight 0 would drop out of the model.
            factors = np.maximum(goal.prices(training.y), 1e-6)
            if goal.real_share is not None:
                factors *= goal.real_share.weights(goal.is_positive(training.y))
            factors /= factors.mean()
        elif self.is_named and weights is not None:
            factors = np.ones(len(training))
        else:
            return training
        weights = factors if weights is None else weights * factors
        # A named model's settings are scaled to rows of mean weight 1.
        return replace(training, weights=weights / ((self.is_named and weights.mean()) or 1))

    def losses(self, model: Estimator, parts: list[Sample], threat: ThreatModel) -> list[float]:
        """A number from 0 to 1 for each part."""
        if self.has_threshold:
            try:
                scorer = self.scorer(model, threat)
                rows = [ScoredRows(scorer, each.X, each.y, self.goal, threat) for each in parts]
            except UnknownClassError:
                return [1.0] * len(parts)
            return [_threshold_loss(each.roughly(_LEVELS)) for each in rows]
        both = sum(parts[1:], parts[0])
        unsafe = ~Verification(model, both.X, both.y, threat, is_thorough=False).proven
        own = np.split(unsafe, np.cumsum([len(each) for each in parts[:-1]]))
        return list(map(mean_error, own, parts))

    def scorer(self, model: Estimator, threat: ThreatModel) -> Estimator:
        is_plain = self.is_named or threat.is_active
        return verifiable_scorer(model) if is_plain else scorer_of(model, None, threat)

    def effective_size(self, sample: Sample) -> float:
        """How many draws of equal weight would give a loss that is as noisy (Kish)."""
        weights = self._balancing(sample.y) if self._is_about_a_class else sample.weights
        if weights is None or not weights.any():
            return sample.n_units
        codes = np.unique(sample.units, return_inverse=True)[1]
        means = np.bincount(codes, weights) / np.bincount(codes)
        return float(means.sum() ** 2 / (means @ means))

    def fewest_to_count(self, sample: Sample, delta: float) -> float:
        """Twice the rows on which a flawless model could just prove the requirements."""
        n, n_positive = len(sample), self.goal.is_positive(sample.y).sum()
        counts = Counts(n_positive, 0, 0, n - n_positive, right=n, answered=n, misranked=0)
        needs = [
            2 * np.log(1 / delta) / each.rate * n / max(1, bad + good)
            for each in self.goal.requirements
            for bad, good in each.metric.ratios(counts)
        ]
        return float(max(needs, default=0))

    @property
    def _reweighs_classes(self) -> bool:
        return bool(self.goal.costs) or self.goal.prevalence is not None

    @property
    def _is_about_a_class(self) -> bool:
        return any(each.metric.is_of_class for each in self.goal.requirements)

    def _balancing(self, y: Array) -> Array:
        sides = self.goal.is_positive(y).astype(int)
        return np.asarray(len(y) / (2 * np.bincount(sides)[sides]))


def mean_error(errors: Array, sample: Sample) -> float:
    """By the rows' weights, and with every group counted alike."""
    _, codes, sizes = np.unique(sample.units, return_inverse=True, return_counts=True)
    weights = sample.weights if sample.is_weighted.any() else None
    return float(np.average(errors, weights=(1 if weights is None else weights) / sizes[codes]))


def _threshold_loss(scores: WorstScores) -> float:
    goal, counts = scores.goal, counts_across(scores, scores.thresholds(_THRESHOLDS))
    rates = goal.objective.rate(counts)
    strain = [each.metric.rate(counts) / each.rate for each in goal.threshold_requirements]
    worst = np.max([np.zeros(len(rates)), *strain], axis=0)
    at_best = np.mean([rates[worst <= each].min(initial=1) for each in _STRICTNESS])
    overall = 1 - counts.right / counts.n if goal.abstain else BALANCED_ERROR.rate(counts)
    return float((1 - _FOR_RANKING) * at_best + _FOR_RANKING * overall.min())
