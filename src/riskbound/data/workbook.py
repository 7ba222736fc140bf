"""A workbook's sheet, read as its CSV export would be."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from riskbound.data.containers import opened
from riskbound.data.delimited import read_delimited
from riskbound.data.numerals import evident_mark, unclear_mark
from riskbound.data.schema import Schema
from riskbound.data.source import (
    MOST_BYTES,
    Cells,
    ReadOptions,
    find,
    is_among,
    listed,
    require_within_limits,
)
from riskbound.options import option

# calamine reads these cells as empty, so their XML is retyped as text before it sees them.
_AS_TEXT = (
    # An error in xlsx.
    (rb"""(<(?:\w+:)?c\s[^<>]*?\bt=)["']e["']""", rb'\1"str"'),
    # A formula in xlsx that no spreadsheet program has calculated.
    (
        rb'<c((?: [rs]="\w+")*)(?: t="n")?><f\b[^<>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>',
        rb'<c\1 t="str"><v>#UNCALCULATED!</v></c>',
    ),
    # An error in ods, whose text is in the cell's paragraph.
    (
        rb'<table:table-cell(?=[^<>]*:value-type="error")'
        rb'(?:[^<>]*?( table:number-columns-repeated="\d+"))?[^<>]*(?<!/)>',
        rb'<table:table-cell\1 office:value-type="string">',
    ),
)
_ERROR = re.compile(r"#[A-Z][A-Z/0_]+[!?]|Err:\d{3}")

Grid = list[list[Any]]


def read_workbook(path: Path, reading: ReadOptions, earlier: Schema | None) -> Cells:
    """Read the sheet that is named, else that of the model's file, else the largest."""
    with opened(path) as stream:
        content = io.BytesIO(stream.read())
    is_xml = content.getvalue().startswith(b"PK")
    book = CalamineWorkbook.from_filelike(_with_errors_as_text(content) if is_xml else content)
    names = book.sheet_names
    notes = []
    usual = earlier.dialect if earlier else {}
    if reading.sheet is not None:
        names = [find(reading.sheet, names, "sheet")]
    elif len(names) > 1 and (
        same := [name for name in names if is_among(name, [usual.get("sheet")])]
    ):
        names = same[:1]
        notes.append(
            f"Read the sheet {same[0]!r}, as for the model. For another, pass {option('sheet')}."
        )
    elif hidden := [
        about.name for about in book.sheets_metadata if about.visible != SheetVisibleEnum.Visible
    ]:
        if not (names := [name for name in names if name not in hidden]):
            raise ValueError(
                f"its sheets are all hidden. Name one of {listed(hidden)} in {option('sheet')}."
            )
        notes.append(
            f"Passed over the hidden sheet {listed(hidden)}. To read it, pass {option('sheet')}."
        )
    sheet = max(
        map(book.get_sheet_by_name, names), key=lambda candidate: candidate.height * candidate.width
    )
    if len(names) > 1:
        notes.append(
            f"Read the largest sheet, {sheet.name!r}. For another, pass {option('sheet')}."
        )
    require_within_limits(sheet.height, sheet.width)
    grid = _without_remarks(sheet.to_python(skip_empty_area=False), notes)
    texts = {
        (i, j): cell
        for i, row in enumerate(grid)
        for j, cell in enumerate(row)
        if cell and isinstance(cell, str)
    }
    if errors := [
        f"{_address(*at)} ({text})" for at, text in texts.items() if _ERROR.fullmatch(text)
    ]:
        notes.append(
            f"{len(errors):,} cells hold an error, which is read as text: {listed(errors)}."
        )

    # Only numbers that were typed as text have a decimal mark. The others are written to match.
    decimal = reading.decimal or _decimal_mark(texts.values(), usual.get("decimal"))
    if decimal == ",":
        grid = [list(map(_with_comma, row)) for row in grid]
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(grid)
    as_export = replace(reading, separator="\t", decimal=decimal)
    cells = read_delimited(
        lambda: io.StringIO(text.getvalue(), newline=""), as_export, earlier, "Row"
    )
    if not is_xml and cells.frame.isna().any(axis=None):
        notes.append(
            "Some cells are empty, and in xls an error such as #DIV/0! also reads as empty. "
            "To tell them apart, save the workbook as xlsx."
        )
    dialect = {**cells.dialect, "sheet": sheet.name} if len(names) > 1 else cells.dialect
    return replace(cells, notes=(*notes, *cells.notes), dialect=dialect)


def _with_errors_as_text(content: io.BytesIO) -> io.BytesIO:
    """Copy an xlsx or ods file, with its error cells retyped as text."""
    retyped = io.BytesIO()
    with zipfile.ZipFile(content) as archive, zipfile.ZipFile(retyped, "w") as copy:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise ValueError(f"it is over the limit of {MOST_BYTES:,} bytes unpacked.")
        for name in archive.namelist():
            part = archive.read(name)
            if name.endswith(".xml"):
                for pattern, replacement in _AS_TEXT:
                    part = re.sub(pattern, replacement, part)
            copy.writestr(name, part)
    retyped.seek(0)
    return retyped


def _without_remarks(grid: Grid, notes: list[str]) -> Grid:
    """Cut off the columns on the right that have no name and are mostly empty."""
    filled = np.array([[cell != "" for cell in row] for row in grid], dtype=bool, ndmin=2)
    is_usual = 2 * filled.sum(axis=0) > filled.any(axis=1).sum()
    if not is_usual.any():
        return grid
    # The header fills the usual columns, though perhaps not the first, which may be an index.
    usual = np.flatnonzero(is_usual)
    is_full = filled[:, usual[1:] if len(usual) > 1 else usual].all(axis=1)
    top = int(is_full.argmax())
    width = np.flatnonzero(is_usual | filled[: top + 1].any(axis=0))[-1] + 1
    remarks = [_address(i, width + j) for i, j in np.argwhere(filled[:, width:])]
    if not (remarks and is_full.any()):
        return grid
    # Without a header, only an empty column shows where the table ends.
    if filled[:, width].any() and not all(isinstance(cell, str) for cell in grid[top]):
        return grid
    notes.append(
        f"Left out the cells beside the table: {listed(remarks)}. To read them, name their column."
    )
    return [row[:width] for row in grid]


def _decimal_mark(texts: Iterable[str], usual: str | None) -> str:
    """Choose the decimal mark of the numbers that were typed as text, or refuse an unclear one."""
    mark, doubtful = evident_mark(texts)
    mark = mark or usual
    if mark is None and doubtful and "," in doubtful:
        raise unclear_mark(doubtful)
    return mark or "."


def _with_comma(cell: object) -> object:
    """Write a float with a decimal comma, and leave any other cell as it is."""
    return repr(cell).removesuffix(".0").replace(".", ",") if isinstance(cell, float) else cell


def _address(row: int, column: int) -> str:
    """Name a cell as a spreadsheet does: row 1 and column 27, counted from 0, are AB2."""
    letters = ""
    while column >= 0:
        letters = chr(ord("A") + column % 26) + letters
        column = column // 26 - 1
    return f"{letters}{row + 1}"
