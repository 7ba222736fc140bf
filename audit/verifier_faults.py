"""For each verifier, the fault of ignoring the attacker and a subtler one, with where they show."""

from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy.stats import beta

from riskbound.certification import curve
from riskbound.runs.sources import trained
from riskbound.threat import ThreatModel, worst_case
from riskbound.verification import options
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.enclosure import Enclosure
from riskbound.verification.families import linear, rivals, votes
from riskbound.verification.families.blend import verifier as blend
from riskbound.verification.families.kernel import ball
from riskbound.verification.families.kernel import verifier as kernel
from riskbound.verification.families.network import verifier as network
from riskbound.verification.families.trees import box_search
from riskbound.verification.families.trees import verifier as trees


def around(owner, name, faulty):
    """`faulty` gets the honest function, and then the arguments."""
    honest = getattr(owner, name)
    return patch.object(owner, name, lambda *given, **named: faulty(honest, *given, **named))


def ignoring(owner, name="__init__", share_kept=1e-9):
    def unattacked(rows):
        return replace(rows, threat=rows.threat.scaled(share_kept), choices=None)

    def faulty(honest, *given):
        return honest(*(unattacked(e) if isinstance(e, AttackedRows) else e for e in given))

    return partial(around, owner, name, faulty)


def afterwards(owner, alter):
    def faulty(honest, own, *given):
        honest(own, *given)
        own.margin_lower_bounds = alter(own)

    return partial(around, owner, "__init__", faulty)


def wrong_dual_norm(honest, threat, *given):
    return honest(replace(threat, q=2), *given)


def nearest_rival_only(own):
    nearest = np.argmin([each.leads for each in own.margins], axis=0)
    return own.leads[np.arange(len(nearest)), nearest]


def most_duels(own):
    is_right = np.all([each.leads > 0 for each in own.margins], axis=0)
    return np.where(is_right, np.median(own.leads, axis=1), -1)


def one_vote_more(own):
    unmoved = sum(each.margins[0].leads > 0 for each in own.members) / len(own.members)
    return np.minimum(own.margin_lower_bounds + 1 / len(own.members), unmoved - 0.5)


def no_curvature(honest, *given):
    terms = honest(*given)
    return replace(terms, curvatures=0 * terms.curvatures, bend=0.0)


def units_keep_their_side(honest, graph, domain, *given):
    return honest(graph, domain._replace(down=1e-9 * domain.down, up=1e-9 * domain.up), *given)


def higher_than_proven(honest, *given):
    found = honest(*given)
    return found._replace(low=found.low + 0.5)


def evenly(scale):
    def faulty(honest, *given):
        found = honest(*given)
        less = scale * np.minimum(found.falls, found.rises)
        return replace(found, falls=less, rises=less)

    return partial(around, Enclosure, "of", faulty)


def sides_swapped():
    honest = ThreatModel.shares.func
    return patch.object(ThreatModel, "shares", property(lambda own: honest(own)[::-1]))


def short_of_the_limits(honest, values, sizes, ends):
    return honest(values, sizes, ends - 1)


def no_whole_step(honest, values, sizes, ends):
    return honest(values, 0 * sizes, ends)


def every_other_value(honest, cuts, box, steps):
    return honest(cuts, box, 2 * steps)


def pointwise(hits, misses, delta):
    return beta.isf(delta, hits + 1, misses) if misses else 1.0


def rows_with_a_gap_dropped(honest, *given):
    rows = honest(*given)
    kept = np.flatnonzero(rows.X.notna().all(axis=1))
    return replace(rows[kept], positions=np.arange(len(kept)))


_IGNORES = "ignores the attacker"
FAULTS = {
    f"planes: {_IGNORES}": (ignoring(linear.PlaneVerifier), "linear"),
    "planes: the wrong dual norm": (
        partial(around, linear, "largest_drops", wrong_dual_norm),
        "linear",
    ),
    f"several classes: {_IGNORES}": (ignoring(rivals.HighestScore), "linear, four classes"),
    "several classes: only the nearest rival": (
        afterwards(rivals.HighestScore, nearest_rival_only),
        "linear, four classes",
    ),
    f"one-vs-one: {_IGNORES}": (ignoring(linear.Plane, "verifier"), "one-vs-one"),
    "one-vs-one: most duels are enough": (afterwards(rivals.Pairwise, most_duels), "one-vs-one"),
    f"kernels: {_IGNORES}": (ignoring(kernel.KernelVerifier), "RBF kernel"),
    "kernels: no curvature": (partial(around, ball, "expand", no_curvature), "RBF kernel"),
    f"votes: {_IGNORES}": (ignoring(votes.Vote, "verifier"), "hard vote"),
    "votes: one too many": (afterwards(votes.MembersVerifier, one_vote_more), "hard vote"),
    f"trees: {_IGNORES}": (ignoring(trees.TreeVerifier), "boosted trees"),
    "trees: the box is a tenth too small": (
        ignoring(trees.TreeVerifier, share_kept=0.9),
        "boosted trees",
    ),
    f"networks: {_IGNORES}": (ignoring(network.NetworkVerifier), "network"),
    "networks: units keep their side": (
        partial(around, network, "bound_units", units_keep_their_side),
        "network",
    ),
    f"calibration: {_IGNORES}": (ignoring(blend.BlendVerifier), "calibrated trees"),
    "calibration: a lower level is proven than is claimed": (
        partial(around, trees.TreeVerifier, "bracket", higher_than_proven),
        "calibrated trees",
    ),
    f"monotone steps: {_IGNORES}": (evenly(1e-9), "a monotone step"),
    "monotone steps: as far up as down": (evenly(1), "a monotone step"),
    f"one-way moves: {_IGNORES}": (
        partial(around, ThreatModel, "attacks", lambda honest, *given: ~honest(*given)),
        "one class moves one way",
    ),
    "one-way moves: the sides swapped": (sides_swapped, "one class moves one way"),
    f"categories and blanks: {_IGNORES}": (
        partial(patch.object, options.Options, "of", lambda *_: options.Options({})),
        "a blank",
    ),
    "categories and blanks: the first is not tried": (
        partial(around, options, "_as_written", lambda honest, *given: honest(*given)[1:]),
        "any category",
    ),
    f"whole numbers: {_IGNORES}": (
        partial(around, worst_case, "highest_whole", no_whole_step),
        "a count, linear",
    ),
    "whole numbers: a limit itself is not reached": (
        partial(around, worst_case, "highest_whole", short_of_the_limits),
        "a count, forest",
    ),
    "whole numbers: cuts are merged across a value": (
        partial(around, box_search, "whole_cuts", every_other_value),
        "a count, forest",
    ),
    "the curve: each size on its own": (
        partial(patch.object, curve, "simultaneous_limit", pointwise),
        "the curve, linear",
    ),
    "files: rows with a gap are dropped": (
        partial(around, trained, "load", rows_with_a_gap_dropped),
        "a stored run",
    ),
}
