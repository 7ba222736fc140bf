"""What a column's cells mean: numbers, categories or class labels."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from riskbound.data.source import MOST_CATEGORIES, MOST_CLASSES, Cells, folded, listed, tidy
from riskbound.inputs import MISSING, Array

_NUMERIC = re.compile(r"\s*[-+−]?[.,]?\d[\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)
_WITH_UNIT = re.compile(r"[-+(]?\s*[$€£¥]?\s*-?\d[\d.,\s']*\s*([$€£¥%)-]|[A-Za-z°]{1,3})?")
_FEW_CATEGORIES = 20


def looks_numeric(cell: str) -> bool:
    return bool(_NUMERIC.fullmatch(cell))


def _grouped(thousands: str, decimal: str) -> str:
    return rf"[-+]?[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+(?:[{decimal}]\d*)?"


def decimal_mark(cells: Iterable[str]) -> str:
    """The mark that these cells use, where they leave no doubt."""
    marked = [
        cell.strip() for cell in cells if ("," in cell or "." in cell) and looks_numeric(cell)
    ]
    if not any("," in cell for cell in marked):
        return "."
    evidence = {
        mark: sum(
            cell.rfind(mark) > cell.rfind(other) and not re.fullmatch(_grouped(mark, other), cell)
            for cell in marked
        )
        for mark, other in (".,", ",.")
    }
    if not any(evidence.values()):
        example = next(cell for cell in marked if "," in cell)
        raise ValueError(
            f"the comma in {example!r} may mark decimals or thousands. "
            'Say which mark is decimal, with --decimal "," or --decimal ".".'
        )
    return max(evidence, key=lambda mark: evidence[mark])


def as_text(column: pd.Series) -> pd.Series:
    """Stripped text, NaN for a gap. A whole number reads the same with or without ".0"."""
    codes, values = pd.factorize(column)
    texts = [
        str(int(value)) if isinstance(value, float) and value.is_integer() else tidy(value)
        for value in values.tolist()
    ]
    lookup = np.array(
        [*(np.nan if text in MISSING else text for text in texts), np.nan], dtype=object
    )
    return pd.Series(lookup[codes], column.index, dtype=object, name=column.name)


def _parsed(text: pd.Series, decimal: str) -> pd.Series:
    thousands = ("." if decimal == "," else ",") + " \u00a0\u202f'"
    text = text.astype(str).str.replace("−", "-")
    text = text.mask(
        text.str.fullmatch(_grouped(thousands, decimal)),
        text.str.replace(f"[{thousands}]", "", regex=True),
    )
    if decimal == ",":
        text = text.mask(text.str.contains(".", regex=False)).str.replace(",", ".")
    # to_numeric finds the numbers, but only float reads every digit of them.
    return text.where(pd.to_numeric(text, errors="coerce").notna()).astype(float)


def feature(column: pd.Series, cells: Cells, is_categorical: bool | None) -> pd.Series:
    """Floats or text. `is_categorical` is None where the cells are to decide."""
    name = column.name
    is_categorical = (
        isinstance(column.dtype, pd.CategoricalDtype) or None
        if is_categorical is None
        else is_categorical
    )
    if column.dtype.kind in "iuf" and not is_categorical:
        values, text = column.astype(float), column
    else:
        text = as_text(column)
        values = text if is_categorical else _parsed(text, cells.decimal)
        if is_categorical is None and 2 * values.count() < text.count():
            kinds = text.dropna().unique()
            has_units = sum(bool(_WITH_UNIT.fullmatch(each)) for each in kinds[:1000]) > 0.8 * len(
                kinds[:1000]
            )
            is_categorical = len(kinds) <= _FEW_CATEGORIES or not has_units
        if is_categorical:
            if text.nunique() > MOST_CATEGORIES:
                raise ValueError(
                    f"Column {name!r} is over the limit of {MOST_CATEGORIES:,} categories. "
                    "Leave it out with --drop."
                )
            return text
    if (bad := text.notna() & ~np.isfinite(values)).any():
        row = bad.idxmax()
        raise ValueError(
            f"{cells.row_name} {row} has {str(text[row])!r} in column {name!r}, which holds "
            "numbers. Correct the cell, or name the column in --categorical or --drop."
        )
    return values


def labels(column: pd.Series, cells: Cells, keep_case: bool, notes: list[str]) -> pd.Series:
    """Whole numbers or text, NaN for a gap. Spellings that differ in case or spaces are joined."""
    text, name = as_text(column), column.name
    values = _parsed(text, cells.decimal)
    if values.count() == text.count() > 0:
        known = values.dropna()
        is_whole = np.isfinite(known).all() and (known % 1 == 0).all()
        if not is_whole or known.nunique() > max(100, len(known) / 2):
            raise ValueError(
                f"The label {name!r} is continuous, with {known.nunique():,} different numbers. "
                "Name a column of classes with --label."
            )
        text = values.astype("Int64").astype(object).where(values.notna())
    elif values.count() > 0.98 * text.count():
        row = (text.notna() & values.isna()).idxmax()
        raise ValueError(
            f"{cells.row_name} {row} has {text[row]!r} among the numbers of {name!r}. Correct it."
        )
    elif not keep_case:
        spellings = text.value_counts().index
        usual = {folded(each): each for each in spellings[::-1]}
        if others := [each for each in spellings if usual[folded(each)] != each]:
            pairs = [f"{each!r} as {usual[folded(each)]!r}" for each in others]
            notes.append(
                f"In {name!r}, read {listed(pairs)}. To keep them apart, pass --keep-case."
            )
            text = text.map(lambda each: usual[folded(each)], na_action="ignore")
    if text.nunique() > MOST_CLASSES:
        raise ValueError(
            f"The label {name!r} is over the limit of {MOST_CLASSES:,} classes. "
            "Name another with --label."
        )
    return text


def as_classes(column: pd.Series) -> Array:
    """Labels without gaps, as an array of whole numbers or of text."""
    return np.asarray(column.infer_objects().to_numpy())
