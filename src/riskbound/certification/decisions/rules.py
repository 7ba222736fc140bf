"""Ways to choose a threshold on the counted rows. docs/theory/thresholds.md has the proofs."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import takewhile

import numpy as np

from riskbound.bounds.binomial import binomial_limit
from riskbound.certification.decisions.limits import BOTH_SIDES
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


class Rule(ABC):
    """What it proves of the requirements is false with a probability of at most `delta`."""

    sides_read = BOTH_SIDES
    plan: Plan | None = None

    def __init__(self, rows: ScoredRows, delta: float) -> None:
        self.rows, self.goal, self.delta = rows, rows.goal, delta

    @abstractmethod
    def threshold(self) -> float: ...

    def proven_at(self, threshold: float) -> Mapping[Metric, float]:
        """Limits for the required rates, or none."""
        return {}

    def most_promising(self, chosen: Outcomes) -> Outcomes:
        """The outcomes at the threshold that more rows would prove first."""
        return chosen

    @cached_property
    def _rough(self) -> tuple[WorstScores, Array]:
        scores = self.rows.roughly()
        return scores, scores.thresholds(N_THRESHOLDS)

    def _best(self, scores: WorstScores, thresholds: Sequence[float]) -> float:
        rates = self.goal.objective.rate(counts_across(scores, thresholds))
        return float(thresholds[rates.argmin()])


class BestSeen(Rule):
    """With nothing required, the threshold that does best on the rows."""

    def threshold(self) -> float:
        scores, thresholds = self._rough
        return self._best(scores, thresholds.tolist())


class OrderStatistic(Rule):
    """For one side's rate: as many of its rows are confused as still prove the requirement."""

    def __init__(self, rows: ScoredRows, delta: float) -> None:
        super().__init__(rows, delta)
        (self._required,) = self.goal.requirements
        self._is_positive = self._required.metric == RECALL
        self.sides_read = frozenset({self._is_positive})
        self._side = self.goal.is_positive(rows.y) == self._is_positive
        self._n = int(self._side.sum())
        # With too few rows for the requirement, none may be.
        self.allowed = max(
            0, bisect_right(range(self._n), self._required.rate, key=self._limit) - 1
        )

    @staticmethod
    def serves(goal: Goal) -> bool:
        ratios = [each.metric.ratios for each in goal.requirements]
        return ratios in ([RECALL.ratios], [FPR.ratios]) and not goal.costs

    def _limit(self, n_confused: int) -> float:
        return binomial_limit(n_confused, self._n - n_confused, self.delta)

    def threshold(self) -> float:
        return self.rows.allowing(self.allowed, self._is_positive)

    def proven_at(self, threshold: float) -> Mapping[Metric, float]:
        is_allowed = self.rows.at(threshold).confused[self._side].sum() <= self.allowed
        return {self._required.metric: self._limit(self.allowed)} if is_allowed else {}


class FixedSequence(Rule):
    """Tests the plan's thresholds in its order, each with all of δ, until one fails."""

    plan: Plan

    def __init__(self, rows: ScoredRows, delta: float, plan: Plan) -> None:
        super().__init__(rows, delta)
        self.plan, self._required = plan, self.goal.threshold_requirements
        self._scores = rows.across(np.array(plan[::_SPACING]))

    @cached_property
    def passed(self) -> list[float]:
        return list(takewhile(self.passes, self.plan))

    def passes(self, threshold: float) -> bool:
        """What is known from a few thresholds mostly suffices, and spares verifying at this one."""
        return any(
            excess(self._required, each.at(threshold), self.delta) <= 0
            for each in (self._scores, self.rows)
        )

    def threshold(self) -> float:
        if self.passed and self.goal.favours and not self.goal.costs:
            return self.passed[-1]
        if self.passed:
            return self._best(self._scores, self.passed)
        scores, thresholds = self._rough
        misses = [excess(self._required, scores.at(each), self.delta) for each in thresholds]
        return float(thresholds[np.argmin(misses)])

    def proven_at(self, threshold: float) -> Mapping[Metric, float]:
        return {each.metric: each.rate for each in self._required if threshold in self.passed}

    def most_promising(self, chosen: Outcomes) -> Outcomes:
        scores, thresholds = self._rough
        room = headroom(self._required, counts_across(scores, thresholds))
        return scores.at(thresholds[room.argmax()])


def excess(
    required: Sequence[Requirement], rows: Outcomes, delta: float, groups: Array | None = None
) -> float:
    """How far the worst limit lies beyond its level. To meet them all needs no sharing of δ."""
    limits = (Tally.of(each.metric, rows, groups).limit(delta) - each.rate for each in required)
    return max(limits, default=0.0)


def needs_plan(goal: Goal) -> bool:
    return bool(goal.threshold_requirements) and not OrderStatistic.serves(goal)


def rule_for(rows: ScoredRows, delta: float, plan: Plan | None) -> Rule:
    if needs_plan(rows.goal):
        if plan is None:
            raise ValueError("these requirements need a plan of tests")
        return FixedSequence(rows, delta, plan)
    return (
        OrderStatistic(rows, delta) if rows.goal.threshold_requirements else BestSeen(rows, delta)
    )
