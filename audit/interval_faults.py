"""Faults to plant in intervals and sets, each with the scenario that should show it."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np

from riskbound.certification.decisions import coverage_evaluation
from riskbound.certification.decisions.coverage import CoverageTest
from riskbound.certification.decisions.coverage_scoring import CoverageScoring
from riskbound.certification.decisions.limits import Limits
from riskbound.certification.splits import Splits
from riskbound.predictors.coverage_rules import ClassSet, Interval
from riskbound.quantities.residuals import Residuals
from riskbound.threat import ThreatModel
from riskbound.verification.ranges import PredictionRange
from riskbound.verification.worst_residuals import WorstResiduals


def split_conformal_quantile():
    return patch.multiple(
        CoverageTest,
        _most_missed=property(lambda test: int((test.n_draws + 1) * test.rate) - 1),
        limit=property(lambda test: test.rate),
    )


def attack_ignored(rule):
    def plant():
        honest = rule.worst_misses
        return patch.object(
            rule, "worst_misses", lambda own, X, y, _threat: honest(own, X, y, ThreatModel.none())
        )

    return plant


def attacker_only_raises():
    honest = PredictionRange._enclose

    def enclose(own):
        honest(own)
        own.low = own.predictions.copy()

    return patch.object(PredictionRange, "_enclose", enclose)


def range_of_scale_ignored():
    honest = WorstResiduals.__init__

    def start(own, *arguments):
        honest(own, *arguments)
        own.enough *= own._least_scale / own._scale
        own._least_scale = own._scale

    return patch.object(WorstResiduals, "__init__", start)


def _with_other_tests(change):
    honest = coverage_evaluation.coverage_tests

    def tests(goal, y, groups, delta):
        made = honest(goal, y, groups, delta)
        return {label: change(test, delta) for label, test in made.items()}

    return patch.object(coverage_evaluation, "coverage_tests", tests)


def groups_counted_as_rows():
    return _with_other_tests(lambda test, _delta: replace(test, groups=None))


def classes_share_no_delta():
    return _with_other_tests(lambda test, delta: replace(test, delta=delta))


def slices_share_no_delta():
    honest = CoverageScoring.bound_metrics

    def bound_metrics(own, metrics, rows, delta, required):
        return honest(own, metrics, rows, delta if rows.all() else own.claim.budget.delta, required)

    return patch.object(CoverageScoring, "bound_metrics", bound_metrics)


def offset_not_paid_for():
    return patch.object(coverage_evaluation, "NestedLimits", Limits)


def offset_from_training_rows():
    honest = Splits.after
    return patch.object(Splits, "after", lambda own, n_first: 2 * honest(own, n_first)[:1])


def errors_beyond_cap_left_out():
    def capped_errors(rows):
        shares = rows.absolute_errors / (rows.cap or np.inf)
        return np.where(shares > 1, 0.0, shares)

    return patch.object(Residuals, "capped_errors", property(capped_errors))


def tolerance_ignores_attack():
    honest = Residuals.is_beyond_tolerance.fget

    def is_beyond(rows):
        return honest(replace(rows, lowest=rows.predictions, highest=rows.predictions))

    return patch.object(Residuals, "is_beyond_tolerance", property(is_beyond))


def fall_taken_for_rise():
    return patch.object(Residuals, "rises", Residuals.falls)


FAULTS = {
    "the plain split-conformal quantile": (split_conformal_quantile, "a plane, no attack"),
    "intervals ignore the attacker": (attack_ignored(Interval), "a plane"),
    "sets ignore the attacker": (attack_ignored(ClassSet), "sets: planes"),
    "the attacker only raises": (attacker_only_raises, "boosted trees"),
    "the scale's range is ignored": (range_of_scale_ignored, "a scale"),
    "groups counted as rows": (groups_counted_as_rows, "groups"),
    "δ not shared among classes": (
        classes_share_no_delta,
        "sets: each of eight classes, no attack",
    ),
    "δ not shared among slices": (slices_share_no_delta, "twenty slices that are alike"),
    "a slice's limit does not pay for the offset": (offset_not_paid_for, "every offset"),
    "the offset from the training rows": (offset_from_training_rows, "trained: a deep tree"),
    "errors beyond the cap are left out": (errors_beyond_cap_left_out, "a cap, on heavy tails"),
    "the tolerance ignores the attacker": (tolerance_ignores_attack, "a log target"),
    "the fall is taken for the rise": (fall_taken_for_rise, "rise and fall, required"),
}
