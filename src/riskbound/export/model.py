"""A whole model as an ONNX file: its inputs, its outputs and what is known of it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskbound.data import Schema
from riskbound.export.families import answers_of, ranking_of, without_form
from riskbound.export.graph import Graph, UnexportableError
from riskbound.export.links import link_values
from riskbound.export.regressors import interval_of
from riskbound.export.sets import set_of
from riskbound.export.splits import innermost
from riskbound.export.steps import WHAT_EXPORTS, Table
from riskbound.inputs import Array
from riskbound.verification.families.sets import Sets
from riskbound.verification.families.thresholded import Thresholded
from riskbound.verification.families.trees.leaf_sums import LeafSums
from riskbound.verification.model import Family, VerifiableModel

# The one input of a model whose columns have no names.
MATRIX = "X"


@dataclass(frozen=True)
class Exportable:
    """A model, the columns that it takes, and the position of the class that it scores, if any."""

    model: VerifiableModel
    schema: Schema
    positive: int | None

    @property
    def column_names(self) -> list[str] | None:
        """Name the inputs. None if the columns are only numbered, and so come as one matrix."""
        names = list(self.schema.names or ())
        numberings = [[str(first + j) for j in range(len(names))] for first in (0, 1)]
        return None if names in numberings and not self.schema.categorical else names

    @property
    def classes(self) -> list[Any]:
        """List the classes as the run's `predict` gives them."""
        own = dict(self.schema.frame_labels)
        return [own.get(each, each) for each in self.model.classes_.tolist()]

    @property
    def labels(self) -> Array:
        """List what the file can answer. If it may abstain, that is text, and the last is ""."""
        core = self.model.core
        if isinstance(core, Thresholded) and core.positive is None:
            return np.array([*map(str, self.classes), ""], dtype=object)
        labels = np.array(self.classes)
        return labels.astype(object) if labels.dtype.kind == "U" else labels

    def to_bytes(self, description: str, metadata: Mapping[str, str]) -> bytes:
        """Write the model as the content of an ONNX file."""
        graph = Graph()
        table = self._inputs(graph)
        if self.model.predicts_numbers:
            for name, column in interval_of(graph, self.model, table)._asdict().items():
                graph.add_output(name, graph.apply("Squeeze", column, [1]), float)
        else:
            self._add_classes(graph, table)
            metadata = {**metadata, **self._facts_of_classes()}
        if self.schema.names is None and _takes_absent_for_missing(self.model.core):
            raise UnexportableError(
                "The trees tell a sparse row's absent cells from zeros, and a matrix cannot. "
                f"{WHAT_EXPORTS}"
            )
        return graph.to_bytes(description, metadata)

    def _add_classes(self, graph: Graph, table: Table) -> None:
        """Declare a classifier's outputs: its label, and any score, probabilities and set."""
        model = self.model
        n_classes = len(self.classes)
        answers = answers_of(graph, model, table)
        labels = self.labels
        graph.add_output("label", graph.apply("Gather", labels, answers.positions), labels.dtype)
        if answers.scores is not None:
            ranking = ranking_of(graph, answers.scores, n_classes, self.positive)
            graph.add_output("score", ranking.score, float)
            if model.probability_link is not None:
                shares = link_values(graph, model.probability_link, answers.scores, n_classes)
                graph.add_output("probabilities", shares, float, n_classes)
        if isinstance(model.core, Sets):
            if answers.scores is None:
                raise without_form(model.core.scorer)
            graph.add_output("set", set_of(graph, model.core, answers.scores), bool, n_classes)

    def _facts_of_classes(self) -> dict[str, str]:
        """Give the metadata that says how to read a classifier's outputs."""
        facts = {"classes": json.dumps(self.classes, ensure_ascii=False)}
        if self.positive is not None:
            facts["positive"] = str(self.classes[self.positive])
        if isinstance(self.model.core, Thresholded):
            facts["threshold"] = repr(float(self.model.core.threshold))
        return facts

    def _inputs(self, graph: Graph) -> Table:
        """Declare an input for each named column, or else one matrix."""
        if (names := self.column_names) is None:
            return Table(graph.add_input(MATRIX, float, self.schema.n_features))
        numbers = []
        texts = {}
        for j, name in enumerate(names):
            if name in self.schema.categorical:
                texts[j] = graph.add_input(name, object)
            else:
                numbers.append(graph.as_column(graph.add_input(name, float)))
        return Table(graph.side_by_side(numbers) if numbers else None, texts)


def _takes_absent_for_missing(core: Family) -> bool:
    """Tell whether some trees within a model read a sparse row's absent cells as missing."""
    core = innermost(core)
    if isinstance(core, LeafSums):
        return core.absent_is_gap
    return any(_takes_absent_for_missing(part.core) for part in core.parts)
