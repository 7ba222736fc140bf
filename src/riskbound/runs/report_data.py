"""What a report shows beside the guarantee: the curve, the attacker's levers, and some attacks."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from riskbound.certification.budget import Budget
from riskbound.certification.certificate import attack_of
from riskbound.certification.claim import Claim
from riskbound.certification.curve import curve_of
from riskbound.data import Dataset
from riskbound.inputs import Array, dense, take, to_float
from riskbound.runs.sources import Result
from riskbound.threat import ThreatModel
from riskbound.threat.moves import best_moves
from riskbound.verification.engine import predict, verifiers
from riskbound.verification.error import attack_rows
from riskbound.verification.registry import read_model

_CELLS_EXAMINED = 2_000_000
_MOST_ROWS_EXAMINED = 500
_FEATURES_SHOWN = 12
_EXAMPLES_SHOWN = 6
_CHANGES_SHOWN = 4


@dataclass(frozen=True, eq=False)
class Example:
    """`changes` lists the name, old and new value of the features that mattered most."""

    row: int
    label: Any
    answer: Any
    before: Array
    after: Array
    changes: list[tuple[str, float, float]]
    n_changed: int


@dataclass(eq=False)
class ReportData:
    curve: pd.DataFrame | None = None
    curve_attack: str = ""
    gains: pd.Series | None = None
    examples: list[Example] = field(default_factory=list)
    image_shape: tuple[int, ...] | None = None


def report_data(result: Result, rows: Dataset) -> ReportData:
    top, found = result.certificate, ReportData(image_shape=rows.image_shape)
    X, y = take(rows.X, result.counted_rows), rows.y[result.counted_rows]
    attack = attack_of(top)
    threat = scalable = attack.on(X)
    if not threat.is_active and len(result.training_rows):
        scalable = replace(attack, eps="0.1sd").on(X, take(rows.X, result.training_rows))
    if top.method == "holdout" and rows.groups is None and scalable.is_active:
        claim = Claim(scalable, Budget(top.confidence_level, top.parameters["delta"]))
        found.curve_attack = top.attack if threat.is_active else str(scalable)
        found.curve = curve_of(result.model, X, y, claim, is_thorough=False).to_frame()
    if threat.is_active:
        count = int(np.clip(_CELLS_EXAMINED // X.shape[1], 2, _MOST_ROWS_EXAMINED))
        some = np.random.default_rng(0).permutation(result.counted_rows)[:count]
        gains = _gains(result, rows, some, threat)
        shares = gains.sum(axis=0) / (gains.sum() or 1)
        most = [j for j in np.argsort(-shares)[:_FEATURES_SHOWN].tolist() if shares[j] > 1e-6]
        found.gains = pd.Series(shares[most], [rows.schema.name(j) for j in most])
        found.examples = _examples(result, rows, some, gains, threat)
    return found


def _gains(result: Result, rows: Dataset, some: Array, threat: ThreatModel) -> Array:
    """What each feature's move takes off each row's lead over its nearest rival, to first order."""
    X = take(rows.X, some)
    gains = np.zeros(X.shape)
    plain = read_model(result.model)
    for own, verifier in verifiers(result.model, plain, X, rows.y[some], threat, is_thorough=False):
        if (slopes := verifier.gradients()) is not None:
            gains[own] = -slopes * best_moves(threat, dense(to_float(take(X, own))), slopes)
    return gains


def _examples(
    result: Result, rows: Dataset, some: Array, gains: Array, threat: ThreatModel
) -> list[Example]:
    X, y = take(rows.X, some), rows.y[some]
    found = attack_rows(result.model, X, y, threat)
    answers, examples = predict(result.model, found.examples), []
    for i in np.flatnonzero(found.fooled & (predict(result.model, X) == y))[:_EXAMPLES_SHOWN]:
        before, after = (
            dense(to_float(take(each, np.array([i]))))[0] for each in (X, found.examples)
        )
        moved = np.flatnonzero(np.abs(after - before) > 0)
        most = moved[np.argsort(-gains[i, moved])[:_CHANGES_SHOWN]].tolist()
        changes = [(rows.schema.name(j), before[j], after[j]) for j in most]
        examples.append(
            Example(rows.numbers[some[i]], y[i], answers[i], before, after, changes, len(moved))
        )
    return examples
