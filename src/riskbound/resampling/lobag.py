"""Low-bias bagging, after Valentini and Dietterich (2003)."""

from collections.abc import Sequence
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import ParameterGrid
from sklearn.svm import SVC
from sklearn.utils import get_tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted, validate_data

from riskbound.inputs import (
    Array,
    LibraryModel,
    Rows,
    Seed,
    Trainable,
    as_generator,
    as_labels,
    as_pandas,
    check_int,
    to_float,
)
from riskbound.models.norm_ball import RobustLinearClassifier
from riskbound.models.svc import RobustLinearSVC
from riskbound.resampling.decomposition import TERMS, count_votes, zero_one
from riskbound.resampling.members import (
    Training,
    bootstrap,
    fit_members,
    is_pairwise,
    out_of_bag,
    predictions_of,
)
from riskbound.seen import SeenRows, value_keys
from riskbound.verification.families.kernel.kernels import gamma_of
from riskbound.verification.readers.scikit_learn import is_svm

COSTS = [0.1, 1.0, 10.0, 100.0, 1000.0]
WIDTHS = [1 / 16, 1 / 4, 1.0, 4.0, 16.0]


class LobagClassifier(ClassifierMixin, BaseEstimator):
    """Low-bias bagging: a vote of bootstrap models, tuned for the least out-of-bag bias.

    Voting removes variance and leaves bias, so bias is what the members should have least of. Ties
    go to the lower net variance, and then to the earlier setting.

    Parameters
    ----------
    estimator : estimator, optional
        Any classifier or pipeline, by default `SVC()`. An SVM's `gamma="scale"` is worked out once,
        on all rows, so that the members share a kernel.
    param_grid : dict or list of dict, optional
        The settings to choose from. For an SVM the default is 5 values of C, times 5 of gamma
        around "scale" for the RBF kernel, or times the degrees 1 to 5 for a polynomial one. For
        `RobustLinearClassifier` it is 5 radii. Other estimators keep their one setting.
    n_estimators : int, default=100
        The number of bootstrap samples, which are the same for every setting.
    selection : {"bias", "error"}, default="bias"
        What chooses the setting. "error" is plain bagging of the setting with the best single
        model.
    random_state : int, optional
        Seeds the bootstrap samples.
    n_jobs : int, optional
        The number of parallel workers. The result does not depend on it.

    Attributes
    ----------
    best_params_ : dict
        The setting that was chosen.
    results_ : DataFrame
        Every setting's out-of-bag terms. The winner's are optimistic, since it was chosen by them.
    estimators_ : list of estimators
        The members. They predict positions in `classes_`.
    out_of_bag_ : ndarray of bool
        For each member, marks the rows that it was not trained on.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.

    References
    ----------
    Valentini and Dietterich, Bias-Variance Analysis of Support Vector Machines for the Development
    of SVM-Based Ensemble Methods, JMLR 5, 2004.

    Examples
    --------
    >>> from riskbound import LobagClassifier
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(100, random_state=0)
    >>> model = LobagClassifier(param_grid={"C": [1, 10]}, n_estimators=10, random_state=0)
    >>> model.fit(X, y).predict([[-2, -2], [2, 2]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        estimator: Trainable | None = None,
        param_grid: Any = None,
        *,
        n_estimators: int = 100,
        selection: str = "bias",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.n_estimators = n_estimators
        self.selection = selection
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Train the members of every setting, and keep those of the best."""
        if self.selection not in ("bias", "error"):
            raise ValueError(f'selection must be "bias" or "error"; got {self.selection!r}.')
        if y is None:
            raise ValueError("LobagClassifier requires y to be passed, but the target y is None.")
        X, rng = self._rows(X, reset=True), as_generator(self.random_state)
        classes, codes = np.unique(as_labels(y, X.shape[0]), return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y has only one class, {classes.tolist()[0]!r}. Add rows of another.")
        resamples = bootstrap(len(codes), check_int("n_estimators", self.n_estimators), rng)
        settings = settings_of(self, X)
        seeds = rng.integers(2**31, size=len(resamples)).tolist()
        estimators = [
            _for_codes(clone(base_of(self)).set_params(**setting), classes) for setting in settings
        ]
        members, base = fit_members(
            estimators, Training(X, codes), resamples, seeds, n_jobs=self.n_jobs, merge_repeats=True
        )
        self.classes_ = classes
        self.out_of_bag_ = out_of_bag(resamples, len(codes))
        votes = [
            count_votes(predictions_of(of_setting, X, base), len(classes), self.out_of_bag_)
            for of_setting in members
        ]
        self.results_ = results_table(settings, votes, codes)
        self.best_index_ = best_setting(self.results_, self.selection)
        self.best_params_ = settings[self.best_index_]
        self.estimators_ = members[self.best_index_]
        self.seen_rows_ = SeenRows(value_keys(X))
        return self

    def predict_proba(self, X: Any) -> Array:
        """Give each class's share of the votes."""
        check_is_fitted(self, "estimators_")
        predictions = predictions_of(self.estimators_, self._rows(X, reset=False))
        return count_votes(predictions, len(self.classes_)) / len(predictions)

    def predict(self, X: Any) -> Array:
        """Predict the class with most votes; in a tie, the first."""
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def _rows(self, X: Any, reset: bool) -> Rows:
        """Validate rows, leaving a frame as it is unless the members are plain SVMs."""
        X, is_plain = as_pandas(X), is_svm(base_of(self))
        if isinstance(X, pd.DataFrame) and not is_plain:
            return cast(Rows, validate_data(self, X, reset=reset, skip_check_array=True))
        return cast(
            Rows,
            validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=is_plain),
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        of_base = get_tags(base_of(self)).input_tags
        tags.input_tags.sparse = of_base.sparse
        tags.input_tags.allow_nan = of_base.allow_nan
        tags.input_tags.pairwise = is_pairwise(base_of(self))
        return tags


def base_of(vote: LobagClassifier) -> Trainable:
    """Give the estimator that a vote's members are copies of: by default, `SVC()`."""
    return SVC() if vote.estimator is None else vote.estimator


def settings_of(vote: LobagClassifier, X: Rows) -> list[dict[str, Any]]:
    """List the grid's settings, with every gamma that depends on the rows worked out on these."""
    base = base_of(vote)
    grid = vote.param_grid
    if grid is None:
        grid = default_grid(base, X)
    settings = list(ParameterGrid(grid))
    scale = None
    for setting in settings:
        model = clone(base).set_params(**setting)
        if is_svm(model) and model.kernel != "linear" and model.gamma == "scale":
            setting["gamma"] = scale = scale or gamma_of(model, to_float(X))
    return settings


def default_grid(base: LibraryModel, X: Rows) -> dict[str, list[Any]]:
    """Choose the grid of settings for this kind of estimator, which is empty for unknown kinds."""
    if isinstance(base, RobustLinearClassifier):
        return {"radius": [0.3, 1.0, 3.0, 10.0, 30.0]}
    if isinstance(base, RobustLinearSVC) or (type(base) is SVC and base.kernel == "linear"):
        return {"C": [cost / 100 for cost in COSTS]}
    if type(base) is not SVC:
        return {}
    if base.kernel == "rbf":
        scale = gamma_of(SVC(), to_float(X))
        return {"C": COSTS, "gamma": [scale * width for width in WIDTHS]}
    return {"C": COSTS, **({"degree": [1, 2, 3, 4, 5]} if base.kernel == "poly" else {})}


def results_table(
    settings: Sequence[dict[str, Any]], votes: Sequence[Array], codes: Array
) -> pd.DataFrame:
    """Tabulate each setting's out-of-bag terms, over the rows that got any vote."""
    voted = votes[0].any(axis=1)
    truth = np.eye(votes[0].shape[1])[codes[voted]]
    rows = []
    for setting, its_votes in zip(settings, votes, strict=True):
        terms = zero_one(its_votes[voted], truth)
        means = {name: terms[name].sum() / max(1, voted.sum()) for name in TERMS}
        rows.append(
            {
                "params": setting,
                **{f"param_{name}": value for name, value in setting.items()},
                **means,
            }
        )
    return pd.DataFrame(rows)


def best_setting(results: pd.DataFrame, selection: str) -> int:
    """Find the setting with the least bias and then net variance, or with the least error."""
    keys = ["bias", "net_variance"] if selection == "bias" else ["error"]
    return int(results[keys].round(12).sort_values(keys, kind="stable").index[0])


def _for_codes(estimator: Trainable, classes: Array) -> Trainable:
    """Key the estimator's class weights by the classes' positions, which are what members learn."""
    recoded = {
        name: dict(enumerate(compute_class_weight(value, classes=classes, y=classes)))
        for name, value in estimator.get_params().items()
        if name.endswith("class_weight") and isinstance(value, dict)
    }
    return estimator.set_params(**recoded)
