"""Upper bounds as text. They round up, so that what is printed is still a bound."""

import math
from decimal import MAX_PREC, ROUND_CEILING, Context, Decimal


def decimals_up(bound: float, decimals: int = 4) -> str:
    if not math.isfinite(bound):
        return str(bound)
    upward = Context(prec=MAX_PREC, rounding=ROUND_CEILING)
    return f"{upward.quantize(Decimal(repr(float(bound))), Decimal(1).scaleb(-decimals)):f}"


def digits_up(bound: float, digits: int = 4) -> str:
    """To this many significant digits."""
    upward = Context(prec=digits, rounding=ROUND_CEILING)
    return f"{float(upward.create_decimal(repr(float(bound)))):.{digits}g}"
