"""Eq 71 against HiGHS on the full LP. 1,000 rows, 30 draws, one core."""

import sys
from functools import partial
from itertools import product

import numpy as np
from scipy.stats import gmean
from shared_data import images
from threadpoolctl import threadpool_limits
from timing import full_lp, timed

from riskbound import RobustLinearClassifier, rademacher_complexity

DATA = {"mnist": ("mnist.npz", [5, 6]), "svhn": ("svhn_0v1.npz", [0, 1])}
RADII, ATTACKS = (1, 10, 100), (0, 0.02, 0.05, 0.1, 0.2, 0.3)
# HiGHS is timed on this many of each cell's draws.
SAMPLED = {"mnist": 2, "svhn": 1}


def cell(X, y, signs, radius, eps, n_sampled):
    """Seconds a draw, for HiGHS and for us. No cell starts from another's solution."""
    ball = RobustLinearClassifier(eps=eps, radius=radius, fit_intercept=False)
    ours, found = timed(partial(rademacher_complexity, ball, X, y, signs=signs, refine=False))
    theirs, optima = np.array([full_lp(X, y, row, eps, radius) for row in signs[:n_sampled]]).T
    np.testing.assert_allclose(found.objectives[:n_sampled], optima, rtol=1e-6)
    for w, row, optimum in zip(found.witnesses, signs, optima, strict=False):
        np.testing.assert_allclose(objective(X, y, row, w, eps, radius), optimum, rtol=1e-6)
    return theirs.mean(), ours / len(signs)


def objective(X, y, signs, w, eps, radius):
    """Eq 71 at these weights, with the best t: it is piecewise linear, so at a kink or an end."""
    size, margins = np.abs(w).sum(), y * (X @ w)
    assert size <= radius * (1 + 1e-9)
    reaches = np.clip(np.append(margins - signs, [0, np.inf]), eps * size, eps * radius)
    return np.maximum(0, 1 - signs * (margins - reaches[:, None])).sum(axis=1).min()


if __name__ == "__main__":
    threadpool_limits(1)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (30, 1000))
    for name in sys.argv[1:] or DATA:
        X, labels = images(*DATA[name], 1000)
        y = np.where(labels == labels.max(), 1.0, -1.0)
        RobustLinearClassifier().fit(X, y)  # loads the compiled code
        cells = [cell(X, y, signs, *each, SAMPLED[name]) for each in product(RADII, ATTACKS)]
        theirs, ours = np.reshape(cells, (len(RADII), -1, 2)).transpose(2, 0, 1)
        print(f"| {name}: radius |", " | ".join(f"eps {each}" for each in ATTACKS), "|")
        print("|" + " --- |" * (1 + len(ATTACKS)))
        for radius, *row in zip(RADII, theirs, ours, strict=True):
            texts = (f"{a / b:.0f} ({1000 * b:.0f} ms)" for a, b in zip(*row, strict=True))
            print(f"| {radius} |", " | ".join(texts), "|")
        print(
            f"\nGeometric means: HiGHS {gmean(theirs, None):.2f} s, riskbound "
            f"{1000 * gmean(ours, None):.1f} ms, ratio {gmean(theirs / ours, None):.0f}. "
            f"Least ratio {(theirs / ours).min():.1f}.\n",
            flush=True,
        )
