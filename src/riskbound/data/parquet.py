"""Parquet, of which only the columns with one plain value a cell are read."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskbound.data.schema import Schema
from riskbound.data.source import (
    Cells,
    ReadOptions,
    index_as_columns,
    is_among,
    listed,
    numbered,
    opened,
    require_within_limits,
)


def read_parquet(path: Path, reading: ReadOptions, like: Schema | None) -> Cells:
    from pyarrow import ArrowException, parquet

    try:
        with opened(path) as stream:
            file = parquet.ParquetFile(stream)
            require_within_limits(file.metadata.num_rows, file.metadata.num_columns)
            unread = [each.name for each in file.schema_arrow if not _is_read(each, reading, like)]
            # As floats, long whole numbers beside a gap would lose digits.
            frame = file.read().drop_columns(unread).to_pandas(integer_object_nulls=True)
    except ArrowException as error:
        raise ValueError(str(error)) from None

    # pandas stores its index among the columns. It becomes one only if it is asked for by name.
    asked = [*reading.roles, *reading.drop]
    asked += (like.names or ()) if like else ()
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    notes = []
    if unasked := [repr(name) for name in levels if not is_among(name, asked)]:
        notes.append(
            f"Left out the stored pandas index, {listed(unasked)}. To use it, name it in --label "
            "or --groups, or save the table after reset_index()."
        )
    extra = {name: frame.index.get_level_values(name) for name in levels if is_among(name, asked)}
    # Empty columns stand in for the unread ones, so that --drop finds their names.
    extra |= dict.fromkeys(unread, np.nan)
    parts = pd.DataFrame(extra, index=range(len(frame))), frame
    aside = index_as_columns(frame)
    return Cells(
        pd.concat(map(numbered, parts), axis="columns"),
        notes=tuple(notes),
        aside=None if aside is None else aside.drop(columns=list(extra), errors="ignore"),
    )


def _is_read(column: Any, reading: ReadOptions, like: Schema | None) -> bool:
    """Lists, structs, maps and bytes are not. Such a column is refused if it would be used."""
    from pyarrow import types

    kind = getattr(column.type, "storage_type", column.type)
    kind = kind.value_type if types.is_dictionary(kind) else kind
    if not types.is_nested(kind) and (
        "binary" not in str(kind) or is_among(column.name, [reading.groups])
    ):
        return True
    is_feature = reading.has_features and (
        is_among(column.name, like.names or ()) if like else not is_among(column.name, reading.drop)
    )
    if is_feature or is_among(column.name, reading.roles):
        raise ValueError(
            f"column {column.name!r} holds {column.type}, not one number or text a cell. "
            "Convert it to such columns, or leave it out with --drop."
        )
    return False
