"""Test a bound on how far predictions can be moved, by the share of rows that move further."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riskbound.certification.certificate import Certificate
from riskbound.inputs import Array, Estimator, Rows
from riskbound.predictors.observed import Observed
from riskbound.quantities.goal import Goal
from riskbound.quantities.metrics import ERROR, MAX_RISE
from riskbound.quantities.outcomes import Outcomes
from riskbound.threat import ThreatModel
from riskbound.verification.engine import predict_numbers
from riskbound.verification.interval_regressor import IntervalRegressor
from riskbound.verification.ranges import PredictionRange


class MoveLimit(NamedTuple):
    """The `amount` that a prediction is certified to rise, or else to fall, by on few rows."""

    is_rise: bool
    amount: float


def as_share(certificate: Certificate) -> tuple[Certificate, MoveLimit]:
    """Restate a bound on the rise or the fall as one on the share of rows that exceed it."""
    metric = certificate.bounded.metric
    limit = MoveLimit(metric == MAX_RISE, certificate.bound)
    way = "raised" if limit.is_rise else "lowered"
    share = replace(
        ERROR,
        name=f"beyond_{metric.name}_{limit.amount!r}",
        title=f"share {way} by over {metric.rounded(limit.amount)}",
    )
    assert certificate.interval is not None
    restated = replace(
        certificate,
        bounded=replace(certificate.bounded, metric=share),
        bound=round(1 - certificate.interval, 15),
    )
    return restated, limit


class Moves(NamedTuple):
    """A regressor, and the range of its predictions on some rows."""

    model: Estimator
    point: PredictionRange

    @classmethod
    def of(cls, model: Estimator, X: Rows, threat: ThreatModel) -> "Moves":
        """Bound, under attack, the predictions of a model that has intervals."""
        intervals = IntervalRegressor.within(model)
        assert intervals is not None
        return cls(intervals.estimator_, PredictionRange(intervals.estimator_, X, threat))

    def beyond(self, limit: MoveLimit, rows: Array) -> Observed:
        """Count as wrong those of the marked rows that may, or are found to, exceed the limit."""
        point = self.point.anew()
        predictions = point.predictions
        room = np.where(rows, limit.amount, np.inf)
        if limit.is_rise:
            stays = point.stays_below(predictions + room)
            moved = predict_numbers(self.model, point.raised_past(predictions + room)) - predictions
        else:
            stays = point.stays_above(predictions - room)
            moved = predictions - predict_numbers(
                self.model, point.lowered_past(predictions - room)
            )
        nowhere = np.zeros(len(room), dtype=bool)
        clean, at_worst, found = map(_outcomes, (nowhere, ~stays, moved > room))
        return Observed(clean, at_worst, found, predictions)


def _outcomes(wrong: Array) -> Outcomes:
    """Give the outcomes of rows of which nothing is known but which are wrong."""
    everyone = np.ones(len(wrong), dtype=bool)
    return Goal().outcomes(np.zeros(len(wrong)), wrong, wrong, ~wrong, everyone)
