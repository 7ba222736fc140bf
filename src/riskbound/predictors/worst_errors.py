"""How far off an attacker can make a regressor: at most, and by the attacks that are found."""

from dataclasses import replace

import numpy as np

from riskbound.inputs import Array, Estimator
from riskbound.quantities.residuals import Residuals
from riskbound.verification.engine import predict_numbers
from riskbound.verification.ranges import PredictionRange

# Each row's worst error is narrowed down by so many searches, or to this share of the cap.
_HALVINGS = 5
_CLOSE_ENOUGH = 2e-3


def stays_within(point: PredictionRange, y: Array, room: Array) -> Array:
    """Mark the rows whose prediction is proven to stay within their `room` of the true value."""
    stays_below = point.stays_below(y + room)
    return np.asarray(stays_below & point.stays_above(np.where(stays_below, y - room, -np.inf)))


def proven_residuals(point: PredictionRange, clean: Residuals) -> Residuals:
    """Confine each prediction under attack, as closely as the tolerance and the cap call for."""
    point = point.anew()
    y = clean.targets
    if clean.tolerance is not None:
        stays_within(point, y, clean.tolerance.around(y))
    if clean.cap is not None and not point.is_exact:
        least = clean.absolute_errors
        for _ in range(_HALVINGS):
            room = _halfway(least, _enclosed(point, clean).absolute_errors, clean.cap)
            least = np.where(stays_within(point, y, room), least, room)
    return _enclosed(point, clean)


def found_residuals(model: Estimator, point: PredictionRange, start: Residuals) -> Residuals:
    """Search for attacks that take a prediction beyond the tolerance, or towards the cap."""
    found = start
    if start.tolerance is not None:
        found = _pushed_beyond(model, point, found, start.tolerance.around(start.targets))
    if start.cap is not None:
        most = _enclosed(point, start).absolute_errors
        for _ in range(_HALVINGS):
            room = _halfway(found.absolute_errors, most, start.cap)
            if np.isinf(room).all():
                break
            found = _pushed_beyond(model, point, found, room)
            most = np.where(found.absolute_errors > room, most, np.minimum(most, room))
    return found


def _enclosed(point: PredictionRange, clean: Residuals) -> Residuals:
    """Give each row the range that is proven so far."""
    return replace(clean, lowest=point.low, highest=point.high)


def _halfway(least: Array, most: Array, cap: float) -> Array:
    """Give the error to search for next on each row, which is infinite where none is needed."""
    most = np.minimum(most, cap)
    return np.where(most - least > _CLOSE_ENOUGH * cap, (least + most) / 2, np.inf)


def _pushed_beyond(
    model: Estimator, point: PredictionRange, found: Residuals, room: Array
) -> Residuals:
    """Widen each row's range by any attack that is found to err by more than its `room`."""
    raised = predict_numbers(model, point.raised_past(found.targets + room))
    lowered = predict_numbers(model, point.lowered_past(found.targets - room))
    return replace(
        found, lowest=np.minimum(found.lowest, lowered), highest=np.maximum(found.highest, raised)
    )
