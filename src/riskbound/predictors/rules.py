"""Rules that turn a model's outputs into predictions. docs/architecture.md says how to add one."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from riskbound.inputs import Array, Estimator, Rows, take
from riskbound.predictors.observed import Observed, outcomes_of
from riskbound.quantities.goal import Goal
from riskbound.quantities.outcomes import Outcomes
from riskbound.threat import ThreatModel
from riskbound.verification.engine import Verification, predict
from riskbound.verification.scores import NoScoresError, scorer_of
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.verification.worst_scores import ScoredRows


@dataclass(frozen=True)
class Rule(ABC):
    """How a fitted `model` comes to its predictions, and so what an attacker must achieve."""

    model: Estimator

    @abstractmethod
    def observe(self, X: Rows, y: Array, goal: Goal, threat: ThreatModel) -> Observed:
        """Work out each row's outcome, clean and at worst, without searching for attacks."""


class BestClass(Rule):
    """The model's own `predict`, which is safe on a row only if no attack changes its class."""

    def observe(self, X: Rows, y: Array, goal: Goal, threat: ThreatModel) -> Observed:
        verified = Verification(self.model, X, y, threat)
        predictions = verified.predictions
        clean = outcomes_of(predictions, np.ones(len(y), dtype=bool), y, goal)
        if not threat.is_active:
            return Observed(clean, clean, clean, predictions)

        is_stable = verified.proven | ~threat.attacks(y)
        # A wrong class is no false alarm, unless the attacker can make it the positive one.
        is_off_side = ~(goal.is_positive(y) | goal.is_positive(predictions))
        is_off_side &= goal.positive is not None
        rows = np.flatnonzero(is_off_side & ~is_stable & verified.wrong & pd.notna(predictions))
        if len(rows):
            anyone = threat.for_every_class()
            held = Verification(self.model, take(X, rows), predictions[rows], anyone)
            is_stable[rows] = held.proven
        at_worst = outcomes_of(predictions, is_stable, y, goal)

        # Among several classes, a prediction may change without ever becoming the positive one.
        if len(getattr(self.model, "classes_", ())) > 2 and np.any(is_off_side & ~is_stable):
            with suppress(NoScoresError):
                scored = ScoredRows(scorer_of(self.model, X, threat), X, y, goal, threat)
                may_be_flagged = scored.only_at(0.0).confused | ~is_off_side
                at_worst = replace(at_worst, confused=at_worst.confused & may_be_flagged)
        return Observed(clean, at_worst, clean, predictions, n_undecided=verified.n_undecided)


@dataclass(frozen=True)
class Threshold(Rule):
    """Flag the positive class where its score reaches the `value`, or else abstain below it.

    `scored` holds the rows that will be observed under attack, if others need their scores too.
    """

    value: float
    scored: ScoredRows | None = None

    def observe(self, X: Rows, y: Array, goal: Goal, threat: ThreatModel) -> Observed:
        def facing(faced: ThreatModel) -> tuple[Outcomes, int]:
            if faced.is_active and self.scored is not None:
                return self.scored.at(self.value), self.scored.n_undecided_at(self.value)
            rows = ScoredRows(scorer_for(self.model, X, faced), X, y, goal, faced)
            return rows.only_at(self.value), rows.n_undecided_at(self.value)

        clean, _ = facing(ThreatModel.none())
        at_worst, n_undecided = facing(threat)
        return Observed(clean, at_worst, clean, predict(self.model, X), n_undecided=n_undecided)


def rule_of(model: Estimator, goal: Goal, scored: ScoredRows | None = None) -> Rule:
    """Find the rule that a model predicts by, as far as the goal is about it."""
    thresholded = ThresholdClassifier.within(model)
    if thresholded is None or (goal.positive is None and not goal.abstain):
        return BestClass(model)
    assert thresholded.positive == goal.positive
    return Threshold(model, thresholded.threshold, scored)


def scorer_for(model: Estimator, X: Rows, threat: ThreatModel) -> Estimator:
    """Give the form of a model that its scores are taken from, with any threshold taken off."""
    thresholded = ThresholdClassifier.within(model)
    if thresholded is not None and not threat.is_active:
        return thresholded.scorer
    return scorer_of(model, X, threat)
