import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import norm
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

from riskbound import Attack
from riskbound.certification.selection.intervals.validation import Validation
from riskbound.certification.selection.regressors import fit_intervals, training_draws
from riskbound.certification.splits import Sample
from riskbound.inputs import take
from riskbound.verification.families.linear import Linear
from riskbound.verification.worst_residuals import WorstResiduals

N_TRAINING = 600
Z = norm.ppf(0.95)


def draws(seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(-1, 1, (2000, 2)), rng.normal(size=2000)


def sample_of(X, y, groups=None):
    return Sample.shuffled(X, y, None, groups, np.random.default_rng(0))


def fitted(model, X, y, attack=0.0, n=N_TRAINING, may_adapt=True, n_jobs=1):
    """What is fitted on the first rows, and its mean half-width for 90% of the later ones."""
    threat = Attack(attack).on(X)
    training = sample_of(take(X, slice(n)), y[:n])
    found = fit_intervals(
        model, training, threat, level=0.9, may_adapt=may_adapt, seed=0, n_jobs=n_jobs
    )
    later = take(X, slice(N_TRAINING, None))
    needs = WorstResiduals(found.model, later, y[N_TRAINING:], threat).enough
    intervals = found.model.with_offset(np.quantile(needs, 0.9)).predict_interval(later)
    return found, np.diff(intervals).mean() / 2


@pytest.mark.slow
def test_a_plane_gets_a_linear_model_of_the_least_possible_width():
    X, noise = draws()
    found, half_width = fitted("auto", X, 10 * X.sum(axis=1) + noise, 0.05, may_adapt=False)
    assert found.name.startswith("RobustLinearRegressor")
    assert half_width == pytest.approx(Z + 0.05 * 20, rel=0.05)


@pytest.mark.slow
def test_a_curve_gets_trees_whatever_the_threads():
    X, noise = draws()
    y = 5 * np.sin(4 * X[:, 0]) + noise
    found, half_width = fitted("auto", X, y, may_adapt=False)
    assert found.name.startswith("RobustBoostingRegressor")
    assert not found.model.is_adaptive
    assert half_width < 1.15 * Z
    assert fitted("auto", X, y, may_adapt=False, n_jobs=2)[1] == half_width


def test_where_the_attacker_controls_all_that_tells_the_width_is_a_constants():
    X, _ = draws()
    assert fitted("auto", X, X[:, 0], 2.0, n=200)[1] == pytest.approx(0.9, rel=0.05)


def test_a_target_that_is_nearly_always_0_gets_the_constant():
    X, noise = draws()
    found, half_width = fitted("auto", X, np.where(noise > 2, noise, 0), n=200)
    assert (found.name, half_width) == ("DummyRegressor", 0)


def test_widths_follow_the_noise():
    X, noise = draws()
    y = 3 * X[:, 0] + noise * np.where(X[:, 1] > 0, 1, 0.1)
    found, half_width = fitted("trees", X, y, 0.005)
    # One width for all rows leaves a fifth of the noisy half out.
    assert half_width < 0.9 * norm.ppf(0.9)
    quiet, noisy = np.diff(found.model.with_offset(0.01).predict_interval([[0, -0.5], [0, 0.5]]))
    assert noisy > 1.5 * quiet


def test_a_linear_model_gets_a_linear_band():
    X, noise = draws()
    found, half_width = fitted("linear", X, (1.02 + X[:, 0]) * noise)
    assert isinstance(found.model.high.core.scorer, Linear)
    assert half_width == pytest.approx(1.02 * Z, rel=0.07)


def test_a_skewed_target_with_many_zeros_gets_a_band():
    X, noise = draws()
    y = np.where(noise > 0, (1.1 + X[:, 0]) * noise**2, 0)
    found, half_width = fitted("trees", X, y)
    assert found.settings["widths"] == "band"
    # Each row's own interval from 0 to its 90th percentile has this mean half-width.
    assert half_width == pytest.approx(1.1 * norm.ppf(0.9) ** 2 / 2, rel=0.1)


@pytest.mark.slow
def test_the_targets_units_do_not_matter():
    X, noise = draws()
    y = np.sin(4 * X[:, 0]) + 0.2 * noise
    expected = fitted("trees", X, y, 0.02, n=50)[1]
    for unit, origin in [(1e-15, 0), (1e100, 0), (1, 1e9)]:
        half_width = fitted("trees", X, origin + unit * y, 0.02, n=50)[1]
        assert half_width / unit == pytest.approx(expected, rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["linear", "trees"])
def test_tables_with_categories_blanks_and_wild_cells(model):
    X, noise = draws()
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": np.where(X[:, 1] > 0, "x", "y")})
    y = 3 * X[:, 0] + 5 * (X[:, 1] > 0) + noise
    table.loc[::7, "b"] = np.nan
    table.loc[3, "a"] = y[4] = 1e12
    assert fitted(model, table, y, {"a": (0, 0.05), "b": "blank"}, 200, False)[1] < 1.25 * Z


@pytest.mark.parametrize("n", [10, 30])
def test_few_sparse_rows_give_a_sensible_width(n):
    X, noise = draws()
    X[X < 0] = 0
    found, half_width = fitted("auto", sparse.csr_array(X), X[:, 0] + noise, 0.01, n=n)
    assert not found.model.is_adaptive
    assert half_width < 1.5 * Z


def test_an_estimator_that_needs_more_rows_than_a_fold_is_fitted_as_it_is():
    X, noise = draws()
    found, _ = fitted(KNeighborsRegressor(90), X, noise, n=100)
    assert found.model.estimator_.n_samples_fit_ == 100
    assert not found.model.is_adaptive


def test_folds_part_no_group_and_are_bounded_in_size():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 1))
    validation = Validation(sample_of(X, X[:, 0], rng.integers(40, size=20_000)), None, 0.9)
    groups = [set(validation.sample.units[fold]) for fold in validation.folds]
    assert len(groups) == 3
    assert sum(map(len, groups)) == len(set.union(*groups)) == 40
    assert len(validation.sample) <= 4500


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_enough_draws_are_left_to_set_the_offset(level):
    for n in 1, 30, 60, 320, 1000, 10**6:
        n_training = training_draws(n, level, 0.05)
        assert n_training == 0 or level ** (n - n_training) <= 0.05
    assert training_draws(10**6, level, 0.05) == 700_000


def test_a_users_estimator_gets_no_band_that_could_read_other_columns():
    X, noise = draws()
    found, _ = fitted(Ridge(), X, noise * np.where(X[:, 1] > 0, 1, 0.1))
    assert not found.model.is_adaptive
