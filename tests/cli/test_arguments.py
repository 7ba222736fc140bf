"""No option is lost on its way from the command line, as a gate would be by an unset variable."""

import json

import pandas as pd
import pytest
import typer

from riskbound import certify_table
from riskbound.cli import app

COMMANDS = typer.main.get_command(app).commands
CERTIFY = "certify", "rows.csv", "--predictions", "answer", "--label", "truth"
ROWS = pd.DataFrame({"answer": [-1, 1, 1, -1, 1] * 40, "truth": [-1, 1, 1, -1, -1] * 40})


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("rows.csv", index=False)


@pytest.mark.parametrize(
    "typed",
    [
        ("--out", "--max-error=0.01"),
        ("--out", "--max-eror=0.01"),
        ("--positive", "1", "--require", ""),
        ("--positive", "1", "--require", " "),
        ("--positive", "1", "--require="),
    ],
)
def test_a_gate_that_would_vanish_stops_the_command(typed, command, tmp_path):
    assert command(*CERTIFY)[0] == 0
    status, out, errors = command(*CERTIFY, *typed)
    assert (status, out, "needs a value" in errors) == (2, "", True)
    assert [each.name for each in tmp_path.iterdir()] == ["rows.csv"]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_with_a_value_needs_one(name, command):
    for option in COMMANDS[name].params:
        if option.param_type_name == "option" and not option.is_flag:
            for value in "", "--json":
                status, _, errors = command(name, "rows.csv", option.opts[0], value)
                assert (status, f"{option.opts[0]} needs a value" in errors) == (2, True)


@pytest.mark.parametrize("name", ["require", "time", "scores"])
def test_python_refuses_empty_text_too(name):
    with pytest.raises(ValueError, match=f"{name}.* needs a value"):
        certify_table(ROWS, predictions="answer", label="truth", positive=1, **{name: ""})


def test_unusual_values_that_are_meant_are_taken(command, tmp_path):
    ROWS.to_csv("rows.csv", index=False, sep="\t")
    typed = "--separator", "\t", "--positive", "-1", "--out=--run", "--json"
    status, out, _ = command(*CERTIFY, *typed)
    assert (status, str(json.loads(out)["goal"]["positive"])) == (0, "-1")
    assert (tmp_path / "--run" / "certificate.json").exists()
