"""A regressor with an interval around each prediction, as a run stores it."""

from dataclasses import dataclass

from riskbound.inputs import Array, Rows
from riskbound.verification.model import Family, VerifiableModel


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
