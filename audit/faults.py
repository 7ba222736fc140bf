"""Faults to plant, each with the simulation and the independent calculation that should see it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from unittest.mock import patch

from audit import pins
from audit.cases import CASES, Case
from riskbound import RobustLinearClassifier, bounds, rademacher_complexity
from riskbound.certification import classifier, holdout, pac_bayes, rademacher


def relaxation_as_complexity():
    """The paper's eq 74, read as a guarantee."""

    def run(job):
        (ball, *_), counted = job.cores(), job.pilot()[1]
        X = (counted.X - counted.X.mean(axis=0)) / counted.X.std(axis=0)
        found = rademacher_complexity(ball, X, counted.y, n_draws=5, refine=False, random_state=0)

        def terms(loss, _, n, delta):
            complexity = max(0, found.relaxation)
            return bounds.rademacher_bound(loss, complexity, n, confidence_level=1 - delta).terms

        return rademacher.certify_by_complexity(job, "rademacher", terms)

    faulty = classifier._METHODS["rademacher"]._replace(run=run)
    return patch.dict(classifier._METHODS, {"rademacher": faulty})


def tuning_on_the_holdout():
    honest = holdout.prepare

    def prepare(job):
        training, held_out, claim, _ = honest(replace(job, param_grid=None, _remembered={}))
        scores = {
            each: training.fit(each.estimator).score(held_out.X, held_out.y)
            for each in job.candidates()
        }
        return training, held_out, claim, max(scores, key=scores.get)

    return patch.object(holdout, "prepare", prepare)


def pac_bayes_without_its_factor():
    return patch.object(pac_bayes, "pac_bayes_bound", partial(bounds.pac_bayes_bound, factor=1))


def delta_not_shared():
    def keep_delta(job, **changes):
        return replace(job, **changes | {"delta": job.delta})

    return patch.object(classifier, "replace", keep_delta)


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
