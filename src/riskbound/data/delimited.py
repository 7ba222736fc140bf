"""Delimited text: find the table in the file, check its shape, and let pandas parse it."""

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import chain, islice
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from riskbound.data import sniffing
from riskbound.data.numerals import ambiguity, evident_mark, looks_numeric
from riskbound.data.source import (
    MOST_LINE_CHARACTERS,
    Cells,
    Precedent,
    Reading,
    folded,
    precedent_of,
    require_within_limits,
)
from riskbound.inputs import MISSING

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_COMMENT_MARKS = "#", "%", "//"
_BLOCK_CHARACTERS = 1_000_000
_SAMPLE_ROWS = 2000
_SAMPLE_CELLS = 2_000_000
_MOST_TITLE_LINES = 100
_MANY_BLANK_LINES = 100_000

Opener = Callable[[], AbstractContextManager[IO[str]]]


class _Record(NamedTuple):
    """`line` is the last of its lines. They are kept in `spanned` if there are several."""

    position: int
    line: int
    cells: list[str]
    spanned: tuple[str, ...]


def read_delimited(open_text: Opener, reading: Reading, row_name: str = "Line") -> Cells:
    """Text whose rows are not called lines is a sheet's cells, written out by a CSV writer."""
    precedent, is_sheet = precedent_of(reading), row_name != "Line"
    sample = _sample(open_text)
    with _long_cells():
        found = _separator(sample, reading, precedent)
        separator = found or "\t"
        with open_text() as stream:
            records = _records(stream, separator, is_sheet, open_text)
            sampled = _first(records)
            top = _below_title(sampled, precedent)
            rows = [record.cells for record in top]
            has_header = reading.header
            if has_header is None:
                has_header = sniffing.has_header(rows, precedent)
            width = _width(rows[0]) if has_header else _headless_width(rows, precedent)
            _require_few_lines(open_text, width)
            quotes = _QuoteCheck(top[has_header:], separator, width)
            for record in sampled[: len(sampled) - len(top) + has_header]:
                quotes.check(record)
            positions, lines = _rows(chain(top[has_header:], records), width, quotes, row_name)
    notes = _layout_notes(sampled, top, has_header, reading, row_name) + quotes.notes()
    decimal = reading.decimal
    if decimal is None:
        decimal = _decimal(rows, has_header, separator, reading, notes)

    is_row = np.zeros(positions[-1] + 1, dtype=bool)
    is_row[positions] = True
    with open_text() as stream:
        frame = pd.read_csv(
            stream,
            sep=separator,
            header=None,
            usecols=range(width),
            skiprows=lambda position: position >= len(is_row) or not is_row[position],
            skipinitialspace=True,
            skip_blank_lines=False,
            decimal=decimal or ".",
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
    frame.index = pd.Index(np.asarray(lines))
    frame, unnamed = _named(frame, rows[0] if has_header else None, precedent)
    dialect = {"separator": found, "decimal": decimal, "header": has_header}
    return Cells(
        frame,
        row_name,
        decimal or ".",
        tuple(notes),
        dialect={name: value for name, value in dialect.items() if value is not None},
        is_decimal_given=reading.decimal is not None and not is_sheet,
        unnamed_first=unnamed,
    )


def in_memory(text: str) -> Opener:
    return lambda: io.StringIO(text, newline="")


@contextmanager
def _long_cells() -> Iterator[None]:
    usual = csv.field_size_limit(MOST_LINE_CHARACTERS)
    try:
        yield
    finally:
        csv.field_size_limit(usual)


def _lines(stream: IO[str]) -> Iterator[str]:
    number = 0
    while line := stream.readline(MOST_LINE_CHARACTERS + 1):
        number += 1
        if len(line) > MOST_LINE_CHARACTERS:
            raise ValueError(
                f"line {number} is over the limit of {MOST_LINE_CHARACTERS:,} characters. "
                "Give each row a line of its own."
            )
        if "\0" in line:
            raise ValueError(
                f"line {number} is not UTF-8 text. For UTF-16, pass --encoding utf-16."
            )
        yield line


def _sample(open_text: Opener) -> str:
    """Whole lines from the start, without the blank ones."""
    lines, size = [], 0
    with open_text() as stream:
        for line in islice(_lines(stream), _MANY_BLANK_LINES):
            if line.isspace():
                continue
            lines.append(line)
            size += len(line)
            if size > _BLOCK_CHARACTERS or len(lines) == _SAMPLE_ROWS:
                break
    return "".join(lines)


def _require_few_lines(open_text: Opener, width: int) -> None:
    """Refuses a huge file early: counting lines is many times faster than splitting them."""
    n_lines = n_unbroken = 0
    with open_text() as stream:
        # An overlong line is left to the reader, which knows its number.
        while n_unbroken <= MOST_LINE_CHARACTERS and (block := stream.read(_BLOCK_CHARACTERS)):
            n_lines += block.count("\n")
            n_unbroken = 0 if "\n" in block else n_unbroken + len(block)
            require_within_limits(n_lines - _MOST_TITLE_LINES, width)


def _separator(sample: str, reading: Reading, precedent: Precedent) -> str | None:
    if not reading.separator:
        return sniffing.find_separator(sample, precedent)
    separator = _SEPARATOR_NAMES.get(reading.separator, reading.separator)
    if len(separator) != 1:
        raise ValueError(f"--separator takes one character, tab or space; got {separator!r}.")
    return separator


def _records(
    stream: IO[str], separator: str, is_sheet: bool, open_text: Opener
) -> Iterator[_Record]:
    """Those that are not blank."""
    pending: list[str] = []
    n_blank = 0

    def remembered() -> Iterator[str]:
        for line in _lines(stream):
            pending.append(line)
            yield line

    reader = csv.reader(remembered(), delimiter=separator, skipinitialspace=True)
    try:
        for position, cells in enumerate(reader):
            if any(map(str.strip, cells)):
                if is_sheet:
                    yield _Record(position, position + 1, cells, ())
                else:
                    spanned = tuple(pending) if len(pending) > 1 else ()
                    yield _Record(position, reader.line_num, cells, spanned)
            elif (n_blank := n_blank + 1) == _MANY_BLANK_LINES:
                _require_few_lines(open_text, len(cells))
            pending.clear()
    except csv.Error:
        raise ValueError(
            f"line {reader.line_num - len(pending) + 1} opens a quote that is not closed within "
            f"{MOST_LINE_CHARACTERS:,} characters. Remove it or close it."
        ) from None


def _first(records: Iterator[_Record]) -> list[_Record]:
    top, n_cells = [], 0
    for record in records:
        top.append(record)
        require_within_limits(0, _width(record.cells))
        n_cells += len(record.cells)
        if len(top) == _SAMPLE_ROWS or n_cells > _SAMPLE_CELLS:
            break
    if not top:
        raise ValueError("it is empty.")
    return top


def _width(cells: list[str]) -> int:
    """Without the empty cells at the end."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def _headless_width(rows: list[list[str]], precedent: Precedent) -> int:
    # In a short file, the last of a model's features may be a gap in every row.
    return max(*map(_width, rows), min(*map(len, rows), len(precedent.features)))


def _below_title(top: list[_Record], precedent: Precedent) -> list[_Record]:
    width = Counter(_width(record.cells) for record in top[len(top) // 2 :]).most_common(1)[0][0]

    def is_comment(cells: list[str]) -> bool:
        return cells[0].startswith(_COMMENT_MARKS)

    def is_title(cells: list[str]) -> bool:
        words = [cell for cell in cells if cell.strip()]
        is_short = len(cells) < width - 1 or (
            len(words) <= max(1, width // 3) and bool(cells[0].strip())
        )
        fits = _width(cells) <= longest and len(cells) >= width
        return (is_short and not looks_numeric(words[0]) and width > 1) or (
            is_comment(cells) and not fits
        )

    longest = max(len(record.cells) for record in top[len(top) // 2 :])
    top = top[next((i for i, record in enumerate(top) if not is_title(record.cells)), 0) :]
    # A comment as wide as the table, or a line nearly as wide, is a title only above a header.
    is_doubtful = [is_comment(record.cells) or len(record.cells) < width for record in top]
    rest = top[is_doubtful.index(False) if not all(is_doubtful) else 0 :]
    if len(top) > len(rest) > 1:
        rest = _below_title(rest, precedent)
        if sniffing.has_header([record.cells for record in rest], precedent):
            return rest
    return top


class _QuoteCheck:
    """Tells a cell of several lines from rows that lie between two stray quotes."""

    def __init__(self, top: list[_Record], separator: str, width: int) -> None:
        self._rows = [record.cells for record in top if not record.spanned]
        self._separator, self._width = separator, width
        self._tests: dict[int, Callable[[str], bool]] = {}
        self._starts: list[int] = []

    def check(self, record: _Record) -> None:
        if not record.spanned:
            return
        start = record.line - len(record.spanned) + 1
        self._starts.append(start)
        quoted = {j for j, cell in enumerate(record.cells) if "\n" in cell}
        lines = [line for line in record.spanned if line.strip()]
        n_rows = sum(self._is_row(line, quoted) for line in lines)
        if not self._is_closed(record) or n_rows > max(1, len(lines) / 2):
            raise ValueError(
                f"line {start} opens a quote that runs on to line {record.line}, which would make "
                "one row of those lines. Remove the stray quote, or double it within a quoted cell."
            )

    def notes(self) -> list[str]:
        if not self._starts:
            return []
        return [
            f"Quoted cells span several lines in {len(self._starts):,} rows, first from line "
            f"{self._starts[0]}."
        ]

    def _is_closed(self, record: _Record) -> bool:
        padding = None if self._separator == " " else r'(?<=") +'
        lines = [re.sub(padding, "", line) if padding else line for line in record.spanned]
        try:
            list(csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return False
        return True

    def _is_row(self, line: str, quoted: set[int]) -> bool:
        unquoted = line.replace('"', "") if line.count('"') % 2 else line
        cells = next(csv.reader([unquoted], delimiter=self._separator, skipinitialspace=True))
        return _width(cells) <= self._width <= len(cells) and all(
            j in quoted or cell in MISSING or self._test(j)(cell)
            for j, cell in enumerate(map(str.strip, cells[: self._width]))
        )

    def _test(self, j: int) -> Callable[[str], bool]:
        if j not in self._tests:
            column = sniffing.filled_cells(self._rows, j)
            is_numeric = sniffing.holds_numbers(column)
            is_free = bool(column) and not sniffing.holds_categories(column)
            known = set(column)
            self._tests[j] = looks_numeric if is_numeric else lambda cell: is_free or cell in known
        return self._tests[j]


def _rows(
    records: Iterator[_Record], width: int, quotes: _QuoteCheck, row_name: str
) -> "tuple[array[int], array[int]]":
    """The positions and the line numbers of the table's rows."""
    positions, lines = array("q"), array("q")
    for record in records:
        position, line, cells, spanned = record
        if spanned:
            quotes.check(record)
        if len(cells) != width and (len(cells) < width or _width(cells) > width):
            is_comment = cells[0].startswith(_COMMENT_MARKS)
            remedy = "Remove the comment" if is_comment else "Correct it, or pass --separator"
            raise ValueError(
                f"{row_name.lower()} {line} has {len(cells)} cells where the table has "
                f"{width}. {remedy}."
            )
        positions.append(position)
        lines.append(line)
    if not lines:
        raise ValueError("it has no rows under its header.")
    require_within_limits(len(lines), width)
    return positions, lines


def _layout_notes(
    sampled: list[_Record], top: list[_Record], has_header: bool, reading: Reading, row_name: str
) -> list[str]:
    notes, line = [], top[0].line
    if len(top) < len(sampled):
        notes.append(f"Skipped the title above {row_name.lower()} {line}.")
    if not has_header:
        notes.append(
            "No header was found, so the columns are numbered. If there is one, pass --header."
        )
    elif reading.header is None and any(map(looks_numeric, top[0].cells)):
        notes.append(
            f"{row_name} {line} is taken for the header, though it holds numbers. If it is a "
            "row, pass --no-header."
        )
    return notes


def _decimal(
    rows: list[list[str]], has_header: bool, separator: str, reading: Reading, notes: list[str]
) -> str | None:
    """The decimal mark, or None if nothing shows it."""
    precedent = precedent_of(reading)
    usual: str | None = precedent.dialect.get("decimal")
    ignored: set[int] = set()
    if usual and has_header:
        # A column that the model does not read as numbers must not overrule its mark.
        numeric = set(map(folded, precedent.features)) - set(map(folded, precedent.categorical))
        ignored = {j for j, name in enumerate(rows[0]) if folded(name) not in numeric}
    mark, doubtful = evident_mark(
        cell for row in rows[has_header:] for j, cell in enumerate(row) if j not in ignored
    )
    if doubtful is None:
        return mark or usual
    # A file with another separator was saved by other means, perhaps with another mark.
    is_alike = precedent.dialect.get("separator", separator) == separator
    if mark:
        if usual and mark != usual and is_alike:
            notes.append(
                f"Read {doubtful!r} with the decimal mark {mark!r} of other cells, though the "
                f"model's file had {usual!r}. To overrule that, pass --decimal."
            )
        return mark
    if usual and (is_alike or usual in doubtful):
        return usual
    # Semicolons suggest decimal commas, and no label would show up a prediction from a misreading.
    is_risky = separator == ";" and bool(precedent.features) and reading.label is None
    if usual or "," in doubtful or is_risky:
        raise ambiguity(doubtful)
    if separator == ";":
        notes.append(f'Read {doubtful!r} as a decimal. If it is in thousands, pass --decimal ",".')
    return "."


def _named(
    frame: pd.DataFrame, header: list[str] | None, precedent: Precedent
) -> tuple[pd.DataFrame, str | None]:
    """The frame without its padding, and what its first column is called if the header omits it."""
    given = [name.strip() for name in header or [""] * frame.shape[1]][: frame.shape[1]]
    taken, needed = set(given), set(precedent.features)
    names = [
        name or (f"unnamed {j}" if str(j) in taken else str(j)) for j, name in enumerate(given, 1)
    ]
    keeps_gaps = header is None and len(names) in (len(needed), len(precedent.columns))
    is_kept = [
        bool(given[j]) or keeps_gaps or name in needed or frame.iloc[:, j].notna().any()
        for j, name in enumerate(names)
    ]
    unnamed = names[0] if header and not given[0] and is_kept[0] else None
    return frame.set_axis(names, axis=1).loc[:, is_kept], unnamed
