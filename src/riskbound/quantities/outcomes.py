"""What became of each row, and the counts that every metric is a ratio of."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from riskbound.inputs import Array
from riskbound.quantities.prevalence import Prevalence
from riskbound.quantities.residuals import Residuals

_DECIMALS = 4


class Counts(NamedTuple):
    """A confusion matrix and further totals: numbers of rows, shares of them, or arrays of either.

    `cost` is in units of the dearest mistake. Where a model can abstain, a row may be neither
    `wrong` nor `right`. Under attack, `flagged` may be more than `tp` and `fp`. `misranked` is
    the share of pairs of a positive and another row whose scores are in the wrong order.
    """

    tp: Any
    fn: Any
    fp: Any
    tn: Any
    wrong: Any = 0
    right: Any = 0
    abstained: Any = 0
    answered: Any = 0
    cost: Any = 0
    flagged: Any = 0
    squared_error: Any = 0
    beyond_tolerance: Any = 0
    capped_error: Any = 0
    misranked: Any = 1.0

    @property
    def n(self) -> Any:
        """Count all rows, whether the model predicted or abstained."""
        return 1 * self.abstained + self.answered


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What a model made of each row, as arrays with an entry for each.

    Under attack, `wrong` and `confused` mark what may happen, and `right` and `answered` what must.

    Attributes
    ----------
    classes : the number of the row's true class.
    prices : the cost of a mistake on the row, in units of the dearest.
    confused : whether the row is on the wrong side of "positive or not".
    flagged : whether the row may get the positive class, if that does not follow from `confused`.
    may_abstain : whether the model may leave rows unanswered, and so picks those that count.
    scores : the lowest score of each positive row and the highest of each other, for the AUC.
    probabilities : the model's probability of the positive class, to four decimals.
    sizes : the half-width of each row's interval, or the number of classes in its set. The row is
        then `wrong` if that misses its true value.
    residuals : a regressor's predictions beside the true values.
    """

    classes: Array
    is_positive: Array
    prices: Array
    confused: Array
    wrong: Array
    right: Array
    answered: Array
    flagged: Array | None = None
    may_abstain: bool = False
    scores: Array | None = None
    probabilities: Array | None = None
    prevalence: Prevalence | None = None
    sizes: Array | None = None
    residuals: Residuals | None = None

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, rows: Array) -> "Outcomes":
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        selected: dict[str, Any] = {
            name: value[rows]
            for name, value in values.items()
            if isinstance(value, np.ndarray | Residuals)
        }
        return replace(self, **selected)

    def by_row(self) -> Counts:
        """Give what each row adds to each count, as arrays."""
        counts = Counts(
            tp=self.is_positive & ~self.confused,
            fn=self.is_positive & self.confused,
            fp=~self.is_positive & self.confused,
            tn=~self.is_positive & ~self.confused,
            wrong=self.wrong,
            right=self.right,
            abstained=~self.answered,
            answered=self.answered,
            cost=self.prices * self.wrong,
            flagged=self.is_positive ^ self.confused if self.flagged is None else self.flagged,
            squared_error=self._squared_errors(),
        )
        if self.residuals is None:
            return counts
        return counts._replace(
            beyond_tolerance=self.residuals.is_beyond_tolerance,
            capped_error=self.residuals.capped_errors,
        )

    def with_probabilities(self, probabilities: Array) -> "Outcomes":
        """Add probabilities, rounded so that a library and a stored model give the same ones."""
        return replace(self, probabilities=probabilities.astype(float).round(_DECIMALS))

    def _squared_errors(self) -> Array:
        """Bound the squared error of each probability, as it was before the rounding."""
        if self.probabilities is None:
            return np.zeros(len(self))
        errors = np.abs(self.probabilities - self.is_positive) + 10.0**-_DECIMALS / 2
        return np.asarray(np.minimum(errors, 1) ** 2)

    @cached_property
    def counts(self) -> Counts:
        """Add up the outcomes of all rows."""
        totals = Counts(*(np.sum(column).item() for column in self.by_row()))
        n_positive = totals.tp + totals.fn
        n_other = totals.fp + totals.tn
        if self.scores is None or not n_positive * n_other:
            return totals
        # A tie counts as half.
        ranks = rankdata(self.scores)[~self.is_positive].sum() - n_other * (n_other + 1) / 2
        return totals._replace(misranked=ranks / (n_positive * n_other))

    @property
    def weights(self) -> Array:
        """Give what each row counts for among new rows, which differs only under a prevalence."""
        if self.prevalence is None:
            return np.ones(len(self))
        return self.prevalence.weights(self.is_positive)

    @cached_property
    def weighted_counts(self) -> Counts:
        """Estimate the counts as they would be at the real share of positive rows."""
        if self.prevalence is None:
            return self.counts
        weights = self.weights
        *summed, _ = self.by_row()
        totals = Counts(*(float(np.sum(weights * column)) for column in summed))
        return totals._replace(misranked=self.counts.misranked)
