from itertools import product

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from riskbound import Attack, certify_sets, certify_threshold

CENTRES = np.array([[0.0, 0.0], [2.0, 0.0], [0.0, 2.0]])


def sample(n_rows, seed=0, shares=(0.5, 0.4, 0.1)):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, size=n_rows, p=shares)
    return CENTRES[y] + rng.normal(size=(n_rows, 2)), y


def is_held(model, X, y, eps=0.0):
    """Whether each row's set holds its class at each corner of the attack's box."""
    rows = np.arange(len(y))
    corners = product([-eps, eps], repeat=2)
    return np.all([model.predict_set(X + move)[rows, y] for move in corners], axis=0)


@pytest.fixture(scope="module")
def linear():
    return LogisticRegression().fit(*sample(300, 1))


@pytest.mark.parametrize("eps", [0.0, 0.2])
def test_the_sets_miss_just_as_many_rows_as_still_prove_the_level(linear, eps):
    X, y = sample(1000)
    found = certify_sets(linear, X, y, attack=Attack(eps))
    assert np.sum(~is_held(found.model, X, y, eps)) == 84
    assert found.certificate.bound <= 0.1
    sizes = found.model.predict_set(X).sum(axis=1)
    assert found.certificate.parameters["mean_size"] == pytest.approx(sizes.mean())
    assert np.array_equal(found.model.predict(X), linear.predict(X))


def test_each_class_is_covered_only_if_that_is_asked(linear):
    X, y = sample(3000)
    new_X, new_y = sample(20_000, 2)
    overall = certify_sets(linear, X, y)
    missed = ~is_held(overall.model, new_X, new_y)
    assert overall.certificate.per_class[2].bound > missed[new_y == 2].mean() > 0.15

    each = certify_sets(linear, X, y, each_class=True)
    missed = ~is_held(each.model, new_X, new_y)
    for label, certificate in each.certificate.per_class.items():
        assert 0.02 < missed[new_y == label].mean() < certificate.bound < 0.1
    assert each.certificate.bound == 0.1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "n_classes"),
    [(RandomForestClassifier(10, max_depth=4, random_state=0), 3), (SVC(), 2)],
)
def test_no_corner_of_the_attack_beats_the_verified_sets(model, n_classes):
    X, y = sample(300)
    y %= n_classes
    model.fit(X[:100], y[:100])
    found = certify_sets(model, X[100:], y[100:], attack=Attack(0.1))
    assert 6 <= np.sum(~is_held(found.model, X[100:], y[100:], 0.1)) <= 12


def test_probabilities_are_compared_by_their_ratio_unless_they_are_attacked():
    forest = RandomForestClassifier(10, min_samples_leaf=20, random_state=0).fit(*sample(300, 1))
    X, y = sample(500)
    found = certify_sets(forest, X, y, level=0.95)
    shares = forest.predict_proba(X)
    is_near_enough = shares / shares.max(axis=1, keepdims=True) >= np.exp(-found.model.offsets)
    assert np.array_equal(found.model.predict_set(X), is_near_enough)
    assert not certify_sets(found.model, *sample(500, 2), attack=Attack(0.05)).model.by_ratio


def test_a_low_level_leaves_doubtful_rows_an_empty_set(linear):
    X, y = sample(500)
    sizes = certify_sets(linear, X, y, level=0.5).model.predict_set(X).sum(axis=1)
    assert set(sizes.tolist()) == {0, 1}


def test_sets_take_the_place_of_a_threshold(linear):
    thresholded = certify_threshold(linear, *sample(500, 3), require="recall>=0.8", positive=2)
    X, y = sample(500)
    found = certify_sets(thresholded.model, X, y)
    assert found.certificate.threshold is None
    expected = certify_sets(linear, X, y).model.predict_set(X)
    assert np.array_equal(found.model.predict_set(X), expected)


def test_the_baseline_is_the_set_of_the_commonest_classes(linear):
    X, y = sample(500)
    found = certify_sets(linear, X, y, level=0.95).certificate
    first, second, _ = np.sort(np.bincount(y))[::-1] / len(y)
    size = found.parameters["mean_size"]
    assert 1 < size < 2
    assert found.baseline == pytest.approx(1 - first - (size - 1) * second)


def test_what_sets_cannot_prove_is_refused(linear):
    X, y = sample(200)
    with pytest.raises(ValueError, match="class 2 has"):
        certify_sets(linear, X, y, each_class=True)
    with pytest.raises(ValueError, match="does not go with"):
        certify_sets(linear, *sample(2000), each_class=True, by=np.arange(2000) % 2)
    with pytest.raises(ValueError, match="never names"):
        certify_sets(linear, X, np.where(np.arange(200) < 30, 7, y))
    with pytest.raises(ValueError, match="fixes the share"):
        certify_sets(linear, X, y, require="error<=0.2")
