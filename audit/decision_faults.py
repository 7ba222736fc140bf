"""The mistakes that are easy to make with metrics and thresholds, each with where it shows."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np

from audit.scored_world import ScoredWorld
from riskbound.certification.decisions import evaluation, threshold_choice
from riskbound.certification.decisions.limits import Limits
from riskbound.certification.decisions.plan import counts_across, headroom
from riskbound.predictors.observed import Observed
from riskbound.quantities.metrics import AUC, METRICS
from riskbound.verification.margins import Margins
from riskbound.verification.worst_scores import WorstScores


def clean_denominator():
    """The true positives under attack, over the rows that are flagged without it."""

    def seen_by(own, attacked, is_upper=True):
        is_hidden = own.at_worst.confused & own.clean.is_positive & ~own.clean.confused & attacked
        flags = own.clean.is_positive & ~is_hidden, own.clean.confused | is_hidden
        return replace(own.clean, is_positive=flags[0], confused=flags[1])

    return patch.object(Observed, "seen_by", seen_by)


def all_pairs_counted():
    def ratios(c):
        n = (c.tp + c.fn) * (c.fp + c.tn)
        return [(n * c.misranked, n * (1 - c.misranked))]

    return patch.dict(METRICS, {AUC.name: replace(AUC, ratios=ratios)})


def no_sharing():
    honest = Limits.of

    def of(own, metrics, rows, groups, delta):
        return {each: honest(own, [each], rows, groups, delta)[each] for each in metrics}

    return patch.object(Limits, "of", of)


def fixed_class_sizes():
    """A fault of the sample, which the certificates list among their assumptions."""
    honest = ScoredWorld.draw

    def draw(own, n, rng):
        X, y, regions = honest(own, 4 * n, rng)
        rows = np.concatenate([np.flatnonzero(y == label)[: n // 2] for label in (0, 1)])
        return X[rows], y[rows], regions[rows]

    return patch.object(ScoredWorld, "draw", draw)


def empirical_quantile():
    return patch.object(threshold_choice, "binomial_limit", lambda bad, good, _: bad / (bad + good))


def going_on_after_a_failure():
    def passed(own):
        return list(filter(own.passes, own.plan))

    return patch.object(threshold_choice.FixedSequence, "_test_in_order", passed)


def order_from_counted_labels():
    def choice_for(rows, delta, plan, **conventions):
        every = (scores := rows.roughly()).thresholds(200)
        room = headroom(rows.goal.requirements, counts_across(scores, every))
        plan = every[np.argsort(-room)].tolist()
        return threshold_choice.choice_for(rows, delta, plan, **conventions)

    return patch.object(evaluation, "choice_for", choice_for)


def a_pass_counted_as_right():
    honest = WorstScores.at

    def at(own, threshold):
        found = honest(own, threshold)
        return replace(found, right=~found.wrong)

    return patch.object(WorstScores, "at", at)


def choice_not_paid_for():
    return patch.object(
        threshold_choice.ThresholdChoice, "limits", lambda _choice, fixed, _chosen: fixed
    )


def attacker_ignored():
    return patch.object(Margins, "_prepare", lambda *_: None)


DECISION_FAULTS = {
    "the clean denominator for attacked precision": (
        clean_denominator,
        "precision, where the others attack",
    ),
    "all pairs as the AUC's sample size": (all_pairs_counted, "auc"),
    "δ not shared among metrics": (no_sharing, "four metrics, no attack"),
    "fixed class sizes": (fixed_class_sizes, "precision"),
    "the empirical quantile": (empirical_quantile, "recall>=0.8"),
    "going on after a failed test": (going_on_after_a_failure, "precision>=0.6, no signal"),
    "the order from the counted labels": (order_from_counted_labels, "precision>=0.6, no signal"),
    "a pass counted as right": (a_pass_counted_as_right, "abstaining"),
    "the choice not paid for": (choice_not_paid_for, "out of reach"),
    "scores that ignore the attacker": (attacker_ignored, "recall>=0.8"),
}
