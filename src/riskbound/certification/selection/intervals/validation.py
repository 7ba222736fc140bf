"""Folds of the training rows, on which regressors are compared by their intervals' width."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from riskbound.certification.selection.candidates import Candidate
from riskbound.certification.splits import Sample
from riskbound.inputs import Array, Estimator, Trainable
from riskbound.parallel import run_in_threads
from riskbound.threat import ThreatModel
from riskbound.verification.ranges import PredictionRange

_MOST_ROWS = 4500
_ROWS_OF_A_WIDE_TABLE = 1500
_MOST_CELLS = 150_000
_N_FOLDS = 3
# Candidates are compared on the first folds that hold so many rows.
_ROWS_TO_COMPARE = 900
_FEWEST_ROWS = 12
# One order statistic is noisy, so a width averages those at these multiples of the miss rate.
_MISS_RATES = np.linspace(0.5, 1.3, 9)

_Result = TypeVar("_Result")


class Ranges(NamedTuple):
    """Held-out rows' predictions, which no attack takes below `low` or above `high`."""

    predictions: Array
    low: Array
    high: Array

    def worst_residuals(self, y: Array) -> Array:
        """Bound each row's error under attack. `y` may go on past these rows."""
        y = y[: len(self.low)]
        return np.asarray(np.maximum(y - self.low, self.high - y))


class Trial(NamedTuple):
    """A candidate for all training rows, and the `ranges` of its `stand_in` on the compared rows.

    The stand-in has the settings that suit the rows of a fold.
    """

    candidate: Candidate
    stand_in: Trainable
    ranges: Ranges


class Validation:
    """The first training rows, cut into consecutive `folds` that part no group.

    Candidates are compared on the `compared` folds, which come first and have the targets `y`.
    There are no folds if the rows are too few.
    """

    def __init__(
        self, training: Sample, threat: ThreatModel, level: float, n_jobs: int | None = None
    ) -> None:
        n_columns = training.source.shape[1] if training.source.ndim == 2 else 1
        most = int(np.clip(_MOST_CELLS // n_columns, _ROWS_OF_A_WIDE_TABLE, _MOST_ROWS))
        self.sample = sample = thinned(training, most).detached()
        self.threat = threat
        self.level = level
        self._n_jobs = n_jobs
        self.folds: list[Array] = []
        _, first_rows, units = np.unique(sample.units, return_index=True, return_inverse=True)
        places = (first_rows * _N_FOLDS // len(sample))[units]
        if len(sample) >= _FEWEST_ROWS and places.any():
            self.folds = [places == place for place in np.unique(places)]
        sizes = np.cumsum([fold.sum() for fold in self.folds], dtype=int)
        self.compared = self.folds[: 1 + int(np.searchsorted(sizes, _ROWS_TO_COMPARE))]
        self.y = sample.y[: sum(fold.sum() for fold in self.compared)]

    def run(self, tasks: Sequence[Callable[[], _Result]]) -> list[_Result]:
        """Run short tasks side by side in threads, and give their results in order."""
        return run_in_threads(tasks, (), self._n_jobs, size=0)

    def ranges(self, models: Sequence[Estimator], folds: Sequence[Array]) -> Ranges:
        """Bound the predictions on each fold, by the model that was fitted without it."""
        parts = []
        for model, fold in zip(models, folds, strict=True):
            bounded = PredictionRange(model, self.sample[fold].X, self.threat)
            parts.append((bounded.predictions, bounded.low, bounded.high))
        return Ranges(*np.hstack(parts))

    def trial(self, candidate: Candidate) -> Trial:
        """Fit a candidate without each of the compared folds, and bound its predictions there."""
        models = [self.sample[~fold].fit(candidate.estimator) for fold in self.compared]
        return Trial(candidate, candidate.estimator, self.ranges(models, self.compared))

    def on_all_folds(self, trial: Trial) -> Ranges:
        """Extend a trial's ranges to every row, by fitting its stand-in for the other folds."""
        if not (rest := self.folds[len(self.compared) :]):
            return trial.ranges
        models = [self.sample[~fold].fit(trial.stand_in) for fold in rest]
        return Ranges(*np.hstack([trial.ranges, self.ranges(models, rest)]))

    def offset(self, needs: Array) -> float:
        """Estimate the offset that will be certified, from those that held-out rows need."""
        levels = np.clip(1 - (1 - self.level) * _MISS_RATES, 0, 1)
        return float(np.quantile(needs, levels, method="inverted_cdf").mean())

    def half_width(self, trial: Trial) -> float:
        """Estimate the half-width of a trial's intervals, if it is the same for all rows."""
        return self.offset(trial.ranges.worst_residuals(self.y))


def thinned(sample: Sample, most: int) -> Sample:
    """Keep at most so many rows, evenly spaced, so that all times and groups have their share."""
    if len(sample) <= most:
        return sample
    return sample[np.arange(most) * len(sample) // most]
