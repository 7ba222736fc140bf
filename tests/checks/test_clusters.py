import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from riskbound import CertifiedClassifier, CertifiedRegressor


def measured_again(noise, n_cases=100, n_times=4):
    rng = np.random.default_rng(0)
    cases = np.repeat(np.arange(n_cases), n_times)
    X = rng.normal(size=(n_cases, 4))[cases] + noise * rng.normal(size=(len(cases), 4))
    return X, X[:, 0] + rng.normal(size=n_cases)[cases], cases


@pytest.mark.parametrize("noise", [1e-4, 0.01])
def test_repeated_measurements_are_refused_until_they_are_grouped(noise):
    X, y, cases = measured_again(noise)
    for model, labels in (
        (CertifiedRegressor(Ridge()), y),
        (CertifiedClassifier(LogisticRegression()), y > 0),
    ):
        with pytest.raises(ValueError, match="near twins"):
            model.fit(X, labels)
        assert model.fit(X, labels, groups=cases).certificate_.n < 100


def test_groups_that_part_the_twins_do_not_help():
    X, y, _ = measured_again(1e-4)
    with pytest.raises(ValueError, match="near twins"):
        CertifiedRegressor(Ridge()).fit(X, y, groups=np.arange(len(y)) % 150)


def test_independent_rows_on_a_line_or_of_a_few_kinds_pass():
    rng = np.random.default_rng(0)
    along = rng.random(400)
    on_a_line = np.column_stack([along, along**2, np.sqrt(along)])
    of_few_kinds, y, _ = measured_again(0.01, n_cases=5, n_times=80)
    assert CertifiedRegressor(Ridge()).fit(on_a_line, along + rng.normal(size=400)).run_
    assert CertifiedRegressor(Ridge()).fit(of_few_kinds, y + rng.normal(size=400)).run_
