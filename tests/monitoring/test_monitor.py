"""Watching a certificate: the mathematics, the log, and the notes on batches without labels."""

import json
import pickle
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression

from audit import after_sign_off
from audit.after_sign_off import flipped
from riskbound import (
    Attack,
    CertifiedClassifier,
    Monitor,
    certify,
    certify_metrics,
    certify_predictions,
    load_run,
    robust_error,
)
from riskbound.bounds.sequential import anytime_limit, log_change_evidence, log_evidence
from riskbound.checks.seen_before import beyond_chance
from riskbound.cli import main
from riskbound.drift.profile import Profile
from riskbound.monitoring.from_file import read_batch
from riskbound.monitoring.log import locked_log
from riskbound.monitoring.monitored import Monitored
from riskbound.runs.stored import StoredRun

from helpers.applicants import applicants
from helpers.storing import STORED_DATA

pytestmark = pytest.mark.usefixtures("one_fold")

RELEASED = STORED_DATA / "format-1"


def test_the_reference_values():
    assert anytime_limit(50, 950, 0.05) == pytest.approx(0.07323, abs=5e-6)
    assert np.exp(log_evidence(20, 180, 0.05)) == pytest.approx(3.47618, abs=5e-6)
    by_integral = quad(lambda q: (q / 0.2) ** 3.5 * ((1 - q) / 0.8) ** 6.5 / 0.8, 0.2, 1)[0]
    assert np.exp(log_evidence(3.5, 6.5, 0.2)) == pytest.approx(by_integral)
    both = log_change_evidence(np.array([5, 15]), np.array([95, 85]), 0.05)
    assert np.exp(both) == pytest.approx(3.47618 / 2 + np.exp(log_evidence(15, 85, 0.05)) / 6)
    assert anytime_limit(0, 0, 0.05) == anytime_limit(4, 0, 0.05) == 1
    assert 0.1 < anytime_limit(1e6, 9e6, 0.05) < 0.1005


@pytest.mark.parametrize("rate", [0.02, 0.3, 0.8])
def test_the_bound_holds_at_every_look_exactly(rate):
    """The chance of each count, among the paths whose bound has never been false."""
    alive = np.ones(1)
    for n in range(20, 2001, 20):
        alive = np.convolve(alive, binom.pmf(np.arange(21), 20, rate))
        hits = np.arange(n + 1)
        alive[log_evidence(n - hits, hits, 1 - rate) >= np.log(1 / 0.1)] = 0
    assert 0.9 <= alive.sum() < 0.99


@pytest.mark.slow
def test_a_jump_is_caught_and_the_alarm_stays():
    assert 4 <= np.median(after_sign_off.delays(0.04, 0.1, range(5))) <= 12
    rng = np.random.default_rng(0)
    monitor = Monitor(certify_predictions(*flipped(0.04, 2000, rng)))
    first = monitor.update(*flipped(0.04, 300, rng))
    assert monitor.update(*flipped(0.3, 300, rng)).alarm
    assert monitor.update(*flipped(0.005, 3000, rng)).alarm
    assert not first.alarm
    assert "at batch 2" in monitor.reasons[0]
    assert "new rows may be worse" in str(monitor.certificate)
    assert list(monitor.to_frame().query("statement == 'error'")["batch"]) == [1, 2, 3]


def test_a_rare_class_raises_the_alarm_while_the_error_is_fine():
    rng = np.random.default_rng(0)

    def rows(n, missed, false_alarms):
        y = 1 * (rng.random(n) < 0.05)
        return y ^ (rng.random(n) < np.where(y, missed, false_alarms)), y

    answers, y = rows(10_000, 0.5, 0.05)
    monitor = Monitor(certificate := certify_predictions(y, answers))
    status = monitor.update(*rows(5000, 0.8, 0.01))
    assert status.certificate.bound < certificate.bound
    assert [each.split(" was")[0] for each in status.reasons] == ["The error on class 1"]


def test_under_attack_the_bound_counts_what_is_not_proven(cancer):
    X, y = cancer
    model, attack = LogisticRegression().fit(X[:150], y[:150]), Attack(0.2)
    certificate = certify(model, X[150:300], y[150:300], attack=attack)
    k = np.sum(~robust_error(model, X[300:], y[300:], attack=attack).proven)
    for monitor in (
        Monitor(certificate),
        Monitor(pickle.loads(pickle.dumps(certificate)), model=model),
    ):
        monitor.update(X[300:400], y[300:400])
        assert "counted before" in monitor.update(X[300:400], y[300:400]).notes[0]
        found = monitor.update(X[300:], y[300:]).certificate
        assert (found.n, found.bound) == (269, pytest.approx(anytime_limit(k, 269 - k, 0.05)))
        assert found.attack == certificate.attack
    with pytest.raises(ValueError, match="model="):
        Monitor(pickle.loads(pickle.dumps(certificate))).update(X[300:], y[300:])


def test_a_tie_raises_no_alarm():
    """No row is proven, and none can be fooled."""
    model = LogisticRegression().fit([[-1.0], [1.0]], [0, 1])
    model.coef_, model.intercept_ = np.ones((1, 1)), np.zeros(1)
    certificate = certify(model, np.full((9, 1), -3.0), np.zeros(9, int), eps=1, groups=None)
    status = Monitor(certificate).update(np.full((200, 1), -1.0), np.zeros(200, int))
    assert (status.alarm, status.certificate.bound) == (False, 1)


def test_columns_are_matched_by_name_and_slices_are_watched():
    rng = np.random.default_rng(0)

    def rows(n, noise):
        X = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"])
        ward = np.where(rng.random(n) < 0.05, "east", "west")
        return X, (X["a"] > 0) ^ (rng.random(n) < np.where(ward == "east", noise, 0.1)), ward

    X, y, ward = rows(3000, 0.1)
    model = LogisticRegression().fit(X[:500], y[:500])
    asked = {"metrics": "error", "by": ward[500:], "attack": Attack([0.01, 0])}
    monitor = Monitor(certify_metrics(model, X[500:], y[500:], **asked), reference=X)
    X, y, ward = rows(2000, 0.8)
    with pytest.raises(ValueError, match="by="):
        monitor.update(X, y)
    status = monitor.update(X[["b", "a"]], y, by=ward)
    assert status.reasons
    assert "where slice is east" in status.reasons[-1]
    assert status.notes == []
    assert "'b' looks rescaled" in monitor.update(X.assign(b=X["b"] * 10)).notes[0]


def test_groups_and_training_rows(cancer):
    X, y = cancer
    model = CertifiedClassifier(LogisticRegression(), random_state=0)
    monitor = Monitor(model.fit(X[:300], y[:300], groups=np.arange(300) // 3))
    with pytest.raises(ValueError, match="groups of rows"):
        monitor.update(X[300:], y[300:])
    with pytest.raises(ValueError, match="among the certified"):
        monitor.update(X[:300], y[:300], groups=np.arange(300))
    with pytest.raises(ValueError, match="groups have the name of one that the model"):
        monitor.update(X[300:400], y[300:400], groups=np.arange(100) // 4)
    names = 100 + np.arange(169)
    assert monitor.update(X[300:400], y[300:400], groups=100 + names[:100] // 4).certificate.n == 25
    with pytest.raises(ValueError, match="25 groups have the name of one in an earlier batch"):
        monitor.update(X[400:], y[400:], groups=names)
    assert monitor.update(X[400:], y[400:], groups=names, assume="unseen-rows").certificate.n == 194


def table(n, seed):
    X, y = applicants(n, seed)
    noise = np.random.default_rng(seed).random(n)
    return X.assign(debt=X["debt"] + noise, y=np.take(["no", "yes"], y))


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monitored")
    table(1200, 0).to_csv(folder / "rows.csv", index=False)
    asked = "--model linear --positive no --require recall>=0.7 --move income=0:1 --by home"
    assert (
        main(["certify", str(folder / "rows.csv"), *asked.split(), "--out", str(folder / "run")])
        == 0
    )
    return folder


@pytest.fixture
def watched(stored, command, tmp_path, monkeypatch, capsys):
    shutil.copytree(stored, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    capsys.readouterr()

    def add(rows, name="batch.csv", run="run"):
        getattr(rows, f"to_{name.rpartition('.')[2]}")(name, index=False)
        status, out, errors = command("monitor", run, name, "--json")
        assert status == 2 or json.loads(out)["alarm"] == (status == 1)
        return errors if status == 2 else json.loads(out)

    return add


@pytest.mark.slow
def test_a_changed_unit_raises_the_alarm(watched, command, tmp_path):
    good, bad = table(300, 1), table(300, 2)
    found = watched(good)
    assert (found["alarm"], found["notes"], found["counted"]) == (False, [], True)
    assert found["bound"] == Monitor(load_run("run")).update(good, good.y).certificate.bound
    bad = bad.assign(debt=bad["debt"] / 10)
    early = watched(bad.drop(columns="y"))
    assert (early["alarm"], early["n_batches"]) == (False, 1)
    assert "'debt' looks rescaled, by a factor of about 0.0" in early["notes"][0]
    assert "share of answers" in early["notes"][1]
    assert "required recall under attack" in [each["name"] for each in watched(bad)["alarms"]]
    assert watched(table(300, 3))["alarm"]
    page = (tmp_path / "run" / "monitor.html").read_text(encoding="utf-8")
    assert "Alarm" in page
    assert page.count('class="chart"') == 4
    assert command("verify", "run", "rows.csv")[0] == 0
    assert "monitoring log" in command("certify", "rows.csv", "--out", "run", "--force")[2]

    bad.to_csv("bad.csv", index=False)
    assert "'debt' looks rescaled" in command("predict", "run", "bad.csv")[2]
    out = command("certify", "bad.csv", "--model", "run", "--max-error", 0.9)[1]
    assert "does not fit these rows" in out
    good.to_csv("good.csv", index=False)
    beside = json.loads(command("certify", "good.csv", "--model", "run", "--json")[1])["stored"]
    assert beside["bound"] == load_run("run").certificate.bound
    assert not any(each["is_exceeded"] for each in beside["bounds"])


@pytest.mark.slow
def test_no_row_is_counted_twice(watched):
    first, second = table(200, 1), table(150, 2)
    bound = watched(first)["bound"]
    for again in (first[::-1], first.iloc[:, ::-1].assign(note="x"), first.assign(y="no")):
        found = watched(again, "again.parquet")
        assert (found["counted"], found["bound"]) == (False, bound)
    assert "were counted before" in watched(pd.concat([first[:120], second]))
    assert "among the certified" in watched(table(1200, 0)[:300])
    found = watched(pd.concat([second, first]))
    assert (found["n_rows"], found["n_batches"]) == (350, 2)


@pytest.mark.slow
def test_labels_that_come_late_and_in_part(watched):
    rows = table(400, 1)
    assert not watched(rows.assign(y=np.nan))["counted"]
    is_accepted = load_run("run").predict(rows) == "yes"
    assert "goes with the model's answer" in watched(rows.assign(y=rows.y.where(is_accepted)))
    found = watched(rows.assign(y=rows.y.where(rows.index % 3 > 0)))
    assert "that have a label" in found["statement"]
    assert watched(rows)["n_rows"] == 400
    assert "not the run's classes" in watched(table(50, 2).assign(y="maybe"))
    assert "no column 'debt'" in watched(table(50, 2).drop(columns="debt"))


@pytest.mark.slow
def test_a_run_of_predictions_is_watched(watched, command):
    rng = np.random.default_rng(0)

    def rows(rate, n=300):
        return pd.DataFrame(dict(zip(["said", "y"], flipped(rate, n, rng), strict=True)))

    (certified := rows(0.05, 2000)).to_csv("said.csv", index=False)
    assert command("certify", "said.csv", "--predictions", "said", "--out", "said")[0] == 0
    assert "made from" in watched(certified, run="said")
    assert watched(first := rows(0.05), run="said")["counted"]
    assert not watched(first, "again.parquet", run="said")["counted"]
    assert watched(first.sample(frac=1, random_state=0), run="said")["counted"]
    assert (
        "share of answers" in watched(first[["said"]].assign(said=1, id=1), run="said")["notes"][0]
    )
    assert watched(rows(0.3), run="said")["alarm"]


@pytest.mark.slow
def test_two_writers_lose_nothing(watched):
    run = StoredRun.open(Path("run"))
    for seed in range(4):
        table(60, 1 + seed).to_csv(f"{seed}.csv", index=False)
    monitored, reading = Monitored.of_run(run), replace(run.reading, label=None)
    batches = [read_batch(run, monitored, f"{seed % 4}.csv", reading, ()) for seed in range(8)]

    def write(new):
        with locked_log(run) as log:
            if (entry := new.after(log.batches)[0]) is not None:
                log.add(entry)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, batches))
    found = watched(table(60, 9))
    assert (found["n_batches"], found["n_rows"]) == (5, 300)


KILLED = """
import os, sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
connection.execute("PRAGMA cache_size = 1")
connection.execute("BEGIN IMMEDIATE")
connection.execute("INSERT INTO batches (seal, row_keys) VALUES ('half', zeroblob(5000000))")
os.kill(os.getpid(), 9)
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="there is no SIGKILL")
def test_a_killed_writer_loses_nothing(watched, monkeypatch):
    watched(table(100, 1))
    done = subprocess.run([sys.executable, "-c", KILLED, "run/monitor.sqlite"], check=False)
    assert done.returncode == -signal.SIGKILL
    assert Path("run/monitor.sqlite").stat().st_size > 1_000_000
    with monkeypatch.context() as patch:
        patch.setattr(Monitored, "with_alarms", lambda *_: 1 / 0)
        assert "ZeroDivision" in watched(table(100, 2))
    assert watched(table(100, 2))["n_rows"] == 200


def test_a_log_that_is_not_the_runs_is_left_alone(watched):
    watched(table(100, 1))
    with closing(sqlite3.connect("run/monitor.sqlite")) as connection, connection:
        connection.execute("UPDATE batches SET seal = 'other'")
    assert "belongs to another run" in watched(table(100, 2))
    Path("run/monitor.sqlite").write_text("ruined" * 100)
    assert "Cannot use the log" in watched(table(100, 2))
    assert Path("run/monitor.sqlite").read_text() == "ruined" * 100


@pytest.mark.slow
def test_a_run_of_format_1_is_watched(command, tmp_path):
    shutil.copytree(RELEASED / "linear", run := tmp_path / "run")
    rows, record = pd.read_csv(RELEASED / "rows.csv"), load_run(run).record
    names = [e for e in record["columns"]["names"] if e not in record["columns"]["categorical"]]
    label, rng = record["label"], np.random.default_rng(0)
    like = rows.assign(**{name: rows[name] * rng.normal(1, 1e-3, len(rows)) for name in names})

    def add(batch):
        batch.to_csv(tmp_path / "batch.csv", index=False)
        status, out, errors = command(
            "monitor", run, tmp_path / "batch.csv", "--json", "--assume=no-leak"
        )
        assert status < 2, errors
        return json.loads(out)

    found = add(like)
    assert not found["alarm"]
    assert not any("shifted" in each for each in found["changes"])
    moved = like.assign(**{names[0]: like[names[0]] + 5 * like[names[0]].std()})
    assert any("has shifted" in each for each in add(moved.drop(columns=label))["changes"])
    wrong = np.where(
        load_run(run).predict(moved) == record["classes"][0], *record["classes"][1::-1]
    )
    assert add(moved.assign(**{label: wrong}))["alarm"]
    assert command("verify", run, RELEASED / "rows.csv")[0] == 0


@pytest.mark.slow
def test_like_batches_rarely_draw_a_note():
    rng, n_noted = np.random.default_rng(0), 0

    def rows(n):
        X = applicants(n, int(rng.integers(1 << 30)))[0]
        words = pd.Series(rng.zipf(1.5, n)).map("w{}".format).astype(object)
        return X.assign(spike=rng.pareto(1, n) * (rng.random(n) < 0.1), word=words)

    for n_old, n_new in [(100, 2000), (2000, 30), (500, 500)] * 20:
        profile = Profile.of(rows(n_old), rng.random(n_old) < 0.2)
        n_noted += bool(
            Profile.from_json(profile.to_json()).notes(rows(n_new), rng.random(n_new) < 0.2)
        )
    assert n_noted <= 3

    profile, new = Profile.of(rows(2000)), rows(1000)
    changes = {
        "unknown categories": new.assign(job="temp"),
        "more missing values": new.assign(debt=new["debt"].where(new.index % 10 > 0)),
        "has shifted": new.assign(income=new["income"] + 4),
        "'spike' has shifted": new.assign(spike=new["spike"] * 1000),
        "'rent' in": new.assign(home=new["home"].where(new.index % 2 > 0, "rent")),
    }
    for words, batch in changes.items():
        assert words in " ".join(profile.notes(batch, None))


def alike(n, rng):
    """Rows of 60 kinds."""
    X = rng.integers([4, 5, 3], size=(n, 3)).astype(float)
    return X, 1 * ((X[:, 1] > 2) ^ (rng.random(n) < 0.15))


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_growing_files_of_rows_that_are_alike_count_once(is_shuffled):
    rng = np.random.default_rng(0)
    found = certify(model := LogisticRegression().fit(*alike(500, rng)), *alike(500, rng))
    assert found.n == 500
    growing, separate, (X, y) = Monitor(found), Monitor(found), alike(2000, rng)
    for end in range(500, 2001, 500):
        rows = rng.permutation(end) if is_shuffled else np.arange(end)
        growing.update(X[rows], y[rows])
        separate.update(X[end - 500 : end], y[end - 500 : end])
    k = np.sum(model.predict(X) != y)
    assert growing.certificate.bound == pytest.approx(anytime_limit(k, 2000 - k, 0.05))
    assert growing.certificate.bound == separate.certificate.bound
    for size in (1, 2, 5, 50, 9000) * 3:
        n_before = separate.certificate.n
        assert separate.update(*alike(size, rng)).certificate.n == n_before + size


def test_predictions_are_recognised_by_their_order_unless_they_are_sorted():
    rng = np.random.default_rng(0)
    monitor, batch = Monitor(certify_predictions(*flipped(0.1, 500, rng))), flipped(0.1, 200, rng)
    assert [monitor.update(*batch).certificate.n for _ in range(2)] == [200, 200]
    in_order = np.repeat([0, 1], 50)
    assert [monitor.update(in_order, in_order).certificate.n for _ in range(2)] == [300, 400]
    assert "count twice" in " ".join(monitor.notes)
    assert monitor.update([1, 1], [0, 0]).certificate.n == 402


@pytest.mark.slow
def test_small_batches_new_spellings_new_labels_and_a_default_value(watched):
    rows = table(2000, 1)
    assert [watched(rows[:end])["n_rows"] for end in (2, 2, 5, 9)] == [2, 2, 5, 9]
    assert "another label" in watched(rows[:9].assign(y=["no", "yes", "no"] * 3))["summary"]
    outage = pd.concat([rows[9:109], table(1200, 0).iloc[[0] * 40]])
    assert watched(outage)["n_rows"] == 149
    later = rows[109:150]
    assert "--assume new-slices" in watched(later.assign(home="boat"))
    some_moved = later.assign(home=later["home"].mask(later.index < 125, "boat"))
    assert "not certified, such as 'boat'" in str(watched(some_moved))
    later = rows[150:]
    found = watched(later.assign(home=later["home"].str.upper()))
    assert all(e["last"] is not None for e in found["statements"] if e["slice"] is not None)


@pytest.mark.slow
def test_a_run_of_scores_is_watched_from_python_and_exported_again(watched, command):
    def rows(seed):
        own = table(500, seed)
        return pd.DataFrame({"score": own["debt"], "y": own["y"]})

    rows(1).to_csv("scores.csv", index=False)
    asked = "--scores", "score", "--label", "y", "--positive", "no", "--out", "scores"
    assert command("certify", "scores.csv", *asked)[0] == 0
    later = rows(2)
    found = [watched(later.assign(exported=day), run="scores") for day in ("Monday", "Friday")]
    assert [each["counted"] for each in found] == [True, False]
    assert Monitor("scores").update(later.score, later.y).certificate.bound == found[0]["bound"]


def test_a_duplicate_hides_no_overlap_and_a_design_is_no_repeat(cancer):
    (X, y), rng = cancer, np.random.default_rng(0)
    monitor = Monitor(certify(LogisticRegression().fit(X[:99], y[:99]), X[99:200], y[99:200]))
    monitor.update(X[rows := np.r_[200:400, 200]], y[rows])
    assert "3 rows equal rows of earlier" in monitor.update(X[397:], y[397:]).notes[0]
    design = np.repeat(np.arange(10), 5)
    monitor = Monitor(certify_predictions(design, design))
    assert [monitor.update(*[rng.permutation(design)] * 2).certificate.n for _ in "ab"] == [50, 100]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (np.r_[:1000, :300], np.r_[600:1600]),
        (np.r_[:1000, :1000], np.r_[:1000]),
        (np.r_[:2000, :100], np.r_[np.tile(np.r_[500:600], 5), 3000:3500]),
    ],
)
def test_oversampling_hides_no_reuse(old, new):
    assert beyond_chance(old, new) == np.isin(new, old).sum()


def test_rows_that_repeat_by_nature_are_no_reuse():
    rng = np.random.default_rng(0)
    for n_old, n_new, power in product((30, 500, 20_000), (5, 100, 3000), (1.05, 1.3, 3)):
        assert not any(
            beyond_chance(rng.zipf(power, n_old), rng.zipf(power, n_new)) for _ in range(5)
        )
