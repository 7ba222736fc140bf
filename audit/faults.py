"""Faults to plant, each with the simulation and the independent calculation that should see it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from unittest.mock import patch

from audit import pins
from audit.cases import CASES, Case
from riskbound import RobustLinearClassifier, bounds, rademacher_complexity
from riskbound.certification import training
from riskbound.certification.methods import METHODS, holdout, pac_bayes, rademacher, uniform
from riskbound.certification.selection.choices import OwnModel


def relaxation_as_complexity():
    """The paper's eq 74, read as a guarantee."""

    def run(job):
        (ball, *_), counted = job.models.cores, job.splits.pilot()[1]
        X = (counted.X - counted.X.mean(axis=0)) / counted.X.std(axis=0)
        found = rademacher_complexity(ball, X, counted.y, n_draws=5, refine=False, random_state=0)

        def terms(loss, _, n, budget):
            complexity = max(0, found.relaxation)
            return bounds.rademacher_bound(loss, complexity, n, confidence_level=budget.level).terms

        return uniform.least_bound(job, "rademacher", partial(rademacher.by_complexity, terms))

    faulty = METHODS["rademacher"]._replace(run=run)
    return patch.dict(METHODS, {"rademacher": faulty})


def tuning_on_the_holdout():
    honest = holdout.prepare

    def prepare(job):
        first = OwnModel(job.models.candidates[0].estimator, None)
        found = honest(replace(job, models=first))
        models = {each: found.training.fit(each.estimator) for each in job.models.candidates}
        best = max(models, key=lambda each: models[each].score(found.held_out.X, found.held_out.y))
        return replace(found, candidate=best, model=models[best])

    return patch.object(holdout, "prepare", prepare)


def pac_bayes_without_its_factor():
    return patch.object(pac_bayes, "pac_bayes_bound", partial(bounds.pac_bayes_bound, factor=1))


def delta_not_shared():
    honest = training._shared_claim
    return patch.object(training, "_shared_claim", lambda job, _, rows: honest(job, 1, rows))


@dataclass(frozen=True)
class Fault:
    plant: Callable
    case: Case
    method: str | list[str]
    pin: Callable[[], bool]


FAULTS = {
    "the relaxation as the complexity": Fault(
        relaxation_as_complexity,
        replace(
            CASES["more features than rows"],
            n=200,
            core=RobustLinearClassifier(eps=0.1),
            grid={"radius": [10]},
        ),
        "rademacher",
        pins.contraction,
    ),
    "tuning on the hold-out": Fault(
        tuning_on_the_holdout,
        replace(CASES["coin flips"], grid={"C": [0.03, 3], "eps": [0, 0.1, 0.3]}, eps="0sd"),
        "holdout",
        pins.untouched_holdout,
    ),
    "PAC-Bayes without its factor 2": Fault(
        pac_bayes_without_its_factor,
        replace(CASES["rows on the boundary"], n=2000),
        "pac-bayes",
        pins.pac_bayes,
    ),
    "δ not shared out": Fault(
        delta_not_shared,
        replace(CASES["Gaussian classes"], n=90),
        ["holdout", "pick-to-learn", "compression"],
        pins.shared_delta,
    ),
}
