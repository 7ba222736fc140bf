"""A column of production's own predictions, which the model as it was read must reproduce."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from riskbound.data import Data, ReadOptions
from riskbound.data.source import GeneralNote, find, folded
from riskbound.data.truths import truth_of
from riskbound.data.values import as_text
from riskbound.inputs import Array, class_index
from riskbound.options import option
from riskbound.preprocessing.as_fitted import as_read

# Libraries and machines add up the same trees or layers in different orders.
_SCORE_TOLERANCE = 2e-5
_MOST_DECIMALS = 5
_DECIMALS_OF_A_FLOAT = 17


@dataclass(frozen=True)
class Outputs:
    """What a model makes of some rows.

    `predictions` are among its `classes`, which its file calls `own_classes`. `scores` has a column
    for each probability or margin that it gives. A regressor has only `predictions`.
    """

    predictions: Array
    classes: Array | None = None
    own_classes: Array | None = None
    scores: Array | None = None


@dataclass(frozen=True)
class Production:
    """The column that holds production's answers or, if `are_scores`, its probabilities."""

    column: str
    are_scores: bool

    @classmethod
    def taken_from(cls, reading: ReadOptions) -> tuple["Production | None", ReadOptions]:
        """Take the column out of the options, in which it then counts as dropped."""
        if not (column := reading.predictions or reading.scores):
            return None, reading
        rest = replace(reading, predictions=None, scores=None, drop=[*reading.drop, column])
        return cls(column, bool(reading.scores)), rest

    def differing(self, rows: Data, outputs: Outputs) -> Array:
        """Mark the rows on which the model's outputs are not production's."""
        if outputs.classes is None:
            return self._against_numbers(self._cells(rows), outputs.predictions)
        compared = self._against_scores if self.are_scores else self._against_predictions
        return np.asarray(min(compared(self._cells(rows), outputs), key=np.sum))

    def confirmed(self, rows: Data, outputs: Outputs) -> Data:
        """Return the rows with a note that the model reproduces the column, or raise an error."""
        what = "scores" if self.are_scores else "answers"
        if (differs := self.differing(rows, outputs)).any():
            usual = "file, threshold or order of classes"
            if outputs.classes is None:
                usual = "file or scale of the target"
            raise ValueError(
                f"The model as read does not reproduce production's {what} in {self.column!r}: "
                f"{differs.sum():,} of {len(rows):,} rows differ, the first being row "
                f"{rows.numbers[differs.argmax()]}. Production may use another {usual}, or "
                "prepare the columns otherwise."
            )
        note = f"On all {len(rows):,} rows, the model gives production's {what} in {self.column!r}."
        assert rows.other_columns is not None
        others = rows.other_columns.drop(columns=self._cells(rows).name)
        return replace(rows, notes=[*rows.notes, GeneralNote(note)], other_columns=others)

    def _cells(self, rows: Data) -> pd.Series:
        """Find production's column among those that the reader gave no role."""
        assert rows.other_columns is not None
        names = list(rows.other_columns.columns)
        return rows.other_columns[find(self.column, names, "column of predictions")]

    def _against_predictions(self, cells: pd.Series, outputs: Outputs) -> list[Array]:
        """Mark the differing rows, once for each way in which production may name the classes."""
        assert outputs.classes is not None
        assert outputs.own_classes is not None
        codes, written = pd.factorize(as_text(cells, [""]).fillna(""))
        in_production = np.array(list(map(_class_key, written)), dtype=object)[codes]
        places = class_index(outputs.classes, outputs.predictions)
        # The last name is for a row on which the model abstains.
        return [
            np.array([*map(_class_key, names), ""], dtype=object)[places] != in_production
            for names in (outputs.classes, outputs.own_classes)
        ]

    def _against_scores(self, cells: pd.Series, outputs: Outputs) -> list[Array]:
        """Mark the differing rows, once for each of the model's scores that the column may hold."""
        if cells.dtype.kind not in "iuf":
            raise ValueError(f"{option('scores')} takes numbers, and {self.column!r} holds text.")
        if outputs.scores is None:
            raise ValueError(
                f"The model gives no scores. Pass its answers with {option('predictions')}."
            )
        given = cells.to_numpy(float)
        tolerance = _rounding_of(given, _MOST_DECIMALS) + _SCORE_TOLERANCE * np.maximum(
            1, np.abs(given)
        )
        return [~(np.abs(scores - given) <= tolerance) for scores in outputs.scores.T]

    def _against_numbers(self, cells: pd.Series, predictions: Array) -> Array:
        """Mark the rows on which a regressor is further from the column than rounding explains."""
        if self.are_scores:
            raise ValueError(
                f"A regressor has no {option('scores')}. Name production's column in "
                f"{option('predictions')}."
            )
        if cells.dtype.kind not in "iuf":
            raise ValueError(f"A regressor predicts numbers, and {self.column!r} holds text.")
        given = cells.to_numpy(float)
        # A prediction near 0 is a sum of terms that are as large as any other's.
        sizes = np.maximum(np.abs(predictions), np.median(np.abs(predictions)))
        tolerance = _rounding_of(given, _DECIMALS_OF_A_FLOAT) + _SCORE_TOLERANCE * sizes
        return np.asarray(~(np.abs(predictions - given) <= tolerance))


def _rounding_of(given: Array, most_decimals: int) -> float:
    """Give half a unit of the last decimal place that any of these numbers has."""
    known = given[np.isfinite(given)]
    places = (d for d in range(most_decimals) if np.allclose(known, known.round(d), 1e-12, 0))
    return 0.5 * 10.0 ** -next(places, most_decimals)


def _class_key(name: object) -> str:
    """Reduce a class's name to a form in which case, 1.0 and True make no difference."""
    truth = truth_of(name)
    return folded(as_read(name if truth is None else int(truth)))
