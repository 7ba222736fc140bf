"""Lines split into cells, with no row lost between two stray quotes."""

import csv
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import NamedTuple

from riskbound.data import text
from riskbound.data.numerals import looks_numeric
from riskbound.inputs import MISSING


class Record(NamedTuple):
    """`line` is the last of its lines. They are kept in `spanned` if there are several."""

    position: int
    line: int
    cells: list[str]
    spanned: list[str]


def records(lines: Iterable[str], separator: str) -> Generator[Record, None, None]:
    """Those that are not blank."""
    pending: list[str] = []

    def remembered() -> Iterator[str]:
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
    """Without the empty cells at the end."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def require_one_row(
    record: Record, separator: str, width: int, categories: Mapping[int, set[str]]
) -> None:
    """Refuses a record of several lines if its quotes are uneven, or most lines fit the table."""

    def is_row(line: str) -> bool:
        unquoted = line.replace('"', "") if line.count('"') % 2 else line
        cells = next(csv.reader([unquoted], delimiter=separator, skipinitialspace=True))
        return filled_width(cells) <= width <= len(cells) and all(
            cell in categories.get(j, [cell]) or cell in MISSING or looks_numeric(cell)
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
