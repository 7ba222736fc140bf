"""What becomes of each counted row under a model's own answers."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from riskbound.inputs import Array, Estimator, Rows, take
from riskbound.quantities.goal import Goal
from riskbound.quantities.metrics import AUC
from riskbound.quantities.outcomes import Outcomes
from riskbound.threat import ThreatModel
from riskbound.verification.engine import Verification, predict
from riskbound.verification.error import attack_rows
from riskbound.verification.scores import NoScoresError, scorer_of
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.verification.worst_scores import ScoredRows


@dataclass(frozen=True, eq=False)
class Observed:
    """The outcomes without the attacker, at worst, and under the attacks that can be found.

    The `answers` are those without the attacker.
    """

    clean: Outcomes
    at_worst: Outcomes
    in_hand: Outcomes
    answers: Array

    @classmethod
    def of(cls, model: Estimator, X: Rows, y: Array, goal: Goal, threat: ThreatModel) -> "Observed":
        scorer = scorer_for(model, X, threat) if AUC in goal.metrics else None

        def outcomes(X: Rows, threat: ThreatModel) -> Outcomes:
            found = _outcomes(model, X, y, goal, threat)
            if scorer is None:
                return found
            scores = ScoredRows(scorer, X, y, goal, threat).roughly()
            return replace(found, scores=scores.worst)

        clean, answers = outcomes(X, nobody := ThreatModel.none()), predict(model, X)
        if not threat.is_active:
            return cls(clean, clean, clean, answers)
        examples = attack_rows(model, X, y, threat).examples if goal.two_sided else None
        in_hand = clean if examples is None else outcomes(examples, nobody)
        return cls(clean, outcomes(X, threat), in_hand, answers)

    def seen_by(self, attacked: bool, is_upper: bool = True) -> Outcomes:
        """A rate is bounded from above by what may happen, and from below by what does."""
        return self.clean if not attacked else self.at_worst if is_upper else self.in_hand


def scorer_for(model: Estimator, X: Rows, threat: ThreatModel) -> Estimator:
    """What to take scores from, with any threshold taken off."""
    own = ThresholdClassifier.within(model)
    return own.scorer if own and not threat.is_active else scorer_of(model, X, threat)


def of_answers(answers: Array, is_stable: Array, y: Array, goal: Goal) -> Outcomes:
    """An answer that is not stable may become any other."""
    right = is_stable & (answers.astype(object) == y)
    confused = np.where(goal.is_positive(y), ~right, goal.is_positive(answers) | ~is_stable)
    return goal.outcomes(y, confused, ~right, right, np.ones(len(y), dtype=bool))


def _outcomes(model: Estimator, X: Rows, y: Array, goal: Goal, threat: ThreatModel) -> Outcomes:
    if own := ThresholdClassifier.within(model):
        assert own.positive == goal.positive
        return ScoredRows(scorer_for(model, X, threat), X, y, goal, threat).at(own.threshold)
    answers, is_stable = predict(model, X), ~(threat.attacks(y) & threat.is_active)
    is_other = ~(goal.is_positive(y) | goal.is_positive(answers)) & (goal.positive is not None)
    if len(rows := np.flatnonzero(~is_stable & ((answers == y) | is_other) & pd.notna(answers))):
        everyone = threat.for_every_class()
        is_stable[rows] = Verification(model, take(X, rows), answers[rows], everyone).proven
    found = of_answers(answers, is_stable, y, goal)
    if len(getattr(model, "classes_", ())) <= 2 or not np.any(is_other & ~is_stable):
        return found
    # Among several classes, an answer may change without ever becoming the positive one.
    with suppress(NoScoresError):
        may_be_flagged = ScoredRows(scorer_of(model, X, threat), X, y, goal, threat).at(0.0)
        return replace(found, confused=found.confused & (may_be_flagged.confused | ~is_other))
    return found
