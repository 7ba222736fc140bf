"""Fit many estimators on many resamples, and collect their predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from riskbound.inputs import Array, Estimator, Rows, Trainable, as_given, take, to_float
from riskbound.parallel import Progress, run_tasks
from riskbound.resampling.shared_kernel import SharedKernel, can_share
from riskbound.solvers.libsvm import capped, fit_interruptibly
from riskbound.verification.families.kernel.support_model import SupportModel, predict_all
from riskbound.verification.families.votes import Constant
from riskbound.wrappers import ask, routing_by_name, seeded, weight_parameter

_RESAMPLES_PER_TASK = 5


@dataclass(frozen=True, eq=False)
class Training:
    """Rows to resample. Fit parameters that are sample weights travel with their rows."""

    X: Rows
    y: Array
    fit_params: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def weighted(cls, estimator: Estimator, X: Rows, y: Array, weights: Array | None) -> "Training":
        """Bundle rows with any sample weights, under the name that the estimator takes them by."""
        return cls(X, y, {} if weights is None else {weight_parameter(estimator): weights})


def fit_members(
    estimators: Sequence[Trainable],
    training: Training,
    resamples: Sequence[Array],
    seeds: Sequence[int | None],
    *,
    n_jobs: int | None,
    merge_repeats: bool = False,
    progress: Progress | None = None,
) -> tuple[list[list[Estimator]], Array | None]:
    """Fit a member of each estimator on each resample.

    It returns the members by estimator, and the kernel base that they share, if any.

    `merge_repeats` lets SVMs see a repeated row once, with a weight. That is faster, and the same
    up to the solver's tolerance.
    """
    shared = None
    if can_share(estimators, training.fit_params):
        weights = training.fit_params.get("sample_weight")
        largest = max(map(len, resamples))
        shared = SharedKernel(
            estimators, to_float(training.X), training.y, weights, merge_repeats, largest
        )
    size = _RESAMPLES_PER_TASK
    tasks = [
        partial(_fit_some, resamples[i : i + size], seeds[i : i + size])
        for i in range(0, len(resamples), size)
    ]
    fitted = run_tasks(tasks, (estimators, training, shared), n_jobs, progress)
    by_resample = [of_resample for of_task in fitted for of_resample in of_task]
    members = [list(of_estimator) for of_estimator in zip(*by_resample, strict=True)]
    if shared is None:
        return members, None
    return [
        [shared.adopt(member) for member in of_estimator] for of_estimator in members
    ], shared.base


def _fit_some(
    resamples: Sequence[Array],
    seeds: Sequence[int | None],
    estimators: Sequence[Trainable],
    training: Training,
    shared: SharedKernel | None,
) -> list[Sequence[Estimator]]:
    """Fit every estimator on each of these resamples, and list the members by resample.

    A classifier's resample of one class gives a constant.
    """
    fitted: list[Sequence[Estimator]] = []
    for rows, seed in zip(resamples, seeds, strict=True):
        for name, weights in training.fit_params.items():
            # SVC mistakes its support vectors when some weights are 0.
            if is_weight(name) and weights is not None and weights[rows].any():
                rows = rows[weights[rows] > 0]
        if is_classifier(estimators[0]) and len(np.unique(training.y[rows])) < 2:
            fitted.append([Constant(training.y[rows[:1]])] * len(estimators))
        elif shared is not None:
            fitted.append(shared.fit(rows))
        else:
            fitted.append([_fit_one(estimator, training, rows, seed) for estimator in estimators])
    return fitted


def is_weight(name: str) -> bool:
    """Tell whether a fit parameter of this name holds sample weights."""
    return name.endswith("sample_weight")


def _fit_one(estimator: Trainable, training: Training, rows: Array, seed: int | None) -> Estimator:
    """Fit a copy of the estimator on the rows at these positions, with this seed if any."""
    model = clone(estimator, safe=False) if seed is None else seeded(estimator, seed)
    params = {
        name: value[rows] if is_weight(name) and value is not None else value
        for name, value in training.fit_params.items()
    }
    X = take(training.X, rows)
    X = to_float(X)[:, rows] if is_pairwise(estimator) else X
    with routing_by_name(params):
        fit_interruptibly(capped(model, len(rows)), as_given(X), training.y[rows], **params)
    return cast(Estimator, _OnColumns(model, rows)) if is_pairwise(estimator) else model


def is_pairwise(estimator: Estimator) -> bool:
    """Tell whether the estimator takes a precomputed kernel in place of rows."""
    return hasattr(estimator, "__sklearn_tags__") and bool(get_tags(estimator).input_tags.pairwise)


@dataclass(frozen=True, eq=False)
class _OnColumns:
    """A model of a precomputed kernel, which knows only its own resample's columns."""

    model: Estimator
    columns: Array

    def predict(self, X: Rows) -> Array:
        """Predict from the kernel's columns of the rows that the model was trained on."""
        return np.asarray(self.model.predict(to_float(X)[:, self.columns]))


def predictions_of(members: Sequence[Estimator], X: Rows, base: Array | None = None) -> Array:
    """Collect each member's prediction for each row.

    `base` is the shared kernel base, if X is its rows.
    """
    svms = [member for member in members if isinstance(member, SupportModel)]
    together = iter(predict_all(svms, to_float(X), base) if svms else [])
    return np.stack(
        [
            next(together)
            if isinstance(member, SupportModel)
            else np.ravel(ask(member, "predict", X))
            for member in members
        ]
    )


def bootstrap(n: int, count: int, rng: np.random.Generator) -> list[Array]:
    """Draw `count` resamples of `n` rows, with replacement.

    They ignore the labels and are never redrawn, which the out-of-bag bound relies on.
    """
    return list(rng.integers(n, size=(count, n), dtype=np.int32))


def out_of_bag(resamples: Sequence[Array], n: int) -> Array:
    """Mark, for each resample, the rows that it lacks."""
    return np.stack([np.bincount(rows, minlength=n) == 0 for rows in resamples])
