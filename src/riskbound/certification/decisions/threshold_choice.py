"""Ways to choose a threshold on the counted rows. docs/theory/thresholds.md has the proofs."""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

import numpy as np

from riskbound.bounds.binomial import binomial_limit
from riskbound.bounds.rounding import short_decimal
from riskbound.certification.decisions.limits import BOTH_SIDES, Limits
from riskbound.certification.decisions.plan import N_THRESHOLDS, Plan, counts_across, headroom
from riskbound.inputs import Array
from riskbound.quantities.goal import Goal
from riskbound.quantities.metric import Metric
from riskbound.quantities.metrics import FPR, RECALL
from riskbound.quantities.outcomes import Outcomes
from riskbound.quantities.requirement import Requirement
from riskbound.quantities.tally import Tally
from riskbound.verification.worst_scores import ScoredRows, WorstScores

_SPACING = 8
_SEARCHED_TOGETHER = 12
# A threshold moves within a tie only to get so many more of its side's rows right, and this share.
_FEWEST_GAINED, _SHARE_GAINED = 5, 0.02
# Of the other side's δ, for the case that it does.
_FOR_TIES = 0.1


class ThresholdChoice(ABC):
    """A way to choose a threshold on the counted rows.

    What it proves of the requirements is false with a probability of at most `delta`.
    """

    plan: Plan | None = None
    n_candidates = N_THRESHOLDS

    def __init__(self, rows: ScoredRows, delta: float) -> None:
        self.rows = rows
        self.goal = rows.goal
        self.delta = delta

    @abstractmethod
    def threshold(self) -> float:
        """Choose the threshold."""

    def proven_at(self, threshold: float) -> Mapping[Metric, float]:
        """Give the limits on the required rates that are proven at this threshold, if any are."""
        return {}

    def limits(self, fixed: Limits, chosen: Outcomes) -> Limits:
        """Make the limits for a fixed model pay for the choice that gave these outcomes."""
        return replace(fixed, sides_read=BOTH_SIDES)

    def most_promising(self, chosen: Outcomes) -> Outcomes:
        """Give the outcomes at the threshold that more rows would prove first."""
        return chosen

    @cached_property
    def _rough(self) -> tuple[WorstScores, Array]:
        """Bound the scores quickly, and list thresholds that are spread among them."""
        scores = self.rows.for_planning()
        return scores, scores.thresholds(N_THRESHOLDS)

    def _best(self, scores: WorstScores, thresholds: Sequence[float]) -> float:
        """Pick the threshold that is best on the open metric, and then on the required ones."""
        counts = counts_across(scores, thresholds)
        required = [each.metric.rate(counts) for each in self.goal.threshold_requirements]
        return float(thresholds[np.lexsort([*required, self.goal.objective.rate(counts)])[0]])


class BestSeen(ThresholdChoice):
    """With nothing required, the threshold that does best on the rows."""

    def threshold(self) -> float:
        scores = self.rows.roughly()
        return self._best(scores, scores.thresholds(N_THRESHOLDS).tolist())


class OrderStatistic(ThresholdChoice):
    """For one side's rate: as many of its rows are confused as still prove the requirement."""

    # Its own threshold, and that within a tie.
    n_candidates = 2

    def __init__(self, rows: ScoredRows, delta: float, *, breaks_ties: bool = True) -> None:
        super().__init__(rows, delta)
        self._breaks_ties = breaks_ties
        (self._required,) = self.goal.threshold_requirements
        self._is_positive = self._required.metric == RECALL
        self._side = self.goal.is_positive(rows.y) == self._is_positive
        self._n = int(self._side.sum())
        # With too few rows for the requirement, none may be.
        self.allowed = max(
            0, bisect_right(range(self._n), self._required.rate, key=self._limit) - 1
        )

    @staticmethod
    def serves(goal: Goal) -> bool:
        """Tell whether the goal is one requirement on recall, fpr or specificity, and no costs."""
        ratios = [each.metric.ratios for each in goal.requirements if each.is_joint]
        return ratios in ([RECALL.ratios], [FPR.ratios]) and not goal.costs

    def _limit(self, n_confused: int) -> float:
        """Bound the required side's error rate if so many of its rows are confused."""
        return binomial_limit(n_confused, self._n - n_confused, self.delta)

    def threshold(self) -> float:
        threshold = self.rows.allowing(self.allowed, self._is_positive)
        may_move = self._breaks_ties and self._most_if_moved >= 0
        return self._within_tie(threshold) if may_move else threshold

    @property
    def _most_if_moved(self) -> int:
        """Give how many rows of the required side may be confused once a tie has been broken."""
        return self.allowed - max(_FEWEST_GAINED, int(_SHARE_GAINED * self._n))

    def _confused(self, threshold: float) -> tuple[int, int]:
        """Count the confused rows of the required side, and of the other."""
        confused = self.rows.at(threshold).confused
        return int(confused[self._side].sum()), int(confused[~self._side].sum())

    def _within_tie(self, threshold: float) -> float:
        """Move a threshold for as long as that costs the other side nothing, if it gains enough."""
        n_other = self._confused(threshold)[1]
        if n_other == np.sum(~self._side):
            return threshold
        furthest = self.rows.allowing(n_other, not self._is_positive)
        n_own, n_other_there = self._confused(furthest)
        if n_own > self._most_if_moved or n_other_there > n_other:
            return threshold
        # Between the two sides' nearest rows all thresholds tie, and the middle is safest.
        nearest = self.rows.allowing(n_own, self._is_positive)
        middle = short_decimal((furthest + nearest) / 2, abs(furthest - nearest) / 4 or 1e-300)
        return middle if self._confused(middle) == (n_own, n_other_there) else furthest

    def limits(self, fixed: Limits, chosen: Outcomes) -> Limits:
        required_side = frozenset({self._is_positive})
        other = not self._is_positive
        if not self._breaks_ties or self._most_if_moved < 0:
            return replace(fixed, sides_read=required_side)
        if chosen.confused[self._side].sum() > self._most_if_moved:
            return replace(fixed, sides_read=required_side, shares={other: 1 - _FOR_TIES})
        return replace(fixed, sides_read=BOTH_SIDES, shares={other: _FOR_TIES})

    def proven_at(self, threshold: float) -> Mapping[Metric, float]:
        is_allowed = self.rows.at(threshold).confused[self._side].sum() <= self.allowed
        return {self._required.metric: self._limit(self.allowed)} if is_allowed else {}


class FixedSequence(ThresholdChoice):
    """Tests the plan's thresholds in its order, each with all of δ, until one fails."""

    plan: Plan
    groups: Array | None = None

    def __init__(
        self, rows: ScoredRows, delta: float, plan: Plan, *, tight_means: bool = True
    ) -> None:
        super().__init__(rows, delta)
        self.plan = plan
        self._tight_means = tight_means
        self._required = self.goal.threshold_requirements
        # The tests come first, since whatever else is asked of the rows builds on their proofs.
        self.passed: list[float] = self._test_in_order()

    def _test_in_order(self) -> list[float]:
        """List the plan's thresholds up to the first that fails its test."""
        return list(takewhile(self.passes, self.plan))

    @cached_property
    def _scores(self) -> WorstScores:
        """Bound the scores about as closely as verifying at some of the plan's thresholds would."""
        return self.rows.across(np.array(self.plan[::_SPACING]))

    def passes(self, threshold: float) -> bool:
        """Tell whether the requirements are proven at this threshold."""
        return any(self._excess(outcomes) <= 0 for outcomes in self._ever_tighter(threshold))

    def _ever_tighter(self, threshold: float) -> Iterator[Outcomes]:
        """Yield proven outcomes at a threshold, the cheapest first, since those mostly suffice."""
        if not self.rows.brackets_may_suffice:
            yield self._scores.at(threshold)
            yield self.rows.at(threshold)
            return
        start = self.plan.index(threshold)
        upcoming = np.array(self.plan[start : start + _SEARCHED_TOGETHER])
        for outcomes in self.rows.ever_tighter(threshold, upcoming):
            yield outcomes
            if self._excess(self.rows.best_possible_at(threshold)) > 0:
                return

    def _excess(self, outcomes: Outcomes) -> float:
        """Give how far the worst of the requirements' limits lies beyond its level."""
        return excess(
            self._required, outcomes, self.delta, self.groups, tight_means=self._tight_means
        )

    def threshold(self) -> float:
        if self.passed and self.goal.favours and not self.goal.costs:
            return self._first_that_ties(self.passed)
        if self.passed:
            return self._best(self._scores, self.passed)
        scores, thresholds = self._rough
        misses = [self._excess(scores.at(each)) for each in thresholds]
        return float(thresholds[np.argmin(misses)])

    def _first_that_ties(self, passed: list[float]) -> float:
        """Find the first passed threshold at which the open metric is as good as at the last.

        Going further would only lose on the required ones.
        """

        def rate_at(threshold: float) -> float:
            return float(self.goal.objective.rate(self.rows.at(threshold).counts))

        def ties(threshold: float) -> bool:
            # The attacks that are known mostly rule that out, which spares verifying.
            may_tie = self.goal.objective.rate(self.rows.best_possible_at(threshold).counts) <= best
            return bool(may_tie) and rate_at(threshold) <= best

        best = rate_at(passed[-1])
        if len(passed) == 1 or not ties(passed[-2]):
            return passed[-1]
        return passed[bisect_left(passed, True, key=ties)]

    def proven_at(self, threshold: float) -> Mapping[Metric, float]:
        return {each.metric: each.rate for each in self._required if threshold in self.passed}

    def most_promising(self, chosen: Outcomes) -> Outcomes:
        scores, thresholds = self._rough
        room = headroom(self._required, counts_across(scores, thresholds))
        return scores.at(thresholds[room.argmax()])


class AmongPlanned(FixedSequence):
    """For groups of rows: only the plan's thresholds are on offer, and other bounds pay for all."""

    def __init__(self, rows: ScoredRows, delta: float, plan: Plan, groups: Array) -> None:
        self.groups = groups
        super().__init__(rows, delta, plan)
        self.n_candidates = len(plan)

    @cached_property
    def _rough(self) -> tuple[WorstScores, Array]:
        return self._scores, np.array(self.plan)

    def limits(self, fixed: Limits, chosen: Outcomes) -> Limits:
        return replace(fixed, n_candidates=len(self.plan))


def excess(
    required: Sequence[Requirement],
    rows: Outcomes,
    delta: float,
    groups: Array | None = None,
    *,
    tight_means: bool = True,
) -> float:
    """Give how far the worst limit lies beyond its level. To meet them all shares no δ."""
    limits = (
        Tally.of(each.metric, rows, groups, tight_means=tight_means).limit(delta) - each.rate
        for each in required
    )
    return max(limits, default=0.0)


def needs_plan(goal: Goal, is_grouped: bool) -> bool:
    """Tell whether the goal's threshold must be one of a list that is planned beforehand."""
    return is_grouped or (bool(goal.threshold_requirements) and not OrderStatistic.serves(goal))


def choice_for(
    rows: ScoredRows,
    delta: float,
    plan: Plan | None,
    *,
    groups: Array | None,
    breaks_ties: bool,
    tight_means: bool,
) -> ThresholdChoice:
    """Pick the way of choosing a threshold that suits the rows' goal."""
    if needs_plan(rows.goal, groups is not None):
        if plan is None:
            raise ValueError("these requirements need a plan of tests")
        if groups is not None:
            return AmongPlanned(rows, delta, plan, groups)
        return FixedSequence(rows, delta, plan, tight_means=tight_means)
    if rows.goal.threshold_requirements:
        return OrderStatistic(rows, delta, breaks_ties=breaks_ties)
    return BestSeen(rows, delta)
