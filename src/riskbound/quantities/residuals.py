"""How far a regressor's predictions lie from the true values, and how far that is acceptable."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskbound.inputs import Array
from riskbound.options import option


@dataclass(frozen=True)
class Tolerance:
    """The largest acceptable error: in the target's units, or in percent of the true value."""

    size: float
    is_percent: bool

    @classmethod
    def parse(cls, given: Any) -> "Tolerance":
        """Read a number such as 5, or a text such as "10%"."""
        text = str(given).strip()
        with suppress(ValueError):
            if 0 < (size := float(text.removesuffix("%"))) < np.inf:
                return cls(size, text.endswith("%"))
        raise ValueError(
            f"{option('tolerance')} is an error above 0, in the label's units or in percent of "
            f"the true value, such as 5 or 10%; got {given!r}."
        )

    def around(self, targets: Array) -> Array:
        """Give the largest acceptable error for each of these true values."""
        if self.is_percent:
            return np.asarray(np.abs(targets) * self.size / 100)
        return np.full(len(targets), self.size)

    def __str__(self) -> str:
        return f"{self.size:.15g}{'%' if self.is_percent else ''}"


@dataclass(frozen=True, eq=False)
class Residuals:
    """Each row's true value and prediction, with the least and the most that an attack can make it.

    An error is judged by the `tolerance`, and counts up to the `cap`, where those are given.
    """

    targets: Array
    predictions: Array
    lowest: Array
    highest: Array
    tolerance: Tolerance | None = None
    cap: float | None = None

    def __getitem__(self, rows: Array) -> "Residuals":
        return replace(
            self,
            targets=self.targets[rows],
            predictions=self.predictions[rows],
            lowest=self.lowest[rows],
            highest=self.highest[rows],
        )

    @property
    def absolute_errors(self) -> Array:
        """Give each row's largest absolute error."""
        return np.asarray(np.maximum(self.highest - self.targets, self.targets - self.lowest))

    @property
    def rises(self) -> Array:
        """Give how far each prediction can be raised."""
        return np.asarray(self.highest - self.predictions)

    @property
    def falls(self) -> Array:
        """Give how far each prediction can be lowered."""
        return np.asarray(self.predictions - self.lowest)

    @property
    def is_beyond_tolerance(self) -> Array:
        """Mark the rows whose error may exceed the tolerance, or none if there is no tolerance."""
        if self.tolerance is None:
            return np.zeros(len(self.targets), dtype=bool)
        # A search proves just these two ends, and a subtraction could round them out again.
        room = self.tolerance.around(self.targets)
        return np.asarray(
            (self.highest > self.targets + room) | (self.lowest < self.targets - room)
        )

    @property
    def capped_errors(self) -> Array:
        """Give each row's absolute error as a share of the cap, or 0 if there is no cap."""
        return np.asarray(np.minimum(self.absolute_errors / (self.cap or np.inf), 1))
