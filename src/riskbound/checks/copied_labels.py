"""Notice a column of predictions or scores that just repeats the labels."""

import numpy as np
import pandas as pd

from riskbound.checks.inspection import Inspection
from riskbound.checks.too_good import known_by_heart
from riskbound.inputs import Array, take
from riskbound.verification.engine import predict

# A model that errs on 1% of rows is flawless on so many about once in 20,000 times.
_FEWEST_ROWS = 1000
# No regressor meets so many different targets, to within this share of their spread.
_FEWEST_TARGETS = 20
_EXACT = 1e-4


def refuse_copied_labels(inspection: Inspection) -> None:
    """Raise an error if predictions equal every one of many labels, as after a wrong join."""
    data = inspection.data
    use = inspection.use
    if use.is_training or use.is_monitored or inspection.assumes("own-labels"):
        return
    if data.is_regression:
        _refuse_copied_targets(inspection)
        return
    if use.model is not None or len(data) < _FEWEST_ROWS or inspection.labels.max() < 1:
        return
    inspection.looks_for("copied-labels")
    if data.predictions is not None:
        is_copy = np.array_equal(data.predictions.astype(object), data.y.astype(object))
    else:
        is_copy = _is_recoded(np.asarray(data.X).ravel(), inspection.labels)
    if is_copy:
        inspection.stop(
            f"The answers of {use.role} equal all {len(data):,} labels, so one seems to "
            "be a copy of the other.",
            "Check where both columns come from.",
            overruled_by="own-labels",
        )


def _refuse_copied_targets(inspection: Inspection) -> None:
    """Raise an error if a regressor's predictions equal all targets, or a column's equal many."""
    data = inspection.data
    model = inspection.use.model
    role = inspection.use.role
    rows = inspection.sampled_rows
    targets = data.y[rows]
    if len(np.unique(targets)) < _FEWEST_TARGETS or data.findings.violations:
        return
    if model is not None:
        predictions = predict(model, take(data.X, rows))
    elif data.predictions is not None:
        predictions = data.predictions[rows]
    else:
        return
    inspection.looks_for("copied-labels")
    sign = None
    if equal_targets(predictions, targets):
        sign = (
            f"The answers of {role} equal all {len(data):,} labels, so one seems to be a copy of "
            "the other."
        )
    elif model is None and (in_part := known_by_heart(predictions[:, None], targets, predictions)):
        sign = f"Some labels seem filled in from {role}, or it was trained on them: {in_part}."
    if sign is not None:
        inspection.stop(sign, "Check where the labels come from.", overruled_by="own-labels")


def equal_targets(predictions: Array, targets: Array) -> bool:
    """Tell whether predictions are the targets, but for the digits that storing them may lose."""
    spread = np.abs(targets - np.median(targets)).mean()
    return np.allclose(predictions, targets, rtol=2e-7, atol=_EXACT * spread)


def _is_recoded(scores: Array, classes: Array) -> bool:
    """Tell whether each class has one score of its own."""
    return bool(np.array_equal(pd.factorize(scores)[0], pd.factorize(classes)[0]))
