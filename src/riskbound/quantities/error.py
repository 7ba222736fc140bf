"""The share of rows that a model gets wrong."""

from riskbound.inputs import Array
from riskbound.quantities.metric import Metric


def _by_guessing(shares: Array, is_of_one_class: bool) -> float:
    """Naming the commonest class or, for one class's rows, a class at random."""
    return float(1 - (1 / max(2, len(shares)) if is_of_one_class else shares.max()))


ERROR = Metric("error", "is wrong on {limit} of {rows}", lambda failed: failed, _by_guessing)
