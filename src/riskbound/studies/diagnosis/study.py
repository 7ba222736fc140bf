"""The stages of a diagnosis: fit every setting, score it out of bag, and test what was chosen."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from riskbound.inputs import Array, Estimator, Rows, take
from riskbound.parallel import Progress, preferring_threads, run_tasks
from riskbound.parallel.cells import using_store
from riskbound.resampling.error_bars import group_means
from riskbound.resampling.members import out_of_bag
from riskbound.studies.diagnosis.answers import (
    Answers,
    WorstCase,
    attacked_answers,
    clean_answers,
    worst_case,
)
from riskbound.studies.diagnosis.learners import Learner
from riskbound.studies.diagnosis.rows import Part
from riskbound.threat import ThreatModel

_RESAMPLES_PER_TASK = 2
_ROWS_PER_TASK = 1250
_MOST_THREADS = 4

Members = Sequence[Estimator]


class Study:
    """The models of every setting, trained on resamples of the training rows.

    The resamples are the bootstrap samples. Without an attack, the folds of a cross-validation
    follow, and last all the training rows.

    Attributes
    ----------
    table : each setting's out-of-bag terms.
    validation : each setting's summed loss in the cross-validation.
    """

    def __init__(
        self,
        learner: Learner,
        threat: ThreatModel,
        n_rounds: int,
        rng: np.random.Generator,
        n_jobs: int | None,
        progress: Progress | None,
    ) -> None:
        self.learner = learner
        self.threat = threat
        self.n_rounds = n_rounds
        self._n_jobs = n_jobs
        self._progress = progress
        training = learner.training
        resamples = training.bags(n_rounds, rng)
        if not threat.is_active:
            resamples += [*training.folds(), np.arange(len(training))]
        unseen = out_of_bag(resamples, len(training))
        self._is_scored = unseen[:n_rounds].any(axis=0)
        if not self._is_scored.any():
            raise ValueError("Every bootstrap sample holds every training row. Use more rounds.")
        self._members = self._fitted(resamples, rng.integers(2**31, size=len(resamples)).tolist())

        tasks = [partial(_scores, members) for members in self._members]
        run = self._run if threat.is_active else self._run_unstored
        terms, validation = zip(*run(tasks, learner, threat, unseen, n_rounds), strict=True)
        self._biases = np.stack([per_row["bias"] for per_row in terms])
        self.validation = np.array(validation)
        self.table = pd.DataFrame(map(self._table_row, learner.settings, terms))

    def _fitted(self, resamples: list[Array], seeds: list[int]) -> list[Members]:
        """Fit every setting on every resample, and list the members by setting."""
        size = _RESAMPLES_PER_TASK
        tasks = [
            partial(_fit, resamples[start : start + size], seeds[start : start + size])
            for start in range(0, len(resamples), size)
        ]
        by_resample = [each for of_task in self._run(tasks, self.learner) for each in of_task]
        return list(zip(*by_resample, strict=True))

    def _table_row(self, setting: dict[str, Any], terms: dict[str, Array]) -> dict[str, Any]:
        """Average a setting's terms over the training rows that some bootstrap sample lacks."""
        scored = self._is_scored
        groups = self.learner.training.groups[scored]
        return {
            "params": setting,
            **{f"param_{name}": value for name, value in setting.items()},
            **{name: group_means(values[scored], groups).mean() for name, values in terms.items()},
        }

    def bagged(self, setting: int) -> Members:
        """Give a setting's models of the bootstrap samples."""
        return self._members[setting][: self.n_rounds]

    def single(self, setting: int) -> Members:
        """Give a setting's one model of all the training rows."""
        return self._members[setting][-1:]

    def answers(self, ensembles: Sequence[Members], held_out: Part) -> list[Answers]:
        """Let each of these lists of models predict the held-out rows, with no attack."""
        members = [member for ensemble in ensembles for member in ensemble]
        starts = range(0, len(held_out), _ROWS_PER_TASK)
        tasks = [partial(_predict, slice(start, start + _ROWS_PER_TASK)) for start in starts]
        predictions = np.hstack(self._run_unstored(tasks, self.learner, members, held_out.X))
        parts = np.split(predictions, np.cumsum([len(each) for each in ensembles])[:-1])
        return [clean_answers(part, held_out.y, self.learner.n_classes) for part in parts]

    def attacked(self, setting: int, held_out: Part) -> tuple[Answers, Answers]:
        """Attack a setting's models on the held-out rows: give what is proven, and what reached."""
        n_classes = self.learner.n_classes
        tested = np.ones((self.n_rounds, len(held_out)), dtype=bool)
        tasks = [partial(worst_case, member, is_thorough=True) for member in self.bagged(setting)]
        cases: list[WorstCase] = self._run(tasks, held_out, tested[0], self.threat, n_classes)
        return (
            attacked_answers([case.proven for case in cases], held_out.y, n_classes, tested),
            attacked_answers([case.reached for case in cases], held_out.y, n_classes, tested),
        )

    def always_biased(self, held_out: Part, suspects: Array) -> Array:
        """Find the rows whose main prediction is wrong under every setting that beats guessing.

        Of the held-out rows it looks at the `suspects` alone, which are biased under the best one.
        """
        training = self.learner.training
        # A setting that names one class for all rows would clear every row mislabelled as that.
        guessing = 1 - np.bincount(training.y).max() / len(training)
        best = self.table["error"].min()
        useful = np.flatnonzero(self.table["error"] <= max(best, (best + guessing) / 2))
        found = training.positions[self._is_scored & self._biases[useful].all(axis=0)]
        if len(suspects):
            tasks = [partial(_biases, self.bagged(setting)) for setting in useful.tolist()]
            rows = take(held_out.X, suspects), held_out.y[suspects]
            is_biased = np.all(self._run_unstored(tasks, self.learner, *rows), axis=0)
            found = np.append(found, held_out.positions[suspects[is_biased]])
        return np.sort(found)

    def _run(self, tasks: Sequence[Callable[..., Any]], *shared: Any) -> list[Any]:
        """Run tasks in threads, which need no start, unless they would wait for each other."""
        is_few = effective_n_jobs(self._n_jobs) <= _MOST_THREADS
        with preferring_threads() if self.learner.suits_threads and is_few else nullcontext():
            return run_tasks(tasks, shared, self._n_jobs, self._progress)

    def _run_unstored(self, tasks: Sequence[Callable[..., Any]], *shared: Any) -> list[Any]:
        """Run tasks that only predict. Hashing their models would take longer than redoing them."""
        with using_store(None):
            return self._run(tasks, *shared)


def _fit(resamples: Sequence[Array], seeds: Sequence[int], learner: Learner) -> list[Members]:
    """Fit every setting on each of these resamples."""
    return list(map(learner.fit, resamples, seeds))


def _scores(
    members: Members, learner: Learner, threat: ThreatModel, unseen: Array, n_rounds: int
) -> tuple[dict[str, Array], float]:
    """Give one setting's out-of-bag terms for each row, and its loss in the cross-validation."""
    training = learner.training
    n_classes = learner.n_classes
    if threat.is_active:
        outcomes = [
            worst_case(member, training, tested, threat, n_classes, is_thorough=False).proven
            for member, tested in zip(members, unseen, strict=True)
        ]
        return attacked_answers(outcomes, training.y, n_classes, unseen).terms(), np.nan
    answers = clean_answers(learner.predict_training(members), training.y, n_classes, unseen)
    in_folds = answers.terms(slice(n_rounds, None))
    return answers.terms(slice(n_rounds)), float(
        group_means(in_folds["error"], training.groups).sum()
    )


def _predict(rows: slice, learner: Learner, members: Members, X: Rows) -> Array:
    """Collect each member's prediction for these rows."""
    return learner.predict(members, take(X, rows))


def _biases(members: Members, learner: Learner, X: Rows, y: Array) -> Array:
    """Mark the rows on which the members' main prediction is wrong."""
    return clean_answers(learner.predict(members, X), y, learner.n_classes).terms()["bias"] > 0
