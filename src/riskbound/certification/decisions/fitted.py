"""Metrics and thresholds for a model that is already fitted, or for its scores alone."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskbound.certification.certificate import Certificate, attach_subject
from riskbound.certification.decisions.decision import Counted, Decision
from riskbound.certification.decisions.observed import scorer_for
from riskbound.certification.decisions.plan import planned
from riskbound.certification.decisions.rules import needs_plan
from riskbound.certification.decisions.score_column import ScoreColumn, as_score_column
from riskbound.certification.decisions.scorecard import Scorecard
from riskbound.certification.fitted import claim_on_unseen, unseen_claim
from riskbound.certification.intake import for_model, memory_of
from riskbound.certification.splits import Sample
from riskbound.checks.seen_before import beyond_chance
from riskbound.data import Data
from riskbound.inputs import (
    Array,
    Estimator,
    Rows,
    Seed,
    against_the_rest,
    as_generator,
    as_labels,
    as_rows,
)
from riskbound.quantities.goal import Goal
from riskbound.seen import value_keys
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.verification.worst_scores import ScoredRows
from riskbound.wrappers import layers, unwrap

_PILOT_SHARE, _MOST_PILOT_ROWS = 0.15, 20_000


def certify_metrics(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    metrics: Any,
    positive: Any = None,
    costs: Any = None,
    by: Any = None,
    two_sided: bool = False,
    attack: Attack | None = None,
    confidence_level: float = 0.95,
    groups: Any = None,
    time: Any = None,
    prevalence: float | None = None,
    assume: Any = None,
) -> Scorecard:
    """Bound several metrics of a fitted model at once, from rows that it never saw.

    The proofs are in docs/theory/metrics.md. Precision, NPV, F1, cost and error depend on how
    common each class is, so rows that were drawn class by class need a `prevalence`.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_rows, n_features).
    y : labels of shape (n_rows,).
    metrics : one or a list of "error", "recall", "precision", "fpr", "specificity", "npv", "f1",
        "balanced_error", "cost" and "auc"; or "coverage", for a model that abstains.
    positive : the class that is set against the rest. Of two, the default is the second.
    costs : the cost of a mistake on each true class, such as {"bad": 5, "good": 1}.
    by : a value for each row, or a column's name. Each of its at most 50 values gets bounds too.
    two_sided : whether to bound each metric from both sides.
    attack : None means the attack that a robust model was trained or certified against, if any.
    groups : as for `certify`. Precision, NPV, F1 and AUC are then refused.
    prevalence : the positive class's share of new rows. The metrics are then proven at that share.
    time, assume : as for `certify`.

    Returns
    -------
    A `Scorecard`. Under attack, each certificate's `clean` is that without it.

    References
    ----------
    Bates et al., Distribution-Free, Risk-Controlling Prediction Sets, JACM 68, 2021, for the AUC.

    Examples
    --------
    >>> from riskbound import certify_metrics
    >>> from sklearn.linear_model import LogisticRegression
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(1000, random_state=0)
    >>> model = LogisticRegression().fit(X[:200], y[:200])
    >>> card = certify_metrics(model, X[200:], y[200:], metrics=["recall", "fpr"])
    >>> round(card["recall"].bound, 2)
    0.96
    """
    data = Data.of(as_rows(X, allow_flat=True), y, groups=groups, by=by, time=time)
    goal = Goal.of(
        positive=positive, costs=costs, metrics=metrics, two_sided=two_sided, prevalence=prevalence
    )
    if not goal.metrics:
        raise ValueError("Name at least one metric, such as metrics=['recall', 'precision'].")
    attack = Attack.of(attack, None, None, None)
    data = for_model(data, model, attack, goal, assume)
    claim = claim_on_unseen(model, data, attack, confidence_level)
    rows = Counted.of(data, claim, goal_for(model, data.y, goal), name_of(model))
    card = rows.judge(model).scorecard
    attach_subject(model, data.X, *card)
    return card


@dataclass(frozen=True, eq=False, repr=False)
class CertifiedThreshold:
    """What `certify_threshold` found.

    Attributes
    ----------
    met : whether every requirement is proven. If not, the threshold is the one that comes nearest.
    model : it predicts with `threshold`, and its `scores` are what that is compared with.
    scorecard : the metrics at that threshold. They hold together, although it was chosen here.
    certificate : the bound on the error there, which holds on its own.
    counted_rows : positions of the rows that the bounds count. The others planned the tests.
    rows_needed : if not `met`, an estimate of how many counted rows it takes; None if none do.
    verdict : all that in sentences.

    References
    ----------
    docs/theory/thresholds.md has the proof.

    Examples
    --------
    >>> from riskbound import certify_threshold
    >>> from sklearn.linear_model import LogisticRegression
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(1000, random_state=0)
    >>> model = LogisticRegression().fit(X[:200], y[:200])
    >>> found = certify_threshold(model, X[200:], y[200:], require="recall>=0.95")
    >>> found.model.predict([[-2, -2], [2, 2]]).tolist()
    [0, 1]
    """

    met: bool
    threshold: float
    model: Estimator
    scorecard: Scorecard
    certificate: Certificate
    counted_rows: Array
    rows_needed: int | None
    verdict: str

    def __bool__(self) -> bool:
        return bool(self.met)

    def __str__(self) -> str:
        return self.verdict

    def __repr__(self) -> str:
        return f"CertifiedThreshold(met={self.met}, threshold={self.threshold!r})"


def certify_threshold(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    require: Any,
    positive: Any = None,
    abstain: bool = False,
    attack: Attack | None = None,
    confidence_level: float = 0.95,
    random_state: Seed = 0,
    costs: Any = None,
    metrics: Any = None,
    by: Any = None,
    two_sided: bool = False,
    pilot: tuple[Any, Any] | None = None,
    time: Any = None,
    prevalence: float | None = None,
    assume: Any = None,
) -> CertifiedThreshold:
    """Choose the threshold that proves every requirement, and is best on what they leave open.

    The model must never have seen these rows. The proofs are in docs/theory/thresholds.md.

    Parameters
    ----------
    model : a fitted model with `decision_function` or `predict_proba`; under attack, one that can
        be verified. With None, X holds one score a row, which is higher for the positive class.
    X : array, sparse matrix or frame of shape (n_rows, n_features).
    y : labels of shape (n_rows,).
    require : such as "recall>=0.8", or a list.
    abstain : whether the threshold is on the model's lead, below which it passes on a row. Then
        require "error<=0.02", which is the error among its answers, or "coverage>=0.8".
    random_state : picks the 15% of the rows that plan the tests and are not counted. One
        requirement on recall, fpr or specificity needs no plan.
    pilot : other rows and labels to plan on instead, such as out-of-fold scores.

    The others are as for `certify_metrics`. With `costs`, the best threshold is the cheapest.

    References
    ----------
    Tong, Feng and Li, Science Advances 4, 2018. Angelopoulos et al., Learn then Test, 2021.

    Examples
    --------
    >>> from riskbound import certify_threshold
    >>> from sklearn.linear_model import LogisticRegression
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(1000, random_state=0)
    >>> model = LogisticRegression().fit(X[:200], y[:200])
    >>> found = certify_threshold(model, X[200:], y[200:], require="recall>=0.95")
    >>> found.met, found.scorecard["recall"].bound >= 0.95
    (True, True)
    """
    goal = Goal.of(
        positive=positive,
        costs=costs,
        require=require,
        abstain=abstain,
        metrics=metrics,
        two_sided=two_sided,
        prevalence=prevalence,
    )
    if not goal.requirements:
        raise ValueError("Give a requirement, such as require='recall>=0.8'.")
    data = Data.of(_rows_for(model, X), y, by=by, time=time)
    pilot = None if pilot is None else _labelled(model, *pilot)
    if model is not None:
        attack = Attack.of(attack, None, None, None)
        data = for_model(data, model, attack, goal, assume, takes_groups=False)
        claim = claim_on_unseen(model, data, attack, confidence_level)
        if positive is None and not abstain and (earlier := ThresholdClassifier.within(model)):
            goal = replace(goal, positive=earlier.positive)
        goal = goal.for_classes(getattr(model, "classes_", np.unique(data.y)), data.y)
    elif attack is not None:
        raise ValueError("Scores alone cannot be attacked. Pass the model and its rows.")
    else:
        data = for_model(data, None, None, goal, assume, takes_groups=False)
        if positive is not None and len(classes := np.unique(data.y)) > 2:
            own = Goal(positive).for_classes(classes).positive
            pilot = pilot and (pilot[0], against_the_rest(pilot[1], own))
            data = replace(data, y=against_the_rest(data.y, own))
            goal = replace(goal, positive=str(own))
        claim = unseen_claim(data, ThreatModel.none(), confidence_level)
        model, goal = ScoreColumn.of(np.unique(data.y), goal)
    rows = Counted.of(data, claim, goal, name_of(model))
    found, counted = with_threshold(model, rows, random_state, pilot)
    found.model.certificate_, found.model.goal_ = found.certificate, found.goal
    found.model.seen_rows_ = memory_of(data, found.model)
    attach_subject(found.model, data.X, found.certificate, *found.scorecard)
    return CertifiedThreshold(
        bool(found.met),
        found.model.threshold,
        found.model,
        found.scorecard,
        found.certificate,
        data.positions[counted],
        found.rows_needed,
        found.summary,
    )


def with_threshold(
    model: Estimator, rows: Counted, seed: Seed, pilot: tuple[Rows, Array] | None = None
) -> tuple[Decision, Array]:
    """The decision, and the positions of the rows that it counts."""
    goal, threat, counted = rows.goal, rows.claim.threat, np.arange(len(rows.y))
    if goal.positive is None and not goal.abstain:
        raise ValueError("A threshold sets one class against the rest. Name the positive class.")
    everyone, plan = rows.X, None
    if needs_plan(goal) and pilot is None:
        if len(counted) < 2:
            raise ValueError("One row is too few: some must plan the tests, and others count.")
        n_pilot = int(np.clip(_PILOT_SHARE * len(counted), 1, _MOST_PILOT_ROWS))
        first, rest = Sample.shuffled(rows.X, rows.y, None, None, as_generator(seed)).split(n_pilot)
        pilot, counted = (first.X, first.y), np.sort(rest.index)
        rows = rows[counted]
    elif pilot is not None and (n := beyond_chance(value_keys(pilot[0]), value_keys(rows.X))):
        raise ValueError(f"{n:,} of the rows are also in the pilot, which must be other rows.")
    if isinstance(model, ScoreColumn):
        model = model.as_model(pilot[0] if pilot and goal.abstain else None)
    scorer = scorer_for(model, everyone, threat)
    if needs_plan(goal) and pilot is not None:
        plan = planned(ScoredRows(scorer, *pilot, goal, threat).roughly())
    return rows.choose(model, scorer, plan), counted


def goal_for(model: Estimator, y: Array, goal: Goal) -> Goal:
    """For a model as it is. A threshold says which class is positive, or that it abstains."""
    if own := ThresholdClassifier.within(model):
        if own.positive is not None and goal.positive not in (None, own.positive):
            raise ValueError(
                f"The model's threshold is for class {own.positive!r}. Keep that as the positive "
                "class, or give a requirement to choose a new threshold."
            )
        positive = goal.positive if own.positive is None else own.positive
        goal = replace(goal, positive=positive, abstain=own.positive is None)
    return goal.for_classes(getattr(model, "classes_", np.unique(y)), y)


def name_of(model: Estimator) -> str:
    if isinstance(model, ScoreColumn):
        return "the model behind the scores"
    own = next((e.core for e in layers(model) if isinstance(e.core, ThresholdClassifier)), None)
    return type(unwrap(model).core).__name__ if own is None else name_of(own.estimator)


def _labelled(model: Estimator, X: Any, y: Any) -> tuple[Rows, Array]:
    X = _rows_for(model, X)
    return X, as_labels(y, X.shape[0])


def _rows_for(model: Estimator, X: Any) -> Rows:
    """The rows as a model takes them or, without one, as a column of scores."""
    X = as_rows(X, allow_flat=True)
    return X if model is not None else as_score_column(X)
