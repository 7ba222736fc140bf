"""Kernel SVMs and models of several parts, against `predict` on dense grids."""

import itertools

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC, NuSVC

from riskbound import LobagClassifier, RobustLinearSVC, certify, robust_error
from riskbound.verification.families.kernel.verifier import KernelVerifier

NORMS = pytest.mark.parametrize("q", [1, 2, "inf"])


def problem(seed, d, n_classes):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (100, d))
    scores = np.sin(3 * X @ rng.normal(size=(d, n_classes))) + 0.2 * rng.normal(
        size=(100, n_classes)
    )
    y = np.append(np.arange(12) % n_classes, scores.argmax(axis=1)[12:])
    return X[:70], y[:70], X[70:], y[70:]


def fooled_on_a_grid(model, X, y, eps, q, feature_range):
    d = X.shape[1]
    steps = np.array(
        list(itertools.product(np.linspace(-1, 1, {1: 201, 2: 21, 3: 9}[d]), repeat=d))
    )
    steps /= np.maximum(1, np.linalg.norm(steps, float(q), axis=1, keepdims=True))
    points = np.clip(X[:, None] + eps * steps, *(feature_range or (None, None)))
    return (model.predict(points.reshape(-1, d)).reshape(len(X), -1) != y[:, None]).any(axis=1)


def assert_sound(model, X, y, eps, q, feature_range=None):
    result = robust_error(model, X, y, eps=eps, attack_norm=q, feature_range=feature_range)
    assert not np.any(result.proven & fooled_on_a_grid(model, X, y, eps, q, feature_range))
    np.testing.assert_array_equal(model.predict(result.examples) != y, result.fooled)
    steps = (result.examples - X) / np.where(np.asarray(eps) > 0, eps, 1e-300)
    assert np.linalg.norm(steps, float(q), axis=1).max() <= 1 + 1e-9
    return result


@pytest.mark.slow
@NORMS
@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("with_attack", [True, False], ids=["attack first", "bounds alone"])
def test_random_kernels_are_sound_and_mostly_decided(d, q, with_attack, monkeypatch):
    if not with_attack:
        # Otherwise the attack would catch most rows before a false bound could.
        monkeypatch.setattr(
            KernelVerifier, "_attack", lambda _, raw, Z, levels: (np.ones(len(Z)), 0 * raw)
        )
    undecided = []
    for seed in range(6):
        rng, (X, y, X_new, y_new) = np.random.default_rng(seed), problem(seed, d, 2)
        shape = {"gamma": rng.choice([0.5, 3, 20])}
        if seed % 2:
            shape = {"kernel": "poly", "degree": rng.integers(1, 6), "coef0": rng.choice([0, 1])}
        model = (NuSVC(nu=0.15, **shape) if seed == 4 else SVC(C=10, **shape)).fit(X, y)
        eps = rng.choice([0.05, 0.25]) * (rng.uniform(0.2, 1, d) if seed % 3 else 1)
        result = assert_sound(model, X_new, y_new, eps, q, (-1, 1) if seed < 3 else None)
        undecided.append(result.upper - result.lower)
    assert np.mean(undecided) < 0.04


@pytest.mark.slow
@pytest.mark.parametrize("q", [2, "inf"])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "model",
    [
        SVC(C=10),
        SVC(kernel="linear"),
        SVC(kernel="poly", coef0=1, break_ties=True),
        make_pipeline(StandardScaler(), PCA(2, whiten=True), SVC()),
        OneVsRestClassifier(make_pipeline(MinMaxScaler(), SVC(C=10))),
        OneVsOneClassifier(RobustLinearSVC()),
        OneVsOneClassifier(make_pipeline(StandardScaler(), SVC())),
        BaggingClassifier(SVC(), 5, random_state=0),
        BaggingClassifier(
            make_pipeline(StandardScaler(), LinearSVC()), 5, max_features=1, random_state=0
        ),
        BaggingClassifier(LogisticRegression(C=100), 5, random_state=0),
        LobagClassifier(param_grid={"C": [10]}, n_estimators=5, random_state=0),
    ],
    ids=str,
)
def test_models_of_several_parts_are_sound(model, n_classes, q):
    X, y, X_new, _ = problem(1, 2, n_classes)
    names = np.array(list("dbca"))
    model = clone(model).fit(X, names[y])
    result = assert_sound(model, X_new, model.predict(X_new), 0.12, q)
    assert 0 < result.lower <= result.upper < 0.9


def test_breast_cancer_is_decided(cancer):
    X, y = cancer
    result = robust_error(SVC(C=10, gamma=0.01).fit(X[::2], y[::2]), X[1::2], y[1::2], eps=0.1)
    assert result.clean_error < result.lower >= result.upper - 0.01


@pytest.mark.slow
@pytest.mark.parametrize(("eps", "q"), [(0.02, "inf"), (0.5, 2)])
def test_mnist_is_decided(eps, q, public_data):
    with np.load(public_data("mnist.npz")) as file:
        rows = np.flatnonzero(np.isin(file["y"], [5, 6]))[:2000]
        X, y = file["X"][rows] / 255, file["y"][rows]
    model = SVC(C=10, gamma=0.02).fit(X[:1000], y[:1000])
    result = robust_error(model, X[1000:], y[1000:], eps=eps, attack_norm=q)
    assert result.clean_error < result.lower >= result.upper - 0.01


def test_sparse_support_vectors_and_a_certificate_that_counts_the_undecided():
    X, y = load_digits(n_class=3, return_X_y=True)
    thin, full = (SVC().fit(form(X[::2]), y[::2]) for form in (sparse.csr_matrix, np.asarray))
    result = robust_error(thin, sparse.csr_matrix(X[1::4]), y[1::4], eps=3)
    assert result.lower < result.upper == certify(full, X[1::4], y[1::4], eps=3).empirical


def test_far_support_vectors_cost_no_accuracy():
    X, y, X_new, _ = problem(0, 2, 2)
    X[::3, 0] = 999_999_999
    model = SVC(gamma=3, C=10).fit(X, y)
    assert assert_sound(model, X_new, model.predict(X_new), 0.2, "inf").proven.any()


def test_rounding_in_a_float32_scaler_is_paid_for():
    X = (1e5 + np.random.default_rng(0).normal(size=(1500, 1))).astype(np.float32)
    model = make_pipeline(MinMaxScaler(), SVC()).fit(X[:100], X[:100, 0] > 1e5)
    y = model.predict(X)
    proven = robust_error(model, X, y, eps=0.25).proven
    for step in (np.float32(0.25), np.float32(-0.25), np.float64(0.25), np.float64(-0.25)):
        assert not np.any(proven & (model.predict(X + step) != y))
    assert proven.mean() > 0.3


def test_bagged_svms_that_lost_a_class_are_left_unproven():
    X, y, X_new, y_new = problem(0, 2, 2)
    y[:2] = 2
    assert_sound(BaggingClassifier(SVC(), 20, random_state=0).fit(X, y), X_new, y_new, 0.05, 2)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVC(kernel="sigmoid"), "SVC.kernel='sigmoid'"),
        (BaggingClassifier(KNeighborsClassifier(), 2), "KNeighborsClassifier"),
    ],
)
def test_other_parts_are_refused_by_name(model, message, cancer):
    with pytest.raises(ValueError, match=message):
        robust_error(model.fit(*cancer), *cancer, eps=0.1)
