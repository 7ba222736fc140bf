"""Whatever rows a model's own predict takes, in whatever frame, get the right clean bound."""

import datetime

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
import xgboost
from scipy.stats import beta
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from riskbound import (
    CertifiedClassifier,
    LobagClassifier,
    RobustLinearSVC,
    bias_variance,
    certify,
    certify_curve,
    robust_error,
)

pytestmark = pytest.mark.usefixtures("one_fold")

X, Y = load_breast_cancer(return_X_y=True, as_frame=True)
X = ((X - X.mean()) / X.std()).iloc[:, :6]
OLD, NEW = (X[::2], Y[::2]), (X[1::2], Y[1::2])
FRAMES = pytest.mark.parametrize(
    "frame", [pl.from_pandas, lambda X: pa.Table.from_pandas(X, preserve_index=False)]
)


def by_hand(answers, y):
    k = np.sum(np.asarray(answers) != np.asarray(y))
    return pytest.approx(beta.ppf(0.95, k + 1, len(y) - k))


@pytest.mark.slow
@FRAMES
@pytest.mark.parametrize("estimator", ["sparse", RobustLinearSVC(eps=0.1)], ids=str)
def test_other_frames_are_matched_by_name(frame, estimator):
    wards = (
        X.assign(ward=np.take(["a", "b"], np.arange(len(Y)) % 3 // 2))
        if estimator == "sparse"
        else X
    )
    settings = {"eps": 0.1, "fixed": ["mean area"], "random_state": 0}
    expected = CertifiedClassifier(estimator, **settings).fit(wards[::2], Y[::2])
    model = CertifiedClassifier(estimator, **settings).fit(frame(wards[::2]), pl.Series(Y[::2]))
    assert model.certificate_.to_dict() == expected.certificate_.to_dict()
    new, y = wards[1::2], Y[1::2]
    backwards = frame(new.iloc[:, ::-1])
    for each in (model, expected):
        np.testing.assert_array_equal(each.predict(backwards), expected.predict(new))
        assert certify(each, backwards, y).bound == certify(expected, new, y).bound
    assert certify_curve(model, backwards, y).at(0.1).bound < 0.5
    found = robust_error(model, backwards, y, eps=0.3)
    assert type(found.examples) is type(backwards)
    assert np.mean(model.predict(found.examples) != y) == found.lower > found.clean_error


@FRAMES
def test_other_frames_in_the_estimators_and_the_decomposition(frame):
    radii = dict.fromkeys(X.columns[::-1], 0.0) | {"mean radius": 0.5}
    expected = RobustLinearSVC(eps=radii).fit(*OLD).coef_
    np.testing.assert_allclose(
        RobustLinearSVC(eps=radii).fit(frame(OLD[0]), OLD[1]).coef_, expected
    )
    named = make_pipeline(make_column_transformer((StandardScaler(), ["mean area"])), SVC())
    vote = LobagClassifier(named, n_estimators=3).fit(frame(OLD[0]), OLD[1])
    assert vote.score(frame(NEW[0]), NEW[1]) > 0.8
    errors = [
        bias_variance(SVC(), each(OLD[0]), OLD[1], each(test), NEW[1], n_rounds=3, random_state=0)
        for each, test in ((frame, NEW[0].iloc[:, ::-1]), (pd.DataFrame, NEW[0]))
    ]
    assert errors[0].error == errors[1].error


def test_a_pipeline_written_for_polars_gets_polars():
    step = FunctionTransformer(lambda frame: frame.select(pl.col("mean area") * 2))
    pipeline, (new, y) = make_pipeline(step, LogisticRegression()), NEW
    model = CertifiedClassifier(pipeline, random_state=0).fit(pl.from_pandas(OLD[0]), OLD[1])
    rows = pl.from_pandas(new)
    assert certify(model, rows, y).bound == by_hand(model.estimator_.predict(rows), y)
    with pytest.raises(ValueError, match="lazy frame"):
        certify(model, rows.lazy(), y)


@pytest.mark.parametrize("names", [X.columns, range(6)], ids=["spaces", "numbers"])
@pytest.mark.parametrize(
    "model",
    [lightgbm.LGBMClassifier(verbose=-1, n_jobs=1), xgboost.XGBClassifier(n_jobs=1)],
    ids=["lightgbm", "xgboost"],
)
def test_boosters_that_rewrite_names(model, names):
    model.set_params(n_estimators=5).fit(OLD[0].set_axis(names, axis=1), OLD[1])
    rows = NEW[0].set_axis(names, axis=1)
    assert certify(model, rows, NEW[1]).bound == by_hand(model.predict(rows), NEW[1])
    if isinstance(names[0], str):
        assert certify(model, rows.iloc[:, ::-1], NEW[1]).bound == certify(model, *NEW).bound


def test_infinity_is_the_models_own_affair():
    model, rows = lightgbm.LGBMClassifier(verbose=-1, n_estimators=5).fit(*OLD), NEW[0].copy()
    rows.iloc[0, 0] = np.inf
    assert certify(model, rows, NEW[1]).bound == by_hand(model.predict(rows), NEW[1])


def test_scores_are_not_taken_for_classes():
    for model in (
        lightgbm.LGBMClassifier(verbose=-1, n_estimators=2).fit(*OLD).booster_,
        xgboost.XGBClassifier(n_estimators=2).fit(*OLD).get_booster(),
        LinearRegression().fit(*OLD),
    ):
        with pytest.raises(ValueError, match=r"scores?\b.* not (a )?class|predicts a number"):
            certify(model, *NEW)


def test_a_column_that_the_pipeline_drops_may_be_missing():
    used = ["mean texture", "mean area"]
    model = make_pipeline(make_column_transformer((StandardScaler(), used)), RobustLinearSVC())
    model.fit(*OLD)
    assert certify(model, NEW[0][used], NEW[1]).bound == by_hand(model.predict(NEW[0]), NEW[1])
    expected = certify(model, *NEW, eps=0.2).bound
    assert certify(model, NEW[0][used[::-1]], NEW[1], eps=0.2).bound == expected
    with pytest.raises(ValueError, match="lacks the column 'mean area'"):
        certify(model, NEW[0][used[:1]], NEW[1])
    picks = FunctionTransformer(lambda frame: frame[used])
    model = make_pipeline(picks, LogisticRegression()).fit(*OLD)
    assert certify(model, NEW[0][used], NEW[1]).bound == by_hand(model.predict(NEW[0]), NEW[1])


def unflattened(kind):
    images, y = load_digits().images[:200], load_digits().target[:200] % 2
    words = [[f"w{j}" for j in np.flatnonzero(each > 8)] for each in images]
    return y, *{
        "images": (images, FunctionTransformer(lambda X: X.reshape(len(X), -1))),
        "texts": ([" ".join(each) for each in words], CountVectorizer()),
        "series": (pd.Series([" ".join(each) for each in words]), CountVectorizer()),
        "tokens": (words, CountVectorizer(analyzer=list)),
        "dicts": ([dict.fromkeys(each, 1) for each in words], DictVectorizer(sparse=False)),
    }[kind]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["images", "texts", "series", "tokens", "dicts"])
def test_texts_and_images(kind):
    y, rows, step = unflattened(kind)
    pipeline, grid = make_pipeline(step, SVC()), {"svc__C": [1, 10]}
    model = CertifiedClassifier(pipeline, param_grid=grid, random_state=0).fit(rows, y)
    counted = model.counted_rows_
    assert model.certificate_.bound == by_hand(model.predict(rows)[counted], y[counted])
    assert model.certificate_.bound < 0.3
    with pytest.warns(UserWarning, match="was trained on"):
        certify(model, rows, y)
    with pytest.raises(ValueError, match="an attack needs rows by features"):
        CertifiedClassifier(pipeline, eps=0.1).fit(rows, y)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["holdout", "rademacher"])
@pytest.mark.parametrize(
    "estimator",
    ["sparse", make_pipeline(StandardScaler(), LogisticRegression())],
    ids=["named", "own"],
)
def test_metadata_routing_changes_nothing(estimator, method):
    weights, (rows, y) = np.where(OLD[1] == 0, 5.0, 1.0), OLD
    model = CertifiedClassifier(estimator, method=method, eps=0.1, random_state=0)
    expected = model.fit(rows, y, sample_weight=weights).certificate_.bound
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        everyone = [(np.arange(len(y)),) * 2]
        found = cross_validate(
            model, rows, y, params={"sample_weight": weights}, cv=everyone, return_estimator=True
        )
        assert (
            bias_variance(model.estimator_, rows, y, sample_weight=weights, n_rounds=2).error < 0.5
        )
    assert found["estimator"][0].certificate_.bound == expected


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*(duplicates|unknown categories)")
@pytest.mark.parametrize(
    ("frame", "odd", "usual", "imputer"),
    [
        (pl.DataFrame, None, "a", None),
        (pa.table, None, "a", None),
        (pl.DataFrame, None, True, SimpleImputer(strategy="most_frequent")),
        (pl.DataFrame, None, "a", SimpleImputer(strategy="most_frequent")),
        (pl.DataFrame, datetime.date(2020, 1, 1), datetime.date(2021, 1, 1), None),
        (lambda c: pl.DataFrame(c, {"x": float, "c": pl.Enum(["b", "a"])}), "b", "a", None),
        (pd.DataFrame, 2**60 + 1, 1, None),
        (pd.DataFrame, "1.5", "2", SimpleImputer()),
        (
            lambda c: pd.DataFrame(c | {"c": pd.Series(c["c"], dtype=object)}),
            None,
            "a",
            SimpleImputer(missing_values=pd.NA, strategy="constant", fill_value="b"),
        ),
    ],
)
def test_odd_cells_are_read_as_the_model_reads_them(frame, odd, usual, imputer):
    rng = np.random.default_rng(0)
    y, is_odd = rng.integers(2, size=300), rng.random(300) < 0.6
    x, cells = (
        (2 * y - 1) * rng.uniform(0.5, 2, 300) + 2 * is_odd,
        [odd if e else usual for e in is_odd],
    )
    coder = make_pipeline(imputer or "passthrough", OneHotEncoder(handle_unknown="ignore"))
    step = make_column_transformer((coder, ["c"]), (StandardScaler(), ["x"]))
    model = make_pipeline(step, LogisticRegression(C=100)).fit(frame({"x": x, "c": cells}), y)
    found = certify(model, frame({"x": x, "c": cells}), y, eps=[0.9, 0])
    assert found.clean.bound == by_hand(model.predict(frame({"x": x, "c": cells})), y)
    assert found.bound == by_hand(model.predict(frame({"x": x - 0.9 * (2 * y - 1), "c": cells})), y)


def test_names_are_found_behind_a_step_that_does_nothing():
    rows = pd.DataFrame({"a": NEW[0].iloc[:, 0], "b": NEW[0].iloc[:, 0]})
    inner = make_pipeline("passthrough", make_column_transformer((StandardScaler(), ["a"])))
    model, radii = make_pipeline(inner, LogisticRegression()).fit(rows, NEW[1]), {"a": 1, "b": 0}
    assert certify(model, rows[["b", "a"]], NEW[1], eps=radii).bound > 0.5
