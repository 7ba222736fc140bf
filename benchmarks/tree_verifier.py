"""The verifier of trees beside Veritas, on the same rows. It needs `pip install dtai-veritas`."""

import numpy as np
import veritas
from shared_data import images, table
from sklearn.ensemble import RandomForestClassifier
from timing import timed
from xgboost import XGBClassifier

from riskbound import robust_error
from riskbound.verification.registry import read_model

N_ROWS, SECONDS_A_ROW = 200, 0.25


def spambase():
    X, y = table("spambase")
    order = np.random.default_rng(0).permutation(len(y))[: 2300 + N_ROWS]
    return X[order], y[order], 0.1 * X[order[:2300]].std(axis=0)


def mnist(classes, eps):
    return lambda: (*images("mnist.npz", classes, 4000 + N_ROWS), eps)


def boosted(n, rate=0.3):
    return XGBClassifier(n_estimators=n, max_depth=6, learning_rate=rate, n_jobs=1)


def forest(n):
    return RandomForestClassifier(n, random_state=0)


CASES = [
    ("XGBoost, 100 trees; spambase, 0.1sd", boosted(100), spambase),
    ("XGBoost, 100 trees; MNIST 2 v 6, 0.1", boosted(100), mnist([2, 6], 0.1)),
    ("forest, 100 trees; spambase, 0.1sd", forest(100), spambase),
    ("forest, 100 trees; MNIST 2 v 6, 0.1", forest(100), mnist([2, 6], 0.1)),
    ("XGBoost, 1,000 trees; spambase, 0.1sd", boosted(1000, 0.05), spambase),
    ("forest, 500 trees; spambase, 0.1sd", forest(500), spambase),
    ("XGBoost, 10 x 20 trees; ten digits, 0.01", boosted(20), mnist(range(10), 0.01)),
]


def rivals_by_class(model):
    """For each class, ensembles whose output is a rival's lead over it."""
    trees, n = veritas.get_addtree(model, silent=True), len(model.classes_)
    if trees.num_leaf_values() == 1:
        return [[trees], [trees.negate_leaf_values()]]
    return [[trees.contrast_classes(k, own) for k in range(n) if k != own] for own in range(n)]


def by_veritas(rivals, x, eps):
    """1 if the row is proven, 0 if it is fooled, and NaN if the time runs out."""
    box = [veritas.Interval(low, high) for low, high in zip(x - eps, x + eps, strict=True)]
    verdict = 1
    for trees in rivals:
        config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
        config.ignore_state_when_worse_than, config.stop_when_num_solutions_exceeds = 0.0, 1
        config.focal_eps, config.max_focal_size = 0.2, 1000
        search = config.get_search(trees, box)
        reason = search.step_for(SECONDS_A_ROW, 100)
        if search.num_solutions():
            return 0
        if reason != veritas.StopReason.NO_MORE_OPEN:
            verdict = np.nan
    return verdict


def compare(model, X, y, eps):
    y = np.unique(y, return_inverse=True)[1]
    model.fit(X[:-N_ROWS], y[:-N_ROWS])
    X, y, plain, rivals = X[-N_ROWS:], y[-N_ROWS:], read_model(model), rivals_by_class(model)
    robust_error(plain, X[:20], y[:20], eps=eps)
    ours, found = timed(lambda: robust_error(plain, X, y, eps=eps))
    # Veritas splits at x < t, so a feature that cannot move needs an interval with some width.
    radii = np.maximum(eps, 1e-9)
    theirs, verdicts = timed(
        lambda: np.array([by_veritas(rivals[k], x, radii) for x, k in zip(X, y, strict=True)])
    )
    disagreements = np.sum((found.proven & (verdicts == 0)) | (found.fooled & (verdicts == 1)))
    return found, ours, np.isnan(verdicts).mean(), theirs, disagreements


if __name__ == "__main__":
    print("| model; data, attack | robust error | undecided | ms a row ", end="")
    print("| Veritas: undecided | ms a row | ratio | disagreements |\n|" + " --- |" * 8)
    ratios = []
    for name, model, rows in CASES:
        found, ours, undecided, theirs, disagreements = compare(model, *rows())
        ratios.append(theirs / ours)
        print(
            f"| {name} | {found.upper:.3f} | {found.upper - found.lower:.1%} "
            f"| {1000 * ours / N_ROWS:.2f} | {undecided:.1%} | {1000 * theirs / N_ROWS:.1f} "
            f"| {ratios[-1]:.1f} | {disagreements} |",
            flush=True,
        )
    print(f"Geometric mean of the ratios: {np.exp(np.mean(np.log(ratios))):.1f}")
