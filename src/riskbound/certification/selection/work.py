"""How much work a family of models may spend on tuning.

Work is counted from the sizes of the problem and never timed, so the choice of model does not
depend on the machine. A unit is roughly a nanosecond on one core.
"""

from dataclasses import dataclass

# A small table gets about a second, and a large one a share of what boosting takes on it.
_BASE_BUDGET = 1e9
_BUDGET_PER_CELL = 500
# Verifying a kernel on a fold takes about twice as long as fitting it, and has a fixed cost for
# each pair of classes.
_KERNEL_WORK_FACTOR_UNDER_ATTACK = 3
_WORK_TO_VERIFY_A_PAIR = 2e7


@dataclass(frozen=True)
class Work:
    """The sizes of a tuning problem. `n_columns` become `n_features` once categories are coded."""

    n_rows: int
    n_columns: int
    n_features: int
    n_classes: int
    is_attacked: bool

    @property
    def budget(self) -> float:
        """Give the work that each family may spend."""
        return _BASE_BUDGET + _BUDGET_PER_CELL * self.n_rows * self.n_columns * self._n_scores

    def linear_fits(self) -> float:
        """Count the fits of a linear model that the budget pays for."""
        per_row = 4000 + 1.5 * self.n_features * min(self.n_features, 300)
        return self.budget / (self._n_scores * (5e6 + self.n_rows * per_row))

    def kernel_fits(self, error: float) -> float:
        """Count the fits of a kernel SVM that the budget pays for, if it errs about so often.

        Each row meets each support vector, and more errors make more support vectors.
        """
        n_support = self.n_rows * min(1.0, 0.15 + 2 * error)
        work = self.n_rows * n_support * (self.n_features + 30) / 2
        if self.is_attacked:
            n_pairs = self.n_classes * (self.n_classes - 1) / 2
            work = _KERNEL_WORK_FACTOR_UNDER_ATTACK * work + _WORK_TO_VERIFY_A_PAIR * n_pairs
        return self.budget / work

    @property
    def _n_scores(self) -> int:
        """Count the scores that a model learns: one for two classes, and else one for each."""
        return self.n_classes if self.n_classes > 2 else 1
