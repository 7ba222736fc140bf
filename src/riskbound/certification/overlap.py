"""Notice rows that are not the fresh, independent draws that a bound takes them for."""

import warnings

import numpy as np
from scipy.stats import binom

from riskbound.bounds import clopper_pearson
from riskbound.inputs import Array, Estimator, Rows, numbers, row_hashes, row_keys
from riskbound.robustness.unwrap import unwrap

_MANY_REPEATS = 0.05


def suspicious_overlap(model: Estimator, X: Rows) -> int:
    """How many rows the model was trained on, if chance cannot explain them; else 0.

    Only our own estimators remember their rows.
    """
    parts = unwrap(model)
    training_keys = getattr(parts.core, "_training_keys", None)
    if training_keys is None:
        return 0
    return beyond_chance(training_keys, row_keys(numbers(parts.transform(X))))


def beyond_chance(old_keys: Array, new_keys: Array) -> int:
    """How many new rows repeat an old one, if far more than old rows repeat each other; else 0."""
    n_seen = int(np.isin(new_keys, old_keys).sum())
    counts = np.unique(old_keys, return_counts=True)[1]
    natural = clopper_pearson(int(counts[counts > 1].sum()), len(old_keys), confidence_level=0.9999)
    return n_seen if binom.sf(n_seen - 1, len(new_keys), natural) < 1e-4 else 0


def warn_of_repeats(X: Rows) -> None:
    """Copies of a row are not independent draws, but equal rows may also occur by nature."""
    n_repeats = X.shape[0] - len(np.unique(row_hashes(X)))
    if n_repeats >= max(10, _MANY_REPEATS * X.shape[0]):
        warnings.warn(
            f"{n_repeats:,} of the {X.shape[0]:,} rows are exact duplicates of others. If they are "
            "copies, not separate observations, the bound is too low: drop them, or pass groups.",
            stacklevel=4,
        )
