"""Our own estimator parts, whose arithmetic the verifier knows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from riskbound.inputs import Array, Matrix, Rows, dense


class LinearScorer(ClassifierMixin, BaseEstimator):
    """A classifier that answers with the class of the highest linear score."""

    coef_: Array
    intercept_: Array
    classes_: Array

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def decision_function(self, X: Rows) -> Array:
        """Each class's score, or with two classes the second's lead over the first."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        scores = np.asarray(X @ self.coef_.T + self.intercept_)
        return scores.ravel() if scores.shape[1] == 1 else scores

    def predict(self, X: Rows) -> Array:
        """The class of each row."""
        scores = self.decision_function(X)
        winners = (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class HardVote:
    """Marks our ensembles: each of `estimators_` casts one vote, for a position in `classes_`."""

    estimators_: list[Any]
    classes_: Array


@dataclass(frozen=True, eq=False)
class Constant:
    """A member whose resample held one class."""

    classes_: Array

    def predict(self, X: Rows) -> Array:
        return np.repeat(self.classes_, X.shape[0])


class FixedScaler(TransformerMixin, BaseEstimator):
    """(x - centre) / scale with given constants. It learns nothing from rows."""

    def __init__(self, centre: Array | float = 0.0, scale: Array | float = 1.0) -> None:
        self.centre = centre
        self.scale = scale

    def fit(self, X: Rows, y: Any = None) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def transform(self, X: Rows) -> Matrix:
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        if sparse.issparse(X) and not np.any(self.centre):
            factors = np.broadcast_to(1 / np.asarray(self.scale), X.shape[1])
            return sparse.csr_array(X) @ sparse.diags_array(factors)
        return (dense(X) - self.centre) / self.scale
