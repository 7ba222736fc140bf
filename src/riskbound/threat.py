"""The attacker: how far each feature may move, in which norm, and within what range."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from riskbound.inputs import (
    Array,
    Matrix,
    Rows,
    as_pandas,
    column_names,
    dense,
    numbers,
    numeric_columns,
)

Norm: TypeAlias = Literal[1, 2, "inf"]

_RELATIVE = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(sd|%)\s*", re.IGNORECASE)


def exponent(norm: Any, name: str = "attack_norm") -> float:
    """1, 2 or infinity, from a norm as users write it."""
    if isinstance(norm, str | Real) and norm in (1, 2, np.inf, "1", "2", "inf"):
        return float(norm)
    raise ValueError(f'{name} must be 1, 2 or "inf"; got {norm!r}.')


def dual(p: float) -> float:
    """The exponent of the dual norm."""
    return {1.0: np.inf, 2.0: 2.0, np.inf: 1.0}[p]


def norm(vectors: Array, p: float) -> Any:
    """The p-norm along the last axis."""
    if p == np.inf:
        return np.abs(vectors).max(axis=-1, initial=0.0)
    return np.linalg.norm(vectors, ord=p, axis=-1)


@dataclass(frozen=True, eq=False)
class Attack:
    """Every change Δ with ‖Δ / radii‖_q ≤ 1 that keeps the row between `low` and `high`."""

    radii: Array
    q: float
    limits: tuple[Array, Array] | None = None
    names: Sequence[Any] | None = None

    @classmethod
    def of(cls, X: Rows, eps: Any, attack_norm: Any, feature_range: Any = None) -> "Attack":
        """The attack that these arguments describe, on the columns of `X`."""
        X = as_pandas(X)
        if X.ndim != 2:
            if np.any(np.asarray(eps) != 0):
                raise ValueError(
                    f"X has {X.ndim} dimension(s), but an attack needs rows by features. Reshape "
                    "your data, for instance with X.reshape(len(X), -1)."
                )
            return cls(np.zeros(1), exponent(attack_norm))
        low, high = _limits(X, feature_range)
        if (relative := RelativeRadius.parse(eps)) is None:
            radii = _radii(X, eps)
        elif relative.needs_rows(feature_range):
            raise ValueError(
                f"eps={eps!r} would be measured on the very rows that are being judged. Give the "
                "radii as numbers, or use CertifiedClassifier, which measures them on other rows."
            )
        else:
            radii = _radii(X, relative.amount * (high - low))
        movable = radii * numeric_columns(X)
        if radii.any() and not movable.any():
            raise ValueError("eps would move nothing, as its columns hold text. Make them numbers.")
        return cls(movable, exponent(attack_norm), (low, high), column_names(X))

    @property
    def is_active(self) -> bool:
        return bool(self.radii.any())

    @property
    def low(self) -> Array:
        return np.full(len(self.radii), -np.inf) if self.limits is None else self.limits[0]

    @property
    def high(self) -> Array:
        return np.full(len(self.radii), np.inf) if self.limits is None else self.limits[1]

    @property
    def is_confined(self) -> bool:
        return bool(np.isfinite(self.low).any() or np.isfinite(self.high).any())

    @property
    def is_bounded(self) -> bool:
        """Whether every feature has both ends of its range."""
        return bool(np.isfinite(self.high - self.low).all())

    @property
    def eps(self) -> float | Array:
        """The radii as users give them: one number if they are all equal."""
        return float(self.radii[0]) if np.ptp(self.radii) == 0 else self.radii.copy()

    @property
    def attack_norm(self) -> Norm:
        return "inf" if self.q == np.inf else 1 if self.q == 1 else 2

    @property
    def feature_range(self) -> tuple[Any, Any] | None:
        if not self.is_confined:
            return None
        if np.all(self.low == self.low[0]) and np.all(self.high == self.high[0]):
            return float(self.low[0]), float(self.high[0])
        return self.low.copy(), self.high.copy()

    @property
    def fixed(self) -> tuple[Any, ...]:
        """The columns that an active attack cannot move, by name or else by position."""
        positions = np.flatnonzero(self.radii == 0).tolist() if self.is_active else []
        return tuple(j if self.names is None else self.names[j] for j in positions)

    def scaled(self, factor: float) -> "Attack":
        return replace(self, radii=self.radii * factor)

    def reach(self, weights: Array) -> Any:
        """How far the attack can lower `weights · x` where no range confines it."""
        return norm(self.radii * weights, dual(self.q))


@dataclass(frozen=True)
class RelativeRadius:
    """A radius such as "0.1sd" or "5%": a multiple of each feature's own spread."""

    amount: float
    unit: Literal["sd", "range"]

    @classmethod
    def parse(cls, eps: Any) -> "RelativeRadius | None":
        """The radius that a string names; None for anything that is not a string."""
        if not isinstance(eps, str):
            return None
        match = _RELATIVE.fullmatch(eps)
        if match is None:
            raise ValueError(
                f"Cannot read eps {eps!r}. Give a number in the data's units (0.05), a share of "
                "each feature's range (5%), or standard deviations (0.1sd)."
            )
        amount = float(match[1])
        if amount < 0:
            raise ValueError(f"eps is a radius and cannot be negative; got {eps}. Use 0 or more.")
        return cls(amount / 100, "range") if match[2] == "%" else cls(amount, "sd")

    def needs_rows(self, feature_range: Any) -> bool:
        """Whether the radii depend on data."""
        return self.unit == "sd" or feature_range is None

    def measure(self, X: Rows) -> Array:
        """The radii in the units of `X`."""
        spread = standard_deviations if self.unit == "sd" else ranges
        return self.amount * spread(numbers(X))

    def __str__(self) -> str:
        if self.unit == "range":
            return f"{100 * self.amount:g}% of its range"
        return f"{self.amount:g} standard deviation{'' if self.amount == 1 else 's'}"


def movable_columns(X: Rows, fixed: Any) -> Array:
    """A mask that is false for the columns in `fixed`, given by name or by position."""
    names, movable = column_names(X) or [], np.ones(X.shape[1] if X.ndim == 2 else 1, dtype=bool)
    for column in [] if fixed is None else [fixed] if np.ndim(fixed) == 0 else fixed:
        is_position = column in range(len(movable)) and not isinstance(column, bool | np.bool_)
        if column not in names and not is_position:
            raise ValueError(f"fixed names {column!r}, which is no name or position of a column.")
        movable[names.index(column) if column in names else column] = False
    return movable


def values_outside(X: Rows, feature_range: Any) -> tuple[str, ...]:
    """A range that the data contradict confines the attacker more than its author meant."""
    if feature_range is None or X.ndim != 2:
        return ()
    (low, high), values = _limits(X, feature_range), numbers(X)
    if sparse.issparse(values):
        is_zero_outside = (low > 0) | (high < 0)
        stored = np.bincount(values.indices, minlength=len(low))
        n_outside = int((values.shape[0] - stored)[is_zero_outside].sum())
        values, low, high = values.data, low[values.indices], high[values.indices]
    else:
        n_outside = 0
    n_outside += np.count_nonzero((values < low) | (values > high))
    warning = (
        f"{n_outside:,} values lie outside the declared feature range, and the attacker may not "
        "move them further out. Check the range."
    )
    return (warning,) if n_outside else ()


def ranges(X: Matrix) -> Array:
    """Each column's largest value less its smallest, gaps ignored."""
    if sparse.issparse(X):
        spread = dense(X.nanmax(axis=0)).ravel() - dense(X.nanmin(axis=0)).ravel()
    else:
        spread = np.fmax.reduce(X, axis=0) - np.fmin.reduce(X, axis=0)
    return np.asarray(np.nan_to_num(spread))


def standard_deviations(X: Matrix) -> Array:
    """Each column's standard deviation, gaps ignored; exactly 0 for a constant column."""
    if sparse.issparse(X):
        variances = mean_variance_axis(X, axis=0)[1]
    else:
        variances = pd.DataFrame(X, copy=False).var(ddof=0).to_numpy()
    return np.where(ranges(X) > 0, np.sqrt(variances), 0.0)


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
