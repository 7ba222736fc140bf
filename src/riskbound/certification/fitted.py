"""The hold-out bound for a model that is already fitted, here or elsewhere."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from riskbound.certification.budget import Budget
from riskbound.certification.certificate import Certificate, attach_subject
from riskbound.certification.claim import Claim
from riskbound.certification.methods.holdout import count_errors
from riskbound.certification.overlap import announced, repeated_rows, training_overlap
from riskbound.certification.own_attack import attack_for
from riskbound.certification.remarks import constant_answers, remarks_on
from riskbound.inputs import Array, Estimator, Rows, as_groups, as_labels, as_rows
from riskbound.quantities import Population
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.categories import absent_categories, threat_to, unknown_categories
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

    Returns
    -------
    The bound on the robust error. Its `clean` and `per_class` are statements of their own.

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
    X = as_rows(X, allow_flat=True)
    y = as_labels(y, X.shape[0])
    codes, attack = as_groups(groups, len(y)), Attack.of(attack, eps, attack_norm, feature_range)
    claim = claim_on_unseen(model, X, y, attack, confidence_level, codes is not None)
    found = certify_claim(model, X, y, codes, claim, type(unwrap(model).core).__name__)
    attach_subject(model, X, found)
    return found


def certify_claim(
    model: Estimator, X: Rows, y: Array, groups: Array | None, claim: Claim, name: str
) -> Certificate:
    found = Verification(model, X, y, claim.threat)
    if not hasattr(model, "classes_") and found.wrong.all():
        require_shared_labels(pd.unique(predict(model, X)), y)
    certificate = count_errors(claim, found.wrong, ~found.proven, y, groups, name)
    return replace(certificate, remarks=remarks_on(model, X, claim.threat, certificate))


def certify_predictions(
    y: Any, predictions: Any, *, confidence_level: float = 0.95, groups: Any = None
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
    claim, n = unseen_claim(ThreatModel.none(), confidence_level, groups is not None), len(y)
    if n == 0:
        raise ValueError("y is empty: pass at least one row.")
    if len(predictions) != n:
        raise ValueError(
            f"There are {n} labels but {len(predictions)} predictions; they must match."
        )
    y, answers = as_labels(y, n), as_labels(predictions, n, "predictions")
    require_shared_labels(np.unique(answers), y)
    wrong = answers.astype(object) != y
    found = count_errors(
        claim, wrong, wrong, y, as_groups(groups, n), "the model behind the predictions"
    )
    return replace(found, remarks=constant_answers(answers))


def claim_on_unseen(
    model: Estimator,
    X: Rows,
    y: Array,
    attack: Attack,
    confidence_level: float,
    is_grouped: bool,
    measured_on: Rows = None,
) -> Claim:
    """What to prove about a fitted model, after checking what can be checked of the rows.

    Radii in sd or % are `measured_on` other rows.
    """
    threat, _ = threat_to(model, X, y, attack_for(model, X, attack), measured_on)
    claim = unseen_claim(threat, confidence_level, is_grouped).assuming(*file_assumptions(model, X))
    require_shared_labels(getattr(model, "classes_", None), y)
    doubts = [
        *threat.doubts(X),
        *unknown_categories(model, X),
        *absent_categories(threat, X, model),
    ]
    if not is_grouped:
        doubts += repeated_rows(X)
    if n_seen := training_overlap(model, X):
        fact = f"was trained on {n_seen} of these {len(y)} rows"
        claim = replace(claim, assumptions=(), violations=(f"VIOLATED: the model {fact}.",))
        warnings.warn(
            f"The model {fact}, so the bound does not hold. Pass rows that it never saw, or let "
            "CertifiedClassifier split them.",
            stacklevel=3,
        )
    return replace(claim, warnings=announced(doubts, 3)).assuming(*threat.assumptions(X))


def file_assumptions(model: Estimator, X: Rows) -> list[str]:
    """What the file that a model came from leaves open, once the rows are seen to fit it."""
    if isinstance((parts := unwrap(model)).core, OnnxClassifier):
        parts.core.require_whole_numbers(parts.transform(X))
    found: list[str] = []
    for core in (each.core for each in layers(model)):
        if isinstance(core, LoadedModel | VerifiableModel):
            found += core.assumptions
    return found


def unseen_claim(threat: ThreatModel, confidence_level: float, is_grouped: bool) -> Claim:
    rows = "any row of these groups" if is_grouped else "these rows"
    population = Population.GROUPS if is_grouped else Population.ROWS
    return Claim(threat, Budget.of(confidence_level), population).assuming(
        f"The model never saw {rows}, in preprocessing, tuning or training."
    )


def require_shared_labels(classes: Any, y: Array) -> None:
    if classes is not None and not set(np.asarray(classes).tolist()) & set(y.tolist()):
        raise ValueError(
            f"No label in y (such as {y.tolist()[0]!r}) is one of the model's classes, "
            f"{np.asarray(classes).tolist()[:10]}. Encode y as it was encoded for training, or "
            "give load_model the classes."
        )
