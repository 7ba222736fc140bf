"""How a source is to be read, what a reader returns, and the limits on its size."""

import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

MOST_ROWS = 10_000_000
MOST_COLUMNS = 100_000
MOST_CELLS = 500_000_000
MOST_SPARSE_COLUMNS = 5_000_000
MOST_CATEGORIES = 50_000
MOST_CLASSES = 1000

MOST_BYTES = 8 * MOST_CELLS


class GeneralNote(str):
    """A reader's note that names no cell and no line, so a report for outsiders may keep it."""

    __slots__ = ()


@dataclass(frozen=True, eq=False)
class InMemory:
    """A pandas, polars or Arrow frame that stands in for a file."""

    frame: Any

    def __str__(self) -> str:
        return "the frame"


# A file's path, the name of a built-in or an OpenML set, or a frame.
Source: TypeAlias = str | InMemory


@dataclass(frozen=True)
class ReadOptions:
    """The user's options about the table. None leaves a choice to the reader."""

    label: str | None = None
    classes: Sequence[str] | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    groups: str | None = None
    predictions: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    keep_case: bool = False
    # The columns that slice the rows. They stay features unless they are dropped.
    by: Sequence[str] = ()
    # The column that is the only feature, and the class that all others are then joined against.
    scores: str | None = None
    positive: str | None = None
    # The column of an outside verifier's verdicts.
    proven: str | None = None
    # Beside predictions or verdicts, features are read only for a model, or an attack, to use.
    needs_features: bool = False
    # The column that orders the rows. It is no feature.
    time: str | None = None
    time_format: str | None = None
    # Whether 19.5% is read in "points", as 19.5, or as a "fraction".
    percent: str | None = None
    # Whether last rows that look like totals or notes are rows all the same.
    keep_footer: bool = False
    # Whether the label is a number to predict. None leaves that to its values.
    is_regression: bool | None = None

    @property
    def roles(self) -> list[str | None]:
        """List the columns that are named for a purpose of their own."""
        return [
            self.groups,
            self.predictions,
            self.scores,
            self.proven,
            self.time,
            *self.by,
            self.label,
        ]

    @property
    def has_features(self) -> bool:
        """Tell whether the columns without a role are to be read as features."""
        return self.needs_features or not (self.predictions or self.proven or self.scores)


@dataclass(frozen=True, eq=False)
class Cells:
    """A table before its columns have a meaning. Its index numbers the rows as the file does.

    `sparse` holds further numeric columns, which are numbered from `first_index`.
    """

    frame: pd.DataFrame
    row_name: str = "Row"
    decimal: str = "."
    notes: tuple[str, ...] = ()
    sparse: csr_array | None = None
    first_index: int = 1
    image_shape: tuple[int, ...] | None = None
    has_label: bool = True
    # What the reader found out about the file, as fields of a `ReadOptions`.
    dialect: Mapping[str, Any] = field(default_factory=dict)
    is_decimal_given: bool = False
    # What the first column is called, if the header has no name for it.
    unnamed_first: str | None = None
    # The text of the column at a position, if the reader has made numbers of text.
    text_at: Callable[[int], pd.Series] | None = None
    # Of the names that the sparse columns have in the file, if any.
    names_hash: str = ""
    is_array: bool = False
    # Columns that the file keeps apart, as pandas does its index. Only the checks see them.
    aside: pd.DataFrame | None = None

    @property
    def has_names(self) -> bool:
        """Tell whether the file itself names its columns."""
        return not self.is_array and self.dialect.get("header") is not False

    def as_written(self, name: str) -> pd.Series:
        """Give a column with the zeros, digits and marks that reading it as numbers would lose."""
        column = self.frame[name]
        if self.text_at is None or column.dtype.kind not in "iuf":
            return column
        text = self.text_at(list(self.frame.columns).index(name)).str.strip()
        text = text.str.replace(rf"^\+|[{self.decimal}]0*$", "", regex=True)
        return text.set_axis(column.index).rename(name)


def numbered(frame: pd.DataFrame) -> pd.DataFrame:
    """Number a frame's rows from 1, and name its columns by text."""
    return frame.set_axis(np.arange(1, len(frame) + 1)).rename(columns=str)


def index_as_columns(source: Any) -> pd.DataFrame | None:
    """Take a pandas index for further columns if it has names or dates, as after `set_index`."""
    if not isinstance(source, pd.DataFrame | pd.Series):
        return None
    index = source.index
    if not (any(index.names) or isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)):
        return None
    return index.to_frame(index=False).rename(columns={0: "index"})


def require_within_limits(n_rows: int, n_columns: int) -> None:
    """Refuse a table that has too many rows, columns or cells."""
    for count, limit, unit in (
        (n_rows, MOST_ROWS, "rows"),
        (n_columns, MOST_COLUMNS, "columns"),
        (n_rows * n_columns, MOST_CELLS, "cells"),
    ):
        if count > limit:
            raise ValueError(f"it is over the limit of {limit:,} {unit}. Use part of it.")


def listed(names: Iterable[object]) -> str:
    """Join names with commas for a message, leaving out the middle of a long list."""
    shown = [str(name) for name in names]
    return ", ".join(shown if len(shown) <= 12 else [*shown[:8], "...", *shown[-3:]])


def tidy(text: object) -> str:
    """Strip text, and write its accents in the one form that Unicode prefers."""
    return unicodedata.normalize("NFC", str(text)).strip()


def folded(text: object) -> str:
    """Reduce text to a form in which letter case and spacing make no difference."""
    return " ".join(tidy(text).split()).casefold()


def is_among(name: str, typed: Collection[str | None]) -> bool:
    """Tell whether `find` could take one of the typed names for this one."""
    return folded(name).strip("'") in {folded(each).strip("'") for each in typed if each}


def find(typed: str, names: Sequence[str], what: str) -> str:
    """Find the name that the user meant, whatever its spaces, letter case and quotes."""
    alike = [name for name in names if folded(name).strip("'") == folded(typed).strip("'")]
    matches = [typed] if typed in names else alike
    if len(matches) != 1:
        problem = "more than one" if matches else "no"
        raise ValueError(f"There is {problem} {what} {typed!r}. Choose from {listed(names)}.")
    return matches[0]
