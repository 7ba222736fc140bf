"""Keep the rows that set a radius out of the count, so that it is never smaller than was asked.

A few rows miss a column's extremes, or all its rare values. docs/theory/checks.md has the proof.
"""

from typing import cast

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.certification.splits import Sample, pilot_size
from riskbound.data import Findings
from riskbound.inputs import Array, Matrix, Rows, dense, take, take_columns, to_float
from riskbound.threat import Attack, standard_deviations

NOT_MORE_EXTREME = "apart from rows as extreme as those that set the attack's size"
# A rare column's extremes count once they alone give it so many times the pilot's deviation.
_SHORTFALL = 2
_FEW_VALUES = 10
_MOST_RESERVED = 0.6


def with_extremes_first(sample: Sample, attack: Attack) -> tuple[Sample, Array]:
    """Move the rows that the attack's radii depend on to just behind the pilot rows.

    It also returns their positions in the source.
    """
    pilot, _ = sample.split(pilot_size(sample.n_units))
    rows = extreme_rows(attack, sample.source, pilot.index)
    reordered = sample.with_first(rows)
    if reordered.n_reserved > _MOST_RESERVED * sample.n_units:
        raise ValueError(
            f"A radius in % or sd depends on each column's extremes, and {len(rows):,} of the "
            f"{len(sample):,} rows hold one, which leaves too few to count. Give the radius in "
            "the data's units, or give the range of the features."
        )
    return reordered, rows


def findings_on_radii(n_measured: int, n_extreme: int) -> Findings:
    """Say where radii in sd or % came from, and what that leaves out of the statement."""
    assumption = (
        f"The attack's radii were measured on {n_measured:,} rows that the bound does not count. "
        "The statement is about those radii, which the certificate records, and about rows that "
        "are not so extreme that they would have widened them."
    )
    if n_extreme:
        assumption += (
            f" {n_extreme:,} of the rows were set aside for holding a column's least or greatest "
            "value, and about as large a share of new rows is not covered."
        )
    return Findings(provisos=(NOT_MORE_EXTREME,) if n_extreme else (), assumptions=(assumption,))


def are_extreme(X: Rows, rows: Array) -> bool:
    """Tell whether each of these rows holds the least or the most of some column."""
    values = to_float(X)
    low, high = _ends(values)
    chosen = dense(take(values, rows))
    return bool(np.all(((chosen == low) | (chosen == high)).any(axis=1)))


def extreme_rows(attack: Attack, X: Rows, pilot: Array) -> Array:
    """Find one row for each end of a column that the pilot rows miss, where that matters."""
    if not (attack.needs_rows and len(pilot)):
        return np.zeros(0, dtype=int)
    values = to_float(X)
    of_pilot = take(values, pilot)
    low, high = _ends(values)
    pilot_low, pilot_high = _ends(of_pilot)
    # The two extremes alone give a column at least this deviation.
    least_deviation = (high - low) / np.sqrt(2 * X.shape[0])
    is_short = _is_mostly_one_value(of_pilot) & (
        least_deviation > _SHORTFALL * standard_deviations(of_pilot)
    )
    in_range, in_sd = (attack.columns_measured_in(unit, X) for unit in ("range", "sd"))
    matters = in_range | (in_sd & is_short)

    # The other holders of an end stay in the count. Lots choose among them, since a row's place
    # in the file, or in the split, would tell something about it.
    lots = np.random.default_rng(pilot).permutation(X.shape[0])
    winners = []
    for ends, pilot_ends in ((low, pilot_low), (high, pilot_high)):
        columns = np.flatnonzero(matters & (ends != pilot_ends))
        rows, places = _holders(take_columns(values, columns), ends[columns])
        winners.append(pd.Series(lots[rows], index=rows).groupby(places).idxmax().to_numpy(int))
    return np.unique(np.concatenate(winners))


def _holders(cells: Rows, ends: Array) -> tuple[Array, Array]:
    """Give the row and the column of each cell that equals its column's entry in `ends`."""
    if not sparse.issparse(cells):
        rows, columns = np.nonzero(cells == ends)
        return rows, columns
    stored = cells.tocoo()
    is_end = stored.data == ends[stored.col]
    found = [(stored.row[is_end], stored.col[is_end])]
    for j in np.flatnonzero(ends == 0):
        absent = np.setdiff1d(np.arange(cells.shape[0]), stored.row[stored.col == j])
        found.append((absent, np.full(len(absent), j)))
    rows, columns = map(np.concatenate, zip(*found, strict=True))
    return rows, columns


def _is_mostly_one_value(values: Matrix) -> Array:
    """Mark the columns in which too few rows leave the usual value to show how far they go."""
    if sparse.issparse(values):
        n_unusual = dense(cast(Matrix, cast(Matrix, values) != 0).sum(axis=0)).ravel()
    else:
        table = pd.DataFrame(values, copy=False)
        n_unusual = (table.notna() & (table != table.median())).sum().to_numpy()
    return np.asarray(n_unusual < min(_FEW_VALUES, values.shape[0] / 4))


def _ends(values: Matrix) -> tuple[Array, Array]:
    """Give each column's least and greatest value, or NaN if it has none."""
    if sparse.issparse(values):
        low = dense(cast(Matrix, values.min(axis=0))).ravel()
        high = dense(cast(Matrix, values.max(axis=0))).ravel()
        return low, high
    return np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
