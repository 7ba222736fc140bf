"""What a feature's cells mean: numbers, perhaps with a sign, or categories."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskbound.data.amounts import FRACTION, PERCENT, POINTS, Amounts, as_amounts, hundredths
from riskbound.data.gaps import without_gap_words
from riskbound.data.numerals import (
    OTHER_MARK,
    evident_mark,
    how_to_name_the_mark,
    is_symbol,
    parsed,
    plain,
    units,
)
from riskbound.data.source import MOST_CATEGORIES, Cells
from riskbound.data.truths import as_numerals, as_words, has_truths
from riskbound.data.values import as_text, shortened
from riskbound.inputs import MISSING
from riskbound.options import option

_KINDS_EXAMINED = 1000
# More amounts than these are measurements, in any units or in one. Fewer may be grades: 3G, 4G, 5G.
_FEW_AMOUNTS = 20
_FEW_AMOUNTS_OF_ONE_UNIT = 3
# Such as PC 17599, V57.1 or 85123A. Fewer different ones among numbers may be slips of the hand.
_CODE = re.compile(r"(?!USD|EUR|GBP|CHF|JPY)[A-Z][A-Z\d/. _-]*\d[A-Z]*|\d{4,}[A-Z]{1,2}")
_FEWEST_CODES = 5


@dataclass(frozen=True)
class Expected:
    """What is known of a column beforehand, from options, a model, or the file that made it.

    Attributes
    ----------
    is_categorical : None where the cells are to decide.
    decimal : its decimal mark, if that was not the whole file's.
    sign : the percent or currency sign that its numbers had, if any.
    percent : how to read a percent sign, or None if that has to be asked.
    is_percent_given : whether the user said so for this very file.
    may_hold_truths : whether to read true and false, beside 1 and 0, as two categories.
    holds_truths : whether 1 and 0 alone are true and false too.
    is_target : whether the column is a regression's label or its predictions, and no feature.
    """

    is_categorical: bool | None = None
    gaps: Collection[str] = MISSING
    decimal: str | None = None
    sign: str = ""
    percent: str | None = POINTS
    is_percent_given: bool = False
    may_hold_truths: bool = False
    holds_truths: bool = False
    is_target: bool = False


@dataclass(frozen=True)
class Feature:
    """A column as floats or as text, and how it was written."""

    values: pd.Series
    decimal: str
    sign: str = ""
    holds_truths: bool = False


def read_feature(column: pd.Series, cells: Cells, expected: Expected, notes: list[str]) -> Feature:
    """Read a column as numbers or as categories. A cell that fits neither raises an error."""
    is_declared = expected.is_categorical is None and isinstance(column.dtype, pd.CategoricalDtype)
    if expected.is_categorical or is_declared:
        return _categories(as_text(column, expected.gaps), cells, expected)
    if column.dtype.kind in "iuf":
        written = column
        feature = Feature(column.astype(float), cells.decimal)
    else:
        text = as_text(column, expected.gaps, expected.decimal or cells.decimal)
        written = without_gap_words(text)
        if expected.is_categorical is False and has_truths(written):
            written = as_numerals(written)
        amounts = as_amounts(written)
        if amounts is None:
            feature = Feature(*_numbers(written, cells, expected.decimal, notes))
        else:
            feature = _amounts(amounts, text, cells, expected, notes)
        if expected.is_categorical is None and _are_categories(text, written, feature, notes):
            return _categories(text, cells, expected)
    _require_numbers(written, feature.values, cells.row_name, expected.is_target)
    _require_same_scale(feature, expected)
    return feature


def _categories(text: pd.Series, cells: Cells, expected: Expected) -> Feature:
    """Read text as categories, with true and false spelled one way where that is expected."""
    if text.nunique() > MOST_CATEGORIES:
        raise ValueError(
            f"Column {text.name!r} is over the limit of {MOST_CATEGORIES:,} categories. "
            f"Leave it out with {option('drop')}."
        )
    if expected.holds_truths or (expected.may_hold_truths and has_truths(text)):
        return Feature(as_words(text), cells.decimal, holds_truths=True)
    return Feature(text, cells.decimal)


def _are_categories(
    text: pd.Series, written: pd.Series, numbers: Feature, notes: list[str]
) -> bool:
    """Tell whether a column holds categories. `written` lacks the words for a missing value."""
    n_numbers = numbers.values.count()
    if has_truths(written) or (text.count() and not written.count()):
        return True
    if 2 * n_numbers < written.count():
        return not _holds_measurements(written, notes)
    others = written[numbers.values.isna()].dropna().unique()[:_KINDS_EXAMINED]
    codes = list(filter(_CODE.fullmatch, others))
    if len(codes) < max(_FEWEST_CODES, 0.8 * len(others)):
        return False
    notes.append(f"Column {text.name!r} holds codes such as {codes[0]!r}, so it is read as text.")
    return True


def _require_numbers(written: pd.Series, values: pd.Series, row_name: str, is_target: bool) -> None:
    """Refuse the first cell that is written but gave no finite number."""
    is_bad = written.notna() & ~np.isfinite(values)
    if not is_bad.any():
        return
    row = is_bad.idxmax()
    name = written.name
    cell = str(written[row])
    if cell == name:
        raise ValueError(f"{row_name} {row} repeats the header of {name!r}. Remove it.")
    remedy = "Remove the units" if any(units([cell]).values()) else "Correct the cell"
    further = f" It is one of {is_bad.sum():,} such cells." if is_bad.sum() > 1 else ""
    if is_target:
        if is_bad.sum() > written.count() / 2 and not any(units([cell]).values()):
            remedy = f"Name a column of numbers with {option('label')}"
        raise ValueError(
            f"{row_name} {row} has {shortened(cell)!r} in column {name!r}, where a regression "
            f"needs a finite number. {remedy}.{further}"
        )
    raise ValueError(
        f"{row_name} {row} has {shortened(cell)!r} in column {name!r}, which holds numbers. "
        f"{remedy}, or name the column in {option('categorical')} or {option('drop')}.{further}"
    )


def _amounts(
    amounts: Amounts, text: pd.Series, cells: Cells, expected: Expected, notes: list[str]
) -> Feature:
    """Read amounts of money, or percentages, as numbers."""
    name = text.name
    numerals = amounts.numerals
    if not amounts.sign and text.isin(["-", "–"]).any():
        raise ValueError(
            f"Column {name!r} has accountants' negatives, among which '-' may be 0 or a missing "
            "value. Write 0, or leave the cell empty."
        )
    mark = _mark_of_amounts(numerals, cells, expected)
    if amounts.sign != PERCENT:
        return Feature(parsed(numerals, mark), mark, amounts.sign)
    example = text.dropna().iloc[0]
    if expected.percent is None:
        raise ValueError(
            f"Column {name!r} has cells such as {example!r}, and the model does not say how it "
            f"gets those. If it takes 19.5% as 19.5, pass {option('percent', POINTS)}; if as "
            f"0.195, {option('percent', FRACTION)}."
        )
    if expected.percent == FRACTION:
        return Feature(parsed(hundredths(plain(numerals, mark)), "."), mark, PERCENT)
    if not (expected.sign or expected.is_percent_given):
        notes.append(f"Column {name!r} is read in percentage points, so 19.5% is 19.5.")
    return Feature(parsed(numerals, mark), mark, PERCENT)


def _mark_of_amounts(numerals: pd.Series, cells: Cells, expected: Expected) -> str:
    """Find the decimal mark of a column whose signs kept it from counting towards the file's."""
    shown, doubtful = evident_mark(numerals.dropna().unique()[: 10 * _KINDS_EXAMINED])
    if cells.is_decimal_given:
        return cells.decimal
    mark: str | None = shown or expected.decimal or cells.dialect.get("decimal")
    if mark is None and doubtful and not expected.sign:
        raise ValueError(
            f"In column {numerals.name!r}, {doubtful!r} may hold decimals or thousands. "
            f"{how_to_name_the_mark()}"
        )
    return mark or cells.decimal


def _require_same_scale(feature: Feature, expected: Expected) -> None:
    """Refuse a column whose numbers may mean something else than those of the model's file."""
    name = feature.values.name
    sizes = feature.values.abs()
    if feature.sign and expected.sign and feature.sign != expected.sign:
        raise ValueError(
            f"Column {name!r} is in {feature.sign}, and the model's file had it in "
            f"{expected.sign}. Convert it."
        )
    if expected.sign != PERCENT or feature.sign or expected.is_percent_given or not sizes.any():
        return
    # A workbook stores 19.5% as 0.195, and exports it to CSV as 19.5%.
    if (sizes.max() <= 1) == (expected.percent == POINTS):
        as_read = "19.5" if expected.percent == POINTS else "0.195"
        raise ValueError(
            f"Column {name!r} had percent signs in the model's file, where 19.5% was read as "
            f"{as_read}. Here it has none, and numbers up to {sizes.max():g}. Write them with "
            f"the sign, or pass {option('percent', expected.percent)} if they are on that scale."
        )


def _numbers(
    text: pd.Series, cells: Cells, column_mark: str | None, notes: list[str]
) -> tuple[pd.Series, str]:
    """Parse text with the expected decimal mark, unless only the other fits the whole column.

    It returns the numbers and the mark that was used.
    """
    mark = column_mark or cells.decimal
    values = parsed(text, mark)
    other = OTHER_MARK[mark]
    unread = text[text.notna() & values.isna()]
    if column_mark and unread.empty and not any(mark in cell for cell in text.dropna()):
        doubtful = [cell for cell in text.dropna() if other in cell]
        if doubtful and parsed(text, other).count() == text.count():
            raise ValueError(
                f"Column {text.name!r} had its own decimal mark {mark!r} in the model's file, so "
                f"{doubtful[0]!r} may hold decimals or thousands. Write the file with one mark, "
                f"and name that with {option('decimal')}."
            )
    if cells.is_decimal_given or unread.empty or other not in unread.iloc[0]:
        return values, mark
    with_other_mark = parsed(text, other)
    if with_other_mark.count() < text.count():
        return values, mark
    notes.append(
        f"Column {text.name!r} has its own decimal mark: read {unread.iloc[0]!r} as "
        f"{with_other_mark[unread.index[0]]:g}. If it holds no numbers, pass "
        f"{option('categorical')}."
    )
    return with_other_mark, other


def _holds_measurements(text: pd.Series, notes: list[str]) -> bool:
    """Tell whether text is numbers with units, and note where it may be categories."""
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
