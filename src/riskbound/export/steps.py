"""A model's preprocessing steps as ONNX operators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from riskbound.export.categories import category_positions
from riskbound.export.graph import Graph, Tensor, UnexportableError
from riskbound.preprocessing.affine import FixedScaler, Scaler, Selection
from riskbound.preprocessing.as_fitted import AsFitted
from riskbound.preprocessing.columns import Densified, Imputer, SideBySide
from riskbound.preprocessing.step import Step
from riskbound.preprocessing.table_coder import CategoryNumberer, TableCoder

WHAT_EXPORTS = "Models that riskbound trains by name can be exported. Others have their own tools."


@dataclass(frozen=True)
class Table:
    """Rows in a graph: a matrix of any numeric columns, and each column of text by its position."""

    numbers: Tensor | None
    texts: Mapping[int, Tensor] = field(default_factory=dict)

    @property
    def matrix(self) -> Tensor:
        """Give the rows as one matrix, and refuse any that still hold text."""
        if self.texts or self.numbers is None:
            raise UnexportableError(f"The model codes text in its own way. {WHAT_EXPORTS}")
        return self.numbers

    @property
    def any_part(self) -> Tensor:
        """Give some tensor that has the table's number of rows."""
        return self.numbers or next(iter(self.texts.values()))


def after_steps(graph: Graph, steps: Sequence[Step | SideBySide], table: Table) -> Table:
    """Pass rows through the steps, and refuse a step that has no ONNX form here."""
    for step in steps:
        table = _after_step(graph, step, table)
    return table


def _after_step(graph: Graph, step: Step | SideBySide, table: Table) -> Table:
    match step:
        case AsFitted() if _keeps_cells(step):
            return table
        case Densified():
            return table
        case TableCoder() if set(table.texts) != set(step.categorical.tolist()):
            raise UnexportableError("The model and its table differ in which columns hold text.")
        case CategoryNumberer():
            return Table(_numbered(graph, step, table))
        case TableCoder():
            return Table(_coded(graph, step, table))
        case FixedScaler():
            return Table(_standardised(graph, step, graph.finite(table.matrix)))
        case Scaler():
            scaled = graph.apply("Mul", _standardised(graph, step, table.matrix), 1.0 * step.factor)
            return Table(graph.apply("Add", scaled, 1.0 * step.shift))
        case Selection():
            return Table(graph.columns(table.matrix, step.positions))
        case Imputer() if step.marker is None:
            numbers = table.matrix
            filled = graph.columns(_filled(graph, step, numbers), step.kept)
            return Table(graph.side_by_side([filled, _missing_flags(graph, step, numbers)]))
    raise UnexportableError(
        f"The model has a step of the kind {step.kind!r}, which has no ONNX form here. "
        f"{WHAT_EXPORTS}"
    )


def _keeps_cells(step: AsFitted) -> bool:
    """Tell whether this step leaves each column in its place, and each number a number."""
    return not len(step.truths) and np.array_equal(step.positions, np.arange(step.width))


def _standardised(graph: Graph, step: Scaler | FixedScaler, numbers: Tensor) -> Tensor:
    return graph.apply("Div", graph.apply("Sub", numbers, 1.0 * step.centre), 1.0 * step.scale)


def _filled(graph: Graph, step: TableCoder | Imputer, numbers: Tensor) -> Tensor:
    return graph.apply("Where", graph.apply("IsNaN", numbers), step.fills.astype(float), numbers)


def _missing_flags(graph: Graph, step: TableCoder | Imputer, numbers: Tensor) -> Tensor:
    return graph.cast(graph.apply("IsNaN", graph.columns(numbers, step.flagged)), float)


def _coded(graph: Graph, coder: TableCoder, table: Table) -> Tensor:
    """Give the filled numbers, the flags of missing ones, and an indicator for each category."""
    parts = []
    if table.numbers is not None:
        parts += [_filled(graph, coder, table.numbers), _missing_flags(graph, coder, table.numbers)]
    for j, known in enumerate(coder.categories):
        if known:
            positions = category_positions(graph, table.texts[j], known)
            parts.append(graph.apply("Gather", np.eye(len(known) + 1, len(known)), positions))
    return graph.side_by_side(parts)


def _numbered(graph: Graph, coder: CategoryNumberer, table: Table) -> Tensor:
    """Give the columns in place, with a category as its number and an unknown one as NaN."""
    parts = [] if table.numbers is None else [table.numbers]
    for j in coder.categorical.tolist():
        known = coder.categories[j] or ()
        positions = category_positions(graph, table.texts[j], known)
        codes = np.append(np.arange(len(known)), np.nan)
        parts.append(graph.apply("Gather", codes[:, None], positions))
    order = np.argsort(np.concatenate([coder.numeric, coder.categorical]))
    return graph.columns(graph.side_by_side(parts), order)
