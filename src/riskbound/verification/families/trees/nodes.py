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
def add_leaves(nodes: Nodes, values: Array, outputs: Array, X: Array, scores: Array) -> None:
    """Add the leaf that each row reaches in each tree to the row's `scores`.

    It goes tree by tree, which keeps each in the cache.
    """
    for tree in range(len(nodes.roots)):
        for row in range(len(X)):
            node = np.int32(nodes.roots[tree])
            while nodes.feature[node] >= 0:
                value = X[row, nodes.feature[node]]
                threshold = nodes.threshold[node]
                is_left = value <= threshold
                if not (is_left or value > threshold):
                    is_left = goes_left(nodes, node, value)
                node = nodes.left[node] if is_left else nodes.right[node]
            for k in range(values.shape[1]):
                scores[row, outputs[tree] + k] += values[nodes.left[node], k]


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
    stack: Array,
    least: Array,
) -> None:
    """Add each tree's worst leaf in each row's box to the row's margin over each class.

    Where leaves have one value, it also adds each tree's highest leaf in the box to `highest`.
    It works in a `stack` with room for all nodes, and in `least`, which is as wide as a leaf.
    """
    width = values.shape[1]
    most = -np.inf
    for tree in range(len(nodes.roots)):
        for row in range(len(low)):
            stack[0] = nodes.roots[tree]
            n_open = 1
            most = -np.inf
            for k in range(width):
                least[k] = np.inf
            while n_open:
                n_open -= 1
                node = stack[n_open]
                while nodes.feature[node] >= 0:
                    f = nodes.feature[node]
                    threshold = nodes.threshold[node]
                    left = low[row, f] <= threshold
                    right = high[row, f] > threshold
                    if not (left or right):
                        left = goes_left(nodes, node, low[row, f])
                        right = not left
                    if may_vanish[row, f]:
                        left |= nodes.gap_left[node]
                        right |= not nodes.gap_left[node]
                    left |= by_options[node] & LEFT > 0
                    right |= by_options[node] & RIGHT > 0
                    if left and right:
                        stack[n_open] = nodes.right[node]
                        n_open += 1
                    node = nodes.left[node] if left else nodes.right[node]
                leaf = nodes.left[node]
                if width == 1:
                    least[0] = min(least[0], values[leaf, 0] - doubts[leaf])
                    most = max(most, values[leaf, 0] + doubts[leaf])
                else:
                    for k in range(width):
                        least[k] = min(
                            least[k], values[leaf, true_class] - values[leaf, k] - doubts[leaf]
                        )
            highest[row] += most
            if width > 1 or outputs[tree] == true_class:
                for k in range(margins.shape[1]):
                    margins[row, k] += least[k if width > 1 else 0]
            else:
                margins[row, outputs[tree]] -= most
