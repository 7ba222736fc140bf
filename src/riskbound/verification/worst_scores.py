"""What may become of each row at any threshold. See docs/theory/thresholds.md."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from riskbound.bounds.rounding import short_decimal
from riskbound.inputs import Array, Estimator, Rows, class_index, take
from riskbound.quantities.goal import Goal
from riskbound.quantities.outcomes import Outcomes
from riskbound.threat import ThreatModel
from riskbound.verification.families.thresholded import Ranking
from riskbound.verification.margins import Margins
from riskbound.verification.scores import class_scores
from riskbound.verification.threshold_classifier import position_of

_ROUNDING = 1e-13
_SHORTENING = 1e-3
_TINY = 1e-300
_LEVELS = 127
_TIE = 1e-7
# Brackets suffice if on average they hold at most these shares of the rows' scores. What only
# guides the tests at single thresholds may be coarser than what is reported.
_NARROW = 0.02
_NARROW_FOR_PLANS = 0.06
# They suffice for the AUC if no search within them could raise it by more than this share.
_AUC_GIVEN_UP = 0.008
# A threshold in the lower half of a row's bracket is the easier one to prove, and is tried first.
_SHARES = 0.5, 1.0


@dataclass(frozen=True, eq=False)
class WorstScores:
    """Each row's score stays between `low` and `high`. Only the end that can harm is worked out.

    With a positive class, `is_first` marks the other rows that are right unless they are flagged.
    Without one, it marks the rows whose best class is right; `low` is that class's margin, and
    `high` the largest margin that a wrong class can have.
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
        """Give the fields that have an entry for each row, in their order."""
        return self.y, self.low, self.high, self.is_first

    @property
    def worst(self) -> Array:
        """Give each row's most harmful score: the lowest if it is positive, else the highest."""
        return np.where(self._labelled.is_positive, self.low, self.high)

    @property
    def auc(self) -> float:
        """Give the share of pairs of a positive and another row that stay in the right order."""
        return float(1 - replace(self._labelled, scores=self.worst).counts.misranked)

    @cached_property
    def _labelled(self) -> Outcomes:
        """Give outcomes that hold what the labels say, for `at` to fill in the rest."""
        return self.goal.outcomes(self.y, *[self.is_first] * 4)

    def at(self, threshold: float) -> Outcomes:
        """Work out each row's worst outcome at this threshold."""
        must = self.low >= threshold
        may = self.high >= threshold
        rows = self._labelled
        if self.goal.abstain:
            right = must & self.is_first
            answered = must | (threshold <= 0)
            return replace(
                rows, confused=~right, wrong=may & ~right, right=right, answered=answered
            )
        confused = np.where(rows.is_positive, ~must, may)
        wrong = confused | ~(rows.is_positive | self.is_first)
        everyone = np.ones_like(must)
        return replace(rows, confused=confused, wrong=wrong, right=~wrong, answered=everyone)

    def thresholds(self, most: int) -> Array:
        """Propose short thresholds between the scores, spread evenly over each side's rows."""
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
        candidates = [short_decimal(value - gap / 4, gap / 2) for value, gap in pairs]
        if self.goal.abstain or not candidates:
            candidates.append(0.0)
        return np.unique(np.maximum(candidates, least))


class ScoredRows:
    """Labelled rows under a model's scores. They are verified at the thresholds asked for.

    For many thresholds, each row's worst score is first bracketed by a short search. If
    `brackets_may_suffice`, and they are narrow, no more is proven until one threshold asks for it.
    """

    def __init__(
        self,
        scorer: Estimator,
        X: Rows,
        y: Array,
        goal: Goal,
        threat: ThreatModel,
        *,
        brackets_may_suffice: bool = True,
    ) -> None:
        self.scorer = scorer
        self.brackets_may_suffice = brackets_may_suffice
        self._at: dict[float, Outcomes] = {}
        self._n_undecided: dict[float, int] = {}
        self._on_grid: dict[int, WorstScores] = {}
        self.goal = goal
        self.y = y
        position = position_of(goal.positive, scorer)
        scores = class_scores(scorer, X, position)
        classes = np.arange(len(scorer.classes_))
        ranking = Ranking.of(scores, position)
        truth = class_index(np.asarray(scorer.classes_), y)
        attacks = threat.attacks(y)
        self.clean_scores = ranking.score
        self._is_first = ranking.first == truth

        def margins_of(rows: Array, row_classes: Array, rivals: Array) -> tuple[Array, Margins]:
            """Give the marked rows' positions, and the margins of their classes over `rivals`."""
            (rows,) = np.nonzero(rows)
            part = take(X, rows), scores[rows], row_classes[rows]
            return rows, Margins(scorer, *part, rivals, attacks[rows], threat)

        everyone = classes >= 0
        attacks = attacks & threat.is_active
        if position is None:
            self._falling = margins_of(np.ones(len(y), dtype=bool), ranking.first, everyone)
            # The predicted class must be ahead of the best and the second best, unless it is that.
            second = np.where(classes == ranking.first[:, None], -np.inf, scores).argmax(axis=1)
            self._rising = margins_of(attacks & ~self._is_first, second, everyone)
            self._both_are_wrong = attacks & ~self._is_first & (second != truth)
            return
        is_positive = truth == position
        self._falling = margins_of(is_positive, truth, everyone)
        self._rising = margins_of(~is_positive, ranking.first, classes == position)
        if len(classes) > 2:
            rows, others = margins_of(attacks & self._is_first, truth, classes != position)
            self._is_first[rows] = others.settle(0.0) > 0

    def at(self, threshold: float) -> Outcomes:
        """Verify the rows at one of several thresholds, and give each one's worst outcome there.

        It starts from what `ever_tighter` has proven, so the two must not be called in turns.
        """
        if threshold not in self._at:
            falling, rising = (margins.copy() for margins in self._narrowed)
            self._at[threshold] = self._verified(falling, rising, threshold)
        return self._at[threshold]

    def only_at(self, threshold: float) -> Outcomes:
        """Verify the rows at the one threshold that matters, for which brackets do not pay."""
        falling, rising = (margins.anew() for _, margins in (self._falling, self._rising))
        return self._verified(falling, rising, threshold)

    def n_undecided_at(self, threshold: float) -> int:
        """Count the rows that outlasted the verifier's budget at a threshold that was verified."""
        return self._n_undecided[threshold]

    def _verified(self, falling: Margins, rising: Margins, threshold: float) -> Outcomes:
        """Settle both kinds of margin at one threshold, and count the rows that stay undecided."""
        outcomes = self._settle(falling, rising, np.array([threshold])).at(threshold)
        is_undecided = np.zeros(len(self.y), dtype=bool)
        for level in self._falling_levels(np.array([threshold])):
            is_undecided[self._falling[0]] |= falling.is_undecided_at(level)
        is_undecided[self._rising[0]] |= rising.is_undecided_at(-threshold)
        self._n_undecided[threshold] = int(is_undecided.sum())
        return outcomes

    def ever_tighter(self, threshold: float, upcoming: Array) -> Iterator[Outcomes]:
        """Yield proven outcomes at a threshold, from ever costlier searches, until one suffices.

        What is proven is kept for later calls, which will ask about the `upcoming` thresholds.
        """
        falling, rising = self._narrowed

        def proven() -> Outcomes:
            return self._scores_of(falling.low, rising.low).at(threshold)

        yield proven()
        # Abstaining loses less than a wrong answer does, so the levels below 0 come first.
        asked = [(falling, -threshold)] if self.goal.abstain else []
        asked += [(rising, -threshold), (falling, threshold)]
        if any(margins.awaits_floors_at(level) for margins, level in asked):
            thresholds = np.append(upcoming, threshold)
            falling.raise_floors(falling.is_open_at(self._falling_levels(thresholds)))
            rising.raise_floors(rising.is_open_at(-thresholds))
            yield proven()
        for share in _SHARES:
            for margins, level in asked:
                margins.settle(level, share)
                yield proven()

    def best_possible_at(self, threshold: float) -> Outcomes:
        """Give outcomes that no verification at this threshold will beat. They prove nothing."""
        return self._scores_of(*(margins.high for margins in self._narrowed)).at(threshold)

    def across(self, thresholds: Array) -> WorstScores:
        """Bound the scores so that little more can be proven at these thresholds.

        The bounds are sound at all other thresholds too.
        """
        if not self.brackets_may_suffice:
            return self._settled(thresholds)
        if self._are_close(self._from_brackets, _NARROW_FOR_PLANS):
            return self._from_brackets
        quick = self._by_grid(_LEVELS)
        return quick if self._are_close(quick, _NARROW_FOR_PLANS) else self._settled(thresholds)

    def roughly(self, n_levels: int = _LEVELS) -> WorstScores:
        """Bound the scores quickly, and about as closely as so many levels among them would."""
        return self._from_brackets if self._brackets_suffice(_NARROW) else self._by_grid(n_levels)

    def for_planning(self) -> WorstScores:
        """Bound the scores closely enough to see which thresholds are worth a test."""
        return self._from_brackets if self._brackets_suffice(_NARROW_FOR_PLANS) else self.roughly()

    def for_ranking(self) -> Array:
        """Bound each row's most harmful score, closely enough for the AUC."""
        proven, hoped = (each.auc for each in (self._from_brackets, self._best_possible))
        is_close = self.brackets_may_suffice and proven >= (1 - _AUC_GIVEN_UP) * hoped
        return (self._from_brackets if is_close else self._by_grid(_LEVELS)).worst

    def _by_grid(self, n_levels: int) -> WorstScores:
        """Search briefly at levels that cover the scores, and where an attack may take them."""
        if n_levels not in self._on_grid:
            scores = self.clean_scores
            spread = np.ptp(scores) or 1.0
            usual = np.quantile(scores, np.linspace(0, 1, n_levels - n_levels // 4))
            ends = scores.min() - spread / 2, scores.max() + spread / 2
            levels = np.append(usual, np.linspace(*ends, n_levels // 4))
            falling, rising = (
                margins.anew(is_thorough=False).bracketed(is_final=self.brackets_may_suffice)
                for _, margins in (self._falling, self._rising)
            )
            self._on_grid[n_levels] = self._settle(falling, rising, levels)
        return self._on_grid[n_levels]

    def _bracketed(self) -> list[Margins]:
        """Give the falling and the rising margins, with their brackets and nothing else proven."""
        sides = self._falling, self._rising
        return [margins.anew().bracketed() for _, margins in sides]

    @cached_property
    def _narrowed(self) -> list[Margins]:
        """Give the falling and the rising margins, with all that `ever_tighter` has proven."""
        return self._bracketed()

    @cached_property
    def _from_brackets(self) -> WorstScores:
        """Give the scores that the brackets prove."""
        return self._scores_of(*(margins.low for margins in self._bracketed()))

    @cached_property
    def _best_possible(self) -> WorstScores:
        """Give the scores at the brackets' other ends, which are no bounds: no proof beats them."""
        return self._scores_of(*(margins.high for margins in self._bracketed()))

    def _brackets_suffice(self, share: float) -> bool:
        """Tell whether the average bracket holds at most this share of the scores, or half one."""
        return self.brackets_may_suffice and self._are_close(self._from_brackets, share)

    def _are_close(self, scores: WorstScores, share: float) -> bool:
        """Tell whether few scores lie between a row's bound and the best that can be hoped for."""
        proven, hoped = (
            each.low if self.goal.abstain else each.worst for each in (scores, self._best_possible)
        )
        # A row of a class that the model lacks is at infinity.
        if not (is_known := np.isfinite(hoped)).any():
            return True
        proven = proven[is_known]
        hoped = hoped[is_known]
        # Ties, which trees have many of, lie on the ends and not within.
        doubt = _TIE * np.ptp(hoped)
        ordered = np.sort(hoped)
        starts = np.searchsorted(ordered, np.minimum(proven, hoped) + doubt)
        ends = np.searchsorted(ordered, np.maximum(proven, hoped) - doubt)
        # Rows that an attack takes beyond all others show nothing by that count.
        is_vast = np.abs(proven - hoped) > np.ptp(hoped)
        n_within = np.where(is_vast, len(ordered), np.maximum(ends - starts, 0))
        return bool(n_within.mean() <= max(share * len(ordered), 0.5))

    def _settled(self, thresholds: Array) -> WorstScores:
        """Bound the scores as tightly as can be proven at these thresholds, from their brackets."""
        falling, rising = self._bracketed()
        return self._settle(falling, rising, thresholds)

    def _settle(self, falling: Margins, rising: Margins, thresholds: Array) -> WorstScores:
        """Prove what can be proven of both kinds of margin at these thresholds."""
        levels = self._falling_levels(thresholds)
        return self._scores_of(falling.settle_all(levels), rising.settle_all(-thresholds))

    def _falling_levels(self, thresholds: Array) -> Array:
        """List the levels at which a falling margin changes an outcome at these thresholds."""
        return np.append(thresholds, -thresholds) if self.goal.abstain else thresholds

    def _scores_of(self, falling: Array, rising: Array) -> WorstScores:
        """Turn lower bounds on the falling and the rising margins into bounds on the scores."""
        low = self.clean_scores.copy()
        high = self.clean_scores.copy()
        low[self._falling[0]] = falling
        high[self._rising[0]] = -rising
        if self.goal.abstain:
            high = np.select(
                [self._is_first, self._both_are_wrong], [-low, np.maximum(high, -low)], high
            )
        return WorstScores(self.goal, self.y, low, high, self._is_first)

    def allowing(self, n_confused: int, of_positives: bool) -> float:
        """Find the best threshold for the other side that confuses `n_confused` rows at most.

        Those are positive rows if `of_positives`, and else the others. It reads the rows of that
        side alone.
        """
        rows, margins = self._falling if of_positives else self._rising
        if not len(rows) or not np.isfinite(margin := margins.anew().order_statistic(n_confused)):
            return 0.0
        sign = 1 if of_positives else -1
        # By the nearest score, since probabilities crowd at 0 and 1.
        gaps = np.abs(sign * self.clean_scores[rows] - margin)
        leeway = max(_SHORTENING * gaps[gaps > 0].min(initial=abs(margin) or 1.0), _TINY)
        while np.isfinite(margin):
            threshold = short_decimal(sign * margin, leeway, is_above=not of_positives)
            # A verifier with a budget may fail at one level what it proved at a higher one.
            if self.at(threshold).confused[rows].sum() <= n_confused:
                return threshold
            margin, leeway = margin - leeway, 4 * leeway
        return 0.0
