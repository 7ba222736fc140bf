"""From observed outcomes to certificates. Here δ is shared out among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskbound.certification.budget import Budget
from riskbound.certification.certificate import Certificate, rescoped
from riskbound.certification.claim import BoundTerms, Claim
from riskbound.certification.decisions.gaps import Gaps
from riskbound.certification.decisions.limits import Limits
from riskbound.certification.decisions.scorecard import Scorecard
from riskbound.certification.decisions.shares import shares_of
from riskbound.certification.decisions.slices import Slices, n_slicings
from riskbound.certification.spec import HOLDOUT
from riskbound.inputs import Array
from riskbound.predictors.observed import Observed
from riskbound.quantities import Quantity
from riskbound.quantities.metric import Metric
from riskbound.quantities.metrics import BRIER, ERROR, RECALL
from riskbound.quantities.outcomes import Outcomes


@dataclass(frozen=True, eq=False)
class Scoring:
    """Turns what was observed of the rows labelled `y` into certificates, by these `limits`."""

    claim: Claim
    limits: Limits
    observed: Observed
    y: Array
    groups: Array | None
    model_name: str

    def scorecard(self, slicings: Sequence[Slices]) -> Scorecard:
        """Bound the goal's metrics on all rows, in each slice and between them, within one δ."""
        goal = self.limits.goal
        shares = shares_of(goal)
        delta = self.claim.budget.delta
        plain = [metric for metric in goal.metrics if metric.between_slices is None]
        comparing = [metric for metric in goal.metrics if metric.between_slices is not None]
        n_parts = bool(plain) + bool(plain and slicings) + bool(comparing and slicings)
        part = shares.rest * delta / max(1, n_parts)
        for_slicing = part / max(1, n_slicings(slicings))

        everyone = np.ones(len(self.y), dtype=bool)
        own = {each: shares.each_other * delta for each in goal.requirements if not each.is_joint}
        on_all_rows = {each.metric: own[each] for each in own if not each.needs_slices}
        certificates = self.bound_metrics(plain, everyone, part, on_all_rows)

        # A requirement on slices is about each column's own, and not about their crossing.
        singles = [slices for slices in slicings if len(slices.columns) == 1]
        unrequired = replace(self, limits=replace(self.limits, proven={}))
        for slices in filter(len, slicings):
            required = [each for each in own if each.needs_slices and slices in singles]
            in_each = {
                each.metric: own[each] / len(singles) * slices.share_of_each
                for each in required
                if each.in_every_slice
            }
            for_slice = for_slicing * slices.share_of_each
            for value, rows in slices:
                for certificate in unrequired.bound_metrics(plain, rows, for_slice, in_each):
                    certificates.append(rescoped(certificate, **slices.scope, slice=value))
            between = {each.metric: own[each] / len(singles) for each in required}
            certificates += self._bound_gaps(comparing, slices, for_slicing, between)
        return Scorecard(tuple(certificates))

    def gaps(self, slices: Slices) -> Gaps:
        """Prepare to bound how far these slices differ."""
        return Gaps(self.claim, self.limits, self.observed, self.groups, self.model_name, slices)

    def error(self) -> Certificate:
        """Bound the error, with its clean companion and the classes', which hold together."""
        return self.claim.prove(
            self._error_terms,
            self.y,
            method=HOLDOUT,
            model=self.model_name,
            groups=self.groups,
            weights=self.observed.clean.weights,
        )

    def bound_metrics(
        self, metrics: list[Metric], rows: Array, delta: float, required: Mapping[Metric, float]
    ) -> list[Certificate]:
        """Give each metric's guarantee on these rows, followed by any bound from the other side.

        They share `delta`. A metric that is `required` has so much more for its guarantee alone.
        """
        if not metrics:
            return []
        sides = [True, False] if self.limits.goal.two_sided else [True]
        is_attacked = self.claim.threat.is_active
        delta /= len(sides) * (2 if is_attacked else 1)
        by_side = []
        for is_upper in sides:
            own = required if is_upper else {}
            certificates = self.bound_rates(metrics, rows, is_attacked, is_upper, delta, own)
            if is_attacked:
                of_brier = {BRIER: own[BRIER]} if BRIER in own else {}
                clean = self.bound_rates(metrics, rows, False, is_upper, delta, of_brier)
                certificates = [
                    plain if plain.metric == BRIER.name else _with_clean_companion(attacked, plain)
                    for attacked, plain in zip(certificates, clean, strict=True)
                ]
            by_side.append(certificates)
        return [certificate for pair in zip(*by_side, strict=True) for certificate in pair]

    def _bound_gaps(
        self, metrics: list[Metric], slices: Slices, delta: float, required: Mapping[Metric, float]
    ) -> list[Certificate]:
        """Bound each gap or ratio between these slices, in the way of `bound_metrics`."""
        gaps = self.gaps(slices)
        is_attacked = self.claim.threat.is_active
        two_sided = self.limits.goal.two_sided
        # A gap and a ratio on one metric rest on the same limits.
        n_compared = len({metric.between_slices for metric in metrics})
        delta /= max(1, n_compared) * (1 + is_attacked + two_sided)
        certificates = []
        for metric in metrics:
            guarantee = gaps.guarantee(metric, is_attacked, max(delta, required.get(metric, 0.0)))
            if is_attacked:
                guarantee = _with_clean_companion(guarantee, gaps.guarantee(metric, False, delta))
            certificates.append(guarantee)
            if two_sided:
                certificates.append(gaps.evidence(metric, delta))
        return certificates

    def bound_rates(
        self,
        metrics: list[Metric],
        rows: Array,
        attacked: bool,
        is_upper: bool,
        delta: float,
        required: Mapping[Metric, float] | None = None,
    ) -> list[Certificate]:
        """Bound each metric's mean loss on these rows, from above or from below."""
        goal = self.limits.goal
        outcomes = self.observed.seen_by(attacked, is_upper)[rows]
        groups = None if self.groups is None else self.groups[rows]
        limits = self.limits if is_upper else replace(self.limits, proven={}, is_upper=False)
        rates = limits.of(metrics, outcomes, groups, delta)
        for metric, own_delta in (required or {}).items():
            rates[metric] = min(
                rates[metric], limits.of([metric], outcomes, groups, own_delta)[metric]
            )
        # A required level stands as it was written, and not as its rate rounds.
        levels = {(each.metric, each.rate): each.level for each in goal.requirements if is_upper}
        certificates = []
        for metric in metrics:
            rate, spent = rates[metric]
            bound = levels.get((metric, rate), float(metric.of_rate(rate)))
            tally = limits.tally(metric, outcomes, groups)
            parameters = {"delta": spent}
            if groups is not None and tally.weight < tally.n:
                parameters["weight"] = tally.weight
            certificates.append(
                self.claim.certificate(
                    Quantity(metric, self.claim.population, attacked),
                    BoundTerms.of_bound(bound, metric.of_rate(tally.rate), tally.n, **parameters),
                    bound=bound,
                    method=HOLDOUT,
                    model=self.model_name,
                    baseline=baseline_of(metric, outcomes, groups),
                    side="upper" if is_upper == (metric.side == "upper") else "lower",
                )
            )
        return certificates

    def _error_terms(self, quantity: Quantity, budget: Budget) -> BoundTerms:
        """Bound the error on all rows or on one class, using what a requirement has proven."""
        limits = self.limits
        goal = limits.goal
        is_of_class = quantity.label is not None
        is_positive = quantity.label == goal.positive
        outcomes = self.observed.seen_by(quantity.attacked)
        same_metric: Metric | None = ERROR
        if is_of_class:
            outcomes = replace(outcomes[quantity.rows(self.y)], prevalence=None)
            same_metric = RECALL if is_positive else None

        joint = [each.metric for each in goal.requirements if each.is_joint]
        required = joint if limits.pays_for_choice else []
        proven = 1.0
        if same_metric is not None and same_metric in required:
            proven = limits.proven.get(same_metric, 1.0)
        # What a requirement on recall has spent is lost to all lines that hold with its class's.
        is_joined_to_recall = is_of_class and self.claim.joins_classes and RECALL in required
        if same_metric in required or is_joined_to_recall:
            _, budget = budget.split(shares_of(goal).joint)

        counts = outcomes.counts
        if is_of_class and not goal.abstain:
            limit = limits.of_side(is_positive, counts.wrong, counts.right, budget.delta)
        else:
            unrequired = replace(limits, proven={})
            limit, _ = unrequired.of([ERROR], outcomes, self.groups, budget.delta)[ERROR]
        tally = limits.tally(ERROR, outcomes, self.groups)
        counted = {"errors": counts.wrong}
        if self.groups is not None:
            counted["rows"] = len(outcomes)
            if tally.weight < tally.n:
                counted["weight"] = tally.weight
        return BoundTerms.of_bound(min(limit, proven), tally.rate, tally.n, **counted)


def baseline_of(metric: Metric, outcomes: Outcomes, groups: Array | None) -> float:
    """Estimate the metric of a guess that reads no feature, with all groups weighted equally."""
    return metric.scale * metric.baseline(outcomes, row_weights(outcomes, groups))


def row_weights(outcomes: Outcomes, groups: Array | None) -> Array:
    """Give what each row counts for in an estimate, with all groups weighted equally."""
    return outcomes.weights if groups is None else 1 / np.bincount(groups)[groups]


def _with_clean_companion(attacked: Certificate, clean: Certificate) -> Certificate:
    """Give the certificate under attack, with the `clean` one attached as its companion.

    An attacker only does harm. So a guarantee under attack also holds without one, and a limit on
    how good the model is without one also holds under attack. Each takes the tighter figure.
    """
    metric = attacked.bounded.metric
    if metric.is_better(attacked.bound, clean.bound):
        if attacked.side == metric.side:
            clean = _with_bound(clean, attacked.bound)
        else:
            attacked = _with_bound(attacked, clean.bound)
    return replace(attacked, companions=(clean,))


def _with_bound(certificate: Certificate, bound: float) -> Certificate:
    """Give a certificate another bound, with terms that add up to it."""
    terms = BoundTerms.of_bound(bound, certificate.empirical, certificate.n).terms
    return replace(certificate, bound=bound, terms=terms)
