"""What is being claimed, apart from the theorem that proves it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from riskbound.certification.budget import Budget
from riskbound.certification.certificate import Certificate, voided
from riskbound.certification.scope import Scope
from riskbound.checks.timeline import Timeline
from riskbound.data import Findings
from riskbound.inputs import Array
from riskbound.quantities import Population, Quantity
from riskbound.quantities.metric import Metric, Side
from riskbound.quantities.metrics import ERROR
from riskbound.serialization import as_json_value
from riskbound.stages import announced
from riskbound.threat import ThreatModel

_SAME_SOURCE = (
    "The {unit}s were drawn independently, from the distribution that new {unit}s will come from."
)
_SAME_PERIOD = (
    "The counted {unit}s ({period}) were drawn independently, from the distribution that new "
    "{unit}s will come from. Those that began earlier, and trained the model, may differ."
)
ONE_TRY = (
    "Nothing was chosen by looking at these rows or at an earlier result on them. Trying seeds, "
    "settings or methods until the bound looks good voids it."
)
_SEVERAL_TRIES = (
    "This is one of at most {tries:,} tries on these rows, which share the risk of failure, and "
    "the ledger has them all. Each was fixed beforehand, or knowing only that the earlier ones "
    "failed. A try that follows from an earlier one's printed figures is not covered."
)
_AS_ONE_OF_SEVERAL = "as one of {tries:,} tries, unless it was guided by an earlier try's figures"
_ATTACKS_NEW_ROWS = "The attacker changes new rows only, and not their true {}."


@dataclass(frozen=True)
class BoundTerms:
    """What a theorem gives on `n` rows: the observed value, and the terms of the bound."""

    empirical: float
    n: int
    terms: Mapping[str, float]
    parameters: Mapping[str, float] = field(default_factory=dict)
    # The lowest value that the quantity can take.
    least: float = 0.0

    @classmethod
    def of_bound(cls, bound: float, empirical: float, n: int, **parameters: float) -> "BoundTerms":
        """Write a bound as the observed value plus a term for the confidence."""
        terms = {"empirical": empirical, "confidence": bound - empirical}
        return cls(empirical, n, terms, parameters)

    @property
    def total(self) -> float:
        """Add up the terms."""
        return float(sum(self.terms.values()))

    @property
    def bound(self) -> float:
        """Add up the terms, and cap the sum at what a rate can be."""
        return float(np.clip(self.total, self.least, 1))


# Bounds a quantity of one model from the counted rows, spending no more than the budget.
Theorem = Callable[[Quantity, Budget], BoundTerms]


@dataclass(frozen=True)
class Claim:
    """All that the certificates of one method have in common. Only this makes a certificate.

    Unless it `joins_classes`, as it did not in runs that store no class's shares, each class's
    statement gets all of the `budget`.
    """

    threat: ThreatModel
    budget: Budget
    population: Population = Population.ROWS
    findings: Findings = field(default_factory=Findings)
    scope: Scope = field(default_factory=Scope)
    joins_classes: bool = True

    @property
    def headline(self) -> Quantity:
        """Give the quantity that is stated first: the error, under attack if there is one."""
        return Quantity(ERROR, self.population, self.threat.is_active)

    def noting(self, findings: Findings) -> "Claim":
        """Add what was found about the rows, the model or the attack."""
        return replace(self, findings=self.findings + findings)

    def assuming(self, *assumptions: str) -> "Claim":
        """Add assumptions that cannot be checked."""
        return self.noting(Findings(assumptions=assumptions))

    def within(self, **changes: Any) -> "Claim":
        """Narrow the claim, by fields of its `Scope`."""
        return replace(self, scope=replace(self.scope, **changes))

    def after_counting(
        self, timeline: Timeline | None, y: Array, wrong: Array, unsafe: Array
    ) -> "Claim":
        """Mark the claim as violated if the errors on the counted rows rise as time goes on."""
        if timeline is None or self.findings.violations:
            return self
        return self.noting(Findings(violations=announced(timeline.violations(y, wrong, unsafe))))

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
        """Apply a theorem to the rows labelled `y`: under attack, without it, and class by class.

        A model that was chosen among several on those rows gets one of as many `shares` of δ.
        The classes divide theirs, so that they hold together. `weights` are for the baseline.
        """
        labels, codes = np.unique(y, return_inverse=True)
        if groups is not None:
            # Guessing is judged as the model is: with all groups weighted equally.
            _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
            weights = 1 / sizes[members]
        counts = np.bincount(codes, weights)

        def certificate(quantity: Quantity) -> Certificate:
            is_of_class = quantity.label is not None
            n_statements = len(labels) if is_of_class and self.joins_classes else 1
            terms = theorem(quantity, self.budget.shared(shares * n_statements))
            sharing = {"delta": self.budget.delta / n_statements, "shares": shares * n_statements}
            guessed = 1 / max(2, len(labels)) if is_of_class else counts.max() / counts.sum()
            proven = self.certificate(
                quantity,
                replace(terms, parameters={**sharing, **terms.parameters}),
                bound=terms.bound,
                method=method,
                model=model,
                baseline=float(1 - guessed),
            )
            if not quantity.attacked:
                return proven
            return replace(proven, companions=(certificate(replace(quantity, attacked=False)),))

        on_all_rows = replace(self.headline, metric=metric)
        headline = certificate(on_all_rows)
        if self.population is not Population.ROWS or not by_class:
            return headline
        on_a_class = replace(on_all_rows, population=Population.CLASS)
        classes = [certificate(replace(on_a_class, label=label)) for label in labels.tolist()]
        if len(classes) == 2 and not self.scope.abstains:
            classes = list(map(_with_baseline_from, classes, classes[::-1]))
        return replace(headline, companions=(*headline.companions, *classes))

    def certificate(
        self,
        quantity: Quantity,
        terms: BoundTerms,
        *,
        bound: float,
        method: str,
        model: str,
        baseline: float,
        side: Side = "upper",
    ) -> Certificate:
        """State one bound under this claim. If an assumption is violated, the bound is voided."""
        threat = self.threat if quantity.attacked else ThreatModel.none(self.threat.q)
        truth = "value" if self.scope.is_regression else "class"
        claim = self.assuming(_ATTACKS_NEW_ROWS.format(truth)) if quantity.attacked else self
        on_tries = ONE_TRY
        if (tries := self.budget.tries) > 1:
            on_tries = _SEVERAL_TRIES.format(tries=tries)
            claim = claim.noting(Findings(provisos=(_AS_ONE_OF_SEVERAL.format(tries=tries),)))
        proven = Certificate(
            bound=bound,
            confidence_level=self.budget.confidence_level,
            side=side,
            bounded=quantity,
            threat=threat,
            attack=str(threat),
            fixed=threat.fixed,
            scope=self.scope,
            sampling=(self._source_of_rows, on_tries),
            findings=claim.findings,
            method=method,
            model=model,
            empirical=float(terms.empirical),
            n=int(terms.n),
            baseline=baseline,
            terms=as_json_value(terms.terms),
            parameters=as_json_value({"delta": self.budget.delta, **terms.parameters}),
        )
        return voided(proven) if self.findings.violations else proven

    @property
    def _source_of_rows(self) -> str:
        """Write the assumption on where the counted rows come from."""
        wording = _SAME_PERIOD if self.scope.period else _SAME_SOURCE
        return wording.format(unit=self.population.unit, period=self.scope.period)


def _with_baseline_from(certificate: Certificate, other_class: Certificate) -> Certificate:
    """Set one class's baseline to the error of a guess that errs on the other as the model does."""
    clean = tuple(map(_with_baseline_from, certificate.companions, other_class.companions))
    return replace(certificate, baseline=1 - other_class.empirical, companions=clean)
