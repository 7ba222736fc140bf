"""A blend as plain arrays."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from riskbound.inputs import Array, Rows
from riskbound.preprocessing.step import OTHERWISE, UnverifiableError
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.blend.member import Member
from riskbound.verification.families.blend.verifier import BlendVerifier
from riskbound.verification.model import Bracket, Scorer, VerifiableModel

# Relative to 1 plus a margin: beyond a library's rounding, and far short of a wrong link.
_AGREEMENT = 1e-3


@dataclass(frozen=True, eq=False)
class Blend(Scorer, kind="blend"):
    """A class's score is the weighted sum of the members' values, less its offset."""

    members: tuple[Member, ...]
    offsets: Array
    classes_: Array
    # Gives those sums as the model does that this was read from.
    library_values: Callable[[Any], Array] | None = field(default=None, compare=False)

    @property
    def parts(self) -> tuple[VerifiableModel, ...]:
        return tuple(each.model for each in self.members)

    def scores(self, X: Rows) -> Array:
        return np.asarray(sum(e.weight * e.values(X) for e in self.members) - self.offsets)

    def predict(self, X: Rows) -> Array:
        return np.asarray(self.classes_[self.scores(X).argmax(axis=1)])

    def in_words(self) -> str:
        if len(self.members) == 1:
            return self.members[0].model.core.in_words()
        return f"It averages the probabilities that {len(self.members)} models give each class."

    def matches_library(self, X: Rows, given: Callable[[], Any]) -> bool:
        if self.library_values is None or not super().matches_library(X, given):
            return self.library_values is None
        with warnings.catch_warnings(action="ignore"):
            theirs = np.asarray(self.library_values(given()), dtype=float)
        theirs = np.column_stack([-theirs, theirs]) if theirs.ndim == 1 else theirs
        member_margins = [member.leads(member.model.transform(X)) for member in self.members]
        for k in range(len(self.classes_)):
            least = sum(
                member.weight
                * member.link.least_margins(margins - _AGREEMENT * (1 + np.abs(margins)), k)
                for member, margins in zip(self.members, member_margins, strict=True)
            )
            if not np.delete(least <= theirs[:, [k]] - theirs, k, axis=1).all():
                raise UnverifiableError(
                    "The probabilities of a model within this one do not follow from its scores "
                    "in the usual way, so they cannot be bounded.",
                    OTHERWISE,
                )
        return True

    def verifier(self, rows: AttackedRows, true_class: int) -> BlendVerifier:
        return self.margin_verifier(rows, true_class, np.zeros(len(self.classes_)))

    def margin_verifier(
        self, rows: AttackedRows, true_class: int, required: Array
    ) -> BlendVerifier:
        return BlendVerifier(self.members, self.offsets, rows, true_class, required)

    def least_margins(self, rows: AttackedRows, true_class: int) -> tuple[Array, bool]:
        verifier = self.margin_verifier(rows, true_class, np.full(len(self.classes_), -np.inf))
        return verifier.least_margins, verifier.is_exact

    def bracket(self, rows: AttackedRows, true_class: int, is_final: bool) -> Bracket:
        verifier = self.margin_verifier(rows, true_class, np.full(len(self.classes_), -np.inf))
        return verifier.bracket(is_final)
