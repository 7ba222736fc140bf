"""Status 1 is for gates alone, whatever happens to the output."""

import os
import shutil
import subprocess
import sys

import pytest
from sklearn.datasets import load_iris

pytestmark = pytest.mark.usefixtures("one_fold")


@pytest.fixture(autouse=True)
def _here(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "copy"))


@pytest.mark.parametrize(("fault", "words"), [(MemoryError, "memory"), (KeyError, "KeyError")])
def test_a_crash_is_not_a_failed_gate(fault, words, command, monkeypatch):
    def crash(*_):
        raise fault

    monkeypatch.setattr("riskbound.cli.output.show", crash)
    status, _, errors = command("verify", "run", "rows.csv")
    assert (status, words in errors, "Traceback" in errors) == (2, True, False)


@pytest.mark.slow
def test_a_closed_pipe_is_not_a_failed_gate():
    reader, writer = os.pipe()
    os.close(reader)
    arguments = sys.executable, "-m", "riskbound", "verify", "run", "rows.csv"
    done = subprocess.run(arguments, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert done.returncode == 141
    assert all(line.startswith(b"note: ") for line in done.stderr.splitlines())


@pytest.mark.slow
def test_piped_predictions_keep_their_class_names_on_any_console(command):
    rows = load_iris(as_frame=True).frame[:100].replace({"target": {0: "良", 1: "悪"}})
    rows.to_csv("named.csv", index=False)
    assert command("certify", "named.csv", "--model", "sparse", "--out", "named")[0] == 0
    piped = subprocess.check_output(
        [sys.executable, "-m", "riskbound", "predict", "named", "named.csv"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert piped.decode("utf-8").splitlines()[1].split(",")[1] == "良"
