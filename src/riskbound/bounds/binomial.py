"""Upper confidence limits for a mean of independent values in [0, 1]."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import betainccinv, rel_entr

from riskbound.inputs import check_int, failure_probability

# Special functions are good to a few units in the last place; this is far more.
SAFETY = 1 + 1e-12


def clopper_pearson(errors: int, n: int, *, confidence_level: float = 0.95) -> float:
    """Give the exact upper confidence limit on an error rate, from a count of errors.

    Parameters
    ----------
    errors : int
        The number of errors.
    n : int
        The number of independent trials.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.

    Returns
    -------
    float
        The largest error rate that the count does not rule out.

    References
    ----------
    Langford, Tutorial on Practical Prediction Theory for Classification, JMLR 6, 2005.

    Examples
    --------
    >>> from riskbound.bounds import clopper_pearson
    >>> round(float(clopper_pearson(5, 100)), 3)
    0.102
    """
    delta = failure_probability(confidence_level)
    if check_int("errors", errors, least=0) > check_int("n", n):
        raise ValueError(f"There cannot be {errors} errors in {n} rows.")
    return (
        1.0 if errors == n else min(1.0, float(betainccinv(errors + 1, n - errors, delta)) * SAFETY)
    )


def kl_upper(mean: float, divergence: float) -> float:
    """Invert the Kullback-Leibler divergence between two Bernoulli distributions.

    Parameters
    ----------
    mean : float
        The observed mean, from 0 to 1.
    divergence : float
        The largest divergence to allow.

    Returns
    -------
    float
        The largest p with kl(mean ‖ p) ≤ divergence.

    References
    ----------
    Langford, Tutorial on Practical Prediction Theory for Classification, JMLR 6, 2005.

    Examples
    --------
    >>> from riskbound.bounds import kl_upper
    >>> round(float(kl_upper(0.1, 0.01)), 3)
    0.148
    """
    if not (0 <= mean <= 1 and divergence >= 0):
        raise ValueError(f"Need a mean in [0, 1] and a divergence ≥ 0; got {mean}, {divergence}.")
    return upper_end(lambda p: rel_entr(mean, p) + rel_entr(1 - mean, 1 - p) <= divergence, mean)


def binomial_limit(hits: float, misses: float, delta: float) -> float:
    """Compute Clopper-Pearson's upper limit, also for no trials and for a forecast's fractions."""
    return min(1.0, float(betainccinv(hits + 1, misses, delta)) * SAFETY) if misses > 0 else 1.0


def hoeffding_limit(hits: float, misses: float, delta: float) -> float:
    """Compute Hoeffding's upper limit, in its kl form, on the mean of values in [0, 1].

    The values are independent. `hits` is their sum, and `misses` what that lacks of n.
    """
    if misses <= 0:
        return 1.0
    return kl_upper(max(hits, 0) / (n := hits + misses), math.log(1 / delta) / n)


def hoeffding_bentkus_limit(hits: float, misses: float, delta: float) -> float:
    """Take the lesser of Hoeffding's and Bentkus's upper limits on the mean of values in [0, 1].

    The arguments are those of `hoeffding_limit`, and the result is never larger. See
    docs/theory/means.md.
    """
    whole = math.ceil(hits)
    by_bentkus = binomial_limit(whole, round(hits + misses) - whole, delta / math.e)
    return min(hoeffding_limit(hits, misses, delta), by_bentkus)


def upper_end(is_possible: Callable[[float], bool | np.bool_], low: float) -> float:
    """Bisect for a rate just above those that are possible, which form an interval from `low`."""
    high = 1.0
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if is_possible(middle) else (low, middle)
    return min(1.0, high * SAFETY)
