"""Goals on the command line: from the file to the verdict, the stored run and its report."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

from riskbound import certify, load_run
from riskbound.runs.hashes import seal

from helpers.applicants import applicants

pytestmark = pytest.mark.usefixtures("one_fold")

REQUIRE = "--positive", "bad", "--require", "recall>=0.7"


def table(n, seed=0):
    X, y = applicants(n, seed, 4)
    return X.assign(status=np.where(y == 0, "bad", "good"))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table(500).to_csv("loans.csv", index=False)
    table(300, 1).to_csv("fresh.csv", index=False)
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    risk = 1 / (1 + np.exp(16.5 - X["worst radius"]))
    labels = {"guess": np.where(risk > 0.5, "bad", "good"), "status": np.where(y, "good", "bad")}
    sites = np.where(X["mean texture"] > 20, "=north", "<b>south")
    pd.DataFrame({"site": sites, "risk": risk, **labels}).to_csv("scores.csv", index=False)


@pytest.fixture
def certified(command):
    def run(*arguments, status=0):
        found, out, errors = command("certify", *arguments, "--json")
        assert found == status, errors
        return json.loads(out)

    return run


def entry(record, metric, part=None):
    return next(e for e in record["scorecard"] if (e["metric"], e["slice"]) == (metric, part))


@pytest.mark.slow
def test_a_requirement_under_attack_from_the_file_to_the_run(certified, command):
    attack = "--move", "income=0:2", "--move", "job=any", "--attacker", "bad"
    record = certified(
        "loans.csv", *REQUIRE, *attack, "--by", "home", "--model", "trees", "--out", "run"
    )
    recall, run = entry(record, "recall"), load_run("run")
    assert (record["meets_requirements"], record["vacuous"]) == (True, False)
    assert (recall["side"], recall["attacked"], recall["bound"] >= 0.7) == ("lower", True, True)
    assert entry(record, "fpr")["empirical"] < 0.3
    assert (
        sum(entry(record, "recall", each)["n"] for each in ("own", "rent", "other")) == recall["n"]
    )
    assert run.scorecard.worst("recall").slice == record["worst_slices"]["recall"]
    assert command("verify", "run", "loans.csv")[0] == 0

    rows = pd.read_csv("loans.csv").iloc[run.record["split"]["counted_rows"]]
    is_bad, flagged = rows["status"] == "bad", run.predict(rows) == "bad"
    assert record["confusion"]["clean"]["fp"] == np.sum(flagged & ~is_bad)
    assert record["confusion"]["attacked"]["tp"] == np.sum(flagged & is_bad & run.stable(rows))
    with pytest.warns(UserWarning, match="was trained on"):
        assert certify(run.model, rows.iloc[:, :-1], rows["status"]).violations

    answers = pd.read_csv(io.StringIO(command("predict", "run", "fresh.csv")[1]))
    assert (answers["class"] == "bad").equals(answers["score"] >= record["threshold"])
    page = (run.folder / "report.html").read_text(encoding="utf-8")
    assert re.findall("<h2[^>]*>(.*)</h2", page)[:7] == [
        "The requirement is met",
        "Scorecard",
        "Gaps between slices",
        "By slice, under attack",
        "What happened to the counted rows",
        "What other thresholds would give",
        "What the attacker may change",
    ]

    again = certified("fresh.csv", "--model", "run")
    assert (again["threshold"], entry(again, "recall")["attacked"]) == (record["threshold"], True)
    anew = certified(
        "fresh.csv",
        "--model",
        "run",
        "--require",
        "precision>=0.5",
        "--assume=natural-shares",
        "--out",
        "anew",
    )
    assert anew["threshold"] != record["threshold"]
    assert (anew["n_counted_rows"], command("verify", "anew", "fresh.csv")[0]) == (255, 0)
    assert not certified("loans.csv", "--model", "run", *REQUIRE, status=1)["meets_requirements"]


@pytest.mark.slow
def test_costs_and_abstention_are_stored(certified, command):
    record = certified("loans.csv", "--model", "linear", "--cost", "BAD=5,good=1", "--out", "run")
    assert [each["metric"] for each in record["scorecard"]] == ["cost", "error"]
    assert load_run("run").scorecard["cost"].costs == (("bad", 5), ("good", 1))
    assert (record["threshold"], record["meets_requirements"]) == (None, None)
    assert command("verify", "run", "loans.csv")[0] == 0

    table(1000, 1).to_csv("fresh.csv", index=False)
    asked = "--abstain", "--require", "error<=0.1", "--eps", "0.5", "--two-sided"
    record = certified("fresh.csv", "--model", "run", *asked, "--out", "passing")
    assert [each["side"] for each in record["scorecard"]] == ["upper", "lower", "lower", "upper"]
    answers = pd.read_csv(io.StringIO(command("predict", "passing", "loans.csv")[1]))
    assert answers["class"].isna().equals(answers["score"] < record["threshold"])
    assert 0 < answers["class"].isna().sum() <= (~answers["stable"]).sum()
    assert not answers["stable"][answers["class"].isna()].any()
    assert command("verify", "passing", "fresh.csv")[0] == 0


def test_a_missed_requirement_fails_the_gate_and_says_what_it_takes(command):
    status, out, _ = command(
        "certify",
        "scores.csv",
        "--label",
        "status",
        "--scores",
        "risk",
        *REQUIRE[:3],
        "recall>=0.99",
    )
    assert status == 1
    assert out.startswith("Not met: recall of at least 99%. Proven: at least 98.5%")
    assert re.search(r"It would take about 8\d0 counted rows like these 569", out)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: r["scorecard"][1].update(bound=0.99), "stored as 0.99"),
        (lambda r: r["scorecard"][-1].update(slice="west"), "not about this model"),
        (lambda r: r["scorecard"][0].update(eps=5), "differs from the others in 'eps'"),
        (lambda r: r.update(scope="That is on any rows."), "'scope' does not follow"),
        (lambda r: r["confusion"]["clean"].update(fp=0), "too few mistakes"),
        (lambda r: r.update(threshold=0.5), "'threshold' does not follow"),
        (lambda r: r["requirements"][0].update(verdict="Met."), "'requirements' does not follow"),
        (lambda r: r["plan"].reverse(), "The bound on precision is stored as 0.8"),
    ],
)
def test_verify_sees_through_a_resealed_record(change, message, certified, command, tmp_path):
    asked = (
        "--label",
        "status",
        "--scores",
        "risk",
        *REQUIRE[:3],
        "precision>=0.8",
        "--metrics",
        "recall",
        "--by",
        "site",
    )
    certified("scores.csv", *asked, "--out", "run")
    record = json.loads((path := tmp_path / "run" / "certificate.json").read_text(encoding="utf-8"))
    change(record)
    path.write_text(json.dumps(record | {"seal": seal(record)}), encoding="utf-8")
    status, out, _ = command("verify", "run", "scores.csv")
    assert (status, message in out) == (1, True), out


def test_slices_are_data_and_stay_text(certified, command, tmp_path):
    rows = pd.read_csv("scores.csv")
    rows.loc[:24, "site"] = ["=NORTH", " =north ", "rare", *[None, "NA"] * 11]
    rows.loc[7, "status"] = None
    rows.to_csv("scores.csv", index=False)
    record = certified(
        "scores.csv",
        "--label",
        "status",
        "--scores",
        "risk",
        *REQUIRE,
        "--by",
        "Site",
        "--out",
        "run",
    )
    assert {each["slice"] for each in record["scorecard"]} == {
        None,
        "(blank)",
        "NA",
        "=north",
        "<b>south",
    }
    assert (
        "that have a label and whose site is =north" in entry(record, "f1", "=north")["statement"]
    )
    assert "that have a label" in record["scope"]
    assert "<b>" not in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    rows.assign(site=rows["site"].to_numpy()[::-1]).to_csv("moved.csv", index=False)
    assert "slices differ" in command("verify", "run", "moved.csv")[1]


@pytest.mark.parametrize("suffix", ["parquet", "npz", "xlsx"])
def test_scores_and_slices_come_from_any_format(suffix, certified):
    rows = pd.read_csv("scores.csv").drop(columns="guess").replace("=north", "north")
    rows.to_csv("scores.csv", index=False)
    if suffix == "npz":
        np.savez("scores.npz", X=np.zeros((569, 1)), **{k: list(rows[k]) for k in rows})
    else:
        (rows.to_parquet if suffix == "parquet" else rows.to_excel)(f"scores.{suffix}", index=False)
    asked = "--label", "status", "--scores", "risk", *REQUIRE, "--by", "site"
    found, expected = (certified(f"scores.{each}", *asked) for each in (suffix, "csv"))
    assert found["scorecard"] == expected["scorecard"]


def test_predictions_are_judged_as_they_are_and_scores_serve_several_classes(certified, command):
    record = certified("scores.csv", "--predictions", "guess", *REQUIRE)
    rows = pd.read_csv("scores.csv")
    recall = np.mean(rows["guess"][rows["status"] == "bad"] == "bad")
    assert (record["threshold"], entry(record, "recall")["empirical"]) == (
        None,
        pytest.approx(recall),
    )
    assert "auc" not in record["goal"]["metrics"]

    rows.loc[rows["status"] == "good", "status"] = ["fine", "good", "good"] * 119
    rows.to_csv("three.csv", index=False)
    found = certified(
        "three.csv", "--label", "status", "--scores", "risk", *REQUIRE, "--out", "run"
    )
    assert (
        found["threshold"]
        == certified("scores.csv", "--label", "status", "--scores", "risk", *REQUIRE)["threshold"]
    )
    kept = certified("three.csv", "--model", "run", "--classes", "bad,good", status=1)
    assert entry(kept, "error")["empirical"] < 0.2
    assert (found["classes"], command("verify", "run", "three.csv")[0]) == (["bad", "not bad"], 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("loans.csv --require recall", "keep the quotes"),
        ("loans.csv --positive worst", "no class 'worst'"),
        ("loans.csv --cost 5,1", "as in bad=5,good=1"),
        ("loans.csv --cost bad=5", "class 'good' too"),
        ("loans.csv --cost bad=5,Bad=1", "names a class twice"),
        ("loans.csv --abstain", "needs a level"),
        ("loans.csv --by status", "--by and --label name the same"),
        ("loans.csv --require fpr_gap<=0.1", "about slices"),
        ("loans.csv --positive bad --method vc", "Only the method holdout"),
        ("loans.csv --scores income", "has no score"),
        ("scores.csv --label status --scores guess", "takes numbers"),
        ("scores.csv --label status --scores risk --eps 1", "without an attacker"),
        ("scores.csv --label status --scores risk --predictions guess", "either"),
        ("loans.csv --threshold 0.3", "only trees"),
        ("scores.csv --predictions guess --abstain --require error<=0.1", "needs scores"),
    ],
)
def test_bad_requests_name_their_cause(arguments, message, command):
    status, _, errors = command("certify", *arguments.split())
    assert (status, message in errors) == (2, True), errors


def test_verify_and_monitor_name_the_bound_that_certify_printed(command):
    asked = "--predictions", "guess", "--positive", "bad", "--metrics", "error,recall,precision"
    scores = pd.read_csv("scores.csv").sample(frac=1, random_state=0)
    scores[:400].to_csv("old.csv", index=False)
    scores[400:].to_csv("new.csv", index=False)
    printed = command("certify", "old.csv", *asked, "--out", "run")[1]
    figure = re.search(r"at most ([\d.]+%)", printed)[1]
    assert f"at most {figure}" in command("verify", "run", "old.csv")[1]
    watched = " ".join(command("monitor", "run", "new.csv")[1].split())
    assert f"The run's scorecard has ≤ {figure}" in watched
