"""CatBoost, from its export to JSON. Treelite does not read it."""

import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.special import logit

from riskbound.inputs import Array, LibraryModel
from riskbound.preprocessing.step import OTHERWISE, UnverifiableError
from riskbound.verification.families.regression import Regression
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.families.trees.nodes import Tree, after_float32
from riskbound.verification.readers.boosters import links_for
from riskbound.verification.readers.probing import checked
from riskbound.wrappers import as_taken

# In place of CatBoost's score of minus infinity.
_NEVER = -1e4


def catboost(core: LibraryModel, read: Any) -> Trees:
    """Read a CatBoost classifier of numeric features as trees."""
    content = _exported(core)
    trees, bias, n_features = _trees_of(content)
    width = trees[0].values.shape[1]
    cut = logit(core.get_probability_threshold()) if width == 1 else 0.0
    base = np.broadcast_to(bias, width) - cut
    if 1 < width < len(core.classes_):
        # With classes_count, a class that no training row had gets no values in the leaves.
        placing = np.eye(len(core.classes_))[
            content["model_info"]["class_params"]["class_to_label"]
        ]
        trees = [tree._replace(values=tree.values @ placing) for tree in trees]
        base = np.where(placing.any(axis=0), base @ placing, _NEVER)
    shape = SimpleNamespace(classes_=core.classes_, n_features_in_=n_features)
    # The file does not show how many last columns were dropped.
    ensemble = Trees.of(trees, 0, base, shape, ignores_further_columns=True)

    def margins(X: Array) -> Array:
        """Give CatBoost's own raw scores, less the cut between two classes."""
        raw = _raw_outputs(core, X)
        return np.asarray(np.where(np.isneginf(raw), _NEVER, raw) - cut)

    return checked(ensemble, core, margins)


def catboost_regressor(core: LibraryModel, read: Any) -> Regression:
    """Read a CatBoost regressor of numeric features as trees, before the link of its `predict`."""
    trees, bias, n_features = _trees_of(_exported(core))
    if trees[0].values.shape[1] > 1:
        raise UnverifiableError("This CatBoostRegressor predicts several numbers a row.")
    shape = SimpleNamespace(n_features_in_=n_features)
    ensemble = Trees.of(trees, 0, bias, shape, ignores_further_columns=True)
    links = links_for("exp" if predicts_exponent(core) else "identity")
    return Regression(checked(ensemble, core, partial(_raw_outputs, core)), links)


def predicts_exponent(core: LibraryModel) -> bool:
    """Tell whether a CatBoostRegressor's `predict` gives e to the power of its raw output."""
    settings = core.get_params()
    loss = settings.get("objective") or settings.get("loss_function")
    return isinstance(loss, str) and loss.startswith(("Poisson", "Tweedie"))


def _raw_outputs(core: LibraryModel, X: Array) -> Array:
    """Ask CatBoost for its scaled sums of leaves."""
    return np.asarray(core.predict(as_taken(core, X), prediction_type="RawFormulaVal"))


def _exported(core: LibraryModel) -> Any:
    """Give a model's export to JSON, and refuse one with features that are no numbers."""
    if (
        core.get_cat_feature_indices()
        or core.get_text_feature_indices()
        or core.get_embedding_feature_indices()
    ):
        raise UnverifiableError(
            f"A {type(core).__name__} with categorical, text or embedding features cannot be read "
            "exactly. Encode them in a Pipeline before it.",
            OTHERWISE,
        )
    with TemporaryDirectory() as folder:
        core.save_model(path := str(Path(folder, "model.json")), format="json")
        return json.loads(Path(path).read_text(encoding="utf-8"))


def _trees_of(content: Any) -> tuple[list[Tree], Any, int]:
    """Give an export's trees with their scale applied, its bias, and its number of features."""
    features = content["features_info"]["float_features"]
    # After drop_unused_features, those that are left keep their places among the columns.
    missing_left = np.ones(1 + max(each["feature_index"] for each in features), dtype=bool)
    for described in features:
        missing_left[described["feature_index"]] = described["nan_value_treatment"] != "AsTrue"
    scale, bias = content["scale_and_bias"]
    nested = [
        *map(_symmetric, content.get("oblivious_trees", [])),
        *map(_nested, content.get("trees", [])),
    ]
    trees = [
        Tree(
            feature, after_float32(cut), left, right, missing_left[feature], scale * values, None, n
        )
        for feature, cut, left, right, values, n in nested
    ]
    return trees, bias, len(missing_left)


def _symmetric(tree: dict[str, Any]) -> tuple[Array, ...]:
    """Lay out a symmetric tree as arrays of features, borders, children, values and row counts.

    All nodes of a level share a split, and the first split is a leaf number's lowest bit.
    """
    splits = (tree["splits"] or [])[::-1]
    n_leaves = 2 ** len(splits)
    counts = 2 ** np.arange(len(splits))
    feature = np.repeat([each["float_feature_index"] for each in splits], counts).astype(int)
    border = np.repeat([each["border"] for each in splits], counts)
    values = np.pad(np.reshape(tree["leaf_values"], (n_leaves, -1)), [(n_leaves - 1, 0), (0, 0)])
    left = 2 * np.arange(2 * n_leaves - 1) + 1
    return (
        np.append(feature, [-1] * n_leaves),
        np.pad(border, (0, n_leaves)),
        left,
        left + 1,
        values,
        np.pad(np.array(tree.get("leaf_weights") or [np.nan] * n_leaves, float), (n_leaves - 1, 0)),
    )


def _nested(root: dict[str, Any]) -> tuple[Array, ...]:
    """Lay out a tree of nested nodes as features, borders, children, values and row counts."""
    nodes = [root]
    left = []
    for node in nodes:
        left.append(len(nodes))
        nodes += [node[side] for side in ("left", "right") if "split" in node]
    splits = [node.get("split", {"float_feature_index": -1, "border": 0.0}) for node in nodes]
    feature, border = (
        np.array([each[key] for each in splits]) for key in ("float_feature_index", "border")
    )
    values = np.broadcast_arrays(*(np.atleast_1d(node.get("value", 0.0)) for node in nodes))
    return (
        feature,
        border.astype(float),
        np.array(left),
        np.array(left) + 1,
        np.array(values, dtype=float),
        np.array([node.get("weight", np.nan) for node in nodes], dtype=float),
    )
