"""Rows that are verified in threads, or on a cluster, get the verdicts that one core gives."""

import json
import socket
import threading

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.neural_network import MLPClassifier
from xgboost import XGBClassifier

from riskbound import Attack, certify, certify_interval, certify_table, robust_error
from riskbound.options import spelled_as_flags, typed_command
from riskbound.parallel import in_threads, using_workers
from riskbound.verification.families.trees import ensemble
from riskbound.verification.families.trees.verifier import TreeVerifier

X = np.random.default_rng(0).normal(size=(500, 3))
NUMBERS = X[:, 0] + X[:, 1] * X[:, 2] + np.random.default_rng(1).normal(size=500) / 4
Y = 1 * (NUMBERS > 0.3)


@pytest.fixture
def threads(monkeypatch):
    """Makes small chunks for trees, and collects the names of the threads that verify them."""
    names = set()
    verify = TreeVerifier._verify

    def noting(self, rows):
        names.add(threading.current_thread().name)
        return verify(self, rows)

    monkeypatch.setattr(ensemble, "_WALKS_IN_CHUNK", 1)
    monkeypatch.setattr(TreeVerifier, "_verify", noting)
    return names


def test_results_and_errors_come_in_order_and_threads_keep_the_callers_settings():
    second_has_failed = threading.Event()

    def work(number):
        if number == 1:
            assert second_has_failed.wait(60)
        if number == 2:
            second_has_failed.set()
        if number:
            raise KeyError(number)
        return typed_command()

    with spelled_as_flags("typed"), using_workers(3), in_threads(work, range(3)) as results:
        assert next(results) == "typed"
        with pytest.raises(KeyError, match="1"):
            next(results)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [GradientBoostingClassifier(n_estimators=10), MLPClassifier((6, 6), max_iter=50)],
    ids=["trees", "network"],
)
def test_threads_change_no_verdict_and_no_attack(model, threads):
    model.set_params(random_state=0).fit(X[:200], Y[:200])
    one, three = (robust_error(model, X[200:], Y[200:], eps=0.2, n_jobs=n) for n in (1, 3))
    assert 0 < one.proven.sum() < 300
    for name in ("proven", "fooled", "examples"):
        np.testing.assert_array_equal(getattr(one, name), getattr(three, name))
    bounds = {certify(model, X[200:], Y[200:], eps=0.2, n_jobs=n).bound for n in (None, 2)}
    assert len(bounds) == 1
    assert isinstance(model, MLPClassifier) or len(threads) > 1


def test_joblibs_setting_governs_the_functions_without_n_jobs(threads):
    model = GradientBoostingRegressor(n_estimators=10, random_state=0).fit(X[:200], NUMBERS[:200])
    alone = certify_interval(model, X[200:], NUMBERS[200:], attack=Attack(0.1))
    assert len(threads) == 1
    with joblib.parallel_config(n_jobs=2):
        spread = certify_interval(model, X[200:], NUMBERS[200:], attack=Attack(0.1))
    assert len(threads) > 1
    assert spread.certificate.half_width == alone.certificate.half_width


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_an_impossible_number_of_cores_is_refused(n_jobs):
    model = GradientBoostingClassifier(n_estimators=1).fit(X, Y)
    with pytest.raises(ValueError, match="n_jobs= takes a number of cores"):
        robust_error(model, X, Y, eps=0.1, n_jobs=n_jobs)


@pytest.fixture
def gate(tmp_path):
    """The arguments that certify a model's file."""
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    XGBClassifier(n_estimators=10, max_depth=3).fit(frame[:200], Y[:200]).save_model("model.json")
    frame.assign(label=Y)[200:].to_csv("rows.csv", index=False)
    return ["certify", "rows.csv", "--model", "model.json", "--eps", "0.1"]


@pytest.mark.slow
def test_a_cluster_gives_the_same_run_and_predictions(command, gate, threads, tmp_path):
    arguments = [*gate, "--require", "recall>=0.5", "--json", "--out", "run"]
    status, alone, errors = command(*arguments)
    assert status == 0, errors
    predicted = command("predict", "run", "rows.csv")[1]
    (tmp_path / "run").rename("first")
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **local) as cluster:
        address = cluster.scheduler_address

        def on_cluster(*words):
            threads.clear()
            status, out, errors = command(*words)
            assert status == 0, errors
            assert any("Dask" in name for name in threads), threads
            return out

        assert json.loads(on_cluster(*arguments, "--scheduler", address)) == json.loads(alone)
        assert on_cluster("predict", "run", "rows.csv", f"--scheduler={address}") == predicted
        run = certify_table("rows.csv", model="model.json", eps=0.1, scheduler=address)
        rows = pd.read_csv("rows.csv").iloc[:, :3]
        np.testing.assert_array_equal(run.stable(rows, scheduler=address), run.stable(rows))
        threads.clear()
        with Client(address) as client, joblib.parallel_config("dask", client=client):
            run.stable(rows)
        assert all("Dask" in name for name in threads)
    for name in ("certificate.json", "report.html"):
        assert (tmp_path / "run" / name).read_text() == (tmp_path / "first" / name).read_text()


def test_a_scheduler_that_does_not_answer_is_named_before_any_work(command, gate, monkeypatch):
    monkeypatch.setattr("riskbound.parallel.cluster._SECONDS_TO_CONNECT", 0.1)
    monkeypatch.setattr("riskbound.api.table.opened_table", lambda *_: pytest.fail("It began."))
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        status, out, errors = command(*gate, "--scheduler", address)
    assert (status, out, errors.count("\n")) == (2, "", 1)
    assert f"Cannot reach a Dask scheduler at {address}" in errors


def test_a_policy_cannot_name_a_scheduler(command, tmp_path):
    (tmp_path / "policy.toml").write_text('scheduler = "somewhere"')
    status, _, errors = command("certify", "wine", "--config", "policy.toml")
    assert (status, "scheduler cannot be set" in errors) == (2, True)
