"""The attacker's categories and blanks reach the model as the column would really hold them."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBClassifier

import riskbound
from riskbound import Attack, robust_error
from riskbound.inputs import MISSING

pytestmark = [
    pytest.mark.usefixtures("one_fold"),
    pytest.mark.filterwarnings("ignore:.*(unknown categories|unknown to)"),
]
# In these tables one category decides the class.
CertifiedClassifier = partial(riskbound.CertifiedClassifier, assume="no-leak")
certify = partial(riskbound.certify, assume="no-leak")


def table(values, kind=object, n=300):
    """The first of three values decides for class 1. Returns the rows, and those without it."""
    rng = np.random.default_rng(0)
    which = rng.integers(3, size=n)
    cells = pd.Series(np.array(values, dtype=object)[which], dtype=object).astype(kind)
    X, y = pd.DataFrame({"c": cells, "x": rng.normal(size=n)}), 1 * (which == 0)
    return X, y, X[y == 0]


def one_hot(*before, **settings):
    encoder = make_pipeline(*before, OneHotEncoder(handle_unknown="ignore", **settings))
    coder = make_column_transformer((encoder, ["c"]), remainder="passthrough")
    return make_pipeline(coder, LogisticRegression(C=100))


def assert_all_fooled(model, X, move):
    y = np.zeros(len(X), dtype=int)
    found = robust_error(model, X, y, attack=Attack({"c": move}))
    assert not model.predict(X).any()
    assert found.fooled.all()
    assert model.predict(found.examples).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["linear", "trees"])
@pytest.mark.parametrize("odd", ["Null", "Nan", "N/a"])
def test_a_category_that_is_nearly_a_gap_can_be_claimed(odd, name):
    assert odd not in MISSING
    X, y, others = table([odd, "b", "c"])
    assert_all_fooled(CertifiedClassifier(name, random_state=0).fit(X, y), others, "any")


@pytest.mark.parametrize("move", ["blank", [None], [""]])
@pytest.mark.parametrize("kind", [object, "str", "category"])
def test_empty_text_that_the_model_knows_is_a_blank(kind, move):
    X, y, others = table(["", "b", "c"], kind)
    assert_all_fooled(one_hot().fit(X, y), others, move)


@pytest.mark.parametrize("move", ["blank", [None], [""], "any"])
def test_a_blank_that_the_imputer_does_not_fill(move):
    # What the encoder does not know, it takes for the dropped category.
    X, y, others = table(["a", "b", "c"])
    model = one_hot(SimpleImputer(strategy="constant", fill_value="b"), drop="first").fit(X, y)
    assert_all_fooled(model, others, move)


@pytest.mark.skipif(pd.__version__ < "3", reason="text is held as objects, which may be None too")
def test_no_row_changes_the_blanks_that_another_is_tried_with():
    X, y, others = table(["a", "b", "c"], "str")
    model = one_hot(SimpleImputer(strategy="constant", fill_value="b"), drop="first").fit(X, y)
    labels, attack = np.zeros(len(others), dtype=int), Attack({"c": "blank"})
    assert robust_error(model, others, labels, attack=attack).proven.all()
    mixed = others.assign(c=["", *others["c"][1:]])
    with pytest.raises(ValueError, match="write a blank in column 'c' as ''"):
        robust_error(model, mixed, labels, attack=attack)
    assert robust_error(model, mixed, labels, attack=Attack({"c": ["blank", ""]})).fooled.all()
    ours = CertifiedClassifier("linear", random_state=0).fit(X, y)
    alone, together = (robust_error(ours, e, labels, attack=attack) for e in (others, mixed))
    assert np.array_equal(alone.proven[1:], together.proven[1:])


@pytest.mark.parametrize("kind", ["float32", "Float32", "float32[pyarrow]", "float64"])
def test_a_listed_number_is_rounded_as_its_column_rounds_it(kind):
    X, y, others = table([0.7, 0.1, 0.3], kind)
    model = one_hot().fit(X, y)
    assert_all_fooled(model, others, [0.7])
    assert not certify(model, others, y[y == 0], attack=Attack({"c": [0.7]})).warnings


@pytest.mark.parametrize("kind", ["int64", "uint64", "category"])
@pytest.mark.parametrize("move", ["any", [2**60 + 1]])
def test_whole_numbers_that_no_float_holds(kind, move):
    X, y, others = table([2**60 + 1, 2**61 + 1, 2**62 + 1], kind)
    assert_all_fooled(one_hot().fit(X, y), others, move)
    X, y, others = table([2**60 + 1, 2**60, 2**60 + 2], kind)
    with pytest.raises(ValueError, match="'c' are whole numbers too long"):
        assert_all_fooled(one_hot().fit(X, y), others, move)


@pytest.mark.parametrize("move", ["any", "blank"])
@pytest.mark.parametrize("gap", [None, np.nan])
def test_histogram_trees_tell_none_from_nan(gap, move):
    X, y, others = table([gap, "b", "c"])
    model = HistGradientBoostingClassifier(max_iter=10, categorical_features=["c"]).fit(X, y)
    assert_all_fooled(model, others, move)


@pytest.mark.parametrize("move", ["any", [30]])
@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1),
        LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1),
        HistGradientBoostingClassifier(max_iter=10),
    ],
)
def test_whole_numbers_as_native_categories(model, move):
    X, y, others = table([30, 10, 20], "int64")
    X, others = X.astype({"c": "category"}), X.astype({"c": "category"})[y == 0]
    assert_all_fooled(model.fit(X, y), others, move)


@pytest.mark.parametrize("gap", [None, np.nan])
def test_gaps_among_the_floats_of_polars(gap):
    X, y, _ = table([np.nan, 1.0, 2.0], float)
    X = pl.DataFrame({"c": [gap if np.isnan(each) else each for each in X["c"]], "x": X["x"]})
    model = HistGradientBoostingClassifier(max_iter=10).fit(X, y)
    assert_all_fooled(model, X.filter(y == 0), "blank")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("values", "kind"),
    [([7, 1, 3], pl.Int8), ([7, 1, 3], pl.Int64), ([0.7, 0.1, 0.3], pl.Float32)]
    + [(["a", "b", "c"], kind) for kind in (pl.String, pl.Categorical, pl.Enum(["a", "b", "c"]))],
)
def test_categories_in_polars(values, kind):
    X, y, _ = table(values)
    X = pl.DataFrame({"c": pl.Series(X["c"].tolist(), dtype=kind), "x": X["x"].to_numpy()})
    model = one_hot().fit(X, y)
    for move in ("any", values[:1]):
        assert_all_fooled(model, X.filter(y == 0), move)


def test_a_model_that_the_attack_defeats_is_not_said_to_ignore_it():
    X, y, _ = table(["a", "b", "c"])
    model, X = one_hot().fit(X, y), X.assign(c="b")
    model[-1].coef_[0, -1] = 5
    found = certify(model, X, model.predict(X), attack=Attack({"c": "any"}))
    assert found.empirical > found.clean.empirical
    assert "ignores" not in str(found)


@pytest.mark.slow
def test_a_move_without_effect_is_refused_unless_the_user_fixed_the_column():
    X, y, _ = table(["a", "b", "c"], n=100)
    for attack, cause in {
        Attack({"same": "1sd", "x": 1}): "its values do not vary",
        Attack("1sd", fixed="x"): "would move nothing",
        Attack({"c": ["d"]}): "which no row holds",
    }.items():
        with pytest.raises(ValueError, match=cause):
            CertifiedClassifier("linear", attack=attack).fit(X.assign(same=1.0), y)
    with pytest.warns(UserWarning, match="which is fixed"):
        model = CertifiedClassifier("linear", attack=Attack({"x": 1, "c": "any"}, fixed="x")).fit(
            X, y
        )
    assert "which is fixed" in model.certificate_.warnings[0]


def test_a_column_that_varies_in_one_row_alone_is_always_moved():
    X, y, _ = table(["a", "b", "c"], n=60)
    X, attack = X.assign(rare=1.0 * (X.index == 0)), Attack({"rare": "1sd", "x": 1})
    for seed in range(8):
        model = CertifiedClassifier(one_hot(), attack=attack, random_state=seed).fit(X, y)
        assert model.certificate_.eps[2] >= X["rare"].std(ddof=0)
        assert 0 not in model.counted_rows_
