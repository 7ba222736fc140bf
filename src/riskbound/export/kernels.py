"""A support vector machine's scores as ONNX operators."""

from dataclasses import replace
from typing import cast

import numpy as np
from scipy import sparse

from riskbound.export.graph import ROUNDING, Graph, Tensor
from riskbound.inputs import Array, Matrix, dense
from riskbound.verification.families.kernel.support_model import SupportModel

# Expanding ‖x - s‖² costs gamma ‖s‖² rounding errors in the exponent. In a column that reaches
# beyond this, differences are taken one by one.
_FAR = 1e3


def pair_scores(graph: Graph, svm: SupportModel, features: Tensor) -> Tensor:
    """Score each pair of classes i < j, positive where i wins."""
    key = features, id(svm.vectors), svm.kernel
    if key not in graph.shared:
        graph.shared[key] = _kernel_values(graph, svm, graph.finite(features))
    sums = graph.apply("MatMul", graph.columns(graph.shared[key], svm.support), svm.weights)
    return graph.apply("Add", sums, svm.intercepts)


def pair_score_errors(graph: Graph, svm: SupportModel, features: Tensor) -> Tensor:
    """Bound how far rounding can part the runtime's `pair_scores` from the run's."""
    kernel = svm.kernel
    weights = np.abs(svm.weights)
    intercepts = np.abs(svm.intercepts)
    n_in_product = svm.vectors.shape[1] + 4
    n_in_sum = len(weights) + 2
    if kernel.degree is not None:
        positive = replace(kernel, coef0=abs(kernel.coef0))
        absolute = replace(svm, vectors=cast(Matrix, abs(svm.vectors)), kernel=positive)
        values = _kernel_values(graph, absolute, graph.apply("Abs", features))
        sums = graph.apply("MatMul", graph.columns(values, svm.support), weights)
        n_operations = kernel.degree * n_in_product + n_in_sum
        return graph.apply("Mul", graph.apply("Add", sums, intercepts), n_operations * ROUNDING)
    # A kernel's value is at most 1, and its exponent is off by a share of the expanded terms.
    stored, _ = _stored_vectors(graph, svm)
    expanded = (kernel.gamma * (stored - np.median(stored, axis=0)) ** 2).clip(max=_FAR).sum(axis=1)
    n_operations = n_in_product * (4 * expanded[svm.support] + 2) + n_in_sum
    return graph.constant(ROUNDING * (n_operations @ weights + n_in_sum * intercepts))


def _stored_vectors(graph: Graph, svm: SupportModel) -> tuple[Array, Array]:
    """Give the vectors as a dense matrix, and the positions of the columns that it has."""
    vectors = svm.vectors
    # Columns in which all sparse vectors are 0 need not be stored.
    used = np.unique(vectors.indices) if sparse.issparse(vectors) else np.arange(vectors.shape[1])
    graph.require_room(vectors.shape[0] * len(used))
    return dense(vectors[:, used]).astype(float), used


def _kernel_values(graph: Graph, svm: SupportModel, features: Tensor) -> Tensor:
    """Compute the kernel between each row and each of the vectors."""
    kernel = svm.kernel
    stored, used = _stored_vectors(graph, svm)
    rows = graph.columns(features, used)
    if kernel.degree is not None:
        # onnxruntime would fuse a factor after the product with it, in single precision.
        products = graph.apply("MatMul", rows, kernel.gamma * stored.T)
        return graph.apply("Pow", graph.apply("Add", products, 1.0 * kernel.coef0), kernel.degree)
    distances = _squared_distances(graph, rows, stored, kernel.gamma)
    if len(unused := np.setdiff1d(np.arange(svm.vectors.shape[1]), used)):
        rest = graph.row_sums(_squared(graph, graph.columns(features, unused)))
        distances = graph.apply("Add", distances, rest)
    return graph.apply("Exp", graph.apply("Mul", distances, -kernel.gamma))


def _squared_distances(graph: Graph, rows: Tensor, vectors: Array, gamma: float) -> Tensor:
    """Compute squared distances to the vectors, accurately enough to go into exp(-gamma ·)."""
    centre = np.median(vectors, axis=0)
    is_far = gamma * ((vectors - centre) ** 2).max(axis=0) > _FAR
    offsets = graph.apply("Mul", graph.apply("Sub", rows, centre), 1.0 * ~is_far)
    others = (vectors - centre) * ~is_far
    distances = graph.apply("MatMul", offsets, -2 * others.T)
    distances = graph.apply("Add", distances, graph.row_sums(_squared(graph, offsets)))
    distances = graph.apply("Add", distances, np.vecdot(others, others))
    for j in np.flatnonzero(is_far).tolist():
        differences = graph.apply("Sub", graph.columns(rows, [j]), vectors[:, j])
        distances = graph.apply("Add", distances, _squared(graph, differences))
    return distances


def _squared(graph: Graph, values: Tensor) -> Tensor:
    return graph.apply("Mul", values, values)
