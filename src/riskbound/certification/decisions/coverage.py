"""Choose how wide intervals or sets must be. See docs/theory/intervals.md."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property
from math import ceil, log
from typing import Any, Protocol

import numpy as np

from riskbound.bounds.binomial import binomial_limit
from riskbound.bounds.mean import ratio_limit
from riskbound.bounds.rounding import short_decimal
from riskbound.certification.scope import confidence_in_words, in_percent
from riskbound.inputs import Array
from riskbound.options import option
from riskbound.quantities.goal import Goal

# The search for the offset stops within this share of it.
_CLOSE_ENOUGH = 1e-3
# The enclosures are mostly near the truth, so the search starts just under what they prove.
_FIRST_STEP = 1 / 16
_DIGITS_KEPT = 1e-6
_MOST_WIDENINGS = 60


class WorstMisses(Protocol):
    """Labelled rows under intervals or sets that grow with one number, the offset.

    Attributes
    ----------
    clean : the least offset that covers each row with no attacker.
    enough : an offset that is proven to cover it under attack, which may be infinite.
    rounding : by how much the model's stored form may need more.
    """

    clean: Array
    enough: Array
    rounding: float

    def holds(self, offset: float, rows: Array) -> Array:
        """Mark those of the marked rows that are proven to be covered at this offset."""


@dataclass(frozen=True, eq=False)
class CoverageTest:
    """Tests that at most a share `rate` of new rows like the marked `members` is missed.

    It passes falsely with a probability of at most `delta`, even at an offset that it has chosen.
    """

    members: Array
    groups: Array | None
    rate: float
    delta: float

    @cached_property
    def _codes(self) -> Array | None:
        """Number the members' groups from 0."""
        if self.groups is None:
            return None
        return np.unique(self.groups[self.members], return_inverse=True)[1]

    @cached_property
    def n_draws(self) -> int:
        """Count the independent draws among the members: their groups, or else the rows."""
        return int(self.members.sum()) if self._codes is None else len(np.unique(self._codes))

    @cached_property
    def _most_missed(self) -> int:
        """Count the draws that may be missed altogether, which is -1 if they are too few."""
        return bisect_right(range(self.n_draws), self.rate, key=self._limit_at) - 1

    def _limit_at(self, n_missed: int) -> float:
        """Bound the share of misses if so many of the draws are missed."""
        return binomial_limit(n_missed, self.n_draws - n_missed, self.delta)

    @property
    def is_possible(self) -> bool:
        """Tell whether the draws are enough to pass, if none is missed."""
        return self._most_missed >= 0

    @property
    def n_needed(self) -> int:
        """Count the fewest draws that can pass."""
        return ceil(log(self.delta) / log(1 - self.rate))

    @property
    def limit(self) -> float:
        """Give the bound on the share of misses that passing proves."""
        return self.rate if self.groups is not None else self._limit_at(self._most_missed)

    def passes(self, missed: Array) -> bool:
        """Tell whether the bound is proven, given a mask of the missed ones among all rows."""
        missed = missed[self.members]
        if self._codes is None:
            return bool(missed.sum() <= self._most_missed)
        shares = np.bincount(self._codes, missed) / np.bincount(self._codes)
        return ratio_limit(shares, 1 - shares, self.delta) <= self.rate

    def least_ceiling(self, amounts: Array) -> float:
        """Given a number for each row, find the least ceiling that so few exceed that it passes."""
        if not self.is_possible:
            return np.inf
        if self._codes is None:
            place = self.n_draws - 1 - self._most_missed
            return float(np.partition(amounts[self.members], place)[place])
        ceilings = np.unique(amounts[self.members]).tolist()
        place = bisect_left(ceilings, True, key=lambda ceiling: self.passes(amounts > ceiling))
        return float(ceilings[place])


def coverage_tests(
    goal: Goal, y: Array, groups: Array | None, delta: float
) -> dict[Any, CoverageTest]:
    """Make the tests that prove the goal's level, by class. Under None is the one of all rows."""
    if not goal.each_class:
        return {None: CoverageTest(np.ones(len(y), dtype=bool), groups, goal.miss_rate, delta)}
    labels = np.unique(y).tolist()
    part = delta / (len(labels) + 1)
    # New rows may be of a class that no counted row has, and the others must leave room for those.
    unseen = binomial_limit(0, len(y), part)
    rate = max((goal.miss_rate - unseen) / (1 - unseen), 0.0) if unseen < 1 else 0.0
    return {label: CoverageTest(np.asarray(y == label), None, rate, part) for label in labels}


def require_enough_rows(tests: dict[Any, CoverageTest], goal: Goal, confidence: float) -> None:
    """Refuse counted rows that are too few to prove the level at any width."""
    for label, test in tests.items():
        if test.is_possible:
            continue
        unit = "rows" if test.groups is None else "groups"
        aim = f"{in_percent(1 - goal.miss_rate)} with {confidence_in_words(confidence)} confidence"
        if label is None:
            raise ValueError(
                f"Too few {unit}: to cover {aim} takes at least {test.n_needed:,} counted {unit}, "
                f"and there are {test.n_draws:,}. Add {unit}, or ask for a lower level."
            )
        needed = f"about {test.n_needed:,}" if test.rate else "more"
        raise ValueError(
            f"Too few rows: to cover {aim} in each class takes {needed} counted rows of each, and "
            f"class {label} has {test.n_draws:,}. Add rows, join classes, or drop "
            f"{option('each_class', True)}."
        )


def least_offset(rows: WorstMisses, test: CoverageTest) -> float:
    """Find nearly the least offset at which the test passes, and round it up to a short number."""
    offset = _searched_offset(rows, test)
    leeway = max(_DIGITS_KEPT * abs(offset), rows.rounding)
    for _ in range(_MOST_WIDENINGS):
        offset = short_decimal(offset + rows.rounding, leeway, is_above=True)
        # A verifier with a budget may fail at one offset what it proved at a smaller one.
        if test.passes(~rows.holds(offset, test.members)):
            return offset
        offset += leeway
        leeway *= 4
    raise _unbounded()


def _searched_offset(rows: WorstMisses, test: CoverageTest) -> float:
    """Narrow the offset down from both sides, and search only the rows that lie between."""
    too_small = np.nextafter(rows.clean, -np.inf)
    enough = rows.enough.copy()

    def settle(offset: float) -> None:
        is_open = test.members & (too_small < offset) & (offset < enough)
        holds = rows.holds(offset, is_open)
        enough[holds] = offset
        too_small[is_open & ~holds] = offset

    low = test.least_ceiling(too_small)
    reach = float(np.ptp(rows.clean[np.isfinite(rows.clean)])) / 8 or 1.0
    for _ in range(_MOST_WIDENINGS):
        if np.isfinite(high := test.least_ceiling(enough)):
            break
        settle(low + reach)
        reach *= 2
    else:
        raise _unbounded()

    tolerance = max(_CLOSE_ENOUGH * max(abs(high), high - low), rows.rounding)
    step = _FIRST_STEP * (high - low)
    while high - low > tolerance:
        settle(max(high - step, (low + high) / 2))
        low = test.least_ceiling(too_small)
        high = test.least_ceiling(enough)
        step *= 2
    return high


def _unbounded() -> ValueError:
    """Make the error for a model whose output the verifier cannot confine."""
    return ValueError(
        "No width can be proven: on too many rows the verifier finds no limit to what this attack "
        "does to the model. Make the attack smaller, or ask for a lower level."
    )
