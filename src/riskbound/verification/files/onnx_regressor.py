"""An ONNX graph as a regressor, run by onnxruntime."""

from functools import cached_property
from typing import Any

import numpy as np

from riskbound.inputs import Array, as_rows, take
from riskbound.preprocessing.step import UnverifiableError
from riskbound.verification.families.network.model import Network
from riskbound.verification.families.regression import SIDES, Regression, regression_in
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.files.extras import library
from riskbound.verification.files.onnx_chain import layers_of
from riskbound.verification.files.onnx_classifier import OnnxClassifier
from riskbound.verification.files.onnx_ending import Ending, ending_of
from riskbound.verification.files.onnx_graph import OnnxGraph
from riskbound.verification.files.onnx_model import AGREEMENT, OnnxModel, outputs_of
from riskbound.verification.files.onnx_regression_trees import TREE_OPERATORS, regression_trees
from riskbound.verification.files.onnx_svm import machine_of
from riskbound.verification.model import VerifiableModel
from riskbound.verification.readers.probing import checked

_REGRESSORS = *TREE_OPERATORS, "LinearRegressor", "SVMRegressor"


def open_onnx(content: bytes, n_classes: int | None, is_regression: bool | None) -> OnnxModel:
    """Load a graph. One of a single score is a regressor if it `is_regression`, or looks so."""
    classifier = OnnxClassifier(content, n_classes)
    if not classifier.may_predict_numbers:
        if not classifier.has_label and is_regression:
            raise ValueError("it gives several numbers a row, and a regressor must give one")
        return classifier
    if is_regression is False:
        return classifier
    regressor = OnnxRegressor(content)
    return regressor if is_regression or regressor.is_evident else classifier


class OnnxRegressor(OnnxModel):
    """A regressor that predicts the graph's one output."""

    predicts_numbers = True
    # Declared for the type `Estimator`, and never set.
    classes_: Any

    def __init__(self, content: bytes) -> None:
        self._content = content
        graph = OnnxGraph(library("onnx").load_from_string(content))
        super().__init__(graph, outputs_of(graph)[1])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._content,)

    @cached_property
    def _ending(self) -> Ending:
        return ending_of(self._graph, self._output)

    @property
    def is_evident(self) -> bool:
        """Tell whether its operators show a regressor, which a network's linear output does not."""
        functions = {link.function for link in self._ending.links}
        has_regressor = self._graph.operator(self._ending.source) in _REGRESSORS
        return "sigmoid" not in functions and (has_regressor or "exp" in functions)

    @property
    def tree_ensemble(self) -> str | None:
        """Name the output of the trees that the predictions come from, if they come from trees."""
        source = self._ending.source
        return source if self._graph.operator(source) in TREE_OPERATORS else None

    def predict(self, X: Any) -> Array:
        """Predict each row's number, and check on a few that it ignores the other rows."""
        X = as_rows(X)
        predictions = self._run(X, self._output)[:, 0].astype(float)
        if (is_odd := np.isnan(predictions)).any():
            raise self._gives_nan(int(is_odd.argmax()))
        tolerance = AGREEMENT * np.median(np.abs(predictions))
        # A graph that samples, or looks across rows, is no function that a bound could be about.
        for row in self._some_rows(len(predictions)):
            alone = self._run(take(X, np.array([row])), self._output)
            if not np.allclose(alone, predictions[row], AGREEMENT, tolerance):
                raise self._depends_on_other_rows("number")
        return predictions

    def verifiable(self) -> VerifiableModel:
        """Read the graph as trees, an SVM or a network, and check that against onnxruntime."""
        ending = self._ending
        if self.tree_ensemble:
            return VerifiableModel((), Regression(self._trees(), ending.links))
        if self._graph.operator(ending.source) == "SVMRegressor":
            plain = machine_of(self._graph, ending)
        else:
            network = Network.of(layers_of(self._graph, ending.source), SIDES, in_float32=True)
            plain = VerifiableModel((), Regression(network, ending.links))
        _, regression = regression_in(plain)
        if not self._gives(ending.source, lambda X: regression.scorer.scores(plain.transform(X))):
            raise UnverifiableError("This ONNX graph does not work out what its layers seem to.")
        return plain

    def _trees(self) -> Trees:
        """Read the tree ensemble, and check it against onnxruntime at its thresholds."""
        raw = self._ending.source
        trees = regression_trees(self._graph, raw, self)
        session = self._session_giving(raw)
        return checked(trees, self, lambda X: self._run(X, raw, session).astype(float))

    def _raw_output(self) -> str:
        return self._ending.source
