from itertools import islice, product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import norm
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from riskbound import Attack, RobustBoostingRegressor
from riskbound.boosting import grower
from riskbound.verification.ranges import PredictionRange


def booster(**settings):
    quick = {"n_estimators": 30, "learning_rate": 0.3, "max_depth": 3, "random_state": 0}
    return RobustBoostingRegressor(**quick | settings)


def waves(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, 2 * np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=n)


def worst_errors(model, X, y, attack):
    bounded = PredictionRange(model, X, attack.on(X))
    return np.maximum(y - bounded.low, bounded.high - y)


@parametrize_with_checks([booster(eps=0.05, n_estimators=12, learning_rate=0.5)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_without_an_attack_it_is_as_good_as_histogram_boosting():
    (X, y), fresh = waves(1000), waves(1000, seed=1)
    peer = HistGradientBoostingRegressor(max_iter=30, learning_rate=0.3, max_depth=3).fit(X, y)
    assert booster(max_features=1.0).fit(X, y).score(*fresh) > peer.score(*fresh) - 0.01


def test_the_ends_that_train_it_are_the_verified_ones_and_hold_every_corner():
    X, y = waves(200)
    model = booster(eps=0.2).fit(X, y)
    *_, last = islice(booster(eps=0.2).prepared(X, y, None).rounds(), 30)
    bounded = PredictionRange(model, X, Attack(0.2).on(X))
    assert last.lowest == pytest.approx(bounded.low, abs=1e-4)
    assert last.highest == pytest.approx(bounded.high, abs=1e-4)
    assert model.train_error_[-1] == pytest.approx(
        worst_errors(model, X, y, Attack(0.2)).mean(), abs=1e-4
    )
    for corner in product([-0.2, 0.2], repeat=3):
        moved = model.predict(X + corner)
        assert np.all((last.lowest - 1e-9 <= moved) & (moved <= last.highest + 1e-9))


@pytest.mark.parametrize("move", [3.0, "blank", "any"])
def test_it_prefers_a_noisy_column_to_one_that_the_attacker_controls(move):
    rng = np.random.default_rng(0)
    truth = rng.choice([-1.0, 1.0], 600)
    y = 5 * truth + 0.1 * rng.normal(size=600)
    told = np.where(truth > 0, "high", "low") if move == "any" else truth
    X = pd.DataFrame({"told": told, "noisy": truth + 0.5 * rng.normal(size=600)})
    attack = Attack({"told": move})
    defended, plain = (booster(attack=each, max_features=1.0).fit(X, y) for each in (attack, None))
    assert worst_errors(defended, X, y, attack).mean() < 1
    assert worst_errors(plain, X, y, attack).mean() > 4


@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_it_learns_a_quantile(quantile):
    rng = np.random.default_rng(0)
    X = rng.choice([1.0, 2.0], (4000, 1))
    y = X[:, 0] * rng.normal(size=4000)
    model = booster(loss="absolute_error", quantile=quantile, n_estimators=60).fit(X, y)
    shares_below = norm.cdf(model.predict([[1.0], [2.0]]), scale=[1, 2])
    assert shares_below == pytest.approx([quantile] * 2, abs=0.04)


def test_errors_within_the_tube_teach_it_nothing():
    X, y = waves(100)
    assert np.ptp(booster(tube=100).fit(X, y).predict(X)) == 0


def test_one_wild_target_does_little_harm():
    (X, y), fresh = waves(500), waves(500, seed=1)
    y[0] = 1e12
    assert booster(n_estimators=60).fit(X, y).score(*fresh) > 0.9


def test_units_sparsity_and_threads_change_nothing(monkeypatch):
    X, y = waves(300)
    X[np.abs(X) < 0.5] = 0
    expected = booster(eps=0.1).fit(X, y).predict(X)
    for unit in 2.0**-200, 2.0**700:
        assert np.array_equal(booster(eps=0.1).fit(X, unit * y).predict(X), unit * expected)
    assert np.array_equal(booster(eps=0.1).fit(sparse.csr_array(X), y).predict(X), expected)
    monkeypatch.setattr(grower, "_WORTH_THREADS", 0)
    assert np.array_equal(booster(eps=0.1, n_jobs=2).fit(X, y).predict(X), expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "gamma"}, "loss must be one of"),
        ({"quantile": 1}, "quantile must lie"),
        ({"tube": -1}, "tube must be"),
        ({"l2_regularization": 0}, "l2_regularization"),
        ({"attack": Attack(0.1, classes=[1])}, "no class can be the attacker"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        booster(**settings).fit(*waves(20))
