"""The one source of outcomes that certify, compare, monitor and verify share."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from riskbound.data import Data, Findings
from riskbound.inputs import Array, Estimator, Rows
from riskbound.options import option
from riskbound.predictors.coverage_rules import CoverageRule
from riskbound.predictors.observed import Observed
from riskbound.predictors.probabilities import probability_of
from riskbound.quantities.goal import Goal
from riskbound.seen import SeenRows
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.verification.worst_scores import ScoredRows


class Setting(NamedTuple):
    """A predictor that is ready for some rows, the threat that it faces, and what that assumes."""

    predictor: "Predictor"
    threat: ThreatModel
    findings: Findings


class Predictor(ABC):
    """Something that gives each row a prediction. docs/architecture.md says how to add one.

    Attributes
    ----------
    name : what certificates call it.
    model : the fitted model behind it, or None if that lives elsewhere.
    known_rows : the rows of an earlier result on it, which may not be counted again.
    """

    name: str
    model: Estimator | None = None
    known_rows: SeenRows | None = None

    @abstractmethod
    def attack_meant_by(self, asked: Attack, data: Data) -> Attack:
        """Fill in what the user left open of the attack, or refuse one that cannot be judged."""

    @abstractmethod
    def facing(self, attack: Attack, data: Data, measured_on: Rows | None = None) -> Setting:
        """Work out the threat on these rows. Radii in sd or % are `measured_on` other rows."""

    @abstractmethod
    def goal_as_it_is(self, goal: Goal, data: Data) -> Goal:
        """Complete a goal for judging the predictions as they are, with no new threshold."""

    @abstractmethod
    def goal_with_metrics(self, goal: Goal, data: Data, threat: ThreatModel) -> Goal:
        """List in the goal the metrics to bound, and refuse any that cannot be observed."""

    @abstractmethod
    def observe(self, data: Data, goal: Goal, threat: ThreatModel) -> Observed:
        """Work out what becomes of each row, without the attacker and at worst."""

    @abstractmethod
    def remarks(self, data: Data, threat: ThreatModel, is_attack_harmless: bool) -> tuple[str, ...]:
        """Say what makes a true bound on these rows worth less than it seems."""

    def scoring_by(self, scored: ScoredRows | None, brackets_may_suffice: bool) -> "Predictor":
        """Tell it how to bound its scores on the rows that it is about to observe.

        `scored` holds those rows, if its threshold was chosen on them.
        """
        return self

    def goal_for_threshold(
        self, goal: Goal, data: Data, threat: ThreatModel, is_needed: bool
    ) -> Goal | None:
        """Complete a goal for choosing a threshold, or give None if none is to be chosen."""
        return None

    def goal_for_cutoff(self, goal: Goal, data: Data) -> Goal:
        """Complete a goal whose threshold is given."""
        return self.goal_as_it_is(goal, data)

    def known_threshold(self, goal: Goal) -> float | None:
        """Give the threshold on its scores for a goal's cut-off, if no row is needed to find it."""
        return None

    def coverage_rule(self, goal: Goal) -> CoverageRule:
        """Give the intervals or sets that the goal is about."""
        raise _without_coverage(goal)

    def rule_inputs(self, data: Data) -> Rows:
        """Give what those intervals or sets are worked out from."""
        return data.X

    def ready_to_widen(self, data: Data, goal: Goal, threat: ThreatModel) -> "Predictor":
        """Give it intervals or sets for the goal, whose offsets are yet to be chosen."""
        raise _without_coverage(goal)

    def widened(self, goal: Goal, offsets: dict[Any, float]) -> "Predictor":
        """Give its intervals or sets these offsets: by class, or under None one for all rows."""
        raise _without_coverage(goal)

    def probabilities(self, data: Data, label: Any) -> Array | None:
        """Give each row's probability of a class, as a run would. None if it gives none."""
        return None if self.model is None else probability_of(label, self.model, data.X)

    def own_probabilities(self, data: Data, label: Any) -> Array | None:
        """Give those probabilities to the last bit, as the model's own library computes them."""
        return self.probabilities(data, label)

    def model_with_scores(self, data: Data, goal: Goal, uncounted: Rows | None) -> Estimator:
        """Give the model on whose scores a threshold is chosen."""
        assert self.model is not None
        return self.model

    @property
    def threshold(self) -> float | None:
        """Give the threshold that it predicts by, if it has one."""
        thresholded = None if self.model is None else ThresholdClassifier.within(self.model)
        return None if thresholded is None else thresholded.threshold


def _without_coverage(goal: Goal) -> ValueError:
    """Make the error for a predictor that cannot give the goal's intervals or sets."""
    if goal.sets is not None:
        return ValueError(
            f"{option('sets')} needs the model itself, for its score on each class. Give it with "
            f"{option('model')}, and without {option('predictions')}, {option('scores')} or "
            f"{option('proven')}."
        )
    return ValueError(
        f"An interval needs the model, or a column of its {option('predictions')}. Drop "
        f"{option('scores')} and {option('proven')}."
    )
