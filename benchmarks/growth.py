"""How time and memory grow with ten times the rows, or the features. One core."""

import sys
import tracemalloc
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits
from timing import timed

from riskbound import CertifiedClassifier, RobustLinearClassifier, RobustLinearSVC

SHAPES = {
    "rows": [(1000, 100), (10_000, 100), (100_000, 100)],
    "features": [(2000, 100), (2000, 1000), (2000, 10_000)],
}
SVM = RobustLinearSVC(eps=0.05, C=0.01)
WORK = {
    "`RobustLinearClassifier`": RobustLinearClassifier(eps=0.05, radius=3),
    "`RobustLinearSVC`": SVM,
    "the same without an attack": RobustLinearSVC(C=0.01),
    "the same under L2": RobustLinearSVC(eps=0.3, attack_norm=2, C=0.01),
    "`holdout` of the model `linear`": CertifiedClassifier("linear", eps=0.05, random_state=0),
    **{
        f"`{method}` of the SVM": CertifiedClassifier(SVM, method=method, random_state=0)
        for method in ("rademacher", "pac-bayes", "compression")
    },
}


def rows(n, d):
    """Gaussian classes that differ by 1/j in feature j, so that more features add little."""
    rng = np.random.default_rng(0)
    y = rng.choice([-1, 1], n)
    return rng.normal(size=(n, d)) + np.outer(y, 1 / np.arange(1, d + 1)), y


def cost(model, n, d):
    """Seconds, and the most memory in use, the rows included."""
    X, y = rows(n, d)
    tracemalloc.start()
    seconds, _ = timed(partial(model.fit, X, y))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # Tracing slows short fits, which would flatter the ratios.
    if seconds < 200:
        seconds, _ = timed(partial(model.fit, X, y), 3 if seconds < 1 else 1)
    return seconds, (peak + X.nbytes) / 1e6


if __name__ == "__main__":
    threadpool_limits(1)
    for model in list(WORK.values())[:2]:
        model.fit(*rows(1000, 1000))  # loads the compiled code
    for axis in sys.argv[1:] or SHAPES:
        sizes = " | ".join(f"{n:,} x {d:,}" for n, d in SHAPES[axis])
        print(f"| work | {sizes} | time grows | memory grows |\n|" + " --- |" * 6)
        for name, model in WORK.items():
            costs = np.array([cost(model, *shape) for shape in SHAPES[axis]])
            cells = [f"{seconds:.2f} s, {memory:.0f} MB" for seconds, memory in costs]
            cells += [f"{one:.1f}, {two:.1f}" for one, two in (costs[1:] / costs[:-1]).T]
            print(f"| {name} |", " | ".join(cells), "|", flush=True)
        print()
