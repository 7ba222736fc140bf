"""Rows as one byte a cell, which says where both ends of its attacked value lie among the cuts."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from riskbound.inputs import Array, Matrix, dense
from riskbound.threat import ThreatModel

GAP = 255
_FEWEST_CUTS, _ROWS_PER_CUT = 64, 40
_ROWS_FOR_CUTS = 200_000
_MOST_SPARSE_CELLS = 500_000_000
_COLUMNS_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class Bins:
    """Feature j is column `columns[j]`. A row with code c reaches its bins `ends[j, c]`, from the
    lowest to the highest. Bin b lies left of `cuts[j][b]`. A category's bin is its number.
    """

    columns: Array
    codes: Array
    ends: Array
    n_codes: Array
    is_categorical: Array
    cuts: list[Array]

    @classmethod
    def of(cls, X: Matrix, weights: Array, threat: ThreatModel, categorical: Array) -> "Bins":
        """Columns with one value are left out, and of too many sparse ones the emptiest."""
        candidates = np.arange(X.shape[1])
        if sparse.issparse(X):
            X = X.tocsc()
            filled = np.diff(X.indptr)
            fullest = np.argsort(-filled, kind="stable")[: _MOST_SPARSE_CELLS // X.shape[0]]
            candidates = np.sort(fullest[filled[fullest] > 0])
        n_cuts = max(_FEWEST_CUTS, int(weights.sum() // _ROWS_PER_CUT))
        codes = np.empty((len(candidates), X.shape[0]), dtype=np.uint8)
        found: list[tuple[int, Array, int, Array]] = []
        for start in range(0, len(candidates), _COLUMNS_AT_ONCE):
            some = candidates[start : start + _COLUMNS_AT_ONCE]
            for j, values in zip(some, np.ascontiguousarray(dense(X[:, some]).T), strict=True):
                limits = threat.radii[j], threat.low[j], threat.high[j]
                own, ends, cuts = _code(values, weights, n_cuts, j in categorical, *limits)
                if own.min() < own.max():
                    codes[len(found)] = own
                    found.append((j, ends, own[own != GAP].max() + 1, cuts))
        columns = np.array([each[0] for each in found], dtype=int)
        return cls(
            columns,
            codes[: len(found)],
            np.array([each[1] for each in found], dtype=np.uint8).reshape(-1, GAP + 1, 2),
            np.array([each[2] for each in found], dtype=np.int64),
            np.isin(columns, categorical),
            [each[3] for each in found],
        )


def _code(
    values: Array,
    weights: Array,
    n_cuts: int,
    is_categorical: bool,
    radius: float,
    low: float,
    high: float,
) -> tuple[Array, Array, Array]:
    """One column's codes, each code's two ends, and the cuts."""
    is_known, ends = ~np.isnan(values), np.tile(np.arange(GAP + 1)[:, None], 2)
    codes = np.full(len(values), GAP, dtype=np.uint8)
    if is_categorical or not is_known.any():
        codes[is_known] = values[is_known]
        return codes, ends, np.zeros(0)
    known, step = values[is_known], 1 + len(values) // _ROWS_FOR_CUTS
    distinct, which = np.unique(known[::step], return_inverse=True)
    masses = np.bincount(which, weights[is_known][::step])

    def reach(x: Array) -> tuple[Array, Array]:
        return np.maximum(x - radius, np.minimum(x, low)), np.minimum(
            x + radius, np.maximum(x, high)
        )

    if radius:
        pooled, where = np.unique(np.concatenate(reach(distinct)), return_inverse=True)
        # Both ends rise with the value, so their bins' sum tells them apart, and must fit a byte.
        cuts = _cuts(pooled, np.bincount(where, np.tile(masses, 2)), min(n_cuts, GAP // 2))
    else:
        cuts = _cuts(distinct, masses, min(n_cuts, GAP - 1))
    lowest, highest = (
        np.searchsorted(cuts, each) for each in reach(distinct if step == 1 else known)
    )
    own = lowest + highest if radius else lowest
    if radius:
        ends[:GAP] = 0
        ends[own, 0], ends[own, 1] = lowest, highest
    codes[is_known] = own[which] if step == 1 else own
    return codes, ends, cuts


def _cuts(values: Array, masses: Array, n_cuts: int) -> Array:
    """Midway between neighbours. A value that many rows share does not use up several cuts."""
    places = np.arange(len(values) - 1)
    if len(places) > n_cuts:
        masses = np.minimum(masses, masses.sum() / n_cuts)
        totals = np.cumsum(np.minimum(masses, masses.sum() / n_cuts))
        levels = totals[-1] * (np.arange(1, n_cuts + 1) / (n_cuts + 1) - 1e-12)
        places = np.unique(np.searchsorted(totals, levels).clip(max=len(values) - 2))
    middles = values[places] / 2 + values[places + 1] / 2
    return np.asarray(np.where(middles < values[places + 1], middles, values[places]))
