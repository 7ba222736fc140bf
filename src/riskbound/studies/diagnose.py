"""Bias and variance over an SVM's settings, and whether bagging pays."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from scipy import sparse
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from riskbound.inputs import (
    Array,
    Estimator,
    Matrix,
    Seed,
    as_generator,
    as_labels,
    as_rows,
    check_int,
    require_finite,
    take,
    to_float,
)
from riskbound.parallel import Progress, preferring_threads, run_tasks
from riskbound.preprocessing.table_coder import TableCoder
from riskbound.resampling.decomposition import count_votes, zero_one
from riskbound.resampling.lobag import best_setting, default_grid, results_table
from riskbound.resampling.members import (
    Training,
    bootstrap,
    fit_members,
    out_of_bag,
    predictions_of,
)
from riskbound.verification.families.kernel.kernels import gamma_of

_DEFAULT_SIZE = 1000
_MOST_TEST_ROWS = 10_000
_FEWEST_ROWS = 20
_ROWS_PER_TASK = 2750
_FOLDS = 5
_MOST_THREADS = 4
_SIGNIFICANT = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """Estimates, none of them a guarantee.

    Attributes
    ----------
    table : each setting's out-of-bag terms.
    comparison : the test error of Lobag, bagging and one cross-validated SVM, and the p-value of
        McNemar's exact test of each against Lobag.
    always_biased : positions of the rows whose main prediction is wrong under every setting,
        leaving out the settings that are nearer to guessing than to the best one.

    References
    ----------
    Valentini and Dietterich, Bias-Variance Analysis of Support Vector Machines for the Development
    of SVM-Based Ensemble Methods, JMLR 5, 2004.

    Examples
    --------
    >>> from riskbound import diagnose
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(120, random_state=0)
    >>> found = diagnose(X, y, param_grid={"C": [1, 10]}, n_rounds=10, random_state=0)
    >>> found.comparison.index.tolist()
    ['Lobag', 'bagging', 'one SVM']
    """

    table: pd.DataFrame
    comparison: pd.DataFrame
    always_biased: Array
    n_training: int
    n_test: int

    def to_frame(self) -> pd.DataFrame:
        return self.table.drop(columns="params").rename(
            columns=lambda name: name.removeprefix("param_")
        )

    def summary(self) -> list[str]:
        """The advice, the comparison and the suspect rows, a sentence each."""
        return [
            self._advice(),
            self._verdict(),
            f"{len(self.always_biased):,} of the {self.n_training + self.n_test:,} rows examined "
            "are biased under every setting that beats guessing. Such rows are often mislabelled.",
        ]

    def __repr__(self) -> str:
        return "\n".join([*self.summary(), self.comparison.to_string()])

    def _advice(self) -> str:
        table = self.to_frame()
        best = table.iloc[best_setting(self.table, "error")]
        facts = (
            f"The best single SVM is wrong on {best['error']:.1%} out of bag: {best['bias']:.1%} "
            f"bias, plus {best['unbiased_variance']:.1%} variance that adds errors, less "
            f"{best['biased_variance']:.1%} that removes them"
        )
        if best["error"] == 0:
            return f"{facts}, so there is nothing to cure."
        if best["unbiased_variance"] > best["error"] / 3:
            errors = self.comparison["test_error"]
            cure = "bagging or more rows" if errors.idxmin() != "one SVM" else "more rows"
            return f"{facts}. Variance is a large part, so {cure} should help."
        knobs = [name for name in ("C", "gamma", "degree") if name in table]
        if all(best[name] == table[name].max() for name in knobs) or knobs == ["C"]:
            return f"{facts}. Bias dominates even at the grid's limit, so try more capacity."
        return (
            f"{facts}. Bias dominates and more capacity does not lower it, so bagging has little "
            "to remove: it takes more rows, better features or cleaner labels."
        )

    def _verdict(self) -> str:
        lobag, single = self.comparison.loc["Lobag"], self.comparison.loc["one SVM"]
        verdict = "does not help here: it is not measurably better than"
        if single["p_value"] < _SIGNIFICANT:
            helps = lobag["test_error"] < single["test_error"]
            verdict = "helps: it beats" if helps else "does not help here: it is worse than"
        return (
            f"Lobag {verdict} one tuned SVM on {self.n_test:,} unseen rows "
            f"({lobag['test_error']:.1%} against {single['test_error']:.1%}; "
            f"McNemar's p = {single['p_value']:.2g})."
        )


def diagnose(
    X: Any,
    y: Any,
    *,
    kernel: str = "rbf",
    param_grid: Any = None,
    train_size: int | None = None,
    n_rounds: int = 100,
    standardize: bool = True,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> Diagnosis:
    """Decompose an SVM's error over a grid, and compare Lobag, bagging and one SVM on other rows.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_rows, n_features).
    y : labels of shape (n_rows,).
    kernel : "rbf", "poly" or "linear".
    param_grid : values of C, and of gamma or degree. By default `LobagClassifier`'s.
    train_size : by default half the rows, and at most 1,000. Up to 10,000 others are test rows.
    n_rounds : bootstrap samples for each setting.
    standardize : whether to scale each feature by the training rows' mean and deviation.

    References
    ----------
    Valentini and Dietterich, Bias-Variance Analysis of Support Vector Machines for the Development
    of SVM-Based Ensemble Methods, JMLR 5, 2004.

    Examples
    --------
    >>> from riskbound import diagnose
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(120, random_state=0)
    >>> found = diagnose(X, y, param_grid={"C": [1, 10]}, n_rounds=10, random_state=0)
    >>> len(found.to_frame()), found.n_training
    (10, 60)
    """
    X = as_rows(X)
    rng = as_generator(random_state)
    require_finite(X, allow_nan=True)
    classes, codes = np.unique(as_labels(y, X.shape[0]), return_inverse=True)
    if kernel not in ("rbf", "poly", "linear"):
        raise ValueError(f"kernel must be rbf, poly or linear; got {kernel!r}.")
    if len(classes) < 2 or len(codes) < _FEWEST_ROWS:
        raise ValueError(
            f"Too few rows or only one class: {_FEWEST_ROWS} rows and two classes are needed."
        )
    n = check_int("train_size", train_size or min(_DEFAULT_SIZE, len(codes) // 2), least=2 * _FOLDS)
    if n >= len(codes):
        raise ValueError(f"train_size must leave some of the {len(codes):,} rows for testing.")
    order = rng.permutation(len(codes))[: n + _MOST_TEST_ROWS]
    values = take(X, order)
    codes = codes[order]
    if not sparse.issparse(X):
        values = TableCoder.learn(take(values, slice(n))).transform(values)
    if standardize:
        values = to_float(
            StandardScaler(with_mean=not sparse.issparse(X)).fit(values[:n]).transform(values)
        )
    base = SVC(kernel=kernel, coef0=1.0)
    base.set_params(gamma=gamma_of(base, to_float(values[:n])))
    settings = list(ParameterGrid(default_grid(base, values[:n]) | (param_grid or {})))

    # The single SVM's folds, and its final fit, are further resamples of the same rows.
    bags = bootstrap(n, check_int("n_rounds", n_rounds, least=2), rng)
    rows = np.arange(n)
    resamples = [*bags, *(rows[rows % _FOLDS != fold] for fold in range(_FOLDS)), rows]
    with _suitable_workers(n_jobs):
        members, _ = fit_members(
            [clone(base).set_params(**each) for each in settings],
            Training(values[:n], codes[:n]),
            resamples,
            [0] * len(resamples),
            n_jobs=n_jobs,
            merge_repeats=True,
            progress=progress,
        )
    unseen = out_of_bag(resamples, len(codes))
    in_bags = slice(n_rounds)
    in_folds = slice(n_rounds, -1)
    starts = range(0, len(codes), _ROWS_PER_TASK)
    tasks = [partial(_answers, slice(start, start + _ROWS_PER_TASK)) for start in starts]
    everyone = [member for each in members for member in each]
    with _suitable_workers(n_jobs):
        flat = np.hstack(run_tasks(tasks, (everyone, values, len(classes)), n_jobs, progress))
    answers = flat.reshape(len(settings), len(resamples), -1)
    votes = [count_votes(each[in_bags], len(classes), unseen[in_bags]) for each in answers]
    table = results_table(settings, [each[:n] for each in votes], codes[:n])
    validation = ((answers[:, in_folds] != codes) & unseen[in_folds])[..., :n].sum(axis=(1, 2))
    chosen = {"Lobag": best_setting(table, "bias"), "bagging": best_setting(table, "error")}
    right = {name: votes[index][n:].argmax(axis=1) == codes[n:] for name, index in chosen.items()}
    chosen["one SVM"] = int(validation.argmin())
    right["one SVM"] = answers[chosen["one SVM"], -1, n:] == codes[n:]
    comparison = pd.DataFrame(
        {
            "params": {name: settings[index] for name, index in chosen.items()},
            "test_error": {name: 1 - each.mean() for name, each in right.items()},
            "p_value": {name: mcnemar(right["Lobag"], each) for name, each in right.items()},
        }
    )
    # A setting that names one class for all rows would clear every row mislabelled as that class.
    guessing = 1 - np.bincount(codes[:n]).max() / n
    best = table["error"].min()
    useful = np.flatnonzero(table["error"] <= max(best, (best + guessing) / 2))
    truth = np.eye(len(classes))[codes]
    is_biased = np.all([zero_one(votes[i], truth)["bias"] for i in useful], axis=0)
    is_biased &= votes[0].any(axis=1)
    return Diagnosis(table, comparison, np.sort(order[is_biased]), n, len(codes) - n)


def _suitable_workers(n_jobs: int | None) -> AbstractContextManager[None]:
    """Choose threads, which need no start, unless so many would queue for the interpreter."""
    return preferring_threads() if effective_n_jobs(n_jobs) <= _MOST_THREADS else nullcontext()


def _answers(rows: slice, members: list[Estimator], values: Matrix, n_classes: int) -> Array:
    """Give each member's predictions for these rows, in the smallest type that holds them."""
    return predictions_of(members, values[rows]).astype(np.min_scalar_type(n_classes))


def mcnemar(first_is_right: Array, second_is_right: Array) -> float:
    """Give the exact two-sided p-value for two classifiers being right equally often."""
    differing = first_is_right != second_is_right
    return (
        float(binomtest(int(first_is_right[differing].sum()), int(differing.sum())).pvalue)
        if differing.any()
        else 1.0
    )
