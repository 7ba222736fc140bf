"""Branch and bound over the cells of each row's box."""

from typing import NamedTuple

import numpy as np

from riskbound.inputs import Array
from riskbound.solvers.compiling import compiled_in_place, subroutine_in_place
from riskbound.verification.families.trees.nodes import Nodes
from riskbound.verification.families.trees.options import OptionSplits
from riskbound.verification.families.trees.pruning import (
    MOST_COST,
    Box,
    Pruned,
    Workspace,
    number_variables,
    prune,
)
from riskbound.verification.families.trees.relaxation import (
    Multipliers,
    ascend,
    copy_position,
    least_sum,
    sum_at,
)

# How a search stands: it may go on with more budget, no box stayed open, or it cannot succeed.
OPEN = 0
CLOSED = 1
STOPPED = 2
_STEPS_AT_ROOT = 300
_STEPS_AT_NODE = 12
_DEEPEST = 2000
# Even a tree that loses nothing by it has a wish, so that granting all wishes attains the bound.
_LEAST_REGRET = 1e-9
# An attack stays this far inside the budget, so that it can go a little past each threshold.
_SPENDABLE = 1 - 1e-6


class Searches(NamedTuple):
    """Each search is for the least margin over one rival in one row's box, plus an offset.

    It is to show that this stays at least `least_safe`. It sets its `state`, and the `least` margin
    that it met. A row's `points` and `picks` get any attack that takes a margin below, and it
    `is_fooled` if that does so clearly.
    """

    row: Array
    rival: Array
    offset: Array
    least_safe: Array
    state: Array
    least: Array
    points: Array
    picks: Array
    is_fooled: Array


class Limits(NamedTuple):
    """What all searches share: the `slack` for rounding, and their budget.

    With a positive `tolerance`, they ignore what is safe, and find the least margin to within that.
    """

    slack: float
    budget: int
    tolerance: float


class Branching(NamedTuple):
    """The stack of open boxes, from `lows` to `highs`, and other arrays that a search works in."""

    lows: Array
    highs: Array
    best: Array
    regrets: Array
    position: Array
    worst: Array
    wished: Array
    order: Array
    prices: Array
    keys: Array

    @classmethod
    def within(cls, space: Workspace) -> "Branching":
        """Allocate enough room for any trees that are pruned into this workspace."""
        n_cuts = len(space.variable)
        n_variables = len(space.origin)
        depth = min(n_cuts + 2, _DEEPEST)
        return cls(
            lows=np.empty((depth, n_variables), np.int32),
            highs=np.empty((depth, n_variables), np.int32),
            best=np.empty(len(space.cut)),
            regrets=np.empty((n_cuts, 2)),
            position=np.empty(n_variables, np.int32),
            worst=np.empty(n_variables, np.int32),
            wished=np.empty(n_variables, np.int32),
            order=np.empty(n_variables, np.int32),
            prices=np.empty(n_variables),
            keys=np.empty(n_variables),
        )


@compiled_in_place
def settle(
    nodes: Nodes,
    values: Array,
    doubts: Array,
    outputs: Array,
    true_class: int,
    places: Array,
    cut_features: Array,
    cut_thresholds: Array,
    options: OptionSplits,
    boxes: Box,
    space: Workspace,
    branching: Branching,
    ascent: Multipliers | None,
    searches: Searches,
    chosen: Array,
    limits: Limits,
    q: float | None,
) -> None:
    """Run the `chosen` searches in turn, except those of a row that is already fooled.

    `q` is the attack's norm, 1 or 2, or None for L∞. numba compiles no branch that a None rules
    out, so nobody waits for the code of a norm or of an `ascent` that is not used.
    """
    for k in chosen:
        row = searches.row[k]
        if searches.is_fooled[row]:
            continue
        box = Box(
            boxes.centre[row],
            boxes.low[row],
            boxes.high[row],
            boxes.may_vanish[row],
            boxes.units[row],
            boxes.errors[row],
        )
        rival = searches.rival[k]
        n_places = len(cut_features)
        n_nodes, n_trees, constant = prune(
            nodes,
            values,
            doubts,
            outputs,
            places,
            n_places,
            options,
            box,
            space,
            true_class,
            rival,
            q,
        )
        n_cuts, n_variables = number_variables(
            n_nodes, cut_features, cut_thresholds, options.columns, box, space, q
        )
        trees = Pruned(
            space.cut[:n_nodes],
            space.children,
            space.value,
            space.roots[:n_trees],
            space.variable[:n_cuts],
            space.starts,
            space.origin[:n_variables],
            space.costs,
        )
        offset = searches.offset[k] + constant
        least_safe = searches.least_safe[k]
        known = searches.least[k]
        state, least = _search(trees, branching, ascent, offset, least_safe, known, limits, q)
        searches.state[k] = state
        searches.least[k] = least
        if limits.tolerance == 0 and least < least_safe and least < known:
            searches.is_fooled[row] = least < least_safe - 2 * limits.slack
            _place(
                trees,
                space.places,
                branching.worst,
                cut_features,
                cut_thresholds,
                options,
                box,
                q,
                searches.points[row],
                searches.picks[row],
            )


@subroutine_in_place
def _search(
    trees: Pruned,
    branching: Branching,
    ascent: Multipliers | None,
    offset: float,
    least_safe: float,
    least: float,
    limits: Limits,
    q: float | None,
) -> tuple[int, float]:
    """Branch and bound over the cells, looking for a margin below `least_safe`.

    It returns its state, and the least margin that was met. If that is below the `least` that was
    known, it is at `branching.worst`.
    """
    lows = branching.lows
    highs = branching.highs
    position = branching.position
    n_variables = len(trees.origin)
    for v in range(n_variables):
        lows[0, v] = trees.starts[v]
        highs[0, v] = trees.starts[v + 1]
    if ascent is not None:
        for edge in range(-1, 2 * len(trees.cut)):
            ascent.values[edge] = 0
    # Once nothing can be proven, rounding may yet save the row at a point just below.
    surely_lost = least_safe - 2 * limits.slack
    goal = surely_lost if least < least_safe else least_safe
    allowed = limits.budget
    n_open = 1
    n_steps = _STEPS_AT_ROOT
    while n_open and allowed > 0:
        n_open -= 1
        allowed -= 1
        low = lows[n_open]
        high = highs[n_open]
        if q is not None and not _fit_to_budget(trees, low, high):
            continue
        bound = offset + least_sum(trees, low, high, branching.best)
        if bound >= goal:
            continue
        total = _add_regrets(trees, low, high, branching.best, branching.regrets)
        cut, is_left = _choose(trees, low, high, total, q, branching)
        margin = offset + sum_at(trees, position)
        if margin < least:
            least = margin
            copy_position(branching.worst, position, n_variables)
        if ascent is not None and margin >= goal:
            is_closed, n_taken, margin = ascend(
                trees, low, high, ascent, goal - offset, least - offset, n_steps, position
            )
            allowed -= n_taken
            n_steps = _STEPS_AT_NODE
            if offset + margin < least:
                least = offset + margin
                copy_position(branching.worst, position, n_variables)
            if is_closed:
                continue
        if limits.tolerance > 0:
            goal = least - limits.tolerance
        elif least < least_safe:
            goal = surely_lost
            if least < goal:
                return STOPPED, least
        if bound >= goal:
            continue
        if cut < 0 or n_open + 2 > len(lows):
            return STOPPED, least
        copy_position(lows[n_open + 1], low, n_variables)
        copy_position(highs[n_open + 1], high, n_variables)
        highs[n_open + is_left, trees.variable[cut]] = cut
        lows[n_open + 1 - is_left, trees.variable[cut]] = cut + 1
        n_open += 2
    return OPEN if n_open else CLOSED, least


@subroutine_in_place
def _fit_to_budget(trees: Pruned, low: Array, high: Array) -> bool:
    """Drop the cells that the attacker cannot afford, and say whether any point is left."""
    spare = MOST_COST
    for v in range(len(trees.origin)):
        spare -= trees.costs[min(max(trees.origin[v], low[v]), high[v]) + v]
    if spare < 0:
        return False
    for v in range(len(trees.origin)):
        most = spare + trees.costs[min(max(trees.origin[v], low[v]), high[v]) + v]
        while trees.costs[low[v] + v] > most:
            low[v] += 1
        while trees.costs[high[v] + v] > most:
            high[v] -= 1
    return True


@subroutine_in_place
def _add_regrets(trees: Pruned, low: Array, high: Array, best: Array, regrets: Array) -> float:
    """Add up, for each open cut, what the trees that want one side of it lose by the other.

    It returns the total over all cuts.
    """
    total = 0.0
    for cut in range(len(trees.variable)):
        regrets[cut, 0] = 0
        regrets[cut, 1] = 0
    for node in trees.roots:
        while trees.cut[node] >= 0:
            cut = trees.cut[node]
            left = trees.children[2 * node]
            right = trees.children[2 * node + 1]
            v = trees.variable[cut]
            if low[v] <= cut < high[v]:
                is_right = best[right] < best[left]
                regret = abs(best[right] - best[left]) + _LEAST_REGRET
                regrets[cut, 1 * is_right] += regret
                total += regret
            else:
                is_right = low[v] > cut
            node = right if is_right else left
    return total


@subroutine_in_place
def _choose(
    trees: Pruned, low: Array, high: Array, total: float, q: float | None, branching: Branching
) -> tuple[int, int]:
    """Choose the most contested cut, and whether to try its left first.

    It also sets the `position` to a point of little regret. `total` is the sum of all regrets.
    """
    chosen = -1
    most = 0.0
    is_left = 0
    regrets = branching.regrets
    position = branching.position
    wished = branching.wished
    prices = branching.prices
    spare = _SPENDABLE
    for v in range(len(trees.origin)):
        position[v] = wished[v] = nearest = min(max(trees.origin[v], low[v]), high[v])
        if q is not None:
            prices[v] = branching.keys[v] = 0
            spare -= trees.costs[nearest + v]
        for_left = 0.0
        for_right = 0.0
        least = np.inf
        at_nearest = 0.0
        for cut in range(low[v], high[v]):
            for_right += regrets[cut, 1]
        if for_right == 0 and nearest == low[v]:
            continue
        for p in range(low[v], high[v] + 1):
            regret = for_left + for_right
            if regret < least - _LEAST_REGRET / 2 or (
                regret < least + _LEAST_REGRET / 2 and p <= nearest
            ):
                least = regret
                wished[v] = p
            if p == nearest:
                at_nearest = regret
            if p == high[v]:
                break
            for_left += regrets[p, 0]
            # The attacker's budget is one more party, which wants the row where it is.
            left = for_left
            right = for_right
            if q is not None:
                price = total * abs(trees.costs[p + v + (p >= nearest)] - trees.costs[nearest + v])
                left += price * (p >= nearest)
                right += price * (p < nearest)
            if regrets[p, 0] + regrets[p, 1] > 0 and left * right > most:
                chosen = p
                most = left * right
                is_left = 1 * (for_left > for_right)
            for_right = max(0.0, for_right - regrets[p, 1])
        if q is not None:
            prices[v] = trees.costs[wished[v] + v] - trees.costs[nearest + v]
            branching.keys[v] = prices[v] / (at_nearest - least + _LEAST_REGRET)
    if q is None:
        copy_position(position, wished, len(trees.origin))
        return chosen, is_left
    # The wishes that are cheapest for their gain come first.
    _sort_by(branching.keys, branching.order, len(trees.origin))
    for i in range(len(trees.origin)):
        v = branching.order[i]
        if prices[v] <= max(spare, 0):
            position[v] = wished[v]
            spare = spare - prices[v]
    return chosen, is_left


@subroutine_in_place
def _sort_by(keys: Array, order: Array, n: int) -> None:
    """Fill `order` with the first `n` positions, by rising key.

    It uses Shell's sort, since numpy's takes seconds to compile.
    """
    for v in range(n):
        order[v] = v
    gap = n
    while gap > 1:
        gap = gap // 3 + 1
        for i in range(gap, n):
            while i >= gap and keys[order[i - gap]] > keys[order[i]]:
                order[i - gap], order[i], i = order[i], order[i - gap], i - gap


@subroutine_in_place
def _place(
    trees: Pruned,
    places: Array,
    position: Array,
    cut_features: Array,
    cut_thresholds: Array,
    options: OptionSplits,
    box: Box,
    q: float | None,
    point: Array,
    picks: Array,
) -> None:
    """Set `point` and `picks` to lie in the cells at this position.

    A feature goes to the middle of its cell under L∞, and otherwise just inside.
    """
    for f in range(len(point)):
        point[f] = box.centre[f]
    for g in range(len(picks)):
        picks[g] = 0
    first_option = len(cut_features) + len(box.centre)
    for v in range(len(trees.origin)):
        first = trees.starts[v]
        p = position[v]
        is_missing_variable = places[first] >= len(cut_features)
        if places[first] >= first_option:
            if p > first:
                cut = places[p - 1] - first_option
                picks[options.columns[cut]] = cut - options.first_cut[options.columns[cut]] + 1
        elif is_missing_variable:
            f = places[first] - len(cut_features)
            if p > first:
                point[f] = 0
            elif point[f] == 0:
                # A stored 0 would be dropped, so it goes a little to the side.
                point[f] = 1e-9 * (box.high[f] if box.high[f] > 0 else box.low[f])
        elif p != trees.origin[v]:
            f = cut_features[places[first]]
            low = cut_thresholds[places[p - 1]] if p > first else box.low[f]
            high = cut_thresholds[places[p]] if p < trees.starts[v + 1] else box.high[f]
            step = (
                (high - low) / 2
                if q is None
                else min((high - low) / 2, 1e-9 * box.units[f] + 2 * box.errors[f])
            )
            point[f] = (
                max(low + step, np.nextafter(low, np.inf)) if p > trees.origin[v] else high - step
            )
