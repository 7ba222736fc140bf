"""Keep row numbers, identifiers, free text and dates out of the features."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import binom

from riskbound.cells import set_column
from riskbound.checks.columns import Column, Kind
from riskbound.checks.dates import is_date
from riskbound.checks.inspection import Inspection
from riskbound.checks.use import FEATURE
from riskbound.data import Findings
from riskbound.inputs import Array, Rows, take
from riskbound.verification.engine import predict

_MOST_ROWS_TRIED = 2000
_LEVEL = 1e-4
# Any weight on a column changes every prediction of a number, if only a little.
_NOTABLY_WORSE = 1.02


def drop_identifiers(inspection: Inspection) -> None:
    """Take the columns whose values never recur in new rows away from a model yet to be trained.

    No label is read, so the counted rows' labels still have no say in the model.
    """
    use = inspection.use
    if not use.may_drop_columns:
        return
    inspection.looks_for("identifiers")
    features = [column for column in inspection.columns if column.is_feature]
    kinds = {
        column.name: kind
        for column in features
        if (kind := _what_it_is(column))
        and not (inspection.is_vouched_for(column) or column.name in use.attacked_columns)
    }
    if not kinds or len(kinds) == len(features):
        return
    inspection.repair(inspection.data.without_features(list(kinds)))
    for name, kind in kinds.items():
        sentence = (
            f"Column {name!r} is {kind}, so the model does not use it. To make it a feature, pass "
            f"{inspection.data.option('assume', f'{FEATURE}{name}')}."
        )
        inspection.note(Findings(assumptions=(sentence,)))


def refuse_reliance_on_row_numbers(inspection: Inspection) -> None:
    """Raise an error if a fitted model does worse on the higher row numbers of new rows."""
    data = inspection.data
    model = inspection.use.model
    if model is None or data.X.ndim != 2:
        return
    rows = inspection.sampled_rows[:: 1 + len(inspection.sampled_rows) // _MOST_ROWS_TRIED]
    for column in inspection.columns:
        is_counter = column.is_feature and column.is_numeric and column.kind is not None
        if (
            not is_counter
            or inspection.is_vouched_for(column)
            or column.table.shape != data.X.shape
        ):
            continue
        inspection.looks_for("row-numbers")
        X = take(data.X, rows)
        y = data.y[rows]
        renumbered = _numbered_on(X, column)
        before = _losses(predict(model, X), y, data.is_regression)
        after = _losses(predict(model, renumbered), y, data.is_regression)
        n_worse = np.sum(after > before)
        n_better = np.sum(after < before)
        harm = f"errs on {after.mean():.1%} of these rows, and not {before.mean():.1%}"
        if data.is_regression:
            if after.mean() <= _NOTABLY_WORSE * before.mean():
                continue
            harm = f"is off by {after.mean():.3g} on average, and not {before.mean():.3g}"
        if binom.sf(n_worse - 1, n_worse + n_better, 0.5) < _LEVEL:
            inspection.stop(
                f"Column {column.name!r} is {_what_it_is(column)}, and {inspection.use.role} "
                f"relies on it: with the higher numbers that new rows will have, it {harm}.",
                inspection.how_to_drop(column),
                overruled_by=f"{FEATURE}{column.name}",
            )


def _losses(predictions: Array, y: Array, is_regression: bool) -> Array:
    """Give each row's absolute error, or 1 where its class is wrong."""
    return np.asarray(np.abs(predictions - y) if is_regression else predictions != y, dtype=float)


def _what_it_is(column: Column) -> str | None:
    """Say what a column is if its values never recur, such as "a date", or return None."""
    if not column.is_numeric and is_date(column):
        return "a date"
    return column.kind.value if isinstance(column.kind, Kind) else None


def _numbered_on(X: Rows, column: Column) -> Rows:
    """Copy the rows, with the column's highest value in each."""
    highest = column.cells.max()
    if isinstance(X, pd.DataFrame):
        frame = X.copy()
        set_column(frame, column.position, pd.Series(highest, X.index, column.cells.dtype))
        return frame
    if sparse.issparse(X):
        editable = X.tolil()
        editable[:, column.position] = highest
        return editable.tocsr()
    array = X.copy()
    array[:, column.position] = highest
    return array
