"""Count a predictor's outcomes on rows that never shaped it, and prove what the goal asks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from riskbound.bounds.guessing import SHARE_OF_DELTA, beats_guessing
from riskbound.certification.certificate import Certificate
from riskbound.certification.claim import Claim
from riskbound.certification.decisions.calibration import calibration_of
from riskbound.certification.decisions.cutoff import threshold_for
from riskbound.certification.decisions.decision import Decision
from riskbound.certification.decisions.limits import Limits
from riskbound.certification.decisions.plan import Plan
from riskbound.certification.decisions.scorecard import Scorecard
from riskbound.certification.decisions.scoring import Scoring
from riskbound.certification.decisions.segments import Segment
from riskbound.certification.decisions.shares import shares_of
from riskbound.certification.decisions.slices import BLANK, MOST_SLICES, Slices, slicings_of
from riskbound.certification.decisions.threshold_choice import ThresholdChoice, choice_for, excess
from riskbound.certification.decisions.verdict import Verdict, rows_needed
from riskbound.certification.decisions.weaknesses import (
    gaps_that_exist,
    searched_rows,
    segments_in,
    segments_that_are_weak,
)
from riskbound.checks.timeline import Timeline
from riskbound.data import Data
from riskbound.inputs import FEWEST_NAMED, Array, Estimator
from riskbound.options import option
from riskbound.predictors.observed import Observed
from riskbound.predictors.predictor import Predictor
from riskbound.predictors.remarks import undecided_rows
from riskbound.quantities.goal import Goal
from riskbound.quantities.metric import Metric
from riskbound.quantities.metrics import BRIER
from riskbound.verification.files.loading import without_prediction_rule
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.verification.worst_scores import ScoredRows

_NATURAL_SHARES = (
    "Each class is as common in the rows as in new ones: none was sampled up or down. Recall, "
    "false-positive rate, specificity, balanced error and AUC do without this, for two classes."
)
GIVEN_SHARE = (
    "The prevalence is the user's figure, and was not checked. The positive rows are like new "
    "positive ones, and the other rows, in their mix, like the others."
)
_CHOSEN_HERE = "Only the threshold was chosen on the counted rows, and every bound pays for that."
_SLICED = "What slices the rows was fixed beforehand. A row's slice is that before any attack."
_BINNED = "The bins' edges were set on a few of the rows, and those are counted in no bin."
_FIRST_GROUP = "One group of each slice, drawn at random, is not counted in it."
_NOT_CROSSED = f"The columns' crossing has over {MOST_SLICES} slices, and is not shown."
_RARE_SLICES = "Slices of fewer than {} rows are not shown, since they would show single rows."


@dataclass(frozen=True)
class Conventions:
    """The choices in splitting rows and making a scorecard that a run stores for `verify`."""

    breaks_ties: bool = True
    fewest_in_slice: int = FEWEST_NAMED
    tight_means: bool = True
    pays_for_slicing: bool = True
    shuffles_by_own_stream: bool = True
    brackets_may_suffice: bool = True


def asks_beyond_error(goal: Goal, data: Data) -> bool:
    """Tell whether more is to be bounded than the error on all rows and on each class."""
    return goal.is_given or data.slices is not None


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The counted rows, and what is to be proven on them. Every hold-out bound is made here.

    Unless it `tests_drift`, errors that rise along the rows' dates are not looked for. Weak
    `segments` are searched for, unless a stored run gives those that were found.
    `slices_of_all_rows` includes the uncounted rows, and so shows slices that no counted row has.
    """

    data: Data
    claim: Claim
    goal: Goal
    tests_drift: bool = True
    conventions: Conventions = field(default_factory=Conventions)
    segments: Sequence[Segment] | None = None
    slices_of_all_rows: pd.DataFrame | None = None

    def threshold_choice(self, scorer: Estimator, plan: Plan | None) -> ThresholdChoice:
        """Prepare to choose, on these rows, a threshold on the scores of the `scorer`."""
        rows = ScoredRows(
            scorer,
            self.data.X,
            self.data.y,
            self.goal,
            self.claim.threat,
            brackets_may_suffice=self.conventions.brackets_may_suffice,
        )
        return choice_for(
            rows,
            self._joint_delta,
            plan,
            groups=self.data.group_codes,
            breaks_ties=self.conventions.breaks_ties,
            tight_means=self.conventions.tight_means,
        )

    def thresholded(
        self, model: Estimator, scorer: Estimator, choice: ThresholdChoice
    ) -> ThresholdClassifier:
        """Give the model the chosen threshold. The `scorer` is that model in some form."""
        return ThresholdClassifier(
            model, scorer, self.goal.positive, choice.threshold(), self.claim.threat
        )

    def at_cutoff(
        self, model: Estimator, scorer: Estimator, probabilities: Array | None
    ) -> ThresholdClassifier:
        """Give the model the threshold that does what the cut-off does on these probabilities."""
        goal = self.goal
        assert goal.cutoff is not None
        scores = ThresholdClassifier(model, scorer, goal.positive, 0.0).scores(self.data.X)
        threshold = threshold_for(goal.cutoff, scores, probabilities, scorer)
        return ThresholdClassifier(model, scorer, goal.positive, threshold, self.claim.threat)

    def decide(self, predictor: Predictor, choice: ThresholdChoice | None = None) -> Decision:
        """Judge a predictor as it is. A `choice` says how its threshold came from these rows."""
        assert self.goal.level is None
        data = self.data
        groups = data.group_codes
        has_goal = asks_beyond_error(self.goal, data)
        goal = self.goal
        if has_goal:
            goal = predictor.goal_with_metrics(goal, data, self.claim.threat)
        scored = None if choice is None else choice.rows
        predictor = predictor.scoring_by(scored, self.conventions.brackets_may_suffice)
        observed = predictor.observe(data, goal, self.claim.threat)
        observed = self._with_probabilities(observed, predictor, goal)
        claim = self._after_counting(observed)
        slicings = self._slicings(groups)
        if has_goal:
            claim = self._about_goal(claim, predictor.threshold, choice is not None, slicings)

        limits = Limits(goal, tight_means=self.conventions.tight_means)
        limits = replace(limits, proven=self._proven_rates(limits, observed, choice, predictor))
        if choice is not None:
            limits = choice.limits(limits, observed.at_worst)
        scoring = Scoring(claim, limits, observed, data.y, groups, predictor.name)
        is_informative = self._beats_guessing(observed, choice, groups)
        decision = Decision(certificate=scoring.error(), beats_guessing=is_informative)
        decision = decision.remarking(undecided_rows(observed.n_undecided, len(data), claim.threat))
        if not has_goal:
            return decision

        scorecard = scoring.scorecard(slicings)
        verdicts = self._verdicts(scorecard, scoring, is_informative)
        is_missed = any(each.requirement.is_joint and not each.is_met for each in verdicts)
        calibration = None
        if observed.clean.probabilities is not None:
            calibration = calibration_of(scoring, scorecard)
        return replace(
            decision,
            goal=goal,
            metric_bounds=scorecard.certificates,
            verdicts=verdicts,
            weaknesses=self._weaknesses(scoring, slicings, choice),
            calibration=calibration,
            clean_counts=observed.clean.counts,
            worst_counts=observed.at_worst.counts,
            rows_needed=self._rows_needed(observed, choice, groups) if is_missed else None,
            is_threshold_chosen=choice is not None,
            plan=None if choice is None else choice.plan,
        )

    def _after_counting(self, observed: Observed) -> Claim:
        """Give the claim, which is violated if the errors rise along the rows' dates."""
        timeline = Timeline.of(self.data) if self.tests_drift else None
        return self.claim.after_counting(
            timeline, self.data.y, observed.clean.wrong, observed.at_worst.wrong
        )

    def _with_probabilities(self, observed: Observed, predictor: Predictor, goal: Goal) -> Observed:
        """Add the positive class's probabilities, where the rows can show their calibration."""
        is_asked = BRIER in goal.metrics
        has_real_shares = goal.prevalence is None and not self.data.has_designed_classes
        probabilities = None
        if goal.positive is not None and (is_asked or has_real_shares):
            probabilities = predictor.probabilities(self.data, goal.positive)
        if probabilities is not None:
            return replace(observed, clean=observed.clean.with_probabilities(probabilities))
        if is_asked:
            raise ValueError(
                "The Brier score needs probabilities, and this model gives none. Put them into a "
                f"column, and pass {option('scores')}."
            )
        return observed

    def _verdicts(
        self, scorecard: Scorecard, scoring: Scoring, is_informative: bool
    ) -> tuple[Verdict, ...]:
        """Judge each requirement by the certificate that decides it."""
        verdicts = []
        for requirement in self.goal.requirements:
            metric = requirement.metric
            deciding = scorecard.deciding(requirement)
            provable = deciding.bound
            if requirement.is_joint:
                tally = scoring.limits.tally(metric, scoring.observed.at_worst, scoring.groups)
                provable = metric.of_rate(tally.limit(self._joint_delta))
            verdicts.append(Verdict(requirement, deciding, provable, is_informative))
        return tuple(verdicts)

    def _weaknesses(
        self,
        scoring: Scoring,
        slicings: list[Slices],
        choice: ThresholdChoice | None,
    ) -> tuple[Certificate, ...]:
        """Prove what gaps exist between the slices, and which segments are weak."""
        if not slicings or self.goal.abstain:
            return ()
        # A two-sided scorecard bounds the gaps from below itself.
        gaps = [] if self.goal.two_sided else gaps_that_exist(scoring, slicings)
        segments = self.segments
        if segments is None:
            segments = segments_in(self.data, self._searched_mistakes(scoring.observed, choice))
        return (*gaps, *segments_that_are_weak(scoring, self.data, segments))

    def _searched_mistakes(self, observed: Observed, choice: ThresholdChoice | None) -> Array:
        """Mark the mistakes among the rows that are searched, by a rule that read no other row."""
        rows = searched_rows(self.data)
        if choice is None or not rows.any():
            return np.asarray(observed.clean.wrong[rows])
        # The chosen threshold has read them all. This one flags as many as are positive.
        scores = choice.rows.clean_scores[rows]
        is_positive = observed.clean.is_positive[rows]
        return np.asarray((scores > np.quantile(scores, 1 - is_positive.mean())) != is_positive)

    def _slicings(self, groups: Array | None) -> list[Slices]:
        """Give each way of slicing the rows, without the slices that are too small to show."""
        slicings = slicings_of(self.data.slices, groups, self.conventions.pays_for_slicing)
        fewest = self.conventions.fewest_in_slice
        shown = [slices.without_rare(fewest, self.slices_of_all_rows) for slices in slicings]
        is_required = any(each.needs_slices for each in self.goal.requirements)
        # A stored goal also lists the gaps that came unasked, beside the other metrics.
        has_only_gaps = bool(self.goal.metrics) and all(
            each.between_slices for each in self.goal.metrics
        )
        for slices in shown[: max(1, len(shown) - 1)]:
            n_named = sum(value != BLANK for value, _ in slices)
            # Equal treatment of a single slice would pass any gate.
            if (is_required and n_named < 2) or (has_only_gaps and not len(slices)):
                raise ValueError(
                    f"By {slices.name!r}, fewer than two slices have a value and {fewest} counted "
                    "rows, so there is nothing to compare. Check that column, or join rare values."
                )
        return [slices for slices in shown if not slices.are_too_many]

    def _about_goal(
        self, claim: Claim, threshold: float | None, is_chosen: bool, slicings: list[Slices]
    ) -> Claim:
        """Narrow a claim to the goal's class, costs and threshold, with what those assume."""
        goal = self.goal
        claim = claim.within(
            positive=goal.positive,
            costs=goal.costs,
            abstains=goal.abstain,
            threshold=threshold,
            cutoff=goal.cutoff,
            prevalence=goal.prevalence,
            designed_classes=self.data.has_designed_classes,
        )
        if threshold is not None:
            assumptions = without_prediction_rule(claim.findings.assumptions)
            claim = replace(claim, findings=replace(claim.findings, assumptions=assumptions))
        if goal.prevalence is not None:
            claim = claim.assuming(GIVEN_SHARE)
        elif goal.positive is not None or goal.costs:
            claim = claim.assuming(_NATURAL_SHARES)
        if is_chosen:
            claim = claim.assuming(_CHOSEN_HERE)
        return self._about_slices(claim, slicings)

    def _about_slices(self, claim: Claim, slicings: list[Slices]) -> Claim:
        """Add to a claim what its statements on these slices assume."""
        if slicings:
            claim = claim.assuming(_SLICED)
        if any(column.edges for slices in slicings for column in slices.columns):
            claim = claim.assuming(_BINNED)
        if any(slices.omits_first_groups for slices in slicings):
            claim = claim.assuming(_FIRST_GROUP)
        if any(slices.omits_rare for slices in slicings):
            claim = claim.assuming(_RARE_SLICES.format(self.conventions.fewest_in_slice))
        if len(slicings) > 1 and len(slicings[-1].columns) == 1:
            claim = claim.assuming(_NOT_CROSSED)
        return claim

    def _proven_rates(
        self,
        limits: Limits,
        observed: Observed,
        choice: ThresholdChoice | None,
        predictor: Predictor,
    ) -> Mapping[Metric, float]:
        """Give the jointly required rates that are proven.

        The requirements share one δ, which is sound only if they are all met or none is.
        """
        by_choice: Mapping[Metric, float] = {}
        for_choice = []
        if choice is not None:
            assert predictor.threshold is not None
            by_choice = choice.proven_at(predictor.threshold)
            for_choice = self.goal.threshold_requirements
        others = [
            each for each in self.goal.requirements if each.is_joint and each not in for_choice
        ]
        groups = self.data.group_codes
        delta = self._joint_delta
        if len(by_choice) < len(for_choice):
            return {}
        if len(others) == 1 and not for_choice:
            metric = others[0].metric
            return {metric: limits.tally(metric, observed.at_worst, groups).limit(delta)}
        if excess(others, observed.at_worst, delta, groups, tight_means=limits.tight_means) > 0:
            return {}
        return {**by_choice, **{requirement.metric: requirement.rate for requirement in others}}

    def _beats_guessing(
        self, observed: Observed, choice: ThresholdChoice | None, groups: Array | None
    ) -> bool:
        """Test the clean predictions against a guess, paying for each threshold on offer."""
        predictions = observed.predictions
        y = self.data.y
        if self.goal.positive is not None:
            predictions = self.goal.is_positive(predictions)
            y = self.goal.is_positive(y)
        n_tests = 1 if choice is None else choice.n_candidates
        level = SHARE_OF_DELTA * self.claim.budget.delta / n_tests
        return beats_guessing(predictions, y, groups, level)

    def _rows_needed(
        self, observed: Observed, choice: ThresholdChoice | None, groups: Array | None
    ) -> int | None:
        """Estimate how many counted rows or groups like these would prove the requirements."""
        outcomes = observed.at_worst
        if choice is not None:
            outcomes = replace(choice.most_promising(outcomes), scores=outcomes.scores)
        joint = [each for each in self.goal.requirements if each.is_joint]
        return rows_needed(joint, outcomes, groups, self._joint_delta)

    @property
    def _joint_delta(self) -> float:
        """Give the part of δ that the joint requirements spend together."""
        return shares_of(self.goal).joint * self.claim.budget.delta
