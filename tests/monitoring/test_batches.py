"""Which batches a monitor refuses, how it knows their rows, and how one is taken back."""

import json
import shutil
from itertools import count

import numpy as np
import pandas as pd
import pytest

from riskbound import Monitor, certify_threshold, load_run
from riskbound.cli import main

pytestmark = pytest.mark.usefixtures("one_fold")


def loans(n, seed):
    rng = np.random.default_rng(seed)
    bad = rng.random(n) < 0.3
    debt, income = (rng.normal(size=(2, n)) + np.outer([1.5, -0.7], bad)).round(4)
    ids = [f"L{seed}{each:05}" for each in range(n)]
    return pd.DataFrame({"loan_id": ids, "debt": debt, "income": income, "bad": bad.astype(int)})


@pytest.fixture(scope="module")
def certified(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certified")
    loans(1500, 0).to_csv(folder / "old.csv", index=False)
    given = [folder / "old.csv", "--model", "linear", "--out", folder / "run"]
    assert main(["certify", *map(str, given)]) == 0
    return folder / "run"


@pytest.fixture
def run(certified, tmp_path):
    return shutil.copytree(certified, tmp_path / "run")


@pytest.fixture
def add(run, command, tmp_path):
    numbers = count(1)

    def monitor(rows, *options):
        path = tmp_path / f"batch{next(numbers)}.csv"
        rows.to_csv(path, index=False)
        status, out, err = command("monitor", run, path, "--json", *options)
        return status, json.loads(out) if out else err

    return monitor


def answers(run, rows):
    return load_run(run).predict(rows)


SPOILT = {
    "renamed": (lambda rows, _: rows.rename(columns={"bad": "outcome"}), "'outcome' looks like"),
    "renamed and recoded": (
        lambda rows, _: rows.assign(fate=rows.pop("bad").map({0: "paid", 1: "lost"})),
        "'fate' looks like",
    ),
    "recoded": (lambda rows, _: rows.replace({"bad": {1: 2}}), "seem to be recoded"),
    "copied": (lambda rows, said: rows.assign(bad=said), "copied from"),
    "only if accepted": (
        lambda rows, said: rows.assign(bad=rows["bad"].astype("Int64").mask(said == 1)),
        "goes with the model's answer",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", SPOILT)
def test_spoilt_labels_are_refused_and_nothing_is_logged(run, add, kind):
    spoil, cause = SPOILT[kind]
    rows = loans(400, 1)
    status, message = add(spoil(rows.copy(), answers(run, rows)))
    assert (status, cause in " ".join(message.split())) == (2, True)
    status, found = add(rows)
    assert (status, found["n_rows"], len(found["batches"])) == (0, 400, 1)


def test_labels_that_are_missing_at_random_are_left_out(add):
    rows = loans(400, 1).astype({"bad": "Int64"})
    rows.loc[::4, "bad"] = None
    status, found = add(rows)
    assert (status, found["n_rows"]) == (0, 300)


def test_a_batch_without_labels_proves_nothing(add):
    status, found = add(loans(400, 1).drop(columns="bad"))
    assert status == 0
    assert "Nothing is proven" in found["statement"]
    assert "100%" not in found["statement"]


@pytest.mark.slow
def test_a_cumulative_export_counts_each_loan_once(add):
    rows = loans(280, 1)
    for month, n in enumerate([70, 140, 210, 280], 1):
        # Each export has its own date and order, and values that were brought up to date.
        export = rows[:n].assign(exported=f"2026-0{month}-28", debt=rows["debt"] + month / 1000)
        status, found = add(export.sample(frac=1, random_state=month))
        assert (status, found["n_rows"]) == (0, n)


def test_row_numbers_that_start_anew_hide_no_rows(add):
    for month in (1, 2):
        status, found = add(loans(200, month).assign(loan_id=np.arange(200)))
        assert (status, found["n_rows"]) == (0, 200 * month)


@pytest.mark.slow
def test_a_withdrawn_batch_counts_for_nothing_and_stays_on_record(run, add, command):
    alone = add(loans(300, 1))[1]
    wrong = loans(300, 2)
    assert add(wrong.assign(bad=np.random.default_rng(0).permutation(wrong["bad"])))[0] == 1
    status, out, _ = command("monitor", run, "batch2.csv", "--withdraw", "--json")
    found = json.loads(out)
    assert (status, found["alarm"], found["bound"]) == (0, False, alone["bound"])
    assert [bool(each["withdrawn"]) for each in found["batches"]] == [False, True]
    assert "ithdrawn" in (run / "monitor.html").read_text("utf-8")
    assert add(wrong)[1]["n_rows"] == 600
    assert command("monitor", run, "unknown.csv", "--withdraw")[0] == 2


def test_a_batch_is_withdrawn_in_python(run):
    monitor, good, wrong = Monitor(load_run(run)), loans(300, 1), loans(300, 2)
    before = monitor.update(good, good["bad"]).certificate.bound
    assert monitor.update(wrong, 1 - wrong["bad"]).alarm
    status = monitor.withdraw(2)
    assert (status.alarm, status.certificate.bound) == (False, before)


def test_a_page_that_cannot_be_written_hides_no_alarm(run, add):
    (run / "monitor.html" / "in the way").mkdir(parents=True)
    assert add(loans(300, 1))[0] == 2
    wrong = loans(300, 2)
    status, found = add(wrong.assign(bad=1 - wrong["bad"]))
    assert (status, found["alarm"], found["n_rows"]) == (1, True, 600)


def test_a_balanced_batch_is_refused_where_the_certified_rows_were_not(add):
    balanced = loans(1500, 1).groupby("bad").head(300).sample(frac=1, random_state=0)
    status, message = add(balanced)
    assert status == 2
    assert "300 to 300, look designed" in message
    assert add(balanced, "--assume", "natural-shares")[0] != 2


def scored(n_positive, n_negative, seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation([1] * n_positive + [0] * n_negative)
    return rng.normal(size=len(y)) + 2 * y, y


@pytest.mark.parametrize("counts", [(500, 500), (213, 787), (100, 900), (2, 998)])
def test_a_batch_must_have_about_the_certified_prevalence(counts):
    found = certify_threshold(
        None, *scored(1000, 1000, 0), require="precision>=0.25", prevalence=0.05
    )
    monitor = Monitor(found)
    with pytest.raises(ValueError, match=r"prevalence of 5%, but .* Nothing was added"):
        monitor.update(*scored(*counts, 1))
    # The figure is a rough one, so a large batch at 6% passes.
    assert not monitor.update(*scored(1203, 18_797, 2)).alarm
    assert monitor.certificate.n == 20_000
    assert not any("prevalence" in text for text in monitor.certificate.assumptions)
