"""Every use of scikit-learn's private attributes. tests/verification checks each."""

from typing import Any

import numpy as np
from sklearn.svm import SVC, _libsvm

from riskbound.inputs import Array, LibraryModel


def fitted_gamma(svm: LibraryModel) -> float:
    """Give the number that a fitted SVM's gamma="scale" came to."""
    return float(svm._gamma)


def set_intercept(model: LibraryModel, intercept: float) -> None:
    """Change the intercept of a fitted model of two classes."""
    model.intercept_ = np.array([intercept])
    if isinstance(model, SVC):
        # libsvm predicts from this copy, which has the opposite sign.
        model._intercept_ = -model.intercept_


def input_positions(step: LibraryModel) -> dict[str, list[int]]:
    """Give the columns that each part of a fitted ColumnTransformer reads."""
    return dict(step._transformer_to_input_indices)


def output_widths(encoder: LibraryModel) -> list[int]:
    """Count the columns that an encoder of categories makes of each of its inputs."""
    return list(getattr(encoder, "_n_features_outs", [1] * len(encoder.categories_)))


def power_scaler(step: LibraryModel) -> LibraryModel | None:
    """Give the StandardScaler within a PowerTransformer, or None if it has none."""
    return step._scaler if step.standardize else None


def tuned_positive(model: LibraryModel) -> Any:
    """Give the class whose score a TunedThresholdClassifierCV cuts, or None for the second."""
    return model._curve_scorer._get_pos_label()


def stored_neighbours(model: LibraryModel) -> Any:
    """Give the training rows that a classifier by neighbours has stored."""
    return model._fit_X


def declared_kind(model: object) -> str | None:
    """Tell whether a model from before scikit-learn's tags calls itself a classifier.

    It returns the model's own word, such as "classifier" or "regressor", or None.
    """
    return getattr(model, "_estimator_type", None)


class PrecomputedSVC(SVC):
    """Fits a kernel matrix and labels that are known to be valid, straight in libsvm.

    scikit-learn's checks take as long as a small fit, and keep other threads waiting. It gets the
    attributes that describe the solution, and cannot predict.
    """

    def fit(self, X: Array, y: Array, sample_weight: Array) -> "PrecomputedSVC":
        """Solve the SVM's problem for the kernel matrix X."""
        self.classes_, codes = np.unique(y, return_inverse=True)
        _libsvm.set_verbosity_wrap(0)
        self.support_, _, self._n_support, weights, intercepts, _, _, self.fit_status_, _ = (
            _libsvm.fit(
                np.ascontiguousarray(X, dtype=float),
                codes.astype(float),
                kernel="precomputed",
                sample_weight=np.ascontiguousarray(sample_weight, dtype=float),
                class_weight=np.ones(len(self.classes_)),
                C=self.C,
                tol=self.tol,
                shrinking=self.shrinking,
                max_iter=self.max_iter,
                cache_size=self.cache_size,
            )
        )
        self._warn_from_fit_status()
        if not (np.isfinite(weights).all() and np.isfinite(intercepts).all()):
            raise ValueError("The SVM's coefficients are not finite. Scale the features first.")
        # With two classes scikit-learn flips libsvm's signs.
        sign = -1 if len(self.classes_) == 2 else 1
        self.dual_coef_ = sign * weights
        self.intercept_ = sign * intercepts
        return self

    @property
    def n_support_(self) -> Array:
        """Count the support vectors of each class."""
        return np.asarray(self._n_support)


def link_name(model: LibraryModel) -> str:
    """Name the class of the link of a generalized linear model, or of histogram boosting."""
    loss = model._base_loss if hasattr(model, "_base_loss") else model._loss
    return type(loss.link).__name__


def boosted_nodes(model: LibraryModel) -> tuple[Array, list[list[tuple[Array, Array]]]]:
    """Give a HistGradientBoostingClassifier's first scores, and its trees by round and class.

    A tree is its nodes and its bit sets of categories. Its features are the categorical columns,
    and then the others.
    """
    rounds = [
        [(tree.nodes, tree.raw_left_cat_bitsets) for tree in trees] for trees in model._predictors
    ]
    return model._baseline_prediction, rounds


def boosted_categories(model: LibraryModel) -> list[Array]:
    """List the categories of each categorical column of a HistGradientBoostingClassifier."""
    step = model._preprocessor
    return [] if step is None else list(step.named_transformers_["encoder"].categories_)
