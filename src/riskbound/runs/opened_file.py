"""A model's file, opened for one use, and the columns and classes of a data file matched to it."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from riskbound.data import Data, ReadOptions, load
from riskbound.data.model_columns import ModelColumns
from riskbound.data.source import GeneralNote, listed, require_within_limits
from riskbound.inputs import MISSING, Array
from riskbound.preprocessing.as_fitted import TRUTHS, AsFitted, as_read
from riskbound.preprocessing.columns import Densified
from riskbound.preprocessing.step import OTHERWISE, Step, UnverifiableError
from riskbound.runs.model_classes import are_numbered, matched_classes
from riskbound.runs.production import Outputs
from riskbound.runs.request import Request
from riskbound.verification.engine import predict
from riskbound.verification.files.inputs import UNLISTED, categories_of, width_of
from riskbound.verification.files.loading import CATBOOST, LIGHTGBM, opened, with_classes
from riskbound.verification.files.text_forms import with_known_forms
from riskbound.verification.files.use import ZERO, ModelUse
from riskbound.verification.scores import DECISION, PROBABILITY
from riskbound.wrappers import Unwrapped, unwrap


class OpenedFile:
    """`loaded` has the file's own classes, and `model` those of the rows that were last read."""

    def __init__(self, content: bytes, request: Request, use: ModelUse, option: str) -> None:
        """`option` is that which names the model's classes."""
        self.request, self.option = request, option
        self.loaded = opened(content, request.model, len(request.model_classes) or None, use)
        parts, width = unwrap(self.loaded), width_of(self.loaded)
        self.names, self.category_error = parts.feature_names, None
        try:
            self.categories = categories_of(self.loaded)
        except UnverifiableError as error:
            self.categories, self.category_error = {}, error
        read = sorted(set(parts.columns_read(width)))
        self.columns = ModelColumns(
            self.names and list(map(str, self.names)),
            width,
            read,
            {j: each.like_gaps for j, each in self.categories.items()},
            [j for j, each in self.categories.items() if len(each.values)],
            [e for e in request.model_classes or self.loaded.classes_.tolist() if e in MISSING],
            first_index=use.first_index,
            ignores_further_columns=self.loaded.format == CATBOOST and len(read) < width,
        )

    def read(self, data: str, reading: ReadOptions) -> Data:
        """Read a file's rows, and name the `model`'s classes by their labels."""
        rows = load(data, reading, self.columns)
        own, typed = self.loaded.classes_.tolist(), self.request.model_classes
        found, notes = matched_classes(own, rows, typed, self.option), list(rows.notes)
        self.model = with_classes(self.loaded, found)
        self.are_classes_numbered = are_numbered(own) and not typed
        self.is_guessed = self.are_classes_numbered and not are_numbered(found)
        if self.are_classes_numbered:
            note = (
                f"The model knows its classes only as {listed(own)}. They are taken for "
                f"{listed(found)}, in this order. If that is wrong, pass {self.option}."
            )
            notes.append(GeneralNote(note))
        if len(others := rows.y[~np.isin(rows.y, self.model.classes_)]):
            notes.append(
                f"{len(others):,} rows have a class that the model never names "
                f"({listed(np.unique(others))}). They count as errors."
            )
        return replace(rows, notes=notes)

    def require_known_categories(self) -> None:
        """Raise an error if the file does not show which categories its columns have."""
        if self.category_error is None:
            return
        cause = str(self.category_error).removesuffix(OTHERWISE).strip()
        remedy = "Certify it in Python, with load_model and a DataFrame as in training"
        if self.loaded.format == LIGHTGBM:
            remedy = "Name each column that was a category, as in --model-categories job=stored"
        raise ValueError(
            f"A file's cells cannot be matched to the categories of {self.request.model}. {cause} "
            f"{remedy}; or pass its --predictions without --model."
        )

    def outputs(self, rows: Data) -> Outputs:
        """Work out the model's answers and scores for rows that `read` gave."""
        whole = Unwrapped(self.steps(rows), self.model)
        answers, given = self.answers(whole, rows), whole.transform(rows.X)
        methods = [name for name in (PROBABILITY, DECISION) if hasattr(self.model, name)]
        scores = [getattr(self.model, name)(given) for name in methods]
        columns = np.column_stack(scores) if scores else None
        return Outputs(answers, self.model.classes_, self.loaded.classes_, columns)

    def steps(self, rows: Data) -> tuple[Step, ...]:
        """Make the steps that turn these rows into the table that the model was fitted on."""
        if sparse.issparse(rows.X):
            is_picky = len(self.columns.read) < self.columns.width and self.model.format != CATBOOST
            if self.categories or is_picky:
                raise ValueError("This model takes a table, and sparse rows are numbers alone.")
            if self.loaded.use.absent != ZERO:
                return ()
            require_within_limits(*rows.X.shape)
            return (Densified(),)
        categories, truths = [self.categories.get(j) for j in self.columns.read], []
        for j, ((name, cells), own) in enumerate(zip(rows.X.items(), categories, strict=True)):
            if own is None:
                is_text = name in rows.schema.categorical
                if is_text and set(map(as_read, cells.dropna().unique())) <= set(TRUTHS):
                    truths.append(j)
                elif is_text:
                    categories[j] = UNLISTED
            elif alike := own.confusable:
                raise ValueError(
                    f"In {name!r}, the model tells apart {listed(list(map(repr, alike)))}, which "
                    "read the same in a file. Certify it in Python, with load_model."
                )
            elif 0 < cells.count() == len(own.unknown(cells)):
                raise ValueError(
                    f"The model knows none of the values in {name!r}, such as "
                    f"{cells.dropna().iloc[0]!r}. Write them as its own: {listed(own.values)}."
                )
        places = np.array(truths, dtype=int), np.array(self.columns.read), self.columns.width
        step = AsFitted(list(rows.X), categories, *places, self.names)
        return (with_known_forms(step, self.model, rows.X),)

    def answers(self, whole: Unwrapped, rows: Data) -> Array:
        """Predict with the model behind its steps, and explain a refusal by its library."""
        try:
            return predict(whole, rows.X)
        except MemoryError:
            raise
        except Exception as error:
            cause = str(error).partition("Stack trace")[0].strip().rstrip(".")[:400]
            text = [
                name
                for j, name in zip(self.columns.read, rows.schema.names or (), strict=False)
                if name in rows.schema.categorical and j not in self.categories
            ]
            hint = f" It knows no categories in {listed(text)}: code those as in training."
            raise ValueError(f"The model refuses these rows: {cause}.{hint * bool(text)}") from None
