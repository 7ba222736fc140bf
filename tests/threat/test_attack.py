"""One-sided moves, categories, blanks and attacking classes, against enumeration."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from riskbound import (
    Attack,
    CertifiedClassifier,
    RobustBoostingClassifier,
    RobustLinearSVC,
    bias_variance,
    certify,
    certify_curve,
    robust_error,
)
from riskbound.models.attacked_problem import shift_for_fewest_errors

from helpers.applicants import HOMES, JOBS, NUMBERS, TEXTS, applicants, by_enumeration

pytestmark = [
    pytest.mark.usefixtures("one_fold"),
    pytest.mark.filterwarnings("ignore:.*(duplicates|unknown categories|unknown to)"),
]


def coded(model, encoder=None, *further, sparse_threshold=0.0):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    encoder = encoder or OneHotEncoder(handle_unknown="ignore")
    parts = (numbers, NUMBERS), (encoder, TEXTS)
    return make_pipeline(
        make_column_transformer(*parts, sparse_threshold=sparse_threshold), *further, model
    )


def random_attack(rng, takes_unseen):
    """The moves, and for each column the changes or values that they allow."""
    moves, allowed = {}, {}
    for name in NUMBERS:
        low, high = -int(rng.integers(3)) * int(rng.integers(2)), int(rng.integers(3))
        blank = rng.random() < 0.3
        moves[name] = [(low, high), "blank"] if blank else (low, high)
        allowed[name] = [*np.arange(low, high + 0.1, 0.5), *([np.nan] if blank else [])]
    for name, known in (("job", JOBS), ("home", HOMES)):
        if (draw := rng.random()) < 0.3:
            blank = [np.nan] if takes_unseen or name == "job" else []
            moves[name], allowed[name] = "any", known + blank + ["unheard of"] * takes_unseen
        elif draw < 0.8:
            listed = rng.choice(known, rng.integers(1, 3), replace=False).tolist()
            moves[name] = allowed[name] = listed + [np.nan] * (name == "job" and draw < 0.45)
    return moves, allowed


def assert_allowed(X, examples, allowed):
    for name in X:
        old, new = X[name].astype(object).to_numpy(), examples[name].astype(object).to_numpy()
        values = allowed.get(name, [])
        for before, after in zip(old, new, strict=True):
            if pd.isna(after):
                assert pd.isna(before) or pd.isna(values).any()
            elif name in NUMBERS:
                assert np.nanmin(values) - 1e-9 <= after - before <= np.nanmax(values) + 1e-9
            else:
                assert after == before or after in values or "unheard of" in values


def ordinal():
    return OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    )


SMALL = {"n_estimators": 15, "max_depth": 3, "random_state": 0, "n_jobs": 1}
# Each with the type of its text columns, and whether it takes a category that it never saw.
EXACT = {
    "one-hot": (coded(LogisticRegression()), object, True),
    "strict one-hot": (coded(LinearSVC(), OneHotEncoder(drop="first")), object, False),
    "sparse one-hot": (coded(LogisticRegression(), sparse_threshold=1.0), object, True),
    "infrequent": (
        coded(
            LogisticRegression(),
            OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=3),
        ),
        "category",
        True,
    ),
    "ordinal": (coded(LogisticRegression(), ordinal(), StandardScaler()), object, True),
    "projected": (coded(LogisticRegression(), None, PCA(6)), object, True),
    "forest": (coded(RandomForestClassifier(**SMALL)), object, True),
    "ordinal tree": (coded(DecisionTreeClassifier(max_depth=7), ordinal()), object, True),
    "histograms": (HistGradientBoostingClassifier(max_iter=15), "category", True),
    "xgboost": (XGBClassifier(enable_categorical=True, **SMALL), "category", False),
    "sparse xgboost": (coded(XGBClassifier(**SMALL), sparse_threshold=1.0), object, True),
    "lightgbm": (LGBMClassifier(verbose=-1, min_data_per_group=5, **SMALL), "category", True),
    "our trees": (RobustBoostingClassifier(**SMALL), object, True),
}
# These differ from "one-hot" only in their steps, which the number of classes does not touch.
OTHER_CODINGS = "sparse one-hot", "infrequent", "ordinal", "projected"
BRACKETED = {
    "kernel": coded(SVC(gamma=0.05, C=3)),
    "pairs": coded(SVC(kernel="linear")),
    "vote": coded(BaggingClassifier(LinearSVC(), n_estimators=5, random_state=0)),
    "projected trees": coded(RandomForestClassifier(**SMALL), None, PCA(6)),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "n_classes"),
    [*product(EXACT, [2]), *((name, 3) for name in EXACT if name not in OTHER_CODINGS)],
)
def test_linear_models_and_trees_are_exact(name, n_classes):
    model, kind, takes_unseen = EXACT[name]
    model = clone(model).fit(*applicants(400, 0, n_classes, kind))
    X, y = applicants(60, 1, n_classes, kind)
    rng, added = np.random.default_rng([n_classes, len(name)]), 0
    for _ in range(4 if n_classes == 2 else 2):
        moves, allowed = random_attack(rng, takes_unseen)
        if name == "xgboost" and moves.get("home") == "any":
            allowed["home"].append(np.nan)
        classes = [None, [0], [1, n_classes - 1]][rng.integers(3)]
        found = robust_error(model, X, y, attack=Attack(moves, classes=classes))
        attacks = np.isin(y, classes or y)
        truth = np.where(attacks, by_enumeration(model, X, y, allowed), model.predict(X) != y)
        # XGBoost also reads a sparse cell as a gap where it is scaled to 0, which is off the grid.
        truth |= found.fooled & (name == "sparse xgboost")
        assert np.array_equal(found.fooled, truth), moves
        assert not np.any(found.proven & truth), moves
        assert found.upper - found.lower <= 0.05 * (name == "sparse xgboost")
        assert np.array_equal(model.predict(found.examples) != y, truth)
        assert_allowed(X, found.examples, allowed)
        assert found.examples[~attacks].astype(object).equals(X[~attacks].astype(object))
        added += found.upper - found.clean_error
    assert added > 0


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", BRACKETED)
def test_kernels_and_votes_get_a_sound_bracket(name, n_classes):
    model = BRACKETED[name].fit(*applicants(150, 0, n_classes))
    X, y = applicants(30, 1, n_classes)
    rng, n_proven, n_found, n_true = np.random.default_rng(n_classes), 0, 0, 0
    for _ in range(3):
        moves, allowed = random_attack(rng, True)
        found, truth = (
            robust_error(model, X, y, attack=Attack(moves)),
            by_enumeration(model, X, y, allowed),
        )
        assert not np.any(found.proven & truth), moves
        assert np.array_equal(model.predict(found.examples) != y, found.fooled)
        assert_allowed(X, found.examples, allowed)
        n_proven += found.proven.sum()
        n_found, n_true = n_found + found.fooled.sum(), n_true + truth.sum()
    assert n_found > 0.6 * n_true
    assert n_proven > 0.7 * (90 - n_true) or name == "projected trees"


@pytest.mark.slow
@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("name", ["one-hot", "histograms", "sparse xgboost"])
def test_numbers_share_a_budget_and_blanks_cost_none_of_it(name, norm):
    model, kind, _ = EXACT[name]
    model = clone(model).fit(*applicants(400, 0, 2, kind))
    X, y = applicants(100, 1, 2, kind)
    moves = {"income": [(-1, 4), "blank"], "debt": (-3, 0), "job": ["pilot"]}
    allowed = {
        "income": [*np.linspace(-1, 4, 21), np.nan],
        "debt": [*np.linspace(-3, 0, 25)],
        "job": ["pilot"],
    }
    found = robust_error(model, X, y, attack=Attack(moves, norm=norm))
    truth = by_enumeration(model, X, y, allowed, norm)
    assert not np.any(found.proven & truth)
    assert found.upper <= found.lower + 0.03
    assert found.upper < robust_error(model, X, y, attack=Attack(moves)).lower
    shifts = np.nan_to_num((found.examples[NUMBERS] - X[NUMBERS]) / [4, 3])
    assert np.linalg.norm(shifts, norm, axis=1).max() <= 1 + 1e-9


@pytest.mark.slow
def test_many_columns_are_not_enumerated():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(4, size=(1500, 30)), rng.normal(0, 0.1, (30, 4))
    X = pd.DataFrame(codes).add_prefix("c").astype("category").assign(x=rng.normal(0, 3, 1500))
    y = X["x"] + effects[np.arange(30), codes].sum(axis=1) > 0
    attack = Attack(dict.fromkeys(X.columns[:30], "any"))
    steps = make_column_transformer((OneHotEncoder(), X.columns[:30]), remainder="passthrough")
    linear = make_pipeline(steps, LogisticRegression()).fit(X, y)
    w, b = linear[-1].coef_[0], linear[-1].intercept_[0]
    by_column, rest = w[:-1].reshape(30, 4), w[-1] * X["x"] + b
    truth = np.where(y, rest + by_column.min(1).sum() <= 0, rest + by_column.max(1).sum() > 0)
    assert np.array_equal(robust_error(linear, X, y, attack=attack).proven, ~truth)
    trees = HistGradientBoostingClassifier(max_iter=25, max_depth=3).fit(X, y)
    found = robust_error(trees, X[:60], y[:60], attack=attack)
    assert found.exact
    assert found.clean_error < found.upper < 0.8


def test_other_kinds_of_rows_give_the_same_answers():
    X, y = applicants(300)
    attack = {"income": [(0, 2), "blank"], "job": ["pilot"], "home": "any"}
    by_position = {list(X).index(name): move for name, move in attack.items()}
    model = coded(LogisticRegression()).fit(X, y)
    expected = robust_error(model, X, y, attack=Attack(attack)).fooled
    for rows, moves in (
        (X[["home", "debt", "job", "income"]], attack),
        (X.convert_dtypes().astype(dict.fromkeys(TEXTS, "str")), attack),
        (X.astype({"debt": int, "job": "category"}), attack),
        (X.to_numpy(), attack),
        (X.to_numpy(), by_position),
    ):
        found = robust_error(model, rows, y, attack=Attack(moves))
        assert np.array_equal(found.fooled, expected)
        assert found.exact
    frame = pl.from_pandas(X).with_columns(pl.col("home").cast(pl.Enum(HOMES)))
    found = robust_error(model.fit(frame, y), frame, y, attack=Attack(attack))
    assert np.array_equal(model.predict(found.examples) != y, expected)
    assert np.array_equal(found.proven, ~expected)


def test_numbers_that_a_model_reads_as_categories():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(4, size=400), rng.normal(size=400)])
    y = X[:, 1] + np.array([0.5, -0.5, 1, 0])[X[:, 0].astype(int)] > 0
    steps = make_column_transformer((OneHotEncoder(), [0]), remainder="passthrough")
    native = LGBMClassifier(verbose=-1, **SMALL).fit(X, y, categorical_feature=[0])
    for model, others in (
        (make_pipeline(steps, LogisticRegression()).fit(X, y), []),
        (HistGradientBoostingClassifier(categorical_features=[0]).fit(X, y), [9, np.nan]),
        (native, [9, np.nan]),
    ):
        for move, values in (("any", [0, 1, 2, 3, *others]), ([1, 3], [1, 3])):
            rows = [X, *(np.column_stack([np.full(400, each), X[:, 1]]) for each in values)]
            truth = np.any([model.predict(each) != y for each in rows], axis=0)
            found = robust_error(model, X, y, attack=Attack({0: move}))
            assert found.exact
            assert np.array_equal(found.fooled, truth)


@pytest.mark.parametrize("model", [LinearSVC(), RandomForestClassifier(**SMALL), SVC(gamma=0.01)])
def test_one_sided_moves_of_sparse_rows_within_a_range(model):
    rng = np.random.default_rng(0)
    X = rng.integers(8, size=(200, 3)) * (rng.random((200, 3)) < 0.7) * 1.0
    y = X @ [1, -1, 0.5] > 1
    model.fit(sparse.csr_matrix(X), y)
    attack = Attack({0: (-1, 2), 1: (-2, 0)}, feature_range=(0, 7))
    found = robust_error(model, sparse.csr_matrix(X), y, attack=attack)
    grid = product(np.linspace(-1, 2, 13), np.linspace(-2, 0, 9), [0])
    truth = np.any([model.predict(np.clip(X + each, 0, 7)) != y for each in grid], axis=0)
    assert np.array_equal(found.fooled, truth)
    assert not np.any(found.proven & truth)
    assert found.upper <= truth.mean() + 0.02


@pytest.mark.slow
def test_curves_and_the_decomposition_take_the_attack():
    (X, y), (X_test, y_test) = applicants(300), applicants(200, 1)

    def attack(size):
        return Attack({"income": (0, 2 * size), "job": ["clerk"]}, classes=[0])

    for model in (coded(LogisticRegression()), RobustBoostingClassifier(**SMALL)):
        curve = certify_curve(model.fit(X, y), X_test, y_test, attack=attack(1))
        for size in (0.25, 1, 2):
            found = robust_error(model, X_test, y_test, attack=attack(size))
            assert curve.at(size).empirical == pytest.approx(found.upper)
        assert curve.at(0).empirical == pytest.approx(found.clean_error)
        assert "raise income by up to 4 and change job to clerk" in curve.at(2).statement
    model = coded(LogisticRegression())
    parts = bias_variance(model, X, y, X_test, y_test, n_rounds=2, train_size=300, attack=attack(1))
    expected = robust_error(model.fit(X, y), X_test, y_test, attack=attack(1))
    assert parts.error == pytest.approx(expected.upper)


@pytest.mark.parametrize(
    ("attack", "words"),
    [
        (
            Attack({"income": (0, 20), "job": "any"}, classes=[0]),
            "attackers of class 0 raise income by up to 20 and change job to any value (no other "
            "column changes)",
        ),
        (
            Attack({"*": (-1.5, 0), "job": ["cook", None], "home": "own"}, norm=2),
            "attackers change job to cook, leave job blank, change home to own and lower income "
            "and debt by up to 1.5 (the numbers share one budget in the L2 norm)",
        ),
        (
            Attack({"income": (-1, 2), "debt": "10%"}, feature_range=(0, 30), classes=[1, 0]),
            "attackers of class 0 or 1 move income down by up to 1 or up by up to 2 and move debt "
            "by up to 10% of its range (within the declared range; no other column changes)",
        ),
        (
            Attack(1, classes=1),
            "every movable feature is moved by up to 1, in rows of class 1 only (2 of the 4 "
            "features cannot be moved: job, home)",
        ),
    ],
)
def test_the_statement_names_the_whole_attack(attack, words):
    model = coded(LogisticRegression()).fit(*applicants(200))
    assert certify(model, *applicants(200, 1), attack=attack).statement.endswith(f"if {words}.")


def test_many_columns_are_counted(cancer):
    X, y = cancer
    model = LinearSVC().fit(X[:200], y[:200])
    alike = certify(model, X[200:], y[200:], attack=Attack(dict.fromkeys(range(9), (0, 0.1))))
    assert alike.attack == "attackers raise 9 columns by up to 0.1 (no other column changes)"
    unlike = certify(model, X[200:], y[200:], attack=Attack({j: j / 99 for j in range(9)}))
    assert "change 8 of the 30 columns" in unlike.attack
    assert [each["highest"] for each in unlike.moves] == [j / 99 for j in range(1, 9)]


@pytest.mark.parametrize(
    ("moves", "further", "cause"),
    [
        ({"salary": 1}, {}, "'salary', which is no name"),
        ({"income": (5, 20)}, {}, "'income', from 5 to 20, leaves out zero"),
        ({"income": ("-2sd", "-1sd")}, {}, "'income'.*leaves out zero"),
        ({"income": (3, -3)}, {}, "'income'.*leaves out zero"),
        ({"income": -1}, {}, "'income' cannot be negative"),
        ({"income": np.nan}, {}, "'income' must be finite"),
        ({"income": (0, np.inf)}, {}, "'income' must be finite"),
        ({"income": None}, {}, "move of 'income'"),
        ({"job": 1}, {}, "'job' holds text"),
        ({"job": (0, 1)}, {}, "'job' holds text"),
        ({"income": "any"}, {}, "'income', but the model does not read it as categories"),
        ({"income": [0, 20]}, {}, "'income'.*as a tuple"),
        ({"income": "0.1std"}, {}, "'income'"),
        ({"income": "0.1sd"}, {}, "measured on the very rows"),
        ({"income": 1, 0: 2}, {}, "'income' occurs twice"),
        ({"*": "any"}, {}, "stands for numeric columns"),
        ({"home": ["castle"]}, {}, "'castle' into column 'home', and the model refuses"),
        ({"home": "blank"}, {}, "a blank into column 'home'"),
        ({"income": 1}, {"classes": ["0"]}, "class '0' is not among the classes"),
        ({"income": 1}, {"classes": []}, "nobody would attack"),
        ({"income": 1}, {"norm": 3}, "norm must be"),
    ],
)
def test_an_attack_that_makes_no_sense_is_refused_by_name(moves, further, cause):
    X, y = applicants(100)
    model = coded(LogisticRegression(), OneHotEncoder()).fit(X, y)
    with pytest.raises(ValueError, match=cause):
        robust_error(model, X, y, attack=Attack(moves, **further))


def test_no_part_of_an_attack_is_dropped():
    X, y = applicants(100)
    model, attack = coded(LogisticRegression()).fit(X, y), Attack({"job": "any"})
    for other in ({"eps": 1}, {"attack_norm": 2}, {"feature_range": (0, 1)}):
        with pytest.raises(ValueError, match=f"either {next(iter(other))} or attack"):
            certify(model, X, y, attack=attack, **other)
    with pytest.raises(ValueError, match="TargetEncoder"):
        robust_error(coded(LogisticRegression(), TargetEncoder()).fit(X, y), X, y, attack=attack)
    twice = make_column_transformer((OneHotEncoder(), ["debt"]), ("passthrough", ["debt"]))
    with pytest.raises(ValueError, match="does not read it as categories"):
        robust_error(
            make_pipeline(twice, LinearSVC()).fit(X, y), X, y, attack=Attack({"debt": "any"})
        )
    with pytest.raises(ValueError, match="neither categories nor gaps"):
        RobustLinearSVC(attack=Attack({"debt": "blank"})).fit(X[["debt"]], y)
    with pytest.raises(ValueError, match="become 'Pilot', which no row holds"):
        certify(model, *applicants(100, 1), attack=Attack({"job": ["Pilot"]}))


@pytest.mark.parametrize("classes", [None, [0], [1]])
@pytest.mark.parametrize("as_rows", [np.asarray, sparse.csr_array])
def test_the_linear_model_reaches_the_optimum_under_the_attack_as_given(classes, as_rows, cancer):
    import cvxpy as cp

    X, y = cancer[0][:150, :5], cancer[1][:150]
    low, high = np.array([0, -0.5, -0.1, 0, -0.3]), np.array([0.4, 0, 0.3, 0, 0.3])
    attack = Attack(dict(enumerate(zip(low, high, strict=True))), classes=classes)
    model = RobustLinearSVC(attack=attack).fit(as_rows(X), y)
    w, b, hinges = cp.Variable(5), cp.Variable(), 0
    for label, sign in ((0, -1), (1, 1)):
        worst = cp.sum(cp.minimum(cp.multiply(sign * low, w), cp.multiply(sign * high, w)))
        margins = sign * (X[y == label] @ w + b) + worst * (label in (classes or [0, 1]))
        hinges += cp.sum(cp.pos(1 - margins))
    problem = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + hinges))
    best = problem.solve(solver="CLARABEL")
    w.value, b.value = model.coef_[0], model.intercept_[0]
    assert problem.objective.value == pytest.approx(best, rel=1e-5)
    assert model.objective_ == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_trees_training_loss_covers_the_attack_as_given(n_classes):
    X, y = applicants(300, 0, n_classes)
    moves = {"income": [(0, 2), "blank"], "debt": (-1, 0), "job": ["pilot"]}
    attack = Attack(moves, classes=[0])
    stump = {"n_estimators": 1, "max_depth": 4, "max_features": 1.0, "learning_rate": 1.0}
    model = RobustBoostingClassifier(attack=attack, **stump).fit(X, y)
    least = model.predict_proba(X)[np.arange(300), y]
    for income, debt, job in product([0, 0.5, 1, 1.5, 2, np.nan], [-1, -0.5, 0], [None, "pilot"]):
        rows = X.assign(income=X["income"] + income, debt=X["debt"] + debt, job=job or X["job"])
        least = np.where(y == 0, np.minimum(least, model.predict_proba(rows)[:, 0]), least)
    if n_classes == 2:
        assert model.train_loss_[0] == pytest.approx(-np.log(least).mean())
    assert model.train_loss_[0] >= -np.log(least).mean() - 1e-9


@pytest.mark.slow
@pytest.mark.parametrize(
    "moves", [{"income": (0, 8)}, {"job": ["pilot", "clerk"], "home": "any"}, {"income": "blank"}]
)
@pytest.mark.parametrize("name", ["linear", "trees"])
def test_named_models_gain_by_training_against_the_attack(name, moves):
    (X, y), test = applicants(700), applicants(2000, 1)
    attack = Attack(moves, classes=[0])
    defended, plain = (
        CertifiedClassifier(name, attack=each, random_state=0).fit(X, y) for each in (attack, None)
    )
    errors = [robust_error(each, *test, attack=attack).upper for each in (defended, plain)]
    assert errors[0] < 0.9 * errors[1]
    assert certify(defended, *test).empirical == errors[0]
    shuffled = test[0][["home", "debt", "job", "income"]]
    assert certify(defended, shuffled, test[1]).empirical == errors[0]


def test_the_intercept_counts_each_row_once_by_its_worst_copy():
    rng = np.random.default_rng(0)
    for _ in range(20):
        origin = np.append(np.arange(30), rng.integers(30, size=25))
        margins, signs = rng.integers(-8, 9, len(origin)) / 4, rng.choice([-1.0, 1.0], 30)
        weights = rng.integers(3, size=30)
        shifts = [shift_for_fewest_errors(margins, origin, signs, weights), *np.arange(-3, 3, 0.1)]
        wrong = (np.unique(origin[margins + signs[origin] * each <= 0]) for each in shifts)
        own, *others = (weights[each].sum() for each in wrong)
        assert own == min(others)


@pytest.mark.slow
def test_theorems_for_balls_enclose_the_attack_or_refuse():
    X, y = applicants(150)
    model = coded(RobustLinearSVC())
    one_sided, ball = (
        CertifiedClassifier(model, method="vc", attack=each, random_state=0).fit(X, y).certificate_
        for each in (Attack({"debt": (-2, 0)}, classes=[0]), Attack({"debt": 2}))
    )
    assert one_sided.empirical == ball.empirical > ball.clean.empirical
    attack = Attack({"job": "any"})
    found = CertifiedClassifier(model, method="all", attack=attack, random_state=0).fit(X, y)
    for method in ("rademacher", "local-rademacher", "vc", "margin", "pac-bayes"):
        assert "none encloses a change of category" in found.skipped_[method]
    for method, fitted in found.estimators_.items():
        bound = found.to_frame().loc[method, "bound"]
        assert robust_error(fitted, *applicants(2000, 1), attack=attack).upper < bound


def test_out_of_bag_members_know_the_attackers_class():
    from riskbound import LobagClassifier

    X, y = applicants(200)
    X, y = X[NUMBERS].fillna(0), np.array(["low", "high"])[y]
    vote = LobagClassifier(SVC(kernel="linear"), param_grid={"C": [1]}, n_estimators=5)
    attack = Attack({"income": (0, 50)}, classes=["low"])
    found = CertifiedClassifier(vote, method="out-of-bag", attack=attack, random_state=0).fit(X, y)
    assert found.certificate_.empirical >= 0.5
