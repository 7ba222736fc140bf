"""A weighted sum of kernel values."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from riskbound.inputs import Array, Matrix, blocks
from riskbound.preprocessing.step import UnverifiableError
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.kernel.kernels import Kernel
from riskbound.verification.model import MarginVerifier


@dataclass(frozen=True, eq=False)
class Expansion:
    """Σ weights · kernel(x, vectors) + b."""

    kernel: Kernel
    vectors: Array
    weights: Array
    b: float
    is_affine: ClassVar[bool] = False

    def __call__(self, X: Matrix) -> Array:
        parts = blocks(X.shape[0], max(self.vectors.shape))
        sums = [self.kernel(X[rows], self.vectors) @ self.weights for rows in parts]
        return np.asarray(np.concatenate(sums) + self.b)

    def __neg__(self) -> "Expansion":
        return Expansion(self.kernel, self.vectors, -self.weights, -self.b)

    def __sub__(self, other: Any) -> "Expansion":
        if self.kernel != other.kernel:
            raise UnverifiableError(
                "The classes' SVMs have different kernels. Give them one gamma."
            )
        vectors, which = np.unique(
            np.vstack([self.vectors, other.vectors]), axis=0, return_inverse=True
        )
        weights = np.bincount(which, np.append(self.weights, -other.weights))
        return Expansion(self.kernel, vectors, weights, self.b - other.b)

    def lowered(self, amount: float) -> "Expansion":
        return Expansion(self.kernel, self.vectors, self.weights, self.b - amount)

    def dot(self, other: Any) -> float:
        """The inner product of the weights, in the kernel's feature space."""
        return float((self(other.vectors) - self.b) @ other.weights)

    def verifier(self, rows: AttackedRows) -> MarginVerifier:
        # They are built on this class.
        from riskbound.verification.families.kernel.combinations import CombinationsVerifier
        from riskbound.verification.families.kernel.verifier import KernelVerifier

        if rows.choices is None:
            return KernelVerifier(self, rows)
        return CombinationsVerifier(self, rows, rows.choices)
