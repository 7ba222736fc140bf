"""Our own models and runs recognise the rows that trained them."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from riskbound import (
    CertifiedClassifier,
    LobagClassifier,
    RobustLinearSVC,
    certify,
    certify_table,
    load_run,
)
from riskbound.generators import GaussianClasses

from helpers.grades import graded

pytestmark = pytest.mark.usefixtures("one_fold")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["linear", "rbf", "poly", "lobag", SVC(kernel="sigmoid")], ids=str)
def test_every_model_recognises_its_training_rows(name):
    y = (X := graded(80, 0)).pop("y")
    model = CertifiedClassifier(name, random_state=0).fit(X, y)
    for each, rows in ((model, X), (model.estimator_, X.astype(float))):
        with pytest.warns(UserWarning, match=f"trained on {len(model.training_rows_)} of these 80"):
            assert "does not hold" in str(certify(each, rows, y))
    with warnings.catch_warnings(action="error"):
        certify(model, X.iloc[model.counted_rows_], y[model.counted_rows_])


@pytest.mark.slow
def test_a_stored_model_and_a_vote_recognise_their_training_rows(by_grade):
    y = (X := graded(300, 0)).pop("y")
    with pytest.warns(UserWarning, match=f"trained on {by_grade.record['n_training_rows']} of"):
        certify(by_grade.model, X, y)
    with pytest.warns(UserWarning, match="trained on 300 of"):
        certify(LobagClassifier(param_grid={}, n_estimators=3).fit(X, y), X, y)


def test_training_rows_are_recognised_however_they_are_saved(command):
    rows = graded(120, 0).assign(grade=lambda t: np.take(list("_abc"), t["grade"]))
    rows.to_csv("rows.csv", index=False)
    options = "--model", "sparse", "--test", "rows.csv"
    assert "trained on" in command("certify", "rows.csv", *options, "--out", "run")[2]
    other = rows.assign(grade=rows["grade"].str.upper()).astype({"size": "float32"})
    other.to_parquet("other.parquet")
    again = "certify", "other.parquet", "--model", "run", "--max-error", 0.9, "--out", "again"
    assert command(*again)[0] == 1
    fitted = CertifiedClassifier("rbf").fit(rows.iloc[:, :2], rows["y"])
    for model in (load_run("run"), load_run("again").model, fitted):
        with pytest.warns(UserWarning, match="was trained on"):
            assert certify(model, other.iloc[:, :2], rows["y"]).violations


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (CertifiedClassifier(LogisticRegression()), {}),
        (CertifiedClassifier(LogisticRegression()), {"positive": 1, "require": ["recall>=0.6"]}),
        (RobustLinearSVC(), {}),
    ],
)
def test_a_saved_run_keeps_the_rows_that_its_model_remembered(model, options):
    X, y = GaussianClasses(distance=3).sample(900, random_state=0)
    table = pd.DataFrame(X).add_prefix("x").assign(y=1 * (y > 0))
    training, counted, fresh = table[:300], table[300:600], table[600:]
    model = clone(model).fit(training.drop(columns="y"), training.y)
    certify_table(counted, model=model, **options).save("first")
    certify_table(fresh, model="first").save("second")
    for run in "first", "second":
        with pytest.warns(UserWarning, match="overlap the rows"):
            assert not certify_table(training, model=run).passed
