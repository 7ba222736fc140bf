"""The probability δ that a statement may fail, and its sharing out."""

from dataclasses import dataclass, replace

from riskbound.inputs import failure_probability


@dataclass(frozen=True)
class Budget:
    """All parts hold together at `confidence_level`. This one may fail with probability `delta`."""

    confidence_level: float
    delta: float

    @classmethod
    def of(cls, confidence_level: float) -> "Budget":
        return cls(confidence_level, failure_probability(confidence_level))

    @property
    def level(self) -> float:
        """The confidence at which to apply a theorem."""
        return 1 - self.delta

    def shared(self, n_parts: int) -> "Budget":
        """One of so many equal parts."""
        return replace(self, delta=self.delta / n_parts)

    def split(self, share: float) -> tuple["Budget", "Budget"]:
        """That share, and the rest."""
        first = share * self.delta
        return replace(self, delta=first), replace(self, delta=self.delta - first)
