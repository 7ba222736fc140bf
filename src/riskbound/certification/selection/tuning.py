"""Choose among candidates by their cross-validated loss, on rows that no bound counts."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from riskbound.certification.selection.candidates import Candidate, Trial, WarmStartPath
from riskbound.certification.selection.criterion import Criterion
from riskbound.certification.splits import Sample
from riskbound.inputs import Array, Estimator
from riskbound.parallel import run_in_threads, run_tasks
from riskbound.stages import begin
from riskbound.threat import ThreatModel
from riskbound.wrappers import unwrap

_FOLDS = 5
# More validation rows than this barely change the choice, so further folds are skipped.
ENOUGH_ROWS = 3000
# A candidate that is this many standard errors behind after one fold gets no further ones.
_HOPELESS = 2.5
# With so many rows in that fold, only the best few of a named model's settings go on.
_ROWS_TO_RANK = 150
_MOST_FINALISTS = 3
# Fits on fewer cells spend most of their time in the interpreter, where threads slow each other.
_CELLS_WORTH_THREADS = 110_000


class View(NamedTuple):
    """The rows as some candidates take them, and the attack in those units."""

    sample: Sample
    threat: ThreatModel


class Race:
    """Every candidate is tried on the first fold, and those that keep up on the others too."""

    def __init__(
        self,
        sample: Sample,
        threat: ThreatModel,
        criterion: Criterion,
        n_jobs: int | None,
        n_validation: int,
        with_training_error: bool = False,
    ) -> None:
        self.sample = sample
        self.threat = threat
        self.criterion = criterion
        self._n_jobs = n_jobs
        # Rare classes and groups make rows count for less.
        wanted = n_validation * len(sample) / criterion.effective_size(sample)
        self.folds = validation_folds(sample, min(wanted, ENOUGH_ROWS))
        self.sizes = [criterion.effective_size(sample[fold]) for fold in self.folds]
        self.features: dict[str, View] = {}
        self.trials: list[Trial] = []
        self.first_losses: dict[Candidate, float] = {}
        self._with_training_error = with_training_error
        self._rises = list[Array]()

    def run(self, tasks: Sequence[Callable[..., Any]], *shared: Any) -> list[Any]:
        """Run tasks on the workers: in threads for a named model, and else on joblib's back end."""
        if self.criterion.is_named:
            size = len(self.sample) * self.sample.source.size // self.sample.source.shape[0]
            n_jobs = self._n_jobs if size >= _CELLS_WORTH_THREADS else 1
            return run_in_threads(tasks, shared, n_jobs, size)
        return run_tasks(tasks, shared, self._n_jobs)

    def enter(
        self,
        paths: list[WarmStartPath],
        kernel_bar: float = 1.0,
        n_finalists: int = _MOST_FINALISTS,
    ) -> None:
        """Try these candidates on the folds, and add their results to `trials`.

        A kernel leaves the race if its loss on the first fold is above `kernel_bar`. Where that
        fold is large enough to rank them, at most `n_finalists` go on to the others.
        """
        if not (self.folds and paths):
            return
        kinds = dict.fromkeys(str(path[0]).partition(" ")[0] for path in paths)
        begin(f"Trying {' and '.join(kinds)} on {len(self.sample):,} rows")
        first = self._losses([(path, 0) for path in paths], kernel_bar)
        for path, path_losses in zip(paths, first, strict=True):
            self.first_losses |= dict(zip(path, path_losses[:, 0].tolist(), strict=True))
        finalists = self._finalists(paths, first, min(n_finalists, _MOST_FINALISTS))
        kept = list(filter(None, ([each for each in path if each in finalists] for path in paths)))
        rest = list(product(kept, range(1, len(self.folds))))
        by_fold = {
            entrant: [loss]
            for pair in zip(paths, first, strict=True)
            for entrant, loss in zip(*pair, strict=True)
        }
        for (path, _), path_losses in zip(rest, self._losses(rest, 1.0), strict=True):
            for candidate, loss in zip(path, path_losses, strict=True):
                by_fold[candidate].append(loss)
        sizes = [fold.sum() for fold in self.folds]
        means = {each: np.average(by_fold[each], axis=0, weights=sizes) for each in finalists}
        self._rises += [means[each] - by_fold[each][0] for each in finalists]
        # The first fold may be easier than the others, or harder.
        rise = np.mean(self._rises, axis=0) if self._rises else 0
        for path in paths:
            losses = np.array([means.get(each, by_fold[each][0] + rise) for each in path])
            self.trials += self._trials(path, losses.clip(0, 1), finalists)

    def noise(self, losses: Array | float, n_folds: int = _FOLDS) -> Array:
        """Estimate the standard error of a loss that was measured on the first `n_folds` folds."""
        n = sum(self.sizes[:n_folds])
        return np.asarray(np.sqrt((losses * (1 - losses) + 1 / n) / n))

    @cached_property
    def _raw(self) -> View:
        """Give the rows and the attack as they are, for candidates without prepared features."""
        return View(self.sample.detached(), self.threat)

    def _losses(self, jobs: Sequence[tuple[WarmStartPath, int]], kernel_bar: float) -> list[Array]:
        """Walk each path on the fold of that number, in parallel, and collect the losses."""
        names = sorted({path[0].features or "" for path, _ in jobs})
        views = {name: self.features[name] if name else self._raw for name in names}
        tasks = [
            partial(_walk, path, k, self.folds[k], kernel_bar, self._with_training_error)
            for path, k in jobs
        ]
        return self.run(tasks, views, self.criterion) if tasks else []

    def _finalists(
        self, paths: list[WarmStartPath], first: list[Array], most: int
    ) -> list[Candidate]:
        """Pick the candidates that go on after the first fold, best first."""
        entered = [candidate for path in paths for candidate in path]
        losses = np.concatenate(first)[:, 0]
        least = min(self.first_losses.values())
        is_close = losses - least <= _HOPELESS * np.hypot(
            self.noise(losses, 1), self.noise(least, 1)
        )
        order = np.argsort(
            np.concatenate([self._leaning(path_losses[:, 0]) for path_losses in first]),
            kind="stable",
        )
        close = [entered[i] for i in order.tolist() if is_close[i] or len(self.folds) == 1]
        is_ranked = self.criterion.is_named and self.sizes[0] >= _ROWS_TO_RANK
        return close[:most] if is_ranked and len(self.folds) > 1 else close

    def _trials(
        self, path: WarmStartPath, losses: Array, finalists: list[Candidate]
    ) -> list[Trial]:
        """Score a path's candidates by their losses and handicaps, plus 1 for non-finalists."""
        validation = losses[:, 0]
        training = losses[:, -1]
        handicaps = [candidate.handicap for candidate in path]
        scores = self._leaning(validation) + self.noise(validation) * handicaps
        scores += [candidate not in finalists for candidate in path]
        n_training = float(np.mean([self.sample[~fold].n_units for fold in self.folds]))
        return [
            Trial(*fields, n_training)
            for fields in zip(path, scores, validation, training, strict=True)
        ]

    def _leaning(self, errors: Array) -> Array:
        """Blend each error along a named model's path with those of its neighbours.

        Neighbouring settings are alike, so one lucky fold can decide less.
        """
        if not self.criterion.is_named:
            return errors
        padded = np.pad(errors, 1, mode="edge")
        # A neighbour that has collapsed says nothing about this candidate's luck.
        ceiling = 1.2 * errors + 0.005
        sides = np.minimum(padded[:-2], ceiling) + np.minimum(padded[2:], ceiling)
        return np.asarray(errors / 2 + sides / 4)


def _walk(
    path: WarmStartPath,
    number: int,
    fold: Array,
    kernel_bar: float,
    with_training_error: bool,
    views: dict[str, View],
    criterion: Criterion,
) -> Array:
    """Fit a path's candidates in turn without one fold, and give each one's loss on that fold.

    With `with_training_error`, each also gets its loss on some of its training rows.
    """
    sample, threat = views[path[0].features or ""]
    losses = []
    model: Estimator | None = None
    training = sample[~fold]
    parts = [sample[fold]]
    if with_training_error:
        parts.append(training[: fold.sum()])
    for candidate in path:
        estimator = unwrap(candidate.estimator).core if candidate.features else candidate.estimator
        model = (
            candidate.fitted[number] if candidate.fitted else training.fit(estimator, start=model)
        )
        bar = kernel_bar if "kernel" in candidate.params else 1
        worst = [1.0] * len(parts)
        # Without the attacker, the loss is no larger and takes far less time.
        is_out = bar < 1 and criterion.losses(model, parts[:1], ThreatModel.none())[0] > bar
        by_part = worst if is_out else criterion.losses(model, parts, threat)
        losses.append(worst if by_part[0] > bar else by_part)
    return np.array(losses)


def validation_folds(sample: Sample, n_validation: float = ENOUGH_ROWS) -> list[Array]:
    """Mark the validation rows of as many folds as it takes to reach `n_validation` rows.

    Groups stay whole, and each class is dealt out evenly.
    """
    _, first, unit_of_row = np.unique(sample.units, return_index=True, return_inverse=True)
    fold_of_unit = np.empty(len(first), dtype=int)
    fold_of_unit[np.argsort(sample.y[first], kind="stable")] = np.arange(len(first)) % _FOLDS
    folds = [fold_of_unit[unit_of_row] == fold for fold in range(_FOLDS)]
    usable = [mask for mask in folds if mask.any() and sample[~mask].has_two_classes()]
    return usable[: int(np.ceil(_FOLDS * n_validation / len(sample)))]
