"""Upper confidence limits for a mean of independent values in [0, 1]."""

from collections.abc import Callable

from scipy.special import betainccinv, rel_entr

from riskbound.inputs import check_int, failure_probability

# Special functions are good to a few units in the last place; this is far more.
SAFETY = 1 + 1e-12


def clopper_pearson(errors: int, n: int, *, confidence_level: float = 0.95) -> float:
    """The largest error rate that `errors` in `n` independent trials does not rule out."""
    delta = failure_probability(confidence_level)
    if check_int("errors", errors, least=0) > check_int("n", n):
        raise ValueError(f"There cannot be {errors} errors in {n} rows.")
    return (
        1.0 if errors == n else min(1.0, float(betainccinv(errors + 1, n - errors, delta)) * SAFETY)
    )


def kl_upper(mean: float, divergence: float) -> float:
    """The largest p with kl(mean ‖ p) ≤ divergence, for Bernoulli distributions."""
    if not (0 <= mean <= 1 and divergence >= 0):
        raise ValueError(f"Need a mean in [0, 1] and a divergence ≥ 0; got {mean}, {divergence}.")
    return upper_end(lambda p: rel_entr(mean, p) + rel_entr(1 - mean, 1 - p) <= divergence, mean)


def upper_end(is_possible: Callable[[float], bool], low: float) -> float:
    """A rate just above those that are possible, given that they form an interval from `low`."""
    high = 1.0
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if is_possible(middle) else (low, middle)
    return min(1.0, high * SAFETY)
