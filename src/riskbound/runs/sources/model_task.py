"""Whether a model from elsewhere names classes or predicts numbers must fit what is asked."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from riskbound.data import Data, ReadOptions, Source, load
from riskbound.data.model_columns import ModelColumns
from riskbound.data.source import listed
from riskbound.options import option
from riskbound.verification.files.loading import LoadedModel

_AS_REGRESSION = "interval", 0.9


def require_fitting_options(
    model: LoadedModel, reading: ReadOptions, typed_classes: Sequence[str], classes_option: str
) -> None:
    """Refuse options that are for a classifier beside a regressor, and the other way round."""
    name = model.file_name or "The model"
    if not model.predicts_numbers:
        if reading.is_regression:
            hint = ' Give load_model task="regression".' if model.may_predict_numbers else ""
            raise ValueError(
                f"{name} is a classifier, and {option('interval')}, {option('tolerance')} and "
                f"{option('cap')} are for a regressor.{hint or ' Drop them, or give a regressor.'}"
            )
    elif typed_classes or reading.classes:
        flag = option(classes_option if typed_classes else "classes")
        raise ValueError(f"{name} is a regressor, which has no classes. Drop {flag}.")
    elif reading.is_regression is False:
        raise ValueError(
            f"{name} is a regressor, and some of the options are about classes. Drop those, or "
            "give a classifier."
        )


def regression_rows(table: Source, reading: ReadOptions, columns: ModelColumns) -> Data:
    """Read a table for a regressor, and refuse a label that was guessed or has two classes."""
    rows = load(table, replace(reading, is_regression=True), columns)
    label = rows.schema.label
    # In a LIBSVM file, only one column can be the label.
    if not (reading.label or sparse.issparse(rows.X)):
        raise ValueError(
            f"The model is a regressor, and could predict any column of numbers. If it predicts "
            f"{label!r}, pass {option('label', label)}. Otherwise name the right column."
        )
    if not reading.is_regression and len(values := np.unique(rows.y)) == 2:
        raise ValueError(
            f"The model is a regressor, and {label!r} holds only {values[0]:g} and {values[1]:g}, "
            f"as classes do. To certify it as a classifier, put its output into a column and pass "
            f"{option('scores')} without {option('model')}. For intervals, pass "
            f"{option(*_AS_REGRESSION)}."
        )
    return rows


def is_label_a_number(
    table: Source, reading: ReadOptions, columns: ModelColumns, classes_option: str
) -> bool:
    """Let the label say whether a model of one score is a regressor. Stop if it could be either."""
    rows = load(table, reading, columns)
    values = np.unique(rows.y)
    if not rows.is_regression and values.dtype.kind in "iu" and len(values) > 2:
        raise ValueError(
            f"The model gives one score a row, which may be a number or choose between two "
            f"classes, and {rows.schema.label!r} holds {listed(values)}. For a regressor, pass "
            f"{option(*_AS_REGRESSION)}. For a classifier, name its two classes in "
            f"{option(classes_option)}."
        )
    return rows.is_regression
