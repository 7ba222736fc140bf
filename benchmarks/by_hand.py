"""The default certificate against what a careful person writes by hand, over ten seeds."""

import warnings

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import beta
from shared_data import MAIN_CASES
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.svm import LinearSVC

from riskbound import CertifiedClassifier

SEEDS = range(10)


def by_hand(X, y, radii, standardise, seed):
    """LinearSVC with C tuned for accuracy, then for robust accuracy; half the rows held out."""
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=seed)
    centre, scale = (X_train.mean(axis=0), X_train.std(axis=0)) if standardise else (0, 1)

    def robust_accuracy(model, Z, labels):
        margins = np.where(labels == model.classes_[1], 1, -1) * model.decision_function(Z)
        return np.mean(margins > np.abs(model.coef_[0] * radii / scale).sum())

    bounds = []
    for scoring in ("accuracy", robust_accuracy):
        grid = {"C": np.logspace(-4, 2, 7)}
        search = GridSearchCV(LinearSVC(random_state=0), grid, scoring=scoring)
        with warnings.catch_warnings(action="ignore"):
            model = search.fit((X_train - centre) / scale, y_train).best_estimator_
        n = len(y_test)
        errors = round(n * (1 - robust_accuracy(model, (X_test - centre) / scale, y_test)))
        bounds.append(beta.ppf(0.95, errors + 1, n - errors) if errors < n else 1.0)
    return bounds


def all_sides(rows, eps, seed):
    warnings.filterwarnings("ignore", ".*duplicates")
    X, y = rows(seed)
    ours = CertifiedClassifier("auto", eps=eps, random_state=seed).fit(X, y)
    radii = ours.certificate_.eps
    share = len(ours.counted_rows_) / len(y)
    return *by_hand(X, y, radii, isinstance(eps, str), seed), ours.certificate_.bound, share


if __name__ == "__main__":
    print(
        "| data | eps | by hand, for accuracy | by hand, for robust accuracy | riskbound "
        "| ratio to the better | target | target ratio | held out |"
    )
    print("|" + " --- |" * 9)
    for name, rows, eps, quoted, target in MAIN_CASES:
        results = Parallel(-1)(delayed(all_sides)(rows, eps, seed) for seed in SEEDS)
        plain, careful, ours, share = np.mean(results, axis=0)
        print(
            f"| {name} | {eps} | {plain:.3f} | {careful:.3f} | {ours:.3f} "
            f"| {ours / min(plain, careful):.2f} | {target} | {target / quoted:.2f} "
            f"| {share:.0%} |",
            flush=True,
        )
