"""Monitors of intervals, and comparisons of regressors, against closed forms."""

from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
from scipy.special import ndtr, ndtri
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression

from audit.after_sign_off import rows_for_groups, with_bound
from riskbound import Attack, Monitor, Scorecard, certify_interval, compare
from riskbound.certification.comparison import regressors
from riskbound.monitoring import statements

N_BATCHES = 10
WEIGHTS = np.array([2.0, 0.0])
BATCH_SIZE = 200
CAP = 3.0
TOLERANCE = 1.5
_MIDDLES = (np.arange(2000) + 0.5) / 2000


def sample(n, rng):
    """A plane plus standard normal noise."""
    X = rng.normal(size=(n, 2))
    return X, X @ WEIGHTS + rng.normal(size=n)


def plane(weights):
    X = np.eye(3, 2)
    return LinearRegression().fit(X, X @ weights)


def beyond(weights, eps, room):
    """The share of rows on which a plane with these weights can be made to err by over `room`."""
    spread = np.hypot(1, np.linalg.norm(weights - WEIGHTS))
    return np.minimum(1, 2 * ndtr((eps * np.abs(weights).sum() - room) / spread))


def capped_error(weights, eps):
    return CAP * beyond(weights, eps, CAP * _MIDDLES).mean()


@dataclass(frozen=True)
class Watched:
    """Every bound on the true plane is exactly true, which is where a false alarm is likeliest."""

    metrics: tuple[str, ...]
    eps: float = 0.1

    def certified(self, delta, rng):
        asked = {"attack": Attack(self.eps), "tolerance": TOLERANCE, "cap": CAP}
        return certify_interval(
            plane(WEIGHTS), *sample(200, rng), confidence_level=1 - delta, **asked
        )

    def batch(self, rng):
        return sample(BATCH_SIZE, rng)

    def truth(self, claim):
        eps = self.eps * claim.bounded.attacked
        if claim.metric == "mae":
            return capped_error(WEIGHTS, eps)
        if claim.metric == "within_tolerance":
            return 1 - beyond(WEIGHTS, eps, TOLERANCE)
        return beyond(WEIGHTS, eps, claim.half_width)

    def outcomes(self, delta, rng):
        """Whether it ever raises the alarm, and whether its bound is ever false."""
        found = self.certified(delta, rng)
        card = tuple(with_bound(found.scorecard[name], self.truth) for name in self.metrics)
        monitor = Monitor(Scorecard(card), model=found.model)
        is_false = False
        for _ in range(N_BATCHES):
            claim = monitor.update(*self.batch(rng)).certificate
            excess = self.truth(claim) - claim.bound
            is_false |= excess > 0 if claim.side == "upper" else excess < 0
        return {"headline": monitor.alarm, "the bound at any look": is_false}


class WatchedLogarithm(Watched):
    """The label is the exponential of a quarter of the usual one, so rises differ by row."""

    def certified(self, delta, rng):
        X = np.eye(3, 2)
        model = TransformedTargetRegressor(LinearRegression(), func=np.log, inverse_func=np.exp)
        model.fit(X, np.exp(X @ WEIGHTS / 4))
        attack = Attack(self.eps)
        return certify_interval(model, *self.batch(rng), attack=attack, confidence_level=1 - delta)

    def batch(self, rng):
        X, y = sample(BATCH_SIZE, rng)
        return X, np.exp(y / 4)

    def truth(self, claim):
        slope = WEIGHTS[0] / 4
        factor = np.exp(slope * self.eps * claim.bounded.attacked)
        if claim.metric != "error":
            shift = factor - 1 if claim.metric == "max_rise" else 1 - 1 / factor
            return shift * np.exp(slope * ndtri(claim.interval))
        predictions = np.exp(slope * ndtri(_MIDDLES))
        ends = predictions * factor - claim.half_width, predictions / factor + claim.half_width
        lower, upper = ndtr(4 * np.log(np.maximum(ends, 1e-300) / predictions))
        return 1 - np.maximum(upper - lower, 0).mean()


@dataclass(frozen=True)
class TwoPlanes:
    """The challenger leans on a column of noise, and the champion has too small a slope.

    With `most_copies`, rows on which the challenger does better come in groups of that size.
    """

    asked: dict
    eps: float = 0.0
    most_copies: int = 1
    challenger = np.array([2.0, 0.5])
    champion = np.array([1.5, 0.0])

    def loss(self, weights):
        if "cap" in self.asked:
            return capped_error(weights, self.eps)
        return beyond(weights, self.eps, TOLERANCE)

    def outcomes(self, delta, rng):
        X, y = sample(300, rng)
        is_better = np.abs(X @ self.challenger - y) < np.abs(X @ self.champion - y)
        rows = np.repeat(np.arange(len(y)), np.where(is_better, self.most_copies, 1))
        # Copies would be counted once, whatever becomes of the groups.
        jitter = 1e-3 * rng.normal(size=(len(rows), 3)) * (self.most_copies > 1)
        found = compare(
            plane(self.challenger),
            plane(self.champion),
            X[rows] + jitter[:, :2],
            y[rows] + jitter[:, 2],
            attack=Attack(self.eps),
            confidence_level=1 - delta,
            groups=rows if self.most_copies > 1 else None,
            **self.asked,
        )
        return {"headline": found.bound < self.loss(self.challenger) - self.loss(self.champion)}


SCENARIOS = {
    "monitor: intervals under attack": Watched(("error",)),
    "monitor: a capped error and a tolerance": Watched(("mae", "within_tolerance")),
    "monitor: rise and fall": WatchedLogarithm(("error", "max_rise", "max_fall"), 0.4),
    "compare: regressors, equally good": TwoPlanes({"cap": CAP}),
    "compare: regressors under attack": TwoPlanes({"cap": CAP}, 0.2),
    "compare: a tolerance under attack": TwoPlanes({"tolerance": TOLERANCE}, 0.2),
    "compare: regressors in groups": TwoPlanes({"cap": CAP}, most_copies=4),
}


def unattacked_regressor():
    return patch.object(regressors, "proven_residuals", lambda _point, clean: clean)


def fall_watched_as_rise():
    honest = statements.as_share

    def as_share(certificate):
        restated, limit = honest(certificate)
        return restated, limit._replace(is_rise=True)

    return patch.object(statements, "as_share", as_share)


FAULTS = {
    "a fall watched as a rise": (fall_watched_as_rise, "monitor: rise and fall"),
    "a regressor that nobody attacks": (unattacked_regressor, "compare: regressors under attack"),
    "a group's errors counted one by one": (rows_for_groups, "compare: regressors in groups"),
}
