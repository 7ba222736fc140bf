"""A table is matched to a regressor from a file or from memory, and what does not fit stops."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.stats import binom
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import dump_svmlight_file
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from riskbound import certify_table, load_model
from riskbound.data import InMemory
from riskbound.options.groups import CertifyOptions
from riskbound.runs.request import Request
from riskbound.runs.sources.choice import source_for
from riskbound.threat import ThreatModel
from riskbound.verification.engine import predict
from riskbound.verification.files.stored_form import stored_form

from helpers.regressor_files import cat, lgb, patients, save, xgb

X, y, X_new, y_new = patients()
TABLE = X_new.assign(progress=y_new)


def matched(model, table=TABLE, is_regression=None, **options):
    """The rows and the predictor that a source makes of a table."""
    request = Request(CertifyOptions(model=model, **{"label": "progress"} | options))
    source = source_for(request)
    if is_regression is not None:
        source = type(source)(request, replace(source.reading, is_regression=is_regression))
    return source.read(InMemory(table)), source.predictor()


def predictions_of(*arguments, **options):
    rows, predictor = matched(*arguments, **options)
    assert rows.is_regression
    library = predictor.library
    if not library.core.content:
        return predict(library, rows.X)
    return predict(stored_form(library.steps, library.core, rows.X, ThreatModel.none()), rows.X)


def with_wards(rows):
    wards = np.array(["north", "east", "NA"])[np.digitize(rows["s5"], [4.4, 4.9])]
    return rows.drop(columns="s5").assign(ward=pd.Categorical(wards))


def one_hot(core):
    steps = make_column_transformer((OneHotEncoder(), ["ward"]), remainder="passthrough")
    return make_pipeline(steps, core)


WITH_CATEGORIES = {
    "xgboost.json": lambda: xgb(enable_categorical=True),
    "lightgbm.txt": lgb,
    "catboost.cbm": lambda: cat(cat_features=["ward"]),
    "histogram.skops": lambda: HistGradientBoostingRegressor(max_iter=5),
    "pipeline.skops": lambda: one_hot(Ridge()),
    "log.skops": lambda: TransformedTargetRegressor(
        one_hot(Ridge()), func=np.log1p, inverse_func=np.expm1
    ),
}


@pytest.mark.parametrize("name", WITH_CATEGORIES)
def test_columns_and_categories_are_matched_by_name(name, tmp_path):
    model = WITH_CATEGORIES[name]().fit(with_wards(X), y)
    rows = with_wards(X_new)
    table = rows.assign(progress=y_new, other=1).iloc[:, ::-1]
    for given in save(model, tmp_path / name), model:
        np.testing.assert_allclose(predictions_of(given, table), model.predict(rows), rtol=1e-5)


@pytest.fixture
def booster(tmp_path):
    return save(xgb().fit(X, y), tmp_path / "model.json")


def test_a_task_that_does_not_fit_stops(booster):
    classifier = LogisticRegression(max_iter=500).fit(X, y > 140)
    two_classes = TABLE.assign(progress=1 * (y_new > 140))
    cases = {
        "label='progress'": lambda: matched(booster, label=None),
        "holds only 0 and 1": lambda: matched(booster, two_classes),
        "needs a finite number": lambda: matched(booster, TABLE.assign(progress="slow")),
        "about classes": lambda: matched(booster, is_regression=False),
        "Drop model_classes": lambda: matched(booster, model_classes=["a", "b"]),
        "is a classifier": lambda: matched(classifier, two_classes, is_regression=True),
        "is continuous": lambda: matched(classifier, TABLE.assign(progress=y_new / 7)),
        "save_model": lambda: matched(xgboost.Booster(model_file=booster)),
    }
    for cause, call in cases.items():
        with pytest.raises(ValueError, match=cause):
            call()


def test_few_whole_numbers_are_a_regressors_target():
    model = Ridge().fit(X, y // 70)
    rows, _ = matched(model, TABLE.assign(progress=(y_new // 70).astype(int)))
    assert rows.y.dtype == float


def test_anything_with_predict_is_a_regressor_if_the_options_say_so():
    class Formula:
        n_features_in_ = 3

        def predict(self, rows):
            return 10 * np.asarray(rows)[:, 0] - 110

    with pytest.raises(ValueError, match=r"interval=0\.9"):
        matched(Formula())
    found = predictions_of(Formula(), is_regression=True)
    np.testing.assert_allclose(found, 10 * X_new["bmi"] - 110)


@pytest.mark.parametrize("name", ["m.txt", "m.onnx"])
def test_the_label_decides_for_a_file_that_could_be_either(name, tmp_path):
    model = lgb(objective="cross_entropy") if name == "m.txt" else Ridge()
    target = y / 350 if name == "m.txt" else y - 150
    path = save(model.fit(X, target), tmp_path / name, X)
    numbers = TABLE.assign(progress=y_new / 350 if name == "m.txt" else y_new - 150.5)
    np.testing.assert_allclose(predictions_of(path, numbers), model.predict(X_new), atol=1e-3)
    rows, predictor = matched(path, TABLE.assign(progress=1 * (y_new > 150)))
    assert not rows.is_regression
    assert predictor.model.classes_.tolist() == [0, 1]
    with pytest.raises(ValueError, match="may be a number or choose between two classes"):
        matched(path, TABLE.assign(progress=(y_new // 70).astype(int)))
    assert matched(load_model(path, task="regression"), numbers)[0].is_regression


@pytest.mark.parametrize("scale", [1, 1e-6])
def test_productions_column_is_reproduced_to_its_digits(scale):
    model = Ridge().fit(X, scale * y)
    live = model.predict(X_new)
    table = X_new.assign(progress=scale * y_new)
    decimals = 2 if scale == 1 else 8
    for same in live, live.round(decimals), live.astype(np.float32):
        rows, _ = matched(model, table.assign(live=same), predictions="live")
        assert "the model gives production's answers" in rows.notes[-1]
    for off in 0.02 * scale, np.nan:
        other = live.round(decimals) + np.where(np.arange(len(live)) == 4, off, 0)
        with pytest.raises(ValueError, match="1 of 221 rows differ, the first being row 5"):
            matched(model, table.assign(live=other), predictions="live")


def test_rounds_and_a_missing_code_are_asked_for_or_settled_by_production(tmp_path):
    coded, coded_new = (
        rows.assign(bmi=rows["bmi"].mask(rows["bp"] > 100, -999)) for rows in (X, X_new)
    )
    train = xgboost.DMatrix(coded[:150], y[:150], missing=-999)
    check = [(xgboost.DMatrix(coded[150:], y[150:], missing=-999), "check")]
    model = xgboost.train(
        {"nthread": 1}, train, 40, evals=check, early_stopping_rounds=4, verbose_eval=False
    )
    path = save(model, tmp_path / "model.json")
    table = coded_new.assign(progress=y_new)
    with pytest.raises(ValueError, match=r"XGBRegressor the best.*missing=-999"):
        matched(path, table)
    for n_rounds in 0, model.best_iteration + 1:
        live = model.predict(
            xgboost.DMatrix(coded_new, missing=-999), iteration_range=(0, n_rounds)
        )
        found = predictions_of(path, table.assign(live=live), predictions="live")
        np.testing.assert_allclose(found, live, rtol=1e-5)


def test_columns_by_position_must_let_the_model_beat_a_constant():
    model = Ridge().fit(X.to_numpy(), y)
    assert matched(model)[0].is_by_position
    # These columns are correlated, so even swapped they rank the rows better than chance.
    swapped = TABLE[["bp", "bmi", "s5", "progress"]]
    with pytest.raises(ValueError, match="matched by position"):
        matched(model, swapped)
    _, predictor = matched(model, swapped, assume=["column-order"])
    assert "far from the labels" in predictor.premises.warnings[0]


@pytest.mark.parametrize(("transform", "name"), [(np.log, "log"), (np.sqrt, "sqrt")])
def test_a_model_of_a_transformed_target_is_named_as_such(transform, name):
    model = Ridge().fit(X, transform(y))
    with pytest.raises(ValueError, match=rf"seems to predict {name}\((1 \+ )?progress\)"):
        matched(model)
    _, predictor = matched(model, TABLE.assign(progress=transform(y_new)))
    assert not predictor.premises.warnings


def test_a_libsvm_files_first_feature_is_told_by_the_smaller_errors(tmp_path):
    def padded(rows):
        return np.column_stack([np.zeros(len(rows)), rows])

    # Feature 1 is this model's second column, as in LightGBM's own reading of such a file.
    model = lgb().fit(padded(X), y)
    dump_svmlight_file(X_new, y_new, str(tmp_path / "rows.libsvm"), zero_based=False)
    options = CertifyOptions(model=save(model, tmp_path / "m.txt"))
    source = source_for(Request(options))
    rows = source.read(tmp_path / "rows.libsvm")
    found = predict(source.predictor().model, rows.X)
    np.testing.assert_allclose(found, model.predict(padded(X_new)))


def test_the_interval_of_a_file_covers_its_librarys_predictions_under_attack(booster):
    run = certify_table(TABLE, model=booster, label="progress", move=["bmi=0:2"])
    library = xgboost.XGBRegressor()
    library.load_model(booster)
    moved = [X_new.assign(bmi=X_new["bmi"] + step) for step in np.linspace(0, 2, 41)]
    worst = np.max([np.abs(library.predict(rows) - y_new) for rows in moved], axis=0)
    n_allowed = binom.ppf(0.05, len(y_new), 0.1) - 1
    assert run.certificate.half_width == pytest.approx(np.sort(worst)[-int(n_allowed) - 1], 0.02)
    assert np.sum(worst > run.certificate.half_width) <= n_allowed
    assert run.findings.model_origin.classes == []
