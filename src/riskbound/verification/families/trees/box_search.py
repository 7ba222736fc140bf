"""Many searches for a sum of trees' least margin, handed to compiled code in batches."""

from collections.abc import Iterator

import numpy as np

from riskbound.inputs import Array
from riskbound.verification.families.trees.ahead import wait_for_search
from riskbound.verification.families.trees.leaf_sums import LeafSums
from riskbound.verification.families.trees.options import OptionSplits
from riskbound.verification.families.trees.pruning import Box, Workspace
from riskbound.verification.families.trees.relaxation import Multipliers
from riskbound.verification.families.trees.search import (
    CLOSED,
    OPEN,
    Branching,
    Limits,
    Searches,
    settle,
)
from riskbound.verification.families.trees.whole_cuts import whole_cuts

# Compiled code lets other threads run, but cannot be interrupted. So a call may work out this many
# bounds, or else run one search.
_BOUNDS_IN_A_CALL = 20_000
# A least margin is found to within this share of the largest leaf.
_TOLERANCE = 1e-9


class BoxSearch:
    """A search for each of the `rows` of the `boxes`, against its entry of `rivals`.

    Its margin starts from its entry of `offsets`. The rows must be in order. Any attack that is
    found is left in its row of `points` and of `picks`.
    """

    def __init__(
        self,
        trees: LeafSums,
        options: OptionSplits,
        true_class: int,
        q: float,
        boxes: Box,
        steps: Array,
        rows: Array,
        rivals: Array,
        offsets: Array,
        picks: Array,
    ) -> None:
        self.points = boxes.centre.copy()
        self.picks = picks
        self._trees = trees
        self._options = options
        self._true_class = true_class
        self._q = None if q == np.inf else q
        self._boxes = boxes
        self._steps = steps
        self._space = Workspace.for_trees(trees.nodes, len(trees.cuts[1]), options)
        self._branching = Branching.within(self._space)
        self._searches = Searches(
            row=np.ascontiguousarray(rows),
            rival=np.ascontiguousarray(rivals),
            offset=offsets,
            least_safe=np.full(len(rows), np.inf),
            state=np.full(len(rows), OPEN),
            least=np.full(len(rows), np.inf),
            points=self.points,
            picks=picks,
            is_fooled=np.zeros(len(self.points), dtype=bool),
        )

    def prove(self, least_safe: Array, plain_budget: int, further_budget: int) -> Array:
        """Mark the searches whose margin is proven to stay at least `least_safe`.

        Those that the plain budget leaves open start anew, with multipliers and the further budget.
        """
        searches = self._searches
        searches.least_safe[:] = least_safe
        self._run(plain_budget, None)
        if further_budget > 0 and len(self._open()):
            self._run(further_budget, Multipliers.within(self._space))
        return np.asarray((searches.state == CLOSED) & (searches.least >= least_safe))

    def minimise(self, budget: int) -> tuple[Array, Array]:
        """Give a lower bound on each search's margin, and the least margin that it met.

        The bound is -inf where the budget does not suffice to bring the two together.
        """
        searches = self._searches
        tolerance = _TOLERANCE * (float(np.abs(self._trees.values).max()) or 1.0)
        self._run(budget, None, tolerance)
        floors = np.where(searches.state == CLOSED, searches.least - 2 * tolerance, -np.inf)
        return floors, searches.least

    def open_rows(self) -> Array:
        """List the rows that more budget may decide."""
        return np.unique(self._searches.row[self._open()])

    def _open(self) -> Array:
        """List the searches that more budget may decide."""
        searches = self._searches
        return np.flatnonzero((searches.state == OPEN) & ~searches.is_fooled[searches.row])

    def _run(self, budget: int, ascent: Multipliers | None, tolerance: float = 0.0) -> None:
        """Let each unfinished search bound up to `budget` more boxes.

        With `ascent`, Lagrange multipliers tighten those bounds. `Limits` explains `tolerance`.
        """
        wait_for_search(with_multipliers=ascent is not None)
        trees = self._trees
        slack, doubts = trees.rounding
        forest = trees.nodes, trees.values, doubts, trees.outputs, self._true_class
        limits = Limits(float(slack), int(budget), tolerance)
        room = self._space, self._branching, ascent
        for chosen, cuts in self._batches(max(1, _BOUNDS_IN_A_CALL // max(1, budget))):
            settle(
                *forest,
                *cuts,
                self._options,
                self._boxes,
                *room,
                self._searches,
                chosen,
                limits,
                self._q,
            )

    def _batches(self, size: int) -> Iterator[tuple[Array, tuple[Array, Array, Array]]]:
        """Yield some open searches at a time, with the cuts that their rows meet."""
        open_ = self._open()
        rows = self._searches.row
        has_own_cuts = np.asarray(self._steps[rows[open_]].any(axis=1))
        alike = open_[~has_own_cuts]
        for start in range(0, len(alike), size):
            yield alike[start : start + size], self._trees.cuts
        own = open_[has_own_cuts]
        for of_row in np.split(own, np.flatnonzero(np.diff(rows[own])) + 1) if len(own) else ():
            row = rows[of_row[0]]
            box = Box(*(part[row] for part in self._boxes))
            yield of_row, whole_cuts(self._trees.cuts, box, self._steps[row])
