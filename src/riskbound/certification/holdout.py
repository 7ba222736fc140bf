"""Train on some rows and count the errors on the others. See docs/theory/holdout.md."""

import numpy as np
from scipy import sparse
from scipy.special import betainccinv

from riskbound.certification.claim import Claim
from riskbound.certification.fitted import count_errors
from riskbound.certification.job import Job, Outcome
from riskbound.certification.sample import Sample
from riskbound.certification.search import Candidate
from riskbound.certification.tuning import choose, try_paths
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


def run(job: Job) -> Outcome:
    training, held_out, claim, candidate = prepare(job)
    model = training.fit(candidate.estimator)
    audit = Audit(model, held_out.X, held_out.y, claim.attack)
    groups = held_out.units if job.grouped else None
    certificate = count_errors(
        claim, audit.wrong, ~audit.proven, held_out.y, groups, str(candidate)
    )
    return Outcome(model, candidate, certificate, training.index, held_out.index)


def prepare(job: Job) -> tuple[Sample, Sample, Claim, Candidate]:
    """The split, and all that is learnt from its first part."""

    def learn() -> tuple[Sample, Sample, Claim, Candidate]:
        pilot_size = job.pilot()[0].n_units if job.shares_attack else 0
        training, held_out = job.split(max(training_size(job), pilot_size))
        claim = job.claim(training)
        tuning = _enough_to_tune(training) if job.is_named else training
        search = job.search(tuning, claim.attack, len(training), n_tuning=len(tuning))
        return training, held_out, claim, choose(search, tuning, claim.attack, job.n_jobs)

    return job.remember("holdout", learn)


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
    attack = job.claim(first).attack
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
    return max(int(sizes[bounds.argmin()]), first.n_units)
