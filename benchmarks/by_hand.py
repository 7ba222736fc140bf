"""The default certificate against what a careful person writes by hand, over ten seeds."""

import sys
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import beta, gmean
from shared_data import find, images, table
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.svm import LinearSVC

from riskbound import CertifiedClassifier
from riskbound.data import ReadOptions, load

SEEDS = range(10)
LAST_COLUMNS = "riskbound | its worst seed | ratio | seeds with trees |"


def file(name):
    rows = load(str(find(name)), ReadOptions())
    return rows.X, np.asarray(rows.y)


def grey_soils(seed):
    X, y = table("landsat")
    return X, np.array(["grey" in each for each in y])


ATTACKED = [
    ("breast cancer", lambda seed: load_breast_cancer(return_X_y=True), "0.25sd"),
    ("diabetes", lambda seed: file("formats/diabetes.arff"), "0.1sd"),
    ("letter B v R", lambda seed: table("letter", ["B", "R"]), "0.1sd"),
    ("landsat, grey soils v the rest", grey_soils, "0.1sd"),
    ("spambase", lambda seed: table("spambase"), "0.1sd"),
    ("MNIST 5 v 6", lambda seed: images("mnist.npz", [5, 6], 1000, seed), 0.1),
    ("MNIST 5 v 6", lambda seed: images("mnist.npz", [5, 6], 1000, seed), 0.3),
]
CLEAN = {
    "breast cancer": lambda: load_breast_cancer(return_X_y=True, as_frame=True),
    "diabetes": lambda: file("formats/diabetes.arff"),
    "credit-g": lambda: file("formats/credit-g.arff"),
    **{
        name: lambda name=name: file(f"{name}.csv.gz")
        for name in ("credit", "churn", "spambase", "landsat", "letter")
    },
}


def clopper_pearson(is_wrong):
    errors, n = is_wrong.sum(), len(is_wrong)
    return beta.ppf(0.95, errors + 1, n - errors) if errors < n else 1.0


def tuned_svm(X, y, radii, standardise, seed):
    """LinearSVC with C tuned by its robust error, and half the rows held out."""
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=seed)
    centre, scale = (X_train.mean(axis=0), X_train.std(axis=0)) if standardise else (0, 1)
    scale = np.where(scale > 0, scale, 1)

    def is_unsafe(model, Z, labels):
        if not np.any(radii):
            return model.predict(Z) != labels
        margins = np.where(labels == model.classes_[1], 1, -1) * model.decision_function(Z)
        return margins <= np.abs(model.coef_[0] * radii / scale).sum()

    search = GridSearchCV(
        LinearSVC(random_state=0),
        {"C": np.logspace(-4, 2, 7)},
        scoring=lambda *arguments: -is_unsafe(*arguments).mean(),
    )
    model = search.fit((X_train - centre) / scale, y_train).best_estimator_
    return clopper_pearson(is_unsafe(model, (X_test - centre) / scale, y_test))


def booster(X, y, seed):
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=seed)
    model = HistGradientBoostingClassifier(random_state=seed).fit(X_train, y_train)
    return clopper_pearson(model.predict(X_test) != y_test)


def ours(X, y, eps, seed):
    return CertifiedClassifier("auto", eps=eps, random_state=seed).fit(X, y).certificate_


def attacked(rows, eps, seed):
    warnings.simplefilter("ignore")
    X, y = rows(seed)
    found = ours(X, y, eps, seed)
    script = tuned_svm(np.asarray(X, float), y, found.eps, isinstance(eps, str), seed)
    return script, found.bound, "Boosting" in found.model


def clean(X, y, seed):
    warnings.simplefilter("ignore")
    coded = pd.get_dummies(X, dtype=float)
    script = tuned_svm(coded.fillna(coded.median()).to_numpy(float), y, 0, True, seed)
    found = ours(X, y, 0, seed)
    return booster(X, y, seed), script, found.bound, "Boosting" in found.model


def show(name, results):
    """Returns our mean over the better script's."""
    *scripts, bounds, is_trees = np.array(results, dtype=float).T
    means = [each.mean() for each in scripts]
    cells = " | ".join(f"{each:.4f}" for each in (*means, bounds.mean(), bounds.max()))
    ratio = bounds.mean() / min(means)
    print(f"| {name} | {cells} | {ratio:.2f} | {is_trees.sum():.0f} |", flush=True)
    return ratio


def under_attack():
    print(f"| data, eps | `LinearSVC` | {LAST_COLUMNS}\n|" + " --- |" * 6)
    for name, rows, eps in ATTACKED:
        show(f"{name}, {eps}", Parallel(-1)(delayed(attacked)(rows, eps, seed) for seed in SEEDS))


def without_attack():
    print(f"\n| data | booster | `LinearSVC` | {LAST_COLUMNS}\n|" + " --- |" * 7)
    ratios = []
    for name, rows in CLEAN.items():
        X, y = rows()
        ratios.append(show(name, Parallel(-1)(delayed(clean)(X, np.array(y), s) for s in SEEDS)))
    print(f"\nThe geometric mean of these ratios is {gmean(ratios):.2f}.")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("under_attack", "without_attack"):
        globals()[part]()
