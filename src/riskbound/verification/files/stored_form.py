"""A model from a file in the form that a run stores: plain arrays if they do, or else its bytes."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from riskbound.inputs import Array, Rows, Transformer
from riskbound.preprocessing.step import OTHERWISE, UnverifiableError
from riskbound.serialization import from_arrays, to_arrays
from riskbound.threat import ThreatModel
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.engine import attackers_categories, predict, read_for
from riskbound.verification.families.regression import SIDES, Regression, regression_in
from riskbound.verification.files.loading import LoadedModel, opened, with_classes
from riskbound.verification.files.onnx_classifier import OnnxClassifier
from riskbound.verification.files.use import ModelUse
from riskbound.verification.model import (
    Bracket,
    ClassVerifier,
    Range,
    Scorer,
    VerifiableModel,
    carried_back,
)
from riskbound.verification.probabilities import with_probability_link
from riskbound.verification.registry import read_model
from riskbound.verification.scores import MARGIN, NoScoresError, class_scores, score_name
from riskbound.wrappers import Unwrapped, unwrap

# Two sums of the same terms agree to this share of a typical one, also if one is in float32.
_AGREEMENT = 1e-5


@dataclass(frozen=True, eq=False)
class ModelFile(Scorer, kind="model_file"):
    """A model file's bytes, which its library predicts from.

    Only if it `is_readable` can an attack be verified. Both that and the `score_name` are stored,
    so that a later release reads a threshold alike.
    """

    content: Array
    classes_: Array
    is_readable: bool
    score_name: str | None
    use: ModelUse | None = None
    # A run that lacks this chose its threshold on an ONNX graph's scores as they were exported.
    has_aligned_scores: bool = False
    # The position of the class whose own probability a threshold applies to, and not its margin.
    probability_of: int | None = None

    @cached_property
    def loaded(self) -> LoadedModel:
        """Open the file's bytes."""
        model = opened(self.content.tobytes(), "that the run stores", len(self.classes_), self.use)
        if isinstance(model.estimator, OnnxClassifier):
            model.estimator.aligns_scores = self.has_aligned_scores
        return with_classes(model, self.classes_.tolist())

    @cached_property
    def _plain(self) -> VerifiableModel:
        """Read the model as plain arrays, or refuse if it was stored as unverifiable."""
        plain = read_model(self.loaded)
        if not self.is_readable:
            cause = "This run keeps its model without a way to verify it."
            raise UnverifiableError(cause, OTHERWISE)
        return plain

    @property
    def parts(self) -> tuple[VerifiableModel, ...]:
        return (self._plain,)

    @property
    def has_scores(self) -> bool:
        return self.score_name is not None

    def in_words(self) -> str:
        if self.is_readable:
            return self._plain.core.in_words()
        return f"It is run as its {self.loaded.format} file has it."

    def predict(self, X: Rows) -> Array:
        return self.loaded.predict(X)

    def scores(self, X: Rows) -> Array:
        scorer = self._plain if self.score_name == MARGIN else self.loaded
        return class_scores(scorer, X, self.probability_of)

    def verifier(self, rows: AttackedRows, true_class: int) -> ClassVerifier:
        return self._plain.verifier(rows, true_class)

    def margin_verifier(
        self, rows: AttackedRows, true_class: int, required: Array
    ) -> ClassVerifier:
        return self._plain.verifier(rows, true_class, required)

    def least_margins(self, rows: AttackedRows, true_class: int) -> tuple[Array, bool]:
        assert isinstance(self._plain.core, Scorer)
        return self._plain.core.least_margins(rows.through(self._plain.steps), true_class)

    def bracket(self, rows: AttackedRows, true_class: int, is_final: bool) -> Bracket | None:
        assert isinstance(self._plain.core, Scorer)
        return self._plain.core.bracket(rows.through(self._plain.steps), true_class, is_final)


class RegressorFile(ModelFile, kind="regressor_file"):
    """A regressor's file, as the scorer of a `Regression`.

    If it `is_readable`, its margin is the raw output before any link, and else the prediction.
    """

    @cached_property
    def loaded(self) -> LoadedModel:
        return opened(self.content.tobytes(), "that the run stores", None, self.use, True)

    @cached_property
    def _plain(self) -> VerifiableModel:
        plain = super()._plain
        steps, regression = regression_in(plain)
        return replace(plain, steps=steps, core=regression.scorer)

    def predict(self, X: Rows) -> Array:
        return np.asarray(self.scores(X).argmax(axis=1))

    def scores(self, X: Rows) -> Array:
        if self.is_readable:
            return class_scores(self._plain, X, None)
        predictions = predict(self.loaded, X)
        return np.column_stack([np.zeros(len(predictions)), predictions])

    def margin_range(self, rows: AttackedRows) -> Range:
        assert isinstance(self._plain.core, Scorer)
        return self._plain.core.margin_range(rows.through(self._plain.steps))

    def level_verifier(self, rows: AttackedRows, true_class: int, levels: Array) -> ClassVerifier:
        assert isinstance(self._plain.core, Scorer)
        seen = rows.through(self._plain.steps)
        verifier = self._plain.core.level_verifier(seen, true_class, levels)
        return carried_back(verifier, seen.enclosures[len(rows.enclosures) :])


def stored_form(
    steps: tuple[Any, ...], model: LoadedModel, X: Rows, threat: ThreatModel
) -> VerifiableModel:
    """Give the model after these steps as plain arrays if those reproduce it, or else as bytes.

    It is checked against the library on X, and under the threat.
    """
    plain = plain_form(steps, model, X, threat)
    if plain is not None and plain.stored is not None:
        return plain.stored
    content = np.frombuffer(model.content, np.uint8)
    is_readable = plain is not None
    feature_names = unwrap(Unwrapped(steps, model)).feature_names
    if model.predicts_numbers:
        scorer = RegressorFile(content, SIDES, is_readable, MARGIN, model.use)
        regression = Regression(scorer) if plain is None else regression_in(plain.read)[1]
        return VerifiableModel(steps, replace(regression, scorer=scorer), feature_names)
    name = None
    if plain is None:
        with suppress(NoScoresError):
            name = score_name(model)
    elif isinstance(plain.read.core, Scorer) and plain.read.core.has_scores:
        name = MARGIN
    core = ModelFile(content, model.classes_, is_readable, name, model.use, has_aligned_scores=True)
    return VerifiableModel(steps, core, feature_names)


class PlainForm(NamedTuple):
    """A model as it was `read` for verifying and, if arrays reproduce that, as it is `stored`."""

    read: VerifiableModel
    stored: VerifiableModel | None


def plain_form(
    steps: tuple[Transformer, ...], model: LoadedModel, X: Rows, threat: ThreatModel
) -> PlainForm | None:
    """Read the model after these steps as plain arrays. None if it cannot, and need not, be."""
    whole = Unwrapped(steps, model)
    predictions = predict(whole, X)
    try:
        with attackers_categories():
            plain, options = read_for(whole, X, threat, predictions)
            tried = [(X, predictions)]
            if options.values:
                probes = options.probes(X)
                tried.append((probes, predict(whole, probes)))
            with suppress(ValueError):
                stored: VerifiableModel = from_arrays(to_arrays(plain))
                is_same = repr(read_for(stored, X, threat, None)[1]) == repr(options)
                if is_same and all(_agree(stored, plain, *each) for each in tried):
                    return PlainForm(plain, with_probability_link(stored, whole, X))
    except UnverifiableError:
        if threat.is_active:
            raise
        return None
    return PlainForm(plain, None)


def _agree(stored: VerifiableModel, plain: VerifiableModel, X: Rows, by_library: Array) -> bool:
    """Tell whether the stored form predicts as the library does, and scores as what was read."""
    if plain.predicts_numbers:
        # What was read has been checked against the library, to within that one's rounding.
        return are_same_numbers(predict(stored, X), predict(plain, X))
    if np.any(predict(stored, X) != by_library):
        return False
    if not (isinstance(plain.core, Scorer) and plain.core.has_scores):
        return True
    return np.allclose(class_scores(stored, X, None), class_scores(plain, X, None), 1e-9, 1e-9)


def are_same_numbers(predictions: Array, expected: Array) -> bool:
    """Tell whether two lists of a regressor's predictions differ by no more than rounding."""
    typical = float(np.median(np.abs(expected)))
    return np.allclose(predictions, expected, _AGREEMENT, _AGREEMENT * typical)
