"""Rows that reach each split of a model's trees, and lie at it or one float to either side."""

from collections.abc import Iterator, Sequence

import numpy as np

from riskbound.inputs import Array
from riskbound.preprocessing.affine import FixedScaler, Scaler, Selection
from riskbound.preprocessing.columns import Imputer, SideBySide
from riskbound.preprocessing.step import Step
from riskbound.preprocessing.table_coder import CategoryNumberer, TableCoder
from riskbound.verification.families.ensembles import Predicted
from riskbound.verification.families.regression import Regression
from riskbound.verification.families.thresholded import RuleOnScores
from riskbound.verification.families.trees.leaf_sums import LeafSums
from riskbound.verification.families.trees.nodes import Nodes
from riskbound.verification.model import Family, VerifiableModel

Steps = Sequence[Step | SideBySide]
# The values to write into a row, by the position of their raw column.
Cells = dict[int, float]

_LARGEST = np.finfo(float).max
# It stands for the raw column of an indicator, which no number moves.
_NO_COLUMN = -1


def innermost(core: Family) -> Family:
    """Look through a threshold, sets or a regression, to the family that gives the scores."""
    if isinstance(core, Predicted):
        return innermost(core.regression)
    return innermost(core.scorer) if isinstance(core, RuleOnScores | Regression) else core


def cells_at_splits(model: VerifiableModel, earlier: Steps = ()) -> Iterator[Cells]:
    """Yield the cells of three rows for each distinct split, in the raw columns' units."""
    steps = (*earlier, *model.steps)
    core = innermost(model.core)
    if isinstance(core, LeafSums):
        yield from _cells_in_trees(core, steps)
    for part in core.parts:
        yield from cells_at_splits(part, steps)


def _cells_in_trees(trees: LeafSums, steps: Steps) -> Iterator[Cells]:
    nodes = trees.nodes
    splits = np.flatnonzero(nodes.feature >= 0)
    columns = np.full(len(nodes.feature), _NO_COLUMN)
    edges = np.full(len(nodes.feature), np.nan)
    features = trees.columns[nodes.feature[splits]]
    columns[splits], edges[splits] = _in_raw_units(steps, features, nodes.threshold[splits])
    parents = np.full(len(nodes.feature), -1)
    parents[nodes.left[splits]] = splits
    parents[nodes.right[splits]] = splits

    numeric = np.flatnonzero((columns != _NO_COLUMN) & (np.abs(edges) < _LARGEST))
    _, first = np.unique([columns[numeric], edges[numeric]], axis=1, return_index=True)
    for node in numeric[first].tolist():
        # The nearest ancestor asks the most of a column, so it has the last word.
        on_the_way: Cells = {}
        child = node
        while (parent := parents[child]) >= 0:
            value = _leading_to(child, parent, nodes, edges[parent])
            on_the_way.setdefault(int(columns[parent]), value)
            child = parent
        on_the_way.pop(_NO_COLUMN, None)
        edge = edges[node]
        for value in (np.nextafter(edge, -np.inf), edge, np.nextafter(edge, np.inf)):
            yield on_the_way | {int(columns[node]): value}


def _leading_to(child: int, parent: int, nodes: Nodes, edge: float) -> float:
    """Choose a raw value, a category's code or NaN, that goes from a node to this child of it."""
    is_left = nodes.left[parent] == child
    if abs(edge) < _LARGEST:
        return edge if is_left else float(np.nextafter(edge, np.inf))
    if nodes.gap_left[parent] == is_left:
        return np.nan
    listed = nodes.categories[nodes.category_starts[parent] : nodes.category_starts[parent + 1]]
    codes = np.arange(listed.max(initial=0) + 2)
    return float(codes[np.argmax(np.isin(codes, listed) == is_left)])


def _in_raw_units(steps: Steps, features: Array, thresholds: Array) -> tuple[Array, Array]:
    """Trace splits back to their raw columns, and to the largest values there that go left."""
    for step in reversed(steps):
        sources = None
        match step:
            case Scaler() | FixedScaler():
                thresholds = _before_scaling(step, features, thresholds)
            case Selection():
                sources = step.positions
            case Imputer():
                sources = np.append(step.kept, np.full(len(step.flagged), _NO_COLUMN))
            case TableCoder() if not isinstance(step, CategoryNumberer):
                sources = np.append(step.numeric, np.full(step.n_indicators, _NO_COLUMN))
        if sources is not None:
            features = np.where(features == _NO_COLUMN, _NO_COLUMN, sources[features]).astype(int)
    return features, thresholds


@np.errstate(over="ignore", invalid="ignore")
def _before_scaling(step: Scaler | FixedScaler, features: Array, thresholds: Array) -> Array:
    """Find the largest doubles that are at most the thresholds once scaled, by bisection."""
    scaler = step if isinstance(step, Scaler) else Scaler(step.centre, step.scale)
    constants = scaler.centre, scaler.scale, scaler.factor, scaler.shift
    of_splits = Scaler(*(np.asarray(c)[features] if np.ndim(c) else c for c in constants))
    # These integers number the finite doubles in their order.
    high = np.full(len(features), _LARGEST).view(np.int64)
    low = -high
    for _ in range(64):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        goes_left = of_splits.transform(_double(middle)[None])[0] <= thresholds
        low = np.where(goes_left, middle, low)
        high = np.where(goes_left, high, middle)
    return np.where(np.abs(thresholds) < _LARGEST, _double(low), thresholds)


def _double(numbers: Array) -> Array:
    return np.asarray(np.sign(numbers) * np.abs(numbers).view(float))
