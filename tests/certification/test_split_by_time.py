"""Splitting by time, and the warning of drift without it."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression

from riskbound import CertifiedClassifier, load_run
from riskbound.checks import checked
from riskbound.checks.use import Use
from riskbound.data import ReadOptions, load
from riskbound.data.times import Times

pytestmark = pytest.mark.usefixtures("one_fold")

DAYS = pd.Series(pd.date_range("2023-11-20", periods=150))


def drifting(n=600, shift=3.0, seed=0):
    """Four rows a day, in order. The boundary between the classes moves."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    x = 3 * y + rng.normal(size=n) + np.linspace(0, shift, n)
    return pd.DataFrame({"day": DAYS[np.arange(n) * 150 // n].to_numpy(), "x": x, "y": y})


@pytest.mark.slow
@pytest.mark.parametrize("goal", [[], ["--require", "recall>=0.5"]])
def test_earlier_rows_train_and_later_ones_count(goal, command, tmp_path):
    rows = drifting(shift=0.3).sample(frac=1, random_state=0)
    rows.to_csv(data := tmp_path / "rows.csv", index=False)
    asked = "--time", "day", "--model", "linear", "--out", tmp_path / "run", *goal
    status, out, _ = command("certify", data, *asked)
    run = load_run(tmp_path / "run")
    is_counted = np.isin(np.arange(600), run.record["split"]["counted_rows"])
    first = rows["day"][is_counted].min()
    assert (status, run.record["n_features"]) == (0, 1)
    assert rows["day"][~is_counted].max() < first
    assert f"nothing drifts from the rows with day from {first:%Y-%m-%d} to 2024-04-17" in out
    assert all(each.period == run.certificate.period for each in run.scorecard)
    k = np.sum((run.predict(rows) != rows["y"])[is_counted])
    assert goal or run.certificate.bound == pytest.approx(
        beta.isf(0.05, k + 1, is_counted.sum() - k)
    )
    rows.to_parquet(other := tmp_path / "rows.parquet", index=False)
    assert command("verify", tmp_path / "run", other)[0] == 0
    rows.assign(day=rows["day"].to_numpy()[::-1]).to_csv(data, index=False)
    assert "times differ" in command("verify", tmp_path / "run", data)[1]


def test_in_python_and_with_groups():
    rows, groups = drifting(), np.arange(600) // 10
    model = CertifiedClassifier(LogisticRegression(), random_state=0)
    at_random = model.fit(rows[["x"]], rows["y"]).certificate_
    by_time = model.fit(rows[["x"]], rows["y"], time=rows["day"]).certificate_
    assert by_time.empirical > at_random.bound
    model.fit(rows[["x"]], rows["y"], time=np.arange(600), groups=groups)
    assert groups[model.training_rows_].max() < groups[model.counted_rows_].min()
    for time, cause in ((np.ones(600), "cannot be split"), (np.ones(5), "has shape")):
        with pytest.raises(ValueError, match=cause):
            model.fit(rows[["x"]], rows["y"], time=time)
    with pytest.raises(ValueError, match="holdout"):
        model.set_params(method="vc").fit(rows[["x"]], rows["y"], time=rows["day"])


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d", "%Y%m%d", "%Y/%m/%d %H:%M", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y",
        "%b %d, %Y", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%y", "%d-%b-%y", "%m/%d/%Y %I:%M %p",
    ],
)  # fmt: skip
def test_dates_as_people_write_them(form):
    order = np.random.default_rng(0).permutation(150)
    np.testing.assert_array_equal(Times.of(DAYS[order].dt.strftime(form).rename("d")).ranks, order)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/02/2024", "02/01/2024"], "day or the month"),
        (["2024-01-02", "soon"], "Row 1 has 'soon'"),
        (["2024-01-02", None], "Row 1 has no time"),
        (["13/01/2024", "01/13/2024"], "Row 1 has '01/13/2024'"),
    ],
)
def test_unclear_times_are_refused(cells, cause):
    with pytest.raises(ValueError, match=cause):
        Times.of(pd.Series(cells, name="d"))


def test_the_time_cannot_be_the_label(command, tmp_path):
    drifting().to_csv(data := tmp_path / "rows.csv", index=False)
    assert "same column" in command("certify", data, "--time", "y", "--label", "y")[2]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The rows drift")
def test_drift_stops_a_random_split_along_dates_and_narrows_it_along_the_order(command, tmp_path):
    rows, data = drifting(), tmp_path / "rows.csv"
    rows.sample(frac=1, random_state=0).to_csv(data, index=False)
    status, _, errors = command("certify", data, "--drop", "day", "--model", "linear")
    assert (status, "drift along 'day'" in errors, "--time day" in errors) == (2, True, True)

    def warning(table):
        table.to_csv(data, index=False)
        found = checked(load(str(data), ReadOptions()), Use(is_training=True)).findings
        assert len(found.provisos) == len(found.warnings)
        return "".join(found.warnings)

    assert "along their order" in warning(rows[["x", "y"]])
    steady = drifting(shift=0)
    turned = steady.assign(y=steady["y"] ^ (steady.index >= 300))
    assert "column 'x'" in warning(turned[["x", "y"]])
    rarer = steady[(steady["y"] == 0) | (steady.index < 300) | (steady.index % 8 == 0)]
    assert "last third has class" in warning(rarer[["x", "y"]])
    for seed in range(10):
        steady = drifting(shift=0, seed=seed)
        numbered = steady.reset_index().drop(columns="day")
        for table in (steady, numbered, numbered.sort_values("y", kind="stable")):
            assert warning(table) == ""


@pytest.mark.parametrize(
    "form",
    [
        "%y.%m.%d",
        "%m.%Y",
        "%Y.%m",
        "%d%m%Y",
        "%m%d%Y",
        "%d%m%y",
        "%m%Y",
        "%Y%m",
        "%y-%b-%d",
        "%m.%y",
    ],
)
@pytest.mark.parametrize("as_read", [str, pd.to_numeric])
def test_dates_are_in_order_or_refused(form, as_read):
    text = pd.Series(pd.date_range("2022-01-01", "2024-12-28", periods=300).strftime(form))
    for cells in (text, text.str.replace(r"^(\d{4})\.0", r"\1.", regex=True)):
        with suppress(ValueError):
            cells = cells.map(as_read)
        if form.startswith("%Y") and cells.is_monotonic_increasing:
            assert np.all(np.diff(Times.of(cells).ranks) >= 0)
        else:
            with pytest.raises(ValueError, match="unclear"):
                Times.of(cells)


@pytest.mark.parametrize("cells", [[202411, 202412, 20251], [1124, 1224, 125]])
def test_months_without_a_leading_zero_are_refused(cells):
    with pytest.raises(ValueError, match="unclear"):
        Times.of(pd.Series(cells))
    for plain in (range(1, 2000), range(2001, 2026), np.arange(10, 120) / 10):
        assert np.all(np.diff(Times.of(pd.Series(plain)).ranks) == 1)
