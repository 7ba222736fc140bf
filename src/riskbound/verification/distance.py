"""How large an attack each row withstands, as a multiple of a given one."""

import numpy as np

from riskbound.inputs import Array, Estimator, Rows, take
from riskbound.threat import ThreatModel
from riskbound.verification.engine import Verification, VisitingVerification, predict
from riskbound.verification.model import ClassVerifier
from riskbound.verification.registry import read_model


class _Measuring(VisitingVerification):
    """A quick verification that also keeps each row's distance, where a formula gives it."""

    def __init__(self, model: Estimator, X: Rows, y: Array, threat: ThreatModel) -> None:
        self.distances = np.where(threat.attacks(y), np.nan, np.inf)
        super().__init__(model, X, y, threat, is_thorough=False)

    def visit(self, rows: Array, verifier: ClassVerifier) -> None:
        self.distances[rows] = verifier.distances()


def has_distance_formula(model: Estimator, X: Rows, threat: ThreatModel) -> bool:
    """Tell whether a formula gives the distances, which depends on the model and the attack alone.

    X only shows what a row looks like.
    """
    row = take(X, slice(1))
    any_class = np.asarray(read_model(model).classes_[:1])
    measured = _Measuring(model, row, any_class, threat.for_every_class())
    return not np.isnan(measured.distances[0])


def exact_distances(model: Estimator, X: Rows, y: Array, threat: ThreatModel) -> Array:
    """Give by formula each row's multiple of the attack up to and at which it is proven safe.

    The distance is -inf for a misclassified row.
    """
    measured = _Measuring(model, X, y, threat)
    return np.where(measured.wrong, -np.inf, np.fmax(measured.distances, 0))


def distances_on_grid(
    model: Estimator, X: Rows, y: Array, threat: ThreatModel, grid: Array, is_thorough: bool
) -> Array:
    """Find for each row the largest multiple of the attack in the `grid` at which it is safe.

    The distance is 0 if there is none, -inf for a misclassified row, and inf for one that does not
    attack.
    """
    predictions = predict(model, X)
    is_wrong = predictions != y
    distances = np.where(is_wrong, -np.inf, np.where(threat.attacks(y), 0.0, np.inf))
    sizes = grid[grid > 0]
    # Most rows withstand the largest size, so it is tried first. Halving places the others.
    spans = [(np.flatnonzero(distances == 0), sizes, len(sizes) - 1)]
    while spans:
        rows, sizes, tried = spans.pop()
        if len(rows) and len(sizes):
            scaled = threat.scaled(sizes[tried])
            part = model, take(X, rows), y[rows], scaled
            safe = Verification(
                *part, is_thorough=is_thorough, predictions=predictions[rows]
            ).proven
            distances[rows[safe]] = sizes[tried]
            for half, left in (rows[safe], sizes[tried + 1 :]), (rows[~safe], sizes[:tried]):
                spans.append((half, left, len(left) // 2))
    return distances
