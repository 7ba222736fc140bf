"""Bounds for a ball of weights in a Hilbert space. See docs/theory/rademacher.md."""

from typing import Any

import numpy as np

from riskbound.bounds.result import Bound, bound, checked_delta, require_not_negative
from riskbound.inputs import Array, check_int, check_positive, failure_probability

# A grid of multiples of some reference, and shares of δ for them that add up to less than 1.
_STEPS = np.arange(-40, 41)
MULTIPLES: Array = 2.0 ** (_STEPS / 2)
SHARES: Array = 1 / (1.5 * (np.abs(_STEPS) + 1) * (np.abs(_STEPS) + 2))


def hinge_risk_bound(
    empirical: float,
    radius: float,
    support_norm: float,
    n: int,
    *,
    trace: float | None = None,
    confidence_level: float = 0.95,
) -> Bound:
    """Bound the expected hinge loss of any f = w·φ(x) with ‖w‖ ≤ `radius` and no intercept.

    Parameters
    ----------
    empirical : float
        The mean hinge loss on the sample.
    radius : float
        The largest norm of the weights, fixed before the sample was seen.
    support_norm : float
        A bound on ‖φ(x)‖ = sqrt(K(x, x)) for every x that can occur. The largest norm in the sample
        will not do.
    n : int
        The number of rows.
    trace : float, optional
        The trace of the Gram matrix. With it, the complexity is the sample's own.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.

    Returns
    -------
    Bound
        The bound on the hinge risk.

    References
    ----------
    docs/theory/rademacher.md has the proof.

    Examples
    --------
    >>> from riskbound.bounds import hinge_risk_bound
    >>> round(float(hinge_risk_bound(0.1, 2, 1, 10_000).value), 3)
    0.177
    """
    delta = failure_probability(confidence_level)
    require_not_negative(empirical=empirical, radius=radius, support_norm=support_norm)
    largest = radius * support_norm
    complexity = 2 * largest / np.sqrt(check_int("n", n))
    step = 1 + largest
    if trace is not None:
        if not 0 <= trace <= n * support_norm**2 * (1 + 1e-9):
            raise ValueError("trace must lie between 0 and n·support_norm², if that is a bound.")
        complexity = 2 * radius * np.sqrt(trace) / n
        step = 1 + 3 * largest
    confidence = step * np.sqrt(np.log(1 / delta) / (2 * n))
    note = "Bounds the hinge risk, if the radius and the support's norm were known beforehand."
    return bound(True, note, empirical=empirical, complexity=complexity, confidence=confidence)


def margin_bound(
    margins: Any,
    norm: float,
    trace: float,
    *,
    reach: float = 0.0,
    reference: float = 1.0,
    confidence_level: float = 0.95,
) -> Bound:
    """Bound the error rate of a linear or kernel classifier f = w·φ(x) from its margins.

    An SVM's C may have been tuned on the same rows, but not its kernel.

    Parameters
    ----------
    margins : array of shape (n_rows,)
        Each row's margin y·f(x). Under attack, pass the robust margins.
    norm : float
        The norm ‖w‖ of the weights.
    trace : float
        The trace of the Gram matrix.
    reach : float, default=0.0
        The furthest that an attacker can move φ(x).
    reference : float, default=1.0
        The margin at which errors are counted is chosen from a grid around ‖w‖ times this number.
        It must be fixed before the sample is seen.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.

    Returns
    -------
    Bound
        The bound on the error rate.

    References
    ----------
    docs/theory/rademacher.md has the proof.

    Examples
    --------
    >>> from riskbound.bounds import margin_bound
    >>> round(float(margin_bound([1.0, 2.0] * 5000, 2, 10_000).value), 3)
    0.074
    """
    values = np.asarray(margins, dtype=float).ravel()
    delta = checked_delta(0, len(values), confidence_level, norm=norm, trace=trace, reach=reach)
    if not np.isfinite(values).all():
        raise ValueError("The margins must be finite numbers.")
    n = len(values)
    units = check_positive("reference", reference) * MULTIPLES
    losses = [np.clip(1 - values / ((norm or 1) * unit), 0, 1).mean() for unit in units]
    complexities = (2 * np.sqrt(trace) + reach * np.sqrt(n)) / (units * n)
    confidences = np.sqrt(2 * np.log(1 / (SHARES * delta)) / n)
    j = np.argmin(losses + complexities + confidences)
    return bound(
        True,
        "Bounds the error rate.",
        empirical=losses[j],
        complexity=complexities[j],
        confidence=confidences[j],
    )
