"""Commands that are interrupted, short of room, or spread over a real local cluster."""

import errno
import json
import os
import signal
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pytest
from distributed import Client

from riskbound.parallel import run_tasks
from riskbound.parallel.cells import CellStore, resumable
from riskbound.parallel.cluster import on_cluster
from riskbound.report import study_pages

pytestmark = pytest.mark.usefixtures("blank_plots")

ROWS = ["digits", "--classes", "3,8", "--json"]
SWEEP = ["sweep", *ROWS, "--eps", "5%,10%", "--radius", "1,3,10", "--n", "60", "--draws", "4"]
DIAGNOSE = ["diagnose", *ROWS, "--rounds", "60", "--C", "1,10"]


def started(*arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def table_of(command, *arguments):
    status, out, errors = command(*arguments)
    assert status == 0, errors
    return json.loads(out)["table"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "stop"),
    [(SWEEP, signal.SIGKILL), (DIAGNOSE, signal.SIGINT)],
    ids=["kill", "ctrl-c"],
)
def test_a_stopped_command_resumes(command, cache, tmp_path, arguments, stop):
    expected, out = table_of(command, *arguments), ["--out", tmp_path / "run"]
    process = started("riskbound", *arguments, *out)
    wait_for(lambda: len(list(cache.glob("*.cell"))) >= 2)
    process.send_signal(stop)
    errors = process.communicate()[1]
    if stop == signal.SIGINT:
        assert (process.returncode, "Traceback" in errors, "resumes" in errors) == (
            130,
            False,
            True,
        )
    assert not list(tmp_path.iterdir())

    assert "Resuming" not in command(*arguments, "--seed", 1)[2]
    status, printed, errors = command(*arguments, *out)
    assert (status, "Resuming" in errors) == (0, True)
    assert json.loads(printed)["table"] == expected
    assert not list(cache.glob("*.cell"))


CALLS = []


def scaled_sum(factor, values):
    CALLS.append(factor)
    return factor * values.sum()


def interrupted(factors, values):
    """The results, with their cells left behind, and the tasks that really ran."""
    CALLS.clear()
    found = []

    def work():
        with resumable(lambda *_: None):
            found.extend(run_tasks([partial(scaled_sum, each) for each in factors], (values,), 1))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        work()
    return found, CALLS[:]


def test_cells_serve_only_the_same_task_on_the_same_data(cache):
    values = np.ones(100_000)
    assert interrupted([1, 2], values) == ([1e5, 2e5], [1, 2])
    assert interrupted([2, 3, 1], values) == ([2e5, 3e5, 1e5], [3])
    values[54_321] = 2
    assert interrupted([1], values) == ([100_001], [1])
    for cell in cache.iterdir():
        cell.write_bytes(cell.read_bytes()[:-1])
    assert interrupted([1], values) == ([100_001], [1])


def test_cells_of_other_code_are_not_used(monkeypatch):
    interrupted([1], np.ones(3))
    monkeypatch.setattr("riskbound.parallel.cells.version", lambda name: "0")
    assert interrupted([1], np.ones(3))[1] == [1]


def test_an_unwritable_cache_costs_only_a_warning(cache):
    cache.parent.write_text("")
    with pytest.warns(UserWarning, match="could not be resumed"):
        assert interrupted([1, 2], np.ones(3))[0] == [3, 6]


@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
def test_a_users_own_back_end_applies(backend):
    with joblib.parallel_config(backend, n_jobs=2):
        processes = run_tasks([os.getpid] * 3, (), None)
    assert (set(processes) == {os.getpid()}) == (backend == "threading")


def no_room(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize(
    "name", [["certify", "wine"], SWEEP, DIAGNOSE, ["reproduce", "limit"]], ids=lambda a: a[0]
)
def test_a_bad_out_is_reported_before_the_work(command, tmp_path, monkeypatch, name):
    if name[0] == "certify":
        monkeypatch.setattr("riskbound.api.table.opened_table", lambda *_: pytest.fail("It began."))
    else:
        monkeypatch.setattr("riskbound.cli.long_run.long_run", lambda *_: pytest.fail("It began."))
    (tmp_path / "file").write_text("")
    status, _, errors = command(*name, "--out", tmp_path / "file/run")
    assert (status, "Cannot write" in errors) == (2, True)
    monkeypatch.setattr(Path, "write_bytes", no_room)
    status, _, errors = command(*name, "--out", tmp_path / "run")
    assert (status, "No space left" in errors) == (2, True)
    assert [each.name for each in tmp_path.iterdir()] == ["file"]


@pytest.mark.slow
def test_a_disk_that_fills_later_loses_nothing(command, tmp_path, monkeypatch):
    arguments = *DIAGNOSE, "--out", tmp_path / "run", "--force"
    (tmp_path / "run").mkdir()
    (tmp_path / "run/sweep.json").write_text(earlier := '{"versions": {"riskbound": "0.1.0"}}')
    with monkeypatch.context() as patched:
        patched.setattr(study_pages, "rendered", no_room)
        assert command(*arguments)[0] == 2
    assert [each.read_text() for each in tmp_path.rglob("*.*")] == [earlier]
    status, _, errors = command(*arguments)
    assert (status, "Resuming: 33 of this stage's 33" in errors) == (0, True)


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@pytest.mark.slow
def test_an_unreachable_scheduler_is_named(command, monkeypatch):
    monkeypatch.setattr("riskbound.parallel.cluster._SECONDS_TO_CONNECT", 0.3)
    for address in (free_address(), "nonsense://"):
        status, out, errors = command(*SWEEP, "--scheduler", address)
        assert (status, out, errors.count("\n")) == (2, "", 1)
        assert f"Cannot reach a Dask scheduler at {address}" in errors


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers, each a process of its own, as the manual starts them."""
    address, log = free_address(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    dask, local = (
        [sys.executable, "-m", "dask"],
        ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    worker = [*dask, "worker", address, "--nthreads", "1", "--no-nanny", "--host", "127.0.0.1"]
    commands = [[*dask, "scheduler", "--host", address], worker, worker]
    processes = [subprocess.Popen([*each, *local], cwd=tmp_path, **log) for each in commands]
    try:
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client
    finally:
        for each in processes:
            each.kill()
            each.wait()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.slow
def test_a_cluster_gives_the_serial_results_and_survives_a_killed_worker(
    command, cluster, monkeypatch, tmp_path
):
    address = cluster.scheduler.address
    remote, limit = ["--scheduler", address], ["reproduce", "limit", "--quick", "--json"]
    assert table_of(command, *DIAGNOSE, *remote) == table_of(command, *DIAGNOSE)
    assert (
        json.loads(command(*limit, *remote)[1])["tables"]
        == json.loads(command(*limit)[1])["tables"]
    )

    def copy_seen(folder, values, marks):
        # Neither worker may finish a stage alone. An id() could be reused by a second copy.
        (folder / str(os.getpid())).touch()
        deadline = time.monotonic() + 60
        while len(list(folder.iterdir())) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        return os.getpid(), marks.setdefault(os.getpid(), os.urandom(8))

    stages = []
    with on_cluster(address):
        for folder in (tmp_path / "first", tmp_path / "second"):
            folder.mkdir()
            stages.append(run_tasks([partial(copy_seen, folder)] * 20, (np.ones(500_000), {}), -1))
            # Left to itself, the memory manager looks for spare copies every two seconds.
            cluster.amm.run_once()
    assert len({*stages[0], *stages[1]}) == len(dict(stages[0])) == 2
    wait_until(
        lambda: not cluster.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
    )

    expected, killed = table_of(command, *SWEEP), []
    keep = CellStore.keep

    def keep_and_kill(store, key, result):
        keep(store, key, result)
        killed.append(key)
        if len(killed) == 5:
            os.kill(stages[0][0][0], signal.SIGKILL)

    monkeypatch.setattr(CellStore, "keep", keep_and_kill)
    assert table_of(command, *SWEEP, *remote) == expected
    assert len(killed) == 12
    wait_until(lambda: len(cluster.nthreads()) == 1)

    with on_cluster(address):
        assert set(run_tasks([os.getpid] * 2, (), -1)) < set(dict(stages[0]))
    with joblib.parallel_config("dask", client=cluster):
        assert run_tasks([np.sum], (np.ones(3),), -1) == [3]

    monkeypatch.setattr("riskbound.parallel.cells.version", lambda name: "0")
    assert "has other riskbound code" in command(*SWEEP, *remote)[2]
