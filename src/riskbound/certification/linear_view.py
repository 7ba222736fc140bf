"""For theorems that hold for every linear model at once: fixed features, and a plane in them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from riskbound.certification.job import Job, NotApplicableError
from riskbound.certification.sample import Sample
from riskbound.certification.uniform import fixed_families, require_two_classes
from riskbound.inputs import Array, Estimator, Matrix, dense, numbers, take
from riskbound.robustness.scores import Plane, is_linear, two_class_score
from riskbound.robustness.unwrap import Unwrapped, unwrap
from riskbound.robustness.view import View
from riskbound.threat import Attack


def require_planes(job: Job, method: str) -> None:
    require_two_classes(job, method)
    for core in job.cores():
        if not is_linear(core):
            raise NotApplicableError(
                f"{method} is proven for linear models, not for {type(core).__name__}. Use holdout."
            )
    require_unmixed_steps(job)


def require_unmixed_steps(job: Job) -> None:
    pilot, _ = job.pilot()
    attack = job.claim(pilot).attack
    for family in fixed_families(job.candidates(), pilot) if attack.is_active else []:
        _carried_radii(unwrap(family[0].estimator), job.sample.source, attack)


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

    def frame(self, seen: "Features | None", declared: Attack) -> tuple[Array, float]:
        """A centre and the largest spread of a feature: from pilot rows, a range, or 0 and 1."""
        centre, spread = np.zeros(self.X.shape[1]), 1.0
        if seen is not None:
            centre = centre if sparse.issparse(seen.X) else seen.X.mean(axis=0)
            spread = np.sqrt(((seen.X * seen.X).mean(axis=0) - centre**2).max().clip(min=0))
        elif declared.is_bounded and not sparse.issparse(self.X):
            centre, spread = (
                (declared.low + declared.high) / 2,
                (declared.high - declared.low).max() / 2,
            )
        return centre, float(spread) or 1.0

    def squared_distances(self, centre: Array) -> Array:
        offsets = self.X - centre if centre.any() else self.X
        return np.asarray((offsets * offsets).sum(axis=1))

    def margins(self, model: Estimator, attacked: bool) -> Array:
        w, b = plane(model)
        return np.asarray(self.y * (self.X @ w + b) - attacked * self.attack.reach(w))

    def errors(self, model: Estimator, attacked: bool) -> Array:
        """The rows whose margin is not clearly above 0."""
        w, b = plane(model)
        sizes = abs(self.X) @ np.abs(w) + abs(b) + self.attack.reach(w)
        return np.asarray(self.margins(model, attacked) <= 1e-6 * sizes)


def plane(model: Estimator) -> tuple[Array, float]:
    score = two_class_score(unwrap(model).core)
    assert isinstance(score, Plane)
    return score.w, score.b


def _carried_radii(parts: Unwrapped, X: Any, attack: Attack) -> Array:
    slope = abs(
        sparse.csr_array(View.of(parts, take(X, slice(1)), attack, False).through(parts).slope)
    )
    if max(dense((slope > 0).sum(axis=axis)).max() for axis in (0, 1)) > 1:
        raise NotApplicableError(
            "A step such as PCA mixes the attacked features, and this method is proven only for "
            "steps that scale or select them. Use holdout."
        )
    return np.asarray(attack.radii @ slope)
