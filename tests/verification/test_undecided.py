"""Rows that outlast a verifier's budget are counted, wherever more effort may prove them."""

import numpy as np
import pytest
from sklearn.svm import SVC, SVR

from riskbound import Attack, certify, certify_interval, certify_sets, certify_threshold
from riskbound.verification.engine import Verification
from riskbound.verification.families.kernel import prover

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
TARGET = X[:, 0] * X[:, 1] + X[:, 2] + 0.3 * RNG.normal(size=len(X))
TWO = np.digitize(TARGET, [0])
THREE = np.digitize(TARGET, [-0.6, 0.6])
SEEN = slice(100)
NEW = slice(100, None)


@pytest.fixture(autouse=True)
def _tiny_budget(monkeypatch):
    monkeypatch.setattr(prover, "_MOST_BOXES", 1)


def fitted(kind, y):
    return kind(C=10, gamma=0.5).fit(X[SEEN], y[SEEN])


@pytest.mark.parametrize(
    ("function", "kind", "y", "options"),
    [
        (certify, SVC, THREE, {}),
        (certify_threshold, SVC, TWO, {"require": "recall>=0.5"}),
        (certify_threshold, SVC, TWO, {"require": "error<=0.45", "abstain": True}),
        (certify_sets, SVC, TWO, {"level": 0.6}),
        (certify_interval, SVR, TARGET, {"level": 0.6}),
    ],
)
def test_the_remark_names_the_effort_only_while_rows_are_undecided(function, kind, y, options):
    def remarks(effort):
        attack = Attack(0.25, effort=effort)
        result = function(fitted(kind, y), X[NEW], y[NEW], attack=attack, random_state=0, **options)
        return " ".join(getattr(result, "certificate", result).remarks)

    assert "effort=8" in remarks(1)
    assert "effort" not in remarks(10_000)


def test_among_three_classes_the_undecided_rows_include_all_that_effort_proves():
    model = fitted(SVC, THREE)
    hasty, patient = (
        Verification(model, X[NEW], THREE[NEW], Attack(0.25, effort=effort).on(X))
        for effort in (1, 10_000)
    )
    n_gained = patient.proven.sum() - hasty.proven.sum()
    assert 0 < n_gained <= hasty.n_undecided <= n_gained + 3
