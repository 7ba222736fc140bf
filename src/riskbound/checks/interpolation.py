"""Whether a row lies on the line between two of its neighbours, exactly or up to rounding.

`steps[i, j]` leads from row i to its neighbour j. A neighbour may be listed more than once.
"""

import numpy as np

from riskbound.inputs import Array

_MOST_DECIMALS = 8
# In nats: chance would meet all of a row's cells so exactly about once in 20,000 pairs.
_SURPRISE = 10.0


def least_offsets(steps: Array) -> Array:
    """Give each row's least angle by which two of its steps fall short of being opposite."""
    lengths = np.linalg.norm(steps, axis=2, keepdims=True)
    directions = steps / lengths
    cosines = directions @ directions.swapaxes(1, 2)
    # On a grid of whole numbers, steps in a column or two, or of one length, are often opposite.
    is_telling = np.count_nonzero(steps, axis=2, keepdims=True) >= min(3, steps.shape[2])
    is_uneven = np.abs(lengths - lengths.swapaxes(1, 2)) > 1e-6 * lengths
    is_counted = is_telling & is_telling.swapaxes(1, 2) & is_uneven
    least = cosines.min(axis=(1, 2), where=is_counted, initial=1)
    return np.asarray(np.sqrt(np.maximum(2 + 2 * least, 0)))


def count_between_up_to_rounding(steps: Array, units: Array) -> int:
    """Count the rows that are within one unit, in every column, of a point between two neighbours.

    `units` are what each column is rounded to.
    """
    signs = np.concatenate([steps > 0, steps < 0], axis=2).astype(np.float32)
    # No column may have the same sign at both ends.
    is_around = signs @ signs.swapaxes(1, 2) == 0
    rows, first, second = np.nonzero(np.triu(is_around, 1))
    start = steps[rows, first]
    span = steps[rows, second] - start
    with np.errstate(divide="ignore", invalid="ignore"):
        centres = np.nan_to_num(-start / span)
        leeways = units / np.abs(span)
    latest_start = np.maximum((centres - leeways).max(axis=1), 0.02)
    earliest_end = np.minimum((centres + leeways).min(axis=1), 0.98)
    surprises = -np.log(np.minimum(1, 2 * leeways))
    # One column only says where on the line the row is.
    surprise = surprises.sum(axis=1) - surprises.max(axis=1)
    return len(np.unique(rows[(latest_start <= earliest_end) & (surprise >= _SURPRISE)]))


def decimals_of(values: Array) -> Array:
    """Count each value's decimals, up to a number that stands for all longer ones."""
    counts = np.full(values.shape, _MOST_DECIMALS)
    for decimals in range(_MOST_DECIMALS)[::-1]:
        # A float32 that was written with these decimals is a little off them.
        counts[np.abs(values - values.round(decimals)) <= 1.2e-7 * np.abs(values)] = decimals
    return counts
