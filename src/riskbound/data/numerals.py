"""Numbers as people write them: decimal marks, thousands separators and units."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest

import numpy as np
import pandas as pd

from riskbound.data.schema import Schema
from riskbound.data.source import folded
from riskbound.options import option, speaks_in_flags

OTHER_MARK = {".": ",", ",": "."}

_NUMERIC = re.compile(r"\s*[-+−]?[.,]?\d[\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)
CURRENCY = "$¢£¤¥\u20a0-\u20c0"
_QUANTITY = re.compile(
    rf"[-+−(<>≤≥~]?\s*(?P<before>[A-Z]{{0,2}}[{CURRENCY}%]|USD|EUR|GBP|CHF|JPY|[A-Z]{{3}}(?= )"
    r"|(?:kr|Rs|Fr)\.?)?\s*[-−(]?"
    r"(?:(?:\d{1,3}(?:[.,\s'’]\d{2,3})*[.,\s'’]\d{3}|\d+)(?:[.,]\d+)?|[.,]\d+)(?:e[-+]?\d+)?"
    rf"\s*(?P<after>(?:[^\W\d_]|[{CURRENCY}%‰°\"'])(?:[^\W\d_]|[{CURRENCY}%°/. ])*[23]?)?[)+-]?"
)
_WHOLE = re.compile(r"(-?[0-9]{1,30})(?:\.0+)?")
_SYMBOL = re.compile(f"[{CURRENCY}%‰°]")
_LONGEST_QUANTITY = 30


def looks_numeric(cell: str) -> bool:
    """Tell whether a cell is a number, with any decimal mark or thousands separator."""
    return bool(_NUMERIC.fullmatch(cell))


def decimal_option(mark: str) -> str:
    """Write the option that names a decimal mark, in quotes so that it is no punctuation."""
    return f'{option("decimal")} "{mark}"' if speaks_in_flags() else option("decimal", mark)


def how_to_name_the_mark() -> str:
    """Ask the user to settle which mark is decimal."""
    return f"Say which mark is decimal, with {decimal_option(',')} or {decimal_option('.')}."


def _grouped(thousands: str, decimal: str) -> str:
    """Write the pattern of a number whose thousands are separated, such as 1,234.5."""
    return rf"[-+]?[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+(?:[{decimal}]\d*)?"


_GROUPED_BY = {mark: re.compile(_grouped(mark, other)) for mark, other in OTHER_MARK.items()}


def evident_mark(cells: Iterable[str]) -> tuple[str | None, str | None]:
    """Find the decimal mark that cells show, if any, and a cell that either mark could fit."""
    votes: Counter[str] = Counter()
    doubtful: dict[str, str] = {}
    for cell, count in Counter(cells).items():
        if not (("," in cell or "." in cell) and looks_numeric(cell)):
            continue
        last = "." if cell.rfind(".") > cell.rfind(",") else ","
        is_grouped = _GROUPED_BY[last].fullmatch(cell.strip())
        if cell.count(last) > 1:
            # 1,234,567 is a number, while 20.06.2024 is a date and 192.168.100.200 an address.
            if is_grouped and last == ",":
                votes["."] += count
        elif is_grouped:
            doubtful.setdefault(last, cell.strip())
        else:
            votes[last] += count
    mark = max(".,", key=votes.__getitem__) if votes else None
    return mark, doubtful.get(",") or doubtful.get(".")


def marked_cells(frame: pd.DataFrame, most: int) -> list[tuple[str, ...]]:
    """Collect, for each column, up to `most` different texts that are numbers with a mark.

    They are returned as rows, which are padded with empty cells.
    """
    columns = []
    for _, column in frame.items():
        cells = () if column.dtype.kind in "biufMm" else column.dropna().unique()
        texts = (cell for cell in cells if isinstance(cell, str) and ("," in cell or "." in cell))
        columns.append(list(islice(filter(looks_numeric, texts), most)))
    return list(zip_longest(*columns, fillvalue=""))


def unclear_mark(doubtful: str) -> ValueError:
    """Make the error for a number whose mark may stand for decimals or for thousands."""
    return ValueError(
        f"the {'comma' if ',' in doubtful else 'point'} in {doubtful!r} may mark decimals or "
        f"thousands. {how_to_name_the_mark()}"
    )


def decimal_mark(
    rows: Sequence[Sequence[str]],
    names: Sequence[str],
    separator: str,
    earlier: Schema | None,
    is_labelled: bool,
    notes: list[str],
) -> str | None:
    """Choose the mark that the cells show, else the model's file's, or None if none matters."""
    dialect = earlier.dialect if earlier else {}
    ignored = set()
    usual: str | None = dialect.get("decimal")
    if earlier and usual:
        # A column that the model does not read with this mark must not overrule it.
        others = *earlier.categorical, *earlier.own_marks
        read = [*(earlier.names or ()), *([earlier.label] if earlier.is_regression else [])]
        numeric = set(map(folded, read)) - set(map(folded, others))
        ignored = {j for j, name in enumerate(names) if folded(name) not in numeric}
    mark, doubtful = evident_mark(
        cell for row in rows for j, cell in enumerate(row) if j not in ignored
    )
    if doubtful is None:
        return mark or usual
    # A file with another separator was saved by other means, perhaps with another mark.
    is_alike = dialect.get("separator", separator) == separator
    if mark:
        if usual and mark != usual and is_alike:
            notes.append(
                f"Read {doubtful!r} with the decimal mark {mark!r} of other cells, though the "
                f"model's file had {usual!r}. To overrule that, pass {option('decimal')}."
            )
        return mark
    if usual and (is_alike or usual in doubtful):
        return usual
    # Semicolons suggest decimal commas, and no label would show up a prediction from a misreading.
    if usual or "," in doubtful or (separator == ";" and earlier and not is_labelled):
        raise unclear_mark(doubtful)
    if separator == ";":
        notes.append(
            f"Read {doubtful!r} as a decimal. If it is in thousands, pass {decimal_option(',')}."
        )
    return "."


def as_strings(column: pd.Series) -> pd.Series:
    """Convert a column to text but keep NaN, which astype(str) spells out before pandas 3."""
    return column.astype(pd.StringDtype(na_value=np.nan))


def plain(text: pd.Series, decimal: str) -> pd.Series:
    """Spell numbers as Python does, with a decimal point and no thousands separator."""
    thousands = OTHER_MARK[decimal] + " \u00a0\u202f'’"
    text = as_strings(text).str.replace("−", "-")
    text = text.mask(
        text.str.fullmatch(_grouped(thousands, decimal)),
        text.str.replace(f"[{thousands}]", "", regex=True),
    )
    if decimal == ",":
        text = text.mask(text.str.contains(".", regex=False)).str.replace(",", ".")
    return text


def parsed(text: pd.Series, decimal: str) -> pd.Series:
    """Read text as floats, with NaN where it is not a number."""
    codes, distinct = pd.factorize(as_strings(text))
    spelled = plain(pd.Series(distinct), decimal)
    # to_numeric finds the numbers, but only float reads every digit of them.
    numbers = spelled.where(pd.to_numeric(spelled, errors="coerce").notna()).astype(float)
    return pd.Series(np.append(numbers, np.nan)[codes], text.index, name=text.name)


def units(texts: Sequence[str]) -> dict[str, str]:
    """Find the unit of each text that is a quantity, such as 8% or 3 kg. A number's is empty."""
    matches = (_QUANTITY.fullmatch(text) for text in texts if len(text) <= _LONGEST_QUANTITY)
    return {
        match[0]: (match["before"] or "") + (match["after"] or "") for match in matches if match
    }


def is_symbol(unit: str) -> bool:
    """Tell whether a unit holds a currency, percent, per mille or degree sign."""
    return bool(_SYMBOL.search(unit))


def format_of_numerals(text: pd.Series) -> str | None:
    """Find the one format, such as "{:02d}" or "{:d}.0", in which all cells are whole numbers."""
    cells = text.dropna().unique()
    if not len(cells) or not all(_WHOLE.fullmatch(str(cell)) for cell in cells):
        return None
    for form in "{:d}", "{:d}.0", f"{{:0{min(map(len, cells))}d}}":
        if in_format(text, form).dropna().tolist() == text.dropna().tolist():
            return form
    return None


def in_format(text: pd.Series, form: str) -> pd.Series:
    """Write the cells that are whole numbers in this format, and leave the others as they are."""
    matches = filter(None, (_WHOLE.fullmatch(str(cell)) for cell in text.dropna().unique()))
    spelled = {match[0]: form.format(int(match[1])) for match in matches}
    return text.map(lambda cell: spelled.get(cell, cell), na_action="ignore").astype(object)
