"""--move and --attacker as they were typed, read against the file's columns and classes."""

import csv
from collections.abc import Sequence
from typing import Any

import numpy as np

from riskbound.data import Data
from riskbound.data.classes import typed_class
from riskbound.data.source import find, folded
from riskbound.preprocessing.table_coder import spelling
from riskbound.threat import Attack, Move, Position
from riskbound.threat.attack import OTHERS
from riskbound.threat.move import ANY, BLANK, is_size


def typed_moves(typed: Sequence[str], rows: Data) -> dict[Any, Any]:
    """A column that is named twice may make either change."""
    schema, found = rows.schema, dict[Any, list[Any]]()
    names = [schema.name(j) for j in range(schema.n_features)]
    for text in typed:
        name, spec = _split(text, names)
        is_others = name.strip() == OTHERS and OTHERS not in names
        name = OTHERS if is_others else find(name.strip(), names, "feature")
        present = set(map(spelling, rows.X[name].unique())) if name in schema.categorical else None
        listed = [cell.strip() for row in csv.reader([spec], skipinitialspace=True) for cell in row]
        if not (parts := list(filter(None, listed))):
            raise ValueError(f"--move {text} does not say how {name!r} may change.")
        column = OTHERS if is_others else Position(names.index(name))
        if present is not None and any(spelling(each) in present for each in parts):
            # Beside a known category, a number is another category and no radius.
            present |= {spelling(each) for each in parts if isinstance(_size(each), float)}
        parts = [_part(name, each, present) for each in parts]
        if present is None and ANY in parts:
            raise ValueError(
                f"{name!r} holds numbers, so it cannot take any category. Give it a radius or a "
                "range, or pass --categorical."
            )
        found.setdefault(column, []).extend(parts)
    return {c: Move.parse(c if c == OTHERS else names[c], parts) for c, parts in found.items()}


def typed_classes(typed: Sequence[str], rows: Data) -> list[Any]:
    known = [*np.unique(rows.y).tolist(), *(rows.kept_classes or rows.schema.classes)]
    return [typed_class(each, known) for each in typed]


def require_moves(attack: Attack) -> None:
    if attack.classes is not None and (attack.moves is None or not attack.is_active):
        raise ValueError("--attacker says who attacks. Say how too, with --move or --eps.")


def _split(text: str, names: list[str]) -> tuple[str, str]:
    """Names and categories may both hold an equals sign."""
    splits = [(text[:i], text[i + 1 :]) for i, letter in enumerate(text) if letter == "="]
    if not splits:
        raise ValueError(
            f"--move takes a column and its change, as in {text}=5, {text}=0:20 or {text}=any."
        )
    known = set(map(folded, names))
    return next((each for each in splits if folded(each[0]) in known), splits[0])


def _part(name: str, text: str, categories: set[str] | None) -> Any:
    if text.casefold() in (ANY, BLANK):
        return text.casefold()
    if categories is not None and spelling(text) in categories:
        return text
    ends = [_size(each.strip()) for each in text.split(":")]
    if len(ends) == 2 and all(map(is_size, ends)):
        return tuple(ends)
    if len(ends) == 1 and is_size(radius := ends[0]):
        Move.parse(name, radius)
        return (f"-{radius.removeprefix('+')}" if isinstance(radius, str) else -radius), radius
    if categories is None:
        raise ValueError(
            f"Cannot read {text!r} as a move of the numbers in {name!r}. Give a radius (5000, "
            f"0.1sd, 5%), a range of changes (0:20) or {BLANK}. If they are categories, pass "
            "--categorical."
        )
    return text


def _size(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
