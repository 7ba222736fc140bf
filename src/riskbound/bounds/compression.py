"""The sample compression bound of Campi and Garatti. See docs/theory/compression.md."""

import numpy as np
from scipy.special import betainc, betaln

from riskbound.bounds.binomial import upper_end
from riskbound.bounds.result import Bound, bound, checked_delta
from riskbound.inputs import check_int


def compression_bound(k: int, n: int, *, confidence_level: float = 0.95) -> Bound:
    """Bound the chance that a new row would change a sample compression.

    That bounds the error rate, if the compression has the preference property.
    docs/theory/compression.md explains both.

    Parameters
    ----------
    k : int
        The number of rows that the compression kept, such as an SVM's support vectors.
    n : int
        The number of rows.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.

    Returns
    -------
    Bound
        The bound on that chance.

    References
    ----------
    Campi and Garatti, Compression, Generalization and Learning, JMLR 24, 2023.

    Examples
    --------
    >>> from riskbound.bounds import compression_bound
    >>> round(float(compression_bound(20, 1000).value), 3)
    0.036
    """
    if check_int("k", k, least=0) > check_int("n", n):
        raise ValueError(f"A compression cannot keep {k} of {n} rows.")
    delta = checked_delta(k / n, n, confidence_level)

    def is_possible(risk: float) -> bool:
        """Tell whether Campi and Garatti's inequality leaves this risk open."""
        log_choices = -np.log(n + 1) - betaln(k + 1, n - k + 1)
        right = np.log(risk * n) + log_choices + k * np.log(risk) + (n - k) * np.log1p(-risk)
        return bool(np.log(delta * betainc(k + 1, n - k, risk)) <= right + 1e-9)

    risk = 1.0 if k == n else upper_end(is_possible, k / n)
    note = "Bounds the error rate, if the compression has the preference property."
    return bound(True, note, compressed=k / n, confidence=risk - k / n)
