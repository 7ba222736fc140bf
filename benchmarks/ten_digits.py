"""Provably robust trees on all ten digits of MNIST, at eps 0.3.

The settings were chosen by training on the first 50,000 training images and judging on the others.
"""

import numpy as np
from shared_data import find
from timing import timed

from riskbound import RobustBoostingClassifier, robust_error

EPS = 0.3
SETTINGS = {
    "n_estimators": 120,
    "learning_rate": 0.03,
    "max_depth": 30,
    "max_features": 0.2,
    "max_samples": 25_000,
    "max_bins": 6,
    "l2_regularization": 3.0,
    "min_child_weight": 0.5,
}


def with_shifts(X, y):
    """Each image, and its four shifts by one pixel, as Andriushchenko and Hein train."""
    padded = np.pad(X.reshape(-1, 28, 28), [(0, 0), (1, 1), (1, 1)])
    corners = (1, 1), (0, 1), (2, 1), (1, 0), (1, 2)
    shifted = [padded[:, top : top + 28, left : left + 28] for top, left in corners]
    return np.concatenate(shifted).reshape(-1, 784), np.tile(y, len(corners))


if __name__ == "__main__":
    with np.load(find("mnist.npz")) as file:
        X, y, is_test = file["X"], file["y"], file["split"] == 1
    X_train, y_train = with_shifts(X[~is_test], y[~is_test])
    model = RobustBoostingClassifier(eps=EPS, random_state=0, n_jobs=-1, **SETTINGS)
    seconds, _ = timed(lambda: model.fit(X_train / 255, y_train))
    print(f"Training took {seconds:.0f} s.", flush=True)
    X_test, y_test = X[is_test] / 255, y[is_test]
    attack = {"eps": EPS, "feature_range": (0, 1)}
    seconds, found = timed(lambda: robust_error(model, X_test, y_test, n_jobs=-1, **attack))
    print(f"Verifying took {seconds:.0f} s. {found!r}")
