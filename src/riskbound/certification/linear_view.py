"""For theorems that hold for every linear model at once: fixed features, and a plane in them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from riskbound.certification.job import Job, NotApplicableError
from riskbound.certification.sample import Sample
from riskbound.certification.search import Candidate
from riskbound.inputs import Array, Estimator, Matrix, dense, numbers
from riskbound.robustness.linear import is_linear, linear_scores
from riskbound.robustness.unwrap import Unwrapped, unwrap
from riskbound.threat import Attack


def require_two_classes(job: Job, method: str) -> None:
    if job.grouped:
        raise NotApplicableError(f"{method} needs independent rows. With groups, use holdout.")
    if (n_classes := len(np.unique(job.sample.y))) != 2:
        raise NotApplicableError(
            f"{method} is proven for two classes, and y has {n_classes}. "
            "Keep two of them, or use holdout."
        )


def require_planes(job: Job, method: str) -> None:
    require_two_classes(job, method)
    for candidate in job.candidates():
        if not is_linear(core := unwrap(candidate.estimator).core):
            raise NotApplicableError(
                f"{method} is proven for linear models, not for {type(core).__name__}. Use holdout."
            )
    pilot, _ = job.pilot()
    attack = job.claim(pilot).attack
    for family in families(job.candidates()) if attack.is_active else []:
        _carried_radii(
            unwrap(with_fixed_steps(family, pilot)[0].estimator), job.sample.source, attack
        )


def with_fixed_steps(family: list[Candidate], pilot: Sample) -> list[Candidate]:
    """Candidates that preprocess alike, with that fitted on the pilot rows once and for all."""
    steps = unwrap(family[0].estimator).steps
    if not steps:
        return family
    fixed = FrozenEstimator(make_pipeline(*clone(list(steps))).fit(pilot.X, pilot.y))
    return [
        Candidate(Pipeline([("fixed", fixed), ("model", unwrap(each.estimator).core)]), each.params)
        for each in family
    ]


def families(
    candidates: list[Candidate], trait: Callable[[Estimator], Any] = lambda estimator: None
) -> list[list[Candidate]]:
    """The candidates, grouped by their preprocessing and by one more trait."""
    grouped: dict[Any, list[Candidate]] = {}
    for each in candidates:
        key = joblib.hash((unwrap(each.estimator).steps, trait(each.estimator)))
        grouped.setdefault(key, []).append(each)
    return list(grouped.values())


@dataclass(frozen=True, eq=False)
class Features:
    """The counted rows as the classifier sees them, and an attack there at least as strong.

    The range is dropped: the theorems are about the unconfined attacker, who can do more.
    """

    X: Matrix
    y: Array
    attack: Attack

    @classmethod
    def of(cls, model: Estimator, sample: Sample, attack: Attack) -> "Features":
        parts, X = unwrap(model), sample.X
        signs = np.where(sample.y == parts.core.classes_[1], 1.0, -1.0)
        features = numbers(parts.transform(X))
        radii = np.zeros(features.shape[1])
        if attack.is_active:
            radii = _carried_radii(parts, X, attack)
        return cls(features, signs, Attack(radii, attack.q))

    def margins(self, model: Estimator, attacked: bool) -> Array:
        w, b = plane(model)
        return np.asarray(self.y * (self.X @ w + b) - attacked * self.attack.reach(w))


def plane(model: Estimator) -> tuple[Array, float]:
    weights, intercepts = linear_scores(unwrap(model).core)
    return weights[1] - weights[0], float(intercepts[1] - intercepts[0])


def _carried_radii(parts: Unwrapped, X: Any, attack: Attack) -> Array:
    slope = abs(sparse.csr_array(parts.slope(X, attack.radii > 0)))
    if max(dense((slope > 0).sum(axis=axis)).max() for axis in (0, 1)) > 1:
        raise NotApplicableError(
            "A step such as PCA mixes the attacked features, and this method is proven only for "
            "steps that scale or select them. Use holdout."
        )
    return np.asarray(attack.radii @ slope)
