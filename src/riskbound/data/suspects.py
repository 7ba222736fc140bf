"""Columns that are probably not features, and cells that are probably not measurements."""

import re

import numpy as np
import pandas as pd

from riskbound.data.times import DATE
from riskbound.inputs import Array, numeric_columns

_ID_NAME = re.compile(r"(^|[\W_])(id|index|key|uuid)$|^id[\W_]|^unnamed: 0", re.IGNORECASE)
_FEWEST_ROWS = 20
_ROWS_EXAMINED = 5000
# Wild cells are at most this share of a column, and this many times further out than the rest.
_WILD_SHARE = 0.1
_WILD_GAP = 10
_WILD_COLUMNS_NAMED = 3


def suspect_columns(X: pd.DataFrame, y: Array) -> list[str]:
    step = -(-len(y) // _ROWS_EXAMINED)
    X, codes = X.iloc[::step], pd.factorize(y[::step])[0]
    found = ((name, _suspicion(X[name], codes)) for name in X)
    return [
        f"Column {name!r} {reason}. To leave it out, pass --drop."
        for name, reason in found
        if reason
    ]


def is_row_index(column: pd.Series) -> bool:
    """Whether a column could be what pandas or R write before each row: whole numbers or names."""
    return column.dtype.kind in "iO" and bool(column.notna().all()) and column.is_unique


def wild_cells(X: pd.DataFrame, numbers: pd.Index, row_name: str) -> list[str]:
    """One note on cells far beyond the rest of their column, such as 9999 for a gap."""
    X = X.loc[:, numeric_columns(X)]
    if len(X) < _FEWEST_ROWS or not X.shape[1]:
        return []
    sample = X.iloc[:: -(-len(X) // _ROWS_EXAMINED)]
    centre = sample.median()
    usual = (sample - centre).abs().quantile(1 - _WILD_SHARE, interpolation="lower")
    furthest = np.maximum(X.max() - centre, centre - X.min())
    found = []
    for name in X.columns[(usual > 0) & (furthest > _WILD_GAP * usual)]:
        column = X[name].set_axis(numbers).dropna()
        distance = (column - centre[name]).abs()
        tail = np.sort(distance[distance >= usual[name]])
        gaps = np.flatnonzero(tail[1:] > _WILD_GAP * tail[:-1])
        is_wild = distance > (tail[gaps[0]] if len(gaps) else np.inf)
        if is_wild.any():
            row, others = distance.idxmax(), column[~is_wild]
            count = f", one of {is_wild.sum():,} such cells" if is_wild.sum() > 1 else ""
            found.append(
                f"{row_name} {row} has {column[row]:.10g} in column {name!r}{count}, where the "
                f"others lie between {others.min():.4g} and {others.max():.4g}."
            )
    if len(found) > _WILD_COLUMNS_NAMED:
        more = len(found) - _WILD_COLUMNS_NAMED
        found[_WILD_COLUMNS_NAMED:] = [f"{more:,} more columns have such cells."]
    advice = (
        "Such a cell inflates a radius given in sd or %. If it stands for a gap, leave it empty."
    )
    return [" ".join([*found, advice])] if found else []


def _suspicion(column: pd.Series, codes: Array) -> str | None:
    known = column.notna().to_numpy()
    values, codes = column.to_numpy()[known], codes[known]
    if len(values) < _FEWEST_ROWS:
        return None
    kinds, is_text = pd.unique(values), values.dtype == object
    if is_text and all(DATE.fullmatch(each) for each in kinds[:50]):
        return "holds dates, which are read as categories and do not carry over to later rows"
    if len(kinds) > 0.9 * len(values) and (is_text or _numbers_rows(str(column.name), values)):
        return "looks like an identifier"
    if codes.min() < codes.max() and _gives_away(values, codes, len(kinds)):
        return "gives the label away: it alone tells the classes apart"
    return None


def _numbers_rows(name: str, values: Array) -> bool:
    steps = np.diff(values)
    is_counter = np.all(steps == steps[0])
    is_code = values.min() >= 10_000 and np.ptp(values) > 0
    return bool(np.all(values % 1 == 0) and (is_counter or is_code or _ID_NAME.search(name)))


def _gives_away(values: Array, codes: Array, n_kinds: int) -> bool:
    if n_kinds <= len(values) / 5:
        pairs = pd.factorize(values)[0] * (codes.max() + 1) + codes
        return len(pd.unique(pairs)) == n_kinds
    if values.dtype == object:
        return False
    return bool(np.count_nonzero(np.diff(codes[np.argsort(values)])) < len(pd.unique(codes)))
