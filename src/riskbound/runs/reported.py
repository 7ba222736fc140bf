"""--predictions and --proven: what is reported of a model, in place of what could be worked out."""

from dataclasses import replace

import numpy as np

from riskbound.certification.claim import Claim
from riskbound.certification.decisions.decision import Counted
from riskbound.certification.decisions.fitted import goal_for
from riskbound.certification.fitted import require_shared_labels, unseen_claim
from riskbound.certification.remarks import constant_answers
from riskbound.certification.reported import Reported
from riskbound.data import Data, ReadOptions
from riskbound.inputs import Estimator, Rows, take
from riskbound.quantities.goal import Goal
from riskbound.runs.request import Request
from riskbound.runs.result import Result
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.engine import predict
from riskbound.verification.queries import search_by_queries

_ROWS_CHECKED, _QUERIES = 500, 200
_NO_ANSWERS = "Without the answers, a row that is not proven counts as wrong with no attack too."
_PROVEN_IS_RIGHT = "A row is marked as proven only if the model gives it its true class."


def reported_in(rows: Data, model: Estimator, threat: ThreatModel) -> Reported | None:
    """None if all is worked out here."""
    if model is not None and rows.proven is None:
        return None
    answers = rows.predictions if model is None else predict(model, rows.X)
    return Reported.of(answers, rows.proven, rows.y, threat)


def attackable(X: Rows) -> Rows:
    """Where no features were read, one unknown column stands for them all."""
    return X if X.shape[1] else np.full((1, 1), np.nan)


def trusting_verdicts(claim: Claim, attack: Attack, rows: Data, column: str) -> Claim:
    """A claim without an attacker, extended to the attack that the verdicts are about."""
    if attack.needs_rows or not attack.is_active:
        raise ValueError(
            "--proven needs the attack that the verifier covered, in the file's units. Give it "
            "with --eps or --move."
        )
    threat = attack.on(X := attackable(rows.X))
    threat.require_classes(rows.y, np.array(rows.schema.classes, dtype=object))
    claim = replace(claim, threat=threat, warnings=(*claim.warnings, *threat.doubts(X)))
    return claim.assuming(*threat.assumptions(X), trusted_verifier(column))


def trusted_verifier(column: str) -> str:
    return (
        f"An outside verifier is right wherever {column!r} says that a row is proven: no change "
        "that this attack allows alters the model's answer to it. It judged each row on its "
        "own, with settings that were fixed beforehand. riskbound has not proven this."
    )


def certify_reported(model: Estimator, rows: Data, claim: Claim, goal: Goal, name: str) -> Result:
    reported, everyone = reported_in(rows, model, claim.threat), np.arange(len(rows.y))
    assert reported is not None
    if model is not None:
        _require_no_attack(model, rows, claim.threat, reported)
    answers = reported.answers
    remarks = (_NO_ANSWERS,) if answers is None else constant_answers(answers)
    if not goal.is_given and rows.slices is None:
        found = reported.certificate(claim, rows, name)
        return Result.counted(replace(found, remarks=remarks), model, rows, everyone)
    if model is not None:
        goal = goal_for(model, rows.y, goal)
    else:
        goal = goal.for_classes(np.unique(rows.y if answers is None else [*rows.y, *answers]))
    decision = reported.decision(Counted.of(rows, claim, goal, name), model)
    return Result.decided(decision.remarking(remarks), rows, everyone)


def certify_without_model(request: Request, reading: ReadOptions, rows: Data) -> Result:
    claim = unseen_claim(rows, ThreatModel.none(), request.confidence)
    if reading.proven:
        attack = request.attack_on(rows).filled_from(Attack(0.0))
        claim = trusting_verdicts(claim, attack, rows, reading.proven)
    if rows.predictions is None:
        claim = claim.assuming(_PROVEN_IS_RIGHT)
    else:
        require_shared_labels(np.unique(rows.predictions), rows.y)
    name = f"the model behind the {'verdicts' if rows.predictions is None else 'predictions'}"
    return certify_reported(None, rows, claim, request.goal_on(rows), name)


def _require_no_attack(
    model: Estimator, rows: Data, threat: ThreatModel, reported: Reported
) -> None:
    """A quick search shows verdicts that are about another model, or a weaker attack."""
    safe = np.flatnonzero(~reported.unsafe & threat.attacks(rows.y))
    rng = np.random.default_rng(0)
    if not len(some := np.sort(rng.permutation(safe)[:_ROWS_CHECKED])):
        return
    found = search_by_queries(model, take(rows.X, some), rows.y[some], threat, _QUERIES, rng)
    if found.fooled.any():
        raise ValueError(
            f"Row {rows.numbers[some[found.fooled.argmax()]]} is marked as proven, yet this attack "
            f"changes its answer, as it does for {found.fooled.sum():,} of the {len(some):,} such "
            "rows that were tried. Check the verifier's model, radius, norm and units."
        )
