"""A certificate as runs and .skops files hold it. docs/formats.md has the format."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any

import msgspec
import numpy as np

from riskbound.certification.scope import Condition, Scope, SliceColumn
from riskbound.data import Findings
from riskbound.quantities import Quantity
from riskbound.quantities.metric import Side
from riskbound.quantities.metrics import DIFFERENCES, ERROR, metric_named
from riskbound.serialization import as_json_value
from riskbound.threat import ColumnDomain, Move, ThreatModel
from riskbound.threat.ball import exponent

# The format lists the violations, then so many assumptions on the sampling, and then the others.
_N_ON_SAMPLING = 2

Numbers = float | list[float]


@dataclass(frozen=True, kw_only=True)
class StoredCertificate:
    """The keys that a stored certificate has. Those with a default may be absent from old files."""

    bound: float
    confidence_level: float
    quantity: str
    method: str
    empirical: float
    n: int
    terms: dict[str, Any]
    assumptions: tuple[str, ...]
    eps: Numbers
    attack_norm: int | str
    feature_range: tuple[Numbers, Numbers] | None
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
    sliced_by: tuple[SliceColumn, ...] | None = None
    omits_slices: bool = False
    between: tuple[Any, Any] | None = None
    segment: tuple[Condition, ...] | None = None
    threshold: float | None = None
    cutoff: float | None = None
    abstains: bool = False
    parameters: dict[str, Any] = field(default_factory=dict)
    fixed: tuple[Any, ...] = ()
    moves: tuple[dict[str, Any], ...] | None = None
    domains: tuple[dict[str, Any], ...] | None = None
    attacker: tuple[Any, ...] | None = None
    effort: Annotated[int, msgspec.Meta(ge=1, le=1_000_000)] = 1
    kept_classes: tuple[Any, ...] | None = None
    labelled_only: bool = False
    period: str | None = None
    provisos: tuple[str, ...] = ()
    prevalence: float | None = None
    designed_classes: bool = False
    interval: float | None = None
    sets: float | None = None
    each_class: bool = False
    offsets: tuple[float, ...] | None = None
    half_width: float | None = None
    tolerance: str | None = None
    cap: float | None = None
    violations: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    passed: bool | None = None


KEYS = tuple(key.name for key in fields(StoredCertificate))
_AS_THEY_ARE = (
    "bound", "confidence_level", "method", "empirical", "n", "terms", "parameters", "model",
    "baseline", "side", "attack", "fixed", "remarks", "passed",
)  # fmt: skip


def certificate_fields(values: Mapping[str, Any]) -> dict[str, Any]:
    """Validate a stored certificate, and give the fields of the `Certificate` that it was."""
    known = {key: as_json_value(values[key]) for key in KEYS if key in values}
    # Not strictly, since JSON holds an infinite end of a range as text.
    stored = msgspec.convert(known, StoredCertificate, strict=False)
    assumptions = tuple(text for text in stored.assumptions if text not in stored.violations)
    return {
        **{name: getattr(stored, name) for name in _AS_THEY_ARE},
        "bounded": _quantity(stored),
        "threat": _threat(stored),
        "scope": Scope(**{part.name: getattr(stored, part.name) for part in fields(Scope)}),
        "sampling": assumptions[:_N_ON_SAMPLING],
        "findings": Findings(
            provisos=stored.provisos,
            assumptions=assumptions[_N_ON_SAMPLING:],
            violations=stored.violations,
            warnings=stored.warnings,
        ),
    }


def _quantity(stored: StoredCertificate) -> Quantity:
    """Find the quantity that a stored certificate names."""
    if stored.metric in DIFFERENCES:
        metric = DIFFERENCES[stored.metric]
    else:
        costs = [cost for _, cost in stored.costs or ()]
        metric = metric_named(stored.metric, costs, stored.cap)
    return Quantity.named(stored.quantity, metric, stored.label)


def _threat(stored: StoredCertificate) -> ThreatModel:
    """Build a stored certificate's threat model. If all columns are alike, one stands for all."""
    low, high = stored.feature_range or (-np.inf, np.inf)
    moves = None
    names = None
    width = 1
    if stored.moves is not None:
        moves = {move["position"]: Move.from_dict(move) for move in stored.moves}
        width = len(moves) + len(stored.fixed)
        moved_names = {move["position"]: move["column"] for move in stored.moves}
        fixed_positions = [j for j in range(width) if j not in moves]
        by_position = moved_names | dict(zip(fixed_positions, stored.fixed, strict=True))
        names = [by_position[j] for j in range(width)]
    radii, lows, highs, _ = np.broadcast_arrays(stored.eps, low, high, np.zeros(width))
    return ThreatModel(
        radii=radii.astype(float),
        q=exponent(stored.attack_norm),
        low=lows.astype(float),
        high=highs.astype(float),
        names=names,
        moves=moves,
        classes=stored.attacker,
        domains={each["position"]: ColumnDomain.from_dict(each) for each in stored.domains or ()},
        effort=stored.effort,
    )
