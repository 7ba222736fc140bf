"""The contraction certificate, which holds for all planes at once: docs/theory/rademacher.md."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from riskbound.bounds import rademacher_bound
from riskbound.bounds.contraction import SampledMean, sample_suprema
from riskbound.bounds.svm import MULTIPLES, SHARES
from riskbound.certification.claim import Finding
from riskbound.certification.job import Job, Outcome
from riskbound.certification.linear_view import Features, plane, require_planes
from riskbound.certification.uniform import Family, least_bound, weight_norm
from riskbound.inputs import Array, Estimator, Matrix
from riskbound.robustness.unwrap import unwrap
from riskbound.threat import Attack, norm

N_DRAWS = 10_000
DRAWS_SHARE_OF_DELTA = 0.05

# From the ramp loss, an upper bound on its complexity, n and δ, to the terms of a bound.
Formula = Callable[[float, float, int, float], Mapping[str, float]]


def check(job: Job) -> None:
    require_planes(job, "rademacher")


def run(job: Job) -> Outcome:
    return certify_by_complexity(job, "rademacher", _global_terms)


def _global_terms(loss: float, complexity: float, n: int, delta: float) -> Mapping[str, float]:
    return rademacher_bound(loss, complexity, n, confidence_level=1 - delta).terms


def certify_by_complexity(job: Job, method: str, formula: Formula) -> Outcome:
    return least_bound(job, method, lambda family: partial(_Ball.around(family).apply, formula))


@dataclass(frozen=True, eq=False)
class _Ball:
    """All planes w·(x - centre) + v·constant with ‖(w, v)‖_p ≤ 1. No counted row shapes it."""

    features: Features
    p: float
    centre: Array
    constant: float
    reference_margin: float
    rng: np.random.Generator

    @classmethod
    def around(cls, family: Family) -> "_Ball":
        model, pilot, attack = family.models[0], family.pilot, family.claim.attack
        features = Features.of(model, family.counted, attack)
        cores = [unwrap(candidate.estimator).core for candidate in family.candidates]
        seen = Features.of(model, pilot, attack) if len(pilot) else None
        p, (centre, spread) = weight_norm(model), features.frame(seen, attack)
        has_intercept = any(getattr(core, "fit_intercept", True) for core in cores)
        radii = [core.radius for core in cores if hasattr(core, "radius")]
        reference = 1 / float(np.median(radii)) if radii and not len(pilot) else spread / 2
        return cls(
            features, p, centre * has_intercept, spread * has_intercept, reference, family.rng
        )

    def apply(
        self, formula: Formula, model: Estimator, rows: Array, attacked: bool, delta: float
    ) -> Finding:
        """The least bound over the grid of margins, for a plane scaled into the ball."""
        w, b = plane(model)
        folded = (b + w @ self.centre) / self.constant if self.constant else 0.0
        if b != 0 and not self.constant:
            raise ValueError("The model has an intercept although fit_intercept is False.")
        size = float(norm(np.append(w, folded), self.p)) or 1.0
        margins = self.features.margins(model, attacked)[rows]
        n, draws_delta = len(margins), DRAWS_SHARE_OF_DELTA * delta
        supremum = self._suprema[rows.tobytes()][attacked].upper(draws_delta)
        findings = []
        for multiple, share in zip(MULTIPLES, SHARES, strict=True):
            rho, share_of_delta = (
                size * self.reference_margin * multiple,
                share * (delta - draws_delta),
            )
            loss = float(np.clip(1 - margins / rho, 0, 1).mean())
            terms = formula(loss, 2 * size * supremum / (rho * n), n, share_of_delta)
            parameters = {
                "weight_norm": self.p,
                "norm": size,
                "margin": rho,
                "constant": self.constant,
                "mean_supremum": size * supremum,
                "delta_of_margin": share_of_delta,
                "delta_of_draws": draws_delta,
            }
            findings.append(Finding(float(np.mean(margins <= 0)), n, terms, parameters))
        return min(findings, key=lambda found: found.total)

    @cached_property
    def _suprema(self) -> dict[bytes, list[SampledMean]]:
        """Without the attacker and with, by the mask of all counted rows or of one class."""
        y, attack = self.features.y, self.features.attack
        classes = [y == sign for sign in np.unique(y)]
        attack = Attack(np.append(attack.radii, 0), attack.q)
        parts, attacks = list(map(self._lifted, classes)), [attack.scaled(0), attack]
        found = sample_suprema(parts, attacks, self.p, N_DRAWS, self.rng)
        masks = [np.ones(len(y), dtype=bool), *classes]
        return {mask.tobytes(): each for mask, each in zip(masks, found, strict=False)}

    def _lifted(self, rows: Array) -> Matrix:
        X, y = self.features.X[rows], self.features.y[rows, None]
        constant = np.full(y.shape, self.constant)
        if sparse.issparse(X):
            return (sparse.hstack([X, constant]) * y).tocsr()
        return np.hstack([X - self.centre, constant]) * y
