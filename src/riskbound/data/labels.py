"""Which class or group a cell names."""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from riskbound.data.gaps import EXPORTED_GAPS, is_gap_among_numbers
from riskbound.data.numerals import as_strings, looks_numeric, parsed, plain
from riskbound.data.source import MOST_CLASSES, Cells, folded, listed
from riskbound.data.task import continuous_label
from riskbound.data.truths import spelled_alike
from riskbound.data.values import as_text, shortened
from riskbound.inputs import MISSING, Array
from riskbound.options import option


def read_labels(
    column: pd.Series,
    cells: Cells,
    keep_case: bool,
    notes: list[str],
    declared: Sequence[str] = (),
    known: Sequence[str | int] = (),
    are_classes: bool = False,
) -> pd.Series:
    """Read labels as whole numbers or text, joining spellings that differ in case or spaces.

    A missing label is NaN. Classes that the file has `declared` stay apart. Those `known` to a
    model set the spelling. With `are_classes`, the user has said that any numbers are classes.
    """
    names = [each for each in known if isinstance(each, str)]
    missing_words = MISSING.union(EXPORTED_GAPS) - {*declared, *names} | {"", "?"}
    name = column.name
    if rounded := first_rounded(column):
        raise _too_long(f"{rounded:g}", name)
    text = spelled_alike(as_text(column, missing_words, cells.decimal), known)
    if not (names or declared):
        text = _numbered_without_gap_words(text)
    bare = as_strings(text).str.replace(
        rf"^\+?(-?\d+)(?:\.0|[{cells.decimal}]0*)?$", r"\1", regex=True
    )
    values = parsed(bare, cells.decimal)
    numbers = values.dropna()
    is_whole = np.isfinite(numbers).all() and (numbers % 1 == 0).all()
    is_numeric = len(numbers) == text.count() > 0
    are_classes = are_classes or bool(declared)
    if are_classes:
        is_numeric = is_numeric and bool(is_whole)
    if is_numeric and not names:
        if not are_classes:
            _refuse_continuous(numbers, known)
        whole = _whole_numbers(bare, cells.decimal)
        spellings = bare.replace("-0", "0")
        joined = joined_spellings(spellings, whole)
        # Labels may pad their numbers where predictions do not, but one column spells a class once.
        is_label = ~text.index.duplicated()
        are_codes = (
            joined
            and not known
            and (
                keep_case
                or any(
                    joined_spellings(spellings[part], whole[part]) for part in (is_label, ~is_label)
                )
            )
        )
        if are_codes:
            notes.append(
                f"In {name!r}, kept apart {listed(joined)}. To join them, spell them alike."
            )
        elif not (declared and joined_spellings(text[is_label], whole[is_label])):
            text = whole
            if joined:
                remedy = "" if known else f" To keep them apart, pass {option('keep_case', True)}."
                notes.append(f"In {name!r}, read as one class {listed(joined)}.{remedy}")
    elif not names and (known or (not are_classes and len(numbers) > 0.98 * text.count())):
        if (bad := text.notna() & (values % 1 != 0)).any():
            is_shown = text.notna() & values.isna() if len(numbers) < text.count() else bad
            at = int(is_shown.argmax())
            raise ValueError(
                f"{cells.row_name} {text.index[at]} has {text.iloc[at]!r} among the numbers of "
                f"{name!r}. "
                + (f"Write it as one of the classes {listed(known)}." if known else "Correct it.")
            )
    elif not keep_case:
        text = respelled(text, declared, names, notes)
    if text.nunique() > MOST_CLASSES:
        raise ValueError(
            f"The label {name!r} is over the limit of {MOST_CLASSES:,} classes, with those of any "
            f"predictions. Name another with {option('label')}. Predictions are classes, and not "
            "scores."
        )
    return text


def _refuse_continuous(numbers: pd.Series, known: Sequence[str | int]) -> None:
    """Refuse fractions, and too many whole numbers, among labels and the predictions after them."""
    is_label = ~numbers.index.duplicated()
    is_fraction = ~np.isfinite(numbers) | (numbers % 1 != 0)
    n_unknown = numbers[~numbers.isin(known)].nunique()
    if is_fraction.any() and not is_fraction[is_label].any():
        raise ValueError(
            f"The label {numbers.name!r} is read as classes, and the predictions are continuous. "
            f"If they are a classifier's scores, name them with {option('scores')}. For a "
            f"regression, pass {option('interval', 0.9)}."
        )
    if is_fraction.any() or n_unknown > max(100, len(numbers) / 2):
        raise continuous_label(numbers.name, numbers[is_label].nunique())


def _numbered_without_gap_words(text: pd.Series) -> pd.Series:
    """Read a dash or a dot among numbered classes, but no word, as a missing label."""
    spellings = text.dropna().unique()
    marks = [
        cell for cell in spellings if is_gap_among_numbers(cell) and not re.search(r"[^\W\d]", cell)
    ]
    others = set(spellings) - set(marks)
    return (
        text.mask(text.isin(marks)) if len(others) > 1 and all(map(looks_numeric, others)) else text
    )


def _whole_numbers(text: pd.Series, decimal: str) -> pd.Series:
    """Read labels as Python's integers, since floats would join those above 2**53."""
    codes, kinds = pd.factorize(plain(text, decimal))
    numbers = [Decimal(each.replace(" ", "")) for each in kinds]
    for kind, number in zip(kinds, numbers, strict=True):
        if not -(2**63) <= number < 2**63 or number != int(number):
            raise _too_long(kind, text.name)
    lookup = np.array([*map(int, numbers), np.nan], dtype=object)
    return pd.Series(lookup[codes], text.index, dtype=object, name=text.name)


def _too_long(number: str, name: object) -> ValueError:
    """Make the error for a class whose number cannot be held exactly."""
    return ValueError(
        f"The class {shortened(number)} of {name!r} has too many digits to be held exactly. "
        "Number the classes from 0, or start their names with a letter."
    )


def first_rounded(column: pd.Series) -> float | None:
    """Find a float so large that it also stands for the whole numbers next to it."""
    floats = (value for value in column.unique().tolist() if isinstance(value, float))
    return next((value for value in floats if 2**53 <= abs(value) < np.inf), None)


def joined_spellings(text: pd.Series, meanings: pd.Series) -> list[str]:
    """Write each set of different texts that have one meaning, for a message."""
    is_first = (text.notna() & ~text.duplicated()).to_numpy()
    spellings: dict[object, list[str]] = {}
    for spelling, meaning in zip(text[is_first], meanings[is_first], strict=True):
        spellings.setdefault(meaning, []).append(repr(spelling))
    return [" and ".join(alike) for alike in spellings.values() if len(alike) > 1]


def respelled(
    text: pd.Series, declared: Sequence[str], known: Sequence[str], notes: list[str]
) -> pd.Series:
    """Join texts that differ only in case or spaces, in the known or the commonest spelling."""
    spellings = list(text.value_counts().index)
    usual = {folded(spelling): spelling for spelling in [*spellings[::-1], *declared, *known]}
    # Where classes differ only in case, no spelling can stand for another.
    distinct = {
        key
        for classes in (declared, known)
        for key, count in Counter(map(folded, set(classes))).items()
        if count > 1
    }
    changes = {
        spelling: usual[key]
        for spelling in spellings
        if (key := folded(spelling)) not in distinct and usual[key] != spelling
    }
    if not changes:
        return text
    pairs = [f"{old!r} as {new!r}" for old, new in changes.items()]
    notes.append(
        f"In {text.name!r}, read {listed(pairs)}. To keep them apart, pass "
        f"{option('keep_case', True)}."
    )
    return text.map(lambda spelling: changes.get(spelling, spelling), na_action="ignore")


def declared_classes(column: pd.Series, decimal: str) -> list[str]:
    """List the classes that an ARFF attribute or a categorical column declares."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return []
    return list(as_text(pd.Series(column.cat.categories), (), decimal))


def as_classes(column: pd.Series) -> Array:
    """Turn labels, of which none is missing, into an array of whole numbers or of text."""
    return np.asarray(column.infer_objects().to_numpy())
