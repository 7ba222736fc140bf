"""What a column's cells mean: numbers, categories or class labels."""

from collections import Counter
from collections.abc import Collection, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from riskbound.data.numerals import OTHER_MARK, is_symbol, parsed, plain, units
from riskbound.data.source import MOST_CATEGORIES, MOST_CLASSES, Cells, folded, listed, tidy
from riskbound.inputs import MISSING, Array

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
        text = values = as_text(column, decimal="." if is_categorical else own_mark or mark)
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
            f"{cells.row_name} {row} has {_shortened(cell)!r} in column {name!r}, which holds "
            f"numbers. {remedy}, or name the column in --categorical or --drop."
        )
    return values, mark


def _shortened(cell: str) -> str:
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
    gaps, name = MISSING - {*declared, *names} | {"", "?"}, column.name
    if rounded := first_rounded(column):
        raise _too_long(f"{rounded:g}", name)
    text = as_text(column, gaps, cells.decimal)
    bare = text.astype(str).str.replace(
        rf"^\+?(-?\d+)(?:\.0|[{cells.decimal}]0*)?$", r"\1", regex=True
    )
    values = parsed(bare, cells.decimal)
    numbers = values.dropna()
    is_whole = np.isfinite(numbers).all() and (numbers % 1 == 0).all()
    is_numeric = len(numbers) == text.count() > 0
    if declared:
        is_numeric = is_numeric and is_whole
    if is_numeric and not names:
        if not (declared or (is_whole and numbers.nunique() <= max(100, len(numbers) / 2))):
            raise ValueError(
                f"The label {name!r} is continuous, with {numbers.nunique():,} different numbers. "
                "Name a column of classes with --label."
            )
        whole = _whole_numbers(bare, cells.decimal)
        spellings = bare.replace("-0", "0")
        joined = joined_spellings(spellings, whole)
        # Labels may pad their numbers where predictions do not, but one column spells a class once.
        is_label = ~text.index.duplicated()
        are_codes = (
            joined
            and not known
            and (
                keep_case
                or any(
                    joined_spellings(spellings[part], whole[part]) for part in (is_label, ~is_label)
                )
            )
        )
        if are_codes:
            notes.append(
                f"In {name!r}, kept apart {listed(joined)}. To join them, spell them alike."
            )
        elif not (declared and joined_spellings(text[is_label], whole[is_label])):
            text = whole
            if joined:
                remedy = "" if known else " To keep them apart, pass --keep-case."
                notes.append(f"In {name!r}, read as one class {listed(joined)}.{remedy}")
    elif not names and (known or (not declared and len(numbers) > 0.98 * text.count())):
        if (bad := text.notna() & (values % 1 != 0)).any():
            at = (text.notna() & values.isna() if len(numbers) < text.count() else bad).argmax()
            raise ValueError(
                f"{cells.row_name} {text.index[at]} has {text.iloc[at]!r} among the numbers of "
                f"{name!r}. "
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


def _whole_numbers(text: pd.Series, decimal: str) -> pd.Series:
    """Python's integers, since floats would join those above 2**53."""
    codes, kinds = pd.factorize(plain(text, decimal))
    numbers = [Decimal(each.replace(" ", "")) for each in kinds]
    for kind, number in zip(kinds, numbers, strict=True):
        if not -(2**63) <= number < 2**63 or number != int(number):
            raise _too_long(kind, text.name)
    lookup = np.array([*map(int, numbers), np.nan], dtype=object)
    return pd.Series(lookup[codes], text.index, dtype=object, name=text.name)


def _too_long(number: str, name: object) -> ValueError:
    return ValueError(
        f"The class {_shortened(number)} of {name!r} has too many digits to be held exactly. "
        "Number the classes from 0, or start their names with a letter."
    )


def first_rounded(column: pd.Series) -> float | None:
    """A float so large that it also stands for its neighbours among the whole numbers."""
    floats = (each for each in column.unique().tolist() if isinstance(each, float))
    return next((each for each in floats if 2**53 <= abs(each) < np.inf), None)


def joined_spellings(text: pd.Series, meanings: pd.Series) -> list[str]:
    """The sets of different texts that have one meaning, for a message."""
    is_first = (text.notna() & ~text.duplicated()).to_numpy()
    spellings: dict[object, list[str]] = {}
    for each, meaning in zip(text[is_first], meanings[is_first], strict=True):
        spellings.setdefault(meaning, []).append(repr(each))
    return [" and ".join(each) for each in spellings.values() if len(each) > 1]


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


def declared_classes(column: pd.Series, decimal: str) -> list[str]:
    """Those of an ARFF attribute or of a categorical column in Parquet."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return []
    return list(as_text(pd.Series(column.cat.categories), (), decimal))


def as_classes(column: pd.Series) -> Array:
    """Labels without gaps, as an array of whole numbers or of text."""
    return np.asarray(column.infer_objects().to_numpy())
