"""Eq 41 of Oneto et al., fed with a proven bound. See docs/theory/complexity.md."""

from collections.abc import Mapping

import numpy as np

from riskbound.bounds import local_rademacher_bound
from riskbound.certification.job import Job, Outcome
from riskbound.certification.linear_view import require_planes
from riskbound.certification.rademacher import certify_by_complexity


def check(job: Job) -> None:
    require_planes(job, "local-rademacher")


def run(job: Job) -> Outcome:
    return certify_by_complexity(job, "local-rademacher", _terms)


def _terms(loss: float, complexity: float, n: int, delta: float) -> Mapping[str, float]:
    def local(r: float) -> float:
        return float(min(np.sqrt(2 * r), complexity + 1 / np.sqrt(n)))

    return local_rademacher_bound(loss, local, n, confidence_level=1 - delta).terms
