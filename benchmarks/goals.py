"""Training for a goal, against balanced scikit-learn models that get the same split and rule."""

import warnings

import numpy as np
import pandas as pd
from shared_data import find
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from riskbound import CertifiedClassifier, certify_metrics, certify_threshold

SEEDS = range(2)
# The data, the metric that is left to compete on, and the goal.
TASKS = [
    ("loans", "fpr", {"positive": "bad", "require": "recall>=0.7"}),
    ("churn", "recall", {"positive": "yes", "require": "precision>=0.8"}),
    ("credit", "cost", {"positive": "bad", "costs": {"bad": 5, "good": 1}}),
]


def peers(goal):
    weights = goal.get("costs", "balanced")
    linear = LogisticRegression(max_iter=2000)
    return weights, {
        "logistic regression": make_pipeline(SimpleImputer(), StandardScaler(), linear),
        "gradient boosting": make_pipeline(HistGradientBoostingClassifier(random_state=0)),
    }


def bounds(name, metric, goal, seed):
    frame = pd.read_csv(find(f"{name}.csv.gz"))
    X, y = frame.iloc[:, :-1], frame["class"].to_numpy()
    ours = CertifiedClassifier("auto", **goal, metrics=metric, random_state=seed, n_jobs=-1)
    found = {"riskbound": ours.fit(X, y).scorecard_[metric].bound}
    X, counted = pd.get_dummies(X).to_numpy(float), np.isin(np.arange(len(y)), ours.counted_rows_)
    weights, models = peers(goal)
    for peer, model in models.items():
        weight = {
            f"{model.steps[-1][0]}__sample_weight": compute_sample_weight(weights, y[~counted])
        }
        rows = model.fit(X[~counted], y[~counted], **weight), X[counted], y[counted]
        if "require" in goal:
            card = certify_threshold(*rows, **goal, metrics=metric, random_state=seed).scorecard
        else:
            card = certify_metrics(*rows, **goal, metrics=metric)
        found[peer] = card[metric].bound
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| data | bound on | riskbound | logistic regression | gradient boosting |")
    print("|" + " --- |" * 5)
    for task in TASKS:
        means = pd.DataFrame([bounds(*task, seed) for seed in SEEDS]).mean()
        print("|", " | ".join([*task[:2], *(f"{each:.3f}" for each in means)]), "|", flush=True)
