"""The model `trees` over ten seeds: under attack, and without one against two scripts."""

import warnings

import numpy as np
import pandas as pd
from by_hand import SEEDS, by_hand
from joblib import Parallel, delayed
from shared_data import find, images, table
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

from riskbound import CertifiedClassifier, certify
from riskbound.data import ReadOptions, load


def file(name):
    rows = load(str(find(name)), ReadOptions())
    return rows.X, np.asarray(rows.y)


def grey_soils(seed):
    X, y = table("landsat")
    return X, np.array(["grey" in each for each in y])


ATTACKED = [
    ("spambase", lambda seed: table("spambase"), "0.1sd"),
    ("letter B v R", lambda seed: table("letter", ["B", "R"]), "0.1sd"),
    ("landsat, grey soils v the rest", grey_soils, "0.1sd"),
    ("diabetes", lambda seed: file("formats/diabetes.arff"), "0.1sd"),
    ("MNIST 5 v 6", lambda seed: images("mnist.npz", [5, 6], 1000, seed), 0.1),
    ("MNIST 5 v 6", lambda seed: images("mnist.npz", [5, 6], 1000, seed), 0.3),
    ("breast cancer", lambda seed: load_breast_cancer(return_X_y=True), "0.25sd"),
]
CLEAN = ["churn.csv.gz", "credit.csv.gz", "spambase.csv.gz", "formats/credit-g.arff"]


def ours(X, y, eps, seed):
    with warnings.catch_warnings(action="ignore"):
        return CertifiedClassifier("trees", eps=eps, random_state=seed).fit(X, y).certificate_.bound


def all_sides(X, y, seed):
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=seed)
    booster = HistGradientBoostingClassifier(random_state=seed).fit(X_train, y_train)
    coded = pd.get_dummies(X, dtype=float)
    coded = coded.loc[:, coded.nunique() > 1].fillna(coded.median()).to_numpy()
    with warnings.catch_warnings(action="ignore"):
        boosted = certify(booster, X_test, y_test).bound
    return boosted, by_hand(coded, y, 0, True, seed)[0], ours(X, y, 0, seed)


if __name__ == "__main__":
    print("| data | eps | mean bound | worst seed |\n" + "| --- " * 4 + "|")
    for name, rows, eps in ATTACKED:
        bounds = Parallel(-1)(delayed(ours)(*rows(seed), eps, seed) for seed in SEEDS)
        print(f"| {name} | {eps} | {np.mean(bounds):.3f} | {max(bounds):.3f} |", flush=True)
    print("\n| data | booster | `LinearSVC` | `trees` | ratio to the better |")
    print("| --- " * 5 + "|")
    for name in CLEAN:
        rows = file(name)
        means = np.mean(Parallel(-1)(delayed(all_sides)(*rows, seed) for seed in SEEDS), axis=0)
        cells = " | ".join(f"{each:.3f}" for each in means)
        print(f"| {name} | {cells} | {means[2] / min(means[:2]):.2f} |", flush=True)
