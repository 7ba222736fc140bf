"""The real-valued functions that classifiers compare, read from fitted models."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
from sklearn import linear_model
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, LinearSVC, NuSVC

from riskbound.inputs import Array, Estimator, Matrix, blocks, dense
from riskbound.robustness.kernels import LINEAR, Kernel
from riskbound.robustness.slopes import UnverifiableError
from riskbound.robustness.support_model import SupportModel
from riskbound.robustness.transparent import LinearScorer

# Exact types: other models have a `coef_` of the same shape that means something else.
_HIGHEST_SCORE_WINS = (
    LinearDiscriminantAnalysis,
    LinearSVC,
    linear_model.LogisticRegression,
    linear_model.LogisticRegressionCV,
    linear_model.Perceptron,
    linear_model.RidgeClassifier,
    linear_model.RidgeClassifierCV,
    linear_model.SGDClassifier,
)
_MOST_SUPPORT_CELLS = 200_000_000


@dataclass(frozen=True, eq=False)
class Plane:
    """w·x + b. The model may add it up from parts that cancel, so rounding errors scale with the
    parts' total sizes: `w_size` and `b_size`, of `n_summed` parts.
    """

    w: Array
    b: float
    w_size: Array
    b_size: float
    n_summed: int = 1

    def __call__(self, X: Matrix) -> Array:
        return np.asarray(X @ self.w + self.b)

    def __neg__(self) -> "Plane":
        return replace(self, w=-self.w, b=-self.b)

    def __sub__(self, other: Any) -> "Plane":
        sizes = self.w_size + other.w_size, self.b_size + other.b_size
        return Plane(self.w - other.w, self.b - other.b, *sizes, self.n_summed + other.n_summed)

    def dot(self, other: Any) -> float:
        return float(self.w @ other.w)


@dataclass(frozen=True, eq=False)
class Expansion:
    """Σ weights · kernel(x, vectors) + b."""

    kernel: Kernel
    vectors: Array
    weights: Array
    b: float

    def __call__(self, X: Matrix) -> Array:
        parts = blocks(X.shape[0], max(self.vectors.shape))
        sums = [self.kernel(X[rows], self.vectors) @ self.weights for rows in parts]
        return np.asarray(np.concatenate(sums) + self.b)

    def __neg__(self) -> "Expansion":
        return Expansion(self.kernel, self.vectors, -self.weights, -self.b)

    def __sub__(self, other: Any) -> "Expansion":
        if self.kernel != other.kernel:
            raise UnverifiableError(
                "The classes' SVMs have different kernels. Give them one gamma."
            )
        vectors, which = np.unique(
            np.vstack([self.vectors, other.vectors]), axis=0, return_inverse=True
        )
        weights = np.bincount(which, np.append(self.weights, -other.weights))
        return Expansion(self.kernel, vectors, weights, self.b - other.b)

    def dot(self, other: Any) -> float:
        """The inner product of the weights, in the kernel's feature space."""
        return float((self(other.vectors) - self.b) @ other.weights)


Score: TypeAlias = Plane | Expansion


def is_svm(core: Estimator) -> bool:
    return type(core) in (SVC, NuSVC) and core.kernel in ("linear", "rbf", "poly")


def is_linear(core: Estimator) -> bool:
    """Whether this kind of model, fitted on two classes, decides by the side of a plane."""
    if type(core) is OneVsRestClassifier:
        return is_linear(core.estimator)
    is_ours = isinstance(core, LinearScorer) and type(core).predict is LinearScorer.predict
    return (
        is_ours or type(core) in _HIGHEST_SCORE_WINS or (is_svm(core) and core.kernel == "linear")
    )


def planes(core: Estimator) -> list[Plane]:
    """One for each row of `coef_`."""
    weights = np.atleast_2d(dense(core.coef_)).astype(float)
    intercepts = np.broadcast_to(core.intercept_, len(weights)).tolist()
    return [Plane(w, b, np.abs(w), abs(b)) for w, b in zip(weights, intercepts, strict=True)]


def two_class_score(core: Estimator) -> Score:
    """The score that is positive where a two-class model names its second class."""
    if type(core) is OneVsRestClassifier:
        return two_class_score(core.estimators_[0])
    if is_svm(core) or isinstance(core, SupportModel):
        return -pair_scores(core)[0, 1]
    if is_linear(core):
        return planes(core)[0]
    raise refusal(core)


def pair_scores(svm: Estimator) -> dict[tuple[int, int], Score]:
    """For each pair of classes i < j, the score that is positive where the SVM prefers i."""
    model = svm if isinstance(svm, SupportModel) else SupportModel.of(svm)
    vectors, found = model.vectors[model.support], []
    if model.kernel != LINEAR and np.prod(vectors.shape) > _MOST_SUPPORT_CELLS:
        raise UnverifiableError("The support vectors are too many to verify. Use a linear model.")
    for weights, b in zip(model.weights.T, model.intercepts.tolist(), strict=True):
        own = weights != 0
        found.append(
            Plane(weights @ vectors, b, np.abs(weights) @ abs(vectors), abs(b), int(own.sum()))
            if model.kernel == LINEAR
            else Expansion(model.kernel, dense(vectors[own]), weights[own], b)
        )
    return dict(zip(combinations(range(len(model.classes_)), 2), found, strict=True))


def refusal(core: Estimator) -> UnverifiableError:
    name = type(core).__name__ + (f"(kernel={core.kernel!r})" if hasattr(core, "kernel") else "")
    return UnverifiableError(
        f"The worst case of {name} cannot be proven. These work: riskbound's models, LinearSVC, "
        "LogisticRegression, SGDClassifier, RidgeClassifier, Perceptron, "
        "LinearDiscriminantAnalysis, and SVC or NuSVC with a linear, RBF or polynomial kernel; "
        "alone, one-vs-rest, one-vs-one or bagged. With eps=0, any model works."
    )
