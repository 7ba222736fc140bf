"""What the network verifier leaves undecided, beside one plain pass of linear relaxation."""

import warnings

import numpy as np
from shared_data import images, table
from sklearn.datasets import load_breast_cancer
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits
from timing import timed

from riskbound import robust_error


def standardised(X, y):
    order = np.random.default_rng(0).permutation(len(y))
    return ((X - X.mean(axis=0)) / X.std(axis=0))[order], y[order]


def plain_pass(model, X, y, eps):
    """Which rows CROWN (Zhang et al. 2018) proves under L∞, for two classes."""
    layers, proven = list(zip(model.coefs_, model.intercepts_, strict=True)), []
    for x, sign in zip(X, np.where(y == model.classes_[1], 1, -1), strict=True):
        ranges = []
        for k, (W, b) in enumerate(layers):
            A, c = np.vstack([W.T, -W.T]), np.append(b, -b)
            for (V, a), (low, high) in zip(layers[:k][::-1], ranges[::-1], strict=True):
                is_open = (low < 0) & (high > 0)
                chord = np.where(is_open, high / (high - low + 1e-300), low >= 0)
                c = c - np.minimum(A, 0) @ (is_open * chord * low)
                A = A * np.where(A < 0, chord, high > -low)
                A, c = A @ V.T, c + A @ a
            low, minus_high = np.split(A @ x + c - eps * np.abs(A).sum(axis=1), 2)
            ranges.append((low, -minus_high))
        proven.append((low if sign > 0 else minus_high)[0] > 0)
    return np.array(proven)


def cases():
    data = [
        ("breast cancer", standardised(*load_breast_cancer(return_X_y=True)), 0.1),
        ("spambase", standardised(*table("spambase")), 0.1),
        ("MNIST 5 v 6", images("mnist.npz", [5, 6], 6000), 0.02),
    ]
    for layers in ((100,), (64, 64)):
        for name, (X, y), eps in data:
            n = min(1000, len(y) // 2 + 16)
            with warnings.catch_warnings(action="ignore"):
                model = MLPClassifier(layers, random_state=0).fit(X[n:], y[n:])
            yield name, layers, model, X[:n], y[:n], eps


if __name__ == "__main__":
    print("| data | layers | eps | rows | plain pass | ours | error at most | time | ratio |")
    print("| --- " * 9 + "|")
    threadpool_limits(1)
    for name, layers, model, X, y, eps in cases():
        robust_error(model, X[:50], y[:50], eps=eps)
        ours, found = timed(lambda: robust_error(model, X, y, eps=eps))  # noqa: B023
        theirs, proven = timed(lambda: plain_pass(model, X, y, eps))  # noqa: B023
        assert not np.any(proven & found.fooled)
        print(
            f"| {name} | {', '.join(map(str, layers))} | {eps} | {len(y):,} | "
            f"{np.mean(~proven & ~found.fooled):.1%} | {found.upper - found.lower:.1%} | "
            f"{found.upper:.1%} | {ours:.1f} s | {ours / theirs:.1f} |",
            flush=True,
        )
