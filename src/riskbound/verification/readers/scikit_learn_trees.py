"""scikit-learn's trees and their ensembles.

Treelite refuses single trees, and cuts categories down to whole numbers, so they are read here.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import get_tags

from riskbound.inputs import Array, Estimator
from riskbound.preprocessing.columns import CategoryCodes
from riskbound.preprocessing.step import UnverifiableError
from riskbound.sklearn_internals import boosted_categories, boosted_nodes
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.families.trees.nodes import Tree, after_float32
from riskbound.verification.model import VerifiableModel
from riskbound.verification.readers.probing import checked


def is_tree(model: Estimator) -> bool:
    return type(model) in (DecisionTreeClassifier, ExtraTreeClassifier)


def single(core: Estimator, read: Any) -> Trees:
    return _summed(
        [_voting(core, core.classes_, 1.0)],
        core,
        lambda X: core.predict(X)[:, None] == core.classes_,
    )


def forest(core: Estimator, read: Any) -> Trees:
    trees = [_tree(each) for each in core.estimators_]
    return _summed(trees, core, lambda X: core.predict_proba(X) * len(trees))


def leaf_shares(core: Estimator) -> Trees:
    """A single tree's probabilities."""
    return _summed([_tree(core)], core, core.predict_proba)


def bagged(core: Estimator, read: Any) -> Trees:
    trees = []
    for member, columns in zip(core.estimators_, core.estimators_features_, strict=True):
        tree = _tree(member)
        values = np.zeros((len(tree.values), len(core.classes_)))
        values[:, member.classes_] = tree.values
        feature = np.where(tree.feature < 0, -1, columns[tree.feature.clip(0)])
        trees.append(tree._replace(feature=feature, values=values))
    return _summed(trees, core, lambda X: core.predict_proba(X) * len(trees))


def adaboost(core: Estimator, read: Any) -> Trees:
    if not is_tree(member := core.estimators_[0]):
        raise UnverifiableError(
            f"This AdaBoostClassifier boosts {type(member).__name__}, and only trees can be read."
        )
    weights, k = core.estimator_weights_, len(core.classes_)
    trees = [
        _voting(each, core.classes_, w) for each, w in zip(core.estimators_, weights, strict=False)
    ]
    # A member gives its weight to its class, and takes an equal share of it from the others.
    factor = weights.sum() * (0.5 if k == 2 else (k - 1) / k)
    return _summed(trees, core, lambda X: core.decision_function(X) * factor)


def gradient_boosting(core: Estimator, read: Any) -> Trees:
    is_prior = type(core.init_) is DummyClassifier and core.init_.strategy == "prior"
    if not (is_prior or core.init_ == "zero"):
        raise UnverifiableError(
            f"This GradientBoostingClassifier starts from a {type(core.init_).__name__}, which is "
            "not a constant. Leave init at its default."
        )
    trees = [_tree(each) for each in core.estimators_.ravel()]
    trees = [tree._replace(values=core.learning_rate * tree.values) for tree in trees]
    width, origin = core.estimators_.shape[1], np.zeros((1, core.n_features_in_))
    found = Trees.of(
        trees, np.arange(len(trees)) % width, np.zeros(width), core, ties_to_last=width == 1
    )
    with warnings.catch_warnings(action="ignore"):
        scores = np.ravel(core.decision_function(origin))
    base = np.pad(scores, (len(found.base) - width, 0)) - found.scores(origin)[0]
    return checked(replace(found, base=base), core, core.decision_function, takes_gaps=False)


def hist_gradient_boosting(core: Estimator, read: Any) -> VerifiableModel:
    base, rounds = boosted_nodes(core)
    is_categorical = np.zeros(core.n_features_in_, bool) | (
        False if core.is_categorical_ is None else core.is_categorical_
    )
    columns, known = np.argsort(~is_categorical, kind="stable"), iter(boosted_categories(core))
    codes = CategoryCodes(tuple(next(known) if each else None for each in is_categorical), True)
    trees = [_histogram_tree(*tree, columns) for each in rounds for tree in each]
    found = Trees.of(trees, np.arange(len(trees)) % len(rounds[0]), base, core)

    def decode(X: Array) -> Array:
        cells = X.astype(object) if is_categorical.any() else X
        for j, categories in enumerate(codes.categories):
            if categories is not None:
                places = np.fmin(X[:, j], len(categories)).astype(int)
                cells[:, j] = np.append(categories.astype(object), np.nan)[places]
        return cells

    steps = (codes,) if is_categorical.any() else ()
    return VerifiableModel(steps, checked(found, core, core.decision_function, decode=decode))


def _histogram_tree(nodes: Array, bit_sets: Array, columns: Array) -> Tree:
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


def _tree(model: Estimator) -> Tree:
    if model.n_outputs_ > 1:
        raise UnverifiableError(f"This {type(model).__name__} predicts several labels a row.")
    own, threshold = model.tree_, after_float32(model.tree_.threshold)
    children = own.children_left, own.children_right
    gap_left, values = own.missing_go_to_left, own.value[:, 0]
    return Tree(own.feature, threshold, *children, gap_left, values, sizes=own.n_node_samples)


def _voting(model: Estimator, classes: Array, weight: float) -> Tree:
    tree = _tree(model)
    answers = model.classes_[tree.values.argmax(axis=1)]
    return tree._replace(values=weight * (answers[:, None] == classes))


def _summed(trees: list[Tree], core: Estimator, scores_of: Any) -> Trees:
    found = Trees.of(trees, 0, np.zeros(len(core.classes_)), core)
    takes_gaps = get_tags(core).input_tags.allow_nan
    return checked(found, core, lambda X: 1.0 * scores_of(X), takes_gaps=takes_gaps)
