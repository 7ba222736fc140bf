import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from riskbound import Attack, RobustLinearRegressor
from riskbound.solvers import working_set


def plane(n=60, d=4):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    return X, 20 + X @ (3 / np.arange(1, d + 1)) + rng.normal(size=n)


def optimum(model, X, y, weights, reaches):
    """The objective by cvxpy, where `reaches(w)` is how far a prediction can fall and rise."""
    w = cp.Variable(X.shape[1])
    predictions = X @ w + (cp.Variable() if model.fit_intercept else 0)
    fall, rise = reaches(w)
    losses = model.quantile * cp.pos(y - predictions + fall - model.tube)
    losses += (1 - model.quantile) * cp.pos(predictions + rise - y - model.tube)
    objective = cp.sum_squares(w) / 2 + 2 * model.C * weights @ losses
    return cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL")


@parametrize_with_checks([RobustLinearRegressor(eps=0.05)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("norm", "dual"), [("inf", 1), (2, 2), (1, "inf")])
@pytest.mark.parametrize(
    "settings", [{}, {"tube": 0.7, "quantile": 0.8, "C": 0.1}, {"fit_intercept": False}]
)
def test_it_reaches_the_optimum(norm, dual, settings):
    X, y = plane()
    weights = np.arange(len(y)) % 3
    eps = np.array([0.1, 0.5, 0.0, 0.3])
    model = RobustLinearRegressor(eps=eps, attack_norm=norm, **settings).fit(X, y, weights)
    best = optimum(model, X, y, weights, lambda w: [cp.norm(cp.multiply(eps, w), dual)] * 2)
    assert model.objective_ == pytest.approx(best, rel=1e-5)
    assert model.objective_ - model.duality_gap_ <= best * (1 + 1e-7)


def test_a_one_sided_attack_reaches_the_optimum():
    X, y = plane()
    model = RobustLinearRegressor(attack=Attack({0: (0, 0.6)}), tube=0.5).fit(X, y)
    best = optimum(model, X, y, np.ones(60), lambda w: (0.6 * cp.neg(w[0]), 0.6 * cp.pos(w[0])))
    assert model.objective_ == pytest.approx(best, rel=1e-5)


def test_without_an_attack_it_is_support_vector_regression():
    X, y = plane()
    peer = SVR(kernel="linear", C=0.5, epsilon=0.3, tol=1e-8).fit(X, y)
    for rows in X, sparse.csr_array(X):
        model = RobustLinearRegressor(C=0.5, tube=0.3, tol=1e-9).fit(rows, y)
        assert model.predict(X) == pytest.approx(peer.predict(X), abs=1e-4)


@pytest.mark.parametrize("limit", ["_FEW_ROWS", "_CELLS_WORTH_COMPILING"])
def test_pooled_rows_and_coordinate_ascent_agree_with_the_plain_method(monkeypatch, limit):
    X, y = plane(700, 75)
    model = RobustLinearRegressor(eps=0.05, attack_norm=2, C=0.02, tube=0.5, tol=1e-4)
    expected = model.fit(X, y).objective_
    monkeypatch.setattr(working_set, limit, 0)
    assert model.fit(X, y).objective_ == pytest.approx(expected, rel=2e-4)


def test_a_wild_target_counts_as_any_other_on_its_side():
    X, y = plane()
    y[0] = 60
    tame = RobustLinearRegressor(eps=0.1).fit(X, y)
    y[0] += 1e12
    wild = RobustLinearRegressor(eps=0.1).fit(X, y)
    assert wild.coef_ == pytest.approx(tame.coef_, abs=1e-3)
    assert wild.objective_ == pytest.approx(1e12)


def test_far_targets_that_lie_on_the_line_are_fitted():
    X = np.append(np.linspace(-1, 1, 20), 1e4)[:, None]
    model = RobustLinearRegressor(C=100).fit(X, 3 * X[:, 0])
    assert model.coef_ == pytest.approx([3], rel=1e-4)


def test_a_tube_that_holds_every_target_gives_no_weights():
    model = RobustLinearRegressor(eps=0.1, tube=50).fit(*plane())
    assert np.abs(model.coef_).max() < 1e-3
