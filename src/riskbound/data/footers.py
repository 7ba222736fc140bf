"""Rows of totals, and notes, that a spreadsheet or a database puts under a table."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from riskbound.data.amounts import without_signs
from riskbound.data.numerals import looks_numeric, parsed
from riskbound.data.source import Cells, listed
from riskbound.data.values import as_text

MOST_FOOTER_ROWS = 20
_FEWEST_ROWS = 5
_COLUMNS_EXAMINED = 200
_SUMMARY_WORD = re.compile(
    r"(grand |overall )?(totals?|sum|average|avg|mean|median|count|min(imum)?|max(imum)?"
    r"|summe|gesamt(ergebnis|summe)?|totale|totaal|total général|suma|合计|合計|итого)\s*:?",
    re.IGNORECASE,
)
_NOTE = re.compile(r"[#%*(©\[=_-]|//|\S+:|\S+ +\S")


def is_note(cells: Sequence[str], width: int) -> bool:
    """Tell a remark, such as "Source: HR" or "(150 rows)", from a row that is cut short."""
    words = [cell.strip() for cell in cells if cell.strip()]
    if not words or looks_numeric(words[0]) or re.match(r"\d{1,4}[-/.]\d", words[0]):
        return False
    is_comment = words[0].startswith(("#", "//")) and len(cells) < width
    return is_comment or (len(words) <= max(1, width // 3) and bool(_NOTE.match(words[0])))


def left_out_note(row_name: str, numbers: Sequence[int]) -> str:
    """Say which rows were taken for a footer."""
    return (
        f"Left out the totals or notes in {row_name.lower()} {listed(numbers)}. If those are rows, "
        "pass --keep-footer."
    )


def without_footer(cells: Cells) -> Cells:
    """Leave out totals and notes under the table, and totals just under its header."""
    frame = cells.frame
    if cells.sparse is not None or cells.is_array or frame.shape[1] < 2:
        return cells
    start, end = 0, len(frame)
    # A row may sum up only those above the other rows of the footer.
    for position in range(len(frame) - 1, max(len(frame) - MOST_FOOTER_ROWS, _FEWEST_ROWS) - 1, -1):
        if not _is_footer_row(cells, position, slice(0, position)):
            break
        end = position
    if (
        end > _FEWEST_ROWS
        and _names_summary(frame.iloc[0])
        and _holds_sums(cells, 0, slice(1, end))
    ):
        start = 1
    if (start, end) == (0, len(frame)):
        return cells
    note = left_out_note(cells.row_name, [*frame.index[:start], *frame.index[end:]])
    text_at, rows = cells.text_at, frame.iloc[start:end].copy()
    for j in range(rows.shape[1]) if text_at else ():
        rows.isetitem(j, _retyped(rows.iloc[:, j], cells.decimal))
    return replace(
        cells,
        frame=rows,
        notes=(*cells.notes, note),
        text_at=text_at and (lambda j: text_at(j).iloc[start:end]),
        aside=None if cells.aside is None else cells.aside.iloc[start:end],
    )


def _is_footer_row(cells: Cells, position: int, others: slice) -> bool:
    frame = cells.frame
    row = frame.iloc[position, :_COLUMNS_EXAMINED].astype(object)
    texts = as_text(row, [""]).fillna("").tolist()
    filled = [j for j, text in enumerate(texts) if text]
    if not filled:
        return False
    first_column = frame.iloc[others, filled[0]]
    if isinstance(row.iloc[filled[0]], str) and (first_column == row.iloc[filled[0]]).any():
        return False
    if not texts[-1] and is_note(texts, len(texts)):
        return True
    # The word alone may be a name, and a gap in a column that has none shows a summary.
    has_odd_gap = any(
        frame.iloc[others, j].notna().all() for j, text in enumerate(texts) if not text
    )
    if _names_summary(row):
        return has_odd_gap or _holds_sums(cells, position, others)
    has_only_numbers = all(re.search(r"\d", texts[j]) for j in filled)
    return has_odd_gap and has_only_numbers and _holds_sums(cells, position, others)


def _names_summary(row: pd.Series) -> bool:
    cells = row.iloc[:_COLUMNS_EXAMINED]
    return any(isinstance(cell, str) and _SUMMARY_WORD.fullmatch(cell.strip()) for cell in cells)


def _holds_sums(cells: Cells, position: int, others: slice) -> bool:
    """Tell whether some cell of a row is the sum of the others in its column, and not by chance."""
    for _, column in cells.frame.iloc[:, :_COLUMNS_EXAMINED].items():
        if not re.search(r"\d", str(column.iloc[position])):
            continue
        if column.dtype.kind not in "iuf":
            text = as_text(column, decimal=cells.decimal)
            column = parsed(without_signs(text), cells.decimal)
        terms, total = column.iloc[others].dropna().astype(float), float(column.iloc[position])
        is_beyond_terms = len(terms) >= _FEWEST_ROWS and abs(total) > 1.5 * terms.abs().max()
        if is_beyond_terms and np.isclose(terms.sum(), total, rtol=1e-3):
            return True
    return False


def _retyped(column: pd.Series, decimal: str) -> pd.Series:
    """Give a column of text the type that it would have had without the footer."""
    if column.dtype.kind == "O":
        text = as_text(column, [""])
        if (
            numbers := parsed(text, decimal)
        ).count() < text.count() or numbers.abs().max() >= 2**53:
            return column
        column = numbers
    is_whole = column.dtype.kind == "f" and (column % 1 == 0).all() and column.abs().max() < 2**53
    return column.astype(np.int64) if is_whole else column
