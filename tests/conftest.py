import functools
import gc
import os
from pathlib import Path

import pytest
import typer
from sklearn.datasets import load_breast_cancer, load_wine
from threadpoolctl import threadpool_limits

from riskbound import checks
from riskbound.certification.selection import named_models, tuning
from riskbound.checks.synthetic import refuse_synthetic_rows
from riskbound.cli import main

pytest.register_assert_rewrite("helpers")
pytest_plugins = ["helpers.stored_runs"]

DATA = Path(
    os.environ.get("RISKBOUND_DATA", Path(__file__).parents[2] / "shared" / "data")
).absolute()


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    # The tests run in parallel, and their matrices are small.
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True, scope="session")
def _rare_collections():
    # As the command does. The imported libraries' objects would be scanned again and again.
    gc.freeze()
    gc.set_threshold(200_000)


@pytest.fixture(autouse=True, scope="session")
def _one_parser():
    # Typer would build it anew for each of the thousands of commands.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(typer.main, "get_command", functools.cache(typer.main.get_command))
        yield


def _tune_as_on_a_large_table(patch):
    all_folds = tuning.validation_folds
    patch.setattr(tuning, "validation_folds", lambda *given: all_folds(*given)[:1])
    patch.setattr(named_models, "_MANY_ROWS", 0)


@pytest.fixture(scope="module")
def one_fold():
    """Tunes on one fold and half of the grid, for the files whose subject is not the tuning."""
    with pytest.MonkeyPatch.context() as patch:
        _tune_as_on_a_large_table(patch)
        yield


@pytest.fixture
def one_fold_once(monkeypatch):
    """Does what `one_fold` does, for a single test."""
    _tune_as_on_a_large_table(monkeypatch)


@pytest.fixture
def real_rows(monkeypatch):
    """Leaves out the search for synthetic rows, which would be most of a simulation's work."""
    others = [check for check in checks.CHECKS if check is not refuse_synthetic_rows]
    monkeypatch.setattr(checks, "CHECKS", others)


@pytest.fixture
def blank_plots(monkeypatch):
    """Saves each figure without rendering it, where another test renders the same kind."""
    monkeypatch.setattr("matplotlib.figure.Figure.draw", lambda *_: None)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Where the commands keep their finished cells."""
    folder = tmp_path.with_name(f"{tmp_path.name}-cache")
    folder.mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    return folder / "riskbound" / "cells"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _no_progress(monkeypatch):
    """Whether a command compiles, or takes long, depends on the machine."""
    monkeypatch.setattr("riskbound.cli.progress.SECONDS_BETWEEN_LINES", 3600)
    monkeypatch.setattr("riskbound.solvers.compiling._FirstCompilation.has_begun", True)


@pytest.fixture
def public_data():
    """The path of a public data set that the repository does not hold."""

    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"{name} is not in RISKBOUND_DATA; see docs/benchmarks.md")
        return DATA / name

    return find


@pytest.fixture
def cancer():
    X, y = load_breast_cancer(return_X_y=True)
    return (X - X.mean(axis=0)) / X.std(axis=0), y


@pytest.fixture
def wine():
    X, y = load_wine(return_X_y=True)
    return (X - X.mean(axis=0)) / X.std(axis=0), y


@pytest.fixture
def command(capsys):
    """Runs the command line, and returns its status, output and errors."""

    def run(*arguments):
        status = main([str(each) for each in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def axes():
    import matplotlib.pyplot as plt

    yield plt.subplots()[1]
    plt.close("all")
