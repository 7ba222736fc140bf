"""An ONNX graph, run by onnxruntime on the rows of a table."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.inputs import Array, Rows, blocks, dense, numeric_columns, take, to_float
from riskbound.preprocessing.step import UnverifiableError
from riskbound.verification.files.extras import library
from riskbound.verification.files.onnx_chain import layers_of
from riskbound.verification.files.onnx_graph import OnnxGraph

# How nearly two ways of working out one output must agree, which may round differently.
AGREEMENT = 1e-3
_N_PROBES = 16


class OnnxModel(ABC):
    """What a classifier and a regressor share. It predicts from the graph's `output`."""

    def __init__(self, graph: OnnxGraph, output: str) -> None:
        self._graph = graph
        self._output = output
        widths = [prod(graph.row_shape(each)) for each in graph.inputs]
        if not widths or not all(widths) or (len(widths) > 1 and max(widths) > 1):
            raise ValueError("it must take one input of a fixed width, or one for each column")
        self.n_features_in_ = sum(widths)
        if len(widths) > 1:
            self.feature_names_in_ = np.array([each.name for each in graph.inputs], dtype=object)
        self._take_fractions()
        self._session = session_of(graph.model)
        self._rows_at_once = self._fixed_number_of_rows()

    @abstractmethod
    def _raw_output(self) -> str:
        """Name the tensor that a chain of layers would give, before any link."""

    @property
    def text_columns(self) -> list[int]:
        """List the positions of the columns that the graph takes as text."""
        is_text = [kind.kind == "O" for kind in self._kinds]
        return list(np.flatnonzero(np.resize(is_text, self.n_features_in_)).tolist())

    @property
    def listed_categories(self) -> set[str]:
        """Collect the texts that any of the graph's encoders knows."""
        settings = (each for node in self._graph.model.graph.node for each in node.attribute)
        lists = (each.strings for each in settings if each.name in ("cats_strings", "keys_strings"))
        return {text.decode(errors="replace") for each in lists for text in each}

    def _take_fractions(self) -> None:
        """Turn the integer inputs of a chain of layers into floats, and note their names.

        Such a chain treats whole numbers as any others, and an attack makes fractions.
        """
        graph = self._graph
        whole = [e for e, kind in zip(graph.inputs, self._kinds, strict=True) if kind.kind in "iu"]
        self.whole_inputs: list[str] = []
        with suppress(UnverifiableError):
            if whole:
                layers_of(graph, self._raw_output())
                del graph.model.graph.value_info[:]
            for declared in whole:
                declared.type.tensor_type.elem_type = graph.onnx.TensorProto.FLOAT
                self.whole_inputs.append(declared.name)

    def require_whole_numbers(self, X: Rows) -> None:
        """Refuse fractions in inputs declared as integers, where only an attacker may put them."""
        if not self.whole_inputs:
            return
        for name, values in self._feeds(X).items():
            if name in self.whole_inputs and len(odd := values[values % 1 != 0]):
                raise ValueError(
                    f"The ONNX input {name!r} takes whole numbers, and the rows hold {odd[0]:g}. "
                    "Round them as they are rounded in use."
                )

    @property
    def _kinds(self) -> list[np.dtype[Any]]:
        """List the dtype of each of the graph's inputs."""
        return [self._graph.dtype(each.type.tensor_type.elem_type) for each in self._graph.inputs]

    def _blank_rows(self, n_rows: int) -> Array:
        """Make rows of zeros, with empty text in the columns of text."""
        cells = np.zeros((n_rows, self.n_features_in_), dtype=object)
        cells[:, self.text_columns] = ""
        return cells

    def _fixed_number_of_rows(self) -> int:
        """Find how many rows the graph takes at a time, which is 0 for any number."""
        if self._graph.takes_bare_row:
            return 1
        if declared := self._graph.inputs[0].type.tensor_type.shape.dim[0].dim_value:
            return int(declared)
        # A Reshape inside may be for one row, whatever the input declares.
        sizes = []
        for n_rows in 1, 2:
            with suppress(Exception):
                (values,) = self._session.run([self._output], self._feeds(self._blank_rows(n_rows)))
                sizes.append(len(values) if isinstance(values, list) else np.size(values))
        return int(len(sizes) == 1 or (len(sizes) == 2 and sizes[1] != 2 * sizes[0]))

    def _run(self, X: Rows, output: str, session: Any = None) -> Array:
        """Compute one output for all rows, in batches of a size that the graph takes."""
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but the model takes {self.n_features_in_}."
            )
        fixed = self._rows_at_once
        results = []
        for block in blocks(X.shape[0], 8 * X.shape[1]):
            feeds = self._feeds(take(X, block))
            n = block.stop - block.start
            for start in range(0, n, fixed or n):
                rows = np.arange(start, start + (fixed or n)).clip(max=n - 1)
                picked = start if self._graph.takes_bare_row else rows
                try:
                    (result,) = (session or self._session).run(
                        [output], {name: each[picked] for name, each in feeds.items()}
                    )
                except Exception as error:
                    raise ValueError(f"onnxruntime refuses these rows: {error}") from None
                if isinstance(result, list):
                    result = list(map(self._in_class_order, result))
                results.append(np.reshape(result, (len(rows), -1))[: n - start])
        return np.concatenate(results)

    def _in_class_order(self, by_class: dict[Any, float]) -> list[float]:
        """List one row's entries of a ZipMap."""
        return list(by_class.values())

    @staticmethod
    def _some_rows(n_rows: int) -> list[int]:
        """Pick the first, the middle and the last row."""
        return list(np.linspace(0, n_rows - 1, min(n_rows, 3)).astype(int).tolist())

    @staticmethod
    def _gives_nan(row: int) -> ValueError:
        """Make the error for a row whose output is NaN."""
        return ValueError(
            f"The ONNX graph gives NaN for row {row} (counted from 0). If it lacks a value, fill "
            "it as it is filled in use."
        )

    @staticmethod
    def _depends_on_other_rows(prediction: str) -> ValueError:
        """Make the error for a graph whose class or number for a row depends on other rows."""
        return ValueError(
            f"This ONNX graph gives a row another {prediction} alone than among others. Export it "
            "for inference, as after model.eval()."
        )

    def _probes(self) -> Array:
        """Make random rows of many sizes."""
        sizes = np.logspace(-1, 3, _N_PROBES)[:, None]
        X = sizes * np.random.default_rng(0).normal(size=(_N_PROBES, self.n_features_in_))
        return X.astype(np.float32)

    def _session_giving(self, tensor: str) -> Any:
        """Start a session in which this tensor is one of the outputs."""
        model = type(self._graph.model).FromString(self._graph.model.SerializeToString())
        if tensor not in [each.name for each in model.graph.output]:
            model.graph.output.add(name=tensor)
        return session_of(model)

    def _gives(self, tensor: str, scores_of: Callable[[Array], Array]) -> bool:
        """Tell whether this tensor holds the scores that we work out, on random rows."""
        X = self._probes()
        ours = scores_of(X)
        theirs = self._run(X, tensor, self._session_giving(tensor))
        differences = np.abs(ours[:, -theirs.shape[1] :] - theirs)
        return bool(np.all(differences <= AGREEMENT * (1 + np.abs(ours).max(1, keepdims=True))))

    def _feeds(self, X: Rows) -> dict[str, Array]:
        """Split the rows into the graph's inputs, and refuse values that do not fit their type."""
        X = pd.DataFrame(dense(X) if sparse.issparse(X) else X)
        feeds = {}
        start = 0
        for declared, kind in zip(self._graph.inputs, self._kinds, strict=True):
            part = X.iloc[:, start : (start := start + prod(self._graph.row_shape(declared)))]
            if kind.kind == "O":
                values = part.astype(object).fillna("").map(str).to_numpy(object)
            else:
                numbers = to_float(part)
                with np.errstate(invalid="ignore", over="ignore"):
                    values = numbers.astype(kind)
                is_kept = kind.kind == "f" or np.array_equal(values, numbers)
                if not (is_kept and (numeric_columns(part) | part.isna().all()).all()):
                    raise ValueError(
                        f"The ONNX input {declared.name!r} takes {kind}, which the rows' values "
                        "do not fit."
                    )
            feeds[declared.name] = values.reshape(len(X), *self._graph.row_shape(declared))
        return feeds


def outputs_of(graph: OnnxGraph) -> tuple[str, str]:
    """Name the graph's output of labels and its output of scores, one of which may be empty."""
    labels = list[str]()
    scores = list[str]()
    for output in graph.model.graph.output:
        code = output.type.tensor_type.elem_type
        (labels if code and graph.dtype(code).kind in "biuO" else scores).append(output.name)
    if len(labels) > 1 or (not labels and len(scores) != 1):
        if graph.model.producer_name == "riskbound":
            raise ValueError(
                "riskbound exported it with intervals or sets, which are not read back from a "
                "graph. Give the run that it came from as the model"
            )
        raise ValueError(
            f"it is unclear which of its outputs decides: {', '.join(labels + scores)}. Export "
            "it with one output of labels or of scores"
        )
    return "".join(labels), scores[0] if len(scores) == 1 else ""


def session_of(model: Any) -> Any:
    """Start a quiet onnxruntime session for this model on the CPU."""
    runtime = library("onnxruntime")
    options = runtime.SessionOptions()
    options.log_severity_level = 4
    return runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
