"""Bounds from counting error patterns. See docs/theory/vc.md.

Equation numbers are those of Oneto, Ridella and Anguita (2022). Each holds with an attacker as
it does without, given the robust risk and the robust patterns.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import gammaln, logsumexp

from riskbound.bounds.binomial import SAFETY
from riskbound.bounds.result import Bound, bound, checked_delta, require_form
from riskbound.inputs import check_int


def log_growth(dimension: int, n: int) -> float:
    """Bound the VC entropy of any `n` rows by Sauer's lemma.

    Parameters
    ----------
    dimension : int
        The VC dimension.
    n : int
        The number of rows.

    Returns
    -------
    float
        ln Σ C(n, i), over all i ≤ dimension.

    References
    ----------
    docs/theory/vc.md has the proof.

    Examples
    --------
    >>> from riskbound.bounds import log_growth
    >>> round(float(log_growth(3, 1000)), 3)
    18.932
    """
    sizes = np.arange(min(check_int("dimension", dimension, least=0), check_int("n", n)) + 1)
    logs = gammaln(n + 1) - gammaln(sizes + 1) - gammaln(n - sizes + 1)
    return float(logsumexp(logs) * SAFETY + 1e-15 * gammaln(n + 1))


def entropy_bound(
    empirical: float, entropy: float, n: int, *, confidence_level: float = 0.95, form: str = "tight"
) -> Bound:
    """Bound the error rate from the sample's VC entropy.

    Parameters
    ----------
    empirical : float
        The error rate on the sample.
    entropy : float
        The log of the number of error patterns on the sample, or an upper bound on it.
    n : int
        The number of rows.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.
    form : {"tight", "paper"}, default="tight"
        "paper" is eq 16 of Oneto et al., or under attack eq 27. "tight" has smaller constants.

    Returns
    -------
    Bound
        The bound on the error rate.

    References
    ----------
    Oneto, Ridella and Anguita, The benefits of adversarial defense in generalization,
    Neurocomputing 505, 2022.

    Examples
    --------
    >>> from riskbound.bounds import entropy_bound
    >>> round(float(entropy_bound(0.1, 20, 1000).value), 3)
    0.377
    """
    delta = checked_delta(empirical, n, confidence_level, entropy=entropy)
    require_form(form, "tight", "paper")
    if form == "paper":
        complexity = 3 * np.sqrt(entropy / n)
        confidence = 3 * np.sqrt(2 * np.log(4 / delta) / n)
    else:
        complexity = np.sqrt(2 * entropy / n)
        confidence = np.sqrt(2 * np.log(1 / delta) / n)
    note = "Bounds the error rate, given an upper count of the patterns."
    return bound(True, note, empirical=empirical, complexity=complexity, confidence=confidence)


def vc_bound(
    empirical: float, dimension: int, n: int, *, confidence_level: float = 0.95, form: str = "tight"
) -> Bound:
    """Bound the error rate from a VC dimension.

    Parameters
    ----------
    empirical : float
        The error rate on the sample.
    dimension : int
        The VC dimension. For linear classifiers of d features it is d + 1, with or without an
        attack.
    n : int
        The number of rows.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.
    form : {"tight", "textbook", "relative"}, default="tight"
        "tight" uses Sauer's sum, and "textbook" its simplification (e n / dimension)^dimension.
        "relative" is the smallest when the empirical error is near 0. Choose before you see the
        error.

    Returns
    -------
    Bound
        The bound on the error rate.

    References
    ----------
    docs/theory/vc.md has the proof.

    Examples
    --------
    >>> from riskbound.bounds import vc_bound
    >>> round(float(vc_bound(0.1, 3, 1000).value), 3)
    0.333
    """
    delta = checked_delta(empirical, n, confidence_level)
    require_form(form, "tight", "textbook", "relative")
    note = "Bounds the error rate."
    if form == "relative":
        rate = (log_growth(dimension, 2 * n) + np.log(4 / delta)) / n
        return bound(
            True, note, empirical=empirical, complexity=2 * np.sqrt(empirical * rate) + 4 * rate
        )
    growth = log_growth(dimension, n)
    if form == "textbook":
        if not 1 <= dimension <= n:
            raise ValueError(f"The textbook form needs 1 ≤ dimension ≤ n; got {dimension} and {n}.")
        growth = dimension * np.log(math.e * n / dimension)
    complexity = np.sqrt(2 * growth / n)
    confidence = np.sqrt(np.log(1 / delta) / (2 * n))
    return bound(True, note, empirical=empirical, complexity=complexity, confidence=confidence)


def local_entropy_bound(
    empirical: float, entropy: Callable[[float], float], n: int, *, confidence_level: float = 0.95
) -> Bound:
    """Evaluate the local VC entropy bound: eqs 20 and 22 of Oneto et al., or under attack eq 30.

    Parameters
    ----------
    empirical : float
        The error rate on the sample.
    entropy : callable
        `entropy(r)` is the log of the number of error patterns whose mean is at most r.
    n : int
        The number of rows.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.

    Returns
    -------
    Bound
        The formula's value. It is marked as not proven, since the paper's constants have not been
        verified.

    References
    ----------
    Oneto, Ridella and Anguita, The benefits of adversarial defense in generalization,
    Neurocomputing 505, 2022.

    Examples
    --------
    >>> from riskbound.bounds import local_entropy_bound
    >>> round(float(local_entropy_bound(0.1, lambda r: 20 * r, 10_000).value), 3)
    0.33
    """
    x = np.log(9 / checked_delta(empirical, n, confidence_level))

    def reachable(r: float) -> float:
        """Find the greatest entropy T that the radius r, widened in turn by T, can hold."""
        return descend(lambda T: entropy(min(1.0, r + 3 * np.sqrt((T + 2 * x) / n))), entropy(1.0))

    def at(K: float) -> Bound:
        """Work out the bound for one value of the paper's constant K."""
        rate = 36 * K**2 / n
        r = descend(lambda r: rate * (reachable(r) + 2 * x), rate * (entropy(1.0) + 2 * x))
        note = "An estimate: the paper's constants have not been verified."
        return bound(False, note, empirical=empirical * K / (K - 1), complexity=r / K)

    return min(map(at, 1 + np.geomspace(1e-6, 1e3, 400)), key=float)


def descend(step: Callable[[float], float], start: float) -> float:
    """Approach from above the greatest fixed point below `start` of a function that never falls."""
    value = start
    for _ in range(10_000):
        if (lower := step(value)) >= value:
            break
        value = lower
    return float(value)
