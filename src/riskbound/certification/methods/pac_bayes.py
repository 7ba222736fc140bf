"""A Gaussian posterior around the model, against a learnt prior. See docs/theory/pac-bayes.md."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import cast

import numpy as np
from scipy.special import ndtr, rel_entr

from riskbound.bounds import pac_bayes_bound
from riskbound.certification.budget import Budget
from riskbound.certification.claim import BoundTerms, Theorem
from riskbound.certification.job import Job, MethodResult
from riskbound.certification.methods.evidence import Evidence
from riskbound.certification.methods.hilbert import Space, Vector, require_hilbert_models
from riskbound.certification.methods.uniform import (
    ModelClass,
    UniformTheorem,
    for_stored,
    least_bound,
)
from riskbound.inputs import Array, Estimator
from riskbound.quantities import Quantity

_PRIOR_SHARE = 0.3
_PRIOR_SCALES = np.append(0, np.geomspace(1, 300, 31))
_POSTERIOR_SCALES = np.geomspace(0.5, 300, 100)


def check(job: Job) -> None:
    """Refuse a job unless its models are linear or kernel SVMs, on two classes."""
    require_hilbert_models(job, "pac-bayes")


def run(job: Job) -> MethodResult:
    """Certify the candidate whose bound is least, with some rows set aside for the priors."""
    return least_bound(job, "pac-bayes", _theorem, int(_PRIOR_SHARE * len(job.splits.sample)))


def recompute(stored: Evidence) -> Theorem:
    """Rebuild the theorem for a stored model, from its stored prior and posterior."""
    return for_stored(_with_stored_prior, stored)


def _theorem(model_class: ModelClass) -> UniformTheorem:
    """Train a prior for each candidate on the uncounted rows, and build the class's theorem."""
    space = Space.of(model_class)
    priors = {}
    last: Estimator | None = None
    # Weights, such as balanced ones, may depend on the counted rows, so the priors get none.
    for candidate, model in zip(model_class.candidates, model_class.models, strict=True):
        last = replace(model_class.pilot, weights=None).fit(candidate.estimator, start=last)
        priors[id(model)] = space.vector(last, with_margins=False)
    vector_of = cast(Callable[[Estimator], Vector], cache(space.vector))
    choice = np.log(len(_PRIOR_SCALES) * len(priors))

    def theorem(model: Estimator, quantity: Quantity, budget: Budget) -> BoundTerms:
        """Bound one model's error, at about the best scales of its posterior and its prior."""
        rows = quantity.rows(model_class.counted.y)
        delta = budget.delta
        vector = vector_of(model)
        prior = priors[id(model)]
        n = int(rows.sum())
        lift = _Lift.suiting(prior, space.size, quantity.attacked)
        cosine = lift.dot(vector, prior) / lift.length(vector) / lift.length(prior)
        angles = lift.angles(vector, space, quantity.attacked)[rows]
        scales = _POSTERIOR_SCALES[:, None]
        distances = scales**2 - 2 * scales * _PRIOR_SCALES * min(cosine, 1) + _PRIOR_SCALES**2
        divergences = distances.min(axis=1) / 2 + choice
        errors = np.array([ndtr(-scale * angles).mean() for scale in _POSTERIOR_SCALES])
        best = _likely_best(errors, (divergences + np.log((n + 1) / delta)) / n)
        bound = pac_bayes_bound(errors[best], divergences[best], n, confidence_level=budget.level)
        parameters = {
            "posterior_scale": _POSTERIOR_SCALES[best],
            "prior_scale": _PRIOR_SCALES[distances[best].argmin()],
            "cosine": cosine,
            "divergence": divergences[best],
            "constant": lift.constant,
            "attack_constant": lift.attack_constant,
        }
        return BoundTerms(float(np.mean(angles <= 0)), n, bound.terms, parameters)

    return theorem


def _with_stored_prior(model_class: ModelClass) -> UniformTheorem:
    """Build the theorem for a stored model, without training its prior again.

    The prior enters through its cosine with the model alone, which was stored.
    """
    space = Space.of(model_class)
    parameters = model_class.stored or {}
    vector = space.vector(model_class.models[0])

    def theorem(model: Estimator, quantity: Quantity, budget: Budget) -> BoundTerms:
        """Bound the error at the stored scales, with a divergence no less than they imply."""
        stored = parameters[quantity]
        rows = quantity.rows(model_class.counted.y)
        mu = stored["posterior_scale"]
        eta = stored["prior_scale"]
        n = int(rows.sum())
        lift = _Lift(stored["constant"], stored["attack_constant"])
        angles = lift.angles(vector, space, quantity.attacked)[rows]
        distance = mu**2 - 2 * mu * eta * min(stored["cosine"], 1) + eta**2
        divergence = max(stored["divergence"], distance / 2)
        error = ndtr(-mu * angles).mean()
        bound = pac_bayes_bound(error, divergence, n, confidence_level=budget.level)
        return BoundTerms(float(np.mean(angles <= 0)), n, bound.terms)

    return theorem


def _likely_best(errors: Array, limits: Array) -> int:
    """Find where the kl inverse is least.

    The theorem holds for any choice, so roughly will do.
    """
    low = errors
    high = np.ones(len(errors))
    for _ in range(20):
        middle = (low + high) / 2
        is_within = rel_entr(errors, middle) + rel_entr(1 - errors, 1 - middle) <= limits
        low, high = np.where(is_within, middle, low), np.where(is_within, high, middle)
    return int(high.argmin())


@dataclass(frozen=True)
class _Lift:
    """Two more coordinates carry the intercept and the attack, in these units."""

    constant: float
    attack_constant: float

    @classmethod
    def suiting(cls, prior: Vector, size: float, attacked: bool) -> "_Lift":
        """Choose both units from the prior, so that no counted row has a say in them."""
        norm = np.sqrt(prior.squared_norm)

        def unit(value: float) -> float:
            """Choose the unit that balances a coordinate against the prior's norm and `size`."""
            balanced = np.sqrt(abs(value) * size / norm) if norm else size
            return float(np.clip(balanced, size / 10, 2 * size))

        return cls(unit(prior.intercept), attacked * unit(prior.reach))

    def length(self, vector: Vector) -> float:
        """Compute a lifted model's length, or 1 for the zero vector."""
        return float(np.sqrt(self.dot(vector, vector))) or 1.0

    def angles(self, vector: Vector, space: Space, attacked: bool) -> Array:
        """Compute the cosine between the lifted model and each counted row."""
        sizes = np.sqrt(space.squares + (self.constant**2 + self.attack_constant**2))
        return np.asarray(vector.robust_margins(attacked) / (self.length(vector) * sizes))

    def dot(self, one: Vector, other: Vector) -> float:
        """Compute the inner product of two lifted models."""
        total = one.squared_norm if one is other else one.score.dot(other.score)
        total += one.intercept * other.intercept / self.constant**2
        return total + (
            one.reach * other.reach / self.attack_constant**2 if self.attack_constant else 0
        )
