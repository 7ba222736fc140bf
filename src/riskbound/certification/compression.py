"""An SVM depends only on the rows at or inside its margin. See docs/theory/compression.md."""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from riskbound.bounds import compression_bound
from riskbound.bounds.contraction import largest_reach
from riskbound.certification.claim import Finding
from riskbound.certification.job import Job, NotApplicableError, Outcome
from riskbound.certification.sample import Sample
from riskbound.certification.search import Candidate
from riskbound.certification.training_rows import without_wild_rows
from riskbound.certification.uniform import fixed_families, require_two_classes
from riskbound.inputs import Array, Estimator, numbers
from riskbound.models.svc import RobustLinearSVC
from riskbound.robustness.audit import Audit
from riskbound.robustness.scores import Plane, is_svm, two_class_score
from riskbound.robustness.unwrap import unwrap
from riskbound.solvers.libsvm import capped
from riskbound.threat import Attack

_EXACT = (
    "The solver's answer stands in for the exact optimum, which the theorem is about. Every row "
    "that may support that optimum, given the duality gap, was counted."
)


def check(job: Job) -> None:
    require_two_classes(job, "compression")
    if job.sample.weights is not None:
        raise NotApplicableError(
            "compression takes no sample weights, which may depend on all rows."
        )
    for core in job.cores():
        is_convex = (
            type(core) is SVC and is_svm(core) and (core.kernel != "poly" or core.coef0 >= 0)
        )
        if not (is_convex or (type(core) is RobustLinearSVC and core.trim == 0)):
            raise NotApplicableError(
                "compression needs a unique optimum that only the support vectors determine: "
                f"RobustLinearSVC without trim, or SVC. This {type(core).__name__} has none."
            )
        if core.class_weight == "balanced" or np.isinf(core.C):
            raise NotApplicableError(
                "compression needs a finite C, and class weights that do not depend on the rows."
            )


def run(job: Job) -> Outcome:
    pilot, counted = job.pilot()
    claim = job.claim(pilot)
    claim = replace(claim, assumptions=(*claim.assumptions, _EXACT))
    paths = job.search(pilot, claim.attack, len(job.sample), with_kernels=False).paths()
    families = fixed_families([each for path in paths for each in path], pilot)
    candidates = [each for family in families for each in family]
    unconfined = Attack(claim.attack.radii, claim.attack.q)
    training, claim = without_wild_rows(job, job.sample, pilot, claim)
    tried = [_compress(each, training, counted, unconfined) for each in candidates]
    best = int(np.argmin([np.sum(support | ~audit.proven) for _, support, audit in tried]))
    (model, support, audit), level = tried[best], 1 - job.delta / len(candidates)

    def theorem(rows: Array, attacked: bool) -> Finding:
        errors = ~audit.proven if attacked else audit.wrong
        k, n = int(np.sum(support | errors)), len(counted)
        parameters = {"compressed": k, "candidates": len(candidates)}
        return Finding(
            errors.mean(), n, compression_bound(k, n, confidence_level=level).terms, parameters
        )

    name = str(candidates[best])
    certificate = claim.prove(theorem, counted.y, method="compression", model=name, by_class=False)
    return Outcome(model, candidates[best], certificate, training.index, counted.index)


def _compress(
    candidate: Candidate, sample: Sample, counted: Sample, attack: Attack
) -> tuple[Estimator, Array, Audit]:
    """The optimum with the smallest intercept, and the counted rows that may support it."""
    estimator = clone(candidate.estimator)
    capped(unwrap(estimator).core, len(sample))
    unwrap(estimator).core.set_params(tol=1e-8)
    # Stopping short does no harm here, as the gap widens the set of rows counted.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = sample.fit(estimator)
    parts = unwrap(model)
    core, X = parts.core, numbers(parts.transform(sample.X))
    score, y = two_class_score(core), np.where(sample.y == core.classes_[1], 1.0, -1.0)
    by_class = [(core.class_weight or {}).get(label, 1.0) for label in core.classes_]
    costs = core.C * np.where(y > 0, by_class[1], by_class[0])
    lengths = np.sqrt((X * X).sum(axis=1) if isinstance(score, Plane) else score.kernel.diagonal(X))
    levels = y * (score(X) - score.b)
    if isinstance(core, RobustLinearSVC):
        own = Attack.of(parts.transform(sample[:1].X), core.eps, core.attack_norm)
        levels -= own.reach(core.coef_[0])
        lengths += largest_reach(own, 2)
        floor = core.objective_ - core.duality_gap_
    else:
        floor = abs(core.dual_coef_).sum() - score.dot(score) / 2

    b = least_intercept(levels, y, costs) if getattr(core, "fit_intercept", True) else 0.0
    core.intercept_ = np.array([b])
    if isinstance(core, SVC):
        # libsvm predicts from this private copy, which has the opposite sign.
        core._intercept_ = -core.intercept_
    objective = score.dot(score) / 2 + costs @ np.maximum(0, 1 - levels - y * b)
    # Strong convexity bounds the error in w, and that bounds each level's and the intercept's.
    error = np.sqrt(2 * (max(objective - floor, 0) + 1e-13 * objective))
    # A row is counted unless it is shown to be clear, which a NaN never shows.
    is_clear = levels + y * b > 1 + error * (lengths + lengths.max())
    support = np.isin(counted.index, sample.index[~is_clear])
    return model, support, Audit(model, counted.X, counted.y, attack)


def least_intercept(levels: Array, y: Array, costs: Array) -> float:
    """The b nearest to 0 among those that minimise Σ costs·max(0, 1 - levels - y b)."""
    kinks = y * (1 - levels)
    order = np.argsort(kinks)
    slopes = np.cumsum(costs[order]) - costs[y > 0].sum()
    flat = 1e-12 * costs.sum()
    return float(
        np.clip(0, kinks[order][np.argmax(slopes >= -flat)], kinks[order][np.argmax(slopes > flat)])
    )
