"""Widen intervals or sets on rows that never shaped the model, and prove what they miss."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from riskbound.bounds.guessing import SHARE_OF_DELTA, beats_constant, beats_guessing
from riskbound.certification.claim import Claim
from riskbound.certification.decisions.coverage import (
    CoverageTest,
    WorstMisses,
    coverage_tests,
    least_offset,
    require_enough_rows,
)
from riskbound.certification.decisions.coverage_scoring import CoverageScoring
from riskbound.certification.decisions.decision import Decision
from riskbound.certification.decisions.evaluation import Evaluation
from riskbound.certification.decisions.limits import Limits
from riskbound.certification.decisions.nested_limits import NestedLimits
from riskbound.certification.decisions.shares import shares_of
from riskbound.certification.decisions.threshold_choice import ThresholdChoice
from riskbound.certification.decisions.weaknesses import searched_rows
from riskbound.inputs import Array
from riskbound.options import option
from riskbound.predictors.coverage_rules import CoverageRule
from riskbound.predictors.observed import Observed
from riskbound.predictors.predictor import Predictor
from riskbound.predictors.remarks import undecided_rows
from riskbound.quantities.coverage_goal import with_coverage_metrics
from riskbound.quantities.goal import Goal
from riskbound.quantities.metrics import ERROR, MAE
from riskbound.quantities.outcomes import Outcomes
from riskbound.verification.files.loading import without_prediction_rule

_MOST_CAPPED = 0.1
_WIDENED_HERE = "Only the {} was chosen on the counted rows, and every bound pays for that."


class LevelNotProvenError(ValueError):
    """The counted rows do not prove the level, without which any width would meet its limit."""


@dataclass(frozen=True, eq=False)
class CoverageEvaluation(Evaluation):
    """An evaluation for a goal with a level. Its error is a miss of the true value or class.

    If the predictor `is_widened`, its offsets were chosen on these very rows.
    """

    is_widened: bool = True
    # What `widened` has verified, by the predictor that it gave, so that it is not done again.
    _verified: dict[Predictor, WorstMisses] = field(default_factory=dict, init=False)

    def require_enough_rows(self) -> None:
        """Refuse a goal that these rows could prove of no model."""
        goal = self._completed(has_one_width=True)
        require_enough_rows(self._tests(goal), goal, self.claim.budget.confidence_level)

    def widened(self, predictor: Predictor) -> Predictor:
        """Give a predictor the narrowest intervals, or smallest sets, that prove the level."""
        data = self.data
        threat = self.claim.threat
        predictor = predictor.ready_to_widen(data, self.goal, threat)
        self.require_enough_rows()
        rule = predictor.coverage_rule(self.goal)
        rows = rule.worst_misses(predictor.rule_inputs(data), data.y, threat)
        tests = self._tests(self._completed(rule.half_width is not None))
        offsets = {label: least_offset(rows, test) for label, test in tests.items()}
        predictor = predictor.widened(self.goal, offsets)
        self._verified[predictor] = rows
        return predictor

    def decide(self, predictor: Predictor, choice: ThresholdChoice | None = None) -> Decision:
        data = self.data
        groups = data.group_codes
        rule = predictor.coverage_rule(self.goal)
        goal = self._completed(rule.half_width is not None)
        X = predictor.rule_inputs(data)
        threat = self.claim.threat
        rows = self._verified.get(predictor) or rule.worst_misses(X, data.y, threat)
        observed = rule.observe_verified(rows, X, data.y, goal, threat)
        slicings = self._slicings(groups)
        claim = self._about_slices(self._about_rule(self._after_counting(observed), rule), slicings)

        limits, by_class = self._limits(goal, observed)
        scoring = CoverageScoring(claim, limits, observed, data.y, groups, predictor.name, by_class)
        scorecard = scoring.scorecard(slicings)
        is_informative = self._beats_guessing(observed, None, groups)
        verdicts = self._verdicts(scorecard, scoring, is_informative)
        if any(each.is_met and each.requirement.metric.name == MAE.name for each in verdicts):
            _require_roomy_cap(observed.at_worst)
        is_missed = any(each.requirement.is_joint and not each.is_met for each in verdicts)
        decision = Decision(
            certificate=scoring.headline(scorecard),
            beats_guessing=is_informative,
            goal=goal,
            metric_bounds=scorecard.certificates,
            verdicts=verdicts,
            weaknesses=self._weaknesses(scoring, slicings, None),
            clean_counts=observed.clean.counts,
            worst_counts=observed.at_worst.counts,
            rows_needed=self._rows_needed(observed, None, groups) if is_missed else None,
            is_threshold_chosen=self.is_widened,
        )
        return decision.remarking(undecided_rows(observed.n_undecided, len(data), threat))

    def _completed(self, has_one_width: bool) -> Goal:
        """List in the goal the metrics to bound."""
        return with_coverage_metrics(
            self.goal,
            has_one_width=has_one_width,
            is_attacked=self.claim.threat.is_active,
            is_sliced=self.data.slices is not None,
            is_grouped=self.data.groups is not None,
        )

    def _tests(self, goal: Goal) -> dict[Any, CoverageTest]:
        """Make the tests of the level, on its part of δ."""
        delta = shares_of(goal).joint * self.claim.budget.delta
        return coverage_tests(goal, self.data.y, self.data.group_codes, delta)

    def _limits(self, goal: Goal, observed: Observed) -> tuple[Limits, dict[Any, float]]:
        """Give the limits with what the level's δ has proven: on all rows, and by class."""
        if not self.is_widened:
            limits = Limits(goal)
            tally = limits.tally(ERROR, observed.at_worst, self.data.group_codes)
            bound = tally.limit(shares_of(goal).joint * self.claim.budget.delta)
            return replace(limits, proven={ERROR: bound}), {}
        tests = self._tests(goal)
        if not all(test.passes(observed.at_worst.wrong) for test in tests.values()):
            raise LevelNotProvenError("The intervals or sets miss too many rows for their level.")
        bounds = {label: test.limit for label, test in tests.items()}
        return NestedLimits(goal, proven={ERROR: bounds.get(None, goal.miss_rate)}), bounds

    def _about_rule(self, claim: Claim, rule: CoverageRule) -> Claim:
        """Narrow a claim to these intervals or sets, with what that assumes."""
        goal = self.goal
        claim = claim.within(
            interval=goal.interval,
            sets=goal.sets,
            each_class=goal.each_class and self.is_widened,
            offsets=rule.offsets,
            half_width=rule.half_width,
            tolerance=goal.tolerance and str(goal.tolerance),
            cap=goal.cap,
            designed_classes=self.data.has_designed_classes and not goal.each_class,
        )
        assumptions = without_prediction_rule(claim.findings.assumptions)
        claim = replace(claim, findings=replace(claim.findings, assumptions=assumptions))
        if not self.is_widened:
            return claim
        chosen = "intervals' width" if goal.sets is None else "sets' size"
        return claim.assuming(_WIDENED_HERE.format(chosen))

    def _searched_mistakes(self, observed: Observed, choice: ThresholdChoice | None) -> Array:
        rows = searched_rows(self.data)
        if not (self.is_widened and rows.any()):
            return np.asarray(observed.clean.wrong[rows])
        # The chosen offset has read all rows. This one misses as large a share of these.
        assert observed.needed_offsets is not None
        needed = observed.needed_offsets[rows]
        return np.asarray(needed > np.quantile(needed, 1 - self.goal.miss_rate, method="lower"))

    def _beats_guessing(
        self, observed: Observed, choice: ThresholdChoice | None, groups: Array | None
    ) -> bool:
        test = beats_constant if self.data.is_regression else beats_guessing
        level = SHARE_OF_DELTA * self.claim.budget.delta
        return test(observed.predictions, self.data.y, groups, level)


def _require_roomy_cap(outcomes: Outcomes) -> None:
    """Refuse a cap that so many errors reach that it, and not the model, keeps their mean low."""
    assert outcomes.residuals is not None
    share = np.mean(outcomes.residuals.capped_errors == 1)
    if share > _MOST_CAPPED:
        raise ValueError(
            f"On {share:.0%} of the counted rows the error reaches the cap, so the requirement on "
            f"mae would be met by the cap and not by the model. Raise {option('cap')} above all "
            "but rare errors."
        )
