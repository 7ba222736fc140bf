"""What the benchmarks share: a stopwatch, and the paper's LP written out in full."""

import time

import numpy as np
from scipy import sparse
from scipy.optimize import linprog


def timed(function, repeats=1):
    """The median time, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


def full_lp(X, y, signs, eps, radius):
    """Eq 71 by scipy's HiGHS: the faster of simplex and interior point, and the optimum."""
    n, d = X.shape
    Z, slack = sparse.csr_array(X * (y * signs)[:, None]), sparse.eye_array(n)
    ball = np.ones((1, 2 * d))
    # Eq 71 as printed fills in every zero of X. With t = Σ(w⁺ + w⁻) the matrix stays sparse, and
    # HiGHS is two to five times faster, so the peer gets this form.
    program = {
        "c": np.r_[np.zeros(2 * d), np.ones(n), 0],
        "A_ub": sparse.hstack([-Z, Z, -slack, eps * signs[:, None]]),
        "b_ub": -np.ones(n),
        "A_eq": np.c_[ball, np.zeros((1, n)), -1],
        "b_eq": [0],
        "bounds": [(0, None)] * (2 * d + n) + [(0, radius)],
    }
    first, by_interior = timed(lambda: linprog(**program, method="highs-ipm"))
    # Once the simplex method has taken longer, it cannot be the faster one.
    limit = {"time_limit": first}
    second, by_simplex = timed(lambda: linprog(**program, method="highs-ds", options=limit))
    assert by_interior.success
    return (min(first, second) if by_simplex.success else first), by_interior.fun


def report(work, peer, theirs, ours):
    print(f"| {work} | {peer} | {theirs:.2f} s | {ours:.2f} s | {theirs / ours:.2f} |", flush=True)


HEADER = "| work | peer | its time | ours | ratio |\n| --- | --- | --- | --- | --- |"
