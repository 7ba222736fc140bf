"""Lines split into cells, and checked, so that no row is ragged or lost between stray quotes."""

import csv
from array import array
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import IO, NamedTuple

import numpy as np

from riskbound.data import text
from riskbound.data.footers import MOST_FOOTER_ROWS, is_note
from riskbound.data.numerals import looks_numeric
from riskbound.data.source import folded, listed, require_within_limits
from riskbound.inputs import MISSING, Array
from riskbound.options import option

Table = Sequence[Sequence[str]]

COMMENT_MARKS = "#", "%", "//"
_OUTER_COLUMNS = 100


class Record(NamedTuple):
    """One row of cells. `line` is its last line, and `spanned` has all of them if several."""

    position: int
    line: int
    cells: list[str]
    spanned: list[str]


def records(lines: Iterable[str], separator: str) -> Generator[Record, None, None]:
    """Split lines into records of cells, and yield those that are not blank."""
    pending: list[str] = []

    def remembered() -> Iterator[str]:
        """Yield the lines, and keep those of the current record in `pending`."""
        for line in lines:
            pending.append(line)
            yield line

    reader = csv.reader(remembered(), delimiter=separator, skipinitialspace=True)
    usual_limit = csv.field_size_limit(text.MOST_LINE_CHARACTERS)
    try:
        for position, cells in enumerate(reader):
            if any(map(str.strip, cells)):
                yield Record(position, reader.line_num, cells, pending[:] if pending[1:] else [])
            pending.clear()
    except csv.Error:
        raise ValueError(
            f"line {reader.line_num - len(pending) + 1} opens a quote that is not closed within "
            f"{text.MOST_LINE_CHARACTERS:,} characters. Remove it or close it."
        ) from None
    finally:
        csv.field_size_limit(usual_limit)


def filled_width(cells: list[str]) -> int:
    """Count a row's cells, without the empty ones at its end."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def holds_names(row: Sequence[str], names: Sequence[str]) -> bool:
    """Tell whether a row has all of these names, whatever their case and spaces."""
    return bool(names) and set(map(folded, names)) <= set(map(folded, row))


def outer_columns(width: int) -> list[int]:
    """List the first and the last columns, by which a wide table is judged."""
    return [j for j in range(width) if min(j, width - 1 - j) < _OUTER_COLUMNS]


def filled_cells(rows: Table, j: int) -> list[str]:
    """List the stripped cells of column `j` that are no missing value."""
    return [cell for row in rows if j < len(row) and (cell := row[j].strip()) not in MISSING]


def categories(rows: Table) -> dict[int, set[str]]:
    """Give, by position, the values of each column that repeats a few of them."""
    columns = {j: filled_cells(rows, j) for j in outer_columns(len(rows[0]) if rows else 0)}
    return {j: set(cells) for j, cells in columns.items() if 0 < 2 * len(set(cells)) <= len(cells)}


class TableRows(NamedTuple):
    """The rows' positions among a file's records and their numbers in it, and any notes' below."""

    positions: Array
    numbers: Array
    footer: list[int]


def find_rows(
    stream: IO[str],
    separator: str,
    top: list[Record],
    has_header: bool,
    width: int,
    row_name: str,
    notes: list[str],
) -> TableRows:
    """Find the records that are rows. One of another width is refused, unless it is a last note."""
    positions = array("q")
    numbers = array("q")
    footer: list[int] = []
    starts = array("q")
    categorical = categories([sampled.cells for sampled in top[has_header:] if not sampled.spanned])
    first = top[0].position + has_header
    is_sheet = row_name != "Line"
    ragged: dict[int, list[str]] = {}
    with closing(records(text.bounded_lines(stream), separator)) as all_records:
        for record in all_records:
            position, line, cells, spanned = record
            if is_sheet:
                line = position + 1
            elif spanned:
                _require_one_row(record, separator, width, categorical)
                starts.append(line - len(spanned) + 1)
            if position < first:
                continue
            if len(cells) != width and not filled_width(cells) <= width <= len(cells):
                ragged[line] = cells
                if len(ragged) > MOST_FOOTER_ROWS:
                    raise _ragged(ragged, width, row_name, is_whole_list=False)
                continue
            positions.append(position)
            numbers.append(line)
    first_cells = {sampled.cells[0] for sampled in top if len(sampled.cells) >= width}
    for line, cells in reversed(list(ragged.items())):
        is_last = bool(numbers) and line > numbers[-1]
        if not (is_last and is_note(cells, width) and cells[0] not in first_cells):
            raise _ragged(ragged, width, row_name, is_whole_list=True)
        footer.insert(0, line)
        del ragged[line]
    if not numbers:
        raise ValueError("it has no rows under its header.")
    require_within_limits(len(numbers), width)
    if starts:
        notes.append(
            f"Quoted cells span several lines in {len(starts):,} rows, first from line {starts[0]}."
        )
    return TableRows(np.asarray(positions), np.asarray(numbers), footer)


def _ragged(
    ragged: Mapping[int, list[str]], width: int, row_name: str, is_whole_list: bool
) -> ValueError:
    """Make the error for rows whose number of cells is not the table's."""
    (line, cells), *others = ragged.items()
    is_comment = cells[0].startswith(COMMENT_MARKS)
    remedy = "Remove the comment" if is_comment else f"Correct it, or pass {option('separator')}"
    message = (
        f"{row_name.lower()} {line} has {len(cells)} cells where the table has {width}. {remedy}."
    )
    if others:
        further = "" if is_whole_list else ", and perhaps more"
        message += f" Also of another width: {listed([line for line, _ in others])}{further}."
    return ValueError(message)


def _require_one_row(
    record: Record, separator: str, width: int, known: Mapping[int, set[str]]
) -> None:
    """Refuse a record of several lines if its quotes are uneven, or most lines fit the table."""

    def is_row(line: str) -> bool:
        """Tell whether a line would be a row of the table, but for a stray quote."""
        unquoted = line.replace('"', "") if line.count('"') % 2 else line
        cells = next(csv.reader([unquoted], delimiter=separator, skipinitialspace=True))
        return filled_width(cells) <= width <= len(cells) and all(
            cell in known.get(j, [cell]) or cell in MISSING or looks_numeric(cell)
            for j, cell in enumerate(map(str.strip, cells))
            if "\n" not in "".join(record.cells[j : j + 1])
        )

    lines = [line for line in record.spanned if line.strip()]
    if "".join(lines).count('"') % 2 or sum(map(is_row, lines)) > max(1, len(lines) / 2):
        raise ValueError(
            f"line {record.line - len(record.spanned) + 1} opens a quote that runs on to line "
            f"{record.line}, which would make one row of those lines. Remove the stray quote, or "
            "double it within a quoted cell."
        )
