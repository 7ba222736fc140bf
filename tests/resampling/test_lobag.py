import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from riskbound import (
    LobagClassifier,
    RobustLinearSVC,
)
from riskbound.generators import P2, Waveform
from riskbound.resampling import shared_kernel


@pytest.mark.slow
@parametrize_with_checks(
    [
        LobagClassifier(param_grid={"C": [1, 10]}, n_estimators=5, random_state=0),
        LobagClassifier(DecisionTreeClassifier(), n_estimators=5, random_state=0),
    ]
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("most_shared", [0, 1000])
@pytest.mark.parametrize("world", [Waveform(), Waveform((0, 1))])
def test_the_shared_kernel_changes_nothing(world, most_shared, monkeypatch):
    monkeypatch.setattr(shared_kernel, "MOST_SHARED_ROWS", most_shared)
    (X, y), (X_new, _) = world.sample(80, 0), world.sample(300, 1)
    grid, svm = {"C": [0.3, 100, 1000], "gamma": [0.01, 0.1]}, SVC(tol=1e-6, class_weight={5: 2})
    fast = LobagClassifier(svm, grid, n_estimators=9, random_state=0).fit(X, y + 5)
    piped = {f"svc__{name}": values for name, values in grid.items()}
    slow = LobagClassifier(make_pipeline(svm), piped, n_estimators=9, random_state=0).fit(X, y + 5)
    for term in ("error", "bias", "net_variance"):
        np.testing.assert_allclose(fast.results_[term], slow.results_[term], atol=1e-9)
    np.testing.assert_array_equal(fast.predict_proba(X_new), slow.predict_proba(X_new))


@pytest.mark.slow
def test_each_rule_takes_its_own_minimum_and_the_vote_pays():
    (X, y), unseen = P2().sample(150, 2), P2().sample(3000, 1)
    lobag = LobagClassifier(n_estimators=30, random_state=0).fit(X, y)
    bagging = clone(lobag).set_params(selection="error", n_jobs=2).fit(X, y)
    table = lobag.results_
    assert len(table) == 25
    assert table.equals(bagging.results_)
    np.testing.assert_allclose(table["error"], table["bias"] + table["net_variance"], atol=1e-12)
    assert table.loc[lobag.best_index_, "bias"] == table["bias"].min()
    assert table.loc[bagging.best_index_, "error"] == table["error"].min()
    alone = np.mean([np.mean(each.predict(unseen[0]) == unseen[1]) for each in lobag.estimators_])
    assert lobag.score(*unseen) > alone + 0.01


def test_robust_members_and_a_class_of_one_row(wine):
    X, y = wine[0], np.array(["a", "b"])[1 * (np.arange(178) == 0)]
    model = LobagClassifier(RobustLinearSVC(eps=0.1), n_estimators=6, random_state=0).fit(X, y)
    assert set(model.best_params_) == {"C"}
    assert model.score(X, y) > 0.98


def stamped(n, seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=(n, 2)), 1.7e9 + rng.integers(200, size=n)]
    return X, 1 * (np.hypot(*X[:, :2].T) > 1.15)


def test_lobag_answers_sparse_rows_as_dense_ones():
    X, y = stamped(120, 0)
    vote = LobagClassifier(SVC(), {"gamma": [0.01]}, n_estimators=5, random_state=0)
    expected = vote.fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(vote.fit(sparse.csr_array(X), y).predict_proba(X), expected)
