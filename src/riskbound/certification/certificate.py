"""A proven statement about a model's error, and its wording."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, Decimal
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy.special import betainccinv, rel_entr

from riskbound.inputs import Array
from riskbound.threat import Norm

Quantity: TypeAlias = Literal[
    "error",
    "robust_error",
    "class_error",
    "class_robust_error",
    "group_error",
    "group_robust_error",
    "balanced_error",
    "balanced_robust_error",
]

# Begins an assumption that was found to be false.
VIOLATED = "VIOLATED"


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
    attack : the same, in words.
    fixed : the columns that it cannot move, by name or else by position.
    kept_classes, labelled_only : if rows were left out by their class, or for lack of a label,
        the statement is only about new rows like those that were kept.
    warnings : what was noticed in the rows that may make the bound false.
    remarks : what makes a true bound worth less than it seems, such as a constant model.
    model : the model that the statement is about.
    baseline : the error of guessing, on the counted rows: always naming their commonest class
        or, for one class's bound, naming a class at random. This is an estimate.
    companions : the clean bound and each class's bound. Each holds on its own, not jointly.
    """

    bound: float
    confidence_level: float
    quantity: Quantity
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
    kept_classes: tuple[Any, ...] | None = None
    labelled_only: bool = False
    warnings: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    companions: tuple["Certificate", ...] = ()

    @property
    def vacuous(self) -> bool:
        """Whether the bound is no better than guessing."""
        return self.bound >= self.baseline

    @property
    def clean(self) -> "Certificate":
        """The statement about the same model and rows without an attacker."""
        quantity = self.quantity.replace("robust_", "")
        return next((each for each in self.companions if each.quantity == quantity), self)

    @property
    def per_class(self) -> dict[Any, "Certificate"]:
        """The statement about each class's rows, by label."""
        return {each.label: each for each in self.companions if each.label is not None}

    @property
    def statement(self) -> str:
        """The guarantee in one sentence."""
        attack = f", even if {self.attack}" if "robust" in self.quantity else ""
        return (
            f"With {100 * self.confidence_level:.10g}% confidence, this model is wrong on at most "
            f"{percent_up(self.bound)} of {self._rows}{attack}."
        )

    @property
    def _rows(self) -> str:
        kept = self.kept_classes if self.label is None else (self.label,)
        scope = " that have a label" if self.labelled_only else ""
        if kept is not None:
            *others, last = map(str, kept)
            scope = f" of class {', '.join(others)}{' or ' if others else ''}{last}{scope}"
        if self.quantity.startswith("group"):
            return f"the rows{scope} of a new group (on average, all groups weighted equally)"
        if self.quantity.startswith("balanced"):
            return f"new rows{scope} (if both classes are equally common)"
        return f"new rows{scope}"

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
        if self.quantity.startswith("group"):
            return most
        return 1 + bisect_left(
            range(1, most),
            True,
            key=lambda n: betainccinv(rate * n + 1, n - rate * n, delta) <= target,
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON. Of the companions it has only a class's `clean`."""
        values = {name: value for name, value in vars(self).items() if name != "companions"}
        if self.label is not None and self.clean is not self:
            values["clean"] = self.clean.to_dict()
        return {"statement": self.statement, **plain(values), "vacuous": bool(self.vacuous)}

    def __str__(self) -> str:
        vacuous = ["That is vacuous: no better than guessing."] if self.vacuous else []
        warnings = [f"Warning: {each}" for each in self.warnings]
        return " ".join(
            [*violations(self.assumptions), self.statement, *vacuous, *self.remarks, *warnings]
        )

    def __repr__(self) -> str:
        label = "" if self.label is None else f"[{self.label!r}]"
        return (
            f"Certificate({self.quantity}{label} ≤ {percent_up(self.bound)}, "
            f"confidence_level={self.confidence_level}, method={self.method!r}, n={self.n}"
            f"{', vacuous' * self.vacuous}{f', {VIOLATED}' * bool(violations(self.assumptions))})"
        )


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


def violations(assumptions: Iterable[str]) -> list[str]:
    return [f"{each} The bound does not hold." for each in assumptions if each.startswith(VIOLATED)]


def percent_up(bound: float) -> str:
    """A bound as a percentage, rounded up to one decimal or two significant digits."""
    percent = Decimal(repr(float(bound))) * 100
    step = Decimal(1).scaleb(min(-1, percent.adjusted() - 1))
    return "100%" if percent >= 100 else f"{percent.quantize(step, ROUND_CEILING):f}%"


def plain(value: Any) -> Any:
    """The value with numpy's types replaced by Python's, and infinity spelled out."""
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    return str(value) if isinstance(value, float) and not np.isfinite(value) else value
