"""How wide each row's interval must be to hold its true value, whatever the attacker does."""

import numpy as np

from riskbound.inputs import Array, Estimator, Rows
from riskbound.threat import ThreatModel
from riskbound.verification.interval_regressor import IntervalRegressor
from riskbound.verification.ranges import PredictionRange

_SINGLE_ROUNDING = 1e-6
_DOUBLE_ROUNDING = 1e-13
_MOST_SEARCHED = 4000


class WorstResiduals:
    """Labelled rows under the intervals of a model, at any offset.

    Attributes
    ----------
    clean : the least offset at which each row's interval holds its true value, with no attacker.
    enough : an offset that is proven to suffice under attack, from the quick enclosures alone.
    rounding : by how much more the model may be off in the form that a run stores.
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
            if clean_scale.min() <= 0 or scale.low.min() < 0:
                raise ValueError(
                    "The intervals' scale is not positive on every row, so a larger offset would "
                    "not widen them. Fit the scale on logarithms."
                )

        lower = np.minimum(self._lower_end.predictions, point.predictions)
        upper = np.maximum(self._upper_end.predictions, point.predictions)
        self._spans = upper - lower
        self._scale = clean_scale
        self.clean: Array = np.maximum(lower - y, y - upper).clip(min=0) / clean_scale
        self.rounding = _rounding_of(point.predictions) / float(np.median(clean_scale))
        too_high = np.minimum(self._lower_end.high, point.high) - y
        too_low = y - np.maximum(self._upper_end.low, point.low)
        self.enough: Array = np.maximum(too_high, too_low).clip(min=0) / self._least_scale

    def half_widths(self, offset: float) -> Array:
        """Give half the width of each row's interval, with no attacker."""
        return np.asarray(self._spans / 2 + offset * self._scale)

    def holds(self, offset: float, rows: Array) -> Array:
        """Narrow the mask `rows` to those whose interval is proven to hold the true value."""
        return self.verify(offset, rows)[0]

    def verify(self, offset: float, rows: Array) -> tuple[Array, Array]:
        """Give what `holds` does, and mark the rows that outlasted the verifier's budget."""
        # Only the rows that nearly pass without a search can decide the width.
        beyond = self.enough[self.enough > offset]
        if len(beyond) > _MOST_SEARCHED:
            rows = rows & (self.enough <= np.partition(beyond, _MOST_SEARCHED)[_MOST_SEARCHED])
        rows = rows & (self.clean <= offset)
        y = self._y
        room = offset * self._least_scale
        ceiling = np.where(rows & (self.point.high > y + room), y + room, np.inf)
        lower_end = self._lower_end.anew()
        holds = rows & lower_end.stays_below(ceiling)
        floor = np.where(holds & (self.point.low < y - room), y - room, -np.inf)
        upper_end = self._upper_end.anew()
        holds &= upper_end.stays_above(floor)
        return holds, lower_end.is_undecided | upper_end.is_undecided

    def attacks(self, offset: float, rows: Array) -> list[Rows]:
        """Search the marked rows for attacks that raise the interval, and that lower it."""
        room = offset * self._least_scale
        return [
            self._lower_end.raised_past(np.where(rows, self._y + room, np.inf)),
            self._upper_end.lowered_past(np.where(rows, self._y - room, -np.inf)),
        ]


def _rounding_of(predictions: Array) -> float:
    """Estimate how far another order of additions could move these predictions."""
    with np.errstate(over="ignore"):
        is_single = np.array_equal(predictions, predictions.astype(np.float32))
    size = float(np.quantile(np.abs(predictions), 0.99)) or 1.0
    return size * (_SINGLE_ROUNDING if is_single else _DOUBLE_ROUNDING)
