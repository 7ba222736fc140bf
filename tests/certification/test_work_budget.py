"""What the model `auto` spends on each family, counted in fits."""

from collections import Counter

import numpy as np
import pytest
from sklearn.datasets import make_circles

from riskbound import CertifiedClassifier
from riskbound.certification.selection import work
from riskbound.certification.splits import Sample
from riskbound.wrappers import unwrap


@pytest.fixture
def fits(monkeypatch):
    """The number of fits of each kind of classifier."""
    counts = Counter()
    fit = Sample.fit

    def counted(sample, estimator, start=None):
        counts[type(unwrap(estimator).core).__name__] += 1
        return fit(sample, estimator, start)

    monkeypatch.setattr(Sample, "fit", counted)
    return counts


def rings(n):
    X, y = make_circles(n, noise=0.15, factor=0.5, random_state=0)
    return X @ np.random.default_rng(0).normal(size=(2, 6)), y


def test_a_kernel_is_chosen_on_few_rows_where_it_fits_best(fits):
    X = np.random.default_rng(0).normal(size=(240, 4))
    sums = X @ np.array([[1, 1, 1, 1], [1, -1, 1, -1]]).T
    model = CertifiedClassifier("auto").fit(X, sums.prod(axis=1) > 0)
    assert model.best_params_["kernel"] == "rbf"
    assert model.certificate_.empirical < 0.2
    assert fits["SVC"] <= 6 * 5 + 1


def test_no_kernel_is_fitted_that_the_budget_cannot_pay_for(fits, monkeypatch):
    monkeypatch.setattr(work, "_BASE_BUDGET", 0)
    monkeypatch.setattr(work, "_BUDGET_PER_CELL", 1)
    model = CertifiedClassifier("auto").fit(*rings(200))
    assert fits["SVC"] == 0 < fits["RobustLinearSVC"]
    assert "max_depth" in model.best_params_


def test_noise_and_an_attack_make_a_kernel_dearer():
    plain, attacked = (work.Work(2400, 19, 45, 2, is_attacked) for is_attacked in (False, True))
    assert attacked.kernel_fits(0.2) < plain.kernel_fits(0.2) < plain.kernel_fits(0.02) / 2


def test_many_classes_get_fewer_linear_fits(fits, monkeypatch):
    monkeypatch.setattr(work, "_BASE_BUDGET", 2e8)
    rng = np.random.default_rng(0)
    counts = []
    for n_classes in (2, 8):
        y = rng.integers(n_classes, size=3400)
        X = 2 * rng.normal(size=(n_classes, 2))[y] + rng.normal(size=(3400, 2))
        fits.clear()
        CertifiedClassifier("linear").fit(X, y)
        counts.append(fits["RobustLinearSVC"])
    assert counts[1] < counts[0]
