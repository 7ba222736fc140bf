"""The last operators of a regressor's ONNX graph, which turn one number into the prediction."""

from typing import NamedTuple

import numpy as np

from riskbound.verification.families.target_links import TargetLink
from riskbound.verification.files.onnx_graph import RESHAPING, OnnxGraph

_FUNCTIONS = {"Exp": "exp", "Sigmoid": "sigmoid"}


class Ending(NamedTuple):
    """The tensor `source` holds the raw output, which passes the `links` in turn."""

    source: str
    links: tuple[TargetLink, ...]


def ending_of(graph: OnnxGraph, output: str) -> Ending:
    """Follow an output of one number a row back through every operator that is a rising map."""
    tensor = graph.before(output, *RESHAPING)
    if (step := _last_step(graph, tensor)) is None:
        return Ending(tensor, ())
    operand, link = step
    source, links = ending_of(graph, operand)
    return Ending(source, (*links, link))


def _last_step(graph: OnnxGraph, tensor: str) -> tuple[str, TargetLink] | None:
    """Give the tensor that this one is a rising map of, and that map; or None if it is none."""
    if not (operator := graph.operator(tensor)):
        return None
    operands = graph.operands(tensor)
    if operator == "Cast":
        # Even a link that changes nothing allows for rounding to float32.
        is_precise = graph.dtype(graph.attributes(tensor)["to"]) in (np.float32, np.float64)
        return (operands[0], TargetLink()) if is_precise else None
    if operator in _FUNCTIONS:
        return operands[0], TargetLink(_FUNCTIONS[operator])
    if operator not in ("Add", "Sub", "Mul", "Div"):
        return None
    if operator in ("Add", "Mul") and graph.constant(operands[0]) is not None:
        operands.reverse()
    constant = graph.constant(operands[1])
    if constant is None or constant.size != 1 or constant.dtype not in (np.float32, np.float64):
        return None
    value = float(constant.item())
    if operator in ("Add", "Sub"):
        return operands[0], TargetLink(shift=value if operator == "Add" else -value)
    if not value > 0:
        return None
    return operands[0], TargetLink(factor=value if operator == "Mul" else 1 / value)
