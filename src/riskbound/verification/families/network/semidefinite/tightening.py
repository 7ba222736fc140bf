"""Narrow the ranges that a failed proof leaned on most, by a semidefinite bound for each."""

import numpy as np

from riskbound.inputs import Array
from riskbound.verification.families.network.relaxation import Domain, Graph, Units
from riskbound.verification.families.network.semidefinite.program import program_of
from riskbound.verification.families.network.semidefinite.prover import Failure, lower_bound
from riskbound.verification.families.network.wide_ranges import bound_wide_units

_ENDS_IN_ROUND = 12
# A round tends to gain so many times what it promises to first order.
_OPTIMISM = 2
# An end that was narrowed before promises this share of what it would otherwise.
_REPEAT_SHARE = 0.1
# The sides of a range, as rows of an array.
_HIGH, _LOW = 0, 1


class Tightening:
    """Up to `n_rounds` rounds of narrowing, which change the ranges in `units`."""

    def __init__(self, graph: Graph, domain: Domain, units: Units, n_rounds: int) -> None:
        self._graph = graph
        self._domain = domain
        self._units = units
        self._rounds_left = n_rounds
        self._promise = np.ones((2, len(units.low)))
        # The first layer's ranges are exact already.
        self._promise[:, : graph.starts[2]] = 0

    def narrow_ranges(self, failure: Failure) -> bool:
        """Do a round and say so, unless the rounds that are left promise too little."""
        gains = self._promise * self._gains(failure)
        best = np.argsort(-gains, axis=None, kind="stable")[:_ENDS_IN_ROUND]
        best = best[gains.flat[best] > 0]
        if not _OPTIMISM * self._rounds_left * gains.flat[best].sum() > max(failure.lack, 0):
            return False
        self._rounds_left -= 1
        self._promise.flat[best] *= _REPEAT_SHARE
        sides, chosen = np.unravel_index(best, gains.shape)
        layers = np.searchsorted(self._graph.starts, chosen, side="right") - 1
        for layer in np.unique(layers).tolist():
            self._narrow(layer, chosen[layers == layer], sides[layers == layer])
        bound_wide_units(self._graph, self._domain, self._units, keeps=True)
        return True

    def _gains(self, failure: Failure) -> Array:
        """Estimate, to first order, what the bound would gain if each end of each range were 0."""
        program = failure.program
        by_variable = failure.multipliers[: len(program.low)] * (failure.worst - program.low)
        by_variable = by_variable * (program.high - program.low)
        gains = np.zeros_like(self._promise)
        gains[_HIGH, program.open_units] = by_variable[program.positives]
        gains[_LOW, program.open_units] = by_variable[program.negatives]
        return gains

    def _narrow(self, layer: int, chosen: Array, sides: Array) -> None:
        """Bound these units of one layer anew, each from its side."""
        units = self._units
        span = self._graph.span(layer)
        sums = np.zeros((len(chosen), span.stop - span.start))
        sums[np.arange(len(chosen)), chosen - span.start] = np.where(sides == _LOW, 1, -1)
        program, objectives = program_of(self._graph, self._domain, units, layer, sums)
        for number, (unit, side) in enumerate(zip(chosen, sides, strict=True)):
            floor = lower_bound(program, objectives.take(np.array([number])))
            if side == _LOW:
                units.low[unit] = max(units.low[unit], floor)
            else:
                units.high[unit] = min(units.high[unit], -floor)
