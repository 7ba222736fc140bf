"""A run that was edited or damaged is told from one that was only moved."""

import json
import shutil
from pathlib import Path

import pytest

from riskbound import load_run
from riskbound.runs.hashes import seal


@pytest.fixture(autouse=True)
def _here(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "copy"))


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


@pytest.mark.slow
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
            if "is damaged" in errors and key in errors:
                # Both commands open a run alike.
                break
        n_refused += "is damaged" in errors and key in errors
    assert n_refused > 20
    Path("run/certificate.json").write_text('{"format": 1}')
    with pytest.raises(ValueError, match="lacks the key"):
        load_run("run")


def test_a_run_verifies_after_git_has_converted_its_line_ends(command):
    for path in (Path("run/report.html"), Path("run/certificate.json"), Path("rows.csv")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert command("verify", "run", "rows.csv")[0] == 0
