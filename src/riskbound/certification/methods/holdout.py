"""Train on some rows and count the errors on the others. See docs/theory/holdout.md."""

from dataclasses import dataclass
from functools import partial

import pandas as pd
from scipy import sparse

from riskbound.bounds.binomial import clopper_pearson, hoeffding_limit
from riskbound.certification.budget import Budget
from riskbound.certification.certificate import Certificate
from riskbound.certification.claim import BoundTerms, Claim, Theorem
from riskbound.certification.job import Job, MethodResult, once_per_job, without_wild_rows
from riskbound.certification.methods.evidence import Evidence
from riskbound.certification.selection.candidates import Candidate
from riskbound.certification.selection.fallback import constant_like, loses_to_constant
from riskbound.certification.selection.search import choose
from riskbound.certification.selection.training_size import training_size
from riskbound.certification.selection.tuning import ENOUGH_ROWS, Race
from riskbound.certification.splits import Sample
from riskbound.checks.timeline import Timeline
from riskbound.inputs import Array, Estimator
from riskbound.quantities import Quantity
from riskbound.stages import begin
from riskbound.verification.engine import Verification

_ROWS_TO_TUNE, _CELLS_TO_TUNE = 15_000, 10_000_000
_ROWS_TO_VALIDATE = 1200


def check(job: Job) -> None:
    """The hold-out covers every model."""


def run(job: Job) -> MethodResult:
    found = prepare(job)
    model, counted, name = found.model, found.held_out, str(found.candidate)
    begin(f"Counting the errors on {len(counted):,} rows")
    rows = Verification(model, counted.X, counted.y, found.claim.threat)
    groups = counted.units if job.is_grouped else None
    timeline = Timeline.of(job.data)[counted.index]
    claim = found.claim.after_counting(timeline, counted.y, rows.wrong, ~rows.proven)
    certificate = count_errors(claim, rows.wrong, ~rows.proven, counted.y, groups, name)
    return MethodResult(model, found.candidate, certificate, found.training, counted)


def recompute(stored: Evidence) -> Theorem:
    if len(stored.training) > len(stored.pilot):
        raise ValueError("the model was trained on counted rows")
    rows = Verification(stored.model, stored.counted.X, stored.counted.y, stored.threat)
    return partial(mean_bound, rows.wrong, ~rows.proven, stored.counted.y, stored.groups)


def count_errors(
    claim: Claim, wrong: Array, unsafe: Array, y: Array, groups: Array | None, model: str
) -> Certificate:
    """The hold-out certificate, given which untouched rows the model fails on."""
    theorem = partial(mean_bound, wrong, unsafe, y, groups)
    return claim.prove(theorem, y, method="holdout", model=model, groups=groups)


def mean_bound(
    wrong: Array, unsafe: Array, y: Array, groups: Array | None, quantity: Quantity, budget: Budget
) -> BoundTerms:
    rows = quantity.rows(y)
    losses = pd.Series(quantity.values(wrong, unsafe)[rows], dtype=float)
    if groups is None:
        parameters = {"errors": int(losses.sum())}
        limit = clopper_pearson(parameters["errors"], len(losses), confidence_level=budget.level)
    else:
        parameters, losses = {"rows": len(losses)}, losses.groupby(groups[rows]).mean()
        limit = hoeffding_limit(losses.sum(), len(losses) - losses.sum(), budget.delta)
    return BoundTerms.of_bound(limit, losses.mean(), len(losses), **parameters)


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
    return prepare_after(job, training_size(job))


def prepare_after(job: Job, n_training: int) -> Prepared:
    first, held_out = job.splits.after(n_training)
    training, claim = without_wild_rows(job, first, first, job.claim(first))
    if (times := job.splits.times) is not None:
        claim = claim.for_period(times.period(held_out.index))
    training = job.criterion.weighted(training)
    tuning = _enough_to_tune(training) if job.models.is_named else training
    search = job.models.search(tuning, claim.threat, len(training), n_tuning=len(tuning))
    n_validation = _ROWS_TO_VALIDATE if job.models.is_named else ENOUGH_ROWS
    race = Race(tuning, claim.threat, job.criterion, job.n_jobs, n_validation)
    candidate, error = choose(search, race)
    begin(f"Training on {len(training):,} rows")
    model = training.fit(candidate.estimator)
    has_fallback = (
        job.models.is_named and claim.threat.is_active and not job.criterion.has_threshold
    )
    if has_fallback and loses_to_constant(model, error, training, claim.threat):
        candidate = constant_like(candidate, training)
        model = training.fit(candidate.estimator)
    return Prepared(training, held_out, claim, candidate, model)


def _enough_to_tune(training: Sample) -> Sample:
    """On large dense tables, a part chooses nearly the same settings in far less memory."""
    if sparse.issparse(training.source):
        return training
    share = max(_ROWS_TO_TUNE, _CELLS_TO_TUNE / training.source.shape[1]) / len(training)
    return training.split(max(int(share * training.n_units), training.units_until_two_classes()))[0]
