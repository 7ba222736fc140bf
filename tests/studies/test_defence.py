"""The hold-out bounds of both sweeps, recomputed from their models and their counted rows."""

import json

import numpy as np
import pytest
from scipy.stats import beta, norm

from riskbound import DefenceDisplay, robust_error, sweep, sweep_defence


def one_fragile_feature(n, seed):
    """The first feature tells the class, by a margin of 0.1. The second errs on Φ(-1.5)."""
    rng = np.random.default_rng(seed)
    y = rng.choice([-1, 1], n)
    return np.c_[y * rng.uniform(0.1, 0.15, n), 1.5 * y + rng.normal(size=n)], y


@pytest.mark.slow
@pytest.mark.parametrize("model", ["trees", "linear"])
def test_each_bound_covers_its_models_true_error(model, axes):
    found = sweep_defence(*one_fragile_feature(400, 0), eps=[0.3], model=model, random_state=0)
    fresh = one_fragile_feature(5000, 1)
    for row in found.table.itertuples():
        errors = round(200 * row.test_error)
        expected = beta.ppf(1 - 0.05 / 4, errors + 1, 200 - errors) if errors < 200 else 1
        assert row.certificate == pytest.approx(expected)
        assert robust_error(found.estimators[row.training_eps], *fresh, eps=row.eps).upper <= (
            row.certificate
        )
    assert found.best["training_eps"].tolist() == [0, 0.3]
    assert norm.cdf(-1.2) < found.best["certificate"].iloc[1] < 0.25
    assert found.summary()[0].startswith("Against eps 0.3, train at 0.3: with 95% confidence")
    assert [answer.verdict for answer in found.answers] == ["yes", "no"]
    assert "on the clean error? No: " in repr(found)
    drawn = [line.get_ydata() for line in DefenceDisplay(found).plot(axes).ax_.lines]
    np.testing.assert_array_equal(np.ravel(drawn, order="F"), found.table["certificate"])


@pytest.mark.slow
def test_the_command_names_its_scope_and_refuses_the_papers_options(command, tmp_path):
    asked = "sweep", "wine", "--model", "trees", "--eps", "0.2sd", "--classes", "class_0,class_1"
    status, out, errors = command(*asked, "--fixed", "ash", "--json", "--out", tmp_path / "out")
    assert status == 0, errors
    headline = json.loads(out)["summary"][0]
    assert all(each in headline for each in ("class_0 or class_1", "ash", "0.2 standard dev"))
    assert "RobustBoostingClassifier" in (tmp_path / "out" / "report.html").read_text("utf-8")
    for flag, value in (("--draws", "30"), ("--local", "0.1")):
        status, _, errors = command(*asked, flag, value)
        assert (status, f"{flag} does not go with --model" in errors) == (2, True)


@pytest.mark.parametrize("balanced", [False, True])
def test_the_papers_sweep_gets_holdout_bounds_near_the_known_risk(balanced):
    X, y = one_fragile_feature(4000, 0)
    settings = {"n": 40, "n_draws": 2, "refine": False, "random_state": 0, "balanced": balanced}
    table = sweep(X[:, 1:], y, eps=[0.5], radius=10, **settings).table
    risks = norm.cdf([-1.5, -1.0])
    for column, expected in (("holdout", risks), ("clean_holdout", risks[0])):
        excess = table[f"{column}_certificate"] - expected
        assert excess.between(0, 0.035).all()
