"""Bounds as text. They round to the safe side, so that what is printed is still a bound."""

import math
from decimal import MAX_PREC, ROUND_CEILING, ROUND_FLOOR, Context, Decimal

_LEAST_WORTH_PROMISING = 1e-4


def decimals_up(bound: float, decimals: int = 4) -> str:
    """Write a number with this many decimals, rounded up."""
    if not math.isfinite(bound):
        return str(bound)
    upward = Context(prec=MAX_PREC, rounding=ROUND_CEILING)
    return f"{upward.quantize(Decimal(repr(float(bound))), Decimal(1).scaleb(-decimals)):f}"


def digits_up(bound: float, digits: int = 4) -> str:
    """Write a number with this many significant digits, rounded up."""
    upward = Context(prec=digits, rounding=ROUND_CEILING)
    return f"{float(upward.create_decimal(repr(float(bound)))):.{digits}g}"


def digits_down(bound: float, digits: int = 4) -> str:
    """Write a number with this many significant digits, rounded down."""
    return f"{0.0 - float(digits_up(-bound, digits)):.{digits}g}"


def amount_up(bound: float) -> str:
    """Write an upper bound in a target's units, rounded up to four significant digits."""
    return amount(float(digits_up(bound))) if math.isfinite(bound) else "any amount"


def amount(value: float, digits: int = 4) -> str:
    """Write a number in a target's units, with separators of thousands and seldom an exponent."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.15g}"


def short_decimal(value: float, leeway: float, is_above: bool = False) -> float:
    """Find a number with few digits within `leeway`: at most the value, or strictly above it."""
    exact = Decimal(repr(float(value)))
    places = math.floor(math.log10(leeway))
    step = Decimal(1).scaleb(places)
    downward = Context(prec=MAX_PREC, rounding=ROUND_FLOOR)
    floor = downward.quantize(exact, step)
    if is_above:
        return max(float(downward.add(floor, step)), math.nextafter(value, math.inf))
    return float(floor) + 0.0


def percent_up(bound: float) -> str:
    """Write an upper bound in percent, rounded up to one decimal or two significant digits."""
    return _percent(bound, ROUND_CEILING)


def percent_down(bound: float) -> str:
    """Write a lower bound in percent, rounded down to one decimal or two significant digits.

    One that promises next to nothing is written as 0.
    """
    if 0 < bound < _LEAST_WORTH_PROMISING:
        return "0.0%"
    return _percent(bound, ROUND_FLOOR)


def _percent(bound: float, rounding: str) -> str:
    """Write a share as a percentage of at most 100%, rounded in the given direction."""
    percent = Decimal(repr(float(bound))) * 100
    step = Decimal(1).scaleb(min(-1, percent.adjusted() - 1))
    return "100%" if percent >= 100 else f"{percent.quantize(step, rounding):f}%"
