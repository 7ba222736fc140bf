"""The certificates on intervals and sets. See docs/theory/intervals.md."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from riskbound.certification.certificate import Certificate
from riskbound.certification.claim import BoundTerms
from riskbound.certification.decisions.coverage import CoverageTest
from riskbound.certification.decisions.scorecard import Scorecard
from riskbound.certification.decisions.scoring import Scoring, baseline_of, row_weights
from riskbound.certification.decisions.shares import shares_of
from riskbound.certification.spec import HOLDOUT
from riskbound.inputs import Array
from riskbound.quantities import Population, Quantity
from riskbound.quantities.constant_answers import size_of_constant
from riskbound.quantities.metric import Metric
from riskbound.quantities.metrics import ERROR, HALF_WIDTH


@dataclass(frozen=True, eq=False)
class CoverageScoring(Scoring):
    """Scores intervals or sets, which err on a row by missing its true value.

    `proven_by_class` has the bounds that choosing each class's own offset has proven.
    """

    proven_by_class: Mapping[Any, float] = field(default_factory=dict)

    def headline(self, scorecard: Scorecard) -> Certificate:
        """Give the scorecard's bound on the misses, with the mean size and any classes' bounds."""
        on_all_rows = scorecard[ERROR.name]
        clean = self.observed.clean
        at_worst = self.observed.at_worst
        assert clean.sizes is not None
        parameters = {
            **on_all_rows.parameters,
            "delta": shares_of(self.limits.goal).joint * self.claim.budget.delta,
            "errors": at_worst.counts.wrong,
            "mean_size": float(np.average(clean.sizes, weights=row_weights(clean, self.groups))),
            "constant_size": size_of_constant(at_worst, row_weights(at_worst, self.groups)),
        }
        companions = on_all_rows.companions
        if self.limits.goal.sets is not None and self.groups is None:
            labels = np.unique(self.y).tolist()
            companions += tuple(self._on_class(label, len(labels)) for label in labels)
        return replace(on_all_rows, parameters=parameters, companions=companions)

    def _on_class(self, label: Any, n_classes: int) -> Certificate:
        """Bound the share of one class's rows that their sets miss, jointly with the others."""
        delta = self.claim.budget.delta / n_classes
        outcomes = self.observed.at_worst[np.asarray(self.y == label)]
        bound = self.proven_by_class.get(label)
        if bound is None:
            bound, _ = replace(self.limits, proven={}).of([ERROR], outcomes, None, delta)[ERROR]
        n_missed = outcomes.counts.wrong
        terms = BoundTerms.of_bound(
            bound, n_missed / len(outcomes), len(outcomes), delta=delta, errors=n_missed
        )
        sizes = self.observed.clean.sizes
        assert sizes is not None
        return self.claim.certificate(
            Quantity(ERROR, Population.CLASS, self.claim.threat.is_active, label),
            terms,
            bound=bound,
            method=HOLDOUT,
            model=self.model_name,
            # That of a set of as many classes, drawn at random.
            baseline=max(0.0, 1 - float(sizes.mean()) / n_classes),
        )

    def bound_metrics(
        self, metrics: list[Metric], rows: Array, delta: float, required: Mapping[Metric, float]
    ) -> list[Certificate]:
        rates = [metric for metric in metrics if metric.amounts is None]
        amounts = [metric for metric in metrics if metric.amounts is not None]
        each = delta / sum(metric != HALF_WIDTH for metric in metrics)
        of_rates = {metric: own for metric, own in required.items() if metric in rates}
        certificates = super().bound_metrics(rates, rows, each * len(rates), of_rates)
        for metric in amounts:
            certificates.append(self._on_amount(metric, rows, max(each, required.get(metric, 0))))
        return certificates

    def _on_amount(self, metric: Metric, rows: Array, delta: float) -> Certificate:
        """Bound an amount that all but the goal's share of new rows like these stay within."""
        assert metric.amounts is not None
        goal = self.limits.goal
        outcomes = self.observed.at_worst[rows]
        groups = None if self.groups is None else self.groups[rows]
        amounts = metric.amounts(outcomes)
        test = CoverageTest(np.ones(len(amounts), dtype=bool), groups, goal.miss_rate, delta)
        if metric == HALF_WIDTH:
            # It is the same on every row, and so is known without any δ.
            bound = observed = float(amounts[0])
            delta = 0.0
        else:
            bound = test.least_ceiling(amounts)
            weights = row_weights(outcomes, groups)
            level = 1 - goal.miss_rate
            observed = float(np.quantile(amounts, level, weights=weights, method="inverted_cdf"))
        return self.claim.certificate(
            Quantity(metric, self.claim.population, self.claim.threat.is_active),
            BoundTerms.of_bound(bound, observed, test.n_draws, delta=delta),
            bound=bound,
            method=HOLDOUT,
            model=self.model_name,
            baseline=baseline_of(metric, outcomes, groups),
        )
