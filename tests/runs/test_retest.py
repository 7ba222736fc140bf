"""An earlier run's bounds, tested again on new rows."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from riskbound import certify_table

from helpers.bank import loans
from helpers.prices import FEATURES, prices


@pytest.mark.slow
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


@pytest.mark.slow
def test_stored_intervals_and_their_rise_are_tested_as_they_are():
    def exceeded(rows):
        again = certify_table(rows, model=run)
        assert again.certificate.half_width == run.certificate.half_width
        names = [each.stored.metric for each in again.findings.earlier.bounds if each.is_exceeded]
        assert again.passed == (not names)
        return names

    rows = prices(280, 0)[[*FEATURES, "price"]]
    step = DecisionTreeRegressor().fit(rows[FEATURES][:2].assign(a=[2.0, 4], b=0, c=0), [0, 5])
    run = certify_table(rows, label="price", model=step, eps=0.2)
    assert exceeded(prices(200, 1)) == []
    assert exceeded(prices(200, 1, noise=6)) == ["error"]
    near_the_step = prices(200, 1)
    near_the_step["a"] = near_the_step.a.where(np.arange(200) % 2 == 0, 2.9)
    assert "max_rise" in exceeded(near_the_step)
