"""The margin bound for linear models and kernel SVMs. See docs/theory/rademacher.md."""

from collections.abc import Callable
from functools import cache
from typing import cast

import numpy as np

from riskbound.bounds import margin_bound
from riskbound.certification.budget import Budget
from riskbound.certification.claim import BoundTerms, Theorem
from riskbound.certification.job import Job, MethodResult
from riskbound.certification.methods.evidence import Evidence
from riskbound.certification.methods.hilbert import Space, Vector, require_hilbert_models
from riskbound.certification.methods.uniform import (
    ModelClass,
    UniformTheorem,
    for_stored,
    least_bound,
)
from riskbound.inputs import Estimator
from riskbound.quantities import Quantity


def check(job: Job) -> None:
    """Refuse a job unless its models are linear or kernel SVMs, on two classes."""
    require_hilbert_models(job, "margin")


def run(job: Job) -> MethodResult:
    """Train every candidate on all rows, and certify the one whose margin bound is least."""
    return least_bound(job, "margin", _theorem)


def recompute(stored: Evidence) -> Theorem:
    """Rebuild the margin theorem for a stored model."""
    return for_stored(_theorem, stored)


def _theorem(model_class: ModelClass) -> UniformTheorem:
    """Build the margin theorem for the models of one class."""
    space = Space.of(model_class)
    vector_of = cast(Callable[[Estimator], Vector], cache(space.vector))
    constant = space.size / 2

    def theorem(model: Estimator, quantity: Quantity, budget: Budget) -> BoundTerms:
        """Bound one model's error from its margins and its norm, intercept included."""
        rows = quantity.rows(model_class.counted.y)
        attacked = quantity.attacked
        vector = vector_of(model)
        n = int(rows.sum())
        margins = vector.robust_margins(attacked)[rows]
        norm = float(np.sqrt(vector.squared_norm + (vector.intercept / constant) ** 2))
        trace = float(space.squares[rows].sum() + n * constant**2)
        reach = attacked * space.shift
        bound = margin_bound(
            margins,
            norm,
            trace,
            reach=reach,
            reference=space.size / 4,
            confidence_level=budget.level,
        )
        parameters = {"norm": norm, "trace": trace, "constant": constant, "reach": reach}
        return BoundTerms(float(np.mean(margins <= 0)), n, bound.terms, parameters)

    return theorem
