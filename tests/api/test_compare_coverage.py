"""Comparing regressors, and models with sets, against worlds whose risks are known."""

import json
import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.integrate import quad
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from riskbound import Attack, certify_interval, certify_sets, certify_table, compare

from helpers.prices import FEATURES, plane, prices

pytestmark = pytest.mark.usefixtures("real_rows")

ROUGH = [3, 2, 0]
LATER = prices(280, 1)


def capped_mean(sd, cap):
    return quad(lambda error: 2 * norm.sf(error / sd), 0, cap)[0]


def certified(model, seed=0, noise=1.0, **options):
    rows = prices(280, seed, noise)
    return certify_interval(model, rows[FEATURES], rows.price, **options)


def judged(challenger, champion, **options):
    return compare(challenger, champion, LATER[FEATURES], LATER.price, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "truth"),
    [
        ({"cap": 2}, capped_mean(1, 2) - capped_mean(2**0.5, 2)),
        ({"tolerance": 1}, 2 * norm.sf(1) - 2 * norm.sf(2**-0.5)),
    ],
)
def test_the_bound_covers_the_true_difference_and_is_near_it(options, truth):
    samples = (prices(150, seed) for seed in range(25))
    bounds = np.array(
        [
            compare(each.exact, each.rough, None, each.price, confidence_level=0.8, **options).bound
            for each in samples
        ]
    )
    assert np.mean(bounds < truth) <= 0.28
    assert truth < bounds.mean() < truth / 2


@pytest.mark.slow
def test_under_attack_each_side_is_as_far_off_as_the_worst_corner_makes_it():
    training = prices(200, 5)
    # Each cuts a column once, so its extremes lie at the corners of the box.
    tree = DecisionTreeRegressor(max_depth=2).fit(training[FEATURES], training.price)
    X = LATER[FEATURES]
    corners = [X + np.array(each) for each in product([-0.2, 0.2], repeat=3)]

    def worst(model):
        errors = [np.abs(model.predict(corner) - LATER.price) for corner in corners]
        return np.minimum(np.max(errors, axis=0), 8).mean()

    for new, old in [(plane(), tree), (tree, plane())]:
        found = judged(new, old, cap=8, attack=Attack(0.2), assume="poor-champion")
        assert 0 <= found.parameters["challenger_error"] - worst(new) < 0.01
        assert -1e-9 <= worst(old) - found.parameters["champion_error"] < 0.01
        assert found.passed == (old is tree)
    assert pickle.loads(pickle.dumps(found)).statement == found.statement
    assert "beyond 8, even if" in found.statement

    neighbours = KNeighborsRegressor().fit(training[FEATURES], training.price)
    found = judged(plane(), neighbours, cap=8, attack=Attack(0.2))
    assert found.parameters["champion_error"] == found.clean.parameters["champion_error"]
    assert "judged without the attacker" in str(found)


def test_wide_intervals_earn_nothing_and_narrow_ones_must_cover():
    champion = certified(plane(ROUGH))
    wide = certified(plane([3, 1, 0]), level=0.98)
    found = judged(wide, champion)
    assert found.remarks[0] == "The challenger is proven worse on the capped mean absolute error."
    assert 3 * champion.certificate.half_width <= found.cap < 3.3 * champion.certificate.half_width
    assert judged(plane(), champion)
    found = judged(certified(plane(), level=0.6), champion)
    assert not found
    assert "proven to be less than the champion's 90%" in found.remarks[0]


@pytest.mark.slow
def test_the_champions_requirements_bind_the_challenger():
    champion = certified(plane(ROUGH), require="half_width<=3")
    assert "it has no intervals" in judged(plane(), champion).remarks[0]
    # The rows cannot prove these intervals' coverage again, so that rests on their certificate.
    found = judged(certified(plane()), champion)
    assert found
    assert "rests on its own certificate" in str(found)
    assert "Not met: half-width" in judged(certified(plane(), noise=2), champion).remarks[0]
    # These cover about 90%, which is neither proven nor disproven.
    assert "Neither these rows" in judged(certified(plane(), level=0.87), champion).remarks[0]
    steady = certified(plane(ROUGH), attack=Attack(0.1), require="max_rise<=0.55")
    assert "Not met: rise" in judged(plane(), steady).remarks[0]
    assert judged(plane(), steady, attack=Attack(0))


def test_rows_that_set_the_champions_width_prove_nothing():
    with pytest.warns(UserWarning, match="VIOLATED"):
        found = judged(plane(), certified(plane(ROUGH), seed=1))
    assert found.violations
    assert not found


@pytest.mark.parametrize(
    ("champion", "options", "message"),
    [
        (LATER.rough, {}, "with cap"),
        (LATER.rough / 1000, {"cap": 3}, "same units"),
        (LATER.rough * 1000, {"tolerance": 1}, "same units"),
        (LATER.rough.to_numpy()[::-1], {"cap": 3}, "rows' order"),
        (LATER.rough, {"cap": 0.1}, "larger cap"),
        (LATER.rough, {"metric": "error"}, "compared by mae or within_tolerance"),
        (LATER.rough, {"metric": "within_tolerance"}, "pass tolerance"),
        (LATER.rough, {"cap": 3, "tolerance": 1}, "takes no cap"),
        (LogisticRegression().fit(LATER[FEATURES], LATER.kind), {}, "two regressors"),
    ],
)
def test_what_would_let_anything_pass_is_refused(champion, options, message):
    with pytest.raises(ValueError, match=message):
        judged(plane(), champion, **options)


def test_a_constant_or_errors_beyond_the_cap_do_not_pass():
    middle, high = (np.full(len(LATER), each) for each in (0.0, 3.0))
    found = judged(middle, high, cap=10)
    assert found.bound < 0
    assert "beats a constant" in found.remarks[0]
    wild = LATER.exact + 1000 * (np.arange(len(LATER)) < 2)
    found = judged(wild, LATER.rough, cap=4)
    assert found.bound < 0
    assert "largest errors outweigh" in found.remarks[0]
    assert not found


def test_groups_are_the_draws():
    groups = np.r_[np.zeros(81), np.arange(1, 200)]
    found = judged(LATER.exact, LATER.rough, cap=4, groups=groups)
    new, old = (np.minimum(np.abs(LATER[name] - LATER.price), 4) for name in ("exact", "rough"))
    assert (found.n, found.quantity) == (200, "group_mae_difference")
    assert found.empirical == pytest.approx((new - old).groupby(groups).mean().mean())


@pytest.mark.slow
def test_smaller_sets_pass_only_at_the_champions_level():
    training, rows = prices(290, 5), prices(290, 6)
    good = LogisticRegression().fit(training[FEATURES], training.kind)
    poor = LogisticRegression().fit(training[FEATURES].assign(c=0.0), training.kind)

    def with_sets(model, **options):
        return certify_sets(model, rows[FEATURES], rows.kind, **options)

    def against(new, old, **options):
        return compare(new, old, LATER[FEATURES], LATER.kind, **options)

    new, old = with_sets(good), with_sets(poor)
    sizes = [each.model.predict_set(LATER[FEATURES]).sum(axis=1).mean() for each in (new, old)]
    found = against(new, old)
    assert found
    assert found.empirical == pytest.approx(sizes[0] - sizes[1])
    assert "proven to be less" in against(with_sets(poor, level=0.5), old).remarks[0]
    defended = with_sets(poor, attack=Attack(0.4))
    assert "under the attack" in against(with_sets(good, attack=Attack(0.01)), defended).remarks[0]
    with pytest.raises(ValueError, match="gives no sets"):
        against(good, old)
    assert "one best class" in str(against(good, old, metric="error"))


@pytest.mark.slow
def test_the_command_takes_runs_files_and_columns(command):
    def outcome(*arguments):
        status, out, errors = command("compare", "later.csv", *arguments, "--json")
        return status, json.loads(out)["outcome"] if out else errors

    LATER.to_csv("later.csv", index=False)
    skops.io.dump(plane(), "plane.skops")
    rows = prices(280, 0)[[*FEATURES, "price"]]
    certify_table(rows, label="price", model=plane(ROUGH), eps=0.02).save("run")
    assert outcome("plane.skops", "run") == (0, "better")
    assert outcome("rough", "plane.skops", "--label", "price", "--cap", 4) == (1, "worse")
    columns = "rough", "exact", "--label", "price"
    assert outcome(*columns, "--cap", 4, "--margin", 0.6) == (0, "within_margin")
    assert "label's units" in outcome(*columns, "--cap", 4, "--margin", "1%")[1]
    assert "any would pass" in outcome(*columns, "--tolerance", 0.05, "--margin", "10%")[1]
    status, out, _ = command("compare", "later.csv", "exact", "run", "--eps", 0, "--out", "page")
    assert status == 0
    assert "in the label's units" in " ".join(out.split())
    assert pd.read_json("page/comparison.json", typ="series")["metric"] == "mae"
