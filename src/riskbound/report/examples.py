"""Attacks that work on some rows, and the columns where the attacker gains most."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from riskbound.cells import cells_of
from riskbound.data import Data
from riskbound.inputs import Array, Estimator, Rows, dense, numeric_columns, take, to_float
from riskbound.options import option
from riskbound.predictors.remarks import with_columns_of
from riskbound.report.shuffling import FEATURES_SHOWN
from riskbound.threat import ThreatModel
from riskbound.threat.worst_case import best_moves
from riskbound.verification.engine import VisitingVerification, predict
from riskbound.verification.error import attack_rows
from riskbound.verification.model import ClassVerifier

# Up to so many movable columns are each examined on their own.
FEW_COLUMNS = 40
EXAMPLES_SHOWN = 6
_CHANGES_SHOWN = 4


@dataclass(frozen=True, eq=False)
class Example:
    """A row before and after an attack that changes its prediction, interval or set.

    `changes` lists the name, old and new value of the features that mattered most. `remarks`
    point out those of them that may be impossible.
    """

    row: int
    label: Any
    prediction: Any
    before: Array
    after: Array
    changes: list[tuple[str, str, str]]
    n_changed: int
    remarks: list[str]


class Judge(NamedTuple):
    """What a model answers on a single row, and whether that errs, given the row's label."""

    answer: Callable[[Rows], Any]
    errs: Callable[[Rows, Any], bool]


def attack_examples(
    model: Estimator, data: Data, threat: ThreatModel
) -> tuple[list[Example], pd.Series | None]:
    """Find a few attacks that work and, if many columns move, each one's share of the gain."""
    X = data.X
    attacked = attack_rows(model, X, data.y, threat)
    has_few_movable = threat.movable.sum() <= FEW_COLUMNS
    gains = np.broadcast_to(1.0 * threat.movable, X.shape)
    largest_gains = None
    if not has_few_movable:
        gains = _Gains(model, X, data.y, threat).gains
        if not gains.any():
            # Without gradients, count the columns that the attacks use.
            gains = 1.0 * _is_changed(X, attacked.examples)
        shares = gains.sum(axis=0) / (gains.sum() or 1)
        largest = [j for j in np.argsort(-shares)[:FEATURES_SHOWN].tolist() if shares[j] > 1e-6]
        largest_gains = pd.Series(shares[largest], list(map(data.schema.name, largest)))

    judge = Judge(
        answer=lambda row: predict(model, row)[0],
        errs=lambda row, label: bool(predict(model, row)[0] != label),
    )
    fooled = np.flatnonzero(attacked.fooled & (predict(model, X) == data.y))
    examples = [
        example_of(data, i, take(attacked.examples, np.array([i])), judge, threat, gains[i])
        for i in fooled[:EXAMPLES_SHOWN].tolist()
    ]
    return examples, largest_gains


def example_of(
    data: Data, i: int, after: Rows, judge: Judge, threat: ThreatModel, gains: Array | None = None
) -> Example:
    """Describe an attack on row `i`. Its changes are listed by any `gains`, the largest first."""
    before = take(data.X, np.array([i]))
    has_few_movable = threat.movable.sum() <= FEW_COLUMNS
    if has_few_movable:
        after = _with_fewer_changes(judge, before, after, data.y[i])
    moved = np.flatnonzero(_is_changed(before, after)[0])
    if gains is not None:
        moved = moved[np.argsort(-gains[moved], kind="stable")]
    listed = moved[: None if has_few_movable else _CHANGES_SHOWN].tolist()
    return Example(
        row=data.numbers[i],
        label=data.y[i],
        prediction=judge.answer(after),
        before=dense(to_float(before))[0],
        after=dense(to_float(after))[0],
        changes=[(data.schema.name(j), _cell(before, j), _cell(after, j)) for j in listed],
        n_changed=len(moved),
        remarks=_on_fractions(data, after, listed),
    )


def _on_fractions(data: Data, after: Rows, columns: list[int]) -> list[str]:
    """Remark on each of these columns that has only whole numbers, until a row is attacked."""
    is_fraction = dense(to_float(after))[0, columns] % 1 > 0
    has_fractions = (dense(to_float(data.X)[:, columns]) % 1 > 0).any(axis=0)
    names = [data.schema.name(j) for j in np.array(columns)[is_fraction & ~has_fractions].tolist()]
    return [
        f"The examined rows have only whole numbers in {name}, but the attacker may write "
        f"fractions. To rule that out, pass {option('whole', name)}, and any {option('limits')}."
        for name in names
    ]


class _Gains(VisitingVerification):
    """What each feature's move takes off each row's margin, to first order."""

    def __init__(self, model: Estimator, X: Rows, y: Array, threat: ThreatModel) -> None:
        self.X = X
        self.threat = threat
        self.gains = np.zeros(X.shape)
        super().__init__(model, X, y, threat, is_thorough=False)

    def visit(self, rows: Array, verifier: ClassVerifier) -> None:
        if (slopes := verifier.gradients()) is not None:
            values = dense(to_float(take(self.X, rows)))
            self.gains[rows] = -slopes * best_moves(self.threat, values, slopes)


def _with_fewer_changes(judge: Judge, before: Rows, after: Rows, label: Any) -> Rows:
    """Undo, one by one, each change of an attacked row that the attack can do without."""
    for j in np.flatnonzero(_is_changed(before, after)[0]):
        undone = with_columns_of(after, before, np.arange(before.shape[1]) == j)
        if judge.errs(undone, label):
            after = undone
    return after


def _is_changed(before: Rows, after: Rows) -> Array:
    """Mark the cells that differ between two tables. Two missing values are equal."""
    old = dense(to_float(before))
    new = dense(to_float(after))
    is_changed: Array = (old != new) & ~(np.isnan(old) & np.isnan(new))
    for j in np.flatnonzero(~numeric_columns(before)).tolist():
        old_text, new_text = (pd.Series(cells_of(rows, j)).fillna("") for rows in (before, after))
        is_changed[:, j] = old_text != new_text
    return is_changed


def _cell(row: Rows, column: int) -> str:
    """Write one cell of a single row."""
    value: Any = row.iloc[0, column] if isinstance(row, pd.DataFrame) else row[0, column]
    if pd.isna(value):
        return "(blank)"
    return f"{value:.10g}" if isinstance(value, float) else str(value)
