"""A given cut-off, and calibration, against the library's own probabilities."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from riskbound import certify_table, load_run
from riskbound.bounds import mean_upper

from helpers.loans import FEATURES, NUMBERS, fitted, loans

pytestmark = pytest.mark.usefixtures("one_fold")

ROWS = loans(1200, seed=7)
IS_BAD = (ROWS.outcome == "bad").to_numpy()


def chance_of_bad(model, rows=ROWS):
    return model.predict_proba(rows[FEATURES])[:, 0]


def certified(model, rows=ROWS, **options):
    return certify_table(rows, label="outcome", model=model, positive="bad", **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    "core",
    [
        LogisticRegression(),
        RandomForestClassifier(10, max_depth=4, random_state=0),
        GradientBoostingClassifier(n_estimators=10),
        GaussianNB(),
    ],
)
def test_a_cutoff_is_the_librarys_own_and_costs_nothing(core):
    model = fitted(core)
    certified(model, threshold=0.3, metrics="recall").save("run")
    run = load_run("run")
    is_flagged = chance_of_bad(model) >= 0.3
    np.testing.assert_array_equal(run.predict(ROWS[FEATURES]) == "bad", is_flagged)
    found = is_flagged[IS_BAD].sum()
    expected = beta.ppf(0.05, found, IS_BAD.sum() - found + 1)
    assert run.scorecard["recall"].bound == pytest.approx(expected)
    assert run.certificate.cutoff == 0.3
    assert run.verify(ROWS)

    later = loans(600, seed=8)
    again = certified(run, later, require="recall>=0.5")
    np.testing.assert_array_equal(
        again.predict(later[FEATURES]) == "bad", chance_of_bad(model, later) >= 0.3
    )


@pytest.mark.parametrize(
    "core",
    [
        XGBClassifier(n_estimators=5),
        RandomForestClassifier(10, random_state=0),
        AdaBoostClassifier(n_estimators=5),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.4),
    ],
)
def test_the_threshold_of_a_cutoff_does_not_depend_on_the_rows(core):
    rows = ROWS[NUMBERS].assign(outcome=1 * IS_BAD)
    model = core.fit(rows[NUMBERS][:200], rows.outcome[:200])
    one, other = (
        certify_table(part, model=model, threshold=0.3, positive=1, metrics="recall")
        for part in (rows[200:400], rows[400:600])
    )
    assert one.certificate.threshold == other.certificate.threshold
    np.testing.assert_array_equal(
        one.predict(rows), model.predict_proba(rows[NUMBERS])[:, 1] >= 0.3
    )


def test_groups_pay_for_all_ten_bins():
    y = np.random.default_rng(0).integers(2, size=200)
    table = pd.DataFrame({"y": y, "chance": 0.05 + 0.9 * y, "client": np.arange(200) // 2})
    run = certify_table(table, label="y", scores="chance", threshold=0.5, groups="client")
    lowest, _ = run.findings.decision.calibration.bins
    assert lowest.upper == pytest.approx(beta.isf(0.05 / 20, 1, lowest.n), rel=1e-4)


def test_under_attack_a_row_must_stay_above_the_cutoff():
    model = fitted()
    run = certified(model, threshold=0.8, metrics="recall", move={"debt": (-3, 0)})
    hidden = chance_of_bad(model, ROWS.assign(debt=ROWS.debt - 3)) >= 0.8
    assert run.scorecard["recall"].empirical == pytest.approx(hidden[IS_BAD].mean())


def test_a_column_of_scores_is_cut_in_its_own_units():
    table = ROWS[["debt", "outcome"]]
    run = certify_table(table, label="outcome", scores="debt", positive="bad", threshold=20)
    assert run.scorecard["recall"].empirical == pytest.approx(np.mean(ROWS.debt[IS_BAD] >= 20))
    assert run.certificate.threshold == 20
    assert run.record["calibration"] is None
    assert certify_table(loans(300), label="outcome", model=run).certificate.threshold == 20


@pytest.mark.parametrize(
    ("policy", "keys"),
    [
        ('require = ["fpr_gap<=0.1"]', "require"),
        ('model = "trees"\nthreshold = 30', "threshold"),
        ('by = ["job"]\npositive = "bad"\nprevalence = 0.1', "by and prevalence"),
    ],
)
def test_a_contradictory_policy_is_refused_before_the_table_is_looked_for(policy, keys):
    Path("policy.toml").write_text(policy)
    with pytest.raises(ValueError, match=f"{keys}: "):
        certify_table("absent.csv", config="policy.toml")


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (LinearSVC(), {"threshold": 0.3}, "this model gives none"),
        (LinearSVC(), {"metrics": "brier"}, "needs probabilities"),
        (LogisticRegression(), {"threshold": 30}, "strictly between 0 and 1"),
        (LogisticRegression(), {"threshold": float("nan")}, "finite"),
        ("linear", {"threshold": 0.3}, "only trees"),
        ("auto", {"threshold": 0.3, "predictions": "answer"}, "judged as they are"),
    ],
)
def test_what_has_no_probability_is_refused(model, options, cause):
    with pytest.raises(ValueError, match=cause):
        certified(
            model if isinstance(model, str) else fitted(model),
            ROWS.assign(answer=ROWS.outcome[::-1].to_numpy()),
            **options,
        )


def test_the_diagram_and_the_brier_score_are_those_of_the_probabilities():
    chances = chance_of_bad(fitted()) ** 3
    table = ROWS[["outcome"]].assign(chance=chances)
    run = certify_table(table, label="outcome", scores="chance", positive="bad", threshold=0.5)
    calibration = run.findings.decision.calibration
    assert calibration.brier.empirical == pytest.approx(brier_score_loss(IS_BAD, chances), abs=1e-4)
    exact = mean_upper((chances - IS_BAD) ** 2, 1)
    assert exact <= calibration.brier.bound <= exact + 1e-4
    lowest = calibration.bins[0]
    inside = IS_BAD[chances.round(4) < 0.1]
    delta = 0.05 / (2 * len(calibration.bins))
    assert lowest.upper == pytest.approx(beta.isf(delta, inside.sum() + 1, (~inside).sum()))
    assert any(each.is_miscalibrated for each in calibration.bins)
    assert not any(
        each.is_miscalibrated for each in certified(fitted()).findings.decision.calibration.bins
    )


@pytest.mark.parametrize(("rule", "passes"), [("brier<=0.2", True), ("brier<=0.05", False)])
def test_the_brier_score_can_be_required_beside_an_attack(rule, passes):
    run = certified(fitted(), require=rule, eps=1)
    assert run.passed is passes
    assert run.scorecard["brier"].quantity == "brier"
    assert run.record["calibration"]["brier"]["bound"] == run.scorecard["brier"].bound


@pytest.mark.slow
def test_a_run_keeps_the_very_threshold_of_its_cutoff_and_so_its_bounds_are_tested():
    past = loans(300, seed=99)
    model = XGBClassifier(n_estimators=10).fit(past[NUMBERS], 1 * (past.outcome == "bad"))
    run = certify_table(
        ROWS.assign(outcome=1 * IS_BAD), label="outcome", model=model, threshold=0.3
    )
    later = loans(600, seed=9)
    again = certify_table(
        later.assign(outcome=1 * (later.outcome == "bad").to_numpy()[::-1]), model=run
    )
    assert again.certificate.threshold == run.certificate.threshold
    assert again.findings.earlier.exceeded
