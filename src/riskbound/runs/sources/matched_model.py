"""A fitted model from elsewhere, and a table whose columns and classes are matched to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.data import Data, ReadOptions, Source, load
from riskbound.data.source import GeneralNote, listed, require_within_limits
from riskbound.inputs import MISSING, Array
from riskbound.options import option
from riskbound.preprocessing.columns import Densified
from riskbound.preprocessing.step import Step
from riskbound.runs.sources.model_classes import are_numbered, matched_classes
from riskbound.runs.sources.model_inputs import ModelInputs
from riskbound.runs.sources.model_task import regression_rows, require_fitting_options
from riskbound.runs.sources.production import Outputs
from riskbound.verification.engine import predict
from riskbound.verification.files.loading import CATBOOST, LIGHTGBM, LoadedModel, with_classes
from riskbound.verification.files.text_forms import with_known_forms
from riskbound.verification.files.use import STORED, ZERO
from riskbound.verification.scores import DECISION, PROBABILITY
from riskbound.wrappers import Unwrapped


@dataclass(frozen=True, eq=False, kw_only=True)
class MatchedModel:
    """A table's rows, and the model with any classes named as their labels are.

    Attributes
    ----------
    own_classes : what the model itself calls its classes, or None for a regressor.
    are_classes_numbered : whether it knows them only by number, and the user did not name them.
    """

    rows: Data
    model: LoadedModel
    inputs: ModelInputs
    own_classes: Array | None = None
    are_classes_numbered: bool = False

    @classmethod
    def read(
        cls,
        model: LoadedModel,
        table: Source,
        reading: ReadOptions,
        typed_classes: Sequence[str],
        classes_option: str,
    ) -> "MatchedModel":
        """Read a table for this model. The user can name its classes with `classes_option`."""
        require_fitting_options(model, reading, typed_classes, classes_option)
        inputs = ModelInputs.of(model)
        columns = replace(
            inputs.columns,
            first_index=model.use.first_index,
            ignores_further_columns=model.format == CATBOOST and len(inputs.read) < inputs.width,
        )
        if model.predicts_numbers:
            return cls(rows=regression_rows(table, reading, columns), model=model, inputs=inputs)

        own = model.classes_.tolist()
        gap_like = [label for label in typed_classes or own if label in MISSING]
        columns = replace(columns, gap_like_classes=gap_like)
        rows = load(table, replace(reading, is_regression=False), columns)
        classes = matched_classes(own, rows, typed_classes, classes_option)
        are_classes_numbered = are_numbered(own) and not typed_classes
        notes = list(rows.notes)
        if are_classes_numbered:
            note = (
                f"The model knows its classes only as {listed(own)}. They are taken for "
                f"{listed(classes)}, in this order. If that is wrong, pass "
                f"{option(classes_option)}."
            )
            notes.append(GeneralNote(note))
        renamed = with_classes(model, classes)
        if len(others := rows.y[~np.isin(rows.y, renamed.classes_)]):
            notes.append(
                f"{len(others):,} rows have a class that the model never names "
                f"({listed(np.unique(others))}). They count as errors."
            )
        return cls(
            rows=replace(rows, notes=notes),
            model=renamed,
            own_classes=model.classes_,
            inputs=inputs,
            are_classes_numbered=are_classes_numbered,
        )

    @property
    def is_order_guessed(self) -> bool:
        """Tell whether numbered classes were taken for the labels in their sorted order."""
        return self.are_classes_numbered and not are_numbered(self.model.classes_.tolist())

    def require_known_categories(self) -> None:
        """Raise an error if the model does not show which categories its columns have."""
        if (error := self.inputs.category_error) is None:
            return
        remedy = "Certify it in Python, with certify and a DataFrame as in training"
        if self.model.format == LIGHTGBM:
            example = option("model_categories", f"job={STORED}")
            remedy = f"Name each column that was a category, as in {example}"
        raise ValueError(
            f"A file's cells cannot be matched to the categories of "
            f"{self.model.file_name or 'the model'}. {error.cause} {remedy}; or pass "
            f"its {option('predictions')} without {option('model')}."
        )

    def behind_steps(self) -> Unwrapped:
        """Put the model behind the steps that turn the rows into what it was fitted on."""
        return Unwrapped(self._steps(), self.model)

    def _steps(self) -> tuple[Step, ...]:
        X = self.rows.X
        inputs = self.inputs
        if not sparse.issparse(X):
            assert isinstance(X, pd.DataFrame)
            return (with_known_forms(inputs.as_fitted(self.rows), self.model, X),)
        picks_columns = len(inputs.read) < inputs.width and self.model.format != CATBOOST
        if inputs.categories or picks_columns:
            raise ValueError("This model takes a table, and sparse rows are numbers alone.")
        if self.model.use.absent != ZERO:
            return ()
        require_within_limits(*X.shape)
        return (Densified(),)

    def outputs(self, whole: Unwrapped) -> Outputs:
        """Work out the predictions and scores that the model, behind its steps, gives the rows."""
        predictions = self.predictions(whole)
        if self.model.predicts_numbers:
            return Outputs(predictions)
        prepared = whole.transform(self.rows.X)
        methods = [name for name in (PROBABILITY, DECISION) if hasattr(self.model, name)]
        scores = [getattr(self.model, name)(prepared) for name in methods]
        columns = np.column_stack(scores) if scores else None
        return Outputs(predictions, self.model.classes_, self.own_classes, columns)

    def predictions(self, whole: Unwrapped) -> Array:
        """Predict with the model behind its steps, and explain a refusal by its library."""
        try:
            return predict(whole, self.rows.X)
        except MemoryError:
            raise
        except Exception as error:
            cause = str(error).partition("Stack trace")[0].strip().rstrip(".")[:400]
            raise ValueError(f"The model refuses these rows: {cause}.{self._hint()}") from None

    def _hint(self) -> str:
        """Name any columns of text that the model knows no categories for."""
        schema = self.rows.schema
        uncoded = [
            name
            for j, name in zip(self.inputs.read, schema.names or (), strict=False)
            if name in schema.categorical and j not in self.inputs.categories
        ]
        if not uncoded:
            return ""
        return f" It knows no categories in {listed(uncoded)}: code those as in training."
