"""A statement names all that it leaves out."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from riskbound import (
    certify,
    certify_curve,
    load_run,
    robust_error,
)

from helpers.grades import graded

pytestmark = pytest.mark.usefixtures("one_fold")


@pytest.mark.slow
def test_the_kept_classes_are_named_and_the_others_counted(command):
    table = load_digits(as_frame=True).frame
    table[:900].to_csv("old.csv", index=False)
    table[900:].to_csv("new.csv", index=False)
    command("certify", "old.csv", "--classes", "0,1", "--model", "sparse", "--out", "run")
    _, out, errors = command("certify", "new.csv", "--model", "run", "--json", "--out", "again")
    record, n_others = json.loads(out), int((table["target"][900:] > 1).sum())
    assert record["statement"].endswith("of new rows of class 0 or 1.")
    assert record["n_left_out"] == {"unlabelled": 0, "other_classes": n_others}
    for text in (errors, Path("again/report.html").read_text()):
        assert f"Left out {n_others} of the 897 rows" in text
    for folder, rows in (("run", "old.csv"), ("again", "new.csv")):
        assert "of class 0 or 1" in load_run(folder).certificate.clean.statement
        assert "of class 0 or 1" in command("verify", folder, rows)[1]
    assert "class 0, 1 only" in command("predict", "run", "new.csv")[2]
    small = "--eps", 1, "--radius", 10, "--n", 20, "--draws", 2
    swept = command("sweep", "old.csv", "--classes", "0,1", *small)
    assert "of new rows of class 0 or 1" in swept[1]


def test_rows_without_a_label_narrow_the_statement(command):
    graded(100, 0).assign(y=lambda t: t["y"].mask(t.index < 7)).to_csv("rows.csv", index=False)
    out = command("certify", "rows.csv", "--model", "sparse")[1]
    assert "of new rows that have a label." in out.splitlines()[0]
    assert "left out 7 rows without a label" in out


@pytest.mark.slow
@pytest.mark.parametrize("form", [lambda X: X, lambda X: X.iloc[:, ::-1], np.asarray])
def test_what_the_model_reads_as_a_category_cannot_move(by_grade, form):
    y = (X := graded(200, 1)).pop("y")
    found = certify(by_grade.model, form(X), y, eps=0.1)
    assert found.fixed == ("grade",)
    assert "1 of the 2 features cannot be moved: grade" in found.statement
    assert "every feature" not in found.statement
    assert found.bound == certify(by_grade.model, X, y, eps=[0, 0.1]).bound
    assert "cannot be moved: grade" in certify_curve(by_grade.model, form(X), y).at(1).statement
    with pytest.warns(UserWarning, match="reads 'grade' as categories"):
        assert robust_error(by_grade.model, form(X), y, eps=0.1).exact


@pytest.mark.slow
def test_unknown_categories_are_counted(by_grade, command):
    graded(50, 1).assign(grade=lambda t: t["grade"].mask(t.index < 9, 7)).to_csv("new.csv")
    words = "9 of 50 rows have a category that is unknown to the model, such as '7'"
    assert words in command("predict", "run", "new.csv")[2]
    assert words in command("verify", "run", "new.csv")[1]
    again = json.loads(command("certify", "new.csv", "--model", "run", "--json")[1])
    assert again["warnings"][0].count("9 of 50 rows") > again["warnings"][0].count("'7'") == 0


@pytest.mark.slow
@pytest.mark.usefixtures("blank_plots")
def test_warnings_about_validity_travel_with_the_certificate(command):
    pd.concat([graded(60, 0)] * 2).to_csv("rows.csv", index=False)
    options = "--model", "sparse", "--eps", 0.1, "--feature-range", "-1,3"
    texts = [command("certify", "rows.csv", *options, "--out", "run")[1]]
    texts += [Path("run", name).read_text() for name in ("certificate.json", "report.html")]
    texts += [command("verify", "run", "rows.csv")[1], str(load_run("run").certificate.clean)]
    command(
        "sweep", "rows.csv", "--n", 30, "--draws", 2, "--radius", 10, *options[2:], "--out", "sweep"
    )
    texts += [Path("sweep", name).read_text() for name in ("sweep.json", "report.html")]
    for text in texts:
        assert "with copies of a row counted once" in text
        assert "outside the declared feature range" in text
