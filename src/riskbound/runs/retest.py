"""Set an earlier run's bounds beside what its model does on new rows."""

from dataclasses import replace

import numpy as np

from riskbound.bounds.binomial import binomial_limit, hoeffding_limit
from riskbound.certification.certificate import Certificate, title_of, with_companions
from riskbound.certification.decisions.certified_slices import rows_by_slice, slice_columns
from riskbound.certification.decisions.decision import Decision
from riskbound.certification.decisions.moves import Moves, as_share
from riskbound.certification.proof import Proof
from riskbound.data import Data
from riskbound.data.source import folded
from riskbound.predictors.reported import attackable, predictor_for
from riskbound.quantities import Population
from riskbound.quantities.metrics import (
    AUC,
    BALANCED_ERROR,
    BRIER,
    ERROR,
    HALF_WIDTH,
    MAE,
    REGRESSION_METRICS,
    WITHIN_TOLERANCE,
)
from riskbound.quantities.tally import Tally, from_below
from riskbound.records.sections import EarlierRun, Retest
from riskbound.runs.stored import StoredRun
from riskbound.serialization import as_json_value
from riskbound.threat import Attack
from riskbound.verification.engine import predict

# Two certificates bound the same number if they agree in these.
_SUBJECT = (
    "quantity", "label", "side", "positive", "costs", "slice", "threshold", "abstains", "eps",
    "attack_norm", "moves", "attacker", "kept_classes", "feature_range", "prevalence", "domains",
    "offsets", "tolerance", "cap", "interval",
)  # fmt: skip


def retested(earlier: StoredRun, proof: Proof) -> EarlierRun:
    """Test each of an earlier run's bounds that the new rows also give a certificate for."""
    stored = _by_subject(earlier.record.decision)
    new = _by_subject(proof.decision)
    pairs = [(stored[subject], new[subject]) for subject in stored if subject in new]
    # A bound without the attacker would only repeat the one with.
    repeated = {title_of(before.clean) for before, _ in pairs if before.clean is not before}
    pairs = [(before, now) for before, now in pairs if title_of(before) not in repeated]
    delta = (1 - proof.certificate.confidence_level) / max(1, len(pairs))
    retests = [
        Retest(
            stored=before,
            bound=now.bound,
            empirical=now.empirical,
            is_exceeded=_moves_further(before, proof, delta)
            if before.bounded.metric.amounts
            else _is_exceeded(before, now, delta),
        )
        for before, now in pairs
    ]
    headlines = earlier.certificate, proof.certificate
    if has_slices_of(earlier, proof.data) and len(set(map(_subject_of, headlines))) == 1:
        retests += _exceeded_in_slices(earlier.record.decision, proof)
    X = proof.data.X
    return EarlierRun(
        statement=earlier.certificate.statement,
        bound=earlier.certificate.bound,
        bounds=retests,
        changes=earlier.profile.notes(X, predict(earlier.required_model(), X)),
    )


def has_slices_of(earlier: StoredRun, data: Data) -> bool:
    """Tell whether new rows come with every column that an earlier run was sliced by."""
    certified = {folded(each.name) for each in slice_columns(earlier.record.decision.metric_bounds)}
    present = set() if data.slices is None else set(map(folded, data.slices.columns))
    return bool(certified) and certified <= present


def _exceeded_in_slices(earlier: Decision, proof: Proof) -> list[Retest]:
    """List the guarantees on slices and their gaps that the new rows exceed beyond chance.

    The slices are the earlier run's own, since new rows would be cut into other bins.
    """
    assert earlier.goal is not None
    data = proof.data[proof.counted_rows]
    guarantees = [
        each
        for each in earlier.metric_bounds
        if each.by is not None
        and each.side == each.bounded.metric.side
        and each.metric != BRIER.name
        and each.bounded.metric.amounts is None
    ]
    of_slices = [each for each in guarantees if each.slice is not None]
    threat = Attack.from_threat(proof.certificate.threat).on(attackable(data.X))
    goal = replace(earlier.goal, two_sided=False)
    if data.proven is not None:
        goal = replace(goal, metrics=tuple(each for each in goal.metrics if each != AUC))
    outcomes = (
        predictor_for(proof.model, data, proof.certificate.model)
        .observe(data, goal, threat)
        .at_worst
    )
    masks = rows_by_slice(of_slices, data.slices)
    groups = data.group_codes
    delta = (1 - proof.certificate.confidence_level) / max(1, len(of_slices))
    exceeded = []
    for before in of_slices:
        metric = before.bounded.metric
        rows = masks[before.by, before.slice]
        if metric not in goal.metrics or not rows.any():
            continue
        tally = Tally.of(metric, outcomes[rows], None if groups is None else groups[rows])
        if tally.limit(delta, is_upper=False) > metric.to_rate(before.bound):
            bound = float(metric.of_rate(tally.limit(delta)))
            observed = float(metric.of_rate(tally.rate))
            exceeded.append(
                Retest(stored=before, bound=bound, empirical=observed, is_exceeded=True)
            )

    gaps = {(each.metric, each.sliced_by): each.clean for each in guarantees if each.slice is None}
    for now in proof.decision.proven_gaps:
        stored = gaps.get((now.metric, now.sliced_by))
        if stored is not None and now.bound > stored.bound:
            bound = proof.decision.scorecard[now.metric, None, now.by].clean.bound
            exceeded.append(
                Retest(stored=stored, bound=bound, empirical=now.empirical, is_exceeded=True)
            )
    return exceeded


def _by_subject(decision: Decision) -> dict[str, Certificate]:
    """Key the guarantees on all rows, and on each class, by the number that they bound."""
    guarantees: dict[str, Certificate] = {}
    for certificate in with_companions(decision.certificate, *decision.metric_bounds):
        metric = certificate.bounded.metric
        # A half-width is part of the model, and is tested by the share that it misses.
        is_testable = metric != HALF_WIDTH and np.isfinite(certificate.bound)
        if is_testable and certificate.by is None and certificate.side == metric.side:
            guarantees.setdefault(_subject_of(certificate), certificate)
    return guarantees


def _subject_of(certificate: Certificate) -> str:
    """Identify the number that a certificate bounds."""
    ignored = []
    if certificate.bounded.metric == ERROR:
        # The error is the same whichever class is positive, and at any costs.
        ignored += ["positive", "costs"]
    if certificate.bounded.metric != WITHIN_TOLERANCE:
        ignored.append("tolerance")
    if certificate.metric != MAE.name:
        ignored.append("cap")
    if certificate.metric in REGRESSION_METRICS:
        ignored.append("offsets")
    if certificate.bounded.metric.amounts is None:
        ignored.append("interval")
    if not certificate.bounded.attacked:
        ignored.append("attack_norm")
    subject = [getattr(certificate, name) for name in _SUBJECT if name not in ignored]
    return repr(as_json_value(subject))


def _moves_further(before: Certificate, proof: Proof, delta: float) -> bool:
    """Tell whether attacks move more predictions beyond a stored bound than chance explains."""
    assert proof.model is not None
    data = proof.data[proof.counted_rows]
    share, limit = as_share(before)
    moves = Moves.of(proof.model, data.X, Attack.from_threat(before.threat).on(data.X))
    found = moves.beyond(limit, np.ones(len(data), dtype=bool)).under_found_attacks
    return Tally.of(ERROR, found, data.group_codes).limit(delta, is_upper=False) > share.bound


def _is_exceeded(before: Certificate, now: Certificate, delta: float) -> bool:
    """Tell whether the new rows are worse than the stored bound by more than chance explains."""
    metric = now.bounded.metric
    if now.prevalence is not None and metric.depends_on_shares and now.label is None:
        # It is a mix of two rates, and those are compared themselves.
        return False
    if not now.n or metric == BALANCED_ERROR:
        # The balanced error's n is that of both classes, which overstates how well it is known.
        return False
    is_count = metric.limit is binomial_limit and now.bounded.population is not Population.GROUPS
    # A group of which the metric counts only some rows weighs less than 1.
    n = now.parameters.get("weight", now.n)
    n_bad = metric.to_rate(now.empirical) * n
    lower_limit = from_below(binomial_limit if is_count else hoeffding_limit)
    return bool(lower_limit(n_bad, n - n_bad, delta) > metric.to_rate(before.bound))
