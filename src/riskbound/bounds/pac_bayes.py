"""The PAC-Bayes-kl inequality. See docs/theory/pac-bayes.md."""

import numpy as np

from riskbound.bounds.binomial import kl_upper
from riskbound.bounds.result import Bound, bound, checked_delta


def pac_bayes_bound(
    empirical: float,
    divergence: float,
    n: int,
    *,
    factor: float = 2.0,
    confidence_level: float = 0.95,
) -> Bound:
    """A vote's error rate, from its voters' mean error and their KL divergence from a prior.

    The `factor` 2 takes the bound from a random voter to the vote. With 1, it is the voter's.

    References
    ----------
    Langford, Tutorial on Practical Prediction Theory for Classification, JMLR 6, 2005.

    Examples
    --------
    >>> from riskbound.bounds import pac_bayes_bound
    >>> round(float(pac_bayes_bound(0.05, 10, 1000).value), 3)
    0.211
    """
    delta = checked_delta(empirical, n, confidence_level, divergence=divergence, factor=factor)
    voter = kl_upper(empirical, (divergence + np.log((n + 1) / delta)) / n)
    note = f"Bounds {factor:g} times the error rate of a random voter."
    return bound(True, note, empirical=factor * empirical, complexity=factor * (voter - empirical))
