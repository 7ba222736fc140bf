"""Whether a label holds classes or a number to predict. docs/data.md has the rules as a table."""

from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd

from riskbound.data.amounts import as_amounts
from riskbound.data.gaps import without_gap_words
from riskbound.data.numerals import OTHER_MARK, parsed
from riskbound.data.source import MOST_CLASSES, Cells, GeneralNote, ReadOptions
from riskbound.data.values import as_text
from riskbound.inputs import Array
from riskbound.options import option

# Fewer whole numbers than the first are classes. So are up to the second, if they recur.
_FEW_VALUES = 20
_MANY_VALUES = 100
# A label with a smaller share of numbers among its cells is text.
_NUMERIC_SHARE = 0.9
# Classes that are numbered in turn take up this share of the whole numbers in their range.
_FILLED_SHARE = 0.95
# The counts of a quantity's neighbouring values are at least so correlated.
_SMOOTH = 0.5
# In a quantity's tails, at least this share of all its values occur once or twice.
_RARE_SHARE = 0.1


class _Look(Enum):
    """What a label's values look like."""

    CLASSES = auto()
    CLASSES_OR_QUANTITY = auto()
    UNCLEAR = auto()
    WHOLE_QUANTITY = auto()
    CONTINUOUS = auto()


def is_regression(cells: Cells, label: str, reading: ReadOptions, notes: list[str]) -> bool:
    """Tell by its values whether a label is a number to predict, and stop where that is unclear."""
    look, n_values = _look(cells, label)
    has_values = f"has {n_values:,} different numbers"
    as_classes = option("categorical", label)
    if look is _Look.CLASSES or (reading.classes and look is not _Look.CONTINUOUS):
        return False
    if look is _Look.CLASSES_OR_QUANTITY:
        note = (
            f"The label {label!r} {has_values}, which are read as classes. If it is a quantity to "
            f"predict, pass {option('interval', 0.9)}."
        )
        notes.append(GeneralNote(note))
        return False
    if look is _Look.UNCLEAR:
        raise ValueError(
            f"The label {label!r} {has_values}, which could be a quantity or the codes of classes. "
            f"For a regression pass {option('label', label)} and {option('interval', 0.9)}, and "
            f"for classes {as_classes}."
        )
    if not reading.label:
        or_codes = f" If its numbers are classes, pass {as_classes}."
        raise ValueError(
            f"The label {label!r} is continuous: it {has_values}. That column was only a guess. "
            f"For a regression on it, pass {option('label', label)}, or else name another."
            + (or_codes if look is _Look.WHOLE_QUANTITY else "")
        )
    if look is _Look.WHOLE_QUANTITY and n_values <= MOST_CLASSES:
        note = (
            f"The label {label!r} {has_values}, so this is a regression. If they are the codes of "
            f"classes, pass {as_classes}."
        )
        notes.append(GeneralNote(note))
    return True


def is_quantity(y: Any) -> bool | None:
    """Tell by the same rules whether labels in memory are a number to predict. None is unclear."""
    values = np.asarray(y).ravel()
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype) or values.dtype.kind not in "iuf":
        return False
    look, _ = _look(Cells(pd.DataFrame({"y": values})), "y")
    return None if look is _Look.UNCLEAR else look in (_Look.WHOLE_QUANTITY, _Look.CONTINUOUS)


def refuse_quantity(cells: Cells, label: str) -> None:
    """Refuse a label that is plainly a number to predict, where classes are needed."""
    look, n_values = _look(cells, label)
    if look in (_Look.WHOLE_QUANTITY, _Look.CONTINUOUS):
        raise continuous_label(label, n_values)


def continuous_label(label: object, n_values: int) -> ValueError:
    """Make the error for a label that is a quantity, where classes are needed."""
    or_codes = f", or pass {option('categorical', label)} if its numbers are classes"
    return ValueError(
        f"The label {label!r} is continuous, with {n_values:,} different numbers, and the model or "
        f"the options are for classes. Name a column of classes with {option('label')}"
        f"{or_codes if n_values <= MOST_CLASSES else ''}."
    )


def _look(cells: Cells, label: str) -> tuple[_Look, int]:
    """Judge a label by its numbers, and count the different ones."""
    numbers, is_plain = _numbers(cells, label)
    values, counts = np.unique(numbers, return_counts=True)
    n_values = len(values)
    is_whole = bool(np.isfinite(values).all() and (values % 1 == 0).all())
    if is_plain and not is_whole:
        return _Look.CONTINUOUS, n_values
    if n_values < _FEW_VALUES or _has_leading_zeros(cells, label):
        return _Look.CLASSES, n_values
    if not is_whole and n_values > _MANY_VALUES:
        return _Look.CONTINUOUS, n_values
    return _look_of_counts(values, counts), n_values


def _look_of_counts(values: Array, counts: Array) -> _Look:
    """Judge many whole numbers by how they are spaced, and by how often each occurs."""
    n_values = len(values)
    span = values[-1] - values[0] + 1
    is_filled = n_values >= _FILLED_SHARE * span
    is_numbering = is_filled and values[0] in (0, 1)
    is_smooth = _is_smooth(counts)
    are_mostly_alone = n_values > counts.sum() / 2
    if n_values <= _MANY_VALUES:
        if is_numbering and not is_smooth:
            return _Look.CLASSES
        return _Look.WHOLE_QUANTITY if are_mostly_alone else _Look.CLASSES_OR_QUANTITY
    if are_mostly_alone or n_values > MOST_CLASSES:
        return _Look.WHOLE_QUANTITY
    if is_numbering and not is_smooth:
        return _Look.CLASSES_OR_QUANTITY
    # Classes that are numbered from the commonest down look like counts.
    if is_numbering and n_values == span and counts.argmax() == 0:
        return _Look.UNCLEAR
    has_tails = not is_filled and np.mean(counts <= 2) >= _RARE_SHARE
    return _Look.WHOLE_QUANTITY if is_smooth or has_tails else _Look.UNCLEAR


def _is_smooth(counts: Array) -> bool:
    """Tell whether neighbouring values are about as common as each other, and others are not."""
    deviations = np.log(counts) - np.log(counts).mean()
    is_uneven = counts.max() > 2 * counts.min()
    return bool(is_uneven and deviations[1:] @ deviations[:-1] > _SMOOTH * deviations @ deviations)


def _numbers(cells: Cells, label: str) -> tuple[Array, bool]:
    """Give a label's numbers, or none if it is text, and tell whether all are plain numerals."""
    column = cells.frame[label]
    if column.dtype.kind in "iuf":
        return column.dropna().to_numpy(float), True
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.zeros(0), False
    text = as_text(column, decimal=cells.decimal).dropna()
    codes, spellings = pd.factorize(text)
    written = without_gap_words(pd.Series(spellings, dtype=object))
    amounts = as_amounts(written)
    numerals = written if amounts is None else amounts.numerals
    numbers = parsed(numerals, cells.decimal)
    is_plain = amounts is None and bool(numbers.notna().all())
    if not is_plain:
        numbers = numbers.fillna(parsed(numerals, OTHER_MARK[cells.decimal]))
    by_row = numbers.to_numpy(float)[codes[written.notna().to_numpy()[codes]]]
    is_number = ~np.isnan(by_row)
    if is_number.sum() < _NUMERIC_SHARE * len(by_row):
        return np.zeros(0), False
    return by_row[is_number], is_plain


def _has_leading_zeros(cells: Cells, label: str) -> bool:
    """Tell whether some of a label's numbers are padded, as in 007, which marks them as codes."""
    spellings = pd.Series(cells.as_written(label).dropna().unique()).astype(str)
    return bool(spellings.str.fullmatch(r"0\d+").any())
