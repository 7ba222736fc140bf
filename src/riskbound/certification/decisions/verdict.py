"""Whether each requirement is proven and, if not, estimates of what it would take."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from riskbound.bounds.rounding import digits_up
from riskbound.certification.certificate import Certificate, proviso, quantity_of
from riskbound.inputs import Array
from riskbound.quantities.metrics import ERROR
from riskbound.quantities.outcomes import Outcomes
from riskbound.quantities.requirement import Requirement
from riskbound.quantities.tally import Tally

NO_BETTER_THAN_GUESSING = (
    "The model is no better than guessing: nothing shows that its answers go with the labels."
)
_GROWTH = 1.05 ** np.arange(2, 190)


@dataclass(frozen=True, eq=False)
class Verdict:
    """`provable` estimates the level that these rows would have proven, had it been asked."""

    requirement: Requirement
    certificate: Certificate
    provable: float
    beats_guessing: bool = True

    @property
    def is_met(self) -> bool:
        found = self.certificate
        is_proven = self.requirement.is_met_by(found.bound) and not found.violations
        return is_proven and self.beats_guessing

    def __str__(self) -> str:
        metric, found = self.requirement.metric, self.certificate
        limit = "at most" if found.side == "upper" else "at least"
        proven = f"{limit} {metric.rounded(found.bound)}"
        seen = f"{metric.shown(found.empirical)} observed" if found.n else "no row to observe"
        among = " among its answers" if found.abstains and metric == ERROR else ""
        start = f"{'Met' if self.is_met else 'Not met'}: {self.requirement.in_words}{among}."
        if found.violations:
            return f"{start} Nothing is proven, since an assumption is violated."
        reason = "" if self.beats_guessing else f" {NO_BETTER_THAN_GUESSING}"
        return f"{start} Proven: {proven} ({seen}).{reason}"


def rows_needed(
    required: list[Requirement], rows: Outcomes, groups: Array | None, delta: float
) -> int | None:
    """An estimate of how many counted rows or groups like these would prove them."""
    tallies = [(Tally.of(each.metric, rows, groups), each.rate) for each in required]

    def is_enough(factor: float) -> bool:
        return all(tally.times(factor).limit(delta) <= rate for tally, rate in tallies)

    if (first := bisect_left(_GROWTH.tolist(), True, key=is_enough)) == len(_GROWTH):
        return None
    n = len(rows) if groups is None else len(np.unique(groups))
    return round(float(digits_up(n * _GROWTH[first], 2)))


def advice(verdicts: list[Verdict], needed: int | None, n: int, unit: str) -> list[str]:
    """For requirements that are not all met."""
    levels = " and ".join(
        f"{each.requirement.metric.name} {'≤' if each.certificate.side == 'upper' else '≥'} "
        f"{each.requirement.metric.rounded(each.provable)}"
        for each in verdicts
    )
    reach = f"{unit}s like these can prove about {levels}"
    if all(each.requirement.is_met_by(each.provable) for each in verdicts):
        reach = "this is nearly within reach, but not at the thresholds that were planned for tests"
    more = f"More {unit}s are unlikely to help: it takes a better model or a weaker requirement."
    if needed is not None:
        more = f"It would take about {needed:,} counted {unit}s like these {n:,}."
    return [
        f"An estimate: {reach}. {more}",
        f"Asking again of the same {unit}s is a second look, and spends "
        "the risk of failure (δ) again.",
    ]


def scope_of(certificate: Certificate) -> str:
    """What a verdict is about."""
    quantity = quantity_of(certificate)
    conditions = ["that have a label"] if certificate.labelled_only else []
    parts = [
        f"with {100 * certificate.confidence_level:.10g}% confidence",
        f"on {quantity.rows_in_words(certificate.kept_classes, conditions)}",
    ]
    if certificate.positive is not None:
        parts.append(f"for class {certificate.positive} against the rest")
    if certificate.threshold is not None:
        parts.append(f"at threshold {certificate.threshold!r}")
    attack = f"even if {certificate.attack}" if quantity.attacked else "with no attacker"
    return f"That is {', '.join(parts)}, {attack}{proviso(certificate)}."
