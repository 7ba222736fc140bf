"""Eqs 65 and 71 on a working set, against the full LP. MNIST 5 v 6, n = 1000, one core."""

import numpy as np
from shared_data import images
from threadpoolctl import threadpool_limits
from timing import full_lp, timed

from riskbound import RobustLinearClassifier

EPS, RADIUS = 0.05, 10

if __name__ == "__main__":
    threadpool_limits(1)
    print("| sample | HiGHS, full LP | riskbound | ratio |\n| --- | --- | --- | --- |")
    for seed in range(3):
        X, labels = images("mnist.npz", [5, 6], 1000, seed)
        y = np.where(labels == 6, 1.0, -1.0)
        model = RobustLinearClassifier(eps=EPS, radius=RADIUS, fit_intercept=False)
        ours, _ = timed(lambda: model.fit(X, y), 7)  # noqa: B023
        theirs, optimum = full_lp(X, y, np.ones(1000), EPS, RADIUS, repeats=3)
        w = model.coef_[0]
        assert np.abs(w).sum() <= RADIUS * (1 + 1e-12)
        hinges = np.maximum(0, 1 - y * (X @ w) + EPS * np.abs(w).sum())
        np.testing.assert_allclose(hinges.sum(), optimum, rtol=1e-6)
        print(f"| {seed} | {theirs:.2f} s | {ours:.3f} s | {theirs / ours:.0f} |")
