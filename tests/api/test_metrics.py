"""Scorecards, against reference values, scikit-learn's metrics and a brute-force attacker."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.stats import beta, binom, entropy
from sklearn import metrics as reference
from sklearn.ensemble import BaggingClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from riskbound import Attack, certify, certify_metrics
from riskbound.bounds.binomial import hoeffding_bentkus_limit

ALL = [
    "error",
    "recall",
    "precision",
    "fpr",
    "specificity",
    "npv",
    "f1",
    "balanced_error",
    "cost",
    "auc",
]
COSTS = {0: 1, 1: 5}
SIGN = LogisticRegression().fit([[-1], [1]], [0, 1])


def confused(tp, fn, fp, tn):
    counts = [tp, fn, fp, tn]
    X = np.repeat([1.0, -1, 1, -1], counts) * (1 + np.arange(sum(counts)) / 1e4)
    return X[:, None], np.repeat([1, 1, 0, 0], counts)


def kl_limit(mean, n, delta):
    return brentq(lambda p: n * entropy([mean, 1 - mean], [p, 1 - p]) + np.log(delta), mean, 0.999)


@pytest.mark.parametrize(
    ("metric", "side", "bound"),
    [
        ("recall", "lower", 0.83628),
        ("fpr", "upper", 0.07183),
        ("specificity", "lower", 1 - 0.07183),
        ("precision", "lower", 0.74687),
        ("npv", "lower", 0.95690),
        ("f1", "lower", 0.80706),
        ("balanced_error", "upper", 0.12619),
        ("error", "upper", beta.isf(0.05, 31, 470)),
    ],
)
def test_reference_values(metric, side, bound):
    found = certify_metrics(SIGN, *confused(90, 10, 20, 380), metrics=metric)[metric]
    assert (found.metric, found.side, found.bound) == (metric, side, pytest.approx(bound, abs=1e-5))
    assert not found.vacuous


def test_cost_has_gaffkes_limit():
    found = certify_metrics(SIGN, *confused(90, 10, 20, 380), metrics="cost", costs=COSTS)["cost"]
    assert found.empirical == pytest.approx(0.14)
    assert found.bound == pytest.approx(0.209519, abs=1e-6)
    assert found.baseline == pytest.approx(0.8)
    assert "mean cost of at most 0.21 on new rows (a mistake costs 1 on 0, 5" in found.statement


@pytest.mark.parametrize(("n", "value"), list(product([5, 40, 300], [0.2, 0.5, 1.0])))
def test_the_cost_limit_fails_no_more_than_it_may(n, value):
    limits = np.array(
        [hoeffding_bentkus_limit(k * value, n - k * value, 0.1) for k in range(n + 1)]
    )
    for p in np.linspace(0.01, 0.99, 50):
        assert binom.pmf(np.arange(n + 1), n, p)[limits < p * value].sum() <= 0.1


def test_auc_counts_the_rarer_side():
    rng = np.random.default_rng(0)
    y = np.repeat([1, 0], [100, 400])
    X = (rng.normal(size=500) + 2 * y).round(2)[:, None]
    found = certify_metrics(SIGN, X, y, metrics="auc")["auc"]
    assert found.empirical == pytest.approx(auc := reference.roc_auc_score(y, X))
    assert (found.n, found.bound) == (100, pytest.approx(1 - kl_limit(1 - auc, 100, 0.05)))


def test_delta_is_shared_among_metrics_sides_and_slices():
    X, y = confused(90, 10, 20, 380)
    asked = {"metrics": ["recall", "fpr", "specificity"], "two_sided": True}
    low, high = certify_metrics(SIGN, X, y, **asked).interval("recall")
    assert (low, high) == pytest.approx((beta.ppf(0.0125, 90, 11), beta.isf(0.0125, 91, 10)))

    by = pd.Series(np.where(np.arange(500) % 100 < 92, "north", None), name="region")
    card = certify_metrics(SIGN, X, y, metrics=["recall"], by=by)
    assert card["recall"].bound == pytest.approx(beta.ppf(0.025, 90, 11))
    assert card["recall", "north"].bound == pytest.approx(beta.ppf(0.0125, 90, 3))
    assert "new rows whose region is north" in card["recall", "north"].statement
    assert (card.worst("recall").slice, card.worst("recall").bound) == ("(blank)", 0)
    assert card.to_frame()["slice"].tolist() == [None, "(blank)", "north"]
    assert ("recall", "north") in card
    assert str(pickle.loads(pickle.dumps(card))) == str(card)


def test_vacuous_is_judged_by_each_metrics_own_baseline():
    useful = certify_metrics(SIGN, *confused(190, 60, 1200, 3550), metrics=ALL[:8])
    assert [each.metric for each in useful if each.vacuous] == ["error"]
    guess = certify_metrics(SIGN, *confused(190, 60, 3610, 1140), metrics=ALL[:8])
    assert all(each.vacuous for each in guess)


def test_a_side_without_rows_proves_nothing():
    card = certify_metrics(SIGN, *confused(0, 0, 0, 50), metrics=ALL, costs=COSTS, two_sided=True)
    for name in ("recall", "precision", "f1", "auc"):
        assert (card[name].n, card.interval(name)) == (0, (0, 1))


def reachable(model, X, eps):
    """The rows after each of a grid of moves."""
    steps = np.linspace(-eps, eps, 15)
    return np.array([X + shift for shift in product(steps, repeat=X.shape[1])])


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        RandomForestClassifier(5, max_depth=3, random_state=0),
        GradientBoostingClassifier(n_estimators=8, max_depth=2, random_state=0),
        SVC(gamma=0.3),
        BaggingClassifier(SVC(kernel="linear"), 3, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_attacked_metrics_bracket_a_brute_force_attacker(model, n_classes, wine):
    X, y = wine[0][:, [0, 9]], np.minimum(wine[1], n_classes - 1)
    (X, y), model = (X[1::2], y[1::2]), model.fit(X[::2], y[::2])
    answers = model.predict(reachable(model, X, 0.3).reshape(-1, 2)).reshape(-1, len(y))
    flagged = np.where(y == 1, (answers == 1).all(axis=0), (answers == 1).any(axis=0))
    asked = {"metrics": ALL[:4], "positive": 1, "attack": Attack(0.3), "two_sided": True}
    frame = certify_metrics(model, X, y, **asked).to_frame().set_index(["metric", "side"])
    searched = {
        "recall": reference.recall_score(y == 1, flagged),
        "precision": reference.precision_score(y == 1, flagged),
        "fpr": flagged[y != 1].mean(),
        "error": (answers != y).any(axis=0).mean(),
    }
    is_exact = not isinstance(model, SVC | BaggingClassifier)
    for name, value in searched.items():
        low, high = frame["empirical"][name][["lower", "upper"]]
        safe, worse = (high, 1) if name in ("fpr", "error") else (low, -1)
        assert -1e-12 <= worse * (safe - value) <= (0.03 if is_exact else 0.3)
        assert low <= high
    assert frame["clean_empirical"]["recall", "lower"] == pytest.approx(
        reference.recall_score(y == 1, model.predict(X) == 1)
    )
    error = certify(model, X, y, eps=0.3).empirical
    assert frame["empirical"]["error", "upper"] == pytest.approx(error)


@pytest.mark.parametrize("classes", [None, [1]])
def test_attacked_auc_sets_lowest_against_highest_scores(classes, cancer):
    X, y = cancer
    model = LogisticRegression().fit(X[:60], y[:60])
    reach = 0.2 * np.abs(model.coef_).sum() * np.where(y == 1, -1, classes is None)
    attack = Attack(0.2, classes=classes)
    found = certify_metrics(model, X[60:], y[60:], metrics="auc", attack=attack)["auc"]
    worst = (model.decision_function(X) + reach)[60:]
    assert found.empirical == pytest.approx(reference.roc_auc_score(y[60:], worst))
    assert found.bound < found.clean.bound < found.clean.empirical


def test_any_model_gets_clean_metrics_for_one_class_of_several(wine):
    X, y = wine[0][:, :2], np.array(["a", "b", "c"])[wine[1]]
    (X, y), model = (X[1::2], y[1::2]), KNeighborsClassifier().fit(X[::2], y[::2])
    card = certify_metrics(model, X, y, metrics=["f1", "auc"], positive="c")
    assert card["f1"].empirical == pytest.approx(
        reference.f1_score(y == "c", model.predict(X) == "c")
    )
    auc = reference.roc_auc_score(y == "c", model.predict_proba(X)[:, 2])
    assert card["auc"].empirical == pytest.approx(auc)


@pytest.mark.parametrize(("fitted", "given"), [(int, bool), (bool, int), (int, float)])
def test_labels_that_are_equal_in_another_type_give_the_same_card(fitted, given):
    X, y = confused(90, 10, 20, 380)
    model = LogisticRegression().fit([[-1], [1]], np.array([0, 1], fitted))
    for attack in (None, Attack(1.005, classes=[1])):
        asked = {"metrics": ALL, "costs": COSTS, "attack": attack}
        found = certify_metrics(model, X, y.astype(given), **asked)
        assert [e.bound for e in found] == [e.bound for e in certify_metrics(SIGN, X, y, **asked)]
    assert certify(model, X, y.astype(given), eps=2).empirical == 1


def test_groups_count_once_each():
    X, y = confused(90, 10, 20, 380)
    copies = np.repeat(np.arange(500), 1 + 4 * (X[:, 0] > 0))
    found = certify_metrics(SIGN, X[copies], y[copies], metrics="recall", groups=copies)["recall"]
    assert (found.n, found.bound) == (100, pytest.approx(beta.ppf(0.05, 90, 11)))
    assert "new group" in found.statement


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"metrics": "recal"}, "Unknown metric 'recal'"),
        ({"metrics": []}, "at least one metric"),
        ({"metrics": "cost"}, "needs the cost of a mistake"),
        ({"metrics": "coverage"}, "may abstain"),
        ({"positive": "1"}, "not among the classes"),
        ({"costs": {1: 5}}, "class 0 too"),
        ({"costs": {0: 1, 1: 5, 2: 1}}, "2, is not among"),
        ({"costs": {0: -1, 1: 5}}, "at least 0"),
        ({"costs": {0: np.nan, 1: 5}}, "finite number"),
        ({"costs": {0: 0, 1: 0}}, "No mistake costs anything"),
        ({"costs": [1, 5]}, "by true class"),
        ({"by": [f"shop {i}" for i in range(100)]}, "limit of 50"),
        ({"by": [1, 2]}, "100 rows but by"),
        ({"by": "region"}, "names no one column"),
        ({"by": np.array([1, "1"] * 50, dtype=object)}, "written alike"),
        ({"metrics": "fpr_gap"}, "about slices"),
    ],
)
def test_what_cannot_be_proven_is_refused(asked, message):
    with pytest.raises(ValueError, match=message):
        certify_metrics(SIGN, *confused(25, 25, 25, 25), **{"metrics": "recall", **asked})


def test_several_classes_need_a_positive_one_and_votes_have_no_auc(wine):
    model = SVC().fit(*wine)
    with pytest.raises(ValueError, match="Name the positive class"):
        certify_metrics(model, *wine, metrics="recall")
    with pytest.raises(ValueError, match="AUC needs scores"):
        certify_metrics(model, *wine, metrics="auc", positive=0, attack=Attack(0.1))
    with pytest.raises(ValueError, match="AUC needs scores"):
        certify_metrics(
            model.set_params(decision_function_shape="ovo"), *wine, metrics="auc", positive=0
        )
