"""How much of a model's exact error under attack `find_attacks` finds."""

from types import SimpleNamespace

import numpy as np
from shared_data import images, table
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import timed
from xgboost import XGBClassifier

from riskbound import Attack, find_attacks, robust_error

N_ROWS = 300
MODELS = {
    "logistic": lambda: make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=500)),
    "XGBoost": lambda: XGBClassifier(n_estimators=100, n_jobs=1),
    "forest": lambda: RandomForestClassifier(50, random_state=0),
}


def cases():
    spam, soil = table("spambase"), table("landsat")
    yield "spambase, L∞ 0.1sd", spam, Attack(0.1 * spam[0].std(axis=0))
    yield "spambase, L2 0.3sd", spam, Attack(0.3 * spam[0].std(axis=0), norm=2)
    yield "landsat, L∞ 0.2sd", soil, Attack(0.2 * soil[0].std(axis=0))
    pixels = images("mnist.npz", [5, 6], 3000)
    yield "MNIST 5 v 6, L∞ 0.05", pixels, Attack(0.05, feature_range=(0, 1))


if __name__ == "__main__":
    print("| data and attack | model | clean | robust error | with scores | answers alone | time |")
    print("| --- " * 7 + "|")
    threadpool_limits(1)
    for name, (X, y), attack in cases():
        order = np.random.default_rng(0).permutation(len(y))
        X, y = X[order], np.unique(y, return_inverse=True)[1][order]
        new = X[:N_ROWS], y[:N_ROWS]
        for kind, make in MODELS.items():
            model = make().fit(X[N_ROWS:], y[N_ROWS:])
            exact, shares, times = robust_error(model, *new, attack=attack), [], []
            for asked in (model, SimpleNamespace(predict=model.predict)):
                seconds, found = timed(
                    lambda: find_attacks(asked, *new, attack=attack, random_state=0)  # noqa: B023
                )
                assert not np.any(found.fooled & exact.proven)
                shares.append(f"{found.lower / exact.upper:.0%}")
                times.append(seconds)
            error = (
                f"{exact.upper:.1%}" if exact.exact else f"{exact.lower:.1%} to {exact.upper:.1%}"
            )
            cells = name, kind, f"{exact.clean_error:.1%}", error, *shares, f"{max(times):.0f} s"
            print(f"| {' | '.join(cells)} |", flush=True)
