"""Labelled rows with all that is known about them, whether they came from a file or a frame."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from riskbound.data.schema import Schema
from riskbound.data.source import folded, index_as_columns
from riskbound.data.times import Times
from riskbound.data.values import as_text
from riskbound.inputs import (
    Array,
    Rows,
    as_groups,
    as_labels,
    as_pandas,
    as_targets,
    as_weights,
    column_names,
    take,
)
from riskbound.options import option

# A longer list than this has values for the rows, and not the names of columns.
_MOST_NAMES = 9


@dataclass(frozen=True)
class Findings:
    """What the checks found. Each field joins the field of that name in every certificate."""

    provisos: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    violations: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def __add__(self, other: "Findings") -> "Findings":
        joined = {
            name: tuple(dict.fromkeys([*sentences, *vars(other)[name]]))
            for name, sentences in vars(self).items()
        }
        return Findings(**joined)


@dataclass(frozen=True, eq=False, kw_only=True)
class Data:
    """Rows and their labels. `y` is empty if labels were not asked for.

    Attributes
    ----------
    numbers : each row's number in its file, or its position in the caller's X.
    positions : each row's position before any check left rows out.
    multiplicity : how many of those rows each stands for: itself and its copies.
    notes : what the reader has to say about the file.
    other_columns : the source's columns that are neither features nor given a role.
    n_unlabelled, n_other_classes : the rows of the file that the reader left out.
    is_by_position : whether a model's columns could be matched by position only.
    is_from_file : whether the rows were read from a table, whose columns options can name.
    is_checked : whether the rows have passed the checks, without which no δ is spent on them.
    dates : the times that were given, and any columns that the checks took for dates.
    has_designed_classes : whether the classes' counts look fixed by whoever drew the rows.
    may_start_with_training : whether the first rows could be those that trained a fitted model.
    looked_for : the signs that the checks have searched these rows for.
    assume : the checks that the user has overruled.
    ignored_in_copies : the columns of X in which a copy that was left out may differ from its row.
    """

    X: Rows
    y: Array
    schema: Schema
    numbers: Array
    positions: Array
    multiplicity: Array
    notes: list[str] = field(default_factory=list)
    other_columns: pd.DataFrame | None = None
    groups: Array | None = None
    slices: pd.DataFrame | None = None
    times: Times | None = None
    weights: Array | None = None
    predictions: Array | None = None
    proven: Array | None = None
    image_shape: tuple[int, ...] | None = None
    n_unlabelled: int = 0
    n_other_classes: int = 0
    kept_classes: list[str | int] | None = None
    is_by_position: bool = False
    is_from_file: bool = False
    is_checked: bool = False
    dates: Sequence[Times] = ()
    has_designed_classes: bool = False
    may_start_with_training: bool = False
    looked_for: Sequence[str] = ()
    assume: Sequence[str] = ()
    ignored_in_copies: Sequence[str] = ()
    findings: Findings = field(default_factory=Findings)

    @classmethod
    def of(
        cls,
        X: Rows | None,
        y: Any,
        *,
        groups: Any = None,
        by: Any = None,
        time: Any = None,
        weights: Any = None,
        predictions: Array | None = None,
        is_regression: bool = False,
    ) -> "Data":
        """Gather and validate a public function's arguments. X is None where there is no model.

        `groups` marks rows that depend on each other, and `by` the slices to report on.
        """
        for name, column in {
            "y": y,
            "groups": groups,
            "by": by,
            "time": time,
            "sample_weight": weights,
        }.items():
            _require_same_order(X, column, name)
        indexed = X if isinstance(X, pd.DataFrame) else y
        X = pd.DataFrame(index=range(len(y))) if X is None else X
        n_rows = X.shape[0]
        if as_groups(groups, n_rows) is not None:
            groups = np.asarray(groups, dtype=object).ravel()
        width = X.shape[1] if X.ndim > 1 else 1
        return cls(
            X=X,
            y=as_targets(y, n_rows) if is_regression else as_labels(y, n_rows),
            schema=Schema(
                "y", column_names(X), [], width, first_index=0, is_regression=is_regression
            ),
            numbers=np.arange(n_rows),
            positions=np.arange(n_rows),
            multiplicity=np.ones(n_rows, dtype=int),
            other_columns=index_as_columns(indexed),
            groups=groups,
            slices=None if by is None else _slicing_columns(by, X),
            times=None if time is None else Times.of_rows(time, n_rows),
            weights=None if weights is None else as_weights(weights, n_rows),
            predictions=predictions,
        )

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Array) -> "Data":
        """Select the rows at these positions."""
        by_row = (
            "X", "y", "numbers", "positions", "multiplicity", "other_columns", "groups", "times",
            "weights", "predictions", "proven", "slices",
        )  # fmt: skip
        present = [name for name in by_row if getattr(self, name) is not None]
        selected: dict[str, Any] = {name: take(getattr(self, name), rows) for name in present}
        return replace(
            self,
            **selected,
            dates=[each[rows] for each in self.dates],
        )

    @property
    def is_regression(self) -> bool:
        """Tell whether `y` holds numbers to predict, as floats, and not classes."""
        return self.schema.is_regression

    @property
    def group_codes(self) -> Array | None:
        """Number each row's group from 0."""
        return as_groups(self.groups, len(self))

    @property
    def group_fingerprints(self) -> Array:
        """Hash each group's name, so that a later file's groups can be recognised."""
        if self.groups is None:
            return np.zeros(0, "<u8")
        names = np.unique(as_text(pd.Series(pd.unique(self.groups)), ()).map(folded))
        digests = (hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names)
        return np.frombuffer(b"".join(digests), dtype="<u8")

    @property
    def copies(self) -> Array:
        """List the positions of the rows that were left out as copies of others."""
        return np.flatnonzero(np.bincount(self.positions, minlength=self.multiplicity.sum()) == 0)

    def option(self, name: str, value: Any) -> str:
        """Write an option as this user would give it: beside X and y, a column goes by value."""
        if name in ("groups", "time") and not self.is_from_file:
            return f"that column as {option(name)}"
        return option(name, value)

    def without_features(self, names: Collection[Any]) -> "Data":
        """Move these columns of a frame from the features to the other columns."""
        assert isinstance(self.X, pd.DataFrame)
        X = self.X.drop(columns=names)
        categorical = [name for name in self.schema.categorical if name not in names]
        schema = replace(
            self.schema, names=list(X.columns), categorical=categorical, n_features=X.shape[1]
        )
        return replace(self.with_other_columns(self.X[list(names)]), X=X, schema=schema)

    def with_other_columns(self, table: pd.DataFrame) -> "Data":
        """Add columns that are no features, and may yet show what the rows are."""
        parts = [table] if self.other_columns is None else [table, self.other_columns]
        joined = pd.concat([part.reset_index(drop=True) for part in parts], axis="columns")
        return replace(self, other_columns=joined)


def _require_same_order(X: Rows | None, column: Any, name: str) -> None:
    """Refuse pandas objects that hold the same rows in different orders, by their indexes."""
    if not (isinstance(X, pd.DataFrame) and isinstance(column, pd.Series | pd.DataFrame)):
        return
    own = X.index
    other = column.index
    if len(own) != len(other) or own.nlevels != other.nlevels or own.equals(other):
        return
    if own.isin(other).all() and other.isin(own).all():
        raise ValueError(
            f"X and {name} have the same index in different orders, and rows are paired by "
            f"position. Pass {name}.loc[X.index] to pair them by the index, or {name}.to_numpy() "
            "if the positions are right."
        )


def _slicing_columns(by: Any, X: Rows) -> pd.DataFrame:
    """Take the argument `by` as a table: it has columns of X by name, or values for each row."""
    by = as_pandas(by)
    if isinstance(by, pd.DataFrame):
        columns = [column for _, column in by.items()]
    else:
        are_names = isinstance(by, list | tuple) and 0 < len(by) <= _MOST_NAMES < X.shape[0]
        columns = list(by) if are_names and isinstance(X, pd.DataFrame) else [by]
    return pd.concat([_slicing_column(column, X) for column in columns], axis="columns")


def _slicing_column(by: Any, X: Rows) -> pd.Series:
    """Take a column's name, or a value for each row, as a column that is named by text."""
    if np.isscalar(by):
        if not (isinstance(X, pd.DataFrame) and (column_names(X) or []).count(by) == 1):
            raise ValueError(f"by={by!r} names no one column of X. Or pass a value for each row.")
        by = X[by]
    cells = np.asarray(as_pandas(by), dtype=object)
    if cells.shape not in ((X.shape[0],), (X.shape[0], 1)):
        raise ValueError(f"X has {X.shape[0]} rows but by has shape {cells.shape}.")
    name = getattr(by, "name", None)
    return pd.Series(cells.ravel(), dtype=object, name="slice" if name in (None, "") else str(name))
