"""Take a fitted model apart into its preprocessing and the classifier that decides."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from riskbound.inputs import (
    Array,
    Estimator,
    LibraryModel,
    Rows,
    Transformer,
    as_given,
    as_identifier,
    as_pandas,
    class_index,
)
from riskbound.sklearn_internals import input_positions

_BOOSTERS = "xgboost.", "lightgbm.", "riskbound.verification.files.boosters"
_SomeEstimator = TypeVar("_SomeEstimator", bound=Estimator)


class MissingColumnError(ValueError):
    """The rows lack a column that the model names."""


class Wrapper:
    """Marks our estimators that predict with their `estimator_` and nothing else."""


@dataclass(frozen=True)
class Unwrapped:
    """Fitted steps and the classifier after them. It predicts as they do together."""

    steps: tuple[Transformer, ...]
    core: LibraryModel
    # What the core's classes stand for, if not for themselves.
    classes: Array | None = None

    @property
    def feature_names(self) -> list[str] | None:
        """List the names of the columns that the model was fitted on, if it recorded any."""
        # A nested pipeline that begins with "passthrough" has no names, unlike its next step.
        for first in ((*self.steps, self.core)[0], next(flattened(self.steps), self.core)):
            if (names := getattr(first, "feature_names_in_", None)) is not None:
                return list(names.tolist() if isinstance(names, np.ndarray) else names)
        if not self.steps and (members := members_of(self.core)):
            return next(filter(None, (unwrap(member).feature_names for member in members)), None)
        # CatBoost's, which are the positions if it was fitted on an array.
        named = {} if self.steps else catboost_columns(self.core)
        if all(name == str(j) for j, name in named.items()):
            return None
        return [named.get(j, f"dropped {j}") for j in range(max(named) + 1)]

    @property
    def classes_(self) -> Array:
        """List the labels that `predict` can give."""
        return np.asarray(self.core.classes_) if self.classes is None else self.classes

    def order(self, X: Rows) -> Array:
        """Find where each of the model's columns stands in `X`, or -1 if it is not needed."""
        names = self.feature_names
        if names is None or not isinstance(X, pd.DataFrame):
            return np.arange(X.shape[1])
        order = _positions(names, X)
        if missing := [names[j] for j in self.columns_read(len(names)) if order[j] < 0]:
            raise MissingColumnError(
                f"X lacks the column {missing[0]!r}, which the model was fitted on."
            )
        return order

    def columns_read(self, n_columns: int) -> list[int]:
        """List the positions of the input columns that the model does not ignore."""
        first = next(flattened(self.steps), None)
        if first is None and (members := members_of(self.core)):
            return sorted({j for member in members for j in unwrap(member).columns_read(n_columns)})
        if first is None and (kept := catboost_columns(self.core)):
            return list(kept)
        if first is None or type(first) is not ColumnTransformer:
            return list(range(n_columns))
        used = (name for name, inner, _ in first.transformers_ if inner != "drop")
        return [j for name in used for j in input_positions(first)[name]]

    def aligned(self, X: Rows) -> Rows:
        """Copy `X` in the model's column order, so that a step is free to overwrite it."""
        X = X.copy()
        names = self.feature_names
        if names is None or sparse.issparse(X):
            return X
        if not isinstance(X, pd.DataFrame):
            # These take an array's numbers as codes of categories, and refuse them in a frame.
            takes_codes = _is_bare_booster(self)
            is_table = X.shape[1:] == (len(names),) and not (takes_codes and X.dtype != object)
            return pd.DataFrame(X, columns=names, copy=False) if is_table else X
        order = self.order(X)
        if np.array_equal(order, np.arange(X.shape[1])):
            return X
        return X.iloc[:, order] if order.min() >= 0 else X.reindex(columns=names)

    def transform(self, X: Rows) -> Rows:
        """Put rows through the steps, to give what the core classifier sees of them."""
        X = self.aligned(as_pandas(X))
        for step in self.steps:
            X = as_pandas(step.transform(as_given(X)))
        return X

    def predict(self, X: Rows) -> Array:
        """Predict each row's label, as the steps and the core do together."""
        return self.renamed(np.asarray(self.core.predict(as_given(self.transform(X)))))

    @available_if(lambda self: hasattr(self.core, "decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Rows) -> Array:
        """Give the core's margins for the rows, once they have passed the steps."""
        return ask(self.core, "decision_function", self.transform(X))

    @available_if(lambda self: hasattr(self.core, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Rows) -> Array:
        """Give the core's probabilities for the rows, once they have passed the steps."""
        return ask(self.core, "predict_proba", self.transform(X))

    def renamed(self, predictions: Array) -> Array:
        """Translate the core's predictions into `classes`."""
        if self.classes is None:
            return predictions
        if (places := class_index(np.asarray(self.core.classes_), predictions.ravel())).min() < 0:
            raise ValueError(
                f"The model answers {predictions.ravel()[places.argmin()]}, which is none of "
                f"{np.asarray(self.core.classes_).tolist()[:10]}. Export it with its classes "
                "listed or numbered from 0, or certify its predictions."
            )
        return np.asarray(self.classes[places])


def _is_bare_booster(parts: Unwrapped) -> bool:
    """Tell whether the rows go straight to XGBoost or LightGBM, with no step before it."""
    if parts.steps:
        return False
    if type(parts.core) is TransformedTargetRegressor:
        return any(_is_bare_booster(unwrap(member)) for member in members_of(parts.core))
    return type(parts.core).__module__.startswith(_BOOSTERS)


def catboost_columns(core: LibraryModel) -> dict[int, str]:
    """Name a CatBoost model's columns by position. `drop_unused_features` leaves holes in those."""
    if not (names := getattr(core, "feature_names_", None)):
        return {}
    if not hasattr(core, "get_borders") or len(names) == core.n_features_in_:
        return dict(enumerate(names))
    positions = [
        *core.get_borders(),
        *core.get_cat_feature_indices(),
        *core.get_text_feature_indices(),
        *core.get_embedding_feature_indices(),
    ]
    return dict(zip(sorted(positions), names, strict=True))


def _positions(names: list[str], X: pd.DataFrame) -> Array:
    """Find each name's column in `X`, or -1, also where a library has respelled the name.

    XGBoost records numbers as text, LightGBM spaces as underscores, and skl2onnx all marks so.
    """
    columns = X.columns.tolist()
    if columns == names and X.columns.is_unique:
        return np.arange(len(names))
    if repeated := [name for name in X.columns[X.columns.duplicated()] if name in names]:
        raise ValueError(f"X has two columns named {repeated[0]!r}. Rename one.")
    by_spelling = {as_identifier(name): j for j, name in enumerate(columns)}
    by_spelling |= {str(name).replace(" ", "_"): j for j, name in enumerate(columns)}
    by_spelling |= {str(name): j for j, name in enumerate(columns)}
    by_spelling |= {name: j for j, name in enumerate(columns)}
    return np.array([by_spelling.get(name, -1) for name in names])


def ask(model: Estimator, method: str, X: Rows) -> Array:
    """Call a fitted model, with the columns matched by name where it names them all."""
    try:
        rows = unwrap(model).aligned(X)
    except MissingColumnError as missing:
        # LightGBM would take the columns by position, whatever their names.
        parts = unwrap(model)
        is_booster = _is_bare_booster(parts)
        frame = cast(pd.DataFrame, X)  # Only a frame can lack a column.
        if is_booster and _positions(parts.feature_names or [], frame).max() >= 0:
            raise
        # A model may record columns that it never reads, so it has the last word.
        try:
            return np.asarray(getattr(model, method)(as_given(X.copy())))
        except Exception as error:
            raise missing from error
    return np.asarray(getattr(model, method)(as_taken(unwrap(model).core, rows)))


def as_taken(core: Estimator, X: Rows) -> Any:
    """Hand rows to a library in a type that it takes. CatBoost refuses scipy's sparse arrays."""
    is_picky = sparse.issparse(X) and type(core).__module__.startswith("catboost.")
    return sparse.csr_matrix(X) if is_picky else as_given(X)


def is_skipped(step: object) -> bool:
    """Tell whether a pipeline's step is None or "passthrough"."""
    return step is None or (isinstance(step, str) and step == "passthrough")


def _is_pipeline(model: object) -> bool:
    """Tell whether a model is just a Pipeline of scikit-learn or imbalanced-learn."""
    kind = type(model)
    return kind is Pipeline or f"{kind.__module__}.{kind.__name__}" == "imblearn.pipeline.Pipeline"


def _steps_of(pipeline: Pipeline) -> list[LibraryModel]:
    """List a pipeline's steps, without imbalanced-learn's samplers, which act only in training."""
    is_plain = type(pipeline) is Pipeline
    return [step for _, step in pipeline.steps if is_plain or not hasattr(step, "fit_resample")]


def members_of(model: LibraryModel) -> list[Estimator]:
    """List the fitted models to which one of scikit-learn's wrappers hands its rows unchanged."""
    if type(model) is CalibratedClassifierCV:
        return [each.estimator for each in getattr(model, "calibrated_classifiers_", [])]
    if type(model) in (FixedThresholdClassifier, TunedThresholdClassifierCV):
        return [getattr(model, "estimator_", model.estimator)]
    if type(model) is TransformedTargetRegressor:
        return [model.regressor_] if hasattr(model, "regressor_") else []
    is_vote = type(model) in (VotingClassifier, VotingRegressor)
    return list(getattr(model, "estimators_", [])) if is_vote else []


def flattened(steps: Iterable[LibraryModel]) -> Iterator[LibraryModel]:
    """Yield the steps that do something, taken out of any pipelines and frozen wrappers."""
    for step in steps:
        if type(step) is FrozenEstimator:
            yield from flattened([step.estimator])
        elif _is_pipeline(step):
            yield from flattened(_steps_of(step))
        elif not (is_skipped(step) or (type(step) is FunctionTransformer and step.func is None)):
            yield step


def layers(outermost: Estimator) -> Iterator[Unwrapped]:
    """Yield the model and each one that it wraps in turn, with the steps that come before it."""
    steps: list[Transformer] = []
    classes = None
    model: LibraryModel = outermost
    while True:
        yield Unwrapped(tuple(steps), model, classes)
        if isinstance(model, Unwrapped):
            classes = model.classes if classes is None else classes
            steps = [*steps, *model.steps]
            model = model.core
        elif _is_pipeline(model):
            steps += [step for step in _steps_of(model)[:-1] if not is_skipped(step)]
            model = model.steps[-1][1]
        elif type(model) is FrozenEstimator:
            model = model.estimator
        elif type(model) in (GridSearchCV, RandomizedSearchCV) and hasattr(
            model, "best_estimator_"
        ):
            model = model.best_estimator_
        elif isinstance(model, Wrapper) and hasattr(model, "estimator_"):
            model = model.estimator_
        else:
            return


def unwrap(model: Estimator) -> Unwrapped:
    """See through pipelines and searches. An unfitted search is its own core."""
    *_, innermost = layers(model)
    return innermost


def is_regressor(model: Estimator) -> bool:
    """Tell whether a model, inside any pipelines and searches, is known to predict numbers."""
    if any(getattr(layer.core, "predicts_numbers", False) for layer in layers(model)):
        return True
    core = unwrap(model).core
    return hasattr(core, "__sklearn_tags__") and get_tags(core).estimator_type == "regressor"


def snapshot(model: _SomeEstimator) -> _SomeEstimator:
    """Copy a fitted model, so that what was proven of it survives the caller's next `fit`."""
    try:
        return deepcopy(model)
    except TypeError:
        # It holds a connection, a lock or a runtime's session, and so is served, not fitted.
        return model


def weight_parameter(model: Estimator) -> str:
    """Name the argument under which `fit` takes sample weights for the final step."""
    if isinstance(model, Pipeline):
        return f"{model.steps[-1][0]}__{weight_parameter(model.steps[-1][1])}"
    return "sample_weight"


def routing_by_name(fit_params: Mapping[str, Any]) -> AbstractContextManager[None]:
    """Turn metadata routing off within a block, if a name like `step__weight` needs that."""
    is_by_name = any("__" in name for name in fit_params)
    return config_context(enable_metadata_routing=False) if is_by_name else nullcontext()


def seeded(estimator: _SomeEstimator, seed: int) -> _SomeEstimator:
    """Make an unfitted copy of an estimator in which every `random_state` is a number."""
    copy = clone(estimator)
    loose = [
        name
        for name, value in copy.get_params().items()
        if name.endswith("random_state") and not isinstance(value, int)
    ]
    return cast(_SomeEstimator, copy.set_params(**dict.fromkeys(loose, seed)))
