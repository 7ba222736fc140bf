"""Sets of classes on another family's scores."""

from dataclasses import dataclass

import numpy as np

from riskbound.inputs import Array, Rows
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.thresholded import RuleOnScores
from riskbound.verification.model import ClassVerifier


def lags(scores: Array) -> Array:
    """Give by how much each class trails the best of the others. The leader's lag is negative."""
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    return np.asarray(np.where(scores == best[:, None], second[:, None], best[:, None]) - scores)


@dataclass(frozen=True, eq=False)
class Sets(RuleOnScores, kind="sets"):
    """Predicts as the scorer does. A row's set has each class whose lag is at most its offset.

    If they go `by_ratio`, the lags are those of the scores' logarithms.
    """

    offsets: Array
    by_ratio: bool = False

    def predict(self, X: Rows) -> Array:
        return self.scorer.predict(X)

    def verifier(self, rows: AttackedRows, true_class: int) -> ClassVerifier:
        return self.scorer.verifier(rows, true_class)
