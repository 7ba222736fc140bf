"""A budget of work stops a computation at the same place on every machine."""

import itertools
import time

import numpy as np
import pytest

from riskbound import RobustLinearClassifier, error_patterns, rademacher_complexity
from riskbound.complexity import patterns

X = np.random.default_rng(0).normal(size=(12, 2))
Y = np.arange(12) % 2


def test_the_enumeration_stops_by_its_work_and_not_by_the_clock(monkeypatch):
    monkeypatch.setattr(patterns, "_MOST_SAMPLES", 5)

    def count(limit):
        return error_patterns(X, Y, eps=0.1, time_limit=limit, random_state=0).count()

    counts = [count(limit) for limit in (0, 0.02, 0.05)]
    assert counts[0] < counts[1] < counts[2]
    monkeypatch.setattr(time, "monotonic", itertools.count(step=1000).__next__)
    assert count(0.05) == counts[2]


def test_the_milp_stops_by_its_work_and_still_bounds():
    ball = RobustLinearClassifier(eps=0.1, radius=3)
    signs = np.random.default_rng(1).choice([-1, 1], (2, 12))
    first, second = (rademacher_complexity(ball, X, Y, signs=signs, time_limit=0.01) for _ in "ab")
    # The first draw uses up the budget, and the second keeps the trivial bound.
    assert first.lower + 0.1 < first.upper == second.upper < 1


@pytest.mark.parametrize("limit", [-1, np.nan, "30"])
def test_a_bad_budget_is_refused(limit):
    with pytest.raises(ValueError, match="time_limit must be"):
        error_patterns(X, Y, time_limit=limit)
