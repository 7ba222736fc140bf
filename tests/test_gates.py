"""A gate passes only what deserves it."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from scipy.stats import beta, norm
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

from riskbound import Attack, certify_threshold, compare, load_run, sweep
from riskbound.bounds.guessing import beats_guessing
from riskbound.cli import main


def loans(n, seed, share=0.15):
    rng = np.random.default_rng(seed)
    bad = rng.random(n) < share
    debt, income = rng.normal(size=(2, n)) + np.outer([1.5, -0.7], bad)
    return pd.DataFrame({"debt": debt, "income": income, "bad": bad.astype(int)})


def fitted(rows, columns=("debt", "income")):
    return LogisticRegression().fit(rows[list(columns)], rows["bad"])


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    """Three months of loans, a good model and a poor one, and a run of each with a requirement."""
    folder = tmp_path_factory.mktemp("bank")
    for seed, name in enumerate(["may", "june", "july"], 1):
        loans(3000, seed).to_csv(folder / f"{name}.csv", index=False)
    training = loans(2000, 0)
    models = {"good": fitted(training), "poor": fitted(training, ["income"])}
    models["constant"] = DummyClassifier().fit(training[["debt", "income"]], training["bad"])
    for name, model in models.items():
        skops.io.dump(model, folder / f"{name}.skops")
    for name, level in [("good", 0.88), ("poor", 0.8)]:
        given = [folder / "may.csv", "--model", folder / f"{name}.skops", "--label", "bad"]
        asked = ["--positive", 1, "--require", f"recall>={level}", "--out", folder / name]
        assert main(["certify", *map(str, given + asked)]) == 0
    return folder


@pytest.mark.parametrize("level", [0.01, 0.2])
def test_a_guess_passes_at_most_as_often_as_the_level_says(level):
    y, everyone = np.arange(12) < 5, np.arange(12)
    for n_flagged in (3, 5, 8):
        ways = [np.isin(everyone, each) for each in combinations(everyone, n_flagged)]
        assert np.mean([beats_guessing(each, y, None, level) for each in ways]) <= level
    assert beats_guessing(y, y, None, level)
    assert not beats_guessing(~y, y, None, level)


def test_copies_within_a_group_are_no_evidence():
    y = np.repeat([0, 1, 0, 1], 50)
    assert beats_guessing(y, y, None, 0.005)
    assert not beats_guessing(y, y, np.arange(200) // 50, 0.005)


@pytest.mark.parametrize(("shift", "is_met"), [(0.0, False), (0.3, True)])
def test_a_requirement_needs_a_real_model_however_weak(shift, is_met):
    rng = np.random.default_rng(0)
    y = (rng.random(4000) < 0.3).astype(int)
    found = certify_threshold(None, rng.normal(size=4000) + shift * y, y, require="recall>=0.7")
    assert found.scorecard["recall"].bound >= 0.7
    assert found.met is is_met
    assert ("no better than guessing" in str(found)) is not is_met


def test_a_limit_on_the_error_needs_a_real_model(bank, command, tmp_path):
    gate = ["certify", bank / "june.csv", "--max-error", 0.3, "--json", "--model"]
    status, out, _ = command(*gate, bank / "constant.skops")
    found = json.loads(out)
    assert (status, found["beats_guessing"], found["meets_max_error"]) == (1, False, False)
    assert found["bound"] < 0.3
    command(*gate, bank / "constant.skops", "--out", tmp_path / "run")
    assert "on the error is not met</h1>" in (tmp_path / "run" / "report.html").read_text("utf-8")
    assert "Not met" in command("verify", tmp_path / "run", bank / "june.csv")[1]
    assert command(*gate, bank / "good.skops")[0] == 0


def test_a_violation_is_named_as_the_cause_and_prints_no_bound(bank, command):
    again = ["certify", bank / "may.csv", "--model", bank / "good", "--max-error", 0.9]
    status, out, _ = command(*again)
    assert status == 1
    assert "overlap" in out
    assert "misses the limit" not in out
    assert "at most" not in out
    found = json.loads(command(*again, "--json")[1])
    assert (found["bound"], len(found["violations"])) == (1, 1)


def test_a_stored_bound_that_is_exceeded_fails(bank, command, tmp_path):
    rows = loans(3000, 9)
    rows.loc[rows["bad"] == 1, "debt"] -= 1
    rows.to_csv(tmp_path / "worse.csv", index=False)
    status, out, _ = command("certify", tmp_path / "worse.csv", "--model", bank / "good")
    assert status == 1
    assert "Failed: The stored certificate" in out
    status, out, _ = command("certify", bank / "june.csv", "--model", bank / "good")
    assert status == 0
    assert "likeliest class" not in out


def verdict(command, bank, *arguments):
    status, out, _ = command("compare", bank / "july.csv", *arguments, "--label", "bad", "--json")
    found = json.loads(out)
    return status, found["outcome"], found["metric"]


def test_a_challenger_must_meet_the_champions_requirement(bank, command):
    constant = verdict(command, bank, bank / "constant.skops", bank / "good")
    assert constant == (1, "requirement_not_met", "fpr")
    assert verdict(command, bank, bank / "good", bank / "poor") == (0, "better", "fpr")


def test_the_bound_on_the_open_metric_is_that_of_its_own_rows(bank, command):
    sides = [bank / "good", bank / "poor"]
    found = json.loads(command("compare", bank / "july.csv", *sides, "--json")[1])
    others = loans(3000, 3).query("bad == 0")
    new, old = (load_run(each).predict(others) == 1 for each in sides)
    b, c = np.sum(new & ~old), np.sum(old & ~new)
    lead = 2 * beta.isf(0.04, b + 1, c) - 1
    expected = lead * beta.ppf(0.01, b + c, len(others) - b - c + 1)
    assert found["metric_bound"] == pytest.approx(expected)


def test_rows_that_only_counted_a_champion_may_be_used_again(bank, command, tmp_path):
    given = ["--model", bank / "poor.skops", "--label", "bad", "--out", tmp_path / "counted"]
    assert command("certify", bank / "july.csv", *given)[0] == 0
    sides = [bank / "good.skops", tmp_path / "counted", "--metric", "error"]
    assert verdict(command, bank, *sides) == (0, "better", "error")


def test_without_a_goal_no_class_may_be_given_up():
    rows = loans(3000, 4)
    lax, wary = ((rows["debt"] > cut).astype(int) for cut in (2.5, 0.3))
    found = compare(lax, wary, None, rows["bad"])
    assert found.bound < 0
    assert not found.passed
    assert "worse on class 1" in found.remarks[0]
    assert compare(lax, wary, None, rows["bad"], metric="error").passed
    assert compare(wary, lax, None, rows["bad"], metric="recall", positive=1).passed
    with pytest.raises(ValueError, match="name the positive class"):
        compare(wary, lax, None, rows["bad"], metric="recall")


@pytest.mark.parametrize(("metric", "share"), [("recall", 1), ("recall", 0.97), ("fpr", 0)])
def test_no_metric_lets_a_guess_pass(metric, share):
    rows = loans(3000, 4)
    guess = 1 * (np.random.default_rng(0).random(3000) < share)
    found = compare(guess, 1 * (rows["debt"] > 1), None, rows["bad"], metric=metric, positive=1)
    assert not found
    assert "no better than guessing" in found.remarks[0]


def test_a_champions_column_that_is_shuffled_or_inverted_is_refused():
    rows = loans(2000, 4)
    good, weak = 1 * (rows["debt"] > 1.5), 1 * (rows["income"] < -1.5)
    for misread in (1 - good, good.sample(frac=1, random_state=0)):
        with pytest.raises(ValueError, match="stand in the rows' order"):
            compare(weak, misread, None, rows["bad"])
    assert compare(weak, 1 - good, None, rows["bad"], assume="poor-champion", metric="error")


def test_constant_scores_fail_the_gate():
    found = certify_threshold(None, np.ones(500), loans(500, 0)["bad"], require="recall>=0.9")
    assert not found
    assert "no better than guessing" in str(found)


def test_the_champions_attack_is_inherited(bank, command, tmp_path):
    given = ["--model", bank / "good.skops", "--eps", 0.3, "--out", tmp_path / "run"]
    assert command("certify", bank / "june.csv", *given)[0] == 0
    rows, champion, model = loans(500, 5), load_run(tmp_path / "run"), fitted(loans(500, 6))
    X, y = rows[["debt", "income"]], rows["bad"]
    inherited = compare(model, champion, X, y)
    assert inherited.bound == compare(model, champion, X, y, attack=Attack(0.3)).bound
    assert inherited.bound != compare(model, champion, X, y, attack=Attack(0)).bound


def test_classes_the_wrong_way_round_are_refused(command, tmp_path):
    rows = loans(1000, 0)
    booster = xgboost.XGBClassifier(n_estimators=5).fit(rows[["debt", "income"]], rows["bad"])
    booster.save_model(tmp_path / "model.json")
    rows = loans(1000, 1).replace({"bad": {0: "repaid", 1: "defaulted"}})
    rows.to_csv(tmp_path / "named.csv", index=False)
    given = ["certify", tmp_path / "named.csv", "--model", tmp_path / "model.json"]
    status, _, err = command(*given)
    assert status == 2
    assert "--model-classes repaid,defaulted" in err
    assert command(*given, "--model-classes", "repaid,defaulted")[0] == 0


def test_a_label_among_several_unused_columns_must_be_named(bank, command, tmp_path):
    loans(501, 1).assign(married=np.arange(501) % 2).to_csv(tmp_path / "more.csv", index=False)
    given = ["certify", tmp_path / "more.csv", "--model", bank / "good.skops"]
    status, _, err = command(*given)
    assert (status, "--label" in err) == (2, True)
    assert command(*given, "--label", "bad")[0] == 0


def test_a_tie_on_false_positives_goes_to_the_best_recall():
    rng = np.random.default_rng(0)
    y = (rng.random(1000) < 0.4).astype(int)
    scores = np.where(y, rng.uniform(0.6, 1, 1000), rng.uniform(0, 0.55, 1000))
    found = certify_threshold(None, scores, y, require="recall>=0.8")
    assert 0.55 < found.threshold < 0.6
    assert (found.scorecard["recall"].empirical, found.scorecard["fpr"].empirical) == (1, 0)


def test_the_scorecard_holds_where_ties_are_broken():
    rng, n_false, n_moved = np.random.default_rng(0), 0, 0
    for _ in range(60):
        y = (rng.random(300) < 0.7).astype(int)
        scores = rng.normal(size=300) + 3.5 * y
        found = certify_threshold(None, scores, y, require="recall>=0.7", confidence_level=0.8)
        card, cut = found.scorecard, found.threshold
        n_moved += card["recall"].empirical > 0.8
        n_false += norm.sf(cut) > card["fpr"].bound or norm.sf(cut - 3.5) < card["recall"].bound
    assert n_moved > 30
    assert n_false <= 0.2 * 60


def test_a_printed_probability_flags_the_same_rows(command, tmp_path):
    model, rows = fitted(loans(1000, 0)), loans(1000, 1)
    model.intercept_ += 15
    skops.io.dump(model, tmp_path / "sure.skops")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    given = ["--model", tmp_path / "sure.skops", "--require", "recall>=0.9", "--out"]
    out = " ".join(command("certify", tmp_path / "rows.csv", *given, tmp_path / "run")[1].split())
    cut = float(out.split("predict_proba of at least ")[1].split()[0])
    by_hand = model.predict_proba(rows[["debt", "income"]])[:, 1] >= cut
    assert cut > 0.9999
    assert np.array_equal(by_hand, load_run(tmp_path / "run").predict(rows) == 1)


@pytest.mark.parametrize("option", ["--by", "--groups", "--eps", "--label"])
def test_a_repeated_option_is_refused(bank, command, option):
    status, _, err = command("certify", bank / "may.csv", option, "debt", option, "income")
    assert (status, f"{option} is given 2 times" in err) == (2, True)


def test_a_model_with_one_answer_tightens_nothing():
    rows = loans(400, 0, share=0.3)
    X, y = rows[["debt", "income"]], rows["bad"]
    found = sweep(X, y, eps=[5], radius=[3], n=200, n_draws=3, fit_intercept=True)
    assert found.table.query("eps > 0")["one_answer"].all()
    assert not found.attack_tightens_clean_bound
