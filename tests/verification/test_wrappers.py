"""Calibration, thresholds, votes, samplers and monotone steps, against a grid of attacks."""

import numpy as np
import pytest
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from scipy import sparse
from sklearn import preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

from riskbound import Attack, certify, certify_threshold, robust_error
from riskbound.runs.model_file import model_from_bytes, model_to_bytes

from helpers.tree_models import lgb, xgb
from helpers.wrapped_models import WRAPPERS

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
EPS = 0.2113
CORES = {
    "linear": lambda: make_pipeline(preprocessing.StandardScaler(), LogisticRegression()),
    "forest": lambda: RandomForestClassifier(4, max_depth=3, random_state=0),
    "lightgbm": lgb,
    "network": lambda: MLPClassifier((6,), max_iter=40, learning_rate_init=0.05, random_state=0),
}


def rows(n_classes):
    rng = np.random.default_rng(n_classes)
    X = rng.uniform(0.5, 4, (250, 2))
    score = X[:, 0] - X[:, 1] + 0.5 * np.sin(2 * X[:, 1]) + rng.normal(0, 0.4, len(X))
    y = np.array(list("abc"))[np.digitize(score, [-0.6, 0.6][: n_classes - 1])]
    return X[:200], y[:200], X[200:], y[200:]


def assert_sound_and_tight(model, X, y, tmp_path, norm="inf", most_undecided=0.06):
    steps = np.stack(np.meshgrid(*[np.linspace(-1, 1, 17)] * 2), axis=-1).reshape(-1, 2)
    steps = EPS * steps[np.linalg.norm(steps, float(norm), axis=1) <= 1]
    answers = model.predict((X[:, None] + steps).reshape(-1, 2)).reshape(len(X), -1)
    falls = (answers != y[:, None]).any(axis=1)
    found = robust_error(model, X, y, eps=EPS, attack_norm=norm)
    assert falls.mean() > found.clean_error
    assert not np.any(found.proven & falls)
    assert np.mean(~found.proven & ~falls & ~found.fooled) <= most_undecided
    np.testing.assert_array_equal(model.predict(found.examples) != y, found.fooled)
    assert np.linalg.norm(found.examples - X, float(norm), axis=1).max() <= EPS + 1e-9

    stored = model_from_bytes(model_to_bytes(model))
    np.testing.assert_array_equal(stored.predict(X), model.predict(X))
    assert certify(stored, X, y, eps=EPS, attack_norm=norm).empirical == found.upper


@pytest.mark.slow
@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapper_of_two_classes(wrapper, core, tmp_path):
    X_fit, y_fit, X, y = rows(2)
    assert_sound_and_tight(WRAPPERS[wrapper](CORES[core]()).fit(X_fit, y_fit), X, y, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(("core", "norm"), [("linear", 2), ("linear", 1), ("forest", "inf")])
@pytest.mark.parametrize("wrapper", [*WRAPPERS][:5])
def test_a_wrapper_of_three_classes(wrapper, core, norm, tmp_path):
    X_fit, y_fit, X, y = rows(3)
    model = WRAPPERS[wrapper](CORES[core]()).fit(X_fit, y_fit)
    assert_sound_and_tight(model, X, y, tmp_path, norm, most_undecided=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(LinearSVC(), cv=2),
        CalibratedClassifierCV(SVC(), cv=2),
        CalibratedClassifierCV(xgb(), cv=2),
        FixedThresholdClassifier(AdaBoostClassifier(n_estimators=8), threshold=0.45),
        FixedThresholdClassifier(LinearSVC(), threshold=-0.4),
        # A forest of four pure trees has many rows just at this threshold.
        FixedThresholdClassifier(RandomForestClassifier(4, random_state=0), threshold=0.75),
        make_sampling_pipeline(SMOTE(random_state=0), preprocessing.MinMaxScaler(), LinearSVC()),
        BalancedRandomForestClassifier(5, max_depth=3, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_further_models(model, tmp_path):
    X_fit, y_fit, X, y = rows(2)
    model.fit(X_fit, 1 * (y_fit == "b"))
    assert_sound_and_tight(model, X, 1 * (y == "b"), tmp_path, most_undecided=0.2)


def test_a_calibrated_model_takes_a_threshold():
    X_fit, y_fit, X, y = rows(2)
    model = CalibratedClassifierCV(LogisticRegression(), cv=2).fit(X_fit, y_fit)
    found = certify_threshold(model, X, y, require="recall>=0.7", positive="b", attack=Attack(EPS))
    corners = EPS * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    kept = np.all([found.model.predict(X[y == "b"] + each) == "b" for each in corners], axis=0)
    assert found.met
    assert kept.mean() - 0.1 <= found.scorecard["recall"].empirical <= kept.mean() + 1e-12


STEPS = {
    "log": lambda: preprocessing.FunctionTransformer(np.log),
    "log1p": lambda: preprocessing.FunctionTransformer(np.log1p),
    "sqrt": lambda: preprocessing.FunctionTransformer(np.sqrt),
    "yeo-johnson": preprocessing.PowerTransformer,
    "box-cox": lambda: preprocessing.PowerTransformer("box-cox", standardize=False),
    "quantile": lambda: preprocessing.QuantileTransformer(n_quantiles=30),
    "normal": lambda: preprocessing.QuantileTransformer(
        n_quantiles=30, output_distribution="normal"
    ),
    "clipped": lambda: preprocessing.MinMaxScaler(clip=True),
    "bins": lambda: preprocessing.KBinsDiscretizer(8, encode="ordinal", strategy="uniform"),
}


@pytest.mark.slow
@pytest.mark.parametrize(("core", "norm"), [("linear", "inf"), ("forest", "inf"), ("linear", 2)])
@pytest.mark.parametrize("step", STEPS)
def test_a_monotone_step(step, core, norm, tmp_path):
    X_fit, y_fit, X, y = rows(3)
    model = make_pipeline(STEPS[step](), CORES[core]()).fit(X_fit, y_fit)
    assert_sound_and_tight(model, X, y, tmp_path, norm, 0.02 if norm == "inf" else 0.2)


def test_what_cannot_be_bounded_is_refused():
    X_fit, y_fit, X, y = rows(3)
    logs = make_pipeline(STEPS["log"](), LogisticRegression()).fit(X_fit, y_fit)
    with pytest.raises(ValueError, match="log"):
        certify(logs, X, y, eps=1)
    assert certify(logs, X, y, eps=1, feature_range=(0.4, 5)).bound < 1
    waves = make_pipeline(preprocessing.FunctionTransformer(np.sin), LogisticRegression())
    for model in (waves, CalibratedClassifierCV(SVC(), cv=2)):
        with pytest.raises(ValueError, match="find_attacks"):
            certify(model.fit(X_fit, y_fit), X, y, eps=0.1)
    model = make_pipeline(STEPS["quantile"](), LogisticRegression())
    with pytest.raises(ValueError, match="sparse"):
        certify(model.fit(sparse.csr_array(X_fit), y_fit), sparse.csr_array(X), y, eps=0.1)
