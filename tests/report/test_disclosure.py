"""What is written for outsiders holds no row. Unique values are planted, and then searched for."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("one_fold")

N = 403
# Each is in one cell only. Numbers are searched by their first digits, since pages round them.
PLANTED = ["zq-rare", "zq-new", "zq-note", "zq-mail", "zq-case", "zq-group", "9876543", "13:57"]


def people(seed, start):
    rng = np.random.default_rng(seed)
    numbers = np.arange(start, start + N)
    salary = rng.normal(50_000, 9_000, N).round(2)
    rows = pd.DataFrame(
        {
            "case_id": [f"zq-case{each}" for each in numbers],
            "email": [f"zq-mail{each}@example.org" for each in numbers],
            "seen": pd.Timestamp("2025-01-01 13:57") + pd.to_timedelta(numbers, "D"),
            "salary": salary,
            "savings": rng.normal(0, 1, N).round(3),
            "job": rng.choice(["cook", "nurse", "clerk"], N),
            "outcome": np.where(salary + rng.normal(0, 5_000, N) > 50_000, "good", "bad"),
        }
    )
    rows.loc[7, "savings"], rows.loc[9, "job"] = 9876543.21, f"zq-{'new' if start else 'rare'}"
    return rows


def text_of(path):
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return " ".join(
                str(each.tolist()) for each in arrays.values() if each.dtype.kind != "u"
            )
    if path.suffix == ".sqlite":
        with closing(sqlite3.connect(path)) as log:
            return " ".join(entry for (entry,) in log.execute("SELECT entry FROM batches"))
    return re.sub(r"base64,[^\"')]+", "", path.read_text(encoding="utf-8"))


def found_in(folder, tables):
    salaries = [f"{each:.2f}" for rows in tables for each in rows["salary"] if each % 1]
    texts = {path.name: text_of(path) for path in folder.iterdir() if path.name != "model.npz"}
    texts = {name: re.sub(r"(?<=\d),(?=\d{3})", "", text) for name, text in texts.items()}
    return {
        (name, value)
        for name, text in texts.items()
        for value in [*PLANTED, *salaries]
        if value in text
    }


@pytest.fixture
def tables(tmp_path):
    found = [people(seed, seed * N) for seed in range(3)]
    for name, rows in zip("abc", found, strict=True):
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    return found


ATTACK = ["--model", "linear", "--move", "salary=2000", "--move", "job=any"]


@pytest.mark.slow
@pytest.mark.parametrize("options", [["--by", "job", "--time", "seen"], ["--groups", "case_id"]])
def test_no_file_but_the_model_holds_a_cell(command, tmp_path, tables, options):
    run, compared = tmp_path / "run", tmp_path / "compared"
    assert command("certify", tmp_path / "a.csv", *ATTACK, *options, "--out", run)[0] == 0
    assert command("monitor", run, tmp_path / "b.csv")[0] == 0
    twin = shutil.copytree(run, tmp_path / "twin")
    grouped = options if "--groups" in options else []
    assert command("compare", tmp_path / "c.csv", twin, run, *grouped, "--out", compared)[0] == 1
    assert {"rows.npz", "monitor.html", "monitor.sqlite"} < {each.name for each in run.iterdir()}
    assert found_in(run, tables) == found_in(compared, tables) == set()
    assert not re.search(r"holds rows|\b(line|row) \d", text_of(run / "report.html"), re.IGNORECASE)
    assert command("verify", run, tmp_path / "a.csv")[0] == 0


@pytest.mark.slow
def test_a_note_on_one_cell_is_shown_and_not_kept(command, tmp_path, tables):
    rows = tables[0].astype({"salary": object})
    rows.loc[3, "salary"] = "zq-note"
    rows.to_csv(tmp_path / "a.csv", index=False)
    given = ["certify", tmp_path / "a.csv", "--model", "linear", "--categorical", "salary"]
    assert command(*given, "--drop", "email", "--out", tmp_path / "run")[0] == 0
    assert found_in(tmp_path / "run", tables) == set()


@pytest.mark.slow
def test_examples_are_there_on_request_and_the_page_says_so(command, tmp_path, tables):
    given = [*ATTACK, "--examples", "--out", tmp_path / "full"]
    assert command("certify", tmp_path / "a.csv", *given)[0] == 0
    assert "holds rows" in text_of(tmp_path / "full" / "report.html")
    assert json.loads(text_of(tmp_path / "full" / "certificate.json"))["request"]["examples"]
    assert command("verify", tmp_path / "full", tmp_path / "a.csv")[0] == 0


@pytest.mark.slow
def test_a_page_has_no_picture_of_a_row(command, tmp_path):
    counts = []
    for name, options in [("plain", []), ("full", ["--examples"])]:
        given = ["--classes", "3,8", "--model", "linear", "--eps", 2, *options]
        assert command("certify", "digits", *given, "--out", tmp_path / name)[0] == 0
        counts.append((tmp_path / name / "report.html").read_text("utf-8").count("<img"))
    assert counts[0] < counts[1]


@pytest.mark.slow
def test_a_radius_does_not_give_the_largest_value_away(command, tmp_path, tables):
    tables[0].assign(savings=lambda t: t["savings"].clip(0)).to_csv(tmp_path / "a.csv", index=False)
    given = ["--model", "linear", "--move", "savings=1%", "--out", tmp_path / "run", "--json"]
    (move,) = json.loads(command("certify", tmp_path / "a.csv", *given)[1])["certificates"][0][
        "moves"
    ]
    assert move["highest"] == pytest.approx(98_800)


def test_a_stray_label_or_answer_is_not_stored(command, tmp_path, tables):
    rows = tables[0].assign(said=np.where(tables[0]["salary"] > 50_000, "good", "bad"))
    rows.loc[1, "said"], rows.loc[2, "outcome"] = "zq-note", "zq-new"
    rows.to_csv(tmp_path / "a.csv", index=False)
    given = ["--predictions", "said", "--label", "outcome", "--classes", "good,bad"]
    assert command("certify", tmp_path / "a.csv", *given, "--out", tmp_path / "run")[0] == 0
    assert found_in(tmp_path / "run", tables) == set()


@pytest.mark.slow
def test_a_small_batch_shows_no_rate_and_no_quantile(command, tmp_path, tables):
    run = tmp_path / "run"
    assert command("certify", tmp_path / "a.csv", "--model", "linear", "--out", run)[0] == 0
    tables[1][:4].assign(salary=lambda t: 1000 * t["salary"]).to_csv(
        tmp_path / "b.csv", index=False
    )
    found = json.loads(command("monitor", run, tmp_path / "b.csv", "--json")[1])
    assert {(each["last"], each["bound"]) for each in found["statements"]} <= {
        (None, None),
        (None, 1),
    }
    assert "median" not in text_of(run / "monitor.html")
