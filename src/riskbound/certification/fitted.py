"""The hold-out bound for a model that is already fitted, here or elsewhere."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from riskbound.bounds import clopper_pearson, kl_upper
from riskbound.certification.certificate import VIOLATED, Certificate
from riskbound.certification.claim import Claim, Finding, limits_of_attack
from riskbound.certification.overlap import announced, repeated_rows, training_overlap
from riskbound.certification.own_attack import intended_attack
from riskbound.certification.remarks import constant_answers, remarks_on
from riskbound.inputs import (
    Array,
    Estimator,
    Rows,
    as_groups,
    as_labels,
    as_rows,
    failure_probability,
)
from riskbound.robustness.audit import Audit, predict
from riskbound.robustness.categories import sparing_categories, unknown_categories
from riskbound.robustness.unwrap import unwrap
from riskbound.threat import Attack, RelativeRadius, values_outside


def _unseen(grouped: bool) -> str:
    unit = "any row of these groups" if grouped else "these rows"
    return f"The model never saw {unit}, in preprocessing, tuning or training."


def certify(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    eps: Any = None,
    attack_norm: Any = None,
    feature_range: Any = None,
    confidence_level: float = 0.95,
    groups: Any = None,
) -> Certificate:
    """Bound a fitted model's error on new rows, from rows that it never saw.

    Nothing about the model may depend on these rows: not its scaling, its settings, nor the
    choice of it over another. The proof is in docs/theory/holdout.md.

    Parameters
    ----------
    model : anything with `predict`. Under attack, one that `robust_error` can verify.
    eps, attack_norm, feature_range : the attack, as for `robust_error`. None means the attack
        that a robust estimator was trained against, and no attack for any other model.
    confidence_level : float
    groups : a label for each row, when rows depend on each other within groups only.

    Returns
    -------
    The bound on the robust error. Its `clean` and `per_class` are statements of their own.
    """
    X = as_rows(X, allow_flat=True)
    y = as_labels(y, X.shape[0])
    codes = as_groups(groups, len(y))
    attack = eps, attack_norm, feature_range
    claim = claim_on_unseen(model, X, y, *attack, confidence_level, codes is not None)
    audit = Audit(model, X, y, claim.attack)
    if not hasattr(model, "classes_") and audit.wrong.all():
        _require_shared_labels(pd.unique(predict(model, X)), y)
    name = type(unwrap(model).core).__name__
    found = count_errors(claim, audit.wrong, ~audit.proven, y, codes, name)
    return replace(found, remarks=remarks_on(model, X, claim.attack))


def certify_predictions(
    y: Any, predictions: Any, *, confidence_level: float = 0.95, groups: Any = None
) -> Certificate:
    """Bound the error of a model that lives elsewhere, from its answers on unseen rows."""
    delta, n = failure_probability(confidence_level), len(y)
    if n == 0:
        raise ValueError("y is empty: pass at least one row.")
    if len(predictions) != n:
        raise ValueError(
            f"There are {n} labels but {len(predictions)} predictions; they must match."
        )
    y, answers = as_labels(y, n), as_labels(predictions, n, "predictions")
    _require_shared_labels(np.unique(answers), y)
    wrong = answers.astype(object) != y
    claim = Claim(
        Attack(np.zeros(1), np.inf),
        confidence_level,
        delta,
        None,
        (_unseen(groups is not None),),
        groups is not None,
    )
    found = count_errors(
        claim, wrong, wrong, y, as_groups(groups, n), "the model behind the predictions"
    )
    return replace(found, remarks=constant_answers(answers))


def claim_on_unseen(
    model: Estimator,
    X: Rows,
    y: Array,
    eps: Any,
    attack_norm: Any,
    feature_range: Any,
    confidence_level: float,
    grouped: bool,
) -> Claim:
    """What to prove about a fitted model, after checking what can be checked of the rows."""
    delta = failure_probability(confidence_level)
    if eps is None:
        own_eps, attack_norm, own_range = _own_attack(model, attack_norm)
        eps = _in_column_order(own_eps, model, X)
        if feature_range is None and own_range is not None:
            feature_range = tuple(_in_column_order(end, model, X) for end in own_range)
    elif attack_norm is None:
        attack_norm = _own_attack(model, None, eps)[1]
    attack = sparing_categories(Attack.of(X, eps, attack_norm, feature_range), model, X)
    _require_shared_labels(getattr(model, "classes_", None), y)
    doubts = [*values_outside(X, feature_range), *unknown_categories(model, X)]
    if not grouped:
        doubts += repeated_rows(X)
    unseen = _unseen(grouped)
    if n_seen := training_overlap(model, X):
        unseen = f"{VIOLATED}: the model was trained on {n_seen} of these {len(y)} rows."
        warnings.warn(
            f"The model was trained on {n_seen} of these {len(y)} rows, so the bound does not "
            "hold. Pass rows that it never saw, or let CertifiedClassifier split them.",
            stacklevel=3,
        )
    return Claim(
        attack,
        confidence_level,
        delta,
        RelativeRadius.parse(eps),
        (unseen, *limits_of_attack(X, attack)),
        grouped,
        announced(doubts, stacklevel=3),
    )


def count_errors(
    claim: Claim, wrong: Array, unsafe: Array, y: Array, groups: Array | None, model: str
) -> Certificate:
    """The hold-out certificate, given which untouched rows the model fails on."""

    def theorem(rows: Array, attacked: bool) -> Finding:
        errors = (unsafe if attacked else wrong)[rows]
        if groups is None:
            k, n = int(errors.sum()), len(errors)
            bound = clopper_pearson(k, n, confidence_level=1 - claim.delta)
            return Finding.of_bound(bound, k / n, n, errors=k)
        rates = pd.Series(errors).groupby(groups[rows]).mean()
        bound = kl_upper(rates.mean(), np.log(1 / claim.delta) / len(rates))
        return Finding.of_bound(bound, rates.mean(), len(rates), rows=len(errors))

    return claim.prove(theorem, y, method="holdout", model=model, groups=groups)


def _own_attack(model: Estimator, attack_norm: Any, eps: Any = None) -> tuple[Any, Any, Any]:
    if isinstance(own := getattr(model, "certificate_", None), Certificate):
        return own.eps, attack_norm or own.attack_norm, own.feature_range
    return *intended_attack(model, eps, attack_norm), None


def _in_column_order(values: Any, model: Estimator, X: Rows) -> Any:
    """A model's own radii follow its own columns, which `X` may hold in another order."""
    parts = unwrap(model)
    if isinstance(values, Mapping | pd.Series) and parts.feature_names is not None:
        values = [values[name] for name in parts.feature_names]
    if np.ndim(values) == 0 or not isinstance(X, pd.DataFrame):
        return values
    ordered, order = np.zeros(X.shape[1]), parts.order(X)
    ordered[order[order >= 0]] = np.asarray(values)[order >= 0]
    return ordered


def _require_shared_labels(classes: Any, y: Array) -> None:
    if classes is not None and not set(np.asarray(classes).tolist()) & set(y.tolist()):
        raise ValueError(
            f"No label in y (such as {y.tolist()[0]!r}) is one of the model's classes, "
            f"{np.asarray(classes).tolist()[:10]}. Encode y as it was encoded for training."
        )
