"""An ONNX graph as a classifier, run by onnxruntime."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.utils.metaestimators import available_if

from riskbound.inputs import Array, Rows, as_rows, class_index, take
from riskbound.options import option
from riskbound.preprocessing.step import UnverifiableError
from riskbound.verification.families.network.model import Network
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.files.extras import library
from riskbound.verification.files.onnx_chain import layers_of, logits_of
from riskbound.verification.files.onnx_graph import RESHAPING, OnnxGraph
from riskbound.verification.files.onnx_model import AGREEMENT, OnnxModel, outputs_of, session_of
from riskbound.verification.files.onnx_trees import ensemble_behind, trees_of, with_raw_scores
from riskbound.verification.readers.probing import checked

# These leave a probability one.
_PICKING = "Gather", "Slice", "Split", "Cast", "Clip"
_FEWEST_TO_RANK = 5
_LEAST_AGREEMENT = 0.75


class OnnxClassifier(OnnxModel):
    """A classifier that predicts the graph's label if it has one, and else by its scores."""

    def __init__(self, content: bytes, n_classes: int | None = None) -> None:
        self._arguments = content, n_classes
        graph = OnnxGraph(library("onnx").load_from_string(content))
        self._label, self._scores = outputs_of(graph)
        self.aligns_scores = True
        super().__init__(graph, self._label or self._scores)
        self.classes_ = self._classes(n_classes)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments, {"aligns_scores": self.aligns_scores}

    @property
    def has_label(self) -> bool:
        """Tell whether one of the graph's outputs is a label."""
        return bool(self._label)

    @property
    def may_predict_numbers(self) -> bool:
        """Tell whether the graph gives just one score a row, as a regressor's does too."""
        return not self._label and self._width == 1

    @property
    def rule(self) -> str | None:
        """Say how a class follows from the scores, or give None if the graph has a label."""
        if self._label:
            return None
        if self._width > 1:
            return f"the class of the highest entry of its output {self._scores!r}"
        return f"its second class where its output {self._scores!r} is above {self._cut:g}"

    def predict(self, X: Any) -> Array:
        """Predict each row's class, and check on a few that it ignores the other rows."""
        predictions = self._predictions(X := as_rows(X))
        # A graph that samples, or looks across rows, is no function that a bound could be about.
        for row in self._some_rows(len(predictions)):
            self._require_row_by_row(X, row, predictions)
        return predictions

    def _has_probabilities(self) -> bool:
        """Tell whether the graph's scores are probabilities, by their name or their operator."""
        if not self._scores or (self.aligns_scores and self._label and not self._may_be_shares):
            return False
        maker = self._graph.operator(self._graph.before(self._scores, *RESHAPING, *_PICKING))
        is_named = "probabilit" in self._scores and self._width == len(self.classes_)
        is_hard = maker == "HardSigmoid" and self.aligns_scores
        return maker in ("Softmax", "Sigmoid", "ZipMap") or is_named or is_hard

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Give each row's probabilities, with a column for each class."""
        scores = self._agreeing_scores(as_rows(X))
        return np.column_stack([1 - scores, scores]) if self._width == 1 else scores

    @available_if(lambda self: self._scores and not self._has_probabilities())  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        """Give each row's scores: one number for two classes, and else one for each class."""
        scores = self._agreeing_scores(as_rows(X))
        return (
            scores[:, 0] if self._width == 1 else scores @ [-1, 1] if self._width == 2 else scores
        )

    def verifiable(self) -> Network | Trees:
        """Read the graph as trees or as a network, and check that against onnxruntime."""
        return self._trees(self.tree_ensemble) if self.tree_ensemble else self._network()

    @property
    def tree_ensemble(self) -> str | None:
        """Name the output of the trees that give the graph's label, if trees give it."""
        return ensemble_behind(self._graph, self._label) if self._label else None

    def _trees(self, ensemble: str) -> Trees:
        """Read the tree ensemble, and check it against onnxruntime at its thresholds."""
        trees, cut = trees_of(self._graph, ensemble, self)
        model, raw_output = with_raw_scores(self._graph, ensemble)
        session = session_of(model)

        def margins(X: Rows) -> Array:
            """Give onnxruntime's sums of leaves, less the cut if there is one score."""
            raw = self._run(X, raw_output, session).astype(float)
            return raw if cut is None else raw[:, 1] - cut

        return checked(trees, self, margins)

    def _network(self) -> Network:
        """Read the graph as a network, and check it against onnxruntime on random rows."""
        logits = self._raw_output()
        network = Network.of(layers_of(self._graph, logits), self.classes_, in_float32=True)
        is_same = len(network.layers[-1].bias) == len(self.classes_)
        if is_same and self._graph.operator(logits) != "LinearClassifier":
            is_same = self._gives(logits, network.scores)
        if not is_same:
            raise UnverifiableError("This ONNX graph does not work out what its layers seem to.")
        return network

    def _raw_output(self) -> str:
        return logits_of(self._graph, self._output, bool(self._label))

    @cached_property
    def _width(self) -> int:
        """Count the scores that the graph gives a row."""
        return int(self._run(self._blank_rows(1), self._scores).shape[1])

    @cached_property
    def _may_be_shares(self) -> bool:
        """Tell that the scores are no raw margins, which skl2onnx names "probabilities" too."""
        maker = self._graph.operator(self._source_of_scores)
        if maker not in ("SVMClassifier", "LinearClassifier"):
            return True
        settings = self._graph.attributes(self._source_of_scores)
        return "prob_a" in settings or settings.get("post_transform", b"NONE") != b"NONE"

    @property
    def _source_of_scores(self) -> str:
        """Name the tensor that holds the scores before any ZipMap, cast or reshaping."""
        return self._graph.before(self._scores, "ZipMap", "Cast", *RESHAPING)

    @property
    def _cut(self) -> float:
        """Give the level above which a single score means the second class."""
        return 0.5 if self._has_probabilities() else 0.0

    def _classes(self, n_given: int | None) -> Array:
        """Find the classes that the graph lists, or else number them by its scores or as given."""
        if self._label and (listed := self._graph.listed_classes(self._label)[0]) is not None:
            return np.asarray(listed).ravel()
        if self._scores:
            return np.arange(max(2, self._width))
        if n_given is None:
            raise ValueError(
                f"it does not list its classes. Name them in {option('model_classes')} or classes="
            )
        return np.arange(n_given)

    def _predictions(self, X: Rows) -> Array:
        """Run the graph for each row's label, or derive the class from its scores."""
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

    def _require_row_by_row(self, X: Rows, row: int, predictions: Array) -> None:
        """Refuse a graph that gives this row another class alone than among the others."""
        alone = take(X, np.array([row]))
        if self._predictions(alone)[0] == predictions[row]:
            return
        # Rounding may differ with the number of rows, and decide a tie.
        if self._scores:
            together = self._class_scores(X)[row]
            if np.allclose(self._class_scores(alone)[0], together, AGREEMENT, AGREEMENT):
                return
        raise self._depends_on_other_rows("class")

    def _agreeing_scores(self, X: Rows) -> Array:
        """Give a column for each class, and refuse scores that contradict the graph's labels."""
        scores = self._class_scores(X)
        if not (self.aligns_scores and self._label):
            return scores
        is_svm = self._graph.operator(self._source_of_scores) == "SVMClassifier"
        if is_svm and not self._may_be_shares and len(self.classes_) == 2:
            # Its margin is positive for the first class, yet stands in the second's column.
            scores = -scores
        require_agreement(scores, class_index(self.classes_, self._predictions(X)), self.classes_)
        return scores

    def _class_scores(self, X: Rows) -> Array:
        """Run the graph for its scores, and refuse any that is NaN."""
        scores = self._run(X, self._scores).astype(float)
        if (is_odd := np.isnan(scores).any(axis=1)).any():
            raise self._gives_nan(int(is_odd.argmax()))
        return scores

    def _in_class_order(self, by_class: dict[Any, float]) -> list[float]:
        """List one row's scores from a ZipMap in the order of the graph's classes.

        onnxruntime sorts the entries of a ZipMap by class, whatever the graph's order.
        """
        classes = getattr(self, "classes_", np.zeros(0)).tolist()
        if self.aligns_scores and set(classes) == set(by_class):
            return [by_class[each] for each in classes]
        return super()._in_class_order(by_class)


def require_agreement(scores: Array, labels: Array, classes: Array) -> None:
    """Refuse scores under which the rows labelled as a class do not rank above the others in it.

    The highest score need not be the label's: a graph may have a threshold or a calibration.
    """
    scores = np.column_stack([-scores, scores]) if scores.shape[1] == 1 else scores
    if scores.shape[1] != len(classes):
        return
    for k in range(len(classes)):
        is_labelled = labels == k
        if min(is_labelled.sum(), (~is_labelled).sum()) >= _FEWEST_TO_RANK:
            margins = scores[:, k] - np.delete(scores, k, axis=1).max(axis=1)
            if roc_auc_score(is_labelled, np.nan_to_num(margins)) < _LEAST_AGREEMENT:
                raise ValueError(
                    f"The ONNX graph's scores contradict its own labels: the rows that it labels "
                    f"{classes[k]} do not have the highest scores for that class. Export it with "
                    "a score for each class, in the order of its labels."
                )
