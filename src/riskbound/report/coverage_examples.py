"""Attacks that push a row's true value out of its interval, or its class out of its set."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from riskbound.bounds.rounding import amount
from riskbound.data import Data
from riskbound.inputs import Array, Rows, take
from riskbound.report.examples import EXAMPLES_SHOWN, Example, Judge, example_of
from riskbound.threat import ThreatModel
from riskbound.verification.error import attack_rows
from riskbound.verification.interval_regressor import IntervalRegressor
from riskbound.verification.scores import verifiable_scorer
from riskbound.verification.set_classifier import SetClassifier, WorstLags
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.verification.worst_residuals import WorstResiduals

_MOST_ROWS_ATTACKED = 30
_MOST_DIGITS = 17


def coverage_examples(
    model: IntervalRegressor | SetClassifier, data: Data, threat: ThreatModel
) -> list[Example]:
    """Find a few rows that are covered as they are, and missed after an attack."""
    if isinstance(model, SetClassifier):
        attacks = _attacks_on_sets(model, data, threat)
    else:
        attacks = _attacks_on_intervals(model, data, threat)
    examples = []
    for i, after in attacks:
        judge = Judge(partial(_answer, model, data.y[i]), partial(_misses, model))
        if judge.errs(after, data.y[i]):
            example = example_of(data, i, after, judge, threat)
            if data.is_regression:
                example = replace(example, label=amount(example.label, digits=15))
            examples.append(example)
        if len(examples) == EXAMPLES_SHOWN:
            break
    return examples


def _attacks_on_intervals(
    model: IntervalRegressor, data: Data, threat: ThreatModel
) -> Iterator[tuple[int, Rows]]:
    """Yield each of the most promising rows with an attempt to move its interval off the truth."""
    worst = WorstResiduals(model, data.X, data.y, threat)
    chosen = _most_promising(worst.clean, worst.enough, model.offset)
    is_chosen = np.isin(np.arange(len(data)), chosen)
    raised, lowered = worst.attacks(model.offset, is_chosen)
    for i in chosen.tolist():
        row = np.array([i])
        is_raised = _misses(model, take(raised, row), data.y[i])
        yield i, take(raised if is_raised else lowered, row)


def _attacks_on_sets(
    model: SetClassifier, data: Data, threat: ThreatModel
) -> Iterator[tuple[int, Rows]]:
    """Yield each of the most promising rows with an attempt to drop its class from its set."""
    worst = WorstLags(model, data.X, data.y, threat)
    offsets = model.offsets[worst.truth]
    scorer = verifiable_scorer(model.scorer)
    for i in _most_promising(worst.clean, worst.enough, offsets).tolist():
        row = np.array([i])
        # It names the row's class just where the set holds it.
        member = ThresholdClassifier(scorer, scorer, data.y[i], -offsets[i])
        yield i, attack_rows(member, take(data.X, row), data.y[row], threat).examples


def _most_promising(clean: Array, enough: Array, offsets: Array | float) -> Array:
    """Pick the covered rows that the quick enclosures leave furthest from being proven."""
    is_open = (clean <= offsets) & (offsets < enough)
    furthest_first = np.argsort((offsets - enough)[is_open], kind="stable")
    return np.flatnonzero(is_open)[furthest_first[:_MOST_ROWS_ATTACKED]]


def _misses(model: IntervalRegressor | SetClassifier, row: Rows, label: Any) -> bool:
    """Tell whether a single row's interval or set misses its label."""
    if isinstance(model, SetClassifier):
        return label not in model.classes_[model.predict_set(row)[0]].tolist()
    lower, upper = model.predict_interval(row)[0]
    return not lower <= label <= upper


def _answer(model: IntervalRegressor | SetClassifier, label: Any, row: Rows) -> str:
    """Write a single row's set, or its interval with enough digits to show that it misses."""
    if isinstance(model, SetClassifier):
        return f"{{{', '.join(map(str, model.classes_[model.predict_set(row)[0]]))}}}"
    ends = model.predict_interval(row)[0]
    for digits in range(4, _MOST_DIGITS):
        lower, upper = (float(f"{end:.{digits}g}") for end in ends)
        if not lower <= label <= upper:
            break
    return f"{amount(lower, digits)} to {amount(upper, digits)}"
