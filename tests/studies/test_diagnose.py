import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import sparse, stats

from riskbound import (
    Attack,
    BiasVariance,
    DiagnosisDisplay,
    RobustBoostingClassifier,
    RobustBoostingRegressor,
    diagnose,
)
from riskbound.generators import P2, GaussianClasses, Waveform
from riskbound.resampling.decomposition import worst_squared
from riskbound.resampling.error_bars import estimates
from riskbound.studies.diagnosis.answers import clean_answers, worst_case
from riskbound.studies.diagnosis.comparison import PAIRED_T, compared, mcnemar
from riskbound.studies.diagnosis.learners import BoostedTrees, LinearModels
from riskbound.studies.diagnosis.rows import Part
from riskbound.verification.families.trees import verifier

ONE_SVM = {"C": [10], "gamma": [1]}
SMALL_TREES = {"max_depth": [1, 3], "n_estimators": [2, 8]}


def plane(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    return X, X @ [2, -1] + rng.normal(size=n)


def part_of(X, y):
    return Part(X, y, *[np.arange(len(y))] * 3)


def error_of(found):
    return found.held_out.loc["error"]


@pytest.mark.slow
def test_the_best_of_the_grid_is_optimistic_and_the_held_out_error_is_not():
    # The two classes have one distribution, so every model's risk is a half.
    source = GaussianClasses(distance=0)
    grid = {"C": [1, 100], "gamma": [0.1, 1, 10, 100]}
    runs = [
        diagnose(*source.sample(130, seed), param_grid=grid, train_size=30, n_rounds=5)
        for seed in range(15)
    ]
    assert np.mean([found.table["error"].min() for found in runs]) < 0.46
    errors = pd.DataFrame([error_of(found) for found in runs])
    assert errors["value"].mean() == pytest.approx(0.5, abs=0.025)
    assert ((errors["low"] < 0.5) & (errors["high"] > 0.5)).sum() >= 13
    assert sum(found.beats_baseline for found in runs) <= 2


@pytest.mark.parametrize("group_size", [1, 5])
def test_the_intervals_cover_at_about_their_rate(group_size):
    # Each of 5 models errs on a row with a chance of 0.1 or 0.8, which the rows of a group share.
    chances, shares = np.array([0.1, 0.8]), [0.8, 0.2]
    truth = {"error": chances @ shares, "bias": stats.binom.sf(2, 5, chances) @ shares}
    rng, groups = np.random.default_rng(0), np.arange(100).repeat(group_size)
    covered = []
    for _ in range(100):
        is_wrong = rng.random((5, len(groups))) < rng.choice(chances, 100, p=shares)[groups]
        answers = clean_answers(1 * is_wrong, np.zeros_like(groups), 2)
        found = estimates(answers.terms, 5, groups, "0-1")
        covered.append([found["low"][t] <= value <= found["high"][t] for t, value in truth.items()])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.05)
    assert found["high"]["error"] - found["low"]["error"] < 0.2


def test_no_error_among_few_rows_still_leaves_an_interval():
    found = diagnose(*GaussianClasses(distance=20).sample(60, 0), param_grid=ONE_SVM, n_rounds=3)
    assert error_of(found)["value"] == 0
    # The exact upper limit for 0 errors in 30 rows.
    assert error_of(found)["high"] == pytest.approx(1 - 0.025 ** (1 / 30), abs=0.03)


def test_the_held_out_rows_have_no_say_in_the_choice():
    X, y = Waveform().sample(120, 0)
    held_out = np.random.default_rng(5).permutation(120)[60:]
    X_other, y_other = X.copy(), y.copy()
    X_other[held_out] *= 3
    y_other[held_out] = y[held_out][::-1]
    first, second = (
        diagnose(*rows, param_grid={"C": [1]}, n_rounds=3, random_state=np.random.default_rng(5))
        for rows in [(X, y), (X_other, y_other)]
    )
    pd.testing.assert_frame_equal(first.table, second.table)
    assert error_of(second)["value"] > error_of(first)["value"] + 0.2


def test_copies_and_groups_do_not_flatter_the_error():
    X, y = GaussianClasses(6, distance=0).sample(120, 0)
    groups = np.arange(120).repeat(4)
    X, y = X[groups], y[groups]
    near = X + np.random.default_rng(1).normal(0, 0.01, X.shape)
    settings = {"param_grid": ONE_SVM, "n_rounds": 5}
    assert (
        error_of(diagnose(X, y, assume=["distinct-rows", "independent-rows"], **settings))["high"]
        < 0.25
    )
    once = diagnose(X, y, **settings)
    assert (once.n_test, "copies" in once.notes[0]) == (60, True)
    with pytest.raises(ValueError, match="groups="):
        diagnose(near, y, **settings)
    grouped = diagnose(near, y, groups=groups, **settings)
    assert grouped.paired_test == PAIRED_T
    for found in (once, grouped):
        assert error_of(found)["low"] < 0.5 < error_of(found)["high"]
        assert found.table["error"].min() > 0.25


def test_planted_labels_are_found_at_their_positions_despite_copies(axes):
    X, y = GaussianClasses(3, 8).sample(240, 0)
    y[[3, 50, 111, 200]] ^= 1
    rows = np.r_[0:3, 0:240]
    found = diagnose(X[rows], y[rows], param_grid={"C": [0.001, 0.3, 1]}, n_rounds=15)
    assert found.always_biased.tolist() == [6, 53, 114, 203]
    assert "not measurably" in found.verdict()
    assert DiagnosisDisplay(found).plot().ax_.shape == (2, 2)


@pytest.mark.parametrize(
    ("settings", "cause", "advice"),
    [
        ({"param_grid": {"C": [1], "gamma": [0.3]}}, "bias", "same mistakes"),
        ({"param_grid": {"C": [1000], "gamma": [40]}}, "variance", "more training rows are"),
        ({"param_grid": {"C": [1000], "gamma": [40]}, "n_rounds": 3}, None, "cannot tell"),
        ({"param_grid": {"C": [1000], "gamma": [1e6]}}, ..., "commonest class"),
    ],
)
def test_the_advice_follows_the_held_out_rows(settings, cause, advice):
    found = diagnose(*P2().sample(1500, 0), train_size=150, **{"n_rounds": 21} | settings)
    assert cause in (found.main_cause, ...)
    assert advice in found.advice()


def test_the_paired_tests_against_a_binomial_sum_and_scipy():
    first = np.r_[np.ones(9), np.zeros(1), np.ones(50)] > 0
    second = np.r_[np.zeros(9), np.ones(51)] > 0
    assert mcnemar(first, second) == pytest.approx(2 * 11 / 1024)
    a, b = np.random.default_rng(0).random((2, 10, 3))
    losses = {"Lobag": a.ravel(), "other": b.ravel()}
    table = compared(losses, {"Lobag": {}, "other": {}}, np.arange(10).repeat(3), PAIRED_T)
    expected = stats.ttest_rel(a.mean(axis=1), b.mean(axis=1)).pvalue
    assert table["p_value"].tolist() == pytest.approx([1, expected])


def test_the_attacked_squares_against_every_choice_of_ends():
    rng = np.random.default_rng(0)
    centres, y = rng.normal(size=(4, 30)), rng.normal(size=30)
    ends = np.stack([centres - rng.random((4, 30)), centres + rng.random((4, 30))])
    tested = np.ones((4, 30), dtype=bool)
    pushed = np.array([ends[sides, range(4)] for sides in product([0, 1], repeat=4)])
    terms = worst_squared(*ends, tested, y)
    np.testing.assert_allclose(terms["error"], ((pushed - y) ** 2).mean(axis=1).max(axis=0))
    np.testing.assert_allclose(terms["bias"], ((pushed.mean(axis=1) - y) ** 2).max(axis=0))
    np.testing.assert_allclose(terms["error"], terms["bias"] + terms["variance"])
    usual = BiasVariance.from_predictions(centres, y, loss="squared").per_row
    for name, values in worst_squared(centres, centres, tested, y).items():
        np.testing.assert_allclose(values, usual[name], atol=1e-12)


def extremes_by_brute_force(member, X, eps):
    """Try a point on either side of every threshold within each row's box."""
    _, features, thresholds = member.core.scorer.cuts
    extremes = []
    for row in X:
        values = []
        for j, x in enumerate(row):
            cuts = thresholds[(features == j) & (np.abs(thresholds - x) <= eps)]
            values.append(np.r_[x - eps, x + eps, cuts])
        predictions = member.predict(np.array(list(product(*values))))
        extremes.append((predictions.min(), predictions.max()))
    return np.transpose(extremes)


@pytest.mark.parametrize("budget", [None, 1])
def test_a_regressors_worst_case_against_brute_force(budget, monkeypatch):
    if budget:
        monkeypatch.setattr(verifier, "PLAIN_BUDGET", budget)
    training, rows = part_of(*plane(150)), part_of(*plane(30, 1))
    grid = {"max_depth": [3], "n_estimators": [25]}
    (member,) = BoostedTrees(training, None, grid, Attack(0.0).on(rows.X)).fit(np.arange(150), 0)
    threat = Attack(0.4).on(rows.X)
    case = worst_case(member, rows, np.ones(30, dtype=bool), threat, None, is_thorough=True)
    low, high = extremes_by_brute_force(member, rows.X, 0.4)
    in_order = np.array(
        [case.proven[0], low, case.reached[0], case.reached[1], high, case.proven[1]]
    )
    assert np.all(np.diff(in_order, axis=0) > -1e-9)
    assert (np.abs(case.proven - case.reached).max() > 0.01) == bool(budget)


def test_undecided_rows_count_at_their_worst_and_are_named(monkeypatch):
    settings = {"eps": 0.2, "param_grid": {"max_depth": [4], "n_estimators": [30]}, "n_rounds": 2}
    decided = diagnose(*plane(200), **settings)
    monkeypatch.setattr(verifier, "PLAIN_BUDGET", 1)
    hurried = diagnose(*plane(200), **settings)
    error = error_of(hurried)["value"]
    assert error - hurried.undecided < error_of(decided)["value"] < error
    assert ["undecided" in repr(found) for found in (decided, hurried)] == [False, True]


def test_attacked_linear_models_against_closed_forms():
    settings = {"model": "linear", "param_grid": {"C": [1]}, "eps": 0.2, "n_rounds": 3}
    source = GaussianClasses(distance=3)
    classes = diagnose(*source.sample(2400, 0), train_size=400, **settings)
    assert error_of(classes)["value"] == pytest.approx(source.risk([1, 1], eps=0.2), abs=0.02)
    assert classes.without_attack["value"]["error"] == pytest.approx(source.bayes_error, abs=0.02)
    assert classes.comparison.empty

    rows = part_of(*plane(40))
    threat = Attack(0.2).on(rows.X)
    (member,) = LinearModels(rows, None, {"C": [1]}, threat, True).fit(np.arange(40), 0)
    reach = 0.2 * np.abs(member.predict(np.eye(2)) - member.predict(np.zeros((2, 2)))).sum()
    for ends in worst_case(member, rows, np.ones(40, dtype=bool), threat, None, is_thorough=True):
        np.testing.assert_allclose(ends, member.predict(rows.X) + np.array([[-reach], [reach]]))


@pytest.mark.parametrize("n_classes", [None, 3])
def test_one_fit_serves_every_number_of_rounds(n_classes):
    X, y = Waveform().sample(80, 0)
    learner = BoostedTrees(part_of(X, y), n_classes, SMALL_TREES, Attack(0.1).on(X))
    members = learner.fit(np.arange(80), 7)
    own = RobustBoostingClassifier()
    if n_classes is None:
        own = RobustBoostingRegressor(loss="squared_error", learning_rate=0.2)
    for member, setting in zip(members, learner.settings, strict=True):
        own.set_params(eps=0.1, random_state=7, **setting).fit(X, y)
        np.testing.assert_allclose(member.predict(X), own.predict(X))


@pytest.mark.parametrize(
    "settings",
    [
        {"param_grid": {"C": [1]}},
        {"param_grid": {"C": [1], "gamma": [0.1]}, "task": "regression"},
        {"param_grid": SMALL_TREES, "eps": "0.1sd"},
        {"param_grid": {"C": [1]}, "model": "linear"},
    ],
)
def test_the_terms_add_up_whatever_the_workers(settings):
    X, y = Waveform().sample(80, 0)
    X = sparse.csr_array(X[:, 5:12])
    found = diagnose(X, y, n_rounds=3, **settings)
    with parallel_config("threading"):
        other = diagnose(X, y, n_rounds=3, n_jobs=2, **settings)
    pd.testing.assert_frame_equal(found.held_out, other.held_out, check_exact=True)
    pd.testing.assert_frame_equal(found.table, other.table, check_exact=True)
    for terms in (found.table, found.held_out["value"]):
        total = terms["bias"] + terms["unbiased_variance"] - terms["biased_variance"]
        np.testing.assert_allclose(terms["error"], total)


@pytest.mark.parametrize("settings", [{"param_grid": ONE_SVM}, {"eps": 0.1, "model": "linear"}])
def test_resamples_of_one_class(settings):
    X, y = plane(24)[0], np.arange(24) < 2
    assert not diagnose(X, y, n_rounds=8, **settings).beats_baseline


def unclear_labels():
    """Whole numbers that get rarer as they rise, as both counts and ranked classes do."""
    return np.repeat(np.arange(120), np.linspace(12, 3, 120).astype(int))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model": "svm", "eps": 0.1}, "cannot be trained against an attack"),
        ({"model": "forest"}, "svm, linear or trees"),
        ({"model": "trees", "kernel": "rbf"}, "is for an SVM"),
        ({"model": "trees", "param_grid": {"C": [1]}}, "no setting 'C'"),
        ({"task": "ranking"}, "classification or regression"),
        ({"task": "regression", "attack": Attack(0.1, classes=[1])}, "label is a number"),
        ({"groups": np.arange(60) % 6}, "Too few groups"),
        ({"train_size": 60}, "leave some"),
    ],
)
def test_refusals_name_their_cause(settings, cause):
    with pytest.raises(ValueError, match=cause):
        diagnose(*P2().sample(60, 0), **settings)


def test_an_unclear_label_stops_both_interfaces(command, tmp_path):
    y = unclear_labels()
    X = plane(len(y))[0]
    with pytest.raises(ValueError, match="task='regression'"):
        diagnose(X, y)
    pd.DataFrame(X).add_prefix("x").assign(visits=y).to_csv(tmp_path / "t.csv", index=False)
    arguments = "diagnose", tmp_path / "t.csv", "--label", "visits"
    status, _, errors = command(*arguments)
    assert (status, "--task regression" in errors) == (2, True)
    small = "--max-depth", 1, "--n-estimators", 2, "--rounds", 2, "--eps", "0.1sd"
    status, out, _ = command(*arguments, "--task", "regression", *small)
    assert (status, out.startswith("Under attack, the chosen tree ensemble has a mean")) == (
        0,
        True,
    )


@pytest.mark.slow
def test_the_command_headlines_the_held_out_error(command, tmp_path):
    arguments = "diagnose", "wine", "--kernel", "poly", "--degree", "1,2", "--C", 1, "--rounds", 5
    status, out, _ = command(*arguments, "--json", "--out", tmp_path / "run")
    record = json.loads(out)
    assert (status, len(record["table"])) == (0, 2)
    assert [each["model"] for each in record["comparison"]] == ["Lobag", "bagging", "one SVM"]
    assert f"wrong on {record['held_out']['error']['value']:.1%} of unseen" in record["summary"][0]
    page = (tmp_path / "run/report.html").read_text()
    assert f"<h1>{record['summary'][0]}</h1>\n<img" in page
    assert "Used for choosing" in page
    assert "Used for choosing" in command(*arguments)[1]


def test_a_heavy_tail_leaves_the_upper_end_open(axes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    noise = rng.normal(size=600)
    light, heavy = (
        diagnose(X, X[:, 0] + each, model="linear", n_rounds=10) for each in (noise, np.exp(noise))
    )
    assert light.held_out["low"]["error"] < 1 < light.held_out["high"]["error"] < 1.4
    assert heavy.held_out["high"]["error"] == np.inf
    assert "or more, as a few huge errors" in heavy.headline()
    assert "or more</td>" in heavy._repr_html_()
    bars = DiagnosisDisplay(heavy).plot().figure_.axes[0]
    assert np.isfinite(bars.get_xlim()).all()


def test_a_leak_and_a_drift_stop_it_as_they_stop_certify():
    X, y = GaussianClasses(3, 2).sample(400, 0)
    rows = pd.DataFrame(X, columns=["age", "debt", "income"])
    settings = {"param_grid": ONE_SVM, "n_rounds": 5}
    with pytest.raises(ValueError, match=r"'paid' gives the label away.*the estimate will not"):
        diagnose(rows.assign(paid=y), y, **settings)
    drifting = rows.assign(debt=rows["debt"] + np.linspace(0, 6, 400))
    dated = drifting.assign(day=pd.date_range("2020-01-01", periods=400).astype(str))
    with pytest.raises(ValueError, match=r"drift along 'day'.*the estimate may be too low"):
        diagnose(dated, y, **settings)
    assert "user's word" in diagnose(dated, y, assume="no-drift", **settings).notes[0]
    with pytest.warns(UserWarning, match="drift along their order"):
        assert "drift along their order" in repr(diagnose(drifting, y, **settings))


@pytest.mark.parametrize(
    ("is_regression", "settings", "loss"),
    [
        (False, {"param_grid": ONE_SVM}, "error"),
        (False, {"model": "linear", "param_grid": {"C": [1]}, "eps": 0.05}, "error"),
        (True, {"model": "linear", "param_grid": {"C": [1]}}, "share of large errors"),
    ],
)
def test_errors_that_rise_along_a_date_stop_it(is_regression, settings, loss):
    X, numbers = plane(600)
    rows = pd.DataFrame(X, columns=["age", "debt"])
    rows["day"] = pd.date_range("2020-01-01", periods=600).astype(str)
    # Neither the features nor the labels change their distribution, but their relation does.
    flipped = np.where(np.arange(600) < 520, numbers, -numbers)
    steady, changed = (y if is_regression else y > 0 for y in (numbers, flipped))
    assert diagnose(rows, steady, n_rounds=4, **settings).n_test == 300
    with pytest.raises(ValueError, match=f"errors rise along 'day': the {loss} "):
        diagnose(rows, changed, n_rounds=4, **settings)
    assert diagnose(rows, changed, n_rounds=4, assume="no-drift", **settings).n_test == 300


def test_the_noise_of_a_regressions_variance_against_its_closed_form():
    # Each round shifts all predictions by one normal draw, so the variance is a chi-square.
    n_rounds, rows = 7, np.arange(20)
    rng = np.random.default_rng(0)

    def variance(n_rounds):
        predictions = rng.normal(size=(n_rounds, 1)) + 0 * rows
        terms = clean_answers(predictions, rows, None).terms
        return estimates(terms, n_rounds, rows, "squared").loc["variance"]

    squares = [variance(n_rounds)["stderr"] ** 2 for _ in range(150)]
    # A jackknife errs on the wide side.
    assert 1 <= np.mean(squares) / (2 * (n_rounds - 1) / n_rounds**2) < 2
    assert variance(3)[["low", "high"]].tolist() == [0, np.inf]


def test_the_headline_names_the_classes_if_others_were_left_out(command):
    asked = "diagnose", "wine", "--C", 1, "--gamma", 0.1, "--rounds", 5, "--json"
    headlines = [
        json.loads(command(*asked, *more)[1])["summary"][0]
        for more in ([], ["--classes", "class_0,class_1"])
    ]
    assert "of unseen rows (95%" in headlines[0]
    assert "of unseen rows of class class_0 or class_1 (95%" in headlines[1]
