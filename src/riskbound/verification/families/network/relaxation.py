"""Linear bounds on a network over one row's allowed set. See docs/theory/networks.md.

Units are numbered through all layers. Layer 0 holds the attacker's variables: each number's move in
radii, and then an indicator for each option.
"""

from typing import NamedTuple

import numpy as np

from riskbound.inputs import Array
from riskbound.solvers.compiling import compiled

_MOMENTUM = 0.6
_MEMORY = 0.9
_DECAY = 0.93
_ALPHA_STEP = 0.25
_BETA_STEP = 0.1


class Graph(NamedTuple):
    """Layer k has the units from `starts[k]` to `starts[k + 1]`. Unit j's weights on the layer
    before begin at `offsets[j]`, and rounding adds at most `weight_errors` and `bias_errors`.
    """

    starts: Array
    offsets: Array
    weights: Array
    weight_errors: Array
    bias: Array
    bias_errors: Array

    def span(self, layer: int) -> slice:
        """Locate this layer's units among all."""
        return slice(self.starts[layer], self.starts[layer + 1])

    def matrix(self, layer: int) -> Array:
        """View this layer's weights as a matrix with a row for each of its units."""
        return self._of_layer(self.weights, layer)

    def error_matrix(self, layer: int) -> Array:
        """View this layer's `weight_errors` as such a matrix."""
        return self._of_layer(self.weight_errors, layer)

    def _of_layer(self, values: Array, layer: int) -> Array:
        """Cut this layer's matrix out of an array that has an entry for each weight."""
        below, first, end = self.starts[layer - 1 : layer + 2]
        return values[self.offsets[first] : self.offsets[end]].reshape(end - first, first - below)


class Domain(NamedTuple):
    """Move j lies between -down[j] and up[j], and their q-norm is at most 1. Of the indicators from
    `first_option[g]` to `first_option[g + 1]`, at most one is 1.
    """

    down: Array
    up: Array
    q: float
    first_option: Array


class Units(NamedTuple):
    """`low` and `high` bound each unit before its ReLU, and `side` is 1 or -1 if it is split.

    A bound has the coefficients `before` and `after` that ReLU, given the slopes `alpha` and the
    splits' multipliers `beta`. At its minimiser, the relaxed unit has `value` and `output`.
    """

    low: Array
    high: Array
    error: Array
    side: Array
    alpha: Array
    beta: Array
    before: Array
    after: Array
    slope: Array
    value: Array
    output: Array
    mean_value: Array
    mean_after: Array
    momentum: Array
    square: Array

    @classmethod
    def empty(cls, n_units: int) -> "Units":
        """Allocate the arrays for so many units, filled with zeros."""
        return cls(*np.zeros((len(cls._fields), n_units)))


@compiled
def minimise(domain: Domain, gains: Array, point: Array) -> float:
    """Find the least `gains · point` over the domain, and set `point` to where that is."""
    n = len(domain.down)
    if domain.q == np.inf:
        for j in range(n):
            point[j] = -domain.down[j] if gains[j] > 0 else domain.up[j]
    elif domain.q == 1:
        _fill_best_first(domain, gains, point)
    else:
        _fill_in_proportion(domain, gains, point)
    total = 0.0
    for j in range(n):
        total += gains[j] * point[j]
    for g in range(len(domain.first_option) - 1):
        best = -1
        least = 0.0
        for j in range(domain.first_option[g], domain.first_option[g + 1]):
            point[j] = 0
            if gains[j] < least:
                best = j
                least = gains[j]
        if best >= 0:
            point[best] = 1
            total = total + least
    return total


@compiled
def _fill_best_first(domain: Domain, gains: Array, point: Array) -> None:
    """Set the moves that minimise under an L1 budget, spending it on the largest gains first."""
    left = 1.0
    for j in range(len(domain.down)):
        point[j] = 0
    while left > 0:
        best = -1
        most = 0.0
        cap = 0.0
        for j in range(len(domain.down)):
            room = domain.down[j] if gains[j] > 0 else domain.up[j]
            if point[j] == 0 and room > 0 and abs(gains[j]) > most:
                best = j
                most = abs(gains[j])
                cap = min(room, left)
        if best < 0:
            return
        point[best] = -cap if gains[best] > 0 else cap
        left = left - cap


@compiled
def _fill_in_proportion(domain: Domain, gains: Array, point: Array) -> None:
    """Set the moves that minimise under an L2 budget.

    Each move is its gain times one level, which rises until no further move hits its cap.
    """
    level = 0.0
    n_capped = -1
    while True:
        left = 1.0
        free = 0.0
        count = 0
        for j in range(len(domain.down)):
            cap = domain.down[j] if gains[j] > 0 else domain.up[j]
            size = min(cap, level * abs(gains[j]))
            point[j] = -size if gains[j] > 0 else size
            if size == cap:
                left, count = left - cap * cap, count + 1
            else:
                free += gains[j] * gains[j]
        if count == n_capped or free == 0:
            return
        level = max(level, np.sqrt(max(left, 0.0) / free))
        n_capped = count


@compiled
def _matrix(graph: Graph, layer: int) -> Array:
    """View this layer's weights as a matrix with a row for each of its units."""
    below = graph.starts[layer - 1]
    first = graph.starts[layer]
    end = graph.starts[layer + 1]
    weights: Array = graph.weights[graph.offsets[first] : graph.offsets[end]]
    return weights.reshape((end - first, first - below))


@compiled
def pull_back(graph: Graph, units: Units, layer: int) -> None:
    """Compute the coefficients `after` of the layer below from this layer's `before`."""
    weights = _matrix(graph, layer)
    before = units.before[graph.starts[layer] :]
    after = units.after[graph.starts[layer - 1] : graph.starts[layer]]
    for i in range(len(after)):
        after[i] = 0
    for j in range(len(weights)):
        coefficient = before[j]
        if coefficient != 0:
            for i in range(len(after)):
                after[i] += coefficient * weights[j, i]


@compiled
def push_forward(graph: Graph, units: Units, layer: int) -> None:
    """Compute this layer's `value` from the `output` below, where the value can be positive."""
    weights = _matrix(graph, layer)
    first = graph.starts[layer]
    inputs = units.output[graph.starts[layer - 1] : first]
    is_top = layer + 2 == len(graph.starts)
    bias = graph.bias[first:]
    high = units.high[first:]
    value = units.value[first:]
    for j in range(len(weights)):
        total = 0.0
        if is_top or high[j] > 0:
            total = bias[j]
            for i in range(len(inputs)):
                total += weights[j, i] * inputs[i]
        value[j] = total


@compiled
def is_open(side: float, low: float, high: float) -> bool:
    """Tell whether a unit is not split, and can be on either side of 0."""
    return side == 0 and low < 0 < high


@compiled
def bound(graph: Graph, domain: Domain, units: Units, top: int) -> float:
    """Bound from below the sum that the coefficients `before` make of layer `top`.

    The bound holds for any alpha and beta.
    """
    total = 0.0
    for layer in range(top, 0, -1):
        for j in range(graph.starts[layer], graph.starts[layer + 1]):
            if layer < top:
                low = units.low[j]
                high = units.high[j]
                after = units.after[j]
                if not is_open(units.side[j], low, high):
                    slope = 0.0 if units.side[j] < 0 or high <= 0 else 1.0
                elif after >= 0:
                    slope = units.alpha[j]
                else:
                    slope = high / (high - low)
                    total -= after * slope * low
                units.slope[j] = slope
                units.before[j] = after * slope - units.side[j] * units.beta[j]
            total += units.before[j] * graph.bias[j] - abs(units.before[j]) * units.error[j]
        pull_back(graph, units, layer)
    return total + minimise(domain, units.after, units.output)


@compiled
def optimise(
    graph: Graph, domain: Domain, units: Units, top: int, n_steps: int, enough: float
) -> tuple[float, int]:
    """Raise the bound by steps of Adam on alpha and beta, until it exceeds `enough`.

    It returns the best bound, and how many bounds that took.
    """
    best = bound(graph, domain, units, top)
    rate = 1.0
    for step in range(n_steps):
        if best > enough:
            return best, step + 1
        old = _MOMENTUM if step else 0.0
        memory = _MEMORY if step else 0.0
        share = 2 / (step + 2)
        for layer in range(1, top):
            first = graph.starts[layer]
            end = graph.starts[layer + 1]
            push_forward(graph, units, layer)
            scale = 0.0
            for j in range(first, end):
                scale += abs(units.after[j]) / (end - first)
            for j in range(first, end):
                if units.high[j] <= 0:
                    units.output[j] = 0
                    continue
                value = units.value[j]
                is_free = is_open(units.side[j], units.low[j], units.high[j])
                is_chord = is_free and units.after[j] < 0
                units.output[j] = units.slope[j] * (value - units.low[j] if is_chord else value)
                if not (is_free or units.side[j]):
                    continue
                units.mean_value[j] += share * (value - units.mean_value[j])
                units.mean_after[j] += share * (units.after[j] - units.mean_after[j])
                # The relaxed network's values are the bound's supergradient.
                gradient = max(units.after[j], 0.0) * value if is_free else -units.side[j] * value
                units.momentum[j] = old * units.momentum[j] + (1 - old) * gradient
                units.square[j] = memory * units.square[j] + (1 - memory) * gradient**2
                move = rate * units.momentum[j] / (np.sqrt(units.square[j]) + 1e-300)
                if is_free:
                    units.alpha[j] = min(max(units.alpha[j] + _ALPHA_STEP * move, 0.0), 1.0)
                else:
                    size = _BETA_STEP * (scale + abs(units.after[j]) + units.beta[j])
                    units.beta[j] = max(units.beta[j] + size * move, 0.0)
        latest = bound(graph, domain, units, top)
        rate = rate * _DECAY
        best = latest if latest > best else best
    return best, n_steps + 1


@compiled
def aim(graph: Graph, units: Units, layer: int, plus: int, minus: int) -> None:
    """Aim the next bound at one unit of this layer minus another, and undo all splits.

    Either unit may be -1 for none.
    """
    for j in range(graph.starts[1], graph.starts[layer]):
        units.side[j] = 0
        units.alpha[j] = 1.0 if units.high[j] > -units.low[j] else 0.0
    for j in range(graph.starts[layer], graph.starts[layer + 1]):
        units.before[j] = 1.0 if j == plus else -1.0 if j == minus else 0.0


@compiled
def bound_units(graph: Graph, domain: Domain, units: Units, n_steps: int) -> None:
    """Set each unit's `low`, `high` and `error`, or with steps tighten those that were set."""
    top = len(graph.starts) - 2
    for layer in range(2 if n_steps else 1, top + 1):
        below = graph.starts[layer - 1]
        for j in range(graph.starts[layer], graph.starts[layer + 1]):
            low = graph.bias[j]
            high = graph.bias[j]
            error = graph.bias_errors[j]
            for i in range(below, graph.starts[layer] if layer > 1 else below):
                place = graph.offsets[j] + i - below
                weight = graph.weights[place]
                most = max(units.high[i], 0.0)
                least = max(units.low[i], 0.0)
                low += min(weight * least, weight * most)
                high += max(weight * least, weight * most)
                error += graph.weight_errors[place] * most
            units.error[j] = error
            if layer == 1:
                units.low[j] = -np.inf
                units.high[j] = np.inf
            elif not n_steps:
                units.low[j] = low - error
                units.high[j] = high + error
            if layer < top and units.low[j] < 0 < units.high[j]:
                aim(graph, units, layer, -1, j)
                floor = optimise(graph, domain, units, layer, n_steps, 0.0)[0]
                units.high[j] = min(units.high[j], -floor)
            if layer < top and (layer == 1 or units.low[j] < 0 < units.high[j]):
                aim(graph, units, layer, j, -1)
                floor = optimise(graph, domain, units, layer, n_steps, 0.0)[0]
                units.low[j] = max(units.low[j], floor)
