"""Train a regressor and the shape of its intervals, on rows that no bound counts."""

import math
from typing import Any, NamedTuple

from sklearn.linear_model import Ridge

from riskbound.certification.selection.candidates import Candidate
from riskbound.certification.selection.scalings import Preparation
from riskbound.certification.splits import Sample
from riskbound.inputs import Trainable
from riskbound.threat import ThreatModel
from riskbound.verification.interval_regressor import IntervalRegressor

REGRESSORS = ("auto", "linear", "trees")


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
    """Fit a named model or a user's estimator for narrow intervals at `level`, under `threat`."""
    if isinstance(estimator, str):
        if estimator not in REGRESSORS:
            raise ValueError(f"Unknown regressor {estimator!r}. Choose {', '.join(REGRESSORS)}.")
        estimator = Preparation(training.X, threat).pipeline("standard", Ridge())
    name = str(Candidate(estimator, {}))
    return FittedIntervals(IntervalRegressor(training.fit(estimator)), name, {})


def training_draws(n_draws: int, level: float, delta: float) -> int:
    """Choose how many of the rows or groups train. The rest set the offset.

    The result is below 2 if there are too few draws for both.
    """
    fewest_to_count = math.ceil(math.log(delta) / math.log(level))
    return max(0, min(n_draws // 2, n_draws - fewest_to_count))
