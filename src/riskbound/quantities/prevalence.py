"""The real share of the positive class, for rows that were drawn class by class."""

from dataclasses import dataclass

import numpy as np

from riskbound.inputs import Array


@dataclass(frozen=True)
class Prevalence:
    """A `share` of new rows are positive.

    The prices are the costs of a mistake on that class and on each other, in units of the dearest.
    """

    share: float
    positive_price: float = 1.0
    other_prices: tuple[float, ...] = (1.0,)

    def of_side(self, is_positive: bool) -> float:
        """Give the share of new rows that are positive, or that are not."""
        return self.share if is_positive else 1 - self.share

    def prices(self, is_positive: bool) -> tuple[float, ...]:
        """Give the costs that a mistake can have on that side."""
        return (self.positive_price,) if is_positive else self.other_prices

    def weights(self, is_positive: Array) -> Array:
        """Weigh rows so that the positive ones have their real share. The heavier side gets 1."""
        n_positive = int(is_positive.sum())
        positive = self.share / max(1, n_positive)
        other = (1 - self.share) / max(1, len(is_positive) - n_positive)
        return np.where(is_positive, positive, other) / max(positive, other)
