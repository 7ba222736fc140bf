"""An exported file gives its run's intervals and sets, on rows that the export never saw."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes, load_wine
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import (
    AdaBoostRegressor,
    BaggingRegressor,
    GradientBoostingClassifier,
    RandomForestClassifier,
    VotingRegressor,
)
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from riskbound import (
    RobustBoostingRegressor,
    certify_interval,
    certify_sets,
    certify_table,
)
from riskbound.export import model as export_model
from riskbound.export.graph import Graph
from riskbound.export.splits import cells_at_splits
from riskbound.export.target_links import Rounded, linked
from riskbound.verification.families.target_links import _FUNCTIONS, TargetLink
from riskbound.verification.interval_regressor import IntervalRegressor
from riskbound.verification.registry import read_model

from helpers.exported import metadata, served

pytestmark = [
    pytest.mark.usefixtures("one_fold"),
    pytest.mark.filterwarnings("ignore:.*(categor|know).*:UserWarning"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]

PATIENTS, PROGRESS = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
NUMBERS = PATIENTS[["age", "bmi", "bp", "s5"]]
TRAINING, COUNTED = slice(150), slice(150, 300)


@pytest.fixture(autouse=True)
def _without_plots(monkeypatch):
    """A run's report takes longer to draw than its model does to train."""
    monkeypatch.setattr("riskbound.Run._page", "a report")


def untidy_patients():
    """The patients with a column of text and with blanks. The last rows have a new category."""
    X = NUMBERS.assign(sex=PATIENTS["sex"].map({1: "female", 2: "male"}).astype(object))
    X.loc[::11, "bmi"] = np.nan
    X.loc[::13, "sex"] = np.nan
    X.loc[430:, "sex"] = "unknown"
    return X


def run_of(model, X=NUMBERS, y=PROGRESS, **options):
    model.fit(X[TRAINING], y[TRAINING])
    return certify_interval(model, X[COUNTED], y[COUNTED], **options).run


def assert_holds_the_runs_intervals(run, X, within=1e-7):
    run.export("model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)
    outputs = served("model.onnx", X)
    assert list(outputs) == ["prediction", "lower", "upper"]
    lower, upper = run.predict_interval(X).T
    np.testing.assert_allclose(outputs["prediction"], run.predict(X), rtol=0, atol=within)
    for widening in (lower - outputs["lower"], outputs["upper"] - upper):
        assert 0 <= widening.min() <= widening.max() <= within
    return outputs


@pytest.mark.slow
def test_the_command_writes_a_named_regressor_with_its_coding_and_certificate(command):
    X = untidy_patients()
    run = certify_table(X.assign(y=PROGRESS)[:100], label="y", model="linear", jobs=1)
    assert_holds_the_runs_intervals(run, X)
    run.save("run")
    assert command("export", "run", "other.onnx")[0] == 0
    facts = metadata("other.onnx")
    assert facts["statement"] == run.certificate.statement
    assert (facts["interval"], float(facts["half_width"])) == ("0.9", run.certificate.half_width)


@pytest.mark.slow
@pytest.mark.parametrize("members", [["low", "high"], ["scale"]])
def test_the_members_of_adaptive_intervals_share_one_coding(members):
    X = untidy_patients()

    def trees(y, *links):
        model = read_model(
            RobustBoostingRegressor(n_estimators=4, random_state=0).fit(X[TRAINING], y[TRAINING])
        )
        core = replace(model.core, links=(*model.core.links, *links))
        return replace(model, core=core, library=None)

    fitted = {
        "low": trees(0.8 * PROGRESS),
        "high": trees(PROGRESS + PATIENTS["s1"], TargetLink(shift=-180.0)),
        "scale": trees(np.log(PROGRESS), TargetLink("exp", 0.5)),
    }
    model = IntervalRegressor(trees(PROGRESS), 9.0, **{name: fitted[name] for name in members})
    run = certify_interval(model, X[COUNTED], PROGRESS[COUNTED]).run
    outputs = assert_holds_the_runs_intervals(run, X, within=1e-11 if "scale" in members else 0)
    assert np.ptp(outputs["upper"] - outputs["lower"]) > 1
    assert "half_width" not in metadata("model.onnx")
    assert [node.op_type for node in onnx.load("model.onnx").graph.node].count("Unique") == 1
    stored = run.as_stored().model
    n_cells = [len(list(cells_at_splits(member))) for member in stored.core.parts]
    assert min(n_cells) > 0
    assert len(list(cells_at_splits(stored))) == sum(n_cells)


def scaled(model):
    return make_pipeline(StandardScaler(), model)


STUMP = DecisionTreeRegressor(max_depth=2, random_state=0)
REGRESSORS = {
    "log target": TransformedTargetRegressor(Ridge(), func=np.log1p, inverse_func=np.expm1),
    "bag": BaggingRegressor(Ridge(), 3, max_features=3, random_state=0),
    "median": AdaBoostRegressor(STUMP, n_estimators=4, random_state=0),
    "vote": VotingRegressor(
        [
            ("rbf", scaled(SVR(C=100))),
            ("poly", scaled(SVR(kernel="poly", coef0=-1))),
            (
                "network",
                scaled(MLPRegressor(hidden_layer_sizes=(5, 3), max_iter=5, random_state=0)),
            ),
            ("tree", STUMP),
        ],
        weights=[3, 1, 1, 2],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", REGRESSORS)
def test_a_users_regressor_predicts_as_its_library_does(name):
    outputs = assert_holds_the_runs_intervals(run_of(REGRESSORS[name]), NUMBERS)
    np.testing.assert_allclose(outputs["prediction"], REGRESSORS[name].predict(NUMBERS), 1e-10)


@pytest.mark.slow
def test_a_constant_takes_text_and_blanks():
    X = untidy_patients()
    outputs = assert_holds_the_runs_intervals(run_of(DummyRegressor(), X), X, within=0)
    assert outputs["prediction"] == pytest.approx(PROGRESS[TRAINING].mean())
    with pytest.raises(ValueError, match="Give the run that it came from"):
        certify_table(X.assign(y=PROGRESS), label="y", model="model.onnx")


@pytest.mark.slow
def test_a_boosters_file_leaves_with_its_link_and_its_blanks():
    xgboost = pytest.importorskip("xgboost")
    X = untidy_patients().drop(columns="sex")
    model = xgboost.XGBRegressor(n_estimators=3, max_depth=2, objective="reg:gamma", n_jobs=1)
    model.fit(X[TRAINING], PROGRESS[TRAINING]).save_model("model.json")
    table = X.assign(y=PROGRESS)[COUNTED]
    run = certify_table(table, label="y", model="model.json", assume="unseen-rows")
    outputs = assert_holds_the_runs_intervals(run, X)
    np.testing.assert_allclose(outputs["prediction"], model.predict(X), 1e-5)


@pytest.mark.parametrize("function", _FUNCTIONS)
@pytest.mark.parametrize("error", [None, 1e-9])
def test_a_links_value_and_error_enclose_numpys(function, error):
    sizes = np.geomspace(1e-20, 300, 2000)
    z = np.concatenate([-sizes, [0], sizes])[:, None]
    link = TargetLink(function, 0.7, 0.0 if error is None else 0.3)
    graph = Graph()
    output = linked(
        graph, Rounded(graph.add_input("z", float, 1), error and graph.constant(error)), link
    )
    graph.add_output("least", output.least(graph), float, 1)
    graph.add_output("most", output.most(graph), float, 1)
    least, most = onnxruntime.InferenceSession(graph.to_bytes("", {})).run(None, {"z": z})
    for shift in (-0.999, 0, 0.999):
        expected = link.forward(z + shift * (error or 0))
        assert ((least <= expected) & (expected <= most)).all()
    np.testing.assert_allclose(least, most, rtol=1e-7 if error else 1e-13, atol=10 * (error or 0))


def millions():
    """Labels in the millions, which a linear model predicts to a hundredth."""
    noise = np.random.default_rng(0).normal(0, 0.005, len(NUMBERS))
    y = 5e6 + NUMBERS @ [1e4, -3e4, 7e3, 1e5] + noise
    return run_of(LinearRegression(), y=y, assume="own-labels")


@pytest.mark.slow
def test_a_narrow_interval_around_large_labels_is_never_narrowed():
    run = millions()
    assert run.certificate.half_width < 0.02
    assert_holds_the_runs_intervals(run, NUMBERS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("output", "shift", "cause"),
    [("lower", 1e-7, "narrower"), ("upper", 1e-3, "wider"), ("prediction", 1e-3, "another")],
)
def test_a_planted_fault_in_an_interval_is_caught(output, shift, cause, monkeypatch):
    def faulty(graph, model, table, interval_of=export_model.interval_of):
        interval = interval_of(graph, model, table)
        return interval._replace(**{output: graph.apply("Add", getattr(interval, output), shift)})

    monkeypatch.setattr(export_model, "interval_of", faulty)
    with pytest.raises(ValueError, match=f"Nothing was exported.* {cause}"):
        millions().export("model.onnx")
    assert not Path("model.onnx").exists()


WINES, KINDS = load_wine(return_X_y=True, as_frame=True)
WINES = WINES[["alcohol", "ash", "hue"]]


def sets_of(model, **options):
    model.fit(WINES[::3], KINDS[::3])
    return certify_sets(
        model, WINES.drop(WINES.index[::3]), KINDS.drop(KINDS.index[::3]), **options
    ).run


def assert_gives_the_runs_sets(run, X):
    run.export("model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)
    outputs = served("model.onnx", X)
    assert outputs["set"].dtype == bool
    np.testing.assert_array_equal(outputs["set"], run.predict_set(X))
    np.testing.assert_array_equal(outputs["label"], run.predict(X))
    assert len(set(outputs["set"].sum(axis=1))) > 1
    return outputs


@pytest.mark.slow
def test_a_named_model_gives_sets_with_an_offset_for_each_class():
    X = untidy_patients()
    table = X.assign(y=pd.qcut(PROGRESS, 3, labels=["low", "middle", "high"]).astype(str))[:250]
    run = certify_table(table, model="linear", sets=0.7, each_class=True, jobs=1)
    assert len(set(run.certificate.offsets)) == 3
    assert list(assert_gives_the_runs_sets(run, X)) == ["label", "score", "set"]
    facts = metadata("model.onnx")
    assert (facts["sets"], facts["each_class"]) == ("0.7", "true")
    assert json.loads(facts["classes"]) == ["high", "low", "middle"]
    with pytest.raises(ValueError, match="Give the run that it came from"):
        certify_table(table, model="model.onnx")


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(5, max_depth=3, random_state=0),
        GradientBoostingClassifier(n_estimators=2, max_depth=2, random_state=0),
    ],
)
def test_sets_on_a_librarys_own_scores_leave(model):
    run = sets_of(model)
    assert run.as_stored().model.core.by_ratio == isinstance(model, RandomForestClassifier)
    assert_gives_the_runs_sets(run, WINES)


@pytest.mark.slow
def test_a_planted_fault_in_an_offset_is_caught(monkeypatch):
    def faulty(graph, sets, scores, set_of=export_model.set_of):
        return set_of(graph, replace(sets, offsets=sets.offsets - 1e-5), scores)

    monkeypatch.setattr(export_model, "set_of", faulty)
    with pytest.raises(ValueError, match=r"Nothing was exported.* another set"):
        sets_of(scaled(LogisticRegression())).export("model.onnx")


@pytest.mark.slow
def test_intervals_and_sets_without_an_onnx_form_are_refused():
    for run in (run_of(KNeighborsRegressor()), sets_of(GaussianNB())):
        with pytest.raises(ValueError, match="has no ONNX form"):
            run.export("model.onnx")
    assert not Path("model.onnx").exists()
