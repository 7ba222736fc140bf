"""Bias-variance and Lobag against mlxtend and scikit-learn's bagging. MNIST 5 v 6, one core."""

import resource

import numpy as np
from mlxtend.evaluate import bias_variance_decomp as mlxtend_decomp
from shared_data import images
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import ParameterGrid
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from timing import timed

from riskbound import LobagClassifier, bias_variance, bias_variance_decomp
from riskbound.generators import GaussianClasses


def report(work, theirs, ours):
    print(f"| {work} | {theirs:.1f} s | {ours:.2f} s | {theirs / ours:.0f} |", flush=True)


if __name__ == "__main__":
    threadpool_limits(1)
    rows = GaussianClasses(20, 6).sample(60_000, 0)
    seconds, _ = timed(lambda: bias_variance(SVC(), *rows, n_rounds=5, random_state=0))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"60,000 rows, 5 rounds: {seconds:.0f} s and {peak:.2f} GB; the Gram matrix is 28.8 GB\n")

    X, y = images("mnist.npz", [5, 6], 2500)
    train, test, svm = (X[:500], y[:500]), (X[500:], y[500:]), SVC(C=10, gamma=0.02)
    print("| work | peer | riskbound | ratio |\n| --- | --- | --- | --- |")
    ours, found = timed(lambda: bias_variance_decomp(svm, *train, *test, random_seed=0), 3)
    theirs, expected = timed(lambda: mlxtend_decomp(svm, *train, *test, random_seed=0))
    np.testing.assert_allclose(found, expected, atol=1e-4)
    report("200 rounds, against mlxtend", theirs, ours)

    grid = {"C": [0.1, 1, 10, 100, 1000], "gamma": [0.00125, 0.005, 0.02, 0.08, 0.32]}
    lobag = LobagClassifier(param_grid=grid, random_state=0)
    ours, _ = timed(lambda: lobag.fit(*train))
    bags = [
        BaggingClassifier(SVC(**each), 100, oob_score=True, random_state=0)
        for each in ParameterGrid(grid)
    ]
    theirs, _ = timed(lambda: [bag.fit(*train) for bag in bags])
    report(
        "Lobag, 5 x 5 settings of 100 members, against a loop of BaggingClassifier", theirs, ours
    )
    ours, found = timed(lambda: lobag.predict(test[0]), 5)
    theirs, expected = timed(lambda: bags[lobag.best_index_].predict(test[0]))
    # The two draw different resamples; the tests compare them on the same ones.
    assert np.mean(found == expected) > 0.99
    report("its predict, 2,000 rows", theirs, ours)
