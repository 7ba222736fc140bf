"""The ranges of a large network's units: the plain pass of `relaxation.py`, by matrix products."""

from typing import NamedTuple

import numpy as np

from riskbound.inputs import Array
from riskbound.verification.families.network.relaxation import Domain, Graph, Units, minimise

# Beyond so many multiplications in a plain pass, matrix products beat the compiled loops.
_LARGE = 5_000_000


def is_large(graph: Graph) -> bool:
    """Tell whether bounding each unit on its own would take long."""
    n_units = graph.starts[-2] - graph.starts[min(2, len(graph.starts) - 2)]
    return bool(n_units * len(graph.weights) > _LARGE)


class _Relaxed(NamedTuple):
    """A layer's live units. Each output lies between `floor` z and `chord` z + `lift`."""

    weights: Array
    bias: Array
    error: Array
    floor: Array
    chord: Array
    lift: Array


@np.errstate(over="ignore", invalid="ignore")
def bound_wide_units(graph: Graph, domain: Domain, units: Units, keeps: bool = False) -> None:
    """Set each unit's `low`, `high` and `error`. If it `keeps` the ranges, none gets wider."""
    top = len(graph.starts) - 2
    relaxed: list[_Relaxed] = []
    live = np.arange(graph.starts[1])
    for layer in range(1, top + 1):
        span = graph.span(layer)
        matrix = graph.matrix(layer)
        bias = graph.bias[span]
        error = graph.bias_errors[span].copy()
        low = np.full(len(bias), -np.inf)
        high = np.full(len(bias), np.inf)
        if layer > 1:
            least = np.maximum(units.low[graph.span(layer - 1)], 0)
            most = np.maximum(units.high[graph.span(layer - 1)], 0)
            error += graph.error_matrix(layer) @ most
            rising = np.maximum(matrix, 0)
            falling = matrix - rising
            low = bias + rising @ least + falling @ most - error
            high = bias + rising @ most + falling @ least + error
            matrix = matrix[:, live]
        if keeps:
            low = np.maximum(low, units.low[span])
            high = np.minimum(high, units.high[span])
        if layer < top:
            for ends, sign in ((high, -1), (low, 1)):
                is_open = (low < 0) & (high > 0) | (layer == 1)
                floors = _floors(relaxed, domain, sign * matrix[is_open])
                floors += sign * bias[is_open] - error[is_open]
                ends[is_open] = sign * np.maximum(sign * ends[is_open], floors)
            live = np.flatnonzero(high > 0)
            relaxed.append(_relaxed(matrix[live], bias[live], error[live], low[live], high[live]))
        units.low[span] = low
        units.high[span] = high
        units.error[span] = error


def _relaxed(weights: Array, bias: Array, error: Array, low: Array, high: Array) -> _Relaxed:
    """Enclose the ReLU of each unit that can be on between two lines."""
    below = np.minimum(low, 0)
    chord = high / (high - below)
    return _Relaxed(weights, bias, error, 1.0 * (high > -low), chord, -chord * below)


def _floors(relaxed: list[_Relaxed], domain: Domain, sums: Array) -> Array:
    """Bound from below each row's sum of the outputs of the last relaxed layer."""
    floors = np.zeros(len(sums))
    for layer in reversed(relaxed):
        negative = np.minimum(sums, 0)
        sums = negative * layer.chord + (sums - negative) * layer.floor
        floors += negative @ layer.lift + sums @ layer.bias - np.abs(sums) @ layer.error
        sums = sums @ layer.weights
    point = np.empty(sums.shape[1])
    return floors + [minimise(domain, gains, point) for gains in sums]
