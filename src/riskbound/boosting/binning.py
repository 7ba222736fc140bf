"""Rows as one byte a cell, which says where both ends of its attacked value lie among the cuts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from scipy import sparse

from riskbound.inputs import Array, Matrix, dense
from riskbound.threat import ThreatModel

# The code of a missing value.
GAP = 255
_FEWEST_CUTS = 64
_ROWS_PER_CUT = 40
_ROWS_FOR_CUTS = 200_000
_MOST_SPARSE_CELLS = 500_000_000
_COLUMNS_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class Bins:
    """The rows as codes, with the bins that each code can reach under attack.

    Feature j is column `columns[j]`, and row i has the code `codes[i, j]` there. Code c reaches the
    bins `ends[j, c]`, from the lowest to the highest. Bin b lies left of `cuts[j, b]`, and the last
    of them left of infinity. A category's bin is its number.

    Where a feature `may_blank`, the attackers can also make it missing. The categories that they
    can claim, `as_gaps`, count as missing values, which makes each change of category a blank.
    """

    columns: Array
    codes: Array
    ends: Array
    n_codes: Array
    is_categorical: Array
    may_blank: Array
    as_gaps: list[list[int]]
    cuts: Array

    @cached_property
    def n_bins(self) -> Array:
        """Count each feature's bins."""
        return np.asarray(self.ends[np.arange(len(self.ends)), self.n_codes - 1, 1] + np.int64(1))

    @cached_property
    def moves(self) -> Array:
        """Mark the features in which the attack can take some row across a cut."""
        return np.asarray((self.ends[:, :, 0] < self.ends[:, :, 1]).any(axis=1))

    @classmethod
    def of(
        cls,
        X: Matrix,
        weights: Array,
        attacks: Array,
        threat: ThreatModel,
        categorical: Mapping[int, list[int]],
        rows_per_cut: int = _ROWS_PER_CUT,
        max_bins: int = GAP,
    ) -> "Bins":
        """Choose cuts for each column, and code the rows by them.

        `attacks` marks the rows that attack. Columns with one value are left out, and of too many
        sparse ones the emptiest.
        """
        candidates = np.arange(X.shape[1])
        if sparse.issparse(X):
            X = cast(sparse.csr_array, X.tocsc())
            filled = np.diff(X.indptr)
            fullest = np.argsort(-filled, kind="stable")[: _MOST_SPARSE_CELLS // X.shape[0]]
            candidates = np.sort(fullest[filled[fullest] > 0])
        n_cuts = min(max(_FEWEST_CUTS, int(weights.sum() // rows_per_cut)), max_bins - 1)
        codes = np.empty((len(candidates), X.shape[0]), dtype=np.uint8)
        falls, rises = threat.shares * threat.radii
        features: list[tuple[int, Array, int, Array]] = []
        for start in range(0, len(candidates), _COLUMNS_AT_ONCE):
            block = candidates[start : start + _COLUMNS_AT_ONCE]
            for j, values in zip(block, dense(X[:, block]).T.copy(), strict=True):
                if claimable := categorical.get(j):
                    values[np.isin(values, claimable)] = np.nan
                reach = _Reach(falls[j], rises[j], threat.low[j], threat.high[j])
                column_codes, ends, cuts = _code(
                    values, weights, attacks, n_cuts, j in categorical, reach
                )
                if column_codes.min() < column_codes.max():
                    codes[len(features)] = column_codes
                    features.append((j, ends, column_codes[column_codes != GAP].max() + 1, cuts))
        columns = np.array([feature[0] for feature in features], dtype=int)
        all_cuts = np.full((len(features), GAP), np.inf)
        for place, (*_, cuts) in enumerate(features):
            all_cuts[place, : len(cuts)] = cuts
        return cls(
            columns,
            np.ascontiguousarray(codes[: len(features)].T),
            np.array([feature[1] for feature in features], dtype=np.uint8).reshape(-1, GAP + 1, 2),
            np.array([feature[2] for feature in features], dtype=np.int64),
            np.isin(columns, list(categorical)),
            np.isin(columns, list(threat.discrete)),
            [categorical.get(j, []) for j in columns.tolist()],
            all_cuts,
        )


class _Reach(NamedTuple):
    """How far the attacker can lower and raise one column, and the range that confines it."""

    fall: float
    rise: float
    low: float
    high: float

    def ends(self, x: Array) -> tuple[Array, Array]:
        """Compute the lowest and the highest value to which each value can be moved."""
        lowest = np.maximum(x - self.fall, np.minimum(x, self.low))
        return lowest, np.minimum(x + self.rise, np.maximum(x, self.high))


def _code(
    values: Array, weights: Array, attacks: Array, n_cuts: int, is_categorical: bool, reach: _Reach
) -> tuple[Array, Array, Array]:
    """Code one column, and return its codes, each code's two ends, and the cuts.

    The last code reaches highest.
    """
    is_known = ~np.isnan(values)
    ends = np.tile(np.arange(GAP + 1)[:, None], 2)
    codes = np.full(len(values), GAP, dtype=np.uint8)
    if is_categorical or not is_known.any():
        codes[is_known] = values[is_known]
        return codes, ends, np.zeros(0)
    is_moved = attacks & bool(reach.fall or reach.rise)
    kinds = [(is_known & is_moved, reach), (is_known & ~is_moved, _Reach(0, 0, 0, 0))]
    groups = [
        _Group.of(values, weights, rows, group_reach) for rows, group_reach in kinds if rows.any()
    ]
    # A moved row's two ends rise with its value, so it has at most two codes for each cut.
    points = [(end, group.masses) for group in groups for end in group.ends]
    pooled, masses = points[0]
    if len(points) > 1:
        pooled, where = np.unique(np.concatenate([end for end, _ in points]), return_inverse=True)
        masses = np.bincount(where, np.concatenate([mass for _, mass in points]))
    # A cut that every row can cross in one direction tells no rows apart.
    lowest_top = min(group.ends[-1].min(initial=np.inf) for group in groups)
    highest_bottom = max(group.ends[0].max(initial=-np.inf) for group in groups)
    is_useful = (pooled >= lowest_top) & (pooled <= highest_bottom)
    cuts = _cuts(
        pooled[is_useful], masses[is_useful], min(n_cuts, (GAP - len(groups)) // len(points))
    )
    pairs = [group.bins(cuts) for group in groups]
    distinct = np.unique(np.concatenate(pairs))
    ends[:GAP] = 0
    ends[: len(distinct), 1], ends[: len(distinct), 0] = np.divmod(distinct, GAP + 1)
    for group, group_pairs in zip(groups, pairs, strict=True):
        codes[group.rows] = np.searchsorted(distinct, group_pairs)[group.which]
    return codes, ends, cuts


class _Group(NamedTuple):
    """Rows that move alike. They hold `values[which]`, and a sample of them reaches `ends`."""

    rows: Array
    reach: _Reach
    values: Array
    which: Array | slice
    ends: tuple[Array, ...]
    masses: Array

    @classmethod
    def of(cls, column: Array, weights: Array, rows: Array, reach: _Reach) -> "_Group":
        """Collect the values of these rows in a column, and the weight at each end of them."""
        known = column[rows]
        step = 1 + len(column) // _ROWS_FOR_CUTS
        distinct, which = np.unique(known[::step], return_inverse=True)
        masses = np.bincount(which, weights[rows][::step])
        ends = reach.ends(distinct) if reach.fall or reach.rise else (distinct,)
        if step > 1:
            return cls(rows, reach, known, slice(None), ends, masses)
        return cls(rows, reach, distinct, which, ends, masses)

    def bins(self, cuts: Array) -> Array:
        """Give each value's highest and lowest bin, as one number."""
        lowest, highest = (np.searchsorted(cuts, end) for end in self.reach.ends(self.values))
        return np.asarray(highest * (GAP + 1) + lowest)


def _cuts(values: Array, masses: Array, n_cuts: int) -> Array:
    """Place up to `n_cuts` cuts at weighted quantiles, midway between neighbouring values.

    A value that many rows share does not use up several cuts.
    """
    places = np.arange(len(values) - 1)
    if len(places) > n_cuts:
        masses = np.minimum(masses, masses.sum() / n_cuts)
        totals = np.cumsum(np.minimum(masses, masses.sum() / n_cuts))
        levels = totals[-1] * (np.arange(1, n_cuts + 1) / (n_cuts + 1) - 1e-12)
        places = np.unique(np.searchsorted(totals, levels).clip(max=len(values) - 2))
    middles = values[places] / 2 + values[places + 1] / 2
    return np.asarray(np.where(middles < values[places + 1], middles, values[places]))
