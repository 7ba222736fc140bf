"""The certified statements that are monitored, and what a batch counts for each."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from riskbound.certification.certificate import Certificate, title_of, with_companions
from riskbound.certification.decisions.certified_slices import rows_by_slice
from riskbound.certification.decisions.moves import MoveLimit, Moves, as_share
from riskbound.inputs import Array
from riskbound.monitoring.batches import BatchCounts
from riskbound.predictors.observed import Observed
from riskbound.quantities import Quantity
from riskbound.quantities.metrics import HALF_WIDTH
from riskbound.quantities.requirement import Requirement
from riskbound.quantities.tally import Tally

# How δ is shared among the kinds of statement that there are, and equally within a kind.
_WEIGHTS = {"headline": 4, "requirement": 3, "class": 2, "other": 1, "slice": 1}
# A sum of errors is kept in so many steps of the cap, since an exact one could be a single row's.
_STEPS_OF_CAP = 10


@dataclass(frozen=True, eq=False)
class Statement:
    """A certificate that batches can break. `delta` is its share of the chance of a false alarm.

    With a `move`, the certificate bounds the share of rows whose prediction moves further.
    """

    certificate: Certificate
    kind: str
    delta: float = 0.0
    move: MoveLimit | None = None

    @classmethod
    def of(cls, certificate: Certificate, kind: str) -> "Statement":
        """Make the statement that tests a certificate, which is always about a rate."""
        if certificate.bounded.metric.amounts is None:
            return cls(certificate, kind)
        restated, move = as_share(certificate)
        return cls(restated, kind, move=move)

    @property
    def quantity(self) -> Quantity:
        """Give what the certificate bounds."""
        return self.certificate.bounded

    @property
    def measure(self) -> str:
        """Name the number that it is about, as the log keys a batch's counts."""
        certificate = self.certificate
        parts = [
            None if part is None else str(part) for part in (certificate.label, certificate.slice)
        ]
        # A log of the first release knows one column of slices, and does not name it.
        column = [] if certificate.sliced_by is None else [certificate.by]
        return json.dumps([certificate.quantity, *parts, *column])

    @property
    def key(self) -> str:
        """Name the number and its bound, as the log keys an alarm."""
        return f"{self.measure} {self.certificate.side} {self.certificate.bound!r}"

    @property
    def name(self) -> str:
        """Name it for a reader, as in "required recall"."""
        title = title_of(self.certificate)
        if self.kind == "requirement":
            return f"required {title}"
        return title if self.is_guarantee else f"{title}, from the other side"

    @property
    def is_guarantee(self) -> bool:
        """Tell whether it says that the model is no worse than its bound, and not no better."""
        return self.certificate.side == self.quantity.metric.side

    @property
    def rate(self) -> float:
        """Give the highest share of outcomes against it that it allows."""
        rate = float(self.quantity.metric.to_rate(self.certificate.bound))
        return rate if self.is_guarantee else 1 - rate

    def against(self, counts: Array) -> tuple[Array, Array]:
        """Split batches' counts into the outcomes that surely speak against it, and the others."""
        bad_at_worst, good_at_worst, bad_as_found, good_as_found = counts.T
        return (bad_as_found, good_as_found) if self.is_guarantee else (good_at_worst, bad_at_worst)


def statements_of(
    headline: Certificate, scorecard: Sequence[Certificate], requirements: Sequence[Requirement]
) -> list[Statement]:
    """List what to monitor, with the headline first, and share δ out among it."""
    scorecard = list(filter(_can_break, scorecard))
    candidates = [Statement(headline, "headline")]
    for requirement in requirements:
        for certificate in scorecard:
            # A requirement that was not met was never certified.
            if _is_about(requirement, certificate) and requirement.is_met_by(certificate.bound):
                required = replace(certificate, bound=requirement.level)
                candidates.append(Statement.of(required, "requirement"))
    candidates += [Statement(certificate, "class") for certificate in headline.per_class.values()]
    candidates += _tightest_on_each_number(headline, scorecard)

    distinct: dict[str, Statement] = {}
    for statement in sorted(candidates, key=lambda statement: statement.kind == "slice"):
        distinct.setdefault(statement.key, statement)
    return _with_shares_of(1 - headline.confidence_level, list(distinct.values()))


def _can_break(certificate: Certificate) -> bool:
    """Tell whether later rows can speak against a certificate on its own."""
    metric = certificate.bounded.metric
    # A gap is watched through its slices, whose own statements break when one of them worsens.
    is_gap = metric.between_slices is not None
    # The half-width is part of the model, and holds as long as the share missed does.
    return not is_gap and metric != HALF_WIDTH and bool(np.isfinite(certificate.bound))


def _is_about(requirement: Requirement, certificate: Certificate) -> bool:
    """Tell whether a certificate is a guarantee on a number that the requirement is about."""
    metric = requirement.metric
    n_columns = 0 if certificate.by is None else len(certificate.sliced_by or [certificate.by])
    is_of_metric = (certificate.metric, certificate.side) == (metric.name, metric.side)
    return is_of_metric and n_columns == requirement.in_every_slice


def _tightest_on_each_number(
    headline: Certificate, scorecard: Sequence[Certificate]
) -> list[Statement]:
    """Keep, of the bounds on one number from one side, the tightest: it is broken first."""
    tightest: dict[tuple[str, bool], Statement] = {}
    for certificate in with_companions(headline, *scorecard):
        statement = Statement.of(certificate, "other" if certificate.slice is None else "slice")
        number = statement.measure, statement.is_guarantee
        if number not in tightest or statement.rate < tightest[number].rate:
            tightest[number] = statement
    in_order = [Statement.of(each, "other") for each in with_companions(*scorecard, headline)]
    return [tightest[statement.measure, statement.is_guarantee] for statement in in_order]


def _with_shares_of(delta: float, statements: Sequence[Statement]) -> list[Statement]:
    """Share δ among those statements that any outcome could break."""
    sizes = Counter(statement.kind for statement in statements if statement.rate < 1)
    per_weight = delta / sum(_WEIGHTS[kind] for kind in sizes or ["other"])
    return [
        replace(statement, delta=per_weight * _WEIGHTS[statement.kind] / sizes[statement.kind])
        if statement.rate < 1
        else statement
        for statement in statements
    ]


def count_outcomes(
    statements: Sequence[Statement],
    observed: Observed,
    y: Array,
    groups: Array | None,
    slicing: pd.DataFrame | None,
    moves: Moves | None = None,
) -> dict[str, BatchCounts]:
    """Count a batch's bad and good outcomes for each monitored number that it has rows for."""
    masks = rows_by_slice([each.certificate for each in statements], slicing)
    counts: dict[str, list[float]] = {}
    for measure, statement in {each.measure: each for each in statements}.items():
        quantity = statement.quantity
        rows = quantity.rows(y)
        if statement.certificate.slice is not None:
            rows = rows & masks.get((statement.certificate.by, statement.certificate.slice), False)
        if not rows.any():
            continue
        row_groups = None if groups is None else groups[rows]
        seen = observed
        if statement.move is not None:
            assert moves is not None
            seen = moves.beyond(statement.move, rows)
        counts[measure] = []
        for is_upper in (True, False):
            outcomes = seen.seen_by(quantity.attacked, is_upper)[rows]
            tally = Tally.of(quantity.metric, outcomes, row_groups)
            share = _as_one_share(tally, is_grouped=groups is not None)
            counts[measure] += _coarse(share, is_upper) if quantity.metric.is_in_units else share
    return dict(counts)


def _coarse(share: list[float], is_upper: bool) -> list[float]:
    """Round a sum of errors to the safe side: up for the bound, and down for the alarm."""
    bad, good = share
    rounding = np.ceil if is_upper else np.floor
    n = round(bad + good)
    bad = min(n, float(rounding(bad * _STEPS_OF_CAP)) / _STEPS_OF_CAP)
    return [bad, round(n - bad, 9)]


def _as_one_share(tally: Tally, is_grouped: bool) -> list[float]:
    """Give a tally's bad and good outcomes as those of a single share.

    A mean of shares counts as many rows of each as the smallest has. A group may be in all of them.
    """
    if len(tally.shares) == 1:
        return [float(count) for count in tally.shares[0]]
    n = float(np.sum(tally.shares, axis=1).min()) * (1 if is_grouped else len(tally.shares))
    return [n * tally.rate, n * (1 - tally.rate)]
