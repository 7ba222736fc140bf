"""Fingerprints of the rows that a model was trained on, kept with it as `seen_rows_`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.inputs import (
    Array,
    Rows,
    blocks,
    numeric_columns,
    row_hashes,
    row_keys,
    to_float,
)
from riskbound.sketch import Sketch


def numeric_keys(X: Rows) -> Array:
    """Give each row of numbers a key, quickly."""
    return row_keys(to_float(X))


def _single(X: sparse.csr_array) -> sparse.csr_array:
    """Round sparse rows to float32, and put 0 for what is not finite."""
    with np.errstate(over="ignore"):
        data = np.nan_to_num(X.data.astype(np.float32), posinf=0, neginf=0).astype(float)
    return sparse.csr_array((data, X.indices, X.indptr), shape=X.shape)


def value_keys(X: Rows) -> Array:
    """Give each row a key that does not depend on its container or its type of number."""
    if sparse.issparse(X):
        return row_hashes(row_keys(_single(to_float(X))))
    if X.ndim != 2:
        return row_hashes(X)
    table = pd.DataFrame(X, copy=False)
    sums = [
        # Summed as sparse rows are, since a dense sum rounds differently.
        row_keys(_single(sparse.csr_array(to_float(table.iloc[rows]))))
        for rows in blocks(*X.shape)
    ]
    keys = row_hashes(np.concatenate(sums))
    texts = table.iloc[:, ~numeric_columns(X)]
    if not texts.shape[1]:
        return keys
    return keys ^ row_hashes(texts.astype(str).apply(lambda column: column.str.casefold()))


# The kinds of keys that our estimators keep, by the name of their array in a run.
KINDS_OF_KEYS = {"model_value_keys": value_keys, "model_numeric_keys": numeric_keys}


@dataclass(frozen=True, eq=False)
class SeenRows:
    """`keys` is `keys_of` the rows, with their columns in the model's order.

    `groups` has the fingerprints of their groups' names, and `sketch` knows them once rounded.
    `earlier` has further rows, whose keys are of another kind.
    """

    keys: Array
    keys_of: Callable[[Rows], Array] = value_keys
    groups: Array | None = None
    sketch: Sketch | None = None
    earlier: tuple["SeenRows", ...] = ()
