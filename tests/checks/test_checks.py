"""Rows that break the theorems' assumptions are repaired or refused, and others are left alone."""

import json
import re
from hashlib import sha256

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import ADASYN, SMOTE, BorderlineSMOTE, RandomOverSampler
from scipy import sparse
from scipy.stats import beta
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline

from audit import messy_files
from riskbound import (
    Attack,
    CertifiedClassifier,
    Monitor,
    certify,
    certify_curve,
    certify_metrics,
    certify_predictions,
    certify_threshold,
    compare,
    load_run,
    sweep,
    sweep_defence,
)
from riskbound.checks import checked
from riskbound.checks.timeline import Timeline
from riskbound.checks.use import Use
from riskbound.data import Data, ReadOptions, load
from riskbound.runs.hashes import seal

pytestmark = [
    pytest.mark.usefixtures("one_fold"),
    pytest.mark.filterwarnings("ignore:(VIOLATED|The rows drift)"),
]
TRAINING = Use(is_training=True, trains_on_every_column=True, may_drop_columns=True)
NUMBERS = list("abcd")


def rows(n, seed=0, share=0.37):
    return messy_files.rows(n, np.random.default_rng(seed), share)


def passed(table, use=TRAINING, **given):
    return checked(Data.of(table.drop(columns="y"), table["y"], **given), use)


def is_rounded_up(found, exact):
    return np.all((exact * (1 - 1e-9) <= found) & (found <= 1.01 * exact))


def fitted():
    return LogisticRegression().fit((old := rows(200, 99))[NUMBERS], old.y)


@pytest.mark.slow
@pytest.mark.parametrize("name", messy_files.FAULTS)
def test_a_messy_file_gets_a_false_bound_only_without_its_check(name):
    plant, scenario = messy_files.FAULTS[name]
    scenario, seed = messy_files.SCENARIOS[scenario], SEEDS.get(name, 0)
    assert scenario.outcomes(0.05, np.random.default_rng(seed)) == {"headline": False}
    with plant():
        assert scenario.outcomes(0.05, np.random.default_rng(seed)) == {"headline": True}


# These faults show on most samples only.
SEEDS = {
    "radii from the pilot alone": 1,
    "each class gets all of δ": 2,
    "no test for replicates": 1,
}


@pytest.mark.parametrize("loader", [load_breast_cancer, load_digits, load_iris, load_wine])
def test_real_tables_pass_whole(loader):
    X, y = loader(return_X_y=True, as_frame=True)
    for kept in (y >= 0, y < 2):
        found = checked(Data.of(X[kept], y[kept]), TRAINING)
        assert found.X.shape[1] == X.shape[1]
        assert len(found) >= kept.sum() - 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["churn", "credit", "loans", "mortgages", "waveform", "landsat"])
def test_public_tables_pass(name, public_data):
    data = load(str(public_data(f"{name}.csv.gz")), ReadOptions())
    found = checked(data, TRAINING)
    assert (found.X.shape[1], len(found) >= len(data) - 3) == (data.X.shape[1], True)


@pytest.mark.parametrize(
    "marker",
    [
        lambda n: np.arange(n),
        lambda n: np.random.default_rng(0).choice(10**12, n, replace=False),
        lambda n: [f"r-{k:x}" for k in range(n)],
        lambda n: pd.date_range("2024-01-01", periods=n, freq="h").strftime("%Y-%m-%d"),
        lambda n: np.zeros(n),
    ],
)
def test_copies_count_once_whatever_marks_them(marker):
    table = rows(300)
    copied = pd.concat([table, table[table.y == 1].sample(400, replace=True, random_state=0)])
    copied = copied.sample(frac=1, random_state=0).assign(marker=marker(700))
    found = passed(copied, Use(is_training=True))
    assert sorted(found.X["a"]) == sorted(table["a"])
    assert found.multiplicity.sum() == 700
    assert len(passed(copied, Use(assume=("distinct-rows", "independent-rows")))) == 700


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_copies_never_straddle_the_split(form):
    table = rows(150)
    X, y = np.tile(table[NUMBERS], (3, 1))[:400], np.tile(table.y, 3)[:400]
    model = CertifiedClassifier(LogisticRegression()).fit(form(X), y)
    assert sorted(np.r_[model.training_rows_, model.counted_rows_] % 150) == list(range(150))
    assert model.certificate_.statement.endswith("with copies of a row counted once.")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_rows_that_are_equal_by_chance_stay(seed):
    rng = np.random.default_rng(seed)
    n, width = rng.choice([200, 3000]), rng.integers(1, 8)
    X = pd.DataFrame(rng.integers(rng.integers(2, 6), size=(n, width))).add_prefix("x")
    y = 1 * (X["x0"] + rng.normal(0, 1.5, n) > 1)
    # Indicators and redundant columns make rows look far rarer than they are.
    for table in (
        X,
        pd.get_dummies(X.astype(str)),
        pd.concat([X, (2 * X).add_prefix("twice")], axis=1),
    ):
        assert len(passed(table.assign(y=y))) == n


def test_copies_count_once_under_a_column_that_was_added_later():
    rng, table = np.random.default_rng(0), rows(400)
    table = table.assign(e=rng.normal(size=400), f=rng.normal(size=400))
    copied = table.loc[table.index.repeat(rng.integers(1, 5, 400))]
    for added in (rng.integers(5, size=len(copied)), rng.gamma(3, 40, len(copied))):
        assert sorted(passed(copied.assign(added=added)).X["a"]) == sorted(table["a"])


def test_default_records_stay():
    table = rows(400)
    table.loc[:59, NUMBERS], table.loc[:59, "y"] = 0.0, 1
    table.loc[60:119, NUMBERS] = -999.0
    assert len(passed(table)) == 400


def test_oversampled_categories_are_refused():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(4, size=(1500, 6))).add_prefix("x")
    X, y = RandomOverSampler(random_state=0).fit_resample(X, 1 * (rng.random(1500) < 0.08))
    with pytest.raises(ValueError, match="Class 1 looks oversampled"):
        passed(X.assign(y=y))


@pytest.mark.parametrize("repeat", [np.tile, np.repeat])
def test_repeated_answers_give_the_bound_of_the_distinct_ones(repeat):
    y = np.random.default_rng(0).integers(2, size=60)
    answers = np.where(np.arange(60) % 19 == 3, 1 - y, y)
    found = certify_predictions(repeat(y, 30), repeat(answers, 30))
    assert (found.n, found.bound) == (60, pytest.approx(beta.isf(0.05, 4, 57)))


def test_cases_that_a_join_repeats_unevenly_count_once(command):
    rng = np.random.default_rng(0)
    cases = messy_files.answers(np.full(60, 0.1), rng).assign(case_id=np.arange(60))
    cases.loc[cases.index.repeat(rng.integers(1, 30, 60))].to_csv("rows.csv", index=False)
    asked = "rows.csv", "--predictions", "said", "--label", "y", "--json", "--out", "run"
    assert json.loads(command("certify", *asked)[1])["n_counted_rows"] == 60
    assert command("verify", "run", "rows.csv")[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("source", ["linear", "run"])
def test_verify_knows_the_copies_and_refuses_other_rows_among_them(source, command, tmp_path):
    rows(100, 1).to_csv("old.csv", index=False)
    command("certify", "old.csv", "--model", "linear", "--out", "run")
    table = pd.concat([rows(120), rows(120)[:70]]).sample(frac=1, random_state=0)
    table.insert(0, "id", np.arange(190))
    table.to_csv("rows.csv", index=False)
    asked = "--model", source, "--require", "precision>=0.3", "--out", "again"
    assert command("certify", "rows.csv", *asked)[0] < 2
    assert command("verify", "again", "rows.csv")[0] == 0
    record = load_run("again").record
    assert (record["n_rows"], record["n_copies"], record["n_features"]) == (120, 70, 4)
    table.iloc[np.load("again/rows.npz")["copies"][0], 1] += 1
    table.to_csv("rows.csv", index=False)
    assert "left out as a copy" in command("verify", "again", "rows.csv")[1]


@pytest.mark.parametrize(
    "sampler",
    [
        SMOTE(),
        SMOTE(sampling_strategy=0.4),
        ADASYN(),
        BorderlineSMOTE(),
        RandomOverSampler(shrinkage=0.02),
    ],
    ids=repr,
)
@pytest.mark.parametrize("decimals", [8, 2])
def test_synthetic_rows_are_refused(sampler, decimals):
    table = rows(700, share=0.15)
    X, y = sampler.set_params(random_state=0).fit_resample(10 * table[NUMBERS], table.y)
    with pytest.raises(
        ValueError, match=r"Class 1 has (interpolated rows|copies with a little noise)"
    ):
        passed(X.round(decimals).assign(y=y))


def test_interpolated_whole_numbers_are_refused():
    table = rows(900, share=0.15)
    X = (100 * table[NUMBERS]).round().astype(int)
    for cells in (X, X.astype(float)):
        grown, y = SMOTE(random_state=0).fit_resample(cells, table.y)
        with pytest.raises(ValueError, match="Class 1 has interpolated rows"):
            passed(grown.assign(y=y))


def visits(name, code, *, alike=0.0, same_label=False):
    """60 people, with 6 rows each."""
    rng, person = np.random.default_rng(0), np.repeat(np.arange(60), 6)
    table, people = rows(360), rows(60, 1).iloc[person].reset_index(drop=True)
    table[NUMBERS] += alike * people[NUMBERS]
    table["y"] = people["y"] if same_label else table["y"]
    return table.assign(**{name: code(rng.permutation(60)[person])}).sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "table",
    [
        visits("PatientID", lambda k: k),
        visits("who", lambda k: [f"P{each}" for each in k], same_label=True),
        visits("x17", lambda k: 7 * k, same_label=True),
        visits("who", lambda k: [f"P{each}" for each in k], alike=4),
    ],
    ids=["name", "labels", "labels by number", "alike"],
)
def test_rows_of_one_person_are_refused_until_they_are_grouped(table, command):
    name = table.columns[-1]
    table.to_csv("rows.csv", index=False)
    asked = "certify", "rows.csv", "--label", "y", "--model", "linear"
    for dropped in ([], ["--drop", name]):
        status, _, errors = command(*asked, *dropped)
        assert (status, f"--groups {name}" in errors) == (2, True)
    with pytest.raises(ValueError, match=f"column '{name}'"):
        passed(table.set_index(name))
    assert len(passed(table.drop(columns=name), groups=table[name])) == 360


def test_a_person_is_found_in_the_first_part_of_a_code():
    table = visits("sample_id", lambda k: [f"P{e}_V{i % 6}" for i, e in enumerate(k)], alike=4)
    with pytest.raises(ValueError, match="same first part in column 'sample_id'"):
        passed(table)


def test_scheduled_amounts_are_no_persons():
    rng, table = np.random.default_rng(0), rows(3000, share=0.07)
    scheduled = rng.choice(rng.uniform(100, 900, 600), 3000)
    table["paid"] = np.where(table.y, rng.uniform(100, 900, 3000), scheduled).round(2)
    assert len(passed(table)) == 3000


def test_categories_and_measurements_are_no_persons():
    rng, table = np.random.default_rng(0), rows(2000)
    table["store_id"] = rng.integers(40, size=2000)
    table["customer_age"] = (40 + 10 * table.y + rng.normal(0, 6, 2000)).round()
    assert len(passed(table)) == 2000


@pytest.mark.parametrize(
    "leak",
    [
        lambda y, rng: np.where(y, rng.random(len(y)), np.nan),
        lambda y, rng: np.where(y & (rng.random(len(y)) < 0.65), "closed", None),
        lambda y, rng: np.where(y & (rng.random(len(y)) < 0.9), rng.gamma(2, 50, len(y)), 0),
        lambda y, rng: np.where(y & (rng.random(len(y)) < 0.65), "sent to agency", "none"),
        lambda y, rng: y ^ (rng.random(len(y)) < 0.01),
        lambda y, rng: y + rng.random(len(y)),
        lambda y, rng: np.take(list("abcd"), 2 * y + rng.integers(2, size=len(y))),
    ],
)
def test_a_column_that_gives_the_label_away_is_refused(leak):
    table = rows(500)
    table["after"] = leak(table.y.to_numpy(), np.random.default_rng(0))
    with pytest.raises(ValueError, match=r"'after' gives the label away.*assume='feature:after'"):
        passed(table)
    with pytest.raises(ValueError, match="'after' gives the label away"):
        passed(table[["after", "y"]])
    X = table.drop(columns="y")
    # A model that does not read it is not at fault.
    assert not certify(fitted(), X, table.y).violations
    found = passed(table, Use(trains_on_every_column=True, assume=("feature:after",))).findings
    assert "'after' is an ordinary feature" in found.assumptions[0]


def test_a_class_of_small_float32_values_is_not_taken_for_synthetic():
    # With as many digits as the large ones, they have more decimals.
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    is_small = (y == 1) & (rng.random(600) < 0.4)
    X = rng.uniform(100, 200, (600, 3)) * np.where(is_small, 1e-3, 1)[:, None]
    table = pd.DataFrame(X.astype(np.float32), columns=list("abc")).astype(float).assign(y=y)
    assert len(passed(table)) == 600


def test_a_leak_of_one_class_among_several_and_in_an_own_estimator():
    X, y = load_wine(return_X_y=True, as_frame=True)
    X["returned"] = np.where(y == 2, 1 + X["ash"], 0)
    table = rows(300).assign(after=lambda t: 5.0 * t.y)
    with pytest.raises(ValueError, match="'after' gives the label away"):
        CertifiedClassifier(LogisticRegression()).fit(table.drop(columns="y"), table.y)
    with pytest.raises(ValueError, match="of the rows of class 2"):
        passed(X.assign(returned=X["returned"].replace(0, np.nan), y=y))


@pytest.mark.slow
def test_identifiers_are_no_features_and_free_text_is_called_that(command):
    rng, table = np.random.default_rng(0), rows(200)
    table = table.assign(
        line=np.cumsum(rng.integers(1, 4, 200)),
        x9=5000 + rng.permutation(200),
        OrderNo=rng.choice(10**9, 200, replace=False),
        token=[f"t{k:x}" for k in range(200)],
        remark=[f"the customer called about bill {k}" for k in range(200)],
        opened=rng.permutation(messy_files.days(200)),
        income=rng.integers(20_000, 900_000, 200),
    )
    X = table.drop(columns="y")
    model = CertifiedClassifier("linear", eps="0.1sd", fixed=["line", "a"]).fit(X, table.y)
    found = dict(
        re.findall(r"Column '(\w+)' is (.*?), so", " ".join(model.certificate_.assumptions))
    )
    assert found == {
        "line": "a row number",
        "x9": "an identifier",
        "OrderNo": "an identifier",
        "token": "an identifier",
        "remark": "free text",
        "opened": "a date",
    }
    assert model.certificate_.fixed == ("a",)
    np.testing.assert_array_equal(model.predict(X), model.predict(X[[*NUMBERS, "income"]]))
    np.testing.assert_array_equal(model.predict(X), model.predict(X.to_numpy()))

    table.to_csv("rows.csv", index=False)
    asked = "--label", "y", "--model", "linear", "--eps", "0.1sd", "--fixed", "line,a"
    assert command("certify", "rows.csv", *asked, "--out", "run")[0] == 0
    assert load_run("run").certificate.bound == model.certificate_.bound
    assert command("verify", "run", "rows.csv")[0] == 0


DATES = pd.Series(pd.date_range("2021-01-01", periods=900))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *(
            ("c", DATES.dt.strftime(form))
            for form in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %B %Y")
        ),
        *(
            ("c", DATES.dt.strftime(form))
            for form in ("%b %d, %Y", "%b-%y", "%Y-W%U", "%a, %d %b %Y")
        ),
        ("c", DATES.dt.to_period("Q").astype(str)),
        ("c", DATES),
        ("c", DATES.dt.date),
        ("c", DATES.dt.tz_localize("UTC")),
        ("c", DATES.dt.strftime("%Y%m%d").astype(int)),
        ("c", DATES.dt.strftime("%Y%m").astype(int)),
        ("c", 1.6e9 + 86_400.0 * DATES.index),
        ("c", DATES.dt.strftime("%Y-%m-%d").where(DATES.index % 40 > 0, "unknown")),
        ("Year", DATES.dt.year),
        ("order_date", 44_197 + DATES.index),
        ("week", DATES.index // 7),
        ("c", DATES.dt.strftime("%y-%b")),
        ("c", DATES.dt.strftime("%m/%y")),
        ("c", "FY" + DATES.dt.year.astype(str)),
        ("c", DATES.dt.strftime("%Y%m%d%H%M%S").astype(int)),
        ("orderdate", 44_197 + DATES.index),
        ("vintage", DATES.dt.year),
        ("Time", 50 * DATES.index),
    ],
)
@pytest.mark.usefixtures("real_rows")
def test_drift_is_seen_along_a_date_however_it_is_spelt(name, cells):
    table = rows(900).assign(**{name: cells})
    drifting = table.assign(a=table.a + np.linspace(0, 2, 900)).sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=f"drift along '{name}'"):
        passed(drifting)
    assert [each.name for each in passed(table.sample(frac=1, random_state=0)).dates] == [name]


def test_a_date_of_birth_is_no_time():
    table = rows(900).assign(birth_date=DATES)
    assert not passed(table.assign(a=table.a + np.linspace(0, 2, 900))).dates


@pytest.mark.slow
def test_errors_that_rise_are_a_violation_on_every_path(command):
    model, table = fitted(), rows(900).assign(day=DATES)
    is_flipped = np.random.default_rng(0).random(900) < np.where(table.index < 700, 0.1, 0.6)
    table["said"] = model.predict(table[NUMBERS])
    table["y"], table["score"] = (
        table.said ^ (1 * is_flipped),
        model.decision_function(table[NUMBERS]),
    )
    table = table.sample(frac=1, random_state=0)
    X, y = table[[*NUMBERS, "day"]], table.y
    monitor = Monitor(certify(model, (calm := rows(100, 5))[NUMBERS], calm.y))
    found = [
        certify(model, X, y),
        certify_metrics(model, X, y, metrics="recall")["recall"],
        certify_threshold(model, X, y, require="recall>=0.5").certificate,
        certify_curve(model, X, y, eps=0.1).at(1),
        certify_predictions(y, table.said, time=table.day),
        compare(model, 0 * y, X, y),
        monitor.update(X, y).certificate,
        CertifiedClassifier("linear").fit(table[NUMBERS], y, time=table.day).certificate_,
    ]
    for each in found:
        assert each.statement.startswith("No guarantee")
        assert "the errors rise along 'day'" in each.violations[0]
    assert not certify(model, X, y, assume="no-drift").violations

    table.to_csv("rows.csv", index=False)
    for source in (["--predictions", "said"], ["--scores", "score", "--require", "recall>=0.5"]):
        status, out, _ = command("certify", "rows.csv", "--label", "y", *source)
        assert (status, "errors rise" in out, "at most" in out) == (1, True, False)


def test_dates_in_a_parquet_files_index_are_seen(command):
    table = messy_files.answers(np.repeat([0.1, 0.5], [700, 200]), np.random.default_rng(0))
    table.set_index(DATES.rename("day")).to_parquet("rows.parquet")
    status, out, _ = command("certify", "rows.parquet", "--predictions", "said", "--label", "y")
    assert (status, "errors rise along 'day'" in out) == (1, True)


def test_a_model_that_knows_the_rows_by_heart_is_found_out():
    table = rows(400)
    waves = RBFSampler(gamma=5, n_components=1000, random_state=0)
    model = make_pipeline(waves, RidgeClassifier(alpha=1e-6)).fit(table[NUMBERS], table.y)
    assert "has not seen them errs" in certify(model, table[NUMBERS], table.y).violations[0]
    assert not certify(model, (new := rows(400, 1))[NUMBERS], new.y).violations


def test_answers_that_copy_the_labels_are_refused():
    y = rows(1200).y
    for call in (
        lambda **given: certify_predictions(y, y, **given),
        lambda **given: certify_threshold(None, 0.9 * y, y, require="recall>=0.9", **given),
        lambda **given: compare(y, 0 * y, None, y, **given),
    ):
        with pytest.raises(ValueError, match="equal all 1,200 labels"):
            call()
        assert call(assume="own-labels")


def test_errors_without_drift_seldom_rise():
    rng, data = np.random.default_rng(0), Data.of(None, np.arange(300) % 2, time=np.arange(300))
    timeline = Timeline([data.times], data.positions, None, "")
    losses = rng.random((300, 300)) < 0.2
    assert sum(bool(timeline.violations(data.y, each, each)) for each in losses) <= 3


@pytest.mark.slow
def test_python_and_every_command_refuse_the_same_rows(command):
    model, table = fitted(), visits("patient", lambda k: k)
    X, y = table.drop(columns="y"), table.y
    monitor = Monitor(certify(model, (calm := rows(100, 5))[NUMBERS], calm.y))
    for call in (
        lambda: certify(model, X, y),
        lambda: certify_metrics(model, X, y, metrics="recall"),
        lambda: certify_threshold(model, X, y, require="recall>=0.5"),
        lambda: certify_curve(model, X, y),
        lambda: compare(model, y, X, y),
        lambda: monitor.update(X, y),
        lambda: CertifiedClassifier("linear").fit(X, y),
        lambda: sweep(X, y, eps=[0.1]),
        lambda: sweep_defence(X, y, eps=[0.1]),
    ):
        with pytest.raises(ValueError, match="column 'patient'"):
            call()

    calm.to_csv("calm.csv", index=False)
    command("certify", "calm.csv", "--model", "linear", "--out", "run")
    table.assign(said=y).to_csv("rows.csv", index=False)
    for line in (
        "certify rows.csv --model run",
        "certify rows.csv --predictions said",
        "certify rows.csv --scores a",
        "compare rows.csv run said",
        "monitor run rows.csv",
        "sweep rows.csv --drop said",
        "sweep rows.csv --drop said --model linear",
    ):
        status, _, errors = command(*line.split(), "--label", "y")
        assert (status, "column 'patient'" in errors) == (2, True), line


@pytest.mark.slow
@pytest.mark.parametrize("eps", ["2%", "0.5sd"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_radii_are_those_of_all_rows_and_no_counted_row_sets_one(eps, form):
    rng, table = np.random.default_rng(0), rows(300)
    X = np.c_[table[NUMBERS], rng.pareto(1, 300), np.arange(300) == 17]
    for seed in range(5):
        model = CertifiedClassifier(LogisticRegression(), eps=eps, random_state=seed)
        radii = model.fit(form(X), table.y).certificate_.eps
        assert 17 not in model.counted_rows_
        assert radii[-1] >= 0.02
        if eps == "2%":
            assert is_rounded_up(radii / 0.02, np.ptp(X, axis=0))
            assert not {*X.argmax(axis=0)} & {*model.counted_rows_}
            assert "as extreme as" in model.certificate_.statement


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rows_that_tie_an_extreme_stay_in_the_count(form):
    # The model errs on the rows with a rare flag, which are 15% of all. Most flags miss the pilot.
    rng = np.random.default_rng(0)
    flags = rng.random((1500, 40)) < 0.004
    X = np.c_[rng.normal(size=1500), flags]
    y = (X[:, 0] > 0) ^ flags.any(axis=1)
    model = LogisticRegression().fit(X[:2], [False, True])
    model.coef_, model.intercept_ = np.eye(1, 41), np.zeros(1)
    certificate = certify(model, form(X), y, eps="0.1%")
    assert certificate.clean.bound > 1 - 0.996**40
    assert certificate.n >= 0.9 * 1500 - 42


@pytest.mark.slow
@pytest.mark.parametrize("method", ["holdout", "compression", "pac-bayes"])
def test_a_run_with_extreme_rows_verifies_and_cannot_hide_other_rows(method, command, tmp_path):
    rows(200).to_csv("rows.csv", index=False)
    command(
        "certify",
        "rows.csv",
        "--model",
        "linear",
        "--eps",
        "2%",
        "--method",
        method,
        "--out",
        "run",
    )
    assert command("verify", "run", "rows.csv")[0] == 0
    record = json.loads((path := tmp_path / "run" / "certificate.json").read_text())
    arrays = dict(np.load("run/rows.npz"))
    arrays["extreme_rows"] = np.r_[arrays["extreme_rows"], record["split"]["counted_rows"].pop()]
    np.savez("run/rows.npz", **arrays)
    record["hashes"]["rows"] = sha256((tmp_path / "run" / "rows.npz").read_bytes()).hexdigest()
    path.write_text(json.dumps(record | {"seal": seal(record)}))
    assert "hold none" in command("verify", "run", "rows.csv")[1]


def test_too_many_extremes_are_refused():
    X = np.random.default_rng(0).normal(size=(60, 200))
    with pytest.raises(ValueError, match="too few to count"):
        CertifiedClassifier("linear", eps="1%").fit(X, np.arange(60) % 2)


def test_a_sweep_moves_a_column_by_its_share_of_the_whole_range():
    table = rows(300)
    X = table[NUMBERS].assign(d=np.random.default_rng(0).pareto(1, 300))
    found = sweep(X, table.y, eps=["5%"], radius=10, n=40, n_draws=2, refine=False)
    assert is_rounded_up(found.certificates[-1].eps / 0.05, np.ptp(X.to_numpy(), axis=0))


def test_a_named_column_needs_the_order_confirmed_if_the_model_has_no_names():
    table = rows(200)
    model = LogisticRegression().fit(rows(200, 1)[NUMBERS].to_numpy(), rows(200, 1).y)
    with pytest.raises(ValueError, match="order a, b, c, d, pass assume='column-order'"):
        certify(model, table[NUMBERS], table.y, attack=Attack({"b": 1}))
    by_position = certify(model, table[NUMBERS].to_numpy(), table.y, attack=Attack({1: 1}))
    with pytest.warns(UserWarning, match="feature names"):
        named = certify(
            model, table[NUMBERS], table.y, attack=Attack({"b": 1}), assume="column-order"
        )
    assert named.bound == by_position.bound


def test_the_classes_hold_together_and_the_headline_keeps_all_of_delta():
    y = np.arange(520) % 26
    found = certify_predictions(y, y)
    assert found.bound == pytest.approx(1 - 0.05 ** (1 / 520))
    assert found.per_class[7].bound == pytest.approx(1 - (0.05 / 26) ** (1 / 20))


def test_the_default_seed_is_fixed_and_a_misspelt_assumption_is_refused():
    table = rows(100)
    first, second = (
        CertifiedClassifier(LogisticRegression()).fit(table[NUMBERS], table.y) for _ in "12"
    )
    np.testing.assert_array_equal(first.counted_rows_, second.counted_rows_)
    with pytest.raises(ValueError, match="Cannot assume 'nodrift'"):
        certify(fitted(), table[NUMBERS], table.y, assume="nodrift")


def test_a_move_that_is_lost_in_rounding_is_refused():
    offsets = np.random.default_rng(0).integers(5000, size=(300, 1))
    y = offsets[:, 0] > 2500
    with pytest.raises(ValueError, match="rounded to multiples of 128"):
        CertifiedClassifier("trees", eps=50, assume=["distinct-rows", "no-drift"]).fit(
            10**18 + offsets, y
        )
