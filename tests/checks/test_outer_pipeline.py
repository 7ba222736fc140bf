"""A step that learns from the labels must not come before a certified estimator."""

import numpy as np
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, VarianceThreshold, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from riskbound import CertifiedClassifier, CertifiedRegressor


@pytest.fixture
def noise():
    rng = np.random.default_rng(0)
    return rng.normal(size=(120, 2000)), rng.integers(2, size=120)


def classifier():
    return CertifiedClassifier(LogisticRegression())


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (SelectKBest(k=20), "SelectKBest"),
        (LinearDiscriminantAnalysis(), "LinearDiscriminantAnalysis"),
        (make_pipeline(StandardScaler(), SelectKBest(k=20)), "SelectKBest"),
        (make_column_transformer((TargetEncoder(), [0])), "TargetEncoder"),
        (RandomOverSampler(), "RandomOverSampler"),
    ],
)
def test_a_supervised_step_is_refused(step, name, noise):
    make = make_sampling_pipeline if hasattr(step, "fit_resample") else make_pipeline
    with pytest.raises(ValueError, match=f"{name} comes before CertifiedClassifier"):
        make(step, classifier()).fit(*noise)


def test_it_is_seen_through_a_search_and_before_a_regressor(noise):
    X, y = noise
    search = GridSearchCV(classifier(), {}, cv=2, error_score="raise")
    with pytest.raises(ValueError, match="SelectKBest comes before"):
        make_pipeline(SelectKBest(k=20), make_pipeline(StandardScaler(), search)).fit(X, y)
    with pytest.raises(ValueError, match="SelectKBest comes before CertifiedRegressor"):
        make_pipeline(SelectKBest(f_regression), CertifiedRegressor(Ridge())).fit(X, X[:, 0])


def test_inside_it_the_same_step_proves_nothing_of_noise(noise):
    model = CertifiedClassifier(make_pipeline(SelectKBest(k=20), LogisticRegression()))
    assert model.fit(*noise).certificate_.bound > 0.5


def test_steps_that_did_not_read_these_labels_may_come_first(cancer):
    X, y = cancer
    frozen = FrozenEstimator(SelectKBest(k=5).fit(X[:100], y[:100]))
    model = make_pipeline(frozen, VarianceThreshold(), StandardScaler(), classifier())
    assert model.fit(X[100:], y[100:])[-1].certificate_.bound < 0.15
