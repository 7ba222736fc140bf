"""Runs with intervals or sets: saved, used, verified and tested again."""

import json
from dataclasses import replace
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor

from riskbound import Attack, certify_interval, certify_sets, certify_table, load_run
from riskbound.runs.writing import stored_run
from tests.helpers.noisy_line import sample, true_plane


def table(n_rows, seed=0):
    X, y = sample(n_rows, seed)
    return pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "price": y})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("intervals") / "run"
    options = {"model": Ridge().fit(table(100, 1)[["a", "b"]], table(100, 1).price), "eps": 0.05}
    certify_table(table(400), label="price", tolerance=1.5, cap=4, out=folder, **options)
    return folder


def test_a_saved_run_gives_the_same_intervals_and_verifies(folder, command):
    run = load_run(folder)
    rows = table(400)
    assert run.verify(rows)
    assert set(run.scorecard.to_frame().metric) >= {"error", "within_tolerance", "mae", "max_rise"}
    rows.to_csv("rows.csv", index=False)
    status, output, _ = command("predict", folder, "rows.csv")
    predicted = pd.read_csv(StringIO(output))
    assert status == 0
    assert list(predicted) == ["row", "prediction", "lower", "upper"]
    assert predicted[["lower", "upper"]].to_numpy() == pytest.approx(run.predict_interval(rows))
    assert (predicted.upper - predicted.prediction).to_numpy() == pytest.approx(
        run.certificate.half_width
    )
    assert not run.verify(rows.assign(price=rows.price * 1.01))


def test_a_run_whose_intervals_are_narrower_than_was_proven_is_not_written():
    draft = certify_interval(true_plane(), *sample(200)).run._draft
    narrower = draft.proof.model.with_offset(0.9 * draft.proof.model.offset)
    with pytest.raises(ValueError, match="nothing was written"):
        stored_run(replace(draft, proof=replace(draft.proof, model=narrower)))


def test_new_rows_test_a_stored_interval_as_it_is(folder):
    stored = load_run(folder).certificate
    again = certify_table(table(400, 2), model=folder)
    assert again.passed
    assert again.certificate.half_width == stored.half_width
    shifted = table(400, 2).eval("price = price + 2")
    assert not certify_table(shifted, model=folder).passed


def test_a_limit_on_the_half_width_is_never_met_by_the_stored_one(folder):
    limit = f"half_width<={1.3 * load_run(folder).certificate.half_width}"
    assert certify_table(table(400, 2), model=folder, require=limit).passed
    assert not certify_table(table(400, 2), model=folder, require=limit, eps=0.5).passed


def test_a_column_of_predictions_gets_an_interval():
    rows = table(200).eval("guess = a - 2 * b")
    run = certify_table(rows, label="price", predictions="guess")
    expected = np.sort(np.abs(rows.price - rows.guess))[-13]
    assert run.certificate.half_width == pytest.approx(expected, rel=1e-5)
    assert run.verify(rows)


def test_labels_that_were_partly_filled_in_from_the_predictions_are_refused():
    rows = table(200).eval("guess = a - 2 * b")
    rows.loc[::3, "price"] = rows.guess
    with pytest.raises(ValueError, match="seem filled in"):
        certify_table(rows, label="price", predictions="guess")


def test_test_rows_give_an_estimate_of_the_misses(folder):
    rows = table(300, 3)
    run = certify_table(table(400, 2), model=folder, test=rows)
    lower, upper = run.predict_interval(rows).T
    assert run.record["test"]["error"] == pytest.approx(1 - rows.price.between(lower, upper).mean())


@pytest.mark.slow
def test_a_run_still_knows_the_training_rows_that_its_models_leaves_show():
    lightgbm = pytest.importorskip("lightgbm")
    training = table(600, 1)
    model = lightgbm.LGBMRegressor(n_estimators=30, verbose=-1, n_jobs=1)
    run = certify_table(
        table(200), label="price", model=model.fit(training[["a", "b"]], training.price)
    )
    with pytest.warns(UserWarning, match="its leaves record"):
        assert not certify_table(training, model=run).passed


@pytest.mark.slow
def test_a_booster_that_adds_in_float32_can_be_stored():
    xgboost = pytest.importorskip("xgboost")
    model = xgboost.XGBRegressor(n_estimators=20, max_depth=3, n_jobs=1).fit(*sample(300, 1))
    for options in ({"cap": 5}, {"attack": Attack({0: (-0.3, 0)})}):
        stored = certify_interval(model, *sample(300), **options).run.as_stored()
        assert stored.certificate.bound <= 0.1


def test_the_half_width_holds_around_predictions_that_a_library_rounds():
    xgboost = pytest.importorskip("xgboost")
    rows = table(400).eval("price = price + 1e7")
    model = xgboost.XGBRegressor(n_estimators=20, max_depth=2)
    model.fit(rows[["a", "b"]][:200], rows.price[:200]).save_model("model.json")
    run = certify_table(rows[200:], label="price", model="model.json")
    errors = np.abs(rows.price[200:] - model.predict(rows[["a", "b"]][200:]))
    assert np.sum(errors > run.certificate.half_width) <= 12


def test_a_model_that_cannot_be_verified_is_stored_as_its_file():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    found = certify_interval(KNeighborsRegressor().fit(X[:200], y[:200]), X[200:], y[200:])
    stored = type(found.run)(found.run.as_stored())
    assert stored.predict_interval(X) == pytest.approx(found.model.predict_interval(X))


@pytest.mark.parametrize("attack", [None, Attack(0.05)])
def test_a_run_keeps_its_sets(attack, command):
    X, y = sample(900)
    X = pd.DataFrame(X, columns=["a", "b"])
    y = pd.Series(np.array(["low", "a|b", "high"])[np.digitize(y, [-1, 1])], name="grade")
    model = LogisticRegression().fit(X[:200], y[:200])
    found = certify_sets(model, X[200:], y[200:], attack=attack, each_class=attack is None)
    found.run.save("run")
    X[200:].assign(grade=y).to_csv("rows.csv", index=False)
    assert command("verify", "run", "rows.csv")[0] == 0
    predicted = pd.read_csv(StringIO(command("predict", "run", "rows.csv")[1]))
    members = found.model.predict_set(X[200:])
    assert predicted["set"].tolist() == ["||".join(model.classes_[row]) for row in members]
    assert predicted["set_size"].tolist() == members.sum(axis=1).tolist()


@pytest.mark.slow
def test_the_command_trains_a_regressor_and_a_model_with_sets(command):
    load_diabetes(as_frame=True).frame.to_csv("rows.csv", index=False)
    arguments = "--label", "target", "--eps", "0.1sd", "--json", "--out", "run"
    status, output, _ = command("certify", "rows.csv", *arguments)
    assert (status, json.loads(output)["goal"]["interval"]) == (0, 0.9)
    assert command("verify", "run", "rows.csv")[0] == 0
    status, output, _ = command("certify", "wine", "--sets", "80%", "--model", "linear", "--json")
    assert status == 0
    assert 0.1 < json.loads(output)["bound"] <= 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": None}, "label"),
        ({"max_error": 0.2}, "To limit how far the model is off"),
        ({"sets": 0.9}, "classes"),
        ({"positive": "1", "interval": 0.9}, "Give one of them"),
        ({"each_class": True}, "needs sets"),
        ({"model": "rbf"}, "For a regression, choose"),
        ({"method": "vc"}, "Only the method holdout"),
        ({"eps": 0.1, "attacker": "1"}, "names classes"),
        ({"interval": 90}, "such as 0.9 or 90%"),
    ],
)
def test_options_that_do_not_fit_a_regression_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        certify_table(table(200), **{"label": "price", **options})
