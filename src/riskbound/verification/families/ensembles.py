"""Regressors that combine others, of any families: by their weighted mean, or median."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskbound.inputs import Array, Rows
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.blend.links import Scaled
from riskbound.verification.families.blend.member import Member
from riskbound.verification.families.blend.model import Blend
from riskbound.verification.families.regression import SIDES, Regression, regression_in
from riskbound.verification.families.votes import MembersVerifier
from riskbound.verification.model import (
    HIGHER,
    LOWER,
    ClassVerifier,
    Range,
    Scorer,
    VerifiableModel,
)

_SINGLE = float(np.finfo(np.float32).eps)
# Just under a half, by far more than a sum of weights can round.
_NEARLY_HALF = 0.5 - 1e-9


class _Ranged(Scorer):
    """A scorer of two classes that bounds its margin from both sides at once."""

    classes_ = SIDES

    def predict(self, X: Rows) -> Array:
        return np.asarray(self.scores(X).argmax(axis=1))

    def least_margins(self, rows: AttackedRows, true_class: int) -> tuple[Array, bool]:
        low, high, is_exact = self.margin_range(rows)
        margins = np.full((len(low), 2), np.inf)
        margins[:, 1 - true_class] = low if true_class == HIGHER else -high
        return margins, is_exact

    def margin_verifier(
        self, rows: AttackedRows, true_class: int, required: Array
    ) -> ClassVerifier:
        levels = np.broadcast_to(required, (rows.raw.shape[0], 2))[:, 1 - true_class]
        return self.level_verifier(rows, true_class, levels)


@dataclass(frozen=True, eq=False)
class Predicted(_Ranged, kind="predicted"):
    """A regressor's prediction, after its links, as the margin that an ensemble combines."""

    regression: Regression

    @classmethod
    def of(cls, model: VerifiableModel) -> VerifiableModel:
        """Give a model whose margin is this regressor's prediction."""
        steps, regression = regression_in(model)
        return VerifiableModel(steps, cls(regression), library=model.library)

    @property
    def parts(self) -> tuple[VerifiableModel, ...]:
        return self.regression.parts

    @property
    def fewest_rows_in_chunk(self) -> int:
        return self.regression.fewest_rows_in_chunk

    def categories(self, feature: int) -> Sequence[float] | None:
        return self.regression.categories(feature)

    def in_words(self) -> str:
        return self.regression.in_words()

    def matches_library(self, X: Rows, given: Callable[[], Any]) -> bool:
        return self.regression.matches_library(X, given)

    def scores(self, X: Rows) -> Array:
        return np.pad(self.regression.predict(X)[:, None], [(0, 0), (1, 0)])

    def margin_range(self, rows: AttackedRows) -> Range:
        return self.regression.prediction_range(rows)

    def level_verifier(self, rows: AttackedRows, true_class: int, levels: Array) -> ClassVerifier:
        signed = levels if true_class == HIGHER else -levels
        return self.regression.level_verifier(rows, true_class, signed)


@dataclass(frozen=True, eq=False)
class Term(Scaled, kind="term"):
    """Passes a margin on unchanged, as one of `n_terms` that a library may add in float32."""

    scale: float = 0.5
    n_terms: int = 1

    def least_margins(self, least: Array, true_class: int) -> Array:
        margins = least[:, true_class]
        return np.asarray(margins * (1 - np.sign(margins) * (self.n_terms + 4) * _SINGLE))


class Mean(Blend, kind="mean"):
    """The weighted mean of several regressors' predictions, each under its own worst attack."""

    @classmethod
    def of(cls, models: Sequence[VerifiableModel], weights: Array) -> "Mean":
        """Average these regressors, by weights that are not negative."""
        link = Term(n_terms=len(models))
        pairs = zip(models, (weights / weights.sum()).tolist(), strict=True)
        members = tuple(Member(Predicted.of(model), link, share) for model, share in pairs if share)
        return cls(members, np.zeros(2), SIDES)

    def in_words(self) -> str:
        return f"It averages the predictions of {len(self.members)} models."

    def matches_library(self, X: Rows, given: Callable[[], Any]) -> bool:
        return all(part.matches_library(X, given) for part in self.parts)


@dataclass(frozen=True, eq=False)
class Median(_Ranged, kind="median"):
    """The weighted median of the margins of `members`, each under its own worst attack.

    The median never falls when a member rises, so it is bounded by the median of their bounds.
    """

    members: tuple[VerifiableModel, ...]
    weights: Array

    @property
    def parts(self) -> tuple[VerifiableModel, ...]:
        return self.members

    def in_words(self) -> str:
        return f"It takes the weighted median of the predictions of {len(self.members)} models."

    def scores(self, X: Rows) -> Array:
        margins = [_scorer(model).scores(model.transform(X))[:, HIGHER] for model in self.members]
        return np.pad(self._quantile(margins, 0.5)[:, None], [(0, 0), (1, 0)])

    def margin_range(self, rows: AttackedRows) -> Range:
        ranges = [_scorer(model).margin_range(rows.through(model.steps)) for model in self.members]
        low = self._quantile([each.low for each in ranges], _NEARLY_HALF)
        high = -self._quantile([-each.high for each in ranges], _NEARLY_HALF)
        return Range(low, high, all(each.is_exact for each in ranges))

    def level_verifier(self, rows: AttackedRows, true_class: int, levels: Array) -> ClassVerifier:
        required = np.where((LOWER if true_class else HIGHER) == SIDES, levels[:, None], -np.inf)
        verifiers = [model.verifier(rows, true_class, required) for model in self.members]
        may_fall = np.column_stack([~(each.margin_lower_bounds > 0) for each in verifiers])
        spare = _NEARLY_HALF - (may_fall * self.weights).sum(axis=1) / self.weights.sum()
        return MembersVerifier(spare, verifiers, rows)

    def _quantile(self, values: Sequence[Array], share: float) -> Array:
        """Find each row's least value such that those up to it have this share of the weight."""
        table = np.column_stack(values)
        order = np.argsort(table, axis=1)
        totals = np.cumsum(self.weights[order], axis=1)
        place = (totals >= share * totals[:, -1:]).argmax(axis=1)
        everyone = np.arange(len(table))
        return np.asarray(table[everyone, order[everyone, place]])


def _scorer(member: VerifiableModel) -> Scorer:
    """Give the scorer of an ensemble's member."""
    assert isinstance(member.core, Scorer)
    return member.core
