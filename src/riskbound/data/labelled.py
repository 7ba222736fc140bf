"""From cells to features and labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskbound.data.readers import read
from riskbound.inputs import Array


@dataclass(frozen=True, eq=False)
class Labelled:
    X: pd.DataFrame
    y: Array
    label: str


def load(source: str, label: str | None = None, classes: Sequence[str] | None = None) -> Labelled:
    """The rows of these classes. The label is the last column unless named."""
    cells = read(source, label)
    if cells.shape[1] < 2:
        raise ValueError(f"{source} has one column. Separate the columns with commas.")
    if cells.empty:
        raise ValueError(f"{source} has no rows under its header.")
    if cells.columns.has_duplicates:
        name = cells.columns[cells.columns.duplicated()][0]
        raise ValueError(f"Two columns of {source} are named {name!r}. Rename one.")
    if label is None:
        label = str(cells.columns[-1])
    elif label not in cells.columns:
        raise ValueError(
            f"{source} has no column {label!r}. Give --label one of {_listed(cells.columns)}."
        )
    y = _labels(cells[label])
    rows = np.ones(len(y), dtype=bool) if classes is None else _rows_of(classes, y, label)
    X = cells.loc[rows].drop(columns=label)
    return Labelled(pd.DataFrame({name: _numbers(X[name]) for name in X}), y[rows], label)


def _labels(column: pd.Series) -> Array:
    text = column.astype(str).str.strip()
    if (blank := column.isna() | (text == "")).any():
        raise ValueError(f"Row {blank.argmax() + 1} has no {column.name!r}. Label it or remove it.")
    values = pd.to_numeric(text, errors="coerce")
    if not np.isfinite(values).all():
        return np.asarray(text, dtype=object)
    if (values % 1 != 0).any():
        raise ValueError(
            f"The label {column.name!r} is continuous. Name a column of classes with --label."
        )
    return np.asarray(values, dtype=np.int64)


def _rows_of(classes: Sequence[str], y: Array, label: str) -> Array:
    present = np.unique(y)
    wanted = list(classes) if y.dtype == object else pd.to_numeric(list(classes), errors="coerce")
    for typed, value in zip(classes, wanted, strict=True):
        if value not in present:
            raise ValueError(
                f"{label!r} has no class {typed!r}. Its classes are {_listed(present)}."
            )
    return np.isin(y, wanted)


def _numbers(column: pd.Series) -> pd.Series:
    values = pd.to_numeric(column, errors="coerce").astype(float)
    if (bad := ~np.isfinite(values)).any():
        row = bad.idxmax()
        raise ValueError(
            f"Row {row + 1} has {str(column[row])!r} in column {column.name!r}, where a finite "
            "number is needed. Correct the cell, or remove the row or the column."
        )
    return values


def _listed(names: Sequence[object] | Array) -> str:
    shown = [str(name) for name in names]
    return ", ".join(shown if len(shown) <= 12 else [*shown[:8], "...", *shown[-3:]])
