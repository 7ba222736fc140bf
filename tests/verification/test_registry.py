"""Whatever can be verified can be stored, and a family, a metric or a method is one entry."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import beta
from sklearn import linear_model, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC, NuSVC

import riskbound
from riskbound import certify, robust_error, sklearn_internals
from riskbound.models.constant import ConstantClassifier
from riskbound.quantities.metric import Metric
from riskbound.quantities.metrics import METRICS
from riskbound.runs.model_file import model_to_bytes
from riskbound.verification import registry
from riskbound.verification.families.votes import Constant

from helpers.storing import assert_stored_alike
from helpers.tree_models import MODELS, WITHOUT_GAPS
from helpers.wrapped_models import WRAPPERS

CORES = [
    riskbound.RobustLinearClassifier(),
    riskbound.RobustLinearSVC(),
    riskbound.LobagClassifier(param_grid={}, n_estimators=5, random_state=0),
    riskbound.LobagClassifier(LogisticRegression(), n_estimators=4, random_state=0),
    ConstantClassifier(1),
    LinearSVC(),
    LogisticRegression(),
    linear_model.LogisticRegressionCV(Cs=2, cv=2),
    linear_model.SGDClassifier(random_state=0),
    linear_model.RidgeClassifier(),
    linear_model.RidgeClassifierCV(),
    linear_model.Perceptron(),
    LinearDiscriminantAnalysis(),
    SVC(),
    SVC(kernel="linear", break_ties=True),
    NuSVC(kernel="poly"),
    OneVsRestClassifier(SVC(gamma=0.1)),
    OneVsOneClassifier(make_pipeline(StandardScaler(), LinearSVC())),
    BaggingClassifier(LogisticRegression(), 4, max_features=0.7, random_state=0),
    BaggingClassifier(SVC(), 9, max_samples=8, random_state=1),
]


def test_every_reader_is_tried():
    tried = [*CORES, *(make() for make in (MODELS | WITHOUT_GAPS).values())]
    tried += [make(LogisticRegression()) for make in WRAPPERS.values()]
    # In test_networks.py, test_wrappers.py and runs/sources/test_from_file.py.
    others = {
        "MLPClassifier",
        "OnnxClassifier",
        "LightGBMClassifier",
        "BalancedRandomForestClassifier",
    }
    names = {type(each).__name__ for each in tried} | others
    assert names == set(registry.readable_names(of_regressors=False))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:.*number of samples")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("core", CORES, ids=lambda core: type(core).__name__)
def test_every_classifier_is_stored(core, n_classes, wine, tmp_path):
    X, y = (each[wine[1] < n_classes] for each in wine)
    noisy = X[1::2, :4] + np.random.default_rng(0).normal(size=X[1::2, :4].shape)
    stored = assert_stored_alike(core.fit(X[::2, :4], y[::2]), noisy, y[1::2], 0.1)
    if n_classes == 3 and type(core) is BaggingClassifier and type(core.estimator) is SVC:
        assert min(len(each.classes_) for each in stored.core.members) == 2


@pytest.mark.parametrize(
    ("step", "form"),
    [
        (StandardScaler(), np.asarray),
        (StandardScaler(with_mean=False), sparse.csr_array),
        (preprocessing.MinMaxScaler((-2, 5)), np.asarray),
        (preprocessing.MaxAbsScaler(), sparse.csr_array),
        (preprocessing.RobustScaler(), np.asarray),
        (PCA(3, whiten=True), np.asarray),
        (TruncatedSVD(3, random_state=0), sparse.csr_array),
        (SelectKBest(k=3), pd.DataFrame),
        (SimpleImputer(add_indicator=True), np.asarray),
        (SimpleImputer(add_indicator=True), sparse.csr_array),
    ],
    ids=lambda each: type(each).__name__,
)
def test_every_step_is_stored(step, form, wine, tmp_path):
    X, y = wine[0] + 1, wine[1]
    if isinstance(step, SimpleImputer):
        X[::7, 2] = np.nan
    model = make_pipeline(step, LogisticRegression(max_iter=500)).fit(form(X[::2]), y[::2])
    stored = assert_stored_alike(model, form(X[1::2]), y[1::2], 0.3)
    found, expected = (sparse.csr_array(e.transform(form(X))) for e in (stored, model[:-1]))
    assert abs(found - expected).max() < 1e-12


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize(
    "encoder",
    [
        OneHotEncoder(handle_unknown="ignore"),
        OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=3, drop="first"),
        OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=9
        ),
        make_pipeline(
            SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
        ),
    ],
)
def test_a_table_with_categories_is_stored(encoder, wine, tmp_path):
    rng, y = np.random.default_rng(0), wine[1]
    X = pd.DataFrame(wine[0][:, :3], columns=["a", "b", "unused"])
    X["ward"] = pd.Series(rng.choice(["n", "e", "s", "w", None], len(y)), dtype=object)
    X["grade"] = y + rng.integers(3, size=len(y))
    X.loc[3::10, "ward"], X.loc[5::10, "grade"], X.loc[::9, "ward"] = "new", 77, np.nan
    step = make_column_transformer((encoder, ["grade", "ward"]), (StandardScaler(), ["b", "a"]))
    step.set_params(transformer_weights={"standardscaler": -2.0})
    model = make_pipeline(step, LogisticRegression(max_iter=500)).fit(X[::2], y[::2])
    stored = assert_stored_alike(model, X[1::2], y[1::2], [0.2, 0.2, 0.2, 0, 0])
    found, expected = (sparse.csr_array(each.transform(X)) for each in (stored, model[:-1]))
    assert abs(found - expected).max() < 1e-12


def test_a_step_that_is_code_is_verified_but_not_stored(wine, tmp_path):
    step = make_column_transformer(
        (preprocessing.FunctionTransformer(np.cos), [0]), ("passthrough", [1])
    )
    model = make_pipeline(step, LinearSVC()).fit(wine[0][:, :2], wine[1])
    assert robust_error(model, wine[0][:, :2], wine[1], eps=[0, 0.1]).exact
    with pytest.raises(ValueError, match=r"FunctionTransformer cannot be stored"):
        model_to_bytes(model)


def test_a_model_that_was_misread_is_refused(wine, monkeypatch):
    model = LogisticRegression().fit(*wine)

    def careless(core, read):
        return replace(registry.scikit_learn.linear(core, read), intercept=np.array([9.0, 0, 0]))

    monkeypatch.setitem(registry.READERS, "sklearn.LogisticRegression", careless)
    # No row of class 0 is among these, so no proof contradicts a label.
    with pytest.raises(ValueError, match="do not follow from its coefficients"):
        robust_error(model, wine[0][wine[1] > 0], wine[1][wine[1] > 0], eps=0.1)


def test_a_family_is_one_class_and_one_line(wine, tmp_path, monkeypatch):
    @dataclass(frozen=True, eq=False)
    class Commonest(Constant, kind="commonest"):
        pass

    model = DummyClassifier().fit(*wine)
    with pytest.raises(ValueError, match=r"DummyClassifier cannot be proven.*LinearSVC"):
        certify(model, *wine, eps=1)
    monkeypatch.setitem(
        registry.READERS,
        "sklearn.DummyClassifier",
        lambda core, read: Commonest(core.classes_[[core.class_prior_.argmax()]]),
    )
    assert certify(model, *wine, eps=1).empirical == np.mean(wine[1] != 1)
    assert type(assert_stored_alike(model, *wine, 1).core) is Commonest


def test_a_metric_is_one_entry(monkeypatch, cancer):
    omissions = Metric(
        "omissions", "false omission rate", "", lambda c: [(c.fn, c.tn)], lambda *_: 1
    )
    monkeypatch.setitem(METRICS, omissions.name, omissions)
    (X, y), model = cancer, LogisticRegression().fit(cancer[0][:30], cancer[1][:30])
    found = riskbound.certify_metrics(model, X[30:], y[30:], metrics="omissions")["omissions"]
    tn, fn = np.bincount(y[30:][model.predict(X[30:]) == 0])
    assert found.bound == pytest.approx(beta.isf(0.05, fn + 1, tn))
    assert "has a false omission rate of at most" in found.statement


def test_scikit_learns_private_attributes_mean_what_we_take_them_to(cancer):
    X, y = cancer
    svm = SVC().fit(X, y)
    assert sklearn_internals.fitted_gamma(svm) == pytest.approx(1 / (X.shape[1] * X.var()))
    expected = svm.decision_function(X) - svm.intercept_ + 0.7
    sklearn_internals.set_intercept(svm, 0.7)
    np.testing.assert_allclose(svm.decision_function(X), expected)
    labels = np.take(["b", "a"], y)
    for classes in (labels, np.arange(len(y)) % 3):
        given = X @ X.T, classes, 1.0 + np.arange(len(y)) % 2
        quick = sklearn_internals.PrecomputedSVC(C=0.01).fit(*given)
        plain = SVC(C=0.01, kernel="precomputed").fit(*given)
        for name in ("classes_", "support_", "n_support_", "dual_coef_", "intercept_"):
            np.testing.assert_array_equal(getattr(quick, name), getattr(plain, name))

    table = pd.DataFrame({"a": list("xyzx"), "b": list("uvuv"), "c": 1.0})
    step = make_column_transformer((OneHotEncoder(drop="first"), ["b", "a"])).fit(table)
    assert sklearn_internals.input_positions(step) == {"onehotencoder": [1, 0], "remainder": [2]}
    assert sklearn_internals.output_widths(step.transformers_[0][1]) == [1, 2]
    power = preprocessing.PowerTransformer().fit(X[:, :1])
    raw = preprocessing.PowerTransformer(standardize=False).fit_transform(X[:, :1])
    assert sklearn_internals.power_scaler(power).mean_ == pytest.approx(raw.mean())
    scoring = make_scorer(f1_score, pos_label="b")
    tuned = TunedThresholdClassifierCV(LogisticRegression(), scoring=scoring, cv=2, thresholds=3)
    assert sklearn_internals.tuned_positive(tuned.fit(X, labels)) == "b"
    assert sklearn_internals.declared_kind(type("Old", (), {"_estimator_type": "x"})()) == "x"
