"""Thresholds that are chosen on the counted rows, for fitted models and in training."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, binom
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, recall_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from audit import decisions
from audit.decision_faults import DECISION_FAULTS
from audit.scored_world import ScoredWorld
from audit.simulate import tally
from riskbound import (
    Attack,
    CertifiedClassifier,
    certify,
    certify_metrics,
    certify_threshold,
    robust_error,
)
from riskbound.certification import fitted
from riskbound.certification.decisions.threshold_choice import FixedSequence
from riskbound.quantities.goal import Goal
from riskbound.threat import ThreatModel
from riskbound.verification.scores import verifiable_scorer
from riskbound.verification.worst_scores import ScoredRows

pytestmark = pytest.mark.usefixtures("one_fold", "real_rows")


def scores_of(n_positive, n_other, seed=0, gap=2.0):
    y = np.repeat([1, 0], [n_positive, n_other])
    return np.random.default_rng(seed).normal(size=len(y)) + gap * (y - 0.5), y


def drawn(n, seed=0, world=ScoredWorld()):  # noqa: B008
    return world.draw(n, np.random.default_rng(seed))[:2]


def test_recall_is_read_off_the_positives():
    scores, y = scores_of(200, 300)
    found = certify_threshold(None, scores, y, require="recall>=0.95")
    fifth = np.sort(scores[y == 1])[4]
    assert found.met
    assert fifth - 1e-4 < found.threshold <= fifth
    assert found.scorecard["recall"].bound == pytest.approx(beta.ppf(0.049, 196, 5))
    assert np.array_equal(found.model.predict(scores), scores >= found.threshold)
    assert len(found.counted_rows) == 500
    # The other side had no say, so it needs no band. It gets half the δ that recall left.
    flagged = np.sum(scores[y == 0] >= found.threshold)
    limit = beta.isf(0.0005, flagged + 1, 300 - flagged)
    assert found.certificate.per_class[0].bound == pytest.approx(limit)
    errors = flagged + 4
    assert found.certificate.bound > beta.isf(0.05, errors + 1, 500 - errors)


@pytest.mark.parametrize("require", ["fpr<=5%", " Specificity ≥ .95"])
def test_false_positives_are_read_off_the_others_also_among_ties(require):
    scores, y = scores_of(300, 200)
    scores = scores.round(1)
    found = certify_threshold(None, scores, y, require=require)
    fifth = np.sort(scores[y == 0])[-5]
    assert found.met
    assert fifth < found.threshold < fifth + 2e-4


def test_too_few_rows_say_what_can_be_proven_and_what_it_takes():
    found = certify_threshold(None, *scores_of(58, 42), require="recall>=0.95")
    assert not found.met
    assert found.scorecard["recall"].bound == pytest.approx(0.049 ** (1 / 58))
    assert 100 < found.rows_needed <= 120
    assert "Not met: recall of at least 95%" in str(found)
    assert "can prove about recall ≥ 94.9%" in str(found)
    assert certify_threshold(None, *scores_of(59, 42), require="recall>=0.95").met
    assert not certify_threshold(decisions.MODEL, drawn(9)[0], [0] * 9, require="recall>=0.5").met
    hopeless = ["recall>=0.9", "precision>=0.9"]
    found = certify_threshold(None, *scores_of(307, 290, gap=1), require=hopeless, random_state=0)
    assert (found.met, found.rows_needed) == (False, None)
    assert "unlikely to help" in str(found)


@pytest.mark.parametrize(("plan", "passed"), [([3, 2, 1, 0], [3]), ([1, 0], [1, 0]), ([2, 1], [])])
def test_the_sequence_stops_at_its_first_failure(plan, passed):
    # From the top: 96 right and 4 wrong (p = .024), 2 more wrong, 300 right, and 1 wrong.
    sizes = [96, 4, 2, 300, 1]
    X, y = np.repeat([3.5, 3.5, 2.5, 1.5, 0.5], sizes)[:, None], np.repeat([1, 0, 0, 1, 0], sizes)
    model = LogisticRegression().fit([[-1], [1]], [0, 1])
    model.coef_, model.intercept_ = np.ones((1, 1)), np.zeros(1)
    goal = Goal.of(positive=1, require="precision>=0.9")
    rows = ScoredRows(verifiable_scorer(model), X, y, goal, ThreatModel.none())
    assert binom.cdf(4, 100, 0.1) == pytest.approx(0.02371, abs=1e-5)
    assert FixedSequence(rows, 0.05, plan).passed == passed


def test_the_counted_labels_have_no_say_in_the_plan(monkeypatch):
    plans, honest = [], fitted.planned
    monkeypatch.setattr(fitted, "planned", lambda rows: plans.append(honest(rows)) or plans[-1])
    scores, y = scores_of(310, 690)
    found = certify_threshold(None, scores, y, require="precision>=0.8", random_state=0)
    y[found.counted_rows] ^= 1
    again = certify_threshold(None, scores, y, require="precision>=0.8", random_state=0)
    assert (found.met, again.met, len(found.counted_rows)) == (True, False, 850)
    assert plans[0] == plans[1]
    for same in (scores, scores.round(1)):
        with pytest.raises(ValueError, match="also in the pilot"):
            certify_threshold(None, same, y, require="precision>=0.8", pilot=(same[::-1], y[::-1]))


def test_the_threshold_is_best_on_what_is_left_open():
    (scores, y), pilot = scores_of(1510, 3490), scores_of(300, 700, seed=1)

    def chosen(require, **asked):
        found = certify_threshold(
            None, scores, y, require=require, pilot=pilot, metrics="f1", **asked
        )
        assert found.met
        return found.threshold

    assert 0.8 < precision_score(y, scores >= chosen("precision>=0.8")) < 0.835
    both = chosen(["precision>=0.6", "recall>=0.6"])
    assert chosen("precision>=0.6") < both < chosen("recall>=0.6")
    # The cheapest threshold of these normal scores is log(7 / 15) / 2.
    assert chosen("recall>=0.6", costs={0: 1, 1: 5}) == pytest.approx(-0.38, abs=0.25)


MODELS = [
    LogisticRegression(),
    RandomForestClassifier(5, max_depth=3, random_state=0),
    GradientBoostingClassifier(n_estimators=8, max_depth=2, random_state=0),
    SVC(gamma=0.3),
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "n_classes", "abstain"), list(product(MODELS, [2, 3], [False, True]))[:-3]
)
def test_the_model_at_its_threshold_withstands_a_brute_force_attacker(model, n_classes, abstain):
    X, y = drawn(320)
    y = y + (n_classes == 3) * 2 * (X[:, 1] > 1) * (y == 0)
    (X, y), model = (X[200:], y[200:]), clone(model).fit(X[:200], y[:200])
    asked = {"require": "recall>=0.6", "positive": 1, "metrics": ["error", "fpr"]}
    asked = {"require": "coverage>=0.5"} if abstain else asked
    found = certify_threshold(
        model, X, y, abstain=abstain, attack=Attack(0.2), random_state=0, **asked
    )
    X, y = X[found.counted_rows], y[found.counted_rows]
    moved = [X + shift for shift in product(np.linspace(-0.2, 0.2, 11), repeat=2)]
    answers = pickle.loads(pickle.dumps(found)).model.predict(np.vstack(moved)).reshape(-1, len(y))
    is_pass, right = pd.isna(answers), (answers == y).all(axis=0)
    wrong = ((answers != y) & ~is_pass).any(axis=0)
    searched = {"error": wrong.sum() / (wrong | right).sum()}
    if abstain:
        # Above 0, a row whose answer can be changed is taken to be passed on somewhere between.
        is_steady = (answers == answers[0]) | (found.threshold == 0)
        searched["coverage"] = (is_steady & ~is_pass).all(axis=0).mean()
    else:
        searched["recall"] = right[y == 1].mean()
        searched["fpr"] = (answers == 1).any(axis=0)[y != 1].mean()
    # Among three classes, one rival must hold off the positive class on its own.
    slack = 0.03 if n_classes == 2 else 0.1
    for name, value in searched.items():
        own = found.scorecard[name]
        assert -1e-12 <= (own.empirical - value) * (1 if own.side == "upper" else -1) <= slack
    assert found.met
    assert not np.any(robust_error(found.model, X, y, eps=0.2).proven & ~right)


def test_a_tie_that_the_attacker_can_reach_is_no_right_answer():
    y = np.arange(600) % 2
    X = np.c_[y, y] + np.random.default_rng(0).normal(0, 0.01, (600, 2))
    forest = RandomForestClassifier(2, max_features=1, random_state=0).fit(X[:200], y[:200])
    (X, y), attack = (X[200:], y[200:]), Attack({0: (-1, 1)})
    found = certify_threshold(forest, X, y, require="coverage>=0.9", abstain=True, attack=attack)
    fooled = np.mean(found.model.predict(X + np.outer(1 - 2 * y, [1, 0])) != y)
    assert (found.met, found.threshold, found.scorecard["coverage"].empirical) == (True, 0, 1)
    assert found.scorecard["error"].empirical >= fooled == 0.5


@pytest.mark.parametrize("require", ["recall>=0.8", "fpr<=0.05", "precision>=0.8"])
@pytest.mark.parametrize("squash", [lambda s: np.exp(20 * s), lambda s: 1 - np.exp(-3 * s - 13)])
def test_crowded_scores_get_the_threshold_that_their_order_gives(require, squash):
    scores, y = scores_of(310, 690)
    asked = {"require": require, "metrics": "recall", "random_state": 0}
    plain, crowded = (
        certify_threshold(None, each, y, **asked) for each in (scores, squash(scores))
    )
    assert np.mean(plain.model.predict(scores) != crowded.model.predict(squash(scores))) < 0.03


def test_a_model_with_a_threshold_keeps_its_scope_and_knows_its_rows():
    (X, y), (fresh, labels) = drawn(900), drawn(300, seed=1)
    first = CertifiedClassifier(KNeighborsClassifier(25), random_state=0).fit(X[:300], y[:300])
    asked = {"require": "recall>=0.8", "positive": 0}
    found = certify_threshold(first, X[300:], y[300:], **asked)
    assert np.array_equal(found.model.scores(fresh), first.predict_proba(fresh)[:, 0])
    assert np.array_equal(found.model.decision_function(fresh) > 0, found.model.predict(fresh))
    again = certify_metrics(found.model, fresh, labels, metrics="recall")["recall"]
    assert (again.positive, again.threshold, again.violations) == (0, found.threshold, ())
    assert again.empirical == recall_score(labels, found.model.predict(fresh), pos_label=0)
    with pytest.raises(ValueError, match="threshold is for class 0"):
        certify_metrics(found.model, fresh, labels, metrics="recall", positive=1)
    assert certify_threshold(found.model, fresh, labels, require="fpr<=0.3").model.positive == 0
    for seen in (slice(300), slice(300, None)):
        with pytest.warns(UserWarning, match="was trained on"):
            assert certify(found.model, X[seen], y[seen]).violations
    with pytest.warns(UserWarning, match="was trained on"):
        assert not certify_threshold(first, X[:300], y[:300], **asked).met


def test_plain_scores_can_abstain_and_stand_for_one_class_of_several():
    scores, y = scores_of(500, 500)
    chances = 1 / (1 + np.exp(-scores))
    asked = {"require": "error<=0.08", "abstain": True, "random_state": 0}
    found = certify_threshold(None, chances, y, **asked)
    assert np.array_equal(
        pd.isna(found.model.predict(chances)), abs(chances - 0.5) < found.threshold
    )
    assert found.scorecard["coverage"].bound > 0.4
    assert "of new rows that it answers" in found.scorecard["error"].statement
    assert "at most 8% among its answers" in found.verdict
    with pytest.raises(ValueError, match="must be probabilities, or margins"):
        certify_threshold(None, 100 * chances, y, **asked)
    model = CertifiedClassifier(LogisticRegression(), **asked).fit(X := scores[:, None], y)
    assert model.score(X, y) == np.mean(model.predict(X) == y) < 0.8
    found = certify_threshold(
        None, scores, np.where(y, 7, np.arange(1000) % 2), require="recall>=0.8", positive=7
    )
    assert set(found.model.predict(scores)) == {"7", "not 7"}


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"require": "recall"}, "Cannot read the requirement"),
        ({"require": "recall<=0.8"}, "Did you mean 'recall>=0.8'"),
        ({"require": "recall>=80"}, "strictly between 0 and 1"),
        ({"require": "recall>=1"}, "strictly between 0 and 1"),
        ({"require": ["recall>=0.8", "recall>=0.9"]}, "two requirements on recall"),
        ({"require": []}, "Give a requirement"),
        ({"require": "cost<=0.5"}, "needs the cost"),
        ({"abstain": True}, "judged by its error and its coverage"),
        ({"attack": Attack(0.1)}, "cannot be attacked"),
        ({"X": [0.1, np.nan, 0.3, 0.4]}, "score of row 1 is missing"),
        ({"X": np.ones((4, 2))}, "one number for each row"),
        ({"y": [0, 1, 2, 2]}, "Name the positive one"),
    ],
)
def test_bad_requests_are_refused(asked, message):
    usual = {"X": [0.1, 0.2, 0.3, 0.4], "y": [0, 0, 1, 1], "require": "recall>=0.8"}
    with pytest.raises(ValueError, match=message):
        certify_threshold(None, **usual | asked)


RARE = ScoredWorld(0.05, 0.6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("asked", "weight"),
    [({"require": "recall>=0.6"}, None), ({"costs": {0: 1, 1: 19}}, None), ({}, 19)],
)
def test_a_rare_class_is_found_when_that_is_the_goal(asked, weight):
    (X, y), (fresh, labels) = drawn(2500, world=RARE), drawn(5000, 1, RARE)
    model = CertifiedClassifier("linear", random_state=0, **asked)
    answers = model.fit(X, y, sample_weight=weight and np.where(y, weight, 1)).predict(fresh)
    assert answers[labels == 1].mean() > max(0.55, answers[labels == 0].mean() + 0.25)
    assert model.meets_requirements_ is (True if "require" in asked else None)
    assert (model.threshold_ is None) == ("require" not in asked)
    assert not model.certificate_.remarks
    assert not asked or "vacuous" not in str(model.certificate_)


def test_without_a_goal_a_rare_class_draws_advice():
    model = CertifiedClassifier(LogisticRegression(), random_state=0).fit(*drawn(1000, world=RARE))
    assert "positive=1 with require='recall>=0.7'" in model.certificate_.remarks[-1]
    assert list(model.scorecard_) == [model.certificate_]


def test_settings_are_tuned_for_the_goal():
    X, y = drawn(1500, world=ScoredWorld(0.1, 0.6))
    grid = {"class_weight": [None, {0: 1, 1: 1e-3}]}
    costly = CertifiedClassifier(LogisticRegression(), param_grid=grid, random_state=0)
    assert costly.set_params(costs={0: 1, 1: 9}).fit(X, y).best_params_ == {"class_weight": None}
    # It takes no weights, so the costs reach it through a threshold.
    grid = {"n_neighbors": [1, 60]}
    near = CertifiedClassifier(KNeighborsClassifier(), param_grid=grid, costs={0: 1, 1: 9})
    near.set_params(random_state=0).fit(X, y)
    assert (near.best_params_["n_neighbors"], 0 < near.threshold_ < 0.25) == (60, True)


def test_training_warns_of_a_missed_requirement_and_refuses_what_it_cannot_prove():
    X, y = drawn(300)
    model = CertifiedClassifier(LogisticRegression(), require="precision>=0.99", random_state=0)
    with pytest.warns(UserWarning, match="Not met: precision"):
        assert model.fit(X, y).meets_requirements_ is False
    model.set_params(require="recall>=0.4").fit(X, y, groups=np.arange(300) // 2)
    assert (model.threshold_ is not None, model.meets_requirements_) == (True, True)
    for settings, message in [
        ({"method": "vc"}, "Only the method holdout"),
        ({"estimator": "lobag"}, "decides by votes"),
        ({"require": None, "abstain": True}, "require an error or a coverage"),
    ]:
        with pytest.raises(ValueError, match=message):
            clone(model).set_params(**settings).fit(X, y)


@pytest.mark.slow
@pytest.mark.parametrize("name", decisions.SCENARIOS)
def test_each_statement_holds_against_its_closed_form(name):
    samples = decisions.simulate(decisions.SCENARIOS[name], 1e-3, range(1), name)
    assert (samples["truth"] <= samples["bound"]).all()
    assert samples["bound"][0] < 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "the clean denominator for attacked precision",
        "all pairs as the AUC's sample size",
        "fixed class sizes",
        "the empirical quantile",
        "a pass counted as right",
        "scores that ignore the attacker",
    ],
)
def test_a_gross_fault_shows_in_a_few_samples(name):
    plant, scenario = DECISION_FAULTS[name]
    with plant():
        samples = decisions.simulate(decisions.SCENARIOS[scenario], 1e-3, range(8), name)
    assert tally(samples, 1e-3)["least_p"] < 1e-3


@pytest.mark.slow
@pytest.mark.parametrize("name", DECISION_FAULTS)
def test_every_planted_fault_still_fits_the_code_that_it_replaces(name):
    plant, scenario = DECISION_FAULTS[name]
    with plant():
        assert len(decisions.simulate(decisions.SCENARIOS[scenario], 0.1, [0], name))
