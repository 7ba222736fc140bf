"""Find the header and any title above it, also where DuckDB's sniffer would lose or add a row."""

import re
from itertools import chain
from statistics import mode
from typing import NamedTuple

import numpy as np
import pandas as pd

from riskbound.data.gaps import is_gap_among_numbers
from riskbound.data.numerals import looks_numeric
from riskbound.data.records import (
    COMMENT_MARKS,
    Record,
    Table,
    categories,
    filled_cells,
    filled_width,
    holds_names,
    outer_columns,
)
from riskbound.data.schema import Schema
from riskbound.data.sniffing import SNIFFED_LINES, sniff
from riskbound.data.source import folded, require_within_limits
from riskbound.inputs import MISSING

_FEWEST_ROWS_TO_JUDGE = 20
_FEWEST_ROWS_UNDER_HEADERS = 3


class HeaderGuess(NamedTuple):
    """Whether the first row names the columns, and whether that is beyond doubt."""

    has_header: bool
    is_sure: bool


def below_title(top: list[Record], earlier: Schema | None) -> list[Record]:
    """Leave out the title and the comments with which a file's first records may start."""
    # The sniffer takes a spreadsheet's "Title,,," for the header, and skips a short row unasked.
    lower = [record.cells for record in top[len(top) // 2 :]]
    width = mode(map(filled_width, lower))
    longest = max(map(len, lower))
    require_within_limits(0, width)

    def is_title(cells: list[str]) -> bool:
        """Tell whether a record is a comment, or text with far fewer cells than the table."""
        words = [cell for cell in cells if cell.strip()]
        if cells[0].startswith(COMMENT_MARKS) and not width <= len(cells) <= longest:
            return True
        is_sparse = len(words) <= max(1, width // 3) and bool(cells[0].strip())
        return (len(cells) < width - 1 or is_sparse) and width > 1 and not looks_numeric(words[0])

    def may_be_title(cells: list[str]) -> bool:
        """Tell whether a record is a title, a comment of any width, or short of a cell."""
        return is_title(cells) or cells[0].startswith(COMMENT_MARKS) or len(cells) < width

    n_sure = next((i for i, record in enumerate(top) if not is_title(record.cells)), 0)
    n_likely = next((i for i, record in enumerate(top) if not may_be_title(record.cells)), 0)
    # A comment as wide as the table, or a line nearly as wide, is a title only above a header.
    rest = [record.cells for record in top[n_likely:]]
    if n_sure < n_likely < len(top) - 1 and find_header(rest, earlier).has_header:
        return top[n_likely:]
    return top[n_sure:]


def find_header(rows: Table, earlier: Schema | None) -> HeaderGuess:
    """Tell whether the first row names the columns, by a model's names if there are any."""
    if not (earlier and earlier.names):
        return _guess_header(rows)
    first = rows[0]
    names = [*earlier.names, earlier.label]
    if earlier.dialect.get("header", not all(map(str.isdecimal, names))):
        words = {folded(name) for name in names if not looks_numeric(name)}
        if holds_names(first, earlier.names) or words & set(map(folded, first)):
            return HeaderGuess(True, is_sure=True)
    elif numbers := list(filter(looks_numeric, first)):
        # A row may hold the columns' numbers by chance, but hardly those alone.
        is_known = not earlier.columns or holds_names(earlier.columns, numbers)
        has_header = len(first) > 3 and is_known and holds_names(first, earlier.names)
        return HeaderGuess(has_header, is_sure=False)
    # A first row without the model's names is a row, unless it clearly is not.
    guess = _guess_header(rows)
    return guess if guess.has_header and guess.is_sure else HeaderGuess(False, is_sure=False)


def has_second_header(rows: Table) -> bool:
    """Tell whether the row under the header holds words, such as names or units, above numbers."""
    if len(rows) < 2 + _FEWEST_ROWS_UNDER_HEADERS:
        return False
    above_numbers = []
    for j in outer_columns(len(rows[1])):
        below = filled_cells(rows[2:SNIFFED_LINES], j)
        cell = rows[1][j].strip()
        if below and all(map(looks_numeric, below)) and not is_gap_among_numbers(cell):
            above_numbers.append(cell)
    if not above_numbers or any(re.search(r"\d", cell[:2]) for cell in above_numbers):
        return False
    # One word may be a mistyped cell, in a row whose other words recur.
    recurs = any(rows[1][j].strip() in known for j, known in categories(rows[2:]).items())
    return len(above_numbers) > 1 or not recurs


def _guess_header(rows: Table) -> HeaderGuess:
    """Tell from the rows alone whether the first of them names the columns."""
    if any(map(looks_numeric, rows[-1])) and not any(map(looks_numeric, rows[0])):
        # Files that were joined end to end repeat their header.
        rows = [rows[0], *(row for row in rows[1:] if row != rows[0])]
    first = [cell.strip() for cell in rows[0]]
    if _are_new_words_above_numbers(rows):
        return HeaderGuess(True, is_sure=True)
    categorical = categories(rows[1:])
    filled = {j: cells for j in outer_columns(len(first)) if (cells := filled_cells(rows[1:], j))}
    under_numbers = {first[j]: cells for j, cells in filled.items() if looks_numeric(first[j])}
    under_words = [j for j in filled if first[j] not in MISSING and first[j] not in under_numbers]
    named_categories = [j for j in under_words if j in categorical]
    # A column does not repeat its name, though by chance a column of free text may.
    is_repeated = any(first[j] in filled[j] for j in named_categories or under_words)
    if _has_text_above_numbers(rows, list(filled)):
        return HeaderGuess(True, is_sure=not (under_numbers or is_repeated))
    # The sniffer finds a header in every table of text alone, which would lose a row.
    if not any(map(looks_numeric, first)):
        is_sure = len(rows) >= _FEWEST_ROWS_TO_JUDGE and len(named_categories) > 1
        return HeaderGuess(not is_repeated, is_sure)
    # The sniffer takes every header of numbers for a row.
    if rows[1:] and _counts_columns(first):
        return HeaderGuess(True, is_sure=False)
    is_label_named = bool(named_categories) and not is_repeated
    return HeaderGuess(is_label_named and _are_names(under_numbers), is_sure=False)


def _are_new_words_above_numbers(rows: Table) -> bool:
    """Tell whether the first row is the usual header, which needs no sniffer.

    Its cells are words that occur nowhere below, and one of them stands above numbers alone.
    """
    first = {cell.strip() for cell in rows[0]}
    if first & MISSING or any(map(looks_numeric, first)):
        return False
    if not first.isdisjoint(map(str.strip, chain.from_iterable(rows[1:]))):
        return False
    columns = (filled_cells(rows[1:SNIFFED_LINES], j) for j in outer_columns(len(rows[0])))
    return any(cells and all(map(looks_numeric, cells)) for cells in columns)


def _has_text_above_numbers(rows: Table, columns: list[int]) -> bool:
    """Ask the sniffer whether the first row has text in one of these columns that holds numbers."""
    # It would take "?" and "1,5" for text, so it sees only each cell's kind.
    lines = [
        ",".join(["x", *(_stand_in(row[j] if j < len(row) else "") for j in columns)])
        for row in rows[:SNIFFED_LINES]
    ]
    return sniff(lines, "delim=',', skip=0").has_text_above_numbers


def _stand_in(cell: str) -> str:
    """Write a missing value as nothing, a number as 0, and any other cell as x."""
    if cell.strip() in MISSING:
        return ""
    return "0" if looks_numeric(cell) else "x"


def _counts_columns(row: list[str]) -> bool:
    """Tell whether a row counts from 0 or 1, as pandas names columns, but for index and label."""
    names = row[:-1] if row[0] else row[1:-1]
    counting = list(map(str, range(len(row))))
    return len(names) > 2 and any(names == counting[i : i + len(names)] for i in (0, 1))


def _are_names(columns: dict[str, list[str]]) -> bool:
    """Tell whether numbers, such as wavelengths or years, are out of place above their columns."""
    table = pd.DataFrame([name, *cells[:SNIFFED_LINES]] for name, cells in columns.items()).T
    table = table.replace(",", ".", regex=True).apply(pd.to_numeric, errors="coerce")
    heads = table[:1].max()
    below = table[1:]
    steps = np.diff(heads)
    is_outside = ((heads < below.min()) | (heads > below.max())).mean() > 0.5
    is_scale = len(steps) > 1 and steps[0] != 0 and np.allclose(steps, steps[0])
    is_rising = len(steps) > 0 and (steps > 0).all()
    is_unlike = all(map(str.isdecimal, columns)) and (below % 1 > 0).any().all()
    return bool(
        is_scale
        or (is_rising and is_unlike)
        or (is_outside and len(below) >= _FEWEST_ROWS_TO_JUDGE)
    )
