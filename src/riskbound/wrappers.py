"""Take a fitted model apart into its preprocessing and the classifier that decides."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from riskbound.inputs import Array, Estimator, Rows, as_given, as_pandas
from riskbound.sklearn_internals import input_positions

_BOOSTERS = "xgboost.", "lightgbm."


class MissingColumnError(ValueError):
    """The rows lack a column that the model names."""


class Wrapper:
    """Marks our estimators that predict with their `estimator_` and nothing else."""


@dataclass(frozen=True)
class Unwrapped:
    """Fitted steps and the classifier after them. It predicts as they do together."""

    steps: tuple[Estimator, ...]
    core: Estimator

    @property
    def feature_names(self) -> list[str] | None:
        # A nested pipeline that begins with "passthrough" has no names, unlike its next step.
        for first in ((*self.steps, self.core)[0], next(flattened(self.steps), self.core)):
            if (names := getattr(first, "feature_names_in_", None)) is not None:
                return list(names.tolist() if isinstance(names, np.ndarray) else names)
        # CatBoost's, which are the positions if it was fitted on an array.
        own = [] if self.steps else list(getattr(self.core, "feature_names_", None) or [])
        return None if own == list(map(str, range(len(own)))) else own

    @property
    def classes_(self) -> Array:
        return np.asarray(self.core.classes_)

    def order(self, X: Rows) -> Array:
        """Where each of the model's input columns stands in `X`; -1 for one that it can spare."""
        names = self.feature_names
        if names is None or not isinstance(X, pd.DataFrame):
            return np.arange(X.shape[1])
        order = _positions(names, X)
        if missing := [names[j] for j in self._columns_read(len(names)) if order[j] < 0]:
            raise MissingColumnError(
                f"X lacks the column {missing[0]!r}, which the model was fitted on."
            )
        return order

    def _columns_read(self, n_columns: int) -> list[int]:
        first = next(flattened(self.steps), None)
        if first is None or type(first) is not ColumnTransformer:
            return list(range(n_columns))
        used = (name for name, inner, _ in first.transformers_ if inner != "drop")
        return [j for name in used for j in input_positions(first)[name]]

    def aligned(self, X: Rows) -> Rows:
        """A copy of `X` in the model's column order, which a step is free to overwrite."""
        X, names = X.copy(), self.feature_names
        if names is None or sparse.issparse(X):
            return X
        if not isinstance(X, pd.DataFrame):
            # These take an array's numbers as codes of categories, and refuse them in a frame.
            takes_codes = not self.steps and type(self.core).__module__.startswith(_BOOSTERS)
            is_table = X.shape[1:] == (len(names),) and not (takes_codes and X.dtype != object)
            return pd.DataFrame(X, columns=names, copy=False) if is_table else X
        order = self.order(X)
        return X.iloc[:, order] if order.min() >= 0 else X.reindex(columns=names)

    def transform(self, X: Rows) -> Rows:
        """What the core classifier sees of the rows."""
        X = self.aligned(as_pandas(X))
        for step in self.steps:
            X = as_pandas(step.transform(as_given(X)))
        return X

    def predict(self, X: Rows) -> Array:
        return np.asarray(self.core.predict(as_given(self.transform(X))))


def _positions(names: list[str], X: pd.DataFrame) -> Array:
    """XGBoost records numbers as text, and LightGBM spaces as underscores."""
    if repeated := [name for name in X.columns[X.columns.duplicated()] if name in names]:
        raise ValueError(f"X has two columns named {repeated[0]!r}. Rename one.")
    found = {str(name).replace(" ", "_"): j for j, name in enumerate(X.columns)}
    found |= {str(name): j for j, name in enumerate(X.columns)}
    found |= {name: j for j, name in enumerate(X.columns)}
    return np.array([found.get(name, -1) for name in names])


def ask(model: Estimator, method: str, X: Rows) -> Array:
    """Call a fitted model, with the columns matched by name where it names them all."""
    try:
        rows = unwrap(model).aligned(X)
    except MissingColumnError as missing:
        # A model may record columns that it never reads, so it has the last word.
        try:
            return np.asarray(getattr(model, method)(as_given(X.copy())))
        except Exception as error:
            raise missing from error
    return np.asarray(getattr(model, method)(as_given(rows)))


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


def layers(model: Estimator) -> Iterator[Unwrapped]:
    """The model and each that it wraps in turn, with the steps that come before it."""
    steps: list[Estimator] = []
    while True:
        yield Unwrapped(tuple(steps), model)
        if isinstance(model, Unwrapped):
            steps, model = [*steps, *model.steps], model.core
        elif type(model) is Pipeline:
            steps += [step for _, step in model.steps[:-1] if not is_skipped(step)]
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


def weight_parameter(model: Estimator) -> str:
    """The name under which `fit` takes sample weights for the final step."""
    if isinstance(model, Pipeline):
        return f"{model.steps[-1][0]}__{weight_parameter(model.steps[-1][1])}"
    return "sample_weight"


def routing_by_name(fit_params: Mapping[str, Any]) -> AbstractContextManager[None]:
    """A name such as `step__sample_weight` is understood only while metadata routing is off."""
    is_by_name = any("__" in name for name in fit_params)
    return config_context(enable_metadata_routing=False) if is_by_name else nullcontext()


def seeded(estimator: Estimator, seed: int) -> Estimator:
    """An unfitted copy in which every `random_state` is a number."""
    copy = clone(estimator)
    loose = [
        name
        for name, value in copy.get_params().items()
        if name.endswith("random_state") and not isinstance(value, int)
    ]
    return copy.set_params(**dict.fromkeys(loose, seed))
