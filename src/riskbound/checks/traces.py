"""What a model from another library shows of its training rows."""

import warnings
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.neighbors import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
)

from riskbound.checks.linear_traces import trace_in_residuals
from riskbound.checks.tree_traces import trace_in_trees
from riskbound.inputs import Array, Estimator, LibraryModel, Rows
from riskbound.preprocessing.step import UnverifiableError
from riskbound.sketch import Sketch
from riskbound.sklearn_internals import stored_neighbours
from riskbound.verification.families.intervals import Intervals
from riskbound.verification.families.kernel.support_model import SupportModel
from riskbound.verification.families.regression import Regression
from riskbound.verification.families.thresholded import Thresholded
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.model import VerifiableModel
from riskbound.verification.readers.probing import unprobed
from riskbound.verification.registry import has_trees, read_model
from riskbound.wrappers import MissingColumnError, members_of, unwrap

_MOST_MEMBERS = 3
# Their members get the rows unchanged.
_ENSEMBLES = "StackingClassifier", "StackingRegressor", "VotingRegressor", "AdaBoostRegressor"
_NEIGHBOURS = (
    KNeighborsClassifier,
    KNeighborsRegressor,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
)


def trace_of_training(model: Estimator, X: Rows, targets: Array | None = None) -> str | None:
    """Say how the model shows that it was trained on these rows, with a regression's `targets`."""
    with warnings.catch_warnings(action="ignore"):
        return next(filter(None, _traces(model, X, targets)), None)


def _traces(model: Estimator, X: Rows, targets: Array | None) -> Iterator[str | None]:
    """Yield, for the model or its first members, a sign of training on these rows, or None."""
    parts = unwrap(model)
    core = parts.core
    members = members_of(core) or _stacked(core)
    kept = _kept_rows(core)
    is_telling = targets is not None or has_trees(core) or isinstance(core, VerifiableModel)
    if not (members or kept is not None or is_telling):
        return
    # A model that cannot be read, or that refuses these rows, is dealt with where it must be.
    with suppress(UnverifiableError, MissingColumnError):
        rows = parts.transform(X)
        if type(core) is TransformedTargetRegressor and targets is not None:
            yield from _traces(core.regressor_, rows, _as_fitted(core, targets))
        elif members:
            for member in members[:_MOST_MEMBERS]:
                yield from _traces(member, rows, targets)
        elif kept is not None:
            yield _trace_in_kept_rows(kept, rows)
        else:
            # Probing would load compiled code, which is slow, and no bound rests on this reading.
            with unprobed():
                plain = read_model(core)
            yield _trace_in_plain_model(plain, rows, targets)


def _stacked(core: LibraryModel) -> list[Estimator]:
    """List the fitted members of one of the `_ENSEMBLES`, and none for any other model."""
    return list(core.estimators_) if type(core).__name__ in _ENSEMBLES else []


def _as_fitted(core: LibraryModel, targets: Array) -> Array:
    """Transform targets as a TransformedTargetRegressor does, with NaN where it refuses them."""
    with suppress(ValueError):
        return np.asarray(core.transformer_.transform(targets[:, None]), dtype=float).ravel()
    return np.full(len(targets), np.nan)


def _kept_rows(core: LibraryModel) -> Rows | None:
    """Give the training rows that a model is made of: support vectors, or neighbours."""
    if isinstance(core, _NEIGHBOURS):
        return None if core.metric == "precomputed" else stored_neighbours(core)
    if type(core).__name__ == "GaussianProcessClassifier":
        return getattr(core.base_estimator_, "X_train_", None)
    if type(core).__name__ == "GaussianProcessRegressor":
        return getattr(core, "X_train_", None)
    if type(core).__name__ == "KernelRidge" and core.kernel != "precomputed":
        return getattr(core, "X_fit_", None)
    vectors = getattr(core, "support_vectors_", None)
    return vectors if vectors is not None and vectors.shape[0] else None


def _trace_in_plain_model(plain: VerifiableModel, X: Rows, targets: Array | None) -> str | None:
    """Say how a model's trees, support vectors or weights give these rows away, if they do."""
    outer = plain.core
    if isinstance(outer, Intervals):
        return _trace_in_plain_model(outer.point, plain.transform(X), targets)
    core = outer.scorer if isinstance(outer, Thresholded | Regression) else outer
    if isinstance(core, Trees):
        return trace_in_trees(core, plain.transform(X), isinstance(outer, Regression))
    if isinstance(core, SupportModel):
        return _trace_in_kept_rows(core.vectors, plain.transform(X))
    if isinstance(outer, Regression) and targets is not None:
        return trace_in_residuals(outer, plain.transform(X), targets)
    return None


def _trace_in_kept_rows(kept: Rows, X: Rows) -> str | None:
    """Say how many of the rows that a model has `kept` are in X, if beyond chance."""
    if (sketch := Sketch.of(kept)) is None:
        return None
    if sketch.lies_within(X):
        return f"they hold all {kept.shape[0]:,} rows that it is made of"
    n_found = sketch.overlap(X)
    return f"{n_found:,} of them are among the rows that it is made of" if n_found else None
