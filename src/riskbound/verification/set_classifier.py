"""A fitted classifier that gives each row a set of classes."""

from typing import Any

import numpy as np

from riskbound.inputs import Array, Estimator, Rows, class_index, in_order_of
from riskbound.options import option
from riskbound.preprocessing.step import UnverifiableError
from riskbound.seen import SeenRows
from riskbound.threat import ThreatModel
from riskbound.verification.engine import predict
from riskbound.verification.families.blend.links import Scaled
from riskbound.verification.families.sets import Sets, lags
from riskbound.verification.families.thresholded import Ranking
from riskbound.verification.margins import Margins
from riskbound.verification.model import VerifiableModel
from riskbound.verification.scores import (
    PROBABILITY,
    class_scores,
    score_name,
    scorer_of,
    verifiable_scorer,
)
from riskbound.wrappers import Wrapper, layers, unwrap

_ROUNDING = 1e-12
LEAST_RATIO = 1e-300


class SetClassifier(Wrapper):
    """A fitted classifier that also gives each row the classes that it may be.

    A class is in the set if its score trails the best other class's by no more than its offset.
    With a negative offset it must lead by that much, so a doubtful row's set may be empty.

    Attributes
    ----------
    estimator_ : the model that it was made from, which `predict` uses.
    offsets : one for each of the `classes_`, in the units of the `scorer`.
    by_ratio : whether the scores are probabilities, and are compared by their logarithms.
    certificate_, goal_, seen_rows_ : what was proven of it, and the rows that set its offsets.
    """

    # Of the certified frame, if the model itself knows its columns by position alone.
    columns_: list[Any] | None = None
    seen_rows_: SeenRows | None = None
    certificate_: Any
    goal_: Any

    def __init__(
        self,
        estimator: Estimator,
        scorer: Estimator,
        offsets: Array | float,
        by_ratio: bool = False,
    ) -> None:
        self.by_ratio = by_ratio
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
        return cls(model, verifiable_scorer(model), stored.core.offsets, stored.core.by_ratio)

    def predict(self, X: Any) -> Array:
        """Predict each row's one best class."""
        return predict(self.estimator_, in_order_of(self.columns_, X)).astype(self.classes_.dtype)

    def predict_set(self, X: Any) -> Array:
        """Mark the classes in each row's set, in an array of shape (n_rows, n_classes)."""
        return np.asarray(lags(self.scores(X)) <= self.offsets)

    def scores(self, X: Any) -> Array:
        """Give the scores that the sets compare, with a column for each class."""
        scores = class_scores(self.scorer, in_order_of(self.columns_, X), None)
        # It refuses a score that is missing or infinite.
        Ranking.of(scores, None)
        return np.log(scores.clip(min=LEAST_RATIO)) if self.by_ratio else scores

    def __repr__(self) -> str:
        return f"SetClassifier({type(unwrap(self).core).__name__}, {len(self.classes_)} classes)"


class WorstLags:
    """Labelled rows under the sets of a model, at any offset, in the way of `WorstResiduals`.

    `truth` is the position of each row's class among the scorer's, or -1 if it is not there.
    """

    def __init__(self, model: SetClassifier, X: Rows, y: Array, threat: ThreatModel) -> None:
        scorer = model.scorer
        if threat.is_active:
            if model.by_ratio or not isinstance(scorer, VerifiableModel):
                raise UnverifiableError(
                    "These sets were made without an attack, in a way that cannot be verified "
                    f"under one. Make them anew, with {option('sets')} and the attack."
                )
            scorer = scorer_of(scorer, X, threat)
        self.scores = model.scores(X)
        self.truth = class_index(model.classes_, y)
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
        return self.verify(offset, rows)[0]

    def verify(self, offset: float, rows: Array) -> tuple[Array, Array]:
        """Give what `holds` does, and mark the rows that outlasted the verifier's budget."""
        margins = self._margins.anew()
        # Nothing above `high` is searched for.
        margins.high[~rows] = -np.inf
        holds = rows & (margins.settle(-offset) >= -offset)
        return holds, rows & ~holds & margins.is_undecided_at(-offset)


def scores_are_probabilities(scorer: Estimator) -> bool:
    """Tell whether a scorer of over two classes gives probabilities, or multiples of those."""
    if len(scorer.classes_) <= 2:
        return False
    if not isinstance(scorer, VerifiableModel):
        return score_name(scorer) == PROBABILITY
    is_file_of_shares = getattr(scorer.core, "score_name", None) == PROBABILITY
    return is_file_of_shares or isinstance(scorer.probability_link, Scaled)
