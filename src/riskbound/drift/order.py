"""Drift within one file, which a random split would hide."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from riskbound.data import Dataset
from riskbound.drift.profile import MOST_ROWS, Profile, Shares, as_words
from riskbound.drift.shares import Clearly
from riskbound.inputs import Array, take

# A file's order need not be that of time, so it must show more.
_BY_DATE = Clearly(level=0.002, odds_ratio=2, difference=0.03)
_BY_ORDER = Clearly(level=0.002, odds_ratio=4, difference=0.08)
_MOST_CLASSES, _FEWEST_ROWS, _CELLS_EXAMINED = 5, 60, 1_000_000


def hidden_drift(rows: Dataset) -> tuple[str, ...]:
    """A warning, if the first third of the rows clearly differs from the last."""
    n, rng = len(rows.y), np.random.default_rng(0)
    # Rows of one group are alike, so one stands for them.
    some = np.arange(n) if rows.groups is None else np.unique(rows.groups, return_index=True)[1]
    most = int(np.clip(_CELLS_EXAMINED // rows.X.shape[1], 50 * _FEWEST_ROWS, MOST_ROWS))
    some = rng.permutation(some)[:most]
    hides = "A random split hides that, so the bound may be too low for later rows."
    for dates in rows.dates:
        dated = some[dates.ranks[some] >= 0]
        order = dated[np.argsort(dates.ranks[dated], kind="stable")]
        if sign := next(_signs(rows, order, _BY_DATE, dates.name), None):
            return (f"The rows drift along {dates.name!r}: {sign}. {hides} Name it with --time.",)
    if not rows.dates and (sign := next(_signs(rows, np.sort(some), _BY_ORDER, None), None)):
        return (
            f"The rows drift along the file's order: {sign}. {hides} If that order is one of time, "
            "pass --time with a column that gives it.",
        )
    return ()


def _signs(rows: Dataset, order: Array, clearly: Clearly, date: str | None) -> Iterator[str]:
    if len(order) < _FEWEST_ROWS:
        return
    labels, clearly = as_words(rows.y[order]), clearly.shared(1 + _MOST_CLASSES)
    counts = labels.value_counts()
    n_runs_by_chance = len(order) * (1 - ((counts / len(order)) ** 2).sum())
    if date or (labels != labels.shift()).sum() > 0.2 * n_runs_by_chance + 1:
        early, late = (as_words(rows.y[each]) for each in _thirds(order))
        before = Shares({**dict.fromkeys(counts.index, 0.0), **Shares.of(early).values}, 0.0)
        if text := before.change(late, len(early), len(late), clearly):
            yield f"their last third has class {text}"
    for label in counts.index[counts >= _FEWEST_ROWS][:_MOST_CLASSES]:
        own = order[labels == label]
        first, last = (take(rows.X, each) for each in _thirds(own))
        for column, kind, text in Profile.of(first).column_changes(last, clearly):
            name = rows.schema.name(column.position)
            if kind != "unknown" and name != date and not _is_clock(rows, own, column.position):
                yield f"in class {label}, column {name!r} {text.partition(':')[0]}"


def _thirds(order: Array) -> tuple[Array, Array]:
    return order[: len(order) // 3], order[-(len(order) // 3) :]


def _is_clock(rows: Dataset, order: Array, column: int) -> bool:
    """Whether a column just follows the order, as an identifier or a key of sorting does."""
    if not isinstance(rows.X, pd.DataFrame):
        return False
    cells = rows.X.iloc[order, column]
    if any(cells.name == each.name for each in rows.dates):
        return True
    ranks = pd.Series(pd.factorize(cells, sort=True)[0]).rank()
    return bool(abs(np.corrcoef(ranks, np.arange(len(order)))[0, 1]) > 0.98)
