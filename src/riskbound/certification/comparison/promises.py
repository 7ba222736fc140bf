"""Hold a challenger to what the champion's intervals or sets were certified for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskbound.certification.comparison.pairing import Pairing, on_more_columns, require_slices_for
from riskbound.certification.comparison.release_gate import Promises
from riskbound.certification.decisions.coverage_evaluation import CoverageEvaluation
from riskbound.certification.decisions.verdict import Verdict
from riskbound.certification.scope import in_percent
from riskbound.inputs import Array
from riskbound.options import option
from riskbound.predictors.fitted import FittedModel
from riskbound.predictors.predictor import Predictor
from riskbound.predictors.reported_numbers import ReportedNumbers
from riskbound.quantities.goal import Goal
from riskbound.quantities.metrics import ERROR, HALF_WIDTH, MAX_FALL, MAX_RISE
from riskbound.quantities.requirement import Requirement
from riskbound.quantities.tally import Tally
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.interval_regressor import IntervalRegressor
from riskbound.wrappers import unwrap


def promises_kept(pairing: Pairing, goal: Goal) -> Promises:
    """Test the challenger on the level and the requirements of the champion's `goal`."""
    if goal.level is None:
        return Promises()
    required = goal.requirements
    if not pairing.claim.threat.is_active:
        required = tuple(each for each in required if each.metric not in (MAX_RISE, MAX_FALL))
    require_slices_for(required, pairing.data)
    if lack := _lack_of_intervals(pairing, required, goal):
        return Promises(shortfall=lack)
    promises = Promises()
    certificate = pairing.challenger.certificate
    if certificate is not None and certificate.scope.level is not None:
        # Small sets and narrow intervals count for something only if they cover enough.
        is_needed = goal.sets is not None or any(each.metric == HALF_WIDTH for each in required)
        promises = _on_coverage(pairing, goal, is_needed)
    return promises._replace(verdicts=_verdicts(pairing, replace(goal, requirements=required)))


def _lack_of_intervals(pairing: Pairing, required: Sequence[Requirement], goal: Goal) -> str | None:
    """Say so if a requirement is about intervals of a kind that the challenger does not give."""
    own = pairing.challenger.certificate
    for requirement in required:
        start = f"The champion requires '{requirement}', and"
        metric = requirement.metric.between_slices or requirement.metric
        if metric in (ERROR, HALF_WIDTH) and (own is None or own.scope.level is None):
            return (
                f"{start} it has no intervals. Certify it with {option('interval', goal.level)} on "
                "other rows, and compare that run."
            )
        if metric == HALF_WIDTH and own is not None and own.half_width is None:
            return (
                f"{start} its widths vary from row to row. Certify it with "
                f"{option('require', str(requirement))} on other rows, and compare that run."
            )
    return None


def _on_coverage(pairing: Pairing, goal: Goal, is_needed: bool) -> Promises:
    """Test that the challenger's own intervals or sets reach the champion's level.

    They fail if these rows disprove that or, where it `is_needed`, if nothing proves it.
    """
    assert goal.level is not None
    data = pairing.challenger.as_it_reads(pairing.data)
    plain = Goal(interval=goal.interval, sets=goal.sets, two_sided=True)
    observed = _predictor(pairing).observe(data, plain, pairing.claim.threat)
    groups = data.group_codes
    populations = {"rows": np.ones(len(data), dtype=bool)}
    if goal.each_class:
        populations = {f"rows of class {each}": data.y == each for each in np.unique(data.y)}
    delta = pairing.claim.budget.delta
    answers = "intervals" if goal.sets is None else "sets"
    attacked = " under the attack" if pairing.claim.threat.is_active else ""
    level = f"the champion's {in_percent(goal.level)}"

    def tally(rows: Array, is_upper: bool) -> Tally:
        outcomes = observed.seen_by(attacked=True, is_upper=is_upper)[rows]
        return Tally.of(ERROR, outcomes, None if groups is None else groups[rows])

    for name, rows in populations.items():
        missed = tally(rows, is_upper=False)
        if missed.limit(delta / len(populations), is_upper=False) > goal.miss_rate:
            return Promises(
                shortfall=f"Its {answers} hold {1 - missed.rate:.1%} of these {name}{attacked}, "
                f"which is proven to be less than {level}."
            )
    if not is_needed:
        return Promises()
    # A class that no row has is not tested, so only a certificate can speak for each class.
    limit = tally(np.ones(len(data), dtype=bool), is_upper=True).limit(delta)
    if limit <= goal.miss_rate and not goal.each_class:
        return Promises()
    if _is_certified_for(pairing, goal):
        trust = (
            f"That the challenger's {answers} reach {level}{attacked} rests on its own "
            "certificate, which these rows do not disprove."
        )
        return Promises(remarks=(trust,))
    each = " in each class" if goal.each_class else ""
    return Promises(
        shortfall=f"Neither these rows nor its own certificate prove that its {answers} reach "
        f"{level}{each}{attacked}. Certify it for that, with no less confidence, on other rows."
    )


def _is_certified_for(pairing: Pairing, goal: Goal) -> bool:
    """Tell whether the challenger's own certificate proves the level, against this threat."""
    model = pairing.challenger.model
    own = pairing.challenger.certificate
    assert own is not None
    assert model is not None
    is_as_sure = own.confidence_level >= pairing.claim.budget.confidence_level
    if own.bound > goal.miss_rate or not is_as_sure or (goal.each_class and not own.each_class):
        return False
    threat = pairing.claim.threat
    if not (threat.is_active and own.bounded.attacked):
        return not threat.is_active
    X = pairing.data.X
    attack = on_more_columns(Attack.from_threat(own.threat), unwrap(model).order(X), X.shape[1])
    return _includes(attack.on(X), threat)


def _includes(wider: ThreatModel, threat: ThreatModel) -> bool:
    """Tell whether the first threat is the second, or differs from it by larger moves alone."""
    is_alike = (
        wider.q == threat.q
        and wider.classes in (None, threat.classes)
        and wider.discrete == threat.discrete
        and dict(wider.domains) == dict(threat.domains)
    )
    is_larger = (
        np.all(wider.radii >= threat.radii)
        and np.all(wider.radii * wider.shares >= threat.radii * threat.shares)
        and np.all(wider.low <= threat.low)
        and np.all(wider.high >= threat.high)
    )
    return bool(is_alike and is_larger)


def _verdicts(pairing: Pairing, goal: Goal) -> Sequence[Verdict]:
    """Test the champion's requirements on the challenger's intervals or sets as they are."""
    if not goal.requirements:
        return ()
    metrics = tuple(requirement.metric for requirement in goal.requirements)
    goal = replace(goal, metrics=metrics, two_sided=False, each_class=False)
    data = pairing.challenger.as_it_reads(pairing.data)
    if not any(each.needs_slices for each in goal.requirements):
        data = replace(data, slices=None)
    evaluation = CoverageEvaluation(
        data, pairing.claim, goal, tests_drift=False, segments=(), is_widened=False
    )
    return evaluation.decide(_predictor(pairing)).verdicts


def _predictor(pairing: Pairing) -> Predictor:
    """Give the challenger as a predictor. A regressor without intervals gets some of no width."""
    side = pairing.challenger
    if side.model is None:
        return ReportedNumbers(0.0, side.name)
    if pairing.data.is_regression and IntervalRegressor.within(side.model) is None:
        return FittedModel(IntervalRegressor(side.model), side.name)
    return FittedModel(side.model, side.name)
