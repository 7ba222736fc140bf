import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom
from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from riskbound import Attack, CertifiedRegressor, certify, certify_interval, certify_sets
from riskbound.bounds import clopper_pearson, mean_upper
from tests.helpers.noisy_line import sample, share_missed, true_plane


def residuals(X, y):
    return np.abs(y - true_plane().predict(X))


@pytest.mark.parametrize(("n_rows", "n_missed"), [(29, 0), (200, 12), (1000, 84)])
@pytest.mark.parametrize("eps", [0.0, 0.2])
def test_the_half_width_is_the_order_statistic_of_the_worst_residuals(n_rows, n_missed, eps):
    X, y = sample(n_rows)
    found = certify_interval(true_plane(), X, y, attack=Attack(eps))
    expected = np.sort(residuals(X, y))[-n_missed - 1] + 3 * eps
    assert expected < found.certificate.half_width < expected * (1 + 1e-5)
    assert found.certificate.bound == pytest.approx(clopper_pearson(n_missed, n_rows), rel=1e-3)
    assert clopper_pearson(n_missed, n_rows) <= found.certificate.bound <= 0.1
    lower, upper = found.model.predict_interval(X).T
    assert (upper - lower) / 2 == pytest.approx(found.scorecard["half_width"].bound)
    width = repr(found.certificate).partition("interval=0.9, half_width=")[2].partition(",")[0]
    assert expected <= float(width) < 1.002 * expected


@pytest.mark.slow
@pytest.mark.usefixtures("real_rows")
def test_the_bound_fails_as_often_as_delta_allows_and_no_more():
    n_samples = 60
    n_false = 0
    for seed in range(n_samples):
        found = certify_interval(
            true_plane(), *sample(60, seed), attack=Attack(0.1), confidence_level=0.6
        ).certificate
        n_false += share_missed(found.half_width, 0.1) > found.bound
    assert binom.ppf(0.001, n_samples, 0.4) <= n_false <= binom.ppf(0.999, n_samples, 0.4)


def test_the_search_finds_the_width_of_boosted_trees_that_brute_force_does():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 12, size=(700, 2)).astype(float)
    y = np.sin(X[:, 0]) * X[:, 1] + rng.normal(size=len(X))
    model = GradientBoostingRegressor(n_estimators=30, random_state=0).fit(X[:500], y[:500])
    X, y = X[500:], y[500:]
    found = certify_interval(model, X, y, attack=Attack(1.0), assume="unseen-rows")
    # Every threshold lies halfway between two whole numbers, so these moves reach every leaf.
    moved = [model.predict(X + move) for move in product([-1, 0, 1], repeat=2)]
    expected = np.sort(np.abs(np.array(moved) - y).max(axis=0))[-13]
    assert expected <= found.certificate.half_width <= expected * 1.002


def test_the_other_metrics_agree_with_their_definitions():
    X, y = sample(500)
    card = certify_interval(
        true_plane(), X, y, attack=Attack(0.1), tolerance="50%", cap=2.0
    ).scorecard
    worst = residuals(X, y) + 0.3
    within = card["within_tolerance"]
    n_beyond = int(np.sum(worst > np.abs(y) / 2))
    level = 1 - within.parameters["delta"]
    assert within.bound == pytest.approx(1 - clopper_pearson(n_beyond, 500, confidence_level=level))
    assert within.clean.empirical == np.mean(residuals(X, y) <= np.abs(y) / 2)
    level = 1 - card["mae"].parameters["delta"]
    expected = mean_upper(np.minimum(worst, 2), 2, confidence_level=level)
    assert card["mae"].bound == pytest.approx(expected)
    assert card["max_rise"].bound == card["max_fall"].bound == pytest.approx(0.3)


def test_the_statements_spend_no_more_than_delta():
    X, y = sample(600)
    found = certify_interval(
        true_plane(), X, y, attack=Attack(0.1), tolerance=1, cap=3, by=X[:, 0] > 0
    )
    statements = {id(each): each for stated in found.scorecard for each in (stated, stated.clean)}
    spent = sum(each.parameters["delta"] for each in statements.values())
    assert 0.04 < spent + found.certificate.parameters["delta"] <= 0.05 + 1e-12


def test_a_one_sided_attacker_can_raise_the_prediction_and_not_lower_it():
    X, y = sample(400)
    card = certify_interval(true_plane(), X, y, attack=Attack({0: (0, 0.5)})).scorecard
    assert card["max_rise"].bound == pytest.approx(0.5)
    assert card["max_fall"].bound == pytest.approx(0, abs=1e-9)


def test_a_slice_with_more_noise_is_proven_to_be_covered_less():
    X, y = sample(2000)
    is_noisy = X[:, 0] > 0.8
    y = np.where(is_noisy, 4 * y - 3 * true_plane().predict(X), y)
    found = certify_interval(true_plane(), X, y, by=is_noisy, require="error<=0.15 in every slice")
    half_width = found.certificate.half_width
    assert not found
    assert found.scorecard["error", True].bound > share_missed(half_width / 4) > 0.3
    assert 0.05 > found.scorecard["error", False].bound > share_missed(half_width)
    assert found.run.findings.decision.proven_gaps[0].between == (True, False)


def test_rows_of_one_group_count_as_one_draw():
    X, y = sample(200)
    jitter = np.random.default_rng(1).normal(scale=1e-7, size=(1000, 2))
    groups = np.repeat(np.arange(200), 5)
    grouped = certify_interval(true_plane(), X[groups] + jitter, y[groups], groups=groups)
    assert grouped.certificate.n == 200
    assert grouped.certificate.half_width == pytest.approx(np.sort(residuals(X, y))[-13], rel=1e-4)


def test_the_baseline_is_the_best_constant_interval():
    X, y = sample(300)
    found = certify_interval(true_plane(), X, y)
    width = 2 * found.certificate.half_width
    most_held = max(np.mean((y >= start) & (y <= start + width)) for start in y)
    assert found.certificate.baseline == pytest.approx(1 - most_held)
    n_held = 300 - found.certificate.parameters["errors"]
    ordered = np.sort(y)
    shortest = np.min(ordered[n_held - 1 :] - ordered[: 300 - n_held + 1])
    assert found.scorecard["half_width"].baseline == pytest.approx(shortest / 2)
    assert not found.certificate.vacuous


def test_a_constant_model_is_vacuous_and_meets_no_requirement():
    X, y = sample(300)
    found = certify_interval(DummyRegressor().fit(*sample(50, 1)), X, y, require="half_width<=99")
    assert found.certificate.vacuous
    assert not found


def test_any_model_gets_an_interval_without_an_attack():
    class Served:
        def predict(self, X):
            return X[:, 0] - 2 * X[:, 1]

    X, y = sample(200)
    assert certify_interval(Served(), X, y).certificate.half_width == pytest.approx(
        np.sort(residuals(X, y))[-13], rel=1e-5
    )
    with pytest.raises(ValueError, match="cannot be proven"):
        certify_interval(KNeighborsRegressor().fit(*sample(50, 1)), X, y, attack=Attack(0.1))


def test_refitting_the_callers_model_leaves_the_certified_one_alone():
    X, y = sample(100)
    model = true_plane()
    found = certify_interval(model, X, y)
    before = found.model.predict_interval(X)
    model.fit(X, -y)
    assert np.array_equal(found.model.predict_interval(X), before)


def test_a_model_without_names_gets_a_frames_columns_in_the_certified_order():
    X, y = sample(100)
    X = pd.DataFrame(X, columns=["a", "b"])
    with warnings.catch_warnings(action="ignore"):
        model = certify_interval(true_plane(), X, y).model
        assert np.array_equal(model.predict_interval(X[["b", "a"]]), model.predict_interval(X))


def test_the_label_may_stay_in_the_frame():
    X, y = sample(600)
    X = pd.DataFrame(X, columns=["a", "b"])
    model = Ridge().fit(X[:100], y[:100])
    table = X.assign(price=y.round(1))[100:]
    assert certify_interval(model, table, table.price)


def test_the_rows_that_set_a_width_cannot_set_another():
    X, y = sample(200)
    found = certify_interval(true_plane(), X, y)
    with pytest.warns(UserWarning, match="VIOLATED"):
        assert not certify_interval(found.model, X, y, level=0.8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"level": 90}, "strictly between 0 and 1"),
        ({"level": None}, "share of new rows"),
        ({"level": 0.999}, "takes at least 2,996 counted rows"),
        ({"tolerance": -1}, "an error above 0"),
        ({"cap": 0}, "an error above 0"),
        ({"require": "mae<=1"}, "No sample bounds a mean error"),
        ({"require": "within_tolerance>=0.5"}, "needs a tolerance"),
        ({"require": "max_rise<=1"}, "needs an attack"),
        ({"require": "half_width<=10%"}, "not in percent"),
        ({"require": "half_width<=9 in every slice"}, "would prove nothing of a slice"),
        ({"require": "mae<=0.49", "cap": 0.5}, "met by the cap"),
        ({"require": "error<=0.2"}, "To limit how far the model is off"),
        ({"require": "recall>=0.5"}, "is for classes"),
    ],
)
def test_what_cannot_be_proven_is_refused_with_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        certify_interval(true_plane(), *sample(100), **arguments)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda y: np.where(np.arange(100) == 7, np.inf, y), "infinity at row 7"),
        (lambda y: np.where(np.arange(100) == 7, np.nan, y), "missing"),
        (lambda y: np.ones(100), "constant|same value|one value"),
        (lambda y: y.astype(str), "needs numbers"),
    ],
)
def test_bad_targets_are_refused(spoil, message):
    X, y = sample(100)
    with pytest.raises(ValueError, match=message):
        certify_interval(true_plane(), X, spoil(y))


def test_a_models_own_predictions_are_not_taken_for_labels():
    X, _ = sample(100)
    with pytest.raises(ValueError, match="copy of the other"):
        certify_interval(true_plane(), X, true_plane().predict(X).round(5))


def test_a_model_of_the_other_task_is_refused():
    X, y = sample(100)
    classes = (y > 0).astype(int)
    with pytest.raises(ValueError, match="certify_sets"):
        certify_interval(LogisticRegression().fit(X, classes), X, y)
    for function in (certify, certify_sets):
        with pytest.raises(ValueError, match="certify_interval"):
            function(true_plane(), X, classes)
    with pytest.raises(ValueError, match="no regressor"):
        CertifiedRegressor(LogisticRegression()).fit(X, y)


def test_a_certified_regressor_counts_no_training_row_and_covers_new_ones():
    X, y = sample(600)
    model = CertifiedRegressor("linear", eps=0.1).fit(X, y)
    assert not set(model.training_rows_) & set(model.counted_rows_)
    assert model.certificate_.n == len(model.counted_rows_)
    X, y = sample(5000, 1)
    is_held = np.ones(len(y), dtype=bool)
    for move in product([-0.1, 0.1], repeat=2):
        lower, upper = model.predict_interval(X + move).T
        is_held &= (lower <= y) & (y <= upper)
    assert 0.9 <= is_held.mean() <= 0.97


def test_a_required_half_width_holds_for_every_row():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    model = CertifiedRegressor(Ridge(0.1), require="half_width<=130").fit(X, y)
    assert model.run_.passed
    assert np.diff(model.predict_interval(X)) / 2 == pytest.approx(model.certificate_.half_width)
    with pytest.warns(UserWarning, match="Not met: half-width of at most 50"):
        assert not model.set_params(require="half_width<=50").fit(X, y).run_.passed


def test_with_times_it_trains_on_the_earlier_rows():
    X, y = sample(300)
    days = pd.date_range("2025-01-01", periods=300)
    model = CertifiedRegressor(Ridge()).fit(X, y, time=days)
    assert model.training_rows_.max() < model.counted_rows_.min()
    assert "provided that nothing drifts" in model.certificate_.statement


def test_misses_that_rise_with_time_void_the_interval():
    X, y = sample(1000)
    y[900:] += 3
    with pytest.warns(UserWarning, match="VIOLATED"):
        found = certify_interval(true_plane(), X, y, time=np.arange(1000))
    assert not found
    assert found.certificate.bound == 1
    assert found.scorecard["half_width"].bound == np.inf


@parametrize_with_checks([CertifiedRegressor(Ridge(), level=0.2, confidence_level=0.5)])
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)
