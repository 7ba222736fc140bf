"""An upper confidence band for a whole distribution function. See docs/theory/curve.md."""

from functools import lru_cache

import numpy as np
from scipy.special import betainccinv, gammaln, xlogy
from scipy.stats import poisson

from riskbound.bounds.binomial import SAFETY, binomial_limit
from riskbound.inputs import Array

_LIMITS_AT_ONCE = 64
_ROUNDS = 4
# Beyond this, the exact band takes seconds, and a union bound is hardly wider.
_MOST_ROWS_EXACT = 20_000


def simultaneous_limit(hits: float, misses: float, delta: float) -> float:
    """Give the upper limit for one count in a band that holds at all counts at once."""
    if not 0 < (n := hits + misses) <= _MOST_ROWS_EXACT:
        return binomial_limit(hits, misses, delta / max(n, 1))
    return float(simultaneous_limits(round(n), delta)[round(hits)])


@lru_cache(maxsize=16)
def simultaneous_limits(n: int, delta: float) -> Array:
    """Compute upper confidence limits for all counts from 0 to `n`, which hold at once.

    Entry k bounds the rate of every event, in a nested family, that k of n rows fall in. They are
    Clopper-Pearson limits, at a level that makes all of them hold at once.
    """
    safe = delta / n
    level = delta / usual_divisor(n)
    for _ in range(_ROUNDS if n <= _MOST_ROWS_EXACT else 0):
        failure = crossing_probability(_limits(n, level))
        safe = max(safe, level) if failure <= delta else safe
        level = min(delta, level * (0.995 * delta / failure) ** 1.1)
    return np.append(_limits(n, safe), 1.0)


def usual_divisor(n: int) -> float:
    """Estimate, rather too low, how many times smaller than δ the band's level is."""
    return float((1 + np.log(n)) ** 1.5)


def _limits(n: int, level: float) -> Array:
    """Compute the Clopper-Pearson limit at this level for each count below `n`."""
    counts = np.arange(n)
    return np.asarray(np.minimum(1, betainccinv(counts + 1, n - counts, level) * SAFETY))


def crossing_probability(limits: Array) -> float:
    """Bound from above the chance that some (k + 1)-th of n sorted uniform values exceeds limit k.

    The values are a Poisson process that is given n arrivals. Paths that are cut off for speed
    count as crossings, which errs on the safe side.
    """
    n = len(limits)
    means = n * np.diff(limits, prepend=0)
    # After limit k, entry j is the chance of k + 1 + j arrivals so far, and no crossing.
    alive = np.ones(1)
    width = int(8 * np.sqrt(n)) + 10
    for start in range(0, n, _LIMITS_AT_ONCE):
        block = means[start : start + _LIMITS_AT_ONCE]
        alive = _after_limits(alive, block)[: min(width, n - start - len(block) + 1)]
    return float(1 - alive[0] * np.exp(-n * (1 - limits[-1])) / poisson.pmf(n, n)) + 1e-10


def _after_limits(alive: Array, means: Array) -> Array:
    """Carry the paths past some limits, before each of which so many arrivals are expected.

    A path that is as many arrivals ahead as there are limits cannot cross, and takes a single step.
    """
    n_limits = len(means)
    near = alive[:n_limits]
    far = alive[n_limits:]
    length = n_limits + _most_arrivals(means.sum())
    for chances in _poisson(means, _most_arrivals(means.max())):
        near = np.convolve(near, chances)[1:length]
    after = np.zeros(len(far) + length)
    after[: len(near)] = near
    if len(far):
        far = np.convolve(far, _poisson(means.sum(keepdims=True), length)[0])
        after[: len(far)] += far
    return after


def _most_arrivals(mean: float) -> int:
    """Give a number of arrivals that is reached too seldom for a double to show."""
    return int(mean + 10 * np.sqrt(mean)) + 12


def _poisson(means: Array, n_counts: int) -> Array:
    """Give, for each of these means, the chance of each number of arrivals below `n_counts`."""
    counts = np.arange(n_counts)
    return np.asarray(np.exp(xlogy(counts, means[:, None]) - means[:, None] - gammaln(counts + 1)))
