"""Certify a predictor that no row at hand has shaped. See docs/theory/holdout.md."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riskbound.certification.claim import Claim
from riskbound.certification.decisions.coverage_evaluation import CoverageEvaluation
from riskbound.certification.decisions.evaluation import Evaluation, asks_beyond_error
from riskbound.certification.decisions.plan import planned
from riskbound.certification.decisions.threshold_choice import ThresholdChoice, needs_plan
from riskbound.certification.intake import checked_for_model, memory_of
from riskbound.certification.ledger import Ledger
from riskbound.certification.proof import Proof, about_model, is_attack_harmless
from riskbound.certification.spec import Spec
from riskbound.checks.seen_before import beyond_chance, memories_to_inherit
from riskbound.data import Data, Findings
from riskbound.inputs import Array, Rows, Seed, column_names
from riskbound.predictors.fitted import FittedModel
from riskbound.predictors.predictor import Predictor, Setting
from riskbound.predictors.remarks import rare_class
from riskbound.predictors.rules import scorer_for
from riskbound.quantities.goal import Goal
from riskbound.seen import value_keys
from riskbound.verification.interval_regressor import IntervalRegressor
from riskbound.verification.registry import reading_once
from riskbound.verification.set_classifier import SetClassifier
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.verification.worst_scores import ScoredRows
from riskbound.wrappers import unwrap


class Pilot(NamedTuple):
    """Labelled rows that are not counted, on which the tests of thresholds can be planned."""

    X: Rows
    y: Array


def checked_for_predictor(predictor: Predictor, data: Data, spec: Spec) -> Data:
    """Send rows that will judge this predictor through the checks, and return them as repaired."""
    return checked_for_model(
        data,
        predictor.model,
        None if predictor.model is None else spec.attack,
        spec.goal,
        spec.assume,
        seen=predictor.known_rows,
    )


@reading_once()
def prove_fitted(predictor: Predictor, data: Data, spec: Spec, pilot: Pilot | None = None) -> Proof:
    """Prove the spec's bounds for a fitted predictor, by counting its errors on checked rows.

    Some rows are not counted if radii in sd or % must be measured on them, or the tests of
    thresholds planned. `pilot` has other labelled rows to plan on.
    """
    if pilot is not None and (n_shared := beyond_chance(value_keys(pilot.X), value_keys(data.X))):
        raise ValueError(
            f"{n_shared:,} of the rows are also in the pilot, which must be other rows."
        )
    ledger = Ledger(data, spec.confidence_level, spec.tries)
    attack = predictor.attack_meant_by(spec.attack, data)
    measured = ledger.set_aside_for_radii(attack, spec.seed)
    if measured is not None:
        pilot = pilot or Pilot(measured.X, measured.y)
    setting = predictor.facing(attack, data, None if measured is None else measured.X)
    predictor = setting.predictor
    claim = claim_on_unseen(ledger, setting)

    choice = None
    if spec.goal.level is not None:
        predictor, evaluation = _with_coverage(predictor, ledger, claim, spec)
    elif spec.goal.cutoff is not None:
        goal = predictor.goal_for_cutoff(spec.goal, data)
        evaluation = _evaluation(ledger, claim, goal)
        predictor = _with_cutoff(predictor, evaluation)
    elif choosing := predictor.goal_for_threshold(
        spec.goal, data, setting.threat, spec.needs_threshold
    ):
        predictor, evaluation, choice = _with_threshold(
            predictor, ledger, claim, choosing, pilot, spec.seed
        )
    else:
        goal = spec.goal
        if asks_beyond_error(goal, data):
            goal = predictor.goal_as_it_is(goal, data)
        evaluation = _evaluation(ledger, claim, goal)
    decision = evaluation.decide(predictor, choice)

    model = predictor.model
    if spec.goal.cutoff is not None:
        assert isinstance(model, ThresholdClassifier)
        model.goal_ = decision.goal
    is_shaped = decision.is_threshold_chosen and model is not None
    if is_shaped:
        vars(model).update(goal_=decision.goal, seen_rows_=memory_of(data, model))
    if isinstance(model, IntervalRegressor | SetClassifier) and unwrap(model).feature_names is None:
        model.columns_ = column_names(data.X)
    counted = evaluation.data
    remarks = predictor.remarks(counted, setting.threat, is_attack_harmless(decision.certificate))
    if decision.goal is None:
        remarks += rare_class(counted.y)
    decision = about_model(decision.remarking(remarks), model, data)
    if is_shaped:
        vars(model).update(certificate_=decision.certificate)
    return Proof(
        data=data,
        model=model,
        decision=decision,
        training_rows=np.zeros(0, dtype=int),
        counted_rows=ledger.counted_rows,
        extreme_rows=ledger.extreme_rows,
    )


def claim_on_unseen(ledger: Ledger, setting: Setting) -> Claim:
    """Spend the ledger's δ on a claim about a predictor that never saw its rows."""
    data = ledger.data
    premises = Findings()
    if not data.findings.violations:
        rows = "these rows" if data.groups is None else "any row of these groups"
        unseen = f"The model never saw {rows}, in preprocessing, tuning or training."
        premises = Findings(assumptions=(unseen,))
    return ledger.claim(setting.threat, premises).noting(setting.findings)


def _evaluation(ledger: Ledger, claim: Claim, goal: Goal) -> Evaluation:
    """Prepare to prove a goal on the rows that the ledger has not set aside."""
    return Evaluation(ledger.counted_data(), claim, goal, slices_of_all_rows=ledger.data.slices)


def _with_coverage(
    predictor: Predictor, ledger: Ledger, claim: Claim, spec: Spec
) -> tuple[Predictor, Evaluation]:
    """Give a predictor the intervals or sets that prove the goal, unless it keeps its own."""
    evaluation = CoverageEvaluation(
        ledger.counted_data(),
        claim,
        spec.goal,
        slices_of_all_rows=ledger.data.slices,
        is_widened=not spec.keeps_width,
    )
    if spec.keeps_width:
        return predictor, evaluation
    widened = evaluation.widened(predictor)
    if predictor.model is not None:
        vars(widened.model).update(inherited_rows_=memories_to_inherit(predictor.model))
    return widened, evaluation


def _with_threshold(
    predictor: Predictor, ledger: Ledger, claim: Claim, goal: Goal, pilot: Pilot | None, seed: Seed
) -> tuple[Predictor, Evaluation, ThresholdChoice]:
    """Give a predictor the threshold that proves the goal on the rows that stay counted."""
    if goal.positive is None and not goal.abstain:
        raise ValueError("A threshold sets one class against the rest. Name the positive class.")
    is_planned = needs_plan(goal, ledger.data.groups is not None)
    if is_planned and pilot is None:
        planning = ledger.set_aside_for_planning(seed)
        pilot = Pilot(planning.X, planning.y)
    model = predictor.model_with_scores(ledger.data, goal, None if pilot is None else pilot.X)
    scorer = scorer_for(model, ledger.data.X, claim.threat)
    plan = None
    if is_planned:
        assert pilot is not None
        plan = planned(ScoredRows(scorer, pilot.X, pilot.y, goal, claim.threat).for_planning())
    evaluation = _evaluation(ledger, claim, goal)
    choice = evaluation.threshold_choice(scorer, plan)
    thresholded = evaluation.thresholded(model, scorer, choice)
    return _predicting_by(thresholded, predictor), evaluation, choice


def _with_cutoff(predictor: Predictor, evaluation: Evaluation) -> Predictor:
    """Make a predictor flag the rows whose probability, or score, reaches the goal's cut-off."""
    data = evaluation.data
    goal = evaluation.goal
    model = predictor.model_with_scores(data, goal, None)
    scorer = scorer_for(model, data.X, evaluation.claim.threat)
    if (threshold := predictor.known_threshold(goal)) is not None:
        threat = evaluation.claim.threat
        thresholded = ThresholdClassifier(model, scorer, goal.positive, threshold, threat)
    else:
        probabilities = predictor.own_probabilities(data, goal.positive)
        thresholded = evaluation.at_cutoff(model, scorer, probabilities)
    return _predicting_by(thresholded, predictor)


def _predicting_by(thresholded: ThresholdClassifier, predictor: Predictor) -> Predictor:
    """Put a model with a threshold in the place of the one that a predictor had."""
    if isinstance(predictor, FittedModel):
        return replace(predictor, model=thresholded)
    return FittedModel(thresholded, predictor.name)
