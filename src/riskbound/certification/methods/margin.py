"""The margin bound for linear models and kernel SVMs. See docs/theory/svm.md."""

from functools import cache

import numpy as np

from riskbound.bounds import margin_bound
from riskbound.certification.budget import Budget
from riskbound.certification.claim import BoundTerms, Theorem
from riskbound.certification.job import Job, MethodResult
from riskbound.certification.methods.evidence import Evidence
from riskbound.certification.methods.hilbert import Space, require_hilbert_models
from riskbound.certification.methods.uniform import (
    ModelClass,
    UniformTheorem,
    for_stored,
    least_bound,
)
from riskbound.inputs import Estimator
from riskbound.quantities import Quantity


def check(job: Job) -> None:
    require_hilbert_models(job, "margin")


def run(job: Job) -> MethodResult:
    return least_bound(job, "margin", _theorem)


def recompute(stored: Evidence) -> Theorem:
    return for_stored(_theorem, stored)


def _theorem(model_class: ModelClass) -> UniformTheorem:
    space = Space.of(model_class)
    vector_of, constant = cache(space.vector), space.size / 2

    def theorem(model: Estimator, quantity: Quantity, budget: Budget) -> BoundTerms:
        rows, attacked = quantity.rows(model_class.counted.y), quantity.attacked
        vector, n = vector_of(model), int(rows.sum())
        margins = vector.robust_margins(attacked)[rows]
        norm = float(np.sqrt(vector.squared_norm + (vector.intercept / constant) ** 2))
        trace, reach = float(space.squares[rows].sum() + n * constant**2), attacked * space.shift
        found = margin_bound(
            margins,
            norm,
            trace,
            reach=reach,
            reference=space.size / 4,
            confidence_level=budget.level,
        )
        parameters = {"norm": norm, "trace": trace, "constant": constant, "reach": reach}
        return BoundTerms(float(np.mean(margins <= 0)), n, found.terms, parameters)

    return theorem
