"""What is being claimed, apart from the theorem that proves it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from riskbound.certification.budget import Budget
from riskbound.certification.certificate import Certificate
from riskbound.inputs import Array
from riskbound.plain import plain
from riskbound.quantities import Population, Quantity
from riskbound.quantities.error import ERROR
from riskbound.quantities.metric import Metric
from riskbound.threat import ThreatModel

SAME_SOURCE = "The {}s were drawn independently, from the distribution that new {}s will come from."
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

    @classmethod
    def of_bound(cls, bound: float, empirical: float, n: int, **parameters: float) -> "BoundTerms":
        terms = {"empirical": empirical, "confidence": bound - empirical}
        return cls(empirical, n, terms, parameters)

    @property
    def total(self) -> float:
        return float(sum(self.terms.values()))

    def bound(self, metric: Metric) -> float:
        return float(np.clip(self.total, *metric.limits))


# Bounds a quantity of one model from the counted rows, spending no more than the budget.
Theorem = Callable[[Quantity, Budget], BoundTerms]


@dataclass(frozen=True)
class Claim:
    """`budget` is what one method may spend. `violations` are assumptions found to be false."""

    threat: ThreatModel
    budget: Budget
    population: Population = Population.ROWS
    assumptions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    violations: tuple[str, ...] = ()
    metric: Metric = ERROR

    @property
    def headline(self) -> Quantity:
        return Quantity(self.metric, self.population, self.threat.is_active)

    def assuming(self, *assumptions: str) -> "Claim":
        return replace(self, assumptions=(*self.assumptions, *assumptions))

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
    ) -> Certificate:
        """The robust statement on the rows labelled `y`, with the clean and per-class ones.

        A model that was chosen among several on those rows gets one of as many `shares` of δ.
        """
        labels, codes = np.unique(y, return_inverse=True)
        weights = None
        if groups is not None:
            # Guessing is judged as the model is: with all groups weighted equally.
            _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
            weights = 1 / sizes[members]
        counts = np.bincount(codes, weights)

        def certificate(quantity: Quantity) -> Certificate:
            found = theorem(quantity, self.budget.shared(shares))
            threat = self.threat if quantity.attacked else ThreatModel.none(self.threat.q)
            clean = [certificate(replace(quantity, attacked=False))] if quantity.attacked else []
            return Certificate(
                bound=found.bound(self.metric),
                confidence_level=self.budget.confidence_level,
                quantity=quantity.name,
                method=method,
                empirical=float(found.empirical),
                n=int(found.n),
                terms=plain(found.terms),
                parameters=plain(
                    {"delta": self.budget.delta, "shares": shares, **found.parameters}
                ),
                assumptions=self._assumptions(quantity.attacked),
                model=model,
                baseline=self.metric.baseline(counts / counts.sum(), quantity.label is not None),
                label=quantity.label,
                violations=self.violations,
                warnings=self.warnings,
                companions=tuple(clean),
                **threat.to_dict(),
            )

        top = certificate(self.headline)
        if self.population is not Population.ROWS or not by_class:
            return top
        of_class = replace(self.headline, population=Population.CLASS)
        classes = (certificate(replace(of_class, label=label)) for label in labels.tolist())
        return replace(top, companions=(*top.companions, *classes))

    def _assumptions(self, attacked: bool) -> tuple[str, ...]:
        unit = self.population.unit
        listed = [*self.violations, SAME_SOURCE.format(unit, unit), ONE_TRY, *self.assumptions]
        if attacked:
            listed.append("The attacker changes new rows only, and not their true class.")
        return tuple(listed)
