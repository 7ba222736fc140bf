import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.svm import SVC, LinearSVC

from riskbound import RobustLinearClassifier, RobustLinearSVC, robust_error
from riskbound.verification import registry

from helpers.oracles import least_lead

NORMS = pytest.mark.parametrize("q", [1, 2, "inf"])


def assert_real_attacks(result, model, X, y, eps, q, feature_range=None):
    X, examples = np.asarray(X), np.asarray(result.examples)
    steps = (examples - X) / np.where(np.asarray(eps) > 0, eps, 1e-300)
    assert np.linalg.norm(steps, float(q), axis=1).max() <= 1 + 1e-9
    np.testing.assert_array_equal(model.predict(result.examples) != y, result.fooled)
    np.testing.assert_array_equal(examples[~result.fooled], X[~result.fooled])
    if feature_range is not None:
        assert np.all(examples >= np.minimum(X, feature_range[0]))
        assert np.all(examples <= np.maximum(X, feature_range[1]))


@pytest.mark.slow
@NORMS
@pytest.mark.parametrize("feature_range", [None, (-1, 1)])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_each_row_agrees_with_a_cone_solver(q, feature_range, n_classes):
    rng = np.random.default_rng(n_classes)
    X = rng.uniform(-1.1, 1.1, (40, 6))
    y = (X @ rng.normal(size=(6, n_classes))).argmax(axis=1)
    model = LogisticRegression(C=30).fit(X, y)
    eps = np.array([0, 1, 1, 2, 0.5, 3]) * {1: 0.3, 2: 0.25, "inf": 0.12}[q]
    attack = {"eps": eps, "feature_range": feature_range}
    result = robust_error(model, X, y, attack_norm=q, **attack)

    weights, intercepts = model.coef_, model.intercept_
    if n_classes == 2:
        weights, intercepts = np.vstack([0 * weights, weights]), np.append(0, intercepts)
    leads = [least_lead(weights, intercepts, *row, q=q, **attack) for row in zip(X, y, strict=True)]
    np.testing.assert_array_equal(result.proven, np.array(leads) > 0)
    assert result.exact
    assert result.clean_error < result.lower == result.upper < 1
    assert_real_attacks(result, model, X, y, eps, q, feature_range)

    # Moving the intercept by a hair either side of the solver's lead flips the verdict.
    for row in range(5):
        for hair in (-1e-5, 1e-5):
            model.intercept_ = intercepts[-len(model.coef_) :].copy()
            own, sign = (0, 2 * y[row] - 1) if n_classes == 2 else (y[row], 1)
            model.intercept_[own] += sign * (hair - leads[row])
            one = robust_error(model, X[[row]], y[[row]], attack_norm=q, **attack)
            assert one.upper == one.lower == (hair < 0)


@NORMS
@pytest.mark.parametrize(
    "model",
    [
        RobustLinearClassifier(eps=0.1),
        RobustLinearSVC(),
        LinearSVC(),
        LinearSVC(multi_class="crammer_singer", max_iter=100_000),
        SGDClassifier(random_state=0),
        RidgeClassifier(),
        LinearDiscriminantAnalysis(),
        OneVsRestClassifier(SVC(kernel="linear")),
        GridSearchCV(LogisticRegression(), {"C": [1, 10]}),
    ],
    ids=str,
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_linear_models_are_decided_exactly(model, q, n_classes, wine):
    X, y = wine[0], np.array(["x", "b", "m"])[wine[1] % n_classes]
    model = clone(model).fit(X, y)
    eps = {1: 1.2, 2: 0.7, "inf": 0.25}[q]
    result = robust_error(model, X, y, eps=eps, attack_norm=q)
    assert result.exact
    assert result.clean_error < result.upper < 1
    assert_real_attacks(result, model, X, y, eps, q)


@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler()],
        [StandardScaler(with_std=False), MaxAbsScaler(), "passthrough"],
        [MinMaxScaler((-3, 3)), SelectKBest(k=5)],
        [RobustScaler(), PCA(4, whiten=True)],
        [make_pipeline(SimpleImputer(), StandardScaler()), TruncatedSVD(5, random_state=0)],
        [
            make_column_transformer(
                (StandardScaler(), [12, 0, 4]), ("drop", [1]), remainder="passthrough"
            )
        ],
    ],
    ids=str,
)
def test_eps_is_in_raw_units_through_affine_steps(steps):
    X, y = load_wine(return_X_y=True)
    model = make_pipeline(*steps, RidgeClassifier()).fit(X, y)
    scores = model.decision_function(np.vstack([np.zeros(13), np.eye(13)]))
    flat = RidgeClassifier().fit(X, y)
    flat.coef_, flat.intercept_ = (scores[1:] - scores[0]).T, scores[0]
    eps = 0.7 * X.std(axis=0)
    result = robust_error(model, X, y, eps=eps, attack_norm=2)
    np.testing.assert_array_equal(
        result.proven, robust_error(flat, X, y, eps=eps, attack_norm=2).proven
    )
    assert result.exact
    assert_real_attacks(result, model, X, y, eps, 2)


def test_categories_and_gaps_stay_as_they_are():
    frame = pd.DataFrame({"kind": list("abab") * 5, "size": [-2, 2, np.nan, 0.5] * 5})
    y = np.array([0, 1, 0, 1] * 5)
    steps = make_column_transformer(
        (OneHotEncoder(), ["kind"]), (SimpleImputer(add_indicator=True), ["size"])
    )
    model = make_pipeline(steps, LogisticRegression()).fit(frame, y)
    result = robust_error(model, frame[["size", "kind"]], y, eps=100)
    np.testing.assert_array_equal(result.proven, frame["size"].isna())
    assert result.exact
    assert result.examples["kind"].equals(frame["kind"])
    assert result.examples["size"].isna().equals(frame["size"].isna())


def test_columns_are_matched_by_name():
    X, y = load_wine(return_X_y=True, as_frame=True)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    eps, shuffled = 0.3 * X.std(), X.iloc[:, ::-1].assign(note=1.0)
    expected = robust_error(model, X, y, eps=eps.to_numpy())
    result = robust_error(model, shuffled, y, eps={**eps, "note": 5})
    np.testing.assert_array_equal(result.proven, expected.proven)
    pd.testing.assert_frame_equal(result.examples[X.columns], expected.examples)
    with pytest.raises(ValueError, match="lacks the column 'ash'"):
        robust_error(model, X.drop(columns="ash"), y, eps=0.1)


@NORMS
@pytest.mark.parametrize("feature_range", [None, (0, 2)])
def test_sparse_rows_give_the_dense_answer(q, feature_range, wine):
    X, y = np.maximum(wine[0], 0), wine[1]
    model = LinearSVC().fit(X, y)
    attack = {"eps": 0.4, "attack_norm": q, "feature_range": feature_range}
    thin, full = (robust_error(model, rows, y, **attack) for rows in (sparse.csc_matrix(X), X))
    np.testing.assert_array_equal(thin.proven, full.proven)
    np.testing.assert_allclose(thin.examples.toarray(), full.examples)


def test_whole_number_rows_get_fractional_attacks():
    X, y = np.array([[0], [1]], dtype=np.uint8), [0, 1]
    result = robust_error(RobustLinearSVC(C=10).fit(X, y), X, y, eps=0.6)
    np.testing.assert_allclose(result.examples, [[0.6], [0.4]])


def test_a_tie_is_not_proven_safe():
    model = RidgeClassifier().fit([[-1], [1]], [0, 1])
    model.coef_, model.intercept_ = np.ones((1, 1)), np.zeros(1)
    result = robust_error(model, [[-0.5], [0.5]], [0, 1], eps=0.5)
    assert (result.lower, result.upper, result.exact) == (0.5, 1, False)


def test_a_class_that_the_model_never_saw_is_an_error(wine):
    X, y = wine
    result = robust_error(LinearSVC().fit(X[y < 2], y[y < 2]), X, y, eps=0.01)
    np.testing.assert_array_equal(result.proven, y < 2)


class Contrary(LogisticRegression):
    def predict(self, X):
        return 1 - super().predict(X)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (KNeighborsClassifier(), "KNeighborsClassifier"),
        (Contrary(), "Contrary"),
        (make_pipeline(Normalizer(), LinearSVC()), "Normalizer"),
        (make_pipeline(SimpleImputer(missing_values=0), LinearSVC()), "SimpleImputer"),
    ],
)
def test_what_cannot_be_verified_is_refused_by_name(model, name, cancer):
    model.fit(*cancer)
    with pytest.raises(ValueError, match=f"{name}.*These work"):
        robust_error(model, *cancer, eps=0.1)
    assert robust_error(model, *cancer, eps=0).upper == pytest.approx(1 - model.score(*cancer))


def test_a_model_is_read_once_in_a_call_and_anew_after_it_is_refitted(monkeypatch):
    readings = []
    reader = registry.READERS["sklearn.LogisticRegression"]

    def counting(core, read):
        readings.append(core)
        return reader(core, read)

    monkeypatch.setitem(registry.READERS, "sklearn.LogisticRegression", counting)
    X = np.linspace(-1, 1, 20)[:, None]
    y = X[:, 0] > 0
    model = LogisticRegression()
    assert robust_error(model.fit(X, y), X, y, eps=0.01).upper == 0
    assert robust_error(model.fit(X, ~y), X, y, eps=0.01).lower == 1
    assert len(readings) == 2
