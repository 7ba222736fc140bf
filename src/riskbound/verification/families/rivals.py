"""From scores to a class: by the highest score, or by a vote of pairs."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import combinations

import numpy as np

from riskbound.inputs import Array, Rows, require_finite, to_float
from riskbound.threat.worst_case import best_moves
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.model import (
    HIGHER,
    LOWER,
    Bracket,
    Change,
    ClassVerifier,
    MarginVerifier,
    Range,
    Score,
    Scorer,
)

_RIVALS_TRIED = 3
_KERNEL_ROWS_IN_CHUNK = 250
_PLANE_ROWS_IN_CHUNK = 50_000


class Rivals(ClassVerifier):
    """The true class against each of the others."""

    def __init__(self, verifiers: list[MarginVerifier], rows: AttackedRows) -> None:
        self.margins = verifiers
        self.rows = rows
        self.leads = np.column_stack([each.margin_lower_bounds for each in verifiers])
        self.margin_lower_bounds = self.leads.min(axis=1)
        # More effort cannot help a row that is undecided against one rival and falls to another.
        self.is_undecided = ~(self.margin_lower_bounds > 0)
        for each in verifiers:
            self.is_undecided &= (each.margin_lower_bounds > 0) | getattr(
                each, "is_undecided", False
            )

    def attempts(self, rows: Array) -> Iterator[Change]:
        total = np.zeros((len(rows), self.rows.raw.shape[1]))
        for rank, rivals in enumerate(np.argsort(self.leads[rows], axis=1).T[:_RIVALS_TRIED]):
            shifts = np.zeros(total.shape)
            picks = self.rows.no_picks(len(rows))
            for rival in np.unique(rivals):
                has_rival = rivals == rival
                shifts[has_rival], picks[has_rival] = self.margins[rival].change(rows[has_rival])
            yield Change(shifts, picks)
            total += shifts
            if rank:
                yield furthest_along(total, picks, self.rows, rows)

    def gradients(self) -> Array:
        gradients = np.zeros(self.rows.raw.shape)
        nearest = self.leads.argmin(axis=1)
        for rival in np.unique(nearest):
            gradients[nearest == rival] = self.margins[rival].gradients(
                np.flatnonzero(nearest == rival)
            )
        return gradients

    def distances(self) -> Array | float:
        if self.rows.threat.is_confined:
            return np.nan
        return np.asarray(reduce(np.minimum, (each.distances() for each in self.margins)))


class HighestScore(Rivals):
    """The true class against each rival, where the highest score wins.

    A single score stands for the second class's margin over the first.
    """

    def __init__(self, each_class: Sequence[Score], rows: AttackedRows, true_class: int) -> None:
        super().__init__(
            [margin.verifier(rows) for margin in _margin_scores(each_class, true_class).values()],
            rows,
        )


class SmoothScorer(Scorer):
    """A scorer whose scores are planes or kernel expansions."""

    @abstractmethod
    def each_class(self) -> Sequence[Score]:
        """Give each class's score, or a single one for the second's margin over the first."""

    @property
    def fewest_rows_in_chunk(self) -> int:
        return _PLANE_ROWS_IN_CHUNK if self.is_affine else _KERNEL_ROWS_IN_CHUNK

    @property
    def is_affine(self) -> bool:
        """Tell whether all of its scores are planes."""
        return all(each.is_affine for each in self.each_class())

    def scores(self, X: Rows) -> Array:
        require_finite(X)
        scores = np.column_stack([each(to_float(X)) for each in self.each_class()])
        return np.pad(scores, [(0, 0), (len(self.classes_) - scores.shape[1], 0)])

    def margin_verifier(
        self, rows: AttackedRows, true_class: int, required: Array
    ) -> ClassVerifier:
        margins = _margin_scores(self.each_class(), true_class).items()
        if required.ndim == 2:
            asked = [(margin, required[:, k]) for k, margin in margins]
            return Rivals(
                [each.verifier(rows, levels) for each, levels in asked if levels.max() > -np.inf],
                rows,
            )
        kept = [margin.lowered(required[k]) for k, margin in margins if required[k] > -np.inf]
        return Rivals([each.verifier(rows) for each in kept], rows)

    def least_margins(self, rows: AttackedRows, true_class: int) -> tuple[Array, bool]:
        bounds = np.full((rows.raw.shape[0], len(self.classes_)), -np.inf)
        margins = _margin_scores(self.each_class(), true_class)
        if is_exact := all(each.is_affine for each in margins.values()):
            for k, margin in margins.items():
                bounds[:, k] = margin.verifier(rows).margin_lower_bounds
        return bounds, is_exact

    def bracket(self, rows: AttackedRows, true_class: int, is_final: bool) -> Bracket:
        low, high = np.full((2, rows.raw.shape[0], len(self.classes_)), np.inf)
        for k, margin in _margin_scores(self.each_class(), true_class).items():
            low[:, k], high[:, k] = margin.bracket(rows, is_final)
        # A bound that overflowed says nothing.
        return Bracket(np.fmax(low, -np.inf), np.fmin(high, np.inf))

    def margin_range(self, rows: AttackedRows) -> Range:
        score = _margin_scores(self.each_class(), HIGHER)[LOWER]
        return Range(score.least_values(rows), -(-score).least_values(rows), score.is_affine)


def _margin_scores(each_class: Sequence[Score], true_class: int) -> dict[int, Score]:
    """Give, by rival, the score that is the true class's margin over that rival."""
    if len(each_class) == 1:
        return {1 - true_class: each_class[0] if true_class else -each_class[0]}
    return {
        k: each_class[true_class] - score for k, score in enumerate(each_class) if k != true_class
    }


class Pairwise(Rivals):
    """Each pair of classes casts a vote. `pair(i, j)`, for i < j, is positive where i gets it."""

    def __init__(
        self,
        pair: Callable[[int, int], tuple[Score, AttackedRows]],
        n_classes: int,
        rows: AttackedRows,
        true_class: int,
    ) -> None:
        others = [k for k in range(n_classes) if k != true_class]
        verifiers = []
        for other in others:
            score, seen = pair(min(true_class, other), max(true_class, other))
            verifiers.append((score if true_class < other else -score).verifier(seen))
        super().__init__(verifiers, rows)

        # A lost pair need not lose the vote: the rival may be bound to lose as many.
        wins = (self.leads > 0).sum(axis=1)
        open_ = np.flatnonzero((self.margin_lower_bounds <= 0) & (wins > (n_classes - 1) / 2))
        most_votes = n_classes - 1 - (self.leads[open_] > 0)
        for (a, i), (b, j) in combinations(enumerate(others), 2) if len(open_) else ():
            score, seen = pair(i, j)
            prefers_first = score(seen.features[open_]) > 0
            for side, kept, loser in ((prefers_first, score, b), (~prefers_first, -score, a)):
                if (matters := side & (most_votes[:, loser] >= wins[open_])).any():
                    verifier = kept.verifier(seen.rows(open_[matters]))
                    most_votes[matters, loser] -= verifier.margin_lower_bounds > 0
        self.margin_lower_bounds[open_[most_votes.max(axis=1) < wins[open_]]] = np.finfo(float).tiny

    def distances(self) -> Array | float:
        return super().distances() if len(self.margins) == 1 else np.nan


def pairwise_winners(scores: Array, n_classes: int, breaks_ties: bool) -> Array:
    """Find the position of each row's class with most votes, given the scores of all pairs.

    A tie goes to the larger sum of scores if `breaks_ties`, and else to the first class.
    """
    if n_classes == 2:
        return (scores[:, 0] <= 0).astype(int)
    first, second = np.eye(n_classes)[list(combinations(range(n_classes), 2))].transpose(1, 0, 2)
    votes = (scores > 0) @ first + (scores <= 0) @ second
    if breaks_ties:
        sums = scores @ (first - second)
        votes += sums / (3 * (np.abs(sums) + 1))
    return np.asarray(votes.argmax(axis=1))


def furthest_along(direction: Array, picks: Array, rows: AttackedRows, chosen: Array) -> Change:
    """Find the move that goes furthest in each direction, measured in radii, after these picks."""
    radii = np.where(rows.threat.radii > 0, rows.threat.radii, 1)
    raw = rows.raw_after(chosen, picks)
    return Change(best_moves(rows.threat, raw, -direction / radii**2), picks)
