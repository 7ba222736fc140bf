"""Notice when rows offered as unseen are ones that the model was trained on."""

import numpy as np
from scipy.stats import binom

from riskbound.bounds import clopper_pearson
from riskbound.inputs import Array, Estimator, Rows, numbers, row_keys
from riskbound.robustness.unwrap import unwrap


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
