"""A finite population, on which an attacker can try every change. Nothing here calls riskbound."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

JOBS = ["clerk", "cook", "nurse", "pilot"]
_SIZE, _STEPS = 4000, 9


@dataclass(frozen=True)
class FiniteWorld:
    """Wavy bands of classes in two numbers, a and b. A table also has a job, and gaps in a."""

    n_classes: int = 2
    is_table: bool = False

    @cached_property
    def rows(self):
        rng = np.random.default_rng(0)
        X = pd.DataFrame(rng.normal(size=(_SIZE, 2)).round(3), columns=["a", "b"])
        score, job = X.a + X.b + np.sin(3 * X.b), rng.integers(len(JOBS), size=_SIZE)
        if self.is_table:
            score += np.array([-0.4, 0, 0.2, 0.9])[job]
            X = X.assign(a=X.a.where(rng.random(_SIZE) > 0.25), job=np.take(JOBS, job))
        y = pd.qcut(score + rng.normal(0, 0.2, _SIZE), self.n_classes, labels=False)
        return X, y.to_numpy()

    def draw(self, n, rng):
        """With replacement, so that the rows are independent."""
        (X, y), chosen = self.rows, rng.integers(_SIZE, size=n)
        return X.iloc[chosen].reset_index(drop=True), y[chosen]


@dataclass(frozen=True)
class GridAttacker:
    """It tries a grid of changes through `predict` alone, so it can only understate the risk."""

    a: tuple[float, float]
    b: tuple[float, float]
    norm: float = np.inf
    jobs: tuple[str, ...] = ()
    blanks_a: bool = False
    classes: tuple[int, ...] | None = None

    def changes(self, size):
        ends = np.array([self.a, self.b]) * size * (1 - 1e-6)
        shifts = np.array(list(product(*(np.linspace(*each, _STEPS) for each in ends))))
        lengths = np.linalg.norm(shifts / np.abs(ends).max(axis=1).clip(1e-300), self.norm, axis=1)
        shifts = np.unique([(0, 0), *(shifts / np.maximum(lengths, 1)[:, None])], axis=0)
        blanks = [(np.nan, each) for each in np.unique(shifts[:, 1])] * self.blanks_a
        return product([*shifts, *blanks], [None, *self.jobs])

    def fooled(self, predict, X, y, size=1.0):
        found = predict(X) != y
        attacks = np.isin(y, y if self.classes is None else self.classes)
        for (a, b), job in self.changes(size) if size else ():
            if (is_open := attacks & ~found).any():
                rows = X[is_open]
                rows = rows.assign(a=rows.a + a, b=rows.b + b, **({"job": job} if job else {}))
                found[is_open] = predict(rows) != y[is_open]
        return found
