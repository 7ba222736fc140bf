"""Refuse rows that were made from other rows, as oversamplers make them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from riskbound.checks.columns import Column
from riskbound.checks.inspection import Inspection
from riskbound.checks.interpolation import count_between_up_to_rounding, decimals_of, least_offsets
from riskbound.checks.neighbours import neighbours_of_first
from riskbound.inputs import Array, take, to_float

_FEWEST_ROWS = 30
_FEWEST_VALUES = 8
_MOST_COLUMNS = 40
_ROWS_TRIED = 300
_FEWEST_TRIED = 30
_MOST_ROWS = 100_000
_NEIGHBOURS = 12
# How far a row may lie off the line between two others, over its distance from the nearer one.
_TOLERANCES = 1e-5, 3e-3, 0.05, 0.15
# For each, the share of a class's rows that may do so beyond what the other classes suggest.
# The last is for rows that lie on the line but for rounding.
_EXCESSES = np.array([0.0, 0.05, 0.2, 0.35, 0.02])
# A near copy is so much nearer to its row than the furthest of these neighbours is.
_NEAR = 0.15
_FAR_NEIGHBOUR = 60
# A value whose digits, without the decimal point, reach this number has all seven of a float32.
_FULL_FLOAT32 = 1e6


class _Signs(NamedTuple):
    """The shares of a class's rows that lie between two others, by tolerance, or next to one."""

    between: Array
    beside: float | None
    n_tried: int


def refuse_synthetic_rows(inspection: Inspection) -> None:
    """Raise an error for a class whose rows lie between its other rows, or just beside them.

    The class with the fewest such rows shows how many there are by nature. In a regression, bands
    of the target stand for the classes.
    """
    numeric = [
        column
        for column in inspection.columns
        if column.is_in_X and column.is_numeric and column.kind is None
        if column.n_values >= _FEWEST_VALUES and np.mean(column.codes < 0) < 0.05
    ]
    sizes = np.bincount(inspection.strata)
    judged = np.flatnonzero(sizes >= _FEWEST_ROWS)
    if inspection.assumes("real-rows") or len(numeric) < 2 or len(judged) < 2:
        return
    inspection.looks_for("synthetic-rows")
    # Rounding moves a row off its line, and least so in the columns with most values.
    numeric = sorted(numeric, key=lambda each: -each.n_values)[:_MOST_COLUMNS]
    table = numeric[0].table.iloc[:, [each.position for each in numeric]]
    sample = np.nan_to_num([each.sample for each in numeric], posinf=0, neginf=0)
    largest = np.abs(sample).max(axis=1)
    scales = largest * np.std(sample / largest[:, None], axis=1)
    decimals = decimals_of(sample)
    _refuse_finer_decimals(inspection, numeric, decimals, judged)
    units = np.maximum(10.0 ** -decimals.max(axis=1), 3e-7 * largest) / scales
    rng = np.random.default_rng(0)
    signs = {}
    for code in judged:
        rows = rng.permutation(np.flatnonzero(inspection.strata == code))[:_MOST_ROWS]
        values = np.nan_to_num(to_float(take(table, rows)), posinf=0, neginf=0) / scales
        n_tried = max(_FEWEST_TRIED, _ROWS_TRIED // len(judged))
        signs[rows[0]] = _signs(values.clip(-1e100, 1e100), n_tried, scales, units)

    usual_between = np.min([each.between + 2 / each.n_tried for each in signs.values()], axis=0)
    usual_beside = min(
        (each.beside for each in signs.values() if each.beside is not None), default=1.0
    )
    for row, of_class in signs.items():
        is_excess = of_class.between >= _EXCESSES + 5 * usual_between + 3 / of_class.n_tried
        if is_excess.any():
            _stop(
                inspection,
                f"{inspection.stratum_of(row)} has interpolated rows, as SMOTE makes them: "
                f"{of_class.between[is_excess].max():.0%} of its rows lie on a line between two "
                "others.",
            )
        if (of_class.beside or 0) >= 0.5 + 10 * usual_beside and inspection.data.groups is None:
            _stop(
                inspection,
                f"{inspection.stratum_of(row)} has copies with a little noise added: "
                f"{of_class.beside:.0%} of its rows lie just beside another, unlike other rows.",
            )


def _refuse_finer_decimals(
    inspection: Inspection, columns: list[Column], decimals: Array, judged: Array
) -> None:
    """Raise an error for a class whose values have more decimals than were measured for another."""
    classes = inspection.strata[inspection.sampled_rows]
    members = {code: np.flatnonzero(classes == code) for code in judged}
    finer: dict[int, list[tuple[float, Any]]] = {code: [] for code in judged}
    for column, n_decimals in zip(columns, decimals, strict=True):
        # A class that hardly leaves 0, as at the edge of a picture, does not show how fine it is.
        varied = [
            class_rows
            for class_rows in members.values()
            if len(np.unique(column.codes[class_rows])) >= _FEWEST_VALUES
        ]
        # Nor do values with all the digits that a float32 holds: large ones have fewer decimals.
        is_full = (n_decimals > 0) & (np.abs(column.sample) * 10.0**n_decimals >= _FULL_FLOAT32)
        fineness = np.where(is_full, n_decimals.max(), n_decimals)
        usual = min(
            (
                np.quantile(fineness[class_rows][_is_unusual(column.codes[class_rows])], 0.99)
                for class_rows in varied
            ),
            default=np.inf,
        )
        for code, rows in members.items():
            if (
                len(rows) >= _FEWEST_ROWS
                and (share := np.mean(n_decimals[rows] > usual + 1)) >= 0.1
            ):
                finer[code].append((float(share), column.name))
    for code, finer_columns in finer.items():
        if len(finer_columns) >= 2:
            stratum = inspection.stratum_of(inspection.sampled_rows[members[code][0]])
            _stop(
                inspection,
                f"{stratum} has interpolated rows, or copies with noise added: "
                f"{finer_columns[0][0]:.0%} of its values in column {finer_columns[0][1]!r} have "
                "more decimals than another's ever do.",
            )


def _is_unusual(codes: Array) -> Array:
    """Mark the cells that do not hold the commonest value."""
    return np.asarray(codes != pd.Series(codes).mode().iloc[0])


def _signs(values: Array, n_tried: int, scales: Array, units: Array) -> _Signs:
    """Measure how often a class's first rows, in random order, lie between or beside others."""
    n_beside = 0
    tried = values[:n_tried]
    unscaled = values * (scales / scales.max())
    neighbours = neighbours_of_first(values, n_tried, _FAR_NEIGHBOUR)
    # An oversampler that is given unscaled columns finds other neighbours.
    neighbours_as_given = neighbours_of_first(unscaled, n_tried, _NEIGHBOURS)
    # Each row's neighbours of both kinds. Its nearest one fills the places that are left over.
    ends = np.full((len(tried), 2 * _NEIGHBOURS), -1)
    for row_ends, (nearest, distances), (also, _) in zip(
        ends, neighbours, neighbours_as_given, strict=True
    ):
        if len(nearest) < 2:
            continue
        row_ends[:] = nearest[0]
        row_ends[: min(len(nearest), _NEIGHBOURS)] = nearest[:_NEIGHBOURS]
        row_ends[_NEIGHBOURS : _NEIGHBOURS + len(also)] = also
        n_beside += distances[0] < _NEAR * distances[-1]
    has_ends = ends[:, 0] >= 0
    steps = values[ends[has_ends]] - tried[has_ends, None]
    n_within = np.sum(least_offsets(steps[:, :_NEIGHBOURS])[:, None] < _TOLERANCES, axis=0)
    n_rounded = count_between_up_to_rounding(steps, units)
    between = np.append(n_within, n_rounded) / len(tried)
    # In a small class the far neighbour may lie in another cluster, and in a plane all lie close.
    can_tell = len(values) >= 3 * _FAR_NEIGHBOUR and values.shape[1] >= 4
    return _Signs(between, n_beside / len(tried) if can_tell else None, len(tried))


def _stop(inspection: Inspection, cause: str) -> None:
    """Refuse the rows as made by resampling, for this cause."""
    remedy = "Use the rows as they were before any resampling"
    if not inspection.data.is_regression:
        remedy += ": a requirement or costs will see to a rare class"
    inspection.stop(
        f"{cause} They are not draws of their own, and give their neighbours away.",
        f"{remedy}.",
        overruled_by="real-rows",
    )
