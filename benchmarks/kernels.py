"""How many rows the kernel verifier leaves undecided, and how long it takes. One core."""

import numpy as np
from shared_data import images
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from timing import timed

from riskbound import robust_error


def undecided_by_intervals(svm, X, y, eps, q, fooled):
    """Each kernel value bounded on its own, exactly, with no cancellation between the terms."""
    unproven = []
    for x, sign in zip(X, np.where(y == svm.classes_[1], 1, -1), strict=True):
        weights, gaps = sign * svm.dual_coef_[0], np.abs(x - svm.support_vectors_)
        gaps = gaps if q == "inf" else np.linalg.norm(gaps, axis=1, keepdims=True)
        squares = (np.maximum(gaps + eps * np.sign(weights)[:, None], 0) ** 2).sum(axis=1)
        unproven.append(weights @ np.exp(-svm.gamma * squares) + sign * svm.intercept_[0] <= 0)
    return np.mean(unproven & ~fooled)


if __name__ == "__main__":
    threadpool_limits(1)
    X, y = load_breast_cancer(return_X_y=True)
    cancer, mnist = (scale(X), y), images("mnist.npz", [5, 6], 2000)
    print("| data | attack | fooled | undecided | by intervals | time |\n|" + " --- |" * 6)
    for name, (X, y), gamma, eps, q in [
        ("breast cancer", cancer, 0.01, 0.1, "inf"),
        ("MNIST 5 v 6", mnist, 0.02, 0.02, "inf"),
        ("MNIST 5 v 6", mnist, 0.02, 0.5, 2),
        ("MNIST 5 v 6", mnist, 0.02, 0.05, "inf"),
    ]:
        svm, test = SVC(C=10, gamma=gamma).fit(X[::2], y[::2]), (X[1::2], y[1::2])
        seconds, found = timed(lambda: robust_error(svm, *test, eps=eps, attack_norm=q))  # noqa: B023
        plain = undecided_by_intervals(svm, *test, eps, q, found.fooled)
        print(
            f"| {name} | L{q} {eps} | {found.lower:.1%} | {found.upper - found.lower:.1%} "
            f"| {plain:.1%} | {seconds:.1f} s |"
        )
