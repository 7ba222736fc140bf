"""The rows while they are being checked, and the three things that a check can do about them."""

from dataclasses import replace
from functools import cached_property
from typing import NoReturn, cast

import numpy as np
import pandas as pd

from riskbound.checks.bands import BAND_NAMES, bands_of
from riskbound.checks.columns import Column, columns_of
from riskbound.checks.use import FEATURE, Use
from riskbound.data import Data, Findings
from riskbound.data.source import is_among
from riskbound.inputs import Array
from riskbound.wrappers import MissingColumnError, unwrap

_ROWS_SAMPLED = 5000
_CELLS_SAMPLED = 2_000_000
_FEWEST_SAMPLED = 300


class UnfitRowsError(ValueError):
    """The rows show that a bound on them may be false, and that cannot be repaired."""


class Inspection:
    """Holds the data as the checks so far have left them. A check may `repair`, `note` or `stop`.

    Most checks look at the `sampled_rows` alone, so their time hardly grows with the data.
    """

    def __init__(self, data: Data, use: Use) -> None:
        self.data = data
        self.use = use

    @cached_property
    def sampled_rows(self) -> Array:
        """Draw some rows, in the data's order. They are enough to hold hundreds of any pairs."""
        n_rows = len(self.data)
        width = max(1, self.data.X.size // len(self.data))
        wanted = max(_ROWS_SAMPLED, 30 * int(np.sqrt(n_rows)))
        size = min(n_rows, wanted, max(_FEWEST_SAMPLED, _CELLS_SAMPLED // width))
        return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))

    @cached_property
    def labels(self) -> Array:
        """Number all rows from 0, so that those with equal labels have one number."""
        return np.asarray(pd.factorize(self.data.y)[0])

    @cached_property
    def strata(self) -> Array:
        """Number each row's class from 0 or, in a regression, the band of its target."""
        if self.data.is_regression:
            return np.asarray(pd.factorize(bands_of(self.data.y))[0])
        return self.labels

    def stratum_of(self, row: int) -> str:
        """Name a row's class or band, for the start of a sentence."""
        if self.data.is_regression:
            return f"The {BAND_NAMES[bands_of(self.data.y)[row]]} fifth of the targets"
        return f"Class {self.data.y[row]}"

    @property
    def was_oversampled(self) -> bool:
        """Tell whether the copies that were left out belonged mostly to some strata."""
        growth = np.bincount(self.strata, self.data.multiplicity) / np.bincount(self.strata)
        return bool(growth.max() > 1.2 * growth.min())

    @cached_property
    def columns(self) -> list[Column]:
        """Describe every column of the data, on the sampled rows."""
        return columns_of(self.data, self.sampled_rows, self._is_read())

    def _is_read(self) -> Array:
        """Mark the columns of X that the model is known to read."""
        X = self.data.X
        model = self.use.model
        width = X.shape[1] if X.ndim == 2 else X.size // X.shape[0]
        if model is None or X.ndim != 2:
            return np.full(width, self.use.trains_on_every_column)
        parts = unwrap(model)
        try:
            order = parts.order(X)
        except MissingColumnError:
            # A model may record columns that it never reads, and it has the last word on that.
            return np.isin(cast(pd.DataFrame, X).columns, parts.feature_names or ())
        read = [order[j] for j in parts.columns_read(len(order)) if j < len(order)]
        return np.isin(np.arange(width), read)

    def assumes(self, name: str) -> bool:
        """Tell whether the user has overruled the check of this name."""
        return name in self.use.assume

    def is_vouched_for(self, column: Column) -> bool:
        """Tell whether the user has called this column an ordinary feature."""
        named = [name.removeprefix(FEATURE) for name in self.use.assume if name.startswith(FEATURE)]
        return is_among(str(column.name), named)

    def looks_for(self, sign: str) -> None:
        """Record that the check for one of the `SIGNS` runs, so that the report may say so."""
        if sign not in self.data.looked_for:
            self.data = replace(self.data, looked_for=(*self.data.looked_for, sign))

    def repair(self, data: Data) -> None:
        """Go on with other rows or columns."""
        self.data = data
        for name in ("sampled_rows", "labels", "strata", "columns"):
            vars(self).pop(name, None)

    def note(self, findings: Findings) -> None:
        """Add to what every certificate will say."""
        self.data = replace(self.data, findings=self.data.findings + findings)

    def stop(self, cause: str, remedy: str, overruled_by: str) -> NoReturn:
        """Refuse the rows, with the cause, a remedy, and the assumption that overrules it."""
        raise UnfitRowsError(f"{cause} {remedy} {self.how_to_overrule(overruled_by)}")

    def how_to_overrule(self, assumption: str) -> str:
        """Write the sentence that tells the user how to assume something."""
        return f"If you know better, pass {self.data.option('assume', assumption)}."

    def how_to_drop(self, column: Column) -> str:
        """Write the sentence that tells the user how to do without a column."""
        if self.use.model is not None and not self.use.is_training:
            return "Train the model again without it."
        if self.data.is_from_file:
            return f"Leave it out with {self.data.option('drop', column.name)}."
        return "Take it out of X."
