"""Simulations with a known true risk. At δ = 0.5, a small leak already shows."""

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from worlds import Gaussians, too_many

from riskbound import CertifiedClassifier, LobagClassifier, RobustLinearSVC
from riskbound.certification import holdout
from riskbound.certification.job import Job

COIN_FLIPS = Gaussians(20, 0)


def slacks(world, n, n_samples, model):
    """For each sample and statement, the bound less the truth."""
    found = []
    for seed in range(n_samples):
        fitted = model.set_params(random_state=seed).fit(
            *world.draw(n, np.random.default_rng(seed))
        )
        found.append([each.bound - world.risk(fitted, each) for each in fitted.certificates_[:4]])
    return np.array(found)


def scaled(estimator, grid, **settings):
    pipeline = make_pipeline(StandardScaler(), estimator)
    grid = {f"{pipeline.steps[-1][0]}__{name}": values for name, values in grid.items()}
    return CertifiedClassifier(pipeline, param_grid=grid, confidence_level=0.5, **settings)


@pytest.mark.parametrize("world", [Gaussians(5, 1.5, share=0.3), COIN_FLIPS], ids=str)
def test_the_holdout_is_valid_and_tight(world):
    model = scaled(RobustLinearSVC(eps=0.1, tol=1e-3), {"C": [0.03, 3]}, eps="0.1sd")
    found = slacks(world, 120, 50, model)
    assert not any(too_many(column < 0, 0.5) for column in found.T)
    assert np.median(found[:, 0]) < 0.03


def test_the_simulation_catches_training_on_the_holdout(monkeypatch):
    honest = Job.split
    monkeypatch.setattr(Job, "split", lambda job, n: (job.sample, honest(job, n)[1]))
    model = scaled(RobustLinearSVC(eps=0.1, tol=1e-3), {"C": [0.03, 3]}, eps="0.1sd")
    assert too_many(slacks(COIN_FLIPS, 90, 25, model)[:, 0] < 0, 0.5)


def test_the_simulation_catches_tuning_on_the_holdout(monkeypatch):
    def peek(job, search, training):
        held_out = job.sample[len(training) :]
        return max(
            search.paths()[0],
            key=lambda each: training.fit(each.estimator).score(held_out.X, held_out.y),
        )

    jobs, honest = [], Job.claim
    monkeypatch.setattr(Job, "claim", lambda job, rows: jobs.append(job) or honest(job, rows))
    monkeypatch.setattr(holdout, "choose", lambda search, rows, *_: peek(jobs[-1], search, rows))
    grid = {"alpha": [0.01, 10, 1000], "fit_intercept": [True, False], "positive": [True, False]}
    found = slacks(COIN_FLIPS, 90, 60, scaled(RidgeClassifier(), grid))
    assert too_many(found[:, 0] < 0, 0.5)


@pytest.mark.parametrize(
    ("method", "most_slack"), [("rademacher", 0.2), ("local-rademacher", 0.55), ("vc", 0.15)]
)
def test_uniform_bounds_are_valid_and_informative(method, most_slack):
    model = scaled(RobustLinearSVC(eps=0.1, tol=1e-3), {"C": [0.03, 3]}, eps="0.1sd", method=method)
    friendly, overfitted = (
        slacks(Gaussians(3, 4), 2000, 4, model),
        slacks(Gaussians(200, 0), 100, 4, model),
    )
    assert min(friendly.min(), overfitted.min()) >= 0
    assert np.median(friendly[:, 0]) < most_slack


@pytest.mark.parametrize(
    ("method", "most_slack"),
    [
        ("margin", 0.6),
        ("pac-bayes", 0.2),
        ("compression", 0.1),
        ("pick-to-learn", 0.05),
        ("pick-to-learn-cold", 0.1),
    ],
)
def test_bounds_on_training_rows_are_valid_and_informative(method, most_slack):
    model = scaled(RobustLinearSVC(eps=0.1, tol=1e-3), {"C": [0.1, 3]}, eps="0.1sd", method=method)
    friendly, overfitted = (
        slacks(Gaussians(3, 2.5), 300, 12, model),
        slacks(COIN_FLIPS, 40, 12, model),
    )
    assert not too_many(friendly[:, 0] < 0, 0.5)
    assert not too_many(overfitted[:, 0] < 0, 0.5)
    assert 0 < np.median(friendly[:, 0]) < most_slack


@pytest.mark.parametrize(
    "method", ["margin", "pac-bayes", "compression", "pick-to-learn-cold", "out-of-bag"]
)
def test_a_kernel_that_memorises_coin_flips_gets_no_credit(method):
    estimator = SVC(gamma=5.0)
    if method == "out-of-bag":
        estimator = LobagClassifier(estimator, {"C": [1, 100]}, n_estimators=10)
    model = CertifiedClassifier(
        make_pipeline(StandardScaler(), estimator), method=method, confidence_level=0.5
    )
    for seed in range(4):
        model.set_params(random_state=seed).fit(
            *Gaussians(3, 0).draw(100, np.random.default_rng(seed))
        )
        assert model.certificate_.bound > 0.5


def test_the_out_of_bag_bound_is_valid_and_informative():
    world, lobag = Gaussians(3, 2.5), LobagClassifier(n_estimators=10, param_grid={"C": [0.1, 10]})
    for seed in range(4):
        rng = np.random.default_rng(seed)
        model = CertifiedClassifier(
            make_pipeline(StandardScaler(), lobag), method="out-of-bag", random_state=seed
        )
        model.fit(*world.draw(1000, rng))
        assert 0 < model.certificate_.bound - (1 - model.score(*world.draw(20_000, rng))) < 0.15
