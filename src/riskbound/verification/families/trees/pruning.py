"""What is left of the trees within one row's box."""

from typing import NamedTuple

import numpy as np

from riskbound.inputs import Array
from riskbound.solvers.compiling import subroutine_in_place
from riskbound.verification.families.trees.nodes import BOTH, LEFT, RIGHT, Index, Nodes, goes_left
from riskbound.verification.families.trees.options import OptionSplits

# A move may cost this much of the attacker's budget of 1, which leaves room for rounding.
MOST_COST = 1 + 1e-9


class Box(NamedTuple):
    """The range of each feature. If it `may_vanish`, it can become a missing value.

    A shift by one of its `units` takes the whole budget. The first `errors` of it are free.
    """

    centre: Array
    low: Array
    high: Array
    may_vanish: Array
    units: Array
    errors: Array


class Workspace(NamedTuple):
    """Arrays that are used again for every row, so that compiled code allocates none.

    Missing values can at most double the nodes.
    """

    cut: Array
    children: Array
    value: Array
    parent: Array
    edge_cost: Array
    stack: Array
    stack_costs: Array
    numbering: Array
    waiting: Array
    roots: Array
    variable: Array
    starts: Array
    places: Array
    origin: Array
    costs: Array

    @classmethod
    def for_trees(cls, nodes: Nodes, n_cuts: int, options: OptionSplits) -> "Workspace":
        """Allocate enough room to prune trees of so many nodes and cuts."""
        size = 2 * len(nodes.feature) + 2 + options.n_further_nodes
        n_places = n_cuts + len(options.owner) + len(options.columns)
        n_variables = 2 * len(options.owner) + len(options.first_cut)
        return cls(
            np.empty(size, np.int32),
            np.empty(2 * size, np.int32),
            np.empty(size),
            np.empty((size, 2), np.int32),
            np.empty(size),
            np.empty((size, 4), np.int32),
            np.empty((size, 2)),
            np.full(n_places, -1, np.int32),
            np.empty(BOTH + 1, np.int32),
            np.empty(len(nodes.roots), np.int32),
            np.empty(n_places, np.int32),
            np.empty(n_variables + 1, np.int32),
            np.empty(n_places, np.int32),
            np.empty(n_variables, np.int32),
            np.empty(n_places + n_variables),
        )


class Pruned(NamedTuple):
    """Trees over variables, each of which lies in one of the cells between its cuts.

    Variable v has the cuts from `starts[v]` up to `starts[v + 1]`. Its position p is in that range,
    or its end, and it goes left at cut c if p ≤ c. That cell is number p + v. A feature that may
    vanish has a second variable with one cut, on whose right it is missing. So has each discrete
    column, with a cut before each option.

    A leaf's `cut` is -1. Node i has the `children` 2i and 2i + 1, which come after it.
    """

    cut: Array
    children: Array
    value: Array
    roots: Array
    variable: Array
    starts: Array
    origin: Array
    costs: Array


@subroutine_in_place
def crossing_cost(box: Box, feature: Index, threshold: float, q: float) -> float:
    """Give the least share of the budget that takes a feature to the other side of a threshold."""
    distance = abs(threshold - box.centre[feature]) - box.errors[feature]
    distance -= 4e-16 * (abs(threshold) + box.units[feature])
    if distance <= 0 or box.units[feature] == 0:
        return 0.0
    share = float(distance / box.units[feature])
    return share if q == 1 else share * share


@subroutine_in_place
def prune(
    nodes: Nodes,
    values: Array,
    doubts: Array,
    outputs: Array,
    places: Array,
    n_cuts: int,
    options: OptionSplits,
    box: Box,
    space: Workspace,
    true_class: int,
    rival: int,
    q: float | None,
) -> tuple[Index, int, float]:
    """Cut the trees that make up the margin of `true_class` over `rival` to the leaves in reach.

    It writes them into `space`, and returns the numbers of nodes and of trees that are left, and
    the sum of the trees that have become a single leaf.
    """
    cut = space.cut
    children = space.children
    stack = space.stack
    waiting = space.waiting
    n_roots = 0
    n = np.int64(0)
    constant = 0.0
    first_option = n_cuts + len(box.centre)
    for tree in range(len(nodes.roots)):
        if values.shape[1] == 1 and outputs[tree] != true_class and outputs[tree] != rival:
            continue
        first = n
        n_open = 1
        # An entry: the node, the slots that wait for its number, its parent, and the feature paid
        # for. Each waiting slot holds the next one.
        stack[0, 0] = nodes.roots[tree]
        stack[0, 1] = -1
        stack[0, 2] = -1
        stack[0, 3] = -1
        space.stack_costs[0, 0] = 0
        space.stack_costs[0, 1] = 0
        while n_open:
            n_open -= 1
            node = stack[n_open, 0]
            spent = space.stack_costs[n_open, 0]
            _fill_slots(children, stack[n_open, 1], n)
            space.parent[n, 0] = stack[n_open, 2]
            space.parent[n, 1] = stack[n_open, 3]
            space.edge_cost[n] = space.stack_costs[n_open, 1]
            f = 0
            left = True
            right = False
            is_forked = False
            cost = 0.0
            extra = 0.0
            value_sides = LEFT
            while nodes.feature[node] >= 0:
                f = nodes.feature[node]
                threshold = nodes.threshold[node]
                left = box.low[f] <= threshold
                right = box.high[f] > threshold
                cost = 0.0
                extra = 0.0
                if not (left or right):
                    left = goes_left(nodes, node, box.low[f])
                    right = not left
                elif (
                    q is not None
                    and left
                    and right
                    and not (box.may_vanish[f] or options.reached[node])
                ):
                    cost = extra = crossing_cost(box, f, threshold, q)
                    above = n
                    while above >= 0:
                        if space.parent[above, 1] == f:
                            extra = min(extra, max(0.0, cost - space.edge_cost[above]))
                        above = space.parent[above, 0]
                    if spent + extra > MOST_COST:
                        left = box.centre[f] <= threshold
                        right = not left
                is_forked = box.may_vanish[f] and (right if nodes.gap_left[node] else left)
                value_sides = BOTH if is_forked else LEFT * left + RIGHT * right
                if value_sides | options.reached[node] == BOTH:
                    break
                node = nodes.left[node] if left else nodes.right[node]
            if nodes.feature[node] < 0:
                leaf = nodes.left[node]
                if values.shape[1] > 1:
                    margin = values[leaf, true_class] - values[leaf, rival]
                else:
                    margin = values[leaf, 0] if outputs[tree] == true_class else -values[leaf, 0]
                cut[n] = -1
                space.value[n] = margin - doubts[leaf]
                n += 1
                continue
            # The split becomes a chain: the options, then whether it is missing, then the number.
            parent = n
            waiting[LEFT] = -1
            waiting[RIGHT] = -1
            waiting[BOTH] = -1
            last = value_sides
            for k in range(options.starts[node + 1] - options.starts[node]):
                following = int(options.sides[options.starts[node] + k])
                if following != last:
                    if n > parent:
                        children[2 * n - 1] = n
                    cut[n] = first_option + options.first_cut[options.owner[f]] + k
                    _wait(children, waiting, 2 * n, last)
                    n = n + 1
                    last = following
            if n > parent:
                _wait(children, waiting, 2 * n - 1, last)
            if is_forked:
                _fill_slots(children, waiting[BOTH], n)
                cut[n] = n_cuts + f
                waiting[BOTH] = -1
                _wait(children, waiting, 2 * n, LEFT * left + RIGHT * right)
                _wait(children, waiting, 2 * n + 1, LEFT if nodes.gap_left[node] else RIGHT)
                n += 1
            if left and right:
                _fill_slots(children, waiting[BOTH], n)
                cut[n] = places[node]
                for side in range(LEFT, RIGHT + 1):
                    _wait(children, waiting, 2 * n + side - LEFT, side)
                n += 1
            for side in range(LEFT, RIGHT + 1):
                moves = (side == LEFT) != (box.centre[f] <= nodes.threshold[node])
                stack[n_open, 0] = nodes.left[node] if side == LEFT else nodes.right[node]
                stack[n_open, 1] = waiting[side]
                stack[n_open, 2] = parent
                stack[n_open, 3] = f if moves else -1
                space.stack_costs[n_open, 0] = spent + extra * moves
                space.stack_costs[n_open, 1] = cost
                n_open += 1
        if n == first + 1:
            constant = constant + space.value[first]
            n = first
        else:
            space.roots[n_roots] = first
            n_roots += 1
    return n, n_roots, constant


@subroutine_in_place
def _wait(children: Array, waiting: Array, slot: Index, side: int) -> None:
    """Add a slot of `children` to the chain that waits for the node on this side."""
    children[slot] = waiting[side]
    waiting[side] = slot


@subroutine_in_place
def _fill_slots(children: Array, slot: int, node: Index) -> None:
    """Write a node's number into every slot of the chain that starts at `slot`."""
    while slot >= 0:
        following = children[slot]
        children[slot] = node
        slot = following


@subroutine_in_place
def number_variables(
    n_nodes: Index,
    cut_features: Array,
    cut_thresholds: Array,
    option_columns: Array,
    box: Box,
    space: Workspace,
    q: float | None,
) -> tuple[int, int]:
    """Number the cuts of the pruned nodes, group them by variable, and return how many of each."""
    cut = space.cut
    numbering = space.numbering
    origin = space.origin
    costs = space.costs
    for node in range(n_nodes):
        if cut[node] >= 0:
            numbering[cut[node]] = 0
    first_option = len(cut_features) + len(box.centre)
    c = 0
    v = -1
    last = -1
    for place in range(len(numbering)):
        if numbering[place] < 0:
            continue
        feature = cut_features[place] if place < len(cut_features) else -2 - place
        if place >= first_option:
            feature = -2 - first_option - option_columns[place - first_option]
        if feature != last:
            v += 1
            space.starts[v] = c
            origin[v] = c
            costs[c + v] = 0
        last = feature
        numbering[place] = c
        space.places[c] = place
        space.variable[c] = v
        costs[c + v + 1] = 0
        if place < len(cut_features):
            threshold = cut_thresholds[place]
            is_right = box.centre[feature] > threshold
            origin[v] += is_right
            if q is not None:
                costs[c + v + (not is_right)] = crossing_cost(box, np.int32(feature), threshold, q)
        elif place < first_option:
            origin[v] += box.centre[place - len(cut_features)] == 0
        c += 1
    space.starts[v + 1] = c
    for node in range(n_nodes):
        if cut[node] >= 0:
            cut[node] = numbering[cut[node]]
    for used in range(c):
        numbering[space.places[used]] = -1
    return c, v + 1
