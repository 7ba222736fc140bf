"""An ONNX graph's SVMRegressor, with a bound on what it loses by working in float32."""

import math
from dataclasses import replace

import numpy as np

from riskbound.inputs import Array
from riskbound.preprocessing.affine import Scaler, Selection
from riskbound.preprocessing.step import OTHERWISE, Step, UnverifiableError
from riskbound.verification.families.kernel.kernels import Kernel
from riskbound.verification.families.network.layers import Layer
from riskbound.verification.families.network.model import Network
from riskbound.verification.families.regression import SIDES, Regression
from riskbound.verification.files.onnx_chain import layers_of
from riskbound.verification.files.onnx_ending import Ending
from riskbound.verification.files.onnx_graph import OnnxGraph
from riskbound.verification.model import VerifiableModel
from riskbound.verification.readers.regressors import kernel_sum

# The most by which one operation in float32 changes a number, as a share of it.
_ROUNDING = float(np.finfo(np.float32).eps) / 2


def machine_of(graph: OnnxGraph, ending: Ending) -> VerifiableModel:
    """Read the SVM that gives the ending's source, with the steps before it and the links after."""
    settings = graph.attributes(ending.source)
    kernel = settings.get("kernel_type", b"LINEAR").decode()
    if settings.get("one_class") or settings.get("post_transform", b"NONE") != b"NONE":
        raise _refusal("one_class or a post_transform")
    layers = layers_of(graph, graph.operands(ending.source)[0])
    weights = np.array(settings["coefficients"])
    intercept = float(settings["rho"][0])
    width = len(layers[-1].bias)
    vectors = np.reshape(settings.get("support_vectors", ()), (-1, width))
    if kernel == "LINEAR" or not len(vectors):
        last = layers[-1].then(Layer.of(vectors.T)) if len(vectors) else layers[-1]
        last = last.then(Layer.of(weights[:, None], intercept))
        network = Network.of([*layers[:-1], last], SIDES, in_float32=True)
        return VerifiableModel((), Regression(network, ending.links))
    if kernel != "RBF":
        raise _refusal(f"the kernel {kernel}")

    gamma = float(settings["kernel_params"][0])
    steps = _scaling_steps(layers)
    doubt = _rounding_of_rbf(gamma, vectors, weights, intercept, layers[0])
    machine = kernel_sum(Kernel(gamma), vectors, weights, intercept)
    return VerifiableModel(steps, replace(machine, links=ending.links, doubt=doubt))


def _scaling_steps(layers: list[Layer]) -> tuple[Step, ...]:
    """Restate the layers before a kernel as steps, if they only pick and scale columns."""
    layer = layers[0]
    sources = layer.weight_sizes.argmax(axis=0)
    factors = layer.weights[sources, np.arange(len(sources))]
    if len(layers) > 1 or not np.allclose(layer.weight_sizes.sum(axis=0), abs(factors), 1e-9, 0):
        raise _refusal("other steps before it than scalers and choices of columns")
    scaler = Scaler(factor=factors, shift=layer.bias)
    takes_all = np.array_equal(sources, np.arange(len(layer.weights)))
    return (scaler,) if takes_all else (Selection(sources), scaler)


def _rounding_of_rbf(
    gamma: float, vectors: Array, weights: Array, intercept: float, scaling: Layer
) -> float:
    """Bound the rounding error of a sum of RBF kernels, on any row that has passed `scaling`."""
    # A scaled row x is off by at most n_operations (‖x‖ + 2 ‖bias‖) roundings. At a distance d from
    # a vector s, ‖x‖ <= ‖s‖ + d, and the kernel's slope is at most sqrt(2 gamma / e), and 1 / d.
    lengths = np.linalg.norm(vectors, axis=1) + 2 * np.linalg.norm(scaling.bias_sizes)
    from_inputs = scaling.n_operations * (lengths * math.sqrt(2 * gamma / math.e) + 1)
    # The exponent t is off by a share, and t exp(-t) is below 1.
    from_kernel = vectors.shape[1] + 8
    from_sum = (len(weights) + 2) * (np.abs(weights).sum() + abs(intercept))
    return float(_ROUNDING * (np.abs(weights) @ (from_inputs + from_kernel) + from_sum))


def _refusal(cause: str) -> UnverifiableError:
    """Make the error for an SVM that has something whose worst case cannot be bounded."""
    return UnverifiableError(
        f"The SVMRegressor of this ONNX graph has {cause}, so its worst case cannot be proven.",
        OTHERWISE,
    )
