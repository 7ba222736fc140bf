"""With groups, every metric, a chosen threshold and slices that cut through them are proven."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, precision_score

from riskbound import Monitor, certify_metrics, certify_table, certify_threshold, load_run
from riskbound.bounds import mean_upper

from helpers.loans import FEATURES, fitted, loans


def households(n, seed):
    """Each household has one to five loans, which differ a little, in as many years."""
    rng = np.random.default_rng(seed)
    rows = loans(n, seed).assign(home=np.arange(n) + 10_000 * seed)
    rows = rows.loc[rows.index.repeat(rng.integers(1, 6, n))].reset_index(drop=True)
    rows["debt"] += rng.normal(0, 3, len(rows))
    return rows.assign(year=rows.groupby("home").cumcount())


def test_ratios_are_those_of_rows_weighted_so_that_groups_count_alike():
    rows, model = households(300, 1), fitted()
    asked = {"positive": "bad", "groups": rows.home}
    card = certify_metrics(
        model,
        rows[FEATURES],
        rows.outcome,
        metrics=["precision", "f1", "error"],
        by=rows.year,
        **asked,
    )
    answers = model.predict(rows[FEATURES])
    weights = 1 / rows.groupby("home").home.transform("size")
    for name, score in (("precision", precision_score), ("f1", f1_score)):
        expected = score(rows.outcome, answers, pos_label="bad", sample_weight=weights)
        assert card[name].empirical == pytest.approx(expected)
        assert expected - 0.2 < card[name].bound < expected
    # The group that makes a slice known is not counted in it.
    assert card["error", 3].n == (rows.year == 3).sum() - 1

    error = certify_metrics(model, rows[FEATURES], rows.outcome, metrics="error", **asked)["error"]
    by_home = pd.Series(answers != rows.outcome).groupby(rows.home).mean()
    assert error.bound == pytest.approx(mean_upper(by_home, 1))


def test_groups_of_one_row_give_the_bounds_of_rows():
    rows = loans(400, 2)
    given = fitted(), rows[FEATURES], rows.outcome
    asked = {
        "positive": "bad",
        "metrics": ["precision", "npv", "recall", "cost"],
        "costs": {"bad": 5, "good": 1},
    }
    by_group = certify_metrics(*given, groups=rows.index, **asked)
    by_row = certify_metrics(*given, **asked)
    assert [each.bound for each in by_group] == pytest.approx([each.bound for each in by_row])


@pytest.mark.parametrize(
    "asked",
    [{"require": "recall>=0.9", "positive": "bad"}, {"require": "error<=0.08", "abstain": True}],
)
def test_a_threshold_is_chosen_on_whole_groups(asked):
    rows = households(700, 3)
    found = certify_threshold(fitted(), rows[FEATURES], rows.outcome, groups=rows.home, **asked)
    assert found.met
    counted = rows.index.isin(found.counted_rows)
    assert rows.home[counted].nunique() == 0.85 * 700
    assert not set(rows.home[counted]) & set(rows.home[~counted])
    fresh = households(4000, 4)
    answers = found.model.predict(fresh[FEATURES])
    counts = pd.notna(answers) if "abstain" in asked else fresh.outcome == "bad"
    assert np.mean((answers != fresh.outcome)[counts]) < 0.1


@pytest.mark.slow
def test_a_run_of_groups_is_stored_compared_and_monitored(command):
    rows = households(600, 5)
    asked = {"positive": "bad", "groups": "home", "by": "year", "require": "precision>=0.7"}
    assert certify_table(rows, label="outcome", model=fitted(), out="run", **asked)
    assert load_run("run").verify(rows)

    later = households(500, 6)
    later.assign(answer=np.where(later.debt > 8, "bad", "good")).to_csv("later.csv", index=False)
    status, out, _ = command("compare", "later.csv", "answer", "run", "--groups", "home")
    assert (status, "Not met: precision" in out) == (1, True)
    monitor = Monitor("run")
    assert not monitor.update(later, later.outcome, groups=later.home).alarm
    worse = households(500, 7)
    relabelled = worse.outcome.mask(worse.home % 2 == 0, "good")
    assert "precision" in " ".join(monitor.update(worse, relabelled, groups=worse.home).reasons)
