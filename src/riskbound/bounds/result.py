"""What a formula gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from riskbound.inputs import check_int, failure_probability


@dataclass(frozen=True)
class Bound:
    """A formula's value on the numbers given. It is no certificate: nothing checked those numbers.

    Attributes
    ----------
    value : float
        The sum of the terms, which may exceed 1.
    terms : dict
        The parts of the value, by name.
    proven : bool
        Whether the formula is a theorem. If so, it holds when the class of models was fixed before
        the sample was seen, and any complexity that was passed in is a true upper bound.
    note : str
        What the value bounds, or why it is not proven.

    Examples
    --------
    >>> from riskbound.bounds import vc_bound
    >>> found = vc_bound(0.1, 3, 1000)
    >>> found.proven, found.terms["empirical"]
    (True, 0.1)
    """

    terms: Mapping[str, float]
    proven: bool
    note: str

    @property
    def value(self) -> float:
        """Add up the terms, whose sum may exceed 1."""
        return float(sum(self.terms.values()))

    def __float__(self) -> float:
        return self.value


def bound(proven: bool, note: str, **terms: Any) -> Bound:
    """Build a `Bound` from terms given by name."""
    return Bound({name: float(term) for name, term in terms.items()}, proven, note)


def checked_delta(empirical: float, n: int, confidence_level: float, **sizes: float) -> float:
    """Check the arguments that the formulas share, and return δ."""
    check_int("n", n)
    if not 0 <= empirical <= 1:
        raise ValueError(f"The empirical risk must lie between 0 and 1; got {empirical!r}.")
    require_not_negative(**sizes)
    return failure_probability(confidence_level)


def require_not_negative(**sizes: float) -> None:
    """Refuse any of these named numbers that is negative or NaN."""
    for name, size in sizes.items():
        if not size >= 0:
            raise ValueError(f"{name} must be a number of at least 0; got {size!r}.")


def require_form(form: str, *forms: str) -> None:
    """Refuse a `form` that is not among `forms`."""
    if form not in forms:
        raise ValueError(f"form must be one of {', '.join(forms)}; got {form!r}.")
