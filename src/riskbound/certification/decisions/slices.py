"""Parts of the rows that each get statements of their own.

The counted rows have a say in what the slices are. docs/theory/gaps.md shows how that is paid for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from riskbound.certification.decisions.bins import as_ordered, bin_names, binned, edges_from
from riskbound.certification.scope import CROSSED, SliceColumn
from riskbound.inputs import Array, own_stream
from riskbound.serialization import as_json_value

MOST_SLICES = 50
BLANK = "(blank)"
# The code of a row that is in no slice.
OUTSIDE = -1
_PILOT_SHARE = 0.1
_MOST_PILOT_DRAWS = 200
# A column of more numbers than this might have been cut into bins, and halves its δ for that.
_FEW_VALUES = 25
# With groups, these parts of δ are set aside for a column's values and for its bins.
_FOR_VALUES = 0.8
_FOR_BINS = 0.2
# The sum of 1 / max(j, 2) for j up to MOST_SLICES, rounded up.
_HARMONIC_SUM = 4


@dataclass(frozen=True, eq=False)
class Slices:
    """One way to slice the rows, by one column or by the crossing of several.

    Row i is in the slice `values[codes[i]]`. If it `omits_rare` slices, their rows are in none.
    The slices may spend a `share` of their δ. With groups, they split it as if there were
    `n_possible` of them, and if it `omits_first_groups`, one group of each is in none.
    """

    columns: tuple[SliceColumn, ...]
    values: list[Any]
    codes: Array
    omits_rare: bool = False
    share: float = 1.0
    n_possible: int | None = None
    omits_first_groups: bool = False

    @classmethod
    def of(cls, cells: pd.Series, column: SliceColumn) -> "Slices":
        """Slice rows by their cells' values or, if the column has edges, by their bins."""
        if column.edges:
            cells = binned(cells, column.edges)
        plain = cells.to_numpy(dtype=object)
        codes, kinds = pd.factorize(np.where(pd.isna(plain), BLANK, plain))
        if len(kinds) > MOST_SLICES:
            raise ValueError(
                f"By {column.name!r}, the rows fall into {len(kinds):,} slices, over the limit of "
                f"{MOST_SLICES}. Join rare values. Numbers, and dates such as 2025-12-31, are cut "
                "into bins."
            )
        values = [_as_plain(each) for each in kinds]
        if len(set(map(str, values))) < len(values):
            raise ValueError("Two slices are written alike but differ in type. Make them all text.")
        if column.edges:
            ordered = [name for name in [*bin_names(column.edges), BLANK] if name in values]
        else:
            ordered = sorted(values, key=lambda value: (isinstance(value, str), value))
        return cls((column,), ordered, np.array([ordered.index(each) for each in values])[codes])

    @classmethod
    def crossing(cls, parts: Sequence["Slices"]) -> "Slices":
        """Make a slice of each combination of the parts' slices that some row has."""
        table = np.column_stack([part.codes for part in parts])
        is_inside = (table != OUTSIDE).all(axis=1)
        combinations, inner_codes = np.unique(table[is_inside], axis=0, return_inverse=True)
        codes = np.full(len(table), OUTSIDE)
        codes[is_inside] = inner_codes.ravel()
        values = [
            CROSSED.join(str(part.values[code]) for part, code in zip(parts, row, strict=True))
            for row in combinations
        ]
        columns = tuple(column for part in parts for column in part.columns)
        return cls(columns, values, codes, share=prod(part.share for part in parts))

    @property
    def name(self) -> str:
        """Name what slices the rows, as in "region" or "region × product"."""
        return CROSSED.join(column.name for column in self.columns)

    @property
    def scope(self) -> dict[str, Any]:
        """Give the fields of a `Scope` that every statement about these slices has."""
        return {"by": self.name, "sliced_by": self.columns, "omits_slices": self.omits_rare}

    @property
    def share_of_each(self) -> float:
        """Give the part of δ for each slice at which all of them hold together."""
        return self.share / (self.n_possible or len(self))

    @property
    def are_too_many(self) -> bool:
        """Tell whether there are more slices than can be shown or, with groups, paid for."""
        return len(self.values if self.omits_first_groups else self) > MOST_SLICES

    def without_rare(self, fewest: int, of_all_rows: pd.DataFrame | None = None) -> "Slices":
        """Take the rows of slices with fewer than so many out of all slices.

        A slice without any row is rare too, if rows that are not counted show that it exists.
        """
        is_inside = self.codes != OUTSIDE
        is_rare = is_inside & (np.bincount(self.codes + 1)[self.codes + 1] < fewest)
        codes = np.where(is_rare, OUTSIDE, self.codes)
        n_existing = len(self.values)
        if of_all_rows is not None and len(self.columns) == 1 and not self.columns[0].edges:
            cells = of_all_rows[self.name]
            n_existing = cells.nunique() + int(cells.isna().any())
        shown = replace(self, codes=codes)
        return replace(shown, omits_rare=bool(len(shown) < n_existing))

    def __len__(self) -> int:
        return len(np.unique(self.codes[self.codes != OUTSIDE]))

    def __iter__(self) -> Iterator[tuple[Any, Array]]:
        """Yield each value that some row has, in order, with a mask of those rows."""
        for code in np.unique(self.codes[self.codes != OUTSIDE]).tolist():
            yield self.values[code], self.codes == code


def slicings_of(
    table: pd.DataFrame | None, groups: Array | None = None, is_paid_for: bool = True
) -> list[Slices]:
    """Slice the rows by each column of the table and, if there are several, by their crossing.

    A run of the first release has no bins, and its choice of slices is not paid for out of δ.
    """
    if table is None:
        return []
    if not is_paid_for:
        return _with_crossing([Slices.of(table[name], SliceColumn(str(name))) for name in table])
    # The rows or groups take turns in a random order, and the rows of a group share its turn.
    draws = np.arange(len(table)) if groups is None else groups
    turns = own_stream(0).permutation(int(draws.max()) + 1)[draws]
    if groups is None:
        return _with_crossing([_of_rows(table[name], turns) for name in table])
    slicings = _with_crossing([_of_groups(table[name], turns) for name in table])
    return [_with_possible_slices(slices, turns) for slices in slicings]


def n_slicings(slicings: Sequence[Slices]) -> int:
    """Count the ways of slicing that were asked for, with a crossing that is too large to show."""
    n_columns = sum(len(slices.columns) == 1 for slices in slicings)
    return n_columns + (n_columns > 1)


def _with_crossing(singles: list[Slices]) -> list[Slices]:
    """Add the crossing of these columns' slices, if there are several columns."""
    return [*singles, Slices.crossing(singles)] if len(singles) > 1 else singles


def _of_rows(cells: pd.Series, turns: Array) -> Slices:
    """Slice independent rows by a column's values, or by bins if it has too many ordered ones."""
    first_turns = np.flatnonzero(~cells.iloc[np.argsort(turns)].duplicated())
    values = as_ordered(cells) if len(first_turns) > _FEW_VALUES else None
    if values is None:
        return _by_values(cells, share=1.0)
    if len(first_turns) <= MOST_SLICES:
        return _by_values(cells, share=0.5)
    n_pilot = _pilot_size(turns)
    if first_turns[MOST_SLICES] < n_pilot:
        return _by_bins(cells, values, turns < n_pilot, share=1.0)
    # Counted rows have decided for bins. The pilot goes on until it rules out a few values.
    n_pilot = max(n_pilot, first_turns[_FEW_VALUES] + 1)
    return _by_bins(cells, values, turns < n_pilot, share=0.5)


def _of_groups(cells: pd.Series, turns: Array) -> Slices:
    """Slice grouped rows by a column's values, or by bins if it has too many ordered ones."""
    values = as_ordered(cells) if cells.nunique(dropna=False) > MOST_SLICES else None
    if values is None:
        return _by_values(cells, _FOR_VALUES)
    return _by_bins(cells, values, turns < _pilot_size(turns), _FOR_BINS)


def _pilot_size(turns: Array) -> int:
    """Count the rows or groups that set the edges of bins."""
    return min(_MOST_PILOT_DRAWS, int(np.ceil(_PILOT_SHARE * (turns.max() + 1))))


def _by_values(cells: pd.Series, share: float) -> Slices:
    """Make a slice of each value."""
    return replace(Slices.of(cells, SliceColumn(str(cells.name))), share=share)


def _by_bins(cells: pd.Series, values: pd.Series, is_pilot: Array, share: float) -> Slices:
    """Cut the cells, which hold these ordered `values`, into bins at the pilot's quartiles."""
    slices = Slices.of(cells, SliceColumn(str(cells.name), edges_from(values[is_pilot])))
    # Rows that set the edges would bias the bins' bounds, so they are counted in none.
    return replace(slices, codes=np.where(is_pilot, OUTSIDE, slices.codes), share=share)


def _with_possible_slices(slices: Slices, turns: Array) -> Slices:
    """Pay for the slices that other groups might have had.

    A group can have rows in several slices, so its outcomes in one may tell of which others exist.
    """
    edges = slices.columns[0].edges
    if edges and len(slices.columns) == 1:
        # The pilot has fixed the bins, beside which there is only the slice of blanks.
        return replace(slices, n_possible=len(bin_names(edges)) + 1)
    # The first group to have a slice makes it known, and only the later ones are counted in it.
    first_turns = pd.Series(turns).groupby(slices.codes).transform("min").to_numpy()
    return replace(
        slices,
        codes=np.where(turns == first_turns, OUTSIDE, slices.codes),
        n_possible=_HARMONIC_SUM * max(2, len(slices.values)),
        omits_first_groups=True,
    )


def _as_plain(value: Any) -> Any:
    """Write a slice's value as JSON can hold it: a whole number, a float or text."""
    value = as_json_value(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value if isinstance(value, str | int | float) else str(value)
