"""Choosing a threshold under attack, over one verification of the same rows, in CPU seconds.

One verification is `certify` of the model as it is, which checks the rows in the same way, or
`robust_error`, which does not. The models are fitted to 600 rows of two classes of waveform, and
each feature moves by 0.05 standard deviations, or by the first argument. The RBF SVM also faces
twice that attack. It takes half a minute at the default.
"""

import gc
import sys
import time
import warnings

from shared_data import table
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from riskbound import Attack, certify, certify_threshold, robust_error

N_TRAINING = 600
TREES = GradientBoostingClassifier(n_estimators=50, random_state=0)
CALIBRATED = CalibratedClassifierCV(SVC(), cv=3)
MODELS = {
    "RBF SVM": SVC(),
    "calibrated SVM": CALIBRATED,
    "calibrated trees": CalibratedClassifierCV(TREES, cv=3),
    "soft vote": VotingClassifier(
        [("svm", CALIBRATED), ("trees", TREES), ("linear", LogisticRegression())], voting="soft"
    ),
}
GOALS = {
    "recall>=0.8": {"require": "recall>=0.8"},
    "precision>=0.8": {"require": "precision>=0.8"},
    "abstain, error<=0.1": {"require": "error<=0.1", "abstain": True},
}
SHOWN = "recall", "precision", "auc", "error", "coverage"


def cpu_seconds(function, *arguments, **options):
    # A full collection takes longer than the shortest work, and would fall on either side.
    gc.collect()
    start = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - start, result


def measure(name, X, y, attack, sizes=(40, 1000)):
    model = MODELS[name].fit(X[:N_TRAINING], y[:N_TRAINING])
    # Loading compiled code is no part of either side.
    certify(model, X[-200:], y[-200:], attack=attack)
    for n in sizes:
        rows = X[N_TRAINING : N_TRAINING + n], y[N_TRAINING : N_TRAINING + n]
        once, _ = cpu_seconds(certify, model, *rows, attack=attack)
        bare, _ = cpu_seconds(robust_error, model, *rows, attack=attack)
        for goal, options in GOALS.items():
            seconds, found = cpu_seconds(certify_threshold, model, *rows, attack=attack, **options)
            shown = [each for each in found.scorecard.certificates if each.metric in SHOWN]
            bounds = ", ".join(f"{each.metric} {each.bound:.3f}" for each in shown)
            times = f"{seconds:.2f} s | {seconds / once:.1f} | {seconds / bare:.1f}"
            print(
                f"| {name} | {attack.moves:g} | {n:,} | {goal} | {times} | {bounds} |", flush=True
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    X, y = table("waveform", [0, 1])
    print("| model | sd | rows | goal | time | over `certify` | over `robust_error` | bounds |")
    print("|" + " --- |" * 8)
    eps = float(sys.argv[1]) if sys.argv[1:] else 0.05
    X = StandardScaler().fit_transform(X)
    for name in MODELS:
        measure(name, X, y, Attack(eps))
    measure("RBF SVM", X, y, Attack(2 * eps))
