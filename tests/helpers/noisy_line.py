"""A regression whose coverage is known in closed form: a plane with Gaussian noise."""

import numpy as np
from scipy.stats import norm
from sklearn.linear_model import LinearRegression

WEIGHTS = np.array([1.0, -2.0])


def sample(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, len(WEIGHTS)))
    return X, X @ WEIGHTS + rng.normal(size=n_rows)


def true_plane():
    """The regressor that has the true weights."""
    X = np.eye(3, len(WEIGHTS))
    return LinearRegression().fit(X, X @ WEIGHTS)


def share_missed(half_width, eps=0.0):
    """The share of all rows that the true plane's interval misses under attack."""
    room = half_width - eps * np.abs(WEIGHTS).sum()
    return 2 * norm.sf(max(room, 0.0))
