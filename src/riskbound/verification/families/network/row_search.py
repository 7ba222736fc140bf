"""For one row that the plain pass left open: the attacks and proofs, from cheap to costly."""

import numpy as np

from riskbound.inputs import Array
from riskbound.parallel import threads_for
from riskbound.verification.families.network.relaxation import (
    Domain,
    Graph,
    Units,
    aim,
    bound_units,
    minimise,
)
from riskbound.verification.families.network.search import attack, branch
from riskbound.verification.families.network.semidefinite.program import program_of
from riskbound.verification.families.network.semidefinite.prover import Failure, prove_positive
from riskbound.verification.families.network.semidefinite.tightening import Tightening
from riskbound.verification.families.network.wide_ranges import is_large

# For one rival at an effort of 1: the multiplications that splitting may take, and the most bounds.
WORK = 100_000_000
MOST_BOUNDS = 10_000
_QUICK_BOUNDS = 30
# In a small network, this share of those bounds is tried before the semidefinite relaxation.
_EARLY_SHARE = 0.2
_TIGHTENING_STEPS = 6
# Below this effort, a large network is not split where the semidefinite bound, which failed too,
# lacks less than this share of what the plain one does.
_EFFORT_THAT_ALWAYS_SPLITS = 4
_FAR_TIGHTER = 0.25


class RowSearch:
    """Whether the true class's margin over each rival exceeds what is `needed` of it.

    `units` holds the plain pass's ranges, and `lacking` what that pass's bounds fall short by.
    `point` is the most harmful one that was found, and `is_fooled` whether it breaks a margin.
    """

    def __init__(
        self,
        graph: Graph,
        domain: Domain,
        units: Units,
        true_class: int,
        needed: Array,
        lacking: Array,
    ) -> None:
        self._graph = graph
        self._domain = domain
        self._units = units
        self._true_class = true_class
        self._needed = needed
        self._lacking = lacking
        self._top = len(graph.starts) - 2
        self._is_large = is_large(graph)
        # The rivals that are not yet beaten, and the least margin over each that an attack reached.
        by_lack = np.argsort(-lacking).tolist()
        self._rivals: list[int] = [k for k in by_lack if k != true_class and not lacking[k] < 0]
        self._reached = np.full(len(needed), np.inf)
        self.point = np.zeros(graph.starts[1])
        self.is_fooled = False

    def prove_quickly(self) -> bool:
        """Attack, and then try a few bounds."""
        return self._survives_attacks() and self._split(_QUICK_BOUNDS)

    def prove(self, effort: int) -> bool:
        """Attack, and then try each kind of bound, with work in proportion to the `effort`."""
        if not self._survives_attacks():
            return False
        n_bounds = int(np.clip(WORK // (len(self._graph.weights) + 1), _QUICK_BOUNDS, MOST_BOUNDS))
        # Without a ReLU there is nothing to relax, and no quadratic describes an L1 ball well.
        if self._top == 1 or self._domain.q == 1:
            self._tighten_slopes()
            return self._split(effort * n_bounds)
        if not self._is_large:
            self._tighten_slopes()
            self._split(int(_EARLY_SHARE * n_bounds))
        if self._is_open():
            # The number of threads changes how BLAS rounds, and so the course of the search.
            with threads_for(0):
                self._prove_by_relaxation(effort, effort * n_bounds)
        return not self._rivals

    def _prove_by_relaxation(self, effort: int, n_bounds: int) -> None:
        """Try the semidefinite relaxation, then splitting, and then that with narrower ranges."""
        failure = self._relax(effort)
        if self._is_open() and self._is_worth_splitting(failure, effort):
            if self._is_large:
                self._tighten_slopes()
            self._split(n_bounds)
        tightening = Tightening(self._graph, self._domain, self._units, n_rounds=effort - 1)
        while self._is_open() and failure and tightening.narrow_ranges(failure):
            failure = self._relax(effort)

    def _is_open(self) -> bool:
        """Tell whether the row is still neither proven nor fooled."""
        return bool(self._rivals) and not self.is_fooled

    def _is_worth_splitting(self, failure: Failure | None, effort: int) -> bool:
        """Tell whether splitting units has a chance after this failure."""
        if not self._is_large or failure is None or effort >= _EFFORT_THAT_ALWAYS_SPLITS:
            return True
        return not failure.lack < _FAR_TIGHTER * self._lacking[self._rivals[0]]

    def _ends(self, rival: int) -> tuple[int, int]:
        """Give the output units of the true class and of this rival."""
        first = int(self._graph.starts[-2])
        return first + self._true_class, first + rival

    def _survives_attacks(self) -> bool:
        """Attack towards each rival from the row itself, and put the nearest rivals first."""
        for rival in self._rivals:
            self._units.output[:] = 0
            self._attack(rival)
            if self.is_fooled:
                return False
        self._rivals.sort(key=lambda rival: self._reached[rival] - self._needed[rival])
        return True

    def _attack(self, rival: int) -> None:
        """Attack towards this rival, from the point in the units' `output`."""
        ends = self._ends(rival)
        aim(self._graph, self._units, self._top, *ends)
        least = attack(self._graph, self._domain, self._units, *ends, self.point, np.inf)
        self._reached[rival] = least
        self.is_fooled = bool(least <= self._needed[rival])

    def _tighten_slopes(self) -> None:
        """Narrow the units' ranges, with slopes that are optimised for each."""
        bound_units(self._graph, self._domain, self._units, _TIGHTENING_STEPS)

    def _split(self, n_bounds: int) -> bool:
        """Beat one rival after another by splitting units, and tell whether none is left."""
        while self._rivals:
            rival = self._rivals[0]
            needed = float(self._needed[rival])
            limits = *self._ends(rival), needed, n_bounds, self.point, np.inf
            is_beaten, least = branch(self._graph, self._domain, self._units, *limits)
            if not is_beaten:
                self.is_fooled = least <= needed
                return False
            del self._rivals[0]
        return True

    def _relax(self, effort: int) -> Failure | None:
        """Strike off the rival classes that the semidefinite relaxation proves to lose.

        If a proof fails, attack from the relaxation's minimiser and return how it failed. None
        proves nothing: the rivals that are left tell that.
        """
        rivals = np.array(self._rivals)
        margins = np.zeros((len(rivals), len(self._needed)))
        margins[:, self._true_class] = 1
        margins[np.arange(len(rivals)), rivals] = -1
        program, objectives = program_of(self._graph, self._domain, self._units, self._top, margins)
        objectives = objectives._replace(constants=objectives.constants - self._needed[rivals])
        are_beaten, failure = prove_positive(program, objectives, effort)
        self._rivals = rivals[~are_beaten].tolist()
        if failure:
            gains = np.zeros(len(self.point))
            gains[program.moving] = (
                -np.nan_to_num(failure.worst[program.moves]) * program.move_scales
            )
            minimise(self._domain, gains, self._units.output)
            self._attack(self._rivals[0])
        return failure
