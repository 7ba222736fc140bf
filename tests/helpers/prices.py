"""Rows whose price is a plane plus normal noise, so that a model's true risks have closed forms."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

FEATURES = ["a", "b", "c"]
WEIGHTS = np.array([3.0, 2.0, 1.0])


def prices(n, seed, noise=1.0):
    """`exact` is the best prediction, and `rough` one that ignores the column c."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3)).round(5)
    exact = X @ WEIGHTS
    return pd.DataFrame(X, columns=FEATURES).assign(
        price=(exact + noise * rng.normal(size=n)).round(4),
        exact=exact.round(5),
        rough=(exact - X[:, 2]).round(5),
        kind=np.argmax(3 * X + rng.gumbel(size=(n, 3)), axis=1),
    )


def plane(weights=WEIGHTS):
    """A fitted regressor with just these weights."""
    X = prices(20, 999)[FEATURES]
    return LinearRegression().fit(X, X @ np.asarray(weights))
