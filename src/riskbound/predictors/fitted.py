"""A fitted model as a predictor: it is run, and verified, here."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from riskbound.data import Data, Findings
from riskbound.inputs import Array, Estimator, Rows, take
from riskbound.predictors.coverage_rules import CoverageRule, coverage_rule, rule_to_widen
from riskbound.predictors.observed import Observed
from riskbound.predictors.own_attack import attack_for
from riskbound.predictors.predictor import Predictor, Setting
from riskbound.predictors.remarks import remarks_on_model
from riskbound.predictors.rules import rule_of, scorer_for
from riskbound.quantities.goal import Goal
from riskbound.quantities.metrics import AUC
from riskbound.quantities.outcomes import Outcomes
from riskbound.seen import SeenRows
from riskbound.stages import announced
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.categories import (
    require_known_categories,
    threat_model_for,
    unknown_categories,
)
from riskbound.verification.engine import Verification
from riskbound.verification.error import attack_rows
from riskbound.verification.files.loading import LoadedModel
from riskbound.verification.files.onnx_model import OnnxModel
from riskbound.verification.model import VerifiableModel
from riskbound.verification.scores import has_scores
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.verification.worst_scores import ScoredRows
from riskbound.wrappers import is_regressor, layers, unwrap


@dataclass(frozen=True, eq=False)
class FittedModel(Predictor):
    """A model that can be asked about any row. `premises` say how it was matched to the rows."""

    model: Estimator = field()
    name: str = field()
    known_rows: SeenRows | None = None
    premises: Findings = field(default_factory=Findings)
    scored: ScoredRows | None = None
    brackets_may_suffice: bool = True

    @classmethod
    def of(cls, model: Estimator) -> "FittedModel":
        """Wrap a user's model or run, under the name of its class."""
        return cls(model, name_of(model), getattr(model, "known_rows", None))

    def attack_meant_by(self, asked: Attack, data: Data) -> Attack:
        return attack_for(self.model, data.X, asked)

    def facing(self, attack: Attack, data: Data, measured_on: Rows | None = None) -> Setting:
        X = data.X
        _require_same_task(self.model, data)
        threat, _ = threat_model_for(self.model, X, data.y, attack, measured_on)
        assumptions = [*file_assumptions(self.model, X), *threat.assumptions(X)]
        if not data.is_regression:
            require_shared_labels(getattr(self.model, "classes_", None), data.y)
        require_known_categories(threat, X, self.model)
        threat.require_fitting_range(X)
        doubts = [*threat.doubts(X), *unknown_categories(self.model, X), *self.premises.warnings]
        findings = Findings(assumptions=tuple(assumptions), warnings=announced(doubts))
        return Setting(self, threat, findings + self.premises)

    def goal_as_it_is(self, goal: Goal, data: Data) -> Goal:
        if thresholded := ThresholdClassifier.within(self.model):
            if thresholded.positive is None:
                goal = replace(goal, abstain=True)
            elif goal.positive not in (None, thresholded.positive):
                raise ValueError(
                    f"The model's threshold is for class {thresholded.positive!r}. Keep that as "
                    "the positive class, or give a requirement to choose a new threshold."
                )
            elif goal.abstain:
                raise ValueError("To abstain takes a model with scores, and a requirement.")
            else:
                goal = replace(goal, positive=thresholded.positive)
        return self._for_classes(goal, data.y)

    def goal_for_threshold(
        self, goal: Goal, data: Data, threat: ThreatModel, is_needed: bool
    ) -> Goal | None:
        if not goal.requirements:
            return None
        earlier = ThresholdClassifier.within(self.model)
        if earlier and goal.positive is None and not goal.abstain:
            goal = replace(goal, positive=earlier.positive)
        goal = self._for_classes(goal, data.y)
        is_possible = goal.threshold_requirements and has_scores(self.model, threat.is_active)
        return goal if is_needed or is_possible else None

    def goal_for_cutoff(self, goal: Goal, data: Data) -> Goal:
        return self._for_classes(goal, data.y)

    def _for_classes(self, goal: Goal, y: Array) -> Goal:
        """Check a goal against the model's classes or, if it lists none, against the labels."""
        return goal.for_classes(getattr(self.model, "classes_", np.unique(y)), y)

    def goal_with_metrics(self, goal: Goal, data: Data, threat: ThreatModel) -> Goal:
        is_scored = self.threshold is not None or has_scores(self.model, threat.is_active)
        return goal.with_metrics(is_scored, data.groups is not None, data.slices is not None)

    def coverage_rule(self, goal: Goal) -> CoverageRule:
        return coverage_rule(self.model, goal)

    def ready_to_widen(self, data: Data, goal: Goal, threat: ThreatModel) -> Predictor:
        return replace(self, model=rule_to_widen(self.model, data.X, data.y, goal, threat).model)

    def widened(self, goal: Goal, offsets: dict[Any, float]) -> Predictor:
        return replace(self, model=self.coverage_rule(goal).model_at(offsets))

    def scoring_by(self, scored: ScoredRows | None, brackets_may_suffice: bool) -> Predictor:
        return replace(self, scored=scored, brackets_may_suffice=brackets_may_suffice)

    def observe(self, data: Data, goal: Goal, threat: ThreatModel) -> Observed:
        X = data.X
        y = data.y
        if goal.level is not None:
            return self.coverage_rule(goal).observe(X, y, goal, threat)
        nobody = ThreatModel.none()
        scored = self.scored
        if scored is None and AUC in goal.metrics:
            scorer = scorer_for(self.model, X, threat)
            may_suffice = self.brackets_may_suffice
            scored = ScoredRows(scorer, X, y, goal, threat, brackets_may_suffice=may_suffice)
        rule = rule_of(self.model, goal, scored)

        def ranked(outcomes: Outcomes, rows: Rows, faced: ThreatModel) -> Outcomes:
            if scored is None or AUC not in goal.metrics:
                return outcomes
            scores = scored if faced.is_active else ScoredRows(scored.scorer, rows, y, goal, faced)
            return replace(outcomes, scores=scores.for_ranking())

        observed = rule.observe(X, y, goal, threat)
        if not hasattr(self.model, "classes_") and observed.clean.wrong.all():
            require_shared_labels(pd.unique(observed.predictions), y)
        clean = ranked(observed.clean, X, nobody)
        if not threat.is_active:
            return Observed(clean, clean, clean, observed.predictions)
        under_found_attacks = clean
        if goal.two_sided:
            attacked = attack_rows(self.model, X, y, threat).examples
            fooled = rule.observe(attacked, y, goal, nobody).clean
            under_found_attacks = ranked(fooled, attacked, nobody)
        at_worst = ranked(observed.at_worst, X, threat)
        observed = replace(
            observed, clean=clean, at_worst=at_worst, under_found_attacks=under_found_attacks
        )
        if not goal.needs_best_case:
            return observed
        return observed.with_best_case(self._stable_mistakes(observed, data, threat))

    def _stable_mistakes(self, observed: Observed, data: Data, threat: ThreatModel) -> Array:
        """Mark the wrong predictions that are proven to stay as they are under the attack."""
        wrong = observed.clean.wrong
        is_stable = wrong & ~threat.attacks(data.y)
        rows = np.flatnonzero(wrong & ~is_stable)
        if len(rows):
            predictions = observed.predictions[rows]
            anyone = threat.for_every_class()
            is_stable[rows] = Verification(
                self.model, take(data.X, rows), predictions, anyone
            ).proven
        return is_stable

    def remarks(self, data: Data, threat: ThreatModel, is_attack_harmless: bool) -> tuple[str, ...]:
        return remarks_on_model(self.model, data.X, threat, is_attack_harmless)


def name_of(model: Estimator) -> str:
    """Name the class of the model inside any pipelines, searches and thresholds."""
    for layer in layers(model):
        if isinstance(layer.core, ThresholdClassifier):
            return name_of(layer.core.estimator)
    return type(unwrap(model).core).__name__


def _require_same_task(model: Estimator, data: Data) -> None:
    """Refuse a regressor for rows that are labelled with classes, and the reverse."""
    if is_regressor(model) and not data.is_regression:
        raise ValueError(
            f"{name_of(model)} predicts a number, and this judges classes. Pass it to "
            "certify_interval."
        )
    if data.is_regression and not is_regressor(model):
        raise ValueError(f"{name_of(model)} predicts classes, and the label is a number.")


def file_assumptions(model: Estimator, X: Rows) -> list[str]:
    """List what the file that a model came from leaves open, once the rows are seen to fit it."""
    parts = unwrap(model)
    if isinstance(parts.core, OnnxModel):
        parts.core.require_whole_numbers(parts.transform(X))
    assumptions: list[str] = []
    for layer in layers(model):
        if isinstance(layer.core, LoadedModel | VerifiableModel):
            assumptions += layer.core.assumptions
    return assumptions


def require_shared_labels(classes: Any, y: Array) -> None:
    """Refuse labels of which none is among a model's classes: they must be coded otherwise."""
    if classes is not None and not set(np.asarray(classes).tolist()) & set(y.tolist()):
        raise ValueError(
            f"No label in y (such as {y.tolist()[0]!r}) is one of the model's classes, "
            f"{np.asarray(classes).tolist()[:10]}. Encode y as it was encoded for training, or "
            "give load_model the classes."
        )
