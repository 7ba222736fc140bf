"""scikit-learn's regression trees and their ensembles."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor
from sklearn.utils import get_tags

from riskbound.inputs import LibraryModel
from riskbound.preprocessing.step import OTHERWISE, UnverifiableError
from riskbound.sklearn_internals import link_name
from riskbound.verification.families.regression import Regression, TargetLink
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.families.trees.nodes import Tree
from riskbound.verification.model import VerifiableModel
from riskbound.verification.readers.probing import checked
from riskbound.verification.readers.scikit_learn_trees import histogram_trees, on_columns, read_tree

_LINKS = {"IdentityLink": (), "LogLink": (TargetLink("exp"),)}


def is_regression_tree(model: LibraryModel) -> bool:
    """Tell whether this is one of scikit-learn's single regression trees."""
    return type(model) in (DecisionTreeRegressor, ExtraTreeRegressor)


def links_of(core: LibraryModel) -> tuple[TargetLink, ...]:
    """Read the link of a generalized linear model, or of histogram boosting."""
    if (name := link_name(core)) not in _LINKS:
        raise UnverifiableError(
            f"The link of this {type(core).__name__}, a {name}, cannot be bounded.", OTHERWISE
        )
    return _LINKS[name]


def single(core: LibraryModel, read: Any) -> Regression:
    """Read one regression tree."""
    return _summed([read_tree(core)], 1.0, core)


def forest(core: LibraryModel, read: Any) -> Regression:
    """Read a forest as the mean of its trees."""
    trees = [read_tree(tree) for tree in core.estimators_]
    return _summed(trees, 1 / len(trees), core)


def bagged(core: LibraryModel, read: Any) -> Regression:
    """Read the mean of bagged trees, each of which may have seen only some columns."""
    pairs = zip(core.estimators_, core.estimators_features_, strict=True)
    trees = [on_columns(read_tree(member), columns) for member, columns in pairs]
    return _summed(trees, 1 / len(trees), core)


def gradient_boosting(core: LibraryModel, read: Any) -> Regression:
    """Read a GradientBoostingRegressor that starts from a constant."""
    is_constant = type(core.init_) is DummyRegressor
    if not (is_constant or core.init_ == "zero"):
        raise UnverifiableError(
            f"This GradientBoostingRegressor starts from a {type(core.init_).__name__}, which is "
            "not a constant. Leave init at its default."
        )
    trees = [read_tree(tree) for tree in core.estimators_.ravel()]
    return _summed(trees, core.learning_rate, core, core.init_.constant_ if is_constant else 0.0)


def hist_gradient_boosting(core: LibraryModel, read: Any) -> VerifiableModel:
    """Read a HistGradientBoostingRegressor as trees, behind the codes of any categories."""
    links = links_of(core)
    steps, trees = histogram_trees(
        core, lambda X: np.log(core.predict(X)) if links else core.predict(X)
    )
    return VerifiableModel(steps, Regression(trees, links))


def _summed(
    trees: Sequence[Tree], weight: float, core: LibraryModel, base: Any = 0.0
) -> Regression:
    """Add up trees that all have this weight, and check them against the library's predictions."""
    weighted = [tree._replace(values=weight * tree.values) for tree in trees]
    ensemble = Trees.of(weighted, 0, base, core, is_rescaled=weight != 1)
    takes_missing = get_tags(core).input_tags.allow_nan
    return Regression(checked(ensemble, core, core.predict, takes_gaps=takes_missing))
