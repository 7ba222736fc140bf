"""The exact worst case of a classifier that takes the highest of several linear scores."""

from collections.abc import Iterator

import numpy as np
from sklearn import linear_model
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, LinearSVC, NuSVC

from riskbound.inputs import Array, Estimator, Matrix, Rows, dense, numbers, precision
from riskbound.robustness.moves import best_moves, largest_drops
from riskbound.robustness.slopes import UnverifiableError
from riskbound.robustness.transparent import LinearScorer
from riskbound.robustness.unwrap import Unwrapped
from riskbound.threat import Attack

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


def is_linear(core: Estimator) -> bool:
    """Whether this kind of model, fitted on two classes, decides by the side of a plane."""
    if type(core) is OneVsRestClassifier:
        return is_linear(core.estimator)
    is_ours = isinstance(core, LinearScorer) and type(core).predict is LinearScorer.predict
    is_plane = type(core) in (SVC, NuSVC) and core.kernel == "linear"
    return is_ours or is_plane or type(core) in _HIGHEST_SCORE_WINS


def linear_scores(core: Estimator) -> tuple[Array, Array]:
    """A row of weights and an intercept for each class."""
    weights, intercepts = _stored_scores(core)
    if len(weights) == 1:
        return np.vstack([np.zeros_like(weights), weights]), np.append(0, intercepts)
    return weights, intercepts


def _stored_scores(core: Estimator) -> tuple[Array, Array]:
    if type(core) is OneVsRestClassifier:
        weights, intercepts = zip(*map(_stored_scores, core.estimators_), strict=True)
        return np.vstack(weights), np.concatenate(intercepts)
    if not is_linear(core) or (type(core) in (SVC, NuSVC) and len(core.classes_) > 2):
        raise UnverifiableError(
            f"The worst case of {type(core).__name__} cannot be proven. These work: riskbound's "
            "models, LinearSVC, LogisticRegression, SGDClassifier, RidgeClassifier, Perceptron, "
            "LinearDiscriminantAnalysis and a two-class SVC(kernel='linear'), alone or "
            "one-vs-rest. With eps=0, any model works."
        )
    stored = np.atleast_2d(dense(core.coef_)).astype(float)
    return stored, np.broadcast_to(core.intercept_, len(stored)).astype(float)


class LinearWorstCase:
    """For each row, the rival class that the attacker can bring closest, and by how much."""

    def __init__(self, model: Unwrapped, X: Rows, truth: Array, attack: Attack) -> None:
        weights, intercepts = linear_scores(model.core)
        self.attack, self.truth, self.values = attack, truth, numbers(X)
        self.raw_weights = np.asarray(model.slope(X, attack.radii > 0) @ weights.T).T
        transformed = model.transform(X)
        features = numbers(transformed)
        self.scores = np.asarray(features @ weights.T + intercepts)
        self.sizes = self._sizes(features, weights, intercepts)
        # The first part covers our own arithmetic, the second a model that works in float32.
        n_terms = X.shape[1] + features.shape[1] + 4
        relative = 2 * n_terms * np.finfo(float).eps + n_terms**0.5 * precision(X, transformed)
        self.rounding = relative * self.sizes
        self.margins = np.where(truth < 0, -np.inf, np.inf)
        self.rivals = np.zeros(len(truth), dtype=int)
        for own in np.unique(truth[truth >= 0]):
            self._face_rivals(own)

    def proven(self) -> Array:
        """The rows whose class no attack can change. A tie counts against the model."""
        return np.asarray(self.margins > self.rounding)

    def confirm(self, predicted: Array) -> None:
        """Refuse if the model's own `predict` contradicts the scores that we read from it."""
        chosen = self.scores[np.arange(len(predicted)), predicted]
        if np.any(self.scores.max(axis=1) - chosen > 1e-6 * self.sizes + 100 * self.rounding):
            raise UnverifiableError("The model's predictions do not follow from its coefficients.")

    def moves(self, rows: Array) -> Iterator[Array]:
        """Changes to try on these rows, best first."""
        values = dense(self.values[rows])
        moves = np.zeros(values.shape)
        pairs = np.column_stack([self.truth[rows], self.rivals[rows]])
        for own, rival in np.unique(pairs, axis=0):
            chosen = (pairs == (own, rival)).all(axis=1)
            lead = self.raw_weights[own] - self.raw_weights[rival]
            moves[chosen] = best_moves(self.attack, values[chosen], lead)
        yield moves

    def _face_rivals(self, own: int) -> None:
        rows = np.flatnonzero(self.truth == own)
        values = self.values[rows]
        margins = self.scores[rows, own, None] - self.scores[rows]
        for rival, weights in enumerate(self.raw_weights):
            if rival != own:
                margins[:, rival] -= largest_drops(
                    self.attack, values, self.raw_weights[own] - weights
                )
        margins[:, own] = np.inf
        self.margins[rows], self.rivals[rows] = margins.min(axis=1), margins.argmin(axis=1)

    def _sizes(self, features: Matrix, weights: Array, intercepts: Array) -> Array:
        """The summed size of the terms in a score, at the row or near it."""
        raw = np.abs(self.raw_weights).max(axis=0)
        magnitudes = abs(self.values)
        if isinstance(magnitudes, np.ndarray):
            np.nan_to_num(magnitudes, copy=False)
        size = magnitudes @ raw + self.attack.radii @ raw
        size += abs(features) @ np.abs(weights).max(axis=0) + np.abs(intercepts).max()
        return np.asarray(size)
