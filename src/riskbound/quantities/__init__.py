"""What a certificate bounds: a metric, over a population of rows, attacked or not."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import product
from typing import Any

import numpy as np

from riskbound.inputs import Array
from riskbound.quantities.metric import Metric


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
    def named(cls, name: str, metric: Metric, label: Any = None) -> "Quantity":
        every = (cls(metric, *each, label) for each in product(Population, (False, True)))
        return {each.name: each for each in every}[name]

    @property
    def name(self) -> str:
        """The public string, such as "class_robust_error"."""
        return f"{self.population.prefix}{'robust_' if self.attacked else ''}{self.metric.name}"

    def rows(self, y: Array) -> Array:
        """A mask of the rows that count."""
        return np.ones(len(y), dtype=bool) if self.label is None else np.asarray(y == self.label)

    def values(self, wrong: Array, unsafe: Array) -> Array:
        """The rows that count as errors, given those that are wrong and those that may be."""
        return unsafe if self.attacked else wrong

    def rows_in_words(self, kept_classes: Sequence[Any] | None, conditions: Sequence[str]) -> str:
        """Such as "new rows of class 5 or 6 that have a label"."""
        kept = kept_classes if self.label is None else (self.label,)
        scope = f" {' and '.join(conditions)}" if conditions else ""
        if kept is not None:
            *others, last = map(str, kept)
            scope = f" of class {', '.join(others)}{' or ' if others else ''}{last}{scope}"
        return self.population.wording.format(scope)
