"""An ONNX graph as dense layers and ReLUs. Each run of affine operators becomes one layer."""

from contextlib import suppress
from dataclasses import replace
from math import prod
from typing import NamedTuple, cast

import numpy as np
from scipy import sparse

from riskbound.inputs import Array, Matrix, dense
from riskbound.preprocessing.affine import selecting
from riskbound.preprocessing.step import OTHERWISE, UnverifiableError
from riskbound.verification.families.network.layers import Layer
from riskbound.verification.files.onnx_graph import RESHAPING, OnnxGraph

_EITHER_SIDE = "Add", "Sub", "Mul"
_READ = (
    *_EITHER_SIDE, "Div", "MatMul", "Gemm", "Relu", "Cast", "Dropout", "BatchNormalization",
    "Scaler", "LinearClassifier", "Gather", "ArrayFeatureExtractor", "LeakyRelu", "PRelu",
    "LinearRegressor",
)  # fmt: skip


class _Tensor(NamedTuple):
    """What these layers make of a row, with a ReLU after each but the last.

    Their weights may be sparse, until `layers_of` hands them out.
    """

    layers: list[Layer]
    shape: tuple[int, ...]

    @property
    def width(self) -> int:
        """Count the tensor's values for one row."""
        return prod(self.shape)

    def then(self, weights: Matrix, bias: Array | float = 0.0) -> "_Tensor":
        """Apply an affine map, by merging it into the last layer."""
        last = self.layers[-1].then(Layer.of(cast(Array, weights), bias))
        return _Tensor([*self.layers[:-1], last], weights.shape[1:])

    def elementwise(self, factor: Array | float, shift: Array | float) -> "_Tensor":
        """Multiply each value by its factor, and add its shift."""
        factor, shift = (np.broadcast_to(e, (1, *self.shape)).ravel() for e in (factor, shift))
        scaled = self.then(sparse.diags_array(factor.astype(float), format="csr"), shift)
        return scaled._replace(shape=self.shape)

    def leaky(self, slope: Array | float) -> "_Tensor":
        """Apply a leaky ReLU as relu(x) - slope relu(-x), with a second unit for each."""
        same = sparse.eye_array(self.width, format="csr")
        slopes = sparse.diags_array(np.broadcast_to(slope, (1, *self.shape)).ravel().astype(float))
        doubled = self.then(sparse.hstack([same, -same], format="csr"))
        joining = Layer.of(sparse.vstack([same, -slopes], format="csr"))
        return _Tensor([*doubled.layers, joining], self.shape)


def logits_of(graph: OnnxGraph, output: str, is_label: bool) -> str:
    """Name the tensor whose highest entry, or whose sign, gives this output's class."""
    if is_label:
        _, output = graph.listed_classes(output)
        if graph.operator(output) == "LinearClassifier":
            return output
        is_argmax = graph.operator(output) == "ArgMax"
        if not (is_argmax and graph.is_across_columns(graph.attributes(output).get("axis", 0))):
            raise _refusal(graph, output)
        output = graph.operands(output)[0]
    tensor = graph.before(output, *RESHAPING)
    if graph.operator(tensor) == "Gather" and graph.attributes(tensor).get("axis") in (1, -1):
        # The one column of a single probability.
        source = graph.operands(tensor)[0]
        tensor = source if graph.operator(source) == "Sigmoid" else tensor
    if graph.operator(tensor) == "Concat" and len(pair := graph.operands(tensor)) == 2:
        # Two classes' probabilities, as 1 - p and p.
        one, second = graph.operands(pair[0]) if graph.operator(pair[0]) == "Sub" else ("", "")
        is_pair = second == pair[1] and np.all(graph.constant(one) == 1)
        tensor = second if is_pair and graph.operator(second) == "Sigmoid" else tensor
    if graph.operator(tensor) in ("Softmax", "LogSoftmax", "Sigmoid"):
        if not graph.is_across_columns(graph.attributes(tensor).get("axis", 1)):
            raise _refusal(graph, tensor)
        logits = graph.operands(tensor)[0]
        # Several sigmoids round to a tie at 1, and a softmax of one value is constant.
        if (graph.operator(tensor) == "Sigmoid") != (_read(graph, logits).width == 1):
            raise _refusal(graph, tensor)
        return logits
    if is_label and _read(graph, tensor).width == 1:
        raise _refusal(graph, tensor)
    return tensor


def layers_of(graph: OnnxGraph, logits: str) -> list[Layer]:
    """Read the graph from its input up to this tensor as dense layers."""
    return [
        replace(layer, weights=dense(layer.weights), weight_sizes=dense(layer.weight_sizes))
        for layer in _read(graph, logits).layers
    ]


def _read(graph: OnnxGraph, name: str) -> _Tensor:
    """Read a tensor as layers on the graph's input, and refuse an operator that does not fit."""
    if not (operator := graph.operator(name)):
        return _input(graph, name)
    if not graph.is_first_output(name):
        raise _refusal(graph, name)
    operands = graph.operands(name)
    settings = graph.attributes(name)
    if operator == "Concat" and settings["axis"] in (1, -1):
        return _side_by_side(graph, name)
    constants = [graph.constant(each) for each in operands if each]
    moving = [i for i, each in enumerate(constants) if each is None]
    # A Reshape may work out its shape from the number of rows.
    if operator in RESHAPING and moving[:1] == [0]:
        operand = _read(graph, operands[0])
        return operand if operator == "Identity" else operand._replace(shape=(operand.width,))
    if operator not in _READ or len(moving) != 1 or (moving[0] and operator not in _EITHER_SIDE):
        raise _refusal(graph, name)
    x = _read(graph, operands[moving[0]])
    known = [e for e in constants if e is not None]
    # It fails where the shapes do not fit a flat row.
    with suppress(ValueError):
        if (result := _applied(graph, name, x, known, is_second=bool(moving[0]))) is not None:
            return result
    raise _refusal(graph, name)


def _applied(
    graph: OnnxGraph, name: str, x: _Tensor, known: list[Array], is_second: bool
) -> _Tensor | None:
    """Apply the operator that makes the tensor `name` to x, or give None if it cannot be read.

    `known` holds its constant operands, and x comes after the first of them if `is_second`.
    """
    operator = graph.operator(name)
    settings = graph.attributes(name)
    is_flat = len(x.shape) == 1
    if operator in ("Gather", "ArrayFeatureExtractor"):
        is_by_column = is_flat and (operator != "Gather" or settings.get("axis") in (1, -1))
        return x.then(selecting(x.width, known[0].ravel() % x.width)) if is_by_column else None
    if operator == "Dropout":
        return None if np.any(known[1:]) else x
    if any(each.dtype not in (np.float32, np.float64) for each in known):
        return None
    known = [each.astype(float) for each in known]
    match operator:
        case "Relu":
            return _Tensor([*x.layers, _copying(x.width, np.arange(x.width))], x.shape)
        case "LeakyRelu":
            return x.leaky(settings.get("alpha", np.float32(0.01)))
        case "PRelu":
            return x.leaky(known[0])
        case "Cast" if graph.dtype(settings["to"]) in (np.float32, np.float64):
            return x.elementwise(1.0, 0.0)
        case "Add":
            return x.elementwise(1.0, known[0])
        case "Sub":
            return x.elementwise(-1.0, known[0]) if is_second else x.elementwise(1.0, -known[0])
        case "Mul":
            return x.elementwise(known[0], 0.0)
        case "Div" if known[0].all():
            return x.elementwise(1 / known[0], 0.0)
        case "Scaler":
            shifted = x.elementwise(1.0, -np.array(settings["offset"]))
            return shifted.elementwise(np.array(settings["scale"]), 0.0)
        case "MatMul" if is_flat and known[0].ndim in (1, 2):
            return x.then(known[0].reshape(len(known[0]), -1))
        case "Gemm" if is_flat and not settings.get("transA"):
            weights = settings.get("alpha", 1) * (
                known[0].T if settings.get("transB") else known[0]
            )
            return x.then(weights).elementwise(1.0, settings.get("beta", 1) * sum(known[1:]))
        case "BatchNormalization" if is_flat and not settings.get("training_mode"):
            scale, bias, mean, variance = known
            factor = scale / np.sqrt(variance + settings.get("epsilon", np.float32(1e-5)))
            return x.elementwise(1.0, -mean).elementwise(factor, bias)
        case "LinearRegressor" if settings.get("post_transform", b"NONE") != b"NONE":
            return None
        case "LinearClassifier" | "LinearRegressor" if is_flat:
            weights = np.reshape(settings["coefficients"], (-1, x.width)).T
            return x.then(weights, np.array(settings.get("intercepts", 0.0)))
    return None


def _input(graph: OnnxGraph, name: str) -> _Tensor:
    """Read one of the graph's inputs as a copy of its columns among all the inputs'."""
    shapes = {each.name: graph.row_shape(each) or (1,) for each in graph.inputs}
    kinds = {graph.dtype(each.type.tensor_type.elem_type) for each in graph.inputs}
    is_real = all(each.kind in "iu" or each in (np.float32, np.float64) for each in kinds)
    if name not in shapes or not (is_real and all(map(prod, shapes.values()))):
        raise _refusal(graph, name)
    ends = dict(zip(shapes, np.cumsum([prod(each) for each in shapes.values()]), strict=True))
    columns = np.arange(ends[name] - prod(shapes[name]), ends[name])
    return _Tensor([_copying(max(ends.values()), columns)], shapes[name])


def _copying(width: int, columns: Array) -> Layer:
    """Make a layer that copies these columns of `width` inputs."""
    return replace(Layer.of(cast(Array, selecting(width, columns))), n_operations=1)


def _side_by_side(graph: OnnxGraph, name: str) -> _Tensor:
    """Read a Concat of flat tensors that have passed no ReLU as one layer."""
    parts = [_read(graph, each) for each in graph.operands(name)]
    if any(len(each.layers) > 1 or len(each.shape) > 1 for each in parts):
        raise _refusal(graph, name)
    layers = [each.layers[0] for each in parts]
    joined = Layer(
        cast(Array, sparse.hstack([sparse.csr_array(e.weights) for e in layers], format="csr")),
        np.concatenate([each.bias for each in layers]),
        cast(
            Array, sparse.hstack([sparse.csr_array(e.weight_sizes) for e in layers], format="csr")
        ),
        np.concatenate([each.bias_sizes for each in layers]),
        max(each.n_operations for each in layers),
    )
    return _Tensor([joined], joined.bias.shape)


def _refusal(graph: OnnxGraph, tensor: str) -> UnverifiableError:
    """Make the error that names the operator at which the graph cannot be read as a network."""
    return UnverifiableError(
        f"This ONNX graph is neither a tree ensemble nor a chain of dense layers and ReLUs, "
        "because of the "
        f"{graph.operator(tensor) or 'input'} that gives {tensor!r}, so its worst case cannot be "
        f"proven.",
        OTHERWISE,
    )
