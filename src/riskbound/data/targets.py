"""The label of a regression: the rows that have a value, with those values and any predictions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from riskbound.data.classes import has_label, require_predictions
from riskbound.data.feature_values import Expected, Feature, read_feature
from riskbound.data.features import as_in_earlier_file
from riskbound.data.gaps import EXPORTED_GAPS
from riskbound.data.schema import Schema
from riskbound.data.source import Cells, ReadOptions
from riskbound.inputs import MISSING, Array
from riskbound.options import option


class Targets(NamedTuple):
    """A mask of the rows that have a target, their targets and predictions, and its spelling."""

    kept: Array
    y: Array
    predictions: Array | None
    written: Feature


def read_targets(
    cells: Cells,
    label: str,
    predictions: str | None,
    reading: ReadOptions,
    earlier: Schema | None,
    percent: str | None,
    notes: list[str],
) -> Targets:
    """Read the label and any predictions as a numeric feature is read.

    `percent` says how to read a percent sign if no `earlier` file does, or is None to ask.
    """
    _refuse_options_for_classes(reading, label)
    expected = Expected(percent=percent, is_percent_given=bool(reading.percent))
    if earlier:
        expected = as_in_earlier_file(earlier.label, earlier, reading)
    expected = replace(
        expected, is_categorical=False, gaps=MISSING.union(EXPORTED_GAPS), is_target=True
    )
    column = cells.as_written(label) if expected.decimal else cells.frame[label]
    target = read_feature(column, cells, expected, notes)
    kept = has_label(target.values, cells, reading, notes)
    # Adding 0 turns -0 into 0, so that both spellings have one hash.
    y = target.values.to_numpy(float)[kept] + 0.0
    if predictions is None:
        return Targets(kept, y, None, target)

    # Predictions must be on the label's scale, so a sign that only they have is not guessed at.
    like_label = replace(
        expected,
        decimal=None,
        sign=target.sign,
        percent=expected.percent if target.sign else reading.percent,
    )
    predicted = read_feature(cells.frame[predictions][kept], cells, like_label, notes).values
    require_predictions(predicted, cells)
    return Targets(kept, y, predicted.to_numpy(float) + 0.0, target)


def with_target(schema: Schema, target: Feature, file_mark: str) -> Schema:
    """Record that the label is a number, and how it was written, for later files to be read so."""
    own_marks = dict(schema.own_marks)
    if target.decimal != file_mark:
        own_marks[schema.label] = target.decimal
    signs = dict(schema.signs)
    if target.sign:
        signs[schema.label] = target.sign
    return replace(schema, is_regression=True, own_marks=own_marks, signs=signs)


def _refuse_options_for_classes(reading: ReadOptions, label: str) -> None:
    """Refuse the options that only make sense for classes."""
    given: dict[str, Sequence[str] | None] = {
        "classes": reading.classes,
        "scores": reading.scores,
        "proven": reading.proven,
    }
    for name, value in given.items():
        if value is not None:
            remedy = f"Pass {option('predictions')} instead" if name == "scores" else "Leave it out"
            raise ValueError(
                f"{option(name)} is for classes, and in a regression the label {label!r} is a "
                f"number to predict. {remedy}."
            )
