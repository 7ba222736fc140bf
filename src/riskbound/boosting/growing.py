"""The compiled steps that grow one tree, and that walk each row down it to its worst leaf."""

from typing import NamedTuple

import numpy as np

from riskbound.boosting.binning import GAP
from riskbound.boosting.splitting import (
    BIN,
    FEATURE,
    GAIN,
    MISSING_GO_LEFT,
    RIGHT_IS_HIGHER,
    fill_histograms,
    gain_by_chance,
    rank_categories,
    scan_feature,
)
from riskbound.inputs import Array
from riskbound.solvers.compiling import compiled_in_place, subroutine_in_place

# The sides of a split that a row can reach, as bits.
LEFT = 1
RIGHT = 2
BOTH = 3
# A row goes no further down a branch once so little of its weight is left there.
_LEAST_SHARE = 0.06


class Growth(NamedTuple):
    """A tree's nodes, as arrays that compiled code fills in. A leaf has feature -1.

    A node's children are `left` and the next. `sides[i, c]` has the sides of node i that a row with
    code c can reach, and `sums[i]` the gradients and hessians of the rows that it was grown on.
    """

    feature: Array
    bin: Array
    left: Array
    sides: Array
    sums: Array

    @classmethod
    def empty(cls, n_rows: int, depth: int) -> "Growth":
        """Allocate the nodes for a tree of this depth on so many rows."""
        size = min(2 ** (depth + 1), 4 * n_rows + 4096)
        feature, bins, left = np.zeros((3, size), np.int32)
        return cls(feature, bins, left, np.zeros((size, GAP + 1), np.uint8), np.empty((size, 2)))

    def first(self, n_nodes: int) -> "Growth":
        """Keep the nodes that were used."""
        return Growth(*(part[:n_nodes] for part in self))


class Workspace(NamedTuple):
    """The memory that growing a tree needs. It is handed in, as allocating is slow to compile.

    Each node that is still to be split owns a span of entries: a row in `rows`, and in `slopes` its
    gradient, its hessian, and the share of its weight that has come so far. `pending` lists those
    nodes, each with its span and its depth.
    """

    rows: Array
    slopes: Array
    pending: Array
    features: Array
    histograms: Array
    sums: Array
    ranks: Array
    best: Array

    @classmethod
    def of(
        cls, rows: Array, gradients: Array, hessians: Array, depth: int, n_codes: Array, drawn: int
    ) -> "Workspace":
        """Allocate the memory to draw `drawn` features a node, and give the root these rows."""
        n_entries = len(rows) * (depth + 1) + 1
        space = cls(
            np.empty(n_entries, np.int32),
            np.empty((n_entries, 3)),
            np.empty((depth + 2, 4), np.int64),
            np.arange(len(n_codes)),
            # An odd number of slots keeps the histograms from competing for one line of the cache.
            np.empty((drawn, 4 * (int(n_codes.max(initial=0)) + 1 | 1))),
            np.empty(2 * (GAP + 1)),
            np.empty((GAP + 1, 2), np.uint8),
            np.empty(5),
        )
        space.rows[: len(rows)] = rows
        for column, values in enumerate((gradients, hessians, 1.0)):
            space.slopes[: len(rows), column] = values
        space.pending[0] = 0, 0, len(rows), 0
        return space


@compiled_in_place
def grow(
    tree: Growth,
    space: Workspace,
    codes: Array,
    ends: Array,
    n_codes: Array,
    n_bins: Array,
    is_categorical: Array,
    moves: Array,
    blanks: Array,
    max_depth: int,
    penalty: float,
    least_hessian: float,
    better_side_share: float,
    seed: int,
) -> int:
    """Grow a tree depth first from the root in `space`, and return its number of nodes.

    `blanks[f]` says whether negative rows, and positive ones, can make feature f missing. A row
    that straddles a split goes to its worse side, and with `better_side_share` of its weight to the
    other too.
    """
    rows, slopes, pending, features, histograms, sums, ranks, best = space
    n_nodes = 1
    n_pending = 1
    while n_pending:
        n_pending -= 1
        node = pending[n_pending, 0]
        start = pending[n_pending, 1]
        stop = pending[n_pending, 2]
        depth = pending[n_pending, 3]
        gradient = 0.0
        hessian = 0.0
        for i in range(start, stop):
            gradient += slopes[i, 0]
            hessian += slopes[i, 1]
        tree.sums[node, 0] = gradient
        tree.sums[node, 1] = hessian
        tree.feature[node] = -1
        has_room = (depth < max_depth) & (n_nodes + 2 <= len(tree.feature))
        if not (has_room & (hessian >= 2 * least_hessian)):
            continue

        if len(histograms) < len(features):
            _draw_features(features, len(histograms), seed * 1_000_003 + node)
        fill_histograms(histograms, features, codes, rows, slopes, start, stop)
        best[GAIN] = 0
        best[FEATURE] = -1
        sides = tree.sides[node]
        for place in range(len(histograms)):
            f = features[place]
            histogram = histograms[place]
            reach = ends[f]
            handicap = 0.0
            if is_categorical[f]:
                rank_categories(histogram, n_codes[f], sums, ranks)
                reach = ranks
                handicap = gain_by_chance(histogram, n_codes[f], penalty)
            if scan_feature(
                histogram,
                reach,
                n_codes[f],
                n_bins[f],
                blanks[f],
                moves[f],
                handicap,
                penalty,
                least_hessian,
                sums,
                best,
            ):
                best[FEATURE] = f
                for code in range(n_codes[f]):
                    may_go_left = reach[code, 0] <= best[BIN]
                    sides[code] = LEFT * may_go_left + RIGHT * (reach[code, 1] > best[BIN])
        if best[FEATURE] < 0:
            continue

        f = int(best[FEATURE])
        sides[GAP] = RIGHT - best[MISSING_GO_LEFT]
        tree.feature[node] = f
        tree.bin[node] = best[BIN]
        tree.left[node] = n_nodes
        right_is_higher = best[RIGHT_IS_HIGHER] > 0
        # Below the last split nothing can be mended, so the worse side stays the worse.
        spare = better_side_share if depth + 1 < max_depth else 0.0
        left_stop, right_stop = _hand_down(
            rows, slopes, start, stop, codes, f, sides, blanks[f], right_is_higher, spare
        )
        for is_right in range(2):
            pending[n_pending, 0] = n_nodes
            pending[n_pending, 1] = stop if is_right else start
            pending[n_pending, 2] = right_stop if is_right else left_stop
            pending[n_pending, 3] = depth + 1
            n_pending += 1
            n_nodes += 1
    return n_nodes


@subroutine_in_place
def _draw_features(features: Array, n_drawn: int, seed: int) -> None:
    """Move `n_drawn` features, drawn at random, to the front."""
    state = np.uint64(seed)
    for place in range(n_drawn):
        for _ in range(2):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            state ^= state >> np.uint64(29)
        other = place + np.int64((state >> np.uint64(33)) % np.uint64(len(features) - place))
        drawn = features[other]
        features[other] = features[place]
        features[place] = drawn


@subroutine_in_place
def _hand_down(
    rows: Array,
    slopes: Array,
    start: int,
    stop: int,
    codes: Array,
    f: int,
    sides: Array,
    blanks: Array,
    right_is_higher: bool,
    spare: float,
) -> tuple[int, int]:
    """Deal a node's entries out to its children, and return where the span of each one stops.

    The left child's span begins at `start`, and the right child's at `stop`. A row that straddles
    the split gives its better side the share `spare` of its weight.
    """
    left_stop = start
    right_stop = stop
    for i in range(start, stop):
        row = rows[i]
        gradient = slopes[i, 0]
        hessian = slopes[i, 1]
        share = slopes[i, 2]
        is_positive = gradient < 0
        reached = sides[codes[row, f]] | sides[GAP] * blanks[int(is_positive)]
        is_left_worse = is_positive == right_is_higher
        straddles = reached == BOTH
        left = spare if straddles & (not is_left_worse) else 1.0
        right = spare if straddles & is_left_worse else 1.0
        # Both are written, which is faster than a branch that cannot be foreseen.
        rows[left_stop] = row
        slopes[left_stop, 0] = left * gradient
        slopes[left_stop, 1] = left * hessian
        slopes[left_stop, 2] = left * share
        rows[right_stop] = row
        slopes[right_stop, 0] = right * gradient
        slopes[right_stop, 1] = right * hessian
        slopes[right_stop, 2] = right * share
        left_stop += (reached != RIGHT) & (left * share > _LEAST_SHARE)
        right_stop += (reached != LEFT) & (right * share > _LEAST_SHARE)
    return left_stop, right_stop


@compiled_in_place
def worst_leaves(
    tree: Growth,
    values: Array,
    codes: Array,
    blanks: Array,
    is_positive: Array,
    rows: Array,
    stack: Array,
    floors: Array,
    leaves: Array,
) -> None:
    """Write to `leaves` each row's worst: the least it can reach if positive, else the largest.

    `stack` needs room for the tree's depth, and `floors` two rows with room for its nodes.
    """
    feature, _, left, sides, _ = tree
    # The worst that lies below each node, for either kind of row, tells which branches to skip.
    for node in range(len(feature) - 1, -1, -1):
        for kind in range(2):
            if feature[node] < 0:
                floors[kind, node] = (2 * kind - 1) * values[node]
            else:
                on_left = floors[kind, left[node]]
                on_right = floors[kind, left[node] + 1]
                floors[kind, node] = on_left if on_left < on_right else on_right
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        kind = int(is_positive[row])
        least = np.inf
        stack[0] = 0
        n_open = 1
        while n_open:
            n_open -= 1
            node = stack[n_open]
            if floors[kind, node] >= least:
                continue
            while feature[np.uint64(node)] >= 0:
                at = np.uint64(node)
                f = np.uint64(feature[at])
                reached = sides[at, codes[row, f]]
                if blanks[f, np.uint64(kind)]:
                    reached |= sides[at, GAP]
                stack[np.uint64(n_open)] = left[at] + 1
                n_open += reached == BOTH
                node = left[at] + (reached == RIGHT)
            if floors[kind, node] < least:
                least = floors[kind, node]
                leaves[i] = node
