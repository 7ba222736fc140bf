"""Train on some rows and count the errors on the others. See docs/theory/holdout.md."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy import sparse

from riskbound.certification.claim import Claim
from riskbound.certification.decisions.coverage_evaluation import CoverageEvaluation
from riskbound.certification.decisions.evaluation import Evaluation
from riskbound.certification.decisions.threshold_choice import needs_plan
from riskbound.certification.job import Job, MethodResult, once_per_job, without_wild_rows
from riskbound.certification.methods.planning import plan_from_training_rows
from riskbound.certification.selection.candidates import Candidate
from riskbound.certification.selection.fallback import constant_like, loses_to_constant
from riskbound.certification.selection.search import choose
from riskbound.certification.selection.training_size import training_size
from riskbound.certification.selection.tuning import ENOUGH_ROWS, Race
from riskbound.certification.splits import Sample
from riskbound.inputs import Estimator
from riskbound.predictors.fitted import FittedModel
from riskbound.predictors.probabilities import probability_of
from riskbound.stages import begin
from riskbound.verification.set_classifier import SetClassifier

_ROWS_TO_TUNE = 15_000
_CELLS_TO_TUNE = 10_000_000
_ROWS_TO_VALIDATE = 1200


def check(job: Job) -> None:
    """Refuse nothing, since the hold-out covers every model."""


def run(job: Job) -> MethodResult:
    """Train for the goal, and then judge the model on the held-out rows as any fitted one is."""
    prepared = prepare(job)
    criterion = job.criterion
    counted = prepared.held_out
    begin(f"Counting the errors on {len(counted):,} rows")
    kind = Evaluation if criterion.goal.sets is None else CoverageEvaluation
    evaluation = kind(
        job.data[np.sort(counted.index)],
        prepared.claim,
        criterion.goal,
        slices_of_all_rows=job.data.slices,
    )
    model = prepared.model
    choice = None
    if criterion.has_threshold:
        threat = prepared.claim.threat
        scorer = criterion.scorer(model, threat)
        plan = None
        if needs_plan(criterion.goal, job.is_grouped):
            plan = plan_from_training_rows(
                job, prepared.candidate, prepared.training, scorer, threat
            )
        choice = evaluation.threshold_choice(scorer, plan)
        model = evaluation.thresholded(model, scorer, choice)
    elif criterion.goal.cutoff is not None:
        probabilities = probability_of(criterion.goal.positive, model, evaluation.data.X)
        scorer = criterion.scorer(model, prepared.claim.threat)
        model = evaluation.at_cutoff(model, scorer, probabilities)
    elif isinstance(evaluation, CoverageEvaluation):
        scorer = criterion.scorer(model, prepared.claim.threat)
        unsized = FittedModel(SetClassifier(model, scorer, 0.0), str(prepared.candidate))
        model = cast(Estimator, evaluation.widened(unsized).model)
    decision = evaluation.decide(FittedModel(model, str(prepared.candidate)), choice)
    return MethodResult(
        model, prepared.candidate, decision.certificate, prepared.training, counted, decision
    )


@dataclass(frozen=True, eq=False)
class Prepared:
    """The split, and all that is learnt from its first part. `model` is fitted on `training`."""

    training: Sample
    held_out: Sample
    claim: Claim
    candidate: Candidate
    model: Estimator


@once_per_job
def prepare(job: Job) -> Prepared:
    """Split the rows where the bound is expected to be least, and tune and fit a model."""
    return prepare_after(job, training_size(job))


def prepare_after(job: Job, n_training: int) -> Prepared:
    """Tune and fit a model on the first `n_training` rows or groups, and hold out the rest."""
    first, held_out = job.splits.after(n_training)
    training, claim = without_wild_rows(job, first, first, job.claim(first))
    if (times := job.splits.times) is not None:
        claim = claim.within(period=times.period(held_out.index))
    training = job.criterion.weighted(training)
    tuning = _enough_to_tune(training) if job.models.is_named else training
    search = job.models.search(tuning, claim.threat, len(training), n_tuning=len(tuning))
    n_validation = _ROWS_TO_VALIDATE if job.models.is_named else ENOUGH_ROWS
    race = Race(tuning, claim.threat, job.criterion, job.n_jobs, n_validation)
    candidate, error = choose(search, race)
    begin(f"Training on {len(training):,} rows")
    model = training.fit(candidate.estimator)
    has_fallback = (
        job.models.is_named
        and claim.threat.is_active
        and not job.criterion.has_threshold
        and job.criterion.goal.cutoff is None
        and job.criterion.goal.sets is None
    )
    if has_fallback and loses_to_constant(model, error, training, claim.threat):
        candidate = constant_like(candidate, training)
        model = training.fit(candidate.estimator)
    return Prepared(training, held_out, claim, candidate, model)


def _enough_to_tune(training: Sample) -> Sample:
    """Take the part of a large dense table that chooses nearly the same settings as all of it."""
    if sparse.issparse(training.source):
        return training
    share = max(_ROWS_TO_TUNE, _CELLS_TO_TUNE / training.source.shape[1]) / len(training)
    return training.split(max(int(share * training.n_units), training.units_until_two_classes()))[0]
