"""What fitted trees show of their training rows: their leaves' sizes and their thresholds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import binom, gamma, poisson

from riskbound.inputs import Array, Rows, take, to_float
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.families.trees.nodes import Nodes

_LEVEL = 1e-7
# A regressor's intervals lose much to a few training rows, so its leaves are judged more sharply.
_LEVEL_OF_REGRESSOR = 1e-4
_MOST_TREES = 60
_MOST_STEPS = 1_500_000
_MOST_CELLS = 50_000_000
_FEWEST_ROWS = 30
# Thresholds and values agree to within float32, in which most libraries hold one or the other.
_PRECISION = 4 * float(np.finfo(np.float32).eps)
# So many values on either side of a threshold show how densely the column's values lie there.
_WINDOW = 10


class _Splits(NamedTuple):
    """For some splits: the column, the threshold, and the nearest values below and above it."""

    columns: Array
    thresholds: Array
    below: Array
    above: Array


def trace_in_trees(trees: Trees, X: Rows, is_regressor: bool = False) -> str | None:
    """Say how the trees fit these rows more exactly than they could fit rows they never saw."""
    if X.shape[0] < _FEWEST_ROWS or not len(trees.columns):
        return None
    values = trees.used(to_float(take(X, slice(_MOST_CELLS // len(trees.columns)))))
    nodes = trees.nodes
    roots = nodes.roots[: int(np.clip(_MOST_STEPS // (10 * len(values)), 1, _MOST_TREES))]
    walks = [_walk(nodes, root, values) for root in roots]
    leaves = [leaf for leaf, _ in walks]
    level = _LEVEL_OF_REGRESSOR if is_regressor else _LEVEL
    if trees.leaf_sizes is not None and _chance_of_sizes(trees, roots, leaves) < level:
        return "its leaves record how many rows reached them, and these rows match"

    ordered = np.sort(values, axis=0)
    in_table = _nearest_in_table(trees, ordered)
    in_nodes = _Splits(*map(np.concatenate, zip(*(splits for _, splits in walks), strict=True)))
    if _chance_of_values(in_table, ordered) < _LEVEL:
        return "its thresholds are values of these rows"
    if min(_chance_of_midpoints(nearest, ordered) for nearest in (in_table, in_nodes)) < _LEVEL:
        return "its thresholds lie just midway between values of these rows"
    return None


def _walk(nodes: Nodes, root: int, values: Array) -> tuple[Array, _Splits]:
    """Give each row's leaf in one tree, and the values that come nearest to each split's."""
    end = np.append(nodes.roots, len(nodes.feature))[np.searchsorted(nodes.roots, root) + 1]
    below = np.full(end - root, -np.inf)
    above = np.full(end - root, np.inf)
    at = np.full(len(values), root)
    rows = np.arange(len(values))
    while len(rows := rows[nodes.feature[at[rows]] >= 0]):
        node = at[rows]
        cells = values[rows, nodes.feature[node]]
        thresholds = nodes.threshold[node]
        is_left = cells <= thresholds
        is_right = cells > thresholds
        np.maximum.at(below, node[is_left] - root, cells[is_left])
        np.minimum.at(above, node[is_right] - root, cells[is_right])
        for split in np.unique(node[np.isnan(thresholds)]):
            listed = nodes.categories[
                nodes.category_starts[split] : nodes.category_starts[split + 1]
            ]
            is_left[node == split] = np.isin(np.floor(cells[node == split]), listed)
        is_left = np.where(np.isnan(cells), nodes.gap_left[node], is_left)
        at[rows] = np.where(is_left, nodes.left[node], nodes.right[node])
    splits = _Splits(nodes.feature[root:end], nodes.threshold[root:end], below, above)
    return nodes.left[at], splits


def _chance_of_sizes(trees: Trees, roots: Array, leaves: list[Array]) -> float:
    """Give the chance that new rows would fill the leaves as nearly as the training rows did.

    By Pearson's statistic, new rows scatter by at least 1 for each degree of freedom, and by more
    as the recorded sizes have noise of their own. Rows in common take from both.
    """
    assert trees.leaf_sizes is not None
    first_leaves = np.append(0, np.cumsum(trees.nodes.feature < 0))
    ends = first_leaves[np.append(trees.nodes.roots, len(trees.nodes.feature))]
    ratios = []
    freedoms = []
    distinct = set()
    for start, end, reached in zip(ends, ends[1:], leaves, strict=False):
        recorded = trees.leaf_sizes[start:end]
        counts = np.bincount(reached - start, minlength=end - start)
        is_used = recorded + counts > 0
        # A stratified split ties up one degree of freedom for each class.
        freedom = is_used.sum() - len(trees.classes_)
        if np.isnan(recorded).any() or freedom < 1:
            continue
        recorded = recorded[is_used]
        counts = counts[is_used]
        n_old = recorded.sum()
        n_new = counts.sum()
        expected = recorded * n_new / n_old
        statistic = np.sum((counts - expected) ** 2 / np.maximum(expected, 0.5 * n_new / n_old))
        ratios.append(statistic / (1 + 0.5 * n_new / n_old) / freedom)
        freedoms.append(min(freedom, np.minimum(expected, 1).sum()))
        distinct.add(recorded.tobytes())
    if not ratios:
        return 1.0
    # With thousands of leaves, the least flaw in that reckoning would count, so it gets leeway.
    ratio = np.average(ratios, weights=freedoms) / 0.9
    # Trees are alike, so many of them are worth just a few independent ones.
    shape = np.mean(freedoms) * min(np.sqrt(len(distinct)), 4) / 2
    return float(gamma.cdf(ratio * shape, shape))


def _nearest_in_table(trees: Trees, ordered: Array) -> _Splits:
    """Pair each distinct threshold with the nearest values in its whole column."""
    _, columns, thresholds = trees.cuts
    below = np.full(len(columns), -np.inf)
    above = np.full(len(columns), np.inf)
    for is_on_column, known in _by_column(columns, ordered):
        padded = np.r_[-np.inf, known, np.inf]
        places = np.searchsorted(known, thresholds[is_on_column], side="right")
        below[is_on_column] = padded[places]
        above[is_on_column] = padded[places + 1]
    return _Splits(columns, thresholds, below, above)


def _chance_of_values(splits: _Splits, ordered: Array) -> float:
    """Give the chance that new rows would hold so many of the thresholds, as XGBoost's do.

    A training value recurs in new rows about as often as their own values near it recur.
    """
    margin = _PRECISION * np.abs(splits.thresholds)
    is_hit = (
        np.minimum(splits.above - splits.thresholds, splits.thresholds - splits.below) <= margin
    )
    chances = np.ones(len(is_hit))
    for is_on_column, known in _by_column(splits.columns, ordered):
        is_tied = np.diff(known) <= 2 * _PRECISION * np.abs(known[1:])
        n_repeating = np.append(0, np.cumsum(np.append(is_tied, False) | np.append(False, is_tied)))
        places = np.searchsorted(known, splits.thresholds[is_on_column])
        low, high = (np.clip(places + offset, 0, len(known)) for offset in (-_WINDOW, _WINDOW))
        before = (n_repeating[places] - n_repeating[low] + 0.25) / (places - low + 0.25)
        after = (n_repeating[high] - n_repeating[places] + 0.25) / (high - places + 0.25)
        chances[is_on_column] = np.maximum(before, after)
    # A threshold at 0 is common by nature, however rare the values near it are.
    is_telling = (chances < 1) & (np.abs(splits.thresholds) > 1e-30)
    if not is_telling.any():
        return 1.0
    # With some leeway, as the chances are estimates.
    chance = 1 - 0.9 * (1 - chances[is_telling].mean())
    chance = min(chance, 1.5 * chances[is_telling].mean())
    return float(binom.sf(is_hit[is_telling].sum() - 1, is_telling.sum(), chance))


def _chance_of_midpoints(splits: _Splits, ordered: Array) -> float:
    """Give the chance that so many thresholds would lie midway between two values of new rows.

    That happens about once in as many steps of the column as lie between the two values.
    """
    is_closed = np.isfinite(splits.below + splits.above + splits.thresholds)
    distinct = np.unique(np.column_stack(splits)[is_closed], axis=0)
    columns, thresholds, below, above = distinct.T
    margin = _PRECISION * np.maximum(np.abs(below), np.abs(above))
    steps = np.zeros(len(columns))
    for is_on_column, known in _by_column(columns.astype(int), ordered):
        values, counts = np.unique(known, return_counts=True)
        # Values that repeat may lie on a coarser grid, as round amounts do.
        is_heaped = np.isin(below[is_on_column], values[counts > 1])
        is_heaped |= np.isin(above[is_on_column], values[counts > 1])
        steps[is_on_column] = np.where(is_heaped, np.inf, np.diff(values).min(initial=np.inf))
    chances = 3 * np.maximum(steps, 4 * margin) / (above - below)
    is_hit = np.abs((below + above) / 2 - thresholds) <= margin
    is_telling = chances < 0.3
    return float(poisson.sf(is_hit[is_telling].sum() - 1, chances[is_telling].sum() + 0.1))


def _by_column(columns: Array, ordered: Array) -> Iterator[tuple[Array, Array]]:
    """Yield, for each column that is split on, a mask of its splits and its sorted values."""
    for column in np.unique(columns):
        values = ordered[:, column]
        yield columns == column, values[~np.isnan(values)]
