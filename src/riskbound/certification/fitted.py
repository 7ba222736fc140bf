"""The hold-out bound for a model that is already fitted, here or elsewhere."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from riskbound.certification.budget import Budget
from riskbound.certification.certificate import Certificate, attach_subject
from riskbound.certification.claim import Claim
from riskbound.certification.intake import announced, for_model
from riskbound.certification.methods.holdout import count_errors
from riskbound.certification.own_attack import attack_for
from riskbound.certification.remarks import constant_answers, remarks_on
from riskbound.checks.timeline import Timeline
from riskbound.data import Data
from riskbound.inputs import Array, Estimator, Rows, as_labels, as_rows
from riskbound.quantities import Population
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.categories import (
    require_known_categories,
    threat_to,
    unknown_categories,
)
from riskbound.verification.engine import Verification, predict
from riskbound.verification.files.loading import LoadedModel
from riskbound.verification.files.onnx_classifier import OnnxClassifier
from riskbound.verification.model import VerifiableModel
from riskbound.wrappers import layers, unwrap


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
) -> Certificate:
    """Bound a fitted model's error on new rows, from rows that it never saw.

    Nothing about the model may depend on these rows: not its scaling, its settings, nor the
    choice of it over another. The proof is in docs/theory/holdout.md.

    Parameters
    ----------
    model : anything with `predict`. Under attack, one that `robust_error` can verify.
    X : array, sparse matrix or frame of shape (n_rows, n_features).
    y : labels of shape (n_rows,).
    eps, attack_norm, feature_range : the attack, as for `robust_error`. None means the attack
        that a robust estimator was trained against, and no attack for any other model.
    attack : an `Attack`, in place of these three.
    confidence_level : the probability that the statement is true, 0.95 by default.
    groups : a label for each row, when rows depend on each other within groups only.
    time : a number or a date for each row. Errors that rise with it are a violation. Columns of
        dates in X are tested so without being named.
    assume : the name of a check to overrule, such as "distinct-rows" or "feature:age", or a list.
        The certificate lists it as an assumption. docs/checks.md has the names.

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
    attack = Attack.of(attack, eps, attack_norm, feature_range)
    data = for_model(data, model, attack, assume=assume)
    claim = claim_on_unseen(model, data, attack, confidence_level)
    found = certify_claim(model, data, claim, type(unwrap(model).core).__name__)
    attach_subject(model, data.X, found)
    return found


def certify_claim(model: Estimator, data: Data, claim: Claim, name: str) -> Certificate:
    """Count a fitted model's errors on all of these checked rows."""
    X, y = data.X, data.y
    found = Verification(model, X, y, claim.threat)
    if not hasattr(model, "classes_") and found.wrong.all():
        require_shared_labels(pd.unique(predict(model, X)), y)
    claim = claim.after_counting(Timeline.of(data), y, found.wrong, ~found.proven)
    certificate = count_errors(claim, found.wrong, ~found.proven, y, data.group_codes, name)
    return replace(certificate, remarks=remarks_on(model, X, claim.threat, certificate))


def certify_predictions(
    y: Any,
    predictions: Any,
    *,
    confidence_level: float = 0.95,
    groups: Any = None,
    time: Any = None,
    assume: Any = None,
) -> Certificate:
    """Bound the error of a model that lives elsewhere, from its answers on unseen rows.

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
    if (n := len(y)) == 0:
        raise ValueError("y is empty: pass at least one row.")
    if len(predictions) != n:
        raise ValueError(
            f"There are {n} labels but {len(predictions)} predictions; they must match."
        )
    answers = as_labels(predictions, n, "predictions")
    data = Data.of(None, y, groups=groups, time=time, predictions=answers)
    require_shared_labels(np.unique(answers), data.y)
    data = for_model(data, None, assume=assume)
    answers = answers[data.positions]
    wrong = answers.astype(object) != data.y
    claim = unseen_claim(data, ThreatModel.none(), confidence_level)
    claim = claim.after_counting(Timeline.of(data), data.y, wrong, wrong)
    name = "the model behind the predictions"
    found = count_errors(claim, wrong, wrong, data.y, data.group_codes, name)
    return replace(found, remarks=constant_answers(answers))


def claim_on_unseen(
    model: Estimator, data: Data, attack: Attack, confidence_level: float, measured_on: Rows = None
) -> Claim:
    """What to prove about a fitted model on checked rows.

    Radii in sd or % are `measured_on` other rows.
    """
    X, y = data.X, data.y
    threat, _ = threat_to(model, X, y, attack_for(model, X, attack), measured_on)
    claim = unseen_claim(data, threat, confidence_level).assuming(*file_assumptions(model, X))
    require_shared_labels(getattr(model, "classes_", None), y)
    require_known_categories(threat, X, model)
    threat.require_fitting_range(X)
    doubts = announced([*threat.doubts(X), *unknown_categories(model, X)], 3)
    return replace(claim, warnings=claim.warnings + doubts).assuming(*threat.assumptions(X))


def file_assumptions(model: Estimator, X: Rows) -> list[str]:
    """What the file that a model came from leaves open, once the rows are seen to fit it."""
    if isinstance((parts := unwrap(model)).core, OnnxClassifier):
        parts.core.require_whole_numbers(parts.transform(X))
    found: list[str] = []
    for core in (each.core for each in layers(model)):
        if isinstance(core, LoadedModel | VerifiableModel):
            found += core.assumptions
    return found


def unseen_claim(data: Data, threat: ThreatModel, confidence_level: float) -> Claim:
    """What to prove about any model on these checked rows, with what the checks found."""
    rows = "these rows" if data.groups is None else "any row of these groups"
    population = Population.ROWS if data.groups is None else Population.GROUPS
    claim = Claim(threat, Budget.of(confidence_level), population)
    if not data.findings.violations:
        claim = claim.assuming(f"The model never saw {rows}, in preprocessing, tuning or training.")
    return claim.noting(data.findings)


def require_shared_labels(classes: Any, y: Array) -> None:
    if classes is not None and not set(np.asarray(classes).tolist()) & set(y.tolist()):
        raise ValueError(
            f"No label in y (such as {y.tolist()[0]!r}) is one of the model's classes, "
            f"{np.asarray(classes).tolist()[:10]}. Encode y as it was encoded for training, or "
            "give load_model the classes."
        )
