"""The result of a certification, whether it was just made or is read from its folder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.certification.certificate import Certificate
from riskbound.certification.decisions.scorecard import Scorecard
from riskbound.certification.intake import memory_of
from riskbound.certification.proof import about_model
from riskbound.inputs import (
    Array,
    Estimator,
    Rows,
    as_rows,
    column_names,
    dense,
    in_order_of,
    to_float,
)
from riskbound.options import option
from riskbound.options.groups import Layout
from riskbound.parallel import using_workers
from riskbound.preprocessing.step import UnverifiableError
from riskbound.quantities.goal import Goal
from riskbound.records.certification import CertificationRecord
from riskbound.records.verification import VerificationRecord
from riskbound.report.notebook import certification_html
from riskbound.runs.draft import Draft
from riskbound.runs.exporting import export_run, require_room_for_export
from riskbound.runs.folder import new_file, new_folder, require_room, require_room_for_page
from riskbound.runs.model_file import reading_like
from riskbound.runs.storable import storable_model
from riskbound.runs.stored import REPORT, StoredRun, seen_rows, without_model
from riskbound.runs.tables import opened_table
from riskbound.runs.verify import verification_of
from riskbound.runs.writing import remembered_rows, stored_run
from riskbound.seen import SeenRows, value_keys
from riskbound.stages import announced, begin
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.categories import unknown_categories
from riskbound.verification.engine import predict
from riskbound.verification.interval_regressor import IntervalRegressor
from riskbound.verification.scores import scorer_of
from riskbound.verification.set_classifier import SetClassifier
from riskbound.verification.stability import as_certified, stable_predictions
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.wrappers import Wrapper

# These are made again when they are needed.
_NOT_PICKLED = "findings", "_page"


class Run(Wrapper):
    """A model, what was proven of it, and whether that may be relied on.

    `certify_table` returns one, a certified estimator has one as `run_`, and `load_run` opens one
    that was saved. As a truth value it is `passed`, so `assert run` is a gate.

    Attributes
    ----------
    passed : bool
        Whether the command would exit with status 0: no assumption is violated, every requirement
        and limit is met, and no bound of an earlier run is exceeded.
    certificate : Certificate
        The headline guarantee, with the clean bound and each class's bound.
    scorecard : Scorecard
        The bounds on the metrics, which hold together. With no goal, it holds just the headline.
    model : estimator or None
        The model with its preprocessing, which `certify` and `robust_error` accept. It is None in a
        run of predictions or verdicts alone.
    record : dict
        All that was found, as plain values: what `riskbound certify --json` prints or, in a run
        that was loaded, the content of certificate.json.
    folder : Path or None
        Where the run was last saved, or was loaded from.
    set_classes : ndarray
        The class of each column of `predict_set`.

    References
    ----------
    docs/formats.md has the format.

    Examples
    --------
    >>> from riskbound import certify_table, load_run
    >>> run = certify_table("wine", model="linear", max_error=0.3)
    >>> run.passed
    True
    >>> run.save("run")
    >>> load_run("run").certificate.bound == run.certificate.bound
    True
    """

    def __init__(self, content: Draft | StoredRun) -> None:
        self._draft = content if isinstance(content, Draft) else None
        self._stored = content if isinstance(content, StoredRun) else None
        self._checksum: int | None = None
        self.folder: Path | None = None
        self.model: Estimator | None
        self.assume: Sequence[str]
        if isinstance(content, Draft):
            self._start_from_draft(content)
        else:
            self._start_from_files(content)

    def _start_from_draft(self, draft: Draft) -> None:
        data = draft.proof.data
        self.model = draft.proof.model
        if self.model is not None and len(data.schema.emptied):
            plain = storable_model(self.model, data.X, draft.proof.certificate.threat)
            self.model = reading_like(plain, data.schema)
        self.findings = draft.record
        self.assume = draft.spec.assume
        self._trusts_verifier = bool(draft.provenance.reading.proven)
        self._frame_labels = dict(data.schema.frame_labels)
        self._columns = column_names(data.X)
        self._is_sparse = sparse.issparse(data.X)
        if not draft.provenance.is_as_read:
            # The caller's X is not copied, so it may change before the run is saved.
            self._checksum = _checksum_of(draft)

    def _start_from_files(self, stored: StoredRun) -> None:
        self.model = stored.model and replace(stored.model, seen_rows_=stored.training_fingerprints)
        self.record = stored.written
        self.folder = stored.folder
        self.assume = stored.asked.assume
        self._trusts_verifier = bool(stored.reading.proven)
        self._frame_labels = dict(stored.schema.frame_labels)
        self._columns = None
        self._is_sparse = stored.schema.names is None

    @cached_property
    def findings(self) -> CertificationRecord:
        """Give the typed form of the `record`, for a run that was loaded or unpickled. Internal."""
        stored = self._stored
        findings = CertificationRecord.from_dict(self.record) if stored is None else stored.record
        return replace(findings, decision=about_model(findings.decision, self.model, None))

    @cached_property
    def record(self) -> Mapping[str, Any]:
        """Give all that was found, as plain values."""
        return self.findings.to_dict()

    @property
    def passed(self) -> bool:
        """Tell whether a person may rely on the result: nothing is violated, missed or exceeded."""
        return self.findings.passed

    @property
    def certificate(self) -> Certificate:
        """Give the least bound on the error."""
        return self.findings.certificate

    @property
    def scorecard(self) -> Scorecard:
        """Give the bounds on the metrics, which hold together."""
        return self.findings.decision.scorecard

    @property
    def goal_(self) -> Goal | None:
        """Give what `compare` asks of a challenger to this run."""
        return self.findings.decision.goal

    @property
    def estimator_(self) -> Estimator:
        """Give the model, or raise an error if the run holds none."""
        if self.model is None:
            raise without_model(self.folder or "This run")
        return self.model

    @cached_property
    def known_rows(self) -> SeenRows | None:
        """Give what recognises the rows that the run was made from, to check later ones."""
        draft = self._draft
        if draft is None:
            return None if self._stored is None else self._stored.known_rows
        if draft.provenance.is_as_read:
            return seen_rows(remembered_rows(draft), "known", draft.proof.data.schema)
        return memory_of(draft.proof.data, self.model)

    def predict(self, X: Any) -> Array:
        """Give each row's class or number, or None where the model abstains.

        A frame's columns are matched by name. It warns of categories that the model does not know.
        """
        X = self._rows(X)
        model = self.estimator_
        announced(unknown_categories(model, X, fewest_named=1))
        predictions = predict(model, X)
        if self.certificate.interval is not None:
            return predictions
        if not self.certificate.abstains:
            predictions = predictions.astype(np.asarray(model.classes_).dtype)
        if self._frame_labels:
            return np.array([self._frame_labels.get(each, each) for each in predictions.tolist()])
        return predictions

    @property
    def set_classes(self) -> Array:
        """List the class of each column of `predict_set`, written as `predict` writes it."""
        classes = np.asarray(self.estimator_.classes_).tolist()
        return np.array([self._frame_labels.get(each, each) for each in classes])

    def predict_interval(self, X: Any) -> Array:
        """Give each row's certified interval, in an array of shape (n_rows, 2)."""
        intervals = IntervalRegressor.within(self.estimator_)
        if intervals is None:
            raise ValueError("This run's model predicts classes, and so gives no interval.")
        return intervals.predict_interval(self._rows(X))

    def predict_set(self, X: Any) -> Array:
        """Mark the classes in each row's certified set, by the columns of `set_classes`."""
        sets = SetClassifier.within(self.estimator_)
        if sets is None:
            raise ValueError(f"This run gives no sets. Certify it with {option('sets', 0.9)}.")
        return sets.predict_set(self._rows(X))

    def _rows(self, X: Any) -> Rows:
        """Validate rows, and give them the certified rows' form and order of columns."""
        rows = in_order_of(self._columns, as_rows(X, allow_flat=self._checksum is not None))
        return self.in_certified_form(rows)

    def in_certified_form(self, rows: Rows) -> Rows:
        """Make rows sparse or dense, as the certified ones were. Internal."""
        # XGBoost takes a sparse row's absent cells as missing, so the form changes its answers.
        if self._is_sparse == sparse.issparse(rows):
            return rows
        numbers = to_float(rows)
        return sparse.csr_array(numbers) if self._is_sparse else dense(numbers)

    def scores(self, X: Any) -> Array:
        """Give, for each row, the number that is compared with the `threshold`, or else with 0.

        It is the positive class's margin or, where there is none, that of the best class.
        """
        X = self._rows(X)
        model = self.estimator_
        thresholded = ThresholdClassifier.within(model)
        if thresholded is None:
            scorer = scorer_of(model, X, ThreatModel.none())
            thresholded = ThresholdClassifier(model, scorer, self.certificate.positive, 0.0)
        return thresholded.scores(X)

    def stable(self, X: Any, *, n_jobs: int | None = None, scheduler: str | None = None) -> Array:
        """Mark the rows whose prediction is proven to stay the same under the certified attack.

        A row's true class is unknown here, so every row is taken to attack, also if the certificate
        is about attackers of some classes only. To abstain is not stable. Nor is any prediction of
        a model that only an outside verifier can verify.

        The rows are verified in `n_jobs` threads, or on the cluster of a Dask `scheduler`.
        """
        if self.certificate.interval is not None:
            raise ValueError("A predicted number moves with its input. Ask for predict_interval.")
        X = self._rows(X)
        try:
            with using_workers(n_jobs, scheduler):
                return stable_predictions(self.estimator_, X, self.certificate.threat)
        except UnverifiableError:
            if not self._trusts_verifier:
                raise
            return np.zeros(X.shape[0], dtype=bool)

    def outside_range(self, X: Any) -> Array:
        """Mark the rows that have a value outside the declared range, which is used as it is."""
        threat = self.certificate.threat
        X = as_certified(self.estimator_, self._rows(X), threat)
        return Attack.from_threat(threat).on(X).n_outside(X) > 0

    def save(self, folder: str | PathLike[str], force: bool = False) -> None:
        """Write the run and its report to a new folder, whole or not at all.

        `force` replaces an earlier run there, and nothing else. Nothing is pickled.
        """
        target = Path(folder)
        require_room(target, force)
        begin("Writing the run and its report")
        stored = self._as_saved()
        with new_folder(target, force) as new:
            for name, content in stored.files.items():
                (new / name).write_bytes(content)
        self.folder = target

    def export(self, path: str | PathLike[str], force: bool = False) -> None:
        """Write the model, with its coding and any threshold, intervals or sets, as an ONNX file.

        The file needs no riskbound. Nothing is written unless onnxruntime answers as the run does
        on test rows, or if an assumption is violated. `force` replaces a file.
        """
        target = Path(path)
        require_room_for_export(target, force)
        stored = self._as_saved()
        export_run(stored, Run(stored), target, force)

    def _as_saved(self) -> StoredRun:
        """Give the run's files as `save` writes them: with the report, which the seal covers."""
        if self._stored is None or (self._draft is not None and REPORT not in self._stored.files):
            self._stored = stored_run(self._unchanged_draft(), self._page)
        return self._stored

    def report(self, path: str | PathLike[str]) -> None:
        """Write the report as one HTML file. It replaces an earlier report, and nothing else."""
        target = Path(path)
        require_room_for_page(target)
        page = self._page
        with new_file(target) as new:
            new.write_bytes(page.encode())

    def verify(self, data: Any, *, groups: str | None = None, **layout: Any) -> VerificationRecord:
        """Recompute every bound from the stored model and the table, like `riskbound verify`.

        Parameters
        ----------
        data : path or frame
            The table that the run was made from.
        groups : str, optional
            The column that holds the groups now, if they have moved.
        **layout
            Options for reading the file, such as `separator`.

        Returns
        -------
        object
            As a truth value, it tells that nothing differs and no assumption is violated. Its
            `differences` list what does differ.
        """
        with opened_table(data) as table:
            return verification_of(self.as_stored(), table, Layout(**layout), groups)

    def as_stored(self) -> StoredRun:
        """Give the content of the run's files, made in memory if it was never saved. Internal."""
        if self._stored is None:
            self._stored = stored_run(self._unchanged_draft())
        return self._stored

    @property
    def is_of_table(self) -> bool:
        """Tell whether the model takes rows as a stored run's does, and not the caller's own X."""
        return self._checksum is None

    @cached_property
    def _page(self) -> str:
        """Write the report or, for a run that was loaded, read it."""
        if self._draft is None and self._stored is not None:
            if REPORT not in self._stored.files:
                raise ValueError(f"{self._stored} no longer holds its {REPORT}.")
            return self._stored.files[REPORT].decode()
        # Only a report needs these, and the templates' engine.
        from riskbound.report.illustrations import illustrations_of
        from riskbound.report.pages import certification_page

        draft = self._unchanged_draft()
        shown = illustrations_of(draft.proof, draft.provenance.options.examples)
        return certification_page(draft.shown_record, shown)

    def _unchanged_draft(self) -> Draft:
        """Give the certification with its rows, or raise an error if those are gone or changed."""
        if self._draft is None:
            raise ValueError(
                "A pickle keeps no rows, so this run can no longer be saved or reported. Save a "
                "run before you pickle it, and open it with load_run."
            )
        if self._checksum is not None and self._checksum != _checksum_of(self._draft):
            raise ValueError("X or y has changed since it was certified. Certify it again.")
        return self._draft

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the rows, so that a pickled model does not carry its training data."""
        state = {name: value for name, value in vars(self).items() if name not in _NOT_PICKLED}
        if self._draft is None:
            return state
        record = self.findings.for_outsiders().to_dict()
        without_rows = {"_draft": None, "_stored": None, "folder": None, "record": record}
        return state | without_rows | {"known_rows": self.known_rows}

    def __deepcopy__(self, memo: dict[int, Any]) -> "Run":
        # Nothing in a run changes, so a copy of a fitted estimator can share it, rows and all.
        return self

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        place = "" if self.folder is None else f"{str(self.folder)!r}: "
        return f"Run({place}{self.certificate!r}, passed={self.passed})"

    def _repr_html_(self) -> str:
        """Show the verdict, the bounds, what was done, and what that assumes."""
        return certification_html(self.findings)


def _checksum_of(draft: Draft) -> int:
    """Sum up the rows and labels of a certification in one number, in which their order counts."""
    data = draft.proof.data
    keyed = pd.DataFrame({"X": value_keys(data.X), "y": data.y})
    return int(pd.util.hash_pandas_object(keyed).sum())


def load_run(folder: str | PathLike[str]) -> Run:
    """Open a run that was saved.

    Nothing in it is unpickled, and a run that was altered is refused.

    Parameters
    ----------
    folder : str or Path
        The folder that `Run.save` or the command wrote.

    Returns
    -------
    Run
        The model and its guarantees.

    References
    ----------
    docs/formats.md has the format.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from riskbound import certify_table, load_run
    >>> certify_table("wine", model="linear").save("run")
    >>> run = load_run("run")
    >>> run.predict(load_wine(as_frame=True).data[:1]).tolist()
    ['class_0']
    """
    return Run(StoredRun.open_unaltered(Path(folder)))
