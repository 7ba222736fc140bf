"""Notice rows that are not the fresh, independent draws that a bound takes them for."""

import warnings
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.stats import binom

from riskbound.bounds import clopper_pearson
from riskbound.inputs import Array, Estimator, Rows, row_hashes
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.wrappers import MissingColumnError, layers, unwrap

_MANY_REPEATS = 0.05
_MANY_KINDS, _MOST_FLOODS = 8, 3


def training_overlap(model: Estimator, X: Rows) -> int:
    """How many of the rows the model was trained on, if chance cannot explain them; else 0.

    Only what riskbound trained remembers its rows.
    """
    found = [0]
    for layer in layers(model):
        # Rows that lack one of its columns cannot be compared with its own.
        with suppress(MissingColumnError):
            seen = getattr(layer.core, "seen_rows_", None)
            if seen is not None and len(seen.keys):
                rows = layer.transform(X) if layer.steps else X
                found.append(
                    beyond_chance(seen.keys, seen.keys_of(unwrap(layer.core).aligned(rows)))
                )
                if not isinstance(layer.core, ThresholdClassifier):
                    break
                found.append(training_overlap(layer.core.estimator, rows))
    return max(found)


def beyond_chance(old_keys: Array, new_keys: Array) -> int:
    """How many new rows repeat an old one, if far more than rows repeat by nature; else 0."""
    if not (n_seen := int(np.isin(new_keys, old_keys).sum())):
        return 0
    kinds, counts = np.unique(old_keys, return_counts=True)
    # Values that repeat by nature still do not recur in just the same numbers.
    if len(counts) >= _MANY_KINDS and np.array_equal(np.sort(old_keys), np.sort(new_keys)):
        return n_seen
    # Training rows may have been oversampled, so the new rows' own repeats set a limit too.
    ratio = len(old_keys) / len(new_keys)
    natural = min(_repeat_rate(old_keys), _repeat_rate(new_keys) * max(1, 2 * ratio))
    # A flood of one old row, such as a default value, shows no more than that row does.
    again = pd.Series(new_keys).value_counts().reindex(kinds, fill_value=0).to_numpy()
    excess = np.sort(np.maximum(again - counts * np.ceil(1 / ratio), 0))
    n_matched = n_seen - excess[-_MOST_FLOODS:].sum()
    return n_seen if binom.sf(n_matched - 1, len(new_keys), natural) < 1e-4 else 0


def _repeat_rate(keys: Array) -> float:
    """A generous limit on the share of rows that equal another of them."""
    n_repeating = int(pd.Series(keys).duplicated(keep=False).sum())
    return clopper_pearson(n_repeating, len(keys), confidence_level=0.9999)


def repeated_rows(X: Rows) -> tuple[str, ...]:
    """Copies of a row are not independent draws, but equal rows may also occur by nature."""
    n_repeats = X.shape[0] - len(np.unique(row_hashes(X)))
    warning = (
        f"{n_repeats:,} of the {X.shape[0]:,} rows are exact duplicates of others. If they are "
        "copies, not separate observations, the bound is too low: drop them, or pass groups."
    )
    return (warning,) if n_repeats >= max(10, _MANY_REPEATS * X.shape[0]) else ()


def announced(doubts: Iterable[str], stacklevel: int) -> tuple[str, ...]:
    """Warn of each now. They are returned, to travel with the certificate too."""
    for each in (doubts := tuple(doubts)):
        warnings.warn(each, stacklevel=stacklevel + 1)
    return doubts
