"""Whether something is clearly more common in new rows than in old ones."""

from typing import Any, NamedTuple

import numpy as np
from scipy.stats import hypergeom

from riskbound.inputs import Array


class Clearly(NamedTuple):
    """A change counts if its p-value is below `level`, and it is large in both of these ways."""

    level: float
    odds_ratio: float
    difference: float

    def shared(self, n_tests: int) -> "Clearly":
        return self._replace(level=self.level / max(1, n_tests))

    def is_more(self, old: Any, n_old: float, new: Any, n_new: float) -> Array:
        """For shares of so many independent rows, by Fisher's exact test."""
        old, new, n_old, n_new = np.atleast_1d(old), np.atleast_1d(new), int(n_old), int(n_new)
        found = new * (1 - old) >= self.odds_ratio * old * (1 - new)
        found &= (new - old >= self.difference) & bool(n_old and n_new)
        if found.any():
            before, now = np.round(old[found] * n_old), np.round(new[found] * n_new)
            p = hypergeom.sf(now - 1, n_old + n_new, before + now, n_new)
            found[found] = p < self.level / len(old)
        return np.asarray(found)

    def differs(self, old: Any, n_old: float, new: Any, n_new: float) -> Array:
        half = self.shared(2)
        return np.asarray(
            half.is_more(old, n_old, new, n_new) | half.is_more(new, n_new, old, n_old)
        )
