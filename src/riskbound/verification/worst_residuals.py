"""How wide each row's interval must be to hold its true value, whatever the attacker does."""

import numpy as np

from riskbound.inputs import Array, Estimator, Rows
from riskbound.threat import ThreatModel
from riskbound.verification.interval_regressor import IntervalRegressor
from riskbound.verification.ranges import PredictionRange


class WorstResiduals:
    """Labelled rows under the intervals of a model, at any offset.

    Attributes
    ----------
    clean : the least offset at which each row's interval holds its true value, with no attacker.
    enough : an offset that is proven to suffice under attack, from the quick enclosures alone.
    point : the range of the model's own predictions.
    """

    def __init__(self, model: IntervalRegressor, X: Rows, y: Array, threat: ThreatModel) -> None:
        point = self.point = PredictionRange(model.estimator_, X, threat)

        def range_of(member: Estimator | None) -> PredictionRange:
            return point if member is None else PredictionRange(member, X, threat)

        self._y = y
        self._lower_end = range_of(model.low)
        self._upper_end = range_of(model.high)
        clean_scale = self._least_scale = np.ones(len(y))
        if model.scale is not None:
            scale = range_of(model.scale)
            clean_scale = scale.predictions
            self._least_scale = scale.low

        too_high = np.minimum(self._lower_end.predictions, point.predictions) - y
        too_low = y - np.maximum(self._upper_end.predictions, point.predictions)
        self.clean: Array = np.maximum(too_high, too_low).clip(min=0) / clean_scale
        too_high = np.minimum(self._lower_end.high, point.high) - y
        too_low = y - np.maximum(self._upper_end.low, point.low)
        self.enough: Array = np.maximum(too_high, too_low).clip(min=0) / self._least_scale

    def holds(self, offset: float, rows: Array) -> Array:
        """Mark those of the marked rows whose interval is proven to hold the true value."""
        y = self._y
        room = offset * self._least_scale
        ceiling = np.where(rows & (self.point.high > y + room), y + room, np.inf)
        holds = rows & self._lower_end.anew().stays_below(ceiling)
        floor = np.where(holds & (self.point.low < y - room), y - room, -np.inf)
        return np.asarray(holds & self._upper_end.anew().stays_above(floor))

    def attacks(self, offset: float, rows: Array) -> list[Rows]:
        """Search the marked rows for attacks that raise the interval, and that lower it."""
        room = offset * self._least_scale
        return [
            self._lower_end.raised_past(np.where(rows, self._y + room, np.inf)),
            self._upper_end.lowered_past(np.where(rows, self._y - room, -np.inf)),
        ]
