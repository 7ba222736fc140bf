"""A goal, carried out on counted rows: the threshold, the scorecard and the verdict."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from riskbound.bounds.guessing import SHARE_OF_DELTA, beats_guessing
from riskbound.certification.certificate import Certificate, as_warnings, quantity_of
from riskbound.certification.claim import Claim
from riskbound.certification.decisions.limits import Limits
from riskbound.certification.decisions.observed import Observed, scorer_for
from riskbound.certification.decisions.plan import Plan
from riskbound.certification.decisions.rules import Rule, excess, rule_for
from riskbound.certification.decisions.scorecard import Scorecard
from riskbound.certification.decisions.scoring import FOR_REQUIREMENTS, Scoring
from riskbound.certification.decisions.slices import Slices
from riskbound.certification.decisions.verdict import Verdict, advice, rows_needed, scope_of
from riskbound.checks.timeline import Timeline
from riskbound.data import Data
from riskbound.inputs import FEWEST_NAMED, Array, Estimator, Rows, take
from riskbound.quantities.goal import Goal
from riskbound.quantities.metric import Metric
from riskbound.quantities.tally import Tally
from riskbound.verification.files.loading import without_answer_rule
from riskbound.verification.scores import has_scores
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.verification.worst_scores import ScoredRows

_NATURAL_SHARES = (
    "Each class is as common in the rows as in new ones: none was sampled up or down. Recall, "
    "false-positive rate, specificity, balanced error and AUC do without this, for two classes."
)
_GIVEN_SHARE = (
    "The prevalence is the user's figure, and was not checked. The positive rows are like new "
    "positive ones, and the other rows, in their mix, like the others."
)
_CHOSEN_HERE = "Only the threshold was chosen on the counted rows, and every bound pays for that."
_SLICED = "What slices the rows was fixed beforehand. A row's slice is that before any attack."
_RARE_SLICES = "Slices of fewer than {} rows are not shown, since they would show single rows."


@dataclass(frozen=True)
class Conventions:
    """The choices in making a scorecard that a run stores, so that `verify` makes the same."""

    breaks_ties: bool = True
    fewest_in_slice: int = FEWEST_NAMED


@dataclass(frozen=True, eq=False)
class Decision:
    """`goal` lists its metrics. `plan` is that of the tests, if the threshold needed one."""

    model: Estimator
    goal: Goal
    certificate: Certificate
    scorecard: Scorecard
    observed: Observed
    verdicts: list[Verdict]
    rows_needed: int | None
    is_chosen: bool
    plan: Plan | None
    beats_guessing: bool

    @property
    def met(self) -> bool | None:
        """None if nothing was required."""
        return all(each.is_met for each in self.verdicts) if self.verdicts else None

    def amended(self, change: Callable[[Certificate], Certificate]) -> "Decision":
        """With the same change made to each of its certificates."""
        card = Scorecard(tuple(map(change, self.scorecard)))
        verdicts = [replace(each, certificate=change(each.certificate)) for each in self.verdicts]
        return replace(
            self, certificate=change(self.certificate), scorecard=card, verdicts=verdicts
        )

    def remarking(self, remarks: tuple[str, ...]) -> "Decision":
        return replace(self, certificate=replace(self.certificate, remarks=remarks))

    @property
    def advice(self) -> list[str]:
        if self.met is not False or self.certificate.violations or not self.beats_guessing:
            return []
        unit = quantity_of(self.certificate).population.unit
        n = self.certificate.n if unit == "group" else len(self.observed.clean)
        return advice(self.verdicts, self.rows_needed, n, unit)

    @property
    def summary(self) -> str:
        top = self.certificate
        scope = (
            top.statement if top.violations else scope_of(self.scorecard[self.goal.leading.name])
        )
        return "\n".join(
            [*map(str, self.verdicts), scope, *self.advice, *as_warnings(top.warnings)]
        )


@dataclass(frozen=True, eq=False)
class Counted:
    """Rows that never shaped the model, and what is to be proven on them."""

    X: Rows
    y: Array
    claim: Claim
    goal: Goal
    model_name: str
    groups: Array | None = None
    slices: Slices | None = None
    timeline: Timeline | None = None
    has_designed_classes: bool = False
    conventions: Conventions = field(default_factory=Conventions)

    @classmethod
    def of(cls, data: Data, claim: Claim, goal: Goal, model_name: str) -> "Counted":
        """Count all of these checked rows."""
        groups = data.group_codes
        return cls(
            X=data.X,
            y=data.y,
            claim=claim,
            goal=goal,
            model_name=model_name,
            groups=groups,
            slices=Slices.of(data.slices, groups),
            timeline=Timeline.of(data),
            has_designed_classes=data.has_designed_classes,
        )

    def __getitem__(self, rows: Array) -> "Counted":
        return replace(
            self,
            X=take(self.X, rows),
            y=self.y[rows],
            groups=None if self.groups is None else self.groups[rows],
            slices=self.slices and self.slices[rows],
            timeline=self.timeline and self.timeline[rows],
        )

    def choose(self, model: Estimator, scorer: Estimator, plan: Plan | None) -> Decision:
        """With a threshold on the `scorer`, which is the `model` in some form."""
        rule = self._rule(scorer, plan)
        chosen = ThresholdClassifier(model, scorer, self.goal.positive, rule.threshold())
        return self.judge(chosen, rule)

    def replay(self, chosen: Estimator, plan: Plan | None) -> Decision:
        """For a model whose threshold `choose` gave on these rows."""
        return self.judge(chosen, self._rule(scorer_for(chosen, self.X, self.claim.threat), plan))

    def judge(self, model: Estimator, rule: Rule | None = None) -> Decision:
        """The model as it is. A `rule` says how its threshold came from these rows."""
        threat, own = self.claim.threat, ThresholdClassifier.within(model)
        is_scored = own is not None or has_scores(model, threat.is_active)
        goal = self.goal.with_metrics(is_scored, self.groups is not None)
        observed = Observed.of(model, self.X, self.y, goal, threat)
        return replace(self, goal=goal).decision(model, observed, rule)

    def decision(self, model: Estimator, observed: Observed, rule: Rule | None = None) -> Decision:
        goal, own = self.goal, ThresholdClassifier.within(model)
        threshold = None if own is None else own.threshold
        if self.slices and goal.prevalence is not None:
            raise ValueError(
                "A prevalence is that of all rows, and each slice has another. Certify the slices "
                "without it: their recall and fpr do not depend on it."
            )
        scope = {
            "positive": goal.positive,
            "costs": goal.costs,
            "abstains": goal.abstain,
            "threshold": threshold,
            "prevalence": goal.prevalence,
            "designed_classes": self.has_designed_classes,
        }
        claim = replace(self.claim, scope={**self.claim.scope, **scope})
        claim = claim.after_counting(
            self.timeline, self.y, observed.clean.wrong, observed.at_worst.wrong
        )
        applies = {
            _NATURAL_SHARES: goal.prevalence is None and (goal.positive is not None or goal.costs),
            _GIVEN_SHARE: goal.prevalence is not None,
            _CHOSEN_HERE: rule,
            _SLICED: self.slices,
        }
        claim = claim.assuming(*(each for each in applies if applies[each]))
        if threshold is not None:
            claim = replace(claim, assumptions=without_answer_rule(claim.assumptions))
        slices = self.slices and self.slices.without_rare(self.conventions.fewest_in_slice)
        if slices and slices.codes.min() < 0:
            claim = claim.assuming(_RARE_SLICES.format(self.conventions.fewest_in_slice))
        limits = Limits(goal, proven=self._proven(observed, rule, threshold))
        if rule is not None:
            limits = rule.limits(limits, observed.at_worst)
        scoring = Scoring(claim, limits, observed, self.y, self.groups, self.model_name)
        card, verdicts, needed = scoring.scorecard(slices), [], None
        is_real = self._beats_guessing(observed, rule)
        for each in goal.requirements:
            limit = Tally.of(each.metric, observed.at_worst, self.groups).limit(self._delta)
            verdicts.append(
                Verdict(each, card[each.metric.name], each.metric.of_rate(limit), is_real)
            )
        if not all(each.is_met for each in verdicts):
            rows = observed.at_worst if rule is None else rule.most_promising(observed.at_worst)
            rows = replace(rows, scores=observed.at_worst.scores)
            needed = rows_needed(list(goal.requirements), rows, self.groups, self._delta)
        return Decision(
            model=model,
            goal=goal,
            certificate=scoring.headline(),
            scorecard=card,
            observed=observed,
            verdicts=verdicts,
            rows_needed=needed,
            is_chosen=rule is not None,
            plan=rule.plan if rule else None,
            beats_guessing=is_real,
        )

    def _beats_guessing(self, observed: Observed, rule: Rule | None) -> bool:
        """Without the attacker, and paying for each threshold that might have been chosen."""
        answers, y = observed.answers, self.y
        if self.goal.positive is not None:
            answers, y = self.goal.is_positive(answers), self.goal.is_positive(y)
        level = SHARE_OF_DELTA * self.claim.budget.delta / (rule.n_candidates if rule else 1)
        return beats_guessing(answers, y, self.groups, level)

    def _proven(
        self, observed: Observed, rule: Rule | None, threshold: float | None
    ) -> Mapping[Metric, float]:
        """The requirements share one δ, which is sound only if they are all met or none is."""
        by_rule = {} if rule is None or threshold is None else rule.proven_at(threshold)
        with_rule = self.goal.threshold_requirements if rule else []
        others = [each for each in self.goal.requirements if each not in with_rule]
        if len(by_rule) < len(with_rule):
            return {}
        if len(others) == 1 and not with_rule:
            tally = Tally.of(others[0].metric, observed.at_worst, self.groups)
            return {others[0].metric: tally.limit(self._delta)}
        if excess(others, observed.at_worst, self._delta, self.groups) > 0:
            return {}
        return {**by_rule, **{each.metric: each.rate for each in others}}

    def _rule(self, scorer: Estimator, plan: Plan | None) -> Rule:
        rows = ScoredRows(scorer, self.X, self.y, self.goal, self.claim.threat)
        return rule_for(rows, self._delta, plan, breaks_ties=self.conventions.breaks_ties)

    @property
    def _delta(self) -> float:
        return self.claim.budget.split(FOR_REQUIREMENTS)[0].delta
