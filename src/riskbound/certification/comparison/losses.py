"""Bound the mean difference between two sides' losses, each from 0 to 1 on every row."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riskbound.bounds.mean import ratio_limit
from riskbound.certification.certificate import Certificate
from riskbound.certification.claim import BoundTerms, Claim
from riskbound.certification.comparison.pairing import Pairing
from riskbound.inputs import Array
from riskbound.quantities import Quantity
from riskbound.quantities.metric import Metric


class Losses(NamedTuple):
    """A side's loss on each row: as it is, under the attacks that were found, and at worst."""

    clean: Array
    found: Array
    at_worst: Array


class Difference(NamedTuple):
    """A `certificate` on the challenger's mean loss less the champion's, and a lower limit."""

    certificate: Certificate
    least: float


def difference_in(
    metric: Metric, new: Losses, old: Losses, pairing: Pairing, claim: Claim, is_attacked: bool
) -> Difference:
    """Bound the challenger's loss, at worst, less the champion's under the attacks found."""

    def certified(first: Array, second: Array, attacked: bool) -> Certificate:
        bound = metric.scale * _limit(first - second, pairing)
        terms = BoundTerms.of_bound(
            bound,
            metric.scale * pairing.mean(first - second),
            len(pairing.draws(first)),
            challenger_only=int(np.sum(first > second)),
            champion_only=int(np.sum(second > first)),
            challenger_error=metric.scale * pairing.mean(first),
            champion_error=metric.scale * pairing.mean(second),
        )
        return claim.certificate(
            Quantity(metric, claim.population, attacked),
            terms,
            bound=bound,
            method="paired",
            model=pairing.name,
            baseline=metric.scale,
        )

    certificate = certified(new.at_worst, old.found, is_attacked)
    if is_attacked:
        certificate = replace(certificate, companions=(certified(new.clean, old.clean, False),))
    return Difference(certificate, -metric.scale * _limit(old.at_worst - new.found, pairing))


def _limit(differences: Array, pairing: Pairing) -> float:
    """Bound from above the mean of each row's difference, which lies from -1 to 1."""
    delta = pairing.claim.budget.delta
    shifted = (1 + pairing.draws(differences)) / 2
    return 2 * ratio_limit(shifted, 1 - shifted, delta) - 1
