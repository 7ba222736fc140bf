"""Robust boosting, against brute force and scikit-learn's booster, and the model `trees`."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

from riskbound import CertifiedClassifier, RobustBoostingClassifier, load_run, robust_error
from riskbound.boosting import grower


def booster(**settings):
    return RobustBoostingClassifier(**{"n_estimators": 30, "random_state": 0} | settings)


@pytest.mark.slow
@parametrize_with_checks([booster(n_estimators=12), booster(n_estimators=12, eps=0.05)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(6))
def test_a_stump_is_the_best_by_brute_force(seed):
    rng, eps = np.random.default_rng(seed), np.array([0.0, 0.7, 1.2])
    X = rng.integers(9, size=(80, 3)).astype(float)
    y = X @ rng.normal(size=3) + rng.normal(size=80)
    # With even classes, every row's hessian is their variance.
    y = y > np.median(y)
    gradients, best = y.mean() - y, (0, 0)
    for j, cut, right_is_higher in itertools.product(range(3), np.arange(-2, 10, 0.05), (0, 1)):
        left = X[:, j] + np.where(y == right_is_higher, -eps[j], eps[j]) <= cut + 0.01
        sums = np.array([gradients[side].sum() for side in (left, ~left)])
        leaves = -sums / (np.array([left.sum(), (~left).sum()]) * y.var() + 1)
        if (leaves[1] > leaves[0]) == right_is_higher:
            best = max(best, (-sums @ leaves, np.ptp(leaves)))
    model = booster(eps=eps, n_estimators=1, max_depth=1, learning_rate=1, max_features=1.0)
    assert np.ptp(model.fit(X, y).decision_function(X)) == pytest.approx(best[1], rel=1e-4)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_training_loss_is_at_least_that_of_any_attack(n_classes, wine):
    X, y = (each[wine[1] < n_classes] for each in (wine[0][:, :3], wine[1]))
    model = booster(eps=0.3).fit(X, y)
    moves = itertools.product(np.linspace(-0.3, 0.3, 5), repeat=3)
    chances = np.min([model.predict_proba(X + move)[np.arange(len(y)), y] for move in moves], 0)
    assert -np.log(chances).mean() <= model.train_loss_[-1] < model.train_loss_[0]
    plain = booster().fit(X, y)
    assert plain.train_loss_[-1] == pytest.approx(log_loss(y, plain.predict_proba(X)))


def test_it_is_as_accurate_as_scikit_learns_and_far_more_robust():
    X, y = load_digits(return_X_y=True)
    old, new = (X[::2], y[::2] % 2), (X[1::2], y[1::2] % 2)
    peer = HistGradientBoostingClassifier().fit(*old)
    plain, robust = (booster(eps=eps, n_estimators=150).fit(*old) for eps in (0, 2))
    assert plain.score(*new) > peer.score(*new) - 0.01
    assert robust_error(robust, *new, eps=2).upper < robust_error(peer, *new, eps=2).lower / 2


@pytest.mark.parametrize("n_classes", [2, 3])
def test_threads_and_sparse_rows_change_nothing(n_classes, wine, monkeypatch):
    monkeypatch.setattr(grower, "_WORTH_THREADS", 0)
    X, y = (each[wine[1] < n_classes] for each in (wine[0].clip(0), wine[1]))
    expected = booster(eps=0.1).fit(X, y).decision_function(X)
    for n_jobs, rows in ((2, X), (3, X), (None, sparse.csr_array(X))):
        found = booster(eps=0.1, n_jobs=n_jobs).fit(rows, y).decision_function(rows)
        np.testing.assert_array_equal(found, expected)


def test_a_weight_repeats_a_row(cancer):
    X, y = cancer
    counts = np.random.default_rng(0).integers(3, size=len(y))
    weighted = booster(eps=0.1).fit(X, y, sample_weight=counts)
    repeated = booster(eps=0.1).fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(weighted.decision_function(X), repeated.decision_function(X))


def test_a_sample_of_the_slopes_has_the_asked_size_and_their_sums():
    rng = np.random.default_rng(0)
    gradients = rng.normal(size=5000) * rng.exponential(size=5000) ** 2
    slopes = grower.Slopes(np.arange(5000), gradients, np.abs(gradients) / 2)
    samples = [slopes.sampled(500, rng) for _ in range(300)]
    assert np.mean([len(each.rows) for each in samples]) == pytest.approx(500, rel=0.05)
    assert all(np.abs(gradients).argmax() in each.rows for each in samples)
    for sign in (-1, 1):
        sums = [each.hessians[sign * each.gradients > 0].sum() for each in samples]
        assert np.mean(sums) == pytest.approx(slopes.hessians[sign * gradients > 0].sum(), rel=0.01)


def test_trees_on_a_tenth_of_the_rows_lose_little():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 4))
    y = X[:, 0] * X[:, 1] + X[:, 2] > 0
    models = (booster(max_samples=size, max_features=1.0, n_estimators=60) for size in (None, 800))
    whole, sampled = (model.fit(X[:8000], y[:8000]).score(X[8000:], y[8000:]) for model in models)
    assert whole > 0.93
    assert whole != sampled > whole - 0.015


def test_no_cut_is_spent_where_every_row_can_cross_it():
    X = np.random.default_rng(0).random((400, 3))
    bins = booster(eps=0.3, max_bins=6).prepared(X, X[:, 0] > 0.5, None).bins
    cuts = bins.cuts[np.isfinite(bins.cuts)]
    assert len(cuts) == 3 * 5
    assert np.all((cuts > 0.3) & (cuts < 0.7))


@pytest.mark.parametrize("depth", [3, 30])
def test_the_training_loss_is_that_of_the_worst_leaves_by_plain_recursion(depth, cancer):
    X, y = cancer[0][:150, :6], cancer[1][:150]
    model = booster(eps=0.3, n_estimators=5, max_depth=depth, max_samples=100).fit(X, y)
    nodes, values = model.trees_.nodes, model.trees_.values[:, 0]

    def reached(node, row):
        if nodes.feature[node] < 0:
            return [values[nodes.left[node]]]
        offset = row[nodes.feature[node]] - nodes.threshold[node]
        sides = [nodes.left[node]] * bool(offset <= 0.3) + [nodes.right[node]] * bool(offset > -0.3)
        return [value for side in sides for value in reached(side, row)]

    scores = model.trees_.base[1] + np.array(
        [
            sum((min if label else max)(reached(root, row)) for root in nodes.roots)
            for row, label in zip(X, y, strict=True)
        ]
    )
    assert model.train_loss_[-1] == pytest.approx(log_loss(y, expit(scores)))


def table(n, seed):
    """The label is whether exactly one holds: an odd ward, a gap in `dose`."""
    rng = np.random.default_rng(seed)
    wards, is_gap = rng.integers(8, size=n), rng.random(n) < 0.3
    dose = np.where(is_gap, np.nan, rng.normal(size=n))
    X = pd.DataFrame({"ward": np.array(list("abcdefgh"))[wards], "dose": dose})
    return X.assign(noise=rng.normal(size=n)), np.where((wards % 2 == 1) ^ is_gap, "yes", "no")


def test_categories_and_gaps_are_beyond_the_attacker():
    model, (X, y) = booster(eps=9, max_features=1.0).fit(*table(300, 0)), table(200, 1)
    assert robust_error(model, X, y, eps=9).upper == 0
    np.testing.assert_array_equal(
        model.predict_proba(X.assign(ward="unheard of")), model.predict_proba(X.assign(ward=None))
    )


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"max_depth": 31}, "at most 30"),
        ({"max_features": 5}, "share of at most 1"),
        ({"n_estimators": 0}, "n_estimators"),
        ({"learning_rate": -1}, "learning_rate"),
        ({"max_samples": 0.5}, "max_samples"),
        ({"max_bins": 1}, "max_bins"),
        ({"l2_regularization": 0}, "l2_regularization"),
        ({"min_child_weight": -1}, "min_child_weight"),
        ({"eps": [0.1, 0.2]}, "eps"),
    ],
)
def test_bad_settings_are_named(settings, words, wine):
    with pytest.raises(ValueError, match=words):
        booster(**settings).fit(*wine)


@pytest.mark.slow
def test_the_named_model_is_stored_and_verified(command, tmp_path):
    X, y = table(240, 0)
    X.assign(label=y).to_csv(file := tmp_path / "wards.csv", index=False)
    options = "--model", "trees", "--eps", "0.2sd", "--json"
    status, out, errors = command("certify", file, *options, "--out", tmp_path / "run")
    assert status == 0, errors
    assert json.loads(out)["bound"] < 0.1
    assert command("verify", tmp_path / "run", file)[0] == 0
    run, (X, y) = load_run(tmp_path / "run"), table(20_000, 1)
    assert np.mean((run.predict(X) != y) | ~run.stable(X)) <= run.certificate.bound


@pytest.mark.filterwarnings("ignore:.*duplicates")
def test_no_counted_label_shapes_the_named_model(cancer):
    X, y = cancer[0][:200, :5], cancer[1][:200].copy()
    first = CertifiedClassifier("trees", eps="0.1sd", random_state=0).fit(X, y)
    y[first.counted_rows_] ^= 1
    second = CertifiedClassifier("trees", eps="0.1sd", random_state=0, n_jobs=1).fit(X, y)
    np.testing.assert_array_equal(first.decision_function(X), second.decision_function(X))
    assert first.certificate_.bound < 0.5 < second.certificate_.bound


def test_in_a_ball_the_named_model_may_train_against_less_than_its_box():
    rng, y = np.random.default_rng(0), np.arange(90) % 2
    X = y[:, None] + 0.05 * rng.normal(size=(90, 9))
    # The box hides the class in every column, but the attacker can afford that in only one.
    model = CertifiedClassifier("trees", eps=0.6, attack_norm=1, assume="no-leak").fit(X, y)
    assert model.best_params_["training_attack"] < 1
    assert model.certificate_.empirical < 0.1
