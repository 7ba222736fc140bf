"""The separator and the header, which DuckDB's sniffer finds in a copy of the first lines."""

import glob
import re
from collections.abc import Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from riskbound.data.gaps import is_gap_among_numbers
from riskbound.data.numerals import looks_numeric
from riskbound.data.records import Table, categories, filled_cells, outer_columns, records
from riskbound.data.schema import Schema
from riskbound.data.source import folded
from riskbound.inputs import MISSING

# A whole cell such as -1.234,5 beside a separator other than the comma, which is then a decimal.
_COMMA_NUMBER = re.compile(
    r"(?:^|(?<=[;|\t]))[^,;|\t\n]{0,20}\d,\d+ ?%? *(?=[;|\t])|(?<=[;\t])[^,;|\t\n]{0,20}\d,\d+ *$"
    r"|(?<=\|)[-+\d. ]{1,20},\d+ *$"
)
# The sniffer's time and memory grow with the columns, so it sees only the start of a long line.
_LINE_START = re.compile(r"(?:[^,;|\t]*[,;|\t]?){1,100}")
# The sample may end within a quoted cell.
_QUOTED = re.compile(r'(?<![^,;|\t\n ])"(?:[^"]+|"")*+"?')
_SHOWN = 100
_FEWEST_ROWS_TO_JUDGE = 20
_FEWEST_ROWS_UNDER_HEADERS = 3


@cache
def _database() -> Any:
    import duckdb

    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def _sniff(lines: Sequence[str], options: str) -> tuple[str, bool]:
    """The separator, and whether a header shows by its text above a column of numbers."""
    import duckdb

    with TemporaryDirectory() as folder, _database().cursor() as cursor:
        path = Path(folder, "sample.csv")
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        try:
            separator, has_header, columns = cursor.execute(
                "SELECT Delimiter, HasHeader, Columns FROM sniff_csv(?, quote='', escape='', "
                f"comment='', auto_type_candidates=['DOUBLE'], {options})",
                [glob.escape(str(path))],
            ).fetchone()
        except duckdb.InvalidInputException:
            return "", False
    return separator, has_header and any(column["type"] == "DOUBLE" for column in columns)


def find_separator(sample: list[str], like: Schema | None) -> str:
    lines = list(islice(filter(str.strip, _QUOTED.sub("x", "".join(sample)).split("\n")), _SHOWN))
    usual: str | None = like.dialect.get("separator") if like else None
    if like and usual:
        is_named = any(_holds(row.cells, like.names or ()) for row in records(sample[:20], usual))
        is_one_number = like.dialect.get("decimal") == "," and all(map(looks_numeric, lines))
        is_everywhere = usual not in ", " and all(usual in line for line in lines)
        if is_named or is_everywhere or (is_one_number and like.n_features == 1 and usual != ","):
            return usual
    lines = [_COMMA_NUMBER.sub("0", _LINE_START.findall(line[:100_000])[0]) for line in lines]
    # All the lines, else those too far down to be a title, else those with a ragged row allowed.
    lower = lines[len(lines) // 2 :]
    for shown, options in (lines, "skip=0"), (lower, "skip=0"), (lower, "null_padding=true"):
        # What stands beside a tab or a semicolon in every line is a decimal mark or punctuation.
        ranks = [("\t", "[,;|]"), (";", ",")]
        if _count_numbers(shown, "|") > _count_numbers(shown, ","):
            ranks.append(("|", ","))
        for likelier, others in ranks:
            if all(likelier in line for line in shown):
                shown = [re.sub(others, "", line) for line in shown]
        found = _sniff(shown, options)[0]
        if found and 2 * sum(found in line for line in shown) >= len(shown):
            return found
    # A space, which the sniffer does not try, also leaves a single column whole.
    return usual if like and usual and like.n_features == 1 else " "


def _count_numbers(lines: Sequence[str], separator: str) -> int:
    return sum(looks_numeric(cell) for line in lines for cell in line.split(separator))


def _holds(row: Sequence[str], names: Sequence[str]) -> bool:
    return bool(names) and set(map(folded, names)) <= set(map(folded, row))


def find_header(rows: Table, like: Schema | None) -> tuple[bool, bool]:
    """Whether the first row names the columns, and whether that is beyond doubt."""
    if not (like and like.names):
        return _guess_header(rows)
    first, names = rows[0], [*like.names, like.label]
    if like.dialect.get("header", not all(map(str.isdecimal, names))):
        words = {folded(name) for name in names if not looks_numeric(name)}
        if _holds(first, like.names) or words & set(map(folded, first)):
            return True, True
    elif any(map(looks_numeric, first)):
        # A row may hold the columns' numbers by chance, but hardly those alone.
        is_known = not like.columns or _holds(like.columns, list(filter(looks_numeric, first)))
        return len(first) > 3 and is_known and _holds(first, like.names), False
    # A first row without the model's names is a row, unless it clearly is not.
    return (True, True) if _guess_header(rows) == (True, True) else (False, False)


def has_second_header(rows: Table) -> bool:
    """Tell whether the row under the header holds words, such as names or units, above numbers."""
    if len(rows) < 2 + _FEWEST_ROWS_UNDER_HEADERS:
        return False
    above_numbers = []
    for j in outer_columns(len(rows[1])):
        below, cell = filled_cells(rows[2:_SHOWN], j), rows[1][j].strip()
        if below and all(map(looks_numeric, below)) and not is_gap_among_numbers(cell):
            above_numbers.append(cell)
    if not above_numbers or any(re.search(r"\d", cell[:2]) for cell in above_numbers):
        return False
    # One word may be a mistyped cell, in a row whose other words recur.
    recurs = any(rows[1][j].strip() in known for j, known in categories(rows[2:]).items())
    return len(above_numbers) > 1 or not recurs


def _guess_header(rows: Table) -> tuple[bool, bool]:
    if any(map(looks_numeric, rows[-1])) and not any(map(looks_numeric, rows[0])):
        # Files that were joined end to end repeat their header.
        rows = [rows[0], *(row for row in rows[1:] if row != rows[0])]
    first, known = [cell.strip() for cell in rows[0]], categories(rows[1:])
    filled = {j: cells for j in outer_columns(len(first)) if (cells := filled_cells(rows[1:], j))}
    numbers = {first[j]: cells for j, cells in filled.items() if looks_numeric(first[j])}
    words = [j for j in filled if first[j] not in MISSING and first[j] not in numbers]
    # A column does not repeat its name, though by chance a column of free text may.
    judged = [j for j in words if j in known] or words
    is_repeated = any(first[j] in filled[j] for j in judged)
    # The sniffer knows neither our gaps nor our decimal marks, so it is told each cell's kind.
    kinds = [",".join(["x", *(_kind(row[j : j + 1]) for j in filled)]) for row in rows[:_SHOWN]]
    if _sniff(kinds, "delim=',', skip=0")[1]:
        return True, not (numbers or is_repeated)
    if not any(map(looks_numeric, first)):
        is_sure = len(rows) >= _FEWEST_ROWS_TO_JUDGE and len(known.keys() & words) > 1
        return not is_repeated, is_sure
    # pandas and spreadsheets name columns by counting. The last may be the label's name.
    names, counting = first[not first[0] : -1], list(map(str, range(len(first))))
    if rows[1:] and len(names) > 2 and any(names == counting[i : i + len(names)] for i in (0, 1)):
        return True, False
    is_label_named = any(j in known for j in words) and not is_repeated
    return is_label_named and _are_names(numbers), False


def _kind(cell: Sequence[str]) -> str:
    text = "".join(cell).strip()
    return "" if text in MISSING else "0" if looks_numeric(text) else "x"


def _are_names(columns: dict[str, list[str]]) -> bool:
    """Whether numbers, such as wavelengths or years, are out of place above their columns."""
    table = pd.DataFrame([name, *cells[:_SHOWN]] for name, cells in columns.items()).T
    table = table.replace(",", ".", regex=True).apply(pd.to_numeric, errors="coerce")
    heads, below, steps = table[:1].max(), table[1:], np.diff(table[:1].max())
    is_outside = ((heads < below.min()) | (heads > below.max())).mean() > 0.5
    is_scale = len(steps) > 1 and steps[0] != 0 and np.allclose(steps, steps[0])
    is_rising = len(steps) > 0 and (steps > 0).all()
    is_unlike = all(map(str.isdecimal, columns)) and (below % 1 > 0).any().all()
    return bool(
        is_scale
        or (is_rising and is_unlike)
        or (is_outside and len(below) >= _FEWEST_ROWS_TO_JUDGE)
    )
