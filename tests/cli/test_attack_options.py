"""--move and --attacker, from the file to the stored run, against enumeration."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

from riskbound import load_run

from helpers.applicants import JOBS, applicants, by_enumeration

pytestmark = [
    pytest.mark.usefixtures("one_fold"),
    pytest.mark.filterwarnings("ignore:.*(duplicates|overlap|unknown to)"),
]
ATTACK = "--move", "income=0:2", "--move", "job=any", "--move", "debt=blank", "--attacker", "bad"
ALLOWED = {"income": [0, 0.5, 1, 1.5, 2], "job": [*JOBS, np.nan, "new"], "debt": [0, np.nan]}


def saved(path, n, seed=0):
    X, codes = applicants(n, seed)
    y = np.array(["bad", "good"])[codes]
    X.assign(verdict=y).to_csv(path, index=False)
    return X, y


def clopper_pearson(is_wrong):
    return beta.ppf(0.95, is_wrong.sum() + 1, (~is_wrong).sum())


@pytest.mark.slow
@pytest.mark.parametrize("model", ["linear", "trees"])
def test_a_run_keeps_the_whole_attack(model, command, tmp_path):
    data, fresh, folder = (tmp_path / name for name in ("rows.csv", "fresh.csv", "run"))
    X, y = saved(data, 400)
    status, out, errors = command("certify", data, "--model", model, *ATTACK, "--out", folder)
    assert status == 0, errors
    sentence = "of class bad raise income by up to 2, change job to any value and leave debt blank"
    assert sentence in " ".join(out.split())
    run = load_run(folder)

    def is_unsafe(X, y):
        return np.where(y == "bad", by_enumeration(run, X, y, ALLOWED), run.predict(X) != y)

    counted = run.record["split"]["counted_rows"]
    assert run.certificate.bound == pytest.approx(clopper_pearson(is_unsafe(X, y)[counted]))
    assert command("verify", folder, data)[0] == 0
    page = (folder / "report.html").read_text("utf-8")
    on_page = sentence.replace("of class", f"whose {run.record['label']} is")
    assert all(each in page for each in (on_page, "may change", "relies on"))

    X, y = saved(fresh, 150, seed=1)
    again = json.loads(command("certify", fresh, "--model", folder, "--json")[1])
    assert sentence in again["statement"]
    assert again["bound"] == pytest.approx(clopper_pearson(is_unsafe(X, y)))
    other = json.loads(
        command("certify", fresh, "--model", folder, "--move", "debt=-3:0", "--json")[1]
    )
    assert "attackers lower debt by up to 3" in other["statement"]
    lowered = by_enumeration(run, X, y, {"debt": [*np.arange(-3, 0.1, 0.25)]})
    assert other["bound"] == pytest.approx(clopper_pearson(lowered))

    _, _, notes = command("predict", folder, fresh, "--out", tmp_path / "answers.csv")
    answers = pd.read_csv(tmp_path / "answers.csv")
    assert "whatever its class" in " ".join(notes.split())
    assert (answers["stable"] != by_enumeration(run, X, answers["class"].to_numpy(), ALLOWED)).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--move salary=5", "salary"),
        ("--move income", "income=0:20"),
        ("--move income=", "does not say how 'income'"),
        ("--move income=5:20", "'income', from 5.0 to 20.0, leaves out zero"),
        ("--move income=-5", "'income' cannot be negative"),
        ("--move income=lots", "numbers in 'income'"),
        ("--move income=any", "'income' holds numbers"),
        ("--move income=0:inf", "'income' must be finite"),
        ("--move income=1 --move income=2", "'income' is given 2 ranges"),
        ("--move job=0.1sd", "'job' holds text"),
        ("--move verdict=any", "verdict"),
        ("--move income=1 --attacker ugly", "ugly"),
        ("--move income=1 --eps 1", "either --eps or --move"),
        ("--attacker bad", "Say how too"),
        ("--move job=any --method vc", "none encloses"),
    ],
)
def test_an_attack_that_cannot_be_meant_is_refused_by_name(options, cause, command, tmp_path):
    saved(tmp_path / "rows.csv", 100)
    status, _, errors = command("certify", tmp_path / "rows.csv", *options.split())
    assert status == 2
    assert cause in " ".join(errors.split())


@pytest.mark.slow
def test_the_attack_holds_for_a_test_file_and_for_groups(command, tmp_path):
    data, fresh = tmp_path / "rows.csv", tmp_path / "fresh.csv"
    saved(data, 300)
    X, y = saved(fresh, 200, seed=1)
    options = "--model", "linear", *ATTACK
    assert command("certify", data, "--test", fresh, *options, "--out", tmp_path / "one")[0] == 0
    run = load_run(tmp_path / "one")
    is_unsafe = np.where(y == "bad", by_enumeration(run, X, y, ALLOWED), run.predict(X) != y)
    assert run.record["test"]["robust_error"] == pytest.approx(is_unsafe.mean())

    X.assign(family=np.arange(200) // 2, verdict=y).to_csv(data, index=False)
    assert (
        command("certify", data, "--groups", "family", *options, "--out", tmp_path / "two")[0] == 0
    )
    run = load_run(tmp_path / "two")
    is_unsafe = np.where(y == "bad", by_enumeration(run, X, y, ALLOWED), run.predict(X) != y)
    counted = run.record["split"]["counted_rows"]
    assert run.certificate.empirical == pytest.approx(is_unsafe[counted].mean())
    assert run.certificate.empirical > run.certificate.clean.empirical


def test_a_number_beside_a_known_category_is_no_radius(command, tmp_path):
    X, y = applicants(100)
    X.assign(grade=np.arange(100) % 3 + 10, verdict=y).to_csv(tmp_path / "rows.csv", index=False)
    options = "--model", "linear", "--categorical", "grade", "--move", "grade=4,10"
    status, _, errors = command("certify", tmp_path / "rows.csv", *options)
    assert (status, "become '4', which no row holds" in errors) == (2, True)


@pytest.mark.slow
def test_names_and_categories_stay_text(command, tmp_path):
    X, y = applicants(200)
    X["job"] = X["job"].replace({"pilot": "<b>a=b, c</b>"})
    X.rename(columns={"job": "<i>x=y"}).assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    move = '<i>x=y="<b>a=b, c</b>",cook'
    asked = "--model", "linear", "--move", move, "--attacker", "0", "--out", tmp_path / "run"
    status, out, errors = command("certify", tmp_path / "rows.csv", *asked, "--json")
    assert status == 0, errors
    assert json.loads(out)["certificates"][0]["moves"][0]["categories"] == ["<b>a=b, c</b>", "cook"]
    page = (tmp_path / "run" / "report.html").read_text("utf-8")
    assert "&lt;b&gt;a=b, c" in page
    assert not any(tag in page for tag in ("<b>a=b", "<i>x"))


def test_the_defence_is_swept_in_multiples_of_the_attack(command, tmp_path):
    saved(tmp_path / "rows.csv", 300)
    asked = "--model", "trees", "--move", "income=0:4", "--attacker", "bad", "--eps", "0.5"
    status, out, errors = command("sweep", tmp_path / "rows.csv", *asked, "--json")
    assert status == 0, errors
    assert "of class bad raise income by up to 2 " in json.loads(out)["summary"][0]
