"""What every step offers."""

from abc import ABC, abstractmethod

from riskbound.inputs import Array, Matrix, Rows
from riskbound.plain import Storable


class UnverifiableError(ValueError):
    """The worst case of this model, or of one of its steps, cannot be proven."""


class Step(Storable, ABC):
    # Whether it only copies values, and whether it gives doubles for any input.
    is_exact = False
    gives_doubles = False

    @abstractmethod
    def transform(self, X: Rows) -> Rows:
        """It never overwrites X."""

    @abstractmethod
    def jacobian(self, moving: Array) -> Matrix | None:
        """J such that a change Δ in the `moving` inputs shifts the output by Δ J; None for 0."""
