"""Gaffke's limit on a mean of bounded values, or on a ratio of two. See docs/theory/means.md."""

from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from riskbound.bounds.binomial import binomial_limit
from riskbound.inputs import Array, failure_probability

# Each of these decides only how close the limit comes to the exact one, and never its side.
_PRECISION = 1e-9
_NODES_PER_SHIFT = 10
_MOST_NODES = 2**15
_SMALL_TERM = 0.25
_CELLS_AT_ONCE = 2**20


def mean_upper(values: Any, top: float, *, confidence_level: float = 0.95) -> float:
    """Give an upper confidence limit on the mean of bounded values.

    For zeros and ones it is Clopper-Pearson's limit.

    Parameters
    ----------
    values : array of float
        Independent values, which all have the same mean.
    top : float
        The most that a value can be. It must be known before the values are seen.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.

    Returns
    -------
    float
        The largest mean that the values do not rule out.

    References
    ----------
    Gaffke, Three Test Statistics for a Nonparametric One-Sided Hypothesis on the Mean of a
    Nonnegative Variable, Mathematical Methods of Statistics 14, 2005. Its proof is in a preprint:
    Vlassis and Thomas, arXiv:2607.08415, 2026.

    Examples
    --------
    >>> from riskbound.bounds import mean_upper
    >>> costs = [5] * 10 + [1] * 20 + [0] * 470
    >>> round(mean_upper(costs, top=5), 4)
    0.2095
    """
    delta = failure_probability(confidence_level)
    sample = np.asarray(values, dtype=float)
    if sample.ndim != 1 or not (np.isfinite(sample).all() and np.isfinite(top)):
        raise ValueError("values must be a flat list of finite numbers, and top a finite number.")
    if sample.max(initial=top) > top:
        raise ValueError(f"The value {sample.max():g} is above top={top:g}, which none may exceed.")
    # The limit moves with the values when they are shifted or scaled.
    least = sample.min(initial=top)
    if least == top:
        return float(top)
    losses = (sample - least) / (top - least)
    return float(min(top, least + (top - least) * ratio_limit(losses, 1 - losses, delta)))


def ratio_limit(bad: Array, good: Array, delta: float) -> float:
    """Compute an upper confidence limit on E[bad] / E[bad + good], from independent pairs.

    Each pair is at least 0 and adds up to at most 1. If all add up to 1, it bounds the mean of bad.
    """
    if ((bad == 0) | (bad == 1)).all() and ((good == 0) | (good == 1)).all():
        return binomial_limit(float(bad.sum()), float(good.sum()), delta)
    if not good.any():
        return 1.0
    # One further pair, as bad as any can be, stands for all that was not seen.
    bad = np.append(bad, 1.0)
    total = bad + np.append(good, 0.0)

    @cache
    def excess(ratio: float) -> float:
        """Compute by how many normal quantiles the chance of a higher ratio exceeds δ."""
        chance = _chance_above_zero(bad - ratio * total, delta)
        return float(ndtri(np.clip(chance, 1e-300, 1 - 1e-16)) - ndtri(delta))

    # A bracket of a few standard errors spares most of the work.
    observed = bad.sum() / total.sum()
    standard_error = np.linalg.norm(bad - observed * total) / total.sum()
    low = observed if excess(observed) > 0 else 0.0
    high = min(1.0, observed + 2.5 * standard_error)
    while excess(high) > 0:
        low = high
        high = min(1.0, 2 * high - observed)
    root = brentq(excess, low, high, xtol=1e-300, rtol=_PRECISION)
    return min(1.0, float(root) * (1 + 2 * _PRECISION))


def _chance_above_zero(weights: Array, level: float) -> float:
    """Bound from above the chance that a weighted sum of standard exponentials is positive.

    The bound is sharp wherever the chance is anywhere near `level`.
    """
    if weights.max() <= 0:
        return 0.0
    spread = np.sqrt(weights @ weights)
    standardised = weights / spread
    mean = standardised.sum()
    if mean > 4 or weights.min() >= 0:
        return 1.0
    # The transform is inverted along a line that passes near its saddle point, short of any pole.
    shift = min(max(1.0, -mean), 0.5 / standardised.max())
    by_chernoff = float(np.exp(shift * mean + shift**2))
    if by_chernoff < level / 100:
        return by_chernoff

    step = shift / _NODES_PER_SHIFT
    reach, tail = _reach(standardised / (1 - shift * standardised), step * _MOST_NODES)
    nodes = shift + 1j * step * np.arange(np.ceil(reach / step) + 1)
    transform = np.exp(_log_transform(standardised, nodes))
    terms = (transform / nodes).real
    by_trapezoids = step / np.pi * (terms.sum() - terms[0] / 2)
    return float(by_trapezoids + (tail + 1e-12) * transform[0].real)


def _reach(tilted: Array, most: float) -> tuple[float, float]:
    """Find how far up the line to integrate, and bound the rest relative to the line's start."""
    squares = tilted * tilted
    reach = min(most, 7 / np.sqrt(squares.sum()))
    while True:
        scaled = reach**2 * squares
        decay = np.sum(scaled / (1 + scaled))
        tail = np.exp(-np.log1p(scaled).sum() / 2) / (np.pi * decay)
        if tail < _PRECISION or reach >= most:
            return float(reach), float(tail)
        reach = min(most, 2 * reach)


def _log_transform(weights: Array, nodes: Array) -> Array:
    """Compute the log of the sum's moment generating function, -Σ log(1 - s w), at each node s."""
    furthest = abs(nodes[-1])
    scaled = furthest * weights
    is_small = np.abs(scaled) <= _SMALL_TERM
    large, counts = np.unique(weights[~is_small], return_counts=True)
    blocks = np.array_split(nodes, 1 + len(nodes) * len(large) // _CELLS_AT_ONCE)
    of_large = np.concatenate([-np.log(1 - np.outer(block, large)) @ counts for block in blocks])

    # The many small weights enter by the logarithm's series, which needs only their power sums.
    small = scaled[is_small]
    largest = np.abs(small).max(initial=0.0)
    coefficients = [0.0]
    powers = small.copy()
    while len(small) * largest ** len(coefficients) > 1e-15:
        coefficients.append(powers.sum() / len(coefficients))
        powers *= small
    return np.asarray(of_large + np.polynomial.polynomial.polyval(nodes / furthest, coefficients))
