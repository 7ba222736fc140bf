"""What the boosted estimators share: their settings, their input, and its coding."""

from typing import Any, cast

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from riskbound.boosting.binning import GAP
from riskbound.boosting.grower import TreeSettings
from riskbound.inputs import (
    Array,
    Matrix,
    Rows,
    Seed,
    as_generator,
    as_pandas,
    as_rows,
    check_int,
    check_positive,
    require_finite,
)
from riskbound.preprocessing.table_coder import CategoryNumberer
from riskbound.seen import SeenRows, value_keys
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.families.trees.ensemble import Trees

_DEEPEST = 30
MOST_SAMPLES = 30_000


class RobustBoostingModel(BaseEstimator):
    """A sum of trees, trained on each row's worst leaves."""

    eps: Any
    attack: Attack | None
    max_depth: int
    learning_rate: float
    max_features: float
    max_samples: int | None
    random_state: Seed
    trees_: Trees

    def training_attack(self) -> Attack:
        """Build the attack that `attack`, or else `eps`, describes."""
        return Attack.of(self.attack, self.eps, "inf")

    def _tree_settings(self) -> TreeSettings:
        """Check the settings that all boosted models have, and draw a seed."""
        if check_int("max_depth", self.max_depth) > _DEEPEST:
            raise ValueError(f"max_depth can be at most {_DEEPEST}; got {self.max_depth}.")
        if check_positive("max_features", self.max_features) > 1:
            raise ValueError(f"max_features is a share of at most 1; got {self.max_features!r}.")
        rate = check_positive("learning_rate", self.learning_rate)
        if self.max_samples is not None:
            check_int("max_samples", self.max_samples)
        seed = int(as_generator(self.random_state).integers(2**31))
        return TreeSettings(int(self.max_depth), rate, self.max_features, self.max_samples, seed)

    def _learn_coding(self, X: Rows) -> ThreatModel:
        """Number the categories of the training rows, note those rows, and give their threat."""
        names = list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None
        threat = self.training_attack().on(X, None if self.attack is None else X)
        threat = threat.for_training()
        self.coder_ = CategoryNumberer.numbering(X, names, GAP)
        self.seen_rows_ = SeenRows(value_keys(X))
        threat.require_read_as_categories(self.coder_.categorical)
        return threat

    def _scores(self, X: Any) -> Array:
        """Check the rows, and sum the trees into a score for each class."""
        check_is_fitted(self, "trees_")
        X = self._checked(X, reset=False)
        return self.trees_.scores(self.coder_.transform(X))

    def _checked(self, X: Any, reset: bool) -> Rows:
        """Validate rows, as floats unless they are a frame or hold text.

        With `reset`, the model records their columns. Without it, they must match those.
        """
        X = as_pandas(X)
        if not (hasattr(X, "columns") or (isinstance(X, np.ndarray) and _has_text(X))):
            X = validate_data(
                self,
                X,
                reset=reset,
                accept_sparse="csr",
                dtype=np.float64,
                ensure_all_finite="allow-nan",
            )
            rows: Matrix = X
            return sparse.csr_array(rows) if sparse.issparse(rows) else rows
        require_finite(as_rows(X), allow_nan=True)
        return cast(Rows, validate_data(self, X, reset=reset, skip_check_array=True))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def _has_text(X: Array) -> bool:
    return X.dtype.kind in "OU" and any(isinstance(cell, str) for cell in X.flat)
