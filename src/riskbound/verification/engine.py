"""Which rows a fitted model gets wrong, and which are proven right under every attack."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import numpy as np

from riskbound.inputs import Array, Estimator, Rows, as_given, class_index, require_finite, take
from riskbound.parallel import in_threads, spread
from riskbound.preprocessing.step import UnverifiableError
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.chunks import batches, chunks_of
from riskbound.verification.families.regression import regression_in
from riskbound.verification.model import ClassVerifier, Verdicts, VerifiableModel
from riskbound.verification.options import Options
from riskbound.verification.registry import read_model
from riskbound.wrappers import ask, is_regressor, unwrap

_CELLS_AT_ONCE = 8_000_000
_HARDLY = 1e-9
_MOST_COMPARED = 100

# Turns a chunk's positions and class into its attacked rows and class.
_Attacker = Callable[[tuple[Array, int]], tuple[AttackedRows, int]]


class Verification:
    """A model's predictions on some rows, and which of them are proven right under an attack.

    `margin_lower_bounds` is positive on the `proven` rows, and lower nearer to defeat. Without
    labels `y`, the predictions stand for them. `n_undecided` rows outlasted a search's budget.
    A caller that has the model's own `predictions` for X may hand them in.
    """

    def __init__(
        self,
        model: Estimator,
        X: Rows,
        y: Array | None,
        threat: ThreatModel,
        *,
        is_thorough: bool = True,
        predictions: Array | None = None,
    ) -> None:
        require_classifier(model)
        if threat.is_active:
            require_finite(X, allow_nan=True)
        self.predictions = predict(model, X) if predictions is None else predictions
        y = self.predictions if y is None else y
        self.wrong: Array = self.predictions != y
        self.margin_lower_bounds: Array = np.where(self.wrong, -np.inf, np.inf)
        self.options = Options({})
        self.n_undecided = 0
        if threat.is_active:
            with attackers_categories():
                self._verify(model, X, y, threat, is_thorough)
        self.proven: Array = self.margin_lower_bounds > 0
        if np.any(self.proven & self.wrong):
            raise misread(model)

    def _verify(
        self, model: Estimator, X: Rows, y: Array, threat: ThreatModel, is_thorough: bool
    ) -> None:
        """Bound the margin of each attacked row from below, chunk by chunk, on the workers."""
        plain, self.options = read_for(model, X, threat, None)
        parts = unwrap(model)

        def attacked(chunk: tuple[Array, int]) -> tuple[AttackedRows, int]:
            rows, true_class = chunk
            return self.options.attacked(parts, take(X, rows), threat, is_thorough), true_class

        chunks = _chunks(plain, X, y, threat, self.options, is_thorough)
        with self._started(plain, attacked, chunks) as results:
            if is_thorough:
                _require_same_model(model, plain, self.options, X, self.predictions, threat)
            for (rows, _), result in zip(chunks, results, strict=True):
                self._keep(rows, result)

    def _started(
        self, plain: VerifiableModel, attacked: _Attacker, chunks: list[tuple[Array, int]]
    ) -> AbstractContextManager[Iterator[Any]]:
        """Start to verify the chunks, wherever the workers are."""
        return spread(_verdicts, plain, attacked, chunks)

    def _keep(self, rows: Array, result: Any) -> None:
        """Keep what was found for one chunk."""
        self.margin_lower_bounds[rows] = result.margin_lower_bounds
        self.n_undecided += int(result.is_undecided.sum())


class VisitingVerification(Verification, ABC):
    """A verification that goes on to use each chunk's verifier, and so stays on this machine."""

    def _started(
        self, plain: VerifiableModel, attacked: _Attacker, chunks: list[tuple[Array, int]]
    ) -> AbstractContextManager[Iterator[Any]]:
        return in_threads(lambda chunk: plain.verifier(*attacked(chunk)), chunks)

    def _keep(self, rows: Array, result: Any) -> None:
        super()._keep(rows, result.verdicts)
        self.visit(rows, result)

    @abstractmethod
    def visit(self, rows: Array, verifier: ClassVerifier) -> None:
        """Use the verifier of these rows. The calls come in order, and in the caller's thread."""


def require_classifier(model: Estimator) -> None:
    """Refuse a regressor, whose predictions are neither right nor wrong."""
    if is_regressor(model):
        raise TypeError(
            f"This {type(unwrap(model).core).__name__} predicts numbers, not classes. Use "
            "certify_interval to prove how far off it can be."
        )


@contextmanager
def attackers_categories() -> Iterator[None]:
    """Silence an encoder's warning of unknown categories, which would blame the user's rows."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Found unknown categories")
        yield


def read_for(
    model: Estimator, X: Rows, threat: ThreatModel, predictions: Array | None
) -> tuple[VerifiableModel, Options]:
    """Read the model as plain arrays, and list the values that the attacker can write.

    If the model's `predictions` for X are given, what was read is checked against them.
    """
    plain = read_model(model)
    options = Options.of(unwrap(model), plain, X, threat, partial(predict, model))
    if predictions is not None:
        _require_same_model(model, plain, options, X, predictions, threat)
    return plain, options


def _require_same_model(
    model: Estimator,
    plain: VerifiableModel,
    options: Options,
    X: Rows,
    predictions: Array,
    threat: ThreatModel,
) -> None:
    """Check what was read against the model, on the rows X and on the attacker's options."""
    if isinstance(model, VerifiableModel):
        return
    _require_same_predictions(model, plain, X, predictions, threat)
    if options.values:
        probes = options.probes(X)
        _require_same_predictions(model, plain, probes, predict(model, probes), threat)


def _chunks(
    plain: VerifiableModel,
    X: Rows,
    y: Array,
    threat: ThreatModel,
    options: Options,
    is_thorough: bool,
) -> list[tuple[Array, int]]:
    """List chunks of attacking rows of one class that the model knows, each with that class."""
    truth = np.where(threat.attacks(y), class_index(plain.classes_, y), -1)
    whole = list(batches(X, truth, options))
    if not is_thorough:
        return whole
    return [(part, k) for rows, k in whole for part in chunks_of(rows, len(y), plain.core)]


def _verdicts(plain: VerifiableModel, rows: AttackedRows, true_class: int) -> Verdicts:
    """Verify some attacked rows of one class."""
    return plain.verifier(rows, true_class).verdicts


def _require_same_predictions(
    model: Estimator, plain: VerifiableModel, X: Rows, predictions: Array, threat: ThreatModel
) -> None:
    """Refuse a plain form that predicts otherwise than the model, except at a tie.

    At a tie nothing can be proven, so a difference there does no harm. A regressor may differ by
    its rounding.
    """
    parts = unwrap(model)
    size = max(1, _CELLS_AT_ONCE * X.shape[0] // max(1, X.size))
    for start in range(0, len(predictions), size):
        rows = take(X, slice(start, start + size))
        plain_predictions = plain.core.predict(plain.transform(aligned := parts.aligned(rows)))
        if not plain.matches_library(aligned, partial(as_given, rows)):
            raise misread(model)
        theirs = predictions[start : start + size]
        if plain.predicts_numbers:
            _require_within_rounding(model, plain, rows, plain_predictions, theirs)
        elif len(odd := np.flatnonzero(plain_predictions != theirs)):
            ball = threat if threat.is_active else Attack(0.0).on(rows)
            hardly = ball.weakened_to_ball().scaled(_HARDLY)
            differing = take(rows, odd)
            chunks = _chunks(plain, differing, plain_predictions[odd], hardly, Options({}), False)
            for chosen, predicted in chunks:
                attacked = AttackedRows.of(parts, take(differing, chosen), hardly, False)
                if _verdicts(plain, attacked, predicted).is_proven.any():
                    raise misread(model)


def _require_within_rounding(
    model: Estimator, plain: VerifiableModel, X: Rows, ours: Array, theirs: Array
) -> None:
    """Refuse a regressor whose predictions are further from ours than its bounds allow for.

    The rows that differ most are bounded without an attack, which leaves only rounding.
    """
    differences = np.abs(ours - theirs)
    relative = differences / (np.abs(theirs) + np.finfo(float).tiny ** 0.5)
    odd = np.union1d(*(np.argsort(each)[-_MOST_COMPARED:] for each in (differences, relative)))
    if not len(odd := odd[differences[odd] != 0]):
        return
    steps, regression = regression_in(plain)
    part = take(X, odd)
    rows = AttackedRows.of(unwrap(model), part, Attack(0.0).on(part), False)
    low, high, _ = regression.prediction_range(rows.through(steps))
    if not np.all((low <= theirs[odd]) & (theirs[odd] <= high)):
        raise misread(model)


def misread(model: Estimator) -> UnverifiableError:
    """Make the error for a model that predicts otherwise than what was read from it."""
    name = type(unwrap(model).core).__name__
    return UnverifiableError(f"The predictions of this {name} do not follow from its coefficients.")


def predict(model: Estimator, X: Rows) -> Array:
    """Get a classifier's labels or a regressor's numbers, with the columns matched by name."""
    if is_regressor(model):
        return predict_numbers(model, X)
    if not hasattr(model, "predict"):
        raise TypeError(f"Expected a fitted classifier; {type(model).__name__} has no predict.")
    if type(model).__name__ == "Booster":
        raise ValueError(
            "A Booster's predict gives scores, not classes. Pass the library's classifier "
            "(XGBClassifier, LGBMClassifier), or give your own answers to certify_predictions."
        )
    predictions = ask(model, "predict", X)
    if predictions.shape not in ((X.shape[0],), (X.shape[0], 1)):
        raise ValueError(f"predict must give one label a row; it gave shape {predictions.shape}.")
    if predictions.dtype.kind == "f" and (is_score := predictions != np.round(predictions)).any():
        raise ValueError(
            f"{type(model).__name__}.predict gave {predictions[is_score][0]:g}, which is a score "
            "and not a class. Pass a classifier, or give your own answers to certify_predictions."
        )
    return predictions.ravel().astype(object)


def predict_numbers(model: Estimator, X: Rows) -> Array:
    """Get a model's predictions as one finite float a row, with the columns matched by name."""
    name = type(unwrap(model).core).__name__
    if not hasattr(model, "predict"):
        raise TypeError(f"Expected a fitted regressor; {name} has no predict.")
    predictions = ask(model, "predict", X)
    if predictions.shape not in ((X.shape[0],), (X.shape[0], 1)):
        raise ValueError(f"predict must give one number a row; it gave shape {predictions.shape}.")
    if predictions.dtype.kind not in "iuf":
        raise ValueError(f"{name}.predict must give numbers; it gave {predictions.flat[0]!r}.")
    numbers = predictions.ravel().astype(float)
    if len(odd := np.flatnonzero(~np.isfinite(numbers))):
        raise ValueError(f"{name}.predict gave {numbers[odd[0]]} for row {odd[0]}.")
    return numbers
