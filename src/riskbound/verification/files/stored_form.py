"""A model from a file in the form that a run stores: plain arrays if they do, or else its bytes."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskbound.inputs import Array, Rows
from riskbound.plain import from_arrays, to_arrays
from riskbound.preprocessing.step import OTHERWISE, Step, UnverifiableError
from riskbound.threat import ThreatModel
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.engine import attackers_categories, predict, read_for
from riskbound.verification.files.loading import LoadedModel, opened, with_classes
from riskbound.verification.files.onnx_classifier import OnnxClassifier
from riskbound.verification.files.use import ModelUse
from riskbound.verification.model import ClassVerifier, Scorer, VerifiableModel
from riskbound.verification.registry import read_model
from riskbound.verification.scores import MARGIN, NoScoresError, class_scores, score_name
from riskbound.wrappers import Unwrapped, unwrap


@dataclass(frozen=True, eq=False)
class ModelFile(Scorer, kind="model_file"):
    """Its library predicts. Only if it `is_readable` can an attack be verified.

    Both that and the `score_name` are stored, so that a later release reads a threshold alike.
    """

    content: Array
    classes_: Array
    is_readable: bool
    score_name: str | None
    use: ModelUse | None = None
    # A run that lacks this chose its threshold on an ONNX graph's scores as they were exported.
    has_aligned_scores: bool = False

    @cached_property
    def loaded(self) -> LoadedModel:
        found = opened(self.content.tobytes(), "that the run stores", len(self.classes_), self.use)
        if isinstance(found.estimator, OnnxClassifier):
            found.estimator.aligns_scores = self.has_aligned_scores
        return with_classes(found, self.classes_.tolist())

    @cached_property
    def _plain(self) -> VerifiableModel:
        found = read_model(self.loaded)
        if not self.is_readable:
            raise UnverifiableError(
                f"This run keeps its model without a way to verify it. {OTHERWISE}"
            )
        return found

    @property
    def parts(self) -> tuple[VerifiableModel, ...]:
        return (self._plain,)

    @property
    def has_scores(self) -> bool:
        return self.score_name is not None

    def in_words(self) -> str:
        own = f"It is run as its {self.loaded.format} file has it."
        return self._plain.core.in_words() if self.is_readable else own

    def predict(self, X: Rows) -> Array:
        return self.loaded.predict(X)

    def scores(self, X: Rows) -> Array:
        return class_scores(self._plain if self.score_name == MARGIN else self.loaded, X, None)

    def verifier(self, rows: AttackedRows, own: int) -> ClassVerifier:
        return self._plain.verifier(rows, own)

    def lead_verifier(self, rows: AttackedRows, own: int, margins: Array) -> ClassVerifier:
        return self._plain.verifier(rows, own, margins)

    def least_leads(self, rows: AttackedRows, own: int) -> tuple[Array, bool]:
        assert isinstance(self._plain.core, Scorer)
        return self._plain.core.least_leads(rows.through(self._plain.steps), own)


def stored_form(
    steps: tuple[Step, ...], model: LoadedModel, X: Rows, threat: ThreatModel
) -> VerifiableModel:
    """The model after these steps. It is checked against the library on X, and under the threat."""
    whole, name = Unwrapped(steps, model), None
    answers, parts = predict(whole, X), unwrap(whole)
    try:
        with attackers_categories():
            plain, options = read_for(whole, X, threat, answers)
            tried = [X, *([options.probes(X)] if options.values else [])]
            with suppress(ValueError):
                stored: VerifiableModel = from_arrays(to_arrays(plain))
                is_same = repr(read_for(stored, X, threat, None)[1]) == repr(options)
                if is_same and all(_agree(stored, plain, whole, each) for each in tried):
                    return stored
        is_readable = True
        name = MARGIN if isinstance(plain.core, Scorer) and plain.core.has_scores else None
    except UnverifiableError:
        if threat.is_active:
            raise
        is_readable = False
        with suppress(NoScoresError):
            name = score_name(model)
    content = np.frombuffer(model.content, np.uint8)
    core = ModelFile(content, model.classes_, is_readable, name, model.use, has_aligned_scores=True)
    return VerifiableModel(steps, core, parts.feature_names)


def _agree(stored: VerifiableModel, plain: VerifiableModel, library: Unwrapped, X: Rows) -> bool:
    if np.any(predict(stored, X) != predict(library, X)):
        return False
    if not (isinstance(plain.core, Scorer) and plain.core.has_scores):
        return True
    return np.allclose(class_scores(stored, X, None), class_scores(plain, X, None), 1e-9, 1e-9)
