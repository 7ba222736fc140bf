"""What a report shows beside the guarantee: the curves, the columns at stake, and some attacks."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from riskbound.cells import cells_of
from riskbound.certification.budget import Budget
from riskbound.certification.certificate import attack_of
from riskbound.certification.claim import Claim
from riskbound.certification.curve import curve_of
from riskbound.certification.decisions.trade_off import trade_off
from riskbound.certification.remarks import with_columns_of
from riskbound.data import Data
from riskbound.inputs import Array, Estimator, Rows, dense, numeric_columns, take, to_float
from riskbound.runs.result import Result
from riskbound.threat import Attack, ThreatModel
from riskbound.threat.worst_case import best_moves
from riskbound.verification.engine import Verification, predict
from riskbound.verification.error import attack_rows
from riskbound.verification.model import ClassVerifier
from riskbound.verification.registry import read_model
from riskbound.verification.scores import has_scores, verifiable_scorer
from riskbound.verification.worst_scores import ScoredRows

_CELLS_EXAMINED = 2_000_000
_MOST_ROWS_EXAMINED = 500
# Up to so many movable columns are each examined on their own.
_FEW_COLUMNS = 40
_MOST_COLUMNS_SHUFFLED = 200
_LARGEST_SIZE_SHOWN = 10.0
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
    changes: list[tuple[str, str, str]]
    n_changed: int


@dataclass(eq=False)
class ReportData:
    """`reliance` has, for some columns, the shares of the examined rows whose answer changes if it
    is `shuffled`, and that an attack on it `alone` may turn from right to wrong."""

    model: str = ""
    trade_off: pd.DataFrame | None = None
    curve: pd.DataFrame | None = None
    curve_attack: str = ""
    reliance: pd.DataFrame | None = None
    gains: pd.Series | None = None
    examples: list[Example] = field(default_factory=list)
    image_shape: tuple[int, ...] | None = None


def report_data(result: Result, rows: Data, with_examples: bool = False) -> ReportData:
    """Work out what the page shows. Only `with_examples` does that include any row."""
    top, found = result.certificate, ReportData(image_shape=rows.image_shape)
    if top.violations:
        return found
    if result.model is None:
        return ReportData("The model lives elsewhere: only what was reported of it is known here.")
    if rows.proven is not None:
        return ReportData(read_model(result.model).core.in_words())
    X, y = take(rows.X, result.counted_rows), rows.y[result.counted_rows]
    threat = scalable = attack_of(top).on(X)
    if not threat.is_active and len(result.training_rows) and numeric_columns(X).any():
        usual = Attack("0.1sd", norm=top.attack_norm, feature_range=top.feature_range)
        scalable = usual.on(X, take(rows.X, result.training_rows))
    found.model = read_model(result.model).core.in_words()
    is_held_out = top.method == "holdout" and rows.groups is None
    goal = result.decision.goal if result.decision else None
    is_about_error = top.threshold is None and not top.costs
    if is_about_error and is_held_out and scalable.radii.any():
        claim = Claim(scalable, Budget(top.confidence_level, top.parameters["delta"]))
        found.curve_attack = top.attack if threat.is_active else str(scalable)
        curve = curve_of(result.model, X, y, claim, is_thorough=False)
        largest = float(np.clip(curve.largest, 1, _LARGEST_SIZE_SHOWN))
        found.curve = curve.to_frame(np.linspace(0, largest, 101))
    has_threshold = goal is not None and (goal.abstain or goal.positive is not None)
    if goal and has_threshold and is_held_out and has_scores(result.model, True):
        scored = ScoredRows(verifiable_scorer(result.model), X, y, goal, threat)
        found.trade_off = trade_off(scored, Budget.of(top.confidence_level).delta)

    count = int(np.clip(_CELLS_EXAMINED // rows.X.shape[1], 2, _MOST_ROWS_EXAMINED))
    some = np.random.default_rng(0).permutation(result.counted_rows)[:count]
    is_few = threat.movable.sum() <= _FEW_COLUMNS
    if is_few and (threat.is_active or 1 < X.shape[1] <= _MOST_COLUMNS_SHUFFLED):
        reliance = _reliance(result.model, take(rows.X, some), rows.y[some], threat)
        found.reliance = reliance.rename(index=rows.schema.name)
    if threat.is_active:
        _add_attacks(found, result.model, rows, some, threat)
    if not with_examples:
        return replace(found, examples=[])
    if not found.examples and top.empirical > top.clean.empirical and len(some) < len(y):
        # They are so rare that they must be sought among all rows.
        verified = Verification(result.model, X, y, threat, is_thorough=False)
        if len(open_ := result.counted_rows[~verified.proven & ~verified.wrong][:count]):
            _add_attacks(further := ReportData(), result.model, rows, open_, threat)
            found.examples = further.examples
    return found


def _add_attacks(
    found: ReportData, model: Estimator, rows: Data, some: Array, threat: ThreatModel
) -> None:
    X, y, name = take(rows.X, some), rows.y[some], rows.schema.name
    attacked = attack_rows(model, X, y, threat)
    fooled = np.flatnonzero(attacked.fooled & (predict(model, X) == y))
    if is_few := threat.movable.sum() <= _FEW_COLUMNS:
        gains = np.broadcast_to(1.0 * threat.movable, X.shape)
    else:
        gains = _Gains(model, X, y, threat).gains
        # Without gradients, the columns that the attacks use.
        gains = gains if gains.any() else 1.0 * _is_changed(X, attacked.examples)
        shares = gains.sum(axis=0) / (gains.sum() or 1)
        most = [j for j in np.argsort(-shares)[:_FEATURES_SHOWN].tolist() if shares[j] > 1e-6]
        found.gains = pd.Series(shares[most], list(map(name, most)))
    if not len(shown := fooled[:_EXAMPLES_SHOWN]):
        return
    for i in shown.tolist():
        before, after = take(X, np.array([i])), take(attacked.examples, np.array([i]))
        after = _with_fewer_changes(model, before, after, y[i]) if is_few else after
        moved = np.flatnonzero(_is_changed(before, after)[0])
        ranked = moved[np.argsort(-gains[i, moved], kind="stable")].tolist()
        listed = ranked if is_few else ranked[:_CHANGES_SHOWN]
        changes = [(name(j), _cell(before, j), _cell(after, j)) for j in listed]
        old, new = (dense(to_float(each))[0] for each in (before, after))
        answer = predict(model, after)[0]
        found.examples.append(
            Example(rows.numbers[some[i]], y[i], answer, old, new, changes, len(moved))
        )


def _reliance(model: Estimator, X: Rows, y: Array, threat: ThreatModel) -> pd.DataFrame:
    """Of every movable column, and of the others that matter most."""
    answers, found, width = predict(model, X), {}, X.shape[1]
    others = take(X, np.random.default_rng(0).permutation(len(y)))
    movable = np.broadcast_to(threat.movable, width)
    for j in np.flatnonzero(movable | (width <= _MOST_COLUMNS_SHUFFLED)).tolist():
        shuffled, alone = with_columns_of(X, others, np.arange(width) == j), np.nan
        if movable[j]:
            verified = Verification(model, X, y, threat.only(j), is_thorough=False)
            alone = float(np.mean(~verified.proven & ~verified.wrong))
        found[j] = {"shuffled": np.mean(predict(model, shuffled) != answers), "alone": alone}
    table = pd.DataFrame(found).T.sort_values(["alone", "shuffled"], ascending=False)
    is_first = np.arange(len(table)) < _FEATURES_SHOWN
    return table[table["alone"].notna() | (is_first & (table["shuffled"] > 0))]


class _Gains(Verification):
    """What each feature's move takes off each row's lead over its nearest rival, to first order."""

    def __init__(self, model: Estimator, X: Rows, y: Array, threat: ThreatModel) -> None:
        self.X, self.threat, self.gains = X, threat, np.zeros(X.shape)
        super().__init__(model, X, y, threat, is_thorough=False)

    def visit(self, rows: Array, verifier: ClassVerifier) -> None:
        if (slopes := verifier.gradients()) is not None:
            values = dense(to_float(take(self.X, rows)))
            self.gains[rows] = -slopes * best_moves(self.threat, values, slopes)


def _with_fewer_changes(model: Estimator, before: Rows, after: Rows, label: Any) -> Rows:
    """One attacked row, without each change in turn that it can do without."""
    for j in np.flatnonzero(_is_changed(before, after)[0]):
        undone = with_columns_of(after, before, np.arange(before.shape[1]) == j)
        after = undone if predict(model, undone)[0] != label else after
    return after


def _is_changed(before: Rows, after: Rows) -> Array:
    old, new = (dense(to_float(each)) for each in (before, after))
    found: Array = (old != new) & ~(np.isnan(old) & np.isnan(new))
    for j in np.flatnonzero(~numeric_columns(before)).tolist():
        old, new = (pd.Series(cells_of(each, j)).fillna("") for each in (before, after))
        found[:, j] = old != new
    return found


def _cell(row: Rows, column: int) -> str:
    value = row.iloc[0, column] if isinstance(row, pd.DataFrame) else row[0, column]
    if pd.isna(value):
        return "(blank)"
    return f"{value:.10g}" if isinstance(value, float) else str(value)
