"""A caller who shuffles or simulates rows with riskbound's own seed still gets a random split."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.dummy import DummyClassifier

from riskbound import CertifiedClassifier
from riskbound.certification.decisions.weaknesses import searched_rows
from riskbound.certification.ledger import Ledger
from riskbound.data import Data

N_ROWS = 1000


def sorted_then_shuffled(seed):
    """Rows that came sorted by class, a quarter of them in the first."""
    y = (np.arange(N_ROWS) >= N_ROWS // 4).astype(int)
    X = np.random.default_rng(99).normal(size=(N_ROWS, 2))
    order = np.random.default_rng(seed).permutation(N_ROWS)
    return X[order], y[order]


def is_a_fair_sample(y):
    return binomtest(int(y.sum()), len(y), 0.75).pvalue > 1e-3


@pytest.mark.parametrize("seed", [0, 1, 42])
def test_the_counted_rows_are_a_fair_sample(seed):
    X, y = sorted_then_shuffled(seed)
    model = CertifiedClassifier(DummyClassifier(), random_state=seed).fit(X, y)
    assert is_a_fair_sample(y[model.counted_rows_])


@pytest.mark.parametrize("seed", [0, 1, 42])
def test_the_rows_left_after_planning_a_threshold_are_a_fair_sample(seed):
    X, y = sorted_then_shuffled(seed)
    ledger = Ledger.replaying(Data.of(X, y), 0.95)
    ledger.set_aside_for_planning(seed)
    assert is_a_fair_sample(y[ledger.counted_rows])


@pytest.mark.parametrize("seed", [0, 1])
def test_the_search_for_segments_gets_a_fair_sample_of_simulated_rows(seed):
    y = (np.random.default_rng(seed).random(N_ROWS) < 0.75).astype(int)
    assert is_a_fair_sample(y[searched_rows(Data.of(np.zeros((N_ROWS, 1)), y))])
