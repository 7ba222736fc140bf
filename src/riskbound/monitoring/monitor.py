"""Watch a certificate from Python."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskbound import notebook
from riskbound.api.coverage import CertifiedCoverage
from riskbound.api.regressor import CertifiedRegressor
from riskbound.api.threshold import CertifiedThreshold
from riskbound.certification.certificate import Certificate
from riskbound.certification.classifier import CertifiedClassifier
from riskbound.certification.decisions.certified_slices import slice_columns
from riskbound.certification.decisions.scorecard import Scorecard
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
    as_targets,
)
from riskbound.monitoring.batches import Batch, contents_of, labelled, now
from riskbound.monitoring.monitored import Monitored
from riskbound.monitoring.record import alarms_of, history_of, record_of
from riskbound.monitoring.update import added, without_batch
from riskbound.predictors.coverage_rules import coverage_rule
from riskbound.predictors.fitted import require_shared_labels
from riskbound.quantities import Population
from riskbound.quantities.goal import Goal
from riskbound.report.notebook import monitor_html
from riskbound.runs.run import Run
from riskbound.runs.stored import StoredRun
from riskbound.seen import value_keys
from riskbound.verification.engine import predict
from riskbound.wrappers import MissingColumnError, unwrap


@dataclass(frozen=True, eq=False, repr=False)
class MonitorStatus:
    """Where a `Monitor` stands after a batch.

    Attributes
    ----------
    alarm : bool
        Whether the batches so far show that a certified statement no longer holds. Once raised, it
        stays raised. While all statements hold, the chance of ever raising it is at most δ = 1 -
        confidence_level.
    reasons : list of str
        A sentence for each statement that no longer holds.
    certificate : Certificate
        A bound from the batches alone, which holds however often you look.
    notes : list of str
        What had changed in this batch since the certified rows. These are estimates.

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

    def _repr_html_(self) -> str:
        """Show whether the alarm is raised and why, and the bound from the batches."""
        return notebook.fragment(
            notebook.headline("Alarm." if self.alarm else "No alarm."),
            notebook.paragraphs([*self.reasons, *self.notes]),
            self.certificate._repr_html_() if self.certificate.n else "",
        )


class Monitor:
    """Tests whether a certificate still holds, on batches of later rows.

    It keeps the batches in memory. The command `riskbound monitor` does the same, and keeps its log
    with the run. docs/theory/monitoring.md has the proofs.

    Parameters
    ----------
    run_or_certificate : object
        What to monitor: a `Run` or its folder, a fitted `CertifiedClassifier` or
        `CertifiedRegressor`, a `Scorecard`, a `Certificate`, or the result of `certify_threshold`,
        `certify_interval` or `certify_sets`.
    model : estimator, optional
        The model that the certificate is about. A certificate knows its model, unless it was
        pickled. Do not fit the model again. Without any model, each batch brings its predictions in
        place of `X`.
    reference : array or frame, optional
        The certified rows, against which changes in the features are noticed. A run has a summary
        of its own.

    Attributes
    ----------
    alarm, reasons, certificate, notes
        Those of the latest `MonitorStatus`.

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
        self, run_or_certificate: Any, *, model: Estimator | None = None, reference: Any = None
    ) -> None:
        self._run = _stored_run(run_or_certificate)
        if self._run is None:
            self._monitored = _monitored_of(run_or_certificate)
        elif self._run.reading.proven:
            raise ValueError("This run trusts an outside verifier. Use riskbound monitor.")
        else:
            self._monitored = Monitored.of_run(self._run)
        if model is not None:
            _require_certified_width(model, self._monitored)
            self._monitored = replace(self._monitored, model=model)
        if reference is not None:
            X, reported = self._read(reference)
            profile = Profile.of(X, self._predictions(X, reported))
            self._monitored = replace(self._monitored, profile=profile)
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
        """Add a batch of rows. Rows that came in an earlier batch do not count again.

        Parameters
        ----------
        X : array, sparse matrix or frame
            The new rows or, if there is no model, its predictions for them.
        y : array of shape (n_rows,), optional
            The true labels. Without them the batch only gives notes on what has changed.
        groups : array of shape (n_rows,), optional
            The group of each row. It is needed if the certificate is about groups.
        by : array or frame, optional
            The slice of each row, unless that is a column of `X`.
        time : array of shape (n_rows,), optional
            A number or a date for each row, as for `certify`.
        assume : str or list of str, optional
            Checks on the rows to overrule, as for `certify`.

        Returns
        -------
        MonitorStatus
            Where things stand after this batch.
        """
        monitored = self._monitored
        name = f"batch {len(self._batches) + 1}"
        given = as_pandas(X)
        features, reported = self._read(X)
        n_rows = features.shape[0]
        notes = monitored.changes(features, self._predictions(features, reported))
        if y is None:
            self._batches.append(Batch(name=name, n_rows=n_rows, changes=notes))
            return self._set_status(notes)

        labels = self._labels(y, n_rows)
        by = self._slices(given) if by is None else by
        rows = Data.of(
            features,
            labels,
            groups=groups,
            by=by,
            time=time,
            predictions=reported,
            is_regression=monitored.is_regression,
        )
        if isinstance(given, pd.DataFrame) and reported is None:
            used = list(getattr(features, "columns", ()))
            rows = rows.with_other_columns(given.drop(columns=used, errors="ignore"))
        is_kept = np.isin(rows.y, monitored.headline.kept_classes or rows.y)
        if not is_kept.all():
            rows = replace(rows[np.flatnonzero(is_kept)], positions=np.arange(is_kept.sum()))
            notes.append(f"Left out {(~is_kept).sum():,} rows of classes that were not certified.")
        rows = monitored.checked(rows, assume)

        keys = value_keys(rows.X if rows.predictions is None else rows.predictions)
        new = Batch(
            name=name,
            n_rows=len(rows),
            keys=keys,
            contents=contents_of(keys, rows.y),
            groups=rows.group_fingerprints,
            changes=notes,
        )
        batch, remarks = added(monitored, self._batches, new, rows)
        if batch is None:
            return self._set_status([*remarks, *notes])
        self._batches.append(batch)
        return self._set_status([*remarks, *notes, *batch.warnings])

    def withdraw(self, number: int) -> MonitorStatus:
        """Take back a wrong labelled batch and its alarms, by its number in `to_frame`."""
        counted = labelled(self._batches)
        if number not in range(1, len(counted) + 1):
            raise ValueError(f"There is no batch {number!r}: {len(counted)} are labelled.")
        position = self._batches.index(counted[number - 1])
        self._batches = without_batch(self._monitored, self._batches, position, now())
        return self._set_status([f"Withdrew {counted[number - 1].name}."])

    def to_frame(self) -> pd.DataFrame:
        """Tabulate what each labelled batch showed of each statement, and the bound up to it."""
        rows = []
        for statement in self._monitored.statements:
            fixed = {"statement": statement.name, "certified": statement.certificate.bound}
            history = history_of(self._monitored, statement, self._batches)
            rows += [{**fixed, "batch": i, **asdict(look)} for i, look in enumerate(history, 1)]
        return pd.DataFrame(rows, columns=["statement", "batch", "certified", "observed", "bound"])

    def _repr_html_(self) -> str:
        """Show whether the certificate still holds, and each statement against the batches."""
        return monitor_html(record_of(self._monitored, self._batches), self.notes)

    def _set_status(self, notes: list[str]) -> MonitorStatus:
        """Work out where things stand after the batches so far, and keep that as attributes."""
        self.reasons = [alarm.text for alarm in alarms_of(self._monitored, self._batches)]
        self.alarm = bool(self.reasons)
        self.certificate = self._monitored.certificate(self._batches)
        self.notes = notes
        return MonitorStatus(self.alarm, self.reasons, self.certificate, notes)

    def _read(self, given: Any) -> tuple[Rows, Array | None]:
        """Give a batch's rows with their columns as certified, and any predictions given as X."""
        X = as_rows(given, allow_flat=True)
        model = self._monitored.model
        headline = self._monitored.headline
        if model is not None and isinstance(X, np.ndarray) and X.ndim == 1:
            if headline.threshold is not None and X.dtype.kind == "f":
                names = None if self._run is None else self._run.schema.names
                return (X[:, None] if names is None else pd.DataFrame(X, columns=[*names])), None
            if set(X.tolist()) <= set(getattr(model, "classes_", ())):
                return self._as_predictions(X)
        if model is None:
            return self._as_predictions(X)
        columns = headline.subject.columns
        if columns is None or not isinstance(X, pd.DataFrame):
            return (X if self._run is None else unwrap(model).aligned(X)), None
        if missing := [name for name in columns if name not in X]:
            raise MissingColumnError(f"X lacks the column {missing[0]!r}, which was certified.")
        return X[columns], None

    def _as_predictions(self, X: Rows) -> tuple[Rows, Array]:
        """Take what was given as X for predictions, and pair it with rows that have no feature."""
        headline = self._monitored.headline
        if headline.scope.level is not None and headline.half_width is None:
            raise ValueError(
                "Sets, and intervals whose width varies, do not follow from predictions. Give "
                "Monitor the certified model, as model=, and each batch's X."
            )
        if X.shape[1:] not in ((), (1,)) or headline.bounded.attacked:
            raise ValueError(
                "Give Monitor the certified model, as model=. Without an attack, its "
                "predictions in place of X will do too."
            )
        validated = as_targets if self._monitored.is_regression else as_labels
        predictions = validated(np.asarray(X).ravel(), X.shape[0], "predictions")
        return pd.DataFrame(index=range(len(predictions))), predictions

    def _predictions(self, X: Rows, reported: Array | None) -> Array:
        """Give the predictions that came with a batch, or else ask the model."""
        if reported is not None:
            return reported
        assert self._monitored.model is not None
        return predict(self._monitored.model, X)

    def _slices(self, given: Any) -> Any:
        """Find the batch's columns that the certificate is sliced by. None without slices."""
        names = [column.name for column in slice_columns(self._monitored.scorecard)]
        for name in names:
            if name not in getattr(given, "columns", ()):
                raise ValueError(
                    f"The certificate has slices by {name!r}. Give each row's with by=."
                )
        return given[names] if names else None

    def _labels(self, y: Any, n_rows: int) -> Array:
        """Validate a batch's labels, and write them as the certificate does."""
        if self._monitored.is_regression:
            return as_targets(y, n_rows)
        labels = as_labels(y, n_rows)
        headline = self._monitored.headline
        if (run := self._run) is not None:
            if labels.dtype == bool and "True" in run.schema.classes:
                labels = labels.astype(str).astype(object)
            if run.reading.scores and run.reading.positive and len(run.schema.classes) > 2:
                labels = against_the_rest(labels, headline.positive)
        known = [*headline.per_class, *getattr(self._monitored.model, "classes_", ())]
        require_shared_labels(np.array(known, dtype=object) if known else None, labels)
        return labels


def _require_certified_width(model: Estimator, monitored: Monitored) -> None:
    """Refuse a model whose intervals or sets are not the certified ones."""
    if monitored.goal.level is None:
        return
    with suppress(ValueError):
        if coverage_rule(model, monitored.goal).offsets == monitored.headline.offsets:
            return
    raise ValueError(
        "This model does not give the certified intervals or sets. Pass the one that came with "
        "the certificate, such as the result's model."
    )


def _stored_run(given: Any) -> StoredRun | None:
    """Give the files of a run that was made from a table, and None for anything else."""
    if isinstance(given, str | PathLike):
        return StoredRun.open_unaltered(Path(given))
    return given.as_stored() if isinstance(given, Run) and given.is_of_table else None


def _monitored_of(given: Any) -> Monitored:
    """Gather what to monitor from any result that holds its certificates and its model itself."""
    if isinstance(given, CertifiedCoverage | CertifiedRegressor):
        given = given.run if isinstance(given, CertifiedCoverage) else given.run_
    if isinstance(given, Run):
        return Monitored(
            headline=given.certificate,
            scorecard=list(given.scorecard),
            requirements=(given.goal_ or Goal()).requirements,
            model=given.model,
            known_rows=given.known_rows,
            assume=given.assume,
        )
    if isinstance(given, CertifiedClassifier):
        return Monitored(
            headline=given.certificate_,
            scorecard=list(given.scorecard_),
            requirements=(given.goal_ or Goal()).requirements,
            model=given.estimator_,
            assume=as_assumptions(given.assume),
        )
    headline = given
    scorecard: list[Certificate] = []
    if isinstance(given, CertifiedThreshold):
        headline = given.certificate
        scorecard = list(given.scorecard)
    elif isinstance(given, Scorecard):
        scorecard = list(given)
        headline = scorecard[0]
    if not isinstance(headline, Certificate):
        raise TypeError(f"Monitor takes a run or a certificate; got a {type(given).__name__}.")
    quantity = headline.bounded
    metric = quantity.metric
    is_a_rate = not metric.is_difference and metric.between_slices is None and not metric.amounts
    if not is_a_rate or quantity.population is Population.BALANCED:
        raise ValueError(
            f"A bound on {quantity.name} cannot be monitored. Certify the model itself."
        )
    return Monitored(headline=headline, scorecard=scorecard, model=headline.subject.model)
