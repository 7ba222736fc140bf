"""A file as the next batch of a run."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from riskbound.data import Data, ReadOptions, load_like
from riskbound.data.arrow import parquet_parts
from riskbound.data.classes import NoLabelsError
from riskbound.data.containers import path_of
from riskbound.data.readers import read
from riskbound.data.source import find, listed
from riskbound.data.values import as_text
from riskbound.inputs import Array
from riskbound.monitoring.batches import Batch, contents_of
from riskbound.monitoring.labels import about_missing_labels, require_no_renamed_label
from riskbound.monitoring.update import added, unlabelled
from riskbound.monitoring.watch import Watch, labelled
from riskbound.runs.hashes import (
    data_hash,
    file_hash,
    loose_fingerprints,
    row_fingerprints,
)
from riskbound.runs.stored import StoredRun
from riskbound.verification.engine import predict


@dataclass(frozen=True, eq=False)
class NewBatch:
    """`rows` is None without labels. `notes` are the reader's."""

    watch: Watch
    batch: Batch
    rows: Data | None
    notes: list[str]

    def after(self, earlier: Sequence[Batch]) -> tuple[Batch | None, str]:
        """What to add to the log, and that in words."""
        digests = {each.digest for each in earlier if not each.withdrawn}
        name, is_new = self.batch.name, self.batch.digest not in digests
        found = self.batch if is_new else None
        remarks = [f"{name} has no labels, so it says nothing about the error."]
        if self.rows is not None:
            found, remarks = added(self.watch, earlier, self.batch, self.rows)
            remarks += [f"Added {found.n_rows:,} labelled rows from {name}."] if found else []
        return found and replace(found, added=now()), " ".join(remarks)


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")


def position_of(name: str, batches: Sequence[Batch]) -> int:
    """Find the batch to withdraw: the latest from a file of that name, or that of that number."""
    current = [each for each in batches if not each.withdrawn]
    numbered = {str(number): each for number, each in enumerate(labelled(batches), 1)}
    named = [each for each in current if Path(each.name) == Path(name)]
    if not named and len(alike := [e for e in current if Path(e.name).name == name]) == 1:
        named = alike
    if (found := named[-1] if named else numbered.get(name)) is None:
        known = listed([each.name for each in current]) or "none"
        raise ValueError(f"The log has no batch {name} to withdraw. It has {known}.")
    return batches.index(found)


def read_batch(
    run: StoredRun, source: str, asked: ReadOptions, assume: Sequence[str] = ()
) -> NewBatch:
    watch, reading = Watch.of_run(run), _reading(run, asked)
    try:
        rows = load_like(source, reading, run.schema)
    except NoLabelsError:
        if asked.label:
            raise
        rows = None
    is_whole = rows is not None and not rows.n_unlabelled
    everyone, answers = _answered(run, source, reading, rows if is_whole else None)
    changes = watch.changes(everyone.X, answers)
    if rows is None:
        everyone = replace(everyone, assume=assume)
        require_no_renamed_label(everyone, answers, watch.classes, run.schema.columns)
        batch = unlabelled(source, len(everyone.numbers), _hash(source), changes)
        return NewBatch(watch, batch, None, everyone.notes)

    doubts = [about_missing_labels(rows, everyone, answers)] if rows.n_unlabelled else []
    rows = watch.checked(rows, assume)
    if data_hash(rows, row_fingerprints(rows.X)) == run.record["hashes"]["data"]:
        raise ValueError(f"{source} holds rows that the run was made from. Give it later ones.")
    if not set(rows.y.tolist()) & set(watch.classes):
        raise ValueError(f"The labels in {source}, such as {rows.y[0]}, are not the run's classes.")
    own_keys = loose_fingerprints(rows.X)
    keys = (
        own_keys if run.has_model and not reading.scores else _cell_keys(run, source, reading, rows)
    )
    contents = contents_of(own_keys if rows.predictions is None else rows.predictions, rows.y)
    batch = Batch(source, "", len(rows.y), None, keys, contents, rows.group_fingerprints)
    if not run.has_model and rows.predictions is not None:
        clean = watch.top.clean
        if (len(rows.y), np.mean(rows.predictions != rows.y)) == (clean.n, clean.empirical):
            doubts.append(
                "It has just as many rows and mistakes as the certified file. If those are the "
                "same rows, they show nothing new."
            )
    batch = replace(batch, changes=changes, warnings=doubts, lacks_labels=rows.n_unlabelled > 0)
    if rows.proven is not None and run.has_model:
        rows = replace(rows, predictions=predict(run.model, rows.X))
    return NewBatch(watch, batch, rows, rows.notes)


def _reading(run: StoredRun, asked: ReadOptions) -> ReadOptions:
    """The columns have the roles that they had for the run."""
    old = run.reading
    names = (
        "classes",
        "keep_case",
        "by",
        "predictions",
        "scores",
        "positive",
        "proven",
        "needs_features",
    )
    groups = asked.groups or (old.groups if old.groups and not Path(old.groups).is_file() else None)
    return replace(asked, groups=groups, **{name: getattr(old, name) for name in names})


def _answered(
    run: StoredRun, source: str, reading: ReadOptions, rows: Data | None
) -> tuple[Data, Array | None]:
    """All rows, with or without a label, and the model's answers."""
    if rows is None:
        bare = replace(reading, groups=None, by=None, classes=None, time=None, time_format=None)
        rows = load_like(source, bare, run.schema, needs_label=False)
        if reading.predictions:
            cells = read(source, bare, run.schema).frame
            return rows, as_text(cells[find(reading.predictions, list(cells), "column")]).to_numpy()
    return rows, predict(run.model, rows.X) if run.has_model else rows.predictions


def _cell_keys(run: StoredRun, source: str, reading: ReadOptions, rows: Data) -> Array:
    """Answers and scores alone hardly tell rows apart, so all the file's columns do."""
    frame = read(source, reading, run.schema).frame.loc[rows.numbers].sort_index(axis="columns")
    return row_fingerprints(frame.apply(as_text).fillna("").astype(object))


def _hash(source: str) -> str:
    if (path := path_of(source)).is_dir():
        return hashlib.sha256("".join(map(file_hash, parquet_parts(path))).encode()).hexdigest()
    return file_hash(path) if path.is_file() else source
