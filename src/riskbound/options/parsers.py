"""Read an option's value: text as it is typed on the command line, or a Python value as it is."""

import csv
from collections.abc import Iterable, Mapping
from contextlib import suppress
from math import isfinite
from numbers import Integral, Real
from os import PathLike, fspath
from typing import Any

from riskbound.options.spelling import option


def items(typed: str | Iterable[str] | None) -> list[str]:
    """Split typed text at its commas. Quotes keep a comma within a name."""
    lines = [typed] if isinstance(typed, str) else typed or []
    return [item.strip() for row in csv.reader(lines, skipinitialspace=True) for item in row]


def as_it_is(name: str, value: Any) -> Any:
    """Leave a value to be validated where it is used."""
    return value


def text(name: str, value: Any) -> str:
    """Read one name, path or class. A number or a truth stands for its spelling."""
    if isinstance(value, PathLike):
        return str(fspath(value))
    if not isinstance(value, str) and (isinstance(value, Iterable) or callable(value)):
        raise ValueError(
            f"{option(name)} takes one name, and not a {type(value).__name__}. To pass a value "
            "for each row, add them to the table as a column, and name that."
        )
    return str(value)


def texts(name: str, value: Any) -> tuple[str, ...]:
    """Read a list of names. In one text they stand with commas between them."""
    if isinstance(value, str):
        return tuple(items(value))
    return tuple(text(name, item) for item in (value if isinstance(value, Iterable) else [value]))


def names(name: str, value: Any) -> tuple[str, ...]:
    """Read one name, which may hold commas, or a list of them."""
    return (value,) if isinstance(value, str) else texts(name, value)


def lowercase_texts(name: str, value: Any) -> tuple[str, ...]:
    """Read a list of names whose letter case does not matter."""
    return tuple(item.casefold() for item in texts(name, value))


def by_column(name: str, value: Any) -> Any:
    """Read a dict by column, or texts that each have the form COL=SPEC."""
    if isinstance(value, Mapping):
        return value
    return (value,) if isinstance(value, str) else texts(name, value)


def costs(name: str, value: Any) -> tuple[str, ...]:
    """Read the cost of a mistake on each class, as texts of the form CLASS=COST."""
    if isinstance(value, Mapping):
        return tuple(f"{label}={cost}" for label, cost in value.items())
    return texts(name, value)


def truth(name: str, value: Any) -> bool:
    """Read a switch."""
    if isinstance(value, str) or value not in (True, False):
        raise ValueError(f"{option(name)} takes True or False; got {value!r}.")
    return bool(value)


def integer(name: str, value: Any) -> int:
    """Read a whole number."""
    if not isinstance(value, Integral):
        raise ValueError(f"{option(name)} takes a whole number; got {value!r}.")
    return int(value)


def count(name: str, value: Any) -> int:
    """Read a whole number from 1 to a million."""
    if isinstance(value, bool) or not 1 <= integer(name, value) <= 1_000_000:
        raise ValueError(f"{option(name)} takes a whole number from 1 to 1,000,000; got {value}.")
    return int(value)


def seed(name: str, value: Any) -> int:
    """Read a seed, which a run must be able to store."""
    if integer(name, value) < 0:
        raise ValueError(f"{option(name)} takes a whole number of at least 0; got {value}.")
    return int(value)


def number(name: str, value: Any) -> float:
    """Read a number."""
    if not isinstance(value, Real):
        raise ValueError(f"{option(name)} takes a number; got {value!r}.")
    return float(value)


def finite_number(name: str, value: Any) -> float:
    """Read a number that is neither infinite nor NaN."""
    if not isfinite(number(name, value)):
        raise ValueError(f"{option(name)} takes a finite number; got {value!r}.")
    return float(value)


def rate(name: str, value: Any) -> float:
    """Read a limit on a rate, from 0 to below 1. Every rate would meet a limit of 1."""
    if not 0 <= number(name, value) < 1:
        raise ValueError(
            f"{option(name)} is a rate from 0 to below 1, such as 0.01 for 1%; got {value:g}."
        )
    return float(value)


def share(name: str, value: Any) -> float:
    """Read a number from 0 to below 1, or a percentage."""
    typed = str(value)
    with suppress(ValueError):
        fraction = float(typed.removesuffix("%")) / (100 if "%" in typed else 1)
        if 0 <= fraction < 1:
            return fraction
    raise ValueError(f"{option(name)} is a share of rows, such as 0.01 or 1%; got {value!r}.")


def level(name: str, value: Any) -> float:
    """Read a number strictly between 0 and 1, or a percentage."""
    typed = str(value)
    with suppress(ValueError):
        fraction = round(float(typed.removesuffix("%")) / (100 if "%" in typed else 1), 15)
        if 0 < fraction < 1:
            return fraction
    raise ValueError(
        f"{option(name)} is the share of new rows to cover, such as 0.9 or 90%; got {value!r}."
    )


def numbers(name: str, typed: str, kind: type[float]) -> list[float]:
    """Read numbers of this kind, with commas between them."""
    try:
        return [kind(item) for item in typed.split(",")]
    except ValueError:
        what = "whole numbers" if kind is int else "numbers"
        raise ValueError(
            f"{option(name)} takes {what} with commas between them; got {typed!r}."
        ) from None


def radius(name: str, value: Any) -> Any:
    """Read an attack's radius. All but a number, such as "0.1sd", is left to the attack to read."""
    if isinstance(value, str | Real):
        with suppress(ValueError):
            return float(value)
    return value


def limits(name: str, value: Any) -> Any:
    """Read the two ends of a range."""
    if not isinstance(value, str):
        return value
    ends = numbers(name, value, float)
    if len(ends) != 2:
        raise ValueError(f"{option(name)} takes two numbers, such as 0,255; got {value!r}.")
    return ends


def rounds(name: str, value: Any) -> Any:
    """Read a number of boosting rounds, or a word that stands for one."""
    return int(value) if isinstance(value, str) and value.isdecimal() else value
