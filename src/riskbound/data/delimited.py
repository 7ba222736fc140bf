"""Delimited text: find the table in the file, check its shape, and let pandas parse it."""

import csv
import io
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from itertools import chain, islice
from typing import IO

import pandas as pd

from riskbound.data.source import Cells, Reading, require_within_limits
from riskbound.data.values import decimal_mark, looks_numeric
from riskbound.inputs import MISSING

# In order of preference: a comma may also be a decimal mark, and a space part of a name.
_SEPARATORS = "\t", ";", "|", ",", " "
_SAMPLE_CHARACTERS = 1_000_000
_SAMPLE_ROWS = 2000

Opener = Callable[[], AbstractContextManager[IO[str]]]


def read_delimited(open_text: Opener, reading: Reading, row_name: str = "Line") -> Cells:
    with open_text() as stream:
        sample = stream.read(_SAMPLE_CHARACTERS)
    if "\0" in sample:
        raise ValueError("it is not UTF-8 text. For UTF-16, pass --encoding utf-16.")
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(
        reading.separator or "", reading.separator
    )
    separator = separator or max(_SEPARATORS, key=lambda each: _fitness(sample, each))
    if len(separator) != 1:
        raise ValueError(f"--separator takes one character, tab or space; got {separator!r}.")

    with open_text() as stream:
        reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=False)
        records = ((position, reader.line_num, cells) for position, cells in enumerate(reader))
        filled = (record for record in records if any(map(str.strip, record[2])))
        top = list(islice(filled, _SAMPLE_ROWS))
        if not top:
            raise ValueError("it is empty.")
        width = Counter(_width(cells) for _, _, cells in top[len(top) // 2 :]).most_common(1)[0][0]
        top, notes = _below_title(top, width)
        has_header = (
            _is_header([cells for _, _, cells in top]) if reading.header is None else reading.header
        )
        names = [name.strip() for name in top[0][2]] if has_header else []
        width = max(_width(names), 0 if has_header else max(_width(cells) for _, _, cells in top))
        lines = {}
        for position, line, cells in chain(top[has_header:], filled):
            if len(cells) < width or _width(cells) > width:
                raise ValueError(
                    f"{row_name.lower()} {line} has {len(cells)} cells where the table has "
                    f"{width}. Correct it, or pass --separator."
                )
            lines[position] = line
            require_within_limits(len(lines), width)
    if not lines:
        raise ValueError("it has no rows under its header.")
    if not has_header:
        notes.append(
            "No header was found, so the columns are numbered. If there is one, pass --header."
        )

    decimal = reading.decimal or decimal_mark(
        cell for _, _, cells in top[has_header:] for cell in cells
    )
    with open_text() as stream:
        frame = pd.read_csv(
            stream,
            sep=separator,
            header=None,
            usecols=range(width),
            skiprows=lambda position: position not in lines,
            skipinitialspace=True,
            skip_blank_lines=False,
            decimal=decimal,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
    frame.index = pd.Index(lines.values())
    frame.columns = [(names[j] if has_header else "") or str(j + 1) for j in range(width)]
    is_padding = [
        not (has_header and names[j]) and frame.iloc[:, j].isna().all() for j in range(width)
    ]
    return Cells(frame.loc[:, [not each for each in is_padding]], row_name, decimal, tuple(notes))


def _width(cells: list[str]) -> int:
    """Without the empty cells at the end."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def _fitness(sample: str, separator: str) -> float:
    """The share of lines that split into the commonest number of cells, if that is at least 2."""
    lines = [line for line in sample.splitlines()[:200] if line.strip()]
    try:
        widths = Counter(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
    except csv.Error:
        return 0
    width, count = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
    # A title or a header must not tip the balance between two separators that both fit.
    return min(count / len(lines), 0.6) if width > 1 else 0


def _below_title(
    top: list[tuple[int, int, list[str]]], width: int
) -> tuple[list[tuple[int, int, list[str]]], list[str]]:
    def is_title(cells: list[str]) -> bool:
        words = [cell for cell in cells if cell.strip()]
        is_short = len(cells) < width - 1 or (
            len(words) <= max(1, width // 3) and bool(cells[0].strip())
        )
        return is_short and not looks_numeric(words[0]) and width > 1

    start = next((i for i, (_, _, cells) in enumerate(top) if not is_title(cells)), 0)
    return top[start:], [f"Skipped the title above line {top[start][1]}."] * (start > 0)


def _is_header(rows: list[list[str]]) -> bool:
    first, names = rows[0], []
    counting = [str(j) for j in range(len(first) + 1)]
    if len(rows) == 1:
        return not any(map(looks_numeric, first))
    if len(first) > 3 and first[:-1] in (counting[:-2], counting[1:-1]):
        return True
    for j, cell in enumerate(first):
        below = [
            row[j].strip() for row in rows[1:] if j < len(row) and row[j].strip() not in MISSING
        ]
        if cell.strip() in MISSING or looks_numeric(cell) or not below:
            continue
        if 2 * sum(map(looks_numeric, below)) > len(below):
            return True
        if 2 * len(set(below)) <= len(below):
            names.append(cell.strip() not in below)
    # Numbers at the head of the other columns speak against a rare category being a name.
    return bool(names) and all(names) and not any(map(looks_numeric, first))


def in_memory(text: str) -> Opener:
    return lambda: io.StringIO(text, newline="")
