"""What training aims at: few errors, weighted or not, or a good threshold for a goal."""

from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from riskbound.certification.decisions.plan import counts_across
from riskbound.certification.splits import Sample
from riskbound.inputs import Array, Estimator, Rows
from riskbound.quantities.goal import Goal
from riskbound.quantities.metrics import BALANCED_ERROR
from riskbound.quantities.outcomes import Counts
from riskbound.threat import ThreatModel
from riskbound.verification.engine import Verification
from riskbound.verification.scores import scorer_of, verifiable_scorer
from riskbound.verification.threshold_classifier import UnknownClassError
from riskbound.verification.worst_scores import ScoredRows, WorstScores

_LEVELS = 31
_THRESHOLDS = 80
# One level alone would rest on a row or two. A proof needs room, so most are stricter than asked.
_STRICTNESS = 0.6, 0.8, 1.0, 1.2
# It tells candidates apart where none meets the requirements.
_FOR_RANKING = 0.25


@dataclass(frozen=True)
class Criterion:
    """How candidates are weighted in training and judged in tuning.

    With `has_threshold`, a model is judged at its best threshold, and not by its own predictions.
    """

    goal: Goal = field(default_factory=Goal)
    has_threshold: bool = False
    is_named: bool = False

    def weighted(self, training: Sample) -> Sample:
        """Weigh the training rows for the goal, by weights worked out from these rows alone."""
        goal = self.goal
        weights = training.weights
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
        """Judge a fitted model under the attack, by a loss from 0 to 1 on each part."""
        if self.has_threshold:
            try:
                scorer = self.scorer(model, threat)
                rows = [ScoredRows(scorer, part.X, part.y, self.goal, threat) for part in parts]
            except UnknownClassError:
                return [1.0] * len(parts)
            return [_threshold_loss(scored.roughly(_LEVELS)) for scored in rows]
        both = sum(parts[1:], parts[0])
        unsafe = ~Verification(model, both.X, both.y, threat, is_thorough=False).proven
        by_part = np.split(unsafe, np.cumsum([len(part) for part in parts[:-1]]))
        return list(map(mean_error, by_part, parts))

    def scorer(self, model: Estimator, threat: ThreatModel) -> Estimator:
        """Give the form of a model that its scores are taken from."""
        is_plain = self.is_named or threat.is_active
        # Without an attack, `scorer_of` reads no rows.
        return verifiable_scorer(model) if is_plain else scorer_of(model, cast(Rows, None), threat)

    def effective_size(self, sample: Sample) -> float:
        """Count the draws of equal weight that would give as noisy a loss as this sample (Kish)."""
        weights = self._balancing(sample.y) if self._is_about_a_class else sample.weights
        if weights is None or not weights.any():
            return sample.n_units
        codes = np.unique(sample.units, return_inverse=True)[1]
        means = np.bincount(codes, weights) / np.bincount(codes)
        return float(means.sum() ** 2 / (means @ means))

    def fewest_to_count(self, sample: Sample, delta: float) -> float:
        """Compute twice the rows on which a flawless model could just prove the requirements."""
        n = len(sample)
        n_positive = self.goal.is_positive(sample.y).sum()
        counts = Counts(n_positive, 0, 0, n - n_positive, right=n, answered=n, misranked=0)
        needs = [
            2 * np.log(1 / delta) / requirement.rate * n / max(1, bad + good)
            for requirement in self.goal.requirements
            if requirement.is_joint
            for bad, good in requirement.metric.ratios(counts)
        ]
        if self.goal.sets is not None:
            counts_by_class = np.unique(sample.y, return_counts=True)[1]
            n_tests = len(counts_by_class) + 1 if self.goal.each_class else 1
            rarity = n / counts_by_class.min() if self.goal.each_class else 1
            needs.append(2 * np.log(n_tests / delta) / self.goal.miss_rate * rarity)
        return float(max(needs, default=0))

    @property
    def _reweighs_classes(self) -> bool:
        """Tell whether the goal has costs or a prevalence."""
        return bool(self.goal.costs) or self.goal.prevalence is not None

    @property
    def _is_about_a_class(self) -> bool:
        """Tell whether some requirement is on a metric of one class."""
        # Weights would shift the probabilities that a given cut-off is in.
        has_cutoff = self.goal.cutoff is not None
        joint = [each for each in self.goal.requirements if each.is_joint]
        return not has_cutoff and any(each.metric.is_of_class for each in joint)

    def _balancing(self, y: Array) -> Array:
        """Weigh the rows so that the positive class counts as much as the rest."""
        sides = self.goal.is_positive(y).astype(int)
        return np.asarray(len(y) / (2 * np.bincount(sides)[sides]))


def mean_error(errors: Array, sample: Sample) -> float:
    """Average the errors by the rows' weights, and with every group counted alike."""
    _, codes, sizes = np.unique(sample.units, return_inverse=True, return_counts=True)
    weights = sample.weights if sample.is_weighted.any() else None
    return float(np.average(errors, weights=(1 if weights is None else weights) / sizes[codes]))


def _threshold_loss(scores: WorstScores) -> float:
    """Judge scores by the goal's objective at the best threshold that meets its requirements.

    It is averaged over several levels of strictness, and blended with the least overall error.
    """
    goal = scores.goal
    counts = counts_across(scores, scores.thresholds(_THRESHOLDS))
    rates = goal.objective.rate(counts)
    strain = [
        requirement.metric.rate(counts) / requirement.rate
        for requirement in goal.threshold_requirements
    ]
    worst = np.max([np.zeros(len(rates)), *strain], axis=0)
    at_best = np.mean([rates[worst <= strictness].min(initial=1) for strictness in _STRICTNESS])
    overall = 1 - counts.right / counts.n if goal.abstain else BALANCED_ERROR.rate(counts)
    return float((1 - _FOR_RANKING) * at_best + _FOR_RANKING * overall.min())
