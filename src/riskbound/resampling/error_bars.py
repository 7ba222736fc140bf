"""Standard errors and confidence intervals of the terms of a decomposition on held-out rows."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from scipy import stats

from riskbound.inputs import Array

CONFIDENCE = 0.95
# The jackknife leaves out half the rounds at a time, so many times. Leaving out only a few would
# overstate the noise of a majority vote, which moves in jumps.
_HALVES = 16
# The values that a term of the 0-1 loss can take on one row, with two classes.
_ENDS = {
    "error": (0.0, 1.0),
    "bias": (0.0, 1.0),
    "variance": (0.0, 0.5),
    "unbiased_variance": (0.0, 0.5),
    "biased_variance": (0.0, 0.5),
    "net_variance": (-0.5, 0.5),
}
# Agresti and Coull's number of imagined rows at each end.
_IMAGINED = 2
# Normal errors have a kurtosis of 3. Beyond this one, the mean square of a sample mostly
# depends on whether it happens to hold the rare huge errors, and often it holds none.
_HEAVY_TAILED_KURTOSIS = 5.0


def group_means(values: Array, groups: Array) -> Array:
    """Average the rows of each group that occurs, so that every group counts once.

    The groups are numbered by whole numbers, and may be single rows.
    """
    sizes = np.bincount(groups)
    return np.asarray(np.bincount(groups, values)[sizes > 0] / sizes[sizes > 0])


def standard_error(draws: Array) -> float:
    """Give the standard error of the mean of independent draws."""
    return float(draws.std() / np.sqrt(max(1, len(draws) - 1)))


def estimates(
    terms: Callable[[Array], Mapping[str, Array]], n_rounds: int, groups: Array, loss: str
) -> pd.DataFrame:
    """Tabulate each term's mean over the groups, its standard error, and its 95% interval.

    `terms` computes each row's terms from the rounds that it is given. The standard error covers
    the choice of rows and the luck of the rounds. A name that is no term of the decomposition gets
    Student's interval. If squared errors have a heavy tail, their interval has no upper end.
    """
    # An odd number of models cannot tie between two classes.
    half = n_rounds // 2 if n_rounds < 4 else (n_rounds // 2) | 1
    rng = np.random.default_rng(0)
    halves = [terms(rng.permutation(n_rounds)[:half]) for _ in range(_HALVES)]
    n_groups = int(groups.max()) + 1
    freedoms = np.array([max(1, n_groups - 1), min(n_rounds, _HALVES) - 1])
    of_all = terms(np.arange(n_rounds))
    table = {}
    for name, values in of_all.items():
        draws = group_means(values, groups)
        mean = float(draws.mean())
        of_halves = np.stack([group_means(each[name], groups) for each in halves])
        if loss == "squared" and name.endswith("variance") and half > 1:
            # The spread of k predictions around their own mean is (k - 1) / k of their variance.
            of_halves *= (1 - 1 / n_rounds) / (1 - 1 / half)
        of_rounds = half / (n_rounds - half) * _shared_variance(of_halves)
        variances = np.array([standard_error(draws) ** 2, of_rounds])
        stderr = float(np.sqrt(variances.sum()))
        quantile = _students_quantile(variances, freedoms)
        if name not in _ENDS:
            ends = mean - quantile * stderr, mean + quantile * stderr
        elif name.endswith("variance") and half == 1:
            # One model has no variance, so the jackknife cannot measure this term's noise.
            ends = (0.0, np.inf) if loss == "squared" else (_ENDS[name][0], 1.0)
        elif loss == "squared":
            ends = _interval_of_squares(mean, stderr, quantile)
            if name in ("error", "bias") and _has_heavy_tail(group_means(of_all["error"], groups)):
                ends = ends[0], np.inf
        else:
            ends = _interval_of_shares(mean, stderr, quantile, n_groups, _ENDS[name])
        table[name] = mean, stderr, *ends
    return pd.DataFrame.from_dict(table, orient="index", columns=["value", "stderr", "low", "high"])


def _shared_variance(replicates: Array) -> float:
    """Give the variance of the replicates' means, as far as their columns move together.

    What each column does on its own is already part of the variance between the columns.
    """
    deviations = replicates - replicates.mean(axis=0)
    whole = deviations.mean(axis=1) ** 2
    separate = deviations.var(axis=1) / max(1, deviations.shape[1] - 1)
    return max(0.0, float((whole - separate).sum() / (len(replicates) - 1)))


def _students_quantile(variances: Array, freedoms: Array) -> float:
    """Give the quantile for a sum of estimated variances, after Welch and Satterthwaite."""
    shares = variances / variances.sum() if variances.any() else np.array([1.0, 0.0])
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, 1 / (shares**2 / freedoms).sum()))


def _has_heavy_tail(squares: Array) -> bool:
    """Tell whether a few of these squared errors make up so much that larger ones are likely."""
    return bool(squares.any() and np.mean((squares / squares.mean()) ** 2) > _HEAVY_TAILED_KURTOSIS)


def _interval_of_squares(mean: float, stderr: float, quantile: float) -> tuple[float, float]:
    """Give an interval that is symmetric in the logarithm, since squares are skewed upwards."""
    if mean <= 0:
        return 0.0, quantile * stderr
    factor = float(np.exp(quantile * stderr / mean))
    return mean / factor, mean * factor


def _interval_of_shares(
    mean: float, stderr: float, quantile: float, n: int, ends: tuple[float, float]
) -> tuple[float, float]:
    """Give Student's interval after adding imagined rows at both ends, as Agresti and Coull do.

    Without those, a few rows with no error among them would give an interval of no width.
    """
    total = n + 2 * _IMAGINED
    centre = (n * mean + _IMAGINED * sum(ends)) / total
    squares = (n * stderr) ** 2 + n * (mean - centre) ** 2
    squares += _IMAGINED * sum((end - centre) ** 2 for end in ends)
    half_width = quantile * np.sqrt(squares) / total
    return float(max(centre - half_width, ends[0])), float(min(centre + half_width, 1.0))
