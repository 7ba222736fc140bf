"""The feature columns of a table: its own, or those that a model needs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.data import values
from riskbound.data.model_columns import ModelColumns
from riskbound.data.schema import Schema
from riskbound.data.source import Cells, ReadOptions, find, listed
from riskbound.inputs import MISSING, Array, Matrix, numeric_columns, require_finite


def dense_features(
    cells: Cells,
    kept: Array,
    names: list[str],
    label: str,
    reading: ReadOptions,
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
            if _is_row_index(frame[first]):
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
    words = like.gap_like_categories if like else {}
    X, schema = _table(cells, frame, wanted, label, reading, like, words, notes)
    return _verbatim(X, cells, kept, {name: wanted[name][0] for name in schema.verbatim}), schema


def _is_row_index(column: pd.Series) -> bool:
    """Whether a column could be what pandas or R write before each row: whole numbers or names."""
    return column.dtype.kind in "iO" and bool(column.notna().all()) and column.is_unique


def model_features(
    cells: Cells,
    kept: Array,
    names: list[str],
    label: str,
    reading: ReadOptions,
    model: ModelColumns,
    notes: list[str],
) -> tuple[pd.DataFrame, Schema]:
    """Those that a model from a file reads, in its order."""
    found = dict(zip(model.among(cells, names), model.read, strict=True))
    if model.by_name(cells) is None and cells.unnamed_first in found:
        notes.append("The first column has no name, and is taken for the model's first.")
    wanted = {name: (name, j in model.categorical or None) for name, j in found.items()}
    words = {name: list(own) for name, j in found.items() if (own := model.categorical.get(j))}
    # Whether numbers are categories is for the model to say, and not for the file.
    declared = cells.frame.select_dtypes("category").columns
    frame = cells.frame.loc[kept].astype(dict.fromkeys(declared, object))
    X, schema = _table(cells, frame, wanted, label, reading, None, words, notes)
    verbatim = [name for name in schema.categorical if found[name] not in model.listed]
    X = _verbatim(X, cells, kept, {name: name for name in verbatim})
    return X, replace(schema, gap_like_categories=words, verbatim=verbatim)


def _verbatim(X: pd.DataFrame, cells: Cells, kept: Array, names: Mapping[str, str]) -> pd.DataFrame:
    """With the zeros, spaces and capitals that reading these columns has taken away."""
    for name, own in names.items():
        position = list(cells.frame.columns).index(own)
        written = (cells.text_at(position) if cells.text_at else cells.frame[own]).to_numpy(object)[
            kept
        ]
        is_text = np.array([isinstance(each, str) for each in written]) & X[name].notna()
        X[name] = X[name].where(~is_text, written)
    return X


def _table(
    cells: Cells,
    frame: pd.DataFrame,
    wanted: Mapping[str, tuple[str, bool | None]],
    label: str,
    reading: ReadOptions,
    like: Schema | None,
    words: Mapping[str, Sequence[str]],
    notes: list[str],
) -> tuple[pd.DataFrame, Schema]:
    """`wanted` gives each feature's name in the file, and whether it is categorical, if known."""
    columns, own_marks = {}, {}
    for name, (own, kind) in wanted.items():
        usual = like.own_marks.get(name) if like and not reading.decimal else None
        column = cells.as_written(own).loc[frame.index] if usual else frame[own]
        gaps = MISSING.difference(words.get(name, ()))
        columns[name], mark = values.feature(column, cells, kind, usual, notes, gaps)
        if mark != cells.decimal:
            own_marks[name] = mark
    X = pd.DataFrame(columns).reset_index(drop=True)
    categorical = list(X.columns[~numeric_columns(X)])
    return X, like or Schema(label, list(X.columns), categorical, X.shape[1], own_marks=own_marks)


def score_column(
    cells: Cells,
    kept: Array,
    name: str,
    label: str,
    reading: ReadOptions,
    like: Schema | None,
    notes: list[str],
) -> tuple[pd.DataFrame, Schema]:
    """A table of that one feature, with a number in every row."""
    X, schema = dense_features(cells, kept, [name], label, reading, like, notes)
    if schema.categorical:
        raise ValueError(f"--scores takes numbers, and {name!r} holds text. Try --predictions.")
    if (is_gap := X.iloc[:, 0].isna().to_numpy()).any():
        raise ValueError(
            f"{cells.row_name} {cells.frame.index[kept][is_gap.argmax()]} has no score. Leaving it "
            "out would flatter the model: fill it in."
        )
    return X, schema


def sparse_features(
    cells: Cells,
    kept: Array,
    label: str,
    reading: ReadOptions,
    like: Schema | None,
    notes: list[str],
) -> tuple[Matrix, Schema]:
    schema = like or Schema(label, None, [], cells.sparse.shape[1], cells.first_index)
    if schema.names is not None or reading.categorical:
        raise ValueError(
            "Sparse rows have only numbered, numeric columns, and named ones are needed."
        )
    if not schema.n_features:
        raise ValueError("The rows have labels but no features. Add them, as in 1:0.5 2:3.")
    if schema.names_hash and cells.names_hash not in ("", schema.names_hash):
        raise ValueError(
            "The attributes differ from the model's in their names or order, and sparse rows are "
            "matched by position. Write the rows under the header of the model's file."
        )
    entries = cells.sparse[kept].tocoo()
    if not cells.sparse.shape[1]:
        notes.append("The rows have labels but no features, so every feature is read as 0.")
    columns = entries.col + cells.first_index - schema.first_index
    known = (columns >= 0) & (columns < schema.n_features)
    if not known.all():
        notes.append(f"Ignored {(~known).sum():,} values of features that the model does not have.")
    schema = like or replace(
        schema, emptied=schema.positions(reading.drop), names_hash=cells.names_hash
    )
    known &= ~np.isin(columns, schema.emptied)
    parts = (
        entries.data[known],
        (entries.row[known].astype(np.int32), columns[known].astype(np.int32)),
    )
    X = sparse.csr_array(parts, shape=(entries.shape[0], schema.n_features))
    require_finite(X)
    return X, schema


def named_by_position(cells: Cells, like: Schema, reading: ReadOptions) -> Cells:
    """Columns without a header take the names of the model's, if they are as many."""
    features, own, needs_label = like.names or (), cells.frame.columns, reading.label is not None
    used = {*features, like.label} if needs_label else set(features)
    is_numbered = not like.dialect.get("header")
    unasked = [name for name in own if name not in reading.roles]
    is_wider = bool(like.columns and set(unasked[-1:]) - set(like.columns))
    if is_numbered and used <= set(own) and not is_wider:
        return cells
    if not (names := like.layout(len(own), needs_label)):
        if is_numbered and not used <= set(own):
            return cells
        raise ValueError(
            f"The file has {len(own):,} columns and the model's had {len(like.columns):,}. Without "
            "a header they are matched by position, so remove the others."
            if is_numbered
            else f"The file has {len(own):,} columns and no header that names the model's: "
            f"{listed(features)}. Add one."
        )
    note = f"Took the columns to be, in this order, {listed(names)}."
    return replace(cells, frame=cells.frame.set_axis(names, axis=1), notes=(*cells.notes, note))
