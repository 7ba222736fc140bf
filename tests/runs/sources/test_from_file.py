"""certify --model FILE and load_model, against the libraries' own answers."""

import json
import pickle
import re
import sys
import zipfile

import catboost
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skl2onnx
import skops.io
import xgboost
from scipy import sparse
from scipy.stats import beta
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file, load_breast_cancer, load_wine
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import riskbound
from riskbound import load_model, load_run, robust_error
from riskbound.verification.files import loading

from helpers.applicants import HOMES, JOBS, TEXTS, applicants, by_enumeration

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
NAMES = np.array(["ash", "birch", "cedar"])


def xgb(**settings):
    return xgboost.XGBClassifier(n_estimators=8, max_depth=3, n_jobs=1, **settings)


def lgb(**settings):
    usual = {"n_estimators": 8, "min_child_samples": 3, "min_data_per_group": 3}
    return lightgbm.LGBMClassifier(verbose=-1, n_jobs=1, **usual, **settings)


def cat(**settings):
    usual = {"iterations": 8, "depth": 3, "thread_count": 1, "allow_writing_files": False}
    return catboost.CatBoostClassifier(verbose=0, **usual, **settings)


def scaled(core):
    return make_pipeline(StandardScaler(), core)


def save(model, path, X=None):
    if path.suffix == ".skops":
        skops.io.dump(model, path)
    elif path.suffix == ".onnx":
        rows = np.asarray(X[:1], np.float32)
        path.write_bytes(skl2onnx.to_onnx(model, rows).SerializeToString())
    elif isinstance(model, catboost.CatBoostClassifier):
        model.save_model(str(path), format=path.suffix[1:])
    else:
        getattr(model, "booster_", model).save_model(path)
    return path


FILES = {
    "xgboost.json": xgb,
    "xgboost.ubj": xgb,
    "lightgbm.txt": lgb,
    "catboost.cbm": cat,
    "catboost.json": cat,
    "forest.skops": lambda: RandomForestClassifier(5, max_depth=3, random_state=0),
    "calibrated.skops": lambda: CalibratedClassifierCV(scaled(LogisticRegression()), cv=2),
    "xgboost.skops": lambda: scaled(xgb()),
    "network.onnx": lambda: scaled(MLPClassifier((6,), max_iter=300, random_state=0)),
    "linear.onnx": lambda: scaled(LogisticRegression()),
}


def wines(n_classes=3):
    X, y = load_wine(return_X_y=True, as_frame=True)
    X = X.iloc[:, [0, 1, 6, 9]].rename(columns={"malic_acid": "malic acid"})[y < n_classes]
    return X[::2], y[y < n_classes].to_numpy()[::2], X[1::2], y[y < n_classes].to_numpy()[1::2]


@pytest.fixture
def certified(command):
    def run(*arguments, data="rows.csv"):
        status, out, errors = command("certify", data, *arguments, "--json")
        assert status in (0, 1), errors
        return json.loads(out)

    return run


@pytest.fixture
def refused(command):
    def run(*arguments, data="rows.csv"):
        status, out, errors = command("certify", data, *arguments)
        assert (status, out) == (2, "")
        assert "fault of its own" not in errors
        return errors

    return run


@pytest.fixture
def booster(tmp_path):
    """Of two classes, in model.json, with its rows in rows.csv."""
    X_fit, y_fit, X, y = wines(2)
    save(model := xgb().fit(X_fit, y_fit), tmp_path / "model.json")
    X.assign(tree=NAMES[y]).to_csv("rows.csv", index=False)
    return model, X, y


def n_errors(record):
    return record["certificates"][0]["parameters"]["errors"]


def predictions_of(command, run, data="rows.csv"):
    assert command("predict", run, data, "--out", "answers.csv", "--force")[0] == 0
    return pd.read_csv("answers.csv")


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_its_librarys_result(name, n_classes, certified, command, tmp_path):
    X_fit, y_fit, X, y = wines(n_classes)
    path = save(model := FILES[name]().fit(X_fit, y_fit), tmp_path / name, X)
    loaded = load_model(path, classes=NAMES[:n_classes])
    np.testing.assert_array_equal(loaded.predict(X), NAMES[model.predict(X).ravel()])
    np.testing.assert_allclose(loaded.predict_proba(X), model.predict_proba(X), atol=1e-5)

    table = X.assign(tree=NAMES[y])
    if not name.endswith("onnx"):
        table = table.assign(note="spare").iloc[:, [5, 4, 3, 1, 2, 0]]
    table.to_csv("rows.csv", index=False)
    expected = robust_error(model, X, y, eps=0.2047)
    stores = ["--out", "run"] * (n_classes == 2)
    record = certified("--model", name, "--eps", 0.2047, *stores)
    k = n_errors(record)
    assert expected.clean_error < k / len(y)
    assert expected.fooled.sum() <= k <= (~expected.proven).sum()
    assert record["bound"] == pytest.approx(beta.isf(0.05, k + 1, len(y) - k))
    assert "0 is ash, 1 is birch" in " ".join(record["certificates"][0]["assumptions"])
    if stores:
        path.unlink()
        assert command("verify", "run", "rows.csv")[0] == 0
        found = predictions_of(command, "run")
        np.testing.assert_array_equal(found["class"], loaded.predict(X))
        assert np.sum(~found["stable"] | (found["class"] != NAMES[y])) == k


def encoding(core):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    parts = (OneHotEncoder(handle_unknown="ignore"), TEXTS), (numbers, ["debt", "income"])
    return make_pipeline(make_column_transformer(*parts), core)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "make", "kind"),
    [
        ("m.json", lambda: xgb(enable_categorical=True), "category"),
        ("m.txt", lgb, "category"),
        ("m.skops", lambda: HistGradientBoostingClassifier(max_iter=8), "category"),
        ("m.skops", lambda: encoding(LogisticRegression()), object),
    ],
)
def test_categories_and_gaps_are_read_as_in_training(
    name, make, kind, certified, command, tmp_path
):
    X, y = applicants(500, kind=kind)
    save(model := make().fit(X[:300], y[:300]), tmp_path / name)
    # The file's first category is not the model's first, which shifts any codes made from it.
    X, y = (each[300:][(X["job"][300:] != "clerk").to_numpy()] for each in (X, y))
    X.assign(y=y).to_csv("rows.csv", index=False)
    assert n_errors(certified("--model", name)) == np.sum(model.predict(X) != y)

    moves = "--move", "income=0:2", "--move", "job=any", "--move", "home=own"
    record = certified("--model", name, *moves, "--attacker", 0, "--out", "run")
    allowed = {"income": [0, 0.5, 1, 1.5, 2], "job": [*JOBS, np.nan], "home": HOMES[:1]}
    if kind is object:
        allowed["job"].append("never seen")
    falls = np.where(y == 0, by_enumeration(model, X, y, allowed), model.predict(X) != y)
    assert n_errors(record) == falls.sum()
    assert command("verify", "run", "rows.csv")[0] == 0
    np.testing.assert_array_equal(predictions_of(command, "run")["class"], model.predict(X))


@pytest.mark.slow
@pytest.mark.parametrize(
    "values", [["NA", "EU", "?"], [10, 20, 30], ["01", "02", "x"], [True, False], [0.5, 1.5, 2.5]]
)
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_category_survives_its_way_through_a_file(values, suffix, certified, command, tmp_path):
    codes = np.random.default_rng(0).integers(len(values), size=90)
    X = pd.DataFrame({"kind": np.array(values)[codes], "is_new": codes == 1, "unused": "x"})
    step = make_column_transformer((OneHotEncoder(), ["kind"]), ("passthrough", ["is_new"]))
    save(make_pipeline(step, LogisticRegression()).fit(X, codes == 0), tmp_path / "m.skops")
    table, data = X.drop(columns="unused").assign(y=codes == 0), f"rows.{suffix}"
    getattr(table, f"to_{suffix}")(data, index=False)
    asked = "--model", "m.skops", "--assume", "no-leak,unseen-rows", "--out", "run"
    assert n_errors(certified(*asked, data=data)) == 0
    assert command("verify", "run", data)[0] == 0
    np.testing.assert_array_equal(predictions_of(command, "run", data)["class"], codes == 0)
    assert n_errors(certified("--model", "run", "--move", "kind=any", data=data)) >= sum(codes == 0)


def test_a_model_that_cannot_be_verified_is_stored_whole(certified, refused, command, tmp_path):
    X, y = applicants(400)
    X = X.fillna({"job": "none"})
    model = cat(cat_features=TEXTS).fit(X[:200], y[:200])
    save(model, tmp_path / "m.cbm")
    X.assign(y=y)[200:].to_csv("rows.csv", index=False)
    record = certified("--model", "m.cbm", "--require", "recall>=0.6", "--out", "run")
    (tmp_path / "m.cbm").rename("gone.cbm")
    flagged = np.diff(model.predict_proba(X[200:]))[:, 0] >= record["threshold"]
    np.testing.assert_array_equal(predictions_of(command, "run")["class"], flagged)
    assert record["meets_requirements"]
    assert command("verify", "run", "rows.csv")[0] == 0
    for model in ("gone.cbm", "run"):
        assert "find_attacks" in refused("--model", model, "--move", "debt=1")


@pytest.mark.slow
def test_a_threshold_is_also_given_as_a_probability(certified, command, tmp_path):
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    save(model := xgb().fit(X[::2], y[::2]), tmp_path / "m.json")
    X.assign(y=y)[1::2].to_csv("rows.csv", index=False)
    asked = "--positive", 0, "--require", "recall>=0.7", "--require", "fpr<=0.4", "--eps", "0.02sd"
    record = certified("--model", "m.json", *asked, "--out", "run")
    assert record["n_counted_rows"] == record["n_rows"] - 30
    counted = load_run("run").record["split"]["counted_rows"]
    others = np.delete(X[1::2].to_numpy(), counted, axis=0)
    np.testing.assert_allclose(record["certificates"][0]["eps"], 0.02 * others.std(axis=0))
    cut = float(record["remarks"][-1].split("at least ")[1].split()[0])
    theirs, flagged = (
        model.predict_proba(X[1::2])[:, 0],
        predictions_of(command, "run")["class"] == 0,
    )
    assert theirs[~flagged].max() - 1e-5 < cut < theirs[flagged].min() + 1e-5
    assert command("verify", "run", "rows.csv")[0] == 0


@pytest.mark.parametrize(
    ("own", "labels", "typed", "expected"),
    [
        ([0, 1], ["bad", "good"], [], ["bad", "good"]),
        ([0, 1], ["good", "bad"], ["--model-classes", "GOOD,bad"], ["good", "bad"]),
        ([0, 1], [1, 2], [], [1, 2]),
        ([0, 1], [-1, 1], [], [-1, 1]),
        ([0, 1], [1, 0], ["--model-classes", "1,0"], [1, 0]),
        ([False, True], [0, 1], [], [0, 1]),
        ([0.0, 1.0], [False, True], [], ["False", "True"]),
        (["No", "Yes"], ["no", "yes"], [], ["no", "yes"]),
        (["10", "9"], [10, 9], [], [10, 9]),
        (["a", "b"], ["b", "a"], ["--model-classes", "b,a"], ["b", "a"]),
    ],
)
def test_classes_are_matched(own, labels, typed, expected, certified, tmp_path):
    X_fit, y_fit, X, y = wines(2)
    model = LogisticRegression().fit(X_fit, np.array(own)[y_fit])
    X.assign(y=np.array(labels)[y]).to_csv("rows.csv", index=False)
    record = certified("--model", save(model, tmp_path / "m.skops"), *typed)
    assert record["model_file"]["classes"] == expected
    assert n_errors(record) == np.sum(model.predict(X) != np.array(own)[y])
    is_guessed = own[1] == 1 and not typed
    assert any("--model-classes" in each for each in record["notes"]) == is_guessed


@pytest.mark.filterwarnings("ignore:The model is wrong on most")
def test_classes_that_are_unclear_are_asked_for(booster, certified, refused):
    _, X, y = booster
    assert "names 3 classes" in refused("--model", "model.json", "--model-classes", "a,b,c")
    for typed in ("ash,brich", "ash,ash"):
        assert "--model-classes" in refused("--model", "model.json", "--model-classes", typed)
    assert "for a model in a file" in refused("--model-classes", "ash,birch")
    X.assign(y=np.array(["good", "bad"])[y]).to_csv("rows.csv", index=False)
    assert "--model-classes good,bad" in refused("--model", "model.json")
    for labels in (NAMES[np.arange(len(y)) % 3], "birch"):
        X.assign(y=labels).to_csv("rows.csv", index=False)
        assert "--model-classes" in refused("--model", "model.json")
    assert certified("--model", "model.json", "--model-classes", "ash,birch")["n_rows"] == len(y)


def test_columns_that_do_not_fit_are_named(booster, refused):
    _, X, y = booster
    assert "cannot be dropped" in refused("--model", "model.json", "--drop", "alcohol")
    assert "nor be the label" in refused(
        "--model", "model.json", "--label", "tree", "--groups", "alcohol"
    )
    assert "Drop --categorical" in refused("--model", "model.json", "--categorical", "alcohol")
    assert "Drop --method" in refused("--model", "model.json", "--method", "vc")
    assert "would replace" in refused("--model", "model.json", "--out", "model.json", "--force")
    assert "no model file" in refused("--model", "modle.json")
    X.rename(columns={"alcohol": "abv"}).assign(y=y).to_csv("rows.csv", index=False)
    assert "reads 'alcohol', which the data lack" in refused("--model", "model.json")
    X.assign(alcohol="high", y=y).to_csv("rows.csv", index=False)
    assert "knows no categories in alcohol" in refused("--model", "model.json")
    X.to_csv("rows.csv", index=False)
    assert "has no label" in refused("--model", "model.json")


def test_without_names_the_order_is_an_assumption(booster, certified, refused, tmp_path):
    model, X, y = booster
    expected = np.sum(model.predict(X) != y)
    X.assign(y=y).to_csv("bare.csv", index=False, header=False)
    np.savez("rows.npz", X=X, y=y)
    save(plain := xgb().fit(*map(np.asarray, wines(2)[:2])), tmp_path / "plain.json")
    for name, data in (
        ("model.json", "bare.csv"),
        ("model.json", "rows.npz"),
        ("plain.json", "rows.csv"),
    ):
        record = certified("--model", name, data=data)
        assert n_errors(record) == expected == np.sum(plain.predict(X.to_numpy()) != y)
        assert "the model's order" in record["certificates"][0]["assumptions"][-1]
    X.assign(y=y).to_csv("rows.csv")
    assert "takes 4 columns and the data have 5" in refused("--model", "plain.json")


@pytest.mark.parametrize("name", ["xgboost.json", "lightgbm.txt", "forest.skops"])
def test_sparse_rows_stay_sparse(name, certified, refused, command, tmp_path):
    X, y = load_breast_cancer(return_X_y=True)
    X = sparse.csr_matrix(np.where(X[:, :6] > np.median(X[:, :6], axis=0), X[:, :6], 0))
    save(model := FILES[name]().fit(X[::2], y[::2]), tmp_path / name)
    dump_svmlight_file(X[1::2], y[1::2], "rows.svm", zero_based=False)
    record = certified("--model", name, "--out", "run", data="rows.svm")
    assert n_errors(record) == np.sum(model.predict(X[1::2]) != y[1::2])
    assert command("verify", "run", "rows.svm")[0] == 0
    dump_svmlight_file(sparse.hstack([X, X])[1::2], y[1::2], "rows.svm", zero_based=False)
    assert "takes 6 columns" in refused("--model", name, data="rows.svm")


def test_a_later_run_keeps_the_files_assumptions(booster, certified):
    _, X, y = booster
    first = certified("--model", "model.json", "--eps", 0.1, "--out", "run")
    (X + np.random.default_rng(0).normal(size=X.shape)).assign(tree=NAMES[y]).to_csv(
        "rows.csv", index=False
    )
    later = certified("--model", "run")
    assert later["model_file"] == first["model_file"]
    assert {*later["certificates"][0]["assumptions"]} == {*first["certificates"][0]["assumptions"]}


def test_early_stopping_is_kept(tmp_path):
    X, y = applicants(400)
    X = X[["income", "debt"]]
    model = xgboost.XGBClassifier(n_estimators=60, early_stopping_rounds=20, learning_rate=1)
    model.fit(X[:100], y[:100], eval_set=[(X[100:200], y[100:200])], verbose=False)
    loaded = load_model(save(model, tmp_path / "m.json"))
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    expected, found = (robust_error(each, X, y, eps=1).proven for each in (model, loaded))
    np.testing.assert_array_equal(found, expected)
    assert "the best in training" in " ".join(riskbound.certify(loaded, X, y).assumptions)


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


@pytest.mark.parametrize(
    "write",
    [
        *(lambda p, k=k: p.write_bytes(pickle.dumps(Trap(), k)) for k in (0, 1, 2, 5)),
        *(lambda p, k=k: joblib.dump(Trap(), p, k) for k in (0, 3, "gzip", "bz2", "xz", "lzma")),
    ],
)
def test_a_pickle_is_never_opened(write, booster, refused, tmp_path):
    write(tmp_path / "model.json")
    assert "skops.io.dump(model, 'model.skops')" in refused("--model", "model.json")
    assert not (tmp_path / "sprung").exists()


def test_skops_loads_only_listed_types(tmp_path):
    X, y, *_ = wines()
    cases = {
        "pickle.loads": make_pipeline(FunctionTransformer(pickle.loads), LogisticRegression()),
        "neither a classifier nor": StandardScaler().fit(X),
        "not fitted": LogisticRegression(),
    }
    for cause, model in cases.items():
        with pytest.raises(ValueError, match=cause):
            load_model(save(model, tmp_path / "m.skops"))
    loaded = load_model(save(model := KNeighborsClassifier().fit(X, y), tmp_path / "m.skops"))
    np.testing.assert_array_equal(loaded.predict(X.iloc[:, ::-1]), model.predict(X))


@pytest.mark.parametrize("name", [*[*FILES][:6], "network.onnx"])
def test_a_file_that_is_cut_short_is_refused(name, tmp_path):
    X, y, *_ = wines(2)
    content = save(FILES[name]().fit(X, y), tmp_path / name, X).read_bytes()
    for share in (0, 0.3, 0.7, 0.95):
        (tmp_path / name).write_bytes(content[: int(share * len(content))])
        with pytest.raises(ValueError, match=f"Cannot read the model .*{name}"):
            load_model(tmp_path / name)


def test_ubjson_that_lacks_bytes_never_reaches_xgboost(monkeypatch):
    """It would read past the end, and whether it then crashes depends on what lies there."""
    X, y, *_ = wines(2)
    content = bytes(xgb().set_params(n_estimators=2).fit(X, y).get_booster().save_raw("ubj"))
    monkeypatch.setattr(xgboost, "Booster", lambda **_: pytest.fail("XGBoost got the file"))
    cut = [content[:end] for end in range(content.index(b"learner") + 7, len(content))]
    starts = [each.start() + 1 for each in re.finditer(rb"L\0{7}", content)]
    lengths = [
        content[:start] + length.to_bytes(8, signed=True) + content[start + 8 :]
        for start in starts
        for length in (-1, len(content), 2**40)
    ]
    assert len(starts) > 50
    for damaged in cut + lengths:
        with pytest.raises(ValueError, match="cut short or damaged, at byte"):
            loading.opened(damaged, "model.ubj")


@pytest.mark.parametrize("dtype", ["str", "int8", "uint8", "int16", "int32", "int64"])
def test_whole_ubjson_opens_with_categories_of_any_type(dtype, tmp_path):
    X, y, *_ = wines(3)
    X = X.assign(kind=pd.Categorical(pd.Series(y, X.index).astype(dtype)))
    model = xgb(enable_categorical=True).fit(X, y)
    loaded = load_model(save(model, tmp_path / "model.ubj"))
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("side", ["left_children", "right_children"])
@pytest.mark.parametrize("child", [0, "twice", 1000, -2, None])
def test_xgboost_nodes_that_form_no_tree_are_refused(side, child):
    saved = json.loads(xgb().fit(*wines(2)[:2]).get_booster().save_raw("json"))
    tree = saved["learner"]["gradient_booster"]["model"]["trees"][0]
    inner = np.flatnonzero(np.array(tree["left_children"]) != -1)
    tree[side][inner[-1]] = int(inner[-1]) if child == "twice" else child
    with pytest.raises(ValueError, match="nodes of tree 0 do not form a tree"):
        loading.opened(json.dumps(saved, indent=1).encode(), "model.json")


@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize(
    "settings", [{"tree_method": "exact", "gamma": 3}, {"multi_strategy": "multi_output_tree"}]
)
def test_pruned_trees_and_vector_leaves_open(suffix, settings, tmp_path):
    X, y, *_ = wines(3)
    model = xgb(**settings).fit(X, y)
    loaded = load_model(save(model, tmp_path / f"model.{suffix}"))
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("lost", "cause"),
    [
        (r"Tree=3\n", "tree_sizes"),
        (r"(?s)Tree=7\n.*(?=end of trees)", "tree_sizes"),
        (r"(?<=leaf_value=)\S+ ", "tree_sizes"),
        (r"(?<=\[learning_rate):", "parameter: value"),
        (r"(?<=\[learning_rate: ).*", "parameter: value"),
    ],
)
def test_lightgbm_text_that_lacks_a_part_is_refused(lost, cause):
    text = lgb().fit(*wines(2)[:2]).booster_.model_to_string()
    with pytest.raises(ValueError, match=f"cut short or damaged.*{cause}"):
        loading.opened(re.sub(lost, "", text, count=1).encode(), "model.txt")


@pytest.mark.parametrize(
    "settings", [{"linear_tree": True}, {"min_gain_to_split": 1e9}, {"boosting_type": "dart"}]
)
def test_whole_lightgbm_text_opens_however_it_was_saved(settings):
    X, y, *_ = wines(3)
    model = lgb(interaction_constraints=[[0, 1], [2, 3]], **settings).fit(X, y)
    text = model.booster_.model_to_string()
    for saved in text, "\ufeff" + text.replace("\n", "\r\n"), re.sub("tree_sizes.*\n", "", text):
        loaded = loading.opened(saved.encode(), "model.txt")
        np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_other_files_are_refused_with_a_remedy(booster, tmp_path, monkeypatch):
    model, X, y = booster
    model.get_booster().dump_model("dump.txt")
    xgboost.XGBRanker(n_estimators=2).fit(X, y, qid=0 * y).save_model("ranker.json")
    ranker = lightgbm.LGBMRanker(n_estimators=2, verbose=-1).fit(X, y, group=[len(y)])
    ranker.booster_.save_model("ranker.txt")
    for name, member in ("net.pt", "net/data.pkl"), ("net.keras", "config.json"):
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr(member, "")
    causes = {
        "dump.txt": "save_model",
        "ranker.json": "predictions= or scores=",
        "ranker.txt": "predictions= or scores=",
        "net.pt": "torch.onnx.export",
        "net.keras": "format='onnx'",
        "rows.csv": "none of these formats",
    }
    for name, cause in causes.items():
        with pytest.raises(ValueError, match=cause):
            load_model(name)
    monkeypatch.setattr(loading, "MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="over the limit of 1,000 bytes"):
        load_model("model.json")


def test_a_missing_extra_is_named_and_a_run_needs_none(
    booster, certified, refused, command, monkeypatch
):
    certified("--model", "model.json", "--eps", 0.1, "--out", "run")
    monkeypatch.setitem(sys.modules, "xgboost", None)
    assert "pip install xgboost" in refused("--model", "model.json")
    assert command("verify", "run", "rows.csv")[0] == 0


def one_hot(columns):
    return make_column_transformer((OneHotEncoder(handle_unknown="ignore"), columns))


def behind_an_imputer():
    return make_pipeline(
        SimpleImputer(strategy="most_frequent"), one_hot([1]), LogisticRegression()
    )


def behind_a_passthrough():
    first = make_column_transformer(("passthrough", ["kind"]))
    return make_pipeline(first, one_hot([0]), LogisticRegression())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("values", "suffix"),
    [
        (["01234", "05678"], "csv"),
        ([" a", " b"], "csv"),
        (["TRUE", "FALSE"], "csv"),
        (["1.0", "2.50"], "csv"),
        ([True, False], "csv"),
        (["01234", "05678"], "parquet"),
        ([True, False], "parquet"),
    ],
)
@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("m.cbm", lambda: cat(cat_features=["kind"])),
        ("m.skops", behind_an_imputer),
        ("m.skops", behind_a_passthrough),
        ("m.onnx", lambda: make_pipeline(one_hot(["kind"]), LogisticRegression())),
    ],
)
def test_a_model_gets_the_category_that_it_knows(
    name, make, values, suffix, certified, command, tmp_path
):
    y = np.arange(60) % 2
    X = pd.DataFrame({"x": np.float32(1), "kind": [values[k] for k in y]})
    if name == "m.onnx":
        X = X.astype({"kind": str})
        graph = skl2onnx.to_onnx(make().fit(X, y), X[:1])
        (tmp_path / name).write_bytes(graph.SerializeToString())
    else:
        save(make().fit(X, y), tmp_path / name)
    # The category misleads the model on every one of these rows.
    getattr(X.assign(y=1 - y), f"to_{suffix}")(data := f"rows.{suffix}", index=False)
    asked = "--model", name, "--model-classes", "0,1", "--assume", "no-leak", "--out", "run"
    assert n_errors(certified(*asked, data=data)) == 60
    np.testing.assert_array_equal(predictions_of(command, "run", data)["class"], y)


def test_categories_reach_a_booster_behind_a_step(certified, tmp_path):
    X, y = applicants(300, kind="category")
    first = make_column_transformer(("passthrough", ["home", "debt", "job"])).set_output(
        transform="pandas"
    )
    save(model := make_pipeline(first, lgb()).fit(X[:200], y[:200]), tmp_path / "m.skops")
    X.assign(y=y)[200:].to_csv("rows.csv", index=False)
    assert n_errors(certified("--model", "m.skops")) == np.sum(model.predict(X[200:]) != y[200:])


@pytest.mark.filterwarnings("ignore:.*categorical_feature")
def test_a_table_goes_to_the_only_column_that_it_fits(certified, tmp_path):
    X, y = applicants(300, kind="category")
    X = X[["debt", "job"]]
    X.assign(y=y).to_csv("rows.csv", index=False)
    save(model := lgb().fit(X, y, categorical_feature=["debt"]), tmp_path / "m.txt")
    record = certified("--model", "m.txt", "--assume", "distinct-rows")
    assert n_errors(record) == np.sum(model.predict(X) != y)
    loaded = load_model(save(lgb().fit(X, y), tmp_path / "m.txt"))
    with pytest.raises(ValueError, match="lacks the column 'debt'"):
        loaded.predict(X.rename(columns={"debt": "loan"}))


def test_kept_and_gap_like_classes_are_matched(certified, tmp_path):
    X_fit, y_fit, X, y = wines()
    save(xgb().fit(X_fit, y_fit), tmp_path / "m.json")
    X.assign(y=y + 1).to_csv("rows.csv", index=False)
    assert certified("--model", "m.json", "--classes", "1,2")["model_file"]["classes"] == [1, 2, 3]
    regions = np.array(["EU", "NA", "SA"])
    save(scaled(LogisticRegression()).fit(X_fit, regions[y_fit]), tmp_path / "m.skops")
    X.assign(y=regions[y]).to_csv("rows.csv", index=False)
    assert certified("--model", "m.skops")["n_rows"] == len(y)
