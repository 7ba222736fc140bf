"""Bound each member's leads as far as the blend needs them. See docs/theory/worst-case.md."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from riskbound.inputs import Array
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.blend.member import Member
from riskbound.verification.families.votes import MembersVerifier
from riskbound.verification.model import Change, ClassVerifier

_ROUNDS, _QUICK_ROUNDS, _HALVINGS = 12, 2, 24
# Shares of what a bracket has to spare above a level: how much further a failed proof lowers it,
# and how far a level is rounded up where rows must share their margins.
_GIVEN_UP, _COARSE, _LEAST_SPARE = 0.01, 0.25, 1e-4


class _Brackets:
    """For each row, a member's leads are proven to stay above `low`, and not hoped to above `high`.

    Only the entries that are `open` can be improved.
    """

    def __init__(self, member: Member, rows: AttackedRows, own: int, n_classes: int) -> None:
        self.member, self.rows = member, rows.through(member.model.steps)
        self.high = member.leads(self.rows.values)
        self.low: Array = np.full(self.high.shape, -np.inf)
        self.read = member.link.read_for_leads(own, n_classes)
        self.open: Array = self.read.copy()
        for i in np.flatnonzero(self.read.any(axis=1)).tolist():
            least, is_exact = member.scorer.least_leads(self.rows, i)
            self.low[:, i] = np.minimum(least, self.high[:, i])
            self.open[i] &= not is_exact
        self.high = np.where(self.open, self.high, self.low)

    def between(self, rows: Array, shares: Array) -> Array:
        low, high = self.low[rows], self.high[rows].copy()
        with np.errstate(invalid="ignore"):
            start = np.where(low > -np.inf, low, high - 4 * (1 + np.abs(high)))
            return np.where(self.open, start + shares[:, None, None] * (high - start), low)

    def narrow(self, rows: Array, shares: Array) -> None:
        """Try to prove each lead up to this share of its bracket."""
        levels, starts = self.between(rows, shares), self.between(rows, 0 * shares)
        for i, k in np.argwhere(self.open).tolist():
            is_asked = levels[:, i, k] > self.low[rows, i, k]
            asked, level, start = rows[is_asked], levels[is_asked, i, k], starts[is_asked, i, k]
            high = self.high[asked, i, k]
            spare = high - level + _LEAST_SPARE * (level - start)
            if not self.member.scorer.takes_row_margins:
                grid = 2.0 ** np.floor(np.log2(_COARSE * spare + 1e-12))
                level = np.ceil(level / grid) * grid
            holds = self._exceeds(asked, i, k, level)
            self.low[asked[holds], i, k] = level[holds]
            self.high[asked[~holds], i, k] = np.minimum(high, level - _GIVEN_UP * spare)[~holds]
        self.high[rows] = np.maximum(self.high[rows], self.low[rows])

    def _exceeds(self, rows: Array, own: int, rival: int, levels: Array) -> Array:
        scorer, found = self.member.scorer, np.zeros(len(rows), dtype=bool)
        margins = np.where(np.arange(len(self.open)) == rival, levels[:, None], -np.inf)
        alike = levels * (not scorer.takes_row_margins)
        for part in (np.flatnonzero(alike == each) for each in np.unique(alike)):
            asked = margins[part if scorer.takes_row_margins else part[0]]
            verifier = scorer.lead_verifier(self.rows.rows(rows[part]), own, asked)
            found[part] = verifier.margin_lower_bounds > 0
        return found

    def attacker(self, whole: AttackedRows, rows: Array, own: int) -> ClassVerifier:
        """One that seeks to bring the member's leads as low as they are thought to go."""
        scorer, is_aimed = self.member.scorer, np.asarray(self.read.any(axis=1))
        # A calibration that falls is fooled by raising the member's lead.
        own = own if is_aimed[own] else int(is_aimed.argmax())
        low, high = self.between(rows, np.zeros(len(rows)))[:, own], self.high[rows, own]
        with np.errstate(invalid="ignore"):
            margins = np.where(self.read[own], high + _GIVEN_UP * (high - low), -np.inf)
        if self.member.link.has_zero_class:
            margins[:] = np.append(np.zeros(len(self.read) - 1), -np.inf)
        margins = margins if scorer.takes_row_margins else np.median(margins, axis=0)
        return replace(self.member.model, core=scorer).verifier(whole.rows(rows), own, margins)


class BlendVerifier(ClassVerifier):
    """Each member faces its own worst attack. `least_leads` come from their quick bounds."""

    def __init__(
        self,
        members: Sequence[Member],
        offsets: Array,
        rows: AttackedRows,
        own: int,
        margins: Array,
    ) -> None:
        self.members, self.offsets = members, offsets
        self.rows, self.own = rows, own
        self._members = [_Brackets(each, rows, own, len(offsets)) for each in members]
        self.is_exact = not any(each.open.any() for each in self._members)
        self.least_leads = self._leads([each.low for each in self._members])
        self._margins = np.broadcast_to(margins, self.least_leads.shape)
        open_ = np.arange(len(self.least_leads))
        self.margin_lower_bounds = self._spare(open_)
        for _ in range(0 if self.is_exact else _ROUNDS if rows.is_thorough else _QUICK_ROUNDS):
            open_ = open_[self.margin_lower_bounds[open_] <= 0]
            open_ = open_[self._spare(open_, np.ones(len(open_))) > 0]
            if not len(open_):
                break
            shares = self._needed_shares(open_)
            for each in self._members:
                each.narrow(open_, shares)
            self.margin_lower_bounds[open_] = self._spare(open_)

    def _leads(self, least: list[Array]) -> Array:
        pairs, offsets = zip(self.members, least, strict=True), self.offsets
        found = sum(each.weight * each.link.least_leads(own, self.own) for each, own in pairs)
        is_own = np.arange(len(offsets)) == self.own
        return np.where(is_own, np.inf, found + offsets - offsets[self.own])

    def _spare(self, rows: Array, shares: Array | None = None) -> Array:
        """The least lead over its margin, now or once these shares of the brackets are proven."""
        least = [e.low[rows] if shares is None else e.between(rows, shares) for e in self._members]
        return np.asarray((self._leads(least) - self._margins[rows]).min(axis=1))

    def _needed_shares(self, rows: Array) -> Array:
        low, high = np.zeros(len(rows)), np.ones(len(rows))
        for _ in range(_HALVINGS):
            is_enough = self._spare(rows, middle := (low + high) / 2) > 0
            low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
        return high

    def attempts(self, rows: Array) -> Iterator[Change]:
        members = [each.attacker(self.rows, rows, self.own) for each in self._members]
        together = MembersVerifier(self.margin_lower_bounds[rows], members, self.rows.rows(rows))
        yield from together.attempts(np.arange(len(rows)))
        if len(members) == 1:
            yield from members[0].attempts(np.arange(len(rows)))
