"""Lobag, bagging and one cross-validated model, side by side on the held-out rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from riskbound.inputs import Array
from riskbound.resampling.error_bars import group_means, standard_error

MCNEMAR = "McNemar's exact test"
PAIRED_T = "a paired t-test"


def no_comparison() -> pd.DataFrame:
    """Make the table of a diagnosis that compares nothing."""
    return pd.DataFrame(columns=["params", "test_error", "stderr", "p_value"])


def paired_test(groups: Array, is_regression: bool) -> str:
    """Name the test that suits the rows: McNemar's needs classes and independent rows."""
    return PAIRED_T if is_regression or groups.max() + 1 < len(groups) else MCNEMAR


def compared(
    losses: Mapping[str, Array], settings: Mapping[str, dict[str, Any]], groups: Array, test: str
) -> pd.DataFrame:
    """Tabulate each model's mean loss, and the p-value of its difference from Lobag's."""
    draws = {name: group_means(own, groups) for name, own in losses.items()}
    lobag = draws["Lobag"]

    def p_value(own: Array) -> float:
        return mcnemar(lobag == 0, own == 0) if test == MCNEMAR else _paired_t(own - lobag)

    rows = {
        name: (settings[name], own.mean(), standard_error(own), p_value(own))
        for name, own in draws.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index", columns=list(no_comparison()))


def mcnemar(first_is_right: Array, second_is_right: Array) -> float:
    """Give the exact two-sided p-value for two classifiers being right equally often."""
    differing = first_is_right != second_is_right
    if not differing.any():
        return 1.0
    return float(stats.binomtest(int(first_is_right[differing].sum()), int(differing.sum())).pvalue)


def _paired_t(differences: Array) -> float:
    """Give the two-sided p-value for independent differences having a mean of 0."""
    stderr = standard_error(differences)
    if stderr == 0:
        return float(not differences.any())
    return float(2 * stats.t.sf(np.abs(differences.mean()) / stderr, len(differences) - 1))
