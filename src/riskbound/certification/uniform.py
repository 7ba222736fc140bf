"""For theorems that hold for every model of a class at once, so that all rows may train it.

Candidates that differ only in how the model is picked from its class form a family. Choosing
within a family is free; the families share δ.
"""

from collections.abc import Callable
from dataclasses import dataclass

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from riskbound.certification.claim import Claim, Finding
from riskbound.certification.job import Job, NotApplicableError, Outcome
from riskbound.certification.sample import Sample
from riskbound.certification.search import Candidate
from riskbound.inputs import Array, Estimator
from riskbound.robustness.unwrap import unwrap

# From a model, a mask of counted rows, whether they are attacked, and δ.
UniformTheorem = Callable[[Estimator, Array, bool, float], Finding]


@dataclass(frozen=True, eq=False)
class Family:
    """Candidates, and their models trained on every row, on features that the pilot rows fixed."""

    candidates: list[Candidate]
    models: list[Estimator]
    pilot: Sample
    counted: Sample
    claim: Claim
    rng: np.random.Generator


def require_two_classes(job: Job, method: str) -> None:
    if job.grouped:
        raise NotApplicableError(f"{method} needs independent rows. With groups, use holdout.")
    if (n_classes := len(np.unique(job.sample.y))) != 2:
        raise NotApplicableError(
            f"{method} is proven for two classes, and y has {n_classes}. "
            "Keep two of them, or use holdout."
        )


def least_bound(job: Job, method: str, theorem_of: Callable[[Family], UniformTheorem]) -> Outcome:
    """Certify the candidate whose bound is least."""
    families = job.remember("families", lambda: _trained_families(job))
    delta, tried = job.delta / len(families), []
    counted, claim = families[0].counted, families[0].claim
    everyone = np.ones(len(counted), dtype=bool)
    for family in families:
        theorem = theorem_of(family)
        for candidate, model in zip(family.candidates, family.models, strict=True):
            found = theorem(model, everyone, claim.attack.is_active, delta)
            tried.append((found.total, candidate, model, theorem))
    _, candidate, model, theorem = min(tried, key=lambda each: each[0])
    certificate = claim.prove(
        lambda rows, attacked: theorem(model, rows, attacked, delta),
        counted.y,
        method=method,
        model=str(candidate),
    )
    return Outcome(model, candidate, certificate, job.sample.index, counted.index)


def weight_norm(estimator: Estimator) -> float:
    return float(getattr(unwrap(estimator).core, "weight_norm", 2))


def fixed_families(candidates: list[Candidate], pilot: Sample) -> list[list[Candidate]]:
    """The candidates by family, their preprocessing fitted on the pilot rows once and for all."""
    grouped: dict[str, list[Candidate]] = {}
    for each in candidates:
        key = joblib.hash((unwrap(each.estimator).steps, weight_norm(each.estimator)))
        grouped.setdefault(key, []).append(each)
    return [_with_fixed_steps(family, pilot) for family in grouped.values()]


def _with_fixed_steps(family: list[Candidate], pilot: Sample) -> list[Candidate]:
    steps = unwrap(family[0].estimator).steps
    if not steps:
        return family
    fixed = FrozenEstimator(make_pipeline(*clone(list(steps))).fit(pilot.X, pilot.y))
    return [
        Candidate(Pipeline([("fixed", fixed), ("model", unwrap(each.estimator).core)]), each.params)
        for each in family
    ]


def _trained_families(job: Job) -> list[Family]:
    pilot, counted = job.pilot()
    claim = job.claim(pilot)
    paths = job.search(pilot, claim.attack, len(job.sample)).paths()
    families = []
    for candidates in fixed_families([each for path in paths for each in path], pilot):
        models: list[Estimator] = []
        for candidate in candidates:
            models.append(job.sample.fit(candidate.estimator, start=models[-1] if models else None))
        families.append(Family(candidates, models, pilot, counted, claim, job.rng))
    return families
