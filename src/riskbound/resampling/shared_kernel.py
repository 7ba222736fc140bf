"""SVMs on many resamples of the same rows, from one matrix of distances or products."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from sklearn import clone, config_context
from sklearn.svm import SVC

from riskbound.inputs import Array, Estimator, LibraryModel, Matrix
from riskbound.sklearn_internals import PrecomputedSVC
from riskbound.solvers.libsvm import fit_interruptibly, iteration_cap
from riskbound.verification.families.kernel.kernels import Kernel, gamma_of
from riskbound.verification.families.kernel.support_model import SupportModel
from riskbound.verification.readers.scikit_learn import is_svm

# Four matrices of this side, the most that are held at once, stay within 1 GB.
MOST_SHARED_ROWS = 5500


def can_share(estimators: Sequence[LibraryModel], fit_params: Mapping[str, Any]) -> bool:
    """Tell whether these are plain SVCs whose kernels all follow from one matrix."""
    are_plain = all(type(svm) is SVC and is_svm(svm) and not svm.break_ties for svm in estimators)
    return (
        are_plain
        and len({svm.kernel == "rbf" for svm in estimators}) == 1
        and set(fit_params) <= {"sample_weight"}
    )


def _require_valid(estimators: Sequence[LibraryModel], y: Array) -> None:
    """Let SVC check each estimator's settings, by a fit on two rows a class.

    The shared fits bypass those checks.
    """
    classes = np.unique(y)
    if len(classes) > 1:
        # The rows are separable, or an infinite C would never converge.
        rows = np.eye(len(classes)).repeat(2, axis=0)
        labels = classes.repeat(2)
        with warnings.catch_warnings(action="ignore"):
            for svm in estimators:
                clone(svm).fit(rows, labels)


class SharedKernel:
    """Fits SVMs on resamples of the same rows, from one matrix of distances or products.

    With too many rows for one matrix, libsvm computes kernels itself, within its cache.
    """

    def __init__(
        self,
        estimators: Sequence[LibraryModel],
        X: Matrix,
        y: Array,
        weights: Array | None,
        merge_repeats: bool,
        largest_resample: int,
    ) -> None:
        _require_valid(estimators, y)
        self.estimators = estimators
        self.X = X
        self.y = y
        self.merge_repeats = merge_repeats
        self.settings = [each.get_params() for each in estimators]
        self.weights = np.ones(len(y)) if weights is None else weights
        fits = max(len(y), largest_resample) <= MOST_SHARED_ROWS
        kernel = Kernel.of(estimators[0], gamma_of(estimators[0], X))
        self.base = kernel.base(X, X) if fits else None
        is_fixed = len(estimators) == 1 and estimators[0].gamma != "scale"
        self._gram = kernel.of_base(self.base) if is_fixed and self.base is not None else None

    def fit(self, resample: Array) -> list[SupportModel]:
        """Fit one model for each estimator on a resample, without the vectors that `adopt` adds."""
        rows = resample
        counts = np.ones(len(resample), dtype=int)
        if self.merge_repeats:
            rows, counts = np.unique(resample, return_counts=True)
        whole = self.base if self._gram is None else self._gram
        inputs = part = (
            self.X[rows] if whole is None else whole.take(rows, axis=0).take(rows, axis=1)
        )
        kernels = [Kernel.of(svm, self._gamma(svm, rows, counts)) for svm in self.estimators]
        models: dict[int, SupportModel] = {}
        for kernel in dict.fromkeys(kernels):
            if self.base is not None and self._gram is None:
                inputs = kernel.of_base(cast(Array, part))
            same = [number for number, other in enumerate(kernels) if other == kernel]
            unbound = None
            for number in sorted(same, key=lambda number: self.settings[number]["C"]):
                settings = self.settings[number]
                # Once no multiplier reaches its limit, a larger C changes nothing.
                if (
                    unbound is not None
                    and self.settings[unbound] | {"C": settings["C"]} == settings
                ):
                    models[number] = models[unbound]
                    continue
                models[number], is_bound = self._fit_one(settings, kernel, inputs, rows, counts)
                unbound = None if is_bound else number
        return [models[number] for number in range(len(kernels))]

    def adopt(self, member: Estimator) -> Estimator:
        """Give a support model the training rows as vectors, and leave other members alone."""
        return replace(member, vectors=self.X) if isinstance(member, SupportModel) else member

    def _gamma(self, svm: LibraryModel, rows: Array, counts: Array) -> float:
        """Work out an SVM's gamma for a resample that holds these rows so many times each."""
        if svm.kernel == "linear":
            return 1.0
        return (
            gamma_of(svm, self.X[rows], counts) if svm.gamma == "scale" else gamma_of(svm, self.X)
        )

    def _fit_one(
        self,
        settings: Mapping[str, Any],
        kernel: Kernel,
        inputs: Matrix,
        rows: Array,
        counts: Array,
    ) -> tuple[SupportModel, bool]:
        """Fit one SVM on a resample, and tell whether any multiplier reached its limit."""
        y = self.y[rows]
        weights = counts * self.weights[rows]
        if settings["class_weight"] == "balanced":
            codes = np.unique(y, return_inverse=True)[1]
            sizes = np.bincount(codes, counts)
            weights *= counts.sum() / (len(sizes) * sizes[codes])
        elif settings["class_weight"]:
            weights *= [settings["class_weight"].get(label, 1.0) for label in y]
        params = {
            name: settings[name] for name in ("C", "tol", "shrinking", "max_iter", "cache_size")
        }
        if params["max_iter"] == -1:
            params["max_iter"] = iteration_cap(int(counts.sum()))
        if self.base is None:
            params |= {name: settings[name] for name in ("kernel", "degree", "coef0")}
            svm = SVC(gamma=kernel.gamma, **params)
        else:
            svm = PrecomputedSVC(**params)
        with config_context(assume_finite=True):
            fit_interruptibly(svm, inputs, y, sample_weight=weights)
        model = SupportModel.of(svm, kernel, None, rows)
        limits = settings["C"] * weights[svm.support_, None]
        return model, bool(np.any(np.abs(model.weights) >= limits * (1 - 1e-9)))
