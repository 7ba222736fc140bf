"""No text shows an upper bound as less than it is."""

import re

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from riskbound import RobustLinearClassifier, certify_curve, rademacher_complexity
from riskbound.bounds.rounding import decimals_up, digits_up, percent_down

from helpers.worlds import gaussian_rows


@pytest.mark.parametrize(
    ("bound", "decimals", "digits"),
    [
        (0.0, "0.0000", "0"),
        (0.07, "0.0700", "0.07"),
        (1 / 3, "0.3334", "0.3334"),
        (np.float64(1.00001e-9), "0.0001", "1.001e-09"),
        (0.99991, "1.0000", "1"),
        (1e30, f"{10**30}.0000", "1e+30"),
        (np.inf, "inf", "inf"),
    ],
)
def test_by_hand(bound, decimals, digits):
    assert (decimals_up(bound), digits_up(bound)) == (decimals, digits)


def test_a_lower_bound_that_promises_next_to_nothing_is_0():
    assert list(map(percent_down, [2.2e-7, 1.29e-4, 0.4567])) == ["0.0%", "0.012%", "45.6%"]


@pytest.mark.parametrize("seed", range(3))
def test_results_as_text(seed):
    X, y = gaussian_rows(200 + seed, 3, 2.5)
    curve = certify_curve(LinearSVC().fit(X[:50], y[:50]), X[50:], y[50:], eps=0.1)
    shown = [float(line.split()[-1]) for line in repr(curve).splitlines()[2:]]
    excess = list(shown - curve.to_frame(np.linspace(0, curve.largest, 5))["bound"])
    ball = RobustLinearClassifier(radius=0.01, fit_intercept=False)
    for r in (None, [0.1]):
        found = rademacher_complexity(ball, X, y, r=r, n_draws=2, refine=False, random_state=seed)
        excess += [float(re.findall(r"\d\.\d+", repr(found))[-1]) - np.max(found.upper)]
    assert 0 <= min(excess) <= max(excess) < 1e-4
