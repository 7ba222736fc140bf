"""What a report shows beside the guarantee: the curve, the attacker's levers, and some attacks."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from riskbound.certification.claim import Claim
from riskbound.certification.curve import curve_of
from riskbound.data import Labelled
from riskbound.inputs import Array, dense, numbers, take
from riskbound.robustness.audit import contests, predict
from riskbound.robustness.error import robust_error
from riskbound.robustness.moves import best_moves
from riskbound.runs.request import Result
from riskbound.threat import Attack, RelativeRadius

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
class Exhibits:
    curve: pd.DataFrame | None = None
    curve_attack: str = ""
    gains: pd.Series | None = None
    examples: list[Example] = field(default_factory=list)
    image_shape: tuple[int, ...] | None = None


def exhibits_of(result: Result, rows: Labelled) -> Exhibits:
    top, found = result.certificate, Exhibits(image_shape=rows.image_shape)
    X, y = take(rows.X, result.counted_rows), rows.y[result.counted_rows]
    relative = None
    attack = scalable = Attack.of(X, top.eps, top.attack_norm, top.feature_range)
    if not attack.is_active and len(result.training_rows):
        relative = RelativeRadius(0.1, "sd")
        radii = relative.measure(take(rows.X, result.training_rows))
        scalable = replace(attack, radii=radii)
    if top.method == "holdout" and rows.groups is None and scalable.is_active:
        claim = Claim(scalable, top.confidence_level, top.parameters["delta"], relative)
        found.curve_attack = top.attack if relative is None else claim.words()
        found.curve = curve_of(result.model, X, y, claim, is_thorough=False).to_frame()
    if attack.is_active:
        count = int(np.clip(_CELLS_EXAMINED // X.shape[1], 2, _MOST_ROWS_EXAMINED))
        some = np.random.default_rng(0).permutation(result.counted_rows)[:count]
        gains = _gains(result, rows, some, attack)
        shares = gains.sum(axis=0) / (gains.sum() or 1)
        most = [j for j in np.argsort(-shares)[:_FEATURES_SHOWN].tolist() if shares[j] > 1e-6]
        found.gains = pd.Series(shares[most], [rows.schema.name(j) for j in most])
        found.examples = _examples(result, rows, some, gains)
    return found


def _gains(result: Result, rows: Labelled, some: Array, attack: Attack) -> Array:
    """What each feature's move takes off each row's lead over its nearest rival, to first order."""
    X = take(rows.X, some)
    gains = np.zeros(X.shape)
    for own, contest in contests(result.model, X, rows.y[some], attack, is_thorough=False):
        slopes = contest.slopes()
        gains[own] = -slopes * best_moves(attack, dense(numbers(take(X, own))), slopes)
    return gains


def _examples(result: Result, rows: Labelled, some: Array, gains: Array) -> list[Example]:
    top, X, y = result.certificate, take(rows.X, some), rows.y[some]
    found = robust_error(
        result.model,
        X,
        y,
        eps=top.eps,
        attack_norm=top.attack_norm,
        feature_range=top.feature_range,
    )
    answers, examples = predict(result.model, found.examples), []
    for i in np.flatnonzero(found.fooled & (predict(result.model, X) == y))[:_EXAMPLES_SHOWN]:
        before, after = (
            dense(numbers(take(each, np.array([i]))))[0] for each in (X, found.examples)
        )
        moved = np.flatnonzero(np.abs(after - before) > 0)
        most = moved[np.argsort(-gains[i, moved])[:_CHANGES_SHOWN]].tolist()
        changes = [(rows.schema.name(j), before[j], after[j]) for j in most]
        examples.append(
            Example(rows.numbers[some[i]], y[i], answers[i], before, after, changes, len(moved))
        )
    return examples
