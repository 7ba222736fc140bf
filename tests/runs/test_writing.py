"""What a run stores predicts and verifies as what was certified."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from riskbound import (
    load_run,
)
from riskbound.runs import model_file

from helpers.grades import graded

pytestmark = pytest.mark.usefixtures("one_fold")


def stamped(n, seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=(n, 2)), 1.7e9 + rng.integers(200, size=n)]
    return X, 1 * (np.hypot(*X[:, :2].T) > 1.15)


@pytest.mark.slow
def test_a_stored_sparse_kernel_model_keeps_its_stable_answers(command):
    X, y = stamped(100, 0)
    dump_svmlight_file(X, y, "rows.svm", zero_based=False)
    assert command("certify", "rows.svm", "--model", "rbf", "--eps", 0.02, "--out", "run")[0] == 0
    assert command("verify", "run", "rows.svm")[0] == 0
    run, rng = load_run("run"), np.random.default_rng(1)
    answers, stable = run.predict(sparse.csr_array(X)), run.stable(sparse.csr_array(X))
    assert stable.mean() > 0.5
    for _ in range(10):
        moved = X + rng.choice([-0.0199, 0.0199], X.shape)
        for form in (np.asarray, sparse.csr_array):
            assert np.all(run.predict(form(moved))[stable] == answers[stable])


def test_a_model_that_is_stored_wrongly_is_not_written(command, monkeypatch):
    graded(100, 0).to_csv("rows.csv", index=False)
    honest = model_file.to_arrays

    def faulty(model):
        return (arrays := honest(model)) | {"core.coef": -arrays["core.coef"]}

    monkeypatch.setattr(model_file, "to_arrays", faulty)
    status, out, errors = command("certify", "rows.csv", "--model", "linear", "--out", "run")
    assert (status, out, Path("run").exists()) == (2, "", False)
    assert "differ from the certified one" in errors


def test_a_stored_run_keeps_each_class_without_the_attacker(by_grade):
    rows = graded(300, 0).iloc[by_grade.record["split"]["counted_rows"]]
    wrong = by_grade.predict(rows) != rows["y"]
    for label, attacked in by_grade.certificate.per_class.items():
        assert (attacked.clean.quantity, attacked.clean.eps) == ("class_error", 0)
        assert attacked.clean.empirical == wrong[rows["y"] == label].mean()
        assert attacked.clean.bound <= attacked.bound
    assert any(each.clean.bound < each.bound for each in by_grade.certificate.per_class.values())


def test_a_dropped_sparse_column_is_ignored_from_python_too(command):
    X, y = stamped(100, 0)
    dump_svmlight_file(X, y, "rows.svm", zero_based=False)
    command("certify", "rows.svm", "--drop", 3, "--model", "rbf", "--out", "run")
    assert np.mean(load_run("run").predict(sparse.csr_array(X)) == y) > 0.85


def test_a_run_verifies_with_the_options_that_it_was_given(command):
    with pd.ExcelWriter("book.xlsx") as book:
        for name, n in (("old", 80), ("new", 60)):
            graded(n, n).to_excel(book, sheet_name=name, index=False)
    command("certify", "book.xlsx", "--sheet", "old", "--model", "sparse", "--out", "run")
    command("certify", "book.xlsx", "--sheet", "new", "--model", "run", "--out", "again")
    assert command("verify", "again", "book.xlsx")[0] == 0
    assert "reads" in command("certify", "book.xlsx", "--model", "run", "--drop", "size")[2]
