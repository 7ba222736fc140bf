"""Delimited text: find the table in the file, check its shape, and let pandas parse it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pandas as pd

from riskbound.data.headers import below_title, find_header, has_second_header
from riskbound.data.numerals import as_strings, decimal_mark, evident_mark, marked_cells
from riskbound.data.plain_lines import PlainRows, plain_rows
from riskbound.data.records import Record, TableRows, filled_width, find_rows, records
from riskbound.data.schema import Schema
from riskbound.data.sniffing import find_separator
from riskbound.data.source import Cells, ReadOptions, listed, require_within_limits
from riskbound.data.text import bounded_lines, require_few_lines
from riskbound.options import option

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
SAMPLE_LINES = 4000
_SAMPLE_CHARACTERS = 4_000_000

Opener = Callable[[], AbstractContextManager[IO[str]]]
# Earlier releases round the last digits unless asked, and a run would not verify across them.
_EVERY_DIGIT: dict[str, Any] = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}


def read_delimited(
    open_text: Opener, reading: ReadOptions, earlier: Schema | None, row_name: str = "Line"
) -> Cells:
    """Find the table in delimited text, check its shape, and parse it.

    Text whose rows are not called lines is a sheet's cells, written out by a CSV writer.
    """
    sample = _sample(open_text)
    notes = []
    is_sheet = row_name != "Line"
    separator = reading.separator or find_separator(sample, earlier)
    if len(separator := _SEPARATOR_NAMES.get(separator, separator)) != 1:
        raise ValueError(
            f"{option('separator')} takes one character, tab or space; got {separator!r}."
        )
    if not (sampled := list(records(sample, separator))):
        raise ValueError(f"it is empty, at least in its first {SAMPLE_LINES:,} lines.")
    top = below_title(sampled, earlier)
    rows = [record.cells for record in top]
    place = f"{row_name} {top[0].position + 1 if is_sheet else top[0].line}"
    if len(top) < len(sampled):
        notes.append(f"Skipped the title above {place.lower()}.")
    has_header = reading.header
    if has_header is None:
        has_header, is_sure = find_header(rows, earlier)
        if has_header and not is_sure:
            notes.append(
                f"{place} is taken for the header. If it is a row, pass {option('header', False)}."
            )
    if has_header:
        names = rows[0]
        width = filled_width(rows[0])
        if has_second_header(rows):
            second = top[1].position + 1 if is_sheet else top[1].line
            raise ValueError(
                f"it has two header rows, {place.lower()} and {second}. Keep the one that names "
                "each column, and remove the other."
            )
    else:
        # In a short file, the last of a model's features may be missing in every row.
        needed = min(*map(len, rows), earlier.n_features if earlier else 0)
        names = []
        width = max(*map(filled_width, rows), needed)
        notes.append(
            "No header was found, so the columns are numbered. If there is one, pass "
            f"{option('header', True)}."
        )
        others = [mark for mark in "\t;|" if all(mark in "".join(row) for row in rows)]
        if others and not (reading.separator or earlier):
            notes.append(
                f"Every row holds {others[0]!r}. If it separates cells, pass {option('separator')}."
            )
    with open_text() as stream:
        require_few_lines(stream, width)
    plain = None if is_sheet else _plain_rows(open_text, separator, top, has_header, width)
    if plain is None:
        with open_text() as stream:
            found = find_rows(stream, separator, top, has_header, width, row_name, notes)
    else:
        found = TableRows(plain.positions, plain.positions + 1, footer=[])
    positions, numbers, footer = found
    if footer:
        notes.append(f"Left out the notes under the table, in {row_name.lower()} {listed(footer)}.")
    is_labelled = reading.label is not None
    column_names = names or (earlier.layout(width, is_labelled) if earlier else ())

    def mark_of(rows: Sequence[Sequence[str]]) -> str | None:
        """Choose the decimal mark from these cells, unless it was given."""
        return reading.decimal or decimal_mark(
            rows, column_names, separator, earlier, is_labelled, notes
        )

    decimal = mark_of(rows[has_header:])
    is_row = np.bincount(positions).astype(bool)

    def parse(columns: list[int], dtype: type[str] | None = None) -> pd.DataFrame:
        """Let pandas read these columns of the records that are rows."""
        with open_text() as stream:
            frame: pd.DataFrame = pd.read_csv(
                stream,
                sep=separator,
                header=None,
                usecols=columns,
                dtype=dtype,
                skiprows=lambda position: bool(position >= len(is_row) or not is_row[position]),
                skipinitialspace=True,
                skip_blank_lines=False,
                decimal=decimal or ".",
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
                **_EVERY_DIGIT,
            )
        return frame

    def text_in(column: int) -> pd.Series:
        """Give the cells of a column as text, with NaN for an empty one."""
        if plain is None or column != width - 1:
            return parse([column], str).iloc[:, 0]
        cells = as_strings(pd.Series(plain.last_cells)).str.lstrip(" ")
        return cells.mask(cells == "")

    frame = parse(list(range(width)))
    is_mark_open = not (reading.decimal or any(evident_mark(chain(*rows[has_header:]))))
    if is_mark_open and len(frame) > len(rows) - has_header:
        # The first lines held no mark, so the later ones decide.
        floats = np.flatnonzero(frame.dtypes == np.float64).tolist()
        as_written = frame.copy(deep=False)
        if floats:
            as_written[floats] = parse(floats, str)
        parsed_with = decimal or "."
        decimal = mark_of(marked_cells(as_written, SAMPLE_LINES))
        if (decimal or ".") != parsed_with:
            frame = parse(list(range(width)))
    frame = frame.set_axis(numbers)
    _refuse_repeated_header(frame, names, row_name)
    frame, kept, unnamed = _named(frame, names, earlier)
    dialect = {"separator": separator, "decimal": decimal, "header": has_header}
    return Cells(
        frame,
        row_name,
        decimal or ".",
        tuple(notes),
        dialect={name: value for name, value in dialect.items() if value is not None},
        is_decimal_given=reading.decimal is not None and not is_sheet,
        unnamed_first=unnamed,
        text_at=lambda j: text_in(kept[j]),
    )


def _plain_rows(
    open_text: Opener, separator: str, top: list[Record], has_header: bool, width: int
) -> PlainRows | None:
    """Find the rows quickly, if each of them and of the records above them is a plain line."""
    if top[0].line != top[0].position + 1:
        return None
    with open_text() as stream:
        rows = plain_rows(stream, separator, top[0].position + has_header, width)
    if rows is not None:
        require_within_limits(len(rows.positions), width)
    return rows


def _sample(open_text: Opener) -> list[str]:
    """Read a file's first lines, up to a limit on their number and their size."""
    lines = []
    size = 0
    with open_text() as stream:
        for line in islice(bounded_lines(stream), SAMPLE_LINES):
            lines.append(line)
            if (size := size + len(line)) > _SAMPLE_CHARACTERS:
                break
    return lines


def _refuse_repeated_header(frame: pd.DataFrame, header: list[str], row_name: str) -> None:
    """Refuse a row that repeats the header, which in a table of text would pass for a row."""
    if frame.shape[1] < 2 or not header or any(kind.kind in "iuf" for kind in frame.dtypes):
        return
    for j, name in enumerate(header[: frame.shape[1]]):
        frame = frame[frame[j] == name]
    if len(frame):
        raise ValueError(f"{row_name} {frame.index[0]} repeats the header. Remove it.")


def _named(
    frame: pd.DataFrame, header: list[str], earlier: Schema | None
) -> tuple[pd.DataFrame, list[int], str | None]:
    """Name a frame's columns, and leave out those that are only padding.

    It also returns the kept columns' positions, and any name that was made up for the first.
    """
    given = [name.strip() for name in header or [""] * frame.shape[1]][: frame.shape[1]]
    taken = set(given)
    needed = set(earlier.names or ()) if earlier else set()
    names = [
        name or (f"unnamed {j}" if str(j) in taken else str(j)) for j, name in enumerate(given, 1)
    ]
    keeps_empty_columns = (
        earlier and not header and len(names) in (len(needed), len(earlier.columns))
    )
    is_kept = [
        bool(given[j] or keeps_empty_columns or name in needed or frame.iloc[:, j].notna().any())
        for j, name in enumerate(names)
    ]
    unnamed = names[0] if header and not given[0] and is_kept[0] else None
    return frame.set_axis(names, axis=1).loc[:, is_kept], np.flatnonzero(is_kept).tolist(), unnamed
