"""Saving a run of many rows looks at samples, and still refuses a model that differs."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from riskbound import certify_table
from riskbound.bounds import clopper_pearson
from riskbound.generators import GaussianClasses
from riskbound.report import illustrations
from riskbound.runs import faithful, writing
from riskbound.verification.registry import read_model


def table(n_rows, seed=0):
    X, y = GaussianClasses(3, 3).sample(n_rows, seed)
    return pd.DataFrame(X, columns=list("abc")).assign(y=y)


def fitted(model, seed=1):
    rows = table(300, seed)
    return model.fit(rows[list("abc")], rows.y)


@pytest.fixture(scope="module")
def draft():
    return certify_table(table(2400), model=fitted(LogisticRegression()), eps=0.3)._draft


@pytest.mark.parametrize(
    "options",
    [{}, {"positive": 1, "require": "recall>=0.6"}, {"sets": 0.9}, {"attacker": "1", "norm": 2}],
)
def test_a_run_that_was_not_replayed_verifies(options, monkeypatch):
    monkeypatch.delattr(faithful, "bound_differences")
    rows = table(1200)
    assert certify_table(rows, model=fitted(LogisticRegression()), eps=0.3, **options).verify(rows)


def test_a_stored_attack_that_wins_more_rows_is_refused(draft):
    run = writing.stored_run(draft)
    milder = certify_table(table(2400), model=fitted(LogisticRegression()), eps=0.01)._draft.proof
    with pytest.raises(ValueError, match="no longer proven safe"):
        faithful.require_faithful(run, milder, milder)


def test_a_form_that_fits_only_some_rows_gives_way_to_one_for_all(draft, monkeypatch):
    other = read_model(fitted(LogisticRegression(), seed=2))
    honest = writing.storable_model
    monkeypatch.setattr(
        writing,
        "storable_model",
        lambda model, X, threat: honest(model, X, threat) if len(X) == 2400 else other,
    )
    X = draft.proof.data.X
    assert np.array_equal(writing.stored_run(draft).model.predict(X), draft.proof.model.predict(X))
    monkeypatch.setattr(writing, "storable_model", lambda *_: other)
    with pytest.raises(ValueError, match="counted rows otherwise"):
        writing.stored_run(draft)


def test_a_curve_from_some_rows_counts_only_those(monkeypatch):
    monkeypatch.setattr(illustrations, "_MOST_ROWS_DRAWN", 100)
    tree = fitted(DecisionTreeClassifier(max_depth=3))
    proof = certify_table(table(1600), model=tree, eps=0.3)._draft.proof
    last = illustrations.illustrations_of(proof).curve.iloc[-1]
    n_lost = round(400 * last["empirical"])
    assert last["bound"] == pytest.approx(
        clopper_pearson(n_lost, 400, confidence_level=1 - 0.05 / 18)
    )


def test_a_curve_takes_only_as_many_rows_as_give_it_enough_errors(draft, monkeypatch):
    monkeypatch.setattr(illustrations, "_MOST_ROWS_DRAWN", 10)
    monkeypatch.setattr(illustrations, "_ENOUGH_ERRORS", 30)
    proof = draft.proof
    rows = illustrations._rows_for_curve(proof.model, proof.data, proof.certificate.threat)
    assert len(rows) * proof.certificate.empirical == pytest.approx(30, rel=0.15)


@pytest.mark.slow
def test_a_usual_run_imports_nothing_that_it_does_not_use(tmp_path):
    table(200).to_csv(tmp_path / "rows.csv", index=False)
    command = [
        "-X",
        "importtime",
        "-m",
        "riskbound",
        "certify",
        "rows.csv",
        "--model",
        "linear",
        "--out",
        "run",
    ]
    done = subprocess.run([sys.executable, *command], cwd=tmp_path, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "jinja2" in imported) == (0, True)
    assert imported.isdisjoint({"matplotlib", "duckdb", "treelite", "sklearn.datasets"})
