"""The best model with defence against the best without, and whether the difference is noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from scipy import stats

from riskbound.inputs import Array
from riskbound.studies.sweep_cells import BOUND_TERMS, Cell

# Complexities are printed with three decimals, and a change that does not show is not claimed.
_LEAST_VISIBLE = 1e-3
# Once the ball no longer binds, all radii give one model, and differ only by the solver's rounding.
TIE = 1e-5


class Pair(NamedTuple):
    """The rows of the best undefended model and of the best defended one, if there is one."""

    undefended: pd.Series
    defended: pd.Series | None


class Difference(NamedTuple):
    """The best defended model's value less the best undefended one's, with its standard error.

    `sign` is -1 or 1 if the difference is beyond noise, and else 0.
    """

    value: float
    stderr: float
    sign: int


@dataclass(frozen=True, eq=False)
class SweepComparison:
    """A sweep's settings at its largest sample size, with what it takes to compare them in pairs.

    For each row of the `table`, `relaxed` holds the paper's complexity on each draw of signs, and
    `mistakes` marks the held-out rows that the model gets wrong. Every test has the level `delta`,
    divided by the `n_settings` that could have come out best. `guessing` is the error of always
    answering the larger class, on the held-out rows.
    """

    table: pd.DataFrame
    relaxed: Array
    mistakes: Array
    n_settings: int
    delta: float
    guessing: float
    eps_unit: str

    @classmethod
    def of(
        cls, cells: Sequence[Cell], n_settings: int, delta: float, guessing: float, eps_unit: str
    ) -> "SweepComparison":
        """Gather the cells that have the largest sample size."""
        largest = max(cell.record["n"] for cell in cells)
        kept = [cell for cell in cells if cell.record["n"] == largest]
        return cls(
            table=pd.DataFrame([cell.record for cell in kept]),
            relaxed=np.array([cell.relaxed for cell in kept]),
            mistakes=np.array([cell.mistakes for cell in kept]),
            n_settings=n_settings,
            delta=delta,
            guessing=guessing,
            eps_unit=eps_unit,
        )

    @property
    def undefended(self) -> pd.DataFrame:
        """Give the settings without an attack."""
        return self.table[self.table["eps"] == 0]

    @property
    def defended(self) -> pd.DataFrame:
        """Give the settings with an attack, but for those whose model has one answer."""
        return self.table[(self.table["eps"] > 0) & ~self.table["one_answer"]]

    @property
    def n_held_out(self) -> int:
        """Count the rows that neither trained a model nor shaped the grid's scale."""
        return int(self.mistakes.shape[1])

    def best(self, *columns: str) -> Pair:
        """Pick the settings with the least sum of these columns; of equals, the least radius."""

        def least(settings: pd.DataFrame) -> pd.Series:
            totals = settings[list(columns)].to_numpy().sum(axis=1)
            return settings.iloc[np.argmax(totals <= totals.min() + TIE)]

        return Pair(least(self.undefended), least(self.defended) if len(self.defended) else None)

    @property
    def by_bound(self) -> Pair:
        """Pick by the proven bound on the clean error, before that is capped at 100%."""
        return self.best(*BOUND_TERMS)

    @property
    def by_sum(self) -> Pair:
        """Pick by the paper's sum of training loss and complexity."""
        return self.best("paper_sum")

    @property
    def by_error(self) -> Pair:
        """Pick by the clean error on the held-out rows."""
        return self.best("clean_holdout_error")

    def best_radii(self) -> list[float]:
        """List the best undefended radius by each measure, leaving out a vacuous bound's."""
        settings = [self.by_sum.undefended, self.by_error.undefended]
        if self.by_bound.undefended["clean_certificate"] < self.guessing:
            settings.append(self.by_bound.undefended)
        return [float(setting["radius"]) for setting in settings]

    @cached_property
    def complexity_signs(self) -> pd.Series:
        """Mark with -1 or 1 each setting whose attack clearly lowers or raises the complexity."""
        table = self.table
        change = table["lower"] - table.groupby("radius")["lower"].transform("first")
        is_clear = change.abs() > self._noise(table["change_stderr"].to_numpy())
        # The search under an attack starts from the best planes without, so it finds a little
        # more. A rise therefore counts only if the paper's estimate shows it too.
        start = table.groupby("radius")["relaxation"].transform("first")
        is_clear &= (change < 0) | (table["relaxation"] > start)
        return pd.Series(np.sign(change) * is_clear)

    @cached_property
    def shown_radius(self) -> float:
        """Choose the radius at which to show the complexity.

        It is the best undefended one on the held-out rows, unless defence lowers the complexity
        only at others. Then it is the nearest of those.
        """
        best = float(self.by_error.undefended["radius"])
        lowered = self.defended["radius"][self.complexity_signs < 0]
        return float(min(lowered, key=lambda radius: abs(np.log(radius / best)), default=best))

    @property
    def shown_curve(self) -> pd.DataFrame:
        """Give the settings at the `shown_radius`, from no attack to the largest."""
        return self.table[self.table["radius"] == self.shown_radius]

    def sum_difference(self) -> Difference:
        """Compare the best of the paper's sums, in pairs over the same draws of signs."""
        sums = self.relaxed + self.table["empirical_risk"].to_numpy()[:, None]

        def is_clearly_less(first: Array, second: Array) -> bool:
            gains = pd.Series(second - first)
            return bool(gains.mean() > self._noise(np.array(gains.sem())))

        return self._difference(sums, self.by_sum, is_clearly_less)

    def error_difference(self) -> Difference:
        """Compare the best held-out errors, by McNemar's exact test on the same rows."""

        def is_clearly_less(first: Array, second: Array) -> bool:
            wins = np.sum(first < second)
            losses = np.sum(first > second)
            return bool(stats.binom.cdf(losses, wins + losses, 0.5) <= self._level)

        return self._difference(self.mistakes.astype(float), self.by_error, is_clearly_less)

    def _difference(
        self, values: Array, pair: Pair, is_clearly_less: Callable[[Array, Array], bool]
    ) -> Difference:
        """Compare a pair. A side wins only if its best setting beats all of the other side."""
        assert pair.defended is not None
        undefended = values[cast(int, pair.undefended.name)]
        defended = values[cast(int, pair.defended.name)]
        sign = 0
        if all(is_clearly_less(defended, other) for other in values[self.undefended.index]):
            sign = -1
        elif all(is_clearly_less(undefended, other) for other in values[self.defended.index]):
            sign = 1
        changes = pd.Series(defended - undefended)
        return Difference(float(changes.mean()), cast(float, changes.sem()), sign)

    @property
    def _level(self) -> float:
        """Give the level of one test in one direction, by Bonferroni's correction."""
        return self.delta / (2 * self.n_settings)

    def _noise(self, stderr: Array) -> Array:
        """Give the largest change of a mean over the draws that counts as noise."""
        quantile = stats.t.isf(self._level, self.relaxed.shape[1] - 1)
        return np.asarray(np.maximum(quantile * stderr, _LEAST_VISIBLE))
