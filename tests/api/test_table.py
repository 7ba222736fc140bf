"""certify_table, against the command: the same jobs both ways, for every source of a model."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from scipy.stats import beta
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from riskbound import (
    Attack,
    CertifiedClassifier,
    certify,
    certify_table,
    certify_threshold,
    load_model,
    load_run,
)

from helpers.loans import FEATURES, NUMBERS, fitted, loans, pipeline
from helpers.tree_models import xgb

pytestmark = pytest.mark.usefixtures("one_fold")

ATTACK = "--move income=0:2 --move job=any --attacker bad"
MOVES = {"move": {"income": (0, 2), "job": "any"}, "attacker": ["bad"]}
RECALL = "--positive bad --require 'recall>=0.7'"
# Each has the command's options, the same as arguments, and the columns that the table has further.
JOBS = {
    "a name": ("--model linear --eps 0.1sd", {"model": "linear", "eps": "0.1sd"}, []),
    "a name, with a goal": (
        f"--model linear {ATTACK} {RECALL} --by job --two-sided --seed 3 --confidence 0.9",
        {"model": "linear", **MOVES, "positive": "bad", "require": "recall>=0.7", "by": "job"}
        | {"two_sided": True, "random_state": 3, "confidence_level": 0.9},
        [],
    ),
    "methods, and a limit that is missed": (
        "--model sparse --eps 1 --fixed debt --method holdout,vc --max-error 0.01",
        {"model": "sparse", "attack": Attack(1.0, fixed=["debt"])}
        | {"method": ["holdout", "vc"], "max_error": 0.01},
        [],
    ),
    "groups, costs and test rows": (
        "--model linear --groups client --cost bad=5,good=1 --test test.csv",
        {"model": "linear", "groups": "client", "cost": {"bad": 5, "good": 1}, "test": "test.csv"},
        ["client"],
    ),
    "time": ("--model linear --time week", {"model": "linear", "time": "week"}, ["week"]),
    "a skops file": (
        f"--model model.skops {ATTACK} {RECALL}",
        {"model": Path("model.skops"), **MOVES, "positive": "bad", "require": ["recall>=0.7"]},
        [],
    ),
    "a booster's file": (
        "--model model.json --model-classes good,bad --eps 0.1sd",
        {"model": "model.json", "model_classes": ["good", "bad"], "eps": "0.1sd"},
        [],
    ),
    "a run": ("--model earlier --eps 0.1sd", {"model": "earlier", "eps": "0.1sd"}, []),
    "predictions": ("--predictions said", {"predictions": "said"}, ["said"]),
    "scores": (
        "--scores score --positive bad --require 'precision>=0.6'",
        {"scores": "score", "positive": "bad", "require": "precision>=0.6"},
        ["score"],
    ),
    "verdicts": (
        "--predictions said --proven safe --eps 1",
        {"predictions": "said", "proven": "safe", "eps": 1},
        ["said", "safe"],
    ),
}


def table_with(further=(), n=500, seed=0):
    table, model = loans(n, seed), fitted()
    columns = {
        "client": np.arange(n) // 2,
        "week": np.arange(n) // 10,
        "said": model.predict(table[FEATURES]),
        "score": model.predict_proba(table[FEATURES])[:, 0].round(6),
        "safe": abs(model.decision_function(table[FEATURES])) > 0.3,
    }
    table = table.assign(**{name: columns[name] for name in further})
    table.to_csv("rows.csv", index=False)
    return table


def write_models(options):
    if "model.skops" in options:
        skops.io.dump(fitted(), "model.skops")
    if "model.json" in options:
        old = loans(300, 99)
        xgb().fit(old[NUMBERS], old.outcome == "bad").save_model("model.json")
    if "earlier" in options:
        certify_table(loans(300, 99), model="linear", eps=1, out="earlier")
    loans(100, 5).to_csv("test.csv", index=False)


def without(record, *keys):
    return {key: value for key, value in record.items() if key not in keys}


def page_of(folder):
    return re.sub(r"<pre.*?</pre>", "", Path(folder, "report.html").read_text(), flags=re.S)


@pytest.mark.slow
@pytest.mark.parametrize("name", JOBS)
def test_a_job_is_the_same_both_ways(name, command):
    options, arguments, further = JOBS[name]
    table = table_with(further)
    write_models(options)
    status, out, errors = command(
        "certify", "rows.csv", "--label", "outcome", *shlex.split(options), "--json", "--out", "cli"
    )
    assert status < 2, errors
    run = certify_table("rows.csv", label="outcome", **arguments, out="python")
    assert run.passed == bool(run) == (status == 0)
    assert without(run.record, "command") == without(json.loads(out), "command")

    theirs, ours = load_run("cli"), load_run("python")
    # They hold what was typed, and the hash of a page that shows it.
    typed = "command", "request", "hashes", "seal"
    assert without(ours.record, *typed) == without(theirs.record, *typed)
    assert without(ours.record["hashes"], "report") == without(theirs.record["hashes"], "report")
    assert page_of("python") == page_of("cli")
    assert ours.passed == run.passed
    assert command("verify", "python", "rows.csv")[0] == 0

    of_frame = certify_table(table, label="outcome", **arguments)
    assert without(of_frame.record, "command", "data") == without(run.record, "command", "data")
    assert of_frame.verify("rows.csv")
    if run.model is not None:
        for method in ("predict", "stable", "scores"):
            expected = getattr(theirs, method)(table)
            assert getattr(of_frame, method)(table).tolist() == pytest.approx(expected.tolist())


def figures(run):
    return [(each.statement, each.bound, each.n) for each in (run.certificate, *run.scorecard)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [{"eps": "0.1sd"}, {**MOVES, "positive": "bad", "require": "recall>=0.7"}],
)
def test_a_fitted_estimator_gives_what_its_file_does(arguments):
    table = table_with()
    write_models("model.skops")
    expected = certify_table("rows.csv", model="model.skops", **arguments)
    forms = [
        ("rows.csv", fitted()),
        (table, fitted()),
        (pl.from_pandas(table), fitted()),
        (table, load_model("model.skops")),
    ]
    # A goal is slow, and the last two forms already differ from the file in both respects.
    for data, model in forms[2:] if "require" in arguments else forms:
        run = certify_table(data, model=model, **arguments)
        assert figures(run) == figures(expected)
        assert run.verify("rows.csv")
        assert run.predict(table).tolist() == expected.predict(table).tolist()


def test_a_fitted_estimator_that_needs_dates_gets_the_frames_own():
    def with_dates(n, seed):
        days = np.random.default_rng(seed).integers(1000, size=n)
        return loans(n, seed).assign(opened=pd.Timestamp("2020") + pd.to_timedelta(days, "D"))

    old, new, columns = with_dates(300, 0), with_dates(300, 1), [*NUMBERS, "opened"]
    months = FunctionTransformer(lambda X: X.assign(opened=X.opened.dt.month))
    model = make_pipeline(months, LogisticRegression()).fit(old[columns], old.outcome)
    run = certify_table(new, label="outcome", model=model)
    assert run.certificate.empirical == np.mean(model.predict(new[columns]) != new.outcome)
    assert run.predict(new).tolist() == model.predict(new[columns]).tolist()
    with pytest.raises(ValueError, match="cannot be stored"):
        run.save("run")


def test_a_radius_in_sd_is_measured_on_rows_that_are_not_counted():
    table = loans(600)
    model = LogisticRegression().fit(loans(300, 9)[NUMBERS], loans(300, 9).outcome)
    run = certify_table(table, model=model, eps="0.2sd")
    certificate = certify(model, table[NUMBERS], table.outcome, eps="0.2sd")
    assert (certificate.bound, certificate.n) == (run.certificate.bound, 540)

    run.save("run")
    is_counted = np.isin(np.arange(600), load_run("run").record["split"]["counted_rows"])
    assert certificate.eps == pytest.approx(0.2 * table[NUMBERS][~is_counted].std(ddof=0), rel=0.02)
    counted = table[is_counted]
    margins = model.decision_function(counted[NUMBERS]) * np.where(counted.outcome == "good", 1, -1)
    n_unsafe = np.sum(margins <= abs(model.coef_[0]) @ certificate.eps)
    assert certificate.bound == pytest.approx(beta.isf(0.05, n_unsafe + 1, 540 - n_unsafe))


def test_an_unfitted_estimator_gets_the_frames_own_columns():
    table = loans(400)
    run = certify_table(table, model=pipeline(), eps=1, test=loans(50, 1))
    expected = CertifiedClassifier(pipeline(), eps=1, fixed=["owner"])
    assert figures(run) == figures(expected.fit(table[FEATURES], table.outcome).run_)
    assert run.record["test"]["n_rows"] == 50
    assert run.verify(table)


@pytest.mark.slow
def test_a_run_that_was_never_saved_is_certified_again_and_knows_its_rows():
    first = certify_table(loans(300), model="linear", eps=1)
    again = certify_table(loans(300, 1), model=first)
    assert (again.passed, again.certificate.n, again.certificate.attack) == (
        True,
        300,
        first.certificate.attack,
    )
    with pytest.warns(UserWarning, match="VIOLATED"):
        assert not certify_table(loans(300), model=again)
    with pytest.warns(UserWarning, match="VIOLATED"):
        assert certify(again, loans(300, 1)[FEATURES], loans(300, 1).outcome).violations


def test_a_model_that_cannot_be_verified_is_stored_as_its_file():
    table, model = loans(300), fitted(KNeighborsClassifier())
    run = certify_table(table, model=model, positive="bad", require="recall>=0.6", out="run")
    assert run.certificate.threshold is not None
    assert load_run("run").predict(table).tolist() == run.predict(table).tolist()
    assert load_run("run").verify(table)


@pytest.mark.slow
def test_labels_that_are_true_and_false_are_predicted_so():
    table = loans(300).assign(outcome=lambda rows: rows.outcome == "bad")
    run = certify_table(table, model="linear", positive=True, out="run")
    for each in (run, load_run("run")):
        assert (each.predict(table) == table.outcome).mean() > 0.7


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"requires": "recall>=0.5"}, TypeError, "Did you mean 'require'"),
        ({"seed": 1, "random_state": 2}, TypeError, "the same option"),
        ({"eps": 1, "attack": Attack(1)}, ValueError, "eps= or attack="),
        ({"attack": 0.1}, ValueError, "must be an Attack"),
        ({"groups": np.arange(200)}, ValueError, "groups= takes one name"),
        ({"two_sided": "no"}, ValueError, "True or False"),
        ({"model": LogisticRegression}, TypeError, "model= takes a name"),
        ({"model": LinearRegression().fit([[0], [1]], [0, 1])}, ValueError, "label="),
        ({"abstain": True}, ValueError, "abstain=True needs"),
        ({"attacker": "bad"}, ValueError, "move= or eps="),
        ({"predictions": "job", "eps": 1}, ValueError, "Drop eps=, move= and attacker="),
        ({"model": "absent.json"}, ValueError, "no model file"),
        ({"label": "income", "positive": "1"}, ValueError, "label="),
    ],
)
def test_bad_options_are_named_as_pythons_arguments(arguments, kind, message):
    with pytest.raises(kind, match=message) as raised:
        certify_table(loans(200), **arguments)
    assert "--" not in str(raised.value)


@pytest.mark.parametrize("data", [np.zeros((20, 2)), pd.Series([1, 2]), None])
def test_what_is_no_table_is_refused(data):
    with pytest.raises(TypeError, match="A table is a path"):
        certify_table(data)


def test_a_run_keeps_its_model_when_the_callers_is_fitted_again():
    training, rows = loans(300, seed=1), loans(300, seed=2)[[*NUMBERS, "outcome"]]
    model = KNeighborsClassifier().fit(training[NUMBERS], training.outcome)
    run = certify_table(rows, label="outcome", model=model)
    found = certify_threshold(
        model, rows[NUMBERS], rows.outcome, require="recall>=0.7", positive="good"
    )
    before = run.predict(rows[NUMBERS]), found.model.predict(rows[NUMBERS])
    model.fit(training[NUMBERS], training.outcome[::-1])
    np.testing.assert_array_equal(run.predict(rows[NUMBERS]), before[0])
    np.testing.assert_array_equal(found.model.predict(rows[NUMBERS]), before[1])


@pytest.mark.slow
@pytest.mark.parametrize("model", ["sparse", LogisticRegression()])
def test_numbered_columns_and_numerals_in_text_mean_the_same_before_and_after_saving(model):
    table = loans(300)
    X = pd.DataFrame(table[NUMBERS].to_numpy())
    y = np.where(table.outcome == "bad", "02", "1")
    run = certify_table(X.assign(y=y), label="y", model=model)
    run.save("run")
    for each in (run, load_run("run")):
        assert np.mean(each.predict(X[[1, 0]]) == y) > 0.75
        assert each.stable(X[[1, 0]]).all()


def test_bins_are_read_as_text_and_names_on_two_levels_are_refused():
    table = loans(300)
    binned = table.assign(band=pd.qcut(table.income, 2))
    run = certify_table(binned, label="outcome", model=fitted(), by="band")
    assert {each.slice for each in run.scorecard} == {None, *map(str, binned.band)}
    with pytest.raises(ValueError, match="several levels"):
        certify_table(pd.concat({"loan": table}, axis="columns"))
    with pytest.raises(ValueError, match="'tags' holds list"):
        certify_table(table.assign(tags=[[1, 2]] * 300), label="outcome")
