"""Which of the data's classes each of a model's classes stands for."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from riskbound.data import Data
from riskbound.data.classes import typed_class
from riskbound.data.source import folded, listed
from riskbound.preprocessing.as_fitted import TRUTHS, as_read


def matched_classes(own: Sequence[Any], rows: Data, typed: Sequence[str], option: str) -> list[Any]:
    """By name. Classes that are just numbered take the labels' sorted order if names fail."""
    known = list(rows.schema.classes)
    present = known if len(known) == len(own) else rows.kept_classes or known
    if typed and len(typed) != len(own):
        raise ValueError(
            f"{option} names {len(typed)} classes, and the model has {len(own)}: "
            f"{listed(own)}. Name each, in that order."
        )
    found = [_class_named(each, known) for each in typed or own]
    is_spare, is_lacking = bool(set(found) - set(known)), bool(set(present) - set(found))
    is_unclear = (is_spare and is_lacking) or len(set(found)) < len(found)
    if not (is_unclear or len(set(map(type, [*found, *known]))) > 1):
        return found
    if not typed and are_numbered(own) and len(present) == len(own):
        return sorted(present)
    raise ValueError(
        f"The classes of {option if typed else 'the model'} are {listed(typed or own)}, "
        f"and those in the column {rows.schema.label!r} are {listed(present)}. With "
        f"{option}, give each of the model's in turn as a different label. Or name another "
        "column with --label, or keep labels apart with --keep-case."
    )


def are_numbered(classes: Sequence[Any]) -> bool:
    return list(map(_key, classes)) == list(map(_key, range(len(classes))))


def _class_named(name: Any, known: Sequence[str | int]) -> str | int:
    """The data's, or else a new one of their type."""
    with suppress(ValueError):
        return typed_class(str(name), known)
    if len(alike := [each for each in known if _key(each) == _key(name)]) == 1:
        return alike[0]
    with suppress(ValueError):
        if not isinstance(known[0], str) and float(_key(name)).is_integer():
            return int(float(_key(name)))
    return str(name)


def _key(label: Any) -> str:
    text = as_read(label)
    return repr(TRUTHS[text]) if text in TRUTHS else folded(text)
