"""A proven statement about a model's error, and its wording."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import betainccinv, rel_entr

from riskbound.inputs import Array
from riskbound.plain import plain
from riskbound.quantities import Population, Quantity
from riskbound.threat import Attack, Norm


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Certificate:
    """With probability `confidence_level` over the sample, `quantity` is at most `bound`.

    Attributes
    ----------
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
    violations : those of the assumptions that were found to be false. They void the bound.
    warnings : what was noticed in the rows that may make the bound false.
    remarks : what makes a true bound worth less than it seems, such as a constant model.
    model : the model that the statement is about.
    baseline : the error of guessing, on the counted rows: always naming their commonest class
        or, for one class's bound, naming a class at random. This is an estimate.
    companions : the clean bound and each class's bound. Each holds on its own, not jointly.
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
    parameters: Mapping[str, float] = field(default_factory=dict)
    fixed: tuple[Any, ...] = ()
    moves: tuple[Mapping[str, Any], ...] | None = None
    attacker: tuple[Any, ...] | None = None
    kept_classes: tuple[Any, ...] | None = None
    labelled_only: bool = False
    violations: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    companions: tuple["Certificate", ...] = ()

    @property
    def vacuous(self) -> bool:
        """Whether the bound is no better than guessing."""
        return not quantity_of(self).metric.is_within(self.bound, self.baseline)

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
        """The guarantee in one sentence."""
        attack = f", even if {self.attack}" if quantity_of(self).attacked else ""
        level = f"{100 * self.confidence_level:.10g}%"
        return f"With {level} confidence, this model {in_words(self)}{attack}."

    def rows_needed(self, target: float) -> int | None:
        """An estimate of how many held-out rows (or groups) would certify `target`.

        It supposes that the observed error stays as it is. None if that already misses the target.
        Certifying again with more rows is a second look, which spends δ again.
        """
        if not 0 < target <= 1:
            raise ValueError(f"The target is an error rate above 0, such as 0.05; got {target!r}.")
        rate, delta = self.empirical, self.parameters["delta"]
        if rate >= target:
            return None
        # The kl bound is exact for groups, and a ceiling for rows.
        divergence = rel_entr(rate, target) + rel_entr(1 - rate, 1 - target)
        most = max(1, int(min(np.ceil(np.log(1 / delta) / divergence), 2**62)))
        if quantity_of(self).population is Population.GROUPS:
            return most
        return 1 + bisect_left(
            range(1, most),
            True,
            key=lambda n: betainccinv(rate * n + 1, n - rate * n, delta) <= target,
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON. Of the companions it has only a class's `clean`."""
        values = {name: value for name, value in vars(self).items() if name != "companions"}
        quantity = quantity_of(self)
        values |= {"attacked": quantity.attacked, "unit": quantity.population.unit}
        if self.label is not None and self.clean is not self:
            values["clean"] = self.clean.to_dict()
        return {"statement": self.statement, **plain(values), "vacuous": bool(self.vacuous)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The first release pickled its violations among the assumptions alone.
        vars(self).update({"violations": marked_violations(state["assumptions"]), **state})

    def __str__(self) -> str:
        vacuous = ["That is vacuous: no better than guessing."] if self.vacuous else []
        void, doubts = alerts(self.violations, ()), alerts((), self.warnings)
        return " ".join([*void, self.statement, *vacuous, *self.remarks, *doubts])

    def __repr__(self) -> str:
        label, metric = "" if self.label is None else f"[{self.label!r}]", quantity_of(self).metric
        limit = f"{'≤' if metric.side == 'upper' else '≥'} {metric.rounded(self.bound)}"
        return (
            f"Certificate({self.quantity}{label} {limit}, "
            f"confidence_level={self.confidence_level}, method={self.method!r}, n={self.n}"
            f"{', vacuous' if self.vacuous else ''}{', VIOLATED' if self.violations else ''})"
        )


def quantity_of(certificate: Certificate) -> Quantity:
    return Quantity.named(certificate.quantity, certificate.label)


def attack_of(certificate: Certificate) -> Attack:
    return Attack.from_dict(vars(certificate))


def in_words(certificate: Certificate) -> str:
    scope = certificate.kept_classes, certificate.labelled_only
    return quantity_of(certificate).words(certificate.bound, *scope)


def marked_violations(assumptions: Sequence[str]) -> tuple[str, ...]:
    """For what the first release stored."""
    return tuple(each for each in assumptions if each.startswith("VIOLATED"))


def alerts(violations: Sequence[str], warnings: Sequence[str]) -> list[str]:
    void = [f"{each} The bound does not hold." for each in violations]
    return [*void, *(f"Warning: {each}" for each in warnings)]


def amended(certificate: Certificate, change: Callable[[Certificate], Certificate]) -> Certificate:
    """With the same change made to all of its companions."""
    companions = tuple(amended(each, change) for each in certificate.companions)
    return replace(change(certificate), companions=companions)


def within(
    certificate: Certificate, kept_classes: Sequence[Any] | None, labelled_only: bool
) -> Certificate:
    """The statement for rows that were filtered before they were counted."""
    kept = None if kept_classes is None else tuple(plain(kept_classes))
    return amended(certificate, partial(replace, kept_classes=kept, labelled_only=labelled_only))
