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
    """Bound the error rate of a weighted vote by the PAC-Bayes inequality.

    Parameters
    ----------
    empirical : float
        The voters' mean error rate on the sample.
    divergence : float
        The Kullback-Leibler divergence of the voters' distribution from a prior.
    n : int
        The number of rows.
    factor : float, default=2.0
        The factor 2 takes the bound from a random voter to the vote. With 1, the bound is the
        random voter's.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.

    Returns
    -------
    Bound
        The bound on the error rate.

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
