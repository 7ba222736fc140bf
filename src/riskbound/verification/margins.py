"""How far the attacker can bring one class's margin down, worked out as far as it is asked."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from riskbound.inputs import Array, Estimator, Rows, require_finite, take
from riskbound.parallel import in_threads, spread
from riskbound.threat import ThreatModel
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.chunks import batches, chunks_of
from riskbound.verification.engine import attackers_categories, read_for
from riskbound.verification.families.thresholded import padded
from riskbound.verification.model import Bracket, Scorer, Verdicts, VerifiableModel
from riskbound.wrappers import unwrap

_HALVINGS = 60
# An order statistic is found to within these shares of the range of all margins, or of those
# around it. The second moves the rate of rows below it by about half a percent of itself.
_CLOSE_ENOUGH = 1e-5
_SHARE_OF_NEIGHBOURS = 0.01


class _Brackets(NamedTuple):
    """Each row's bracket from one kind of short search, and the rows that still wait for it."""

    low: Array
    high: Array
    is_waiting: Array


class Margins:
    """The margin of each row's class in `classes` over its `rivals`, given the row's `scores`.

    No attack takes it below `low`, and nothing above `high` will be proven. Between `high` and
    `ceiling`, proofs have failed only for lack of budget. Only the rows that `attack` are moved.
    Class -1 is one that the model does not know, and is never ahead.
    """

    def __init__(
        self,
        scorer: Estimator,
        X: Rows,
        scores: Array,
        classes: Array,
        rivals: Array,
        attack: Array,
        threat: ThreatModel,
    ) -> None:
        is_class = np.arange(len(rivals)) == classes[:, None]
        class_score = np.where(is_class, scores, -np.inf).max(axis=1)
        rival_score = np.where(rivals & ~is_class, scores, -np.inf).max(axis=1)
        self.low: Array = class_score - rival_score
        self.high = self.low.copy()
        self.is_thorough = True
        # It is used only under an attack, and then it is a verifiable one.
        self._scorer = cast(VerifiableModel, scorer)
        self._rivals = rivals
        self._batches: list[tuple[Array, int, AttackedRows]] = []
        if threat.is_active and attack.any():
            require_finite(X, allow_nan=True)
            with attackers_categories():
                self._prepare(X, np.where(attack, classes, -1), threat)
        self.ceiling = self.high.copy()
        self._has_floor: Array = np.zeros(len(self.low), dtype=bool)
        self._start = self.low.copy(), self.high.copy()
        # All copies share these, which depend on no level: the first search's, and the final one's.
        self._brackets: dict[bool, _Brackets] = {}

    @property
    def _core(self) -> Scorer:
        """Give the scorer's classifier."""
        return cast(Scorer, self._scorer.core)

    def _prepare(self, X: Rows, classes: Array, threat: ThreatModel) -> None:
        """Bound each margin quickly, and keep the batches whose bounds are not yet exact."""
        plain, options = read_for(self._scorer, X, threat, None)

        def bounded(batch: tuple[Array, int]) -> tuple[AttackedRows, Array, bool]:
            rows, row_class = batch
            moved = options.attacked(unwrap(plain), take(X, rows), threat, True)
            moved = moved.through(plain.steps)
            return moved, *self._core.least_margins(moved, row_class)

        whole = list(batches(X, classes, options))
        with in_threads(bounded, whole) as found:
            for (rows, row_class), (moved, margins, is_exact) in zip(whole, found, strict=True):
                self.low[rows] = _just_below(self._least(margins, row_class), self.high[rows])
                if is_exact:
                    self.high[rows] = self.low[rows]
                else:
                    self._batches.append((rows, row_class, moved))

    def _least(self, margins: Array, row_class: int) -> Array:
        """Give each row's least margin over a rival, from its margins over all classes."""
        is_rival = self._rivals & (np.arange(len(self._rivals)) != row_class)
        return np.asarray(margins[:, is_rival].min(axis=1))

    def anew(self, is_thorough: bool = True) -> "Margins":
        """Copy the bounds without what earlier calls settled, so that results can be repeated."""
        fresh = copy(self)
        fresh.low, fresh.high = (each.copy() for each in self._start)
        fresh.ceiling = fresh.high.copy()
        fresh.is_thorough = is_thorough
        return fresh

    def copy(self) -> "Margins":
        """Copy the bounds with all that earlier calls settled."""
        twin = copy(self)
        twin.low = self.low.copy()
        twin.high = self.high.copy()
        twin.ceiling = self.ceiling.copy()
        return twin

    def bracketed(self, is_final: bool = False) -> "Margins":
        """Close in on all margins from both sides, by a short search that is run only once.

        If that `is_final`, it may work harder, and give up on what only a thorough search proves.
        """
        brackets = self._searched(np.ones(len(self.low), dtype=bool), is_final)
        self.low = np.maximum(self.low, brackets.low)
        self.high = np.minimum(self.high, brackets.high)
        self.ceiling = np.minimum(self.ceiling, brackets.high)
        return self

    def raise_floors(self, is_chosen: Array) -> None:
        """Raise `low` on the chosen rows by the harder short search, and give up on nothing."""
        floors = self._searched(is_chosen, is_final=True).low
        self.low[is_chosen] = np.maximum(self.low, floors)[is_chosen]
        # Not in place, since copies share it.
        self._has_floor = self._has_floor | is_chosen

    def awaits_floors_at(self, level: float) -> bool:
        """Tell whether `raise_floors` has yet to see some row that is open at this level."""
        return bool(np.any(self.is_open_at(np.array([level])) & ~self._has_floor))

    def _searched(self, is_chosen: Array, is_final: bool) -> _Brackets:
        """Run a short search on those of the chosen rows that it has not seen yet."""
        if is_final not in self._brackets:
            start = self.anew().bracketed() if is_final else self.anew()
            self._brackets[is_final] = _Brackets(start.low, start.high, start.low < start.high)
        low, high, is_waiting = brackets = self._brackets[is_final]
        is_due = is_chosen & is_waiting
        for rows, row_class, found in self._each_chunk(
            _bracket, is_due, is_final, is_thorough=True
        ):
            if found is not None:
                least = _just_below(self._least(found.low, row_class), high[rows])
                low[rows] = np.maximum(low[rows], least)
                high[rows] = np.clip(self._least(found.high, row_class), low[rows], high[rows])
        is_waiting[is_chosen] = False
        return brackets

    def is_open_at(self, levels: Array) -> Array:
        """Mark the rows that may yet be proven to exceed one more of these levels."""
        levels = np.sort(levels)
        return np.asarray(np.searchsorted(levels, self.low) < np.searchsorted(levels, self.high))

    def is_undecided_at(self, level: float) -> Array:
        """Mark the rows that were given up on at this level, although no attack reaches it."""
        return np.asarray((self.low <= level) & (self.high <= level) & (level < self.ceiling))

    def settle(self, level: float, share: float = 1.0) -> Array:
        """Prove for as many margins as possible that they exceed this level, and return `low`.

        A `share` below 1 picks the easy proofs: of the rows whose bracket has the level within that
        share of its lower end.
        """
        required = padded(np.where(self._rivals, level, -np.inf))
        is_open = (self.low <= level) & (level < self.high)
        if share < 1:
            is_open[is_open] = level < (1 - share) * self.low[is_open] + share * self.high[is_open]
        verified = self._each_chunk(_exceeds, is_open, required, is_thorough=self.is_thorough)
        for rows, _, verdicts in verified:
            holds = verdicts.is_proven
            self.low[rows[holds]] = np.nextafter(level, np.inf)
            self.high[rows[~holds]] = level
            self.ceiling[rows[~holds & ~verdicts.is_undecided]] = level
        return self.low

    def _each_chunk(
        self, work: Callable[..., Any], is_chosen: Array, *further: Any, is_thorough: bool
    ) -> list[tuple[Array, int, Any]]:
        """Do the work on chunks of the chosen rows, and give each one's rows, class and result."""
        n_chosen = int(is_chosen.sum())
        chunks = [
            (part, rows, row_class, moved)
            for rows, row_class, moved in self._batches
            for part in chunks_of(np.flatnonzero(is_chosen[rows]), n_chosen, self._core)
        ]

        def arguments_of(chunk: tuple[Array, Array, int, AttackedRows]) -> tuple[Any, ...]:
            part, _, row_class, moved = chunk
            return replace(moved.rows(part), is_thorough=is_thorough), row_class, *further

        if not chunks:
            return []
        with spread(work, self._core, arguments_of, chunks) as results:
            pairs = zip(chunks, results, strict=True)
            return [(rows[part], row_class, found) for (part, rows, row_class, _), found in pairs]

    def settle_all(self, levels: Array) -> Array:
        """Give each row's lower bound on its attacked margin, made exact as to these `levels`.

        So it lies above a level wherever the verifier can prove that. The levels are tried by
        bisection, so that no row is verified at more than a few.
        """
        spans = [np.unique(levels)] if self._batches else []
        while spans:
            if self.is_open_at(span := spans.pop()).any():
                self.settle(span[middle := len(span) // 2])
                spans += [span[:middle], span[middle + 1 :]]
        return self.low

    def order_statistic(self, rank: int) -> float:
        """Find nearly the highest level that all margins but `rank` are proven to reach."""
        self.bracketed()
        reach = float(np.ptp(self.high)) or 1.0
        tolerance = max(_CLOSE_ENOUGH * reach, _SHARE_OF_NEIGHBOURS * self._spread_around(rank))
        hope = np.inf
        for _ in range(_HALVINGS):
            low, high = (np.partition(each, rank)[rank] for each in (self.low, self.high))
            if high - low <= tolerance:
                break
            if hope == np.inf:
                # Mostly the attacks that were found are the worst ones, and one proof shows it.
                hope = high - 0.9 * tolerance
                self.settle(hope)
            else:
                self.settle((low + high) / 2 if low > -np.inf else high - reach)
                reach *= 2
        return float(np.partition(self.low, rank)[rank])

    def _spread_around(self, rank: int) -> float:
        """Measure how far apart the margins lie that have nearly this rank."""
        last = len(self.high) - 1
        width = max(1, min(rank, last - rank) // 4)
        ordered = np.sort(self.high)
        return float(ordered[min(rank + width, last)] - ordered[max(rank - width, 0)])


def _just_below(least: Array, high: Array) -> Array:
    """Lower some bounds strictly, since a margin of exactly 0 is a tie that may go to a rival."""
    return np.asarray(np.nextafter(np.minimum(-padded(-least), high), -np.inf))


def _bracket(scorer: Scorer, rows: AttackedRows, row_class: int, is_final: bool) -> Bracket | None:
    """Close in on the margins of some attacked rows of one class."""
    return scorer.bracket(rows, row_class, is_final)


def _exceeds(scorer: Scorer, rows: AttackedRows, row_class: int, required: Array) -> Verdicts:
    """Verify that the margins of some attacked rows of one class exceed the required ones."""
    return scorer.margin_verifier(rows, row_class, required).verdicts
