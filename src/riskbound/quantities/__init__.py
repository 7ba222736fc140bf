"""What a certificate bounds: a metric, over a population of rows, attacked or not."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import product
from typing import Any

import numpy as np

from riskbound.inputs import Array
from riskbound.quantities.error import ERROR
from riskbound.quantities.metric import Metric

METRICS = [
    ERROR,
]


class Population(Enum):
    """The prefix of a quantity's name, what is drawn independently, and the rows in words."""

    ROWS = "", "row", "new rows{}"
    CLASS = "class_", "row", "new rows{}"
    GROUPS = (
        "group_",
        "group",
        "the rows{} of a new group (on average, all groups weighted equally)",
    )
    BALANCED = "balanced_", "row", "new rows{} (if both classes are equally common)"

    def __init__(self, prefix: str, unit: str, wording: str) -> None:
        self.prefix, self.unit, self.wording = prefix, unit, wording


@dataclass(frozen=True)
class Quantity:
    """`label` is the class, if the population is one. Certificates are matched by this key."""

    metric: Metric
    population: Population
    attacked: bool
    label: Any = None

    @classmethod
    def named(cls, name: str, label: Any = None) -> "Quantity":
        every = (cls(*each, label) for each in product(METRICS, Population, (False, True)))
        return {each.name: each for each in every}[name]

    @property
    def name(self) -> str:
        """The public string, such as "class_robust_error"."""
        return f"{self.population.prefix}{'robust_' if self.attacked else ''}{self.metric.name}"

    def rows(self, y: Array) -> Array:
        """A mask of the rows that count."""
        return np.ones(len(y), dtype=bool) if self.label is None else np.asarray(y == self.label)

    def values(self, wrong: Array, unsafe: Array) -> Array:
        """Each row's value at its worst."""
        return self.metric.values(unsafe if self.attacked else wrong)

    def words(self, bound: float, kept_classes: Sequence[Any] | None, labelled_only: bool) -> str:
        """Such as "is wrong on at most 7.3% of new rows"."""
        kept = kept_classes if self.label is None else (self.label,)
        scope = " that have a label" if labelled_only else ""
        if kept is not None:
            *others, last = map(str, kept)
            scope = f" of class {', '.join(others)}{' or ' if others else ''}{last}{scope}"
        limit = (
            f"at {'most' if self.metric.side == 'upper' else 'least'} {self.metric.rounded(bound)}"
        )
        return self.metric.wording.format(limit=limit, rows=self.population.wording.format(scope))
