"""The rows that have a label of a class asked for, with those labels and any predictions."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from riskbound.data.labels import as_classes, declared_classes, read_labels
from riskbound.data.source import Cells, GeneralNote, ReadOptions, find, is_among, listed
from riskbound.inputs import MISSING, Array
from riskbound.options import option

_NA = "NA"
_CODE = re.compile("(?!TRUE|FALSE)[A-Z]{2,5}")


class LeftOut(NamedTuple):
    """How many rows have no label, and how many have none of the `kept_classes` asked for."""

    n_unlabelled: int = 0
    n_other_classes: int = 0
    kept_classes: list[str | int] | None = None


class NoLabelsError(ValueError):
    """The label column is absent, or empty."""


def label_column(
    cells: Cells,
    label: str,
    predictions: str | None,
    reading: ReadOptions,
    known: Sequence[str | int],
    notes: list[str],
    gap_like: Sequence[str] = (),
) -> pd.Series:
    """Read the labels, followed by any predictions, so that both are spelled alike.

    `gap_like` has classes such as "NA", which would else be read as missing values.
    """
    columns = [cells.as_written(name) for name in (label, predictions) if name]
    together = pd.concat([each.astype(object) for each in columns]).rename(label)
    asked = [name for name in reading.classes or () if name == _NA]
    declared = [*declared_classes(columns[0], cells.decimal), *gap_like, *asked]
    if not (known or reading.classes or _NA in declared):
        _refuse_na_among_codes(columns[0])
    are_classes = is_among(label, reading.categorical)
    return read_labels(together, cells, reading.keep_case, notes, declared, known, are_classes)


def _refuse_na_among_codes(labels: pd.Series) -> None:
    """Refuse "NA" among classes such as EU and APAC, where it may well be North America."""
    spellings = {str(cell).strip() for cell in labels.dropna().unique()}
    others = sorted(spellings - MISSING)
    are_codes = all(_CODE.fullmatch(name) for name in others) and not {"YES", "NO"} <= spellings
    if _NA in spellings and others and are_codes:
        raise ValueError(
            f"In the label {labels.name!r}, 'NA' may be a class like {listed(others)}, or a "
            f"missing label. List the classes with {option('classes')}, with NA or without it."
        )


def labelled_rows(
    cells: Cells,
    together: pd.Series,
    reading: ReadOptions,
    known: Sequence[str | int],
    notes: list[str],
) -> tuple[Array, Array, Array | None, LeftOut]:
    """Select the rows that have a label of a class asked for.

    It returns a mask of those rows, their labels, any predictions, and what was left out.
    """
    n_rows = len(cells.frame)
    column = together.iloc[:n_rows]
    kept = has_label(column, cells, reading, notes)
    n_labelled = int(kept.sum())
    asked = None
    if reading.classes is not None:
        present = sorted({*column.dropna().unique(), *known})
        asked = sorted({typed_class(each, present) for each in reading.classes})
        kept &= column.isin(asked).to_numpy()
        if not kept.any():
            raise ValueError(f"No row has a class among {listed(reading.classes)}.")
    if known and (unknown := column[kept & ~column.isin(known).to_numpy()]).size:
        notes.append(
            f"{len(unknown):,} rows have a class that the model's file did not have "
            f"({listed(unknown.unique())}; it had {listed(known)}). They count as errors."
        )
    n_other_classes = n_labelled - int(kept.sum())
    left_out = LeftOut(n_rows - n_labelled, n_other_classes, asked)
    if n_other_classes:
        note = (
            f"Left out {n_other_classes:,} of the {n_rows:,} rows, as their class is not among "
            f"{listed(reading.classes or ())}. The results say nothing of such rows."
        )
        notes.append(GeneralNote(note))
    if len(together) == n_rows:
        return kept, as_classes(column[kept]), None, left_out
    predictions = together.iloc[n_rows:][kept]
    require_predictions(predictions, cells)
    return kept, as_classes(column[kept]), as_classes(predictions), left_out


def has_label(column: pd.Series, cells: Cells, reading: ReadOptions, notes: list[str]) -> Array:
    """Mark the rows that have a label, and note that the others are left out."""
    label = column.name
    kept: Array = column.notna().to_numpy(copy=True)
    if not kept.any():
        raise NoLabelsError(
            f"The label {label!r} is empty. Name another column with {option('label')}."
        )
    if not kept.all():
        notes.append(
            f"Left out {(~kept).sum():,} rows without a label ({cells.row_name.lower()} "
            f"{listed(column.index[~kept])}). The results speak of labelled rows only."
        )
    if not reading.label and kept.mean() < 0.5:
        notes.append(
            f"The label was taken to be {label!r}. If that is wrong, pass {option('label')}."
        )
    return kept


def require_predictions(predictions: pd.Series, cells: Cells) -> None:
    """Refuse a labelled row that has no prediction."""
    if predictions.isna().any():
        raise ValueError(
            f"{cells.row_name} {predictions.isna().idxmax()} has no prediction. Leaving it out "
            "would flatter the model: fill it in."
        )


def require_same_classes(test_labels: Array, labels: Array, source: str) -> None:
    """Refuse a test file that has none of the data's classes."""
    test_classes = sorted(map(str, pd.unique(test_labels)))
    classes = sorted(map(str, pd.unique(labels)))
    if not set(test_classes) & set(classes):
        without_dots = {name.rstrip(".") for name in test_classes}
        hint = " They differ by a final dot." if without_dots & set(classes) else ""
        raise ValueError(
            f"The labels in {source}, {listed(test_classes)}, are not the data's classes, "
            f"{listed(classes)}.{hint} Spell them alike."
        )


def typed_class(typed: str, classes: Sequence[str | int]) -> str | int:
    """Find the class that the user's text names."""
    by_name = {str(each): each for each in classes[::-1]}
    if not isinstance(classes[0], str):
        typed = typed.removeprefix("+").removesuffix(".0")
    return by_name[find(typed, list(dict.fromkeys(map(str, classes))), "class")]
