"""Certify a model that a run or a file holds."""

from dataclasses import replace

import numpy as np

from riskbound.certification.claim import Claim
from riskbound.certification.decisions.decision import Counted
from riskbound.certification.decisions.fitted import goal_for, with_threshold
from riskbound.certification.fitted import certify_claim
from riskbound.certification.remarks import remarks_on
from riskbound.certification.splits import Sample
from riskbound.data import Data
from riskbound.inputs import Estimator
from riskbound.quantities.goal import Goal
from riskbound.runs.reported import certify_reported
from riskbound.runs.result import Result
from riskbound.verification.scores import has_scores


def certify_fitted(
    model: Estimator,
    rows: Data,
    claim: Claim,
    goal: Goal,
    name: str,
    seed: int,
    pilot: Sample | None = None,
) -> Result:
    """All rows count, but for those of a `pilot`, or those that plan the tests of thresholds."""
    if rows.proven is not None:
        return certify_reported(model, rows, claim, goal, name)
    counted = np.setdiff1d(np.arange(len(rows.y)), [] if pilot is None else pilot.index)
    if not goal.is_given and rows.slices is None:
        found = certify_claim(model, rows[counted], claim, name)
        return Result.counted(found, model, rows, counted)
    sample = Counted.of(rows, claim, goal, name)[counted]
    if goal.threshold_requirements and rows.groups is None and has_scores(model, True):
        planning = None if pilot is None else (pilot.X, pilot.y)
        decision, among = with_threshold(model, sample, seed, planning)
        counted = counted[among]
    else:
        decision = replace(sample, goal=goal_for(model, rows.y, goal)).judge(model)
        if goal.abstain and not decision.goal.abstain:
            raise ValueError("--abstain needs a model with scores, and rows without groups.")
    remarks = remarks_on(decision.model, sample.X, claim.threat, decision.certificate)
    return Result.decided(decision.remarking(remarks), rows, counted)
