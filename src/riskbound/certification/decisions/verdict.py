"""Whether each requirement is proven and, if not, estimates of what it would take."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskbound.bounds.rounding import digits_up
from riskbound.certification.certificate import Certificate, conditions_of
from riskbound.certification.scope import (
    Scope,
    answer_in_words,
    as_worded,
    confidence_in_words,
    threshold_in_words,
)
from riskbound.inputs import Array
from riskbound.quantities.metrics import BRIER, ERROR, HALF_WIDTH
from riskbound.quantities.outcomes import Outcomes
from riskbound.quantities.requirement import Requirement
from riskbound.quantities.tally import Tally

NO_BETTER_THAN_GUESSING = (
    "The model is no better than guessing: nothing shows that its answers go with the labels."
)
_NO_BETTER_THAN_A_CONSTANT = (
    "The model is no better than a constant: nothing shows that its predictions go with the true "
    "values."
)
# The factors by which more rows are tried.
_GROWTH = 1.05 ** np.arange(2, 190)


@dataclass(frozen=True, eq=False)
class Verdict:
    """A requirement beside the certificate of its metric.

    `provable` estimates the level that these rows would have proven, had it been asked.
    """

    requirement: Requirement
    certificate: Certificate
    provable: float
    beats_guessing: bool = True

    @property
    def is_met(self) -> bool:
        """Tell whether the level is proven, by a model that does better than a guess."""
        is_proven = self.requirement.is_met_by(self.certificate.bound)
        is_sound = self.beats_guessing and not self.certificate.violations
        return is_proven and is_sound and not self._omits_slices

    @property
    def _omits_slices(self) -> bool:
        """Tell whether it is about all slices, and some are too small to be shown."""
        return self.requirement.needs_slices and self.certificate.omits_slices

    @property
    def asked(self) -> str:
        """Write the requirement in the words that suit the model, which may give intervals."""
        metric = as_worded(self.requirement.metric, self.certificate.scope)
        return replace(self.requirement, metric=metric).in_words

    def __str__(self) -> str:
        metric = self.requirement.metric
        certificate = self.certificate
        among = " among its answers" if certificate.abstains and metric == ERROR else ""
        start = f"{'Met' if self.is_met else 'Not met'}: {self.asked}{among}."
        if certificate.violations:
            return f"{start} Nothing is proven, since an assumption is violated."
        limit = "at most" if certificate.side == "upper" else "at least"
        seen = "no row to observe"
        if certificate.n:
            seen = f"{metric.shown(certificate.empirical)} observed"
        reason = "" if self.beats_guessing else f" {why_uninformative(certificate.scope)}"
        if metric == HALF_WIDTH:
            return f"{start} Every interval is ±{metric.rounded(certificate.bound)}.{reason}"
        if self._omits_slices:
            reason += f" Some slices by {certificate.by} have too few rows to prove anything."
        proven = f"{limit} {metric.rounded(certificate.bound)}{self._where}"
        if np.isinf(certificate.bound):
            proven = f"no limit{self._where}"
        return f"{start} Proven: {proven} ({seen}).{reason}"

    @property
    def _where(self) -> str:
        """Say which slices the deciding certificate is about, or that it is about no attacker."""
        certificate = self.certificate
        if certificate.slice is not None:
            where = f" where {certificate.by} is {certificate.slice}, which is the weakest"
        else:
            where = "" if certificate.by is None else f" by {certificate.by}"
        return f"{where}, with no attacker" if self.requirement.metric == BRIER else where


def why_uninformative(scope: Scope) -> str:
    """Say that a model meets no requirement, since it is not shown to know anything."""
    return NO_BETTER_THAN_GUESSING if scope.interval is None else _NO_BETTER_THAN_A_CONSTANT


def rows_needed(
    requirements: Sequence[Requirement], outcomes: Outcomes, groups: Array | None, delta: float
) -> int | None:
    """Estimate how many counted rows or groups with such outcomes would prove the requirements."""
    tallies = [(Tally.of(each.metric, outcomes, groups), each.rate) for each in requirements]

    def is_enough(factor: float) -> bool:
        return all(tally.times(factor).limit(delta) <= rate for tally, rate in tallies)

    first_enough = bisect_left(_GROWTH.tolist(), True, key=is_enough)
    if first_enough == len(_GROWTH):
        return None
    n_counted = len(outcomes) if groups is None else len(np.unique(groups))
    return round(float(digits_up(n_counted * _GROWTH[first_enough], 2)))


def advice(verdicts: Sequence[Verdict], needed: int | None, n_counted: int, unit: str) -> list[str]:
    """Say what these rows could prove, and how many the missed requirements would take."""
    joint = [verdict for verdict in verdicts if verdict.requirement.is_joint]
    sentences = []
    if not all(verdict.is_met for verdict in joint):
        sentences.append(_on_joint(joint, needed, n_counted, unit))
    others = [verdict for verdict in verdicts if verdict not in joint and not verdict.is_met]
    sentences += [_on_its_own(verdict, n_counted, unit) for verdict in others]
    return [
        *sentences,
        f"Asking again of the same {unit}s is a second look, and spends "
        "the risk of failure (δ) again.",
    ]


def _on_its_own(verdict: Verdict, n_counted: int, unit: str) -> str:
    """Say whether a requirement that has its own δ is missed for lack of rows."""
    requirement = verdict.requirement
    certificate = verdict.certificate
    start = f"An estimate, for the {verdict.asked}:"
    if requirement.is_met_by(certificate.bound) or not certificate.n:
        return f"{start} join the small slices to others, or gather more {unit}s of them."
    if requirement.metric == HALF_WIDTH:
        attack = ", a smaller attack" if certificate.bounded.attacked else ""
        return f"{start} it takes a better model, a lower coverage{attack} or more {unit}s."
    if not requirement.metric.is_better(certificate.empirical, requirement.level):
        others = "model, threshold" if certificate.scope.level is None else "model"
        return (
            f"{start} the observed value misses it too, so more {unit}s are unlikely to help. It "
            f"takes another {others} or requirement."
        )
    if np.isinf(certificate.bound):
        return f"{start} the {unit}s are too few to tell."
    # The slack of a bound shrinks as the root of the rows.
    slack = certificate.bound - certificate.empirical
    factor = (slack / (requirement.level - certificate.empirical)) ** 2
    needed = round(float(digits_up(n_counted * factor, 2)))
    return (
        f"{start} the {unit}s are too few to tell. It would take about {needed:,} counted {unit}s "
        f"like these {n_counted:,}."
    )


def _on_joint(verdicts: Sequence[Verdict], needed: int | None, n_counted: int, unit: str) -> str:
    """Say what these rows could prove of the joint requirements, and how many it would take."""
    levels = " and ".join(
        f"{metric_name(each.certificate)} {'≤' if each.certificate.side == 'upper' else '≥'} "
        f"{each.requirement.metric.rounded(each.provable)}"
        for each in verdicts
    )
    reach = f"{unit}s like these can prove about {levels}"
    if all(verdict.requirement.is_met_by(verdict.provable) for verdict in verdicts):
        reach = "this is nearly within reach, but not at the thresholds that were planned for tests"
    more = f"More {unit}s are unlikely to help: it takes a better model or a weaker requirement."
    if needed is not None:
        more = f"It would take about {needed:,} counted {unit}s like these {n_counted:,}."
    return f"An estimate: {reach}. {more}"


def metric_name(certificate: Certificate) -> str:
    """Name a certificate's metric as it is typed, unless "error" would stand for a miss."""
    metric = certificate.bounded.metric
    title = as_worded(metric, certificate.scope).title
    return metric.name if title == metric.title else title


def scope_in_words(certificate: Certificate) -> str:
    """Write the sentence that says which confidence, rows and attack a verdict is about."""
    quantity = certificate.bounded
    labelled = ["that have a label"] if certificate.labelled_only else []
    parts = [
        f"with {confidence_in_words(certificate.confidence_level)} confidence",
        f"on {quantity.rows_in_words(certificate.kept_classes, labelled)}",
    ]
    if certificate.positive is not None:
        parts.append(f"for class {certificate.positive} against the rest")
    if certificate.scope.level is not None:
        parts.append(f"for {answer_in_words(certificate.scope)}")
    if certificate.tolerance is not None:
        parts.append(f"with a tolerance of {certificate.tolerance}")
    if certificate.cap is not None:
        parts.append(f"with errors capped at {certificate.cap:,.15g}")
    if certificate.threshold is not None:
        parts.append(threshold_in_words(certificate.scope))
    parts.append(f"even if {certificate.attack}" if quantity.attacked else "with no attacker")
    return f"That is {', '.join(parts)}{conditions_of(certificate)}."
