"""The rows of a diagnosis: checked, and split into training rows and held-out rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from riskbound.checks import Check
from riskbound.checks.clusters import refuse_clustered_rows
from riskbound.checks.copies import count_copies_once
from riskbound.checks.dates import find_dates
from riskbound.checks.drift import refuse_drift
from riskbound.checks.identifiers import drop_identifiers
from riskbound.checks.inspection import UnfitRowsError
from riskbound.checks.leaks import refuse_leaks
from riskbound.checks.people import refuse_repeated_persons
from riskbound.checks.synthetic import refuse_synthetic_rows
from riskbound.checks.timeline import Timeline, is_large_error
from riskbound.data import Data
from riskbound.data.task import is_quantity
from riskbound.inputs import Array, Rows, as_rows, check_int, take
from riskbound.options import option
from riskbound.resampling.members import bootstrap

TASKS = "classification", "regression"
FOLDS = 5
# These find what would make the held-out rows easier than new ones.
CHECKS: list[Check] = [
    count_copies_once,
    refuse_synthetic_rows,
    refuse_repeated_persons,
    refuse_clustered_rows,
    drop_identifiers,
    refuse_leaks,
    find_dates,
    refuse_drift,
]
_DEFAULT_SIZE = 1000
_FEWEST_ROWS = 20


def is_regression_task(task: str | None) -> bool | None:
    """Read the argument `task`, where None leaves it to the label."""
    if task is not None and task not in TASKS:
        raise ValueError(f"{option('task')} must be {' or '.join(TASKS)}; got {task!r}.")
    return None if task is None else task == "regression"


def gathered(X: Any, y: Any, groups: Any, task: str | None) -> Data:
    """Gather the caller's rows, unless the command has already read them as `Data`."""
    if isinstance(X, Data):
        return X
    is_regression = is_regression_task(task)
    if is_regression is None:
        is_regression = is_quantity(y)
    if is_regression is None:
        raise ValueError(
            "y holds many whole numbers, which could be a quantity or the codes of classes. Pass "
            f"{option('task', 'regression')} or {option('task', 'classification')}."
        )
    return Data.of(as_rows(X), y, groups=groups, is_regression=is_regression)


@dataclass(frozen=True, eq=False)
class Part:
    """Some of the checked rows, with each class as its position among the sorted classes.

    Attributes
    ----------
    groups : each row's group, numbered from 0. Without groups, each row is one of its own.
    positions : each row's position in the caller's X.
    index : each row's position among the checked rows.
    """

    X: Rows
    y: Array
    groups: Array
    positions: Array
    index: Array

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_groups(self) -> int:
        """Count the groups, which are the independent draws."""
        return int(self.groups.max()) + 1

    def bags(self, n_rounds: int, rng: np.random.Generator) -> list[Array]:
        """Draw bootstrap samples of whole groups, as positions of rows."""
        drawn = bootstrap(self.n_groups, n_rounds, rng)
        if self.n_groups == len(self):
            return drawn
        rows = np.arange(len(self))
        counts = (np.bincount(groups, minlength=self.n_groups) for groups in drawn)
        return [rows.repeat(count[self.groups]) for count in counts]

    def folds(self) -> list[Array]:
        """List the rows that train in each fold of a cross-validation by group."""
        return [np.flatnonzero(self.groups % FOLDS != fold) for fold in range(FOLDS)]


def split(
    data: Data, y: Array, train_size: int | None, most_held_out: int, rng: np.random.Generator
) -> tuple[Part, Part]:
    """Draw the training rows and the held-out rows, with no group on both sides."""
    if len(data) < _FEWEST_ROWS:
        raise ValueError(f"Too few rows: {_FEWEST_ROWS} are needed, and there are {len(data)}.")
    if train_size is None:
        train_size = min(_DEFAULT_SIZE, len(data) // 2)
    n = check_int("train_size", train_size, least=2 * FOLDS)
    if n > len(data) - 2:
        raise ValueError(f"train_size must leave some of the {len(data):,} rows for testing.")
    order = rng.permutation(len(data))
    groups = data.group_codes
    if groups is None:
        training = order[:n]
        held_out = order[n:]
    else:
        trains = _training_groups(int(groups.max()) + 1, n / len(data), rng)[groups[order]]
        training = order[trains][:n]
        held_out = order[~trains]

    def part(rows: Array) -> Part:
        """Take these rows, and number their groups anew."""
        own = np.arange(len(rows))
        if groups is not None:
            own = np.unique(groups[rows], return_inverse=True)[1]
        return Part(take(data.X, rows), y[rows], own, data.positions[rows], rows)

    parts = part(training), part(held_out[:most_held_out])
    if groups is not None and (fewest := min(each.n_groups for each in parts)) < FOLDS:
        raise ValueError(
            f"Too few groups: the training rows and the held-out rows need {FOLDS} each, and one "
            f"side has {fewest}."
        )
    return parts


def require_steady_errors(data: Data, held_out: Part, clean: Array, attacked: Array) -> None:
    """Stop if the held-out rows' mean losses, without or with the attack, rise along a date."""
    timeline = Timeline.of(data)[held_out.index]
    if data.is_regression:
        timeline = timeline.of_large_errors()
        wrong, unsafe = is_large_error(clean), is_large_error(attacked)
    else:
        wrong, unsafe = clean > 0.5, attacked > 0.5
    if violations := timeline.violations(data.y[held_out.index], wrong, unsafe):
        raise UnfitRowsError(f"The estimate would be too low for new rows. {violations[0]}")


def _training_groups(n_groups: int, share: float, rng: np.random.Generator) -> Array:
    """Mark the groups that the training rows come from: half, or this share if it is larger."""
    count = min(round(max(share, 0.5) * n_groups), n_groups - 1)
    if count < 1:
        raise ValueError(f"Too few groups: {2 * FOLDS} are needed, and all rows are in one.")
    return np.asarray(rng.permutation(n_groups) < count)
