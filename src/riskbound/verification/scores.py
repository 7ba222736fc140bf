"""A fitted model's scores: its own, or those of its verifiable form."""

from contextlib import suppress
from dataclasses import replace
from typing import cast

import numpy as np

from riskbound.inputs import Array, Estimator, Rows, as_rows
from riskbound.preprocessing.step import UnverifiableError
from riskbound.threat import ThreatModel
from riskbound.verification.engine import attackers_categories, predict, read_for
from riskbound.verification.families.thresholded import RuleOnScores
from riskbound.verification.model import Scorer, VerifiableModel
from riskbound.verification.registry import read_model
from riskbound.wrappers import Wrapper, ask, unwrap

MARGIN = "margin"
DECISION = "decision_function"
PROBABILITY = "predict_proba"


class NoScoresError(UnverifiableError):
    """The model ranks no rows, or not in a way that can be verified."""


def verifiable_scorer(model: Estimator) -> VerifiableModel:
    """Read the model as plain arrays without any threshold, and refuse one without scores."""
    plain = read_model(model)
    core = plain.core.scorer if isinstance(plain.core, RuleOnScores) else plain.core
    if not (isinstance(core, Scorer) and core.has_scores):
        raise NoScoresError(
            "This model decides by votes, so it has no score that "
            "a threshold or an AUC could be verified on. Use trees, a linear model, or an SVM of "
            "two classes."
        )
    return replace(plain, core=core)


def scorer_of(model: Estimator, X: Rows, threat: ThreatModel) -> Estimator:
    """Choose what to take scores from: the model's verifiable form, or the model itself.

    Without an attack, any model that has scores will do.
    """
    if threat.is_active:
        scorer = verifiable_scorer(model)
        with attackers_categories():
            read_for(model, X, threat, predict(model, X))
        return scorer
    if isinstance(unwrap(model).core, VerifiableModel):
        return verifiable_scorer(model)
    model = _with_score_methods(model)
    score_name(model)
    return model


def has_scores(model: Estimator, is_attacked: bool) -> bool:
    """Tell whether the model has scores, which must be verifiable if it `is_attacked`."""
    with suppress(NoScoresError):
        is_plain = is_attacked or isinstance(unwrap(model).core, VerifiableModel)
        return bool(
            score_name(verifiable_scorer(model) if is_plain else _with_score_methods(model))
        )
    return False


def _with_score_methods(model: Estimator) -> Estimator:
    """Look through one of our wrappers that has no scores of its own, such as a run."""
    has_own = hasattr(model, DECISION) or hasattr(model, PROBABILITY)
    return model if has_own or not isinstance(model, Wrapper) else unwrap(model)


def score_name(scorer: Estimator) -> str:
    """Name the kind of score that this scorer gives, or raise `NoScoresError`."""
    if isinstance(scorer, VerifiableModel):
        return MARGIN
    core = unwrap(scorer).core
    is_by_pair = getattr(core, "decision_function_shape", "") == "ovo"
    if is_by_pair and len(getattr(core, "classes_", ())) > 2:
        raise NoScoresError('This SVM scores pairs of classes. Set decision_function_shape="ovr".')
    for name in (DECISION, PROBABILITY):
        if hasattr(scorer, name) and hasattr(scorer, "classes_"):
            return name
    raise NoScoresError(
        f"A threshold or an AUC needs scores, and this {type(core).__name__} lacks classes_, or "
        f"both {DECISION} and {PROBABILITY}. Is it fitted?"
    )


def class_scores(scorer: Estimator, X: Rows, positive: int | None) -> Array:
    """Score the rows, with a column for each class.

    Probabilities are shifted so that the margin of the `positive` class is its own probability.
    """
    if (name := score_name(scorer)) == MARGIN:
        assert isinstance(scorer, VerifiableModel)
        features = scorer.transform(unwrap(scorer).aligned(as_rows(X)))
        return np.asarray(cast(Scorer, scorer.core).scores(features))
    scores = ask(scorer, name, X).astype(float)
    n_classes = len(scorer.classes_)
    scores = np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores
    if scores.shape[1] != n_classes or n_classes < 2:
        raise NoScoresError(
            f"{name} must give a score for each of at least two classes. It gave "
            f"{scores.shape[1]} for {n_classes}."
        )
    if name == PROBABILITY and positive is not None:
        others = np.arange(n_classes) != positive
        scores[:, others] -= scores[:, others].max(axis=1, keepdims=True)
    return scores
