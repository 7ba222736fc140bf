"""Notice rows that change as time goes on, which a random split would hide."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from riskbound.checks.dates import is_date
from riskbound.checks.inspection import Inspection
from riskbound.data import Findings
from riskbound.drift.change_test import ChangeTest
from riskbound.drift.profile import Profile, Shares, as_words
from riskbound.inputs import Array, take
from riskbound.options import option

AS_A_WHOLE = "if new rows are like these as a whole, and not like the last of them"
# A file's order need not be that of time, so it must show more.
_BY_DATE = ChangeTest(level=0.002, odds_ratio=2, difference=0.03)
_BY_ORDER = ChangeTest(level=0.002, odds_ratio=4, difference=0.08)
_MOST_CLASSES = 5
_FEWEST_ROWS = 60
_MOST_COLUMNS = 100


def refuse_drift(inspection: Inspection) -> None:
    """Stop before a random split if the first third of the dates clearly differs from the last.

    Many files are sorted by something other than time, so their order alone only narrows the
    statement.
    """
    data = inspection.data
    if not inspection.use.is_training or data.times is not None or data.X.ndim != 2:
        return
    rows = np.random.default_rng(0).permutation(inspection.sampled_rows)
    if (groups := data.group_codes) is not None:
        # Rows of one group are alike, so one stands for them: the first, as in a split by time.
        rows = np.random.default_rng(0).permutation(np.unique(groups, return_index=True)[1])
        rows = rows[: len(inspection.sampled_rows)]
    for dates in data.dates:
        dated = rows[dates.ranks[rows] >= 0]
        order = dated[np.argsort(dates.ranks[dated], kind="stable")]
        if sign := next(_signs(inspection, order, _BY_DATE, is_by_date=True), None):
            remedy = "Keep the rows of one period."
            if inspection.use.takes_time:
                remedy = (
                    "Train on the earlier rows and count the later ones: pass "
                    f"{inspection.data.option('time', dates.name)}."
                )
            inspection.stop(
                f"The rows drift along {dates.name!r}: {sign}. A random split hides that, so "
                f"{inspection.use.result} may be too low for later rows.",
                remedy,
                overruled_by="no-drift",
            )
    if data.dates or inspection.assumes("no-drift"):
        return
    if sign := next(_signs(inspection, np.sort(rows), _BY_ORDER, is_by_date=False), None):
        remedy = "keep the rows of one period"
        if inspection.use.takes_time:
            remedy = f"pass {option('time')} with a column that gives it"
        warning = (
            f"The rows drift along their order: {sign}. If that order is one of time, {remedy}."
        )
        inspection.note(Findings(provisos=(AS_A_WHOLE,), warnings=(warning,)))


def _signs(
    inspection: Inspection, order: Array, test: ChangeTest, *, is_by_date: bool
) -> Iterator[str]:
    """Say how the last third of the rows in this order differs from the first."""
    if len(order) < _FEWEST_ROWS:
        return
    inspection.looks_for("drift")
    test = test.shared(1 + _MOST_CLASSES)
    is_sorted_by_label = not is_by_date and _is_sorted(inspection.strata[order])
    # Of a row's copies the first was kept, which moves an oversampled class to the front.
    is_label_telling = not (is_sorted_by_label or inspection.was_oversampled)
    if not inspection.data.is_regression:
        yield from _signs_by_class(inspection, order, test, is_label_telling)
    elif is_label_telling or is_by_date:
        early, late = (inspection.data.y[third, None] for third in _thirds(order))
        for _, _, text in Profile.of(early).column_changes(late, test):
            yield f"the label {text.partition(';')[0]}"
        yield from _changed_columns(inspection, order, test)


def _is_sorted(strata: Array) -> bool:
    """Tell whether rows of one class, or of one band of targets, stand together."""
    shares = np.bincount(strata) / len(strata)
    n_runs_by_chance = len(strata) * (1 - shares @ shares)
    return bool(np.count_nonzero(np.diff(strata)) <= 0.2 * n_runs_by_chance)


def _signs_by_class(
    inspection: Inspection, order: Array, test: ChangeTest, is_label_telling: bool
) -> Iterator[str]:
    """Say how the classes' shares change along this order, and how each class's columns do."""
    y = inspection.data.y
    labels = as_words(y[order])
    counts = labels.value_counts()
    if is_label_telling:
        early, late = (as_words(y[third]) for third in _thirds(order))
        before = Shares({**dict.fromkeys(counts.index, 0.0), **Shares.of(early).values}, 0.0)
        if text := before.change(late, len(early), len(late), test):
            yield f"their last third has class {text}"
    for label in counts.index[counts >= _FEWEST_ROWS][:_MOST_CLASSES]:
        for change in _changed_columns(inspection, order[labels == label], test):
            yield f"in class {label}, {change}"


def _changed_columns(inspection: Inspection, order: Array, test: ChangeTest) -> Iterator[str]:
    """Say which columns differ between the first and the last third of these rows."""
    columns = [
        column
        for column in inspection.columns
        if column.is_in_X and column.kind is None and not is_date(column)
    ]
    if not (columns := columns[:: 1 + len(columns) // _MOST_COLUMNS]):
        return
    table = columns[0].table
    positions = [each.position for each in columns]
    first, last = (take(table, third).iloc[:, positions] for third in _thirds(order))
    for changed, kind, text in Profile.of(first).column_changes(last, test):
        column = columns[changed.position]
        if kind != "unknown" and not _follows_order(column.cells.iloc[order]):
            yield f"column {column.name!r} {text.partition(':')[0]}"


def _thirds(order: Array) -> tuple[Array, Array]:
    """Give the first and the last third of the rows in this order."""
    return order[: len(order) // 3], order[-(len(order) // 3) :]


def _follows_order(cells: pd.Series) -> bool:
    """Tell whether a column just counts along, as the key that a file is sorted by does."""
    ranks = pd.Series(pd.factorize(cells, sort=True)[0]).rank()
    return bool(ranks.nunique() > 1 and abs(np.corrcoef(ranks, range(len(cells)))[0, 1]) > 0.98)
