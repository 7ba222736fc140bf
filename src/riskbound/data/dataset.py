"""From cells to features and labels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskbound.data.amounts import POINTS
from riskbound.data.classes import LeftOut, NoLabelsError, label_column, labelled_rows, typed_class
from riskbound.data.features import (
    dense_features,
    model_features,
    named_by_position,
    score_column,
    sparse_features,
)
from riskbound.data.labelled import Data
from riskbound.data.labels import first_rounded, joined_spellings, respelled
from riskbound.data.model_columns import ModelColumns
from riskbound.data.problems import Problems
from riskbound.data.readers import read
from riskbound.data.schema import Schema
from riskbound.data.source import (
    Cells,
    InMemory,
    ReadOptions,
    Source,
    find,
    folded,
    is_among,
    listed,
)
from riskbound.data.targets import read_targets, with_target
from riskbound.data.task import is_regression, refuse_quantity
from riskbound.data.times import Times
from riskbound.data.values import as_text, verdicts
from riskbound.data.wild_cells import wild_cells
from riskbound.inputs import FEWEST_NAMED, Array, Rows, against_the_rest, as_pandas
from riskbound.options import option

_LABEL_NAMES = "label", "class", "target", "y", "outcome"
_ROWS_EXAMINED = 10_000
_DIALECT = "separator", "decimal", "encoding", "header", "sheet", "percent"


def load(source: Source, reading: ReadOptions, model: ModelColumns | None = None) -> Data:
    """Read a table's labelled rows, of the classes asked for.

    Unless it is named, the label is the last column that the `model` does not read.
    """
    return _table(source, read(source, reading), reading, None, True, model)


def load_like(
    source: Source, reading: ReadOptions, schema: Schema, *, needs_label: bool = True
) -> Data:
    """Read further rows for a model, finding its columns by name and ignoring any others.

    What neither `reading` nor the file itself settles is read as in the model's own file.
    """
    label = (reading.label or schema.label) if needs_label else None
    reading = replace(reading, label=label, drop=(), categorical=())
    cells = read(source, reading, schema)
    if cells.dialect.get("header") is False:
        cells = named_by_position(cells, schema, reading)
    return _table(source, cells, reading, schema, needs_label)


def _table(
    source: Source,
    cells: Cells,
    reading: ReadOptions,
    earlier: Schema | None,
    needs_label: bool,
    model: ModelColumns | None = None,
) -> Data:
    """Give each column its role, and read features, labels and the rest from the cells."""
    frame = cells.frame
    notes = list(cells.notes)
    names = list(cells.frame.columns)
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        remedy = (
            f", or pass {option('header', False)} if that line is a row" if cells.dialect else ""
        )
        raise ValueError(f"Two columns of {source} are named {name!r}. Rename one{remedy}.")
    if reading.time_format and not reading.time:
        raise ValueError(f"{option('time_format')} is for the column that {option('time')} names.")
    if not len(frame):
        raise ValueError(f"{source} has no rows.")
    problems = Problems()
    groups = None
    group_column = _group_column(reading, cells)
    with problems.gathering():
        groups = _groups(reading, cells, notes)
    prediction_column = reading.predictions and find(reading.predictions, names, "column")
    dropped = [find(each, names, "column") for each in reading.drop if cells.sparse is None]
    asked = reading.scores, reading.proven, reading.time
    scores, proven, time = (each and find(each, names, "column") for each in asked)
    by = list(dict.fromkeys(find(each, names, "column") for each in reading.by))
    if proven and proven == prediction_column:
        raise ValueError(
            f"{option('proven')} and {option('predictions')} name the same column, {proven!r}."
        )
    by_name = model.by_name(cells) if model and cells.sparse is None else None
    read_by_model = by_name or (earlier and earlier.names) or ()
    without_role = [
        name
        for name in names
        if name not in (group_column, prediction_column, scores, proven, *dropped)
        and (name != time or name in read_by_model)
    ]
    kept = np.ones(len(frame), dtype=bool)
    y = np.zeros(0)
    predictions = None
    label = ""
    left_out = LeftOut()
    targets = None
    classes: Sequence[str | int] = earlier.classes if earlier else ()
    if needs_label:
        unread = [name for name in without_role if name not in (by_name or ())]
        if not (reading.label or (unread and cells.has_label)):
            raise ValueError(
                f"{source} has no label (in an npz, y). Name it with {option('label')}."
            )
        if earlier and reading.label and not is_among(reading.label, names):
            raise NoLabelsError(
                f"There is no column {reading.label!r}. Choose from {listed(names)}."
            )
        label = find(reading.label, names, "column") if reading.label else unread[-1]
        if not reading.label and (by_name or scores):
            _require_only_candidate(frame, label, [each for each in unread if each not in by])
        roles: dict[str | None, str] = {
            prediction_column: "predictions",
            scores: "scores",
            proven: "proven",
            time: "time",
        }
        if role := "by" if label in by else roles.get(label):
            raise ValueError(
                f"{option(role)} and {option('label')} name the same column, {label!r}."
            )
        with problems.gathering():
            if _is_regression(cells, label, reading, earlier, model, notes):
                if not (reading.label or (by_name and unread == [label])):
                    _require_evident_target(label)
                # A model from a file does not say how it takes a percentage.
                percent = reading.percent or (None if model else POINTS)
                targets = read_targets(
                    cells, label, prediction_column, reading, earlier, percent, notes
                )
                kept, y, predictions, _ = targets
                left_out = LeftOut(n_unlabelled=int((~kept).sum()))
            else:
                gap_like = model.gap_like_classes if model else ()
                column = label_column(
                    cells, label, prediction_column, reading, classes, notes, gap_like
                )
                kept, y, predictions, left_out = labelled_rows(
                    cells, column, reading, classes, notes
                )
                counts = column.iloc[: len(frame)].value_counts()
                # A rare label that was not asked for is one row's own text, which no run may store.
                is_stray = (counts < FEWEST_NAMED) & ~counts.index.isin(y) & (not scores)
                classes = sorted(counts.index[~is_stray].tolist())
        categorical = [name for name in reading.categorical if not is_among(label, [name])]
        reading = replace(reading, categorical=categorical)

    features = [name for name in without_role if name != label]
    with problems.gathering():
        X, schema = _features(cells, kept, features, label, reading, earlier, model, notes)
    with problems.gathering():
        times = _times(cells, time, kept, reading) if time else None
    with problems.gathering():
        is_proven = verdicts(cells, proven, kept) if proven else None
    problems.raise_any()

    if scores and reading.positive and len(present := earlier.classes if earlier else classes) > 2:
        y = against_the_rest(y, typed_class(reading.positive, present))
    if earlier is None:
        given = {name: getattr(reading, name) for name in _DIALECT}
        dialect = {name: value for name, value in given.items() if value is not None}
        schema = replace(
            schema,
            dialect={**dialect, **cells.dialect},
            classes=classes,
            columns=names,
            frame_labels=[] if targets else _frame_labels(source, label, kept, y),
        )
        if targets:
            schema = with_target(schema, targets.written, cells.decimal)
    elif not reading.has_features:
        schema = replace(schema, is_regression=earlier.is_regression)
    shape = (
        cells.image_shape
        if cells.image_shape and np.prod(cells.image_shape) == X.shape[1]
        else None
    )
    used = {label, group_column, prediction_column, proven, time, *map(folded, schema.names or ())}
    other_names = [name for name in names if name not in used and folded(name) not in used]
    data = Data(
        X=X,
        y=y,
        schema=schema,
        numbers=frame.index.to_numpy()[kept],
        positions=np.arange(kept.sum()),
        multiplicity=np.ones(kept.sum(), dtype=int),
        notes=notes,
        other_columns=frame.loc[kept, other_names],
        groups=None if groups is None else groups[kept],
        slices=_slices(cells, by, reading, notes)[kept] if by else None,
        times=times,
        predictions=predictions,
        proven=is_proven,
        image_shape=shape,
        n_unlabelled=left_out.n_unlabelled,
        n_other_classes=left_out.n_other_classes,
        kept_classes=left_out.kept_classes,
        is_by_position=bool(model and by_name is None),
        is_from_file=True,
    )
    return data if cells.aside is None else data.with_other_columns(cells.aside[kept])


def _is_regression(
    cells: Cells,
    label: str,
    reading: ReadOptions,
    earlier: Schema | None,
    model: ModelColumns | None,
    notes: list[str],
) -> bool:
    """Tell whether the label is a number to predict: by an earlier file, the options or itself."""
    if earlier:
        return earlier.is_regression
    if is_among(label, reading.categorical):
        if reading.is_regression:
            raise ValueError(
                f"{option('categorical')} makes classes of the label {label!r}, and the model or "
                "the options are for a regression. Leave the label out of it."
            )
        return False
    if reading.is_regression is None:
        return is_regression(cells, label, reading, notes)
    if not (reading.is_regression or model or reading.classes):
        refuse_quantity(cells, label)
    return reading.is_regression


def _require_evident_target(guess: str) -> None:
    """Refuse to guess a regression's label, which any numeric column could be, but by its name."""
    if folded(guess) not in _LABEL_NAMES:
        raise ValueError(
            f"The label was guessed to be {guess!r}, and a regression could predict any column of "
            f"numbers. Pass {option('label', guess)}, or name another column."
        )


def _features(
    cells: Cells,
    kept: Array,
    names: list[str],
    label: str,
    reading: ReadOptions,
    earlier: Schema | None,
    model: ModelColumns | None,
    notes: list[str],
) -> tuple[Rows, Schema]:
    """Read the features of the `kept` rows from the columns `names`, which have no other role."""
    if reading.scores:
        scores = find(reading.scores, list(cells.frame.columns), "column")
        return score_column(cells, kept, scores, label, reading, earlier, notes)
    if not reading.has_features:
        return pd.DataFrame(index=range(kept.sum())), Schema(label, [], [], 0)
    if cells.sparse is not None:
        cells = model.aligned(cells) if model else cells
        return sparse_features(cells, kept, label, reading, earlier, notes)
    if model:
        return model_features(cells, kept, names, label, reading, model, notes)
    X, schema = dense_features(cells, kept, names, label, reading, earlier, notes)
    if earlier is None and not (reading.predictions or reading.proven):
        notes += wild_cells(X, cells.frame.index[kept], cells.row_name)
    return X, schema


def _frame_labels(source: Source, label: str, kept: Array, y: Array) -> list[tuple[Any, Any]]:
    """Pair each class with a frame's own label, where that is a truth or a numeral in text."""
    if not (isinstance(source, InMemory) and len(y)):
        return []
    frame = as_pandas(source.frame).rename(columns=str)
    if label not in frame:
        return []
    classes, first_rows = np.unique(y, return_index=True)
    given = frame[label].iloc[np.flatnonzero(kept)[first_rows]].tolist()
    return [
        (as_read, own)
        for as_read, own in zip(classes.tolist(), given, strict=True)
        if isinstance(own, str | bool) and type(own) is not type(as_read)
    ]


def _times(cells: Cells, name: str, kept: Array, reading: ReadOptions) -> Times:
    """Rank the `kept` rows in time by the column `name`."""
    column = cells.as_written(name) if reading.time_format else cells.frame[name]
    return Times.of(column[kept], cells.decimal, cells.row_name, reading.time_format)


def _require_only_candidate(frame: pd.DataFrame, guess: str, unused: list[str]) -> None:
    """Refuse to guess the label if another column that nothing reads could be it just as well."""
    if folded(guess) in _LABEL_NAMES:
        return
    n_values = frame[unused].iloc[:_ROWS_EXAMINED].nunique()
    is_candidate = n_values.between(2, max(2, n_values.get(guess, 0)))
    if rivals := [name for name in unused if is_candidate[name] and name != guess]:
        raise ValueError(
            f"The label could be {listed([*rivals, guess])}, since the model reads none of them. "
            f"Name it with {option('label')}."
        )


def _slices(cells: Cells, names: list[str], reading: ReadOptions, notes: list[str]) -> pd.DataFrame:
    """Read the columns to slice by."""
    return pd.DataFrame({name: _slice_column(cells, name, reading, notes) for name in names})


def _slice_column(cells: Cells, name: str, reading: ReadOptions, notes: list[str]) -> pd.Series:
    """Read a column to slice by: numbers, or text with its spellings joined as a label's are."""
    if (column := cells.frame[name]).dtype.kind in "iuf":
        return column
    # NA may be North America, so only an empty cell is a missing value.
    text = as_text(column, [""], cells.decimal)
    return text if reading.keep_case else respelled(text, (), (), notes)


def _group_column(reading: ReadOptions, cells: Cells) -> str | None:
    """Name the table's column of groups, unless there are none or they have a file of their own."""
    if reading.groups is None or (
        reading.groups not in cells.frame and Path(reading.groups).is_file()
    ):
        return None
    return find(reading.groups, list(cells.frame.columns), "column")


def _groups(reading: ReadOptions, cells: Cells, notes: list[str]) -> Array | None:
    """Read each row's group from a column, or from the last column of a file of its own."""
    if reading.groups is None:
        return None
    if (name := _group_column(reading, cells)) is None:
        n_rows = len(cells.frame)
        cells = read(reading.groups, ReadOptions())
        if len(cells.frame) != n_rows:
            raise ValueError(
                f"{reading.groups} has {len(cells.frame):,} rows and the data {n_rows:,}."
            )
        name = cells.frame.columns[-1]
    groups = as_text(cells.frame[name])
    if groups.isna().any():
        raise ValueError(f"Row {groups.isna().idxmax()} has no group. Give every row one.")
    # Spellings are joined, so that no group is on both sides of a split, or missed in a later file.
    groups = groups.map(folded)
    written = cells.as_written(name)
    if joined := joined_spellings(as_text(written), groups):
        notes.append(
            f"In {name!r}, read as one group {listed(joined)}. If they differ, rename one."
        )
    if rounded := first_rounded(written):
        notes.append(
            f"Groups such as {rounded:g} in {name!r} are too long for floats, so several may "
            "have become one. Store them as text."
        )
    return np.asarray(groups)
