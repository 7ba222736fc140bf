"""scikit-learn's trees and their ensembles.

Treelite refuses single trees, and cuts categories down to whole numbers, so they are read here.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import get_tags

from riskbound.inputs import Array, LibraryModel
from riskbound.preprocessing.columns import CategoryCodes
from riskbound.preprocessing.step import UnverifiableError
from riskbound.sklearn_internals import boosted_categories, boosted_nodes
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.families.trees.nodes import Tree, after_float32
from riskbound.verification.model import VerifiableModel
from riskbound.verification.readers.probing import checked


def is_tree(model: LibraryModel) -> bool:
    """Tell whether this is one of scikit-learn's single classification trees."""
    return type(model) in (DecisionTreeClassifier, ExtraTreeClassifier)


def single(core: LibraryModel, read: Any) -> Trees:
    """Read one tree, whose leaves each give one vote to their commonest class."""
    return _summed(
        [_voting(core, core.classes_, 1.0)],
        core,
        lambda X: core.predict(X)[:, None] == core.classes_,
    )


def forest(core: LibraryModel, read: Any) -> Trees:
    """Read a forest as the sum of its leaves' shares of the classes."""
    trees = [read_tree(each) for each in core.estimators_]
    return _summed(trees, core, lambda X: core.predict_proba(X) * len(trees))


def leaf_shares(core: LibraryModel) -> Trees:
    """Read one tree with its probabilities as the scores."""
    return _summed([read_tree(core)], core, core.predict_proba)


def bagged(core: LibraryModel, read: Any) -> Trees:
    """Read bagged trees, each of which may have seen only some columns and classes."""
    trees = []
    for member, columns in zip(core.estimators_, core.estimators_features_, strict=True):
        tree = read_tree(member)
        values = np.zeros((len(tree.values), len(core.classes_)))
        values[:, member.classes_] = tree.values
        trees.append(on_columns(tree, columns)._replace(values=values))
    return _summed(trees, core, lambda X: core.predict_proba(X) * len(trees))


def on_columns(tree: Tree, columns: Array) -> Tree:
    """Renumber the features of a tree that was fitted on only these columns."""
    return tree._replace(feature=np.where(tree.feature < 0, -1, columns[tree.feature.clip(0)]))


def adaboost(core: LibraryModel, read: Any) -> Trees:
    """Read an AdaBoostClassifier of trees as a weighted vote."""
    if not is_tree(member := core.estimators_[0]):
        raise UnverifiableError(
            f"This AdaBoostClassifier boosts {type(member).__name__}, and only trees can be read."
        )
    weights = core.estimator_weights_
    k = len(core.classes_)
    trees = [
        _voting(tree, core.classes_, w) for tree, w in zip(core.estimators_, weights, strict=False)
    ]
    # A member gives its weight to its class, and takes an equal share of it from the others.
    factor = weights.sum() * (0.5 if k == 2 else (k - 1) / k)
    return _summed(trees, core, lambda X: core.decision_function(X) * factor)


def gradient_boosting(core: LibraryModel, read: Any) -> Trees:
    """Read a GradientBoostingClassifier that starts from a constant."""
    is_prior = type(core.init_) is DummyClassifier and core.init_.strategy == "prior"
    if not (is_prior or core.init_ == "zero"):
        raise UnverifiableError(
            f"This GradientBoostingClassifier starts from a {type(core.init_).__name__}, which is "
            "not a constant. Leave init at its default."
        )
    trees = [read_tree(each) for each in core.estimators_.ravel()]
    trees = [tree._replace(values=core.learning_rate * tree.values) for tree in trees]
    width = core.estimators_.shape[1]
    origin = np.zeros((1, core.n_features_in_))
    ensemble = Trees.of(
        trees, np.arange(len(trees)) % width, np.zeros(width), core, ties_to_last=width == 1
    )
    with warnings.catch_warnings(action="ignore"):
        scores = np.ravel(core.decision_function(origin))
    base = np.pad(scores, (len(ensemble.base) - width, 0)) - ensemble.scores(origin)[0]
    return checked(replace(ensemble, base=base), core, core.decision_function, takes_gaps=False)


def hist_gradient_boosting(core: LibraryModel, read: Any) -> VerifiableModel:
    """Read a HistGradientBoostingClassifier as trees, behind the codes of any categories."""
    return VerifiableModel(*histogram_trees(core, core.decision_function))


def histogram_trees(
    core: LibraryModel, scores_of: Callable[[Array], Array]
) -> tuple[tuple[CategoryCodes, ...], Trees]:
    """Read the steps and the trees of histogram boosting, whose raw output `scores_of` gives."""
    base, rounds = boosted_nodes(core)
    is_categorical = np.zeros(core.n_features_in_, np.bool_) | (
        False if core.is_categorical_ is None else core.is_categorical_
    )
    columns = np.argsort(~is_categorical, kind="stable")
    known = iter(boosted_categories(core))
    codes = CategoryCodes(tuple(next(known) if each else None for each in is_categorical), True)
    trees = [_histogram_tree(*tree, columns) for each in rounds for tree in each]
    ensemble = Trees.of(trees, np.arange(len(trees)) % len(rounds[0]), base, core)

    def decode(X: Array) -> Array:
        """Turn the codes in these features back into the categories that the model takes."""
        cells = X.astype(object) if is_categorical.any() else X
        for j, categories in enumerate(codes.categories):
            if categories is not None:
                places = np.fmin(X[:, j], len(categories)).astype(int)
                cells[:, j] = np.append(categories.astype(object), np.nan)[places]
        return cells

    steps = (codes,) if is_categorical.any() else ()
    return steps, checked(ensemble, core, scores_of, decode=decode)


def _histogram_tree(nodes: Array, bit_sets: Array, columns: Array) -> Tree:
    """Convert one tree of histogram boosting, whose feature j is the input `columns[j]`."""
    is_leaf = nodes["is_leaf"].astype(bool)
    listed = np.unpackbits(bit_sets.astype("<u4").view(np.uint8), axis=1, bitorder="little")
    splits = np.flatnonzero(nodes["is_categorical"] & ~is_leaf).tolist()
    return Tree(
        np.where(is_leaf, -1, columns[nodes["feature_idx"]]),
        nodes["num_threshold"],
        nodes["left"],
        nodes["right"],
        nodes["missing_go_to_left"],
        nodes["value"][:, None],
        {node: np.flatnonzero(listed[nodes["bitset_idx"][node]]) for node in splits},
        nodes["count"],
    )


def read_tree(model: LibraryModel) -> Tree:
    """Convert one of scikit-learn's fitted trees, allowing for its cast of inputs to float32."""
    if model.n_outputs_ > 1:
        raise UnverifiableError(f"This {type(model).__name__} predicts several targets a row.")
    tree = model.tree_
    threshold = after_float32(model.tree_.threshold)
    children = tree.children_left, tree.children_right
    missing_left = tree.missing_go_to_left
    values = tree.value[:, 0]
    return Tree(tree.feature, threshold, *children, missing_left, values, sizes=tree.n_node_samples)


def _voting(model: LibraryModel, classes: Array, weight: float) -> Tree:
    """Convert a tree so that each leaf gives this weight to the class that it predicts."""
    tree = read_tree(model)
    predictions = model.classes_[tree.values.argmax(axis=1)]
    return tree._replace(values=weight * (predictions[:, None] == classes))


def _summed(trees: list[Tree], core: LibraryModel, scores_of: Callable[[Array], Array]) -> Trees:
    """Add up trees with a value for each class, and check them against the library's scores."""
    ensemble = Trees.of(trees, 0, np.zeros(len(core.classes_)), core)
    takes_missing = get_tags(core).input_tags.allow_nan
    return checked(ensemble, core, lambda X: 1.0 * scores_of(X), takes_gaps=takes_missing)
