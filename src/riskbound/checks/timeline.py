"""Test the counted rows' errors for a rise, along their dates and along their order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import binom, hypergeom

from riskbound.checks.bands import bands_of
from riskbound.data import Data
from riskbound.data.times import Times
from riskbound.inputs import Array

# The chance that rows without any drift are called a violation is at most this.
_LEVEL = 0.005
_LATEST_SHARES = 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32
_MOST_CLASSES = 5
_TRAINING_SHARES = 0.3, 0.4, 0.5, 0.6, 2 / 3, 0.7, 0.75, 0.8, 0.85, 0.9
_LEVEL_BY_ORDER = 1e-7
# Without intervals, a regression's errors above this quantile stand in for wrong answers.
_LARGE_ERRORS = 0.9


@dataclass(frozen=True, eq=False)
class Timeline:
    """When each row came about. `positions` is their order, if a fitted model may have seen some.

    `remedy` ends each sentence about a rise, and `loss_name` says in it what has risen. In a
    regression, an error is a row that its interval misses, or one that `is_large_error` marks.
    """

    dates: Sequence[Times]
    positions: Array | None
    groups: Array | None
    remedy: str
    level: float = _LEVEL
    is_regression: bool = False
    loss_name: str = "error"

    @classmethod
    def of(cls, data: Data) -> "Timeline":
        """Take the dates, the order and the groups of rows that have passed the checks."""
        remedy = "Find what changed, and use only rows from after that."
        if data.times is None:
            overruling = data.option("assume", "no-drift")
            remedy += f" If that column is not the time of the row, pass {overruling}."
        positions = data.positions if data.may_start_with_training else None
        timeline = cls(data.dates, positions, data.group_codes, remedy)
        if data.is_regression:
            return replace(timeline, is_regression=True, loss_name="share missed")
        return timeline

    def of_large_errors(self) -> "Timeline":
        """Give the timeline of a regression whose errors are those that `is_large_error` marks."""
        return replace(self, loss_name="share of large errors")

    def __getitem__(self, rows: Array) -> "Timeline":
        return replace(
            self,
            dates=[each[rows] for each in self.dates],
            positions=None if self.positions is None else self.positions[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    def violations(self, y: Array, wrong: Array, unsafe: Array) -> tuple[str, ...]:
        """Say so if the rows that are `wrong`, or `unsafe` under attack, gather at the end."""
        rows = np.arange(len(y))
        if self.groups is not None:
            # Rows of one group are alike, so one at random stands for them.
            shuffled = np.random.default_rng(0).permutation(rows)
            rows = shuffled[np.unique(self.groups[shuffled], return_index=True)[1]]
        losses = {self.loss_name: wrong[rows]}
        if not np.array_equal(wrong, unsafe):
            losses[f"{self.loss_name} under attack"] = unsafe[rows]
        classes = None if self.is_regression else y[rows]
        for dates in self.dates:
            for name, loss in losses.items():
                level = self.level / len(self.dates) / len(losses)
                if rise := next(_rises(dates[rows], classes, loss, name, level), None):
                    return (f"VIOLATED: {rise}. {self.remedy}",)
        if self.positions is not None:
            order = rows[np.argsort(self.positions[rows])]
            strata = bands_of(y[order]) if self.is_regression else y[order]
            if step := _flawless_start(strata, wrong[order]):
                return (f"VIOLATED: {step}",)
        return ()


def is_large_error(errors: Array) -> Array:
    """Mark the tenth of a regression's rows that has the largest errors."""
    return np.asarray(errors > np.quantile(errors, _LARGE_ERRORS, method="lower"))


def _rises(dates: Times, y: Array | None, loss: Array, name: str, level: float) -> Iterator[str]:
    """Compare the latest rows with those before, by Fisher's exact test: all, and each class."""
    is_dated = dates.ranks >= 0
    classes = [] if y is None else list(pd.Series(y).value_counts().index[-_MOST_CLASSES:])
    populations = [("", is_dated, level / 2 if classes else level)]
    for label in classes:
        populations.append(
            (f" on class {label}", is_dated & (y == label), level / 2 / len(classes))
        )
    for scope, is_member, population_level in populations:
        if not is_member.any():
            continue
        ranks = dates.ranks[is_member]
        failed = loss[is_member]
        cuts = np.quantile(ranks, 1 - np.array(_LATEST_SHARES), method="higher")
        # Where most rows share the first time, the later ones are the rest.
        cuts = np.unique(np.maximum(cuts, ranks.min() + 1))
        for cut in cuts[cuts <= ranks.max()]:
            is_late = ranks >= cut
            chance = hypergeom.sf(
                failed[is_late].sum() - 1, len(ranks), failed.sum(), is_late.sum()
            )
            if chance < population_level / len(cuts):
                yield (
                    f"the errors rise along {dates.name!r}: the {name}{scope} is "
                    f"{failed[is_late].mean():.1%} in the latest {is_late.mean():.0%} of the "
                    f"rows, and {failed[~is_late].mean():.1%} before"
                )


def _flawless_start(y: Array, wrong: Array) -> str | None:
    """Recognise training rows that are followed by test rows: hardly an error, then a steady rate.

    Files that are sorted by label, by score or by the errors themselves look otherwise.
    """
    classes = pd.factorize(y)[0]
    for share in _TRAINING_SHARES[::-1]:
        n_first = int(share * len(y))
        if min(n_first, len(y) - n_first) < 20:
            continue
        first = wrong[:n_first]
        rest = wrong[n_first:]
        halves = [half.mean() for half in np.array_split(rest, 2)]
        is_steady = max(halves) <= min(0.6, 2.5 * min(halves))
        is_step = max(first.mean(), first[-n_first // 4 :].mean()) <= rest.mean() / 5
        if not (is_step and is_steady):
            continue
        shares = [
            np.bincount(part, minlength=classes.max() + 1) / len(part)
            for part in np.split(classes, [n_first])
        ]
        is_mixed_alike = np.abs(shares[0] - shares[1]).sum() < 0.4
        chance = binom.cdf(first.sum(), wrong.sum(), n_first / len(y))
        if is_mixed_alike and chance < _LEVEL_BY_ORDER:
            return (
                f"the model errs on {first.mean():.1%} of the first {n_first:,} counted rows, and "
                f"on {rest.mean():.1%} of the rest. It was trained on the first ones, or the rows "
                "have changed since. Use the later rows alone."
            )
    return None
