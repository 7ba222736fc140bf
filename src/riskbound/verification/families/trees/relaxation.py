"""Lower bounds on a sum of pruned trees over a box of cells."""

from typing import NamedTuple

import numpy as np

from riskbound.inputs import Array
from riskbound.solvers.compiling import subroutine_in_place
from riskbound.verification.families.trees.pruning import MOST_COST, Pruned, Workspace

_MOMENTUM = 0.7
_PATIENCE = 15


class Multipliers(NamedTuple):
    """A multiplier for each edge of the pruned trees, and the arrays that `ascend` works in.

    The last of the `values` prices the attacker's budget.
    """

    values: Array
    edges: Array
    nodes: Array
    is_reached: Array
    best: Array
    paid: Array
    taken: Array
    direction: Array
    position: Array

    @classmethod
    def within(cls, space: Workspace) -> "Multipliers":
        """Allocate enough room for any trees that are pruned into this workspace."""
        n_nodes = len(space.cut)
        return cls(
            np.zeros(2 * n_nodes + 1),
            np.empty(2 * n_nodes, np.int32),
            np.empty(n_nodes, np.int32),
            np.zeros(n_nodes, bool),
            np.empty(n_nodes),
            np.empty((len(space.variable), 2)),
            np.empty(2 * n_nodes, np.int8),
            np.empty(2 * n_nodes),
            np.empty_like(space.origin),
        )


@subroutine_in_place
def copy_position(target: Array, source: Array, n_variables: int) -> None:
    """Copy the position of each of so many variables."""
    for v in range(n_variables):
        target[v] = source[v]


@subroutine_in_place
def sum_at(trees: Pruned, position: Array) -> float:
    """Add up the leaves that the trees reach with each variable at this position."""
    total = 0.0
    for node in trees.roots:
        while trees.cut[node] >= 0:
            cut = trees.cut[node]
            node = trees.children[2 * node + (position[trees.variable[cut]] > cut)]
        total += trees.value[node]
    return total


@subroutine_in_place
def least_sum(trees: Pruned, low: Array, high: Array, best: Array) -> float:
    """Bound the sum over a box from below, by letting each tree take its own least leaf.

    `best` gets the least leaf under each node.
    """
    for node in range(len(trees.cut) - 1, -1, -1):
        cut = trees.cut[node]
        if cut < 0:
            best[node] = trees.value[node]
        else:
            v = trees.variable[cut]
            left = best[trees.children[2 * node]] if low[v] <= cut else np.inf
            best[node] = min(left, best[trees.children[2 * node + 1]] if high[v] > cut else np.inf)
    total = 0.0
    for root in trees.roots:
        total += best[root]
    return total


@subroutine_in_place
def ascend(
    trees: Pruned,
    low: Array,
    high: Array,
    ascent: Multipliers,
    goal: float,
    least_known: float,
    n_steps: int,
    worst: Array,
) -> tuple[bool, int, float]:
    """Raise the Lagrangian bound by subgradient steps, until it shows a sum of at least `goal`.

    A tree pays an edge's multiplier for taking it, and the point is paid it for agreeing with the
    edge. Returns whether the goal was reached, the steps taken, and the least sum at any of their
    points, which is at `worst`.
    """
    n_edges, n_nodes = _open_edges(trees, low, high, ascent)
    edges = ascent.edges[:n_edges]
    nodes = ascent.nodes[:n_nodes]
    multipliers = ascent.values
    best = ascent.best
    position = ascent.position
    paid = ascent.paid
    taken = ascent.taken
    direction = ascent.direction
    for i in range(n_edges):
        direction[i] = 0
        taken[edges[i]] = 0
    pull = 0.0
    least = np.inf
    highest = -np.inf
    stalled = 0
    rate = 1.0
    size = 0.0
    for node in nodes:
        best[node] = trees.value[node]
        size += abs(trees.value[node]) if trees.cut[node] < 0 else 0
    for step in range(n_steps):
        for cut in range(len(trees.variable)):
            paid[cut, 0] = 0
            paid[cut, 1] = 0
        payments = 0.0
        for edge in edges:
            paid[trees.cut[edge // 2], edge % 2] += multipliers[edge]
            payments += multipliers[edge]
        bound, spent = _best_point(trees, low, high, paid, multipliers[-1], position)
        bound += _best_paths(trees, low, high, multipliers, nodes, best, taken)
        if (
            bound
            - 1e-12 * (size + payments + multipliers[-1] * (1 + spent)) * np.sqrt(len(edges) + 1)
            >= goal
        ):
            return True, step + 1, least
        total = sum_at(trees, position) if spent < 1 - 1e-6 else np.inf
        if total < least:
            least = total
            copy_position(worst, position, len(trees.origin))
            if least < goal:
                return False, step + 1, least
        stalled = 0 if bound > highest else stalled + 1
        highest = max(highest, bound)
        if stalled == _PATIENCE:
            rate = rate / 2
            stalled = 0
        pull = _MOMENTUM * pull + spent - 1
        pull = pull if pull > 0 or multipliers[-1] > 0 else 0.0
        squares = pull * pull
        for i, edge in enumerate(edges):
            cut = trees.cut[edge // 2]
            agrees = (position[trees.variable[cut]] > cut) == edge % 2
            slope = _MOMENTUM * direction[i] + taken[edge] - agrees
            direction[i] = slope if slope > 0 or multipliers[edge] > 0 else 0.0
            taken[edge] = 0
            squares += direction[i] * direction[i]
        if squares == 0:
            break
        # Polyak's step, towards a level between the goal and the least sum that is known.
        level = goal + 0.5 * (min(least, least_known) - goal) + 0.05 * (goal - highest)
        length = rate * (level - bound) / squares
        for i, edge in enumerate(edges):
            multipliers[edge] = max(0.0, multipliers[edge] + length * direction[i])
        multipliers[-1] = max(0.0, multipliers[-1] + length * pull)
    return False, n_steps, least


@subroutine_in_place
def _open_edges(trees: Pruned, low: Array, high: Array, ascent: Multipliers) -> tuple[int, int]:
    """List the edges out of nodes that the box reaches on both sides, and all nodes it reaches.

    It returns the lengths of both lists.
    """
    is_reached = ascent.is_reached
    n_edges = 0
    n_nodes = 0
    for root in trees.roots:
        is_reached[root] = True
    for node in range(len(trees.cut)):
        if not is_reached[node]:
            continue
        is_reached[node] = False
        ascent.nodes[n_nodes] = node
        n_nodes += 1
        cut = trees.cut[node]
        if cut >= 0:
            left = low[trees.variable[cut]] <= cut
            right = high[trees.variable[cut]] > cut
            is_reached[trees.children[2 * node]] |= left
            is_reached[trees.children[2 * node + 1]] |= right
            if left and right:
                ascent.edges[n_edges] = 2 * node
                ascent.edges[n_edges + 1] = 2 * node + 1
                n_edges += 2
    return n_edges, n_nodes


@subroutine_in_place
def _best_point(
    trees: Pruned, low: Array, high: Array, paid: Array, price: float, position: Array
) -> tuple[float, float]:
    """Give the point's part of the bound and the point's cost, and set `position` to it."""
    total = -price * MOST_COST
    spent = 0.0
    for v in range(len(trees.origin)):
        balance = 0.0
        least = np.inf
        for cut in range(low[v], high[v]):
            balance -= paid[cut, 0]
        for p in range(low[v], high[v] + 1):
            value = balance + price * trees.costs[p + v]
            if value < least or (value == least and p <= trees.origin[v]):
                least = value
                position[v] = p
            if p < high[v]:
                balance += paid[p, 0] - paid[p, 1]
        total, spent = total + least, spent + trees.costs[position[v] + v]
    return total, spent


@subroutine_in_place
def _best_paths(
    trees: Pruned,
    low: Array,
    high: Array,
    multipliers: Array,
    nodes: Array,
    best: Array,
    taken: Array,
) -> float:
    """Give the trees' part of the bound, and mark the open edges that they take."""
    for i in range(len(nodes) - 1, -1, -1):
        node = nodes[i]
        cut = trees.cut[node]
        if cut >= 0:
            left = best[trees.children[2 * node]]
            right = best[trees.children[2 * node + 1]]
            if low[trees.variable[cut]] > cut:
                best[node] = right
            elif high[trees.variable[cut]] <= cut:
                best[node] = left
            else:
                best[node] = min(left + multipliers[2 * node], right + multipliers[2 * node + 1])
    total = 0.0
    for node in trees.roots:
        total += best[node]
        while trees.cut[node] >= 0:
            cut = trees.cut[node]
            edge = 2 * node + (low[trees.variable[cut]] > cut)
            if low[trees.variable[cut]] <= cut < high[trees.variable[cut]]:
                left = best[trees.children[edge]] + multipliers[edge]
                edge += best[trees.children[edge + 1]] + multipliers[edge + 1] < left
                taken[edge] = 1
            node = trees.children[edge]
    return total
