"""What may become of each row at any threshold. See docs/theory/thresholds.md."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from riskbound.bounds.rounding import short_decimal
from riskbound.inputs import Array, Estimator, Rows, class_index, take
from riskbound.quantities.goal import Goal
from riskbound.quantities.outcomes import Outcomes
from riskbound.threat import ThreatModel
from riskbound.verification.families.thresholded import Ranking
from riskbound.verification.leads import Leads
from riskbound.verification.scores import class_scores
from riskbound.verification.threshold_classifier import position_of

_ROUNDING, _SHORTENING, _TINY = 1e-13, 1e-3, 1e-300


@dataclass(frozen=True, eq=False)
class WorstScores:
    """Each row's score stays between `low` and `high`. Only the end that can harm is worked out.

    With a positive class, `is_first` marks the other rows that are right unless they are flagged.
    Without one, it marks the rows whose best class is right; `low` is that class's lead, and
    `high` the most that a wrong class can lead by.
    """

    goal: Goal
    y: Array
    low: Array
    high: Array
    is_first: Array

    def __add__(self, other: "WorstScores") -> "WorstScores":
        parts = zip(self._arrays, other._arrays, strict=True)
        return WorstScores(self.goal, *map(np.concatenate, parts))

    @property
    def _arrays(self) -> tuple[Array, ...]:
        return self.y, self.low, self.high, self.is_first

    @property
    def worst(self) -> Array:
        return np.where(self._labelled.is_positive, self.low, self.high)

    @cached_property
    def _labelled(self) -> Outcomes:
        return self.goal.outcomes(self.y, *[self.is_first] * 4)

    def at(self, threshold: float) -> Outcomes:
        must, may, rows = self.low >= threshold, self.high >= threshold, self._labelled
        if self.goal.abstain:
            right, answered = must & self.is_first, must | (threshold <= 0)
            return replace(
                rows, confused=~right, wrong=may & ~right, right=right, answered=answered
            )
        confused = np.where(rows.is_positive, ~must, may)
        wrong, everyone = confused | ~(rows.is_positive | self.is_first), np.ones_like(must)
        return replace(rows, confused=confused, wrong=wrong, right=~wrong, answered=everyone)

    def thresholds(self, most: int) -> Array:
        """Short numbers between the scores, spread evenly over the rows of each side."""
        is_positive = self._labelled.is_positive
        sides = (
            [self.low, self.high]
            if self.goal.abstain
            else [self.worst[is_positive], self.worst[~is_positive]]
        )
        least = 0 if self.goal.abstain else -np.inf
        sides = [each[np.isfinite(each) & (each > least)] for each in sides]
        values = np.unique(np.concatenate(sides))
        if not len(values):
            return np.zeros(1)
        shares = np.linspace(0, 1, most // 2)
        marks = [np.quantile(each, shares, method="nearest") for each in sides if len(each)]
        above = np.unique(np.searchsorted(values, np.concatenate(marks)))
        # Scores that differ by rounding alone get no threshold between them.
        gaps = np.diff(values, prepend=values[0] - (np.ptp(values) or 1) / most)[above]
        is_wide = gaps > _ROUNDING * np.abs(values[above]) + _TINY
        pairs = zip(values[above][is_wide], gaps[is_wide], strict=True)
        found = [short_decimal(value - gap / 4, gap / 2) for value, gap in pairs]
        return np.unique(np.maximum([*found, *[0.0] * (self.goal.abstain or not found)], least))


class ScoredRows:
    """Labelled rows under a model's scores. They are verified at the thresholds asked for."""

    def __init__(
        self, scorer: Estimator, X: Rows, y: Array, goal: Goal, threat: ThreatModel
    ) -> None:
        self.goal, self.y = goal, y
        position = position_of(goal.positive, scorer)
        scores, classes = class_scores(scorer, X, position), np.arange(len(scorer.classes_))
        ranking = Ranking.of(scores, position)
        truth, attacks = class_index(np.asarray(scorer.classes_), y), threat.attacks(y)
        self._scores, self._is_first = ranking.score, ranking.first == truth

        def leads(rows: Array, owns: Array, rivals: Array) -> tuple[Array, Leads]:
            (rows,) = np.nonzero(rows)
            part = take(X, rows), scores[rows], owns[rows]
            return rows, Leads(scorer, *part, rivals, attacks[rows], threat)

        everyone, attacks = classes >= 0, attacks & threat.is_active
        if position is None:
            self._falling = leads(np.ones(len(y), dtype=bool), ranking.first, everyone)
            # Whichever class is answered must lead the best and the second best, unless it is that.
            second = np.where(classes == ranking.first[:, None], -np.inf, scores).argmax(axis=1)
            self._rising = leads(attacks & ~self._is_first, second, everyone)
            self._both_are_wrong = attacks & ~self._is_first & (second != truth)
            return
        is_positive = truth == position
        self._falling = leads(is_positive, truth, everyone)
        self._rising = leads(~is_positive, ranking.first, classes == position)
        if len(classes) > 2:
            rows, others = leads(attacks & self._is_first, truth, classes != position)
            self._is_first[rows] = others.settle(0.0) > 0

    def across(self, thresholds: Array, is_thorough: bool = True) -> WorstScores:
        """As tight as can be proven at these thresholds, and sound at all others."""
        (falling, lows), (rising, highs) = self._falling, self._rising
        low, high = self._scores.copy(), self._scores.copy()
        both_ways = np.append(thresholds, -thresholds) if self.goal.abstain else thresholds
        low[falling] = lows.anew(is_thorough).settle_all(both_ways)
        high[rising] = -highs.anew(is_thorough).settle_all(-thresholds)
        if self.goal.abstain:
            high = np.select(
                [self._is_first, self._both_are_wrong], [-low, np.maximum(high, -low)], high
            )
        return WorstScores(self.goal, self.y, low, high, self._is_first)

    def at(self, threshold: float) -> Outcomes:
        return self.across(np.array([threshold])).at(threshold)

    def roughly(self, n_levels: int = 127) -> WorstScores:
        """Quickly, at levels that cover the scores and what an attack may make of them."""
        spread = np.ptp(self._scores) or 1.0
        usual = np.quantile(self._scores, np.linspace(0, 1, n_levels - n_levels // 4))
        ends = self._scores.min() - spread / 2, self._scores.max() + spread / 2
        return self.across(np.append(usual, np.linspace(*ends, n_levels // 4)), is_thorough=False)

    def allowing(self, n_confused: int, of_positives: bool) -> float:
        """The threshold that is best for the other side, given so many confused rows of this one.

        It reads the rows of this side alone.
        """
        rows, leads = self._falling if of_positives else self._rising
        if not len(rows) or not np.isfinite(lead := leads.anew().order_statistic(n_confused)):
            return 0.0
        sign = 1 if of_positives else -1
        # By the nearest score, since probabilities crowd at 0 and 1.
        gaps = np.abs(sign * self._scores[rows] - lead)
        leeway = max(_SHORTENING * gaps[gaps > 0].min(initial=abs(lead) or 1.0), _TINY)
        while np.isfinite(lead):
            threshold = short_decimal(sign * lead, leeway, is_above=not of_positives)
            # A verifier with a budget may fail at one level what it proved at a higher one.
            if self.at(threshold).confused[rows].sum() <= n_confused:
                return threshold
            lead, leeway = lead - leeway, 4 * leeway
        return 0.0
