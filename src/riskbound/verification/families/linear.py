"""Linear classifiers, whose worst case is exact."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, ClassVar

import numpy as np

from riskbound.inputs import Array, Matrix, Rows, dense, require_finite, to_float
from riskbound.threat.worst_case import best_moves, largest_drops
from riskbound.verification.attacked_rows import AttackedRows, Choices
from riskbound.verification.families.rivals import HighestScore, SmoothScorer
from riskbound.verification.model import Bracket, Change

_MOST_BLANKS_TO_ENUMERATE = 8


@dataclass(frozen=True, eq=False)
class Linear(SmoothScorer, kind="linear"):
    """The highest score wins. With one row of `coef`, a positive score means the second class."""

    coef: Array
    intercept: Array
    classes_: Array

    def scores(self, X: Rows) -> Array:
        require_finite(X)
        scores = np.asarray(to_float(X) @ self.coef.T + self.intercept)
        return np.pad(scores, [(0, 0), (1, 0)]) if len(self.coef) == 1 else scores

    def predict(self, X: Rows) -> Array:
        return np.asarray(self.classes_[self.scores(X).argmax(axis=1)])

    def verifier(self, rows: AttackedRows, true_class: int) -> HighestScore:
        return HighestScore(self.each_class(), rows, true_class)

    def with_zero_class(self) -> "Linear":
        coef = np.pad(self.coef, [(0, 1), (0, 0)])
        intercept = np.append(self.intercept, 0)
        return Linear(coef, intercept, np.arange(len(coef)))

    def in_words(self) -> str:
        if not self.coef.any():
            return "It reads no column, and gives every row the same answer."
        return "It is linear: each value that it reads adds or takes off a fixed number of points."

    def score(self) -> "Plane":
        return self.each_class()[0]

    def each_class(self) -> list["Plane"]:
        """Give a plane for each class, or a single one for the second of two."""
        pairs = zip(self.coef, self.intercept.tolist(), strict=True)
        return [Plane(w, b, np.abs(w), abs(b)) for w, b in pairs]


@dataclass(frozen=True, eq=False)
class Plane:
    """The score w·x + b.

    The model may add it up from parts that cancel, so rounding errors scale with the parts' total
    sizes: `w_size` and `b_size`, of `n_summed` parts.
    """

    w: Array
    b: float
    w_size: Array
    b_size: float
    n_summed: int = 1
    is_affine: ClassVar[bool] = True

    def __call__(self, X: Matrix) -> Array:
        return np.asarray(X @ self.w + self.b)

    def __neg__(self) -> "Plane":
        return replace(self, w=-self.w, b=-self.b)

    def __sub__(self, other: Any) -> "Plane":
        sizes = self.w_size + other.w_size, self.b_size + other.b_size
        return Plane(self.w - other.w, self.b - other.b, *sizes, self.n_summed + other.n_summed)

    def lowered(self, amount: float) -> "Plane":
        """Subtract a constant from the score."""
        return replace(self, b=self.b - amount, b_size=self.b_size + abs(amount))

    def dot(self, other: Any) -> float:
        """Compute the inner product of this plane's weights with another's."""
        return float(self.w @ other.w)

    def verifier(self, rows: AttackedRows, levels: Array | None = None) -> "PlaneVerifier":
        """Bound this score, less any level of each row, from below on the attacked rows."""
        return PlaneVerifier(self, rows, levels)

    def least_values(self, rows: AttackedRows) -> Array:
        """Bound this score from below on the attacked rows."""
        return np.asarray(self.verifier(rows).margin_lower_bounds)

    def bracket(self, rows: AttackedRows, is_final: bool) -> Bracket:
        """Give the least score on the attacked rows as both ends, since it is exact."""
        least = self.least_values(rows)
        return Bracket(least, least)


class PlaneVerifier:
    """The worst case of a plane on attacked rows.

    Each discrete column has a worst option of its own, whatever the others hold.
    """

    def __init__(self, plane: Plane, rows: AttackedRows, levels: Array | None = None) -> None:
        self.rows = rows
        self.raw_weights = np.asarray(rows.jacobian @ plane.w)
        self.leads = plane(rows.features) - _rounding(plane, rows)
        if levels is not None:
            self.leads -= levels
        self.drops = largest_drops(rows.threat, rows.raw, self.raw_weights)
        self.picks = rows.no_picks(len(self.leads))
        self._is_proportional = True
        if rows.choices is not None:
            gains, self.picks = _worst_options(plane, rows.choices)
            is_moved = rows.threat.radii[rows.choices.columns] > 0
            self.leads -= gains[:, ~is_moved].sum(axis=1)
            if is_moved.any():
                self._blank_or_move(rows.choices.columns, np.flatnonzero(is_moved), gains)
        self.margin_lower_bounds = self.leads - self.drops

    def _blank_or_move(self, columns: Array, both: Array, gains: Array) -> None:
        """Set the picks and the drops where the columns `both` can be either blanked or moved.

        A number that is left blank is not moved, which leaves more of a budget to the others.
        """
        rows = self.rows
        picks = self.picks.copy()
        everyone = np.arange(len(gains))

        def drops_with(blanks: Array) -> tuple[Array, Array]:
            """Give each row's largest drop with just these columns blank, and its picks."""
            kept_picks = picks.copy()
            kept_picks[:, both] *= blanks
            moved = largest_drops(
                rows.threat, rows.raw_after(everyone, kept_picks), self.raw_weights
            )
            return moved + (gains[:, both] * blanks).sum(axis=1), kept_picks

        alone = -self.raw_weights * best_moves(
            replace(rows.threat, q=np.inf), dense(rows.raw), self.raw_weights
        )
        in_a_box = drops_with(gains[:, both] > alone[:, columns[both]])
        self._is_proportional = False
        drops, self.picks = in_a_box
        if rows.threat.q != np.inf and len(both) > _MOST_BLANKS_TO_ENUMERATE:
            drops = self.drops + gains[:, both].sum(axis=1)
        elif rows.threat.q != np.inf:
            for blanks in product((False, True), repeat=len(both)):
                tried_drops, kept_picks = drops_with(np.array(blanks))
                self.picks[tried_drops > drops] = kept_picks[tried_drops > drops]
                drops = np.maximum(tried_drops, drops)
        self.drops = drops

    def distances(self) -> Array | float:
        """Give just under the multiple of an unconfined attack that brings each score to 0."""
        if not self._is_proportional:
            return np.nan
        unreachable = np.where(self.leads > 0, np.inf, 0)
        return np.asarray(
            np.divide(self.leads, self.drops * (1 + 1e-9), unreachable, where=self.drops > 0)
        )

    def change(self, rows: Array) -> Change:
        """Give the most harmful change for each of these rows."""
        raw = self.rows.raw_after(rows, self.picks[rows])
        return Change(best_moves(self.rows.threat, raw, self.raw_weights), self.picks[rows])

    def gradients(self, rows: Array) -> Array:
        """Give the direction in which the score grows, in raw units, once for each row."""
        return np.tile(self.raw_weights, (len(rows), 1))


def _rounding(plane: Plane, rows: AttackedRows) -> Array:
    """Bound how far rounding can move each row's score."""
    return rows.rounding(plane.w_size, plane.b_size, len(plane.w) + plane.n_summed + 4)


def _worst_options(plane: Plane, choices: Choices) -> tuple[Array, Array]:
    """Find, for each row and column, how far a pick can lower the score, and that pick."""
    scores = plane(choices.probes.features)
    doubts = 2 * _rounding(plane, choices.probes)
    gains = np.zeros(choices.own.shape)
    picks = np.zeros(choices.own.shape, dtype=int)
    for g, (span, current) in enumerate(zip(choices.spans, choices.own.T, strict=True)):
        if len(span):
            gains[:, g] = np.maximum((scores + doubts)[current] - (scores - doubts)[span].min(), 0)
            picks[:, g] = (scores[span].argmin() + 1) * (scores[span].min() < scores[current])
    return gains, picks
