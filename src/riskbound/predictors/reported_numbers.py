"""A regressor's predictions, taken as the rows report them."""

from dataclasses import dataclass, replace
from typing import Any

from riskbound.data import Data, Findings
from riskbound.inputs import Array, Rows
from riskbound.predictors.coverage_rules import CoverageRule, Interval
from riskbound.predictors.observed import Observed
from riskbound.predictors.predictor import Predictor, Setting
from riskbound.predictors.remarks import constant_predictions
from riskbound.quantities.goal import Goal
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.interval_regressor import IntervalRegressor


class _AsReported:
    """A regressor whose one feature is its prediction."""

    classes_: Any

    def predict(self, X: Array) -> Array:
        """Give back that feature."""
        return X[:, 0]


@dataclass(frozen=True, eq=False)
class ReportedNumbers(Predictor):
    """Reads the `predictions` that come with the rows, and adds `half_width` on either side."""

    half_width: float = 0.0
    name: str = "the model behind the predictions"

    def attack_meant_by(self, asked: Attack, data: Data) -> Attack:
        return Attack(0.0)

    def facing(self, attack: Attack, data: Data, measured_on: Rows | None = None) -> Setting:
        return Setting(self, ThreatModel.none(), Findings())

    def goal_as_it_is(self, goal: Goal, data: Data) -> Goal:
        return goal

    def goal_with_metrics(self, goal: Goal, data: Data, threat: ThreatModel) -> Goal:
        return goal

    def coverage_rule(self, goal: Goal) -> CoverageRule:
        return Interval(IntervalRegressor(_AsReported(), self.half_width))

    def rule_inputs(self, data: Data) -> Rows:
        assert data.predictions is not None
        return data.predictions[:, None]

    def ready_to_widen(self, data: Data, goal: Goal, threat: ThreatModel) -> Predictor:
        return self

    def widened(self, goal: Goal, offsets: dict[Any, float]) -> Predictor:
        return replace(self, half_width=offsets[None])

    def observe(self, data: Data, goal: Goal, threat: ThreatModel) -> Observed:
        return self.coverage_rule(goal).observe(self.rule_inputs(data), data.y, goal, threat)

    def remarks(self, data: Data, threat: ThreatModel, is_attack_harmless: bool) -> tuple[str, ...]:
        assert data.predictions is not None
        return constant_predictions(data.predictions)
