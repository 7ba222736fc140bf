"""A vote's error, from its members' errors out of bag. See docs/theory/out-of-bag.md."""

from functools import partial

import numpy as np

from riskbound.bounds import pac_bayes_bound
from riskbound.certification.claim import Claim, Finding
from riskbound.certification.job import Job, NotApplicableError, Outcome
from riskbound.certification.sample import Sample
from riskbound.certification.search import Candidate
from riskbound.certification.uniform import fixed_families
from riskbound.inputs import Array, Estimator, Rows, class_index, take
from riskbound.parallel import run_tasks
from riskbound.resampling.lobag import LobagClassifier
from riskbound.robustness.audit import Audit
from riskbound.robustness.unwrap import Unwrapped, seeded, unwrap
from riskbound.threat import Attack


def check(job: Job) -> None:
    if job.grouped or job.sample.weights is not None:
        raise NotApplicableError("out-of-bag needs independent, unweighted rows. Use holdout.")
    for core in job.cores():
        if type(core) is not LobagClassifier:
            raise NotApplicableError(
                f"out-of-bag certifies the hard vote of a LobagClassifier, not a "
                f"{type(core).__name__}. Wrap the estimator in one."
            )


def run(job: Job) -> Outcome:
    pilot, counted = job.pilot()
    claim = job.claim(pilot)
    (path,) = job.search(pilot, claim.attack, len(job.sample)).paths()
    candidates = [each for family in fixed_families(path, pilot) for each in family]
    outcomes = [
        _certify(job, claim, each, pilot, counted, job.delta / len(candidates))
        for each in candidates
    ]
    return min(outcomes, key=lambda outcome: outcome.certificate.bound)


def _certify(
    job: Job, claim: Claim, candidate: Candidate, pilot: Sample, counted: Sample, delta: float
) -> Outcome:
    estimator = seeded(candidate.estimator, int(job.rng.integers(2**31)))
    parts = unwrap(estimator)
    if len(pilot):
        fixed = parts.core._settings(parts.transform(pilot.X))
        parts.core.param_grid = [{name: [value] for name, value in each.items()} for each in fixed]
    model = job.sample.fit(estimator)
    parts = unwrap(model)
    vote, X = parts.core, counted.X
    codes, tested = class_index(vote.classes_, counted.y), vote.out_of_bag_[:, len(pilot) :]
    tasks = [
        partial(_errors, Unwrapped(parts.steps, member), rows)
        for member, rows in zip(vote.estimators_, tested, strict=True)
    ]
    errors = np.stack(run_tasks(tasks, (X, codes, claim.attack), job.n_jobs), axis=1)
    choice = float(np.log(len(vote.results_)))

    def theorem(rows: Array, attacked: bool) -> Finding:
        own, masks = errors[int(attacked)].astype(float), tested.astype(float)
        alone = own.sum(axis=1), masks.sum(axis=1), choice, 2
        in_pairs = own @ own.T, masks @ masks.T, 2 * choice, 4
        findings = []
        for counts, sizes, divergence, factor in (alone, in_pairs):
            mean, n = float(np.mean(counts / np.maximum(sizes, 1))), int(sizes.min())
            terms = {"empirical": 0.0, "complexity": 1.0}
            if n:
                terms = dict(
                    pac_bayes_bound(
                        mean, divergence, n, factor=factor, confidence_level=1 - delta / 2
                    ).terms
                )
            parameters = {
                "factor": factor,
                "mean_error": mean,
                "smallest_count": n,
                "divergence": divergence,
            }
            by_vote = np.mean(2 * own.sum(axis=0) >= masks.sum(axis=0))
            findings.append(Finding(float(by_vote), len(counted), terms, parameters))
        return min(findings, key=lambda found: found.total)

    chosen = Candidate(candidate.estimator, {**candidate.params, **vote.best_params_})
    certificate = claim.prove(
        theorem, counted.y, method="out-of-bag", model=str(chosen), by_class=False
    )
    return Outcome(model, chosen, certificate, job.sample.index, counted.index)


def _errors(member: Estimator, rows: Array, X: Rows, codes: Array, attack: Attack) -> Array:
    """Where the member is wrong out of bag, and where it is not proven safe."""
    errors = np.zeros((2, len(codes)), dtype=bool)
    if rows.any():
        is_constant = len(member.core.classes_) == 1
        audit = Audit(
            member, take(X, np.flatnonzero(rows)), codes[rows], attack.scaled(not is_constant)
        )
        errors[:, rows] = audit.wrong, ~audit.proven
    return errors
