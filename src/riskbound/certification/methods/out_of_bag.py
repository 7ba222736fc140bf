"""A vote's error, from its members' errors out of bag. See docs/theory/out-of-bag.md."""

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
    if job.is_grouped or job.splits.sample.weights is not None:
        raise NotApplicableError("out-of-bag needs independent, unweighted rows. Use holdout.")
    for core in job.models.cores:
        if type(core) is not LobagClassifier:
            raise NotApplicableError(
                f"out-of-bag certifies the hard vote of a LobagClassifier, not a "
                f"{type(core).__name__}. Wrap the estimator in one."
            )


def run(job: Job) -> MethodResult:
    pilot, counted = job.splits.pilot()
    claim = job.claim(pilot)
    (path,) = job.models.search(pilot, claim.threat, len(job.splits.sample)).paths()
    candidates = [each for alike in by_model_class(path, pilot) for each in alike]
    results = [_certify(job, claim, each, pilot, counted, len(candidates)) for each in candidates]
    return min(results, key=lambda result: result.certificate.bound)


def recompute(stored: Evidence) -> Theorem:
    """The resamples are drawn again from their seed."""
    model, settings = read_model(stored.model), next(iter(stored.parameters.values()))
    assert isinstance(model.core, Vote)
    n, rng = len(stored.training), np.random.default_rng(int(settings["resampling_seed"]))
    masks = out_of_bag(bootstrap(n, len(model.core.members), rng), n)[:, len(stored.pilot) :]
    choice = 2 * settings["divergence"] / settings["factor"]
    members = [replace(model, steps=model.steps + m.steps, core=m.core) for m in model.core.members]
    return _theorem(members, model.classes_, masks, stored.counted, stored.threat, choice, {}, None)


def _certify(
    job: Job, claim: Claim, candidate: Candidate, pilot: Sample, counted: Sample, shares: int
) -> MethodResult:
    estimator = seeded(candidate.estimator, int(job.rng.integers(2**31)))
    parts = unwrap(estimator)
    if len(pilot):
        fixed = settings_of(parts.core, parts.transform(pilot.X))
        parts.core.param_grid = [{name: [value] for name, value in each.items()} for each in fixed]
    model = job.splits.sample.fit(estimator)
    parts = unwrap(model)
    vote, members = parts.core, [replace(parts, core=each) for each in parts.core.estimators_]
    masks, choice = vote.out_of_bag_[:, len(pilot) :], float(np.log(len(vote.results_)))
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
    members: list[Estimator],
    classes: Array,
    tested: Array,
    counted: Sample,
    threat: ThreatModel,
    choice: float,
    settings: dict[str, float],
    n_jobs: int | None,
) -> Theorem:
    tasks = [partial(_errors, member, rows) for member, rows in zip(members, tested, strict=True)]
    shared = counted.X, class_index(classes, counted.y), threat.for_codes(classes)
    errors = np.stack(run_tasks(tasks, shared, n_jobs), axis=1)

    def theorem(quantity: Quantity, budget: Budget) -> BoundTerms:
        own, masks = errors[int(quantity.attacked)].astype(float), tested.astype(float)
        alone = own.sum(axis=1), masks.sum(axis=1), choice, 2
        in_pairs = own @ own.T, masks @ masks.T, 2 * choice, 4
        findings = []
        for counts, sizes, divergence, factor in (alone, in_pairs):
            mean, n = float(np.mean(counts / np.maximum(sizes, 1))), int(sizes.min())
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
            by_vote = np.mean(2 * own.sum(axis=0) >= masks.sum(axis=0))
            findings.append(BoundTerms(float(by_vote), len(counted), terms, parameters))
        return min(findings, key=lambda found: found.total)

    return theorem


def _errors(member: Estimator, rows: Array, X: Rows, codes: Array, threat: ThreatModel) -> Array:
    """Where the member is wrong out of bag, and where it is not proven safe."""
    errors = np.zeros((2, len(codes)), dtype=bool)
    if rows.any():
        verified = Verification(member, take(X, np.flatnonzero(rows)), codes[rows], threat)
        errors[:, rows] = verified.wrong, ~verified.proven
    return errors
