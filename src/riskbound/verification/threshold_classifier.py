"""A fitted model with a threshold on its scores."""

from dataclasses import replace
from typing import Any

import numpy as np

from riskbound.inputs import Array, Estimator, as_rows
from riskbound.seen import SeenRows
from riskbound.verification.families.thresholded import Ranking, Thresholded
from riskbound.verification.model import Scorer, VerifiableModel
from riskbound.verification.scores import class_scores, score_name, verifiable_scorer
from riskbound.wrappers import Wrapper, unwrap


class UnknownClassError(ValueError):
    """The positive class is none of the model's."""


class ThresholdClassifier(Wrapper):
    """Names the `positive` class where a row's score reaches the `threshold`, and else the best of
    the others. With no positive class it abstains: below the threshold, it answers None.

    Attributes
    ----------
    estimator : the model that it was made from.
    score_name : "decision_function" or "predict_proba" of that model; or "margin", the positive
        class's lead as the verifier adds it up. For a booster that is the log-odds.
    """

    seen_rows_: SeenRows | None = None

    def __init__(
        self, estimator: Estimator, scorer: Estimator, positive: Any, threshold: float
    ) -> None:
        self.estimator, self.scorer, self.score_name = estimator, scorer, score_name(scorer)
        self.positive, self.threshold = positive, threshold
        self.classes_ = np.asarray(scorer.classes_)
        self.feature_names_in_ = unwrap(scorer).feature_names
        self._position = position_of(positive, scorer)
        if isinstance(scorer, VerifiableModel):
            assert isinstance(scorer.core, Scorer)
            core = Thresholded(scorer.core, self._position, threshold)
            self.estimator_ = replace(scorer, core=core)

    @classmethod
    def within(cls, model: Estimator) -> "ThresholdClassifier | None":
        """The threshold that a model, such as a run's, decides by."""
        parts = unwrap(model)
        if isinstance(parts.core, cls) and not parts.steps:
            return parts.core
        if not (
            isinstance(parts.core, VerifiableModel) and isinstance(parts.core.core, Thresholded)
        ):
            return None
        own = parts.core.core
        positive = None if own.positive is None else own.classes_.tolist()[own.positive]
        return cls(model, verifiable_scorer(model), positive, own.threshold)

    def scores(self, X: Any) -> Array:
        """The number that is compared with the threshold, for each row."""
        return Ranking.of(self._class_scores(X), self._position).score

    def predict(self, X: Any) -> Array:
        """Each row's class, or None for a pass."""
        ranking = Ranking.of(self._class_scores(X), self._position)
        return ranking.answers(self.threshold, self.classes_)

    def decision_function(self, X: Any) -> Array:
        """In scikit-learn's form, with the threshold taken off the positive class's score."""
        shifts = self.threshold * (np.arange(len(self.classes_)) == self._position)
        scores = self._class_scores(X) - shifts
        return np.asarray(scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores)

    def _class_scores(self, X: Any) -> Array:
        X = as_rows(X, allow_flat=True)
        # Plain scores may come as they were given to `certify_threshold`.
        is_column = X.ndim == 1 and isinstance(self.scorer, VerifiableModel)
        return class_scores(self.scorer, X[:, None] if is_column else X, self._position)

    def __repr__(self) -> str:
        does = "answers" if self.positive is None else f"names {self.positive!r}"
        return f"ThresholdClassifier({does} where {self.score_name} >= {self.threshold!r})"


def position_of(positive: Any, scorer: Estimator) -> int | None:
    if positive is None:
        return None
    if positive not in (classes := np.asarray(scorer.classes_).tolist()):
        raise UnknownClassError(
            f"The model was trained on no row of class {positive!r}. Add rows of that class."
        )
    return int(classes.index(positive))
