"""A proven precision or recall, and how much of the other is left: against MAPIE's controller.

Both sides get the same model's scores for the same rows. A refusal scores 0.
"""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from mapie.risk_control import BinaryClassificationController
from shared_data import find
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, recall_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from riskbound import certify_threshold

SEEDS, N_TRAINING, N_COUNTED = range(20), 1500, 1000
MODELS = {
    "spambase": make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000)),
    "churn": LGBMClassifier(verbose=-1, n_jobs=1),
}
TASKS = {"spambase": {"precision": 0.9, "recall": 0.95}, "churn": {"precision": 0.8, "recall": 0.8}}
OPTIONS = "bonferroni_holm", "bonferroni", "fixed_sequence", "split_fixed_sequence"


@cache
def rows_of(name):
    return pd.read_csv(find(f"{name}.csv.gz"))


def scored(name, seed):
    """Scores and labels: out of fold on the training rows, on the counted rows, and on the rest."""
    frame = rows_of(name).sample(frac=1, random_state=seed)
    X = pd.get_dummies(frame.iloc[:, :-1]).to_numpy(float)
    y = (frame["class"] == frame["class"].value_counts().idxmin()).to_numpy(int)
    first, model = slice(N_TRAINING), MODELS[name]
    scores = model.fit(X[first], y[first]).predict_proba(X)[:, 1]
    scores[first] = cross_val_predict(model, X[first], y[first], method="predict_proba")[:, 1]
    ends = [N_TRAINING, N_TRAINING + N_COUNTED]
    return list(zip(np.split(scores, ends), np.split(y, ends), strict=True))


def by_mapie(option, metric, level, pilot, counted):
    def probabilities(scores):
        return np.column_stack([1 - np.ravel(scores), np.ravel(scores)])

    chosen = {} if option == OPTIONS[0] else {"fwer_method": option}
    controller = BinaryClassificationController(probabilities, metric, level, 0.95, **chosen)
    if option == "split_fixed_sequence":
        controller.learn_fixed_sequence_order(*pilot)
    return controller.calibrate(*counted).best_predict_param


def by_riskbound(metric, level, pilot, counted, seed):
    found = certify_threshold(
        None, *counted, require=f"{metric}>={level}", pilot=pilot, random_state=seed
    )
    return found.threshold if found.met else None


def results(name, seed):
    pilot, counted, (scores, y) = scored(name, seed)
    for metric, level in TASKS[name].items():
        thresholds = {each: by_mapie(each, metric, level, pilot, counted) for each in OPTIONS}
        thresholds["riskbound"] = by_riskbound(metric, level, pilot, counted, seed)
        thresholds["riskbound, no pilot"] = by_riskbound(metric, level, None, counted, seed)
        other = recall_score if metric == "precision" else precision_score
        found = {k: 0.0 if t is None else other(y, scores >= t) for k, t in thresholds.items()}
        yield {"guarantee": f"{name}, {metric} {level}", **found}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = [each for name in TASKS for seed in SEEDS for each in results(name, seed)]
    table = pd.DataFrame(rows).groupby("guarantee", sort=False).mean()
    print("| guarantee |", " | ".join(table), "|\n|" + " --- |" * (1 + table.shape[1]))
    for guarantee, *values in table.itertuples():
        print("|", guarantee, "|", " | ".join(f"{each:.3f}" for each in values), "|")
