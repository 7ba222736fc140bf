"""A threshold on another family's scores: to flag one class, or to abstain on doubtful rows."""

from dataclasses import dataclass

import numpy as np

from riskbound.inputs import Array, Rows
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.scorer_wrapper import ScorerWrapper
from riskbound.verification.model import ClassVerifier

ABSTAINED = -1
# Far more than subtracting a threshold can round away.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Ranking:
    """The score of each row that a threshold is compared with.

    A row's `score` is the positive class's margin over the `first` of the others. With no positive
    class, it is the margin of the `first` of all over the second.
    """

    score: Array
    first: Array
    positive: int | None

    @classmethod
    def of(cls, scores: Array, positive: int | None) -> "Ranking":
        """Rank the classes of each row by their scores, and refuse any that is not finite."""
        if not np.isfinite(scores).all():
            row = np.flatnonzero(~np.isfinite(scores).all(axis=1))[0]
            raise ValueError(f"The score of row {row} is missing or infinite. Give every row one.")
        leader = scores.argmax(axis=1) if positive is None else np.full(len(scores), positive)
        is_leader = np.arange(scores.shape[1]) == leader[:, None]
        others = np.where(is_leader, -np.inf, scores)
        first = leader if positive is None else others.argmax(axis=1)
        return cls(scores[is_leader] - others.max(axis=1), first, positive)

    def codes(self, threshold: float) -> Array:
        """Give each prediction's position among the classes, or ABSTAINED for an abstention."""
        if self.positive is None:
            return np.where(self.score >= threshold, self.first, ABSTAINED)
        return np.where(self.score >= threshold, self.positive, self.first)

    def answers(self, threshold: float, classes: Array) -> Array:
        """Predict each row's label at this threshold, with None for an abstention."""
        known = np.append(classes.astype(object), [None]) if self.positive is None else classes
        return np.asarray(known[self.codes(threshold)])


def padded(required: Array) -> Array:
    """Raise required margins so far that they still hold after a comparison's rounding."""
    return np.asarray(required + _ROUNDING * np.abs(np.nan_to_num(required, neginf=0)))


@dataclass(frozen=True, eq=False)
class RuleOnScores(ScorerWrapper):
    """A family that answers by a rule on the scores of another."""

    @property
    def classes_(self) -> Array:  # type: ignore[override]
        """List the scorer's labels."""
        return self.scorer.classes_


@dataclass(frozen=True, eq=False)
class Thresholded(RuleOnScores, kind="thresholded"):
    """A scorer that predicts by a threshold.

    It predicts class number `positive` where its margin reaches the threshold, and else the best of
    the others. With no positive class, it predicts the best class where that one's margin reaches
    it, and else abstains.
    """

    positive: int | None
    threshold: float

    def predict(self, X: Rows) -> Array:
        ranking = Ranking.of(self.scorer.scores(X), self.positive)
        return ranking.answers(self.threshold, self.classes_)

    def verifier(self, rows: AttackedRows, true_class: int) -> ClassVerifier:
        required = np.full(len(self.classes_), self.threshold)
        if self.positive not in (None, true_class):
            required = -required * (np.arange(len(required)) == self.positive)
        return self.scorer.margin_verifier(rows, true_class, padded(required))
