"""What a column's cells mean: numbers or categories."""

from collections import Counter
from collections.abc import Collection
from decimal import Decimal

import numpy as np
import pandas as pd

from riskbound.data.numerals import OTHER_MARK, is_symbol, parsed, units
from riskbound.data.source import MOST_CATEGORIES, Cells, folded, tidy
from riskbound.inputs import MISSING, Array

# Not sat or unsat, which verifiers use in both senses.
_PROVEN = "1", "true", "yes", "proven", "verified", "safe"
_UNPROVEN = "0", "false", "no", "unproven", "falsified", "unsafe", "unknown", "timeout"
_KINDS_EXAMINED = 1000
# More amounts than these are measurements, in any units or in one. Fewer may be grades: 3G, 4G, 5G.
_FEW_AMOUNTS = 20
_FEW_AMOUNTS_OF_ONE_UNIT = 3


def as_text(column: pd.Series, gaps: Collection[str] = MISSING, decimal: str = ".") -> pd.Series:
    """Stripped text, NaN for a gap. A whole number reads the same with or without ".0"."""

    def spelled(value: object) -> str:
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        return (
            str(value).replace(".", decimal) if isinstance(value, float | Decimal) else tidy(value)
        )

    codes, values = pd.factorize(column)
    texts = list(map(spelled, values.tolist()))
    lookup = np.array([*(np.nan if text in gaps else text for text in texts), np.nan], dtype=object)
    return pd.Series(lookup[codes], column.index, dtype=object, name=column.name)


def feature(
    column: pd.Series,
    cells: Cells,
    is_categorical: bool | None,
    own_mark: str | None,
    notes: list[str],
    gaps: Collection[str] = MISSING,
) -> tuple[pd.Series, str]:
    """Floats or text, and the decimal mark that was used.

    `is_categorical` is None where the cells are to decide. `own_mark` is from a model's file.
    """
    name, mark = column.name, cells.decimal
    if is_categorical is None and isinstance(column.dtype, pd.CategoricalDtype):
        is_categorical = True
    if column.dtype.kind in "iuf" and not is_categorical:
        values, text = column.astype(float), column
    else:
        text = values = as_text(column, gaps, "." if is_categorical else own_mark or mark)
        if not is_categorical:
            values, mark = _numbers(text, cells, own_mark, notes)
        if is_categorical is None and 2 * values.count() < text.count():
            is_categorical = not _holds_measurements(text, notes)
        if is_categorical:
            if text.nunique() > MOST_CATEGORIES:
                raise ValueError(
                    f"Column {name!r} is over the limit of {MOST_CATEGORIES:,} categories. "
                    "Leave it out with --drop."
                )
            return text, cells.decimal
    if (bad := text.notna() & ~np.isfinite(values)).any():
        row = bad.idxmax()
        cell = str(text[row])
        remedy = "Remove the units" if any(units([cell]).values()) else "Correct the cell"
        raise ValueError(
            f"{cells.row_name} {row} has {shortened(cell)!r} in column {name!r}, which holds "
            f"numbers. {remedy}, or name the column in --categorical or --drop."
        )
    return values, mark


def verdicts(cells: Cells, name: str, kept: Array) -> Array:
    """Whether each row is proven. A blank is a row that the verifier did not decide."""
    text = as_text(cells.frame[name][kept]).fillna("unknown").map(folded)
    text = text.str.replace(rf"^([01])[.{cells.decimal}]0*$", r"\1", regex=True)
    if (is_odd := ~text.isin([*_PROVEN, *_UNPROVEN])).any():
        raise ValueError(
            f"{cells.row_name} {is_odd.idxmax()} has {shortened(text[is_odd].iloc[0])!r} for a "
            f"verdict. Write a proven row's as {', '.join(_PROVEN)}; and any other's as a blank "
            f"or {', '.join(_UNPROVEN)}."
        )
    return np.asarray(text.isin(_PROVEN))


def shortened(cell: str) -> str:
    return cell if len(cell) <= 60 else f"{cell[:57]}..."


def _numbers(
    text: pd.Series, cells: Cells, own_mark: str | None, notes: list[str]
) -> tuple[pd.Series, str]:
    """With the expected decimal mark, unless only the other makes numbers of the whole column."""
    mark = own_mark or cells.decimal
    values, other = parsed(text, mark), OTHER_MARK[mark]
    unread = text[text.notna() & values.isna()]
    if own_mark and unread.empty and not any(mark in cell for cell in text.dropna()):
        doubtful = [cell for cell in text.dropna() if other in cell]
        if doubtful and parsed(text, other).count() == text.count():
            raise ValueError(
                f"Column {text.name!r} had its own decimal mark {mark!r} in the model's file, so "
                f"{doubtful[0]!r} may hold decimals or thousands. Write the file with one mark, "
                "and name that with --decimal."
            )
    if cells.is_decimal_given or unread.empty or other not in unread.iloc[0]:
        return values, mark
    otherwise = parsed(text, other)
    if otherwise.count() < text.count():
        return values, mark
    notes.append(
        f"Column {text.name!r} has its own decimal mark: read {unread.iloc[0]!r} as "
        f"{otherwise[unread.index[0]]:g}. If it holds no numbers, pass --categorical."
    )
    return otherwise, other


def _holds_measurements(text: pd.Series, notes: list[str]) -> bool:
    """Whether text is numbers with units. Where it may as well be categories, a note says so."""
    kinds = text.dropna().unique()[:_KINDS_EXAMINED]
    amounts = units(kinds)
    if 2 * len(amounts) < len(kinds):
        return False
    counts = Counter(amounts.values())
    n_short = sum(count for unit, count in counts.items() if len(unit) <= 3)
    n_named = max((count for unit, count in counts.items() if unit), default=0)
    if (
        2 * sum(count for unit, count in counts.items() if is_symbol(unit)) >= len(kinds)
        or n_short > max(_FEW_AMOUNTS, 0.8 * len(kinds))
        or n_named > max(_FEW_AMOUNTS_OF_ONE_UNIT, 0.8 * len(kinds))
    ):
        return True
    notes.append(
        f"Column {text.name!r} has values such as {next(iter(amounts))!r} and is read as "
        "categories, which no attack moves. If they are amounts, write them as plain numbers."
    )
    return False
