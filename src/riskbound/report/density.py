"""Predicted against true values, as cells of a round grid that show no single row."""

from dataclasses import dataclass
from math import ceil, floor, log, log10
from typing import NamedTuple

import numpy as np

from riskbound.inputs import FEWEST_NAMED, Array

_MOST_STEPS = 7
_TAIL = 0.005
_MOST_HALVINGS = 3
# The smallest cells halve with every fourfold of this many rows. Finer ones would show chance.
_ROWS_PER_HALVING = 50
# Cells grow past one step of the axis until they hold this share of the rows.
_ENOUGH_SHOWN = 0.6
_MOST_DOUBLINGS = 2


class Grid(NamedTuple):
    """The range of both axes, whose ends are multiples of a round `step`."""

    start: float
    end: float
    step: float


class Cell(NamedTuple):
    """A square, by its lowest prediction and true value, and how many rows it stands for."""

    predicted: float
    true: float
    side: float
    n_rows: int


class BandPoint(NamedTuple):
    """The ends of the interval at one prediction or, if widths adapt, their means near it."""

    predicted: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Density:
    """Where `n_rows` rows lie. Each cell stands for ten or more that no smaller cell does."""

    grid: Grid
    cells: list[Cell]
    band: list[BandPoint]
    n_rows: int

    @property
    def share_shown(self) -> float:
        """Give the share of the rows that some cell stands for."""
        return sum(cell.n_rows for cell in self.cells) / self.n_rows


def density_of(
    predictions: Array, y: Array, ends: Array, half_width: float | None
) -> Density | None:
    """Bin rows whose intervals have these `ends`. None if no cell holds enough of them to show."""
    if len(y) < 2 * FEWEST_NAMED:
        return None
    reach = float(np.median(ends[:, 1] - ends[:, 0])) / 2
    grid = _grid(predictions, y, reach)
    if grid is None or not (cells := _cells(predictions, y, grid)):
        return None
    if half_width is None:
        band = _mean_band(predictions, ends, grid)
    else:
        band = [BandPoint(x, x - half_width, x + half_width) for x in (grid.start, grid.end)]
    return Density(grid, cells, band, len(y))


def _grid(predictions: Array, y: Array, reach: float) -> Grid | None:
    """Find a round range for the bulk of the rows. Their few most extreme values do not move it."""
    n_outer = max(FEWEST_NAMED - 1, int(_TAIL * len(y)))
    bulk = [n_outer, -1 - n_outer]
    low, high = np.sort(np.concatenate([np.sort(y)[bulk], np.sort(predictions)[bulk]]))[[0, -1]]
    # The fewer the rows, the more of them lie beyond that bulk.
    margin = reach * min(1.0, 10 * n_outer / len(y))
    start = low - margin if low < 0 else max(low - margin, 0)
    end = high + margin
    if not end - start > 1e-9 * abs(end):
        return None
    power = 10.0 ** floor(log10((end - start) / _MOST_STEPS))
    for step in (power, 2 * power, 5 * power, 10 * power, 20 * power):
        first = floor(start / step)
        last = floor(end / step) + 1
        if last - first <= _MOST_STEPS:
            break
    return Grid(first * step, last * step, step)


def _cells(predictions: Array, y: Array, grid: Grid) -> list[Cell]:
    """Show rows in the smallest cells that hold enough, and offer the rest to wider cells."""
    points = np.column_stack([predictions, y])
    left = points[((grid.start <= points) & (points < grid.end)).all(axis=1)]
    cells: list[Cell] = []
    n_halvings = int(np.clip(log(len(y) / _ROWS_PER_HALVING, 4), 1, _MOST_HALVINGS))
    for doublings in range(-n_halvings, _MOST_DOUBLINGS + 1):
        if doublings > 0 and sum(cell.n_rows for cell in cells) >= _ENOUGH_SHOWN * len(y):
            break
        side = grid.step * 2.0**doublings
        n_sides = ceil((grid.end - grid.start) / side) + 1
        across, up = ((left - grid.start) // side).astype(int).T
        places = across * n_sides + up
        counts = np.bincount(places)
        for place in np.flatnonzero(counts >= FEWEST_NAMED).tolist():
            predicted, true = (grid.start + side * steps for steps in divmod(place, n_sides))
            cells.append(Cell(predicted, true, side, int(counts[place])))
        left = left[counts[places] < FEWEST_NAMED]
    return cells


def _mean_band(predictions: Array, ends: Array, grid: Grid) -> list[BandPoint]:
    """Average how far the intervals reach, in each strip of predictions that has enough rows."""
    side = grid.step / 2
    strips = (predictions - grid.start) // side
    band = []
    for strip in range(round((grid.end - grid.start) / side)):
        if (rows := strips == strip).sum() >= FEWEST_NAMED:
            middle = grid.start + side * (strip + 0.5)
            lower, upper = middle + (ends[rows] - predictions[rows, None]).mean(axis=0)
            band.append(BandPoint(middle, float(lower), float(upper)))
    if len(band) == 1:
        return [BandPoint(*np.add(band[0], shift)) for shift in (-side / 2, side / 2)]
    return band
