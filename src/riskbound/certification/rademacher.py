"""The contraction certificate, which holds for all planes at once: docs/theory/rademacher.md."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from riskbound.bounds.contraction import SampledMean, sample_suprema
from riskbound.certification.claim import Finding
from riskbound.certification.job import Job, Outcome
from riskbound.certification.linear_view import (
    Features,
    families,
    plane,
    require_planes,
    with_fixed_steps,
)
from riskbound.certification.sample import Sample
from riskbound.certification.search import Candidate
from riskbound.inputs import Array, Estimator
from riskbound.robustness.unwrap import unwrap
from riskbound.threat import Attack, norm

N_DRAWS = 10_000
DRAWS_SHARE_OF_DELTA = 0.05
# The margins tried are these multiples of a reference margin. The shares add up to less than 1.
_STEPS = np.arange(-40, 41)
_MULTIPLES = 2.0 ** (_STEPS / 2)
_SHARES = 1 / (1.5 * (np.abs(_STEPS) + 1) * (np.abs(_STEPS) + 2))

# From the ramp loss, an upper bound on its complexity, n and δ, to the terms of a bound.
Formula = Callable[[float, float, int, float], dict[str, float]]


def check(job: Job) -> None:
    require_planes(job, "rademacher")


def run(job: Job) -> Outcome:
    return certify_by_complexity(job, "rademacher", _global_terms)


def _global_terms(loss: float, complexity: float, n: int, delta: float) -> dict[str, float]:
    confidence = float(np.sqrt(2 * np.log(1 / delta) / n))
    return {"empirical": loss, "complexity": complexity, "confidence": confidence}


def certify_by_complexity(job: Job, method: str, formula: Formula) -> Outcome:
    """Train every candidate and keep the one with the least bound."""
    pilot, counted = job.pilot()
    claim = job.claim(pilot)
    search = job.search(pilot, claim.attack, len(job.sample))
    balls = families([each for path in search.paths() for each in path], _weight_norm)
    # Within a family the choice is free, since the theorem covers all its planes at once.
    delta = job.delta / len(balls)
    everyone, tried = np.ones(len(counted), dtype=bool), []
    for family in balls:
        ball, model = None, None
        for candidate in with_fixed_steps(family, pilot):
            model = job.sample.fit(candidate.estimator, start=model)
            ball = ball or _Ball.around(job, family, model, pilot, counted, claim.attack)
            found = ball.apply(formula, model, everyone, claim.attack.is_active, delta)
            tried.append((found.total, candidate, model, ball))
    _, candidate, model, best = min(tried, key=lambda each: each[0])
    certificate = claim.prove(
        lambda rows, attacked: best.apply(formula, model, rows, attacked, delta),
        counted.y,
        method=method,
        model=str(candidate),
    )
    return Outcome(model, candidate, certificate, job.sample.index, counted.index)


def _weight_norm(estimator: Estimator) -> float:
    return float(getattr(unwrap(estimator).core, "weight_norm", 2))


@dataclass(frozen=True, eq=False)
class _Ball:
    """All planes w·(x - centre) + v·constant with ‖(w, v)‖_p ≤ 1. No counted row shapes it."""

    features: Features
    p: float
    centre: Array
    constant: float
    reference_margin: float
    rng: np.random.Generator
    sampled: dict[bytes, list[SampledMean]]

    @classmethod
    def around(
        cls,
        job: Job,
        family: list[Candidate],
        model: Estimator,
        pilot: Sample,
        counted: Sample,
        attack: Attack,
    ) -> "_Ball":
        features = Features.of(model, counted, attack)
        cores = [unwrap(candidate.estimator).core for candidate in family]
        p, centre, spread = _weight_norm(model), np.zeros(features.X.shape[1]), 1.0
        if len(pilot):
            seen = Features.of(model, pilot, attack).X
            centre = centre if sparse.issparse(seen) else seen.mean(axis=0)
            spread = float(np.sqrt(((seen * seen).mean(axis=0) - centre**2).max().clip(min=0)))
        elif attack.is_bounded and not sparse.issparse(features.X):
            centre, spread = (attack.low + attack.high) / 2, (attack.high - attack.low).max() / 2
        spread = spread or 1.0
        has_intercept = any(getattr(core, "fit_intercept", True) for core in cores)
        radii = [core.radius for core in cores if hasattr(core, "radius")]
        reference = 1 / float(np.median(radii)) if radii and not len(pilot) else spread / 2
        return cls(
            features, p, centre * has_intercept, spread * has_intercept, reference, job.rng, {}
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
        supremum = self._suprema(rows)[attacked].upper(draws_delta)
        findings = []
        for multiple, share in zip(_MULTIPLES, _SHARES, strict=True):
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

    def _suprema(self, rows: Array) -> list[SampledMean]:
        """Without the attacker, then with."""
        if (key := rows.tobytes()) not in self.sampled:
            X, y, attack = self.features.X[rows], self.features.y[rows], self.features.attack
            constant = np.full((len(y), 1), self.constant)
            if sparse.issparse(X):
                lifted = (sparse.hstack([X, constant]) * y[:, None]).tocsr()
            else:
                lifted = np.hstack([X - self.centre, constant]) * y[:, None]
            attack = Attack(np.append(attack.radii, 0), attack.q)
            attacks = [attack.scaled(0), attack]
            self.sampled[key] = sample_suprema(lifted, attacks, self.p, N_DRAWS, self.rng)
        return self.sampled[key]
