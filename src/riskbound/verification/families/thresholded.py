"""A threshold on another family's scores: to flag one class, or to pass on doubtful rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskbound.inputs import Array, Rows
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.model import ClassVerifier, Family, Scorer, VerifiableModel

PASS = -1
# Far more than subtracting a threshold can round away.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Ranking:
    """A row's `score` is the positive class's lead over the `first` of the others. With no positive
    class, it is the lead of the `first` of all over the second."""

    score: Array
    first: Array
    positive: int | None

    @classmethod
    def of(cls, scores: Array, positive: int | None) -> "Ranking":
        if not np.isfinite(scores).all():
            row = np.flatnonzero(~np.isfinite(scores).all(axis=1))[0]
            raise ValueError(f"The score of row {row} is missing or infinite. Give every row one.")
        leader = scores.argmax(axis=1) if positive is None else np.full(len(scores), positive)
        is_leader = np.arange(scores.shape[1]) == leader[:, None]
        others = np.where(is_leader, -np.inf, scores)
        first = leader if positive is None else others.argmax(axis=1)
        return cls(scores[is_leader] - others.max(axis=1), first, positive)

    def codes(self, threshold: float) -> Array:
        """Each answer's position among the classes, or PASS."""
        if self.positive is None:
            return np.where(self.score >= threshold, self.first, PASS)
        return np.where(self.score >= threshold, self.positive, self.first)

    def answers(self, threshold: float, classes: Array) -> Array:
        """A pass is None."""
        known = np.append(classes.astype(object), [None]) if self.positive is None else classes
        return np.asarray(known[self.codes(threshold)])


def padded(margins: Array) -> Array:
    """Margins that are still kept after the rounding of a comparison with them."""
    return np.asarray(margins + _ROUNDING * np.abs(np.nan_to_num(margins, neginf=0)))


@dataclass(frozen=True, eq=False)
class Thresholded(Family, kind="thresholded"):
    """Names class number `positive` where its lead reaches the threshold, and else the best of the
    others. With no positive class, it names the best class where that one's lead reaches it."""

    scorer: Scorer
    positive: int | None
    threshold: float

    @property
    def classes_(self) -> Array:  # type: ignore[override]
        return self.scorer.classes_

    @property
    def categorical(self) -> Array:
        return getattr(self.scorer, "categorical", np.zeros(0, dtype=int))

    @property
    def parts(self) -> tuple[VerifiableModel, ...]:
        return self.scorer.parts

    def categories(self, feature: int) -> Sequence[float] | None:
        return self.scorer.categories(feature)

    def in_words(self) -> str:
        return self.scorer.in_words()

    def predict(self, X: Rows) -> Array:
        ranking = Ranking.of(self.scorer.scores(X), self.positive)
        return ranking.answers(self.threshold, self.classes_)

    def verifier(self, rows: AttackedRows, own: int) -> ClassVerifier:
        margins = np.full(len(self.classes_), self.threshold)
        if self.positive not in (None, own):
            margins = -margins * (np.arange(len(margins)) == self.positive)
        return self.scorer.lead_verifier(rows, own, padded(margins))
