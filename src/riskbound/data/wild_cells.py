"""Cells that are probably not measurements."""

import numpy as np
import pandas as pd

from riskbound.inputs import numeric_columns

_FEWEST_ROWS = 20
_ROWS_EXAMINED = 5000
# Wild cells are at most this share of a column, and this many times further out than the rest.
_WILD_SHARE = 0.1
_WILD_GAP = 10
_WILD_COLUMNS_NAMED = 3


def wild_cells(X: pd.DataFrame, numbers: pd.Index, row_name: str) -> list[str]:
    """Write one note on any cells far beyond the rest of their column, such as 9999."""
    X = X.loc[:, numeric_columns(X)]
    if len(X) < _FEWEST_ROWS or not X.shape[1]:
        return []
    sample = X.iloc[:: -(-len(X) // _ROWS_EXAMINED)]
    centre = sample.median()
    usual = (sample - centre).abs().quantile(1 - _WILD_SHARE, interpolation="lower")
    furthest = np.maximum(X.max() - centre, centre - X.min())
    sentences = []
    for name in X.columns[(usual > 0) & (furthest > _WILD_GAP * usual)]:
        column = X[name].set_axis(numbers).dropna()
        distance = (column - centre[name]).abs()
        tail = np.sort(distance[distance >= usual[name]])
        jumps = np.flatnonzero(tail[1:] > _WILD_GAP * tail[:-1])
        is_wild = distance > (tail[jumps[0]] if len(jumps) else np.inf)
        if is_wild.any():
            row = distance.idxmax()
            others = column[~is_wild]
            count = f", one of {is_wild.sum():,} such cells" if is_wild.sum() > 1 else ""
            sentences.append(
                f"{row_name} {row} has {column[row]:.10g} in column {name!r}{count}, where the "
                f"others lie between {others.min():.4g} and {others.max():.4g}."
            )
    if len(sentences) > _WILD_COLUMNS_NAMED:
        more = len(sentences) - _WILD_COLUMNS_NAMED
        sentences[_WILD_COLUMNS_NAMED:] = [f"{more:,} more columns have such cells."]
    advice = (
        "Such a cell inflates a radius given in sd or %. If it stands for a missing value, "
        "leave it empty."
    )
    return [" ".join([*sentences, advice])] if sentences else []
