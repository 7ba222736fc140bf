"""Rows that are walked or bounded together get what each would get alone."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from riskbound import Attack, certify, certify_threshold
from riskbound.verification.engine import Verification
from riskbound.verification.families.kernel import prover
from riskbound.verification.families.trees.nodes import ROWS_TOGETHER
from riskbound.verification.registry import read_model
from riskbound.verification.worst_scores import ScoredRows

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 4))
Y = 1 * (X[:, 0] * X[:, 1] + X[:, 2] + 0.3 * RNG.normal(size=600) > 0)
FOREST = RandomForestClassifier(5, random_state=0).fit(X[:100], Y[:100])
SVM = SVC(C=10, gamma=0.5).fit(X[:100], Y[:100])


@pytest.mark.parametrize("n_rows", [1, ROWS_TOGETHER, 2 * ROWS_TOGETHER + 1])
def test_the_walk_agrees_with_the_library(n_rows):
    scores = read_model(FOREST).core.scores(X[:n_rows])
    shares = scores / scores.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(shares, FOREST.predict_proba(X[:n_rows]))


def test_rows_that_reach_every_leaf_fit_in_the_queue():
    assert not Verification(FOREST, X, Y, Attack(100.0).on(X)).proven.any()


@pytest.mark.parametrize("damage", ["shared child", "circle", "another tree"])
def test_nodes_that_form_no_trees_are_refused(damage):
    trees = read_model(FOREST).core
    nodes = trees.nodes
    left = nodes.left.copy()
    left[0] = {"shared child": nodes.right[0], "circle": 0, "another tree": nodes.roots[1]}[damage]
    with pytest.raises(ValueError, match="do not form trees"):
        replace(trees, arrays=tuple(nodes._replace(left=left))).scores(X)


@pytest.mark.parametrize("norm", ["inf", 2, 1])
def test_a_kernel_proves_the_same_rows_one_box_at_a_time(monkeypatch, norm):
    rows = X[100:130], Y[100:130], Attack(0.25, norm=norm).on(X)
    together = Verification(SVM, *rows).proven
    monkeypatch.setattr(prover, "_CELLS_AT_ONCE", 1)
    assert 0 < together.sum() < len(together)
    np.testing.assert_array_equal(Verification(SVM, *rows).proven, together)


def test_a_kernels_undecided_rows_call_for_more_effort(monkeypatch):
    monkeypatch.setattr(prover, "_MOST_BOXES", 1)
    hasty, patient = (
        certify(SVM, X[100:200], Y[100:200], attack=Attack(0.25, effort=effort))
        for effort in (1, 10_000)
    )
    assert any("effort=8" in remark for remark in hasty.remarks)
    assert not any("effort" in remark for remark in patient.remarks)
    assert patient.bound < hasty.bound


def test_the_shortcuts_choose_the_threshold_that_verifying_at_each_does(monkeypatch):
    model = CalibratedClassifierCV(SVC(), cv=2).fit(X[:100], Y[:100])

    def chosen():
        goal = {"require": "error<=0.2", "abstain": True, "random_state": 0}
        found = certify_threshold(model, X[100:], Y[100:], attack=Attack(0.08), **goal)
        return [(each.threshold, each.bound) for each in found.scorecard.certificates]

    quickly = chosen()
    monkeypatch.setattr(ScoredRows, "ever_tighter", lambda rows, at, _: [rows.at(at)])
    monkeypatch.setattr(ScoredRows, "best_possible_at", ScoredRows.at)
    assert chosen() == quickly
