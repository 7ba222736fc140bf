"""For theorems that hold for every model of a class at once, so that all rows may train it.

Candidates that differ only in how the model is picked from one class are tried together.
Choosing within a class is free; the classes share δ.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from riskbound.certification.budget import Budget
from riskbound.certification.claim import BoundTerms, Claim, Theorem
from riskbound.certification.job import (
    Job,
    MethodResult,
    NotApplicableError,
    once_per_job,
    without_wild_rows,
)
from riskbound.certification.methods.evidence import Evidence
from riskbound.certification.selection.candidates import Candidate
from riskbound.certification.selection.choices import learns_its_kernel
from riskbound.certification.splits import Sample
from riskbound.inputs import Estimator, as_given, to_float
from riskbound.quantities import Quantity
from riskbound.threat import ThreatModel
from riskbound.verification.families.kernel.kernels import gamma_of
from riskbound.verification.readers.scikit_learn import is_svm
from riskbound.wrappers import unwrap

_KERNEL_SETTINGS = "kernel", "gamma", "degree", "coef0"


@dataclass(frozen=True, eq=False)
class ModelClass:
    """Candidates, and their models trained on every row, on features that the pilot rows fixed.

    For a stored model there are no candidates, and `stored` holds its certificates' parameters.
    """

    candidates: list[Candidate]
    models: list[Estimator]
    training: Sample
    pilot: Sample
    counted: Sample
    threat: ThreatModel
    rng: np.random.Generator
    stored: Mapping[Quantity, Mapping[str, float]] | None = None


# The theorem for any model of the class, once the work that they share is done.
UniformTheorem = Callable[[Estimator, Quantity, Budget], BoundTerms]
TheoremOf = Callable[[ModelClass], UniformTheorem]


def require_two_classes(job: Job, method: str) -> None:
    if job.is_grouped:
        raise NotApplicableError(f"{method} needs independent rows. With groups, use holdout.")
    if (n_classes := len(np.unique(job.splits.sample.y))) != 2:
        raise NotApplicableError(
            f"{method} is proven for two classes, and y has {n_classes}. "
            "Keep two of them, or use holdout."
        )


def least_bound(job: Job, method: str, theorem_of: TheoremOf, n_uncounted: int = 0) -> MethodResult:
    """Certify the candidate whose bound is least. A method may set further rows aside."""
    classes, claim = _trained_classes(job)
    training = classes[0].training
    if n_uncounted:
        first, rest = job.splits.after(max(n_uncounted, len(job.splits.pilot()[0])))
        classes = [
            replace(each, pilot=first.among(training.index), counted=rest) for each in classes
        ]
    counted, tried = classes[0].counted, []
    for each in classes:
        theorem = theorem_of(each)
        for candidate, model in zip(each.candidates, each.models, strict=True):
            found = theorem(model, claim.headline, claim.budget.shared(len(classes)))
            tried.append((found.total, candidate, model, theorem))
    _, candidate, model, theorem = min(tried, key=lambda each: each[0])
    certificate = claim.prove(
        partial(theorem, model), counted.y, method=method, model=str(candidate), shares=len(classes)
    )
    return MethodResult(model, candidate, certificate, training, counted)


def for_stored(theorem_of: TheoremOf, stored: Evidence) -> Theorem:
    rows, rng = (stored.training, stored.pilot, stored.counted), np.random.default_rng(0)
    alone = ModelClass([], [stored.model], *rows, stored.threat, rng, stored.parameters)
    return partial(theorem_of(alone), stored.model)


def weight_norm(estimator: Estimator) -> float:
    return float(getattr(unwrap(estimator).core, "weight_norm", 2))


def by_model_class(candidates: list[Candidate], pilot: Sample) -> list[list[Candidate]]:
    """The candidates by class, their preprocessing and kernel fixed on the pilot rows."""
    grouped: dict[str, list[Candidate]] = {}
    for each in candidates:
        parts = unwrap(each.estimator)
        kernel = [getattr(parts.core, name) for name in _KERNEL_SETTINGS if is_svm(parts.core)]
        key = joblib.hash((parts.steps, weight_norm(each.estimator), kernel))
        grouped.setdefault(key, []).append(each)
    return [_with_fixed_features(alike, pilot) for alike in grouped.values()]


def _with_fixed_features(alike: list[Candidate], pilot: Sample) -> list[Candidate]:
    parts, before = unwrap(alike[0].estimator), []
    if parts.steps:
        fitted = make_pipeline(*clone(list(parts.steps))).fit(as_given(pilot.X), pilot.y)
        before = [("fixed", FrozenEstimator(fitted))]
    settings = {}
    if is_svm(parts.core) and learns_its_kernel(parts.core):
        settings["gamma"] = gamma_of(
            parts.core, to_float(fitted.transform(as_given(pilot.X)) if before else pilot.X)
        )
    cores = [clone(unwrap(each.estimator).core).set_params(**settings) for each in alike]
    return [
        Candidate(Pipeline([*before, ("model", core)]) if before else core, each.params)
        for each, core in zip(alike, cores, strict=True)
    ]


@once_per_job
def _trained_classes(job: Job) -> tuple[list[ModelClass], Claim]:
    pilot, counted = job.splits.pilot()
    claim = job.claim(pilot)
    paths = job.models.search(pilot, claim.threat, len(job.splits.sample), is_linear=True).paths()
    classes, (training, claim) = [], without_wild_rows(job, job.splits.sample, pilot, claim)
    pilot = pilot.among(training.index)
    for candidates in by_model_class([each for path in paths for each in path], pilot):
        models: list[Estimator] = []
        for candidate in candidates:
            models.append(training.fit(candidate.estimator, start=models[-1] if models else None))
        classes.append(
            ModelClass(candidates, models, training, pilot, counted, claim.threat, job.rng)
        )
    return classes, claim
