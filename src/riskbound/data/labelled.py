"""From cells to features and labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.data import values
from riskbound.data.readers import read
from riskbound.data.rereading import read_like
from riskbound.data.source import Cells, Precedent, Reading, find, folded, listed
from riskbound.data.suspects import is_row_index, suspect_columns, wild_cells
from riskbound.inputs import Array, Matrix, Rows, numeric_columns, require_finite

_DIALECT = "separator", "decimal", "encoding", "header", "sheet"
_LeftOut = tuple[int, int, list[str | int] | None]


@dataclass(frozen=True)
class Schema:
    """The columns of a table. Sparse rows have no `names`: they are numbered from `first_index`."""

    label: str
    names: Sequence[str] | None
    categorical: Sequence[str]
    n_features: int
    first_index: int = 1
    # Sparse columns keep their numbers, so those to ignore are emptied in every file.
    emptied: Sequence[int] = ()
    # How the file was read, as fields of a `Reading`. Later files are read the same way.
    dialect: Mapping[str, Any] = field(default_factory=dict)
    # The file's classes, also those that were not asked for. Later files' labels are spelled so.
    classes: Sequence[str | int] = ()
    # All the file's columns, by which those of a later file without a header are named.
    columns: Sequence[str] = ()

    def name(self, position: int) -> str:
        return str(self.first_index + position) if self.names is None else self.names[position]

    def positions(self, typed: Sequence[str]) -> list[int]:
        names = [self.name(j) for j in range(self.n_features)] if typed else []
        return [names.index(find(each, names, "feature")) for each in typed]


@dataclass(frozen=True, eq=False)
class Labelled:
    """`numbers` gives each row's number in the file. `y` is empty if labels were not asked for."""

    X: Rows
    y: Array
    schema: Schema
    numbers: Array
    notes: list[str]
    groups: Array | None = None
    predictions: Array | None = None
    image_shape: tuple[int, ...] | None = None
    # The rows of the file that are not in X: without a label, and of classes not asked for.
    n_unlabelled: int = 0
    n_other_classes: int = 0
    kept_classes: list[str | int] | None = None


def load(source: str, reading: Reading) -> Labelled:
    """The labelled rows of the classes asked for. The label is the last column unless named."""
    return _table(source, read(source, reading), reading, None, needs_label=True)


def load_like(
    source: str, reading: Reading, schema: Schema, *, needs_label: bool = True
) -> Labelled:
    """Further rows for a model: its columns are found by name, and any others are ignored.

    What neither `reading` nor the file itself settles is read as in the model's own file.
    """
    label = (reading.label or schema.label) if needs_label else None
    reading = replace(reading, label=label, drop=(), categorical=())
    precedent = Precedent(
        schema.dialect, schema.names or (), schema.label, schema.columns, schema.categorical
    )
    return _table(
        source, read_like(source, reading, precedent, schema), reading, schema, needs_label
    )


def _table(
    source: str, cells: Cells, reading: Reading, like: Schema | None, needs_label: bool
) -> Labelled:
    frame, notes, names = cells.frame, list(cells.notes), list(cells.frame.columns)
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"Two columns of {source} are named {name!r}. Rename one.")
    if not len(frame):
        raise ValueError(f"{source} has no rows.")
    groups, group_column = _groups(reading, frame)
    answers = reading.predictions and find(reading.predictions, names, "column")
    dropped = [find(each, names, "column") for each in reading.drop if cells.sparse is None]
    rest = [name for name in names if name not in (group_column, answers, *dropped)]
    kept, y, predictions, label = np.ones(len(frame), dtype=bool), np.zeros(0), None, ""
    left_out: _LeftOut = 0, 0, None
    classes: Sequence[str | int] = like.classes if like else ()
    if needs_label:
        if not (reading.label or (rest and cells.has_label)):
            raise ValueError(f"{source} has no label (in an npz, y). Name it with --label.")
        label = find(reading.label, names, "column") if reading.label else rest[-1]
        if label == answers:
            raise ValueError("--predictions and --label name the same column.")
        column = _label_column(cells, label, answers, reading, classes, notes)
        kept, y, predictions, left_out = _labels(cells, column, reading, classes, notes)
        classes = sorted(column.iloc[: len(frame)].dropna().unique().tolist())

    X: Rows
    if answers:
        X, schema = np.zeros((len(y), 0)), Schema(label, [], [], 0)
    elif cells.sparse is not None:
        X, schema = _sparse_features(cells, kept, label, reading, like, notes)
    else:
        features = [name for name in rest if name != label]
        X, schema = _features(cells, kept, features, label, reading, like, notes)
        if like is None:
            notes += suspect_columns(X, y) + wild_cells(X, frame.index[kept], cells.row_name)
    if like is None:
        given = {name: getattr(reading, name) for name in _DIALECT}
        dialect = {name: value for name, value in given.items() if value is not None}
        schema = replace(
            schema, dialect={**dialect, **cells.dialect}, classes=classes, columns=names
        )
    shape = (
        cells.image_shape
        if cells.image_shape and np.prod(cells.image_shape) == X.shape[1]
        else None
    )
    numbers = frame.index.to_numpy()[kept]
    groups = None if groups is None else groups[kept]
    return Labelled(X, y, schema, numbers, notes, groups, predictions, shape, *left_out)


def _groups(reading: Reading, frame: pd.DataFrame) -> tuple[Array | None, str | None]:
    """From a column, or from the last column of a file of its own."""
    if reading.groups is None:
        return None, None
    name = None
    if reading.groups not in frame and Path(reading.groups).is_file():
        column = read(reading.groups, Reading()).frame.iloc[:, -1]
        if len(column) != len(frame):
            raise ValueError(
                f"{reading.groups} has {len(column):,} rows and the data {len(frame):,}."
            )
    else:
        column = frame[name := find(reading.groups, list(frame.columns), "column")]
    groups = values.as_text(column)
    if groups.isna().any():
        raise ValueError(f"Row {groups.isna().idxmax()} has no group. Give every row one.")
    return groups.map(folded).to_numpy(), name


def _label_column(
    cells: Cells,
    label: str,
    answers: str | None,
    reading: Reading,
    known: Sequence[str | int],
    notes: list[str],
) -> pd.Series:
    """The labels, followed by any predictions, so that both are spelled alike."""
    columns = [cells.frame[name] for name in (label, answers) if name]
    together = pd.concat([each.astype(object) for each in columns]).rename(label)
    declared = values.declared_classes(columns[0])
    return values.labels(together, cells, reading.keep_case, notes, declared, known)


def _labels(
    cells: Cells,
    together: pd.Series,
    reading: Reading,
    known: Sequence[str | int],
    notes: list[str],
) -> tuple[Array, Array, Array | None, _LeftOut]:
    """The rows to keep, their labels, any predictions, and what was left out."""
    n, label = len(cells.frame), together.name
    column = together.iloc[:n]
    kept = column.notna().to_numpy(copy=True)
    if not kept.any():
        raise ValueError(f"The label {label!r} is empty. Name another column with --label.")
    if not kept.all():
        notes.append(
            f"Left out {(~kept).sum():,} rows without a label ({cells.row_name.lower()} "
            f"{listed(column.index[~kept])}). The results speak of labelled rows only."
        )
    n_labelled, asked = int(kept.sum()), None
    if reading.classes is not None:
        present = {str(each): each for each in sorted({*column.dropna().unique(), *known})}
        is_whole = not isinstance(next(iter(present.values())), str)
        typed = [
            each.removeprefix("+").removesuffix(".0") if is_whole else each
            for each in reading.classes
        ]
        asked = sorted({present[find(each, list(present), "class")] for each in typed})
        kept &= column.isin(asked).to_numpy()
        if not kept.any():
            raise ValueError(f"No row has a class among {listed(reading.classes)}.")
    if known and (unknown := column[kept & ~column.isin(known).to_numpy()]).size:
        notes.append(
            f"{len(unknown):,} rows have a class that the model's file did not have "
            f"({listed(unknown.unique())}; it had {listed(known)}). They count as errors."
        )
    left_out = n - n_labelled, n_labelled - int(kept.sum()), asked
    if left_out[1]:
        notes.append(
            f"Left out {left_out[1]:,} of the {n:,} rows, as their class is not among "
            f"{listed(reading.classes or ())}. The results say nothing of such rows."
        )
    if len(together) == n:
        return kept, values.as_classes(column[kept]), None, left_out
    predictions = together.iloc[n:][kept]
    if predictions.isna().any():
        raise ValueError(
            f"{cells.row_name} {predictions.isna().idxmax()} has no prediction. Leaving it out "
            "would flatter the model: fill it in."
        )
    return kept, values.as_classes(column[kept]), values.as_classes(predictions), left_out


def _features(
    cells: Cells,
    kept: Array,
    names: list[str],
    label: str,
    reading: Reading,
    like: Schema | None,
    notes: list[str],
) -> tuple[pd.DataFrame, Schema]:
    frame = cells.frame.loc[kept]
    if like is not None and like.names is None:
        raise ValueError("The model was made from sparse rows. Give it a file of the same kind.")
    wanted: dict[str, tuple[str, bool | None]]
    if like is not None and like.names is not None:
        wanted = {
            name: (find(name, names, "column"), name in like.categorical) for name in like.names
        }
    else:
        forced = {find(each, names, "column") for each in reading.categorical}
        wanted = {name: (name, name in forced or None) for name in names}
        if (first := cells.unnamed_first) in wanted and first not in forced:
            if is_row_index(frame[first]):
                del wanted[first]
                notes.append(
                    "Left out the first column, which has no name and looks like a row index. "
                    "To use it, name it in the header."
                )
            else:
                notes.append(
                    f"The first column has no name, and is the feature {first!r}. If it is a row "
                    "index, pass --drop."
                )
    if not wanted:
        raise ValueError(
            "There is one column and no feature. If the separator was missed, pass --separator."
        )
    columns = {
        name: values.feature(frame[own], cells, kind, notes) for name, (own, kind) in wanted.items()
    }
    X = pd.DataFrame(columns).reset_index(drop=True)
    categorical = list(X.columns[~numeric_columns(X)])
    return X, like or Schema(label, list(X.columns), categorical, X.shape[1])


def _sparse_features(
    cells: Cells, kept: Array, label: str, reading: Reading, like: Schema | None, notes: list[str]
) -> tuple[Matrix, Schema]:
    schema = like or Schema(label, None, [], cells.sparse.shape[1], cells.first_index)
    if schema.names is not None or reading.categorical:
        raise ValueError(
            "Sparse rows have only numbered, numeric columns, and named ones are needed."
        )
    entries = cells.sparse[kept].tocoo()
    columns = entries.col + cells.first_index - schema.first_index
    known = (columns >= 0) & (columns < schema.n_features)
    if not known.all():
        notes.append(f"Ignored {(~known).sum():,} values of features that the model does not have.")
    schema = like or replace(schema, emptied=schema.positions(reading.drop))
    known &= ~np.isin(columns, schema.emptied)
    parts = (
        entries.data[known],
        (entries.row[known].astype(np.int32), columns[known].astype(np.int32)),
    )
    X = sparse.csr_array(parts, shape=(entries.shape[0], schema.n_features))
    require_finite(X)
    return X, schema
