"""The compiled steps that grow one tree, a level at a time.

A row is positive if its gradient is below 0. The attacker wants it in the lower leaf, and any other
row in the higher, so a row that can reach both sides of a split goes to its worse one.
"""

from typing import NamedTuple

import numpy as np

from riskbound.boosting.binning import GAP
from riskbound.inputs import Array
from riskbound.solvers.compiling import compiled, subroutine

PENALTY = 1.0
_LEAST_HESSIAN, _LEAST_GAIN = 1e-3, 1e-9
# Gains that differ by rounding alone count as equal, so that the order of rows cannot matter.
_CLEARLY = 1 + 1e-9
# Drawn towards the mean, a rare category lands in the middle of the order.
_CATEGORY_PENALTY = 10.0
_GAIN, _FEATURE, _BIN, _RIGHT_IS_HIGHER, _GAP_LEFT = range(5)
_EITHER = -1


class Growth(NamedTuple):
    """Node i holds `rows[spans[i, 0] : spans[i, 1]]`, whose gradients and hessians are `slopes`.

    A row with code c may go left at node i if `sides[i, c]` has bit 1, and right if it has bit 2.
    `blanks[f]` says whether negative rows, and positive ones, can make feature f a gap.
    """

    rows: Array
    slopes: Array
    spans: Array
    feature: Array
    bin: Array
    left: Array
    sides: Array
    value: Array
    blanks: Array

    @classmethod
    def empty(cls, n_rows: int, depth: int, blanks: Array) -> "Growth":
        size = min(2 ** (depth + 1), 2 * n_rows + 2)
        return cls(
            np.empty(n_rows, np.int32),
            np.empty((n_rows, 2)),
            np.empty((size, 2), np.int64),
            np.empty(size, np.int32),
            np.empty(size, np.int32),
            np.empty(size, np.int32),
            np.empty((size, GAP + 1), np.uint8),
            np.empty(size),
            blanks,
        )


@compiled
def plant(tree: Growth, residuals: Array, weights: Array, least_residual: float) -> None:
    """The root gets the rows that the loss still cares for. A residual is p - y."""
    n = 0
    for row in range(len(weights)):
        size = abs(residuals[row])
        if weights[row] > 0 and size > least_residual:
            tree.rows[n] = row
            tree.slopes[n, 0] = weights[row] * residuals[row]
            tree.slopes[n, 1] = weights[row] * size * (1 - size)
            n += 1
    tree.spans[0, 0], tree.spans[0, 1] = 0, n


@compiled
def find_splits(
    tree: Growth,
    codes: Array,
    ends: Array,
    n_codes: Array,
    is_categorical: Array,
    first: int,
    seed: int,
    part: int,
    n_parts: int,
    found: Array,
) -> None:
    """For the nodes from `first`, the best split on each feature drawn, or on this part of them."""
    histogram, features = np.empty(4 * (GAP + 1)), np.empty(len(codes), np.int64)
    histogram[:] = 0
    for f in range(len(codes)):
        features[f] = f
    sums, order = np.empty(4 * (GAP + 1)), np.empty(GAP, np.int64)
    blanked = np.empty(4 * (GAP + 1))
    for node in range(first, first + len(found)):
        start, stop = tree.spans[node, 0], tree.spans[node, 1]
        state = np.uint64(seed) * np.uint64(1_000_003) + np.uint64(node)
        for place in range(found.shape[1]):
            for _ in range(2):
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                state ^= state >> np.uint64(29)
            other = place + np.int64(state >> np.uint64(33)) % (len(codes) - place)
            features[place], features[other] = features[other], features[place]
            if place % n_parts != part:
                continue
            f, i = features[place], node - first
            found[i, place, _GAIN], found[i, place, _FEATURE] = 0, f
            if stop - start < 2:
                continue
            _fill(histogram, codes, f, n_codes[f], tree.rows, tree.slopes, start, stop)
            if is_categorical[f]:
                _rank_categories(histogram, n_codes[f], order)
            n_bins = int(np.int64(ends[f, n_codes[f] - 1, 1])) + 1
            if not (tree.blanks[f, 0] or tree.blanks[f, 1]):
                moves = _sum_bins(sums, histogram, ends, f, n_codes[f], is_categorical[f], order)
                for side in range(1 + moves):
                    _scan(sums, histogram, n_bins, side, moves, np.int64(_EITHER), found, i, place)
            else:
                # With the gap in the lower leaf the positive rows go there, and else the negative.
                for positive in range(2):
                    for k in range(len(histogram)):
                        blanked[k] = histogram[k]
                    for code in range(n_codes[f] * tree.blanks[f, positive]):
                        for k in range(2 * positive, 2 * positive + 2):
                            blanked[4 * GAP + k] += blanked[4 * code + k]
                            blanked[4 * code + k] = 0
                    _sum_bins(sums, blanked, ends, f, n_codes[f], is_categorical[f], order)
                    for side in range(2):
                        gap_side = int(side == positive)
                        _scan(
                            sums, blanked, n_bins, side, np.bool_(True), gap_side, found, i, place
                        )
            if is_categorical[f]:
                found[i, place, _GAIN] -= _gain_by_chance(histogram, n_codes[f])


@subroutine
def _sum_bins(
    sums: Array,
    histogram: Array,
    ends: Array,
    f: int,
    n_codes: int,
    is_categorical: bool,
    order: Array,
) -> bool:
    """Each bin's sums if the left leaf is higher, then if the right is. Whether any row moves."""
    for k in range(4 * (np.int64(ends[f, n_codes - 1, 1]) + 1)):
        sums[k] = 0
    moves = False
    for code in range(n_codes):
        low = order[code] if is_categorical else np.int64(ends[f, code, 0])
        high = order[code] if is_categorical else np.int64(ends[f, code, 1])
        moves |= bool(low < high)
        for k in range(2):
            sums[4 * low + k] += histogram[4 * code + k]
            sums[4 * high + k] += histogram[4 * code + 2 + k]
            sums[4 * high + 2 + k] += histogram[4 * code + k]
            sums[4 * low + 2 + k] += histogram[4 * code + 2 + k]
    return moves


@subroutine
def _gain_by_chance(histogram: Array, n_codes: int) -> float:
    """Sorting k categories of noise and cutting them in two gains about 2/π for each."""
    count = 0.0
    for code in range(n_codes):
        hessian = histogram[4 * code + 1] + histogram[4 * code + 3]
        count += hessian / (hessian + PENALTY)
    return 2 / np.pi * max(0.0, count - 2)


@subroutine
def _fill(
    histogram: Array,
    codes: Array,
    f: int,
    n_codes: int,
    rows: Array,
    slopes: Array,
    start: int,
    stop: int,
) -> None:
    """For each code, the gradient and hessian of the negative rows, then those of the positive."""
    for k in range(4 * n_codes):
        histogram[k] = 0
    for k in range(4 * GAP, 4 * GAP + 4):
        histogram[k] = 0
    for i in range(np.uint64(start), np.uint64(stop)):
        place = np.uint64(4 * codes[np.uint64(f), np.uint64(rows[i])] + 2 * (slopes[i, 0] < 0))
        histogram[place] += slopes[i, 0]
        histogram[place + np.uint64(1)] += slopes[i, 1]


@subroutine
def _rank_categories(histogram: Array, n_codes: int, order: Array) -> None:
    keys = np.empty(n_codes)
    for code in range(n_codes):
        gradient = histogram[4 * code] + histogram[4 * code + 2]
        hessian = histogram[4 * code + 1] + histogram[4 * code + 3]
        keys[code] = np.rint(-1e9 * gradient / (hessian + _CATEGORY_PENALTY))
    for code in range(n_codes):
        order[code] = 0
        for other in range(n_codes):
            order[code] += (keys[other] < keys[code]) | (
                (keys[other] == keys[code]) & (other < code)
            )


@subroutine
def _scan(
    sums: Array,
    histogram: Array,
    n_bins: int,
    side: int,
    moves: bool | np.bool_,
    gap_side: int | np.int64,
    found: Array,
    i: int,
    place: int,
) -> None:
    """Keep the best cut in `found`. If the feature `moves`, only where that `side` is higher.

    A `gap_side` of 1 sends the gaps left, and one of 0 right.
    """
    gap_g = histogram[4 * GAP] + histogram[4 * GAP + 2]
    gap_h = histogram[4 * GAP + 1] + histogram[4 * GAP + 3]
    gradient, hessian, has_gaps = gap_g, gap_h, gap_g != 0 or gap_h != 0 or gap_side != _EITHER
    for b in range(n_bins):
        gradient, hessian = gradient + sums[4 * b + 2 * side], hessian + sums[4 * b + 2 * side + 1]
    unsplit, most = gradient**2 / (hessian + PENALTY), found[i, place, _GAIN]
    for gap_left in range(1 + has_gaps):
        if gap_side == 1 - gap_left:
            continue
        g, h, last_best = gap_left * gap_g, gap_left * gap_h, -1
        for b in range(n_bins):
            own_g, own_h = sums[4 * b + 2 * side], sums[4 * b + 2 * side + 1]
            if own_g == 0 and own_h == 0:
                continue
            if last_best >= 0:
                # Across empty bins, the cut goes halfway.
                found[i, place, _BIN], last_best = (last_best + b - 1) // 2, -1
            g, h = g + own_g, h + own_h
            left, right = -g / (h + PENALTY), (g - gradient) / (hessian - h + PENALTY)
            gain = right * (g - gradient) - left * g - unsplit
            if gain <= most * _CLEARLY + _LEAST_GAIN or min(h, hessian - h) < _LEAST_HESSIAN:
                continue
            if not moves or (right > left) == side:
                most, last_best = gain, b
                found[i, place, _GAIN], found[i, place, _BIN] = gain, n_bins - 1
                found[i, place, _RIGHT_IS_HIGHER] = side
                found[i, place, _GAP_LEFT] = gap_left if has_gaps else 2 * h > hessian * _CLEARLY


@compiled
def apply_splits(
    tree: Growth,
    codes: Array,
    ends: Array,
    n_codes: Array,
    is_categorical: Array,
    first: int,
    found: Array,
) -> int:
    """Split the level's nodes, or make them leaves. Returns the number of nodes that there are."""
    n_nodes = first + len(found)
    for node in range(first, first + len(found)):
        start, stop, chosen, most = tree.spans[node, 0], tree.spans[node, 1], -1, 0.0
        for place in range(found.shape[1]):
            if found[node - first, place, _GAIN] > most * _CLEARLY:
                chosen, most = place, found[node - first, place, _GAIN]
        rows, slopes = tree.rows[start:stop], tree.slopes[start:stop]
        if chosen < 0:
            tree.feature[node] = -1
            tree.value[node] = -slopes[:, 0].sum() / (slopes[:, 1].sum() + PENALTY)
            continue
        best, sides = found[node - first, chosen], tree.sides[node]
        f, b = int(best[_FEATURE]), int(best[_BIN])
        tree.feature[node], tree.bin[node], tree.left[node] = f, b, n_nodes
        for code in range(GAP):
            sides[code] = (ends[f, code, 0] <= b) + 2 * (ends[f, code, 1] > b)
        if is_categorical[f]:
            histogram, order = np.empty(4 * (GAP + 1)), np.empty(GAP, np.int64)
            order[:] = GAP
            _fill(histogram, codes, f, n_codes[f], tree.rows, tree.slopes, start, stop)
            _rank_categories(histogram, n_codes[f], order)
            for code in range(GAP):
                sides[code] = 1 + (order[code] > b)
        sides[GAP] = 2 - best[_GAP_LEFT]
        is_higher = best[_RIGHT_IS_HIGHER] > 0
        middle = start + _partition(rows, slopes, codes[f], sides, tree.blanks[f], is_higher)
        tree.spans[n_nodes, 0], tree.spans[n_nodes, 1] = start, middle
        tree.spans[n_nodes + 1, 0], tree.spans[n_nodes + 1, 1] = middle, stop
        n_nodes += 2
    return n_nodes


@subroutine
def _partition(
    rows: Array, slopes: Array, codes: Array, sides: Array, blanks: Array, right_is_higher: bool
) -> int:
    """Move the rows that go left to the front, in order, and return how many they are."""
    later_rows, later_slopes, n_left, n_right = np.empty_like(rows), np.empty_like(slopes), 0, 0
    for i in range(len(rows)):
        row, gradient, hessian, side = rows[i], slopes[i, 0], slopes[i, 1], sides[codes[rows[i]]]
        side |= sides[GAP] * blanks[int(gradient < 0)]
        is_left = (side == 1) | ((side == 3) & ((gradient < 0) == right_is_higher))
        # Both are written, which is faster than a branch that cannot be foreseen.
        rows[n_left], slopes[n_left, 0], slopes[n_left, 1] = row, gradient, hessian
        later_rows[n_right], later_slopes[n_right, 0], later_slopes[n_right, 1] = (
            row,
            gradient,
            hessian,
        )
        n_left, n_right = n_left + is_left, n_right + 1 - is_left
    for i in range(n_right):
        rows[n_left + i] = later_rows[i]
        slopes[n_left + i, 0], slopes[n_left + i, 1] = later_slopes[i, 0], later_slopes[i, 1]
    return n_left


@compiled
def worst_leaves(tree: Growth, codes: Array, is_positive: Array, rows: Array) -> Array:
    """For each row, the least leaf that it can reach if it is positive, and else the largest."""
    stack, found = np.empty(len(tree.feature), np.int32), np.empty(len(rows), np.int32)
    for i, row in enumerate(rows):
        sign, least, n_open = 1.0 if is_positive[row] else -1.0, np.inf, 1
        stack[0] = found[i] = 0
        while n_open:
            n_open -= 1
            node = stack[n_open]
            while tree.feature[node] >= 0:
                side = tree.sides[node, codes[tree.feature[node], row]]
                if tree.blanks[tree.feature[node], int(is_positive[row])]:
                    side |= tree.sides[node, GAP]
                stack[n_open] = tree.left[node] + 1
                n_open += side == 3
                node = tree.left[node] + (side == 2)
            if sign * tree.value[node] < least:
                least, found[i] = sign * tree.value[node], node
    return found


@compiled
def refit_leaves(
    tree: Growth, codes: Array, is_positive: Array, n_nodes: int, n_replies: int
) -> None:
    """Growing sent each row to one leaf, but the attacker picks from all that it can reach.

    The attacker replies to the leaves in turns, and they are fitted to the mean of all replies.
    """
    sums = np.zeros((n_nodes, 2))
    for node in range(n_nodes):
        if tree.feature[node] < 0:
            for i in range(tree.spans[node, 0], tree.spans[node, 1]):
                sums[node, 0] += tree.slopes[i, 0]
                sums[node, 1] += tree.slopes[i, 1]
    for reply in range(n_replies):
        leaves = worst_leaves(tree, codes, is_positive, tree.rows[: tree.spans[0, 1]])
        for i, node in enumerate(leaves):
            sums[node, 0] += tree.slopes[i, 0]
            sums[node, 1] += tree.slopes[i, 1]
        for node in range(n_nodes):
            tree.value[node] = -sums[node, 0] / (sums[node, 1] + (reply + 2) * PENALTY)
