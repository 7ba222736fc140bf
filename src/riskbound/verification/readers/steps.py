"""scikit-learn's preprocessing steps."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import feature_selection, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA, IncrementalPCA, TruncatedSVD
from sklearn.impute import SimpleImputer

from riskbound.inputs import Array, Estimator, Matrix, Rows, as_given, as_pandas
from riskbound.preprocessing.affine import FixedScaler, Projection, Scaler, Selection
from riskbound.preprocessing.as_fitted import AsFitted, CategoryTables
from riskbound.preprocessing.columns import Densified, Encoder, Imputer, Part, SideBySide, encoded
from riskbound.preprocessing.monotone import (
    RISING,
    Bins,
    Clipped,
    Function,
    Power,
    Quantiles,
)
from riskbound.preprocessing.step import OTHERWISE, Outputs, RisingFunction, Step, UnverifiableError
from riskbound.preprocessing.table_coder import TableCoder
from riskbound.sklearn_internals import input_positions, output_widths, power_scaler
from riskbound.wrappers import Unwrapped, flattened


def read_steps(steps: Iterable[Estimator]) -> tuple[Step | SideBySide, ...]:
    """Exact types only, since a subclass may transform in any way."""
    found: list[Step | SideBySide] = []
    for step in flattened(steps):
        if type(step) is ColumnTransformer:
            found.append(_side_by_side(step))
        else:
            is_plain = type(step) in (AsFitted, CategoryTables, Densified, FixedScaler, TableCoder)
            found.append(step if is_plain else FittedStep(step))
    return tuple(found)


class FittedStep(Step):
    """A user's step. Values always come from the step itself, whose handling of odd cells no copy
    could be trusted to match. Its plain form gives only its Jacobian, and is what is stored.
    """

    def __init__(self, step: Estimator, takes_series: bool = False) -> None:
        self.step, self.takes_series = step, takes_series
        self._reader = None if takes_series else _READERS.get(type(step))
        self.is_exact = type(step) in (*_SELECTORS, SimpleImputer)
        self._plain = self._reader(step) if self._reader and self._reader is not _encoder else None
        self.is_affine = self._plain is not None and self._plain.is_affine

    @property
    def monotone(self) -> RisingFunction | None:
        return None if self._plain is None else self._plain.monotone

    def transform(self, X: Rows) -> Rows:
        if not self.takes_series:
            return Unwrapped((self.step,), None).transform(X)
        given = as_given(X.copy())
        column = given[:, 0] if isinstance(X, np.ndarray) else given[X.columns[0]]
        return as_pandas(self.step.transform(column))

    def jacobian(self, moving: Array) -> Matrix | None:
        if self._plain is not None:
            return self._plain.jacobian(moving)
        if not moving.any():
            return None
        raise self._refusal()

    def outputs(self, X: Rows) -> Outputs | None:
        if self._reader is _encoder:
            return encoded(self.step.categories_, output_widths(self.step))
        if self._plain is not None:
            return self._plain.outputs(X)
        raise self._refusal()

    def _refusal(self) -> UnverifiableError:
        return UnverifiableError(
            f"The step {type(self.step).__name__} is not known to be affine or monotone, so no "
            "attack through it can be verified. These work: StandardScaler, MinMaxScaler, "
            "MaxAbsScaler, RobustScaler, PowerTransformer, QuantileTransformer, Binarizer, ordinal "
            f"KBinsDiscretizer, FunctionTransformer of numpy's own {', '.join(RISING)}, PCA, "
            "TruncatedSVD, feature selectors, SimpleImputer on NaN, and ColumnTransformer, where "
            "columns with eps 0 may pass through any step. OneHotEncoder and OrdinalEncoder take "
            f"changes of category, but no radius. {OTHERWISE}"
        )

    def stored_form(self) -> Step:
        if self._reader and (plain := self._reader(self.step)):
            return plain
        raise ValueError(f"The step {type(self.step).__name__} cannot be stored as plain arrays.")


def _standard(step: Estimator) -> Scaler:
    return Scaler(step.mean_ if step.with_mean else 0.0, step.scale_ if step.with_std else 1.0)


def _robust(step: Estimator) -> Scaler:
    centre = step.center_ if step.with_centering else 0.0
    return Scaler(centre, step.scale_ if step.with_scaling else 1.0)


def _min_max(step: Estimator) -> Step:
    if step.clip:
        return Clipped(step.scale_, step.min_, *step.feature_range)
    return Scaler(factor=step.scale_, shift=step.min_)


def _max_abs(step: Estimator) -> Step:
    if step.clip:
        return Clipped(1 / step.scale_, 0 * step.scale_, -1.0, 1.0)
    return Scaler(scale=step.scale_)


def _function(step: Estimator) -> Function | None:
    is_known = any(step.func is each for each in RISING.values()) and not step.kw_args
    return Function(step.func.__name__) if is_known else None


def _power(step: Estimator) -> Power:
    scaler, ones = power_scaler(step), np.ones(len(step.lambdas_))
    limits = (0 * ones, ones) if scaler is None else (scaler.mean_, scaler.scale_)
    return Power(step.method == "box-cox", step.lambdas_, *limits)


def _quantiles(step: Estimator) -> Quantiles:
    return Quantiles(step.quantiles_, step.references_, step.output_distribution == "normal")


def _bins(step: Estimator) -> Bins | None:
    if step.encode != "ordinal":
        return None
    # Its dtype is that of the output, and it casts the input to that before it bins.
    in_float32 = step.dtype is not None and np.dtype(step.dtype) == np.float32
    return Bins(tuple(edges[1:-1] for edges in step.bin_edges_), in_float32)


def _binarizer(step: Estimator) -> Bins | None:
    edge = np.nextafter([float(step.threshold)], np.inf)
    return Bins((edge,) * step.n_features_in_) if hasattr(step, "n_features_in_") else None


def _projection(step: Estimator) -> Projection:
    matrix, spread = step.components_.T, np.ones(1)
    mean = getattr(step, "mean_", np.zeros(len(matrix)))
    if getattr(step, "whiten", False):
        spread = np.sqrt(step.explained_variance_)
        spread = np.maximum(spread, np.finfo(spread.dtype).eps)
    # The offset is rounded as the step rounds it, which may be in float32.
    offset = (mean.reshape(1, -1) @ matrix)[0]
    return Projection(matrix.astype(float) / spread, offset.astype(float) / spread)


def _imputer(step: Estimator) -> Imputer | None:
    marker = step.missing_values
    # With a number as its marker, a tiny move onto that number would jump to the fill value.
    if isinstance(marker, int | float | np.number) and not np.isnan(marker):
        return None
    inputs = getattr(step, "feature_names_in_", [f"x{j}" for j in range(step.n_features_in_)])
    kept = np.flatnonzero(np.isin(inputs, step.get_feature_names_out()))
    flagged = step.indicator_.features_ if step.add_indicator else kept[:0]
    fills = pd.Series(step.statistics_).infer_objects().to_numpy()
    is_none_a_gap = marker is None or marker is pd.NA
    return Imputer(fills, kept, flagged, marker if isinstance(marker, str) else None, is_none_a_gap)


def _encoder(step: Estimator) -> Encoder | None:
    """Read from its own answers for each category, and for one that it has not seen."""
    known, takes_others = tuple(step.categories_), step.handle_unknown != "error"
    if any(each.dtype.kind not in "biufO" for each in known):
        return None
    tried = [np.append(each, _unseen(each)) if takes_others else each for each in known]
    probe = pd.DataFrame(
        {
            j: pd.Series(np.resize(e, max(map(len, tried))), dtype=e.dtype)
            for j, e in enumerate(tried)
        }
    )
    probe.columns = getattr(step, "feature_names_in_", probe.columns)
    with warnings.catch_warnings(action="ignore"):
        answers = step.transform(probe)
    outputs = sparse.csr_array(answers if sparse.issparse(answers) else np.asarray(answers, float))
    ends = np.cumsum([0, *output_widths(step)])
    tables = (outputs[: len(each), ends[j] : ends[j + 1]] for j, each in enumerate(tried))
    return Encoder(type(step).__name__, known, tuple(tables), sparse.issparse(answers))


def _unseen(categories: Any) -> Any:
    if categories.dtype == object:
        return np.array(["\0 unseen"], dtype=object)
    return np.setdiff1d(np.arange(len(categories) + 1), categories)[:1]


def _side_by_side(step: Estimator) -> SideBySide:
    parts = []
    for name, inner, columns in step.transformers_:
        if step.output_indices_[name].stop == step.output_indices_[name].start:
            continue
        # One column given bare, such as a text for a vectoriser, arrives as a series.
        steps = (
            (FittedStep(inner, takes_series=True),) if np.isscalar(columns) else read_steps([inner])
        )
        weight = (step.transformer_weights or {}).get(name, 1.0)
        parts.append(Part(np.array(input_positions(step)[name]), steps, weight))
    return SideBySide(tuple(parts), bool(step.sparse_output_))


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
_READERS: dict[type, Callable[[Estimator], Step | None]] = {
    preprocessing.StandardScaler: _standard,
    preprocessing.RobustScaler: _robust,
    preprocessing.MaxAbsScaler: _max_abs,
    preprocessing.MinMaxScaler: _min_max,
    preprocessing.FunctionTransformer: _function,
    preprocessing.PowerTransformer: _power,
    preprocessing.QuantileTransformer: _quantiles,
    preprocessing.KBinsDiscretizer: _bins,
    preprocessing.Binarizer: _binarizer,
    **dict.fromkeys((preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder), _encoder),
    **dict.fromkeys((PCA, IncrementalPCA, TruncatedSVD), _projection),
    **dict.fromkeys(_SELECTORS, lambda step: Selection(step.get_support(indices=True))),
    SimpleImputer: _imputer,
}
