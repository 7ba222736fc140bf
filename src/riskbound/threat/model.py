"""The changes that an attacker may make to each row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.inputs import Array, Rows, blocks, class_index, dense, take, to_float
from riskbound.options import option
from riskbound.threat.ball import Ball, Norm
from riskbound.threat.domain import ColumnDomain, whole_steps
from riskbound.threat.move import Limit, Move, joined
from riskbound.threat.radii import RelativeRadius
from riskbound.threat.wording import clause

# Of the steps between large floats, a move must span so many that one more hardly matters.
_LEAST_STEPS = 1e3
_ROWS_FOR_SIZES = 200
_CELLS_EXAMINED = 20_000_000


@dataclass(frozen=True, eq=False)
class ThreatModel:
    """Every change Δ with ‖Δ / radii‖_q ≤ 1 that keeps the row between `low` and `high`.

    A value outside them may move no further out. `moves`, by position, can shorten a radius on one
    side, and add changes of categories and blanks, which cost nothing of the norm's budget.
    `domains`, by position, keep a column to whole numbers, or within limits of its own.
    Only rows of the true `classes` attack. `names` and `relative` are for the wording.
    """

    radii: Array
    q: float
    low: Array
    high: Array
    names: Sequence[Any] | None = None
    relative: RelativeRadius | None = None
    moves: Mapping[int, Move] | None = None
    classes: tuple[Any, ...] | None = None
    # A warning for each column that was named and still cannot change.
    unmoved: tuple[str, ...] = ()
    domains: Mapping[int, ColumnDomain] = field(default_factory=dict)
    # The multiple of their usual work that verifiers may spend on a row. It changes no allowed set.
    effort: int = 1

    @classmethod
    def none(cls, q: float = np.inf) -> "ThreatModel":
        """Make the threat model in which nothing changes, for rows of any width."""
        return cls(np.zeros(1), q, np.full(1, -np.inf), np.full(1, np.inf))

    @property
    def is_active(self) -> bool:
        """Tell whether the attacker can change anything."""
        return bool(self.radii.any() or self.discrete)

    @cached_property
    def discrete(self) -> dict[int, Move]:
        """Give, by position, the moves that change a category or leave a cell blank."""
        return {j: move for j, move in (self.moves or {}).items() if move.is_discrete}

    @cached_property
    def shares(self) -> Array:
        """Give the share of its radius that each column may fall and, in a second row, rise."""
        shares = np.ones((2, len(self.radii)))
        for j, move in (self.moves or {}).items():
            if move.radius:
                shares[:, j] = move.down.size / move.radius, move.up.size / move.radius
        return shares

    @property
    def is_symmetric(self) -> bool:
        """Tell whether every number may fall as far as it may rise."""
        return self.moves is None or bool(np.all(self.shares == 1))

    @property
    def movable(self) -> Array:
        """Mark the columns that the attacker can change."""
        return (self.radii > 0) | np.isin(np.arange(len(self.radii)), list(self.discrete))

    @cached_property
    def is_whole(self) -> Array:
        """Mark the columns that can be moved to whole numbers only."""
        whole = [j for j, domain in self.domains.items() if domain.is_whole]
        return np.isin(np.arange(len(self.radii)), whole)

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """Give each column's lowest and highest value, by both the range and its own limits."""
        low = self.low.copy()
        high = self.high.copy()
        for j, domain in self.domains.items():
            low[j] = max(low[j], domain.low)
            high[j] = min(high[j], domain.high)
        return low, high

    @property
    def has_range(self) -> bool:
        """Tell whether a feature range was declared."""
        return bool(np.isfinite(self.low).any() or np.isfinite(self.high).any())

    @property
    def has_limits(self) -> bool:
        """Tell whether any column has limits of its own."""
        return any(domain.has_limits for domain in self.domains.values())

    @property
    def is_confined(self) -> bool:
        """Tell whether a range, limits or whole numbers can stop a move short of its radius."""
        return self.has_range or bool(self.domains)

    @property
    def is_bounded(self) -> bool:
        """Tell whether every feature has both ends of its range."""
        return bool(np.isfinite(self.high - self.low).all())

    @property
    def fixed(self) -> tuple[Any, ...]:
        """List the columns that an active attack cannot move, by name or else by position."""
        positions = np.flatnonzero(~self.movable).tolist() if self.is_active else []
        return tuple(map(self.name, positions))

    def name(self, position: int) -> Any:
        """Give a column's name or, if the columns have none, its position."""
        return position if self.names is None else self.names[position]

    def attacks(self, y: Array) -> Array:
        """Mark the rows that attack, given their true classes."""
        if self.classes is None:
            return np.ones(len(y), dtype=bool)
        return class_index(np.array(self.classes, dtype=object), y) >= 0

    def require_classes(self, *labels: Array) -> None:
        """Refuse an attacker's class that is none of these labels, since no row would attack."""
        if self.classes is None:
            return
        known = pd.unique(np.concatenate([np.asarray(each, dtype=object) for each in labels]))
        if (is_odd := class_index(known, np.array(self.classes, dtype=object)) < 0).any():
            raise ValueError(
                f"The attacker's class {self.classes[is_odd.argmax()]!r} is not among the classes, "
                f"{sorted(known.tolist(), key=str)[:10]}."
            )

    def require_read_as_categories(self, positions: Any) -> None:
        """Refuse a change of category outside the `positions` that a model reads as categories."""
        for j, move in self.discrete.items():
            if move.changes_category and j not in positions:
                raise ValueError(
                    f"The attack changes the category of column {self.name(j)!r}, but the model "
                    "does not read it as categories. Give it a radius, or a range as a tuple "
                    "such as (0, 20); or make the column categorical."
                )

    def for_codes(self, classes: Array) -> "ThreatModel":
        """Rename the attacker's classes by their positions in `classes`."""
        if self.classes is None:
            return self
        return replace(self, classes=tuple(np.flatnonzero(self.attacks(classes)).tolist()))

    def only(self, position: int) -> "ThreatModel":
        """Keep the attack on one column, and fix all others."""
        radii = self.radii * (np.arange(len(self.radii)) == position)
        return replace(self, radii=radii, moves=self.moves and {position: self.moves[position]})

    def for_every_class(self) -> "ThreatModel":
        """Let the rows of all classes attack."""
        return replace(self, classes=None)

    def enclosing_ball(self) -> Ball:
        """Make the symmetric ball that holds every allowed change. Nothing else makes a `Ball`."""
        if self.discrete:
            raise ValueError(
                f"No ball encloses a change of category or a blank, as of column "
                f"{self.name(min(self.discrete))!r}."
            )
        return Ball(self.radii, self.q)

    def weakened_to_ball(self) -> "ThreatModel":
        """Keep only the radii, both ways and for all rows. That drops moves: never certify it."""
        return replace(self, moves=None, classes=None, domains={})

    def unconfined(self) -> "ThreatModel":
        """Take away the declared range, the limits and the whole numbers."""
        no_end = np.full_like(self.high, np.inf)
        return replace(self, low=-no_end, high=no_end, domains={})

    def for_training(self) -> "ThreatModel":
        """Express the domains as radii and a range, which training understands. Never certify it.

        Under L∞ a whole-numbered column keeps its whole steps. Under L1 and L2 its radius is also
        its unit, so it is kept unless no step fits.
        """
        if not self.domains:
            return self

        def shortened(size: Any) -> Any:
            steps = whole_steps(size)
            return steps if self.q == np.inf else size * (steps > 0)

        def in_steps(move: Move) -> Move:
            down, up = (Limit(float(shortened(side.size))) for side in (move.down, move.up))
            return replace(move, down=down, up=up)

        radii = np.where(self.is_whole, shortened(self.radii), self.radii)
        moves = self.moves and {
            j: in_steps(move) if self.is_whole[j] else move for j, move in self.moves.items()
        }
        low, high = self.ends
        return replace(self, radii=radii, low=low, high=high, moves=moves, domains={})

    def scaled(self, factor: float) -> "ThreatModel":
        """Multiply the size of each numeric move."""
        relative = self.relative and self.relative.scaled(factor)
        moves = self.moves and {j: move.scaled(factor) for j, move in self.moves.items()}
        return replace(self, radii=self.radii * factor, relative=relative, moves=moves)

    def with_indicators(self, kept: Array, n_indicators: int) -> "ThreatModel":
        """Keep the radii and range of the `kept` columns, and append fixed columns of 0 or 1."""

        def moved(values: Array, rest: float) -> Array:
            return np.append(values[kept], np.full(n_indicators, rest))

        return ThreatModel(moved(self.radii, 0), self.q, moved(self.low, 0), moved(self.high, 1))

    def n_outside(self, X: Rows) -> Array:
        """Count, for each row, the values that lie outside the declared range or their limits."""
        if not (self.has_range or self.has_limits):
            return np.zeros(X.shape[0], dtype=int)
        low, high = self.ends
        values = to_float(X)
        if not sparse.issparse(values):
            return np.asarray(((values < low) | (values > high)).sum(axis=1))
        cells = values.tocoo()
        is_zero_outside = 1 * ((low > 0) | (high < 0))
        is_outside = (cells.data < low[cells.col]) | (cells.data > high[cells.col])
        stored = np.bincount(cells.row, is_outside - is_zero_outside[cells.col], X.shape[0])
        return np.asarray(stored + is_zero_outside.sum(), dtype=int)

    def _fractions(self, X: Rows) -> str:
        """Say which whole-numbered column that can move has fractions in X. Empty if none has."""
        whole = np.flatnonzero(self.is_whole & (self.radii > 0))
        if not len(whole):
            return ""
        values = to_float(X)[:, whole]
        counts = np.zeros(len(whole), dtype=int)
        for block in blocks(X.shape[0], len(whole)):
            counts += (dense(values[block]) % 1 > 0).sum(axis=0)
        if not counts.any():
            return ""
        return (
            f"Column {self.name(int(whole[counts.argmax()]))!r} is declared whole-numbered, but "
            f"{counts.max():,} of its {X.shape[0]:,} values are not."
        )

    def require_whole_numbers(self, X: Rows) -> None:
        """Refuse a fraction in a whole-numbered column: an attacker could then write one too."""
        if fractions := self._fractions(X):
            raise ValueError(f"{fractions} Correct them, or leave it out of {option('whole')}.")

    def require_fitting_range(self, X: Rows) -> None:
        """Refuse values that the attack does not suit.

        Those are fractions among whole numbers, values that mostly miss their ends, as pixels miss
        0 to 1, and values so large that a move is lost in their rounding.
        """
        self._require_moves_above_rounding(X)
        if not (self.is_confined and self.radii.any()):
            return
        self.require_whole_numbers(X)
        low, high = self.ends
        values = to_float(X)
        n_rows = max(1, _CELLS_EXAMINED // X.shape[1])
        values = dense(values[:: 1 + X.shape[0] // n_rows])
        shares = ((values < low) | (values > high)).mean(axis=0) * (self.radii > 0)
        if shares.max() > 0.5:
            raise ValueError(
                f"In column {self.name(int(shares.argmax()))!r}, {shares.max():.0%} of the values "
                f"lie outside the declared {self._ends_in_words}, where the attacker could move "
                "them one way only. Give the range that the features really have."
            )

    def _require_moves_above_rounding(self, X: Rows) -> None:
        """Refuse a small radius on whole numbers that floats hold only roughly."""
        if not self.radii.any():
            return
        n_rows = max(1, min(_ROWS_FOR_SIZES, _CELLS_EXAMINED // X.shape[1]))
        sample = dense(to_float(take(X, slice(None, None, 1 + X.shape[0] // n_rows))))
        # The usual size, since one wild cell changes little.
        sizes = np.median(np.abs(np.nan_to_num(sample)), axis=0)
        steps = np.spacing(sizes)
        is_lost = (sizes >= 2**53) & (self.radii > 0) & (self.radii < _LEAST_STEPS * steps)
        for j in np.flatnonzero(is_lost).tolist():
            raise ValueError(
                f"Column {self.name(j)!r} has numbers near {sizes[j]:.3g}, which are rounded to "
                f"multiples of {steps[j]:g} when read. That is too coarse for a move of "
                f"{self.radii[j]:g}. Subtract a constant from the column."
            )

    @property
    def _ends_in_words(self) -> str:
        """Name what gives the columns their ends."""
        if not self.has_limits:
            return "feature range"
        return "feature range or limits" if self.has_range else "limits"

    def doubts(self, X: Rows) -> tuple[str, ...]:
        """Write a warning wherever the attacker is weaker on X than the user may have meant."""
        doubts = list(self.unmoved)
        if count := self.n_outside(X).sum():
            doubts.append(
                f"{count:,} values lie outside the declared {self._ends_in_words}, and the "
                "attacker may not move them further out. Check the range."
            )
        if fractions := self._fractions(X):
            doubts.append(f"{fractions} The attacker may leave them, or make them whole.")
        return tuple(doubts)

    def assumptions(self, X: Rows) -> tuple[str, ...]:
        """Say which categories and missing values of X the attacker leaves alone."""
        if not self.is_active or sparse.issparse(X):
            return ()
        has_gaps = np.isnan(to_float(X)).any(axis=0)
        if not self.discrete:
            untouched = "The attacker cannot change a category, or add or fill a missing value."
            return (untouched,) if has_gaps.any() else ()
        if len(moved := np.flatnonzero(has_gaps & (self.radii > 0))):
            names = (
                joined(map(self.name, moved.tolist()), "or")
                if len(moved) <= 3
                else "a numeric column"
            )
            return (f"The attacker cannot fill a missing value in {names}.",)
        return ()

    @property
    def eps(self) -> float | Array:
        """Give each column's radius, or one number if they are all equal."""
        return float(self.radii[0]) if np.ptp(self.radii) == 0 else self.radii.copy()

    @property
    def attack_norm(self) -> Norm:
        """Give the norm as users write it."""
        return Ball(self.radii, self.q).attack_norm

    @property
    def feature_range(self) -> tuple[Any, Any] | None:
        """Give the declared range, if any: as two numbers if it is the same for all columns."""
        if not self.has_range:
            return None
        if np.all(self.low == self.low[0]) and np.all(self.high == self.high[0]):
            return float(self.low[0]), float(self.high[0])
        return self.low.copy(), self.high.copy()

    @property
    def attacker(self) -> tuple[Any, ...] | None:
        """Give the true classes whose rows attack. None stands for all, or for no attack."""
        return self.classes if self.is_active else None

    @property
    def listed_moves(self) -> tuple[dict[str, Any], ...] | None:
        """Describe each column's move in plain values, if the attack was given by column."""
        if self.moves is None or not self.is_active:
            return None
        return tuple(
            {"column": self.name(j), "position": j, **move.to_dict()}
            for j, move in self.moves.items()
        )

    @property
    def listed_domains(self) -> tuple[dict[str, Any], ...] | None:
        """Describe in plain values each column that is whole-numbered or has limits, if any."""
        if not (self.domains and self.is_active):
            return None
        return tuple({**domain.to_dict(), "position": j} for j, domain in self.domains.items())

    def __str__(self) -> str:
        return clause(self)
