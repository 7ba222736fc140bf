"""How a preprocessing step passes on a change in its input, and how much it may round.

A slope is a matrix J such that moving a row by Δ moves the step's output by exactly Δ J.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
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

from riskbound.inputs import (
    Array,
    Estimator,
    Matrix,
    Rows,
    as_given,
    as_pandas,
    magnitudes,
    precision,
    take_columns,
)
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


@dataclass(frozen=True, eq=False)
class Propagated:
    """Rows after some steps. Moving a raw row by Δ shifts its `values` by Δ `slope`.

    Rounding in those steps shifts them by at most `precision` times Σ sizes @ gain over
    `operands`, attacked or not.
    """

    values: Rows
    slope: Matrix
    radii: Array
    precision: float
    operands: tuple[tuple[Matrix, Matrix], ...] = ()

    @property
    def reach(self) -> Array:
        """How far the attack can shift each value, as one row."""
        return np.asarray(self.radii @ abs(self.slope))[None]

    def columns(self, chosen: Any) -> "Propagated":
        operands = tuple((sizes, gain[:, chosen]) for sizes, gain in self.operands)
        values = take_columns(self.values, np.asarray(chosen))
        return Propagated(values, self.slope[:, chosen], self.radii, self.precision, operands)

    def through(self, steps: Iterable[Estimator]) -> "Propagated":
        found = self
        for step in flattened(steps):
            is_split = type(step) is ColumnTransformer
            found = found._side_by_side(step) if is_split else found._affine(step)
        return found

    def _affine(self, step: Estimator) -> "Propagated":
        if type(step) not in _RULES or getattr(step, "clip", False):
            raise _refusal(step)
        own = _RULES[type(step)](sparse.eye_array(self.slope.shape[1], format="csr"), step)
        if type(step) is TableCoder and np.delete(self.reach[0], step.numeric).any():
            raise UnverifiableError(
                "The attack moves a column that the model reads as categories. Give it eps 0."
            )
        gain = abs(own)
        operands = [(sizes, before @ gain) for sizes, before in self.operands]
        if type(step) not in _EXACT:
            # Fixed columns count too: a sum with one large term is coarse in all the others.
            gain = gain * (3 + (own != 0).sum(axis=0).max(initial=0))
            operands += [(magnitudes(self.values), gain), (self.reach, gain)]
        return self._after(step, self.slope @ own, operands, self.precision)

    def _side_by_side(self, step: Estimator) -> "Propagated":
        width = max(output.stop for output in step.output_indices_.values())
        slope, operands = sparse.csr_array((self.slope.shape[0], width)), []
        coarsest = self.precision
        for name, inner, _ in step.transformers_:
            output = step.output_indices_[name]
            if output.stop == output.start:
                continue
            part = self.columns(input_positions(step)[name])
            try:
                part = part.through([inner])
            except UnverifiableError:
                if part.reach.any():
                    raise
                continue
            place = sparse.eye_array(output.stop - output.start, width, k=output.start).tocsr()
            place *= (step.transformer_weights or {}).get(name, 1.0)
            slope += sparse.csr_array(part.slope @ place)
            operands += [(sizes, gain @ abs(place)) for sizes, gain in part.operands]
            coarsest = max(coarsest, part.precision)
        return self._after(step, slope, operands, coarsest)

    def _after(
        self, step: Estimator, slope: Matrix, operands: list[tuple[Matrix, Matrix]], coarsest: float
    ) -> "Propagated":
        # A step may overwrite its input, which other members of an ensemble still need.
        values = self.values if type(step) in (TableCoder, FixedScaler) else self.values.copy()
        values = as_pandas(step.transform(as_given(values)))
        coarsest = max(coarsest, precision(values))
        return Propagated(values, slope, self.radii, coarsest, tuple(operands))


def input_positions(step: Estimator) -> dict[str, list[int]]:
    """The columns that each part of a fitted ColumnTransformer reads."""
    # scikit-learn has no public record of the positions that a column selector resolved to.
    return dict(step._transformer_to_input_indices)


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
# These only copy values.
_EXACT = (*_SELECTORS, SimpleImputer, TableCoder)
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
