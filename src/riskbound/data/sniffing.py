"""The separator and the header of delimited text.

DuckDB's sniffer finds both. It is shown an outline of the first lines and never the file, so it
cannot skip a row, and it need not know our gaps and decimal commas.
"""

import csv
import glob
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from riskbound.data.numerals import looks_numeric
from riskbound.data.source import Precedent, folded
from riskbound.inputs import MISSING

Table = Sequence[Sequence[str]]

# The sample may end within a quoted cell.
_QUOTED = re.compile(r'(?<![^,;|\t\n ])"(?:[^"]+|"")*+"?')
# A whole cell such as -1.234,5, in a line that has a separator other than the comma.
_COMMA_NUMBER = re.compile(
    r"(?:^|(?<=[;|\t]))[^,;|\t]{0,20}\d,\d+ ?%? *(?=[;|\t])|(?<=[;\t])[^,;|\t]{0,20}\d,\d+ *$"
    r"|(?<=\|)[-+\d. ]{1,20},\d+ *$"
)
_LINES_SHOWN = 200
# The sniffer's time and memory grow with the columns.
_COLUMNS_SHOWN = 200
_FEWEST_ROWS_TO_JUDGE = 20


class _Sniffed(NamedTuple):
    separator: str
    has_header: bool
    types: list[str]


@cache
def _database() -> Any:
    import duckdb

    return duckdb.connect(
        config={
            "threads": 1,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
        }
    )


def _sniff(lines: Sequence[str], *, ignore_errors: bool = False) -> _Sniffed:
    import duckdb

    with TemporaryDirectory() as folder, _database().cursor() as cursor:
        path = Path(folder, "outline.csv")
        path.write_text("\n".join(lines) + "\n", encoding="ascii")
        try:
            separator, has_header, columns = cursor.execute(
                "SELECT Delimiter, HasHeader, Columns FROM sniff_csv(?, quote='', escape='', "
                "comment='', skip=0, auto_type_candidates=['DOUBLE'], ignore_errors=?)",
                [glob.escape(str(path)), ignore_errors],
            ).fetchone()
        except duckdb.InvalidInputException:
            return _Sniffed(",", False, [])
    return _Sniffed(separator, has_header, [column["type"] for column in columns])


def find_separator(sample: str, precedent: Precedent) -> str | None:
    """None for a single column."""
    usual: str | None = precedent.dialect.get("separator")
    if usual and _is_separated_as_before(sample, usual, precedent):
        return usual
    lines = [_COMMA_NUMBER.sub("0", line) for line in _filled_lines(_QUOTED.sub("x", sample))]
    outline = [re.sub(r"[^,;|\t]+", "x", line)[: 2 * _COLUMNS_SHOWN] for line in lines]
    outlines = {"": outline}
    # A space within a model's only feature, a category, separates nothing.
    if not len(precedent.features) == len(precedent.categorical) == 1 or usual in (None, " "):
        words = (re.findall("[^ ]+", line)[:_COLUMNS_SHOWN] for line in lines)
        outlines[" "] = [",".join("x" * len(each)) for each in words]
    # All lines if they agree. Failing that, most of those that are too far down to be a title.
    for start, ignore_errors in (0, False), (len(lines) // 2, False), (len(lines) // 2, True):
        for space, shown in outlines.items():
            if len((found := _sniff(shown[start:], ignore_errors=ignore_errors)).types) > 1:
                return space or found.separator
    return None


def _filled_lines(sample: str) -> list[str]:
    return [line for line in sample.split("\n") if line.strip()][:_LINES_SHOWN]


def _is_separated_as_before(sample: str, separator: str, precedent: Precedent) -> bool:
    lines = _filled_lines(sample)
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    if precedent.dialect.get("header", True) and any(
        _holds(row, precedent.features) for row in rows[:_FEWEST_ROWS_TO_JUDGE]
    ):
        return True
    if len(precedent.features) == 1 and separator != "," and all(map(looks_numeric, lines)):
        return precedent.dialect.get("decimal") == ","
    if separator in ", " and any(_COMMA_NUMBER.search(line) or "\t" in line for line in lines):
        return False
    widths = {len(row) for row in rows}
    return len(widths) == 1 and widths.pop() >= max(2, len(precedent.features))


def _holds(row: Sequence[str], names: Sequence[str]) -> bool:
    return bool(names) and {folded(name) for name in names} <= {folded(cell) for cell in row}


def has_header(rows: Table, precedent: Precedent) -> bool:
    """Whether the first of these rows names the columns."""
    first, names = rows[0], [*precedent.features, precedent.label]
    if not precedent.features:
        return _looks_like_header(rows)
    usual = precedent.dialect.get("header")
    if usual is False or (usual is None and all(name.isdecimal() for name in names)):
        if len(first) > 3 and _holds(first, precedent.features if usual is None else names):
            return True
        if any(map(looks_numeric, first)):
            return False
    elif _holds(first, precedent.features) or any(
        _holds(first, [name]) for name in names[-_COLUMNS_SHOWN:] if not looks_numeric(name)
    ):
        return True
    if len(rows) < _FEWEST_ROWS_TO_JUDGE:
        return _has_text_above_numbers(rows)
    return _looks_like_header(rows)


def _looks_like_header(rows: Table) -> bool:
    first = [cell.strip() for cell in rows[0]]
    if len(rows) == 1:
        return not any(map(looks_numeric, first))
    if _counts_columns(first) or _has_text_above_numbers(rows):
        return True
    # Where no column changes its type, a name is a value that its column does not repeat.
    numbers, is_new = {}, []
    for j in _shown_columns(len(first)):
        below = filled_cells(rows[1:], j)
        if looks_numeric(first[j]):
            numbers[first[j]] = below
        elif first[j] not in MISSING and below and holds_numbers(below):
            is_new.append(True)
        elif first[j] not in MISSING and below and holds_categories(below):
            is_new.append(first[j] not in below)
    return bool(is_new) and all(is_new) and (not numbers or _are_names(numbers))


def _counts_columns(first: list[str]) -> bool:
    """As pandas and spreadsheets name columns. The last may be the label's name."""
    names = first[:-1] if first[0] else first[1:-1]
    counting = [str(j) for j in range(len(names) + 1)]
    return len(names) > 2 and names in (counting[:-1], counting[1:])


def _has_text_above_numbers(rows: Table) -> bool:
    def outline(cell: str) -> str:
        return "" if cell.strip() in MISSING else "0" if looks_numeric(cell) else "x"

    rows = rows[:_LINES_SHOWN]
    # The sniffer takes anything above an empty column for a name.
    shown = [j for j in _shown_columns(len(rows[0])) if filled_cells(rows[1:], j)]
    lines = [
        ",".join(["x", *(outline(row[j]) if j < len(row) else "" for j in shown)]) for row in rows
    ]
    found = _sniff(lines)
    # Among text alone, the sniffer takes any first row for a header.
    return found.has_header and "DOUBLE" in found.types


def _are_names(columns: dict[str, list[str]]) -> bool:
    """Whether numbers, such as wavelengths or years, are out of place above their columns."""

    def size(cell: str) -> float:
        plain = re.search(r"-?\d*\.?\d+(e[-+]?\d+)?", cell.lower().replace(",", "."))
        return float(plain[0]) if plain else 0

    n_outside = 0
    for name, below in columns.items():
        sizes = [size(cell) for cell in below[:_LINES_SHOWN] if looks_numeric(cell)]
        if name in below and len(set(below)) <= 2:
            return False
        if len(below) >= _FEWEST_ROWS_TO_JUDGE and sizes:
            n_outside += not min(sizes) <= size(name) <= max(sizes)
    heads = list(columns)
    steps = np.diff([size(name) for name in heads])
    is_ordered = bool(np.all(steps > 0) or np.all(steps < 0))
    is_scale = len(heads) > 2 and np.allclose(steps, steps[0]) and steps[0] != 0
    is_unlike = len(heads) > 1 and all(
        name.isdecimal() and below and not any(map(str.isdecimal, below))
        for name, below in columns.items()
    )
    return bool(2 * n_outside > len(heads) or is_scale or (is_ordered and is_unlike))


def _shown_columns(width: int) -> list[int]:
    return [j for j in range(width) if min(j, width - 1 - j) < _COLUMNS_SHOWN // 2]


def filled_cells(rows: Table, j: int) -> list[str]:
    return [cell for row in rows if j < len(row) and (cell := row[j].strip()) not in MISSING]


def holds_numbers(column: list[str]) -> bool:
    return 2 * sum(map(looks_numeric, column)) > len(column)


def holds_categories(column: list[str]) -> bool:
    return 2 * len(set(column)) <= len(column)
