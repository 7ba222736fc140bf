"""Rules that give each row an interval or a set, and err where that misses its true value."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskbound.inputs import Array, Estimator, Rows, take
from riskbound.options import option
from riskbound.predictors.observed import Observed
from riskbound.predictors.rules import Rule, scorer_for
from riskbound.predictors.worst_errors import found_residuals, stays_within
from riskbound.quantities.goal import Goal
from riskbound.quantities.metrics import HALF_WIDTH
from riskbound.quantities.outcomes import Outcomes
from riskbound.quantities.residuals import Residuals
from riskbound.threat import ThreatModel
from riskbound.verification.engine import predict
from riskbound.verification.error import attack_rows
from riskbound.verification.families.sets import lags
from riskbound.verification.interval_regressor import IntervalRegressor
from riskbound.verification.scores import verifiable_scorer
from riskbound.verification.set_classifier import SetClassifier, WorstLags, scores_are_probabilities
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.verification.worst_residuals import WorstResiduals


class CoverageRule(Rule):
    """Intervals or sets, which grow with their offsets."""

    def observe(self, X: Rows, y: Array, goal: Goal, threat: ThreatModel) -> Observed:
        return self.observe_verified(self.worst_misses(X, y, threat), X, y, goal, threat)

    @abstractmethod
    def observe_verified(
        self, rows: Any, X: Rows, y: Array, goal: Goal, threat: ThreatModel
    ) -> Observed:
        """Work out each row's outcome, from what `worst_misses` gave at any offsets."""

    @property
    @abstractmethod
    def offsets(self) -> tuple[float, ...]:
        """List the one offset of all rows or, if they differ, that of each class."""

    @property
    def half_width(self) -> float | None:
        """Give the half-width that every row's interval has, if there is one."""
        return None

    @abstractmethod
    def worst_misses(self, X: Rows, y: Array, threat: ThreatModel) -> WorstResiduals | WorstLags:
        """Work out which offset each labelled row needs."""

    @abstractmethod
    def model_at(self, offsets: dict[Any, float]) -> IntervalRegressor | SetClassifier:
        """Give the model other offsets: by class, or under None one for all rows."""


@dataclass(frozen=True)
class Interval(CoverageRule):
    """An interval around a regressor's prediction."""

    model: IntervalRegressor

    @property
    def offsets(self) -> tuple[float, ...]:
        return (self.model.offset,)

    @property
    def half_width(self) -> float | None:
        return None if self.model.is_adaptive else self.model.offset

    def worst_misses(self, X: Rows, y: Array, threat: ThreatModel) -> WorstResiduals:
        return WorstResiduals(self.model, X, y, threat)

    def model_at(self, offsets: dict[Any, float]) -> IntervalRegressor:
        return self.model.with_offset(offsets[None])

    def observe_verified(
        self, rows: WorstResiduals, X: Rows, y: Array, goal: Goal, threat: ThreatModel
    ) -> Observed:
        predictions = rows.point.predictions
        residuals = Residuals(y, predictions, predictions, predictions, goal.tolerance, goal.cap)
        offset = self.model.offset
        clean = outcomes_of_intervals(rows.clean > offset, residuals, rows.half_widths(offset))
        if not threat.is_active:
            return Observed(clean, clean, clean, predictions, needed_offsets=rows.clean)

        holds, is_undecided = rows.verify(offset, clean.right)
        missed = ~holds
        point = rows.point.anew()
        if goal.tolerance is not None:
            stays_within(point, y, goal.tolerance.around(y))
        worst = replace(residuals, lowest=point.low, highest=point.high)
        at_worst = outcomes_of_intervals(missed, worst, rows.half_widths(offset))
        found = clean
        if goal.two_sided:
            pushed = found_residuals(self.model.estimator_, rows.point, residuals)
            attacks = rows.attacks(offset, missed & clean.right)
            found = self._after(attacks, replace(clean, residuals=pushed))
        at_best = _with_misses(clean, np.zeros(len(y), dtype=bool))
        return Observed(
            clean,
            at_worst,
            found,
            predictions,
            at_best,
            needed_offsets=rows.clean,
            n_undecided=int(is_undecided.sum()),
        )

    def _after(self, attacks: Sequence[Rows], clean: Outcomes) -> Outcomes:
        """Give each row the worst outcome that it has, as it is or under one of these attacks."""
        outcomes = clean
        for attacked in attacks:
            residuals = outcomes.residuals
            assert residuals is not None
            lower, upper = self.model.predict_interval(attacked).T
            missed = (residuals.targets < lower) | (residuals.targets > upper)
            predictions = self.model.predict(attacked)
            residuals = replace(
                residuals,
                lowest=np.minimum(residuals.lowest, predictions),
                highest=np.maximum(residuals.highest, predictions),
            )
            outcomes = replace(_with_misses(outcomes, outcomes.wrong | missed), residuals=residuals)
        return outcomes


@dataclass(frozen=True)
class ClassSet(CoverageRule):
    """The classes whose scores come near enough to the best."""

    model: SetClassifier

    @property
    def offsets(self) -> tuple[float, ...]:
        offsets = tuple(self.model.offsets.tolist())
        return offsets[:1] if len(set(offsets)) == 1 else offsets

    def worst_misses(self, X: Rows, y: Array, threat: ThreatModel) -> WorstLags:
        return WorstLags(self.model, X, y, threat)

    def model_at(self, offsets: dict[Any, float]) -> SetClassifier:
        model = self.model
        by_class = [offsets.get(None, offsets.get(label)) for label in model.classes_.tolist()]
        return SetClassifier(model.estimator_, model.scorer, np.array(by_class), model.by_ratio)

    def observe_verified(
        self, rows: WorstLags, X: Rows, y: Array, goal: Goal, threat: ThreatModel
    ) -> Observed:
        offsets = self.model.offsets[rows.truth]
        predictions = predict(self.model, X)
        missed = rows.clean > offsets
        clean = goal.outcomes(y, missed, missed, ~missed, np.ones(len(y), dtype=bool))
        clean = replace(clean, sizes=(lags(rows.scores) <= self.model.offsets).sum(axis=1))
        if not threat.is_active:
            return Observed(clean, clean, clean, predictions, needed_offsets=rows.clean)

        holds = np.zeros(len(y), dtype=bool)
        n_undecided = 0
        for offset in set(self.offsets):
            is_proven, is_undecided = rows.verify(offset, clean.right & (offsets == offset))
            holds |= is_proven
            n_undecided += int(is_undecided.sum())
        found = clean
        if goal.two_sided:
            found = _with_misses(clean, missed | self._fooled(X, y, ~holds & ~missed, threat))
        at_worst = _with_misses(clean, ~holds)
        at_best = _with_misses(clean, missed & ~threat.attacks(y))
        return Observed(
            clean,
            at_worst,
            found,
            predictions,
            at_best,
            needed_offsets=rows.clean,
            n_undecided=n_undecided,
        )

    def _fooled(self, X: Rows, y: Array, is_open: Array, threat: ThreatModel) -> Array:
        """Mark the open rows for which an attack is found that drops their class from the set."""
        fooled = np.zeros(len(y), dtype=bool)
        for position, label in enumerate(self.model.classes_.tolist()):
            if len(rows := np.flatnonzero(is_open & (y == label))):
                # It names this class just where the set holds it.
                threshold = -self.model.offsets[position]
                scorer = verifiable_scorer(self.model.scorer)
                member = ThresholdClassifier(scorer, scorer, label, threshold)
                attacked = attack_rows(member, take(X, rows), y[rows], threat).examples
                fooled[rows] = ~self.model.predict_set(attacked)[:, position]
        return fooled


def coverage_rule(model: Estimator, goal: Goal) -> CoverageRule:
    """Give the intervals or sets that a model has, whichever the goal is about."""
    if goal.interval is not None and (intervals := IntervalRegressor.within(model)):
        return Interval(intervals)
    if goal.sets is not None and (sets := SetClassifier.within(model)):
        return ClassSet(sets)
    kind = "interval" if goal.sets is None else "sets"
    raise ValueError(f"This model gives no {kind} yet. Certify it with {option(kind, 0.9)}.")


def rule_to_widen(
    model: Estimator, X: Rows, y: Array, goal: Goal, threat: ThreatModel
) -> CoverageRule:
    """Give any fitted model intervals or sets for the goal, whose offsets are yet to be chosen."""
    if goal.interval is not None:
        intervals = IntervalRegressor.within(model) or IntervalRegressor(model)
        # A limit on the half-width is about every row, so all get the same.
        is_constant = HALF_WIDTH in goal.named
        return Interval(IntervalRegressor(intervals.estimator_) if is_constant else intervals)
    earlier = SetClassifier.within(model)
    model = model if earlier is None else earlier.estimator_
    scorer = scorer_for(model if earlier is None else earlier.scorer, X, threat)
    if np.any(predict(scorer, X) != predict(model, X)):
        # It predicts by a threshold, which sets take the place of.
        model = scorer
    _require_known_classes(np.asarray(scorer.classes_), y, goal)
    # Ratios of probabilities give far smaller sets than differences, which alone can be verified.
    by_ratio = not threat.is_active and scores_are_probabilities(scorer)
    return ClassSet(SetClassifier(model, scorer, 0.0, by_ratio))


def _require_known_classes(classes: Array, y: Array, goal: Goal) -> None:
    """Refuse labels that no set can hold, if they put the goal out of reach."""
    labels = set(np.unique(y).tolist())
    unknown = labels - set(classes.tolist())
    share = np.isin(y, list(unknown)).mean()
    if unknown and (goal.each_class or share > goal.miss_rate / 2):
        raise ValueError(
            f"{share:.1%} of the counted rows are of a class that the model never names, such as "
            f"{min(unknown)!r}, and no set can hold those. Train the model on every class."
        )
    if goal.each_class and (absent := set(classes.tolist()) - labels):
        raise ValueError(
            f"No counted row is of class {min(absent)!r}, so nothing can be proven of it. Add "
            f"rows, or drop {option('each_class', True)}."
        )


def outcomes_of_intervals(missed: Array, residuals: Residuals, half_widths: Array) -> Outcomes:
    """Give the outcomes of rows that have no classes."""
    n_rows = len(missed)
    return Outcomes(
        classes=np.zeros(n_rows, dtype=int),
        is_positive=np.zeros(n_rows, dtype=bool),
        prices=np.ones(n_rows),
        confused=missed,
        wrong=missed,
        right=~missed,
        answered=np.ones(n_rows, dtype=bool),
        sizes=half_widths,
        residuals=residuals,
    )


def _with_misses(outcomes: Outcomes, missed: Array) -> Outcomes:
    """Give the same outcomes with other rows missed."""
    return replace(outcomes, confused=missed, wrong=missed, right=~missed)
