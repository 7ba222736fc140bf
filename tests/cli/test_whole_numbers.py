"""--whole and --limits, from the file to the stored run, against enumeration."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression

from riskbound import certify_table, load_run
from riskbound.runs.stored_sentences import _states_attack

pytestmark = pytest.mark.usefixtures("one_fold")

DECLARED = "--whole", "employers", "--limits", "employers=0:"
WORDS = "employers stays a whole number; employers stays at 0 or more"


def workers(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"pay": rng.normal(size=n).round(5), "employers": rng.poisson(2, n)})
    score = X.pay + 0.6 * X.employers + rng.normal(0, 0.3, n)
    return X.assign(verdict=np.where(score > 1, "good", "bad"))


def can_change(model, table, answers):
    X = table[["pay", "employers"]]
    tried = (X.assign(employers=(X.employers + step).clip(lower=0)) for step in (-1, 0, 1))
    return np.any([model.predict(rows) != answers for rows in tried], axis=0)


@pytest.mark.slow
def test_a_run_keeps_whole_numbers_and_limits(command, tmp_path):
    data, fresh, folder = (tmp_path / name for name in ("rows.csv", "fresh.csv", "run"))
    table = workers(400, 0)
    table.to_csv(data, index=False)
    asked = "--model", "linear", "--eps", 1.5, "--fixed", "pay", *DECLARED, "--examples"
    # With this split the model reads the count, so there are attacks to show.
    status, out, errors = command("certify", data, *asked, "--seed", 2, "--out", folder)
    assert status == 0, errors
    assert WORDS in " ".join(out.split())
    run = load_run(folder)
    lost = can_change(run, table, table.verdict)[run.record["split"]["counted_rows"]]
    assert run.certificate.bound == pytest.approx(beta.ppf(0.95, lost.sum() + 1, (~lost).sum()))
    assert command("verify", folder, data)[0] == 0
    page = (folder / "report.html").read_text("utf-8")
    shown = re.findall(r"<td>employers</td><td>\d+ → (.*?)</td>", page)
    assert shown
    assert all(each.isdecimal() for each in shown)

    table = workers(200, 1)
    table.to_csv(fresh, index=False)
    assert np.array_equal(run.stable(table), ~can_change(run, table, run.predict(table)))
    again = json.loads(command("certify", fresh, "--model", folder, "--json")[1])
    assert again["certificates"][0]["empirical"] == can_change(run, table, table.verdict).mean()
    assert WORDS in again["statement"]
    command("certify", data, "--model", "linear", "--out", rival := tmp_path / "rival")
    assert WORDS in command("compare", fresh, rival, folder, "--json")[1]
    assert WORDS in command("monitor", folder, fresh, "--json")[1]


def test_verify_needs_the_declaration_in_the_statement():
    table = workers(200, 0)
    model = LogisticRegression().fit(table[["pay", "employers"]], table.verdict)
    asked = {"eps": 1.5, "whole": "employers", "limits": {"employers": (0, None)}}
    run = certify_table(workers(100, 1), label="verdict", model=model, **asked).as_stored()
    threat = run.certificate.threat
    words = run.certificate.attack
    assert _states_attack(run, threat)
    for omitted in WORDS.split("; "):
        vars(run.certificate)["attack"] = words.replace(omitted, "")
        assert not _states_attack(run, threat)


@pytest.mark.slow
def test_an_example_with_a_fraction_names_the_option(tmp_path):
    table = workers(200, 0)
    model = LogisticRegression().fit(table[["pay", "employers"]], table.verdict)
    for plain_values in [{}, {"whole": ["employers"], "limits": {"employers": "0:"}}]:
        asked = {"move": ["employers=1.5", "pay=0.1"], "examples": True, **plain_values}
        run = certify_table(workers(100, 1), label="verdict", model=model, **asked)
        run.report(page := tmp_path / f"{len(plain_values)}.html")
        remarks = re.findall(r"only whole numbers in (\w+).*whole=", page.read_text("utf-8"))
        assert remarks == ([] if plain_values else ["employers"])


@pytest.mark.parametrize("limits", ["0:5", "a=5", "a=x:5", "a=5:1"])
def test_bad_limits_are_refused_before_the_file_is_read(limits, command):
    status, _, errors = command("certify", "absent.csv", "--eps", 1, "--limits", limits)
    assert (status, "--limits" in errors) == (2, True)
