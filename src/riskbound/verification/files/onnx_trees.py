"""An ONNX graph's TreeEnsembleClassifier as trees on the graph's own input columns."""

from collections import defaultdict
from typing import Any

import numpy as np

from riskbound.inputs import Array, Estimator
from riskbound.preprocessing.step import OTHERWISE, UnverifiableError
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.families.trees.nodes import Tree
from riskbound.verification.files.onnx_columns import Column, columns_of
from riskbound.verification.files.onnx_graph import OnnxGraph

_LEAF = b"LEAF"
# For each test: whether a value at the threshold goes left, and whether left is the true branch.
_ORDER_TESTS = {
    b"BRANCH_LEQ": (True, True),
    b"BRANCH_LT": (False, True),
    b"BRANCH_GT": (True, False),
    b"BRANCH_GTE": (False, False),
}
_EQUALS = b"BRANCH_EQ"


def ensemble_behind(graph: OnnxGraph, label: str) -> str | None:
    """Name the output of the tree ensemble that gives a graph's label, if one does."""
    _, tensor = graph.listed_classes(label)
    is_trees = graph.operator(tensor) == "TreeEnsembleClassifier" and graph.is_first_output(tensor)
    return tensor if is_trees and tensor == graph.before(label, "Identity", "Cast") else None


def with_raw_scores(graph: OnnxGraph, ensemble: str) -> tuple[Any, str]:
    """Copy the graph so that it gives the sums of the leaves, and name that output."""
    model = type(graph.model).FromString(graph.model.SerializeToString())
    node = next(each for each in model.graph.node if each.output[0] == ensemble)
    for attribute in node.attribute:
        if attribute.name == "post_transform":
            attribute.s = b"NONE"
    if node.output[1] not in [each.name for each in model.graph.output]:
        model.graph.output.add(name=node.output[1])
    return model, node.output[1]


def settings_of(graph: OnnxGraph, ensemble: str) -> dict[str, Any]:
    """Give an ensemble's attributes by name, with those that are tensors as arrays."""
    settings = {}
    for name, value in graph.attributes(ensemble).items():
        is_tensor = isinstance(value, graph.onnx.TensorProto)
        array = graph.onnx.numpy_helper.to_array(value) if is_tensor else value
        settings[name.removesuffix("_as_tensor")] = array
    return settings


def trees_of(graph: OnnxGraph, ensemble: str, model: Estimator) -> tuple[Trees, float | None]:
    """Read the trees of an ensemble, and give them with their cut.

    If they add up one score, the second class is predicted above the cut. Otherwise it is None.
    """
    settings = settings_of(graph, ensemble)
    n_classes = len(model.classes_)
    weights = np.array(settings["class_weights"], dtype=float)
    base = np.array(settings.get("base_values", ()), dtype=float)
    classes = np.array(settings["class_ids"])
    cut = None
    if n_classes == 2:
        classes, weights, cut = _one_score(settings, weights, base)
        base = np.array([base.sum() - cut])
    elif len(set(classes.tolist())) < n_classes:
        raise refusal_of_trees("a class that no leaf scores")
    leaves: dict[int, list[tuple[int, int, float]]] = defaultdict(list)
    for tree, *entry in zip(
        settings["class_treeids"], settings["class_nodeids"], classes, weights, strict=True
    ):
        leaves[tree].append(tuple(entry))
    are_vectors = any(len({k for _, k, _ in entries}) > 1 for entries in leaves.values())
    nodes = GraphNodes(settings, columns_of(graph, graph.operands(ensemble)[0]))
    trees = [
        nodes.tree(tree, tree_leaves, n_classes if are_vectors else 1)
        for tree, tree_leaves in leaves.items()
    ]
    outputs = 0 if are_vectors else [entries[0][1] for entries in leaves.values()]
    base = base if len(base) else np.zeros(n_classes)
    return Trees.of(trees, outputs, base, model, sums_in_float32=True), cut


def _one_score(settings: dict[str, Any], weights: Array, base: Array) -> tuple[Array, Array, float]:
    """Give the leaves' classes and weights as one score, and its cut, as onnxruntime has it."""
    classes = np.array(settings["class_ids"])
    if len(base) > 1:
        raise refusal_of_trees("two base values for two classes")
    if len(set(classes.tolist())) == 2:
        # CatBoost writes a weight for each class, and only the second's sign decides.
        if len(base):
            raise refusal_of_trees("a base value beside weights for both classes")
        return 0 * classes, np.where(classes == 1, weights, 0), 0.0
    if (weights < 0).any():
        return 0 * classes, weights, 0.0
    if settings.get("post_transform", b"NONE") != b"NONE":
        raise refusal_of_trees("no negative leaf before its sigmoid")
    return 0 * classes, weights, 0.5


class GraphNodes:
    """The nodes of all trees, with each threshold carried back to the graph's input."""

    def __init__(self, settings: dict[str, Any], columns: list[Column]) -> None:
        modes = np.array(settings["nodes_modes"])
        if unknown := set(modes.tolist()) - {_LEAF, _EQUALS, *_ORDER_TESTS}:
            raise refusal_of_trees(f"the test {unknown.pop().decode()}")
        tests = np.array([_ORDER_TESTS.get(mode, (True, True)) for mode in modes.tolist()])
        takes_ties, left_is_true = tests.T
        true, false = (np.array(settings[f"nodes_{side}nodeids"]) for side in ("true", "false"))
        missing_is_true = np.array(settings.get("nodes_missing_value_tracks_true", 0), dtype=bool)
        self.ids = np.array(settings["nodes_nodeids"])
        self.is_equality = modes == _EQUALS
        self.left = np.where(left_is_true, true, false)
        self.right = np.where(left_is_true, false, true)
        self.gap_left = missing_is_true == left_is_true
        self.threshold = np.array(settings["nodes_values"], dtype=float)
        self.feature = np.where(modes == _LEAF, -1, settings["nodes_featureids"])
        is_strict = ~takes_ties & (self.feature >= 0)
        self.threshold[is_strict] = np.nextafter(self.threshold[is_strict], -np.inf)
        self._carry_back(columns)
        self.members: dict[int, list[int]] = defaultdict(list)
        for position, tree in enumerate(settings["nodes_treeids"]):
            self.members[tree].append(position)

    def _carry_back(self, columns: list[Column]) -> None:
        """Restate each split on the graph's input column, undoing the operations before it."""
        features = self.feature.copy()
        for feature in np.unique(features[features >= 0]).tolist():
            column = columns[feature]
            is_on_feature = features == feature
            codes = self.threshold[is_on_feature & self.is_equality]
            if len(codes) and not (column.is_copy and np.all((codes % 1 == 0) & (codes >= 0))):
                raise refusal_of_trees(
                    "a test for equality with something other than a category's code"
                )
            if not np.isnan(filled := column.apply(np.array([np.nan]))[0]):
                self.gap_left[is_on_feature] = filled <= self.threshold[is_on_feature]
            self.feature[is_on_feature] = column.source
            is_ordered = is_on_feature & ~self.is_equality
            self.threshold[is_ordered] = column.largest_inputs(self.threshold[is_ordered])

    def tree(self, number: int, leaves: list[tuple[int, int, float]], width: int) -> Tree:
        """Assemble one tree from its nodes, and its `leaves`: a node, a class and a weight each."""
        tree_nodes = self.members[number]
        positions = dict(zip(self.ids[tree_nodes].tolist(), tree_nodes, strict=True))
        order = tree_nodes[:1]
        left = []
        codes = {}
        for place, node in enumerate(order):
            left.append(len(order))
            if self.feature[node] >= 0:
                last = node
                if self.is_equality[node]:
                    last, codes[place] = self._listed_codes(node, positions)
                order += [positions[self.left[node]], positions[self.right[last]]]
            if len(order) > len(tree_nodes):
                raise refusal_of_trees("nodes that several others lead to")
        values = np.zeros((len(tree_nodes), width))
        rows = {position: row for row, position in enumerate(tree_nodes)}
        for node, k, weight in leaves:
            values[rows[positions[node]], k if width > 1 else 0] += weight
        return Tree(
            self.feature[order],
            self.threshold[order],
            np.array(left),
            np.array(left) + 1,
            self.gap_left[order],
            values[[rows[position] for position in order]],
            codes,
        )

    def _listed_codes(self, node: int, positions: dict[int, int]) -> tuple[int, Array]:
        """Follow the chain of tests that stands for one set of categories, to its last node."""
        codes = [self.threshold[node]]
        for _ in positions:
            following = positions[self.right[node]]
            is_alike = self.is_equality[following] and all(
                each[following] == each[node] for each in (self.feature, self.left, self.gap_left)
            )
            if not is_alike:
                break
            node = following
            codes.append(self.threshold[node])
        return node, np.array(codes)


def refusal_of_trees(cause: str) -> UnverifiableError:
    """Make the error for trees that have something which cannot be read exactly."""
    return UnverifiableError(
        f"The trees of this ONNX graph have {cause}, so they cannot be read exactly.", OTHERWISE
    )
