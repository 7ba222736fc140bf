"""Check trees that were read against the library that made them, on both sides of thresholds."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

import numpy as np

from riskbound.inputs import Array, Estimator
from riskbound.preprocessing.step import UnverifiableError
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.families.trees.nodes import Nodes
from riskbound.wrappers import is_regressor

_MOST_SPLITS = 200
_MOST_CELLS = 2_000_000
_LARGEST = 1e30
_is_probing = ContextVar("is_probing", default=True)


@contextmanager
def unprobed() -> Iterator[None]:
    """Skip the comparison of trees with their library in this block, which must prove nothing."""
    token = _is_probing.set(False)
    try:
        yield
    finally:
        _is_probing.reset(token)


def is_probing() -> bool:
    """Tell whether trees that are read now are compared with their library."""
    return _is_probing.get()


def checked(
    trees: Trees,
    model: Estimator,
    scores_of: Callable[[Array], Array],
    *,
    takes_gaps: bool = True,
    decode: Callable[[Array], Array] = np.asarray,
) -> Trees:
    """Return the trees if they score as the model does at its thresholds, unless `unprobed`.

    `scores_of` gives the library's scores for rows, which `decode` makes from our features. For a
    regressor those are its raw outputs, before any link.
    """
    trees = replace(trees, library_scores=scores_of)
    if not is_probing():
        return trees
    X = _probes(trees, takes_gaps)
    is_off = not is_regressor(model) and _names_other_classes(trees, X, model, decode(X))
    if is_off or not trees.matches_library(X, lambda: decode(X)):
        raise UnverifiableError(
            f"The trees of this {type(model).__name__} cannot be read exactly: at a threshold, "
            "they give other scores than the model does."
        )
    return trees


def _names_other_classes(trees: Trees, X: Array, model: Estimator, given: Array) -> bool:
    """Tell whether the trees on X and the model on the same rows differ, other than at a tie."""
    with warnings.catch_warnings(action="ignore"):
        predictions = np.ravel(model.predict(given))
    ranked = np.sort(trees.scores(X), axis=1)
    is_clear = ranked[:, -1] - ranked[:, -2:][:, 0] > trees.tolerance
    return bool(np.any(is_clear & (predictions != trees.predict(X))))


def _probes(trees: Trees, takes_gaps: bool) -> Array:
    """Make rows that reach some splits, with the split's feature just on either side or missing."""
    nodes = trees.nodes
    rng = np.random.default_rng(0)
    splits = np.flatnonzero(nodes.feature >= 0)
    parents = np.full(len(nodes.feature), -1)
    parents[nodes.left[splits]] = parents[nodes.right[splits]] = splits
    count = min(len(splits), _MOST_SPLITS, _MOST_CELLS // (3 * trees.n_features) + 1)
    X = np.zeros((count + 1, 3, trees.n_features))
    for rows, split in zip(X, rng.choice(splits, count, replace=False).tolist(), strict=False):
        path = [split]
        while parents[path[-1]] >= 0:
            path.append(parents[path[-1]])
        for parent, child in reversed(list(zip(path[1:], path, strict=False))):
            side = int(child == nodes.right[parent])
            rows[:, trees.columns[nodes.feature[parent]]] = _sides(nodes, parent)[side]
        last = np.nan if takes_gaps else 0
        rows[:, trees.columns[nodes.feature[split]]] = *_sides(nodes, split), last
    return np.clip(X.reshape(-1, trees.n_features), -_LARGEST, _LARGEST)


def _sides(nodes: Nodes, node: int) -> tuple[float, float]:
    """Give a value that just goes left at this node, and one that just goes right."""
    if not np.isnan(threshold := nodes.threshold[node]):
        return threshold, math.nextafter(threshold, math.inf)
    listed = nodes.categories[nodes.category_starts[node] : nodes.category_starts[node + 1]]
    return listed.max(initial=0), np.setdiff1d(np.arange(len(listed) + 1), listed)[0]
