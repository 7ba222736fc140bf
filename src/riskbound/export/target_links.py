"""The maps from a regressor's raw output to the target's units, as ONNX operators."""

from typing import NamedTuple

from riskbound.export.graph import ROUNDING, Graph, Tensor, UnexportableError
from riskbound.verification.families.target_links import TargetLink

# Two libraries' versions of a function such as exp differ by fewer roundings than this.
_ROUNDINGS_IN_A_FUNCTION = 16


class Rounded(NamedTuple):
    """A column of numbers within `error` of the run's. With no error, they are the same."""

    value: Tensor
    error: Tensor | None

    def least(self, graph: Graph) -> Tensor:
        """Bound the run's numbers from below."""
        return self.value if self.error is None else graph.apply("Sub", self.value, self.error)

    def most(self, graph: Graph) -> Tensor:
        """Bound the run's numbers from above."""
        return self.value if self.error is None else graph.apply("Add", self.value, self.error)

    def with_rounding(self, graph: Graph, size: Tensor, n_operations: int) -> "Rounded":
        """Add to the error what so many operations can round away from numbers of this size."""
        error = graph.apply("Mul", graph.apply("Abs", size), n_operations * ROUNDING)
        if self.error is not None:
            error = graph.apply("Add", self.error, error)
        return Rounded(self.value, error)


def linked(graph: Graph, output: Rounded, link: TargetLink) -> Rounded:
    """Map raw outputs as `TargetLink.forward` does, and carry their error along."""
    scaled = graph.apply("Mul", output.value, float(link.factor))
    inner = Rounded(graph.apply("Add", scaled, float(link.shift)), None)
    if output.error is not None:
        inner = inner._replace(error=graph.apply("Mul", output.error, float(link.factor)))
        inner = inner.with_rounding(graph, scaled, 2).with_rounding(graph, inner.value, 2)
    if link.function == "identity":
        return inner

    value = _function(graph, link.function, inner.value)
    error = None
    if inner.error is not None:
        ends = [_function(graph, link.function, z) for z in (inner.least(graph), inner.most(graph))]
        changes = [graph.apply("Abs", graph.apply("Sub", end, value)) for end in ends]
        error = graph.apply("Max", *changes)
    return Rounded(value, error).with_rounding(graph, value, _ROUNDINGS_IN_A_FUNCTION)


def _function(graph: Graph, name: str, z: Tensor) -> Tensor:
    """Apply the function of this name, with all digits kept also where its result is small."""
    match name:
        case "exp":
            return graph.apply("Exp", z)
        case "expm1":
            return _expm1(graph, z)
        case "exp2":
            return graph.apply("Pow", 2.0, z)
        case "exp10":
            return graph.apply("Pow", 10.0, z)
        case "sinh":
            twice = graph.apply("Sub", _expm1(graph, z), _expm1(graph, graph.apply("Neg", z)))
            return graph.apply("Mul", twice, 0.5)
        case "sigmoid":
            odds = graph.apply("Exp", graph.apply("Neg", z))
            return graph.apply("Reciprocal", graph.apply("Add", odds, 1.0))
        case "signed_square":
            return graph.apply("Mul", z, graph.apply("Abs", z))
        case "square":
            return graph.apply("Mul", z, z)
    raise UnexportableError(f"The target's link {name!r} has no ONNX form here.")


def _expm1(graph: Graph, z: Tensor) -> Tensor:
    """Compute exp(z) - 1, which ONNX lacks. Near 0, z / log(exp(z)) restores the lost digits."""
    power = graph.apply("Exp", z)
    plain = graph.apply("Sub", power, 1.0)
    restored = graph.apply("Mul", plain, graph.apply("Div", z, graph.apply("Log", power)))
    near_zero = graph.apply("Where", graph.apply("Equal", power, 1.0), z, restored)
    return graph.apply("Where", graph.apply("Less", graph.apply("Abs", z), 1.0), near_zero, plain)
