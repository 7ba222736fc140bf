"""A first run compiles the tree search in a second process, which must never get in the way."""

import subprocess
import sys
from contextlib import suppress

import numba
import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier

from riskbound import Attack, code_cache, robust_error
from riskbound.cli import main
from riskbound.verification.families.trees import ahead, box_search
from riskbound.verification.families.trees.rehearsal import rehearse
from riskbound.verification.families.trees.search import settle

X = np.random.default_rng(0).normal(size=(60, 2))
Y = 1 * (X.sum(axis=1) > 0)
TREES = GradientBoostingClassifier(n_estimators=5, random_state=0).fit(X, Y)
NEVER_ENDING = "print(flush=True); import time; time.sleep(600)"


@pytest.fixture
def started(monkeypatch):
    """Pretend that the cache is empty on two cores, and list the processes that are started."""
    processes = []
    start = ahead._started

    def noting(norm):
        processes.append(start(norm))
        return processes[-1]

    monkeypatch.setattr(ahead, "_started", noting)
    monkeypatch.setattr(ahead, "_COMMAND", (sys.executable, "-c", NEVER_ENDING))
    monkeypatch.setattr(ahead, "is_yet_to_be_cached", lambda *_: True)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    return processes


@pytest.mark.parametrize("norm", ["inf", "2", "1"])
def test_the_rehearsal_has_the_types_of_real_searches(monkeypatch, norm):
    types = []
    monkeypatch.setattr(box_search, "settle", lambda *given: types.append(numba.typeof(given)))
    # As no search closes, the one with multipliers follows.
    robust_error(TREES, X, Y, attack=Attack(0.5, norm=norm))
    real = set(types)
    types.clear()
    rehearse(np.inf if norm == "inf" else 2.0, with_multipliers=True)
    assert len(real) == 2
    assert set(types) == real


def test_the_process_is_ended_by_an_interrupt(started):
    with suppress(KeyboardInterrupt), ahead.compiling_search(is_box=True):
        ahead.wait_for_search(with_multipliers=False)
        raise KeyboardInterrupt
    assert started[0].poll() is not None
    assert not ahead._RUNNING


@pytest.mark.parametrize("command", [(sys.executable, "-c", "print(1 / 0)"), ("no such program",)])
def test_a_process_that_fails_changes_nothing(started, monkeypatch, capfd, command):
    expected = robust_error(TREES, X, Y, attack=Attack(0.5)).upper
    monkeypatch.setattr(ahead, "_COMMAND", command)
    with ahead.compiling_search(is_box=True):
        ahead.wait_for_search(with_multipliers=True)
        assert robust_error(TREES, X, Y, attack=Attack(0.5)).upper == expected
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "n_cores", "n_processes"),
    [
        ("--eps 0.1", 2, 1),
        ("--move a=1 --model trees", 2, 1),
        ("--eps 0.1", 1, 0),
        ("--eps 0.1 --jobs 1", 2, 0),
        ("--eps 0.1 --model linear", 2, 0),
        ("--eps 0.1 --model model.json", 2, 0),
        ("--eps 0.1 --method vc", 2, 0),
        ("", 2, 0),
    ],
)
def test_only_training_trees_under_attack_starts_it(
    started, monkeypatch, options, n_cores, n_processes
):
    monkeypatch.setattr("joblib.cpu_count", lambda: n_cores)
    assert main(["certify", "absent.csv", *options.split()]) == 2
    assert len(started) == n_processes
    assert all(each.poll() is not None for each in started)


def test_it_is_needed_only_while_a_writable_cache_lacks_the_search(monkeypatch):
    robust_error(TREES, X, Y, attack=Attack(0.5))
    assert settle.signatures
    assert not code_cache.is_yet_to_be_cached("settle", ahead.wait_for_search)
    assert code_cache.is_yet_to_be_cached("unknown", ahead.wait_for_search)

    def finding_no_folder(**_):
        raise RuntimeError("no locator available")

    monkeypatch.setattr(code_cache, "njit", finding_no_folder)
    assert not code_cache.is_yet_to_be_cached("unknown", ahead.wait_for_search)


def test_it_can_start_before_the_heavy_imports():
    script = f"import sys, riskbound.cli, {ahead.__name__}; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
