"""What a column's cells mean: numbers, categories or class labels."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from riskbound.data.numerals import OTHER_MARK, is_symbol, parsed, units
from riskbound.data.source import MOST_CATEGORIES, MOST_CLASSES, Cells, folded, listed, tidy
from riskbound.inputs import MISSING, Array

_KINDS_EXAMINED = 1000
# More amounts than these are measurements, in any units or in one. Fewer may be grades: 3G, 4G, 5G.
_FEW_AMOUNTS = 20
_FEW_AMOUNTS_OF_ONE_UNIT = 3


def as_text(column: pd.Series, gaps: Collection[str] = MISSING) -> pd.Series:
    """Stripped text, NaN for a gap. A whole number reads the same with or without ".0"."""
    codes, values = pd.factorize(column)
    texts = [
        str(int(value)) if isinstance(value, float) and value.is_integer() else tidy(value)
        for value in values.tolist()
    ]
    lookup = np.array([*(np.nan if text in gaps else text for text in texts), np.nan], dtype=object)
    return pd.Series(lookup[codes], column.index, dtype=object, name=column.name)


def feature(
    column: pd.Series, cells: Cells, is_categorical: bool | None, notes: list[str]
) -> pd.Series:
    """Floats or text. `is_categorical` is None where the cells are to decide."""
    name = column.name
    if is_categorical is None and isinstance(column.dtype, pd.CategoricalDtype):
        is_categorical = True
    if column.dtype.kind in "iuf" and not is_categorical:
        values, text = column.astype(float), column
    else:
        text = as_text(column)
        values = text if is_categorical else _numbers(text, cells, notes)
        if is_categorical is None and 2 * values.count() < text.count():
            is_categorical = not _holds_measurements(text, notes)
        if is_categorical:
            if text.nunique() > MOST_CATEGORIES:
                raise ValueError(
                    f"Column {name!r} is over the limit of {MOST_CATEGORIES:,} categories. "
                    "Leave it out with --drop."
                )
            return text
    if (bad := text.notna() & ~np.isfinite(values)).any():
        row = bad.idxmax()
        cell = str(text[row])
        remedy = "Remove the units" if any(units([cell]).values()) else "Correct the cell"
        raise ValueError(
            f"{cells.row_name} {row} has {_shortened(cell)!r} in column {name!r}, which holds "
            f"numbers. {remedy}, or name the column in --categorical or --drop."
        )
    return values


def _shortened(cell: str) -> str:
    return cell if len(cell) <= 60 else f"{cell[:57]}..."


def _numbers(text: pd.Series, cells: Cells, notes: list[str]) -> pd.Series:
    """With the file's decimal mark, unless only the other makes numbers of the whole column."""
    values, other = parsed(text, cells.decimal), OTHER_MARK[cells.decimal]
    unread = text[text.notna() & values.isna()]
    if cells.is_decimal_given or unread.empty or other not in unread.iloc[0]:
        return values
    otherwise = parsed(text, other)
    if otherwise.count() < text.count():
        return values
    notes.append(
        f"Column {text.name!r} has its own decimal mark: read {unread.iloc[0]!r} as "
        f"{otherwise[unread.index[0]]:g}. If it holds no numbers, pass --categorical."
    )
    return otherwise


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


def labels(
    column: pd.Series,
    cells: Cells,
    keep_case: bool,
    notes: list[str],
    declared: Sequence[str] = (),
    known: Sequence[str | int] = (),
) -> pd.Series:
    """Whole numbers or text, NaN for a gap. Spellings that differ in case or spaces are joined.

    Classes that the file has `declared` stay apart. Those `known` to a model set the spelling.
    """
    names = [each for each in known if isinstance(each, str)]
    text, name = as_text(column, MISSING - {*declared, *names} | {"", "?"}), column.name
    values = parsed(text, cells.decimal)
    numbers = values.dropna()
    is_whole = np.isfinite(numbers).all() and (numbers % 1 == 0).all()
    is_numeric = len(numbers) == text.count() > 0
    if declared:
        is_numeric = is_numeric and is_whole and numbers.nunique() == text.nunique()
    if is_numeric and not names:
        if not (declared or (is_whole and numbers.nunique() <= max(100, len(numbers) / 2))):
            raise ValueError(
                f"The label {name!r} is continuous, with {numbers.nunique():,} different numbers. "
                "Name a column of classes with --label."
            )
        text = values.astype("Int64").astype(object).where(values.notna())
    elif not names and (known or (not declared and len(numbers) > 0.98 * text.count())):
        if (bad := text.notna() & (values % 1 != 0)).any():
            row = (text.notna() & values.isna() if len(numbers) < text.count() else bad).idxmax()
            raise ValueError(
                f"{cells.row_name} {row} has {text[row]!r} among the numbers of {name!r}. "
                + (f"Write it as one of the classes {listed(known)}." if known else "Correct it.")
            )
    elif not keep_case:
        text = _respelled(text, declared, names, notes)
    if text.nunique() > MOST_CLASSES:
        raise ValueError(
            f"The label {name!r} is over the limit of {MOST_CLASSES:,} classes. "
            "Name another with --label."
        )
    return text


def _respelled(
    text: pd.Series, declared: Sequence[str], known: Sequence[str], notes: list[str]
) -> pd.Series:
    spellings = list(text.value_counts().index)
    usual = {folded(each): each for each in [*spellings[::-1], *declared, *known]}
    # Where classes differ only in case, no spelling can stand for another.
    distinct = {
        key
        for classes in (declared, known)
        for key, count in Counter(map(folded, set(classes))).items()
        if count > 1
    }
    changes = {
        each: usual[key]
        for each in spellings
        if (key := folded(each)) not in distinct and usual[key] != each
    }
    if not changes:
        return text
    pairs = [f"{old!r} as {new!r}" for old, new in changes.items()]
    notes.append(f"In {text.name!r}, read {listed(pairs)}. To keep them apart, pass --keep-case.")
    return text.map(lambda each: changes.get(each, each), na_action="ignore")


def declared_classes(column: pd.Series) -> list[str]:
    """Those of an ARFF attribute or of a categorical column in Parquet."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return []
    return list(as_text(pd.Series(column.cat.categories), gaps=()))


def as_classes(column: pd.Series) -> Array:
    """Labels without gaps, as an array of whole numbers or of text."""
    return np.asarray(column.infer_objects().to_numpy())
