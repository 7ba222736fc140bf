"""How a preprocessing step passes on a change in its input.

A slope is a matrix J such that moving a row by Δ moves the step's output by exactly Δ J.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import feature_selection
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA, IncrementalPCA, TruncatedSVD
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    RobustScaler,
    StandardScaler,
)

from riskbound.inputs import Array, Estimator, Matrix
from riskbound.robustness.table_coder import TableCoder
from riskbound.robustness.transparent import FixedScaler


class UnverifiableError(ValueError):
    """The worst case of this model, or of one of its steps, cannot be proven."""


def is_skipped(step: Estimator) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def flattened(steps: Iterable[Estimator]) -> Iterator[Estimator]:
    """The steps that do something, taken out of any pipelines and frozen wrappers."""
    for step in steps:
        if type(step) is FrozenEstimator:
            yield from flattened([step.estimator])
        elif type(step) is Pipeline:
            yield from flattened(inner for _, inner in step.steps)
        elif not (is_skipped(step) or (type(step) is FunctionTransformer and step.func is None)):
            yield step


def carry(slope: Matrix, step: Estimator) -> Matrix:
    """The slope from the raw input to this step's output, given the slope to its input."""
    return reduce(_through, flattened([step]), slope)


def _through(slope: Matrix, step: Estimator) -> Matrix:
    if type(step) is ColumnTransformer:
        return _side_by_side(slope, step)
    if type(step) not in _RULES or getattr(step, "clip", False):
        raise _refusal(step)
    return _RULES[type(step)](slope, step)


def _refusal(step: Estimator) -> UnverifiableError:
    name = type(step).__name__ + ("(clip=True)" if getattr(step, "clip", False) else "")
    return UnverifiableError(
        f"The step {name} is not known to be affine, so no attack through it can be verified. "
        "These work: StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler, PCA, TruncatedSVD, "
        "feature selectors, SimpleImputer on NaN, and ColumnTransformer, where columns with "
        "eps 0 may pass through any step. With eps=0, any model works."
    )


def _divided(slope: Matrix, scale: Array | float | None) -> Matrix:
    if scale is None:
        return slope
    return slope @ sparse.diags_array(np.broadcast_to(1 / np.float64(scale), slope.shape[1]))


def _projected(slope: Matrix, step: Estimator) -> Matrix:
    projected = slope @ step.components_.T.astype(float)
    if not getattr(step, "whiten", False):
        return projected
    spread = np.sqrt(step.explained_variance_)
    return _divided(projected, np.maximum(spread, np.finfo(spread.dtype).eps))


def _imputed(slope: Matrix, step: Estimator) -> Matrix:
    # With a number as its marker, a tiny move onto that number would jump to the fill value.
    if isinstance(step.missing_values, int | float | np.number) and not np.isnan(
        step.missing_values
    ):
        raise _refusal(step)
    inputs = getattr(step, "feature_names_in_", [f"x{j}" for j in range(slope.shape[1])])
    outputs = step.get_feature_names_out()
    n_flags = len(step.indicator_.features_) if step.add_indicator else 0
    kept = np.isin(inputs, outputs[: len(outputs) - n_flags])
    return _joined([slope[:, kept], sparse.csr_array((slope.shape[0], n_flags))])


def _side_by_side(slope: Matrix, step: Estimator) -> Matrix:
    parts = []
    for name, inner, _ in step.transformers_:
        output = step.output_indices_[name]
        if output.stop == output.start:
            continue
        # scikit-learn has no public record of the positions that a column selector resolved to.
        chosen = slope[:, step._transformer_to_input_indices[name]]
        if abs(chosen).sum() == 0:
            parts.append(sparse.csr_array((slope.shape[0], output.stop - output.start)))
        else:
            parts.append(carry(chosen, inner) * (step.transformer_weights or {}).get(name, 1.0))
    return _joined(parts)


def _joined(parts: list[Matrix]) -> Matrix:
    return sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")


_SELECTORS = (
    feature_selection.GenericUnivariateSelect,
    feature_selection.RFE,
    feature_selection.RFECV,
    feature_selection.SelectFdr,
    feature_selection.SelectFpr,
    feature_selection.SelectFromModel,
    feature_selection.SelectFwe,
    feature_selection.SelectKBest,
    feature_selection.SelectPercentile,
    feature_selection.SequentialFeatureSelector,
    feature_selection.VarianceThreshold,
)
# Exact types, since a subclass may transform in any way.
_RULES: dict[type, Callable[[Matrix, Any], Matrix]] = {
    **dict.fromkeys(
        (StandardScaler, MaxAbsScaler, RobustScaler), lambda J, step: _divided(J, step.scale_)
    ),
    **dict.fromkeys((PCA, IncrementalPCA, TruncatedSVD), _projected),
    **dict.fromkeys(_SELECTORS, lambda J, step: J[:, step.get_support()]),
    MinMaxScaler: lambda J, step: _divided(J, 1 / np.float64(step.scale_)),
    FixedScaler: lambda J, step: _divided(J, step.scale),
    SimpleImputer: _imputed,
    TableCoder: lambda J, step: step.carry(J),
}
