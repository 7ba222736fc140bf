"""Monitoring intervals and sets, against worlds whose risks are known."""

import json
import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeRegressor

from riskbound import Attack, Monitor, certify_interval, certify_sets, certify_table

from helpers.prices import FEATURES, WEIGHTS, plane, prices

EPS = 0.05
SHIFT = EPS * WEIGHTS.sum()


@pytest.fixture(scope="module")
def attacked():
    rows = prices(280, 0)
    return certify_interval(
        plane(), rows[FEATURES], rows.price, attack=Attack(EPS), tolerance=1.5, cap=3
    )


def update(monitor, rows, **more):
    return monitor.update(rows[FEATURES], rows.price, **more)


def test_a_batch_is_counted_as_the_worst_attack_leaves_it(attacked):
    monitor = Monitor(attacked)
    rows = prices(400, 1)
    status = update(monitor, rows)
    worst = np.abs(rows.price - rows.exact) + SHIFT
    seen = monitor.to_frame().set_index("statement").observed
    half_width = attacked.certificate.half_width
    assert seen["share missed under attack"] == pytest.approx(np.mean(worst > half_width))
    assert seen["share within the tolerance under attack"] == pytest.approx(np.mean(worst <= 1.5))
    mae = seen["capped mean absolute error under attack"]
    assert mae == pytest.approx(np.minimum(worst, 3).mean(), abs=0.005)
    assert not status.alarm
    assert status.certificate.bound >= 2 * norm.sf(half_width - SHIFT)
    assert "holds the true value" in status.certificate.statement

    status = update(monitor, prices(200, 2, noise=2))
    assert status.reasons[0].startswith("The share missed under attack was certified")
    assert not monitor.withdraw(2).alarm


@pytest.mark.slow
def test_intervals_that_just_hold_seldom_raise_the_alarm_and_worse_ones_do():
    rows = prices(280, 0)
    run = certify_table(rows, label="price", predictions="exact", confidence=0.8)
    certified = run.certificate
    # At this noise the intervals miss just the certified share.
    noise = certified.half_width / norm.isf(certified.bound / 2)

    def alarms(seed, factor):
        monitor = Monitor(certified)
        batches = [prices(60, [seed, k], factor * noise) for k in range(3)]
        return [monitor.update(each.exact, each.price).alarm for each in batches][-1]

    assert np.mean([alarms(seed, 1) for seed in range(15)]) <= 0.2
    assert all(alarms(seed, 1.6) for seed in range(3))


def test_a_prediction_that_can_be_raised_further_breaks_its_bound():
    rows = prices(280, 0)
    step = DecisionTreeRegressor(max_depth=1).fit(
        rows[FEATURES][:2].assign(a=[2.0, 4], b=0, c=0), [0, 5]
    )
    found = certify_interval(
        step, rows[FEATURES], rows.price, attack=Attack(0.2), require="max_rise<=1"
    )
    assert found.scorecard["max_rise"].bound < 1
    later = prices(60, 1)
    later.loc[:29, "a"] = np.linspace(2.85, 2.95, 30)
    reasons = update(Monitor(found), later).reasons
    assert "required share raised by over 1 under attack" in reasons[0]
    assert "where it was 50.0%" in reasons[0]
    assert not any("lowered" in reason for reason in reasons)


def test_labels_in_other_units_never_pass_quietly():
    rows = prices(280, 0, noise=6)
    found = certify_interval(plane(), rows[FEATURES], rows.price)
    later = prices(100, 1, noise=6)
    # These intervals nearly always hold 0, and so the labels in thousands.
    assert np.mean(np.abs(later.exact) > found.certificate.half_width) < 0.05
    with pytest.raises(ValueError, match="other units"):
        update(Monitor(found), later.assign(price=later.price / 1000))
    assert update(Monitor(found), later.assign(price=later.price * 1000)).alarm
    assert update(Monitor(found), later.assign(a=later.a * 1000)).alarm
    shrunk = later.assign(price=later.price / 1000)
    assert not update(Monitor(found), shrunk, assume="same-units").alarm
    with pytest.raises(ValueError, match="copied"):
        update(Monitor(found), later.assign(price=later.exact))


def test_a_logarithm_that_the_intervals_hold_is_refused():
    rows, later = (prices(280, seed) for seed in (0, 1))
    for each in (rows, later):
        each["price"] = np.exp((each.price - each.exact + 0.3 * each.a) * 0.6).round(4)
        each["exact"] = (1.2 * np.exp(0.18 * each.a)).round(4)
    run = certify_table(rows, label="price", predictions="exact", interval=0.98)
    assert not Monitor(run).update(later.exact, later.price).alarm
    with pytest.raises(ValueError, match="very unlike the certified ones"):
        Monitor(run).update(later.exact, np.log(later.price))


def test_a_pickled_certificate_needs_the_certified_intervals(attacked):
    certificate = pickle.loads(pickle.dumps(attacked.certificate))
    with pytest.raises(ValueError, match="certified intervals"):
        Monitor(certificate, model=attacked.model.with_offset(100))
    assert update(Monitor(certificate, model=attacked.model), prices(50, 1, noise=4)).alarm
    with pytest.raises(ValueError, match="cannot be monitored"):
        Monitor(attacked.scorecard["half_width"])


def test_sets_are_watched_on_each_class():
    training, rows, later = (prices(290, seed) for seed in range(3))
    model = LogisticRegression().fit(training[FEATURES], training.kind)
    found = certify_sets(model, rows[FEATURES], rows.kind, level=0.8, each_class=True)
    monitor = Monitor(found.certificate)
    status = monitor.update(later[FEATURES], later.kind)
    missed = ~found.model.predict_set(later[FEATURES])[np.arange(len(later)), later.kind]
    assert not status.alarm
    assert status.certificate.empirical == pytest.approx(missed.mean())
    assert status.certificate.per_class[2].empirical == pytest.approx(
        missed[later.kind == 2].mean()
    )
    # The batches prove nothing of the kind.
    assert "of each class" not in status.certificate.statement

    changed = prices(200, 3)
    changed.loc[changed.kind == 2, "c"] -= 3
    reasons = monitor.update(changed[FEATURES], changed.kind).reasons
    assert [f"class {k}" in " ".join(reasons) for k in range(3)] == [False, False, True]
    with pytest.raises(ValueError, match="do not follow from predictions"):
        Monitor(found).update(model.predict(later[FEATURES]), later.kind)


@pytest.mark.slow
def test_the_command_logs_a_column_of_predictions_and_no_value(command, tmp_path):
    def written(name, rows):
        rows.assign(shop=rows.index // 2 + 1000 * len(name)).to_csv(name, index=False)
        return name

    def watched(name, rows, *more):
        status, out, errors = command("monitor", "run", written(name, rows), "--json", *more)
        return status, json.loads(out) if out else errors

    certified = written("a.csv", prices(280, 0))
    certify_table(certified, label="price", predictions="exact", cap=4, groups="shop").save("run")
    later = prices(120, 1)
    status, record = watched("may.csv", later.drop(columns="price"))
    assert (status, record["counted"], record["changes"]) == (0, False, [])
    assert "--label amount" in watched("may.csv", later.rename(columns={"price": "amount"}))[1]
    picked = later.assign(price=later.price.where(later.exact > 0))
    assert "goes with the model's answer" in watched("may.csv", picked)[1]
    status, record = watched("may.csv", later)
    assert (status, record["certificates"][0]["n"]) == (0, 60)
    assert not watched("may.csv", later)[1]["counted"]
    status, record = watched("june.csv", prices(120, 2, noise=3))
    assert (status, record["alarms"][0]["name"]) == (1, "share missed")
    assert command("monitor", "run", "june.csv", "--withdraw")[0] == 0

    watched("single.csv", prices(1, 3).assign(price=1.2345, exact=0.0))
    with closing(sqlite3.connect(tmp_path / "run" / "monitor.sqlite")) as log:
        entry, contents = log.execute("SELECT entry, contents FROM batches").fetchall()[-1]
    (counts,) = (each for key, each in json.loads(entry)["counts"].items() if "mae" in key)
    assert counts == [0.4, 0.6, 0.3, 0.7]
    assert np.frombuffer(contents, "<u8").max() < 16
