"""Labelled rows in a random order, and the one way in which they are split: first, and rest."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.base import clone

from riskbound.certification.selection.wild_cells import TameRange
from riskbound.data import Data
from riskbound.data.times import Times
from riskbound.inputs import Array, Estimator, Rows, Trainable, as_given, take
from riskbound.models.base import start_from
from riskbound.resampling.lobag import LobagClassifier
from riskbound.solvers.libsvm import fit_interruptibly
from riskbound.wrappers import routing_by_name, unwrap, weight_parameter

_PILOT_SHARE = 0.1
_PILOT_LIMITS = 30, 2000


@dataclass(frozen=True, eq=False)
class Sample:
    """Labelled rows in the order in which they are split.

    `index` selects from `source`, so that taking part of a sample copies no rows.

    `units` numbers the independent draws in order: the groups, or else the rows themselves.
    The first `n_reserved` of them may never be counted.
    """

    source: Rows
    index: Array
    y: Array
    weights: Array | None
    units: Array
    n_reserved: int = 0

    @classmethod
    def shuffled(
        cls,
        X: Rows,
        y: Array,
        weights: Array | None,
        groups: Array | None,
        rng: np.random.Generator,
        times: Times | None = None,
    ) -> "Sample":
        """Put the draws in a random order, or with `times` in the order in which they began.

        The order depends on the seed alone, or on those times. It is not stratified.
        """
        units = np.arange(len(y)) if groups is None else groups
        units = np.unique(rng.permutation(units.max() + 1)[units], return_inverse=True)[1]
        if times is not None:
            units = np.argsort(np.argsort(_beginnings(times.ranks, units), kind="stable"))[units]
        return cls(X, np.arange(len(y)), y, weights, units)[np.argsort(units, kind="stable")]

    @classmethod
    def for_training(cls, data: Data, rng: np.random.Generator) -> "Sample":
        """Shuffle checked rows.

        A copy that was left out does not change the others' order.
        """
        draws = data.positions if data.groups is None else data.group_codes
        return cls.shuffled(data.X, data.y, data.weights, draws, rng, data.times)

    @property
    def X(self) -> Rows:
        """Take this sample's rows from the source."""
        return take(self.source, self.index)

    def detached(self) -> "Sample":
        """Copy the sample with a source of its own rows alone, for sending to workers."""
        return replace(self, source=self.X, index=np.arange(len(self)))

    @property
    def n_units(self) -> int:
        """Count the independent draws: the groups, or else the rows."""
        return len(self._draws)

    @cached_property
    def _draws(self) -> Array:
        """List the numbers of the draws, in order."""
        return np.flatnonzero(np.bincount(self.units))

    @property
    def is_weighted(self) -> Array:
        """Mark the rows that count for something in training."""
        return np.ones(len(self), dtype=bool) if self.weights is None else self.weights > 0

    def has_two_classes(self) -> bool:
        """Tell whether the rows that have weight hold at least two classes."""
        return len(np.unique(self.y[self.is_weighted])) > 1

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Array | slice) -> "Sample":
        weights = None if self.weights is None else self.weights[rows]
        return Sample(self.source, self.index[rows], self.y[rows], weights, self.units[rows])

    def __add__(self, other: "Sample") -> "Sample":
        weights = None if self.weights is None else np.r_[self.weights, other.weights]
        index = np.r_[self.index, other.index]
        units = np.r_[self.units, other.units]
        return Sample(self.source, index, np.concatenate([self.y, other.y]), weights, units)

    def split(self, n_units: int) -> tuple["Sample", "Sample"]:
        """Split the sample into its first `n_units` draws and the rest."""
        first = np.isin(self.units, self._draws[:n_units])
        return self[first], self[~first]

    def with_first(self, positions: Array) -> "Sample":
        """Reserve the pilot and, next in order, the draws with a row at these positions."""
        if not len(positions):
            return self
        draws = self._draws
        is_reserved = np.isin(draws, self.among(positions).units)
        is_reserved[: pilot_size(len(draws))] = True
        places = np.argsort(np.argsort(~is_reserved, kind="stable"))
        units = places[np.searchsorted(draws, self.units)]
        reordered = replace(self, units=units)[np.argsort(units, kind="stable")]
        return replace(reordered, n_reserved=int(is_reserved.sum()))

    def among(self, positions: Array) -> "Sample":
        """Keep the rows that stand at these positions of the source, in their order here."""
        return self[np.isin(self.index, positions)]

    def tamed(self, uncounted: "Sample") -> "Sample":
        """Drop the rows that are wild by the measure of `uncounted`, which this sample begins with.

        None is dropped if that would leave `uncounted` with fewer than two classes.
        """
        tame = TameRange.learn(uncounted.X)
        if not uncounted[~tame.is_wild(uncounted.X)].has_two_classes():
            return self
        return self[~tame.is_wild(self.X)]

    def units_until_two_classes(self) -> int:
        """Count the draws that it takes to see two classes twice each, reading no later draw."""
        seen: dict[object, int] = {}
        n_repeated = 0
        for row, label in enumerate(self.y):
            if self.weights is None or self.weights[row] > 0:
                seen[label] = seen.get(label, 0) + 1
                n_repeated += seen[label] == 2
            if n_repeated == 2:
                return self[: row + 1].n_units
        return self.n_units

    def fit(self, estimator: Trainable, start: Estimator | None = None) -> Trainable:
        """Fit a copy of `estimator` on these rows, helped along by a similar fitted `start`."""
        model: Trainable = clone(estimator)
        core = unwrap(model).core
        if start is not None:
            start_from(core, unwrap(start).core)
        weights = {} if self.weights is None else {weight_parameter(model): self.weights}
        with routing_by_name(weights):
            if isinstance(core, LobagClassifier):
                # Its members heed Ctrl-C one by one, so that none is started afterwards.
                model.fit(as_given(self.X), self.y, **weights)
            else:
                fit_interruptibly(model, as_given(self.X), self.y, **weights)
        return model


@dataclass(frozen=True, eq=False)
class Splits:
    """Every method counts the rows after some first ones, which is what `verify` checks."""

    sample: Sample
    needs_pilot: bool
    times: Times | None = None
    is_regression: bool = False

    def pilot(self) -> tuple[Sample, Sample]:
        """Split off the rows for whatever must be learnt first, from those left to count."""
        if not self.needs_pilot:
            return self.sample.split(0)
        return self.after(pilot_size(self.sample.n_units))

    def after(self, n_first: int) -> tuple[Sample, Sample]:
        """Split off at least `n_first` draws that a model can be trained on, from the rest."""
        n_to_learn = 2 if self.is_regression else self.sample.units_until_two_classes()
        fewest = max(n_to_learn, self.sample.n_reserved)
        first, rest = self.sample.split(self._between_times(max(n_first, fewest), fewest))
        if len(rest) == 0:
            raise ValueError(
                "Too few rows outside the largest class: training needs two rows each of two "
                "classes, and that leaves none to certify on. Add rows of the rarer classes."
            )
        return first, rest

    def _between_times(self, n_first: int, fewest: int) -> int:
        """Move a cut to the next place that parts no draws of one time, or else to the last."""
        if self.times is None:
            return n_first
        beginnings = _beginnings(self.times.ranks[self.sample.index], self.sample.units)
        cuts = 1 + np.flatnonzero(np.diff(beginnings))
        if not len(cuts := cuts[cuts >= fewest]):
            raise ValueError(
                f"By {self.times.name!r}, the rows cannot be split into earlier ones to learn "
                "from and later ones. Give finer times, or more of them."
            )
        return int(cuts[min(int(np.searchsorted(cuts, n_first)), len(cuts) - 1)])


def _beginnings(ranks: Array, units: Array) -> Array:
    """Find each draw's first time."""
    return np.asarray(pd.Series(ranks).groupby(units).min())


def pilot_size(n_units: int) -> int:
    """Choose the number of pilot draws: a tenth, from 30 to 2,000, but at most a quarter."""
    return min(int(np.clip(_PILOT_SHARE * n_units, *_PILOT_LIMITS)), n_units // 4)
