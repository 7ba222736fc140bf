"""Train a regressor and the shape of its intervals, on rows that no bound counts."""

import math
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.dummy import DummyRegressor

from riskbound.certification.selection.candidates import Candidate
from riskbound.certification.selection.intervals import linear, trees
from riskbound.certification.selection.intervals.adaptation import Band, Scale
from riskbound.certification.selection.intervals.validation import Trial, Validation, thinned
from riskbound.certification.splits import Sample
from riskbound.inputs import Estimator, Trainable
from riskbound.stages import begin
from riskbound.threat import ThreatModel
from riskbound.verification.interval_regressor import IntervalRegressor

REGRESSORS = ("auto", "linear", "trees")

# Trees take time in proportion to the columns, whether or not the rows are sparse.
_MOST_COLUMNS_FOR_TREES = 2000
_LEAD_OF_TREES = 0.03
# An adaptation is tuned on the rows that judge it, so it must win by this share of the width,
# over the root of the number of misses there. A band has more to tune than a scale.
_HANDICAPS = {"scale": 0.05, "band": 0.2}
_FEWEST_ROWS_TO_ADAPT = 60
# The shares of the draws that are counted: slices and further metrics need them too.
_COUNTED_SHARES = 0.3, 0.5
# With m counted draws, the confidence widens an interval by about `_PRICE / √(m × miss rate)`.
_PRICE = 0.55
# The width falls as about this power of the training draws.
_LEARNING_RATE = 0.1


class FittedIntervals(NamedTuple):
    """A fitted model whose offset is still 0, with its name and the settings chosen for it."""

    model: IntervalRegressor
    name: str
    settings: dict[str, Any]


def fit_intervals(
    estimator: str | Trainable,
    training: Sample,
    threat: ThreatModel,
    *,
    level: float,
    may_adapt: bool,
    seed: int,
    n_jobs: int | None,
) -> FittedIntervals:
    """Fit a named model or a user's estimator for narrow intervals at `level`, under `threat`.

    If it `may_adapt`, a named model gets a band or a scale where that is narrower on held-out rows.
    """
    if not isinstance(estimator, str):
        # A band of ours might read a column that the user's estimator leaves out for good reason.
        own = IntervalRegressor(training.fit(estimator))
        return FittedIntervals(own, str(Candidate(estimator, {})), {})
    search = _Search(_with_mean_weight_1(training), threat, level, seed, n_jobs)
    candidate, adaptation = search.named(estimator, may_adapt)
    settings = dict(candidate.params)
    if adaptation is not None:
        settings["widths"] = adaptation.name
    return FittedIntervals(search.fitted(candidate, adaptation), str(candidate), settings)


def training_draws(n_draws: int, level: float, delta: float) -> int:
    """Choose how many of the rows or groups train, so that the forecast width is least.

    The rest set the offset, and are enough for that even if none is left to train.
    """
    fewest_to_count = math.ceil(math.log(delta) / math.log(level))
    counts = np.ceil(n_draws * np.linspace(*_COUNTED_SHARES, 21)).clip(min=1)
    training = np.maximum(n_draws - counts, 1)
    widths = (1 + _PRICE / np.sqrt(counts * (1 - level))) * training**-_LEARNING_RATE
    return max(0, n_draws - max(int(counts[widths.argmin()]), fewest_to_count))


def _with_mean_weight_1(sample: Sample) -> Sample:
    """Drop the rows without weight, and scale the others' so that penalties keep their meaning."""
    if sample.weights is None:
        return sample
    weights = sample.weights[sample.is_weighted]
    return replace(sample[sample.is_weighted], weights=weights / weights.mean())


class _Search:
    """The choice of a regressor and its adaptation, by their verified width on held-out rows."""

    def __init__(
        self, training: Sample, threat: ThreatModel, level: float, seed: int, n_jobs: int | None
    ) -> None:
        self._training = training
        self._validation = Validation(training, threat, level, n_jobs)
        self._seed = seed
        self._n_jobs = n_jobs

    @cached_property
    def _trees(self) -> trees.TreeLearner:
        return trees.TreeLearner(self._validation, self._training, self._seed, self._n_jobs)

    @cached_property
    def _linear(self) -> linear.LinearLearner:
        return linear.LinearLearner(self._validation)

    @property
    def _suits_trees(self) -> bool:
        """Tell whether the rows are a table that is narrow enough for trees."""
        source = self._training.source
        return source.ndim == 2 and source.shape[1] <= _MOST_COLUMNS_FOR_TREES

    def named(self, name: str, may_adapt: bool) -> tuple[Candidate, Band | Scale | None]:
        """Choose the model of this name, and any adaptation."""
        validation = self._validation
        has_trees = name == "trees" or (name == "auto" and self._suits_trees)
        if not validation.folds:
            return (self._trees if name == "trees" else self._linear).untuned(), None
        begin(f"Comparing regressors on {len(validation.sample):,} rows")
        best = min(self._trees.predictions(), key=validation.half_width) if has_trees else None
        # More rows than a fold's help trees more than they help a plane or a constant.
        discount = (len(self._training) / len(validation.sample)) ** -_LEAD_OF_TREES
        rival = np.inf if best is None else discount * validation.half_width(best)
        if name != "trees":
            plane = min(self._linear.predictions(rival), key=validation.half_width)
            best = plane if validation.half_width(plane) <= rival else best
        assert best is not None
        adaptation = self._adaptation(best, has_trees) if may_adapt else None
        half_width = adaptation.half_width if adaptation else validation.half_width(best)
        if name == "auto" and self._constant_half_width() <= discount * half_width:
            return Candidate(_constant(self._training, validation.level), {}), None
        return best.candidate, adaptation

    def fitted(self, candidate: Candidate, adaptation: Band | Scale | None) -> IntervalRegressor:
        """Train the chosen model, and the further ones of any adaptation."""
        if not isinstance(adaptation, Band):
            scale = None if adaptation is None else adaptation.fit()
            return IntervalRegressor(self._fit(candidate), scale=scale)
        members = candidate, adaptation.low.candidate, adaptation.high.candidate
        point, *ends = self._validation.run([partial(self._fit, member) for member in members])
        low, high = adaptation.shifted(ends)
        return IntervalRegressor(point, low=low, high=high)

    def _fit(self, candidate: Candidate) -> Estimator:
        """Train one of our own models, on as many rows as repay their time."""
        if not hasattr(candidate.estimator, "steps"):
            return thinned(self._training, trees.MOST_ROWS).fit(candidate.estimator)
        rows = thinned(self._training, linear.MOST_ROWS)
        return rows.tamed(rows).fit(candidate.estimator)

    @property
    def _has_rows_to_adapt(self) -> bool:
        return len(self._validation.y) >= _FEWEST_ROWS_TO_ADAPT

    def _adaptation(self, point: Trial, by_trees: bool) -> Band | Scale | None:
        """Tune a band, and with trees a scale, and give the one that is clearly narrowest."""
        validation = self._validation
        constant_width = validation.half_width(point)
        if not (self._has_rows_to_adapt and constant_width > 0):
            return None
        if not by_trees and self._linear.is_very_costly:
            return None
        begin("Adapting the widths to the rows")
        learner = self._trees if by_trees else self._linear
        ways: list[Band | Scale] = [Band.tuned(validation, point, learner.quantile)]
        if by_trees:
            ways.append(Scale.tuned(validation, point, self._trees.log_scale))
        noise = 1 / math.sqrt(len(validation.y) * (1 - validation.level))

        def handicapped(way: Band | Scale) -> float:
            return way.half_width * (1 + _HANDICAPS[way.name] * noise)

        best = min(ways, key=handicapped)
        return best if handicapped(best) < constant_width else None

    def _constant_half_width(self) -> float:
        """Estimate the half-width around the best constant, on held-out rows."""
        validation = self._validation
        sample = validation.sample
        errors = [
            np.abs(sample.y[fold] - _constant(sample[~fold], validation.level).constant)
            for fold in validation.compared
        ]
        return validation.offset(np.concatenate(errors))


def _constant(sample: Sample, level: float) -> DummyRegressor:
    """Make the model that predicts the middle of the shortest range with `level` of the targets."""
    y = np.sort(sample.y)
    n_inside = math.ceil(level * len(y))
    lows = y[: len(y) - n_inside + 1]
    highs = y[n_inside - 1 :]
    best = np.argmin(highs - lows)
    return DummyRegressor(strategy="constant", constant=float(lows[best] / 2 + highs[best] / 2))
