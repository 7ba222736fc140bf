"""Plan the tests of thresholds for a model that was trained here, without any counted row."""

from contextlib import suppress
from functools import partial

from riskbound.certification.decisions.plan import Plan, planned
from riskbound.certification.job import Job
from riskbound.certification.selection.candidates import Candidate
from riskbound.certification.selection.criterion import Criterion
from riskbound.certification.selection.tuning import validation_folds
from riskbound.certification.splits import Sample
from riskbound.inputs import Array, Estimator, Trainable
from riskbound.parallel import run_in_threads, run_tasks
from riskbound.threat import ThreatModel
from riskbound.verification.threshold_classifier import UnknownClassError
from riskbound.verification.worst_scores import ScoredRows, WorstScores


def plan_from_training_rows(
    job: Job, candidate: Candidate, training: Sample, scorer: Estimator, threat: ThreatModel
) -> Plan:
    """Plan by out-of-fold scores or, if the rows are too few for folds, by the `scorer`'s own."""
    tasks = [partial(_out_of_fold_scores, fold) for fold in validation_folds(training)]
    shared = candidate.estimator, training.detached(), threat, job.criterion
    if job.models.is_named:
        by_fold = run_in_threads(tasks, shared, job.n_jobs, training.X.size)
    else:
        by_fold = run_tasks(tasks, shared, job.n_jobs)
    parts = [scores for scores in by_fold if scores is not None]
    if not parts:
        parts = [
            ScoredRows(scorer, training.X, training.y, job.criterion.goal, threat).for_planning()
        ]
    return planned(sum(parts[1:], parts[0]))


def _out_of_fold_scores(
    fold: Array, estimator: Trainable, sample: Sample, threat: ThreatModel, criterion: Criterion
) -> WorstScores | None:
    """Score one fold by a model of the others. None if those lack the positive class."""
    scorer = criterion.scorer(sample[~fold].fit(estimator), threat)
    unseen = sample[fold]
    with suppress(UnknownClassError):
        return ScoredRows(scorer, unseen.X, unseen.y, criterion.goal, threat).for_planning()
    return None
