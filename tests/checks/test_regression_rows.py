"""The checks on a regression's rows: each planted fault is caught, and honest rows pass."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from skl2onnx import to_onnx
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

from riskbound import load_model
from riskbound.certification.intake import checked_for_model, checked_for_training
from riskbound.checks.people import SAME_SETTINGS
from riskbound.checks.timeline import Timeline
from riskbound.data import Data
from riskbound.quantities.goal import Goal
from riskbound.threat import Attack

pytestmark = pytest.mark.filterwarnings("ignore:VIOLATED", "ignore:The rows drift")
DIABETES = load_diabetes(as_frame=True, scaled=False).frame.sample(frac=1, random_state=0)


def houses(n=600):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n, 4)).round(3), columns=list("abcd"))
    table["area"] = rng.uniform(40, 200, n).round(1)
    noise = 0.2 * table.a + rng.normal(0, 0.2, n)
    return table.assign(target=(3000 * table.area * np.exp(noise)).round())


def shuffled(*tables):
    return pd.concat(tables).sample(frac=1, random_state=0).reset_index(drop=True)


def as_data(table, **columns):
    return Data.of(table.drop(columns="target"), table.target, is_regression=True, **columns)


def for_training(table, assume=None, **columns):
    return checked_for_training(as_data(table, **columns), "linear", Attack(0.0), Goal(), assume)[0]


def test_honest_rows_pass_in_any_order():
    table = houses()
    table["appraisal"] = table.target * np.random.default_rng(1).normal(1, 0.03, len(table))
    for honest in (DIABETES, table, table.sort_values("target")):
        rows = for_training(honest)
        assert len(rows) == len(honest)
        assert rows.findings == as_data(honest).findings
        assert {"leaks", "copies", "synthetic-rows", "drift"} <= set(rows.looked_for)


def test_a_constant_target_is_refused_but_in_a_monitored_batch():
    constant = houses().assign(target=3.5)
    with pytest.raises(ValueError, match="constant"):
        for_training(constant)
    assert len(checked_for_model(as_data(constant), None, is_monitored=True)) == len(constant)


@pytest.mark.parametrize(
    ("leak", "message"),
    [
        (lambda t: np.log(t.target).round(3), "label's own order"),
        (lambda t: (-t.target).where(t.index % 40 > 0, -5e5), "label's own order"),
        (lambda t: pd.qcut(t.target, 4).astype(str), "ranges of the label"),
        (lambda t: t.b.where(t.target > 4e5), "filled just where"),
        (lambda t: (t.target / t.area).round(), r"is '(area|leak)' \* '(area|leak)'"),
        (lambda t: t.target - 1e5 * t.b.abs(), "'leak' \\+ 'part'|'part' \\+ 'leak'"),
    ],
)
def test_a_column_made_from_the_target_is_refused(leak, message):
    table = houses().assign(leak=leak, part=lambda t: 1e5 * t.b.abs())
    with pytest.raises(ValueError, match=message):
        for_training(table)
    assert len(for_training(table, assume="feature:leak")) == len(table)


def test_a_count_of_claims_gives_their_amount_away():
    table = houses()
    n_claims = np.random.default_rng(1).poisson(0.5, len(table))
    with pytest.raises(ValueError, match=r"'n_claims'.*usual value"):
        for_training(table.assign(n_claims=n_claims, target=table.target * n_claims))


def test_copies_count_once_also_among_few_categories():
    table = houses()
    coarse = table.assign(**{name: table[name] > 0 for name in "abcd"}).drop(columns="area")
    for original in (table, coarse):
        assert len(for_training(shuffled(original))) == 600
        assert len(for_training(shuffled(original, original[:200]))) == 600
    tariff = coarse.assign(target=coarse[list("abcd")] @ [1.5, 2.25, 4.1, 8.3] + 0.0)
    assert len(for_training(tariff.astype({"target": float}), assume="no-leak")) == 600


def test_replicates_need_groups():
    coarse = houses(150).round(1).assign(area=lambda t: t.area.round(-1))
    table = shuffled(*[coarse.assign(specimen=range(150))] * 4)
    table["target"] += np.random.default_rng(0).normal(0, 5000, 600)
    specimen = table.pop("specimen")
    with pytest.raises(ValueError, match=r"specimen or case.*groups"):
        for_training(table)
    assert len(for_training(table, groups=specimen)) == 600


def test_settings_that_recur_narrow_the_statement_and_a_code_for_them_stops():
    mixes = shuffled(*[houses(150).assign(age=age) for age in (1, 7, 28, 90)])
    mixes["target"] *= mixes.age
    assert for_training(mixes).findings.provisos == (SAME_SETTINGS,)
    with pytest.raises(ValueError, match=r"'batch'.*one person or case"):
        for_training(mixes.assign(batch=mixes.a.map("B{}".format)))


def test_rows_interpolated_among_the_rare_targets_are_refused():
    rng = np.random.default_rng(0)
    table = houses()
    rare = table.nlargest(90, "target").to_numpy()
    scaled = rare / rare.std(axis=0)
    nearest = np.linalg.norm(scaled[:, None] - scaled, axis=2).argsort(axis=1)
    start = rng.integers(90, size=300)
    end = nearest[start, rng.integers(1, 6, 300)]
    made = rare[start] + rng.random((300, 1)) * (rare[end] - rare[start])
    with pytest.raises(ValueError, match="fifth of the targets has interpolated rows"):
        for_training(shuffled(table, pd.DataFrame(made.round(3), columns=table.columns)))


def test_a_target_that_drifts_is_refused_by_date_and_noted_by_order():
    rising = houses().assign(target=lambda t: t.target * np.linspace(1, 2, 600))
    assert "the label" in for_training(rising).findings.warnings[0]
    dated = shuffled(rising.assign(sold=pd.date_range("2020", periods=600).astype(str)))
    with pytest.raises(ValueError, match="drift along 'sold': the label"):
        for_training(dated)


def test_misses_that_gather_at_the_end_are_a_violation_unless_the_target_is_sorted():
    rng = np.random.default_rng(0)
    table = houses()
    y = table.target.to_numpy()
    late = rng.random(600) < np.repeat([0.005, 0.3], [420, 180])
    by_order = Timeline.of(checked_for_model(as_data(table), None))
    assert "trained on the first ones" in by_order.violations(y, late, late)[0]
    assert not by_order.violations(np.sort(y), late, late)
    by_date = Timeline.of(checked_for_model(as_data(table, time=np.arange(600)), None))
    assert "the errors rise" in by_date.violations(y, late, late)[0]
    steady = rng.permutation(late)
    assert not by_date.violations(y, steady, steady)


def test_predictions_that_are_the_targets_are_refused():
    y = houses(50).target.to_numpy() / 7
    rows = Data.of(None, y, predictions=y.astype(np.float32), is_regression=True)
    with pytest.raises(ValueError, match="copy of the other"):
        checked_for_model(rows, None)
    close = Data.of(None, y, predictions=y * 1.001, is_regression=True)
    assert "copied-labels" in checked_for_model(close, None).looked_for


def test_a_regressor_that_relies_on_row_numbers_is_refused():
    table = houses().assign(line=range(600))
    table["target"] += 500 * table.line
    old = table.sample(frac=0.5, random_state=0)
    model = LinearRegression().fit(old.drop(columns="target"), old.target)
    with pytest.raises(ValueError, match=r"'line' is a row number.*off by"):
        checked_for_model(as_data(table.drop(old.index)), model)


class ByHeart:
    """A regressor of no known family, which looks up the rows that it has seen."""

    predicts_numbers = True

    def fit(self, X, y):
        self.trees = ExtraTreesRegressor(5, random_state=0).fit(X, y)
        return self

    def predict(self, X):
        return self.trees.predict(X)


@pytest.mark.parametrize(
    ("model", "n_rows"),
    [
        (XGBRegressor(n_estimators=20, n_jobs=1), 400),
        (LGBMRegressor(n_estimators=30, verbose=-1, n_jobs=1), 400),
        (RandomForestRegressor(10, random_state=0), 400),
        (KNeighborsRegressor(), 400),
        (ByHeart(), 442),
        (LinearRegression(), 300),
        (make_pipeline(StandardScaler(), Ridge(30)), 300),
        (make_pipeline(StandardScaler(), Lasso(0.5)), 300),
        (TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp), 300),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_regressor_shows_its_training_rows(model, n_rows):
    old = DIABETES[:300]
    model.fit(old.drop(columns="target"), old.target)
    (violation,) = checked_for_model(
        as_data(shuffled(DIABETES[:n_rows])), model
    ).findings.violations
    assert "trained on these rows" in violation
    for new in (DIABETES[300:340], DIABETES[300:]):
        assert not checked_for_model(as_data(new), model).findings.violations


@pytest.mark.parametrize("model", [LinearRegression(), RandomForestRegressor(5, random_state=0)])
def test_a_graph_shows_its_training_rows(model, tmp_path):
    X, y = load_diabetes(return_X_y=True)
    graph = to_onnx(model.fit(X[:300], y[:300]), X[:1].astype(np.float32))
    (tmp_path / "model.onnx").write_bytes(graph.SerializeToString())
    loaded = load_model(tmp_path / "model.onnx")
    for rows, is_seen in ((slice(300), True), (slice(300, None), False)):
        data = checked_for_model(Data.of(X[rows], y[rows], is_regression=True), loaded)
        assert bool(data.findings.violations) == is_seen
