"""A network as plain arrays."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from riskbound.inputs import Array, Rows, require_finite, to_float
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.network.layers import Layer
from riskbound.verification.families.network.verifier import NetworkVerifier
from riskbound.verification.model import Scorer

_WEIGHTS_IN_CHUNK = 2_000_000


@dataclass(frozen=True, eq=False)
class Network(Scorer, kind="network"):
    """A ReLU follows each layer but the last, which has a score for each class."""

    layers: tuple[Layer, ...]
    classes_: Array
    in_float32: bool = False

    @classmethod
    def of(cls, layers: list[Layer], classes: Array, in_float32: bool) -> "Network":
        """Make a network of these layers, where a single output is the second class's margin."""
        last = layers[-1].with_zero_output(True) if len(layers[-1].bias) == 1 else layers[-1]
        return cls((*layers[:-1], last), np.asarray(classes), in_float32)

    def scores(self, X: Rows) -> Array:
        require_finite(X)
        # Rows may be sparse, but only until the first product.
        values = cast(Array, to_float(X))
        first = self.layers[0]
        if X.shape[1] != len(first.weights):
            raise ValueError(
                f"X has {X.shape[1]} features, but the model takes {len(first.weights)}."
            )
        for number, layer in enumerate(self.layers):
            values = (np.maximum(values, 0) if number else values) @ layer.weights + layer.bias
        return np.asarray(values)

    def predict(self, X: Rows) -> Array:
        return np.asarray(self.classes_[self.scores(X).argmax(axis=1)])

    def in_words(self) -> str:
        n_units = sum(len(layer.bias) for layer in self.layers[:-1])
        return (
            f"It is a neural network: {n_units:,} units each weigh a row's values, or what other "
            "units make of them, and give points."
        )

    @property
    def fewest_rows_in_chunk(self) -> int:
        n_weights = sum(layer.weights.size for layer in self.layers)
        return min(super().fewest_rows_in_chunk, 1 + _WEIGHTS_IN_CHUNK // n_weights)

    def verifier(self, rows: AttackedRows, true_class: int) -> NetworkVerifier:
        return self.margin_verifier(rows, true_class, np.zeros(len(self.classes_)))

    def margin_verifier(
        self, rows: AttackedRows, true_class: int, required: Array
    ) -> NetworkVerifier:
        return NetworkVerifier(self.layers, self.in_float32, rows, true_class, required)

    def least_margins(self, rows: AttackedRows, true_class: int) -> tuple[Array, bool]:
        verifier = self.margin_verifier(rows, true_class, np.full(len(self.classes_), -np.inf))
        return verifier.least_margins, len(self.layers) == 1
