"""Every use of scikit-learn's private attributes. tests/verification checks each."""

from typing import Any

import numpy as np
from sklearn.svm import SVC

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


class CheckedSVC(SVC):
    """Skips checking the same labels anew, which takes as long as a small fit itself."""

    def _validate_targets(self, y: Array) -> Array:
        """Number the classes from 0, without scikit-learn's checks on the labels."""
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.class_weight_ = np.ones(len(self.classes_))
        return codes.astype(float)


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
