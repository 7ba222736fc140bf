"""--effort: it buys proofs, the output names it, and a run keeps it."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier

from riskbound import Attack, CertifiedClassifier, certify, load_run, robust_error
from riskbound.verification.families.network import row_search
from riskbound.verification.families.trees import verifier as trees

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def rows(n, seed):
    X = np.random.default_rng(seed).normal(size=(n, 5)).round(5)
    return X, 1 * (X[:, 0] * X[:, 1] + X[:, 2] > 0)


@pytest.fixture
def tiny_budgets(monkeypatch):
    monkeypatch.setattr(row_search, "MOST_BOUNDS", 1)
    monkeypatch.setattr(trees, "BUDGET", 1)
    monkeypatch.setattr(trees, "PLAIN_BUDGET", 1)


def network():
    return MLPClassifier((12, 12), learning_rate_init=0.05, max_iter=40, random_state=0)


@pytest.mark.usefixtures("tiny_budgets")
@pytest.mark.parametrize("model", [network(), RandomForestClassifier(15, random_state=0)])
def test_more_effort_proves_the_rows_that_the_remark_counts(model):
    model.fit(*rows(300, 0))
    X, y = rows(150, 1)
    usual, more = (Attack(0.8, norm=1, effort=effort) for effort in (None, 5000))
    found = robust_error(model, X, y, attack=usual)
    before, after = (certify(model, X, y, attack=attack) for attack in (usual, more))
    n_undecided = np.sum(~found.proven & ~found.fooled)
    counted = int(re.findall(r"(\d+) of the 150 counted rows", before.remarks[0])[0])
    assert n_undecided <= counted <= n_undecided + 3
    assert "Attack(..., effort=8)" in str(before)
    assert found.lower <= after.empirical < before.empirical
    assert (before.effort, after.effort, after.remarks) == (1, 5000, ())


@pytest.mark.slow
@pytest.mark.usefixtures("tiny_budgets")
def test_a_run_is_verified_and_predicts_with_its_effort(command, tmp_path):
    data, file, folder = (tmp_path / name for name in ("rows.csv", "net.skops", "run"))
    skops.io.dump(network().fit(*rows(300, 0)), file)
    X, y = rows(150, 1)
    pd.DataFrame(X, columns=list("abcde")).assign(y=y).to_csv(data, index=False)
    asked = "certify", data, "--model", file, "--eps", 0.8, "--norm", 1
    assert "--effort 8" in " ".join(command(*asked)[1].split())
    status, out, errors = command(*asked, "--effort", 5000, "--out", folder, "--json")
    assert status == 0, errors
    stated = json.loads(out)["certificates"][0]
    assert stated["effort"] == 5000
    assert command("verify", folder, data)[0] == 0
    run = load_run(folder)
    assert np.mean(~(run.stable(X) & (run.predict(X) == y))) == stated["empirical"]
    again = json.loads(command("certify", data, "--model", folder, "--json")[1])["certificates"][0]
    assert (again["effort"], again["empirical"]) == (5000, stated["empirical"])


@pytest.mark.slow
def test_verify_tries_harder_where_a_search_now_proves_less(monkeypatch, tmp_path):
    X, y = rows(400, 0)
    monkeypatch.setattr(row_search, "MOST_BOUNDS", 40)
    certified = CertifiedClassifier(network(), attack=Attack(0.8, norm=1, effort=2)).fit(X, y)
    assert certified.certificate_.effort == 2
    certified.run_.save(tmp_path / "run")
    table = pd.DataFrame(X).assign(y=y)
    monkeypatch.setattr(row_search, "MOST_BOUNDS", 10)
    assert load_run(tmp_path / "run").verify(table)
    monkeypatch.setattr(row_search, "MOST_BOUNDS", 1)
    assert not load_run(tmp_path / "run").verify(table)


@pytest.mark.parametrize("effort", [0, -1, 2.5, True, "much"])
def test_an_effort_is_a_positive_whole_number(effort, command):
    with pytest.raises(ValueError, match=r"effort.* takes a whole number"):
        Attack(0.1, effort=effort)
    status, _, errors = command("certify", "absent.csv", "--eps", 1, "--effort", effort)
    assert (status, "--effort" in errors) == (2, True)
