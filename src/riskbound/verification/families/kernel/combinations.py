"""A kernel expansion against each combination of categories and blanks in turn."""

from itertools import product
from math import prod

import numpy as np
from scipy.spatial.distance import cdist

from riskbound.inputs import Array, dense
from riskbound.verification.attacked_rows import AttackedRows, Choices
from riskbound.verification.families.kernel.ball import BallBounds
from riskbound.verification.families.kernel.kernel_sum import KernelSum
from riskbound.verification.families.kernel.verifier import KernelVerifier
from riskbound.verification.model import Change

# With more of them, no row is proven.
MOST_COMBINATIONS = 1024


class CombinationsVerifier:
    """A kernel sum's worst case over all combinations of picks.

    It starts with a harmful combination for each row, which most rows that can fall fall to.
    """

    def __init__(
        self, score: KernelSum, rows: AttackedRows, choices: Choices, levels: Array | None = None
    ) -> None:
        counts = [len(span) + 1 for span in choices.spans]
        everyone = np.arange(len(choices.own))
        self._picks = harmful_picks(score, rows, choices)
        self._first = KernelVerifier(score, rows.picked(self._picks), levels)
        self._shifts = self._first.change(everyone).shifts
        self.margin_lower_bounds = bounds = self._first.margin_lower_bounds.copy()
        if prod(counts) > MOST_COMBINATIONS:
            np.minimum(bounds, 0, out=bounds)
        for combination in product(*map(range, counts)):
            if not len(open_ := np.flatnonzero(bounds > 0)):
                break
            picks = np.tile(combination, (len(open_), 1))
            open_levels = None if levels is None else levels[open_]
            verifier = KernelVerifier(score, rows.rows(open_).picked(picks), open_levels)
            bounds[open_] = np.minimum(bounds[open_], verifier.margin_lower_bounds)
            self._shifts[open_] = verifier.change(np.arange(len(open_))).shifts
            self._picks[open_] = picks

    def change(self, rows: Array) -> Change:
        """Give the most harmful change that was found for each of these rows."""
        return Change(self._shifts[rows], self._picks[rows])

    def gradients(self, rows: Array) -> Array:
        """Give the direction in which the score grows, at each row's first combination."""
        return self._first.gradients(rows)

    def distances(self) -> float:
        """Return NaN, since no formula gives the attack at which a row falls."""
        return np.nan


def least_over_picks(score: KernelSum, rows: AttackedRows, choices: Choices) -> Array:
    """Bound the score from below under each combination of picks, and give each row's least.

    With too many combinations, it allows for the furthest that the picks can shift a row.
    """
    counts = [len(span) + 1 for span in choices.spans]
    if prod(counts) > MOST_COMBINATIONS:
        return BallBounds(score, rows).least_values(_reach_of_picks(choices))
    least = np.full(len(choices.own), np.inf)
    for combination in product(*map(range, counts)):
        picked = rows.picked(np.tile(combination, (len(least), 1)))
        least = np.minimum(least, BallBounds(score, picked).least_values())
    return least


def _reach_of_picks(choices: Choices) -> Array:
    """Bound the Euclidean length by which picks can shift the features of each row."""
    table = dense(choices.probes.features)
    errors = choices.probes.feature_errors(np.arange(len(table)))
    doubt = 2 * np.linalg.norm(errors, axis=1).max()
    reach = np.zeros(len(choices.own))
    for span, current in zip(choices.spans, choices.own.T, strict=True):
        reach += cdist(table, table[span]).max(axis=1, initial=0)[current] + doubt
    return reach


def harmful_picks(score: KernelSum, rows: AttackedRows, choices: Choices) -> Array:
    """Choose, column by column, the pick that lowers each row's score most."""
    picks = rows.no_picks(rows.raw.shape[0])
    for g, span in enumerate(choices.spans):
        scores = []
        for pick in range(len(span) + 1):
            picks[:, g] = pick
            scores.append(score(rows.picked(picks).features))
        picks[:, g] = np.argmin(scores, axis=0)
    return picks
