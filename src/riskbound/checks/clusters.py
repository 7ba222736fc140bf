"""Notice rows that come in tight little clusters, as repeated measurements of one case do."""

import numpy as np
from scipy.spatial.distance import cdist

from riskbound.checks.inspection import Inspection
from riskbound.inputs import Array, take, to_float
from riskbound.options import option

_FEWEST_ROWS = 100
_FEWEST_COLUMNS = 3
_MOST_COLUMNS = 30
_FEWEST_VALUES = 30
_MOST_ROWS = 50_000
_ROWS_TRIED = 100
# A larger cluster is rather a kind of case, which new rows will be of too.
_LARGEST_CLUSTER = 40
# Independent rows have a neighbour so many times as far as the one before in a ninth of cases, if
# they lie on a line, and hardly ever otherwise.
_JUMP = 10
_CLUSTERED_SHARE = 0.5


def refuse_clustered_rows(inspection: Inspection) -> None:
    """Raise an error if most rows have a few near twins, and then no neighbour for a long way."""
    data = inspection.data
    measured = [
        column
        for column in inspection.columns
        if column.is_in_X and column.is_numeric and column.kind is None
        if column.n_values >= _FEWEST_VALUES and np.mean(column.codes < 0) < 0.05
    ]
    if len(data) < _FEWEST_ROWS or len(measured) < _FEWEST_COLUMNS:
        return
    if inspection.assumes("independent-rows") or inspection.assumes("distinct-rows"):
        return
    measured = sorted(measured, key=lambda column: -column.n_values)[:_MOST_COLUMNS]
    rows = np.random.default_rng(0).permutation(len(data))[:_MOST_ROWS]
    table = measured[0].table.iloc[:, [column.position for column in measured]]
    groups = rows if data.group_codes is None else data.group_codes[rows]
    share = _clustered_share(_in_spreads(to_float(take(table, rows))), groups)
    if share < _CLUSTERED_SHARE:
        return
    remedy = "Keep one row for each case."
    if inspection.use.takes_groups:
        remedy = f"Number the cases in a column, and name that with {option('groups')}."
    inspection.stop(
        f"About {share:.0%} of the rows have a few near twins, far closer than any other row, as "
        f"repeated measurements of one case do. Counting each would make {inspection.use.result} "
        "too low.",
        remedy,
        overruled_by="independent-rows",
    )


def _in_spreads(values: Array) -> Array:
    """Scale each column by the span of its middle 80%, which a few wild cells cannot stretch."""
    values = np.nan_to_num(values, posinf=0, neginf=0).clip(-1e100, 1e100)
    spreads = np.ptp(np.quantile(values, [0.1, 0.9], axis=0), axis=0)
    return np.asarray(values / np.where(spreads > 0, spreads, np.ptp(values, axis=0) + 1))


def _clustered_share(values: Array, groups: Array) -> float:
    """Give the share of the first rows whose distances to other groups' rows jump early on."""
    distances = cdist(values[:_ROWS_TRIED], values)
    # Equal rows are for the check on copies to judge.
    distances[(distances == 0) | (groups[:_ROWS_TRIED, None] == groups)] = np.nan
    nearest = np.sort(np.partition(distances, _LARGEST_CLUSTER)[:, : _LARGEST_CLUSTER + 1])
    return float(np.mean((nearest[:, 1:] > _JUMP * nearest[:, :-1]).any(axis=1)))
