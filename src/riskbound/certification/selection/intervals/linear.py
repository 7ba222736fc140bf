"""Robust linear regressors, behind the coding and the scaling that the named classifiers have."""

import numpy as np

from riskbound.certification.selection.candidates import Candidate
from riskbound.certification.selection.coded_attack import scaled_attack
from riskbound.certification.selection.intervals.validation import Trial, Validation
from riskbound.certification.selection.scalings import Preparation
from riskbound.models.regressor import RobustLinearRegressor
from riskbound.models.targets import spread

MOST_ROWS = 30_000
# C, in units of the targets' spread, for features of variance 1.
_FIRST_COST = 0.2
_COSTS = 0.02, _FIRST_COST, 5.0
# A tube of this share of the half-width leaves the loss to the rows that decide that width.
_TUBE = 0.5
# How much wider than its rival the first model may be, for others to be worth trying.
_PROMISING = 1.15
# A fit's work is its rows times the square of its features. Where it is costly, others are tried
# only if the first model leads, and where it is very costly, none is.
_COSTLY = 3e7
_VERY_COSTLY = 1e9
# The width has settled long before the objective has.
_TOL = 1e-3


class LinearLearner:
    """Tunes a linear model for a prediction, or for an end of a band."""

    def __init__(self, validation: Validation) -> None:
        self._validation = validation
        y = validation.sample.y
        self._prepared = Preparation(validation.sample.X, validation.threat)
        self._unit = spread(y, np.ones(len(y)))
        self._cost = _FIRST_COST
        work = len(y) * self._prepared.n_features**2
        self._is_costly = work > _COSTLY
        self.is_very_costly = work > _VERY_COSTLY

    def untuned(self) -> Candidate:
        """Give a middling model, for when there are too few rows to tune on."""
        return self._candidate(_FIRST_COST)

    def predictions(self, rival: float) -> list[Trial]:
        """Try one model, and unless a `rival` half-width is far less, other costs and no defence.

        Bands are then trained with the cost that did best.
        """
        validation = self._validation
        first = validation.trial(self.untuned())
        half_width = validation.half_width(first)
        if self.is_very_costly or half_width > (rival if self._is_costly else _PROMISING * rival):
            return [first]
        tube = _TUBE * half_width
        by_cost = {cost: validation.trial(self._candidate(cost, tube)) for cost in _COSTS}
        self._cost = min(by_cost, key=lambda cost: validation.half_width(by_cost[cost]))
        trials = [first, *by_cost.values()]
        if validation.threat.is_active:
            trials.append(validation.trial(self._candidate(self._cost, tube, strength=0.0)))
        return trials

    def quantile(self, level: float) -> Trial:
        """Try a model of this quantile of the target."""
        return self._validation.trial(self._candidate(self._cost, quantile=level))

    def _candidate(
        self, cost: float, tube: float = 0.0, quantile: float = 0.5, strength: float = 1.0
    ) -> Candidate:
        """Build the candidate that trains against `strength` times the attack."""
        prepared = self._prepared
        scaling, scaler = next(iter(prepared.scalers.items()))
        settings = {"C": cost * self._unit, "tube": tube}
        model = RobustLinearRegressor(C=settings["C"], tube=tube, quantile=quantile, tol=_TOL)
        if strength and prepared.threat.is_active:
            model.attack = scaled_attack(prepared.threat, scaler, strength)
        shown = settings | ({"training_attack": strength} if strength != 1 else {})
        return Candidate(prepared.pipeline(scaling, model), shown)
