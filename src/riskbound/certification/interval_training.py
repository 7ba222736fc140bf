"""Train a regressor on some rows, and widen its intervals on the others."""

import numpy as np

from riskbound.certification.decisions.coverage_evaluation import CoverageEvaluation
from riskbound.certification.decisions.slices import slicings_of
from riskbound.certification.intake import memory_of
from riskbound.certification.ledger import Ledger
from riskbound.certification.opening import open_training
from riskbound.certification.proof import Proof, about_model, is_attack_harmless
from riskbound.certification.selection.regressors import REGRESSORS, fit_intervals, training_draws
from riskbound.certification.selection.search import refuse_frozen
from riskbound.certification.spec import HOLDOUT, Spec
from riskbound.certification.splits import Splits
from riskbound.inputs import Trainable, as_generator
from riskbound.options import option
from riskbound.predictors.fitted import FittedModel, name_of
from riskbound.predictors.own_attack import intended_attack
from riskbound.quantities.metrics import HALF_WIDTH
from riskbound.stages import begin
from riskbound.wrappers import is_regressor


def prove_intervals(
    estimator: Trainable | str, ledger: Ledger, spec: Spec, n_jobs: int | None
) -> Proof:
    """Split a ledger's rows, train on the first, and prove the spec's intervals on the rest."""
    data = ledger.data
    goal = spec.goal
    assert goal.interval is not None
    _require_regressor(estimator)
    if list(spec.methods) != [HOLDOUT]:
        raise ValueError(f"Only the method holdout proves intervals. Drop {option('method')}.")
    rng = as_generator(spec.seed)
    attack = intended_attack(estimator, spec.attack)
    # Too many slices should show before the training, and not after it.
    slicings_of(data.slices, data.group_codes)
    is_named = isinstance(estimator, str)
    sample, extreme_rows, claim_after = open_training(ledger, attack, is_named, rng)

    # The level gets at least half of δ.
    delta = (1 - spec.confidence_level) / spec.tries / 2
    splits = Splits(sample, needs_pilot=True, times=data.times, is_regression=True)
    training, counted = splits.after(training_draws(sample.n_units, goal.interval, delta))
    claim = claim_after(training)
    if data.times is not None:
        claim = claim.within(period=data.times.period(counted.index))
    counted_rows = np.sort(counted.index)
    evaluation = CoverageEvaluation(data[counted_rows], claim, goal, slices_of_all_rows=data.slices)
    evaluation.require_enough_rows()

    begin(f"Training on {len(training):,} rows")
    fitted = fit_intervals(
        estimator,
        training,
        claim.threat,
        level=goal.interval,
        may_adapt=HALF_WIDTH not in goal.named,
        seed=int(rng.integers(2**31)),
        n_jobs=n_jobs,
    )
    begin(f"Widening the intervals on {len(counted):,} rows")
    predictor = evaluation.widened(FittedModel(fitted.model, fitted.name))
    decision = evaluation.decide(predictor)

    model = predictor.model
    assert model is not None
    vars(model)["seen_rows_"] = memory_of(data)
    is_harmless = is_attack_harmless(decision.certificate)
    decision = decision.remarking(predictor.remarks(evaluation.data, claim.threat, is_harmless))
    return Proof(
        data=data,
        model=model,
        decision=about_model(decision, model, data),
        training_rows=np.sort(training.index),
        counted_rows=counted_rows,
        extreme_rows=extreme_rows,
        settings=fitted.settings,
    )


def _require_regressor(estimator: Trainable | str) -> None:
    """Refuse anything but an unfitted regressor, or the name of one of ours."""
    if isinstance(estimator, str):
        if estimator not in REGRESSORS:
            names = ", ".join(REGRESSORS)
            raise ValueError(f"For a regression, choose {names}; got {estimator!r}.")
    elif not is_regressor(estimator):
        raise ValueError(f"{name_of(estimator)} is no regressor, and the label is a number.")
    refuse_frozen(estimator)
