"""Which rows a fitted model gets wrong, and which are proven right under every attack."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from riskbound.inputs import Array, Estimator, Rows, as_given, class_index, require_finite, take
from riskbound.preprocessing.step import UnverifiableError
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.regression import regression_in
from riskbound.verification.model import ClassVerifier, VerifiableModel
from riskbound.verification.options import Options
from riskbound.verification.registry import read_model
from riskbound.wrappers import Unwrapped, ask, is_regressor, unwrap

_CELLS_AT_ONCE = 8_000_000
_HARDLY = 1e-9
_MOST_COMPARED = 100


class Verification:
    """A model's predictions on some rows, and which of them are proven right under an attack.

    `margin_lower_bounds` is positive on the `proven` rows, and lower nearer to defeat.
    """

    def __init__(
        self, model: Estimator, X: Rows, y: Array, threat: ThreatModel, *, is_thorough: bool = True
    ) -> None:
        require_classifier(model)
        if threat.is_active:
            require_finite(X, allow_nan=True)
        self.predictions = predict(model, X)
        self.wrong: Array = self.predictions != y
        self.margin_lower_bounds: Array = np.where(self.wrong, -np.inf, np.inf)
        self.options = Options({})
        if threat.is_active:
            with attackers_categories():
                self._verify(model, X, y, threat, is_thorough, self.predictions)
        self.proven: Array = self.margin_lower_bounds > 0
        if np.any(self.proven & self.wrong):
            raise misread(model)

    def _verify(
        self,
        model: Estimator,
        X: Rows,
        y: Array,
        threat: ThreatModel,
        is_thorough: bool,
        predictions: Array,
    ) -> None:
        """Bound the margin of each attacked row from below, batch by batch."""
        plain, options = read_for(model, X, threat, predictions if is_thorough else None)
        parts = unwrap(model)
        self.options = options
        for rows, verifier in _verifiers(parts, plain, X, y, threat, options, is_thorough):
            self.margin_lower_bounds[rows] = verifier.margin_lower_bounds
            self.visit(rows, verifier)

    def visit(self, rows: Array, verifier: ClassVerifier) -> None:
        """Let a subclass use the verifier of these rows while it is at hand."""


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
    if predictions is not None and not isinstance(model, VerifiableModel):
        _require_same_predictions(model, plain, X, predictions, threat)
        if options.values:
            probes = options.probes(X)
            _require_same_predictions(model, plain, probes, predict(model, probes), threat)
    return plain, options


def batches(X: Rows, classes: Array, options: Options) -> Iterator[tuple[Array, int]]:
    """Yield the positions of some rows of one class at a time, with that class.

    Rows of class -1 are left out.
    """
    # Each discrete column may need a probe for each row.
    n_batches = -(-X.size * (1 + len(options.values)) // _CELLS_AT_ONCE)
    for true_class in np.unique(classes[classes >= 0]).tolist():
        of_class = np.flatnonzero(classes == true_class)
        n_of_class = int(np.clip(round(n_batches * len(of_class) / len(classes)), 1, len(of_class)))
        yield from ((rows, true_class) for rows in np.array_split(of_class, n_of_class))


def _verifiers(
    parts: Unwrapped,
    plain: VerifiableModel,
    X: Rows,
    y: Array,
    threat: ThreatModel,
    options: Options,
    is_thorough: bool,
) -> Iterator[tuple[Array, ClassVerifier]]:
    """Yield batches of attacking rows of one class that the model knows, each with its verifier."""
    truth = np.where(threat.attacks(y), class_index(plain.classes_, y), -1)
    for rows, true_class in batches(X, truth, options):
        yield (
            rows,
            plain.verifier(options.attacked(parts, take(X, rows), threat, is_thorough), true_class),
        )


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
            verifiers = _verifiers(
                parts, plain, take(rows, odd), plain_predictions[odd], hardly, Options({}), False
            )
            if any(np.any(verifier.margin_lower_bounds > 0) for _, verifier in verifiers):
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
