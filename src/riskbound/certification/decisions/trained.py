"""The hold-out method for a goal: train for it, then decide on the rows that are held out."""

from contextlib import suppress
from functools import partial

from riskbound.certification.decisions.decision import Counted
from riskbound.certification.decisions.plan import Plan, planned
from riskbound.certification.decisions.rules import needs_plan
from riskbound.certification.job import Job, MethodResult
from riskbound.certification.methods.holdout import Prepared, prepare
from riskbound.certification.selection.criterion import Criterion
from riskbound.certification.selection.tuning import validation_folds
from riskbound.certification.splits import Sample
from riskbound.inputs import Array, Estimator
from riskbound.parallel import run_in_threads, run_tasks
from riskbound.threat import ThreatModel
from riskbound.verification.threshold_classifier import UnknownClassError
from riskbound.verification.worst_scores import ScoredRows, WorstScores


def run_for_goal(job: Job) -> MethodResult:
    found, criterion = prepare(job), job.criterion
    counted, threat = found.held_out, found.claim.threat
    rows = Counted.of(job.data[counted.index], found.claim, criterion.goal, str(found.candidate))
    if criterion.has_threshold:
        scorer = criterion.scorer(found.model, threat)
        plan = _plan(job, found, scorer) if needs_plan(criterion.goal) else None
        decision = rows.choose(found.model, scorer, plan)
    else:
        decision = rows.judge(found.model)
    model, top = decision.model, decision.certificate
    return MethodResult(model, found.candidate, top, found.training, counted, decision)


def _plan(job: Job, found: Prepared, scorer: Estimator) -> Plan:
    """From the training rows' out-of-fold scores or, if they are too few for folds, their own."""
    training, threat = found.training, found.claim.threat
    tasks = [partial(_out_of_fold, fold) for fold in validation_folds(training)]
    shared = found.candidate.estimator, training.detached(), threat, job.criterion
    if job.models.is_named:
        scored = run_in_threads(tasks, shared, job.n_jobs, training.X.size)
    else:
        scored = run_tasks(tasks, shared, job.n_jobs)
    parts = [each for each in scored if each is not None]
    if not parts:
        parts = [ScoredRows(scorer, training.X, training.y, job.criterion.goal, threat).roughly()]
    return planned(sum(parts[1:], parts[0]))


def _out_of_fold(
    fold: Array, estimator: Estimator, sample: Sample, threat: ThreatModel, criterion: Criterion
) -> WorstScores | None:
    scorer, unseen = criterion.scorer(sample[~fold].fit(estimator), threat), sample[fold]
    with suppress(UnknownClassError):
        return ScoredRows(scorer, unseen.X, unseen.y, criterion.goal, threat).roughly()
    return None
