"""What became of each row, and the counts that every metric is a ratio of."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from riskbound.inputs import Array
from riskbound.quantities.prevalence import Prevalence


class Counts(NamedTuple):
    """Numbers of rows, shares of them, or arrays of either.

    `cost` is in units of the dearest mistake. Where a model can pass, a row may be neither `wrong`
    nor `right`. `misranked` is the share of pairs of a positive and another row in the wrong order.
    """

    tp: Any
    fn: Any
    fp: Any
    tn: Any
    wrong: Any = 0
    right: Any = 0
    passed: Any = 0
    answered: Any = 0
    cost: Any = 0
    misranked: Any = 1.0

    @property
    def n(self) -> Any:
        return self.passed + self.answered


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A row is `confused` if it is on the wrong side of "positive or not".

    Under attack, `wrong` and `confused` mark what may happen, and `right` and `answered` what must.
    `classes` numbers the true classes, and `prices` has the cost of a mistake on each row.
    Any `scores` are the lowest of each positive row, and the highest of each other.
    """

    classes: Array
    is_positive: Array
    prices: Array
    confused: Array
    wrong: Array
    right: Array
    answered: Array
    scores: Array | None = None
    prevalence: Prevalence | None = None

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, rows: Array) -> "Outcomes":
        columns = {each.name: getattr(self, each.name) for each in fields(self)}
        by_row: dict[str, Any] = {n: e for n, e in columns.items() if isinstance(e, np.ndarray)}
        return replace(self, **{name: each[rows] for name, each in by_row.items()})

    def by_row(self) -> list[Array]:
        """What each row adds to the fields of `Counts`."""
        positive, confused = self.is_positive, self.confused
        return [
            positive & ~confused,
            positive & confused,
            ~positive & confused,
            ~positive & ~confused,
            self.wrong,
            self.right,
            ~self.answered,
            self.answered,
            self.prices * self.wrong,
        ]

    @cached_property
    def counts(self) -> Counts:
        found = Counts(*(each.sum().item() for each in self.by_row()))
        n_positive, n_other = found.tp + found.fn, found.fp + found.tn
        if self.scores is None or not n_positive * n_other:
            return found
        # A tie counts as half.
        ranks = rankdata(self.scores)[~self.is_positive].sum() - n_other * (n_other + 1) / 2
        return found._replace(misranked=ranks / (n_positive * n_other))

    @property
    def weights(self) -> Array:
        """What each row counts for among new rows."""
        if self.prevalence is None:
            return np.ones(len(self))
        return self.prevalence.weights(self.is_positive)

    @cached_property
    def weighted_counts(self) -> Counts:
        """The counts as they would be at the real share of positives. They are for estimates."""
        if self.prevalence is None:
            return self.counts
        weights = self.weights
        found = Counts(*(float(weights @ each) for each in self.by_row()))
        return found._replace(misranked=self.counts.misranked)

    def by_group(self, groups: Array) -> Counts:
        return Counts(*(np.bincount(groups, each) for each in self.by_row()))
