"""A Gaussian posterior around the model, against a learnt prior. See docs/theory/pac-bayes.md."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import ndtr, rel_entr

from riskbound.bounds import pac_bayes_bound
from riskbound.certification.claim import Finding
from riskbound.certification.hilbert import Space, Vector, require_hilbert_models
from riskbound.certification.job import Job, Outcome
from riskbound.certification.uniform import Family, UniformTheorem, least_bound
from riskbound.inputs import Array, Estimator

_PRIOR_SCALES = np.append(0, np.geomspace(1, 300, 31))
_POSTERIOR_SCALES = np.geomspace(0.5, 300, 100)


def check(job: Job) -> None:
    require_hilbert_models(job, "pac-bayes")


def run(job: Job, prior_share: float = 0.3) -> Outcome:
    return least_bound(job, "pac-bayes", _theorem, int(prior_share * len(job.sample)))


def _theorem(family: Family) -> UniformTheorem:
    space, priors, last = Space.of(family), {}, None
    # Weights, such as balanced ones, may depend on the counted rows, so the priors get none.
    for candidate, model in zip(family.candidates, family.models, strict=True):
        last = replace(family.pilot, weights=None).fit(candidate.estimator, start=last)
        priors[id(model)] = space.vector(last, with_margins=False)
    vector_of = cache(space.vector)
    choice = np.log(len(_PRIOR_SCALES) * len(priors))

    def theorem(model: Estimator, rows: Array, attacked: bool, delta: float) -> Finding:
        vector, prior, n = vector_of(model), priors[id(model)], int(rows.sum())
        lift = _Lift(prior, space.size, attacked)
        length = np.sqrt(lift.dot(vector, vector)) or 1.0
        cosine = lift.dot(vector, prior) / length / (np.sqrt(lift.dot(prior, prior)) or 1.0)
        margins = vector.robust_margins(attacked)[rows]
        angles = margins / (length * np.sqrt(space.squares[rows] + lift.squares))
        scales = _POSTERIOR_SCALES[:, None]
        distances = scales**2 - 2 * scales * _PRIOR_SCALES * min(cosine, 1) + _PRIOR_SCALES**2
        divergences = distances.min(axis=1) / 2 + choice
        errors = np.array([ndtr(-scale * angles).mean() for scale in _POSTERIOR_SCALES])
        best = _likely_best(errors, (divergences + np.log((n + 1) / delta)) / n)
        found = pac_bayes_bound(errors[best], divergences[best], n, confidence_level=1 - delta)
        parameters = {
            "posterior_scale": _POSTERIOR_SCALES[best],
            "prior_scale": _PRIOR_SCALES[distances[best].argmin()],
            "cosine": cosine,
            "divergence": divergences[best],
            "constant": lift.constant,
            "attack_constant": lift.attack_constant,
        }
        return Finding(float(np.mean(margins <= 0)), n, found.terms, parameters)

    return theorem


def _likely_best(errors: Array, limits: Array) -> int:
    """Where the kl inverse is least. The theorem holds for any choice, so roughly will do."""
    low, high = errors, np.ones(len(errors))
    for _ in range(20):
        middle = (low + high) / 2
        is_within = rel_entr(errors, middle) + rel_entr(1 - errors, 1 - middle) <= limits
        low, high = np.where(is_within, middle, low), np.where(is_within, high, middle)
    return int(high.argmin())


class _Lift:
    """Two more coordinates carry the intercept and the attack, in units that suit the prior."""

    def __init__(self, prior: Vector, size: float, attacked: bool) -> None:
        norm = np.sqrt(prior.squared_norm)

        def unit(value: float) -> float:
            balanced = np.sqrt(abs(value) * size / norm) if norm else size
            return float(np.clip(balanced, size / 10, 2 * size))

        self.constant, self.attack_constant = unit(prior.intercept), attacked * unit(prior.reach)
        self.squares = self.constant**2 + self.attack_constant**2

    def dot(self, one: Vector, other: Vector) -> float:
        total = one.squared_norm if one is other else one.score.dot(other.score)
        total += one.intercept * other.intercept / self.constant**2
        return total + (
            one.reach * other.reach / self.attack_constant**2 if self.attack_constant else 0
        )
