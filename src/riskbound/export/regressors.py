"""A regressor's predictions and intervals as ONNX operators.

The runtime adds in another order than the run does. Each interval is widened by a bound on that
difference, so that it holds the certified one.
"""

from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from riskbound.export.families import scores_of, without_form
from riskbound.export.graph import ROUNDING, Graph, Tensor
from riskbound.export.kernels import pair_score_errors
from riskbound.export.steps import Table, after_steps
from riskbound.export.target_links import Rounded, linked
from riskbound.verification.families.ensembles import Mean, Median, Predicted
from riskbound.verification.families.intervals import Intervals
from riskbound.verification.families.kernel.support_model import SupportModel
from riskbound.verification.families.linear import Linear
from riskbound.verification.families.network.model import Network
from riskbound.verification.families.regression import HIGHER, LOWER, Regression
from riskbound.verification.families.trees.leaf_sums import LeafSums
from riskbound.verification.model import Family, VerifiableModel


class Interval(NamedTuple):
    """Each row's prediction and the ends of its interval, as matrices of one column."""

    prediction: Tensor
    lower: Tensor
    upper: Tensor


def interval_of(graph: Graph, model: VerifiableModel, table: Table) -> Interval:
    """Pass rows through a model with intervals, as `IntervalRegressor.predict_interval` does."""
    core = model.core
    if not isinstance(core, Intervals):
        raise without_form(core)
    table = after_steps(graph, model.steps, table)

    def predicted(member: VerifiableModel) -> Rounded:
        output = _after_model(graph, member, table)
        return output._replace(value=graph.finite(output.value))

    point = predicted(core.point)
    lower = point.least(graph)
    upper = point.most(graph)
    if core.low is not None:
        lower = graph.apply("Min", lower, predicted(core.low).least(graph))
    if core.high is not None:
        upper = graph.apply("Max", upper, predicted(core.high).most(graph))
    room = graph.constant(float(core.offset))
    if core.scale is not None:
        room = graph.apply("Mul", predicted(core.scale).most(graph), room)
    return Interval(point.value, graph.apply("Sub", lower, room), graph.apply("Add", upper, room))


def _after_model(graph: Graph, model: VerifiableModel, table: Table) -> Rounded:
    return _output(graph, model.core, after_steps(graph, model.steps, table))


def _output(graph: Graph, core: Family, table: Table) -> Rounded:
    """Give a regression's prediction, or the raw output that a scorer within one gives."""
    match core:
        case Regression():
            return reduce(partial(linked, graph), core.links, _output(graph, core.scorer, table))
        case Predicted():
            return _output(graph, core.regression, table)
        case Mean():
            return _mean(graph, core, table)
        case Median():
            return _median(graph, core, table)
    scores = scores_of(graph, core, table)
    margin = graph.apply("Sub", graph.columns(scores, [HIGHER]), graph.columns(scores, [LOWER]))
    return Rounded(margin, _error(graph, core, table))


def _error(graph: Graph, core: Family, table: Table) -> Tensor | None:
    """Bound how far the runtime's margin may lie from the run's. None if they are the same."""
    match core:
        case LeafSums():
            return None
        case SupportModel():
            return pair_score_errors(graph, core, table.matrix)
        case Linear():
            sizes: Family = replace(core, coef=abs(core.coef), intercept=abs(core.intercept))
            n_operations = core.coef.shape[1] + 4
        case Network():
            layers = [replace(e, weights=abs(e.weights), bias=abs(e.bias)) for e in core.layers]
            sizes = replace(core, layers=tuple(layers))
            n_operations = sum(len(layer.weights) + 4 for layer in layers)
        case _:
            raise without_form(core)
    # In any order, a sum is off by at most one rounding of its terms' total size for each term.
    totals = scores_of(graph, sizes, Table(graph.apply("Abs", table.matrix)))
    return graph.apply("Mul", graph.row_sums(totals), n_operations * ROUNDING)


def _mean(graph: Graph, mean: Mean, table: Table) -> Rounded:
    """Add up the members' weighted predictions, in the order in which the run does."""
    outputs = [_after_model(graph, member.model, table) for member in mean.members]
    terms = [
        graph.apply("Mul", output.value, float(member.weight))
        for member, output in zip(mean.members, outputs, strict=True)
    ]
    value = reduce(partial(graph.apply, "Add"), terms)
    if (error := _largest_error(graph, outputs)) is None:
        return Rounded(value, None)
    size = graph.row_sums(graph.apply("Abs", graph.side_by_side(terms)))
    return Rounded(value, error).with_rounding(graph, size, len(terms) + 1)


def _median(graph: Graph, median: Median, table: Table) -> Rounded:
    """Find each row's least prediction such that those up to it have half of the weight."""
    outputs = [_after_model(graph, member, table) for member in median.members]
    values = graph.side_by_side([output.value for output in outputs])
    rising, order = graph.apply_for_several("TopK", 2, values, [len(outputs)], axis=1, largest=0)
    totals = graph.apply("CumSum", graph.apply("Gather", median.weights.astype(float), order), 1)
    half = graph.apply("Mul", graph.columns(totals, [-1]), 0.5)
    place = graph.first_highest(graph.cast(graph.apply("GreaterOrEqual", totals, half), float))
    value = graph.apply("GatherElements", rising, graph.as_column(place), axis=1)
    return Rounded(value, _largest_error(graph, outputs))


def _largest_error(graph: Graph, outputs: list[Rounded]) -> Tensor | None:
    """Give the largest of the members' errors, which is the most that a mean or median moves."""
    errors = [output.error for output in outputs if output.error is not None]
    return graph.apply("Max", *errors) if errors else None
