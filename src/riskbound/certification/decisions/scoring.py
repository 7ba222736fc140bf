"""From observed outcomes to certificates. Here δ is shared out among them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from riskbound.certification.budget import Budget
from riskbound.certification.certificate import Certificate, amended, quantity_of
from riskbound.certification.claim import BoundTerms, Claim
from riskbound.certification.decisions.limits import Limits
from riskbound.certification.decisions.observed import Observed
from riskbound.certification.decisions.scorecard import Scorecard
from riskbound.certification.decisions.slices import Slices
from riskbound.inputs import Array
from riskbound.quantities import Quantity
from riskbound.quantities.metric import Metric, Side
from riskbound.quantities.metrics import ERROR, RECALL
from riskbound.quantities.outcomes import Outcomes
from riskbound.quantities.tally import Tally

METHOD = "holdout"
# The threshold, and so the model, gains from every bit of δ. The other bounds lose slowly.
FOR_REQUIREMENTS = 0.98


@dataclass(frozen=True, eq=False)
class Scoring:
    claim: Claim
    limits: Limits
    observed: Observed
    y: Array
    groups: Array | None
    model: str

    def scorecard(self, slices: Slices | None) -> Scorecard:
        budget, parts = self.claim.budget, list(slices or ())
        if self.limits.goal.requirements:
            budget = budget.split(FOR_REQUIREMENTS)[1]
        whole, sliced = budget.split(0.5 if parts else 1.0)
        found = self.on_rows(np.ones(len(self.y), dtype=bool), whole)
        # The requirements speak of all rows, and of no slice.
        of_slices = replace(self, limits=replace(self.limits, proven={}))
        for value, rows in parts:
            assert slices is not None
            own = of_slices.on_rows(rows, sliced.shared(len(parts)))
            found += [amended(each, partial(replace, by=slices.name, slice=value)) for each in own]
        return Scorecard(tuple(found))

    def on_rows(self, rows: Array, budget: Budget) -> list[Certificate]:
        """For each metric, the guarantee and then any bound from the other side."""
        sides = [True, False] if self.limits.goal.two_sided else [True]
        is_attacked = self.claim.threat.is_active
        delta = budget.shared(len(sides) * (1 + is_attacked)).delta
        found = []
        for is_upper in sides:
            own = self._side(rows, is_attacked, is_upper, delta)
            if is_attacked:
                own = list(map(_joined, own, self._side(rows, False, is_upper, delta)))
            found.append(own)
        return [each for both in zip(*found, strict=True) for each in both]

    def _side(self, rows: Array, attacked: bool, is_upper: bool, delta: float) -> list[Certificate]:
        goal, outcomes = self.limits.goal, self.observed.seen_by(attacked, is_upper)[rows]
        groups = None if self.groups is None else self.groups[rows]
        limits = self.limits if is_upper else replace(self.limits, proven={}, is_upper=False)
        rates, found = limits.of(goal.metrics, outcomes, groups, delta), []
        for metric in goal.metrics:
            (rate, part), tally = rates[metric], Tally.of(metric, outcomes, groups)
            # A required level stands as it was written, and not as its rate rounds.
            levels = [e.level for e in goal.requirements if (e.metric, e.rate) == (metric, rate)]
            bound = levels[0] if levels and is_upper else float(metric.of_rate(rate))
            terms = BoundTerms.of_bound(bound, metric.of_rate(tally.rate), tally.n, delta=part)
            side: Side = "upper" if is_upper == (metric.side == "upper") else "lower"
            fields: dict[str, Any] = {"method": METHOD, "model": self.model, "side": side}
            quantity = Quantity(metric, self.claim.population, attacked)
            baseline = _baseline(metric, outcomes, groups)
            found.append(
                self.claim.certificate(quantity, terms, bound=bound, baseline=baseline, **fields)
            )
        return found

    def headline(self) -> Certificate:
        """The error, with its clean companion, and those of the classes, which hold together."""
        return self.claim.prove(
            self._error,
            self.y,
            method=METHOD,
            model=self.model,
            groups=self.groups,
            weights=self.observed.clean.weights,
        )

    def _error(self, quantity: Quantity, budget: Budget) -> BoundTerms:
        limits, goal, label = self.limits, self.limits.goal, quantity.label
        rows = self.observed.seen_by(quantity.attacked)[quantity.rows(self.y)]
        rows = rows if label is None else replace(rows, prevalence=None)
        tally, is_positive = Tally.of(ERROR, rows, self.groups), label == goal.positive
        same = ERROR if label is None else RECALL if is_positive else None
        proven, delta = 1.0, budget.delta
        required = [each.metric for each in goal.requirements] if limits.sides_read else []
        if same in required:
            proven = limits.proven.get(same, 1.0)
        # What a requirement on recall has spent is lost to all lines that hold with its class's.
        if same in required or (
            label is not None and self.claim.joins_classes and RECALL in required
        ):
            delta = budget.split(FOR_REQUIREMENTS)[1].delta
        if label is None or goal.abstain:
            limit = replace(limits, proven={}).of([ERROR], rows, self.groups, delta)[ERROR][0]
        else:
            limit = limits.of_side(is_positive, rows.counts.wrong, rows.counts.right, delta)
        return BoundTerms.of_bound(
            min(limit, proven), tally.rate, tally.n, errors=rows.counts.wrong
        )


def _baseline(metric: Metric, rows: Outcomes, groups: Array | None) -> float:
    weights = rows.weights if groups is None else 1 / np.bincount(groups)[groups]
    return metric.scale * metric.baseline(rows, weights)


def _joined(attacked: Certificate, clean: Certificate) -> Certificate:
    """An attacker only does harm, so each of the two may borrow the other's bound."""
    metric = quantity_of(attacked).metric
    if attacked.side == metric.side and metric.is_within(attacked.bound, clean.bound):
        clean = _with_bound(clean, attacked.bound)
    elif attacked.side != metric.side and metric.is_within(attacked.bound, clean.bound):
        attacked = _with_bound(attacked, clean.bound)
    return replace(attacked, companions=(clean,))


def _with_bound(certificate: Certificate, bound: float) -> Certificate:
    terms = BoundTerms.of_bound(bound, certificate.empirical, certificate.n).terms
    return replace(certificate, bound=bound, terms=terms)
