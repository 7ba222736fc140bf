"""Choose among candidates by their cross-validated loss, on rows that no bound counts."""

from functools import partial
from itertools import product

import numpy as np

from riskbound.certification.selection.criterion import Criterion
from riskbound.certification.selection.search import Candidate, Search, Trial, WarmStartPath
from riskbound.certification.splits import Sample
from riskbound.inputs import Array
from riskbound.parallel import run_tasks
from riskbound.threat import ThreatModel

_FOLDS = 5
# More validation rows than this barely change the choice, so further folds are skipped.
_ENOUGH_VALIDATION_ROWS = 3000
# A path that is this many standard errors behind after one fold gets no further ones.
_HOPELESS = 2.5


def choose(
    search: Search, sample: Sample, threat: ThreatModel, criterion: Criterion, n_jobs: int | None
) -> tuple[Candidate, float | None]:
    """The candidate to train, and its validation error if there was a choice."""
    paths = search.paths()
    is_only = len(paths) == 1 and len(paths[0]) == 1
    trials = [] if is_only else try_paths(search, paths, sample, threat, criterion, n_jobs)
    if not trials:
        return paths[0][len(paths[0]) // 2], None
    trials += try_paths(search, search.variations(trials), sample, threat, criterion, n_jobs)
    best = min(trials, key=lambda trial: trial.score)
    return best.candidate, best.validation_error


def try_paths(
    search: Search,
    paths: list[WarmStartPath],
    sample: Sample,
    threat: ThreatModel,
    criterion: Criterion,
    n_jobs: int | None,
) -> list[Trial]:
    """A trial of each candidate, or none if there are too few rows to tell them apart."""
    folds = validation_folds(sample)
    if not (folds and paths):
        return []
    shared = sample.detached(), threat, criterion
    errors = [[e] for e in run_tasks([partial(_walk, p, folds[0]) for p in paths], shared, n_jobs)]
    effective = [criterion.effective_size(sample[fold]) for fold in folds]
    racing = _in_the_race(np.array([e[0][:, 0].min() for e in errors]), effective[0])
    rest = list(product(racing, folds[1:]))
    tasks = [partial(_walk, paths[i], fold) for i, fold in rest]
    for (i, _), found in zip(rest, run_tasks(tasks, shared, n_jobs), strict=True):
        errors[i].append(found)
    n_training = float(np.mean([sample[~fold].n_units for fold in folds]))
    trials, n_checked = [], sum(effective)
    for path, per_fold in zip(paths, errors, strict=True):
        sizes = [fold.sum() for fold in folds[: len(per_fold)]]
        validation, training = np.average(per_fold, axis=0, weights=sizes).T
        scores = _smoothed(validation) if search.is_smooth else validation
        noise = np.sqrt((validation * (1 - validation) + 1 / n_checked) / n_checked)
        scores = scores + noise * [candidate.handicap for candidate in path]
        trials += [
            Trial(*each, n_training)
            for each in zip(path, scores, validation, training, strict=True)
        ]
    return trials


def _in_the_race(errors: Array, n: float) -> list[int]:
    variances = (errors * (1 - errors) + 1 / n) / n
    noise = np.sqrt(variances + variances[errors.argmin()])
    return list(np.flatnonzero(errors - errors.min() <= _HOPELESS * noise).tolist())


def _walk(
    path: WarmStartPath, fold: Array, sample: Sample, threat: ThreatModel, criterion: Criterion
) -> Array:
    """Each candidate's validation and training loss."""
    losses, model, training, validation = [], None, sample[~fold], sample[fold]
    for candidate in path:
        model = training.fit(candidate.estimator, start=model)
        losses.append(criterion.losses(model, [validation, training[: len(validation)]], threat))
    return np.array(losses)


def validation_folds(sample: Sample, n_folds: int = _FOLDS) -> list[Array]:
    """Masks of validation rows. Groups stay whole, and each class is dealt out evenly."""
    _, first, unit_of_row = np.unique(sample.units, return_index=True, return_inverse=True)
    fold_of_unit = np.empty(len(first), dtype=int)
    fold_of_unit[np.argsort(sample.y[first], kind="stable")] = np.arange(len(first)) % n_folds
    folds = [fold_of_unit[unit_of_row] == fold for fold in range(n_folds)]
    usable = [f for f in folds if f.any() and sample[~f].has_two_classes()]
    return usable[: int(np.ceil(n_folds * _ENOUGH_VALIDATION_ROWS / len(sample)))]


def _smoothed(errors: Array) -> Array:
    """Each error leans on its neighbours', so that one lucky fold decides less."""
    padded = np.pad(errors, 1, mode="edge")
    # A neighbour that has collapsed says nothing about this candidate's luck.
    ceiling = 1.2 * errors + 0.005
    return np.asarray(
        errors / 2 + (np.minimum(padded[:-2], ceiling) + np.minimum(padded[2:], ceiling)) / 4
    )
