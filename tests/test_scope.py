"""A statement is true of the model that predicts, and names all that it leaves out."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file, load_digits
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from riskbound import (
    CertifiedClassifier,
    LobagClassifier,
    certify,
    certify_curve,
    certify_predictions,
    load_run,
    robust_error,
)
from riskbound.runs import model_file
from riskbound.verification.families.kernel import kernels


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def graded(n, seed):
    rng = np.random.default_rng(seed)
    grade = rng.integers(1, 4, n)
    size = rng.normal(size=n).round(4)
    return pd.DataFrame({"grade": grade, "size": size, "y": 1 * (grade + 0.7 * size > 2)})


def stamped(n, seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=(n, 2)), 1.7e9 + rng.integers(200, size=n)]
    return X, 1 * (np.hypot(*X[:, :2].T) > 1.15)


@pytest.mark.parametrize("seed", range(5))
def test_sparse_distances_are_accurate_far_from_the_origin(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 30)) * (rng.random((40, 30)) < 0.3)
    X[:, :4] += 10.0 ** rng.integers(0, 11, 4) * (rng.random((40, 4)) < 0.8)
    found = kernels.squared_distances(sparse.csr_array(X[:25]), sparse.csr_array(X[15:]), 0.1)
    expected = cdist(X[:25], X[15:], "sqeuclidean")
    np.testing.assert_allclose(np.exp(-0.1 * found), np.exp(-0.1 * expected), atol=1e-11)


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


def test_lobag_answers_sparse_rows_as_dense_ones():
    X, y = stamped(120, 0)
    vote = LobagClassifier(SVC(), {"gamma": [0.01]}, n_estimators=5, random_state=0)
    expected = vote.fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(vote.fit(sparse.csr_array(X), y).predict_proba(X), expected)


def test_a_model_that_is_stored_wrongly_is_not_written(command, monkeypatch):
    graded(100, 0).to_csv("rows.csv", index=False)
    honest = model_file.to_arrays

    def faulty(model):
        return (arrays := honest(model)) | {"core.coef": -arrays["core.coef"]}

    monkeypatch.setattr(model_file, "to_arrays", faulty)
    status, out, errors = command("certify", "rows.csv", "--model", "linear", "--out", "run")
    assert (status, out, Path("run").exists()) == (2, "", False)
    assert "differ from the certified one" in errors


def flips_of_proven_rows(model, X, eps):
    y = model.predict(X)
    proven, rng = robust_error(model, X, y, eps=eps).proven, np.random.default_rng(0)
    flips = np.zeros(len(y), dtype=bool)
    for _ in range(12):
        moved = (X + 0.99 * eps * rng.choice([-1, 1], X.shape)).astype(X.dtype)
        flips |= model.predict(moved) != y
    return int(np.sum(flips & proven)), proven.mean()


@pytest.mark.parametrize("core", [LogisticRegression(), SVC(gamma=0.1)], ids=["plane", "kernel"])
@pytest.mark.parametrize("is_nested", [False, True])
def test_rounding_of_a_large_fixed_column_is_allowed_for(core, is_nested):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4))
    X[:, 3] += X[:, 0]
    y = 1 * (X[:, 0] + X[:, 1] > 0)
    X = (X + np.array([0, 0, 0, 1e6])).astype(np.float32)
    step = PCA(4, svd_solver="full")
    step = make_column_transformer((step, [0, 1, 2, 3])) if is_nested else step
    model = make_pipeline(step, core).fit(X[:200], y[:200])
    eps = np.array([0.02, 0.02, 0.02, 0])
    assert flips_of_proven_rows(model, X, eps)[0] == 0
    assert flips_of_proven_rows(model, X.astype(float), eps)[1] > 0.9


def test_a_linear_kernel_sums_products_that_cancel():
    X, y = np.random.default_rng(0).normal(size=(2000, 2)), np.arange(2000) % 2
    X[:, 0] += 2 * y
    model = SVC(kernel="linear").fit(X[:100], y[:100])
    # The same plane, with the rows moved so far out that libsvm's products lose their digits.
    model.support_vectors_ = model.support_vectors_ + np.array([0, 2e7])
    model._intercept_ = model._intercept_ + model.coef_[0, 1] * 2e7
    model.intercept_ = -model._intercept_
    assert flips_of_proven_rows(model, X + np.array([0, 2e7]), np.array([0.01, 0.01]))[0] == 0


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
    swept = command("sweep", "old.csv", "--classes", "0,1", "--eps", 1, "--n", 20, "--draws", 2)
    assert "of new rows of class 0 or 1" in swept[1]


def test_rows_without_a_label_narrow_the_statement(command):
    graded(100, 0).assign(y=lambda t: t["y"].mask(t.index < 7)).to_csv("rows.csv", index=False)
    out = command("certify", "rows.csv", "--model", "sparse")[1]
    assert "of new rows that have a label." in out.splitlines()[0]
    assert "left out 7 rows without a label" in out


@pytest.fixture
def by_grade(command):
    graded(300, 0).to_csv("rows.csv", index=False)
    options = "--categorical", "grade", "--model", "linear", "--eps", 0.2
    assert command("certify", "rows.csv", *options, "--out", "run")[0] == 0
    return load_run("run")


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


def test_a_stored_run_keeps_each_class_without_the_attacker(by_grade):
    rows = graded(300, 0).iloc[by_grade.record["split"]["counted_rows"]]
    wrong = by_grade.predict(rows) != rows["y"]
    for label, attacked in by_grade.certificate.per_class.items():
        assert (attacked.clean.quantity, attacked.clean.eps) == ("class_error", 0)
        assert attacked.clean.empirical == wrong[rows["y"] == label].mean()
        assert attacked.clean.bound <= attacked.bound
    assert any(each.clean.bound < each.bound for each in by_grade.certificate.per_class.values())


def test_unknown_categories_are_counted(by_grade, command):
    graded(50, 1).assign(grade=lambda t: t["grade"].mask(t.index < 9, 7)).to_csv("new.csv")
    words = "9 of 50 rows have a category that is unknown to the model, such as '7'"
    assert words in command("predict", "run", "new.csv")[2]
    assert words in command("verify", "run", "new.csv")[1]
    again = json.loads(command("certify", "new.csv", "--model", "run", "--json")[1])
    assert again["warnings"][0].count("9 of 50 rows") > again["warnings"][0].count("'7'") == 0


@pytest.mark.parametrize("name", ["linear", "rbf", "poly", "lobag", SVC(kernel="sigmoid")], ids=str)
def test_every_model_recognises_its_training_rows(name):
    y = (X := graded(80, 0)).pop("y")
    model = CertifiedClassifier(name, random_state=0).fit(X, y)
    for each, rows in ((model, X), (model.estimator_, X.astype(float))):
        with pytest.warns(UserWarning, match=f"trained on {len(model.training_rows_)} of these 80"):
            assert "does not hold" in str(certify(each, rows, y))
    with warnings.catch_warnings(action="error"):
        certify(model, X.iloc[model.counted_rows_], y[model.counted_rows_])


def test_a_stored_model_and_a_vote_recognise_their_training_rows(by_grade):
    y = (X := graded(300, 0)).pop("y")
    with pytest.warns(UserWarning, match=f"trained on {by_grade.record['n_training_rows']} of"):
        certify(by_grade.model, X, y)
    with pytest.warns(UserWarning, match="trained on 300 of"):
        certify(LobagClassifier(param_grid={}, n_estimators=3).fit(X, y), X, y)


def test_warnings_about_validity_travel_with_the_certificate(command):
    pd.concat([graded(60, 0)] * 2).to_csv("rows.csv", index=False)
    options = "--model", "sparse", "--eps", 0.1, "--feature-range", "-1,3"
    texts = [command("certify", "rows.csv", *options, "--out", "run")[1]]
    texts += [Path("run", name).read_text() for name in ("certificate.json", "report.html")]
    texts += [command("verify", "run", "rows.csv")[1], str(load_run("run").certificate.clean)]
    command("sweep", "rows.csv", "--n", 30, "--draws", 2, *options[2:], "--out", "sweep")
    texts += [Path("sweep", name).read_text() for name in ("sweep.json", "report.html")]
    for text in texts:
        assert "with copies of a row counted once" in text
        assert "outside the declared feature range" in text


def test_a_constant_model_is_named_in_the_first_lines(command):
    rows = graded(400, 0).assign(y=np.where(np.arange(400) % 25, "good", "bad"))
    rows.to_csv("rows.csv", index=False)
    options = "--model", "linear", "--max-error", 0.2
    status, out, _ = command("certify", "rows.csv", *options, "--out", "run")
    assert status == 1
    assert "always gives the same answer, good" in out.splitlines()[1]
    assert "always gives the same answer" in Path("run/report.html").read_text()
    assert "always gives" in str(certify_predictions(rows["y"], ["good"] * 400))
    assert (
        "spends the risk of failure (δ) again"
        in command("certify", "rows.csv", *options[:3], 0.05)[1]
    )


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_a_model_that_ignores_the_attacker_is_named(form):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = X[:, 0] > 0
    model = LogisticRegression().fit(X, y)
    assert not certify(model, form(X), y, eps=[1e-9, 0], assume="no-leak").remarks
    model.coef_[0, 1] = 1e-9
    assert "ignores every column that the attacker" in str(
        certify(model, form(X), y, eps=[0, 1], assume="no-leak")
    )


def test_a_dropped_sparse_column_is_ignored_from_python_too(command):
    X, y = stamped(100, 0)
    dump_svmlight_file(X, y, "rows.svm", zero_based=False)
    command("certify", "rows.svm", "--drop", 3, "--model", "rbf", "--out", "run")
    assert np.mean(load_run("run").predict(sparse.csr_array(X)) == y) > 0.85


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


def test_a_run_verifies_with_the_options_that_it_was_given(command):
    with pd.ExcelWriter("book.xlsx") as book:
        for name, n in (("old", 80), ("new", 60)):
            graded(n, n).to_excel(book, sheet_name=name, index=False)
    command("certify", "book.xlsx", "--sheet", "old", "--model", "sparse", "--out", "run")
    command("certify", "book.xlsx", "--sheet", "new", "--model", "run", "--out", "again")
    assert command("verify", "again", "book.xlsx")[0] == 0
    assert "reads" in command("certify", "book.xlsx", "--model", "run", "--drop", "size")[2]
