"""A network as plain arrays."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from riskbound.inputs import Array, Rows, require_finite, to_float
from riskbound.plain import Storable
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.model import Scorer

if TYPE_CHECKING:
    from riskbound.verification.families.network.verifier import NetworkVerifier


@dataclass(frozen=True, eq=False)
class Layer(Storable, kind="layer"):
    """x `weights` + `bias`. The model may work it out in stages whose terms cancel, so its rounding
    errors scale with the terms' total sizes, and with the `n_operations` that a term goes through.
    """

    weights: Array
    bias: Array
    weight_sizes: Array
    bias_sizes: Array
    n_operations: int

    @classmethod
    def of(cls, weights: Array, bias: Array | float = 0.0) -> "Layer":
        weights, bias = weights.astype(float), np.zeros(weights.shape[1]) + bias
        return cls(weights, bias, abs(weights), np.abs(bias), weights.shape[0] + 2)

    def then(self, other: "Layer") -> "Layer":
        return Layer(
            self.weights @ other.weights,
            self.bias @ other.weights + other.bias,
            self.weight_sizes @ other.weight_sizes,
            self.bias_sizes @ other.weight_sizes + other.bias_sizes,
            self.n_operations + int((other.weights != 0).sum(axis=0).max()) + 4,
        )

    def with_zero_output(self, is_first: bool) -> "Layer":
        arrays = self.weights, self.bias, self.weight_sizes, self.bias_sizes
        place = 0 if is_first else len(self.bias)
        weights, bias, weight_sizes, bias_sizes = (np.insert(e, place, 0, axis=-1) for e in arrays)
        return Layer(weights, bias, weight_sizes, bias_sizes, self.n_operations)


@dataclass(frozen=True, eq=False)
class Network(Scorer, kind="network"):
    """A ReLU follows each layer but the last, which has a score for each class."""

    layers: tuple[Layer, ...]
    classes_: Array
    in_float32: bool = False
    takes_row_margins = True

    @classmethod
    def of(cls, layers: list[Layer], classes: Array, in_float32: bool) -> "Network":
        """A single output is the second class's lead."""
        last = layers[-1].with_zero_output(True) if len(layers[-1].bias) == 1 else layers[-1]
        return cls((*layers[:-1], last), np.asarray(classes), in_float32)

    def scores(self, X: Rows) -> Array:
        require_finite(X)
        values, first = to_float(X), self.layers[0]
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

    def verifier(self, rows: AttackedRows, own: int) -> "NetworkVerifier":
        return self.lead_verifier(rows, own, np.zeros(len(self.classes_)))

    def lead_verifier(self, rows: AttackedRows, own: int, margins: Array) -> "NetworkVerifier":
        # It is built on this class.
        from riskbound.verification.families.network.verifier import NetworkVerifier

        return NetworkVerifier(self, rows, own, margins)

    def least_leads(self, rows: AttackedRows, own: int) -> tuple[Array, bool]:
        found = self.lead_verifier(rows, own, np.full(len(self.classes_), -np.inf))
        return found.least_leads, len(self.layers) == 1
