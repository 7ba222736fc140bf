"""Take a fitted model apart into its preprocessing and the classifier that decides."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline

from riskbound.inputs import Array, Estimator, Rows
from riskbound.robustness.slopes import is_skipped


class Wrapper:
    """Marks our estimators that predict with their `estimator_` and nothing else."""

    estimator_: Estimator


@dataclass(frozen=True)
class Unwrapped:
    """Fitted steps and the classifier after them. It predicts as they do together."""

    steps: tuple[Estimator, ...]
    core: Estimator

    @property
    def feature_names(self) -> list[str] | None:
        names = getattr((*self.steps, self.core)[0], "feature_names_in_", None)
        return None if names is None else list(names)

    @property
    def classes_(self) -> Array:
        return np.asarray(self.core.classes_)

    def order(self, X: Rows) -> Array:
        """Where each of the model's input columns stands in `X`."""
        names = self.feature_names
        if names is None or not isinstance(X, pd.DataFrame):
            return np.arange(X.shape[1])
        if missing := [name for name in names if name not in X.columns]:
            raise ValueError(f"X lacks the column {missing[0]!r}, which the model was fitted on.")
        return np.asarray(X.columns.get_indexer(names))

    def aligned(self, X: Rows) -> Rows:
        """A copy of `X` in the model's column order, which a step is free to overwrite."""
        X, names = X.copy(), self.feature_names
        if isinstance(X, pd.DataFrame):
            return X if names is None else X.iloc[:, self.order(X)]
        if names is not None and X.shape[1:] == (len(names),) and not sparse.issparse(X):
            return pd.DataFrame(X, columns=names, copy=False)
        return X

    def transform(self, X: Rows) -> Rows:
        """What the core classifier sees of the rows."""
        X = self.aligned(X)
        for step in self.steps:
            X = step.transform(X)
        return X

    def predict(self, X: Rows) -> Array:
        return np.asarray(self.core.predict(self.transform(X)))


def unwrap(model: Estimator) -> Unwrapped:
    """See through pipelines and searches. An unfitted search is its own core."""
    steps: list[Estimator] = []
    while True:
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
            return Unwrapped(tuple(steps), model)


def weight_parameter(model: Estimator) -> str:
    """The name under which `fit` takes sample weights for the final step."""
    if isinstance(model, Pipeline):
        return f"{model.steps[-1][0]}__{weight_parameter(model.steps[-1][1])}"
    return "sample_weight"


def seeded(estimator: Estimator, seed: int) -> Estimator:
    """An unfitted copy in which every `random_state` is a number."""
    copy = clone(estimator)
    loose = [
        name
        for name, value in copy.get_params().items()
        if name.endswith("random_state") and not isinstance(value, int)
    ]
    return copy.set_params(**dict.fromkeys(loose, seed))
