"""An ONNX graph as a classifier, run by onnxruntime."""

from contextlib import suppress
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.metaestimators import available_if

from riskbound.inputs import Array, Rows, as_rows, blocks, dense, numeric_columns, take, to_float
from riskbound.preprocessing.step import UnverifiableError
from riskbound.verification.families.network.layers import Network
from riskbound.verification.files.extras import library
from riskbound.verification.files.onnx_chain import layers_of, logits_of
from riskbound.verification.files.onnx_graph import RESHAPING, OnnxGraph, row_shape

# These leave a probability one.
_PICKING = "Gather", "Slice", "Split", "Cast", "Clip"
_N_PROBES = 16
_AGREEMENT = 1e-3


class OnnxClassifier:
    """It answers with the graph's label if it has one, and else by its one output of scores."""

    def __init__(self, content: bytes, n_classes: int | None = None) -> None:
        self._arguments = content, n_classes
        self._graph = graph = OnnxGraph(library("onnx", "onnx").load_from_string(content))
        self._label, self._scores = _outputs(graph)
        widths = [prod(row_shape(each)) for each in graph.inputs]
        if not widths or not all(widths) or (len(widths) > 1 and max(widths) > 1):
            raise ValueError("it must take one input of a fixed width, or one for each column")
        self.n_features_in_ = sum(widths)
        if len(widths) > 1:
            self.feature_names_in_ = np.array([each.name for each in graph.inputs], dtype=object)
        self._take_fractions()
        self._session = _session(graph.model)
        self.classes_ = self._classes(n_classes)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    @property
    def text_columns(self) -> list[int]:
        is_text = [kind.kind == "O" for kind in self._kinds]
        return list(np.flatnonzero(np.resize(is_text, self.n_features_in_)).tolist())

    @property
    def rule(self) -> str | None:
        """How a class follows from the scores, where the graph does not say."""
        if self._label:
            return None
        if self._width > 1:
            return f"the class of the highest entry of its output {self._scores!r}"
        return f"its second class where its output {self._scores!r} is above {self._cut:g}"

    def predict(self, X: Any) -> Array:
        """Each row's class."""
        answers = self._answers(X := as_rows(X))
        # A graph that samples, or looks across rows, is no function that a bound could be about.
        for row in np.linspace(0, len(answers) - 1, min(len(answers), 3)).astype(int).tolist():
            self._require_row_by_row(X, row, answers)
        return answers

    def _has_probabilities(self) -> bool:
        if not self._scores:
            return False
        maker = self._graph.operator(self._graph.before(self._scores, *RESHAPING, *_PICKING))
        is_named = "probabilit" in self._scores and self._width == len(self.classes_)
        return maker in ("Softmax", "Sigmoid", "ZipMap") or is_named

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        found = self._class_scores(as_rows(X))
        return np.column_stack([1 - found, found]) if self._width == 1 else found

    @available_if(lambda self: self._scores and not self._has_probabilities())  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        found = self._class_scores(as_rows(X))
        return found[:, 0] if self._width == 1 else found @ [-1, 1] if self._width == 2 else found

    def network(self) -> Network:
        """Checked against onnxruntime's values for the last layer."""
        logits = logits_of(self._graph, self._label or self._scores, bool(self._label))
        found = Network.of(layers_of(self._graph, logits), self.classes_, in_float32=True)
        sizes = np.logspace(-1, 3, _N_PROBES)[:, None]
        X = sizes * np.random.default_rng(0).normal(size=(_N_PROBES, self.n_features_in_))
        ours = found.scores(X := X.astype(np.float32))
        is_same = ours.shape[1] == len(self.classes_)
        if is_same and self._graph.operator(logits) != "LinearClassifier":
            model = type(self._graph.model).FromString(self._graph.model.SerializeToString())
            if logits not in [each.name for each in model.graph.output]:
                model.graph.output.add(name=logits)
            theirs = self._run(X, logits, _session(model))
            gaps = np.abs(ours[:, -theirs.shape[1] :] - theirs)
            is_same = bool(np.all(gaps <= _AGREEMENT * (1 + np.abs(ours).max(1, keepdims=True))))
        if not is_same:
            raise UnverifiableError("This ONNX graph does not work out what its layers seem to.")
        return found

    def _take_fractions(self) -> None:
        """A chain of layers treats whole numbers as any others, and an attack makes fractions."""
        graph = self._graph
        whole = [e for e, kind in zip(graph.inputs, self._kinds, strict=True) if kind.kind in "iu"]
        self.whole_inputs: list[str] = []
        with suppress(UnverifiableError):
            if whole:
                layers_of(graph, logits_of(graph, self._label or self._scores, bool(self._label)))
                del graph.model.graph.value_info[:]
            for each in whole:
                each.type.tensor_type.elem_type = graph.onnx.TensorProto.FLOAT
                self.whole_inputs.append(each.name)

    def require_whole_numbers(self, X: Rows) -> None:
        """In the inputs that were declared so, and that only an attacker may give fractions."""
        for name, values in self._feeds(X).items() if self.whole_inputs else ():
            if name in self.whole_inputs and len(odd := values[values % 1 != 0]):
                raise ValueError(
                    f"The ONNX input {name!r} takes whole numbers, and the rows hold {odd[0]:g}. "
                    "Round them as they are rounded in use."
                )

    @property
    def _kinds(self) -> list[np.dtype[Any]]:
        return [self._graph.dtype(each.type.tensor_type.elem_type) for each in self._graph.inputs]

    @cached_property
    def _width(self) -> int:
        cells = np.zeros((1, self.n_features_in_), dtype=object)
        cells[:, self.text_columns] = ""
        return int(self._run(cells, self._scores).shape[1])

    @property
    def _cut(self) -> float:
        return 0.5 if self._has_probabilities() else 0.0

    def _classes(self, n_given: int | None) -> Array:
        if self._label and (listed := self._graph.listed_classes(self._label)[0]) is not None:
            return np.asarray(listed).ravel()
        if self._scores:
            return np.arange(max(2, self._width))
        if n_given is None:
            raise ValueError(
                "it does not list its classes. Name them in --model-classes or classes="
            )
        return np.arange(n_given)

    def _answers(self, X: Rows) -> Array:
        if self._label:
            if self._scores:
                self._class_scores(X)
            if (labels := self._run(X, self._label)).shape[1] != 1:
                raise ValueError(
                    f"The ONNX output {self._label!r} has {labels.shape[1]} whole numbers a row. "
                    "Export the graph with one label a row, or with its scores."
                )
            return labels[:, 0]
        scores = self._class_scores(X)
        return 1 * (scores[:, 0] > self._cut) if self._width == 1 else scores.argmax(axis=1)

    def _require_row_by_row(self, X: Rows, row: int, answers: Array) -> None:
        alone = take(X, np.array([row]))
        if self._answers(alone)[0] == answers[row]:
            return
        # Rounding may differ with the number of rows, and decide a tie.
        if self._scores:
            together = self._class_scores(X)[row]
            if np.allclose(self._class_scores(alone)[0], together, _AGREEMENT, _AGREEMENT):
                return
        raise ValueError(
            "This ONNX graph gives a row another class alone than among others. Export it for "
            "inference, as after model.eval()."
        )

    def _class_scores(self, X: Rows) -> Array:
        found = self._run(X, self._scores).astype(float)
        if (is_odd := np.isnan(found).any(axis=1)).any():
            raise ValueError(
                f"The ONNX graph gives NaN for row {is_odd.argmax()} (counted from 0). If that row "
                "has a gap, fill it as it is filled in use."
            )
        return found

    def _run(self, X: Rows, output: str, session: Any = None) -> Array:
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but the model takes {self.n_features_in_}."
            )
        # An export without a dynamic axis takes just so many rows at a time.
        fixed, found = self._graph.inputs[0].type.tensor_type.shape.dim[0].dim_value, []
        for block in blocks(X.shape[0], 8 * X.shape[1]):
            feeds, n = self._feeds(take(X, block)), block.stop - block.start
            for start in range(0, n, fixed or n):
                rows = np.arange(start, start + (fixed or n)).clip(max=n - 1)
                try:
                    (own,) = (session or self._session).run(
                        [output], {name: each[rows] for name, each in feeds.items()}
                    )
                except Exception as error:
                    raise ValueError(f"onnxruntime refuses these rows: {error}") from None
                own = [list(each.values()) for each in own] if isinstance(own, list) else own
                found.append(np.reshape(own, (len(rows), -1))[: n - start])
        return np.concatenate(found)

    def _feeds(self, X: Rows) -> dict[str, Array]:
        X, found, start = pd.DataFrame(dense(X) if sparse.issparse(X) else X), {}, 0
        for declared, kind in zip(self._graph.inputs, self._kinds, strict=True):
            part = X.iloc[:, start : (start := start + prod(row_shape(declared)))]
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
            found[declared.name] = values.reshape(len(X), *row_shape(declared))
        return found


def _outputs(graph: OnnxGraph) -> tuple[str, str]:
    """The names of the label and of the scores. One of them may be empty."""
    labels, scores = list[str](), list[str]()
    for each in graph.model.graph.output:
        code = each.type.tensor_type.elem_type
        (labels if code and graph.dtype(code).kind in "biuO" else scores).append(each.name)
    if len(labels) > 1 or (not labels and len(scores) != 1):
        raise ValueError(
            f"it is unclear which of its outputs decides: {', '.join(labels + scores)}. Export "
            "it with one output of labels or of scores"
        )
    return "".join(labels), scores[0] if len(scores) == 1 else ""


def _session(model: Any) -> Any:
    runtime = library("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.log_severity_level = 4
    return runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
