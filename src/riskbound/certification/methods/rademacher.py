"""The contraction certificate, which holds for all planes at once: docs/theory/rademacher.md."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from riskbound.bounds import rademacher_bound
from riskbound.bounds.contraction import SampledMean, sample_suprema
from riskbound.bounds.svm import MULTIPLES, SHARES
from riskbound.certification.budget import Budget
from riskbound.certification.claim import BoundTerms, Theorem
from riskbound.certification.job import Job, MethodResult
from riskbound.certification.methods.evidence import Evidence
from riskbound.certification.methods.linear_features import Features, plane, require_planes
from riskbound.certification.methods.uniform import (
    ModelClass,
    UniformTheorem,
    for_stored,
    least_bound,
    weight_norm,
)
from riskbound.inputs import Array, Estimator, Matrix
from riskbound.quantities import Quantity
from riskbound.threat import Ball, norm
from riskbound.wrappers import unwrap

N_DRAWS = 10_000
DRAWS_SHARE_OF_DELTA = 0.05

# From the ramp loss, an upper bound on its complexity, n and δ, to the terms of a bound.
Formula = Callable[[float, float, int, Budget], Mapping[str, float]]


def check(job: Job) -> None:
    require_planes(job, "rademacher")


def run(job: Job) -> MethodResult:
    return least_bound(job, "rademacher", partial(by_complexity, _global_terms))


def recompute(stored: Evidence) -> Theorem:
    return for_stored(partial(by_complexity, _global_terms), stored)


def _global_terms(loss: float, complexity: float, n: int, budget: Budget) -> Mapping[str, float]:
    return rademacher_bound(loss, complexity, n, confidence_level=budget.level).terms


def by_complexity(formula: Formula, model_class: ModelClass) -> UniformTheorem:
    return partial(_WeightBall.around(model_class).apply, formula)


@dataclass(frozen=True, eq=False)
class _WeightBall:
    """All planes w·(x - centre) + v·constant with ‖(w, v)‖_p ≤ 1. No counted row shapes it."""

    features: Features
    p: float
    centre: Array
    constant: float
    reference_margin: float
    model_class: ModelClass

    @classmethod
    def around(cls, model_class: ModelClass) -> "_WeightBall":
        model, pilot, threat = model_class.models[0], model_class.pilot, model_class.threat
        features = Features.of(model, model_class.counted, threat)
        cores = [unwrap(candidate.estimator).core for candidate in model_class.candidates]
        seen = Features.of(model, pilot, threat) if len(pilot) else None
        p, (centre, spread) = weight_norm(model), features.frame(seen, threat)
        has_intercept = any(getattr(core, "fit_intercept", True) for core in cores)
        if model_class.stored:
            settings = next(iter(model_class.stored.values()))
            p, has_intercept = settings["weight_norm"], bool(settings["constant"])
        radii = [core.radius for core in cores if hasattr(core, "radius")]
        reference = 1 / float(np.median(radii)) if radii and not len(pilot) else spread / 2
        return cls(
            features, p, centre * has_intercept, spread * has_intercept, reference, model_class
        )

    def apply(
        self, formula: Formula, model: Estimator, quantity: Quantity, budget: Budget
    ) -> BoundTerms:
        """The least bound over the grid of margins, for a plane scaled into the ball."""
        rows, attacked = quantity.rows(self.model_class.counted.y), quantity.attacked
        w, b = plane(model)
        folded = (b + w @ self.centre) / self.constant if self.constant else 0.0
        if b != 0 and not self.constant:
            raise ValueError("The model has an intercept although fit_intercept is False.")
        size = float(norm(np.append(w, folded), self.p)) or 1.0
        margins = self.features.margins(model, attacked)[rows]
        n, (of_draws, of_margins) = len(margins), budget.split(DRAWS_SHARE_OF_DELTA)
        sampled = self._suprema[rows.tobytes()][attacked]
        supremum = sampled.upper(of_draws.delta)
        if self.model_class.stored:
            # These are other draws. The stored mean stands unless they show it to be too low.
            stored = self.model_class.stored[quantity]["mean_supremum"] / size
            supremum = max(stored, sampled.mean - sampled.spread)
        findings = []
        for multiple, share in zip(MULTIPLES, SHARES, strict=True):
            rho, (of_margin, _) = size * self.reference_margin * multiple, of_margins.split(share)
            loss = float(np.clip(1 - margins / rho, 0, 1).mean())
            terms = formula(loss, 2 * size * supremum / (rho * n), n, of_margin)
            parameters = {
                "weight_norm": self.p,
                "norm": size,
                "margin": rho,
                "constant": self.constant,
                "mean_supremum": size * supremum,
                "delta_of_margin": of_margin.delta,
                "delta_of_draws": of_draws.delta,
            }
            findings.append(BoundTerms(float(np.mean(margins <= 0)), n, terms, parameters))
        return min(findings, key=lambda found: found.total)

    @cached_property
    def _suprema(self) -> dict[bytes, list[SampledMean]]:
        """Without the attacker and with, by the mask of all counted rows or of one class."""
        y, attack = self.features.y, self.features.ball
        classes = [y == sign for sign in np.unique(y)]
        attack = Ball(np.append(attack.radii, 0), attack.q)
        parts, attacks = list(map(self._lifted, classes)), [attack.scaled(0), attack]
        found = sample_suprema(parts, attacks, self.p, N_DRAWS, self.model_class.rng)
        masks = [np.ones(len(y), dtype=bool), *classes]
        return {mask.tobytes(): each for mask, each in zip(masks, found, strict=False)}

    def _lifted(self, rows: Array) -> Matrix:
        X, y = self.features.X[rows], self.features.y[rows, None]
        constant = np.full(y.shape, self.constant)
        if sparse.issparse(X):
            return (sparse.hstack([X, constant]) * y).tocsr()
        return np.hstack([X - self.centre, constant]) * y
