"""Can the attacker bring one score to 0? For a plane, the answer is exact."""

from typing import Protocol

import numpy as np

from riskbound.inputs import Array, dense
from riskbound.robustness.kernel_duel import KernelDuel
from riskbound.robustness.moves import best_moves, largest_drops
from riskbound.robustness.scores import Plane, Score
from riskbound.robustness.view import View


class Duel(Protocol):
    """About the rows of one view."""

    # Positive only where the score is proven to stay positive. Lower means nearer to defeat.
    floors: Array

    def moves(self, rows: Array) -> Array:
        """The most harmful change found for each of these rows."""

    def slopes(self, rows: Array) -> Array:
        """The direction in which the score grows at each of these rows, in raw units."""


def duel(score: Score, view: View) -> Duel:
    return PlaneDuel(score, view) if isinstance(score, Plane) else KernelDuel(score, view)


class PlaneDuel:
    def __init__(self, plane: Plane, view: View) -> None:
        self.view, self.raw_weights = view, np.asarray(view.slope @ plane.w)
        rounding = view.rounding(plane.w_size, plane.b_size, len(plane.w) + plane.n_summed + 4)
        self.leads = plane(view.features) - rounding
        self.drops = largest_drops(view.attack, view.raw, self.raw_weights)
        self.floors = self.leads - self.drops

    def distances(self) -> Array:
        """Just short of the multiple of an unconfined attack that brings the score to 0."""
        unreachable = np.where(self.leads > 0, np.inf, 0)
        return np.asarray(
            np.divide(self.leads, self.drops * (1 + 1e-9), unreachable, where=self.drops > 0)
        )

    def moves(self, rows: Array) -> Array:
        return best_moves(self.view.attack, dense(self.view.raw[rows]), self.raw_weights)

    def slopes(self, rows: Array) -> Array:
        return np.tile(self.raw_weights, (len(rows), 1))
