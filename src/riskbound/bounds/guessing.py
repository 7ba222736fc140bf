"""Whether a model's predictions go with the labels more than any guess's would.

docs/theory/checks.md has the proof.
"""

from typing import cast

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from riskbound.inputs import Array

# A useless model must fail a gate far more surely than a bound must hold.
SHARE_OF_DELTA = 0.1


def beats_guessing(predictions: Array, y: Array, groups: Array | None, level: float) -> bool:
    """Tell whether some class is named more often for its own rows than for the others.

    A guess, which reads no row, passes with a probability of at most `level`.
    """
    rows = _independent_rows(len(y), groups)
    predictions = predictions[rows]
    y = y[rows]
    classes, labels = pd.factorize(y)
    named = pd.Index(np.asarray(labels, dtype=object)).get_indexer(predictions.astype(object))
    n_named, n_right = (
        np.bincount(of_rows, minlength=len(labels))
        for of_rows in (named[named >= 0], named[named == classes])
    )
    p_values = cast(Array, hypergeom.sf(n_right - 1, len(y), np.bincount(classes), n_named))
    # Of two classes that are always predicted, both give the same test.
    n_tests = 1 if len(labels) == 2 and named.min() >= 0 else len(labels)
    return bool(p_values.min() * n_tests <= level)


def beats_constant(predictions: Array, y: Array, groups: Array | None, level: float) -> bool:
    """Tell whether a regressor predicts high values more often for the rows that have them.

    A guess, which reads no row, passes with a probability of at most `level`.
    """
    rows = _independent_rows(len(y), groups)
    return beats_guessing(_is_high(predictions[rows]), _is_high(y[rows]), None, level)


def _is_high(values: Array) -> Array:
    """Mark the higher half of some values, as nearly as their ties allow."""
    median = np.median(values)
    halves = values > median, values >= median
    return np.asarray(min(halves, key=lambda half: abs(half.mean() - 0.5)))


def _independent_rows(n_rows: int, groups: Array | None) -> Array:
    """List all rows or, since those of one group are alike, one at random of each group."""
    if groups is None:
        return np.arange(n_rows)
    shuffled = np.random.default_rng(0).permutation(n_rows)
    return shuffled[np.unique(groups[shuffled], return_index=True)[1]]
