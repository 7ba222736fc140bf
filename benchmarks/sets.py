"""The mean size of sets of classes: against MAPIE's, at the level that gives the same confidence.

Both sides get the same model and the same counted rows. Sizes and coverage are of further rows.
"""

import warnings

import numpy as np
from mapie.classification import SplitConformalClassifier
from scipy.stats import binom
from shared_data import images, table
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from riskbound import certify_sets

SEEDS = range(10)
N_TRAINING = 5000
N_COUNTED = 3000
LEVELS = 0.9, 0.99
SCORES = "lac", "aps", "raps", "top_k"
MODELS = {
    "forest": RandomForestClassifier(random_state=0),
    "network": make_pipeline(StandardScaler(), MLPClassifier(max_iter=100, random_state=0)),
}


def distinct_letters():
    X, y = table("letter")
    rows = np.random.default_rng(0).permutation(np.unique(X, axis=0, return_index=True)[1])
    return X[rows], np.unique(y, return_inverse=True)[1][rows]


TABLES = {"letter": distinct_letters, "ten digits": lambda: images("mnist.npz", range(10), 15_000)}


def level_for_mapie(level, n_rows):
    """The level at which MAPIE misses as many counted rows as 95% confidence allows."""
    n_missed = np.flatnonzero(binom.cdf(np.arange(n_rows), n_rows, 1 - level) <= 0.05).max()
    return 1 - (n_missed + 1) / (n_rows + 1)


def sets_by_side(model, level, counted, X_new):
    yield "riskbound", certify_sets(model, *counted, level=level).model.predict_set(X_new)
    for score in SCORES:
        # RAPS tunes itself on a fifth of the rows.
        n_rows = int(N_COUNTED * (0.8 if score == "raps" else 1))
        mapie = SplitConformalClassifier(
            model, level_for_mapie(level, n_rows), conformity_score=score, random_state=0
        )
        yield score, mapie.conformalize(*counted).predict_set(X_new)[1][:, :, 0]


def mean_figures(model, X, y, level):
    figures = {}
    for seed in SEEDS:
        counted, new = np.split(np.random.default_rng(seed).permutation(len(y)), [N_COUNTED])
        for side, sets in sets_by_side(model, level, (X[counted], y[counted]), X[new]):
            coverage = sets[np.arange(len(new)), y[new]].mean()
            figures.setdefault(side, []).append([sets.sum(axis=1).mean(), coverage])
    return {side: np.mean(by_seed, axis=0) for side, by_seed in figures.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| data, model | level | riskbound |", " | ".join(SCORES), "|")
    print("|" + " --- |" * (3 + len(SCORES)))
    for name, read in TABLES.items():
        X, y = read()
        for kind, model in MODELS.items():
            model.fit(X[:N_TRAINING], y[:N_TRAINING])
            for level in LEVELS:
                figures = mean_figures(model, X[N_TRAINING:], y[N_TRAINING:], level)
                cells = [f"{size:.3f} ({coverage:.1%})" for size, coverage in figures.values()]
                print(f"| {name}, {kind} | {level} |", " | ".join(cells), "|", flush=True)
