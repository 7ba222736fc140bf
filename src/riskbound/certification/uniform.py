"""For theorems that hold for every model of a class at once, so that all rows may train it.

Candidates that differ only in how the model is picked from its class form a family. Choosing
within a family is free; the families share δ.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from riskbound.certification.claim import Claim, Finding
from riskbound.certification.job import Job, NotApplicableError, Outcome, learns_its_kernel
from riskbound.certification.sample import Sample
from riskbound.certification.search import Candidate
from riskbound.certification.training_rows import without_wild_rows
from riskbound.inputs import Array, Estimator, as_given, numbers
from riskbound.robustness.kernels import gamma_of
from riskbound.robustness.scores import is_svm
from riskbound.robustness.unwrap import unwrap

_KERNEL_SETTINGS = "kernel", "gamma", "degree", "coef0"

# From a model, a mask of counted rows, whether they are attacked, and δ.
UniformTheorem = Callable[[Estimator, Array, bool, float], Finding]


@dataclass(frozen=True, eq=False)
class Family:
    """Candidates, and their models trained on every row, on features that the pilot rows fixed."""

    candidates: list[Candidate]
    models: list[Estimator]
    training: Sample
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


def least_bound(
    job: Job, method: str, theorem_of: Callable[[Family], UniformTheorem], n_uncounted: int = 0
) -> Outcome:
    """Certify the candidate whose bound is least. A method may set further rows aside."""
    families = job.remember("families", lambda: _trained_families(job))
    if n_uncounted:
        first, rest = job.split(max(n_uncounted, len(job.pilot()[0])))
        first = first[np.isin(first.index, families[0].training.index)]
        families = [replace(family, pilot=first, counted=rest) for family in families]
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
    return Outcome(model, candidate, certificate, families[0].training.index, counted.index)


def weight_norm(estimator: Estimator) -> float:
    return float(getattr(unwrap(estimator).core, "weight_norm", 2))


def fixed_families(candidates: list[Candidate], pilot: Sample) -> list[list[Candidate]]:
    """The candidates by family, their preprocessing and kernel fixed on the pilot rows."""
    grouped: dict[str, list[Candidate]] = {}
    for each in candidates:
        parts = unwrap(each.estimator)
        kernel = [getattr(parts.core, name) for name in _KERNEL_SETTINGS if is_svm(parts.core)]
        key = joblib.hash((parts.steps, weight_norm(each.estimator), kernel))
        grouped.setdefault(key, []).append(each)
    return [_with_fixed_features(family, pilot) for family in grouped.values()]


def _with_fixed_features(family: list[Candidate], pilot: Sample) -> list[Candidate]:
    parts, before = unwrap(family[0].estimator), []
    if parts.steps:
        fitted = make_pipeline(*clone(list(parts.steps))).fit(as_given(pilot.X), pilot.y)
        before = [("fixed", FrozenEstimator(fitted))]
    settings = {}
    if is_svm(parts.core) and learns_its_kernel(parts.core):
        settings["gamma"] = gamma_of(
            parts.core, numbers(fitted.transform(as_given(pilot.X)) if before else pilot.X)
        )
    cores = [clone(unwrap(each.estimator).core).set_params(**settings) for each in family]
    return [
        Candidate(Pipeline([*before, ("model", core)]) if before else core, each.params)
        for each, core in zip(family, cores, strict=True)
    ]


def _trained_families(job: Job) -> list[Family]:
    pilot, counted = job.pilot()
    claim = job.claim(pilot)
    paths = job.search(pilot, claim.attack, len(job.sample), with_kernels=False).paths()
    families, (training, claim) = [], without_wild_rows(job, job.sample, pilot, claim)
    pilot = pilot[np.isin(pilot.index, training.index)]
    for candidates in fixed_families([each for path in paths for each in path], pilot):
        models: list[Estimator] = []
        for candidate in candidates:
            models.append(training.fit(candidate.estimator, start=models[-1] if models else None))
        families.append(Family(candidates, models, training, pilot, counted, claim, job.rng))
    return families
