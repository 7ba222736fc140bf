"""A vote's error, from its members' errors out of bag. See docs/theory/pac-bayes.md."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from riskbound.bounds import pac_bayes_bound
from riskbound.certification.budget import Budget
from riskbound.certification.claim import BoundTerms, Claim, Theorem
from riskbound.certification.job import Job, MethodResult, NotApplicableError
from riskbound.certification.methods.evidence import Evidence
from riskbound.certification.methods.uniform import by_model_class
from riskbound.certification.selection.candidates import Candidate
from riskbound.certification.splits import Sample
from riskbound.inputs import Array, Estimator, Rows, class_index, take
from riskbound.parallel import run_tasks
from riskbound.quantities import Quantity
from riskbound.resampling.lobag import LobagClassifier, settings_of
from riskbound.resampling.members import bootstrap, out_of_bag
from riskbound.threat import ThreatModel
from riskbound.verification.engine import Verification
from riskbound.verification.families.votes import Vote
from riskbound.verification.registry import read_model
from riskbound.wrappers import seeded, unwrap


def check(job: Job) -> None:
    """Refuse groups, sample weights, and any model but a `LobagClassifier`."""
    if job.is_grouped or job.splits.sample.weights is not None:
        raise NotApplicableError("out-of-bag needs independent, unweighted rows. Use holdout.")
    for core in job.models.cores:
        if type(core) is not LobagClassifier:
            raise NotApplicableError(
                f"out-of-bag certifies the hard vote of a LobagClassifier, not a "
                f"{type(core).__name__}. Wrap the estimator in one."
            )


def run(job: Job) -> MethodResult:
    """Train each candidate's vote on all rows, and keep the one whose bound is least."""
    pilot, counted = job.splits.pilot()
    claim = job.claim(pilot)
    (path,) = job.models.search(pilot, claim.threat, len(job.splits.sample)).paths()
    candidates = [candidate for alike in by_model_class(path, pilot) for candidate in alike]
    results = [
        _certify(job, claim, candidate, pilot, counted, len(candidates)) for candidate in candidates
    ]
    return min(results, key=lambda result: result.certificate.bound)


def recompute(stored: Evidence) -> Theorem:
    """Rebuild the theorem for a stored vote, drawing its resamples again from their seed."""
    model = read_model(stored.model)
    settings = next(iter(stored.parameters.values()))
    assert isinstance(model.core, Vote)
    n = len(stored.training)
    rng = np.random.default_rng(int(settings["resampling_seed"]))
    masks = out_of_bag(bootstrap(n, len(model.core.members), rng), n)[:, len(stored.pilot) :]
    choice = 2 * settings["divergence"] / settings["factor"]
    members = [replace(model, steps=model.steps + m.steps, core=m.core) for m in model.core.members]
    return _theorem(members, model.classes_, masks, stored.counted, stored.threat, choice, {}, None)


def _certify(
    job: Job, claim: Claim, candidate: Candidate, pilot: Sample, counted: Sample, shares: int
) -> MethodResult:
    """Train one candidate's vote and certify it, as one of `shares` that share δ."""
    estimator = seeded(candidate.estimator, int(job.rng.integers(2**31)))
    parts = unwrap(estimator)
    if len(pilot):
        fixed = settings_of(parts.core, parts.transform(pilot.X))
        parts.core.param_grid = [
            {name: [value] for name, value in setting.items()} for setting in fixed
        ]
    model = job.splits.sample.fit(estimator)
    parts = unwrap(model)
    vote = parts.core
    members = [replace(parts, core=member) for member in parts.core.estimators_]
    masks = vote.out_of_bag_[:, len(pilot) :]
    choice = float(np.log(len(vote.results_)))
    seed = {"resampling_seed": vote.random_state}
    theorem = _theorem(
        members, vote.classes_, masks, counted, claim.threat, choice, seed, job.n_jobs
    )
    chosen = Candidate(candidate.estimator, {**candidate.params, **vote.best_params_})
    certificate = claim.prove(
        theorem, counted.y, method="out-of-bag", model=str(chosen), shares=shares, by_class=False
    )
    return MethodResult(model, chosen, certificate, job.splits.sample, counted)


def _theorem(
    members: Sequence[Estimator],
    classes: Array,
    tested: Array,
    counted: Sample,
    threat: ThreatModel,
    choice: float,
    settings: dict[str, float],
    n_jobs: int | None,
) -> Theorem:
    """Verify each member on the counted rows that it is `tested` on, and build the theorem.

    `choice` is the divergence paid for choosing among settings, and `settings` are further
    parameters to record.
    """
    tasks = [partial(_errors, member, rows) for member, rows in zip(members, tested, strict=True)]
    shared = counted.X, class_index(classes, counted.y), threat.for_codes(classes)
    errors = np.stack(run_tasks(tasks, shared, n_jobs), axis=1)

    def theorem(quantity: Quantity, budget: Budget) -> BoundTerms:
        """Take the lesser of the bounds from single members' errors and from those of pairs."""
        failures = errors[int(quantity.attacked)].astype(float)
        masks = tested.astype(float)
        alone = failures.sum(axis=1), masks.sum(axis=1), choice, 2
        in_pairs = failures @ failures.T, masks @ masks.T, 2 * choice, 4
        findings = []
        for counts, sizes, divergence, factor in (alone, in_pairs):
            mean = float(np.mean(counts / np.maximum(sizes, 1)))
            n = int(sizes.min())
            terms = {"empirical": 0.0, "complexity": 1.0}
            if n:
                terms = dict(
                    pac_bayes_bound(
                        mean, divergence, n, factor=factor, confidence_level=budget.shared(2).level
                    ).terms
                )
            parameters = {
                "factor": factor,
                "mean_error": mean,
                "smallest_count": n,
                "divergence": divergence,
                **settings,
            }
            by_vote = np.mean(2 * failures.sum(axis=0) >= masks.sum(axis=0))
            findings.append(BoundTerms(float(by_vote), len(counted), terms, parameters))
        return min(findings, key=lambda finding: finding.total)

    return theorem


def _errors(member: Estimator, rows: Array, X: Rows, codes: Array, threat: ThreatModel) -> Array:
    """Mark where the member is wrong out of bag, and where it is not proven safe."""
    errors = np.zeros((2, len(codes)), dtype=bool)
    if rows.any():
        verified = Verification(member, take(X, np.flatnonzero(rows)), codes[rows], threat)
        errors[:, rows] = verified.wrong, ~verified.proven
    return errors
