"""The feature columns of a table: its own, or those that a model needs."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.data.amounts import PERCENT, POINTS
from riskbound.data.feature_values import Expected, read_feature
from riskbound.data.gaps import EXPORTED_GAPS
from riskbound.data.model_columns import ModelColumns
from riskbound.data.numerals import format_of_numerals, in_format
from riskbound.data.problems import Problems
from riskbound.data.schema import Schema
from riskbound.data.source import Cells, ReadOptions, find, is_among, listed
from riskbound.inputs import MISSING, Array, Matrix, numeric_columns, require_finite
from riskbound.options import option


def dense_features(
    cells: Cells,
    kept: Array,
    names: list[str],
    label: str,
    reading: ReadOptions,
    earlier: Schema | None,
    notes: list[str],
) -> tuple[pd.DataFrame, Schema]:
    """Read a table's own features or, given `earlier`, those of a model's earlier file."""
    if earlier is not None:
        return _features_like(cells, kept, names, reading, earlier, notes), earlier
    frame = cells.frame.loc[kept]
    names = list(names)
    forced = {find(each, names, "column") for each in reading.categorical}
    if (first := cells.unnamed_first) in names and first not in forced:
        if _is_row_index(frame[first]):
            names.remove(first)
            notes.append(
                "Left out the first column, which has no name and looks like a row index. "
                "To use it, name it in the header."
            )
        else:
            notes.append(
                f"The first column has no name, and is the feature {first!r}. If it is a row "
                f"index, pass {option('drop')}."
            )
    if not names:
        raise ValueError(
            "There is one column and no feature. If the separator was missed, pass "
            f"{option('separator')}."
        )
    expected = Expected(
        gaps=MISSING.union(EXPORTED_GAPS),
        percent=reading.percent or POINTS,
        is_percent_given=bool(reading.percent),
        may_hold_truths=True,
    )
    wanted = {
        name: (name, replace(expected, is_categorical=name in forced or None)) for name in names
    }
    X, schema = _table(cells, frame, wanted, label, notes)
    return X, replace(schema, further_gaps=EXPORTED_GAPS)


def _features_like(
    cells: Cells,
    kept: Array,
    names: list[str],
    reading: ReadOptions,
    earlier: Schema,
    notes: list[str],
) -> pd.DataFrame:
    """Read the features that a model's earlier file had, in the way that it was read."""
    if earlier.names is None:
        raise ValueError("The model was made from sparse rows. Give it a file of the same kind.")
    if len(absent := [name for name in earlier.names if not is_among(name, names)]) > 1:
        lacking = listed(list(map(repr, absent)))
        raise ValueError(f"There is no column {lacking}. Choose from {listed(names)}.")
    wanted = {
        name: (find(name, names, "column"), as_in_earlier_file(name, earlier, reading))
        for name in earlier.names
    }
    X, _ = _table(cells, cells.frame.loc[kept], wanted, earlier.label, notes)
    X = _verbatim(X, cells, kept, {name: wanted[name][0] for name in earlier.verbatim})
    return X.assign(
        **{name: in_format(X[name], form) for name, form in earlier.numeral_formats.items()}
    )


def as_in_earlier_file(name: str, earlier: Schema, reading: ReadOptions) -> Expected:
    """Say what is expected of a column, given how it was read in a model's earlier file."""
    usual_percent = earlier.dialect.get("percent", POINTS)
    had_percent = earlier.signs.get(name) == PERCENT
    if had_percent and reading.percent not in (None, usual_percent):
        raise ValueError(
            f"The model's own file was read with {option('percent', usual_percent)}. Keep to it."
        )
    return Expected(
        is_categorical=name in earlier.categorical,
        gaps=MISSING.union(earlier.further_gaps).difference(
            earlier.gap_like_categories.get(name, ())
        ),
        decimal=None if reading.decimal else earlier.own_marks.get(name),
        sign=earlier.signs.get(name, ""),
        percent=usual_percent if had_percent else reading.percent,
        is_percent_given=bool(reading.percent),
        holds_truths=name in earlier.truths,
    )


def _is_row_index(column: pd.Series) -> bool:
    """Tell whether a column could be a row index of pandas or R: distinct numbers or names."""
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
    """Read the features that a model from a file takes, in its order."""
    positions = dict(zip(model.among(cells, names), model.read, strict=True))
    if model.by_name(cells) is None and cells.unnamed_first in positions:
        notes.append("The first column has no name, and is taken for the model's first.")
    gap_like = {
        name: list(model.categorical[j])
        for name, j in positions.items()
        if model.categorical.get(j)
    }
    wanted = {}
    for name, j in positions.items():
        expected = Expected(
            is_categorical=j in model.categorical or None,
            gaps=MISSING.difference(gap_like.get(name, ())),
            percent=reading.percent,
            is_percent_given=bool(reading.percent),
        )
        wanted[name] = name, expected
    # Whether numbers are categories is for the model to say, and not for the file.
    declared = cells.frame.select_dtypes("category").columns
    frame = cells.frame.loc[kept].astype(dict.fromkeys(declared, object))
    X, schema = _table(cells, frame, wanted, label, notes)
    verbatim = [name for name in schema.categorical if positions[name] not in model.listed]
    X = _verbatim(X, cells, kept, {name: name for name in verbatim})
    formats = {name: form for name in verbatim if (form := format_of_numerals(X[name]))}
    return X, replace(
        schema, gap_like_categories=gap_like, verbatim=verbatim, numeral_formats=formats
    )


def _verbatim(X: pd.DataFrame, cells: Cells, kept: Array, names: Mapping[str, str]) -> pd.DataFrame:
    """Restore the zeros, spaces and capitals that reading these columns has taken away."""
    for name, name_in_file in names.items():
        position = list(cells.frame.columns).index(name_in_file)
        column = cells.text_at(position) if cells.text_at else cells.frame[name_in_file]
        written = column.to_numpy(object)[kept]
        is_text = np.array([isinstance(cell, str) for cell in written]) & X[name].notna()
        X[name] = X[name].where(~is_text, written)
    return X


def _table(
    cells: Cells,
    frame: pd.DataFrame,
    wanted: Mapping[str, tuple[str, Expected]],
    label: str,
    notes: list[str],
) -> tuple[pd.DataFrame, Schema]:
    """Read the `wanted` features, each from its name in the file and as is expected of it."""
    features = {}
    problems = Problems()
    for name, (name_in_file, expected) in wanted.items():
        column = frame[name_in_file]
        if expected.decimal:
            column = cells.as_written(name_in_file).loc[frame.index]
        with problems.gathering():
            features[name] = read_feature(column, cells, expected, notes)
    problems.raise_any()
    columns = {name: feature.values for name, feature in features.items()}
    X = pd.DataFrame(columns).reset_index(drop=True)
    return X, Schema(
        label,
        list(X.columns),
        list(X.columns[~numeric_columns(X)]),
        X.shape[1],
        own_marks={
            name: feature.decimal
            for name, feature in features.items()
            if feature.decimal != cells.decimal
        },
        signs={name: feature.sign for name, feature in features.items() if feature.sign},
        truths=[name for name, feature in features.items() if feature.holds_truths],
    )


def score_column(
    cells: Cells,
    kept: Array,
    name: str,
    label: str,
    reading: ReadOptions,
    earlier: Schema | None,
    notes: list[str],
) -> tuple[pd.DataFrame, Schema]:
    """Read the column of scores as the only feature, and refuse text or a missing value."""
    X, schema = dense_features(cells, kept, [name], label, reading, earlier, notes)
    if schema.categorical:
        raise ValueError(
            f"{option('scores')} takes numbers, and {name!r} holds text. Try "
            f"{option('predictions')}."
        )
    if (is_missing := X.iloc[:, 0].isna().to_numpy()).any():
        raise ValueError(
            f"{cells.row_name} {cells.frame.index[kept][int(is_missing.argmax())]} has no score. "
            "Leaving it out would flatter the model: fill it in."
        )
    return X, schema


def sparse_features(
    cells: Cells,
    kept: Array,
    label: str,
    reading: ReadOptions,
    earlier: Schema | None,
    notes: list[str],
) -> tuple[Matrix, Schema]:
    """Read sparse rows, with their columns numbered as in any earlier file of the model."""
    assert cells.sparse is not None
    schema = earlier or Schema(label, None, [], cells.sparse.shape[1], cells.first_index)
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
    schema = earlier or replace(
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


def named_by_position(cells: Cells, earlier: Schema, reading: ReadOptions) -> Cells:
    """Give columns without a header the names of the model's, if they are as many."""
    features = earlier.names or ()
    in_file = cells.frame.columns
    needs_label = reading.label is not None
    used = {*features, earlier.label} if needs_label else set(features)
    is_numbered = not earlier.dialect.get("header")
    unasked = [name for name in in_file if name not in reading.roles]
    is_wider = bool(earlier.columns and set(unasked[-1:]) - set(earlier.columns))
    if is_numbered and used <= set(in_file) and not is_wider:
        return cells
    if not (names := earlier.layout(len(in_file), needs_label)):
        if is_numbered and not used <= set(in_file):
            return cells
        raise ValueError(
            f"The file has {len(in_file):,} columns and the model's had {len(earlier.columns):,}. "
            "Without a header they are matched by position, so remove the others."
            if is_numbered
            else f"The file has {len(in_file):,} columns and no header that names the model's: "
            f"{listed(features)}. Add one."
        )
    note = f"Took the columns to be, in this order, {listed(names)}."
    return replace(
        cells, frame=cells.frame.set_axis(list(names), axis=1), notes=(*cells.notes, note)
    )
