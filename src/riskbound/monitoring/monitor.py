"""Watch a certificate from Python."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskbound.certification.certificate import Certificate, quantity_of, subject_of
from riskbound.certification.classifier import CertifiedClassifier
from riskbound.certification.decisions.fitted import CertifiedThreshold
from riskbound.certification.decisions.scorecard import Scorecard
from riskbound.certification.fitted import require_shared_labels
from riskbound.checks.use import as_assumptions
from riskbound.data import Data
from riskbound.drift.profile import Profile
from riskbound.inputs import (
    Array,
    Estimator,
    Rows,
    against_the_rest,
    as_labels,
    as_pandas,
    as_rows,
)
from riskbound.monitoring.batches import Batch, contents_of
from riskbound.monitoring.from_file import now
from riskbound.monitoring.record import alarm_texts, history_of
from riskbound.monitoring.update import added, unlabelled, without_batch
from riskbound.monitoring.watch import Watch, alarms_in, labelled
from riskbound.quantities import Population
from riskbound.quantities.goal import Goal
from riskbound.quantities.metrics import DIFFERENCE
from riskbound.runs.run import Run
from riskbound.runs.stored import StoredRun
from riskbound.seen import value_keys
from riskbound.verification.engine import predict
from riskbound.wrappers import MissingColumnError, unwrap


@dataclass(frozen=True, eq=False, repr=False)
class MonitorStatus:
    """Where things stand after a batch.

    Attributes
    ----------
    alarm : whether the batches so far show that a certified statement no longer holds. It stays
        raised. While all of them hold, the chance of ever raising it is at most δ.
    reasons : a sentence for each such statement.
    certificate : a bound from the batches alone, which holds however often you look.
    notes : what had changed in this batch since the certified rows. They are estimates.

    References
    ----------
    docs/theory/monitoring.md has the proof.

    Examples
    --------
    >>> from riskbound import Monitor, certify_predictions
    >>> y = [0, 1] * 100
    >>> predictions = [1, 0] * 2 + y[4:]
    >>> monitor = Monitor(certify_predictions(y, predictions))
    >>> status = monitor.update([1] * 40, [0, 1] * 20)
    >>> status.alarm, status.certificate.n
    (True, 40)
    """

    alarm: bool
    reasons: list[str]
    certificate: Certificate
    notes: list[str]

    def __repr__(self) -> str:
        return f"MonitorStatus(alarm={self.alarm}, {self.certificate!r}, notes={self.notes})"


class Monitor:
    """Tests every statement of a certificate against later batches, in memory.

    The command `riskbound monitor` does the same, and keeps its log with the run. The proofs are
    in docs/theory/monitoring.md.

    Parameters
    ----------
    run_or_certificate : a `Run` or its folder, a fitted `CertifiedClassifier`, a
        `CertifiedThreshold`, a `Scorecard` or a `Certificate`.
    model : the model that it is about. A certificate knows that, unless it was pickled. Do not fit
        it again. Without any model, batches bring their predictions in place of X.
    reference : the certified rows, to notice changes against. A run has a summary of its own.

    Attributes
    ----------
    alarm, reasons, certificate, notes : those of the latest `MonitorStatus`.

    Examples
    --------
    >>> from riskbound import Monitor, certify_predictions
    >>> y = [0, 1] * 100
    >>> predictions = [1, 0] * 2 + y[4:]
    >>> monitor = Monitor(certify_predictions(y, predictions))
    >>> monitor.update([0, 1, 1, 0], [0, 1, 1, 0]).alarm
    False
    >>> monitor.update([1] * 40, [0, 1] * 20).alarm
    True
    """

    def __init__(
        self, run_or_certificate: Any, *, model: Estimator = None, reference: Any = None
    ) -> None:
        given, self._run, self._columns = run_or_certificate, None, None
        if isinstance(given, Run | str | PathLike):
            self._run = StoredRun.open_unaltered(
                Path(given.folder if isinstance(given, Run) else given)
            )
            if self._run.reading.proven:
                raise ValueError("This run trusts an outside verifier. Use riskbound monitor.")
            watch = Watch.of_run(self._run)
        else:
            watch = _watch_of(given)
            self._columns = subject_of(watch.top).columns
        self._watch = watch if model is None else replace(watch, model=model)
        if reference is not None:
            X, answers = self._read(reference)
            self._watch = replace(self._watch, profile=Profile.of(X, self._answers(X, answers)))
        self._batches: list[Batch] = []
        self._set_status([])

    def update(
        self,
        X: Any,
        y: Any = None,
        *,
        groups: Any = None,
        by: Any = None,
        time: Any = None,
        assume: Any = None,
    ) -> MonitorStatus:
        """Add a batch. Without `y` it only gives notes. Rows that came before do not count again.

        `groups` is needed if the certificate is about groups. `by` gives each row's slice, unless
        that is a column of X. `time` and `assume` are as for `certify`.
        """
        watch, name = self._watch, f"batch {len(self._batches) + 1}"
        top, slicer = watch.top, next((each.by for each in watch.card if each.by), None)
        by = X[slicer] if by is None and slicer in getattr(X, "columns", ()) else by
        given, (X, predictions) = X, self._read(X)
        notes = watch.changes(X, self._answers(X, predictions))
        if y is None:
            self._batches.append(unlabelled(name, X.shape[0], None, notes))
            return self._set_status(notes)
        if slicer and by is None:
            raise ValueError(f"The certificate has slices by {slicer!r}. Give each row's with by=.")
        labels = self._labels(y, X.shape[0])
        rows = Data.of(X, labels, groups=groups, by=by, time=time, predictions=predictions)
        if isinstance(frame := as_pandas(given), pd.DataFrame) and predictions is None:
            rows = rows.with_other_columns(frame.drop(columns=list(X), errors="ignore"))
        if top.kept_classes and not (is_kept := np.isin(rows.y, top.kept_classes)).all():
            rows = replace(rows[np.flatnonzero(is_kept)], positions=np.arange(is_kept.sum()))
            notes.append(f"Left out {(~is_kept).sum():,} rows of classes that were not certified.")
        rows = watch.checked(rows, assume)
        keys = value_keys(rows.X if rows.predictions is None else rows.predictions)
        contents = contents_of(keys, rows.y)
        new = Batch(
            name, "", len(rows), None, keys, contents, rows.group_fingerprints, changes=notes
        )
        batch, remarks = added(watch, self._batches, new, rows)
        self._batches += [batch] if batch else []
        return self._set_status([*remarks, *notes, *(batch.warnings if batch else ())])

    def withdraw(self, number: int) -> MonitorStatus:
        """Take back a wrong labelled batch and its alarms, by its number in `to_frame`."""
        counted = labelled(self._batches)
        if number not in range(1, len(counted) + 1):
            raise ValueError(f"There is no batch {number!r}: {len(counted)} are labelled.")
        position = self._batches.index(counted[number - 1])
        self._batches = without_batch(self._watch, self._batches, position, now())
        return self._set_status([f"Withdrew {counted[number - 1].name}."])

    def to_frame(self) -> pd.DataFrame:
        """A row for each statement and labelled batch: what was observed, and the bound so far."""
        rows = [
            {"statement": each.name, "batch": i, "certified": each.certificate.bound, **values}
            for each in self._watch.statements
            for i, values in enumerate(history_of(self._watch, each, self._batches), 1)
        ]
        return pd.DataFrame(rows, columns=["statement", "batch", "certified", "observed", "bound"])

    def _set_status(self, notes: list[str]) -> MonitorStatus:
        self.alarm, self.notes = bool(alarms_in(self._batches)), notes
        self.reasons = [text for _, text in alarm_texts(self._watch, self._batches)]
        self.certificate = self._watch.certificate(self._batches)
        return MonitorStatus(self.alarm, self.reasons, self.certificate, notes)

    def _read(self, given: Any) -> tuple[Rows, Array | None]:
        """The rows with their columns as they were certified, or else the predictions."""
        X, model = as_rows(given, allow_flat=True), self._watch.model
        is_scores = self._watch.top.threshold is not None and X.ndim == 1 and X.dtype.kind == "f"
        if model is not None and is_scores:
            names = self._run.schema.names if self._run else None
            return (X[:, None] if names is None else pd.DataFrame(X, columns=names)), None
        if model is None or (
            X.ndim == 1 and set(X.tolist()) <= set(getattr(model, "classes_", ()))
        ):
            if X.shape[1:] not in ((), (1,)) or quantity_of(self._watch.top).attacked:
                raise ValueError(
                    "Give Monitor the certified model, as model=. Without an attack, its "
                    "predictions in place of X will do too."
                )
            answers = as_labels(np.ravel(X), X.shape[0], "predictions")
            return pd.DataFrame(index=range(len(answers))), answers
        if self._columns is None or not isinstance(X, pd.DataFrame):
            return (unwrap(model).aligned(X) if self._run else X), None
        if missing := [each for each in self._columns if each not in X]:
            raise MissingColumnError(f"X lacks the column {missing[0]!r}, which was certified.")
        return X[self._columns], None

    def _answers(self, X: Rows, predictions: Array | None) -> Array:
        return predict(self._watch.model, X) if predictions is None else predictions

    def _labels(self, y: Any, n: int) -> Array:
        labels, run = as_labels(y, n), self._run
        if run and run.reading.scores and run.reading.positive and len(run.schema.classes) > 2:
            labels = against_the_rest(labels, self._watch.top.positive)
        known = [*self._watch.top.per_class, *getattr(self._watch.model, "classes_", ())]
        require_shared_labels(np.array(known, dtype=object) if known else None, labels)
        return labels


def _watch_of(given: Any) -> Watch:
    card: list[Certificate] = []
    if isinstance(given, CertifiedClassifier):
        found = Goal.of(require=given.require, costs=given.costs).requirements
        card, assume = list(given.scorecard_), as_assumptions(given.assume)
        return Watch(given.certificate_, card, found, given.estimator_, None, assume=assume)
    if isinstance(given, CertifiedThreshold):
        given, card = given.certificate, list(given.scorecard)
    elif isinstance(given, Scorecard):
        given, card = given.certificates[0], list(given)
    if not isinstance(given, Certificate):
        raise TypeError(f"Monitor takes a run or a certificate; got a {type(given).__name__}.")
    if given.metric == DIFFERENCE.name or quantity_of(given).population is Population.BALANCED:
        raise ValueError(
            f"A bound on {given.quantity} cannot be monitored. Certify the model itself."
        )
    return Watch(given, card, (), subject_of(given).model, None)
