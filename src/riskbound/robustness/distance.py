"""How large an attack each row withstands, as a multiple of a given one."""

import numpy as np

from riskbound.inputs import Array, Estimator, Rows, take
from riskbound.robustness.audit import Audit
from riskbound.robustness.contests import Contest, exact_distances
from riskbound.threat import Attack


class _Measuring(Audit):
    def __init__(self, model: Estimator, X: Rows, y: Array, attack: Attack) -> None:
        self.distances = np.full(len(y), np.nan)
        super().__init__(model, X, y, attack, is_thorough=False)

    def visit(self, rows: Array, found: Contest) -> None:
        self.distances[rows] = exact_distances(found)


def safe_distances(
    model: Estimator, X: Rows, y: Array, attack: Attack, grid: Array, is_thorough: bool
) -> Array:
    """Each row is proven safe up to and at its distance, which is -inf if it is misclassified."""
    audit = _Measuring(model, X, y, attack)
    distances = np.where(audit.wrong, -np.inf, np.fmax(audit.distances, 0))
    # Where no formula is known, each row's place in the grid is found by halving.
    open_ = np.isnan(audit.distances) & ~audit.wrong
    spans = [(np.flatnonzero(open_), grid[grid > 0])]
    while spans:
        rows, sizes = spans.pop()
        if len(rows) and len(sizes):
            middle = len(sizes) // 2
            scaled = attack.scaled(sizes[middle])
            safe = Audit(model, take(X, rows), y[rows], scaled, is_thorough=is_thorough).proven
            distances[rows[safe]] = sizes[middle]
            spans += [(rows[safe], sizes[middle + 1 :]), (rows[~safe], sizes[:middle])]
    return distances
