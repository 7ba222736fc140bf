"""What is being claimed, apart from the theorem that proves it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from riskbound.certification.budget import Budget
from riskbound.certification.certificate import Certificate, voided
from riskbound.certification.intake import announced
from riskbound.checks.timeline import Timeline
from riskbound.data import Findings
from riskbound.inputs import Array
from riskbound.plain import plain
from riskbound.quantities import Population, Quantity
from riskbound.quantities.metric import Metric
from riskbound.quantities.metrics import ERROR
from riskbound.threat import ThreatModel

SAME_SOURCE = "The {}s were drawn independently, from the distribution that new {}s will come from."
SAME_PERIOD = (
    "The counted {unit}s ({period}) were drawn independently, from the distribution that new "
    "{unit}s will come from. Those that began earlier, and trained the model, may differ."
)
ONE_TRY = (
    "Nothing was chosen by looking at these rows or at an earlier result on them. Trying seeds, "
    "settings or methods until the bound looks good voids it."
)


@dataclass(frozen=True)
class BoundTerms:
    """What a theorem gives on some rows."""

    empirical: float
    n: int
    terms: Mapping[str, float]
    parameters: Mapping[str, float] = field(default_factory=dict)
    # The lowest value that the quantity can take.
    least: float = 0.0

    @classmethod
    def of_bound(cls, bound: float, empirical: float, n: int, **parameters: float) -> "BoundTerms":
        terms = {"empirical": empirical, "confidence": bound - empirical}
        return cls(empirical, n, terms, parameters)

    @property
    def total(self) -> float:
        return float(sum(self.terms.values()))

    @property
    def bound(self) -> float:
        return float(np.clip(self.total, self.least, 1))


# Bounds a quantity of one model from the counted rows, spending no more than the budget.
Theorem = Callable[[Quantity, Budget], BoundTerms]


@dataclass(frozen=True)
class Claim:
    """`budget` is what one method may spend. `violations` are assumptions found to be false.

    `scope` holds further fields of every certificate, such as the model's threshold. Unless it
    `joins_classes`, as it did not in runs that store no class's shares, each class gets all of δ.
    """

    threat: ThreatModel
    budget: Budget
    population: Population = Population.ROWS
    assumptions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    violations: tuple[str, ...] = ()
    scope: Mapping[str, Any] = field(default_factory=dict)
    provisos: tuple[str, ...] = ()
    joins_classes: bool = True

    @property
    def headline(self) -> Quantity:
        return Quantity(ERROR, self.population, self.threat.is_active)

    def assuming(self, *assumptions: str) -> "Claim":
        return replace(self, assumptions=(*self.assumptions, *assumptions))

    def noting(self, findings: Findings) -> "Claim":
        """With what the checks found in the rows."""
        own = Findings(self.provisos, self.assumptions, self.violations, self.warnings)
        return replace(self, **vars(own + findings))

    def after_counting(
        self, timeline: Timeline | None, y: Array, wrong: Array, unsafe: Array
    ) -> "Claim":
        """Violated, if the errors on the counted rows rise as time goes on."""
        if timeline is None or self.violations:
            return self
        return replace(self, violations=announced(timeline.violations(y, wrong, unsafe), 2))

    def for_period(self, period: str) -> "Claim":
        """For counted rows that are later than the training rows."""
        return replace(self, scope={**self.scope, "period": period})

    def prove(
        self,
        theorem: Theorem,
        y: Array,
        *,
        method: str,
        model: str,
        shares: int = 1,
        by_class: bool = True,
        groups: Array | None = None,
        metric: Metric = ERROR,
        weights: Array | None = None,
    ) -> Certificate:
        """The robust statement on the rows labelled `y`, with the clean and per-class ones.

        A model that was chosen among several on those rows gets one of as many `shares` of δ.
        The classes divide theirs, so that they hold together. `weights` are for the baseline.
        """
        labels, codes = np.unique(y, return_inverse=True)
        if groups is not None:
            # Guessing is judged as the model is: with all groups weighted equally.
            _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
            weights = 1 / sizes[members]
        counts = np.bincount(codes, weights)
        at_random = 1 / max(2, len(labels))

        def certificate(quantity: Quantity) -> Certificate:
            n_lines = len(labels) if self.joins_classes and quantity.label is not None else 1
            found = theorem(quantity, self.budget.shared(shares * n_lines))
            parameters = {"delta": self.budget.delta / n_lines, "shares": shares * n_lines}
            clean = [certificate(replace(quantity, attacked=False))] if quantity.attacked else []
            guessed = counts.max() / counts.sum() if quantity.label is None else at_random
            return self.certificate(
                quantity,
                replace(found, parameters={**parameters, **found.parameters}),
                bound=found.bound,
                method=method,
                model=model,
                baseline=float(1 - guessed),
                companions=tuple(clean),
            )

        top = certificate(headline := replace(self.headline, metric=metric))
        if self.population is not Population.ROWS or not by_class:
            return top
        of_class = replace(headline, population=Population.CLASS)
        classes = [certificate(replace(of_class, label=label)) for label in labels.tolist()]
        if len(classes) == 2 and not top.abstains:
            classes = list(map(_against_the_other, classes, classes[::-1]))
        return replace(top, companions=(*top.companions, *classes))

    def certificate(self, quantity: Quantity, found: BoundTerms, **fields: Any) -> Certificate:
        threat = self.threat if quantity.attacked else ThreatModel.none(self.threat.q)
        proven = Certificate(
            confidence_level=self.budget.confidence_level,
            quantity=quantity.name,
            metric=quantity.metric.name,
            empirical=float(found.empirical),
            n=int(found.n),
            terms=plain(found.terms),
            parameters=plain({"delta": self.budget.delta, **found.parameters}),
            assumptions=self._assumptions(quantity.attacked),
            label=quantity.label,
            provisos=self.provisos,
            violations=self.violations,
            warnings=self.warnings,
            **threat.to_dict(),
            **self.scope,
            **fields,
        )
        return voided(proven) if self.violations else proven

    def _assumptions(self, attacked: bool) -> tuple[str, ...]:
        unit = self.population.unit
        source = SAME_SOURCE.format(unit, unit)
        if period := self.scope.get("period"):
            source = SAME_PERIOD.format(unit=unit, period=period)
        listed = [*self.violations, source, ONE_TRY, *self.assumptions]
        if attacked:
            listed.append("The attacker changes new rows only, and not their true class.")
        return tuple(listed)


def _against_the_other(own: Certificate, other: Certificate) -> Certificate:
    """A guess names a class as often for that class's rows as for the other's."""
    clean = tuple(map(_against_the_other, own.companions, other.companions))
    return replace(own, baseline=1 - other.empirical, companions=clean)
