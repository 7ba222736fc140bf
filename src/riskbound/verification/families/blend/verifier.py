"""Bound each member's margins as far as the blend needs them. See docs/theory/worst-case.md."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from riskbound.inputs import Array
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.blend.member import Member
from riskbound.verification.families.votes import MembersVerifier
from riskbound.verification.model import Bracket, Change, ClassVerifier

_ROUNDS = 12
_QUICK_ROUNDS = 2
_HALVINGS = 24
# A failed proof lowers a bracket further, by this share of what it had to spare above the level.
_GIVEN_UP = 0.01
_LEAST_SPARE = 1e-4
# A member must find its attack also where its bracket has closed.
_JUST_ABOVE = 1e-9


class _Brackets:
    """For each row, a member's margins are proven to stay above `low`, and not hoped above `high`.

    Only the entries that are `open` can be improved.
    """

    def __init__(self, member: Member, rows: AttackedRows, true_class: int, n_classes: int) -> None:
        self.member = member
        self.rows = rows.through(member.model.steps)
        self.high = member.leads(self.rows.values)
        self.low: Array = np.full(self.high.shape, -np.inf)
        self.read = member.link.read_for_leads(true_class, n_classes)
        self.open: Array = self.read.copy()
        for i in np.flatnonzero(self.read.any(axis=1)).tolist():
            least, is_exact = member.scorer.least_margins(self.rows, i)
            self.low[:, i] = np.minimum(least, self.high[:, i])
            self.open[i] &= not is_exact
        self.high = np.where(self.open, self.high, self.low)

    def close_in(self, rows: Array, is_final: bool = False) -> None:
        """Tighten both ends of these rows' open brackets, if the member has a short search."""
        for i in np.flatnonzero(self.open.any(axis=1)).tolist():
            if (found := self.member.scorer.bracket(self.rows.rows(rows), i, is_final)) is not None:
                low = self.low[rows, i]
                high = self.high[rows, i]
                low = np.where(self.open[i], np.clip(found.low, low, high), low)
                self.low[rows, i] = low
                self.high[rows, i] = np.clip(found.high, low, high)

    def between(self, rows: Array, shares: Array) -> Array:
        """Give the levels at these shares of the way up each open bracket, and else `low`."""
        low = self.low[rows]
        high = self.high[rows].copy()
        with np.errstate(invalid="ignore"):
            start = np.where(low > -np.inf, low, high - 4 * (1 + np.abs(high)))
            return np.where(self.open, start + shares[:, None, None] * (high - start), low)

    def narrow(self, rows: Array, shares: Array) -> None:
        """Try to prove each margin up to this share of its bracket."""
        levels = self.between(rows, shares)
        starts = self.between(rows, 0 * shares)
        for i, k in np.argwhere(self.open).tolist():
            is_asked = levels[:, i, k] > self.low[rows, i, k]
            asked = rows[is_asked]
            level = levels[is_asked, i, k]
            start = starts[is_asked, i, k]
            high = self.high[asked, i, k]
            spare = high - level + _LEAST_SPARE * (level - start)
            holds = self._exceeds(asked, i, k, level)
            self.low[asked[holds], i, k] = level[holds]
            self.high[asked[~holds], i, k] = np.minimum(high, level - _GIVEN_UP * spare)[~holds]
        self.high[rows] = np.maximum(self.high[rows], self.low[rows])

    def _exceeds(self, rows: Array, leader: int, rival: int, levels: Array) -> Array:
        """Tell for which rows one class's margin over a rival is proven to exceed its level."""
        if not len(rows):
            return np.zeros(0, dtype=bool)
        required = np.where(np.arange(len(self.open)) == rival, levels[:, None], -np.inf)
        verifier = self.member.scorer.margin_verifier(self.rows.rows(rows), leader, required)
        return np.asarray(verifier.margin_lower_bounds > 0)

    def attacker(self, whole: AttackedRows, rows: Array, target: int) -> ClassVerifier:
        """Make a verifier that attacks the member's margins as far as they are thought to fall."""
        scorer = self.member.scorer
        is_aimed = np.asarray(self.read.any(axis=1))
        # A calibration that falls is fooled by raising the member's margin.
        target = target if is_aimed[target] else int(is_aimed.argmax())
        low = self.between(rows, np.zeros(len(rows)))[:, target]
        high = self.high[rows, target]
        with np.errstate(invalid="ignore"):
            above = _GIVEN_UP * (high - low) + _JUST_ABOVE * (1 + np.abs(high))
            required = np.where(self.read[target], high + above, -np.inf)
        if self.member.link.has_zero_class:
            required[:] = np.append(np.zeros(len(self.read) - 1), -np.inf)
        return replace(self.member.model, core=scorer).verifier(whole.rows(rows), target, required)


class BlendVerifier(ClassVerifier):
    """Each member faces its own worst attack. `least_margins` come from their quick bounds."""

    def __init__(
        self,
        members: Sequence[Member],
        offsets: Array,
        rows: AttackedRows,
        true_class: int,
        required: Array,
    ) -> None:
        self.members = members
        self.offsets = offsets
        self.rows = rows
        self.true_class = true_class
        self._members = [_Brackets(member, rows, true_class, len(offsets)) for member in members]
        self.is_exact = not any(member.open.any() for member in self._members)
        self.least_margins = self._least_margins([member.low for member in self._members])
        self._required = np.broadcast_to(required, self.least_margins.shape)
        open_ = np.arange(len(self.least_margins))
        self.margin_lower_bounds = self._spare(open_)
        if self.is_exact or not len(open_ := self._undecided(open_)):
            return
        for member in self._members:
            member.close_in(open_)
        self.margin_lower_bounds[open_] = self._spare(open_)
        for _ in range(_ROUNDS if rows.is_thorough else _QUICK_ROUNDS):
            if not len(open_ := self._undecided(open_)):
                break
            shares = self._needed_shares(open_)
            for member in self._members:
                member.narrow(open_, shares)
            self.margin_lower_bounds[open_] = self._spare(open_)

    def bracket(self, is_final: bool) -> Bracket:
        """Close in on each member's least margins, and give the blend's at both ends."""
        for member in self._members:
            member.close_in(np.arange(len(self.least_margins)), is_final)
        return Bracket(
            self._least_margins([member.low for member in self._members]),
            self._least_margins([member.high for member in self._members]),
        )

    def _undecided(self, rows: Array) -> Array:
        """Keep those of the rows that are not proven, and that narrower brackets may yet prove."""
        rows = rows[self.margin_lower_bounds[rows] <= 0]
        return rows[self._spare(rows, np.ones(len(rows))) > 0] if len(rows) else rows

    def _least_margins(self, least: list[Array]) -> Array:
        """Bound the blend's margin over each class, given lower bounds on the members' margins."""
        pairs = zip(self.members, least, strict=True)
        offsets = self.offsets
        weighted = sum(
            member.weight * member.link.least_margins(bounds, self.true_class)
            for member, bounds in pairs
        )
        is_true_class = np.arange(len(offsets)) == self.true_class
        return np.where(is_true_class, np.inf, weighted + offsets - offsets[self.true_class])

    def _spare(self, rows: Array, shares: Array | None = None) -> Array:
        """Bound from below each row's least excess of a margin over what is required.

        With `shares`, it is the bound once those shares of the brackets are proven.
        """
        least = [e.low[rows] if shares is None else e.between(rows, shares) for e in self._members]
        return np.asarray((self._least_margins(least) - self._required[rows]).min(axis=1))

    def _needed_shares(self, rows: Array) -> Array:
        """Find by halving the share of the brackets that would suffice to prove each row."""
        low = np.zeros(len(rows))
        high = np.ones(len(rows))
        for _ in range(_HALVINGS):
            is_enough = self._spare(rows, middle := (low + high) / 2) > 0
            low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
        return high

    def attempts(self, rows: Array) -> Iterator[Change]:
        members = [each.attacker(self.rows, rows, self.true_class) for each in self._members]
        together = MembersVerifier(self.margin_lower_bounds[rows], members, self.rows.rows(rows))
        yield from together.attempts(np.arange(len(rows)))
        if len(members) == 1:
            yield from members[0].attempts(np.arange(len(rows)))
