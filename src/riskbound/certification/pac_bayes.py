"""A Gaussian posterior around the model, against a learnt prior. See docs/theory/pac-bayes.md."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import ndtr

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
        findings = []
        for scale in _POSTERIOR_SCALES:
            distances = scale**2 - 2 * scale * _PRIOR_SCALES * min(cosine, 1) + _PRIOR_SCALES**2
            divergence = float(distances.min() / 2 + choice)
            voters_error = float(ndtr(-scale * angles).mean())
            found = pac_bayes_bound(voters_error, divergence, n, confidence_level=1 - delta)
            parameters = {
                "posterior_scale": scale,
                "prior_scale": _PRIOR_SCALES[distances.argmin()],
                "cosine": cosine,
                "divergence": divergence,
                "constant": lift.constant,
                "attack_constant": lift.attack_constant,
            }
            findings.append(Finding(float(np.mean(margins <= 0)), n, found.terms, parameters))
        return min(findings, key=lambda each: each.total)

    return theorem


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
