"""Regressors of XGBoost, LightGBM, CatBoost, skops and ONNX, against their own libraries."""

import pickle

import catboost
import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
import pytest
import xgboost
from onnx import TensorProto, helper, numpy_helper
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import PoissonRegressor, Ridge, TweedieRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVR

import riskbound
from riskbound import Attack, load_model
from riskbound.preprocessing.step import UnverifiableError
from riskbound.runs.model_file import model_from_bytes, model_to_bytes
from riskbound.threat import ThreatModel
from riskbound.verification.files.stored_form import RegressorFile, stored_form
from riskbound.verification.ranges import PredictionRange

from helpers.regressor_files import assert_encloses, cat, lgb, patients, save, xgb

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, y, X_new, y_new = patients()
FEW = X_new[:25]


def stored(model, rows, threat):
    return model_from_bytes(model_to_bytes(stored_form((), model, rows, threat)))


def assert_read_and_stored(loaded, predict, rows):
    assert loaded.predicts_numbers
    assert not hasattr(loaded, "classes_")
    np.testing.assert_allclose(loaded.predict(rows), np.ravel(predict(rows)), rtol=1e-12)
    kept = stored(loaded, rows, Attack(0.1).on(rows))
    assert not isinstance(kept.core.scorer, RegressorFile)
    np.testing.assert_allclose(kept.predict(rows), loaded.predict(rows), rtol=2e-5, atol=1e-6)
    assert_encloses(kept, predict, rows)


BOOSTERS = {
    "squared.json": xgb,
    "absolute.ubj": lambda: xgb(objective="reg:absoluteerror"),
    "huber.json": lambda: xgb(objective="reg:pseudohubererror", huber_slope=100),
    "quantile.json": lambda: xgb(objective="reg:quantileerror", quantile_alpha=0.8),
    "poisson.json": lambda: xgb(objective="count:poisson"),
    "gamma.json": lambda: xgb(objective="reg:gamma", base_score=100),
    "tweedie.json": lambda: xgb(objective="reg:tweedie"),
    "share.json": lambda: xgb(objective="reg:logistic"),
    "share_binary.json": lambda: xgb(objective="binary:logistic"),
    "dart.json": lambda: xgb(booster="dart", rate_drop=0.3),
    "linear.json": lambda: xgb(booster="gblinear", max_depth=None),
    "linear_poisson.json": lambda: xgb(booster="gblinear", max_depth=None, objective="reg:gamma"),
    "forest.json": lambda: xgb(xgboost.XGBRFRegressor),
    "squared.txt": lgb,
    "sqrt.txt": lambda: lgb(reg_sqrt=True),
    "quantile.txt": lambda: lgb(objective="quantile"),
    "tweedie.txt": lambda: lgb(objective="tweedie"),
    "share.txt": lambda: lgb(objective="cross_entropy"),
    "own.txt": lambda: lgb(objective=lambda true, raw: (raw - true, np.ones(len(true)))),
    "forest.txt": lambda: lgb(
        boosting_type="rf", subsample=0.6, subsample_freq=1, objective="poisson"
    ),
    "squared.cbm": cat,
    "quantile_catboost.json": lambda: cat(loss_function="Quantile:alpha=0.3"),
    "share_poisson.cbm": lambda: cat(loss_function="Poisson"),
    "share_tweedie_catboost.json": lambda: cat(objective="Tweedie:variance_power=1.5"),
    "scaled.skops": lambda: make_pipeline(StandardScaler(), xgb()),
    "lightgbm.skops": lgb,
    "catboost.skops": cat,
}


@pytest.mark.parametrize("name", BOOSTERS)
def test_each_objective_is_read_with_its_link(name, tmp_path):
    model = BOOSTERS[name]().fit(X, y / 350 if name.startswith("share") else y)
    rows = FEW.mask(np.eye(*FEW.shape, dtype=bool))
    loaded = load_model(save(model, tmp_path / name), task="regression")
    assert_read_and_stored(loaded, model.predict, rows)
    in_memory = model_from_bytes(model_to_bytes(model))
    np.testing.assert_allclose(in_memory.predict(rows), model.predict(rows), rtol=2e-5)


def test_catboosts_scale_and_bias_are_applied(tmp_path):
    model = cat().fit(X, y)
    model.set_scale_and_bias(-2.0, 7.0)
    assert_read_and_stored(load_model(save(model, tmp_path / "m.cbm")), model.predict, FEW)


def in_onnxruntime(path):
    session = onnxruntime.InferenceSession(path)
    name = session.get_inputs()[0].name
    return lambda rows: session.run(None, {name: np.asarray(rows, np.float32)})[0]


GRAPHS = {
    "linear": lambda: make_pipeline(StandardScaler(), Ridge()),
    "poisson": lambda: make_pipeline(StandardScaler(), PoissonRegressor()),
    "forest": lambda: make_pipeline(
        SimpleImputer(), StandardScaler(), RandomForestRegressor(3, max_depth=3, random_state=0)
    ),
    "boosting": lambda: GradientBoostingRegressor(n_estimators=5, random_state=0),
    "catboost": cat,
    "rbf": lambda: make_pipeline(StandardScaler(), SVR(C=30, epsilon=60)),
    "linear_svm": lambda: make_pipeline(StandardScaler(), SVR(kernel="linear")),
    "network": lambda: make_pipeline(
        StandardScaler(), MLPRegressor(hidden_layer_sizes=(5,), max_iter=20, random_state=0)
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_each_kind_of_graph_is_read(name, tmp_path):
    path = save(GRAPHS[name]().fit(X.to_numpy(), y), tmp_path / "m.onnx", X)
    loaded = load_model(path, task="regression" if name == "network" else None)
    assert_read_and_stored(pickle.loads(pickle.dumps(loaded)), in_onnxruntime(path), FEW.to_numpy())


@pytest.mark.parametrize("name", ["squared.json", "gamma.json", "tweedie.txt", "forest.txt"])
def test_a_boosters_graph_is_read(name, tmp_path):
    convert = onnxmltools.convert_xgboost if "json" in name else onnxmltools.convert_lightgbm
    inputs = [("x", FloatTensorType([None, 3]))]
    graph = convert(BOOSTERS[name]().fit(X.to_numpy(), y), initial_types=inputs)
    path = save(graph, tmp_path / "m.onnx")
    assert_read_and_stored(load_model(path), in_onnxruntime(path), FEW.to_numpy())


@pytest.mark.parametrize(
    "model",
    [
        riskbound.RobustLinearRegressor(eps=0.1),
        riskbound.RobustBoostingRegressor(eps=0.1, n_estimators=3),
        riskbound.CertifiedRegressor(Ridge()),
        make_pipeline(StandardScaler(), TweedieRegressor(power=1.5)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_our_own_regressors_and_their_like_open_from_skops(model, tmp_path):
    loaded = load_model(save(model.fit(X, y), tmp_path / "m.skops"))
    assert_read_and_stored(loaded, model.predict, FEW)


def graph_of(*nodes, width=1, **constants):
    graph = helper.make_graph(
        nodes,
        "regressor",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, 3])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [None, width])],
        [numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()],
    )
    versions = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 5)]
    return helper.make_model(graph, opset_imports=versions, ir_version=10)


def newer_trees(output, aggregate=1):
    """Two splits in one tree, a set of categories in another, and a third that is one leaf."""

    def tensor(values, kind=np.float32):
        return numpy_helper.from_array(np.array(values, kind))

    return helper.make_node(
        "TreeEnsemble", ["x"], [output], domain="ai.onnx.ml", n_targets=1,
        aggregate_function=aggregate, tree_roots=[0, 2, 3], nodes_featureids=[0, 1, 2, 0],
        nodes_modes=tensor([0, 2, 6, 0], np.uint8), nodes_splits=tensor([0.3, -0.2, 0, 0]),
        membership_values=tensor([1, 3, np.nan]), nodes_missing_value_tracks_true=[1, 0, 0, 0],
        nodes_truenodeids=[0, 1, 3, 5], nodes_trueleafs=[1, 1, 1, 1],
        nodes_falsenodeids=[1, 2, 4, 5], nodes_falseleafs=[0, 1, 1, 1],
        leaf_targetids=[0] * 6, leaf_weights=tensor([0.5, -1, 2, 0.7, -0.3, 0.1]),
    )  # fmt: skip


@pytest.mark.parametrize("aggregate", [0, 1])
def test_the_newer_ensemble_is_read_through_its_last_operators(aggregate, tmp_path):
    graph = graph_of(
        newer_trees("sum", aggregate),
        helper.make_node("Div", ["sum", "three"], ["third"]),
        helper.make_node("Add", ["one", "third"], ["raw"]),
        helper.make_node("Exp", ["raw"], ["grown"]),
        helper.make_node("Mul", ["grown", "three"], ["tripled"]),
        helper.make_node("Sub", ["tripled", "one"], ["y"]),
        one=1,
        three=3,
    )
    path = save(graph, tmp_path / "m.onnx")
    rows = np.random.default_rng(0).normal(size=(60, 3))
    rows[:, 2] = np.arange(60) % 5
    rows[:2, :2] = np.nan
    threat = Attack([0.4, 0.4, 0]).on(rows)
    found = PredictionRange(stored(load_model(path), rows, threat), rows, threat)
    corners = [np.add(rows, [a, b, 0]) for a in (-0.4, 0.4) for b in (-0.4, 0.4)]
    reached = np.hstack(list(map(in_onnxruntime(path), corners)))
    np.testing.assert_allclose(found.low, reached.min(axis=1), rtol=1e-4)
    np.testing.assert_allclose(found.high, reached.max(axis=1), rtol=1e-4)


def test_a_large_shift_in_float32_is_allowed_for(tmp_path):
    graph = graph_of(newer_trees("sum"), helper.make_node("Add", ["sum", "mean"], ["y"]), mean=3e6)
    path = save(graph, tmp_path / "m.onnx")
    rows = np.random.default_rng(0).normal(size=(30, 3)) * [1, 1, 0]
    threat = Attack([1e-3, 0, 0]).on(rows)
    found = PredictionRange(stored(load_model(path), rows, threat), rows, threat)
    served = in_onnxruntime(path)(rows)[:, 0]
    assert np.abs(found.predictions - served).max() > 0.01
    assert np.all((found.low <= served) & (served <= found.high))


@pytest.mark.parametrize(
    ("name", "model", "cause"),
    [
        ("m.txt", lgb(linear_tree=True), "linear_tree"),
        ("m.skops", KNeighborsRegressor(), "KNeighborsRegressor"),
        ("m.onnx", make_pipeline(StandardScaler(), SVR(kernel="poly")), "POLY"),
    ],
    ids=["linear trees", "neighbours", "polynomial"],
)
def test_what_cannot_be_verified_is_stored_as_its_file(name, model, cause, tmp_path):
    rows = FEW.to_numpy()
    loaded = load_model(save(model.fit(X.to_numpy(), y), tmp_path / name, X))
    kept = stored(loaded, rows, ThreatModel.none())
    np.testing.assert_array_equal(kept.predict(rows), loaded.predict(rows))
    np.testing.assert_allclose(kept.predict(rows), model.predict(rows), rtol=1e-4)
    with pytest.raises(UnverifiableError, match=cause):
        stored(loaded, rows, Attack(0.1).on(rows))
    with pytest.raises(UnverifiableError, match=cause):
        PredictionRange(kept, rows, Attack(0.1).on(rows))


def test_a_file_whose_steps_have_no_plain_form_is_still_verified(tmp_path):
    steps = make_column_transformer((Normalizer(), ["bp", "s5"]), remainder="passthrough")
    model = make_pipeline(steps, xgb(objective="count:poisson")).fit(X, y)
    threat = Attack({"bmi": 1.0}).on(FEW)
    kept = stored(load_model(save(model, tmp_path / "m.skops")), FEW, threat)
    assert isinstance(kept.core.scorer, RegressorFile)
    found, expected = (PredictionRange(each, FEW, threat) for each in (kept, model))
    np.testing.assert_allclose(found.predictions, model.predict(FEW), rtol=1e-5)
    np.testing.assert_allclose([found.low, found.high], [expected.low, expected.high], rtol=1e-5)
    levels = (found.predictions + found.high) / 2
    np.testing.assert_array_equal(found.stays_below(levels), expected.stays_below(levels))


def test_what_predicts_no_single_value_of_the_label_is_refused(tmp_path):
    grades = (y // 100).astype(int)
    ranker = lightgbm.LGBMRanker(n_estimators=1, verbose=-1, n_jobs=1)
    quiet = {"iterations": 1, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
    several = graph_of(helper.make_node("Exp", ["x"], ["y"]), width=3)
    cases = {
        "rank:ndcg.json": xgb(xgboost.XGBRanker).fit(X, grades, qid=0 * grades),
        "survival:cox.json": xgb(objective="survival:cox").fit(X, y),
        "2 outputs.json": xgb(objective="reg:quantileerror", quantile_alpha=[0.1, 0.9]).fit(X, y),
        "lambdarank.txt": ranker.fit(X, grades, group=[len(y)]),
        "MultiRMSE.cbm": cat(loss_function="MultiRMSE").fit(X, np.c_[y, -y]),
        "RMSEWithUncertainty.cbm": cat(loss_function="RMSEWithUncertainty").fit(X, y),
        "QueryRMSE.cbm": catboost.CatBoostRanker(loss_function="QueryRMSE", **quiet).fit(
            X, y, group_id=0 * grades
        ),
        "several numbers.onnx": several,
        "not fitted.skops": Ridge(),
    }
    for name, model in cases.items():
        cause, suffix = name.split(".")
        with pytest.raises(ValueError, match=cause):
            load_model(save(model, tmp_path / f"m.{suffix}"), task="regression")


def test_a_files_task_is_its_own_unless_it_could_be_either(tmp_path):
    either = save(lgb(objective="cross_entropy").fit(X, y / 350), tmp_path / "m.txt")
    assert load_model(either).classes_.tolist() == [0, 1]
    assert repr(load_model(either, task="regression")).endswith("Regressor from LightGBM)")
    regressor = save(xgb().fit(X, y), tmp_path / "m.json")
    with pytest.raises(ValueError, match="holds a regressor"):
        load_model(regressor, task="classification")
    with pytest.raises(ValueError, match="no classes to name"):
        load_model(regressor, classes=["low", "high"])
    with pytest.raises(ValueError, match="got 'ranking'"):
        load_model(regressor, task="ranking")


@pytest.mark.parametrize("name", ["squared.json", "absolute.ubj", "squared.txt", "squared.cbm"])
def test_a_file_that_is_cut_short_is_refused(name, tmp_path):
    content = save(BOOSTERS[name]().fit(X, y), tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(ValueError, match="Cannot read the model"):
        load_model(tmp_path / name)


def test_models_with_intervals_and_sets_open_from_skops(tmp_path):
    intervals = riskbound.certify_interval(cat().fit(X, y), X_new, y_new).model
    loaded = load_model(save(pickle.loads(pickle.dumps(intervals)), tmp_path / "m.skops")).estimator
    np.testing.assert_array_equal(loaded.predict_interval(FEW), intervals.predict_interval(FEW))
    assert loaded.goal_ == intervals.goal_
    classifier = xgb(xgboost.XGBClassifier).fit(X, 1 * (y > 140))
    sets = riskbound.certify_sets(classifier, X_new, 1 * (y_new > 140)).model
    loaded = load_model(save(sets, tmp_path / "m.skops")).estimator
    np.testing.assert_array_equal(loaded.predict_set(FEW), sets.predict_set(FEW))


def test_python_is_asked_for_a_regressors_missing_code(tmp_path):
    old, new = (rows.assign(bmi=rows["bmi"].mask(rows["bp"] > 100, -999)) for rows in (X, X_new))
    path = save(xgb(missing=-999).fit(old, y), tmp_path / "m.json")
    with pytest.raises(ValueError, match="missing=-999"):
        riskbound.certify_interval(load_model(path), new, y_new)
