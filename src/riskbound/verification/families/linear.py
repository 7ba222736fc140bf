"""Linear classifiers, whose worst case is exact."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskbound.inputs import Array, Matrix, Rows, dense, require_finite, to_float
from riskbound.threat.moves import best_moves, largest_drops
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.rivals import HighestScore
from riskbound.verification.model import Family


@dataclass(frozen=True, eq=False)
class Linear(Family, kind="linear"):
    """The highest score wins. With one row of `coef`, a positive score means the second class."""

    coef: Array
    intercept: Array
    classes_: Array

    def scores(self, X: Rows) -> Array:
        """A column for each class."""
        require_finite(X)
        scores = np.asarray(to_float(X) @ self.coef.T + self.intercept)
        return np.pad(scores, [(0, 0), (1, 0)]) if len(self.coef) == 1 else scores

    def predict(self, X: Rows) -> Array:
        return np.asarray(self.classes_[self.scores(X).argmax(axis=1)])

    def verifier(self, rows: AttackedRows, own: int) -> HighestScore:
        return HighestScore(self._planes(), rows, own)

    def score(self) -> "Plane":
        return self._planes()[0]

    def _planes(self) -> list["Plane"]:
        pairs = zip(self.coef, self.intercept.tolist(), strict=True)
        return [Plane(w, b, np.abs(w), abs(b)) for w, b in pairs]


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

    def verifier(self, rows: AttackedRows) -> "PlaneVerifier":
        return PlaneVerifier(self, rows)


class PlaneVerifier:
    def __init__(self, plane: Plane, rows: AttackedRows) -> None:
        self.rows, self.raw_weights = rows, np.asarray(rows.jacobian @ plane.w)
        rounding = rows.rounding(plane.w_size, plane.b_size, len(plane.w) + plane.n_summed + 4)
        self.leads = plane(rows.features) - rounding
        self.drops = largest_drops(rows.threat, rows.raw, self.raw_weights)
        self.margin_lower_bounds = self.leads - self.drops

    def distances(self) -> Array:
        """Just short of the multiple of an unconfined attack that brings the score to 0."""
        unreachable = np.where(self.leads > 0, np.inf, 0)
        return np.asarray(
            np.divide(self.leads, self.drops * (1 + 1e-9), unreachable, where=self.drops > 0)
        )

    def moves(self, rows: Array) -> Array:
        return best_moves(self.rows.threat, dense(self.rows.raw[rows]), self.raw_weights)

    def gradients(self, rows: Array) -> Array:
        return np.tile(self.raw_weights, (len(rows), 1))
