"""Slices, the gaps between them, and weak segments."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

from riskbound import Attack, Monitor, certify_metrics, certify_table, load_run

from helpers.loans import FEATURES, fitted, loans

pytestmark = pytest.mark.usefixtures("one_fold")


def upper(k, n, delta):
    return beta.isf(delta, k + 1, n - k)


def lower(k, n, delta):
    return beta.ppf(delta, k, n - k + 1)


def answers(**false_alarms):
    """Each slice has so many false alarms among so many negatives, and finds its 40 positives."""
    parts = [
        pd.DataFrame(
            {"region": name, "y": [0] * n + [1] * 40, "answer": [1] * k + [0] * (n - k) + [1] * 40}
        )
        for name, (k, n) in false_alarms.items()
    ]
    return pd.concat(parts).sample(frac=1, random_state=0)


def certified(table, **options):
    return certify_table(table, label="y", predictions="answer", **{"by": "region", **options})


TWO = answers(north=(69, 120), south=(303, 893))


def test_a_gap_and_a_ratio_are_those_of_the_slices_binomial_limits():
    run = certified(TWO, metrics="fpr_gap,fpr_ratio")
    assert run.scorecard["fpr_gap"].bound == pytest.approx(0.356479, abs=1e-6)
    assert run.scorecard["fpr_ratio"].bound == pytest.approx(0.463735, abs=1e-6)
    assert run.scorecard["fpr_gap"].empirical == pytest.approx(69 / 120 - 303 / 893)
    (exists,) = run.findings.decision.proven_gaps
    assert exists.between == ("north", "south")
    assert exists.bound == pytest.approx(lower(69, 120, 0.01) - upper(303, 893, 0.01))


def test_the_output_names_the_slice_that_is_worse_off_or_says_that_rows_are_too_few(command):
    asked = "--label", "y", "--predictions", "answer", "--by", "region", "--positive", 1
    TWO.to_csv("unequal.csv", index=False)
    out = command("certify", "unequal.csv", *asked)[1]
    assert "higher where region is north than where region is south (57.5% against 33.9%" in out
    answers(north=(9, 20), south=(30, 90)).to_csv("few.csv", index=False)
    out = command("certify", "few.csv", *asked)[1]
    assert "the rows are too few to tell" in out
    assert "proven gap" not in out


@pytest.mark.parametrize(
    ("rule", "passes"),
    [
        ("fpr_gap<=0.4", True),
        ("fpr_gap<=0.3", False),
        ("fpr<=0.45", True),
        ("fpr<=0.45 in every slice", False),
        ("fpr<=70% on each slice", True),
        ("selection_rate_ratio>=0.8", False),
    ],
)
def test_a_requirement_can_be_on_a_gap_or_on_every_slice(rule, passes):
    assert certified(TWO, require=rule).passed is passes


@pytest.mark.parametrize("rule", ["fpr_gap<=0.9", "fpr<=0.9 in every slice"])
def test_a_slice_that_is_too_small_to_show_fails_a_requirement_on_slices(rule):
    few = pd.DataFrame({"region": "isles", "y": [0] * 5, "answer": 1})
    run = certified(pd.concat([TWO, few]).sample(frac=1, random_state=0), require=rule)
    assert not run.passed
    assert "too few rows" in run.record["requirements"][0]["verdict"]
    assert "isles" not in str(run.record)


@pytest.mark.parametrize("options", [{"require": "fpr_gap<=0.1"}, {"metrics": "recall_ratio"}])
def test_a_gap_needs_slices(options):
    with pytest.raises(ValueError, match="about slices"):
        certified(TWO, by=None, **options)


def test_under_attack_one_slice_is_harmed_and_another_helped():
    model, rows = fitted(), loans(1500, seed=3)
    X, is_bad = rows[FEATURES], rows.outcome == "bad"
    pushed = [
        model.predict(X.assign(income=X.income + a, debt=X.debt + b)) == "bad"
        for a, b in product((-2, 2), repeat=2)
    ]
    may, must = np.any(pushed, axis=0), np.all(pushed, axis=0)
    asked = {"positive": "bad", "by": "job", "attack": Attack({"income": 2, "debt": 2})}
    for metric, counts in (("selection_rate", is_bad | True), ("fpr", ~is_bad), ("recall", is_bad)):
        gap = certify_metrics(model, X, rows.outcome, metrics=f"{metric}_gap", **asked)
        jobs = [counts & (rows.job == job) for job in set(rows.job)]
        highest = max(upper(may[job].sum(), job.sum(), 0.0125) for job in jobs)
        lowest = min(lower(must[job].sum(), job.sum(), 0.0125) for job in jobs)
        assert gap[f"{metric}_gap"].bound == pytest.approx(highest - lowest)
    card = certify_metrics(model, X, rows.outcome, metrics="selection_rate", **asked)
    assert card["selection_rate"].empirical == pytest.approx(may.mean())


@pytest.mark.slow
def test_columns_are_crossed_and_binned_and_stay_so_in_a_stored_run_and_its_monitor():
    def dated(n, seed):
        days = pd.to_timedelta(np.random.default_rng(seed).integers(900, size=n), unit="D")
        return loans(n, seed).assign(day=(pd.Timestamp("2023-01-01") + days).strftime("%Y-%m-%d"))

    rows = dated(1500, 1)
    asked = {"model": fitted(), "positive": "bad", "metrics": "error,error_gap"}
    certify_table(rows, label="outcome", by=["debt", "day", "owner"], **asked).save("run")
    run = load_run("run")
    assert run.verify(rows)
    slices = run.scorecard.to_frame().query("metric == 'error'").dropna(subset="by")
    assert list(slices.by.unique()) == ["debt", "day", "owner", "debt × day × owner"]
    # A tenth of the rows set the edges.
    assert slices.groupby("by").n.sum()[["debt", "day", "owner"]].tolist() == [1350, 1350, 1500]

    later = dated(400, 2)
    monitor = Monitor(run)
    monitor.update(later, later.outcome)
    observed = monitor.to_frame().set_index("statement").observed
    wrong = fitted().predict(later[FEATURES]) != later.outcome
    for name in ("debt", "day"):
        lowest = next(each for each in run.scorecard if each.by == name)
        is_inside = later[name] < lowest.sliced_by[0].edges[0]
        expected = wrong[is_inside].mean()
        assert observed[f"error where {name} is {lowest.slice}"] == pytest.approx(expected)


@pytest.mark.slow
def test_a_planted_weak_segment_is_found_and_proven_on_other_rows():
    rows = loans(3000, seed=4)
    is_weak = (rows.job == "cook") & (rows.income > 50)
    rows.loc[is_weak, "outcome"] = np.random.default_rng(0).choice(["bad", "good"], is_weak.sum())
    run = certify_table(rows, label="outcome", model=fitted(), by="owner")
    weakest = run.findings.decision.weak_segments[0]
    assert {condition.position for condition in weakest.segment} == {0, 2}
    assert "job is cook" in weakest.statement
    assert 0.1 < weakest.bound < 0.4
    assert weakest.n < 0.7 * len(rows)
    assert run.verify(rows)


@pytest.mark.slow
def test_a_challenger_must_meet_the_champions_requirement_on_slices(command):
    rows = loans(3000, seed=5)
    guess = np.where(rows.owner, "bad", fitted().predict(rows[FEATURES]))
    rows.assign(guess=guess).to_csv("new.csv", index=False)
    asked = {"positive": "bad", "by": "owner", "require": "fpr_gap<=0.2"}
    assert certify_table(loans(3000, seed=6), label="outcome", model=fitted(), out="run", **asked)
    status, out, _ = command("compare", "new.csv", "guess", "run")
    assert status == 1
    assert "Not met: false-positive rate gap" in out


@pytest.mark.parametrize("region", ["north", None])
def test_one_slice_alone_meets_no_requirement_on_slices(region):
    with pytest.raises(ValueError, match="fewer than two slices"):
        certified(TWO.assign(region=region), require="selection_rate_ratio>=0.8")


@pytest.mark.slow
def test_later_rows_are_held_to_a_runs_slices(command):
    def shops(n, seed):
        return loans(n, seed).assign(
            shop=np.random.default_rng(seed).choice(["a", "b"], n, p=[0.1, 0.9])
        )

    asked = {
        "positive": "bad",
        "threshold": 0.5,
        "by": "shop",
        "require": "error<=0.3 in every slice",
    }
    assert certify_table(shops(2000, 1), label="outcome", model=fitted(), out="run", **asked)
    later = shops(1000, 2)
    assert certify_table(later, model="run")
    worse = later.assign(
        outcome=later.outcome.mask(later.shop == "a", later.outcome[::-1].to_numpy())
    )
    exceeded = certify_table(worse, model="run").findings.earlier.exceeded
    assert ("error", "a") in {(each.stored.metric, each.stored.slice) for each in exceeded}

    for spelling in ({"a": "A street", "b": "b"}, {}):
        worse.assign(shop=worse.shop.map(spelling), guess="bad").to_csv("recoded.csv", index=False)
        for arguments in (
            ("monitor", "run", "recoded.csv"),
            ("certify", "recoded.csv", "--model", "run"),
            ("compare", "recoded.csv", "guess", "run"),
        ):
            status, _, errors = command(*arguments)
            assert (status, "--assume new-slices" in errors) == (2, True)


@pytest.mark.slow
def test_a_slice_that_only_training_rows_have_fails_a_requirement_on_every_slice():
    rows = loans(600, seed=8).assign(week=np.arange(600) // 10, shop=np.resize(["a", "b"], 600))
    asked = {"label": "outcome", "model": "sparse", "time": "week", "by": "shop", "drop": "shop"}
    asked["require"] = "error<=0.5 in every slice"
    assert certify_table(rows, **asked)
    rows.loc[:19, "shop"] = "closed for now"
    run = certify_table(rows, **asked)
    assert not run.passed
    assert run.verify(rows)
