"""Train on some rows and count the errors on the others. See docs/theory/holdout.md."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import betainccinv

from riskbound.certification.claim import Claim
from riskbound.certification.fallback import constant_like, loses_to_constant
from riskbound.certification.fitted import count_errors
from riskbound.certification.job import Job, Outcome
from riskbound.certification.sample import Sample
from riskbound.certification.search import Candidate
from riskbound.certification.training_rows import without_wild_rows
from riskbound.certification.tuning import choose, try_paths
from riskbound.inputs import Estimator
from riskbound.robustness.audit import Audit
from riskbound.robustness.transparent import HardVote

_FIRST_SHARE = 0.3
_LAST_SHARE = 0.8
_ENOUGH_TO_FORECAST = 3000
_FEWEST_TO_FORECAST = 30
_ROWS_TO_TUNE, _CELLS_TO_TUNE = 15_000, 10_000_000
# The error in excess of the best possible is taken to fall as this power of the training rows.
_LEARNING_RATE = 0.75


def check(job: Job) -> None:
    """The hold-out covers every model."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """The split, and all that is learnt from its first part. `model` is fitted on `training`."""

    training: Sample
    held_out: Sample
    claim: Claim
    candidate: Candidate
    model: Estimator


def run(job: Job) -> Outcome:
    found = prepare(job)
    model, held_out, candidate = found.model, found.held_out, found.candidate
    audit = Audit(model, held_out.X, held_out.y, found.claim.attack)
    groups = held_out.units if job.grouped else None
    certificate = count_errors(
        found.claim, audit.wrong, ~audit.proven, held_out.y, groups, str(candidate)
    )
    return Outcome(model, candidate, certificate, found.training.index, held_out.index)


def prepare(job: Job) -> Prepared:
    return job.remember("holdout", lambda: _learn(job))


def _learn(job: Job) -> Prepared:
    pilot_size = job.pilot()[0].n_units if job.shares_attack else 0
    first, held_out = job.split(max(training_size(job), pilot_size))
    training, claim = without_wild_rows(job, first, first, job.claim(first))
    tuning = _enough_to_tune(training) if job.is_named else training
    search = job.search(tuning, claim.attack, len(training), n_tuning=len(tuning))
    candidate, error = choose(search, tuning, claim.attack, job.n_jobs)
    model = training.fit(candidate.estimator)
    has_fallback = job.is_named and claim.attack.is_active
    if has_fallback and loses_to_constant(model, error, training, claim.attack):
        candidate = constant_like(candidate, training)
        model = training.fit(candidate.estimator)
    return Prepared(training, held_out, claim, candidate, model)


def _enough_to_tune(training: Sample) -> Sample:
    """On large dense tables, a part chooses nearly the same settings in far less memory."""
    if sparse.issparse(training.source):
        return training
    share = max(_ROWS_TO_TUNE, _CELLS_TO_TUNE / training.source.shape[1]) / len(training)
    return training.split(max(int(share * training.n_units), training.units_until_two_classes()))[0]


def training_size(job: Job) -> int:
    """How many draws to train on, forecast from the first ones, which all go to training."""
    n = job.sample.n_units
    fewest = int(_FIRST_SHARE * n)
    is_costly = any(isinstance(core, HardVote) for core in job.cores())
    if fewest < _FEWEST_TO_FORECAST or is_costly:
        return n // 2
    first, _ = job.split(min(fewest, _ENOUGH_TO_FORECAST))
    attack, n_read = job.claim(first).attack, first.n_units
    first = first.tamed(first) if job.is_named else first
    search = job.search(first, attack, n // 2)
    paths = [path[1::2] or path if search.is_smooth else path for path in search.paths()]
    if not (trials := try_paths(search, paths, first, attack, job.n_jobs)):
        return n // 2
    trial = min(trials, key=lambda trial: trial.score)

    # Training and validation error close in on the best possible from either side.
    excess = max(0.0, trial.validation_error - trial.training_error) / 2 + 1 / trial.n_training
    limit = max(0.0, trial.validation_error - excess)
    sizes = np.unique(np.linspace(fewest, _LAST_SHARE * n, 51).astype(int))
    rates = np.minimum(limit + excess * (trial.n_training / sizes) ** _LEARNING_RATE, 0.99)
    bounds = betainccinv(rates * (n - sizes) + 1, (1 - rates) * (n - sizes), job.delta)
    return max(int(sizes[bounds.argmin()]), n_read)
