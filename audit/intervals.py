"""Intervals and sets of classes, against truths that are listed point by point."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeRegressor

from audit.lattice_world import (
    GROUP_SIZES,
    POINTS,
    REGIONS,
    Classes,
    Numbers,
    by_point,
    draw,
    moved,
)
from riskbound import Attack
from riskbound.certification.decisions import coverage_evaluation
from riskbound.certification.fitted import prove_fitted
from riskbound.certification.interval_training import prove_intervals
from riskbound.certification.ledger import Ledger
from riskbound.certification.spec import Spec
from riskbound.data import Data
from riskbound.predictors.fitted import FittedModel
from riskbound.predictors.reported_numbers import ReportedNumbers
from riskbound.quantities.goal import Goal
from riskbound.quantities.metrics import ERROR
from riskbound.verification.interval_regressor import IntervalRegressor

# It reaches the neighbouring points' leaves.
EPS = 0.7
_STEPS_TO_CAP = 400


def fitted(estimator, world):
    points, y, _ = draw(world, 1500, np.random.default_rng(0))
    return estimator.fit(POINTS[points], y)


@cache
def plane():
    return fitted(LinearRegression(), Numbers())


@cache
def trees(**loss):
    booster = GradientBoostingRegressor(n_estimators=6, learning_rate=0.5, random_state=0, **loss)
    return fitted(booster, Numbers())


@cache
def whole_numbers():
    return DecisionTreeRegressor(random_state=0).fit(POINTS, np.round(Numbers.means))


@cache
def log_plane():
    model = TransformedTargetRegressor(LinearRegression(), func=np.log, inverse_func=np.exp)
    return fitted(model, Numbers(is_logarithm=True))


@cache
def band():
    low, high = (trees(loss="quantile", alpha=alpha) for alpha in (0.2, 0.8))
    return IntervalRegressor(trees(), low=low, high=high)


@cache
def scaled():
    scale = DecisionTreeRegressor(random_state=0).fit(POINTS, Numbers.spreads)
    return IntervalRegressor(plane(), scale=scale)


@cache
def planes(n_classes=4):
    return fitted(LogisticRegression(max_iter=1000), Classes(n_classes))


@cache
def forest():
    return fitted(RandomForestClassifier(4, max_depth=4, random_state=0), Classes())


@dataclass(frozen=True, eq=False)
class Truths:
    """What is true of a model at each point, if each feature moves by up to `eps`."""

    world: Numbers | Classes
    model: Any
    eps: float

    @cached_property
    def _answers(self):
        answer = self.model.predict_interval if self.world.is_regression else self.model.predict_set
        return by_point(answer(moved(self.eps)))

    @cached_property
    def _range(self):
        predictions = by_point(self.model.predict(moved(self.eps)))
        return predictions.min(axis=1), predictions.max(axis=1)

    def missed(self, label=None, is_helped=False):
        """The chance of a miss, if the attacker does harm or else helps."""
        if self.world.is_regression:
            lower, upper = np.moveaxis(self._answers, 2, 0)
            if is_helped:
                return self.world.outside(lower.min(axis=1), upper.max(axis=1))
            return self.world.outside(lower.max(axis=1), upper.min(axis=1))
        is_held = self._answers.any(axis=1) if is_helped else self._answers.all(axis=1)
        return (self.world.chances * ~is_held).sum(axis=1) if label is None else ~is_held[:, label]

    def beyond(self, tolerance):
        """The chance of an error beyond a tolerance, as users write it."""
        lowest, highest = self._range
        if tolerance.endswith("%"):
            share = float(tolerance[:-1]) / 100
            return self.world.outside(highest / (1 + share), lowest / (1 - share))
        return self.world.outside(highest - float(tolerance), lowest + float(tolerance))

    def capped_error(self, cap):
        """The mean error as a share of the cap, which is the mean chance of each smaller one."""
        lowest, highest = self._range
        errors = cap * (np.arange(_STEPS_TO_CAP)[:, None] + 0.5) / _STEPS_TO_CAP
        return self.world.outside(highest - errors, lowest + errors).mean(axis=0)

    def shifts(self, metric):
        """How far the prediction can rise or fall, less an allowance for rounding."""
        lowest, highest = self._range
        predictions = self.model.predict(POINTS)
        return (highest - predictions if metric == "max_rise" else predictions - lowest) - 1e-9


@dataclass(frozen=True, eq=False)
class Scenario:
    """`model` makes a fitted model, and `asked` holds the goal's arguments beside the level of 90%.

    The rows are sliced by region, or in so many lots at random.
    """

    model: Callable[[], Any]
    world: Numbers | Classes = field(default_factory=Numbers)
    asked: dict = field(default_factory=dict)
    n: int = 300
    eps: float = EPS
    by: str | int | None = None
    is_grouped: bool = False

    def data(self, rng):
        points, y, groups = draw(self.world, self.n, rng, self.is_grouped)
        by = None
        if self.by == "region":
            by = pd.Series(REGIONS[points], name="region")
        elif self.by is not None:
            by = pd.Series(rng.integers(self.by, size=len(y)), name="lot")
        is_regression = self.world.is_regression
        data = Data.of(POINTS[points], y, by=by, groups=groups, is_regression=is_regression)
        # The checks on the rows have an audit of their own.
        return replace(data, is_checked=True)

    def prove(self, data, spec):
        """The decision, and the model that it speaks of."""
        proof = prove_fitted(FittedModel.of(self.model()), data, spec)
        return proof.decision, proof.model

    def statements(self, delta, rng):
        level = {"interval" if self.world.is_regression else "sets": 0.9}
        goal = Goal.of(**level | self.asked)
        spec = Spec(attack=Attack(self.eps), goal=goal, confidence_level=1 - delta, seed=rng)
        decision, model = self.prove(self.data(rng), spec)
        truths = {False: Truths(self.world, model, 0.0), True: Truths(self.world, model, self.eps)}
        sets = {
            "headline": [each for top in decision.scorecard for each in (top, top.clean)],
            "classes": decision.certificate.per_class.values(),
            # A segment's true share is not worked out.
            "weaknesses": [each for each in decision.weaknesses if not each.segment],
        }
        return {
            name: [self._turned(each, truths[each.bounded.attacked]) for each in claims]
            for name, claims in sets.items()
            if claims
        }

    def _turned(self, claim, truths):
        """A bound beside its truth, as shares, so that it fails where the truth is larger."""
        weights = self._weights(claim.slice, claim.label)
        bound = claim.bound
        if claim.metric == "half_width":
            # It is no estimate, and so has no slack to show.
            reach = np.diff(truths.model.predict_interval(POINTS)).max() / 2
            return (1.0, 1.0) if reach <= bound + 1e-9 else (0.0, 1.0)
        if claim.metric == "error_gap":
            truth = self._gap(claim, truths)
        elif claim.metric == "error":
            truth = weights @ truths.missed(claim.label)
        elif claim.metric == "within_tolerance":
            truth = 1 - weights @ truths.beyond(claim.tolerance)
        elif claim.metric == "mae":
            truth = weights @ truths.capped_error(claim.cap)
            bound /= claim.cap
        else:
            truth = weights @ (truths.shifts(claim.metric) > bound)
            bound = 1 - claim.interval
        return (bound, truth) if claim.side == "upper" else (1 - bound, 1 - truth)

    def _weights(self, slice_, label=None):
        """Each point's chance among the new rows of a slice, or of a class."""
        weights = np.ones(len(POINTS)) if label is None else self.world.chances[:, label]
        if slice_ is not None and self.by == "region":
            weights = weights * (slice_ == REGIONS)
        elif slice_ is not None and self.is_grouped:
            # A larger group is likelier to have a row in the lot.
            weights = weights * (1 - (1 - 1 / self.by) ** GROUP_SIZES)
        return weights / weights.sum()

    def _gap(self, claim, truths):
        """The most by which the slices' misses differ, or by which two named ones do."""
        slices = claim.between or (set(REGIONS) if self.by == "region" else [0])
        most = [self._weights(each) @ truths.missed() for each in slices]
        least = [self._weights(each) @ truths.missed(is_helped=True) for each in slices]
        return most[0] - least[1] if claim.between else max(most) - min(least)


class Trained(Scenario):
    """`model` makes an unfitted regressor, or gives the name of one."""

    def prove(self, data, spec):
        ledger = Ledger(data, spec.confidence_level, spec.tries)
        proof = prove_intervals(self.model(), ledger, spec, None)
        return proof.decision, proof.model


class Reported(Scenario):
    """Only a column of the model's predictions is handed over."""

    def prove(self, data, spec):
        data = replace(data, predictions=self.model().predict(data.X))
        decision = prove_fitted(ReportedNumbers(), data, spec).decision
        return decision, IntervalRegressor(self.model(), decision.certificate.half_width)


class Retested(Scenario):
    """Intervals of a given width are judged as they are."""

    def prove(self, data, spec):
        model = IntervalRegressor(self.model(), 3.0)
        spec = replace(spec, keeps_width=True)
        return prove_fitted(FittedModel.of(model), data, spec).decision, model


@dataclass(frozen=True)
class EveryOffset:
    """The limit that a slice gets, on all of δ, at whichever of many offsets flatters it most."""

    n: int = 1000
    rows_in_group: int = 1

    def statements(self, delta, rng):
        goal = Goal.of(interval=0.9)
        limits = coverage_evaluation.NestedLimits(goal)
        draws = np.repeat(np.arange(self.n), self.rows_in_group)
        groups = draws if self.rows_in_group > 1 else None
        scores = rng.random(self.n)[draws]
        y = np.zeros(len(draws))
        pairs = []
        for share in np.geomspace(0.005, 0.95, 25):
            missed = scores < share
            outcomes = goal.outcomes(y, missed, missed, ~missed, y == 0)
            pairs.append((limits.of([ERROR], outcomes, groups, delta)[ERROR][0], share))
        return {"headline": pairs}


HEAVY = Numbers(has_heavy_tails=True)
LEVEL_ALONE = {"metrics": "error"}
ON_PREDICTIONS = {"tolerance": 2, "cap": 4}
SCENARIOS = {
    "a plane, no attack": Scenario(plane, eps=0.0),
    "a plane": Scenario(plane, asked=LEVEL_ALONE),
    "a plane, on the fewest rows": Scenario(plane, n=30),
    "boosted trees": Scenario(trees, asked=LEVEL_ALONE),
    "heavy tails": Scenario(plane, HEAVY),
    "ties": Scenario(whole_numbers, Numbers(is_rounded=True), {"tolerance": 2}),
    "a log target": Scenario(log_plane, Numbers(is_logarithm=True), {"tolerance": "40%"}),
    "a column of predictions": Reported(plane, HEAVY, eps=0.0),
    "a given width": Retested(plane),
    "a band": Scenario(band),
    "a scale": Scenario(scaled),
    "a cap, on heavy tails": Scenario(plane, HEAVY, {"cap": 4, "metrics": "mae"}),
    "rise and fall, required": Scenario(
        log_plane, Numbers(is_logarithm=True), {"require": ["max_rise<=1", "max_fall<=1"]}
    ),
    "all, two-sided, by slice": Scenario(
        trees, asked=ON_PREDICTIONS | {"two_sided": True}, by="region"
    ),
    "gaps, no attack": Scenario(plane, n=1000, eps=0.0, by="region"),
    "twenty slices that are alike": Scenario(
        plane, asked={"tolerance": 1, "metrics": "within_tolerance"}, n=1000, eps=0.0, by=20
    ),
    "groups": Scenario(plane, n=150, eps=0.0, is_grouped=True),
    "groups: slices cut through them": Scenario(
        plane, asked={"tolerance": 2, "metrics": "within_tolerance"}, n=100, by=2, is_grouped=True
    ),
    "every offset": EveryOffset(),
    "every offset, in groups": EveryOffset(300, 3),
    "trained: a deep tree": Trained(
        lambda: DecisionTreeRegressor(random_state=0), asked={"metrics": "half_width"}, eps=0.0
    ),
    "trained: linear": Trained(lambda: "linear", HEAVY, {"require": "half_width<=20"}),
    "trained: auto": Trained(lambda: "auto", eps=0.4),
    "sets: planes": Scenario(planes, Classes()),
    "sets: a forest": Scenario(forest, Classes()),
    "sets: a forest, by slice, no attack": Scenario(forest, Classes(), eps=0.0, by="region"),
    "sets: groups": Scenario(planes, Classes(), n=100, is_grouped=True),
    "sets: each class": Scenario(planes, Classes(), {"each_class": True}, 1500),
    "sets: each of eight classes, no attack": Scenario(
        lambda: planes(8), Classes(8), {"each_class": True, "sets": 0.8}, 2000, 0.0
    ),
}
