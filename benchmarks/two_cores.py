"""sweep and diagnose with two workers against one. MNIST 5 v 6; starting the workers counts."""

import pandas as pd
from joblib.externals.loky import get_reusable_executor
from shared_data import images
from threadpoolctl import threadpool_limits
from timing import HEADER, report, timed

from riskbound import diagnose, sweep

X, y = images("mnist.npz", [5, 6])
WORK = {
    "`sweep`, 12 settings": lambda n_jobs: sweep(
        X, y, eps=[0.02, 0.05, 0.1, 0.2, 0.3], radius=[1, 10], random_state=0, n_jobs=n_jobs
    ),
    "`diagnose`, 25 settings": lambda n_jobs: diagnose(
        X, y, standardize=False, random_state=0, n_jobs=n_jobs
    ),
}

if __name__ == "__main__":
    threadpool_limits(1)
    print(HEADER)
    for name, work in WORK.items():
        one, serial = timed(lambda: work(1))  # noqa: B023
        for start in ("", ", workers already running"):
            two, parallel = timed(lambda: work(2))  # noqa: B023
            pd.testing.assert_frame_equal(serial.table, parallel.table, check_exact=True)
            report(f"{name}, two cores{start}", "one core", one, two)
        get_reusable_executor().shutdown()
