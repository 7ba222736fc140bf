"""How the choice of slices is paid for, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

from riskbound import certify_table
from riskbound.certification.decisions.slices import OUTSIDE, slicings_of
from riskbound.certification.decisions.weaknesses import searched_rows
from riskbound.data import Data


def flawless(**columns):
    """Certify answers that are all right, so that a limit follows from its δ and n alone."""
    table = pd.DataFrame(columns)
    y = np.random.default_rng(0).integers(2, size=len(table))
    options = {"by": [name for name in table if name != "client"]}
    options |= {"groups": "client"} if "client" in table else {}
    return certify_table(
        table.assign(y=y, answer=y),
        label="y",
        predictions="answer",
        metrics=["error", "error_gap"],
        assume=["own-labels", "independent-rows"],
        **options,
    )


def errors_by(run, name):
    return [each for each in run.scorecard if each.by == name and each.slice is not None]


def limit(n, delta):
    return pytest.approx(beta.isf(delta, 1, n), rel=1e-4)


@pytest.mark.parametrize(
    ("cells", "share", "n_uncounted"),
    [
        (np.arange(1000) % 25, 1, 0),
        ([f"state {i % 50}" for i in range(1000)], 1, 0),
        (np.arange(1000) % 26, 0.5, 0),
        (np.arange(1000), 1, 100),
        (np.arange(400), 0.5, 40),
        (np.arange(100), 0.5, 26),
    ],
)
def test_a_column_pays_only_where_counted_rows_could_decide_for_bins(cells, share, n_uncounted):
    (slices,) = slicings_of(pd.DataFrame({"x": cells}))
    assert (slices.share, np.sum(slices.codes == OUTSIDE)) == (share, n_uncounted)


def test_one_columns_values_do_not_change_the_limits_of_another():
    turn = np.random.default_rng(1).permutation(1200)
    for n_values, share in (2, 1), (30, 0.5):
        run = flawless(a=turn // 600, b=turn % n_values)
        assert [each.bound for each in errors_by(run, "a")] == [limit(600, 0.05 / 9 / 2)] * 2
        expected = limit(1200 / n_values, 0.05 / 9 * share / n_values)
        assert [each.bound for each in errors_by(run, "b")] == [expected] * n_values


def test_groups_pay_for_slices_that_other_groups_might_have_had():
    run = flawless(client=np.arange(600) // 3, visit=np.arange(600) % 3)
    each_slice = 0.05 / 3 * 0.8 / 12
    assert [each.bound for each in errors_by(run, "visit")] == [limit(199, each_slice)] * 3
    assert run.scorecard["error_gap"].bound == limit(199, each_slice / 2)


def test_groups_pay_for_bins_whether_or_not_they_are_filled():
    (slices,) = slicings_of(pd.DataFrame({"x": np.arange(600)}), np.arange(600) % 200)
    assert (slices.share_of_each, np.sum(slices.codes == OUTSIDE)) == (0.2 / 5, 60)


def test_the_groups_that_are_searched_do_not_depend_on_their_sizes():
    def searched_groups(size):
        groups = np.arange(100 * size) // size
        data = Data.of(np.zeros((len(groups), 1)), np.arange(len(groups)) % 2, groups=groups)
        return set(groups[searched_rows(data)])

    assert searched_groups(2) == searched_groups(400)
