"""A model's own probabilities, for which a stored model keeps the link from its scores."""

import warnings
from dataclasses import replace

import numpy as np

from riskbound.inputs import Array, Estimator, Rows, take
from riskbound.verification.families.blend.links import (
    Calibration,
    Interpolation,
    Link,
    Scaled,
    Sigmoid,
    Softmax,
)
from riskbound.verification.families.blend.model import Blend
from riskbound.verification.families.trees.leaf_sums import LeafSums
from riskbound.verification.model import Scorer, VerifiableModel
from riskbound.verification.scores import PROBABILITY, class_scores, verifiable_scorer
from riskbound.wrappers import Unwrapped, ask

_ROWS_COMPARED = 2000
# Libraries work in float32.
_AGREEMENT = 1e-5


def with_probability_link(plain: VerifiableModel, library: Unwrapped, X: Rows) -> VerifiableModel:
    """Give a model the link by which its scores become the library's `predict_proba` on X.

    It gets none if the library has no probabilities, or no known link gives them.
    """
    core = plain.core
    if not (isinstance(core, Scorer) and core.has_scores and hasattr(library.core, PROBABILITY)):
        return plain
    X = take(X, np.arange(0, X.shape[0], 1 + X.shape[0] // _ROWS_COMPARED))
    scores = class_scores(plain, X, None)
    with warnings.catch_warnings(action="ignore"):
        theirs = ask(library.core, PROBABILITY, library.transform(library.aligned(X)))
    if theirs.shape != scores.shape:
        return plain
    errors = {link: np.abs(link.values(scores) - theirs).max() for link in usual_links(plain)}
    best = min(errors, key=errors.__getitem__)
    return replace(plain, probability_link=best) if errors[best] <= _AGREEMENT else plain


def usual_links(scorer: Estimator) -> list[Link]:
    """List the ways in which libraries turn such a model's scores into probabilities."""
    core = scorer.core if isinstance(scorer, VerifiableModel) else None
    n_classes = len(scorer.classes_)
    n_curves = 1 if n_classes == 2 else n_classes
    ramp = Interpolation(np.array([-1.0, 1.0]), np.array([0.0, 1.0]))
    links: list[Link] = [Softmax(), Softmax(2.0)]
    links += [Calibration(Scaled(), (curve,) * n_curves) for curve in (Sigmoid(), ramp)]
    if isinstance(core, LeafSums | Blend):
        # A forest's scores are sums of its trees' probabilities, and a blend's are their mean.
        total = len(core.outputs) if isinstance(core, LeafSums) else 1
        offsets = core.offsets if isinstance(core, Blend) else np.zeros(n_classes)
        shift = 0.5 if n_classes == 2 else 0.0
        if not offsets.any():
            links.append(Scaled((1 - shift) / total, shift))
    return links


def linked_probabilities(model: VerifiableModel, X: Rows) -> Array | None:
    """Give the probability of each class by the model's link, or None if it has no link."""
    if model.probability_link is None:
        return None
    scores = class_scores(verifiable_scorer(model), X, None)
    return np.asarray(model.probability_link.values(scores).clip(0, 1))
