"""What a certified model does on a separate table of test rows."""

from dataclasses import replace

from riskbound.certification.proof import Proof
from riskbound.checks.seen_before import training_overlap
from riskbound.data import Data
from riskbound.predictors.fitted import FittedModel
from riskbound.quantities.goal import Goal
from riskbound.quantities.metrics import BRIER, ERROR
from riskbound.records.sections import Estimates
from riskbound.stages import announced
from riskbound.threat import Attack
from riskbound.verification.categories import unknown_categories


def estimates_on(test: Data, proof: Proof) -> Estimates:
    """Measure the certified model's metrics on test rows, under the certified attack."""
    model = proof.model
    assert model is not None
    goal = proof.decision.goal or Goal()
    # The test rows are not sliced, and their probabilities are not read.
    metrics = [each for each in goal.metrics if each.between_slices is None and each != BRIER]
    metrics = [each for each in metrics if each.amounts is None]
    goal = replace(goal, metrics=tuple(metrics), two_sided=False)
    threat = Attack.from_threat(proof.certificate.threat).on(test.X)
    observed = FittedModel.of(model).observe(test, goal, threat)
    at_worst = observed.at_worst.weighted_counts

    doubts = list(unknown_categories(model, test.X))
    if n_seen := training_overlap(model, test.X):
        doubts.append(
            f"The model was trained on {n_seen:,} of the test rows, so their error is too low."
        )
    return Estimates(
        error=float(ERROR.rate(observed.clean.weighted_counts)),
        robust_error=float(ERROR.rate(at_worst)),
        metrics={each.name: float(each.of_rate(each.rate(at_worst))) for each in goal.metrics},
        n_rows=len(test),
        n_left_out=test.n_unlabelled + test.n_other_classes,
        notes=[*test.notes, *announced(doubts)],
    )
