"""Shuffle one column among the rows, to see how much a model relies on it."""

import numpy as np

from riskbound.inputs import Rows, take
from riskbound.predictors.remarks import with_columns_of

MOST_COLUMNS_SHUFFLED = 200
FEATURES_SHOWN = 12


def with_column_shuffled(X: Rows, position: int) -> Rows:
    """Copy the rows, with the values of one column in another order, which is always the same."""
    n_rows, width = X.shape
    others = take(X, np.random.default_rng(0).permutation(n_rows))
    return with_columns_of(X, others, np.arange(width) == position)
