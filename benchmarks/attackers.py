"""Training against the attack as given, or against the symmetric box around it, over five seeds.

Both models are certified under the attack as given, on the same half of the rows.
"""

import warnings

import numpy as np
from joblib import Parallel, delayed
from shared_data import find
from sklearn.model_selection import train_test_split

from riskbound import Attack, CertifiedClassifier, certify
from riskbound.data import ReadOptions, load

SEEDS = range(5)
# The file, the moves, and the classes that attack.
CASES = {
    "credit: `bad` raise Income by 50, Assets by 2,000 and Seniority by 3": (
        "credit",
        {"Income": (0, 50), "Assets": (0, 2000), "Seniority": (0, 3)},
        ["bad"],
    ),
    "credit: `bad` raise Income by 50 or hide it, and claim a fixed Job": (
        "credit",
        {"Income": [(0, 50), "blank"], "Job": ["fixed"]},
        ["bad"],
    ),
    "churn: all lower every number by 0.5sd": ("churn", {"*": ("-0.5sd", 0)}, None),
    "churn: `yes` lower every number by 0.5sd": ("churn", {"*": ("-0.5sd", 0)}, ["yes"]),
}


def bounds(name, moves, classes, model, seed):
    warnings.simplefilter("ignore")
    rows = load(str(find(f"{name}.csv.gz")), ReadOptions())
    X, X_test, y, y_test = train_test_split(rows.X, rows.y, test_size=0.5, random_state=seed)
    threat = Attack(moves, classes=classes).on(X, X)
    given = Attack.from_threat(threat)
    box = Attack(
        {
            X.columns[j]: [(-move.radius, move.radius), *move.categories, *[None] * move.may_blank]
            for j, move in threat.moves.items()
        }
    )
    models = [
        CertifiedClassifier(model, attack=each, random_state=seed).fit(X, y)
        for each in (None, box, given)
    ]
    return [certify(each, X_test, y_test, attack=given).bound for each in models]


if __name__ == "__main__":
    print("| data and attack | model | undefended | against the box | as given |\n|" + " --- |" * 5)
    for title, case in CASES.items():
        for model in ("linear", "trees"):
            found = Parallel(-1)(delayed(bounds)(*case, model, seed) for seed in SEEDS)
            cells = " | ".join(f"{each:.3f}" for each in np.mean(found, axis=0))
            print(f"| {title} | `{model}` | {cells} |", flush=True)
