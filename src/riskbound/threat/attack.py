"""The attack as it was asked for, and how it comes to apply to given columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from riskbound.inputs import Array, Rows, as_pandas, column_names, numeric_columns
from riskbound.threat.ball import Ball, exponent
from riskbound.threat.model import ThreatModel
from riskbound.threat.radii import RelativeRadius


@dataclass(frozen=True, eq=False)
class Attack:
    """The arguments of that name, as the public functions take them. None is not yet decided."""

    eps: Any = None
    norm: Any = None
    feature_range: Any = None
    fixed: Any = None

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Attack":
        """The attack that `ThreatModel.to_dict` describes."""
        return cls(stored["eps"], stored["attack_norm"], stored["feature_range"])

    @cached_property
    def relative(self) -> RelativeRadius | None:
        return RelativeRadius.parse(self.eps)

    @property
    def is_active(self) -> bool:
        return bool(np.any(np.asarray(self.eps) != 0))

    @property
    def needs_rows(self) -> bool:
        """Whether the radii depend on data."""
        relative = self.relative
        return relative is not None and (relative.unit == "sd" or self.feature_range is None)

    def filled_from(self, other: "Attack") -> "Attack":
        """With the other's choice wherever this one has made none."""
        undecided = [name for name in ("eps", "norm", "feature_range") if vars(self)[name] is None]
        return replace(self, **{name: vars(other)[name] for name in undecided})

    def rearranged(self, names: list[Any] | None, order: Array, width: int) -> "Attack":
        """For rows of this width, in which the columns that it was made for stand at `order`."""

        def moved(values: Any) -> Any:
            if isinstance(values, Mapping | pd.Series) and names is not None:
                values = [values[name] for name in names]
            if np.ndim(values) == 0 or len(values) != len(order):
                return values
            ordered = np.zeros(width)
            ordered[order[order >= 0]] = np.asarray(values)[order >= 0]
            return ordered

        limits = None if self.feature_range is None else tuple(map(moved, self.feature_range))
        return replace(self, eps=moved(self.eps), feature_range=limits)

    def on(self, X: Rows, measured_on: Rows = None, categorical: Any = ()) -> ThreatModel:
        """What it allows on the columns of X. `categorical` lists positions of further text."""
        X, q = as_pandas(X), exponent(self.norm)
        if X.ndim != 2:
            if self.is_active:
                raise ValueError(
                    f"X has {X.ndim} dimension(s), but an attack needs rows by features. Reshape "
                    "your data, for instance with X.reshape(len(X), -1)."
                )
            return ThreatModel.none(q)
        low, high = _limits(X, self.feature_range)
        if self.relative is None:
            eps = self.eps
        elif not self.needs_rows:
            eps = self.relative.amount * (high - low)
        elif measured_on is not None:
            eps = self.relative.measure(measured_on)
        else:
            raise ValueError(
                f"eps={self.eps!r} would be measured on the very rows that are being judged. Give "
                "the radii as numbers, or use CertifiedClassifier, which measures them on other "
                "rows."
            )
        radii = _radii(X, eps)
        movable = radii * numeric_columns(X)
        movable[list(categorical)] = 0
        if radii.any() and not movable.any():
            raise ValueError(
                "eps would move nothing, as its columns hold text or categories. Make them numbers."
            )
        movable[_positions(X, self.fixed)] = 0
        return ThreatModel(movable, q, low, high, column_names(X), self.relative)


def ball_on(X: Rows, eps: Any, attack_norm: Any) -> Ball:
    """The ball that an estimator trains against."""
    return Attack(eps, attack_norm).on(X).enclosing_ball()


def _positions(X: Rows, fixed: Any) -> list[int]:
    names, found = column_names(X) or [], []
    for column in [] if fixed is None else [fixed] if np.ndim(fixed) == 0 else fixed:
        is_position = column in range(X.shape[1]) and not isinstance(column, bool | np.bool_)
        if column not in names and not is_position:
            raise ValueError(f"fixed names {column!r}, which is no name or position of a column.")
        found.append(names.index(column) if column in names else column)
    return found


def _per_feature(X: Rows, value: Any, name: str) -> Array:
    names = column_names(X)
    if names and isinstance(value, Mapping | pd.Series):
        by_name = dict(value)
        if odd := [key for key in [*by_name, *names] if key not in names or key not in by_name]:
            raise ValueError(f"{name} must name each column of X and no other; check {odd[0]!r}.")
        value = [by_name[column] for column in names]
    try:
        values = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a number, or one for each feature: {value!r}.") from None
    if values.shape not in ((), (X.shape[1],)):
        raise ValueError(
            f"{name} has shape {values.shape}, but X has {X.shape[1]} features. "
            "Give one number, or one for each feature."
        )
    return np.broadcast_to(values, X.shape[1]).copy()


def _radii(X: Rows, eps: Any) -> Array:
    radii = _per_feature(X, eps, "eps")
    if not np.isfinite(radii).all():
        raise ValueError("eps must be a finite radius, not NaN or infinite. Use 0 for no attack.")
    if radii.min() < 0:
        raise ValueError(
            f"eps is a radius and cannot be negative; got {radii.min():g}. Use 0 or more."
        )
    return radii


def _limits(X: Rows, feature_range: Any) -> tuple[Array, Array]:
    if feature_range is None:
        feature_range = -np.inf, np.inf
    try:
        lowest, highest = feature_range
    except (TypeError, ValueError):
        raise ValueError(f"feature_range must be (low, high); got {feature_range!r}.") from None
    low, high = (_per_feature(X, end, "feature_range") for end in (lowest, highest))
    if not (np.all(low <= high) and np.any(low < high)):
        raise ValueError(f"feature_range needs its low end below its high end: {feature_range!r}.")
    return low, high
