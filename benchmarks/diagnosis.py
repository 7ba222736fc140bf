"""Whether the figures of `diagnose` are honest, where the risk is known. It takes some minutes.

The truth is the expected value of each term, for models of the chosen setting that are trained on
bootstrap samples of the same training rows. A number on the command line sets the repetitions.
The truth is itself estimated, which lowers the measured coverage by about a point.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from riskbound import BiasVariance, RobustLinearRegressor, diagnose
from riskbound.generators import GaussianClasses
from riskbound.resampling.members import Training, bootstrap, fit_members, predictions_of

N_TRAINING = 80
N_HELD_OUT = 200
N_ROUNDS = 15
# The truth averages so many further sets of rounds, on so many further rows.
N_SETS = 12
N_FRESH = 5000


def classes(n, rng):
    return GaussianClasses(n_features=5, distance=2).sample(n, rng)


def numbers(n, rng):
    X = rng.normal(size=(n, 5))
    return X, X.sum(axis=1) + rng.normal(size=n)


# Each has its source, the options of `diagnose`, the model of a setting, and the terms to check.
CASES = {
    "SVM, 25 settings": (classes, {}, SVC, ["bias", "unbiased_variance", "biased_variance"]),
    "linear regressor": (
        numbers,
        {"model": "linear", "param_grid": {"C": [1.0]}},
        lambda C: RobustLinearRegressor(C=C, tol=1e-3),
        ["bias", "variance"],
    ),
}


def true_terms(model, X, y, source, loss, rng):
    """Train further models on the same rows, and judge them on fresh ones."""
    scaler = StandardScaler().fit(X)
    bags = bootstrap(len(y), N_SETS * N_ROUNDS, rng)
    training = Training(scaler.transform(X), y)
    (members,), _ = fit_members([model], training, bags, [None] * len(bags), n_jobs=None)
    X_fresh, y_fresh = source(N_FRESH, rng)
    sets = np.split(predictions_of(members, scaler.transform(X_fresh)), N_SETS)
    terms = [BiasVariance.from_predictions(each, y_fresh, loss=loss).to_frame() for each in sets]
    return sum(each["value"] for each in terms) / N_SETS


def repetition(source, options, model_of, terms, seed):
    rng = np.random.default_rng([1, seed])
    X, y = source(N_TRAINING + N_HELD_OUT, rng)
    split = np.random.default_rng(seed)
    found = diagnose(X, y, train_size=N_TRAINING, n_rounds=N_ROUNDS, random_state=split, **options)
    # The same draw as in `diagnose`.
    rows = np.random.default_rng(seed).permutation(len(y))[:N_TRAINING]
    truth = true_terms(model_of(**found.best_params), X[rows], y[rows], source, found.loss, rng)
    covers = (found.held_out["low"] <= truth) & (truth <= found.held_out["high"])
    return {
        "true error": truth["error"],
        "best of the grid, less the truth": found.table["error"].min() - truth["error"],
        "held out, less the truth": found.held_out["value"]["error"] - truth["error"],
        **{f"coverage of {term}": float(covers[term]) for term in ["error", *terms]},
    }


if __name__ == "__main__":
    n_repetitions = int(sys.argv[1]) if sys.argv[1:] else 100
    for name, case in CASES.items():
        results = pd.DataFrame([repetition(*case, seed) for seed in range(n_repetitions)])
        print(f"\n{name}, {n_repetitions} repetitions")
        print(results.agg(["mean", "sem"]).T.round(4).to_string(), flush=True)
