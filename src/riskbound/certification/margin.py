"""The margin bound for linear models and kernel SVMs. See docs/theory/svm.md."""

from functools import cache

import numpy as np

from riskbound.bounds import margin_bound
from riskbound.certification.claim import Finding
from riskbound.certification.hilbert import Space, require_hilbert_models
from riskbound.certification.job import Job, Outcome
from riskbound.certification.uniform import Family, UniformTheorem, least_bound
from riskbound.inputs import Array, Estimator


def check(job: Job) -> None:
    require_hilbert_models(job, "margin")


def run(job: Job) -> Outcome:
    return least_bound(job, "margin", _theorem)


def _theorem(family: Family) -> UniformTheorem:
    space = Space.of(family)
    vector_of, constant = cache(space.vector), space.size / 2

    def theorem(model: Estimator, rows: Array, attacked: bool, delta: float) -> Finding:
        vector, n = vector_of(model), int(rows.sum())
        margins = vector.robust_margins(attacked)[rows]
        norm = float(np.sqrt(vector.squared_norm + (vector.intercept / constant) ** 2))
        trace, reach = float(space.squares[rows].sum() + n * constant**2), attacked * space.shift
        found = margin_bound(
            margins, norm, trace, reach=reach, reference=space.size / 4, confidence_level=1 - delta
        )
        parameters = {"norm": norm, "trace": trace, "constant": constant, "reach": reach}
        return Finding(float(np.mean(margins <= 0)), n, found.terms, parameters)

    return theorem
