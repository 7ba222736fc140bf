import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn.datasets import dump_svmlight_file

from riskbound import CertifiedClassifier, load_run, robust_error
from riskbound.cli import main
from riskbound.runs.hashes import seal

from helpers.storing import STORED_DATA

pytestmark = pytest.mark.usefixtures("one_fold")

STORED = STORED_DATA / "format-1"
ODD = ["<script>alert(1)</script>", "[bold]$x^$", "=1+1"]


def table(n, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, n)
    columns = {
        ODD[0]: (2 * y + rng.normal(size=n)).round(4),
        ODD[1]: np.where(rng.random(n) < 0.1, np.nan, y + rng.normal(size=n)).round(4),
        "ward": np.where(rng.random(n) < 0.7, np.take(["east", "west"], y), "north"),
        "kind": np.take([ODD[2], ODD[0]], y),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    table(200, 0).to_csv(folder / "rows.csv", index=False)
    options = (
        "--eps",
        "0.3",
        "--feature-range",
        "-5,6",
        "--model",
        "linear",
        "--examples",
        "--out",
        str(folder / "run"),
    )
    assert main(["certify", str(folder / "rows.csv"), *options]) == 0
    return folder


@pytest.fixture
def here(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "copy"))
    return Path()


@pytest.mark.slow
def test_the_stored_model_is_the_certified_one(here):
    rows, run = table(200, 0), load_run("run")
    X, y = rows.iloc[:, :3], rows["kind"]
    model = CertifiedClassifier("linear", eps=0.3, feature_range=(-5, 6), random_state=0).fit(X, y)
    assert run.certificate.to_dict() == model.certificate_.to_dict()
    assert any("cannot change a category" in each for each in run.certificate.assumptions)
    np.testing.assert_array_equal(run.predict(X.iloc[:, ::-1]), model.predict(X))
    attacked = robust_error(model, X, model.predict(X), eps=0.3, feature_range=(-5, 6))
    np.testing.assert_array_equal(run.stable(X), ~attacked.fooled)
    assert attacked.examples["ward"].equals(X["ward"])
    assert attacked.examples.isna().equals(X.isna())


@pytest.mark.slow
def test_gaps_and_categories_are_learnt_from_training_rows_alone():
    rows = table(100, 0)
    X, y = rows.iloc[:, :3], rows["kind"]
    first = CertifiedClassifier("sparse", eps="0.1sd", fixed=[ODD[0]], random_state=0).fit(X, y)
    spoilt = X.copy()
    spoilt.loc[first.counted_rows_] = [np.nan, 100.0, "south"]
    second = CertifiedClassifier(**first.get_params()).fit(spoilt, y)
    np.testing.assert_array_equal(first.decision_function(spoilt), second.decision_function(spoilt))
    assert (first.certificate_.eps > 0).tolist() == [False, True, False]


def test_predict_matches_names_and_flags_the_range(here, command):
    fresh = table(30, 1).drop(columns="kind")
    fresh.iloc[0, 0], fresh.iloc[1, 2] = 99, "unheard of"
    fresh.iloc[:, ::-1].rename(columns={"ward": " WARD"}).assign(x=1).to_csv(
        "fresh.csv", index=False, sep=";"
    )
    status, _, err = command("predict", "run", "fresh.csv", "--out", "answers.csv")
    answers = pd.read_csv("answers.csv")
    assert (status, answers["outside_range"].sum()) == (0, 1)
    assert "outside the declared range" in err
    assert set(answers["class"]) == {"'=1+1", ODD[0]}
    np.testing.assert_array_equal(answers["class"].str.lstrip("'"), load_run("run").predict(fresh))
    assert command("predict", "run", "fresh.csv", "--out", "answers.csv")[0] == 2
    fresh.iloc[:, 1:].to_csv("fresh.csv", index=False)
    assert f"no column {ODD[0]!r}" in command("predict", "run", "fresh.csv")[2]


def edit_record(change, reseal):
    record = json.loads(Path("run/certificate.json").read_text())
    change(record)
    Path("run/certificate.json").write_text(
        json.dumps(record | ({"seal": seal(record)} if reseal else {}))
    )


def edit_rows(row, column, value):
    rows = table(200, 0)
    rows.iloc[row, column] = value(rows.iloc[row, column])
    rows.to_csv("rows.csv", index=False)


def edit_model():
    with np.load("run/model.npz") as file:
        arrays = {**file, "core.coef": -file["core.coef"]}
    np.savez("run/model.npz", **arrays)


@pytest.mark.parametrize(
    ("tamper", "message"),
    [
        (
            lambda: edit_record(lambda r: r.update(bound=0.01), reseal=True),
            "The bound is stored as 0.01",
        ),
        (
            lambda: edit_record(lambda r: r.update(bound=0.9), reseal=False),
            "The bound is stored as 0.9",
        ),
        (
            lambda: edit_record(lambda r: r.update(statement="All is well."), reseal=False),
            "was changed",
        ),
        (
            lambda: edit_record(lambda r: r["certificates"][0].update(eps=100), reseal=True),
            "recomputed as",
        ),
        (
            lambda: edit_record(lambda r: r.update(confidence_level=0.99), reseal=True),
            "recomputed as",
        ),
        (
            lambda: edit_record(lambda r: r["split"]["counted_rows"].pop(), reseal=True),
            "that the seed draws",
        ),
        (lambda: edit_rows(7, 0, lambda value: value + 1e-3), "first in row 9"),
        (
            lambda: edit_rows(7, 3, lambda label: ODD[2 * (label == ODD[0])]),
            "labels or groups differ",
        ),
        (lambda: table(199, 0).to_csv("rows.csv", index=False), "199 rows"),
        (edit_model, "model.npz is not the model"),
        (lambda: Path("run/model.npz").write_text("gone"), "cannot be opened"),
    ],
)
def test_verify_says_what_was_changed(tamper, message, here, command):
    tamper()
    status, out, _ = command("verify", "run", "rows.csv")
    assert status == 1
    assert message in out


def test_verify_accepts_the_same_rows_saved_otherwise(here, command):
    table(200, 0).to_csv("other.csv.gz", index=False, sep=";", decimal=",")
    assert command("verify", "run", "other.csv.gz")[0] == 0


def test_an_altered_or_later_run_is_not_loaded(here):
    edit_model()
    with pytest.raises(ValueError, match="not the model file"):
        load_run("run")
    edit_record(lambda record: record.update(format=99), reseal=True)
    with pytest.raises(ValueError, match="later riskbound"):
        load_run("run")


def test_certifying_again_and_its_overlap(here, command):
    table(300, 5).to_csv("fresh.csv", index=False)
    status, out, err = command("certify", "fresh.csv", "--model", "run", "--json", "--out", "again")
    top, rows = json.loads(out)["certificates"][0], table(300, 5)
    expected = robust_error(
        load_run("run").model, rows.iloc[:, :3], rows["kind"], eps=0.3, feature_range=(-5, 6)
    )
    assert (status, top["n"], top["empirical"]) == (0, 300, expected.upper)
    assert "overlap" not in err
    assert command("verify", "again", "fresh.csv")[0] == 0
    command("certify", "rows.csv", "--model", "again", "--out", "twice")
    status, out, err = command("certify", "rows.csv", "--model", "twice", "--max-error", 0.9)
    assert status == 1
    assert load_run("twice").certificate.clean.assumptions[0].startswith("VIOLATED")
    assert "200 of these 200 rows overlap" in err
    assert "The bound does not hold" in out


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        ["--model", "poly"],
        ["--model", "lobag", "--method", "out-of-bag", "--eps", "0"],
        ["--model", "sparse", "--method", "vc,pac-bayes"],
        ["--model", "rbf", "--groups", "group"],
    ],
    ids=str,
)
def test_every_kind_of_run_verifies(options, command, tmp_path):
    rows = table(60, 0)
    rows.insert(0, "group", np.arange(60) // 2)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    options = options if "--eps" in options else [*options, "--eps", "0.1"]
    assert command("certify", tmp_path / "rows.csv", *options, "--out", tmp_path / "run")[0] == 0
    assert command("verify", tmp_path / "run", tmp_path / "rows.csv")[0] == 0
    assert np.mean(load_run(tmp_path / "run").predict(rows) == rows["kind"]) > 0.75


def test_a_sparse_run_takes_narrower_files(command, tmp_path, wine):
    dump_svmlight_file(wine[0][:80, :4], wine[1][:80], str(tmp_path / "rows"), zero_based=False)
    (tmp_path / "new").write_text("0 1:3\n0 1:-3\n")
    command("certify", tmp_path / "rows", "--model", "sparse", "--out", tmp_path / "run")
    assert command("verify", tmp_path / "run", tmp_path / "rows")[0] == 0
    assert command("predict", tmp_path / "run", tmp_path / "new")[1].split()[1:] == [
        "1,0,True",
        "2,1,True",
    ]


@pytest.mark.slow
def test_nothing_is_overwritten_unasked_or_left_half_written(here, command, monkeypatch):
    before, arguments = (
        Path("run/certificate.json").read_text(),
        ("certify", "rows.csv", "--model", "sparse"),
    )
    assert "earlier run" in command(*arguments, "--out", "run")[2]
    assert "not a run's" in command(*arguments, "--out", ".", "--force")[2]
    assert "Cannot write" in command(*arguments, "--out", "rows.csv/run")[2]

    def full_disk(path, content):
        if path.name == "report.html":
            raise OSError(28, "No space left on device")
        return write_bytes(path, content)

    write_bytes = Path.write_bytes
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full_disk)
        assert "No space left" in command(*arguments, "--out", "run", "--force")[2]
    assert (sorted(os.listdir()), Path("run/certificate.json").read_text()) == (
        ["rows.csv", "run"],
        before,
    )
    assert command(*arguments, "--out", "run", "--force")[0] == 0
    assert load_run("run").record["request"]["model"] == "sparse"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["linear", "rbf", "lobag"])
def test_runs_of_format_1_still_open(kind, command):
    assert command("verify", STORED / kind, STORED / "rows.csv")[0] == 0
    assert (
        command("predict", STORED / kind, STORED / "rows.csv")[1]
        == (STORED / f"{kind}.csv").read_text()
    )


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_report_in_a_browser(original):
    with sync_playwright() as driver:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        page = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=flags
        ).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((original / "run/report.html").as_uri())
        assert page.inner_text(".outcome").startswith("Error under attack: at most")
        assert page.inner_text(".cover + p").startswith("This page holds rows of the data")
        assert load_run(original / "run").certificate.statement in page.inner_text("#scope")
        assert all(text in page.inner_text("main") for text in ODD)
        assert page.locator("script").count() == 0
        assert page.locator("figure").count() > 0
        assert page.locator(".chart > svg").first.bounding_box()["width"] > 0
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_dropped_sparse_column_stays_dropped(command, tmp_path, wine):
    X, y = np.c_[wine[0][:100, :2], 100 * np.arange(100)], wine[1][:100]
    dump_svmlight_file(X, y, rows := str(tmp_path / "rows"), zero_based=False)
    arguments = "--drop", 3, "--model", "rbf", "--test", rows, "--json", "--out", tmp_path / "run"
    assert json.loads(command("certify", rows, *arguments)[1])["test"]["error"] < 0.2
    assert (
        "100 of these 100 rows overlap" in command("certify", rows, "--model", tmp_path / "run")[2]
    )


@pytest.mark.filterwarnings("ignore:.*duplicates")
def test_a_category_is_the_same_however_it_was_parsed():
    X, y = pd.DataFrame({"code": ["01", "02", "01", "02", "X9"] * 12}), [0, 1, 0, 1, 0] * 12
    model = CertifiedClassifier("sparse", random_state=0, assume="no-leak").fit(X, y)
    for cells in ([1, 2], [1.0, 2.0, np.nan], [" 1", "2.0"]):
        assert model.predict(pd.DataFrame({"code": cells}))[:2].tolist() == [0, 1]


def test_old_groups_are_noticed(command, tmp_path):
    for seed in (0, 1):
        table(60, seed).assign(g=np.arange(60) // 2).to_csv(tmp_path / f"{seed}.csv", index=False)
    command(
        "certify",
        tmp_path / "0.csv",
        "--groups",
        "g",
        "--model",
        "sparse",
        "--out",
        tmp_path / "run",
    )
    again = "certify", tmp_path / "1.csv", "--model", tmp_path / "run"
    assert "with --groups" in command(*again)[2]
    assert "30 groups have the name of one" in command(*again, "--groups", "g")[2]
