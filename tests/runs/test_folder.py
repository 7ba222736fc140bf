"""No command destroys what it did not write."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("one_fold")


@pytest.fixture(autouse=True)
def _here(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "copy"))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("copy", "arguments"),
    [
        ("own/diagnosis.csv", "certify own/diagnosis.csv --out own"),
        ("own/diagnosis.csv", "diagnose own/diagnosis.csv --out own"),
        ("own/sweep.csv", "sweep own/sweep.csv --out own"),
        ("own/sweep.csv", "certify rows.csv --test own/sweep.csv --out own"),
        ("own/report.html", "certify rows.csv --out own"),
        ("own/certificate.json", "certify rows.csv --out own"),
        ("own/reproduction-notes.csv", "reproduce limit --quick --out own"),
        ("run/sweep.csv", "certify rows.csv --out run"),
        ("run/rows.npz", "certify run/rows.npz --out run"),
        ("new.csv", "certify new.csv --model run --out run"),
        ("new.csv", "predict run new.csv --out new.csv"),
        ("new.csv", "predict run new.csv --out run/../new.csv"),
        ("new.csv", "predict run new.csv --out link.csv"),
        ("new.csv", "predict run new.csv --out absent/../new.csv"),
        ("new.csv", "certify new.csv --model run --out absent/../run"),
        ("new.csv", "predict run link.csv --out new.csv"),
        ("new.csv", "predict run new.csv --out run/model.npz"),
    ],
)
def test_force_spares_inputs_and_foreign_files(copy, arguments, command):
    Path(copy).parent.mkdir(exist_ok=True)
    shutil.copy("rows.csv", copy)
    Path("link.csv").symlink_to(copy)
    before = contents()
    status, _, errors = command(*arguments.split(), "--force")
    assert (status, "Choose another --out" in errors) == (2, True)
    assert contents() == before


@pytest.mark.slow
def test_force_replaces_what_a_command_wrote(command):
    for arguments in ("reproduce limit --quick", "certify rows.csv --model sparse"):
        assert command(*arguments.split(), "--out", "run", "--force")[0] == 0
    for _ in range(2):
        assert command("predict", "run", "rows.csv", "--out", "answers.csv", "--force")[0] == 0


def test_predictions_replace_no_signature(command):
    Path("run/certificate.json.sig").write_text("signed")
    before = contents()
    status = command("predict", "run", "rows.csv", "--out", "run/certificate.json.sig", "--force")
    assert (status[0], contents()) == (2, before)
    for _ in range(2):
        assert command("predict", "run", "rows.csv", "--out", "run/new.csv", "--force")[0] == 0


KILLED_BETWEEN_RENAMES = """
import os, pathlib, sys
from riskbound.cli import main

rename = pathlib.Path.rename

def rename_and_die(path, target):
    rename(path, target)
    if path.name == "run" and not path.exists():
        os._exit(9)

pathlib.Path.rename = rename_and_die
main(sys.argv[1:])
"""


@pytest.mark.slow
def test_a_kill_while_a_run_is_replaced_leaves_the_old_one_in_sight(command):
    old = Path("run/certificate.json").read_bytes()
    arguments = ["certify", "rows.csv", "--model", "sparse", "--out", "run", "--force"]
    killed = subprocess.run([sys.executable, "-c", KILLED_BETWEEN_RENAMES, *arguments], check=False)
    (left,) = Path().glob("run*")
    assert (killed.returncode, (left / "certificate.json").read_bytes()) == (9, old)
    status, _, err = command("verify", "run", "rows.csv")
    assert (status, left.name in err) == (2, True)
    assert command("verify", left, "rows.csv")[0] == 0


def test_a_file_managers_clutter_does_not_block_force(command):
    for name in (".DS_Store", "._report.html", "Thumbs.db"):
        Path("run", name).write_bytes(b"\0")
    assert command("certify", "rows.csv", "--model", "sparse", "--out", "run", "--force")[0] == 0
