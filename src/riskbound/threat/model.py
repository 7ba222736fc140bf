"""The changes that an attacker may make to each row, their wording and their stored form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from riskbound.inputs import Array, Rows, to_float
from riskbound.threat.ball import Ball
from riskbound.threat.radii import RelativeRadius

_MOST_NAMED = 8


@dataclass(frozen=True, eq=False)
class ThreatModel:
    """Every change Δ with ‖Δ / radii‖_q ≤ 1 that keeps the row between `low` and `high`.

    A value outside them may move no further out. `names` and `relative` are for the wording.
    """

    radii: Array
    q: float
    low: Array
    high: Array
    names: Sequence[Any] | None = None
    relative: RelativeRadius | None = None

    @classmethod
    def none(cls, q: float = np.inf) -> "ThreatModel":
        return cls(np.zeros(1), q, np.full(1, -np.inf), np.full(1, np.inf))

    @property
    def is_active(self) -> bool:
        return bool(self.radii.any())

    @property
    def is_confined(self) -> bool:
        return bool(np.isfinite(self.low).any() or np.isfinite(self.high).any())

    @property
    def is_bounded(self) -> bool:
        """Whether every feature has both ends of its range."""
        return bool(np.isfinite(self.high - self.low).all())

    @property
    def fixed(self) -> tuple[Any, ...]:
        """The columns that an active attack cannot move, by name or else by position."""
        positions = np.flatnonzero(self.radii == 0).tolist() if self.is_active else []
        return tuple(j if self.names is None else self.names[j] for j in positions)

    def enclosing_ball(self) -> Ball:
        """The only way to a `Ball`. It holds every change that is allowed here."""
        return Ball(self.radii, self.q)

    def unconfined(self) -> "ThreatModel":
        return replace(
            self, low=np.full_like(self.low, -np.inf), high=np.full_like(self.high, np.inf)
        )

    def scaled(self, factor: float) -> "ThreatModel":
        relative = self.relative and replace(self.relative, amount=self.relative.amount * factor)
        return replace(self, radii=self.radii * factor, relative=relative)

    def with_indicators(self, kept: Array, n_indicators: int) -> "ThreatModel":
        """On these of its columns, followed by some that hold 0 or 1 and never move."""

        def moved(values: Array, rest: float) -> Array:
            return np.append(values[kept], np.full(n_indicators, rest))

        low, high = moved(self.low, 0), moved(self.high, 1)
        return replace(self, radii=moved(self.radii, 0), low=low, high=high, names=None)

    def n_outside(self, X: Rows) -> Array:
        """For each row, how many of its values lie outside the range."""
        if not self.is_confined:
            return np.zeros(X.shape[0], dtype=int)
        values = to_float(X)
        if not sparse.issparse(values):
            return np.asarray(((values < self.low) | (values > self.high)).sum(axis=1))
        cells, is_zero_outside = values.tocoo(), 1 * ((self.low > 0) | (self.high < 0))
        is_outside = (cells.data < self.low[cells.col]) | (cells.data > self.high[cells.col])
        stored = np.bincount(cells.row, is_outside - is_zero_outside[cells.col], X.shape[0])
        return np.asarray(stored + is_zero_outside.sum(), dtype=int)

    def doubts(self, X: Rows) -> tuple[str, ...]:
        """A range that the data contradict confines the attacker more than its author meant."""
        if not (count := self.n_outside(X).sum()):
            return ()
        return (
            f"{count:,} values lie outside the declared feature range, and the attacker may not "
            "move them further out. Check the range.",
        )

    def assumptions(self, X: Rows) -> tuple[str, ...]:
        """For a table with categories or gaps, that the attacker leaves them alone."""
        if self.is_active and not sparse.issparse(X) and np.isnan(to_float(X)).any():
            return ("The attacker cannot change a category, fill a gap or make one.",)
        return ()

    def to_dict(self) -> dict[str, Any]:
        """As the fields of a certificate. Numbers that are all equal stand once."""
        limits: tuple[Any, Any] | None = self.low.copy(), self.high.copy()
        if not self.is_confined:
            limits = None
        elif np.all(self.low == self.low[0]) and np.all(self.high == self.high[0]):
            limits = float(self.low[0]), float(self.high[0])
        return {
            "eps": float(self.radii[0]) if np.ptp(self.radii) == 0 else self.radii.copy(),
            "attack_norm": self.enclosing_ball().attack_norm,
            "feature_range": limits,
            "attack": str(self),
            "fixed": self.fixed,
        }

    def __str__(self) -> str:
        """As a clause."""
        if not self.is_active:
            return "nothing is changed"
        moving, fixed = self.radii[self.radii > 0], self.fixed
        if self.relative is not None:
            size = str(self.relative)
        elif np.ptp(moving) == 0:
            size = f"{moving[0]:.10g}"
        else:
            size = f"its own radius ({moving.min():.3g} to {moving.max():.3g})"
        if self.q == np.inf:
            words = f"every {'movable ' if fixed else ''}feature is moved by up to {size}"
        elif self.relative is None and np.ptp(moving) == 0:
            words = f"each row is moved by up to {size} in the L{self.q:g} norm"
        else:
            words = (
                f"each row is moved by up to one L{self.q:g} unit, a feature's unit being {size}"
            )
        notes = ["within the declared range"] if self.is_confined else []
        if fixed:
            named = ", ".join(map(str, fixed[:_MOST_NAMED]))
            if self.names is None:
                named = f"counting from 0, number {named}"
            if len(fixed) > _MOST_NAMED:
                named += f" and {len(fixed) - _MOST_NAMED:,} more"
            notes.append(
                f"{len(fixed):,} of the {len(self.radii):,} features cannot be moved: {named}"
            )
        return words + (f" ({'; '.join(notes)})" if notes else "")
