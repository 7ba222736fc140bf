"""A challenger's error less a champion's, on the same rows. See docs/theory/comparison.md."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from riskbound.bounds.guessing import SHARE_OF_DELTA, beats_guessing
from riskbound.bounds.paired import betting_limit, paired_limit
from riskbound.certification.budget import Budget
from riskbound.certification.certificate import Certificate, amended, attack_of, quantity_of, within
from riskbound.certification.claim import BoundTerms, Claim
from riskbound.certification.decisions.decision import Counted
from riskbound.certification.decisions.fitted import goal_for, name_of
from riskbound.certification.decisions.verdict import Verdict
from riskbound.certification.fitted import file_assumptions, require_shared_labels
from riskbound.certification.intake import announced, for_model
from riskbound.certification.release_gate import Bar, Comparison, difference_limit
from riskbound.certification.reported import Reported
from riskbound.checks.timeline import Timeline
from riskbound.data import Data
from riskbound.data.source import listed
from riskbound.inputs import Array, Estimator, Rows, as_labels, as_rows
from riskbound.preprocessing.step import UnverifiableError
from riskbound.quantities import Population, Quantity
from riskbound.quantities.goal import Goal
from riskbound.quantities.metrics import COST, COVERAGE, DIFFERENCE
from riskbound.threat import Attack, Position, ThreatModel
from riskbound.verification.categories import (
    foreign_columns,
    require_known_categories,
    threat_to,
    unknown_categories,
)
from riskbound.verification.engine import predict
from riskbound.verification.error import attack_rows
from riskbound.verification.queries import search_by_queries
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.wrappers import unwrap

CHALLENGER, CHAMPION = "challenger", "champion"
_QUERIES, _MOST_ODD_ANSWERS = 500, 0.02
_DOUBTFUL, _SURE = 0.005, 1e-6
_UNSEEN = (
    "Neither model saw {}, in preprocessing, tuning or training, and no other challenger was "
    "tried on them."
)
_PASSES = "A row that a model passes on counts as a mistake."
_SEARCHED = (
    "The champion cannot be verified, so it was attacked by a search. What that misses counts in "
    "its favour."
)


class Failures(NamedTuple):
    """The rows that are `wrong` as they are, that an attack was `found` on, and that `may` fall."""

    wrong: Array
    found: Array
    may: Array


@dataclass(frozen=True, eq=False)
class Contender:
    """One side, with the labels as it spells them. Without a `model` it has its `answers` alone."""

    role: str
    name: str
    model: Estimator
    answers: Array
    y: Array
    assumptions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    foreign_columns: Sequence[Any] = ()

    @classmethod
    def of(cls, role: str, given: Any, X: Rows, y: Array, name: str | None = None) -> "Contender":
        """From a fitted model, or from its answers."""
        if not hasattr(given, "predict"):
            if np.ndim(given) == 0:
                raise TypeError(
                    f"The {role} must be a fitted model or its predictions; got {given!r}. Open a "
                    "file with load_model, and a run with load_run."
                )
            answers = as_labels(given, len(y), f"The {role}'s predictions")
            _require_same_spelling(role, np.unique(answers), y)
            is_odd = ~pd.Series(answers).isin(y).to_numpy()
            if role == CHAMPION and is_odd.mean() > _MOST_ODD_ANSWERS:
                raise ValueError(
                    f"{is_odd.sum():,} of the champion's answers are no row's label, such as "
                    f"{answers[is_odd].tolist()[0]!r}. Write them as the labels are written."
                )
            return cls(role, name or "its predictions", None, answers.astype(object), y)
        if X is None:
            raise ValueError(f"The {role} is a model, so it needs X.")
        answers = predict(given, X)
        _require_same_spelling(role, getattr(given, "classes_", pd.unique(answers)), y)
        found = cls(
            role,
            name or name_of(given),
            given,
            answers,
            y,
            foreign_columns=foreign_columns(given, X),
        )
        return found.noting(file_assumptions(given, X), unknown_categories(given, X))

    def __getitem__(self, rows: Array) -> "Contender":
        return replace(self, answers=self.answers[rows], y=self.y[rows])

    def checked(self, data: Data, attack: Attack, assume: Any, **use: Any) -> Data:
        """Send the rows through the checks, as this side reads and answers them."""
        own = replace(data, y=self.y, predictions=self.answers if self.model is None else None)
        return for_model(own, self.model, attack, assume=assume, role=f"the {self.role}", **use)

    def noting(self, assumptions: Any = (), warnings: Any = ()) -> "Contender":
        def about(texts: Any) -> tuple[str, ...]:
            return tuple(f"{self.role.capitalize()}: {each}" for each in texts)

        return replace(
            self,
            assumptions=self.assumptions + about(assumptions),
            warnings=self.warnings + about(warnings),
        )

    def failures(self, X: Rows, threat: ThreatModel, attacks: Array) -> tuple[Failures, bool]:
        """And whether it could be verified. `attacks` marks the rows that attack."""
        wrong = self.answers != self.y
        if not (threat.is_active and attacks.any()):
            return Failures(wrong, wrong, wrong), True
        own = (
            threat
            if attacks.all()
            else replace(threat, classes=tuple(np.unique(self.y[attacks]).tolist()))
        )
        try:
            found = attack_rows(self.model, X, self.y, own)
        except UnverifiableError:
            if self.role == CHALLENGER:
                raise
            rng = np.random.default_rng(0)
            searched = search_by_queries(
                self.model, X, self.y, own, _QUERIES, rng, is_row_by_row=True
            )
            return Failures(wrong, searched.fooled, wrong | attacks), False
        return Failures(wrong, found.fooled, ~found.proven), True


def _require_same_spelling(role: str, classes: Any, y: Array) -> None:
    """A champion that is misread looks worse than it is, and would let any challenger pass."""
    require_shared_labels(classes, y)
    own, labels = set(np.asarray(classes).tolist()) - {None}, set(y.tolist())
    if (spare := own - labels) and (lacking := labels - own):
        raise ValueError(
            f"The {role} answers {min(spare, key=str)!r}, which is no row's label, and never "
            f"{min(lacking, key=str)!r}, which is one. Write its answers as the labels are written."
        )


def compare(
    challenger: Any,
    champion: Any,
    X: Any,
    y: Any,
    *,
    attack: Attack | None = None,
    confidence_level: float = 0.95,
    groups: Any = None,
    time: Any = None,
    assume: Any = None,
    metric: str | None = None,
    positive: Any = None,
) -> Certificate:
    """Bound the challenger's error less the champion's, from rows that neither saw.

    Only the rows on which they differ carry weight, so this is far tighter than two separate
    bounds. The proof is in docs/theory/comparison.md.

    X has the shape (n_rows, n_features). The labels and predictions have the shape (n_rows,).

    Parameters
    ----------
    challenger, champion : each a fitted model, a `Run`, or an array of its predictions.
    X : the rows. It may be None if both are predictions.
    attack : None means the attack that the champion was certified under, if any, and `Attack(0)`
        none. The challenger fails unless it is proven safe, and the champion only where an attack
        is found. Only the challenger must be verifiable.
    metric, positive : what to judge by: "error", "recall", "fpr", "specificity", "balanced_error"
        or "cost". By default, what a certified champion's requirements leave open; the challenger
        must meet those too. Without any, it is the error, and no class may be proven worse.
    groups, time, assume : as for `certify`.

    Returns
    -------
    A `Certificate` on the difference of the errors. Its `passed` says whether the challenger is
    proven better, and its `remarks` start with that verdict.

    Examples
    --------
    >>> from riskbound import compare
    >>> y = [0, 1] * 100
    >>> new, old = [1, 0] * 2 + y[4:], [1, 0] * 12 + y[24:]
    >>> compare(new, old, None, y).remarks[0]
    'The challenger is proven better.'
    """
    data = Data.of(None if X is None else as_rows(X, allow_flat=True), y, groups=groups, time=time)
    given: tuple[Any, ...] = challenger, champion
    if (kept := _kept_classes((challenger, champion), groups)) is not None:
        rows = np.flatnonzero(np.isin(data.y, kept))
        data = replace(data[rows], positions=np.arange(len(rows)))
        given = tuple(e if hasattr(e, "predict") else np.asarray(e)[rows] for e in given)
    new, old = (
        Contender.of(role, each, None if X is None else data.X, data.y)
        for role, each in zip((CHALLENGER, CHAMPION), given, strict=True)
    )
    if attack is None:
        attack = _certified_attack(champion, data.X)
    attack = Attack.of(attack, None, "inf")
    bar = Bar.of(getattr(champion, "goal_", None), metric, positive, data.y)
    data = passed_by_both(
        data,
        new.checked(data, attack, assume, goal=bar.goal),
        old.checked(data, attack, assume, seen=None),
    )
    found = compared(new[data.positions], old[data.positions], data, attack, bar, confidence_level)
    top = within(found.certificate, kept, False)
    return replace(top, remarks=(found.verdict(0.0), *top.remarks), passed=found.passes(0.0))


def _certified_attack(champion: Any, X: Rows) -> Attack:
    """Give the attack of a champion's own certificate, on these columns."""
    own = getattr(champion, "certificate", None) or getattr(champion, "certificate_", None)
    if not (isinstance(own, Certificate) and quantity_of(own).attacked):
        return Attack(0.0)
    parts, attack = unwrap(champion), attack_of(own)
    order = parts.order(X)
    return on_more_columns(attack, order, X.shape[1])


def on_more_columns(attack: Attack, order: Array, width: int) -> Attack:
    """Carry an attack over to rows of this width, in which its columns stand at `order`."""
    if len(order) < width and not attack.is_by_column:
        # One radius for all would reach the further columns too.
        attack = replace(attack, moves=np.broadcast_to(attack.moves, len(order)))
    return attack.rearranged(None, order, width)


def passed_by_both(data: Data, first: Data, second: Data) -> Data:
    """Keep the rows that each side's checks kept, with all that those found."""
    is_shared = np.isin(first.positions, second.positions)
    shared = first[np.flatnonzero(is_shared)]
    multiplicity = shared.multiplicity.copy()
    multiplicity[0] += first.multiplicity[~is_shared].sum()
    return replace(
        data[shared.positions],
        multiplicity=multiplicity,
        assume=first.assume,
        dates=shared.dates,
        may_start_with_training=shared.may_start_with_training,
        findings=first.findings + second.findings,
    )


def _kept_classes(sides: tuple[Any, Any], groups: Any) -> tuple[Any, ...] | None:
    """Those that the sides' own certificates are confined to. Their groups must be named too."""
    own = [getattr(each, name, None) for each in sides for name in ("certificate", "certificate_")]
    found = [each for each in own if isinstance(each, Certificate)]
    if groups is None and any(quantity_of(e).population is Population.GROUPS for e in found):
        raise ValueError("One side was certified on groups of rows. Name these rows' with groups=.")
    if len(kept := {each.kept_classes for each in found} - {None}) > 1:
        raise ValueError("The runs kept different classes. Pass their models, and rows of those.")
    return next(iter(kept), None)


def compared(
    challenger: Contender,
    champion: Contender,
    data: Data,
    attack: Attack,
    bar: Bar,
    confidence_level: float,
    measured_on: Rows = None,
) -> Comparison:
    """Bound the difference of the two sides' errors on all of these checked rows."""
    X, y, groups, sides = data.X, challenger.y, data.group_codes, (challenger, champion)
    if champion.model is None and "poor-champion" not in data.assume:
        _require_answers_of_these_rows(champion, challenger, data)
    if champion.foreign_columns and "poor-champion" not in data.assume:
        raise ValueError(
            f"The champion knows few of the values in {listed(champion.foreign_columns)}, so it "
            "would look worse than it is. Write them as in its own data. If it gets these in "
            f"production too, pass {data.option('assume', 'poor-champion')}."
        )
    threat = _threat_to_both(sides, X, attack, measured_on)
    claim = _claim(sides, data, threat, Budget.of(confidence_level))
    (new, _), (old, is_verified) = (each.failures(X, threat, threat.attacks(y)) for each in sides)
    claim = claim.after_counting(Timeline.of(data), y, new.wrong, new.may)
    name = f"{challenger.name}, against {champion.name}"
    theorem = partial(_difference, new, old, y, groups)
    top = claim.prove(theorem, y, method="paired", model=name, groups=groups, metric=DIFFERENCE)
    top = amended(top, partial(replace, baseline=1.0))
    reverse = _difference(old, new, y, groups, quantity_of(top), claim.budget)
    worse_classes = {}
    for label in [] if bar.has_goal else (labels := np.unique(y).tolist()):
        of_class = replace(quantity_of(top), population=Population.CLASS, label=label)
        budget = claim.budget.shared(len(labels))
        worse_classes[label] = -_difference(old, new, y, groups, of_class, budget).bound

    strata, delta = bar.strata(champion.y), claim.budget.delta
    ours, theirs = (
        _losses(side, failures, bar, champion.y, threat.is_active)
        for side, failures in ((challenger, new), (champion, old))
    )
    at_worst, at_best = ours.may - theirs.found, theirs.may - ours.found
    return Comparison(
        certificate=replace(top, remarks=() if is_verified else (_SEARCHED,)),
        least=-reverse.bound,
        metric=bar.metric,
        observed=sum(weight * at_worst[rows].mean() for rows, weight in strata if rows.any()),
        most=1.0 if top.violations else difference_limit(at_worst, strata, groups, delta),
        least_on_metric=-difference_limit(at_best, strata, groups, delta),
        verdicts=_verdicts(challenger, champion, data, claim, bar.goal),
        worse_classes=worse_classes,
        beats_guessing=beats_guessing(challenger.answers, y, groups, SHARE_OF_DELTA * delta),
    )


def _require_answers_of_these_rows(champion: Contender, challenger: Contender, data: Data) -> None:
    """Refuse a column that seems shuffled or inverted, since anything would pass against it."""
    is_constant, groups = len(pd.unique(champion.answers)) == 1, data.group_codes
    if is_constant or beats_guessing(champion.answers, champion.y, groups, _DOUBTFUL):
        return
    # With so few rows that no model could show itself, a poor one is no sign.
    if beats_guessing(challenger.answers, challenger.y, groups, _SURE):
        raise ValueError(
            f"The champion's answers are right on {np.mean(champion.answers == champion.y):.0%} of "
            "the rows, and no better than guessing. Check that they stand in the rows' order, with "
            "the classes the right way round. If it is that poor, pass "
            f"{data.option('assume', 'poor-champion')}."
        )


def _losses(side: Contender, failures: Failures, bar: Bar, y: Array, is_attacked: bool) -> Failures:
    """Turn a side's failures into each row's loss under the metric. `y` is spelt as the goal is."""
    if bar.metric.is_of_class and len(np.unique(y)) > 2:
        # Among the other classes, only an answer of the positive one is a mistake here.
        is_positive = bar.goal.is_positive(y)
        is_flagged = np.isin(side.answers, side.y[is_positive][:1])
        failures = Failures(
            np.where(is_positive, failures.wrong, is_flagged),
            np.where(is_positive, failures.found, is_flagged),
            np.where(is_positive, failures.may, is_flagged | (failures.may & is_attacked)),
        )
    prices = bar.goal.prices(y) if bar.metric.name == COST.name else 1.0
    return Failures(*(prices * each for each in failures))


def _verdicts(
    challenger: Contender, champion: Contender, data: Data, claim: Claim, goal: Goal
) -> list[Verdict]:
    """Test the champion's requirements on the challenger's own answers."""
    own = challenger.model is not None and ThresholdClassifier.within(challenger.model)
    abstains = bool(own and own.positive is None)
    required = tuple(each for each in goal.requirements if abstains or each.metric != COVERAGE)
    if not required:
        return []
    spelt = dict(zip(champion.y.tolist(), challenger.y.tolist(), strict=True))
    goal = replace(
        goal,
        positive=spelt.get(goal.positive, goal.positive),
        costs=goal.costs and tuple((spelt.get(label, label), cost) for label, cost in goal.costs),
        requirements=required,
        metrics=tuple(each.metric for each in required),
        abstain=abstains,
    )
    rows = Counted.of(replace(data, y=challenger.y), claim, goal, challenger.name)
    rows = replace(rows, timeline=None)
    if challenger.model is None:
        reported = Reported.of(challenger.answers, None, challenger.y, claim.threat)
        return reported.decision(rows, None).verdicts
    model = challenger.model
    return replace(rows, goal=goal_for(model, challenger.y, goal)).judge(model).verdicts


def _difference(
    first: Failures,
    second: Failures,
    y: Array,
    groups: Array | None,
    quantity: Quantity,
    budget: Budget,
) -> BoundTerms:
    rows = quantity.rows(y)
    own, other = (
        quantity.values(first.wrong, first.may)[rows],
        quantity.values(second.wrong, second.found)[rows],
    )
    table = pd.DataFrame({"challenger": own, "champion": other}, dtype=float)
    counts = {
        "challenger_only": int(np.sum(own & ~other)),
        "champion_only": int(np.sum(other & ~own)),
    }
    if groups is None:
        limit = paired_limit(
            counts["challenger_only"], counts["champion_only"], len(own), budget.delta
        )
    else:
        table = table.groupby(groups[rows]).mean()
        limit = betting_limit(np.asarray(table["challenger"] - table["champion"]), budget.delta)
    errors = table.mean().add_suffix("_error")
    found = BoundTerms.of_bound(
        limit, errors.iloc[0] - errors.iloc[1], len(table), **counts, **errors
    )
    return replace(found, least=-1.0)


def _threat_to_both(
    sides: tuple[Contender, Contender], X: Rows, attack: Attack, measured_on: Rows
) -> ThreatModel:
    """A radius moves no column that either of them reads as categories."""
    if not attack.is_active:
        return ThreatModel.none()
    if lacking := [each.role for each in sides if each.model is None]:
        raise ValueError(
            f"An attack needs the {lacking[0]}'s model, and not its predictions alone. To compare "
            "without the attacker, pass --eps 0, or attack=Attack(0) in Python."
        )
    with suppress(UnverifiableError):
        spared = threat_to(sides[1].model, X, sides[0].y, attack, measured_on)[1]
        attack = attack.also_fixing(map(Position, spared.tolist()))
    return threat_to(sides[0].model, X, sides[0].y, attack, measured_on)[0]


def _claim(
    sides: tuple[Contender, Contender], data: Data, threat: ThreatModel, budget: Budget
) -> Claim:
    X, is_grouped = data.X, data.groups is not None
    doubts = [text for each in sides for text in each.warnings]
    assumptions = [_UNSEEN.format("any row of these groups" if is_grouped else "these rows")]
    assumptions += [text for each in sides for text in each.assumptions]
    if any(pd.isna(each.answers).any() for each in sides):
        assumptions.append(_PASSES)
    if X.size:
        require_known_categories(threat, X, sides[0].model)
        threat.require_fitting_range(X)
        doubts += threat.doubts(X)
        assumptions += threat.assumptions(X)
    population = Population.GROUPS if is_grouped else Population.ROWS
    claim = Claim(threat, budget, population, tuple(assumptions), announced(doubts, 4))
    return claim.noting(data.findings)
