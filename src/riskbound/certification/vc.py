"""The VC bound for robust halfspaces. See docs/theory/vc.md."""

import numpy as np

from riskbound.bounds import vc_bound
from riskbound.certification.claim import Finding
from riskbound.certification.job import Job, Outcome
from riskbound.certification.linear_view import Features, require_planes
from riskbound.certification.uniform import Family, UniformTheorem, least_bound
from riskbound.inputs import Array, Estimator

_FORMS = "tight", "relative"


def check(job: Job) -> None:
    require_planes(job, "vc")


def run(job: Job) -> Outcome:
    return least_bound(job, "vc", _theorem)


def _theorem(family: Family) -> UniformTheorem:
    features = Features.of(family.models[0], family.counted, family.claim.attack)
    dimension = features.X.shape[1] + 1

    def theorem(model: Estimator, rows: Array, attacked: bool, delta: float) -> Finding:
        error, n = float(np.mean(features.errors(model, attacked)[rows])), int(rows.sum())
        level = 1 - delta / len(_FORMS)
        bounds = [vc_bound(error, dimension, n, confidence_level=level, form=f) for f in _FORMS]
        return Finding(error, n, min(bounds, key=float).terms, {"dimension": dimension})

    return theorem
