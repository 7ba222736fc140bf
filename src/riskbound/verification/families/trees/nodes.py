"""Trees as flat arrays, and the compiled walks down them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from riskbound.inputs import Array
from riskbound.solvers.compiling import compiled_in_place, subroutine_in_place

# The sides of a split, as bits.
LEFT = 1
RIGHT = 2
BOTH = 3
# So many rows go down each tree together. Their features then stay in the processor's cache.
ROWS_TOGETHER = 64

# numba compiles a subroutine anew for each type of its arguments, so some calls cast them to one.
Index = int | np.integer[Any]


class Tree(NamedTuple):
    """One tree, with its root first. A leaf has feature -1, and a row of `values`.

    A number goes left if it is at most the threshold, as doubles. At a node in `categories`, it
    goes left if it is listed.
    """

    feature: Array
    threshold: Array
    left: Array
    right: Array
    gap_left: Array
    values: Array
    categories: Mapping[int, Array] | None = None
    # How many training rows reached each node, where the library records that.
    sizes: Array | None = None


class Nodes(NamedTuple):
    """The nodes of all trees. `left` is a leaf's number, and a categorical threshold is NaN.

    Node i lists `categories[category_starts[i] : category_starts[i + 1]]`.
    """

    feature: Array
    threshold: Array
    left: Array
    right: Array
    gap_left: Array
    category_starts: Array
    categories: Array
    roots: Array

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> tuple["Nodes", Array]:
        """Join the trees' nodes into flat arrays, and give the leaves' values with them."""
        sizes = [len(tree.feature) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        feature, threshold, left, right, gap_left = (
            np.concatenate([tree[part] for tree in trees]).astype(kind)
            for part, kind in enumerate((np.int32, float, np.int32, np.int32, bool))
        )
        is_leaf = feature < 0
        offsets = np.repeat(roots, sizes).astype(np.int32)
        left, right = left + offsets, right + offsets
        feature[is_leaf] = -1
        left[is_leaf] = np.arange(is_leaf.sum())
        counts = np.zeros(len(feature) + 1, dtype=np.int32)
        listed = [np.zeros(0)]
        for root, tree in zip(roots, trees, strict=True):
            for node, codes in sorted((tree.categories or {}).items()):
                threshold[root + node] = np.nan
                counts[root + node + 1] = len(codes)
                listed.append(np.sort(codes))
        starts = np.cumsum(counts, dtype=np.int32)
        categories = np.concatenate(listed)
        values = np.concatenate([tree.values[tree.feature < 0] for tree in trees], dtype=float)
        return cls(feature, threshold, left, right, gap_left, starts, categories, roots), values

    def require_trees(self) -> None:
        """Refuse nodes that do not form trees, since a walk would outgrow the room that it has."""
        splits = np.flatnonzero(self.feature >= 0)
        children = np.stack([self.left[splits], self.right[splits]])
        ends = np.append(self.roots, len(self.feature))
        tree = np.searchsorted(self.roots, splits, side="right") - 1
        is_inside = (ends[tree] < children) & (children < ends[tree + 1])
        if not is_inside.all() or np.any(np.bincount(children.ravel()) > 1):
            raise ValueError("The model is damaged: its nodes do not form trees.")

    def empty_queue(self) -> Array:
        """Allocate a queue of pairs of a row and a node, for the rows that walk one tree together.

        As they take turns, no step waits for the last, and no branch depends on a row's side. Its
        numbers are unsigned, like the casts in the walks, which spares tests for negative indices.
        """
        largest_tree = np.diff(self.roots, append=len(self.feature)).max(initial=0)
        return np.empty((ROWS_TOGETHER * int(largest_tree) + 1, 2), np.uint32)


def after_float32(threshold: Array, is_strict: bool = False) -> Array:
    """Find the largest doubles that are at most each threshold once cast to float32.

    If `is_strict`, they must be below it.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        below = threshold.astype(np.float32)
        is_above = below >= threshold if is_strict else below > threshold
        below = np.where(is_above, np.nextafter(below, np.float32(-np.inf)), below)
        middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
        largest = np.where(
            middle.astype(np.float32) <= below, middle, np.nextafter(middle, -np.inf)
        )
    return np.where(np.isfinite(threshold), largest, threshold)


@subroutine_in_place
def goes_left(nodes: Nodes, node: Index, value: float) -> bool:
    """Tell whether a number, a category's code or a missing value goes left at this node."""
    if np.isnan(value):
        return bool(nodes.gap_left[node])
    if not np.isnan(nodes.threshold[node]):
        return bool(value <= nodes.threshold[node])
    for place in range(nodes.category_starts[node], nodes.category_starts[node + 1]):
        if nodes.categories[place] == np.floor(value):
            return True
    return False


@compiled_in_place
def add_leaves(
    nodes: Nodes, values: Array, outputs: Array, X: Array, scores: Array, queue: Array
) -> None:
    """Add the leaf that each row reaches in each tree to the row's `scores`."""
    for first in range(0, len(X), ROWS_TOGETHER):
        n_rows = min(ROWS_TOGETHER, len(X) - first)
        for tree in range(len(nodes.roots)):
            _fill_queue(queue, first, n_rows, nodes.roots[tree])
            start = 0
            stop = n_rows
            while start < stop:
                row = queue[np.uint64(start), 0]
                node = queue[np.uint64(start), 1]
                start += 1
                if nodes.feature[node] < 0:
                    for k in range(values.shape[1]):
                        scores[row, outputs[tree] + k] += values[nodes.left[node], k]
                    continue
                value = X[row, np.uint32(nodes.feature[node])]
                threshold = nodes.threshold[node]
                is_left = value <= threshold
                if np.isnan(value) | np.isnan(threshold):
                    is_left = goes_left(nodes, np.int32(node), value)
                queue[np.uint64(stop), 0] = row
                queue[np.uint64(stop), 1] = is_left * nodes.left[node] + (
                    (not is_left) * nodes.right[node]
                )
                stop += 1


@subroutine_in_place
def _fill_queue(queue: Array, first: int, n_rows: int, root: int) -> None:
    """Put so many rows, from the `first` on, at a tree's root."""
    for i in range(n_rows):
        queue[i, 0] = first + i
        queue[i, 1] = root


@compiled_in_place
def least_margins(
    nodes: Nodes,
    values: Array,
    doubts: Array,
    outputs: Array,
    true_class: int,
    low: Array,
    high: Array,
    may_vanish: Array,
    by_options: Array,
    margins: Array,
    highest: Array,
    queue: Array,
    least: Array,
) -> None:
    """Add each tree's worst leaf in each row's box to the row's margin over each class.

    Where leaves have one value, it also adds each tree's highest leaf in the box to `highest`.
    It works in `least`, which has a row for each of those that go together. That holds a margin for
    each value of a leaf, and last the negative of the highest leaf.
    """
    width = values.shape[1]
    for first in range(0, len(low), ROWS_TOGETHER):
        n_rows = min(ROWS_TOGETHER, len(low) - first)
        for tree in range(len(nodes.roots)):
            _fill_queue(queue, first, n_rows, nodes.roots[tree])
            for i in range(n_rows):
                for k in range(width + 1):
                    least[i, k] = np.inf
            start = 0
            stop = n_rows
            while start < stop:
                row = queue[np.uint64(start), 0]
                node = queue[np.uint64(start), 1]
                start += 1
                if nodes.feature[node] < 0:
                    i = row - first
                    leaf = nodes.left[node]
                    if width == 1:
                        least[i, 0] = min(least[i, 0], values[leaf, 0] - doubts[leaf])
                        least[i, 1] = min(least[i, 1], -(values[leaf, 0] + doubts[leaf]))
                        continue
                    for k in range(width):
                        margin = values[leaf, true_class] - values[leaf, k] - doubts[leaf]
                        least[i, k] = min(least[i, k], margin)
                    continue
                f = np.uint32(nodes.feature[node])
                left = low[row, f] <= nodes.threshold[node]
                right = high[row, f] > nodes.threshold[node]
                if not (left | right):
                    left = goes_left(nodes, np.int32(node), low[row, f])
                    right = not left
                if may_vanish[row, f]:
                    left |= nodes.gap_left[node]
                    right |= not nodes.gap_left[node]
                # Both children are written, and each stays only if it is reached.
                queue[np.uint64(stop), 0] = row
                queue[np.uint64(stop), 1] = nodes.left[node]
                stop += left | (by_options[node] & LEFT > 0)
                queue[np.uint64(stop), 0] = row
                queue[np.uint64(stop), 1] = nodes.right[node]
                stop += right | (by_options[node] & RIGHT > 0)
            for i in range(n_rows):
                most = -least[i, width]
                highest[first + i] += most
                if width > 1 or outputs[tree] == true_class:
                    for k in range(margins.shape[1]):
                        margins[first + i, k] += least[i, k if width > 1 else 0]
                else:
                    margins[first + i, outputs[tree]] -= most
