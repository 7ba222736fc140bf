"""Ranges of regressors, against the library's own predictions on a grid of attacks."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline

from riskbound import Attack, find_attacks, robust_error
from riskbound.preprocessing.step import UnverifiableError
from riskbound.serialization import from_arrays, to_arrays
from riskbound.verification import registry
from riskbound.verification.categories import threat_model_for
from riskbound.verification.families.kernel import combinations
from riskbound.verification.families.kernel.verifier import KernelVerifier
from riskbound.verification.families.target_links import _FUNCTIONS, TargetLink
from riskbound.verification.ranges import PredictionRange

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

rng = np.random.default_rng(0)
X = rng.uniform(1, 4, (120, 2))
Y = np.exp(np.sin(2 * X[:, 0]) / 2 + X[:, 1] / 3 + rng.normal(0, 0.05, 120))
ROWS = rng.uniform(1.4, 3.6, (8, 2))
EPS = 0.25
GRID = np.array(list(product(np.linspace(-EPS, EPS, 21), repeat=2)))


def boosted(**options):
    return ensemble.HistGradientBoostingRegressor(max_iter=6, min_samples_leaf=8, **options)


def network(**options):
    return MLPRegressor(
        hidden_layer_sizes=(6, 4), solver="lbfgs", max_iter=30, random_state=1, **options
    )


def with_target(regressor, func=np.log, inverse=np.exp):
    return TransformedTargetRegressor(regressor, func=func, inverse_func=inverse)


def scaled(regressor):
    return make_pipeline(preprocessing.StandardScaler(), regressor)


def fitted(model, rows=X, y=Y):
    model = clone(model)
    seeds = {name: 1 for name in model.get_params() if name.endswith("random_state")}
    return model.set_params(**seeds).fit(rows, y)


def range_of(model, rows, attack, **options):
    return PredictionRange(model, rows, threat_model_for(model, rows, Y, attack)[0], **options)


def extremes(model, attacked):
    """Give each row's lowest and highest prediction, given a table for each attack."""
    n_rows = len(attacked[0])
    stacked = pd.concat(attacked) if isinstance(attacked[0], pd.DataFrame) else np.vstack(attacked)
    predictions = model.predict(stacked).reshape(-1, n_rows)
    return predictions.min(axis=0), predictions.max(axis=0)


def check(bounds, low, high, spare=None):
    """Check that no reached value is ruled out, and that `spare` more of the width is."""
    assert np.isfinite(bounds.high - bounds.low).all()
    assert (bounds.low <= low).all()
    assert (high <= bounds.high).all()
    assert not bounds.anew().stays_below(np.nextafter(high, -np.inf)).any()
    assert not bounds.anew().stays_above(np.nextafter(low, np.inf)).any()
    assert not bounds.anew().stays_below(high - 0.01 * (high - low) - 1e-9).any()
    assert not bounds.anew().stays_above(low + 0.01 * (high - low) + 1e-9).any()
    if spare is not None:
        room = spare * (high - low) + 1e-4 * np.abs(high)
        assert bounds.anew().stays_below(high + room).mean() > 0.8
        assert bounds.anew().stays_above(low - room).mean() > 0.8


LINEAR = [
    *(
        getattr(linear_model, name)()
        for name in registry.readable_names(of_regressors=True)
        if hasattr(linear_model, name) and not name.endswith(("CV", "TheilSenRegressor"))
    ),
    *(make(cv=2) for make in (linear_model.RidgeCV, linear_model.LarsCV, linear_model.LassoLarsCV)),
    linear_model.OrthogonalMatchingPursuitCV(cv=2),
    linear_model.LassoCV(alphas=2, cv=2),
    linear_model.ElasticNetCV(alphas=2, cv=2),
    linear_model.TheilSenRegressor(max_subpopulation=20),
    linear_model.TweedieRegressor(power=1.5),
    svm.LinearSVR(),
    svm.SVR(kernel="linear"),
    svm.SVR(epsilon=100),
    KernelRidge(),
    DummyRegressor(),
    network(activation="identity"),
    GridSearchCV(scaled(Ridge()), {"ridge__alpha": [1, 2]}, cv=2),
    with_target(scaled(Ridge()), np.log1p, np.expm1),
    scaled(with_target(Ridge(), np.log2, np.exp2)),
    with_target(Ridge(), np.log10, special.exp10),
    with_target(Ridge(), np.sqrt, np.square),
    with_target(with_target(Ridge()), np.arcsinh, np.sinh),
    *(
        TransformedTargetRegressor(Ridge(), transformer=transformer)
        for transformer in (
            None,
            preprocessing.StandardScaler(),
            preprocessing.StandardScaler(with_mean=False),
            preprocessing.RobustScaler(),
            preprocessing.MaxAbsScaler(),
            make_pipeline(
                preprocessing.FunctionTransformer(np.log, np.exp), preprocessing.MinMaxScaler()
            ),
        )
    ),
]
# Each with the share of the true width that its proofs may add. Members are attacked apart.
CURVED = [
    (tree.DecisionTreeRegressor(max_depth=4), 0.02),
    (tree.ExtraTreeRegressor(max_depth=4), 0.02),
    (ensemble.RandomForestRegressor(4, max_depth=3), 0.02),
    (ensemble.ExtraTreesRegressor(4, max_depth=3), 0.02),
    (ensemble.GradientBoostingRegressor(n_estimators=8, loss="huber"), 0.02),
    (ensemble.BaggingRegressor(n_estimators=3, max_features=1), 0.1),
    (boosted(), 0.02),
    (boosted(loss="gamma"), 0.02),
    (with_target(scaled(boosted())), 0.02),
    (make_pipeline(preprocessing.PowerTransformer(), with_target(boosted())), 0.02),
    (scaled(svm.SVR()), 0.1),
    (svm.NuSVR(kernel="poly", degree=2), 0.1),
    (KernelRidge(kernel="rbf"), 0.1),
    (KernelRidge(kernel="polynomial"), 0.1),
    (scaled(network()), 0.05),
    (scaled(network(loss="poisson")), 0.05),
    (ensemble.BaggingRegressor(Ridge(), 3, max_features=1), 0.02),
    (ensemble.AdaBoostRegressor(n_estimators=5), 0.5),
    (ensemble.AdaBoostRegressor(scaled(svm.SVR()), n_estimators=3), 0.5),
    (
        ensemble.VotingRegressor(
            [
                ("a", with_target(boosted())),
                ("b", "drop"),
                ("c", scaled(svm.SVR())),
                ("d", Ridge()),
            ],
            weights=[2, 5, 1, 1],
        ),
        1.0,
    ),
]


def name_of(value):
    return type(value).__name__


def test_every_regressor_of_scikit_learn_is_tried():
    tried = {name_of(model) for model in (*LINEAR, *(model for model, _ in CURVED))}
    names = {key.removeprefix("sklearn.") for key in registry.READERS if "sklearn." in key}
    assert names & set(registry.readable_names(of_regressors=True)) <= tried


@pytest.mark.parametrize("model", LINEAR, ids=name_of)
def test_a_linear_regressors_range_is_that_of_the_corners_and_is_stored(model):
    model = fitted(model)
    low, high = extremes(model, [ROWS + move for move in product((-EPS, EPS), repeat=2)])
    for form in (model, from_arrays(to_arrays(registry.read_model(model)))):
        bounds = range_of(form, ROWS, Attack(EPS))
        assert (bounds.low <= low).all()
        assert (high <= bounds.high).all()
        np.testing.assert_allclose([bounds.low, bounds.high], [low, high], rtol=1e-4)


@pytest.mark.parametrize(("model", "spare"), CURVED, ids=name_of)
def test_ranges_are_sound_and_tight_and_attacks_are_real(model, spare):
    model = fitted(model)
    low, high = extremes(model, [ROWS + move for move in GRID])
    bounds = range_of(model, ROWS, Attack(EPS))
    check(bounds, low, high, spare)

    stored = range_of(from_arrays(to_arrays(registry.read_model(model))), ROWS, Attack(EPS))
    np.testing.assert_allclose([stored.low, stored.high], [bounds.low, bounds.high], rtol=1e-9)

    for end, search, sign in ((high, bounds.raised_past, 1), (low, bounds.lowered_past, -1)):
        levels = (bounds.predictions + end) / 2
        attacked = search(levels)
        assert np.abs(attacked - ROWS).max() <= EPS * (1 + 1e-12)
        is_past = sign * (model.predict(attacked) - levels) > 0
        assert (is_past == (attacked != ROWS).any(axis=1)).all()
        assert (is_past | np.isclose(end, bounds.predictions)).mean() > 0.7


FAMILIES = [Ridge(), boosted(loss="poisson"), svm.SVR(), network()]


@pytest.mark.parametrize("model", FAMILIES, ids=name_of)
def test_every_kind_of_move_is_followed(model):
    model = fitted(model)
    whole = ROWS.round()
    for rows, attack, attacked in (
        (ROWS, Attack(EPS, norm=1), [ROWS + e for e in GRID if abs(e).sum() <= EPS]),
        (ROWS, Attack(EPS, norm=2), [ROWS + e for e in GRID if e @ e <= EPS**2]),
        (ROWS, Attack({0: (0, EPS)}), [ROWS + e * [1, 0] for e in GRID[210::21]]),
        (
            ROWS.clip(2, 3),
            Attack(EPS, feature_range=(2, 3)),
            [(ROWS.clip(2, 3) + move).clip(2, 3) for move in GRID],
        ),
    ):
        check(range_of(model, rows, attack), *extremes(model, attacked), 0.2)
    steps = [whole + move for move in product((-1, 0, 1), repeat=2)]
    spare = None if name_of(model) in ("SVR", "MLPRegressor") else 1e-6
    check(range_of(model, whole, Attack(1.5, whole="*")), *extremes(model, steps), spare)


@pytest.mark.parametrize(
    "model", [Ridge(), CURVED[2][0], svm.SVR(), KernelRidge(kernel="rbf"), network()], ids=name_of
)
def test_sparse_rows(model):
    model = fitted(model, sparse.csr_array(X * (X > 2)))
    rows = ROWS * (ROWS > 2)
    bounds = range_of(model, sparse.csr_array(rows), Attack(EPS))
    check(bounds, *extremes(model, [rows + move for move in GRID]), 0.2)
    attacked = bounds.raised_past(bounds.predictions)
    assert (model.predict(attacked) > bounds.predictions).any()


def table(values):
    kinds = np.array(["a", "b", "c"], dtype=object)[np.arange(len(values)) % 3]
    return pd.DataFrame({"size": values[:, 0], "kind": kinds, "age": values[:, 1]})


def coded(regressor):
    columns = make_column_transformer(
        (preprocessing.OneHotEncoder(), ["kind"]), (SimpleImputer(), ["size", "age"])
    )
    return make_pipeline(columns, regressor)


@pytest.mark.parametrize(
    "model",
    [
        *map(coded, FAMILIES),
        with_target(coded(boosted())),
        ensemble.VotingRegressor([("a", coded(Ridge())), ("b", coded(boosted()))]),
    ],
    ids=range(6),
)
def test_categories_and_blanks_in_columns_of_another_order(model, monkeypatch):
    model = fitted(model, table(X), Y + np.arange(len(Y)) % 3)
    rows = table(ROWS)
    attacked = [
        rows.assign(size=rows["size"] + move, kind=kind, age=age)
        for move, kind, age in product(np.linspace(-EPS, EPS, 7), "abc", (rows["age"], np.nan))
    ]
    low, high = extremes(model, attacked)
    attack = Attack({"size": EPS, "kind": "any", "age": "blank"})
    bounds = range_of(model, rows.iloc[:, ::-1], attack)
    check(bounds, low, high, 0.2)
    levels = (low + high) / 2
    assert (model.predict(bounds.raised_past(levels)[rows.columns]) > levels).all()

    monkeypatch.setattr(combinations, "MOST_COMBINATIONS", 1)
    check(range_of(model, rows, attack), low, high)


def test_a_square_is_bounded_where_its_root_changes_sign():
    model = fitted(with_target(Ridge(), np.sqrt, np.square), X, (X[:, 0] - 1) ** 2)
    rows = np.column_stack([np.linspace(0, 2, 9), np.full(9, 2)])
    check(range_of(model, rows, Attack(EPS)), *extremes(model, [rows + move for move in GRID]))
    model = fitted(with_target(boosted(), np.sqrt, np.square))
    model.regressor_._baseline_prediction[:] = 0
    check(range_of(model, ROWS, Attack(EPS)), *extremes(model, [ROWS + move for move in GRID]))


@pytest.mark.parametrize("function", _FUNCTIONS)
def test_a_link_allows_for_float32_and_its_inverse_leaves_room_for_that(function):
    link = TargetLink(function, 0.7, 3.0)
    outputs = np.linspace(-4, 7, 501)
    low, high = link.enclosed(outputs, outputs)
    single = link.forward(outputs.astype(np.float32))
    assert ((low <= single) & (single <= high)).all()
    values = link.forward(outputs)
    above, below = link.backward(values, 1), link.backward(values, -1)
    assert (link.enclosed(above, above)[0] >= values).all()
    assert (link.enclosed(below, below)[1] <= values).all()


@pytest.mark.parametrize("model", [Ridge(), network(), with_target(Ridge())], ids=name_of)
def test_models_in_float32(model):
    model = fitted(model, X.astype(np.float32), Y.astype(np.float32))
    rows = (np.round(ROWS * 64) / 64).astype(np.float32)
    attacked = [(rows + move).astype(np.float32) for move in product((-EPS, 0, EPS), repeat=2)]
    low, high = extremes(model, attacked)
    check(range_of(model, rows, Attack(EPS)), low.astype(float), high.astype(float))


def test_the_quick_bound_of_an_rbf_sum_lets_large_weights_cancel():
    model = fitted(svm.SVR(C=100, gamma=0.5))
    low, high = extremes(model, [ROWS + move / 5 for move in GRID])
    bounds = range_of(model, ROWS, Attack(EPS / 5))
    check(bounds, low, high)
    assert (bounds.high - bounds.low).mean() < 1.5 * (high - low).mean()


def test_the_quick_bound_of_one_rbf_term_holds_at_every_distance_and_radius():
    model = KernelRidge(kernel="rbf", gamma=1).fit([[0.0]], [2.0])
    rows = np.linspace(0, 3, 31)[:, None]
    for eps in (0.01, 0.3, 1, 40):
        bounds = range_of(model, rows, Attack(eps))
        assert (bounds.low <= model.predict(rows + eps)).all()
        assert (bounds.high >= model.predict((rows - eps).clip(0))).all()


@pytest.mark.parametrize("model", [svm.SVR(C=10), KernelRidge(kernel="poly")], ids=name_of)
def test_a_kernels_proofs_are_sound_without_the_attack_that_comes_first(model, monkeypatch):
    monkeypatch.setattr(KernelVerifier, "_attack", lambda _, raw, Z, __: (np.ones(len(Z)), 0 * raw))
    model = fitted(model)
    check(range_of(model, ROWS, Attack(EPS)), *extremes(model, [ROWS + move for move in GRID]), 0.1)


def test_kernel_ridge_far_from_the_origin_allows_for_its_rounding():
    model = fitted(KernelRidge(kernel="rbf"), X + 1e5)
    moves = 1e-9 * np.random.default_rng(0).uniform(-0.9, 0.9, (50, 2))
    rows = ROWS + 1e5
    check(range_of(model, rows, Attack(1e-9)), *extremes(model, [rows + move for move in moves]))


@pytest.mark.parametrize("model", FAMILIES[1:], ids=name_of)
def test_a_result_depends_neither_on_other_rows_nor_on_earlier_calls(model, monkeypatch):
    model = fitted(model)
    bounds = range_of(model, ROWS, Attack(EPS))
    levels = 0.1 * bounds.predictions + 0.9 * bounds.high
    first = bounds.anew().stays_below(levels)
    bounds.stays_below((levels + bounds.high) / 2)
    assert (bounds.anew().stays_below(levels) == first).all()
    assert (bounds.anew(is_thorough=False).stays_below(levels) <= first).all()
    monkeypatch.setattr("riskbound.verification.chunks._CELLS_AT_ONCE", 6)
    assert (range_of(model, ROWS[::-1], Attack(EPS)).stays_below(levels[::-1]) == first[::-1]).all()


def test_any_regressor_will_do_without_an_attack():
    model = fitted(KNeighborsRegressor())
    bounds = range_of(model, ROWS, Attack(0))
    assert (bounds.low == model.predict(ROWS)).all()
    assert bounds.stays_below(bounds.predictions).all()
    assert (bounds.raised_past(bounds.predictions) == ROWS).all()


@pytest.mark.parametrize("error", [1e-7, 1.0])
def test_a_misread_regressor_is_refused(monkeypatch, error):
    def careless(core, read):
        plain = registry.scikit_learn.linear_regressor(core, read)
        return replace(
            plain, scorer=replace(plain.scorer, intercept=plain.scorer.intercept + error)
        )

    monkeypatch.setitem(registry.READERS, "sklearn.Ridge", careless)
    with pytest.raises(UnverifiableError, match="do not follow"):
        range_of(fitted(Ridge()), ROWS, Attack(EPS))


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (KNeighborsRegressor(), Y, "These work(?!.*Classifier).*SVR"),
        (svm.SVR(kernel="sigmoid"), Y, "linear, RBF or polynomial"),
        (KernelRidge(kernel="poly", degree=1.5), Y, "whole number"),
        (network(activation="tanh"), Y, "MLPRegressor.*relu"),
        (with_target(Ridge(), np.log10, lambda z: 10**z), Y, "scipy.special.exp10"),
        (
            TransformedTargetRegressor(transformer=preprocessing.PowerTransformer()),
            Y,
            "PowerTransformer",
        ),
        *(
            (model, X, "several targets")
            for model in (Ridge(), KernelRidge(), network(), DummyRegressor(), CURVED[0][0])
        ),
    ],
)
def test_what_cannot_be_bounded_is_refused(model, y, message):
    with pytest.raises(UnverifiableError, match=message):
        registry.read_model(fitted(model, X, y))


def test_a_regressor_is_refused_where_classes_are_needed():
    model = fitted(Ridge())
    for function in (robust_error, find_attacks):
        with pytest.raises(TypeError, match="certify_interval"):
            function(model, X, Y, attack=Attack(EPS))
    with pytest.raises(ValueError, match="no class"):
        range_of(model, X, Attack(EPS, classes=[1]))
    with pytest.raises(UnverifiableError, match="once fitted"):
        registry.read_model(Ridge())
