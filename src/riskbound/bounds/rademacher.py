"""Bounds from Rademacher complexities. See docs/theory/complexity.md.

Equation numbers are those of Oneto, Ridella and Anguita (2022), and so is the factor 2/n.
"""

from collections.abc import Callable

import numpy as np
from scipy.stats import binom

from riskbound.bounds.entropy import descend
from riskbound.bounds.result import (
    Bound,
    bound,
    checked_delta,
    require_form,
    require_not_negative,
)
from riskbound.inputs import Array, blocks, check_int

_OF_THE_LOSS = (
    "Bounds the risk of the loss whose complexity was given, if that is an upper value. "
    "The paper's ramp is 1/2 at margin 0, so its risk does not bound the error rate."
)


def complexity_bound(empirical: float, complexity: float, confidence: float = 0.0) -> Bound:
    """Add up the terms of a complexity bound, in the shape of eqs 17 and 27 of Oneto et al.

    With no confidence term, it is what the paper's figures plot.

    Parameters
    ----------
    empirical : float
        The mean loss on the sample.
    complexity : float
        The complexity term.
    confidence : float, default=0.0
        The confidence term.

    Returns
    -------
    Bound
        The sum, which is no theorem by itself.

    References
    ----------
    Oneto, Ridella and Anguita, The benefits of adversarial defense in generalization,
    Neurocomputing 505, 2022.

    Examples
    --------
    >>> from riskbound.bounds import complexity_bound
    >>> round(float(complexity_bound(0.1, 0.05).value), 3)
    0.15
    """
    require_not_negative(empirical=empirical, complexity=complexity, confidence=confidence)
    note = "A sum of the given terms, and no theorem by itself."
    return bound(False, note, empirical=empirical, complexity=complexity, confidence=confidence)


def rademacher_bound(
    empirical: float,
    complexity: float,
    n: int,
    *,
    confidence_level: float = 0.95,
    n_draws: int | None = None,
    form: str = "tight",
) -> Bound:
    """Bound the risk of a loss in [0, 1] from its Rademacher complexity.

    Parameters
    ----------
    empirical : float
        The mean loss on the sample.
    complexity : float
        The loss's Rademacher complexity on the sample, with the factor 2/n, or an upper bound on
        it.
    n : int
        The number of rows.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.
    n_draws : int, optional
        Pass it if the complexity is a mean of centred suprema over that many draws of signs.
    form : {"tight", "paper"}, default="tight"
        "paper" is eq 73 of Oneto et al., or under attack eq 74. "tight" has a smaller confidence
        term.

    Returns
    -------
    Bound
        The bound on the risk.

    References
    ----------
    Oneto, Ridella and Anguita, The benefits of adversarial defense in generalization,
    Neurocomputing 505, 2022.

    Examples
    --------
    >>> from riskbound.bounds import rademacher_bound
    >>> round(float(rademacher_bound(0.1, 0.05, 1000).value), 3)
    0.227
    """
    delta = checked_delta(empirical, n, confidence_level, complexity=complexity)
    require_form(form, "tight", "paper")
    noise = 0 if n_draws is None else 1 / check_int("n_draws", n_draws)
    confidence = np.sqrt(2 * (1 + noise) * np.log(1 / delta) / n)
    if form == "paper":
        confidence = 3 * np.sqrt(np.log(2 / delta) / (2 * n))
    return bound(
        True, _OF_THE_LOSS, empirical=empirical, complexity=complexity, confidence=confidence
    )


def local_rademacher_bound(
    empirical: float,
    complexity: Callable[[float], float],
    n: int,
    *,
    confidence_level: float = 0.95,
    n_draws: int | None = None,
) -> Bound:
    """Bound the risk from a local Rademacher complexity: eq 41 of Oneto et al., at its best K.

    Parameters
    ----------
    empirical : float
        The mean loss on the sample.
    complexity : callable
        `complexity(r)` is at least the local complexity at the radius r ≤ 1. It must not fall as r
        grows.
    n : int
        The number of rows.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.
    n_draws : int, optional
        Pass it if the complexity is a mean of suprema over that many draws of signs, which are the
        same for every r.

    Returns
    -------
    Bound
        The bound on the risk of the loss whose complexity was given.

    References
    ----------
    Oneto, Ridella and Anguita, The benefits of adversarial defense in generalization,
    Neurocomputing 505, 2022.

    Examples
    --------
    >>> from riskbound.bounds import local_rademacher_bound
    >>> round(float(local_rademacher_bound(0.05, lambda r: 0.01 * r**0.5, 10**5).value), 3)
    0.117
    """
    e = np.sqrt(np.log(3 / checked_delta(empirical, n, confidence_level)) / (2 * n))
    slack = 2 * e if n_draws is None else e * (1 + np.sqrt(1 + 16 / check_int("n_draws", n_draws)))

    def step(r: float) -> float:
        """Apply the map whose fixed point the bound needs: the local complexity plus slack."""
        require_not_negative(complexity=(value := complexity(min(1.0, 3 * r + e))))
        return float(value + slack)

    start = step(1.0)
    r = descend(step, start)
    if step(r) > r * (1 + 1e-12):
        raise ValueError("complexity(r) must not fall as r grows.")
    spread = r + 2 * np.sqrt(empirical * r)
    return bound(True, _OF_THE_LOSS, empirical=empirical, complexity=spread, confidence=2 * e)


def attacked_complexity_bound(
    clean: float, eps: float, radius: float, d: int, n: int, *, unclipped: bool = False
) -> Bound:
    """Bound the Rademacher complexity under an L∞ attack, for weights in an L2 ball.

    This is eq 58 of Oneto et al. It is proven only for linear functions that are not clipped, and
    so not for the ramp loss.

    Parameters
    ----------
    clean : float
        The complexity without the attack.
    eps : float
        The attack's radius.
    radius : float
        The largest L2 norm of the weights.
    d : int
        The number of features.
    n : int
        The number of rows.
    unclipped : bool, default=False
        Whether `clean` is the complexity of the unclipped linear functions. Only then is the result
        marked as proven.

    Returns
    -------
    Bound
        The clean complexity plus a term for the attack.

    References
    ----------
    Oneto, Ridella and Anguita, The benefits of adversarial defense in generalization,
    Neurocomputing 505, 2022.

    Examples
    --------
    >>> from riskbound.bounds import attacked_complexity_bound
    >>> round(float(attacked_complexity_bound(0.1, 0.05, 2, 10, 1000).value), 3)
    0.11
    """
    require_not_negative(clean=clean, eps=eps, radius=radius)
    attack = eps * radius * np.sqrt(check_int("d", d) / check_int("n", n))
    note = "Proven for the unclipped linear class, not for the ramp loss."
    return bound(unclipped, note, complexity=clean, attack=attack)


def whole_domain_complexity(n_positive: int, n_negative: int, r: float | None = None) -> Bound:
    """Compute the Rademacher complexity of the 0-1 loss when the attacker can reach every point.

    Only three error patterns then remain: wrong on one class, on the other, or on both. This is eq
    54 of Oneto et al.

    Parameters
    ----------
    n_positive, n_negative : int
        The number of rows of each class.
    r : float, optional
        A local radius. None gives the global complexity.

    Returns
    -------
    Bound
        The exact complexity.

    References
    ----------
    Oneto, Ridella and Anguita, The benefits of adversarial defense in generalization,
    Neurocomputing 505, 2022.

    Examples
    --------
    >>> from riskbound.bounds import whole_domain_complexity
    >>> round(float(whole_domain_complexity(50, 50)), 3)
    0.096
    """
    counts = (
        check_int("n_positive", n_positive, least=0),
        check_int("n_negative", n_negative, least=0),
    )
    n = check_int("n_positive + n_negative", sum(counts))
    scales = np.ones(3)
    if r is not None:
        require_not_negative(r=r)
        scales = np.sqrt(np.minimum(1, r * n / np.maximum([*counts, n], 1)))
    (first, chances), (second, other_chances) = map(_sign_sums, counts)
    total = 0.0
    for block in blocks(len(first), len(second)):
        A = first[block, None]
        best = np.maximum(np.maximum(scales[0] * A, scales[1] * second), scales[2] * (A + second))
        total += chances[block] @ (best if r is None else np.maximum(best, 0)) @ other_chances
    return bound(True, "An exact value.", complexity=2 * total / n)


def _sign_sums(count: int) -> tuple[Array, Array]:
    """List the sums of `count` fair signs that have any chance to speak of, and their chances."""
    chances = binom.pmf(np.arange(count + 1), count, 0.5)
    heads = np.flatnonzero(chances > 1e-25)
    return 2.0 * heads - count, chances[heads]
