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

    Nothing about the model may depend on these rows: not its scaling, its settings, nor the choice
    of it over another model. docs/theory/holdout.md has the proof.

    Parameters
    ----------
    model : estimator
        Anything with `predict`. Under attack, it must be a model that can be verified: see
        docs/models.md.
    X : array, sparse matrix or frame of shape (n_rows, n_features)
        Held-out rows, which the model has never seen.
    y : array of shape (n_rows,)
        The true class of each row.
    eps : float, str, array or dict, optional
        How far the attacker can move each feature: one radius, one for each feature, or a dict by
        column name. "0.1sd" is a tenth of each feature's standard deviation, and "5%" is of its
        range. None means the attack that a robust estimator is trained against, and no attack for
        any other model.
    attack_norm : {1, 2, "inf"}, optional
        The attacker may add any Δ to a row with ‖Δ / eps‖ ≤ 1 in this norm. None means a robust
        estimator's own norm, and otherwise "inf", under which every feature can move by its full
        radius at once.
    feature_range : (low, high), optional
        Two numbers, or two arrays with one for each feature. No value is moved out of this range,
        or further out of it.
    attack : Attack, optional
        A fuller description of the attacker, in place of `eps`, `attack_norm` and `feature_range`.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.
    groups : array of shape (n_rows,), optional
        The group of each row, such as a patient, if rows depend on each other within groups only.
        Every group then weighs the same.
    time : array of shape (n_rows,), optional
        A number or a date for each row. If the errors rise with it, an assumption is violated and
        nothing is proven. Columns of dates in `X` are tested in this way without being named.
    assume : str or list of str, optional
        Checks on the rows to overrule, such as "distinct-rows" or "feature:age". The certificate
        lists each as an assumption. docs/checks.md has the names.
    random_state : int, default=0
        Picks the rows on which a radius such as "0.1sd" or "5%" is measured. Those rows are not
        counted.
    n_jobs : int, optional
        The number of threads that verify the rows. The result does not depend on it.

    Returns
    -------
    Certificate
        The bound on the robust error. Its `clean` bound holds on its own, and its `per_class`
        bounds hold together.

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
    """Bound several metrics of a fitted classifier at once, from rows that it never saw.

    Precision, NPV, F1, cost and error depend on how common each class is, so rows that were drawn
    class by class need a `prevalence`. docs/theory/metrics.md has the proofs.

    Parameters
    ----------
    model : estimator
        Anything with `predict`. Under attack, it must be a model that can be verified.
    X : array, sparse matrix or frame of shape (n_rows, n_features)
        Held-out rows, which the model has never seen.
    y : array of shape (n_rows,)
        The true class of each row.
    metrics : str or list of str
        Any of "error", "recall", "precision", "fpr", "specificity", "npv", "f1", "balanced_error",
        "selection_rate", "cost", "auc" and "brier", or "coverage" for a model that abstains. With
        `by`, also a gap or a ratio between slices, such as "fpr_gap". docs/decisions.md defines
        them.
    positive : label, optional
        The class that recall, precision and the like are about. It can be left out if the classes
        are 0 and 1, no and yes, or the like.
    costs : dict, optional
        The cost of a mistake on each true class, such as `{"bad": 5, "good": 1}`.
    by : str, list of str, array or frame, optional
        What slices the rows: a column's name, a list of names, a value for each row, or a frame.
        Each value of each column gets bounds of its own, and so does each combination of values.
        More than 50 numbers or dates are binned.
    two_sided : bool, default=False
        Whether to bound each metric from both sides.
    attack : Attack, optional
        What an attacker may change. None means the attack that a robust model was trained or
        certified against, and no attack for any other model. `Attack(0)` means no attack.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.
    groups : array of shape (n_rows,), optional
        The group of each row, such as a patient, if rows depend on each other within groups only.
        Every group then weighs the same.
    time : array of shape (n_rows,), optional
        A number or a date for each row. If the errors rise with it, an assumption is violated and
        nothing is proven.
    prevalence : float, optional
        The positive class's share of new rows, if the sample was drawn class by class. The metrics
        are then proven at that share.
    assume : str or list of str, optional
        Checks on the rows to overrule, such as "distinct-rows" or "feature:age". The certificate
        lists each as an assumption. docs/checks.md has the names.
    random_state : int, default=0
        Picks the rows on which a radius such as "0.1sd" or "5%" is measured. Those rows are not
        counted.

    Returns
    -------
    Scorecard
        The bounds, which hold together. Under attack, each certificate's `clean` is the bound
        without it.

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
    """Bound the error of a model that runs elsewhere, from its predictions on rows it never saw.

    Parameters
    ----------
    y : array of shape (n_rows,)
        The true class of each row.
    predictions : array of shape (n_rows,)
        The class that the model predicted for each row.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.
    groups : array of shape (n_rows,), optional
        The group of each row, such as a patient, if rows depend on each other within groups only.
        Every group then weighs the same.
    time : array of shape (n_rows,), optional
        A number or a date for each row. If the errors rise with it, an assumption is violated and
        nothing is proven.
    assume : str or list of str, optional
        Checks on the rows to overrule, such as "distinct-rows" or "feature:age". The certificate
        lists each as an assumption. docs/checks.md has the names.

    Returns
    -------
    Certificate
        The bound on the error, without an attacker.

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
