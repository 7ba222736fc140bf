"""Verifying works out every bound from the stored model, without training."""

import pytest

from helpers.storing import STORED_DATA, assert_recomputed, resealed

pytestmark = pytest.mark.usefixtures("one_fold")

RUNS = STORED_DATA / "format-1" / "methods"
# The classes of those tables lie apart in one column.
APART = "--assume=no-leak"


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        *(f"--model linear --method {each}" for each in ("holdout", "vc", "margin", "pac-bayes")),
        "--model sparse --method rademacher",
        "--model linear --method compression --feature-range -5,10",
        "--model rbf --method compression",
        "--model sparse --method pick-to-learn",
        "--model rbf --method pick-to-learn-cold",
    ],
)
def test_todays_runs_verify_without_training(options, command, tmp_path, request):
    lines = (RUNS / "methods.csv").read_text().splitlines()[:201]
    lines[1] = "9999," + lines[1].partition(",")[2]
    (data := tmp_path / "rows.csv").write_text(
        "\n".join(lines if "compr" in options else lines[:1] + lines[2:])
    )
    assert (
        command("certify", data, "--eps", 0.1, *options.split(), APART, "--out", tmp_path / "run")[
            0
        ]
        == 0
    )
    request.getfixturevalue("untrainable")
    assert_recomputed(command, tmp_path / "run", data)


def test_a_weaker_attack_under_the_same_words_does_not_verify(command, tmp_path):
    command(
        "certify",
        RUNS / "fresh.csv",
        "--model",
        "sparse",
        "--eps",
        1,
        APART,
        "--out",
        tmp_path / "run",
    )
    resealed(tmp_path / "run", lambda record: record["certificates"][0].update(eps=[1e-9, 1e-9, 0]))
    assert "The statement is not" in command("verify", tmp_path / "run", RUNS / "fresh.csv")[1]
