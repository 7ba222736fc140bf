"""A regressor with an interval around each prediction, as a run stores it."""

from dataclasses import dataclass, replace

from riskbound.inputs import Array, Rows
from riskbound.verification.model import Family, VerifiableModel
from riskbound.wrappers import Wrapper


@dataclass(frozen=True, eq=False)
class Intervals(Family, kind="intervals"):
    """The models behind an `IntervalRegressor`, which says how they and the `offset` combine."""

    point: VerifiableModel
    offset: float
    low: VerifiableModel | None = None
    high: VerifiableModel | None = None
    scale: VerifiableModel | None = None
    predicts_numbers = True

    @property
    def parts(self) -> tuple[VerifiableModel, ...]:
        members = self.point, self.low, self.high, self.scale
        return tuple(member for member in members if member is not None)

    def in_words(self) -> str:
        return self.point.core.in_words()

    def predict(self, X: Rows) -> Array:
        return self.point.core.predict(self.point.transform(X))


@dataclass(frozen=True, eq=False)
class IntervalModel(VerifiableModel, Wrapper, kind="interval_model"):
    """A stored model with intervals. All that looks through wrappers finds its regressor."""

    core: Intervals

    @property
    def estimator_(self) -> VerifiableModel:
        """Give the regressor that predicts."""
        return self.behind_steps(self.core.point)

    def behind_steps(self, member: VerifiableModel) -> VerifiableModel:
        """Give one of the regressors within as a model that takes the raw rows."""
        steps = self.steps + member.steps
        return replace(member, steps=steps, feature_names_in_=self.feature_names_in_)
