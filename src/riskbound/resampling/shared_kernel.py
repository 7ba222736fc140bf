"""SVMs on many resamples of the same rows, from one matrix of distances or products."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import clone, config_context
from sklearn.svm import SVC

from riskbound.inputs import Array, Estimator, Matrix
from riskbound.sklearn_internals import CheckedSVC
from riskbound.solvers.libsvm import capped, fit_interruptibly
from riskbound.verification.families.kernel.kernels import Kernel, gamma_of
from riskbound.verification.families.kernel.support_model import SupportModel
from riskbound.verification.readers.scikit_learn import is_svm

# Four matrices of this side, the most that are held at once, stay within 1 GB.
MOST_SHARED_ROWS = 5500


def can_share(estimators: Sequence[Estimator], fit_params: Mapping[str, Any]) -> bool:
    are_plain = all(
        type(each) is SVC and is_svm(each) and not each.break_ties for each in estimators
    )
    return (
        are_plain
        and len({each.kernel == "rbf" for each in estimators}) == 1
        and set(fit_params) <= {"sample_weight"}
    )


def _require_valid(estimators: Sequence[Estimator], y: Array) -> None:
    """The shared fits bypass SVC's checks, so let it judge its settings on two rows a class."""
    classes = np.unique(y)
    if len(classes) > 1:
        # The rows are separable, or an infinite C would never converge.
        rows, labels = np.eye(len(classes)).repeat(2, axis=0), classes.repeat(2)
        with warnings.catch_warnings(action="ignore"):
            for each in estimators:
                clone(each).fit(rows, labels)


class SharedKernel:
    """With too many rows for one matrix, libsvm computes kernels itself, within its cache."""

    def __init__(
        self,
        estimators: Sequence[Estimator],
        X: Matrix,
        y: Array,
        weights: Array | None,
        merge_repeats: bool,
        largest_resample: int,
    ) -> None:
        _require_valid(estimators, y)
        self.estimators, self.X, self.y, self.merge_repeats = estimators, X, y, merge_repeats
        self.settings = [each.get_params() for each in estimators]
        self.weights = np.ones(len(y)) if weights is None else weights
        fits = max(len(y), largest_resample) <= MOST_SHARED_ROWS
        kernel = Kernel.of(estimators[0], gamma_of(estimators[0], X))
        self.base = kernel.base(X, X) if fits else None
        is_fixed = len(estimators) == 1 and estimators[0].gamma != "scale"
        self._gram = kernel.of_base(self.base) if is_fixed and self.base is not None else None

    def fit(self, resample: Array) -> list[SupportModel]:
        """One model for each estimator, without its vectors, which `adopt` gives back."""
        rows, counts = resample, np.ones(len(resample), dtype=int)
        if self.merge_repeats:
            rows, counts = np.unique(resample, return_counts=True)
        whole = self.base if self._gram is None else self._gram
        inputs = part = (
            self.X[rows] if whole is None else whole.take(rows, axis=0).take(rows, axis=1)
        )
        kernels = [Kernel.of(each, self._gamma(each, rows, counts)) for each in self.estimators]
        models: dict[int, SupportModel] = {}
        for kernel in dict.fromkeys(kernels):
            if self.base is not None and self._gram is None:
                inputs = kernel.of_base(part)
            same = [number for number, own in enumerate(kernels) if own == kernel]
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
        return replace(member, vectors=self.X) if isinstance(member, SupportModel) else member

    def _gamma(self, svm: Estimator, rows: Array, counts: Array) -> float:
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
        y, weights = self.y[rows], counts * self.weights[rows]
        if settings["class_weight"] == "balanced":
            codes = np.unique(y, return_inverse=True)[1]
            sizes = np.bincount(codes, counts)
            weights *= counts.sum() / (len(sizes) * sizes[codes])
        elif settings["class_weight"]:
            weights *= [settings["class_weight"].get(label, 1.0) for label in y]
        own = {name: settings[name] for name in ("C", "tol", "shrinking", "max_iter", "cache_size")}
        if self.base is None:
            own |= {name: settings[name] for name in ("kernel", "degree", "coef0")}
        svm = CheckedSVC(**{"kernel": "precomputed", "gamma": kernel.gamma, **own})
        with config_context(assume_finite=True):
            fit_interruptibly(capped(svm, int(counts.sum())), inputs, y, sample_weight=weights)
        model = SupportModel.of(svm, kernel, None, rows)
        limits = settings["C"] * weights[svm.support_, None]
        return model, bool(np.any(np.abs(model.weights) >= limits * (1 - 1e-9)))
