"""Bound a challenger's error less a champion's, and judge the challenger by it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from riskbound.bounds.guessing import SHARE_OF_DELTA, beats_guessing
from riskbound.bounds.paired import betting_limit, paired_limit
from riskbound.certification.budget import Budget
from riskbound.certification.certificate import amended
from riskbound.certification.claim import BoundTerms, Claim
from riskbound.certification.comparison.contender import Contender, Failures
from riskbound.certification.comparison.pairing import DOUBTFUL, SURE, Pairing, require_slices_for
from riskbound.certification.comparison.release_gate import Bar, Comparison, difference_limit
from riskbound.certification.decisions.evaluation import Evaluation
from riskbound.certification.decisions.verdict import Verdict
from riskbound.checks.timeline import Timeline
from riskbound.data import Data
from riskbound.inputs import Array
from riskbound.options import option
from riskbound.predictors.reported import predictor_for
from riskbound.quantities import Population, Quantity
from riskbound.quantities.goal import Goal
from riskbound.quantities.metrics import COST, COVERAGE, DIFFERENCE
from riskbound.verification.threshold_classifier import ThresholdClassifier

_BEST_CLASSES = "This compares each model's one best class, and says nothing of their sets."
_SEARCHED = (
    "The champion cannot be verified, so it was attacked by a search. What that misses counts in "
    "its favour."
)


def compared_classifiers(pairing: Pairing, bar: Bar) -> Comparison:
    """Compare the classes that two sides predict."""
    challenger = pairing.challenger
    champion = pairing.champion
    data = pairing.data
    if "poor-champion" not in data.assume:
        _require_champion_read_rightly(champion, challenger, data)

    y = challenger.y
    groups = data.group_codes
    claim = pairing.claim
    threat = claim.threat
    new = challenger.failures(data.X, threat, threat.attacks(y))
    old = champion.failures(data.X, threat, threat.attacks(y))
    claim = claim.after_counting(Timeline.of(data), y, new.wrong, new.may)
    certificate = claim.prove(
        partial(_difference_of_errors, new, old, y, groups),
        y,
        method="paired",
        model=pairing.name,
        groups=groups,
        metric=DIFFERENCE,
    )
    certificate = amended(certificate, partial(replace, baseline=1.0))

    champions_excess = partial(_difference_of_errors, old, new, y, groups)
    worse_classes = {}
    if not bar.has_goal:
        labels = np.unique(y).tolist()
        for label in labels:
            of_class = replace(certificate.bounded, population=Population.CLASS, label=label)
            budget = claim.budget.shared(len(labels))
            worse_classes[label] = -champions_excess(of_class, budget).bound

    strata = bar.strata(champion.y)
    delta = claim.budget.delta
    new_losses = _losses(challenger, new, bar, champion.y, threat.is_active)
    old_losses = _losses(champion, old, bar, champion.y, threat.is_active)
    at_worst = new_losses.may - old_losses.found
    champion_at_worst = old_losses.may - new_losses.found
    remarks = [] if old.is_verified else [_SEARCHED]
    if challenger.has_sets or champion.has_sets:
        remarks.append(_BEST_CLASSES)
    return Comparison(
        certificate=replace(certificate, remarks=tuple(remarks)),
        least=-champions_excess(certificate.bounded, claim.budget).bound,
        metric=bar.metric,
        observed=sum(weight * at_worst[rows].mean() for rows, weight in strata if rows.any()),
        most=1.0 if certificate.violations else difference_limit(at_worst, strata, groups, delta),
        least_on_metric=-difference_limit(champion_at_worst, strata, groups, delta),
        verdicts=_verdicts(challenger, champion, data, claim, bar.goal),
        worse_classes=worse_classes,
        beats_guessing=beats_guessing(challenger.predictions, y, groups, SHARE_OF_DELTA * delta),
    )


def _require_champion_read_rightly(champion: Contender, challenger: Contender, data: Data) -> None:
    """Refuse a champion that seems shuffled or inverted: anything would pass it."""
    overrule = option("assume", "poor-champion")
    if champion.model is not None or len(pd.unique(champion.predictions)) == 1:
        return
    groups = data.group_codes
    if beats_guessing(champion.predictions, champion.y, groups, DOUBTFUL):
        return
    # With so few rows that no model could show itself, a poor one is no sign.
    if beats_guessing(challenger.predictions, challenger.y, groups, SURE):
        raise ValueError(
            f"The champion's answers are right on {np.mean(champion.predictions == champion.y):.0%}"
            " of the rows, and no better than guessing. Check that they stand in the rows' order, "
            f"with the classes the right way round. If it is that poor, pass {overrule}."
        )


def _difference_of_errors(
    first: Failures,
    second: Failures,
    y: Array,
    groups: Array | None,
    quantity: Quantity,
    budget: Budget,
) -> BoundTerms:
    """Bound the first side's error, at worst, less the second's under the attacks found."""
    rows = quantity.rows(y)
    first_fails = quantity.values(first.wrong, first.may)[rows]
    second_fails = quantity.values(second.wrong, second.found)[rows]
    table = pd.DataFrame({"challenger": first_fails, "champion": second_fails}, dtype=float)
    n_first_only = int(np.sum(first_fails & ~second_fails))
    n_second_only = int(np.sum(second_fails & ~first_fails))
    if groups is None:
        limit = paired_limit(n_first_only, n_second_only, len(table), budget.delta)
    else:
        table = table.groupby(groups[rows]).mean()
        limit = betting_limit(np.asarray(table["challenger"] - table["champion"]), budget.delta)
    errors = table.mean()
    terms = BoundTerms.of_bound(
        limit,
        errors["challenger"] - errors["champion"],
        len(table),
        challenger_only=n_first_only,
        champion_only=n_second_only,
        challenger_error=errors["challenger"],
        champion_error=errors["champion"],
    )
    return replace(terms, least=-1.0)


def _losses(side: Contender, failures: Failures, bar: Bar, y: Array, is_attacked: bool) -> Failures:
    """Turn a side's failures into each row's loss under the metric. `y` is spelt as the goal is."""
    wrong, found, may, _ = failures
    if bar.metric.is_of_class and len(np.unique(y)) > 2:
        # Among the other classes, only a prediction of the positive one is a mistake here.
        is_positive = bar.goal.is_positive(y)
        is_flagged = np.isin(side.predictions, side.y[is_positive][:1])
        wrong = np.where(is_positive, wrong, is_flagged)
        found = np.where(is_positive, found, is_flagged)
        may = np.where(is_positive, may, is_flagged | (may & is_attacked))
    prices = bar.goal.prices(y) if bar.metric.name == COST.name else 1.0
    return Failures(prices * wrong, prices * found, prices * may)


def _verdicts(
    challenger: Contender, champion: Contender, data: Data, claim: Claim, goal: Goal
) -> Sequence[Verdict]:
    """Test the champion's requirements on the challenger's own predictions."""
    model = challenger.model
    thresholded = None if model is None else ThresholdClassifier.within(model)
    abstains = thresholded is not None and thresholded.positive is None
    required = tuple(each for each in goal.requirements if abstains or each.metric != COVERAGE)
    if not required:
        return ()
    require_slices_for(required, data)
    spelling = dict(zip(champion.y.tolist(), challenger.y.tolist(), strict=True))
    goal = replace(
        goal.relabelled(spelling),
        requirements=required,
        metrics=tuple(requirement.metric for requirement in required),
        abstain=abstains,
    )
    data = challenger.as_it_reads(data)
    if not any(each.needs_slices for each in required):
        data = replace(data, slices=None)
    predictor = predictor_for(model, data, challenger.name)
    if model is not None:
        goal = predictor.goal_as_it_is(goal, data)
    return Evaluation(data, claim, goal, tests_drift=False, segments=()).decide(predictor).verdicts
