"""Train on the rows that the model fails on, and count them. See docs/theory/compression.md."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskbound.bounds import compression_bound
from riskbound.certification import holdout
from riskbound.certification.claim import Claim, Finding
from riskbound.certification.job import Job, NotApplicableError, Outcome
from riskbound.certification.sample import Sample
from riskbound.certification.search import Candidate
from riskbound.certification.uniform import fixed_families
from riskbound.certification.wild_cells import TameRange
from riskbound.inputs import Array, Estimator, row_hashes
from riskbound.robustness.audit import Audit
from riskbound.robustness.unwrap import seeded


@dataclass(frozen=True)
class Schedule:
    """The numbers of rounds after which the loop may stop. They share δ."""

    stops: tuple[int, ...]
    hardest_first: bool
    # Each round picks this share of the rows picked so far, and at least one.
    growth: float


WARM = Schedule(stops=(8,), hardest_first=True, growth=0.0)
COLD = Schedule(stops=(15, 30, 50, 70), hardest_first=False, growth=0.1)


def check(job: Job) -> None:
    if job.grouped:
        raise NotApplicableError("pick-to-learn needs independent rows. With groups, use holdout.")
    if job.sample.weights is not None:
        raise NotApplicableError(
            "pick-to-learn takes no sample weights, which may depend on all rows."
        )


def run(job: Job, schedule: Schedule = WARM) -> Outcome:
    """Start from the model that the hold-out method would certify."""
    found = holdout.prepare(job)
    start, counted = found.training, found.held_out
    return _certify("pick-to-learn", job, found.claim, found.candidate, start, counted, schedule)


def run_cold(job: Job, schedule: Schedule = COLD) -> Outcome:
    """Start from nothing but the pilot rows' preprocessing. The candidates share δ."""
    pilot, counted = job.pilot()
    claim = job.claim(pilot)
    paths = job.search(pilot, claim.attack, len(counted) // 10 + 1, with_kernels=False).paths()
    # Few rows are ever picked, so a named model's gentler settings have nothing to offer.
    paths = [paths[0][-5::2]] if job.is_named else paths
    candidates = [each for family in fixed_families(paths[0], pilot) for each in family]
    outcomes = [
        _certify(
            "pick-to-learn-cold", job, claim, each, pilot[:0], counted, schedule, len(candidates)
        )
        for each in candidates
    ]
    return min(outcomes, key=lambda outcome: outcome.certificate.bound)


def _certify(
    method: str,
    job: Job,
    claim: Claim,
    candidate: Candidate,
    start: Sample,
    counted: Sample,
    schedule: Schedule,
    n_candidates: int = 1,
) -> Outcome:
    estimator = seeded(candidate.estimator, int(job.rng.integers(2**31)))
    wild: list[int] = []
    if job.is_named:
        uncounted = start if len(start) else job.pilot()[0]
        wild = np.flatnonzero(TameRange.learn(uncounted.X).is_wild(counted.X)).tolist()
    stops = list(_loop(estimator, start, counted, claim, schedule, wild))
    model, picked, audit = min(stops, key=lambda stop: _kept(stop[1], ~stop[2].proven))
    level = 1 - job.delta / (len(schedule.stops) * n_candidates)

    def theorem(rows: Array, attacked: bool) -> Finding:
        # The picks were made under attack, so the clean statement counts the same rows.
        k, n = _kept(picked, ~audit.proven), len(counted)
        error = np.mean(~audit.proven if attacked else audit.wrong)
        terms = compression_bound(k, n, confidence_level=level).terms
        return Finding(float(error), n, terms, {"compressed": k, "picked": len(picked)})

    certificate = claim.prove(
        theorem, counted.y, method=method, model=str(candidate), by_class=False
    )
    return Outcome(model, candidate, certificate, (start + counted[picked]).index, counted.index)


def _kept(picked: Array, unsafe: Array) -> int:
    return len(np.union1d(picked, np.flatnonzero(unsafe)))


def _loop(
    estimator: Estimator,
    start: Sample,
    counted: Sample,
    claim: Claim,
    schedule: Schedule,
    wild: Sequence[int] = (),
) -> Iterator[tuple[Estimator, Array, Audit]]:
    """The model, the picked rows and the audit at each stop. Wild rows are counted unpicked."""
    X, picked, model = counted.X, np.zeros(0, dtype=int), None
    # Ties are broken by the rows' values, never by their positions.
    keys = _keys(counted)
    for rounds in range(max(schedule.stops) + 1):
        rows = start + counted[picked]
        if not rows.has_two_classes():
            # Until then the model is one that fails on every row of a class it has not seen.
            open_ = np.flatnonzero(~np.isin(counted.y, rows.y))
            if not len(open_):
                raise ValueError("The counted rows hold only one class. Add rows of another.")
            picked = np.append(picked, open_[keys[open_].argmin()])
            continue
        model = rows.fit(estimator, start=model)
        audit = Audit(model, X, counted.y, claim.attack)
        open_ = np.setdiff1d(np.flatnonzero(~audit.proven), [*picked, *wild])
        if rounds in schedule.stops or not len(open_):
            yield model, picked, audit
        if not len(open_):
            return
        hardness = _hardness(model, audit, counted, claim)[open_]
        order = np.lexsort((keys[open_], -hardness if schedule.hardest_first else hardness))
        picked = np.append(picked, open_[order[: max(1, int(schedule.growth * len(picked)))]])


def _hardness(model: Estimator, audit: Audit, counted: Sample, claim: Claim) -> Array:
    if claim.attack.is_active:
        return -audit.floors
    if not hasattr(model, "decision_function"):
        return np.zeros(len(counted))
    scores = np.reshape(model.decision_function(counted.X), (len(counted), -1))
    return np.asarray(np.abs(scores.max(axis=1)))


def _keys(sample: Sample) -> Array:
    return row_hashes(pd.DataFrame({"x": row_hashes(sample.X), "y": sample.y}))
