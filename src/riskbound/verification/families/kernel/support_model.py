"""A fitted SVM as plain arrays, which may share its vectors with many others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import cast

import numpy as np
from scipy import sparse

from riskbound.inputs import Array, LibraryModel, Matrix, Rows, blocks, dense, to_float
from riskbound.preprocessing.step import UnverifiableError
from riskbound.sklearn_internals import fitted_gamma
from riskbound.verification.attacked_rows import AttackedRows
from riskbound.verification.families.kernel.expansion import Expansion
from riskbound.verification.families.kernel.kernels import LINEAR, Kernel
from riskbound.verification.families.linear import Plane
from riskbound.verification.families.rivals import Pairwise, SmoothScorer, pairwise_winners
from riskbound.verification.model import Score

_MOST_SUPPORT_CELLS = 200_000_000
_MOST_WEIGHTS_AT_ONCE = 25_000_000
_THIN = 0.03


@dataclass(frozen=True, eq=False)
class SupportModel(SmoothScorer, kind="svm"):
    """For each pair of classes i < j, in order, a column of `weights` on `vectors[support]`.

    Class i gets the pair's vote where the score is positive. The class with most votes wins.
    """

    kernel: Kernel
    vectors: Matrix
    support: Array
    weights: Array
    intercepts: Array
    classes_: Array
    breaks_ties: bool = False

    @classmethod
    def of(
        cls,
        svm: LibraryModel,
        kernel: Kernel | None = None,
        vectors: Matrix | None = None,
        rows: Array | None = None,
    ) -> "SupportModel":
        """Read scikit-learn's SVM, or one that was fitted on `vectors[rows]` with `kernel`."""
        # libsvm drops a class whose rows all have weight 0, and renumbers the others.
        coefficients = dense(svm.dual_coef_)
        k = len(coefficients) + 1
        owners = np.repeat(np.arange(k), svm.n_support_[:k])
        columns = [
            coefficients[j - 1] * (owners == i) + coefficients[i] * (owners == j)
            for i, j in combinations(range(k), 2)
        ]
        # With two classes scikit-learn flips libsvm's signs.
        sign = -1 if len(svm.classes_) == 2 else 1
        kernel = kernel or Kernel.of(svm, fitted_gamma(svm))
        if rows is None:
            vectors = svm.support_vectors_
            support = np.arange(len(owners))
        else:
            support = rows[svm.support_]
        return cls(
            kernel,
            cast(Matrix, vectors),
            support,
            sign * np.column_stack(columns),
            sign * svm.intercept_,
            svm.classes_[:k],
            svm.break_ties,
        )

    def in_words(self) -> str:
        return (
            f"It is a support vector machine: it gives a row points by its likeness to each of "
            f"{len(self.support):,} training rows."
        )

    def predict(self, X: Rows) -> Array:
        return predict_all([self], to_float(X))[0]

    def vote(self, scores: Array) -> Array:
        """Predict the class for each row of pair scores."""
        winners = pairwise_winners(scores, len(self.classes_), self.breaks_ties)
        return np.asarray(self.classes_[winners])

    def verifier(self, rows: AttackedRows, true_class: int) -> Pairwise:
        pairs = self._pairs()
        return Pairwise(lambda i, j: (pairs[i, j], rows), len(self.classes_), rows, true_class)

    def score(self) -> Score:
        return -self._pairs()[0, 1]

    @property
    def has_scores(self) -> bool:
        return len(self.classes_) == 2

    @property
    def is_affine(self) -> bool:
        return self.kernel == LINEAR

    def each_class(self) -> list[Score]:
        return [self.score()]

    def _pairs(self) -> dict[tuple[int, int], Score]:
        """Build the score of each pair of classes i < j, which is positive where i wins."""
        vectors = self.vectors[self.support]
        scores = list[Score]()
        if self.kernel != LINEAR and np.prod(vectors.shape) > _MOST_SUPPORT_CELLS:
            raise UnverifiableError(
                "The support vectors are too many to verify. Use a linear model."
            )
        for weights, b in zip(self.weights.T, self.intercepts.tolist(), strict=True):
            is_used = weights != 0
            scores.append(
                Plane(
                    weights @ vectors, b, np.abs(weights) @ abs(vectors), abs(b), int(is_used.sum())
                )
                if self.kernel == LINEAR
                else Expansion(self.kernel, dense(vectors[is_used]), weights[is_used], b)
            )
        return dict(zip(combinations(range(len(self.classes_)), 2), scores, strict=True))


def predict_all(
    models: Sequence[SupportModel], X: Matrix, base: Array | None = None
) -> list[Array]:
    """Predict with models that share their vectors, by one product for each kernel.

    `base` is their kernels' common base between X and all the vectors, if that is at hand.
    """
    used = np.unique(np.concatenate([model.support for model in models]))
    vectors = models[0].vectors[used] if base is None else None
    predictions = [np.empty(X.shape[0], model.classes_.dtype) for model in models]
    for batch in _batches(models, len(used)):
        by_kernel: dict[Kernel, list[int]] = {}
        for number in batch:
            by_kernel.setdefault(models[number].kernel, []).append(number)
        stacks = {
            kernel: _stacked([models[i] for i in same], used) for kernel, same in by_kernel.items()
        }
        width = max(len(used), *(weights.shape[1] for _, weights in stacks.values()))
        for block in blocks(X.shape[0], width):
            shared = (
                models[0].kernel.base(X[block], cast(Matrix, vectors))
                if base is None
                else base[block][:, used]
            )
            for kernel, (positions, weights) in stacks.items():
                scores = kernel.of_base(_columns(shared, positions)) @ weights
                start = 0
                for number in by_kernel[kernel]:
                    model = models[number]
                    columns = slice(start, start := start + len(model.intercepts))
                    predictions[number][block] = model.vote(scores[:, columns] + model.intercepts)
    return predictions


def _columns(matrix: Array, chosen: Array) -> Array:
    """Take the chosen columns, which are sorted and distinct, without a copy if they are all."""
    return matrix if len(chosen) == matrix.shape[1] else matrix.take(chosen, axis=1)


def _batches(models: Sequence[SupportModel], n_vectors: int) -> Iterator[range]:
    """Split the models' positions into batches whose weights fit in memory together."""
    widest = max(len(model.intercepts) for model in models)
    size = max(1, _MOST_WEIGHTS_AT_ONCE // (widest * max(1, n_vectors)))
    return (range(i, min(i + size, len(models))) for i in range(0, len(models), size))


def _stacked(models: list[SupportModel], used: Array) -> tuple[Array, Array | sparse.csc_array]:
    """Give the positions in `used` of these models' vectors, and their weights side by side."""
    support = np.unique(np.concatenate([model.support for model in models]))
    values = [column for model in models for column in model.weights.T]
    places = [np.searchsorted(support, model.support) for model in models for _ in model.intercepts]
    parts = np.concatenate(values), np.concatenate(places), np.cumsum([0, *map(len, places)])
    weights = sparse.csc_array(parts, shape=(len(support), len(places)))
    # Models of fresh samples share no vectors, and leave nearly all of the matrix empty.
    is_thin = weights.nnz < _THIN * len(support) * len(places)
    return np.searchsorted(used, support), weights if is_thin else weights.toarray()
