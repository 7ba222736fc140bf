"""A slip in a gate's options stops the command, and does not let a poor model pass."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from riskbound import Attack, certify, certify_metrics, certify_table, certify_threshold


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def finds_few_events(event="fraud", other="legit"):
    """Predictions with a recall of 30% for the rare event, and of 98% for the other class."""
    truth = [event] * 300 + [other] * 1700
    answer = [event] * 90 + [other] * 210 + [event] * 34 + [other] * 1666
    return pd.DataFrame({"answer": answer, "truth": truth}).sample(frac=1, random_state=0)


def certified(rows, **options):
    return certify_table(rows, label="truth", predictions="answer", **options)


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    y = np.where(X.sum(axis=1) + rng.normal(size=600) > 0, "bad", "good")
    return LogisticRegression().fit(X[:300], y[:300]), X[300:], y[300:]


@pytest.mark.parametrize(("event", "other"), [("fraud", "legit"), ("bad", "good"), (1, 2)])
def test_a_recall_needs_its_class_named(event, other):
    rows = finds_few_events(event, other)
    with pytest.raises(ValueError, match="Name the positive class"):
        certified(rows, require="recall>=0.9")
    assert not certified(rows, require="recall>=0.9", positive=event).passed
    assert certified(rows, require="error<=0.15").certificate.bound < 0.15


@pytest.mark.parametrize(("event", "other"), [(1, 0), (1, -1), (True, False), ("Yes", "No")])
def test_names_such_as_no_and_yes_settle_the_class(event, other):
    run = certified(finds_few_events(event, other), require="recall>=0.9")
    assert (str(run.certificate.positive), run.passed) == (str(event), False)


def test_the_functions_need_the_class_named_too(fitted):
    with pytest.raises(ValueError, match="Name the positive class"):
        certify_threshold(*fitted, require="recall>=0.5")
    with pytest.raises(ValueError, match="Name the positive class"):
        certify_metrics(*fitted, metrics=["recall"])


def test_delta_in_place_of_the_confidence_is_refused(fitted):
    with pytest.raises(ValueError, match=r"write 0\.95"):
        certified(finds_few_events(), confidence_level=0.05)
    with pytest.raises(ValueError, match=r"write 0\.99"):
        certify(*fitted, confidence_level=0.01)


@pytest.mark.parametrize("limit", [1, True, 5])
def test_a_limit_that_every_error_meets_is_refused(limit):
    with pytest.raises(ValueError, match=r"0\.01 for 1%"):
        certified(finds_few_events(), max_error=limit)


@pytest.mark.parametrize(
    "attack", [Attack(1, fixed=[0, 1]), Attack({0: 1}, fixed=[0]), Attack({"*": 1}, fixed=[0, 1])]
)
def test_fixed_columns_cannot_cancel_the_whole_attack(fitted, attack):
    with pytest.raises(ValueError, match="would move nothing"):
        certify(*fitted, attack=attack)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "sets no option"), ("require = []", "is empty"), ("move = {}", "is empty")],
)
def test_a_policy_that_lost_its_content_is_refused(text, cause):
    Path("policy.toml").write_text(text)
    with pytest.raises(ValueError, match=cause):
        certified(finds_few_events(), config="policy.toml")


def test_an_empty_list_does_not_remove_the_policys_gate():
    Path("policy.toml").write_text('positive = "fraud"\nrequire = ["recall>=0.9"]')
    assert not certified(finds_few_events(), config="policy.toml").passed
    with pytest.raises(ValueError, match="would remove require"):
        certified(finds_few_events(), config="policy.toml", require=[])
