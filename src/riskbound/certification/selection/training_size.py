"""How many rows the hold-out method trains on."""

import numpy as np
from scipy.special import betainccinv

from riskbound.certification.job import Job
from riskbound.certification.selection.tuning import Race
from riskbound.resampling.lobag import LobagClassifier

_FIRST_SHARE = 0.3
_LAST_SHARE = 0.8
# A forecast from few rows is rough, so it may not stray as far from the middle.
_ROWS_TO_TRUST = 500
_ROUGH_SHARES = 0.4, 0.65
_ENOUGH_TO_FORECAST = 3000
_FEWEST_TO_FORECAST = 30
_ROWS_TO_VALIDATE = 500
# The error in excess of the best possible is taken to fall as this power of the training rows.
_LEARNING_RATE = 0.75


def training_size(job: Job) -> int:
    """Choose how many draws to train on, so that the forecast hold-out bound is least.

    The forecast reads only the first draws, which all go to training.
    """
    n = job.splits.sample.n_units
    fewest = int(_FIRST_SHARE * n)
    is_costly = any(isinstance(core, LobagClassifier) for core in job.models.cores)
    if fewest < _FEWEST_TO_FORECAST or is_costly:
        return n // 2
    first, _ = job.splits.after(min(fewest, _ENOUGH_TO_FORECAST))
    claim = job.claim(first)
    n_read = first.n_units
    first = first.tamed(first) if job.models.is_named else first
    first = job.criterion.weighted(first)
    race = Race(first, claim.threat, job.criterion, job.n_jobs, _ROWS_TO_VALIDATE, True)
    if race.folds:
        job.models.search(first, claim.threat, n // 2).probe(race)
    if not race.trials:
        return n // 2
    trial = min(race.trials, key=lambda trial: trial.score)

    # Training and validation error close in on the best possible from either side.
    excess = max(0.0, trial.validation_error - trial.training_error) / 2
    if n_read >= _ROWS_TO_TRUST:
        # Trees fit noise too. The larger an error is on so many rows, the more of it is noise.
        excess = min(excess, trial.validation_error * (1 - trial.validation_error) ** 4 / 2)
    excess += 1 / trial.n_training
    limit = max(0.0, trial.validation_error - excess)
    shares = (_FIRST_SHARE, _LAST_SHARE) if n_read >= _ROWS_TO_TRUST else _ROUGH_SHARES
    sizes = (np.linspace(*shares, 51) * n).astype(int)
    most = n - job.criterion.fewest_to_count(first, claim.budget.delta)
    sizes = np.unique(np.minimum(sizes, int(max(most, fewest))))
    rates = np.minimum(limit + excess * (trial.n_training / sizes) ** _LEARNING_RATE, 0.99)
    counted = (n - sizes) * (job.criterion.effective_size(first) / first.n_units)
    bounds = betainccinv(rates * counted + 1, (1 - rates) * counted, claim.budget.delta)
    return max(int(sizes[bounds.argmin()]), n_read)
