"""Run an exported file in onnxruntime, and refuse it unless it answers as its run does."""

import warnings
from collections.abc import Callable
from typing import Protocol

import numpy as np
import pandas as pd

from riskbound.drift.profile import Profile
from riskbound.export.graph import UnexportableError
from riskbound.export.model import MATRIX, Exportable
from riskbound.export.probes import Probes
from riskbound.inputs import Array, Rows
from riskbound.verification.families.intervals import IntervalModel
from riskbound.verification.families.sets import Sets
from riskbound.verification.files.extras import library
from riskbound.verification.model import VerifiableModel
from riskbound.verification.probabilities import linked_probabilities

# Sums in another order differ by this share of the typical score, at the very most.
_ROUNDING = 1e-9
# The bound on rounding may move an interval's end outwards by these shares of its width and size.
_SHARE_OF_WIDTH = 1e-4
_SHARE_OF_SIZE = 1e-11
_ERRORS_ONLY = 3
_SINGLE_PRECISION = (
    " Sets that were made on a library's scores in single precision cannot be reproduced. For "
    "XGBoost, certify the file that save_model writes."
)
_CANCELLING = (
    " Rounding does that where large terms cancel, as with a kernel on unscaled columns. Put a "
    "scaler before such a model."
)


class Reference(Protocol):
    """The run whose answers a file must give."""

    def predict(self, X: Rows) -> Array:
        """Give each row's class or number, or None where the model abstains."""

    def predict_interval(self, X: Rows) -> Array:
        """Give each row's lower and upper end."""

    def predict_set(self, X: Rows) -> Array:
        """Mark the classes in each row's set."""

    def scores(self, X: Rows) -> Array:
        """Give each row's score."""


def require_agreement(
    content: bytes, exported: Exportable, run: Reference, profile: Profile
) -> int:
    """Raise an error unless the file and the run agree on all probes, and count those."""
    runtime = library("onnxruntime")
    settings = runtime.SessionOptions()
    settings.log_severity_level = _ERRORS_ONLY
    session = runtime.InferenceSession(content, settings, providers=["CPUExecutionProvider"])
    model = exported.model
    n_rows = 0
    with warnings.catch_warnings():
        # The probes' unknown categories are meant.
        warnings.simplefilter("ignore", UserWarning)
        probes = _probes_for(exported, run, profile)
        for batch in probes.batches(*_rules(model, run)):
            values = batch[_is_answered(model, probes.as_rows(batch))]
            if not len(values):
                continue
            X = probes.as_rows(values)
            outputs = session.run(None, _inputs(exported, X, values))
            if model.predicts_numbers:
                _compare_intervals(outputs, run, X)
            else:
                _compare_classes(outputs, model, run, X)
            n_rows += len(values)
    if not n_rows:
        raise UnexportableError("The model's predictions overflow on every test row.")
    return n_rows


def _probes_for(exported: Exportable, run: Reference, profile: Profile) -> Probes:
    """Make the probes, without missing numbers if the run asks a library that refuses those."""
    probes = Probes(exported.model, exported.schema, profile)
    if isinstance(exported.model.core, Sets):
        try:
            run.predict(probes.as_rows(probes.drawn))
        except ValueError:
            return Probes(exported.model, exported.schema, profile, with_missing=False)
    return probes


def _rules(model: VerifiableModel, run: Reference) -> list[Callable[[Rows], Array]]:
    """List the run's answers that change at a boundary, as functions with one value a row."""

    def set_as_text(X: Rows) -> Array:
        return np.array([row.tobytes().hex() for row in run.predict_set(X)])

    if model.predicts_numbers:
        return []
    return [run.predict, set_as_text] if isinstance(model.core, Sets) else [run.predict]


@np.errstate(over="ignore", invalid="ignore")
def _is_answered(model: VerifiableModel, X: Rows) -> Array:
    """Mark the rows on which no regressor overflows. The run and the file refuse the others."""
    if not isinstance(model, IntervalModel):
        return np.ones(X.shape[0], dtype=bool)
    predictions = [model.behind_steps(member).predict(X) for member in model.core.parts]
    return np.asarray(np.isfinite(predictions).all(axis=0))


def _compare_classes(outputs: list[Array], model: VerifiableModel, run: Reference, X: Rows) -> None:
    """Require the run's labels, and any scores, probabilities and sets."""
    labels, *others = outputs
    _require_none(_as_text(labels) != _as_text(run.predict(X)), "another label")
    if others:
        advice = _SINGLE_PRECISION if isinstance(model.core, Sets) else ""
        _require_none(_differ(others[0], run.scores(X)), "another score", advice)
    if (shares := linked_probabilities(model, X)) is not None:
        _require_none(np.asarray(_differ(others[1], shares).any(axis=1)), "another probability")
    if isinstance(model.core, Sets):
        _require_none((others[-1] != run.predict_set(X)).any(axis=1), "another set")


def _compare_intervals(outputs: list[Array], run: Reference, X: Rows) -> None:
    """Require intervals that hold the run's to the last bit, and are hardly any wider."""
    prediction, lower, upper = outputs
    expected = run.predict(X)
    least, most = run.predict_interval(X).T
    size = np.abs(expected) + np.median(np.abs(expected))
    # Against large labels alone, a difference could look small and yet be much of the width.
    leeway = _SHARE_OF_WIDTH * (most - least) + _SHARE_OF_SIZE * size
    _require_none(~(np.abs(prediction - expected) <= leeway), "another prediction", _CANCELLING)
    _require_none(~((lower <= least) & (most <= upper)), "a narrower interval", _CANCELLING)
    _require_none(np.maximum(least - lower, upper - most) > leeway, "a wider interval", _CANCELLING)


def _inputs(exported: Exportable, X: Rows, values: Array) -> dict[str, Array]:
    """Arrange probes as the file takes them."""
    if (names := exported.column_names) is None:
        return {MATRIX: values}
    assert isinstance(X, pd.DataFrame)
    return {name: X[name].to_numpy() for name in names}


def _as_text(labels: Array) -> Array:
    return np.array(["" if each is None else str(each) for each in labels.tolist()])


def _differ(given: Array, expected: Array) -> Array:
    """Mark the numbers that lie further apart than rounding explains."""
    typical = 1 + np.median(np.abs(expected))
    return ~np.isclose(given, expected, rtol=_ROUNDING, atol=_ROUNDING * typical)


def _require_none(differs: Array, output: str, advice: str = "") -> None:
    if differs.any():
        raise UnexportableError(
            f"In onnxruntime, the model gives {output} than the run does on "
            f"{differs.sum():,} of {len(differs):,} test rows, so the certificate would not be "
            f"about that file.{advice}"
        )
