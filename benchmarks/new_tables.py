"""The default's bound over the five-line script's: python new_tables.py [tuning judging]."""

import sys
import warnings
from collections import Counter

import numpy as np
from by_hand import booster
from joblib import Parallel, delayed
from scipy.stats import gmean
from twenty_tables import FOR_JUDGING, FOR_TUNING

from riskbound import CertifiedClassifier

HALVES = {"tuning": FOR_TUNING, "judging": FOR_JUDGING}
FAMILIES = {"RobustLinearSVC": "linear", "RobustBoostingClassifier": "trees", "SVC": "kernel"}


def both_bounds(X, y, seed):
    warnings.simplefilter("ignore")
    certificate = CertifiedClassifier("auto", random_state=seed).fit(X, y).certificate_
    return booster(X, y, seed), certificate.bound, FAMILIES[certificate.model.split()[0]]


def compare(table):
    """Print the table's row, and return our mean bound over the script's."""
    frame = table.load()
    X, y = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()
    # A small table's bound varies more from split to split.
    n_seeds = 20 if len(y) < 1000 else 10 if len(y) < 5000 else 5
    results = Parallel(-1)(delayed(both_bounds)(X, y, seed) for seed in range(n_seeds))
    theirs, bounds, families = zip(*results, strict=True)
    ratio = np.mean(bounds) / np.mean(theirs)
    error = ratio * np.hypot(*(np.std(each, ddof=1) / np.mean(each) for each in (theirs, bounds)))
    chosen = ", ".join(f"{name} {count}" for name, count in Counter(families).most_common())
    print(
        f"| {table.name} | {len(y):,} x {X.shape[1]} | {np.mean(theirs):.4f} | "
        f"{np.mean(bounds):.4f} | {ratio:.2f} ± {error / n_seeds**0.5:.2f} | {chosen} |",
        flush=True,
    )
    if frame.duplicated().mean() > 0.05:
        without_copies(frame.drop_duplicates(), np.mean(bounds), n_seeds)
    return ratio


def without_copies(frame, our_bound, n_seeds):
    """Print the script's bound on the distinct rows, where none is on both sides of its split."""
    X, y = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()
    theirs = np.mean(Parallel(-1)(delayed(booster)(X, y, seed) for seed in range(n_seeds)))
    figures = f"{theirs:.4f} | {our_bound:.4f} | {our_bound / theirs:.2f}"
    print(f"| its distinct rows | {len(y):,} x {X.shape[1]} | {figures} | |", flush=True)


if __name__ == "__main__":
    for half in sys.argv[1:] or HALVES:
        print("| table | size | the script | riskbound | ratio | models chosen |\n|" + " --- |" * 6)
        ratios = [compare(table) for table in HALVES[half]]
        print(f"\nThe geometric mean on the {half} half is {gmean(ratios):.2f}.\n")
