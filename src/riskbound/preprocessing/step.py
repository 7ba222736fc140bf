"""What every step offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from riskbound.inputs import Array, Matrix, Rows
from riskbound.serialization import Storable

# How every refusal to verify ends.
OTHERWISE = (
    "With eps=0, any model works, and riskbound.find_attacks estimates a classifier's error under "
    "attack from below."
)


class UnverifiableError(ValueError):
    """The worst case of this model, or of one of its steps, cannot be proven."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        """Keep the `cause` apart, for a caller that knows a better `remedy`."""
        super().__init__(f"{cause} {remedy}".strip())
        self.cause = cause


class Outputs(NamedTuple):
    """For each output of a step, the one input that it is a function of.

    One that `is_coded` tells apart only a missing value, its input's `categories`, and all other
    values.
    """

    sources: Array
    is_coded: Array | bool = False
    categories: Mapping[int, Sequence[Any]] = {}


class RisingFunction(Protocol):
    """A function of each column that never falls."""

    kind: ClassVar[str]

    def apply(self, values: Array, column: int, slack: float = 0.0) -> Array:
        """Apply the function of this column to some values.

        The result goes as far up or down as relative rounding errors of size `slack` reach.
        """


class Step(Storable, ABC):
    """A fitted preprocessing step through which an attack can be followed."""

    # Whether it only copies values, and whether it gives doubles for any input.
    is_exact = False
    gives_doubles = False
    is_affine = False

    @property
    def monotone(self) -> RisingFunction | None:
        """Give the step's plain form if no output ever falls as its input rises, else None."""
        return None

    @abstractmethod
    def transform(self, X: Rows) -> Rows:
        """Compute the step's output for these rows, without overwriting X."""

    @abstractmethod
    def jacobian(self, moving: Array) -> Matrix | None:
        """Give the J for which a change Δ in the `moving` inputs shifts the output by Δ J.

        None stands for a J of zeros.
        """

    @abstractmethod
    def outputs(self, X: Rows) -> Outputs | None:
        """Trace each output to the one input that it depends on, for rows like these.

        The result is None if each output is an affine function of all the inputs.
        """


def column_by_column(X: Rows) -> Outputs:
    """Describe the outputs of a step that maps each column to the one in the same place."""
    return Outputs(np.arange(X.shape[1]))
