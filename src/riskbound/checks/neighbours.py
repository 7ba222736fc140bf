"""The nearest rows to some rows, exactly, with most of the work in one product of matrices."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from riskbound.inputs import Array, blocks

# Of two rows' squared lengths, far more than rounding can add to their squared distance.
_ROUNDING = 1e-12


class Neighbours(NamedTuple):
    """The positions of a row's neighbours and their distances, the nearest first."""

    positions: Array
    distances: Array


def neighbours_of_first(values: Array, n_rows: int, count: int) -> Iterator[Neighbours]:
    """Yield up to `count` neighbours of each of the first rows, without those that equal it."""
    centred = values - np.median(values[:n_rows], axis=0)
    squares = np.einsum("ij,ij->i", centred, centred)
    for block in blocks(min(n_rows, len(values)), len(values)):
        for i, products in enumerate(centred[block] @ centred.T, block.start):
            both = squares + squares[i]
            candidates = _candidates(both - 2 * products, _ROUNDING * both, count)
            distances = cdist(values[i][None], values[candidates])[0]
            order = np.argsort(distances, kind="stable")
            nearest = order[distances[order] > 0][:count]
            yield Neighbours(candidates[nearest], distances[nearest])


def _candidates(rough: Array, rounding: Array, count: int) -> Array:
    """List the rows that may be among the nearest, given squared distances up to `rounding`."""
    least = rough - rounding
    n_maybe_equal = int(np.count_nonzero(least <= 0))
    last = min(n_maybe_equal + count, len(rough)) - 1
    return np.flatnonzero(least <= np.partition(rough + rounding, last)[last])
