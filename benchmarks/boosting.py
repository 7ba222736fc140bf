"""Robust boosting: its time beside scikit-learn's booster, and its error on MNIST's own split."""

import numpy as np
from shared_data import find, images, table
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits
from timing import HEADER, report, timed

from riskbound import RobustBoostingClassifier, robust_error

N_TRAINING_IMAGES = 60_000


def beside_the_peer(name, X, y, eps, n_rounds):
    """Both look at every column, and grow trees of depth 4 on one core."""
    same = {"max_depth": 4, "learning_rate": 0.1}
    peer = HistGradientBoostingClassifier(max_iter=n_rounds, early_stopping=False, **same)
    theirs, _ = timed(lambda: peer.fit(X, y))
    for radii, words in ((0, "no attack"), (eps, "attacked")):
        model = RobustBoostingClassifier(eps=radii, n_estimators=n_rounds, max_features=1, **same)
        ours, _ = timed(lambda model=model: model.fit(X, y))
        report(f"{name}, {words}", "`HistGradientBoostingClassifier`", theirs, ours)


def on_mnist(classes, **settings):
    with np.load(find("mnist.npz")) as file:
        rows = np.flatnonzero(np.isin(file["y"], classes))
        X, y, is_test = file["X"][rows] / 255, file["y"][rows], rows >= N_TRAINING_IMAGES
    model = RobustBoostingClassifier(eps=0.3, random_state=0, n_jobs=-1, **settings)
    seconds, _ = timed(lambda: model.fit(X[~is_test], y[~is_test]))
    found = robust_error(model, X[is_test], y[is_test], eps=0.3, feature_range=(0, 1))
    print(f"MNIST {classes}: {seconds:.0f} s, {found}", flush=True)


if __name__ == "__main__":
    RobustBoostingClassifier(n_estimators=2).fit(*table("spambase"))
    print(HEADER)
    with threadpool_limits(1):
        for name, n_rounds in (("spambase", 300), ("letter", 20)):
            X, y = table(name)
            beside_the_peer(name, X, y, 0.1 * X.std(axis=0), n_rounds)
        beside_the_peer("MNIST 2 v 6", *images("mnist.npz", [2, 6]), 0.3, 100)
    for pair in ([2, 6], [1, 5]):
        on_mnist(pair, n_estimators=1000, max_features=0.1)
