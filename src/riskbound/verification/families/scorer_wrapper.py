"""What the families have in common that make their predictions of another family's scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskbound.inputs import Array
from riskbound.verification.model import Family, Scorer, VerifiableModel


@dataclass(frozen=True, eq=False)
class ScorerWrapper(Family):
    """A family that reads its features through a `scorer` alone, and is described as that is."""

    scorer: Scorer

    @property
    def categorical(self) -> Array:
        """List the features that the scorer reads as categories."""
        return getattr(self.scorer, "categorical", np.zeros(0, dtype=int))

    @property
    def parts(self) -> tuple[VerifiableModel, ...]:
        return self.scorer.parts

    @property
    def fewest_rows_in_chunk(self) -> int:
        return self.scorer.fewest_rows_in_chunk

    def categories(self, feature: int) -> Sequence[float] | None:
        return self.scorer.categories(feature)

    def in_words(self) -> str:
        return self.scorer.in_words()
