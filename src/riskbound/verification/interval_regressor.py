"""A fitted regressor with an interval around each prediction."""

from typing import Any

import numpy as np

from riskbound.inputs import Array, Estimator, in_order_of
from riskbound.seen import SeenRows
from riskbound.verification.engine import predict_numbers
from riskbound.verification.families.intervals import IntervalModel
from riskbound.wrappers import Wrapper, layers, unwrap


class IntervalRegressor(Wrapper):
    """A fitted regressor that also gives each row an interval.

    That is the prediction ± `offset`, unless further regressors adapt it to the row. Then it spans
    the prediction and those of `low` and `high`, and is widened on each side by `offset` times the
    prediction of `scale`, which is positive.

    Attributes
    ----------
    estimator_ : the regressor that predicts.
    certificate_, goal_, seen_rows_ : what was proven of it, and the rows that set its offset.
    """

    predicts_numbers = True
    # Declared for the type `Estimator`, and never set.
    classes_: Any
    # Of the certified frame, if the model itself knows its columns by position alone.
    columns_: list[Any] | None = None
    seen_rows_: SeenRows | None = None
    certificate_: Any
    goal_: Any

    def __init__(
        self,
        estimator: Estimator,
        offset: float = 0.0,
        *,
        low: Estimator | None = None,
        high: Estimator | None = None,
        scale: Estimator | None = None,
    ) -> None:
        self.estimator_ = estimator
        self.offset = offset
        self.low = low
        self.high = high
        self.scale = scale

    @classmethod
    def within(cls, model: Estimator) -> "IntervalRegressor | None":
        """Find the intervals that a model, such as a run's, gives. None if it gives none."""
        for layer in layers(model):
            if isinstance(layer.core, cls) and not layer.steps:
                return layer.core
            if isinstance(layer.core, IntervalModel) and not layer.steps:
                return cls._of_stored(layer.core)
        return None

    @classmethod
    def _of_stored(cls, stored: IntervalModel) -> "IntervalRegressor":
        """Take the regressors and the offset from a run's model."""
        core = stored.core
        low, high, scale = (
            member and stored.behind_steps(member) for member in (core.low, core.high, core.scale)
        )
        return cls(stored.estimator_, core.offset, low=low, high=high, scale=scale)

    @property
    def is_adaptive(self) -> bool:
        """Tell whether the intervals' widths differ from row to row."""
        return any(member is not None for member in (self.low, self.high, self.scale))

    def with_offset(self, offset: float) -> "IntervalRegressor":
        """Make a copy whose intervals are widened by another offset."""
        return IntervalRegressor(
            self.estimator_, offset, low=self.low, high=self.high, scale=self.scale
        )

    def predict(self, X: Any) -> Array:
        """Predict each row's value."""
        return predict_numbers(self.estimator_, in_order_of(self.columns_, X))

    def predict_interval(self, X: Any) -> Array:
        """Give each row's lower and upper end, in an array of shape (n_rows, 2)."""
        X = in_order_of(self.columns_, X)
        lower = upper = predict_numbers(self.estimator_, X)
        if self.low is not None:
            lower = np.minimum(lower, predict_numbers(self.low, X))
        if self.high is not None:
            upper = np.maximum(upper, predict_numbers(self.high, X))
        room = self.offset * (1.0 if self.scale is None else predict_numbers(self.scale, X))
        return np.column_stack([lower - room, upper + room])

    def __repr__(self) -> str:
        width = "widths that adapt to the row" if self.is_adaptive else f"± {self.offset!r}"
        return f"IntervalRegressor({type(unwrap(self).core).__name__}, {width})"
