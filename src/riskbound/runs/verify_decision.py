"""Recompute a stored scorecard and verdict, with the tests that chose the threshold."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from riskbound.certification.budget import Budget
from riskbound.certification.certificate import Certificate, quantity_of, with_companions
from riskbound.certification.claim import Claim
from riskbound.certification.decisions.decision import Conventions, Counted
from riskbound.data import Data
from riskbound.inputs import Array
from riskbound.plain import plain
from riskbound.quantities import Population
from riskbound.quantities.goal import Goal
from riskbound.quantities.metric import Side
from riskbound.runs.reported import reported_in
from riskbound.runs.stored import StoredRun
from riskbound.threat import ThreatModel

# Another machine may round differently.
_TOLERANCE = 1e-7
_BEFORE_THEY_WERE_STORED: dict[str, Any] = {"breaks_ties": False, "fewest_in_slice": 0}
_SCOPE = (
    "quantity", "metric", "side", "label", "positive", "costs", "by", "slice", "threshold",
    "abstains", "prevalence",
)  # fmt: skip
# What every certificate of a run has in common with the headline, or with its clean companion.
_SHARED = (
    "attack", "eps", "attack_norm", "feature_range", "moves", "attacker", "fixed", "kept_classes",
    "labelled_only", "period", "provisos",
    "confidence_level", "assumptions", "violations", "warnings", "model",
)  # fmt: skip


def bound_change(name: str, stored: float, new: float, side: Side, is_altered: bool) -> list[str]:
    """A later release may prove more rows safe, which leaves an untouched statement true."""
    is_weaker = (new > stored) == (side == "upper")
    if abs(new - stored) > _TOLERANCE * max(1, abs(stored)) and (is_altered or is_weaker):
        return [f"{name} is stored as {stored:.6g}, and recomputed as {new:.6g}."]
    return []


def decision_changes(
    run: StoredRun, rows: Data, counted: Array, threat: ThreatModel, is_altered: bool
) -> list[str]:
    record, top = run.record, run.certificate
    goal = Goal.of(**record["goal"])
    population = Population.ROWS if rows.groups is None else Population.GROUPS
    claim = Claim(threat, Budget.of(record["confidence_level"]), population)
    joins_classes = all(each.parameters["shares"] > 1 for each in top.per_class.values())
    claim = replace(claim, joins_classes=joins_classes)
    conventions = Conventions(**record.get("conventions", _BEFORE_THEY_WERE_STORED))
    sample = Counted.of(rows, claim, goal, top.model)[counted]
    sample = replace(sample, timeline=None, conventions=conventions)
    if (reported := reported_in(rows, run.model, threat)) is not None:
        new = reported[counted].decision(sample, run.model)
    elif record["threshold_chosen_here"]:
        new = sample.replay(run.model, record.get("plan"))
    else:
        new = sample.judge(run.model)
    as_recorded = (
        replace(top, bound=record["bound"]),
        replace(top.clean, bound=record["clean_bound"]),
    )
    found = _changes([top, *as_recorded], [new.certificate], is_altered)
    found += _changes(run.scorecard, new.scorecard, is_altered)
    if record.get("beats_guessing") and not new.beats_guessing:
        found.append("The model is not shown to beat guessing.")

    for each in with_companions(top, *run.scorecard):
        usual = top if quantity_of(each).attacked else top.clean
        if odd := [k for k in _SHARED if plain(getattr(each, k)) != plain(getattr(usual, k))]:
            return [*found, f"The bound on {_name(each)} differs from the others in {odd[0]!r}."]
    for key, seen in (("clean", new.observed.clean), ("attacked", new.observed.at_worst)):
        stored = record["confusion"][key]
        if any(stored[name] < getattr(seen.counts, name) for name in ("fn", "fp", "wrong")):
            found.append(f"The {key} confusion matrix has too few mistakes.")
    return found


def _changes(
    stored: Iterable[Certificate], new: Iterable[Certificate], is_altered: bool
) -> list[str]:
    bounds, found = {_scope(each): each.bound for each in with_companions(*new)}, []
    for each in with_companions(*stored):
        name = f"The bound on {_name(each)}"
        if _scope(each) not in bounds:
            return [f"{name} is not about this model and these rows."]
        found += bound_change(name, each.bound, bounds[_scope(each)], each.side, is_altered)
    return list(dict.fromkeys(found))


def _scope(certificate: Certificate) -> tuple[Any, ...]:
    return tuple(getattr(certificate, name) for name in _SCOPE)


def _name(certificate: Certificate) -> str:
    parts = {"class": certificate.label, certificate.by: certificate.slice}
    of = (f" of {name} {value}" for name, value in parts.items() if value is not None)
    return "".join([certificate.quantity, *of])
