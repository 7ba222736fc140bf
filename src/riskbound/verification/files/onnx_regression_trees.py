"""An ONNX graph's TreeEnsembleRegressor, or the newer TreeEnsemble, as trees on its input."""

from collections import defaultdict
from typing import Any

import numpy as np

from riskbound.inputs import Array, Estimator
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.files.onnx_columns import columns_of
from riskbound.verification.files.onnx_graph import OnnxGraph
from riskbound.verification.files.onnx_trees import GraphNodes, refusal_of_trees, settings_of

TREE_OPERATORS = "TreeEnsembleRegressor", "TreeEnsemble"
# TreeEnsemble numbers what the older operator names.
_AGGREGATES = b"AVERAGE", b"SUM", b"MIN", b"MAX"
_TESTS = b"BRANCH_LEQ", b"BRANCH_LT", b"BRANCH_GTE", b"BRANCH_GT", b"BRANCH_EQ", b"BRANCH_NEQ"
_EQUALS, _MEMBER = 4, 6


def regression_trees(graph: OnnxGraph, ensemble: str, model: Estimator) -> Trees:
    """Read the ensemble that gives this tensor, as trees whose sum it is."""
    settings = settings_of(graph, ensemble)
    if settings.get("post_transform", 0) not in (0, b"NONE"):
        raise refusal_of_trees("a post_transform")
    if graph.operator(ensemble) == "TreeEnsemble":
        settings = _in_older_form(settings)
    if (aggregate := settings.get("aggregate_function", b"SUM")) not in (b"SUM", b"AVERAGE"):
        raise refusal_of_trees(f"the aggregate {aggregate.decode()}")
    leaves: dict[int, list[tuple[int, int, float]]] = defaultdict(list)
    entries = (settings[f"target_{name}"] for name in ("treeids", "nodeids", "weights"))
    for tree, node, weight in zip(*entries, strict=True):
        leaves[tree].append((node, 0, weight))
    nodes = GraphNodes(settings, columns_of(graph, graph.operands(ensemble)[0]))
    trees = [nodes.tree(tree, tree_leaves, 1) for tree, tree_leaves in leaves.items()]
    if aggregate == b"AVERAGE":
        trees = [tree._replace(values=tree.values / len(nodes.members)) for tree in trees]
    return Trees.of(trees, 0, np.sum(settings.get("base_values", 0)), model, sums_in_float32=True)


def _in_older_form(settings: dict[str, Any]) -> dict[str, Any]:
    """Restate a TreeEnsemble's attributes as those of a TreeEnsembleRegressor."""
    if settings["leaf_weights"].dtype not in (np.float32, np.float64):
        raise refusal_of_trees(f"leaves of {settings['leaf_weights'].dtype}")
    members = _members(settings)
    missing_is_true = settings.get("nodes_missing_value_tracks_true")
    older: dict[str, Any] = defaultdict(list)

    def add_node(**fields: Any) -> None:
        for name, value in fields.items():
            older[f"nodes_{name}"].append(value)

    def child(split: int, side: str) -> tuple[int, int | None]:
        is_leaf = settings[f"nodes_{side}leafs"][split]
        return settings[f"nodes_{side}nodeids"][split], None if is_leaf else 0

    for tree, root in enumerate(settings["tree_roots"]):
        # A node's id is its place here. It is a split with the number of a test, or a leaf.
        places: list[tuple[int, int | None]] = [(root, 0)]
        seen = set()
        true_places = {}
        for place, (node, test) in enumerate(places):
            add_node(treeids=tree, nodeids=place)
            if test is None:
                add_node(modes=b"LEAF", featureids=0, values=0.0, missing_value_tracks_true=0)
                add_node(truenodeids=0, falsenodeids=0)
                older["target_treeids"].append(tree)
                older["target_nodeids"].append(place)
                older["target_weights"].append(float(settings["leaf_weights"][node]))
                continue
            if (node, test) in seen:
                raise refusal_of_trees("nodes that several others lead to")
            seen.add((node, test))
            # A set of categories becomes a chain of tests for equality, with one true branch.
            values = members.get(node, settings["nodes_splits"][node : node + 1])
            if node not in true_places:
                true_places[node] = len(places)
                places.append(child(node, "true"))
            places.append((node, test + 1) if test + 1 < len(values) else child(node, "false"))
            add_node(
                modes=_TESTS[_EQUALS if node in members else settings["nodes_modes"][node]],
                featureids=settings["nodes_featureids"][node],
                values=float(values[test]),
                missing_value_tracks_true=missing_is_true[node] if missing_is_true else 0,
                truenodeids=true_places[node],
                falsenodeids=len(places) - 1,
            )
    return {**older, "aggregate_function": _AGGREGATES[settings.get("aggregate_function", 1)]}


def _members(settings: dict[str, Any]) -> dict[int, Array]:
    """Give the set of values of each split that tests for membership."""
    listed = settings.get("membership_values", np.zeros(0))
    sets = [each[~np.isnan(each)] for each in np.split(listed, np.flatnonzero(np.isnan(listed)))]
    splits = np.flatnonzero(settings["nodes_modes"] == _MEMBER).tolist()
    if len(sets) < len(splits) or not all(map(len, sets[: len(splits)])):
        raise refusal_of_trees("an empty set of categories")
    return dict(zip(splits, sets, strict=False))
