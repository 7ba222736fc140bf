"""The probability that a fitted model gives a class, whatever form the model is in."""

from typing import Any

import numpy as np

from riskbound.inputs import Array, Estimator, Rows
from riskbound.verification.families.thresholded import RuleOnScores
from riskbound.verification.files.stored_form import ModelFile
from riskbound.verification.model import VerifiableModel
from riskbound.verification.probabilities import linked_probabilities
from riskbound.verification.scores import PROBABILITY
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.wrappers import Unwrapped, ask, layers, unwrap


def probability_of(label: Any, model: Estimator, X: Rows) -> Array | None:
    """Give each row's probability of a class, by the model's own account. None if it gives none."""
    for layer in layers(model):
        if isinstance(layer.core, ThresholdClassifier):
            return probability_of(label, layer.core.estimator, layer.transform(X))
    parts = unwrap(model)
    classes = np.asarray(getattr(model, "classes_", ())).tolist()
    if label not in classes:
        return None
    shares = class_probabilities(parts, X)
    if shares is None or shares.shape[1] != len(classes):
        return None
    return shares[:, classes.index(label)]


def gives_probabilities(model: VerifiableModel) -> bool:
    """Tell whether a stored model keeps a link to probabilities, or a file that may give them."""
    core = model.core.scorer if isinstance(model.core, RuleOnScores) else model.core
    return model.probability_link is not None or isinstance(core, ModelFile)


def class_probabilities(parts: Unwrapped, X: Rows) -> Array | None:
    """Give the model's own probability of each class, or None if it has none."""
    model = parts.core
    if isinstance(model, VerifiableModel):
        X = parts.transform(X)
        core = model.core.scorer if isinstance(model.core, RuleOnScores) else model.core
        if not isinstance(core, ModelFile):
            return linked_probabilities(model, X)
        # A model that is stored as its file answers for itself.
        X = unwrap(model).aligned(X)
        parts = Unwrapped(model.steps, core.loaded)
    if not hasattr(parts.core, PROBABILITY):
        return None
    shares = ask(parts, PROBABILITY, X)
    # XGBoost's raw margins go by the name of probabilities too.
    is_distribution = shares.ndim == 2 and np.allclose(shares.sum(axis=1), 1, atol=1e-3)
    return shares if is_distribution and (shares >= 0).all() else None
