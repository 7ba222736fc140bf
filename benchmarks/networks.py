"""What the network verifier leaves undecided: beside linear relaxations, and against its effort."""

import time
import warnings
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
from shared_data import images, table
from sklearn.datasets import load_breast_cancer
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits
from timing import timed

from riskbound import Attack, robust_error
from riskbound.verification.families.network import row_search, wide_ranges

DEEP_RADII = {4: (0.02, 0.03), 6: (0.015, 0.02)}
DEEP_ROWS = 25
EFFORTS = 1, 2, 8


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


def shallow():
    print("| data | layers | eps | rows | plain pass | ours | error at most | time | ratio |")
    print("| --- " * 9 + "|")
    for name, layers, model, X, y, eps in cases():
        robust_error(model, X[:300], y[:300], eps=eps)
        ours, found = timed(lambda: robust_error(model, X, y, eps=eps))  # noqa: B023
        theirs, proven = timed(lambda: plain_pass(model, X, y, eps))  # noqa: B023
        assert not np.any(proven & found.fooled)
        print(
            f"| {name} | {', '.join(map(str, layers))} | {eps} | {len(y):,} | "
            f"{np.mean(~proven & ~found.fooled):.1%} | {found.upper - found.lower:.1%} | "
            f"{found.upper:.1%} | {ours:.1f} s | {ours / theirs:.1f} |",
            flush=True,
        )


def linear_stages_only():
    """Leave the verifier with optimised slopes and splitting, in compiled loops."""
    stack = ExitStack()
    stack.enter_context(patch.object(wide_ranges, "_LARGE", np.inf))
    stack.enter_context(patch.object(row_search, "_EARLY_SHARE", 0))
    stack.enter_context(patch.object(row_search.RowSearch, "_relax", lambda *_: None))
    return stack


def row_by_row(model, X, y, eps, effort):
    """Whether each row is proven, whether it is fooled, and its CPU seconds."""
    attack = Attack(eps, feature_range=(0, 1), effort=effort)
    results = np.zeros((len(y), 3))
    for i in range(len(y)):
        start = time.process_time()
        found = robust_error(model, X[[i]], y[[i]], attack=attack)
        results[i] = found.proven[0], found.fooled[0], time.process_time() - start
    return results


def is_undecided(results):
    return ~results[:, :2].any(axis=1)


def cell(results):
    return f"{is_undecided(results).sum()} in {results[:, 2].sum():.0f} s"


def deep():
    efforts = " | ".join(f"effort {effort}" for effort in EFFORTS)
    print(f"| layers of 256 | eps | rows | fooled | linear stages | {efforts} |")
    print("| --- " * (5 + len(EFFORTS)) + "|")
    X, y = images("mnist.npz", range(10), 31_000)
    X = X.astype(np.float32)
    for depth, radii in DEEP_RADII.items():
        with warnings.catch_warnings(action="ignore"):
            model = MLPClassifier((256,) * depth, max_iter=5, random_state=0)
            model.fit(X[1000:], y[1000:])
        for eps in radii:
            with linear_stages_only():
                linear = row_by_row(model, X[:DEEP_ROWS], y[:DEEP_ROWS], eps, 1)
            cells = [cell(linear)]
            results = np.zeros((DEEP_ROWS, 3))
            for effort in EFFORTS:
                # A row that is decided keeps its verdict and its time.
                rows = np.flatnonzero(is_undecided(results))
                results[rows] = row_by_row(model, X[rows], y[rows], eps, effort)
                cells.append(cell(results))
            assert not np.any(linear[:, :2] * results[:, 1::-1])
            fooled = int(results[:, 1].sum())
            print(f"| {depth} | {eps} | {DEEP_ROWS} | {fooled} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    threadpool_limits(1)
    shallow()
    print()
    deep()
