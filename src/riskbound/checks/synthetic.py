"""Refuse rows that were made from other rows, as oversamplers make them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from riskbound.checks.columns import Column
from riskbound.checks.inspection import Inspection
from riskbound.checks.interpolation import decimals_of, is_between_up_to_rounding, least_offset
from riskbound.inputs import Array, take, to_float

_FEWEST_ROWS, _FEWEST_VALUES, _MOST_COLUMNS = 30, 8, 40
_ROWS_TRIED, _FEWEST_TRIED, _MOST_ROWS, _NEIGHBOURS = 300, 30, 100_000, 12
# How far a row may lie off the line between two others, over its distance from the nearer one.
_TOLERANCES = 1e-5, 3e-3, 0.05, 0.15
# For each, the share of a class's rows that may do so beyond what the other classes suggest.
# The last is for rows that lie on the line but for rounding.
_EXCESSES = np.array([0.0, 0.05, 0.2, 0.35, 0.02])
# A near copy is so much nearer to its row than the furthest of these neighbours is.
_NEAR, _FAR_NEIGHBOUR = 0.15, 60


class _Signs(NamedTuple):
    """The shares of a class's rows that lie between two others, by tolerance, or next to one."""

    between: Array
    beside: float | None
    n_tried: int


def refuse_synthetic_rows(inspection: Inspection) -> None:
    """Raise an error for a class whose rows lie between its other rows, or just beside them.

    The class with the fewest such rows shows how many there are by nature.
    """
    numeric = [
        each
        for each in inspection.columns
        if each.is_in_X and each.is_numeric and each.kind is None
        if each.n_values >= _FEWEST_VALUES and np.mean(each.codes < 0) < 0.05
    ]
    sizes = np.bincount(inspection.classes)
    judged = np.flatnonzero(sizes >= _FEWEST_ROWS)
    if inspection.assumes("real-rows") or len(numeric) < 2 or len(judged) < 2:
        return
    # Rounding moves a row off its line, and least so in the columns with most values.
    numeric = sorted(numeric, key=lambda each: -each.n_values)[:_MOST_COLUMNS]
    table = numeric[0].table.iloc[:, [each.position for each in numeric]]
    sample = np.nan_to_num([each.sample for each in numeric], posinf=0, neginf=0)
    largest = np.abs(sample).max(axis=1)
    scales = largest * np.std(sample / largest[:, None], axis=1)
    decimals = decimals_of(sample)
    _refuse_finer_decimals(inspection, numeric, decimals, judged)
    units = np.maximum(10.0 ** -decimals.max(axis=1), 3e-7 * largest) / scales
    rng, signs = np.random.default_rng(0), {}
    for code in judged:
        rows = rng.permutation(np.flatnonzero(inspection.classes == code))[:_MOST_ROWS]
        values = np.nan_to_num(to_float(take(table, rows)), posinf=0, neginf=0) / scales
        n_tried = max(_FEWEST_TRIED, _ROWS_TRIED // len(judged))
        signs[inspection.data.y[rows[0]]] = _signs(
            values.clip(-1e100, 1e100), n_tried, scales, units
        )

    usual_between = np.min([e.between + 2 / e.n_tried for e in signs.values()], axis=0)
    usual_beside = min((e.beside for e in signs.values() if e.beside is not None), default=1.0)
    for label, own in signs.items():
        is_excess = own.between >= _EXCESSES + 5 * usual_between + 3 / own.n_tried
        if is_excess.any():
            _stop(
                inspection,
                f"Class {label} has interpolated rows, as SMOTE makes them: "
                f"{own.between[is_excess].max():.0%} of its rows lie on a line between two others.",
            )
        if (own.beside or 0) >= 0.5 + 10 * usual_beside and inspection.data.groups is None:
            _stop(
                inspection,
                f"Class {label} has copies with a little noise added: {own.beside:.0%} of its rows "
                "lie just beside another, unlike those of other classes.",
            )


def _refuse_finer_decimals(
    inspection: Inspection, columns: list[Column], decimals: Array, judged: Array
) -> None:
    """Raise an error for a class whose values have more decimals than were measured for another."""
    classes = inspection.classes[inspection.sampled_rows]
    members = {code: np.flatnonzero(classes == code) for code in judged}
    finer: dict[int, list[tuple[float, Any]]] = {code: [] for code in judged}
    for column, own in zip(columns, decimals, strict=True):
        # A class that hardly leaves 0, as at the edge of a picture, does not show how fine it is.
        varied = [e for e in members.values() if len(np.unique(column.codes[e])) >= _FEWEST_VALUES]
        usual = min(
            (np.quantile(own[e][_is_unusual(column.codes[e])], 0.99) for e in varied),
            default=np.inf,
        )
        for code, rows in members.items():
            if len(rows) >= _FEWEST_ROWS and (share := np.mean(own[rows] > usual + 1)) >= 0.1:
                finer[code].append((float(share), column.name))
    for code, found in finer.items():
        if len(found) >= 2:
            label = inspection.data.y[inspection.sampled_rows[members[code][0]]]
            _stop(
                inspection,
                f"Class {label} has interpolated rows, or copies with noise added: "
                f"{found[0][0]:.0%} of its values in column {found[0][1]!r} have more "
                "decimals than another class's ever do.",
            )


def _is_unusual(codes: Array) -> Array:
    return np.asarray(codes != pd.Series(codes).mode().iloc[0])


def _signs(values: Array, n_tried: int, scales: Array, units: Array) -> _Signs:
    """Look at the neighbours of the first rows, which are in random order."""
    offsets, n_beside, n_rounded, tried = [], 0, 0, values[:n_tried]
    unscaled = values * (scales / scales.max())
    for row, as_given in zip(tried, unscaled, strict=False):
        distances = cdist(row[None], values)[0]
        others = np.flatnonzero(distances > 0)
        if len(others) < 2:
            continue
        count = min(_FAR_NEIGHBOUR, len(others))
        nearest = others[np.argpartition(distances[others], count - 1)[:count]]
        nearest = nearest[np.argsort(distances[nearest])]
        offsets.append(least_offset(values[nearest[:_NEIGHBOURS]] - row))
        # An oversampler that is given unscaled columns finds other neighbours.
        distances_as_given = cdist(as_given[None], unscaled)[0][others]
        count = min(_NEIGHBOURS, count)
        also = others[np.argpartition(distances_as_given, count - 1)[:count]]
        steps = values[np.union1d(nearest[:_NEIGHBOURS], also)] - row
        n_rounded += is_between_up_to_rounding(steps, units)
        n_beside += distances[nearest[0]] < _NEAR * distances[nearest[-1]]
    n_within = np.sum(np.array(offsets)[:, None] < _TOLERANCES, axis=0)
    between = np.append(n_within, n_rounded) / len(tried)
    # In a small class the far neighbour may lie in another cluster, and in a plane all lie close.
    can_tell = len(values) >= 3 * _FAR_NEIGHBOUR and values.shape[1] >= 4
    return _Signs(between, n_beside / len(tried) if can_tell else None, len(tried))


def _stop(inspection: Inspection, cause: str) -> None:
    inspection.stop(
        f"{cause} They are not draws of their own, and give their neighbours away.",
        "Use the rows as they were before any resampling: a requirement or costs will see to a "
        "rare class.",
        overruled_by="real-rows",
    )
