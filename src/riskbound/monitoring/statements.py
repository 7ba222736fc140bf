"""The certified statements that are watched, and what a batch counts for each."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from riskbound.certification.certificate import Certificate, quantity_of, title_of, with_companions
from riskbound.certification.decisions.observed import Observed
from riskbound.certification.decisions.slices import Slices
from riskbound.inputs import Array
from riskbound.preprocessing.table_coder import spelling
from riskbound.quantities import Quantity
from riskbound.quantities.requirement import Requirement
from riskbound.quantities.tally import Tally

# The bad and the good outcomes at worst, and then under the attacks that were found.
Counts = Sequence[float]
# How δ is shared among the kinds of statement that there are, and equally within a kind.
_WEIGHTS = {"headline": 4, "requirement": 3, "class": 2, "other": 1, "slice": 1}


@dataclass(frozen=True, eq=False)
class Statement:
    """`delta` is its share of the chance of a false alarm."""

    certificate: Certificate
    kind: str
    delta: float = 0.0

    @cached_property
    def quantity(self) -> Quantity:
        return quantity_of(self.certificate)

    @property
    def measure(self) -> str:
        """Names what it counts, in the log."""
        own = self.certificate
        return json.dumps(
            [own.quantity, *(e if e is None else str(e) for e in (own.label, own.slice))]
        )

    @property
    def key(self) -> str:
        return f"{self.measure} {self.certificate.side} {self.certificate.bound!r}"

    @property
    def name(self) -> str:
        name = title_of(self.certificate)
        if self.kind == "requirement":
            return f"required {name}"
        return name if self.is_guarantee else f"{name}, from the other side"

    @property
    def is_guarantee(self) -> bool:
        """Whether it says that the model is no worse than its bound, and not no better."""
        return self.certificate.side == self.quantity.metric.side

    @property
    def rate(self) -> float:
        """The highest share of outcomes against it that it allows."""
        rate = float(self.quantity.metric.to_rate(self.certificate.bound))
        return rate if self.is_guarantee else 1 - rate

    def against(self, counts: Array) -> tuple[Array, Array]:
        """From `Counts` in rows: the outcomes that surely speak against it, and the others."""
        return (counts[:, 2], counts[:, 3]) if self.is_guarantee else (counts[:, 1], counts[:, 0])


def statements_of(
    top: Certificate, card: Sequence[Certificate], requirements: Sequence[Requirement]
) -> list[Statement]:
    """The headline first. A requirement that was not met was never certified."""
    found = [Statement(top, "headline")]
    for asked in requirements:
        own = next(e for e in card if e.metric == asked.metric.name and e.slice is None)
        if asked.is_met_by(own.bound):
            found.append(Statement(replace(own, bound=asked.level), "requirement"))
    found += [Statement(each, "class") for each in top.per_class.values()]
    # Of two bounds on one number, the tighter is broken first.
    others = sorted(
        (Statement(e, "other") for e in with_companions(top, *card)), key=attrgetter("rate")
    )
    tightest = {(each.measure, each.is_guarantee): each for each in reversed(others)}
    for certificate in with_companions(*card, top):
        each = Statement(certificate, "other")
        best = tightest[each.measure, each.is_guarantee]
        found.append(replace(best, kind="other" if certificate.slice is None else "slice"))
    distinct: dict[str, Statement] = {}
    for each in sorted(found, key=lambda each: each.kind == "slice"):
        distinct.setdefault(each.key, each)
    sizes = Counter(each.kind for each in distinct.values() if each.rate < 1)
    whole = (1 - top.confidence_level) / sum(_WEIGHTS[kind] for kind in sizes or ["other"])
    return [
        replace(each, delta=whole * _WEIGHTS[each.kind] / sizes[each.kind] if each.rate < 1 else 0)
        for each in distinct.values()
    ]


def counted(
    statements: Sequence[Statement],
    observed: Observed,
    y: Array,
    groups: Array | None,
    slices: Slices | None,
) -> Mapping[str, Counts]:
    """By measure."""
    found, parts = {}, rows_by_slice(statements, slices)
    for each in {each.measure: each for each in statements}.values():
        quantity, part = each.quantity, each.certificate.slice
        rows = quantity.rows(y) & (True if part is None else parts.get(part, False))
        if rows.any():
            own = None if groups is None else groups[rows]
            views = (
                observed.seen_by(quantity.attacked, is_worst)[rows] for is_worst in (True, False)
            )
            tallies = (Tally.of(quantity.metric, view, own) for view in views)
            found[each.measure] = [n for e in tallies for n in _as_one_share(e, groups is not None)]
    return found


def rows_by_slice(statements: Sequence[Statement], slices: Slices | None) -> dict[Any, Array]:
    """A mask for each certified slice, however the batch spells it."""
    if slices is None:
        return {}
    certified = {each.certificate.slice for each in statements} - {None}
    exact, loose = ({key(each): each for each in certified} for key in (str, spelling))
    found = {each: np.zeros(len(slices.codes), dtype=bool) for each in certified}
    for value, rows in slices:
        if (own := exact.get(str(value), loose.get(spelling(value)))) is not None:
            found[own] |= rows
    return found


def _as_one_share(tally: Tally, is_grouped: bool) -> tuple[float, float]:
    """A mean of shares counts as many rows of each as the smallest has. A group may be in all."""
    if len(tally.shares) == 1:
        return float(tally.shares[0][0]), float(tally.shares[0][1])
    n = float(np.sum(tally.shares, axis=1).min()) * (1 if is_grouped else len(tally.shares))
    return n * tally.rate, n * (1 - tally.rate)
