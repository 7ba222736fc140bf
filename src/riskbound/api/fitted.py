"""Certify a model that is already fitted, from X and y or from its predictions alone."""

from typing import Any

from riskbound.certification.certificate import Certificate
from riskbound.certification.decisions.scorecard import Scorecard
from riskbound.certification.spec import Spec
from riskbound.checks.use import as_assumptions
from riskbound.data import Data
from riskbound.inputs import Estimator, Seed, as_labels, as_rows
from riskbound.parallel import using_workers
from riskbound.predictors.fitted import FittedModel
from riskbound.predictors.reported import Reported
from riskbound.quantities.goal import Goal
from riskbound.runs import pipeline
from riskbound.runs.provenance import Provenance
from riskbound.threat import Attack


def certify(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    eps: Any = None,
    attack_norm: Any = None,
    feature_range: Any = None,
    attack: Attack | None = None,
    confidence_level: float = 0.95,
    groups: Any = None,
    time: Any = None,
    assume: Any = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Certificate:
    """Bound a fitted model's error on new rows, from rows that it never saw.

    Nothing about the model may depend on these rows: not its scaling, its settings, nor the
    choice of it over another. The proof is in docs/theory/holdout.md.

    Parameters
    ----------
    model : anything with `predict`. Under attack, one that `robust_error` can verify.
    X : array, sparse matrix or frame of shape (n_rows, n_features).
    y : labels of shape (n_rows,).
    eps, attack_norm, feature_range : the attack, as for `robust_error`. `eps` may also be
        "0.1sd" or "5%". None means the attack that a robust estimator was trained against, and
        no attack for any other model.
    attack : an `Attack`, in place of these three.
    confidence_level : the probability that the statement is true, 0.95 by default.
    groups : a label for each row, when rows depend on each other within groups only.
    time : a number or a date for each row. Errors that rise with it are a violation. Columns of
        dates in X are tested so without being named.
    assume : the name of a check to overrule, such as "distinct-rows" or "feature:age", or a list.
        The certificate lists it as an assumption. docs/checks.md has the names.
    random_state : picks the rows on which a radius in sd or % is measured. Those are not counted.
    n_jobs : the threads that verify the rows. The result does not depend on it.

    Returns
    -------
    The bound on the robust error. Its `clean` is a statement of its own, and so are its
    `per_class` together.

    References
    ----------
    Langford, Tutorial on Practical Prediction Theory for Classification, JMLR 6, 2005.

    Examples
    --------
    >>> from riskbound import certify
    >>> from sklearn.linear_model import LogisticRegression
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(1000, random_state=0)
    >>> model = LogisticRegression().fit(X[:200], y[:200])
    >>> found = certify(model, X[200:], y[200:], eps=0.5)
    >>> round(found.bound, 2), round(found.clean.bound, 2)
    (0.12, 0.04)
    """
    data = Data.of(as_rows(X, allow_flat=True), y, groups=groups, time=time)
    spec = Spec(
        attack=Attack.of(attack, eps, attack_norm, feature_range),
        confidence_level=confidence_level,
        seed=random_state,
        assume=as_assumptions(assume),
    )
    provenance = Provenance(call="riskbound.certify")
    with using_workers(n_jobs):
        return pipeline.certify(FittedModel.of(model), data, spec, provenance).record.certificate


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
    random_state: Seed = 0,
) -> Scorecard:
    """Bound several metrics of a fitted model at once, from rows that it never saw.

    The proofs are in docs/theory/metrics.md. Precision, NPV, F1, cost and error depend on how
    common each class is, so rows that were drawn class by class need a `prevalence`.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_rows, n_features).
    y : labels of shape (n_rows,).
    metrics : one or a list of "error", "recall", "precision", "fpr", "specificity", "npv", "f1",
        "balanced_error", "selection_rate", "cost", "auc" and "brier"; or "coverage", for a model
        that abstains. With `by`, also a gap or a ratio between slices, such as "fpr_gap".
    positive : the class that is set against the rest. Of two, the default is the second.
    costs : the cost of a mistake on each true class, such as {"bad": 5, "good": 1}.
    by : a value for each row, a column's name, a list of names, or a frame. Each value of each
        column gets bounds too, and so does their crossing. Over 50 numbers or dates are binned.
    two_sided : whether to bound each metric from both sides.
    attack : None means the attack that a robust model was trained or certified against, if any.
    prevalence : the positive class's share of new rows. The metrics are then proven at that share.
    groups, time, assume, random_state : as for `certify`.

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
    spec = Spec(
        attack=Attack.of(attack, None),
        goal=goal,
        confidence_level=confidence_level,
        seed=random_state,
        assume=as_assumptions(assume),
    )
    provenance = Provenance(call="riskbound.certify_metrics")
    return pipeline.certify(FittedModel.of(model), data, spec, provenance).record.decision.scorecard


def certify_predictions(
    y: Any,
    predictions: Any,
    *,
    confidence_level: float = 0.95,
    groups: Any = None,
    time: Any = None,
    assume: Any = None,
) -> Certificate:
    """Bound the error of a model that lives elsewhere, from its predictions on unseen rows.

    `y` and `predictions` have the shape (n_rows,). The others are as for `certify`.

    References
    ----------
    Langford, Tutorial on Practical Prediction Theory for Classification, JMLR 6, 2005.

    Examples
    --------
    >>> from riskbound import certify_predictions
    >>> y = [0, 1] * 100
    >>> predictions = [1, 0] * 2 + y[4:]
    >>> round(certify_predictions(y, predictions).bound, 4)
    0.0452
    """
    n_rows = len(y)
    if n_rows == 0:
        raise ValueError("y is empty: pass at least one row.")
    if len(predictions) != n_rows:
        raise ValueError(
            f"There are {n_rows} labels but {len(predictions)} predictions; they must match."
        )
    predictions = as_labels(predictions, n_rows, "predictions")
    data = Data.of(None, y, groups=groups, time=time, predictions=predictions)
    spec = Spec(confidence_level=confidence_level, assume=as_assumptions(assume))
    provenance = Provenance(call="riskbound.certify_predictions")
    return pipeline.certify(Reported.of(data), data, spec, provenance).record.certificate
