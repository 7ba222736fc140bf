"""What many models answer on the same rows, with or without an attack, and each row's terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskbound.inputs import Array, Estimator, take
from riskbound.resampling.decomposition import TERMS, count_votes, worst_squared, zero_one
from riskbound.studies.diagnosis.rows import Part
from riskbound.threat import ThreatModel
from riskbound.verification.engine import Verification
from riskbound.verification.error import attack_rows
from riskbound.verification.ranges import PredictionRange

_ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Votes:
    """The classes that models predict, with a row for each model. Only `tested` entries count."""

    codes: Array
    y: Array
    n_classes: int
    tested: Array

    def terms(self, rounds: Array | slice = _ALL) -> dict[str, Array]:
        """Compute each row's terms under the 0-1 loss, from the models of these rounds."""
        votes = count_votes(self.codes[rounds], self.n_classes, self.tested[rounds])
        per_row = zero_one(votes, np.eye(self.n_classes)[self.y])
        return {name: per_row[name] for name in TERMS}

    def ensemble_losses(self) -> Array:
        """Mark with 1 the rows that the models' vote gets wrong. A tie goes to the first class."""
        votes = count_votes(self.codes, self.n_classes, self.tested)
        return np.asarray(votes.argmax(axis=1) != self.y, dtype=float)

    def right_or_wrong(self) -> "Votes":
        """Join all wrong classes into one answer, as they are under an attack."""
        return Votes((self.codes != self.y).astype(int), np.zeros_like(self.y), 2, self.tested)


@dataclass(frozen=True, eq=False)
class Ranges:
    """The lowest and the highest number that models predict, which without an attack are equal."""

    low: Array
    high: Array
    y: Array
    tested: Array

    def terms(self, rounds: Array | slice = _ALL) -> dict[str, Array]:
        """Compute each row's terms under the squared loss, from the models of these rounds."""
        return worst_squared(self.low[rounds], self.high[rounds], self.tested[rounds], self.y)

    def ensemble_losses(self) -> Array:
        """Give each row's squared error of the models' mean."""
        return self.terms()["bias"]


Answers = Votes | Ranges


def clean_answers(
    predictions: Array, y: Array, n_classes: int | None, tested: Array | None = None
) -> Answers:
    """Wrap the models' predictions on rows that nobody attacks."""
    tested = np.ones(predictions.shape, dtype=bool) if tested is None else tested
    if n_classes is None:
        return Ranges(predictions, predictions, y, tested)
    return Votes(predictions, y, n_classes, tested)


class WorstCase(NamedTuple):
    """One model on attacked rows: what is `proven` of each row, and what an attack has `reached`.

    For a classifier, each marks the rows that are lost. For a regressor, each holds the lowest and
    the highest predictions. The two differ on the rows that stay undecided.
    """

    proven: Array
    reached: Array


def worst_case(
    member: Estimator,
    part: Part,
    tested: Array,
    threat: ThreatModel,
    n_classes: int | None,
    *,
    is_thorough: bool,
) -> WorstCase:
    """Verify one model on the `tested` rows. Unless it `is_thorough`, the search is short."""
    shape = (2, len(part)) if n_classes is None else len(part)
    found = WorstCase(np.zeros(shape), np.zeros(shape))
    if not len(rows := np.flatnonzero(tested)):
        return found
    X = take(part.X, rows)
    if n_classes is None:
        predictions = PredictionRange(member, X, threat, is_thorough=False)
        found.reached[:, rows] = predictions.tighten()
        found.proven[:, rows] = predictions.low, predictions.high
    elif is_thorough:
        attacked = attack_rows(member, X, part.y[rows], threat)
        found.proven[rows] = ~attacked.proven
        found.reached[rows] = attacked.fooled
    else:
        verified = Verification(member, X, part.y[rows], threat, is_thorough=False)
        found.proven[rows] = ~verified.proven
        found.reached[rows] = verified.wrong
    return found


def attacked_answers(
    outcomes: Sequence[Array], y: Array, n_classes: int | None, tested: Array
) -> Answers:
    """Wrap one side of each model's `WorstCase`.

    A classifier then has two answers, safe and lost, whichever wrong class the attacker reaches.
    """
    stacked = np.stack(outcomes)
    if n_classes is None:
        return Ranges(stacked[:, 0], stacked[:, 1], y, tested)
    return Votes(stacked.astype(int), np.zeros(len(y), dtype=int), 2, tested)
