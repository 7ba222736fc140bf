"""The rows of delimited text that has no quotes and no ragged lines, found without splitting it."""

from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from riskbound.data import text
from riskbound.inputs import Array

_BLOCK_CHARACTERS = 1_000_000


class PlainRows(NamedTuple):
    """The position of each row among the lines, and its last cell, which is mostly the label."""

    positions: Array
    last_cells: list[str]


def plain_rows(stream: IO[str], separator: str, n_above: int, width: int) -> PlainRows | None:
    """Find the rows below the first lines, if every line there is blank or has `width` bare cells.

    Otherwise it returns None, and the text must be split into records.
    """
    if separator in ' "\n':
        return None
    for _ in range(n_above):
        stream.readline()
    is_row: list[bool] = []
    last_cells: list[str] = []
    for block in _blocks_of_lines(stream):
        if '"' in block or "\0" in block or len(block) > text.MOST_LINE_CHARACTERS:
            return None
        for line in block.removesuffix("\n").split("\n"):
            last_cell = line.rpartition(separator)[2]
            is_filled = bool(last_cell.strip() or line.replace(separator, "").strip())
            is_row.append(is_filled)
            if is_filled:
                if line.count(separator) != width - 1:
                    return None
                last_cells.append(last_cell)
    return PlainRows(n_above + np.flatnonzero(is_row), last_cells) if last_cells else None


def _blocks_of_lines(stream: IO[str]) -> Iterator[str]:
    """Yield the text in large pieces, which end with a line unless that is over the limit."""
    while block := stream.read(_BLOCK_CHARACTERS):
        yield block + stream.readline(text.MOST_LINE_CHARACTERS + 1)
