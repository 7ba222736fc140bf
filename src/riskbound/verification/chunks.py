"""Rows in chunks that are verified on their own, and so can go to different workers.

The chunks depend on the rows and the model alone, so every number of workers gives one result.
"""

from collections.abc import Iterator
from math import isqrt

import numpy as np

from riskbound.inputs import Array, Rows
from riskbound.verification.model import Family
from riskbound.verification.options import Options

_CELLS_AT_ONCE = 8_000_000
# Up to so many chunks have a family's smallest size.
_SMALLEST_CHUNKS = 9


def batches(X: Rows, classes: Array, options: Options) -> Iterator[tuple[Array, int]]:
    """Yield the positions of as many rows of one class as fit in memory, with that class.

    Rows of class -1 are left out.
    """
    # Each discrete column may need a probe for each row.
    n_batches = -(-X.size * (1 + len(options.values)) // _CELLS_AT_ONCE)
    for true_class in np.unique(classes[classes >= 0]).tolist():
        of_class = np.flatnonzero(classes == true_class)
        n_of_class = int(np.clip(round(n_batches * len(of_class) / len(classes)), 1, len(of_class)))
        yield from ((rows, true_class) for rows in np.array_split(of_class, n_of_class))


def chunks_of(rows: Array, n_in_all: int, family: Family) -> list[Array]:
    """Split the positions of one batch's rows, which are among so many that are to be verified.

    More chunks keep the workers busy to the end, and each takes some milliseconds to set up. So
    their number and their size both grow with the square root of the rows.
    """
    fewest = family.fewest_rows_in_chunk
    size = max(fewest, isqrt(fewest * n_in_all // _SMALLEST_CHUNKS))
    return np.array_split(rows, max(1, len(rows) // size)) if len(rows) else []
