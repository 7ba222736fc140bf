"""Train on the rows that the model fails on, and count them. See docs/theory/compression.md."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskbound.certification.budget import Budget
from riskbound.certification.claim import BoundTerms, Claim, Theorem
from riskbound.certification.job import Job, MethodResult, NotApplicableError
from riskbound.certification.methods import holdout
from riskbound.certification.methods.compression import compressed
from riskbound.certification.methods.evidence import Evidence
from riskbound.certification.methods.uniform import by_model_class
from riskbound.certification.selection.candidates import Candidate
from riskbound.certification.selection.wild_cells import TameRange
from riskbound.certification.splits import Sample
from riskbound.inputs import Array, Estimator, Trainable, row_hashes
from riskbound.quantities import Quantity
from riskbound.verification.engine import Verification
from riskbound.wrappers import seeded


@dataclass(frozen=True)
class Schedule:
    """The numbers of rounds after which the loop may stop. They share δ."""

    stops: tuple[int, ...]
    hardest_first: bool
    # Each round picks this share of the rows picked so far, and at least one.
    growth: float


# Other orders and numbers of picks gave looser bounds on the tables of benchmarks/methods.py.
WARM = Schedule(stops=(8,), hardest_first=True, growth=0.0)
COLD = Schedule(stops=(15, 30, 50, 70), hardest_first=False, growth=0.1)


def check(job: Job) -> None:
    """Refuse groups and sample weights."""
    if job.is_grouped:
        raise NotApplicableError("pick-to-learn needs independent rows. With groups, use holdout.")
    if job.splits.sample.weights is not None:
        raise NotApplicableError(
            "pick-to-learn takes no sample weights, which may depend on all rows."
        )


def run(job: Job, schedule: Schedule = WARM) -> MethodResult:
    """Certify by picking rows, starting from the model that the hold-out method would certify."""
    prepared = holdout.prepare(job)
    start = prepared.training
    counted = prepared.held_out
    return _certify(
        "pick-to-learn", job, prepared.claim, prepared.candidate, start, counted, schedule
    )


def run_cold(job: Job) -> MethodResult:
    """Certify by picking rows, starting from nothing but the pilot rows' preprocessing.

    The candidates share δ.
    """
    pilot, counted = job.splits.pilot()
    claim = job.claim(pilot)
    paths = job.models.search(pilot, claim.threat, len(counted) // 10 + 1, is_linear=True).paths()
    # Few rows are ever picked, so a named model's gentler settings have nothing to offer.
    paths = [paths[0][-5::2]] if job.models.is_named else paths
    candidates = [candidate for alike in by_model_class(paths[0], pilot) for candidate in alike]
    results = [
        _certify(
            "pick-to-learn-cold",
            job,
            claim,
            candidate,
            pilot[:0],
            counted,
            COLD,
            len(candidates),
        )
        for candidate in candidates
    ]
    return min(results, key=lambda result: result.certificate.bound)


def _certify(
    method: str,
    job: Job,
    claim: Claim,
    candidate: Candidate,
    start: Sample,
    counted: Sample,
    schedule: Schedule,
    n_candidates: int = 1,
) -> MethodResult:
    """Run the picking loop for one candidate, and certify the stop that keeps the fewest rows."""
    estimator = seeded(candidate.estimator, int(job.rng.integers(2**31)))
    wild: list[int] = []
    if job.models.is_named:
        uncounted = start if len(start) else job.splits.pilot()[0]
        wild = np.flatnonzero(TameRange.learn(uncounted.X).is_wild(counted.X)).tolist()
    stops = list(_loop(estimator, start, counted, claim, schedule, wild))
    model, picked, verified = min(stops, key=lambda stop: _kept(stop[1], ~stop[2].proven))

    def theorem(quantity: Quantity, budget: Budget) -> BoundTerms:
        """Bound the error by the number of rows that were picked or are not proven safe."""
        # The picks were made under attack, so the clean statement counts the same rows.
        errors = quantity.values(verified.wrong, ~verified.proven)
        return compressed(_kept(picked, ~verified.proven), errors, budget, picked=len(picked))

    name = str(candidate)
    shares = len(schedule.stops) * n_candidates
    certificate = claim.prove(
        theorem, counted.y, method=method, model=name, shares=shares, by_class=False
    )
    return MethodResult(model, candidate, certificate, start + counted[picked], counted)


def recompute(stored: Evidence) -> Theorem:
    """Rebuild the theorem for a stored model.

    The picked rows are the counted ones that the model was trained on.
    """
    rows = Verification(stored.model, stored.counted.X, stored.counted.y, stored.threat)
    picked = np.flatnonzero(np.isin(stored.counted.index, stored.training.index))

    def theorem(quantity: Quantity, budget: Budget) -> BoundTerms:
        """Bound the error by the stored count, or by the rows' own if that is larger."""
        k = max(stored.parameters[quantity]["compressed"], _kept(picked, ~rows.proven))
        return compressed(int(k), quantity.values(rows.wrong, ~rows.proven), budget)

    return theorem


def _kept(picked: Array, unsafe: Array) -> int:
    """Count the rows that the compression keeps: those picked, and those not proven safe."""
    return len(np.union1d(picked, np.flatnonzero(unsafe)))


def _loop(
    estimator: Trainable,
    start: Sample,
    counted: Sample,
    claim: Claim,
    schedule: Schedule,
    wild: Sequence[int] = (),
) -> Iterator[tuple[Estimator, Array, Verification]]:
    """Train, and pick counted rows that the model fails on, round after round.

    At each stop it yields the model, the picked rows and the verification. Wild rows are counted
    unpicked.
    """
    X = counted.X
    picked = np.zeros(0, dtype=int)
    model: Estimator | None = None
    # Ties are broken by the rows' values, never by their positions.
    keys = _keys(counted)
    for rounds in range(max(schedule.stops) + 1):
        rows = start + counted[picked]
        if not rows.has_two_classes():
            # Until then the model is one that fails on every row of a class it has not seen.
            pickable = np.flatnonzero(~np.isin(counted.y, rows.y))
            if not len(pickable):
                raise ValueError("The counted rows hold only one class. Add rows of another.")
            picked = np.append(picked, pickable[keys[pickable].argmin()])
            continue
        model = rows.fit(estimator, start=model)
        verified = Verification(model, X, counted.y, claim.threat)
        pickable = np.setdiff1d(np.flatnonzero(~verified.proven), [*picked, *wild])
        if rounds in schedule.stops or not len(pickable):
            yield model, picked, verified
        if not len(pickable):
            return
        hardness = _hardness(model, verified, counted, claim)[pickable]
        order = np.lexsort((keys[pickable], -hardness if schedule.hardest_first else hardness))
        picked = np.append(picked, pickable[order[: max(1, int(schedule.growth * len(picked)))]])


def _hardness(model: Estimator, verified: Verification, counted: Sample, claim: Claim) -> Array:
    """Rate how badly the model fails on each counted row, given that it does."""
    if claim.threat.is_active:
        return -verified.margin_lower_bounds
    if not hasattr(model, "decision_function"):
        return np.zeros(len(counted))
    scores = np.reshape(model.decision_function(counted.X), (len(counted), -1))
    return np.asarray(np.abs(scores.max(axis=1)))


def _keys(sample: Sample) -> Array:
    """Hash each row with its label, to break ties by value."""
    return row_hashes(pd.DataFrame({"x": row_hashes(sample.X), "y": sample.y}))
