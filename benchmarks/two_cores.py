"""Two cores against one, with results that must be identical. It takes about three minutes.

Starting the workers counts. Short work is timed up to five times, and the median is shown. The
first line shows what the machine itself gains, on compiled work with no serial part. Words on the
command line choose the lines that hold them.
"""

import gc
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
import pandas as pd
from joblib.externals.loky import get_reusable_executor
from shared_data import images
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits
from timing import HEADER, report, timed
from xgboost import XGBClassifier

from riskbound import certify, certify_table, diagnose, robust_error, sweep

N_TRAINING = 4000
SECONDS_TO_REPEAT = 4


@cache
def digits():
    return images("mnist.npz", [5, 6])


@cache
def on_digits(kind):
    """A model of MNIST 5 v 6, and the rows that it has not seen."""
    X, y = digits()
    model = {
        "trees": XGBClassifier(n_estimators=200, max_depth=5, learning_rate=0.1, n_jobs=1),
        "forest": RandomForestClassifier(200, max_depth=10, random_state=0),
        "network": MLPClassifier((64, 64), max_iter=15, random_state=0),
    }[kind]
    return model.fit(X[:N_TRAINING], y[:N_TRAINING] - 5), X[N_TRAINING:], y[N_TRAINING:] - 5


def sorting():
    numbers = np.random.default_rng(0).random(200_000)

    def work(n_jobs):
        with ThreadPoolExecutor(n_jobs) as pool:
            return list(pool.map(lambda _: np.sort(numbers, kind="stable")[0], range(40)))

    return work


def sweeping():
    settings = {"eps": [0.02, 0.05, 0.1, 0.2, 0.3], "radius": [1, 10], "random_state": 0}
    return lambda n_jobs: sweep(*digits(), n_jobs=n_jobs, **settings).table


def diagnosing():
    return lambda n_jobs: diagnose(*digits(), standardize=False, n_jobs=n_jobs).table


def attacking(kind, n_rows, eps):
    model, X, y = on_digits(kind)
    # Only hard rows call for some of the compiled code, and loading it is no part of either side.
    robust_error(model, X[:n_rows], y[:n_rows], eps=eps)

    def work(n_jobs):
        found = robust_error(model, X[:n_rows], y[:n_rows], eps=eps, n_jobs=n_jobs)
        return np.column_stack([found.proven, found.fooled, found.examples])

    return work


def certifying(kind, n_rows, eps):
    model, X, y = on_digits(kind)
    robust_error(model, X[:n_rows], y[:n_rows], eps=eps)
    return lambda n_jobs: [certify(model, X[:n_rows], y[:n_rows], eps=eps, n_jobs=n_jobs).bound]


def predicting(n_rows):
    X, y = make_classification(n_rows, 20, n_informative=10, weights=[0.6], random_state=0)
    X = pd.DataFrame(X).add_prefix("x")
    model = XGBClassifier(n_estimators=100, max_depth=4, n_jobs=1)
    model.fit(X[:N_TRAINING], y[:N_TRAINING])
    counted = X.assign(label=y)[N_TRAINING : 2 * N_TRAINING]
    run = certify_table(counted, label="label", model=model, eps=0.1)
    return lambda n_jobs: run.stable(X, n_jobs=n_jobs)


# Each entry prepares its work, which takes the number of cores.
WORK = {
    "the machine: 40 independent sorts": sorting,
    "`sweep`, 12 settings": sweeping,
    "`diagnose`, 25 settings": diagnosing,
    "`robust_error`, 200 boosted trees, 3,000 digits": partial(attacking, "trees", 3000, 0.02),
    "`robust_error`, those trees, 9,000 digits, eps 0.05": partial(attacking, "trees", 9000, 0.05),
    "`robust_error`, a forest of 200, 3,000 digits": partial(attacking, "forest", 3000, 0.02),
    "`certify`, a forest of 200, 3,000 digits": partial(certifying, "forest", 3000, 0.02),
    "`robust_error`, a network, 1,000 digits": partial(attacking, "network", 1000, 0.03),
    "`certify`, a network, 1,000 digits": partial(certifying, "network", 1000, 0.03),
    "`stable`, 100 trees, 300,000 rows": partial(predicting, 300_000),
}


def median_time(work, n_jobs):
    """The median time on so many cores, and the result."""
    times = []
    while len(times) < 5 and sum(times) < SECONDS_TO_REPEAT:
        # A full collection takes as long as the shortest work, and would fall on either side.
        gc.collect()
        seconds, result = timed(partial(work, n_jobs))
        times.append(seconds)
    return float(np.median(times)), result


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    print(HEADER)
    for name, prepare in WORK.items():
        if all(word in name for word in sys.argv[1:]):
            work = prepare()
            one, serial = median_time(work, 1)
            two, parallel = median_time(work, 2)
            pd.testing.assert_frame_equal(
                pd.DataFrame(serial), pd.DataFrame(parallel), check_exact=True
            )
            report(f"{name}, two cores", "one core", one, two)
            get_reusable_executor().shutdown()
