import numpy as np
import pytest
from scipy.stats import ksone
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from riskbound import CurveDisplay, certify, certify_curve, certify_predictions, robust_error
from riskbound.bounds import clopper_pearson
from riskbound.bounds.band import crossing_probability, simultaneous_limits
from riskbound.generators import GaussianClasses

from helpers.worlds import too_many

WORLD = GaussianClasses(3, 3)


@pytest.mark.parametrize("n", [1, 5, 200])
def test_the_band_spends_its_delta_and_no_more(n):
    limits = simultaneous_limits(n, 0.2)[:-1]
    ordered = np.sort(np.random.default_rng(0).random((40_000, n)), axis=1)
    assert np.mean((ordered > limits).any(axis=1)) == pytest.approx(
        crossing_probability(limits), abs=0.006
    )
    assert 0.18 < crossing_probability(limits) <= 0.2 + 1e-9


@pytest.mark.parametrize("n", [63, 64, 65, 700, 3000])
def test_a_straight_band_is_crossed_as_smirnov_says(n):
    gap = 1.2 / np.sqrt(n)
    limits = np.minimum(1, np.arange(n) / n + gap)
    assert crossing_probability(limits) == pytest.approx(ksone.sf(gap, n), abs=1e-9)


@pytest.mark.parametrize("model", [DecisionTreeClassifier(max_depth=3), LinearSVC()])
def test_only_a_curve_on_a_grid_is_a_union_over_its_steps(model):
    X, y = WORLD.sample(600, 1)
    curve = certify_curve(model.fit(*WORLD.sample(200, 0)), X, y, eps=0.2)
    table = curve.to_frame(np.linspace(0, 5, 400))
    counts = np.rint(600 * table["empirical"]).astype(int)
    expected = simultaneous_limits(600, 1 - 0.95)[counts]
    if isinstance(model, DecisionTreeClassifier):
        assert counts.nunique() <= 18
        union = [clopper_pearson(k, 600, confidence_level=1 - 0.05 / 18) for k in counts]
        assert np.all(union <= expected)
        expected = union
    assert table["bound"].tolist() == pytest.approx(list(expected))
    assert curve.at(1.25).empirical == robust_error(model, X, y, eps=0.25).upper


def test_the_band_of_many_rows_is_a_union_over_the_counts():
    union = clopper_pearson(700, 20_001, confidence_level=1 - 0.05 / 20_001)
    assert simultaneous_limits(20_001, 0.05)[700] == pytest.approx(union)


@pytest.mark.slow
@pytest.mark.usefixtures("real_rows")
def test_the_curve_holds_everywhere_where_separate_bounds_do_not():
    model, sizes = LinearSVC().fit(*WORLD.sample(200, 0)), np.linspace(0, 2, 40)
    truth = np.array([WORLD.risk(model.coef_, model.intercept_, eps=size) for size in sizes])
    by_count = np.array([clopper_pearson(k, 150, confidence_level=0.7) for k in range(151)])
    together, separately = [], []
    for seed in range(1, 120):
        table = certify_curve(model, *WORLD.sample(150, seed), confidence_level=0.7).to_frame(sizes)
        limits = by_count[np.rint(150 * table["empirical"]).astype(int)]
        together.append(np.any(table["bound"] < truth))
        separately.append(np.any(limits < truth))
    assert not too_many(together, 0.3)
    assert too_many(separately, 0.3)
    assert np.mean(together) > 0.1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "feature_range"), [(LinearSVC(), None), (LinearSVC(), (-5, 5)), (SVC(), None)]
)
def test_each_size_counts_what_robust_error_counts(model, feature_range, wine, axes):
    X, y = wine
    attack = {"attack_norm": 2, "feature_range": feature_range}
    curve = certify_curve(model.fit(X[::2], y[::2]), X[1::2], y[1::2], eps=0.5, **attack)
    for size in (0, 0.5, 1.25, 2):
        assert (
            curve.at(size).empirical
            == robust_error(model, X[1::2], y[1::2], eps=size / 2, **attack).upper
        )
    assert (curve.at(2).eps, curve.at(0).quantity) == (1, "error")
    CurveDisplay(curve).plot(ax=axes)
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), curve.to_frame()["bound"])


def test_predictions_from_elsewhere():
    y, answers = np.array(list("ab") * 50), np.array(list("ab") * 45 + list("aa") * 5)
    found = certify_predictions(y, answers)
    assert found.bound == pytest.approx(clopper_pearson(5, 100))
    assert found.per_class["a"].bound == pytest.approx(1 - 0.025 ** (1 / 50))
    with pytest.raises(ValueError, match="Encode y as"):
        certify_predictions(y, np.arange(100) % 2)


def test_anything_with_predict_and_rows_of_text():
    class Shouting:
        def predict(self, texts):
            return [text.isupper() for text in texts]

    assert certify(Shouting(), ["A", "b", "C", "d"], [True, False, True, True]).empirical == 0.25


def test_rows_needed_is_where_the_bound_crosses_the_target():
    y = np.arange(100) % 2
    found = certify_predictions(y, y)
    assert found.rows_needed(0.01) == np.ceil(np.log(0.05) / np.log(0.99))
    assert certify_predictions(y, np.r_[1 - y[:5], y[5:]]).rows_needed(0.05) is None
