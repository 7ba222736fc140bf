"""What the local search gains, and what a local curve costs against eq 72. One core."""

import cvxpy as cp
import numpy as np
from shared_data import images
from threadpoolctl import threadpool_limits
from timing import timed

from riskbound import RobustLinearClassifier, rademacher_complexity


def ball(eps):
    return RobustLinearClassifier(eps=eps, radius=10, fit_intercept=False)


def one_solve_of_eq72(X, y, signs, eps, r):
    w, t = cp.Variable(X.shape[1]), cp.Variable()
    margins = cp.multiply(y, X @ w) - eps * t
    limits = [cp.norm(w, 1) <= t, t <= 10, cp.sum_squares(cp.pos(1 - margins)) <= 4 * len(y) * r]
    objective = cp.sum(cp.pos(1 + cp.multiply(signs, margins)))
    return cp.Problem(cp.Minimize(objective), limits).solve(cp.CLARABEL)


if __name__ == "__main__":
    threadpool_limits(1)
    print("| rows | eps | relaxation | lower | upper |\n| --- | --- | --- | --- | --- |")
    for n in (100, 1000):
        for eps in (0, 0.2, 0.5, 1.2, 2):
            rows = images("mnist.npz", [5, 6], n)
            found = rademacher_complexity(ball(eps), *rows, random_state=0)
            print(
                f"| {n} | {eps} | {found.relaxation:.3f} | {found.lower:.3f} ± {found.stderr:.3f} "
                f"| {found.upper:.3f}, {found.upper_method} |"
            )

    X, labels = images("mnist.npz", [0, 1], 1000)
    y, signs = 2.0 * labels - 1, np.random.default_rng(0).choice([-1.0, 1.0], (3, 1000))
    radii = np.linspace(0.05, 1, 20)
    ours, _ = timed(lambda: rademacher_complexity(ball(0.05), X, y, r=radii, signs=signs))
    theirs, _ = timed(lambda: [one_solve_of_eq72(X, y, row, 0.05, 0.1) for row in signs])
    print(
        f"\n20 radii: {ours / 3:.1f} s a draw, or {ours / theirs:.1f} solves of {theirs / 3:.1f} s"
    )
