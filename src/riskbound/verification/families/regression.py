"""A regressor, as the margin of a scorer of two classes, so that every family's verifier serves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from riskbound.inputs import Array, Rows
from riskbound.serialization import Storable
from riskbound.verification.model import Family, Scorer, VerifiableModel

# The classes of a regressor's scorer. The second one's margin is the regressor's raw output.
LOWER, HIGHER = 0, 1
SIDES = np.array([LOWER, HIGHER])

_Function = Callable[[Array], Array]
# Each rising function, with its inverse.
_FUNCTIONS: dict[str, tuple[_Function, _Function]] = {
    "identity": (np.asarray, np.asarray),
    "exp": (np.exp, np.log),
    "expm1": (np.expm1, np.log1p),
    "sigmoid": (expit, lambda values: logit(np.clip(values, 0, 1))),
    "signed_square": (lambda z: z * np.abs(z), lambda values: np.sign(values) * abs(values) ** 0.5),
}


@dataclass(frozen=True, eq=False)
class TargetLink(Storable, kind="target_link"):
    """The rising map `function(factor * z + shift)`, from a raw output z towards the target."""

    function: str = "identity"
    factor: float = 1.0
    shift: float = 0.0

    def forward(self, outputs: Array) -> Array:
        """Turn raw outputs into the target's units."""
        return _FUNCTIONS[self.function][0](self.factor * outputs + self.shift)

    @np.errstate(divide="ignore", invalid="ignore")
    def backward(self, values: Array) -> Array:
        """Find the raw outputs that give these values, or -inf for a value below them all."""
        inner = _FUNCTIONS[self.function][1](values)
        return np.asarray((np.where(np.isnan(inner), -np.inf, inner) - self.shift) / self.factor)


@dataclass(frozen=True, eq=False)
class Regression(Family, kind="regression"):
    """Predicts the margin of the `scorer`'s second class, passed through the `links` in turn."""

    scorer: Scorer
    links: tuple[TargetLink, ...] = ()
    predicts_numbers = True

    @property
    def categorical(self) -> Array:
        """List the features that the scorer reads as categories."""
        return getattr(self.scorer, "categorical", np.zeros(0, dtype=int))

    @property
    def parts(self) -> tuple[VerifiableModel, ...]:
        return self.scorer.parts

    def categories(self, feature: int) -> Sequence[float] | None:
        return self.scorer.categories(feature)

    def in_words(self) -> str:
        return self.scorer.in_words()

    def matches_library(self, X: Rows, given: Callable[[], Any]) -> bool:
        return self.scorer.matches_library(X, given)

    def predict(self, X: Rows) -> Array:
        scores = self.scorer.scores(X)
        return self.linked(scores[:, HIGHER] - scores[:, LOWER])

    def linked(self, outputs: Array) -> Array:
        """Turn raw outputs into predictions."""
        for link in self.links:
            outputs = link.forward(outputs)
        return outputs

    def unlinked(self, predictions: Array) -> Array:
        """Find the raw outputs that give these predictions."""
        for link in reversed(self.links):
            predictions = link.backward(predictions)
        return predictions
