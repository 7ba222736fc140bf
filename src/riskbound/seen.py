"""Fingerprints of the rows that a model was trained on, kept with it as `seen_rows_`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.inputs import Array, Rows, blocks, numbers, numeric_columns, row_hashes, row_keys


def numeric_keys(X: Rows) -> Array:
    """A number for each row of numbers, quickly."""
    return row_keys(numbers(X))


def value_keys(X: Rows) -> Array:
    """A number for each row, whichever container and type of number holds it."""
    if sparse.issparse(X):
        return row_hashes(row_keys(numbers(X)))
    if X.ndim != 2:
        return row_hashes(X)
    table = pd.DataFrame(X, copy=False)
    sums = [
        # Summed as sparse rows are, since a dense sum rounds differently.
        row_keys(sparse.csr_array(np.nan_to_num(numbers(table.iloc[rows]), posinf=0, neginf=0)))
        for rows in blocks(*X.shape)
    ]
    keys, texts = row_hashes(np.concatenate(sums)), table.iloc[:, ~numeric_columns(X)]
    return keys ^ row_hashes(texts.astype(str)) if texts.shape[1] else keys


@dataclass(frozen=True, eq=False)
class SeenRows:
    """`keys` is `keys_of` the rows, with their columns in the model's order."""

    keys: Array
    keys_of: Callable[[Rows], Array] = value_keys
