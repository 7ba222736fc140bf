"""A proven statement about a model."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betainccinv, rel_entr

from riskbound import notebook
from riskbound.bounds.rounding import amount_up
from riskbound.certification.scope import (
    Condition,
    Scope,
    SliceColumn,
    as_worded,
    conditions_in_words,
    confidence_in_words,
    limit_in_words,
    threshold_in_words,
)
from riskbound.certification.stored_certificate import KEYS, certificate_fields
from riskbound.data import Findings
from riskbound.inputs import Array, Estimator
from riskbound.quantities import Population, Quantity
from riskbound.quantities.metric import Side
from riskbound.quantities.metrics import ERROR
from riskbound.serialization import as_json_value
from riskbound.threat import Norm, ThreatModel

MONITOR = "monitor"


class Subject(NamedTuple):
    """The model that a certificate is about, and the columns that its attack counts through."""

    model: Estimator | None = None
    columns: list[Any] | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Certificate:
    """A proven bound, with all that it is about and all that it assumes.

    With probability `confidence_level` over the sample, `quantity` is at most `bound`, or at least
    `bound` if `side` is "lower". Most uses need only the first few attributes. Those that do not
    apply to a certificate are None, false or empty.

    Attributes
    ----------
    statement : str
        The guarantee in one sentence or, if an assumption is violated, why there is none.
    bound : float
        The proven value.
    side : {"upper", "lower"}
        Whether `bound` is the most or the least that the quantity can be.
    confidence_level : float
        The least probability, over the draw of the sample, that the statement is true.
    empirical : float
        The value that was observed on the counted rows.
    n : int
        The number of rows, or of groups, that the bound counts.
    quantity : str
        What is bounded. "error" is the share of new rows that the model gets wrong, and
        "robust_error" the share that an attacker can make it get wrong. With the prefix ``class_``,
        the rows are those of the class `label`. With ``group_``, a new group is drawn, and then one
        of its rows. With ``balanced_``, which a balanced sweep gives, each class is equally common.
    metric : str
        "error", or another metric that `certify_metrics` lists. It ends the name of `quantity`.
        From `compare`, it is the challenger's value less the champion's: "error_difference",
        "mae_difference", "beyond_tolerance_difference" or "set_size_difference".
    clean : Certificate
        The statement about the same model and rows without an attacker. It holds on its own.
    per_class : dict
        The statement about each class's rows, by label. These hold together.
    companions : tuple of Certificate
        The clean bound and each class's bound.
    baseline : float
        The metric of a guess that reads no feature, estimated on the counted rows.
    vacuous : bool
        Whether the bound is no better than that guess.
    assumptions : tuple of str
        What must be true for the statement to hold, and cannot be checked.
    violations : tuple of str
        The assumptions that were found to be false. If there are any, nothing is proven, and
        `bound` is the worst value that there is.
    warnings : tuple of str
        What was noticed in the rows that may make the bound false.
    remarks : tuple of str
        What makes a true bound worth less than it seems, such as a model with one answer.
    provisos : tuple of str
        Further clauses of the statement, such as that duplicate rows were counted once.
    passed : bool
        From `compare`, whether the challenger may replace the champion. The certificate is false
        if it may not, so `assert compare(...)` is a gate.
    model : str
        A description of the model that the statement is about.
    method : str
        The theorem that was used.
    terms : dict
        The parts of the bound. They add up to it, unless it was capped at 1.
    parameters : dict
        Other numbers that entered the theorem. "delta" is this bound's share of the failure
        probability δ = 1 - confidence_level.
    attack : str
        The attack, in words.
    eps, attack_norm, feature_range
        The attack's radii, its norm and the range that confines it, in the units of the raw input.
    moves : tuple of dict
        If the attack was given by column, a dict for each column that can change: its "column" and
        "position", the "lowest" and "highest" change, its "categories", and whether it may become
        "any" category or "blank". `eps` then holds only the longer side of each range.
    domains : tuple of dict
        A dict for each column that was declared whole-numbered or given limits: its "column" and
        "position", whether it is "whole", and its "low" and "high" limit or None.
    attacker : tuple of labels
        The true classes whose rows attack, or None for all.
    fixed : tuple
        The columns that the attacker cannot move, by name or else by position.
    effort : int
        How many times its usual work the verifier could spend on a row.
    label : label
        The class whose rows the statement is about, or None for all rows.
    positive : label
        The class that the metric sets against the rest.
    costs : tuple of pairs
        Each class, with the cost of a mistake on it.
    prevalence : float
        The positive class's share of new rows, if it was given and not counted.
    designed_classes : bool
        Whether the classes' counts looked fixed by whoever drew the rows.
    by, slice
        If the statement is about one slice: the name of what slices the rows, and the slice's
        value.
    sliced_by : tuple
        The columns behind `by`, each with the edges of any bins.
    omits_slices : bool
        Whether some slices by these columns were too small to show.
    between : tuple
        For a gap that is proven to exist, the higher and the lower slice.
    segment : tuple
        If the gap is between a weak segment and the rest, the conditions on the features that make
        the segment.
    threshold : float
        The score at which the model flags a row or, if it may abstain, makes a prediction.
    cutoff : float
        The threshold as you gave it, in the model's own probability.
    abstains : bool
        Whether the model may leave a row without a prediction. Its error is then that among its
        predictions.
    interval, sets : float
        If the model gives intervals or sets of classes, the share of new rows that they were made
        to cover. An error is then a row whose true value or class they miss.
    each_class : bool
        Whether the sets were made to cover that share of each class.
    half_width : float
        How far each interval reaches on either side, or None if the width adapts to the row.
        `parameters["mean_size"]` estimates the mean half-width, or the mean number of classes in a
        set.
    offsets : tuple of float
        What widens the intervals or the sets: one number, or one for each class.
    tolerance, cap
        The largest acceptable error, for the metric "within_tolerance"; and the most that one row's
        error counts for, for "mae".
    kept_classes : tuple of labels
        If rows were left out by their class, the classes that were kept. The statement is only
        about those.
    labelled_only : bool
        Whether rows without a label were left out. The statement is only about rows like the
        others.
    period : str
        If the rows were split by time, the period of the counted ones. New rows must be like those.

    References
    ----------
    docs/guarantees.md says what voids a certificate.

    Examples
    --------
    >>> from riskbound import certify_predictions
    >>> y = [0, 1] * 100
    >>> predictions = [1, 0] * 2 + y[4:]
    >>> found = certify_predictions(y, predictions)
    >>> found.statement
    'With 95% confidence, this model is wrong on at most 4.6% of new rows.'
    >>> found.empirical, found.n, round(found.per_class[1].bound, 3)
    (0.02, 200, 0.07)
    """

    bound: float
    confidence_level: float
    side: Side = "upper"
    bounded: Quantity
    threat: ThreatModel
    attack: str
    fixed: tuple[Any, ...]
    scope: Scope
    sampling: tuple[str, ...]
    findings: Findings
    method: str
    model: str
    empirical: float
    n: int
    baseline: float
    terms: Mapping[str, float]
    parameters: Mapping[str, float]
    remarks: tuple[str, ...] = ()
    companions: tuple["Certificate", ...] = ()
    passed: bool | None = None
    subject: Subject = field(default_factory=Subject)

    @property
    def quantity(self) -> str:
        """Name what is bounded, such as "robust_error"."""
        return self.bounded.name

    @property
    def metric(self) -> str:
        """Name the metric, such as "error" or "recall"."""
        return self.bounded.metric.name

    @property
    def label(self) -> Any:
        """Give the class whose rows the statement is about, or None for all rows."""
        return self.bounded.label

    @property
    def eps(self) -> float | Array:
        """Give the attack's radius, or one for each column."""
        return self.threat.eps

    @property
    def attack_norm(self) -> Norm:
        """Give the attack's norm."""
        return self.threat.attack_norm

    @property
    def feature_range(self) -> tuple[Any, Any] | None:
        """Give the range that confines the attacker, if one was declared."""
        return self.threat.feature_range

    @property
    def moves(self) -> tuple[Mapping[str, Any], ...] | None:
        """Describe each column's move, if the attack was given by column."""
        return self.threat.listed_moves

    @property
    def domains(self) -> tuple[Mapping[str, Any], ...] | None:
        """Describe each column that was declared whole-numbered or given limits, if any."""
        return self.threat.listed_domains

    @property
    def attacker(self) -> tuple[Any, ...] | None:
        """Give the true classes whose rows attack, or None for all."""
        return self.threat.attacker

    @property
    def effort(self) -> int:
        """Give the multiple of its usual work that the verifier could spend on a row."""
        return self.threat.effort

    @property
    def positive(self) -> Any:
        """Give the class that the metric sets against the rest."""
        return self.scope.positive

    @property
    def costs(self) -> tuple[tuple[Any, float], ...] | None:
        """Pair each class with the cost of a mistake on it."""
        return self.scope.costs

    @property
    def by(self) -> str | None:
        """Name what slices the rows, if the statement is about one slice."""
        return self.scope.by

    @property
    def slice(self) -> Any:
        """Give the value of the slice that the statement is about, or None."""
        return self.scope.slice

    @property
    def sliced_by(self) -> tuple[SliceColumn, ...] | None:
        """List the columns that slice the rows, each with the edges of any bins."""
        return self.scope.sliced_by

    @property
    def omits_slices(self) -> bool:
        """Tell whether some slices by these columns were too small to get a statement."""
        return self.scope.omits_slices

    @property
    def between(self) -> tuple[Any, Any] | None:
        """Give the higher and the lower slice of a gap that is proven to exist."""
        return self.scope.between

    @property
    def segment(self) -> tuple[Condition, ...] | None:
        """List the conditions on the features that make a weak segment."""
        return self.scope.segment

    @property
    def cutoff(self) -> float | None:
        """Give the threshold as the user gave it, in the model's own probability."""
        return self.scope.cutoff

    @property
    def threshold(self) -> float | None:
        """Give the score at which the model flags a row or, if it abstains, predicts."""
        return self.scope.threshold

    @property
    def abstains(self) -> bool:
        """Tell whether the model may leave a row without a prediction."""
        return self.scope.abstains

    @property
    def kept_classes(self) -> tuple[Any, ...] | None:
        """List the classes whose rows were kept, or None if all were."""
        return self.scope.kept_classes

    @property
    def labelled_only(self) -> bool:
        """Tell whether rows without a label were left out."""
        return self.scope.labelled_only

    @property
    def period(self) -> str | None:
        """Describe when the counted rows came about, if the rows were split by time."""
        return self.scope.period

    @property
    def prevalence(self) -> float | None:
        """Give the positive class's share of new rows, if the user gave it."""
        return self.scope.prevalence

    @property
    def designed_classes(self) -> bool:
        """Tell whether the classes' counts looked fixed by whoever drew the rows."""
        return self.scope.designed_classes

    @property
    def interval(self) -> float | None:
        """Give the share of new rows that the intervals were meant to cover, if there are any."""
        return self.scope.interval

    @property
    def sets(self) -> float | None:
        """Give the share of new rows that the sets were meant to cover, if there are any."""
        return self.scope.sets

    @property
    def each_class(self) -> bool:
        """Tell whether the sets were made to cover that share of each class."""
        return self.scope.each_class

    @property
    def offsets(self) -> tuple[float, ...] | None:
        """Give what widens the intervals or the sets: one number, or one for each class."""
        return self.scope.offsets

    @property
    def half_width(self) -> float | None:
        """Give how far each interval reaches on either side, unless widths adapt to the row."""
        return self.scope.half_width

    @property
    def tolerance(self) -> str | None:
        """Give the largest acceptable error, in units or in percent, as the user wrote it."""
        return self.scope.tolerance

    @property
    def cap(self) -> float | None:
        """Give the most that one row's error counts for in the mean absolute error."""
        return self.scope.cap

    @property
    def provisos(self) -> tuple[str, ...]:
        """List the further clauses of the statement."""
        return self.findings.provisos

    @property
    def violations(self) -> tuple[str, ...]:
        """List the assumptions that were found to be false."""
        return self.findings.violations

    @property
    def warnings(self) -> tuple[str, ...]:
        """List what was noticed in the rows that may make the bound false."""
        return self.findings.warnings

    @property
    def assumptions(self) -> tuple[str, ...]:
        """List what must be true for the statement to hold, starting with any that is not."""
        return (*self.violations, *self.sampling, *self.findings.assumptions)

    @property
    def vacuous(self) -> bool:
        """Tell whether the bound is no better than guessing."""
        metric = self.bounded.metric
        return self.side == metric.side and not metric.is_better(self.bound, self.baseline)

    @property
    def clean(self) -> "Certificate":
        """Give the statement about the same model and rows without an attacker."""
        unattacked = replace(self.bounded, attacked=False)
        return next((other for other in self.companions if other.bounded == unattacked), self)

    @property
    def per_class(self) -> dict[Any, "Certificate"]:
        """Give the statement about each class's rows, by label."""
        return {other.label: other for other in self.companions if other.label is not None}

    @property
    def statement(self) -> str:
        """Write the guarantee in one sentence or, if an assumption fails, why there is none."""
        if self.violations:
            return " ".join(["No guarantee. The bound does not hold.", *self.violations])
        if self.method == MONITOR and not self.n:
            return "Nothing is proven yet, since no labelled row has been counted."
        level = confidence_in_words(self.confidence_level)
        who = "the challenger" if self.bounded.metric.is_difference else "this model"
        at = "" if self.threshold is None else f", {threshold_in_words(self.scope)},"
        attack = f", even if {self.attack}" if self.bounded.attacked else ""
        return f"With {level} confidence, {who}{at} {limit_of(self)}{attack}{conditions_of(self)}."

    def rows_needed(self, target: float) -> int | None:
        """Estimate how many held-out rows, or groups, it would take to prove a given bound.

        It supposes that the observed value stays as it is. Certifying again with more rows is a
        second look, which spends δ again.

        Parameters
        ----------
        target : float
            The bound that you want to prove.

        Returns
        -------
        int or None
            The number of rows, or None if the observed value already misses the target.
        """
        metric = self.bounded.metric
        if metric.is_difference:
            room = target - self.empirical
            slack = self.bound - self.empirical
            return int(np.ceil(self.n * (slack / room) ** 2)) if room > 0 else None
        if metric.amounts is not None:
            raise ValueError(f"The {metric.title} is no share or mean, so this has no estimate.")
        target_rate = metric.to_rate(target)
        if not 0 < target_rate <= 1:
            example = "an error rate above 0, such as 0.05"
            what = example if metric == ERROR else f"a {metric.title} that is not perfect"
            raise ValueError(f"The target is {what}; got {target!r}.")
        rate = metric.to_rate(self.empirical)
        if rate >= target_rate:
            return None
        # The kl bound is exact for groups, and a ceiling for rows.
        delta = self.parameters["delta"]
        divergence = rel_entr(rate, target_rate) + rel_entr(1 - rate, 1 - target_rate)
        most = max(1, int(min(np.ceil(np.log(1 / delta) / divergence), 2**62)))
        if self.bounded.population is Population.GROUPS or not metric.is_share:
            return most
        return 1 + bisect_left(
            range(1, most),
            True,
            key=lambda n: betainccinv(rate * n + 1, n - rate * n, delta) <= target_rate,
        )

    def to_dict(self) -> dict[str, Any]:
        """Give plain values, ready for JSON. Of the companions they hold only a `clean` one."""
        values = {"statement": self.statement, **self._stored_values()}
        values["attacked"] = self.bounded.attacked
        values["unit"] = self.bounded.population.unit
        if self.clean is not self:
            values["clean"] = self.clean.to_dict()
        values["vacuous"] = bool(self.vacuous)
        return values

    def _stored_values(self) -> dict[str, Any]:
        return {key: as_json_value(getattr(self, key)) for key in KEYS}

    # A .skops file of a CertifiedClassifier holds this state, so it is the stable, stored form.
    def __getstate__(self) -> dict[str, Any]:
        return {**self._stored_values(), "companions": self.companions}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        restored = Certificate(**certificate_fields(state), companions=tuple(state["companions"]))
        vars(self).update(vars(restored))

    def __bool__(self) -> bool:
        """Be false for a comparison that did not pass, so that `assert compare(...)` is a gate."""
        return self.passed is not False

    def __str__(self) -> str:
        return " ".join([self.statement, *self._caveats()])

    def _caveats(self) -> list[str]:
        """List what a reader must know beside the statement."""
        warnings = as_warnings(self.warnings)
        if self.violations:
            return warnings
        if not self.vacuous:
            return [*self.remarks, *warnings]
        verdict = "That is vacuous: no better than guessing."
        if self.scope.level is not None:
            verdict = "That is vacuous: a constant answer does as well."
        if self.bounded.metric == ERROR and (self.positive is not None or self.costs):
            verdict = "A constant answer errs no more, so judge this model by its other metrics."
        return [verdict, *self.remarks, *warnings]

    def __repr__(self) -> str:
        part = self.slice if self.label is None else self.label
        label = "" if part is None else f"[{part!r}]"
        return (
            f"Certificate({self.quantity}{label} {shown_limit(self)}, {self._coverage_in_repr()}"
            f"confidence_level={self.confidence_level}, method={self.method!r}, n={self.n}"
            f"{', vacuous' if self.vacuous else ''}{', VIOLATED' if self.violations else ''})"
        )

    def _coverage_in_repr(self) -> str:
        """Name the level and the width of any intervals or sets, whose misses are the error."""
        width = None if self.half_width is None else amount_up(self.half_width)
        known = {"interval": self.interval, "half_width": width, "sets": self.sets}
        return "".join(f"{name}={value}, " for name, value in known.items() if value is not None)

    def _repr_html_(self) -> str:
        """Show the statement, a table of it and its companions, and the assumptions."""
        figures = "" if self.violations else table_of([self, *self.companions])
        sentences = [self.statement, *self._caveats()]
        if self.passed is not None:
            # A comparison leads with its verdict, which is its first remark.
            sentences = list(dict.fromkeys([self.remarks[0], *sentences]))
        return notebook.fragment(
            notebook.headline(sentences[0]),
            notebook.paragraphs(sentences[1:]),
            figures,
            notebook.folded_list("What this assumes", self.assumptions),
        )


def certificate_from(stored: Mapping[str, Any]) -> Certificate:
    """Read a certificate, with its clean companion, from what `to_dict` gave."""
    companions = (certificate_from(stored["clean"]),) if "clean" in stored else ()
    return Certificate(**certificate_fields(stored), companions=companions)


def title_of(certificate: Certificate) -> str:
    """Say in a few words what a certificate bounds, as in "error on class bad under attack"."""
    words = [as_worded(certificate.bounded.metric, certificate.scope).title]
    if certificate.label is not None:
        words.append(f"on class {certificate.label}")
    if certificate.slice is not None:
        words.append(f"where {certificate.by} is {certificate.slice}")
    elif certificate.by is not None:
        words.append(f"by {certificate.by}")
    if certificate.bounded.attacked:
        words.append("under attack")
    return " ".join(words)


def limit_of(certificate: Certificate) -> str:
    """Say what a certificate promises of its model, as in "is wrong on at most 7.3% of rows"."""
    return limit_in_words(
        certificate.bounded, certificate.scope, certificate.side, certificate.bound
    )


def conditions_of(certificate: Certificate) -> str:
    """Write the clauses that end a certificate's statement, each after a comma."""
    return conditions_in_words(certificate.bounded, certificate.scope, certificate.provisos)


def shown_limit(certificate: Certificate) -> str:
    """Write a certificate's bound with its direction, as in "≤ 7.3%"."""
    sign = "≤" if certificate.side == "upper" else "≥"
    return f"{sign} {certificate.bounded.metric.rounded(certificate.bound, certificate.side)}"


def shown_estimate(certificate: Certificate) -> str:
    """Write the value that was observed on the counted rows, or "none" if there were none."""
    return certificate.bounded.metric.shown(certificate.empirical) if certificate.n else "none"


def table_of(certificates: Sequence[Certificate]) -> str:
    """Make a notebook's table with a row for each certificate."""
    rows = [
        [title_of(each), shown_limit(each), shown_estimate(each), f"{each.n:,}"]
        for each in certificates
    ]
    unit = certificates[0].bounded.population.unit
    return notebook.table(["", "proven", "observed", f"{unit}s"], rows)


def as_warnings(warnings: Sequence[str]) -> list[str]:
    """Mark each of these sentences as a warning."""
    return [f"Warning: {warning}" for warning in warnings]


def with_companions(*certificates: Certificate) -> list[Certificate]:
    """List these certificates, each followed by its companions and theirs."""
    listed = []
    for certificate in certificates:
        listed += [certificate, *with_companions(*certificate.companions)]
    return listed


def amended(certificate: Certificate, change: Callable[[Certificate], Certificate]) -> Certificate:
    """Make the same change to a certificate and to all of its companions."""
    companions = tuple(amended(companion, change) for companion in certificate.companions)
    return replace(change(certificate), companions=companions)


def rescoped(certificate: Certificate, **changes: Any) -> Certificate:
    """Change fields of the scope of a certificate and of all of its companions."""
    return amended(certificate, lambda each: replace(each, scope=replace(each.scope, **changes)))


def with_violations(certificate: Certificate, violations: tuple[str, ...]) -> Certificate:
    """Void a certificate and its companions for these violations, if there are any."""
    if not violations:
        return certificate
    found = Findings(violations=violations)
    return amended(certificate, lambda each: voided(replace(each, findings=found + each.findings)))


def voided(certificate: Certificate) -> Certificate:
    """Give a certificate the bound that holds of any model, so that no program relies on it."""
    worst = certificate.bounded.metric.highest if certificate.side == "upper" else 0.0
    terms = {"empirical": certificate.empirical, "confidence": worst - certificate.empirical}
    return replace(certificate, bound=worst, terms=terms)
