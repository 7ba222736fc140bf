"""A file as the next batch of a run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from riskbound.certification.certificate import Certificate
from riskbound.data import Data, ReadOptions, load_like
from riskbound.data.arrow import parquet_parts
from riskbound.data.classes import NoLabelsError
from riskbound.data.containers import path_of
from riskbound.data.readers import read
from riskbound.data.source import find
from riskbound.data.values import as_text
from riskbound.inputs import Array
from riskbound.monitoring.batches import Batch, contents_of, now
from riskbound.monitoring.labels import about_missing_labels, require_no_renamed_label
from riskbound.monitoring.monitored import Monitored
from riskbound.monitoring.update import added
from riskbound.runs.hashes import data_hash, file_hash, loose_fingerprints, row_fingerprints, sha256
from riskbound.runs.stored import StoredRun
from riskbound.verification.engine import predict

# The options that give columns their roles, which a batch takes from its run.
_ROLES = (
    "classes", "keep_case", "by", "predictions", "scores", "positive", "proven", "needs_features",
)  # fmt: skip
_LIKE_CERTIFIED = (
    "It has just as many rows and mistakes as the certified file. If those are the same rows, they "
    "show nothing new."
)
# A label that is a number is kept as one of so many marks, from which it cannot be worked out.
_MARKS = 16


@dataclass(frozen=True, eq=False)
class NewBatch:
    """A file that is read and checked. `rows` is None without labels. `notes` are the reader's."""

    monitored: Monitored
    batch: Batch
    rows: Data | None
    notes: list[str]

    def after(self, earlier: Sequence[Batch]) -> tuple[Batch | None, str]:
        """Give what to add to a log that holds these batches, if anything, and that in words."""
        name = self.batch.name
        entry: Batch | None
        if self.rows is None:
            digests = {batch.digest for batch in earlier if not batch.withdrawn}
            entry = None if self.batch.digest in digests else self.batch
            remarks = [f"{name} has no labels, so it says nothing about the error."]
        else:
            entry, remarks = added(self.monitored, earlier, self.batch, self.rows)
            if entry is not None:
                remarks.append(f"Added {entry.n_rows:,} labelled rows from {name}.")
        return entry and replace(entry, added=now()), " ".join(remarks)


def read_batch(
    run: StoredRun, monitored: Monitored, source: str, asked: ReadOptions, assume: Sequence[str]
) -> NewBatch:
    """Read a file as the run's own was read, with its labels if it has any, and check it."""
    reading = _with_roles_of(run, asked)
    try:
        rows = load_like(source, reading, run.schema)
    except NoLabelsError:
        if asked.label:
            raise
        rows = None
    is_whole = rows is not None and not rows.n_unlabelled
    everyone, predictions = _with_predictions(run, source, reading, rows if is_whole else None)
    changes = monitored.changes(everyone.X, predictions)
    if rows is None:
        everyone = replace(everyone, assume=assume)
        require_no_renamed_label(everyone, predictions, monitored.classes, run.schema.columns)
        batch = Batch(name=source, n_rows=len(everyone), digest=_digest(source), changes=changes)
        return NewBatch(monitored, batch, None, everyone.notes)

    doubts = [about_missing_labels(rows, everyone, predictions)] if rows.n_unlabelled else []
    rows = monitored.checked(rows, assume)
    if data_hash(rows, row_fingerprints(rows.X)) == run.hashes.data:
        raise ValueError(f"{source} holds rows that the run was made from. Give it later ones.")
    if not rows.is_regression and not set(rows.y.tolist()) & set(monitored.classes):
        raise ValueError(f"The labels in {source}, such as {rows.y[0]}, are not the run's classes.")
    if run.model is None and _is_like_certified(rows, monitored.headline.clean):
        doubts.append(_LIKE_CERTIFIED)

    feature_keys = loose_fingerprints(rows.X)
    has_features = run.model is not None and not reading.scores
    batch = Batch(
        name=source,
        n_rows=len(rows),
        keys=feature_keys if has_features else _keys_of_all_cells(run, source, reading, rows),
        contents=_contents(rows, feature_keys),
        groups=rows.group_fingerprints,
        changes=changes,
        warnings=doubts,
        lacks_labels=rows.n_unlabelled > 0,
    )
    return NewBatch(monitored, batch, rows, rows.notes)


def _is_like_certified(rows: Data, certified: Certificate) -> bool:
    """Tell whether reported predictions are as many as the certified ones, and as often wrong."""
    if rows.predictions is None:
        return False
    wrong = rows.predictions != rows.y
    if certified.half_width is not None:
        wrong = np.abs(rows.predictions - rows.y) > certified.half_width
    return bool((len(rows), np.mean(wrong)) == (certified.n, certified.empirical))


def _contents(rows: Data, feature_keys: Array) -> Array:
    """Hash what each row's outcome depends on, in a way that gives no number away."""
    contents = contents_of(feature_keys if rows.predictions is None else rows.predictions, rows.y)
    if not rows.is_regression:
        return contents
    # From a whole hash, the number could be found by trying every likely one.
    marks = contents % _MARKS
    return contents_of(feature_keys, marks) if rows.predictions is None else marks


def _with_roles_of(run: StoredRun, asked: ReadOptions) -> ReadOptions:
    """Give the columns the roles that they had for the run."""
    old = run.reading
    # A separate file of groups was for the run's own rows.
    group_column = old.groups if old.groups and not Path(old.groups).is_file() else None
    roles = {name: getattr(old, name) for name in _ROLES}
    return replace(asked, groups=asked.groups or group_column, **roles)


def _with_predictions(
    run: StoredRun, source: str, reading: ReadOptions, rows: Data | None
) -> tuple[Data, Array | None]:
    """Give all of a file's rows, which are read unless they are given, and their predictions."""
    if rows is None:
        bare = replace(reading, groups=None, by=(), classes=None, time=None, time_format=None)
        rows = load_like(source, bare, run.schema, needs_label=False)
        if reading.predictions and run.schema.is_regression:
            # They are written as the label is.
            as_label = replace(bare, label=reading.predictions, predictions=None)
            predicted = load_like(source, as_label, run.schema)
            return replace(predicted, schema=rows.schema), predicted.y
        if reading.predictions:
            cells = read(source, bare, run.schema).frame
            column = find(reading.predictions, list(cells.columns), "column")
            return rows, as_text(cells[column]).to_numpy()
    return rows, rows.predictions if run.model is None else predict(run.model, rows.X)


def _keys_of_all_cells(run: StoredRun, source: str, reading: ReadOptions, rows: Data) -> Array:
    """Hash each row by all the file's columns, as predictions or scores hardly tell rows apart."""
    frame = read(source, reading, run.schema).frame.loc[rows.numbers].sort_index(axis="columns")
    return row_fingerprints(frame.apply(as_text).fillna("").astype(object))


def _digest(source: str) -> str:
    """Hash a file, or a folder's parts, so that a batch without labels is logged only once."""
    path = path_of(source)
    if path.is_dir():
        return sha256("".join(map(file_hash, parquet_parts(path))).encode())
    return file_hash(path) if path.is_file() else source
