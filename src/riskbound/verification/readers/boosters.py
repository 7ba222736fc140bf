"""XGBoost and LightGBM, through Treelite. What it would misread in silence is refused first."""

import json
import re
from collections.abc import Container
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from riskbound.inputs import Array, LibraryModel
from riskbound.preprocessing.columns import CategoryCodes, Imputer
from riskbound.preprocessing.step import OTHERWISE, UnverifiableError
from riskbound.verification.families.network.layers import Layer
from riskbound.verification.families.network.model import Network
from riskbound.verification.families.regression import SIDES, Regression, TargetLink
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.families.trees.nodes import Tree, after_float32
from riskbound.verification.model import Family, VerifiableModel
from riskbound.verification.readers.probing import checked

# The margin above which each objective names the second class.
_XGBOOST_CUTS = {
    "binary:logistic": 0.0, "binary:hinge": 0.0, "binary:logitraw": 0.5, "multi:softprob": 0.0,
    "multi:softmax": 0.0,
}  # fmt: skip
# The function that each objective of a regressor applies to the raw output.
XGBOOST_LINKS = {
    "reg:squarederror": "identity", "reg:linear": "identity", "reg:squaredlogerror": "identity",
    "reg:pseudohubererror": "identity", "reg:absoluteerror": "identity",
    "reg:quantileerror": "identity", "count:poisson": "exp", "reg:gamma": "exp",
    "reg:tweedie": "exp", "reg:logistic": "sigmoid", "binary:logistic": "sigmoid",
}  # fmt: skip
# LightGBM records no objective for one of the user's own, and then predicts the raw output.
LIGHTGBM_LINKS = {
    "": "identity", "custom": "identity", "regression": "identity", "regression_l1": "identity",
    "huber": "identity", "fair": "identity", "quantile": "identity", "mape": "identity",
    "poisson": "exp", "gamma": "exp", "tweedie": "exp", "cross_entropy": "sigmoid",
}  # fmt: skip
# Under these, a row's hessian is 1, so that a sum of hessians counts rows.
_COUNTING_ROWS = "reg:squarederror", "reg:linear", "reg:absoluteerror", "reg:quantileerror"
# LightGBM reads anything of at most this size as 0.
_LIGHTGBM_ZERO = float(np.float32(1e-35))
_CATEGORICAL = 2


def xgboost(core: LibraryModel, read: Any) -> VerifiableModel:
    """Read an XGBoost classifier as trees, behind the codes of any categories."""
    config = json.loads(core.get_booster().save_config())["learner"]
    objective = config["objective"]["name"]
    _refuse(
        core,
        {
            "booster='gblinear'": config["gradient_booster"]["name"] == "gblinear",
            f"objective={objective!r}": objective not in _XGBOOST_CUTS,
            "several labels a row": int(config["learner_model_param"]["num_target"]) > 1,
        },
    )
    trees, outputs, base = _xgboost_trees(core)
    trees = _with_row_counts(trees, base)
    ensemble = _xgboost_ensemble(core, trees, outputs, base, _XGBOOST_CUTS[objective])
    return _with_codes(ensemble, xgboost_categories(core))


def xgboost_regressor(core: LibraryModel, read: Any) -> VerifiableModel:
    """Read an XGBoost regressor as trees or as a linear model, before its objective's link."""
    config = json.loads(core.get_booster().save_config())["learner"]
    objective = config["objective"]["name"]
    _refuse(
        core,
        {
            f"objective={objective!r}": objective not in XGBOOST_LINKS,
            "several targets a row": int(config["learner_model_param"]["num_target"]) > 1,
        },
    )
    links = links_for(XGBOOST_LINKS[objective])
    if config["gradient_booster"]["name"] == "gblinear":
        return _xgboost_linear(core, links)
    trees, outputs, base = _xgboost_trees(core)
    if XGBOOST_LINKS[objective] == "sigmoid":
        trees = _with_row_counts(trees, base)
    elif objective not in _COUNTING_ROWS:
        trees = [tree._replace(sizes=None) for tree in trees]
    ensemble = _xgboost_ensemble(core, trees, outputs, base, 0.0)
    return _with_codes(Regression(ensemble, links), xgboost_categories(core))


def links_for(function: str, factor: float = 1.0) -> tuple[TargetLink, ...]:
    """Make the links that apply a function to a multiple of the raw output, if that changes it."""
    return () if (function, factor) == ("identity", 1) else (TargetLink(function, factor),)


def _xgboost_linear(core: LibraryModel, links: tuple[TargetLink, ...]) -> VerifiableModel:
    """Read gblinear as one layer in float32, to which a missing value is 0."""
    _refuse(core, {"booster='gblinear' and a number as missing": _missing_code(core) is not None})
    content = json.loads(core.get_booster().save_raw("json"))
    *weights, _ = content["learner"]["gradient_booster"]["model"]["weights"]
    zeros = np.zeros(len(weights))
    intercept = core.predict(zeros[None], output_margin=True, validate_features=False)
    layer = Layer.of(np.array(weights, np.float32)[:, None], intercept)
    filling = Imputer(zeros, np.arange(len(weights)), np.arange(0), is_none_a_gap=True)
    return VerifiableModel((filling,), Regression(Network.of([layer], SIDES, True), links))


def _xgboost_trees(core: LibraryModel) -> tuple[list[Tree], Array, Array]:
    """Give the trees that XGBoost predicts from, the class that each adds to, and the base."""
    from treelite import frontend

    booster = core.get_booster()
    used = booster[: core.best_iteration + 1] if hasattr(core, "best_iteration") else booster
    content = json.loads(used.save_raw("json"))
    inner = content["learner"]["gradient_booster"]
    # Treelite takes the codes of categories, but not the table that gives them.
    inner.get("gbtree", inner)["model"].pop("cats", None)
    trees, outputs, base = _from_treelite(frontend.from_xgboost_json(json.dumps(content)))
    trees = [
        tree._replace(threshold=after_float32(tree.threshold, is_strict=True)) for tree in trees
    ]
    return trees, outputs, base


def _xgboost_ensemble(
    core: LibraryModel, trees: list[Tree], outputs: Array, base: Array, cut: float
) -> Trees:
    """Join XGBoost's trees with their margin lowered by `cut`, and check them against it."""
    ensemble = Trees.of(trees, outputs, base - cut, core, sums_in_float32=True, absent_is_gap=True)
    ensemble = replace(ensemble, missing_code=_missing_code(core))

    def margins(X: Array) -> Array:
        """Give XGBoost's own raw scores, less the cut between two classes."""
        raw = core.predict(X, output_margin=True, validate_features=False)
        return np.asarray(raw.astype(float) - cut)

    return checked(ensemble, core, margins)


def _missing_code(core: LibraryModel) -> float | None:
    """Give the number that XGBoost takes for a missing value beside NaN, if there is one."""
    return None if core.missing is None or np.isnan(core.missing) else float(core.missing)


def _with_row_counts(trees: list[Tree], base: Array) -> list[Tree]:
    """Turn XGBoost's sums of hessians into rows in the first round, where all rows' are alike."""
    base = np.ravel(base)
    shares = expit(base) if len(base) == 1 else softmax(base)
    hessians = np.maximum(shares * (1 - shares) * min(len(base), 2), 1e-16)
    first = [
        tree._replace(sizes=None if tree.sizes is None else tree.sizes / hessian)
        for tree, hessian in zip(trees, hessians, strict=False)
    ]
    return [*first, *(tree._replace(sizes=None) for tree in trees[len(first) :])]


def xgboost_categories(core: LibraryModel) -> tuple[Array | None, ...]:
    """Give each column's categories from the training frame, or None for a numeric column.

    The result is empty if the model keeps no categories.
    """
    booster = core.get_booster()
    if "c" not in (booster.feature_types or ()):
        return ()
    inner = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    has_table = inner.get("gbtree", inner)["model"].get("cats", {}).get("enc")
    # It cuts the names' bytes at the positions of their characters, which garbles all later ones.
    letters = [code for each in has_table or [] if each.get("offsets") for code in each["values"]]
    _refuse(core, {"categories that are not ASCII": not all(0 <= each < 128 for each in letters)})
    tables = booster.get_categories(export_to_arrow=True).to_arrow() if has_table else []
    return tuple(None if e is None else np.array(e.to_pylist(), dtype=object) for _, e in tables)


def lightgbm(core: LibraryModel, read: Any) -> VerifiableModel:
    """Read a LightGBM classifier as trees, behind the codes of any categories."""
    ensemble = _lightgbm_ensemble(core, core.booster_.model_to_string(), ("binary", "multiclass"))
    return _with_codes(ensemble, lightgbm_categories(core))


def lightgbm_regressor(core: LibraryModel, read: Any) -> VerifiableModel:
    """Read a LightGBM regressor as trees, before its objective's link."""
    text = core.booster_.model_to_string()
    ensemble = _lightgbm_ensemble(core, text, LIGHTGBM_LINKS)
    objective, *settings = lightgbm_objective(text)
    function = LIGHTGBM_LINKS[objective]
    if "sqrt" in settings and function == "identity":
        function = "signed_square"
    # A random forest's raw output is the sum of its trees, and it predicts from their mean.
    factor = 1 / len(ensemble.outputs) if "\naverage_output\n" in text else 1.0
    regression = Regression(ensemble, links_for(function, factor))
    return _with_codes(regression, lightgbm_categories(core))


def lightgbm_objective(text: str) -> list[str]:
    """Give the objective that a LightGBM model's text records, or "", and then its settings."""
    line = re.search(r"^objective=(.*)", text, re.MULTILINE)
    return (line[1] if line else "").split(" ")


def _lightgbm_ensemble(core: LibraryModel, text: str, objectives: Container[str]) -> Trees:
    """Read and check the trees of a model with this text, if it has one of the `objectives`."""
    from treelite import frontend

    objective = lightgbm_objective(text)[0]
    setting = f"objective={objective}" if objective else "an objective of its own"
    _refuse(
        core,
        {
            "linear_tree=True": "\nis_linear=1" in text,
            "zero_as_missing=True": "\n[zero_as_missing: 1]" in text,
            setting: objective not in objectives,
        },
    )
    trees, outputs, base = _from_treelite(frontend.from_lightgbm(core.booster_))
    for tree in trees:
        near = np.abs(tree.threshold) <= _LIGHTGBM_ZERO
        below = np.nextafter(-_LIGHTGBM_ZERO, -1)
        tree.threshold[near] = np.where(tree.threshold[near] < 0, below, _LIGHTGBM_ZERO)
    ensemble = Trees.of(trees, outputs, base, core, integers_in_float32=True)
    return checked(ensemble, core, lambda X: core.predict(X, raw_score=True))


def lightgbm_columns(core: LibraryModel) -> list[int]:
    """List the columns that LightGBM reads as categories."""
    params = core.booster_.params
    return list(params.get("categorical_column") or params.get("categorical_feature") or [])


def lightgbm_categories(core: LibraryModel) -> tuple[Array | None, ...]:
    """Give each column's categories from the training frame, or None for a numeric column.

    LightGBM keeps them in order, but not which columns had them, so they go to its categorical
    features, and a model that they do not fit is refused. The result is empty if it keeps none.
    """
    if not (tables := [np.array(e, dtype=object) for e in core.booster_.pandas_categorical or []]):
        return ()
    columns = lightgbm_columns(core)
    mixed = "a categorical_feature other than the frame's categories, or ordered categories,"
    by_column = dict(zip(sorted(columns), tables, strict=False))
    names = core.booster_.feature_name()
    described = core.booster_.dump_model(num_iteration=1)["feature_infos"] if by_column else {}
    is_beyond = any(
        described.get(names[j], {}).get("max_value", 0) >= len(table)
        for j, table in by_column.items()
    )
    _refuse(core, {mixed: len(tables) != len(columns) or is_beyond})
    return tuple(map(by_column.get, range(core.n_features_in_)))


def _refuse(core: LibraryModel, settings: dict[str, bool]) -> None:
    """Refuse the model for the first of these settings that applies, if any does."""
    for setting in (name for name, applies in settings.items() if applies):
        raise UnverifiableError(
            f"An {type(core).__name__} with {setting} cannot be read exactly, so no attack on it "
            f"can be verified.",
            OTHERWISE,
        )


def _with_codes(trees: Family, categories: tuple[Array | None, ...]) -> VerifiableModel:
    """Put a step that codes these categories before the trees, if any column has some."""
    has_any = any(each is not None for each in categories)
    return VerifiableModel((CategoryCodes(categories, False),) if has_any else (), trees)


def _from_treelite(model: LibraryModel) -> tuple[list[Tree], Array, Array]:
    """Convert a Treelite model to its trees, the class that each adds to, and the base scores."""
    header = model.get_header_accessor()
    trees = []
    for number in range(model.num_tree):
        field = model.get_tree_accessor(number).get_field
        kinds = field("node_type")
        values = field("leaf_value")[:, None]
        if len(vectors := field("leaf_vector")):
            width = header.get_field("leaf_vector_shape")[1]
            starts = field("leaf_vector_begin").astype(int) * (kinds == 0)
            values = vectors[starts[:, None] + np.arange(width)]
        left = field("cleft")
        right = field("cright")
        missing_left = field("default_left").astype(bool)
        listed = {}
        if len(splits := np.flatnonzero(kinds == _CATEGORICAL).tolist()):
            codes, starts, ends = (field(f"category_list{each}") for each in ("", "_begin", "_end"))
            listed = {node: codes[starts[node] : ends[node]].copy() for node in splits}
            swaps = field("category_list_right_child").astype(bool) & (kinds == _CATEGORICAL)
            left, right, missing_left = (
                np.where(swaps, right, left),
                np.where(swaps, left, right),
                missing_left ^ swaps,
            )
        feature = np.where(kinds == 0, -1, field("split_index"))
        parts = (
            field("threshold").astype(float),
            left.copy(),
            right.copy(),
            missing_left,
            values.astype(float),
        )
        # LightGBM counts a node's rows, and XGBoost sums their hessians.
        sizes = next(filter(len, map(field, ("data_count", "sum_hess"))), None)
        trees.append(Tree(feature, *parts, listed, None if sizes is None else sizes.astype(float)))
    return trees, header.get_field("class_id").clip(0), header.get_field("base_scores").copy()
