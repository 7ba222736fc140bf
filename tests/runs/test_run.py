"""A Run saves, reports and verifies, also if it was made from X and y."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from xgboost import XGBClassifier

from riskbound import (
    Attack,
    CertifiedClassifier,
    Monitor,
    Run,
    certify_table,
    certify_threshold,
    load_run,
)

from helpers.loans import FEATURES, NUMBERS, fitted, loans, pipeline

pytestmark = pytest.mark.usefixtures("one_fold")

TABLE = loans(400)
X = TABLE[FEATURES]
IS_BAD = TABLE.outcome == "bad"
RECALL = {"positive": "bad", "require": "recall>=0.6"}
CLIENTS = pd.Series(np.arange(400) // 2, name="client")
WEEKS = pd.Series(np.arange(400) // 10, name="week")
# The estimator's arguments, X, y, and the further arguments of fit.
FITS = {
    "named": ({"estimator": "linear", "eps": "0.1sd"}, X, TABLE.outcome, {}),
    "named, categories": (
        {"estimator": "linear", "attack": Attack({"job": "any"}, classes=["bad"]), **RECALL},
        X.astype({"job": "category"}),
        TABLE.outcome,
        {"by": "job"},
    ),
    "an array": ({"estimator": "sparse", "eps": 1}, X[NUMBERS].to_numpy(), IS_BAD * 1.0, {}),
    "truths": ({"estimator": pipeline(), "costs": {True: 4, False: 1}}, X, IS_BAD, {}),
    "digits as text": ({"estimator": pipeline()}, X, IS_BAD.map({True: "10", False: "2"}), {}),
    "groups": ({"estimator": pipeline()}, X, TABLE.outcome, {"groups": CLIENTS}),
    "time": ({"estimator": pipeline()}, X, TABLE.outcome, {"time": WEEKS}),
    "a threshold on probabilities": (
        {"estimator": pipeline(RandomForestClassifier(9, random_state=0)), **RECALL},
        X,
        TABLE.outcome,
        {},
    ),
    "abstaining": (
        {"estimator": "linear", "abstain": True, "require": "error<=0.2", "random_state": None},
        X,
        TABLE.outcome,
        {},
    ),
    "another method": ({"estimator": "linear", "method": "vc"}, X[NUMBERS], TABLE.outcome, {}),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:A requirement is not proven")
@pytest.mark.parametrize("name", FITS)
def test_a_classifiers_run_is_stored_as_that_of_its_table(name, command):
    arguments, X, y, further = FITS[name]
    model = CertifiedClassifier(**arguments).fit(X, y, **further)
    run = model.run_
    assert isinstance(run, Run)
    assert (run.certificate, run.passed) == (
        model.certificate_,
        model.meets_requirements_ is not False,
    )

    table = pd.DataFrame(X).rename(columns=str).assign(outcome=y)
    table = table.assign(**{each.name: each for each in further.values() if hasattr(each, "name")})
    table.to_csv("rows.csv", index=False)
    assert run.verify(table).differences == []
    assert run.verify("rows.csv").differences == []
    stored = Run(run.as_stored())
    assert [each.bound for each in stored.scorecard] == [each.bound for each in model.scorecard_]
    assert stored.predict(X).tolist() == model.predict(X).tolist()
    assert stored.stable(X).tolist() == model.stable(X).tolist() == run.stable(X).tolist()


@pytest.mark.slow
def test_a_run_of_sparse_rows_is_stored():
    X = sparse.csr_array(TABLE[NUMBERS].to_numpy())
    model = CertifiedClassifier("linear", eps=1).fit(X, IS_BAD * 1)
    model.run_.save("run")
    assert load_run("run").predict(X).tolist() == model.predict(X).tolist()


@pytest.mark.slow
def test_saving_and_reporting_replace_only_their_own(command):
    run = CertifiedClassifier("linear", eps=1).fit(X, TABLE.outcome).run_
    run.save("run")
    run.report("page.html")
    run.report("page.html")
    assert Path("page.html").read_bytes() == Path("run/report.html").read_bytes()
    assert run.certificate.statement in Path("page.html").read_text()
    TABLE.to_csv("rows.csv", index=False)
    assert command("verify", "run", "rows.csv")[0] == 0

    with pytest.raises(ValueError, match="force=True"):
        run.save("run")
    with pytest.raises(ValueError, match="not a run's"):
        run.save(".", force=True)
    for path, cause in {"rows.csv": "not a report", "run/report.html": "part of a run"}.items():
        with pytest.raises(ValueError, match=cause):
            run.report(path)
    run.save("run", force=True)
    load_run("run").save("copy")
    assert command("verify", "copy", "rows.csv")[0] == 0


def test_a_run_that_did_not_pass_says_so_when_it_is_loaded():
    run = certify_table(TABLE, model="linear", max_error=0.01, out="run")
    assert (run.passed, bool(run), load_run("run").passed) == (False, False, False)
    assert "passed=False" in repr(run)


def test_other_rows_do_not_verify():
    run = certify_table(TABLE, model="linear")
    verification = run.verify(TABLE.assign(debt=TABLE.debt.where(TABLE.index != 6, 1.0)))
    assert not verification
    assert verification.differences == ["The data differ in 1 rows, first in row 7."]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (
            CertifiedClassifier(
                make_pipeline(FunctionTransformer(lambda X: X), LogisticRegression())
            ),
            TABLE.outcome,
            "cannot be stored in a run",
        ),
        (CertifiedClassifier("linear"), IS_BAD.map({True: "a", False: "a "}), "read alike"),
        (
            CertifiedClassifier("linear", random_state=np.random.default_rng(0)),
            TABLE.outcome,
            "whole number",
        ),
    ],
)
def test_what_cannot_be_stored_is_refused_and_still_reported(model, y, cause):
    run = model.fit(X[NUMBERS], y).run_
    with pytest.raises(ValueError, match=cause):
        run.save("run")
    run.report("page.html")
    assert [path.name for path in Path().iterdir()] == ["page.html"]


@pytest.mark.slow
def test_rows_that_were_changed_since_are_not_saved():
    values = X[NUMBERS].to_numpy(copy=True)
    run = CertifiedClassifier("linear").fit(values, TABLE.outcome).run_
    values[:, 0] *= 2
    with pytest.raises(ValueError, match="has changed"):
        run.save("run")


def through_skops(model):
    content = skops.io.dumps(model)
    return skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))


@pytest.mark.slow
@pytest.mark.parametrize(
    "restored", [lambda model: pickle.loads(pickle.dumps(model)), through_skops]
)
def test_a_copied_classifier_keeps_its_results_and_none_of_its_rows(restored):
    model = CertifiedClassifier(pipeline(), eps=1, fixed=["owner"], **RECALL).fit(X, TABLE.outcome)
    assert np.float64(TABLE.income[17]).tobytes() not in pickle.dumps(model)
    run = restored(model).run_
    assert run.record == model.run_.record
    assert (run.passed, run.goal_.to_dict()) == (True, model.goal_.to_dict())
    assert run.stable(X).tolist() == model.stable(X).tolist()
    with pytest.raises(ValueError, match="keeps no rows"):
        run.save("run")
    assert copy.deepcopy(model).run_.verify(TABLE)


@pytest.mark.slow
def test_a_loaded_run_can_be_sent_to_a_worker():
    certify_table(TABLE, model="linear", out="run", **RECALL)
    run = pickle.loads(pickle.dumps(load_run("run")))
    assert run.verify(TABLE)
    assert run.predict(X).tolist() == load_run("run").predict(X).tolist()


@pytest.mark.slow
def test_a_run_is_monitored_alike_whether_or_not_it_is_saved():
    run = certify_table(TABLE, model="linear", eps=1, **RECALL)
    of_classifier = CertifiedClassifier(pipeline()).fit(X, TABLE.outcome).run_
    monitors = [Monitor(run), Monitor(of_classifier)]
    run.save("run")
    monitors.append(Monitor("run"))
    new = loans(200, 1)
    first, _, last = (each.update(new[FEATURES], new.outcome).certificate for each in monitors)
    assert first.to_dict() == last.to_dict()
    for monitor in monitors:
        with pytest.raises(ValueError, match="among the certified ones"):
            monitor.update(X, TABLE.outcome)


def test_a_thresholded_model_has_probabilities_and_knows_what_is_stable():
    model, attack = fitted(), Attack({"debt": 2})
    chosen = certify_threshold(model, X, TABLE.outcome, attack=attack, **RECALL).model
    np.testing.assert_array_equal(chosen.predict_proba(X), model.predict_proba(X))
    ends = [chosen.predict(X.assign(debt=X.debt + change)) for change in (-2, 2)]
    assert chosen.stable(X).tolist() == (ends[0] == ends[1]).tolist()
    assert 0.5 < chosen.stable(X).mean() < 1


def test_new_rows_take_the_form_of_the_certified_ones(tmp_path):
    # XGBoost takes a sparse row's absent cells as missing, and a dense row's zeros as zeros.
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 2, (900, 4)) * (rng.random((900, 4)) < 0.6)
    y = 1 * ((X[:, 0] == 0) | (np.abs(X[:, 0] - 1.5) < 0.2))
    y ^= rng.random(900) < 0.05
    for certified, other in (sparse.csr_array, np.asarray), (np.asarray, sparse.csr_array):
        model = CertifiedClassifier(XGBClassifier(n_estimators=5)).fit(certified(X), y)
        expected = model.estimator_.predict(certified(X))
        assert np.mean(model.estimator_.predict(other(X)) != expected) > 0.1
        model.run_.save(tmp_path / "run", force=True)
        for each in model, model.run_, load_run(tmp_path / "run"):
            np.testing.assert_array_equal(each.predict(other(X)), expected)
