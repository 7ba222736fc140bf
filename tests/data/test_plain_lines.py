"""The short ways through usual files give what the general ones do."""

import io
from contextlib import nullcontext

import numpy as np
import pytest

from riskbound.data import ReadOptions, delimited, headers, plain_lines, sniffing

CELLS = "1", "01", " 2", "2.50", "+3", "", " ", "?", "-0", "x", "1e3", "a b", "7 "


def some_text(rng):
    """A small table, at times with a title, blank or ragged lines, quotes or no header."""
    separator = ",;\t|"[rng.integers(4)]
    width = rng.integers(2, 5)
    columns = [rng.choice(CELLS[: rng.integers(2, len(CELLS) + 1)], 12) for _ in range(width)]
    lines = [separator.join(row) for row in zip(*columns, strict=True)]
    oddities = "", " ", separator * (width - 1), "1", lines[0] + separator, f'"1"{separator}2'
    for oddity in rng.choice(oddities, rng.integers(3), p=[0.3, 0.2, 0.2, 0.1, 0.1, 0.1]):
        lines.insert(rng.integers(len(lines) + 1), oddity)
    header = [separator.join("abcx"[-width:])] if rng.random() < 0.8 else []
    title = ["Sales", ""] if rng.random() < 0.2 else []
    return "\n".join([*title, *header, *lines]) + "\n" * rng.integers(3)


def outcome(text):
    try:
        cells = delimited.read_delimited(
            lambda: nullcontext(io.StringIO(text)), ReadOptions(), None
        )
    except ValueError as error:
        return str(error)
    written = [cells.as_written(name).to_csv(na_rep="(none)") for name in cells.frame]
    return cells.frame.to_csv(), written, cells.notes, cells.dialect


@pytest.mark.parametrize("seed", range(40))
def test_any_table_reads_alike_without_the_short_ways(seed, monkeypatch):
    text = some_text(np.random.default_rng(seed))
    monkeypatch.setattr(plain_lines, "_BLOCK_CHARACTERS", 20)
    quickly = outcome(text)
    monkeypatch.setattr(delimited, "plain_rows", lambda *_: None)
    monkeypatch.setattr(sniffing, "_only_separator", lambda _: None)
    monkeypatch.setattr(headers, "_are_new_words_above_numbers", lambda _: False)
    assert quickly == outcome(text)


def test_a_usual_table_is_neither_sniffed_nor_split(monkeypatch):
    monkeypatch.delattr(sniffing, "_database")
    monkeypatch.delattr(delimited, "find_rows")
    table, written, *_ = outcome("a,y\n1.5,01\n\n2.5,2\n")
    assert (table.split(), written[1].split()) == (
        [",a,y", "2,1.5,1", "4,2.5,2"],
        [",y", "2,01", "4,2"],
    )
