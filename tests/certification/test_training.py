"""Training survives wild cells and hopeless attacks."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from riskbound import CertifiedClassifier, LobagClassifier
from riskbound.certification.selection.fallback import loses_to_constant
from riskbound.certification.selection.wild_cells import TameRange
from riskbound.certification.splits import Sample
from riskbound.inputs import own_stream
from riskbound.models.constant import ConstantClassifier
from riskbound.solvers import libsvm
from riskbound.threat import Attack


def blobs(n=120):
    y = np.arange(n) % 2
    return np.random.default_rng(0).normal(size=(n, 2)) + np.outer(4 * y - 2, [1, 0]), y


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("value", [1e4, -1e12])
def test_wild_cells_are_found(form, value):
    X = np.column_stack([blobs()[0], np.arange(120) < 3])
    X[[5, 6, 7, 8], [0, 0, 1, 2]] = value
    assert np.flatnonzero(TameRange.learn(form(X)).is_wild(form(X))).tolist() == [5, 6, 7, 8]


def test_heavy_tails_are_not_wild(public_data):
    X = pd.read_csv(public_data("spambase.csv.gz")).sample(frac=1, random_state=0)
    assert not TameRange.learn(X[:460]).is_wild(X).any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "method", "position"),
    [
        ("sparse", "holdout", 3),
        ("poly", "compression", 3),
        ("linear", "compression", 100),
        ("linear", "pick-to-learn-cold", 100),
    ],
)
def test_a_wild_cell_neither_ruins_a_model_nor_escapes_the_count(name, method, position):
    X, y = blobs()
    row = Sample.shuffled(X, y, None, None, own_stream(0)).index[position]
    wild = X.copy()
    wild[row, 0] = -1e9 if y[row] else 1e9
    model = CertifiedClassifier(name, method=method, eps=0.1, random_state=0).fit(wild, y)
    # The best rule errs on 2.3%.
    assert model.score(*blobs(2000)) > 0.93
    assert row not in model.training_rows_
    assert (row in model.counted_rows_) == (position == 100)
    counted = model.counted_rows_
    assert model.certificate_.empirical >= np.mean(model.predict(wild[counted]) != y[counted])


def test_a_run_without_its_wild_row_says_so_and_verifies(command, tmp_path):
    X, y = blobs(60)
    X[Sample.shuffled(X, y, None, None, own_stream(0)).index[0], 0] = 9999
    pd.DataFrame(X, columns=["a", "b"]).assign(y=y).to_csv(data := tmp_path / "t.csv", index=False)
    out = command(
        "certify", data, "--model", "sparse", "--assume", "no-leak", "--out", tmp_path / "run"
    )[1]
    assert "Training left out 1 of 30 rows" in out
    assert command("verify", tmp_path / "run", data)[0] == 0


def test_noise_in_many_columns_gets_a_constant_answer_that_verifies(command, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 40))).add_prefix("x")
    table.assign(y=["a", "b", "b"] * 10).to_csv(data := tmp_path / "noise.csv", index=False)
    run = tmp_path / "run"
    status, out, _ = command("certify", data, "--model", "poly", "--eps", "1", "--out", run)
    assert (status, "ConstantClassifier (answer=b)" in out) == (0, True)
    assert not np.load(run / "model.npz")["core.coef"].any()
    assert command("verify", run, data)[0] == 0


@pytest.mark.parametrize(("intercept", "loses"), [(0.0, True), (1.0, False)])
def test_an_intercept_at_a_tie_loses_to_a_constant(intercept, loses):
    X, y = blobs()
    model = ConstantClassifier(1).fit(X, y)
    model.coef_[:], model.intercept_[:] = 1e-9, intercept
    training = Sample.shuffled(X, y, None, None, own_stream(0))
    assert loses_to_constant(model, 0.5, training, Attack(10).on(X)) == loses


@pytest.mark.parametrize("answer", ["a", "b", "c"])
def test_a_constant_gives_its_answer(answer):
    X = np.eye(3)
    for y in (["a", "b", "c"], ["ab", answer, answer]):
        assert ConstantClassifier(answer).fit(X, y).predict(X).tolist() == [answer] * 3


def test_a_capped_fit_compresses_to_no_fewer_rows_than_the_optimum(monkeypatch):
    X, y = blobs()
    exact = SVC(gamma=0.5, tol=1e-10).fit(X, y)
    monkeypatch.setattr(libsvm, "iteration_cap", lambda n_rows: 3)
    model = CertifiedClassifier(SVC(gamma=0.5), method="compression", random_state=0).fit(X, y)
    assert model.estimator_.n_iter_ == 3
    assert model.certificate_.parameters["compressed"] >= len(exact.support_)


@pytest.mark.parametrize(
    "wrap", [lambda svm: svm, lambda svm: make_pipeline(FunctionTransformer(), svm)]
)
def test_members_stop_at_the_cap(wrap):
    X = 1e4 * np.random.default_rng(0).normal(size=(20, 2))
    svm = wrap(SVC(kernel="linear"))
    with pytest.warns(ConvergenceWarning, match="max_iter=200000"):
        LobagClassifier(svm, {}, n_estimators=3, random_state=0).fit(X, np.arange(20) % 2)
