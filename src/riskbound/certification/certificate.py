"""A proven statement about a model, and its wording."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betainccinv, rel_entr

from riskbound.inputs import Array, Estimator, Rows, column_names
from riskbound.plain import plain
from riskbound.quantities import Population, Quantity
from riskbound.quantities.metric import Side
from riskbound.quantities.metrics import COST, COVERAGE, DIFFERENCE, ERROR, metric_named
from riskbound.threat import Attack, Norm

_SUBJECT = "_subject"


class Subject(NamedTuple):
    """The model that a certificate is about, and the columns that its attack counts through."""

    model: Estimator
    columns: list[Any] | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Certificate:
    """With probability `confidence_level` over the sample, `quantity` is at most `bound`,
    or at least that if `side` is "lower".

    Attributes
    ----------
    metric : "error", or another that `certify_metrics` lists. It ends the name of `quantity`.
        From `compare` it is "error_difference": the challenger's error less the champion's.
    positive, costs : the class that the metric sets against the rest; a mistake's cost by class.
    by, slice : if it speaks of one slice, the name of what slices the rows, and that value.
    threshold, abstains : the score at which the model flags a row or, if it abstains, answers.
        Its error is then that among its answers.
    quantity : "error" is the share of new rows that the model gets wrong, and "robust_error"
        the share that an attacker can make it get wrong. With the prefix "class_" the rows
        are those of class `label`. With "group_" a new group is drawn, then one of its rows.
        With "balanced_", which a balanced sweep gives, each class is equally common.
    method : the theorem that was used.
    empirical : the same quantity on the `n` counted rows (or groups).
    terms : the parts of the bound. They add up to it, unless it was capped at 1.
    parameters : other numbers that entered the theorem, among them its share `delta` of δ.
    assumptions : what must be true for the statement to hold, and cannot be checked.
    eps, attack_norm, feature_range : the attack, in the units of the raw input.
    moves : if the attack was given by column, a dict for each that can change: its `column` and
        `position`, the `lowest` and `highest` change, its `categories`, and whether it may be
        `any` or `blank`. `eps` then holds only the longer side of each range.
    attacker : the true classes whose rows attack, or None for all.
    attack : all of that, in words.
    fixed : the columns that it cannot move, by name or else by position.
    kept_classes, labelled_only : if rows were left out by their class, or for lack of a label,
        the statement is only about new rows like those that were kept.
    period : if the rows were split by time, that of the counted ones. New rows must be like those.
    provisos : further clauses of the statement, such as that copies of a row were counted once.
    prevalence : the positive class's share of new rows, if it was given and not counted.
    designed_classes : whether the classes' counts looked fixed by whoever drew the rows.
    violations : those of the assumptions that were found to be false. Nothing is then proven, and
        `bound` is the worst value that there is.
    warnings : what was noticed in the rows that may make the bound false.
    remarks : what makes a true bound worth less than it seems, such as a constant model.
    model : the model that the statement is about.
    baseline : the metric of a guess that reads no feature, estimated on the counted rows.
    companions : the clean bound and each class's bound. The classes' hold together.
    passed : from `compare`, whether the challenger may replace the champion.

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
    quantity: str
    method: str
    empirical: float
    n: int
    terms: Mapping[str, float]
    assumptions: tuple[str, ...]
    eps: float | Array
    attack_norm: Norm
    feature_range: tuple[Any, Any] | None
    attack: str
    model: str
    baseline: float
    label: Any = None
    metric: str = ERROR.name
    side: Side = "upper"
    positive: Any = None
    costs: tuple[tuple[Any, float], ...] | None = None
    by: str | None = None
    slice: Any = None
    threshold: float | None = None
    abstains: bool = False
    parameters: Mapping[str, float] = field(default_factory=dict)
    fixed: tuple[Any, ...] = ()
    moves: tuple[Mapping[str, Any], ...] | None = None
    attacker: tuple[Any, ...] | None = None
    kept_classes: tuple[Any, ...] | None = None
    labelled_only: bool = False
    period: str | None = None
    provisos: tuple[str, ...] = ()
    prevalence: float | None = None
    designed_classes: bool = False
    violations: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    companions: tuple["Certificate", ...] = ()
    passed: bool | None = None

    @property
    def vacuous(self) -> bool:
        """Whether the bound is no better than guessing."""
        metric = quantity_of(self).metric
        return self.side == metric.side and not metric.is_within(self.bound, self.baseline)

    @property
    def clean(self) -> "Certificate":
        """The statement about the same model and rows without an attacker."""
        clean = replace(quantity_of(self), attacked=False)
        return next((each for each in self.companions if quantity_of(each) == clean), self)

    @property
    def per_class(self) -> dict[Any, "Certificate"]:
        """The statement about each class's rows, by label."""
        return {each.label: each for each in self.companions if each.label is not None}

    @property
    def statement(self) -> str:
        """The guarantee in one sentence or, if an assumption is violated, why there is none."""
        if self.violations:
            return " ".join(["No guarantee. The bound does not hold.", *self.violations])
        if self.method == "monitor" and not self.n:
            return "Nothing is proven yet, since no labelled row has been counted."
        attack = f", even if {self.attack}" if quantity_of(self).attacked else ""
        level = f"{100 * self.confidence_level:.10g}%"
        at = "" if self.threshold is None else f", at threshold {self.threshold!r},"
        subject = "the challenger" if self.metric == DIFFERENCE.name else "this model"
        return f"With {level} confidence, {subject}{at} {in_words(self)}{attack}{proviso(self)}."

    def rows_needed(self, target: float) -> int | None:
        """An estimate of how many held-out rows (or groups) would certify `target`.

        It supposes that the observed value stays as it is. None if that already misses the target.
        Certifying again with more rows is a second look, which spends δ again.
        """
        quantity, delta = quantity_of(self), self.parameters["delta"]
        metric = quantity.metric
        if metric == DIFFERENCE:
            gap, slack = target - self.empirical, self.bound - self.empirical
            return int(np.ceil(self.n * (slack / gap) ** 2)) if gap > 0 else None
        if not 0 < metric.to_rate(target) <= 1:
            example = "an error rate above 0, such as 0.05"
            what = example if metric == ERROR else f"a {metric.title} that is not perfect"
            raise ValueError(f"The target is {what}; got {target!r}.")
        rate, target = metric.to_rate(self.empirical), metric.to_rate(target)
        if rate >= target:
            return None
        # The kl bound is exact for groups, and a ceiling for rows.
        divergence = rel_entr(rate, target) + rel_entr(1 - rate, 1 - target)
        most = max(1, int(min(np.ceil(np.log(1 / delta) / divergence), 2**62)))
        if quantity.population is Population.GROUPS or not metric.is_share:
            return most
        return 1 + bisect_left(
            range(1, most),
            True,
            key=lambda n: betainccinv(rate * n + 1, n - rate * n, delta) <= target,
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON. Of the companions it has only a `clean` one."""
        values = {e.name: getattr(self, e.name) for e in fields(self) if e.name != "companions"}
        quantity = quantity_of(self)
        values |= {"attacked": quantity.attacked, "unit": quantity.population.unit}
        if self.clean is not self:
            values["clean"] = self.clean.to_dict()
        return {"statement": self.statement, **plain(values), "vacuous": bool(self.vacuous)}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != _SUBJECT}

    def __bool__(self) -> bool:
        """Be false for a comparison that did not pass, so that `assert compare(...)` is a gate."""
        return self.passed is not False

    def __str__(self) -> str:
        if self.violations:
            return " ".join([self.statement, *as_warnings(self.warnings)])
        vacuous = ["That is vacuous: no better than guessing."] if self.vacuous else []
        if vacuous and self.metric == ERROR.name and (self.positive is not None or self.costs):
            vacuous = ["A constant answer errs no more, so judge this model by its other metrics."]
        return " ".join([self.statement, *vacuous, *self.remarks, *as_warnings(self.warnings)])

    def __repr__(self) -> str:
        part = self.slice if self.label is None else self.label
        label, metric = "" if part is None else f"[{part!r}]", quantity_of(self).metric
        limit = f"{'≤' if self.side == 'upper' else '≥'} {metric.rounded(self.bound, self.side)}"
        return (
            f"Certificate({self.quantity}{label} {limit}, "
            f"confidence_level={self.confidence_level}, method={self.method!r}, n={self.n}"
            f"{', vacuous' if self.vacuous else ''}{', VIOLATED' if self.violations else ''})"
        )


def quantity_of(certificate: Certificate) -> Quantity:
    name, prices = certificate.metric, dict(certificate.costs or ()).values()
    metric = DIFFERENCE if name == DIFFERENCE.name else metric_named(name, prices)
    return Quantity.named(certificate.quantity, metric, certificate.label)


def attack_of(certificate: Certificate) -> Attack:
    return Attack.from_dict(vars(certificate))


def attach_subject(model: Estimator, X: Rows, *certificates: Certificate) -> None:
    """For a `Monitor`. It is no field, so that it is neither stored nor pickled."""
    for each in certificates:
        vars(each)[_SUBJECT] = Subject(model, column_names(X))
        attach_subject(model, X, *each.companions)


def subject_of(certificate: Certificate) -> Subject:
    found: Subject = vars(certificate).get(_SUBJECT, Subject(None, None))
    return found


def title_of(certificate: Certificate) -> str:
    """What it bounds, in a few words, such as "error on class bad under attack"."""
    quantity = quantity_of(certificate)
    parts = [quantity.metric.title]
    parts += [] if certificate.label is None else [f"on class {certificate.label}"]
    parts += [] if certificate.slice is None else [f"where {certificate.by} is {certificate.slice}"]
    return " ".join([*parts, *(["under attack"] if quantity.attacked else [])])


def with_companions(*certificates: Certificate) -> list[Certificate]:
    return [each for top in certificates for each in (top, *with_companions(*top.companions))]


def proviso(certificate: Certificate) -> str:
    """The clauses that end a statement, each after a comma."""
    quantity, clauses = quantity_of(certificate), []
    if quantity.metric.depends_on_shares and quantity.label is None:
        if certificate.prevalence is not None:
            share = f"{100 * certificate.prevalence:.10g}%"
            clauses.append(f"if {share} of new rows are of class {certificate.positive}")
        elif certificate.designed_classes:
            clauses.append("if the classes are as common as in this sample, which looks designed")
    clauses += certificate.provisos
    if certificate.period is not None:
        clauses.append(f"provided that nothing drifts from the rows with {certificate.period}")
    return "".join(f", {each}" for each in clauses)


def in_words(certificate: Certificate) -> str:
    """Such as "is wrong on at most 7.3% of new rows"."""
    quantity, side = quantity_of(certificate), certificate.side
    metric = quantity.metric
    limit = f"at {'most' if side == 'upper' else 'least'} {metric.rounded(certificate.bound, side)}"
    conditions = {
        "that have a label": certificate.labelled_only,
        f"whose {certificate.by} is {certificate.slice}": certificate.slice is not None,
        "that it answers": certificate.abstains and metric == ERROR,
    }
    rows = quantity.rows_in_words(
        certificate.kept_classes, [e for e in conditions if conditions[e]]
    )
    if metric == DIFFERENCE:
        points = metric.rounded(certificate.bound).removesuffix("%")
        if points.startswith("-"):
            return f"errs at least {points[1:]} percentage points less than the champion on {rows}"
        return f"errs at most {points} percentage points more than the champion on {rows}"
    if metric in (ERROR, COVERAGE):
        return f"{'is wrong on' if metric == ERROR else 'answers'} {limit} of {rows}"
    if metric.name == COST.name:
        prices = ", ".join(f"{cost:g} on {label}" for label, cost in certificate.costs or ())
        return f"has a mean cost of {limit} on {rows} (a mistake costs {prices})"
    if quantity.population is Population.GROUPS:
        rows = f"{rows[:-1]}, of those with rows of the classes that it counts)"
    article = "an" if metric.title.startswith(("AUC", "F1")) else "a"
    return f"has {article} {metric.title} of {limit} for class {certificate.positive} on {rows}"


def as_warnings(warnings: Sequence[str]) -> list[str]:
    return [f"Warning: {each}" for each in warnings]


def amended(certificate: Certificate, change: Callable[[Certificate], Certificate]) -> Certificate:
    """With the same change made to all of its companions."""
    companions = tuple(amended(each, change) for each in certificate.companions)
    return replace(change(certificate), companions=companions)


def violated_by(violations: tuple[str, ...], certificate: Certificate) -> Certificate:
    """The certificate with these violations too, which stand first among its assumptions."""
    found = replace(
        certificate,
        violations=(*violations, *certificate.violations),
        assumptions=(*violations, *certificate.assumptions),
    )
    return voided(found) if violations else found


def voided(certificate: Certificate) -> Certificate:
    """The certificate with the bound that holds of any model, so that no program relies on it."""
    worst = quantity_of(certificate).metric.scale if certificate.side == "upper" else 0.0
    terms = {"empirical": certificate.empirical, "confidence": worst - certificate.empirical}
    return replace(certificate, bound=worst, terms=terms)


def within(
    certificate: Certificate, kept_classes: Sequence[Any] | None, labelled_only: bool
) -> Certificate:
    """The statement for rows that were filtered before they were counted."""
    kept = None if kept_classes is None else tuple(plain(kept_classes))
    return amended(certificate, partial(replace, kept_classes=kept, labelled_only=labelled_only))
