"""No command destroys what it did not write, and status 1 is for gates alone."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

from riskbound import load_run
from riskbound.cli import main
from riskbound.runs.hashes import seal


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    load_iris(as_frame=True).frame[:100].to_csv(folder / "rows.csv", index=False)
    options = "--model", "sparse", "--eps", "0.1", "--out", str(folder / "run")
    assert main(["certify", str(folder / "rows.csv"), *options]) == 0
    return folder


@pytest.fixture(autouse=True)
def _here(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "copy"))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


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


def test_force_replaces_what_a_command_wrote(command):
    for arguments in ("reproduce limit --quick", "certify rows.csv --model sparse"):
        assert command(*arguments.split(), "--out", "run", "--force")[0] == 0
    for _ in range(2):
        assert command("predict", "run", "rows.csv", "--out", "answers.csv", "--force")[0] == 0


def test_an_edited_report_fails_verification(command):
    page = Path("run/report.html")
    page.write_text(page.read_text().replace("Nothing about", "Everything about"))
    status, out, _ = command("verify", "run", "rows.csv")
    assert (status, "report.html was changed" in out) == (1, True)
    page.unlink()
    assert command("verify", "run", "rows.csv")[0] == 0


def key_paths(value, path=()):
    if isinstance(value, list) and value and isinstance(value[0], dict):
        yield from key_paths(value[0], (*path, 0))
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield (*path, key)
        # These hold further certificates, whose keys are those of the first.
        if key not in ("scorecard", "clean"):
            yield from key_paths(inner, (*path, key))


def test_a_record_that_lacks_any_key_gives_a_message_or_works(command):
    text, n_refused = Path("run/certificate.json").read_text(), 0
    for *outer, key in key_paths(json.loads(text)):
        record = inner = json.loads(text)
        for each in outer:
            inner = inner[each]
        del inner[key]
        Path("run/certificate.json").write_text(json.dumps(record | {"seal": seal(record)}))
        for name in ("verify", "predict"):
            status, out, errors = command(name, "run", "rows.csv")
            assert "failed with" not in errors, (outer, key)
            assert status != 1 or "Not verified" in out
        n_refused += f"lacks the key {key!r}" in errors
    assert n_refused > 20
    Path("run/certificate.json").write_text('{"format": 1}')
    with pytest.raises(ValueError, match="lacks the key"):
        load_run("run")


@pytest.mark.parametrize(("fault", "words"), [(MemoryError, "memory"), (KeyError, "KeyError")])
def test_a_crash_is_not_a_failed_gate(fault, words, command, monkeypatch):
    def crash(*_):
        raise fault

    monkeypatch.setattr("riskbound.cli.output.show", crash)
    status, _, errors = command("verify", "run", "rows.csv")
    assert (status, words in errors, "Traceback" in errors) == (2, True, False)


def test_a_closed_pipe_is_not_a_failed_gate():
    reader, writer = os.pipe()
    os.close(reader)
    arguments = sys.executable, "-m", "riskbound", "verify", "run", "rows.csv"
    done = subprocess.run(arguments, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert done.returncode == 141
    assert all(line.startswith(b"note: ") for line in done.stderr.splitlines())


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


def test_a_kill_while_a_run_is_replaced_leaves_the_old_one_in_sight(command):
    old = Path("run/certificate.json").read_bytes()
    arguments = ["certify", "rows.csv", "--model", "sparse", "--out", "run", "--force"]
    killed = subprocess.run([sys.executable, "-c", KILLED_BETWEEN_RENAMES, *arguments], check=False)
    (left,) = Path().glob("run*")
    assert (killed.returncode, (left / "certificate.json").read_bytes()) == (9, old)
    status, _, err = command("verify", "run", "rows.csv")
    assert (status, left.name in err) == (2, True)
    assert command("verify", left, "rows.csv")[0] == 0


def test_a_run_verifies_after_git_has_converted_its_line_ends(command):
    for path in (Path("run/report.html"), Path("run/certificate.json"), Path("rows.csv")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert command("verify", "run", "rows.csv")[0] == 0


def test_a_file_managers_clutter_does_not_block_force(command):
    for name in (".DS_Store", "._report.html", "Thumbs.db"):
        Path("run", name).write_bytes(b"\0")
    assert command("certify", "rows.csv", "--model", "sparse", "--out", "run", "--force")[0] == 0


def test_piped_predictions_keep_their_class_names_on_any_console(command):
    rows = load_iris(as_frame=True).frame[:100].replace({"target": {0: "良", 1: "悪"}})
    rows.to_csv("named.csv", index=False)
    assert command("certify", "named.csv", "--model", "sparse", "--out", "named")[0] == 0
    piped = subprocess.check_output(
        [sys.executable, "-m", "riskbound", "predict", "named", "named.csv"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert piped.decode("utf-8").splitlines()[1].split(",")[1] == "良"
