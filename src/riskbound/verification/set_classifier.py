"""A fitted classifier that gives each row a set of classes."""

from typing import Any

import numpy as np

from riskbound.inputs import Array, Estimator, Rows, as_rows, class_index
from riskbound.seen import SeenRows
from riskbound.threat import ThreatModel
from riskbound.verification.engine import predict
from riskbound.verification.families.sets import Sets, lags
from riskbound.verification.families.thresholded import Ranking
from riskbound.verification.margins import Margins
from riskbound.verification.model import VerifiableModel
from riskbound.verification.scores import class_scores, verifiable_scorer
from riskbound.wrappers import Wrapper, layers, unwrap

_ROUNDING = 1e-12


class SetClassifier(Wrapper):
    """A fitted classifier that also gives each row the classes that it may be.

    A class is in the set if its score trails the best other class's by no more than its offset.
    With a negative offset it must lead by that much, so a doubtful row's set may be empty.

    Attributes
    ----------
    estimator_ : the model that it was made from, which `predict` uses.
    offsets : one for each of the `classes_`, in the units of the `scorer`.
    certificate_, goal_, seen_rows_ : what was proven of it, and the rows that set its offsets.
    """

    seen_rows_: SeenRows | None = None
    certificate_: Any
    goal_: Any

    def __init__(self, estimator: Estimator, scorer: Estimator, offsets: Array | float) -> None:
        self.estimator_ = estimator
        self.scorer = scorer
        self.classes_ = np.asarray(scorer.classes_)
        self.offsets: Array = np.full(len(self.classes_), offsets, dtype=float)

    @classmethod
    def within(cls, model: Estimator) -> "SetClassifier | None":
        """Find the sets that a model, such as a run's, gives. None if it gives none."""
        for layer in layers(model):
            if isinstance(layer.core, cls) and not layer.steps:
                return layer.core
        stored = unwrap(model).core
        if not (isinstance(stored, VerifiableModel) and isinstance(stored.core, Sets)):
            return None
        return cls(model, verifiable_scorer(model), stored.core.offsets)

    def predict(self, X: Any) -> Array:
        """Predict each row's one best class."""
        return predict(self.estimator_, as_rows(X, allow_flat=True)).astype(self.classes_.dtype)

    def predict_set(self, X: Any) -> Array:
        """Mark the classes in each row's set, in an array of shape (n_rows, n_classes)."""
        scores = _finite_scores(self.scorer, as_rows(X, allow_flat=True))
        return np.asarray(lags(scores) <= self.offsets)

    def __repr__(self) -> str:
        return f"SetClassifier({type(unwrap(self).core).__name__}, {len(self.classes_)} classes)"


class WorstLags:
    """Labelled rows under the sets of a scorer, at any offset, in the way of `WorstResiduals`.

    `truth` is the position of each row's class among the scorer's, or -1 if it is not there.
    """

    def __init__(self, scorer: Estimator, X: Rows, y: Array, threat: ThreatModel) -> None:
        self.scores = _finite_scores(scorer, X)
        self.truth = class_index(np.asarray(scorer.classes_), y)
        rivals = np.ones(self.scores.shape[1], dtype=bool)
        self._margins = Margins(
            scorer, X, self.scores, self.truth, rivals, threat.attacks(y), threat
        )
        own_lags = lags(self.scores)[np.arange(len(y)), self.truth]
        self.clean: Array = np.where(self.truth < 0, np.inf, own_lags)
        self.enough: Array = -self._margins.low
        self.rounding = _ROUNDING * (float(np.abs(self.scores).max()) or 1.0)

    def holds(self, offset: float, rows: Array) -> Array:
        """Mark those of the marked rows whose set is proven to hold their class."""
        margins = self._margins.anew()
        # Nothing above `high` is searched for.
        margins.high[~rows] = -np.inf
        return np.asarray(rows & (margins.settle(-offset) >= -offset))


def _finite_scores(scorer: Estimator, X: Rows) -> Array:
    """Score the rows for each class, and refuse a score that is missing or infinite."""
    scores = class_scores(scorer, X, None)
    Ranking.of(scores, None)
    return scores
