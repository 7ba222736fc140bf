"""A weighted sum of kernel values."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from riskbound.inputs import Array, Matrix, blocks
from riskbound.preprocessing.step import UnverifiableError
from riskbound.verification.families.kernel.kernels import Kernel


@dataclass(frozen=True, eq=False)
class KernelSum:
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

    def __neg__(self) -> Self:
        return type(self)(self.kernel, self.vectors, -self.weights, -self.b)

    def __sub__(self, other: Any) -> Self:
        if self.kernel != other.kernel:
            raise UnverifiableError(
                "The classes' SVMs have different kernels. Give them one gamma."
            )
        vectors, which = np.unique(
            np.vstack([self.vectors, other.vectors]), axis=0, return_inverse=True
        )
        weights = np.bincount(which, np.append(self.weights, -other.weights))
        return type(self)(self.kernel, vectors, weights, self.b - other.b)

    def lowered(self, amount: float) -> Self:
        """Subtract a constant from the score."""
        return type(self)(self.kernel, self.vectors, self.weights, self.b - amount)

    @cached_property
    def length(self) -> float:
        """Bound the length of an RBF sum's weights in the feature space, rounding included."""
        square = replace(self, b=0.0).dot(self)
        return float(np.sqrt(square + 1e-9 * np.abs(self.weights).sum() ** 2))

    def dot(self, other: Any) -> float:
        """Compute the inner product of two sums' weights, in the kernel's feature space."""
        return float((self(other.vectors) - self.b) @ other.weights)
