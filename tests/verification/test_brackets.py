"""The short search that brackets each row's worst score, against a fine grid of attacks."""

from itertools import product

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from riskbound import Attack, certify_threshold
from riskbound.quantities.goal import Goal
from riskbound.verification import margins as margins_module
from riskbound.verification.margins import Margins
from riskbound.verification.scores import class_scores, verifiable_scorer
from riskbound.verification.worst_scores import ScoredRows

TREES = GradientBoostingClassifier(n_estimators=8, random_state=0)
CALIBRATED = CalibratedClassifierCV(SVC(), cv=2)
MODELS = {
    "trees": TREES,
    "forest": RandomForestClassifier(5, max_depth=3, random_state=0),
    "rbf": SVC(),
    "poly": SVC(kernel="poly", degree=2, coef0=1),
    "calibrated": CALIBRATED,
    "vote": VotingClassifier([("svm", CALIBRATED), ("trees", TREES)], voting="soft"),
}


def problem(name, n, n_classes=2):
    """A fitted model, and other rows. Those lie on a lattice, as the grid of attacks does."""
    rng = np.random.default_rng(0)
    X = np.round(rng.normal(size=(80 + n, 2)) * 8) / 8
    noisy = X[:, 0] + X[:, 1] ** 2 / 2 + rng.normal(size=len(X)) / 2
    y = np.digitize(noisy, [0.3, 1.2][: n_classes - 1])
    return MODELS[name].fit(X[:80], y[:80]), X[80:], y[80:]


def least_on_grid(scorer, X, y, eps, q=np.inf):
    steps = np.array(list(product(np.linspace(-eps, eps, 13), repeat=2)))
    steps = steps[np.linalg.norm(steps, q, axis=1) <= eps]
    scores = class_scores(scorer, (X[:, None] + steps).reshape(-1, 2), None)
    is_true = np.repeat(y, len(steps))[:, None] == np.arange(scores.shape[1])
    leads = scores[is_true] - np.where(is_true, -np.inf, scores).max(axis=1)
    return leads.reshape(len(X), -1).min(axis=1)


@pytest.mark.parametrize(
    ("name", "n_classes", "q"),
    [
        *((name, 2, np.inf) for name in MODELS),
        ("forest", 3, np.inf),
        ("trees", 3, 2),
        ("rbf", 2, 1),
    ],
)
def test_no_attack_goes_below_a_bracket(name, n_classes, q):
    model, X, y = problem(name, 40, n_classes)
    scorer = verifiable_scorer(model)
    threat = Attack(0.15, norm=q).on(X)
    everyone = np.ones(n_classes, dtype=bool), np.ones(len(y), dtype=bool)
    margins = Margins(scorer, X, class_scores(scorer, X, None), y, *everyone, threat)
    found, final = (margins.anew().bracketed(is_final) for is_final in (False, True))
    least = least_on_grid(scorer, X, y, 0.15, q)
    assert np.all((found.low <= final.low) & (final.low <= least))
    assert np.median(least - final.low) < 0.02 * np.ptp(least)
    assert np.median(found.high - found.low) < 0.1 * np.ptp(least)
    if name in ("trees", "forest") and q == np.inf:
        np.testing.assert_allclose([found.low, found.high], [least, least], atol=1e-6)


@pytest.mark.parametrize("eps", [0.03, 0.2])
def test_the_auc_is_sound_and_close_whether_or_not_brackets_suffice(eps):
    model, X, y = problem("rbf", 30)
    scorer = verifiable_scorer(model)
    given = scorer, X, y, Goal(positive=1), Attack(eps).on(X)
    quick, searched = (
        roc_auc_score(y, ScoredRows(*given, brackets_may_suffice=may).for_ranking())
        for may in (True, False)
    )
    exact = np.where(y == 1, 1, -1) * least_on_grid(scorer, X, y, eps)
    assert 0.99 * searched <= quick <= roc_auc_score(y, exact)


@pytest.mark.parametrize("name", ["rbf", "poly", "vote"])
@pytest.mark.parametrize("goal", [Goal(positive=1), Goal(abstain=True)])
def test_what_is_kept_from_threshold_to_threshold_withstands_every_attack(name, goal):
    model, X, y = problem(name, 30)
    scorer = verifiable_scorer(model)
    rows = ScoredRows(scorer, X, y, goal, Attack(0.3).on(X))
    least = least_on_grid(scorer, X, y, 0.3)
    thresholds = np.quantile(np.abs(least), [0.6, 0.3, 0.45]) * 0.99
    for threshold in thresholds:
        needed = np.where(goal.abstain | (y == 1), threshold, -threshold)
        steps = list(rows.ever_tighter(threshold, thresholds))
        for outcomes in steps:
            assert np.all(least[outcomes.right] >= needed[outcomes.right])
            assert not goal.abstain or np.all(outcomes.wrong[least <= -threshold])
        assert np.all(steps[-1].right >= rows.only_at(threshold).right)


@pytest.mark.parametrize(
    "goal", [{"require": "recall>=0.7"}, {"require": "error<=0.3", "abstain": True}]
)
def test_a_threshold_takes_fewer_searches_than_there_are_rows(goal, monkeypatch):
    model, X, y = problem("vote", 150)
    searched = []
    exceeds = margins_module._exceeds

    def counting(scorer, rows, *others):
        searched.append(rows.raw.shape[0])
        return exceeds(scorer, rows, *others)

    monkeypatch.setattr(margins_module, "_exceeds", counting)
    assert certify_threshold(model, X, y, attack=Attack(0.05), **goal).met
    assert sum(searched) < len(y) / 3
