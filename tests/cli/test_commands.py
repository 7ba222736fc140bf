import json
import shlex
import subprocess
import sys
import time

import numba
import numpy as np
import pandas as pd
import pytest
import typer
from numba.core import event

from riskbound import CertifiedClassifier
from riskbound.bounds.rounding import percent_up
from riskbound.cli import app, progress
from riskbound.cli.help import EXAMPLES
from riskbound.solvers import compiling
from riskbound.stages import begin

from helpers.worlds import gaussian_rows

pytestmark = pytest.mark.usefixtures("one_fold")


@pytest.fixture
def frame():
    X, y = gaussian_rows(80, 2, 2)
    return pd.DataFrame(X.round(3), columns=["a", "b"]).assign(kind=np.array(["no", "yes"])[y])


@pytest.fixture
def csv(frame, tmp_path):
    frame.to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv"


@pytest.mark.slow
def test_text_and_json_tell_what_the_library_finds(command, csv, frame):
    model = CertifiedClassifier("auto", eps="0.1sd", random_state=3)
    expected = model.fit(frame[["a", "b"]], frame["kind"]).certificate_
    status, out, err = command("certify", csv, "--eps", "0.1sd", "--seed", 3, "--json")
    record = json.loads(out)
    assert (status, err) == (0, "")
    assert (record["bound"], record["clean_bound"]) == (expected.bound, expected.clean.bound)
    assert (record["format"], record["n_rows"], record["n_features"]) == (1, 80, 2)
    assert (record["classes"], record["confidence_level"]) == (["no", "yes"], 0.95)
    assert record["certificates"][0]["eps"] == pytest.approx(expected.eps)

    _, out, _ = command("certify", csv, "--eps", "0.1sd", "--seed", 3)
    assert out.splitlines()[0] == (
        f"With 95% confidence, this model is wrong on at most {percent_up(expected.bound)} of new "
        "rows, even if every feature is moved by up to 0.1 standard deviations."
    )
    for words in ("commonest class", "class yes", "no attack", "'kind'", "drawn independently"):
        assert words in out


@pytest.mark.slow
def test_a_test_file_and_a_limit(command, csv, frame, tmp_path):
    frame.iloc[:, ::-1].to_csv(tmp_path / "test.csv", index=False)
    arguments = "certify", csv, "--eps", 3, "--test", tmp_path / "test.csv", "--json"
    status, out, _ = command(*arguments, "--max-error", 0.001)
    test = json.loads(out)["test"]
    assert status == 1
    assert test["error"] < test["robust_error"] < 0.5
    assert command(*arguments, "--max-error", json.loads(out)["bound"])[0] == 0


@pytest.mark.slow
def test_a_built_in_set_with_all_methods(command):
    arguments = "--classes", "class_0,class_2", "--method", "all", "--norm", 2, "--eps", "5%"
    status, out, _ = command("certify", "wine", *arguments)
    assert status == 0
    for words in ("107 rows", "L2", "rademacher", "hold together"):
        assert words in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--label", "sort"], "no column 'sort'. Choose from a, b, kind"),
        (["--label", "a", "--sets", "0.9"], "continuous"),
        (["--classes", "yes"], "only one class"),
        (["--classes", "yes,maybe"], "no class 'maybe'"),
        (["--eps", "-1"], "cannot be negative"),
        (["--eps", "lots"], "Cannot read eps"),
        (["--confidence", "95"], "write 0.95"),
        (["--norm", "3"], "must be 1, 2 or"),
        (["--feature-range", "255"], "two numbers"),
        (["--max-error", "5"], "rate from 0 to below 1"),
        (["--test", "absent.csv"], "no file absent.csv"),
        (["--seed", "x"], "--seed"),
        (["--colour"], "--colour"),
    ],
)
def test_bad_input_is_one_line_and_status_2(arguments, message, command, csv):
    status, out, err = command("certify", csv, *arguments)
    assert (status, out) == (2, "")
    assert message in err
    assert len(err.splitlines()) == 1


def test_class_names_stay_text(command, frame, tmp_path):
    names = frame["kind"].map({"no": "[bold]x[/]", "yes": "\x1b[2J:smile:"})
    frame.assign(kind=names).to_csv(tmp_path / "odd.csv", index=False)
    _, out, _ = command("certify", tmp_path / "odd.csv")
    assert "[bold]x[/]" in out
    assert "\\x1b[2J:smile:" in out


def test_help_loads_no_numerical_library():
    code = "import sys, riskbound.cli as c; c.main(['--help']); sys.exit('numpy' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "certify" in done.stdout


@pytest.mark.slow
def test_spambase(command, public_data):
    _, out, _ = command("certify", public_data("spambase.csv.gz"), "--eps", "0.1sd", "--json")
    assert json.loads(out)["bound"] < 0.206


def test_piped_work_says_what_it_does_and_that_it_compiles(capsys, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0.01)
    listener, printed = compiling._FirstCompilation(), ""
    with progress.working("Waiting") as advance, event.install_listener("numba:compile", listener):
        listener.has_begun = False
        begin("Counting [bold]")
        advance(3, 8)
        for _ in range(3000):
            if "s: Counting [bold], 3 of 8 done." in (printed := printed + capsys.readouterr().err):
                break
            time.sleep(0.01)
        else:
            pytest.fail(printed)
        monkeypatch.setattr(progress, "note", (notes := []).append)
        numba.njit(kept_apart := lambda: 1)()
        assert not listener.has_begun
        kept_apart.__module__ = "riskbound.solvers"
        numba.njit(kept_apart)()
    assert sum("Compiling" in each for each in notes) == 1


@pytest.mark.parametrize("name", EXAMPLES)
def test_help_groups_every_option_and_its_examples_parse(name, command):
    own, out = typer.main.get_command(app).commands[name], command(name, "--help")[1]
    assert all(flag in out for each in own.params for flag in each.opts if flag.startswith("--"))
    assert out.index("Output and cores:") < out.index("--help") < out.index("Examples:")
    for example in EXAMPLES[name]:
        assert f"riskbound {name} {example}" in out
        own.make_context(name, shlex.split(example))


@pytest.mark.slow
def test_a_last_column_that_is_mostly_empty_is_doubted(command, frame, tmp_path):
    frame.assign(remark=frame["kind"][:30]).to_csv(file := tmp_path / "rows.csv", index=False)
    asked = "certify", file, "--model", "linear"
    assert "taken to be 'remark'" in command(*asked)[2]
    assert "taken to be" not in command(*asked, "--label", "remark")[2]


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--groups", "--eps", "--label"])
def test_a_repeated_option_is_refused(bank, command, option):
    status, _, err = command("certify", bank / "may.csv", option, "debt", option, "income")
    assert (status, f"{option} is given 2 times" in err) == (2, True)
