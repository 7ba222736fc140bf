"""A fitted estimator that is handed over in Python."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from riskbound.data import Data, InMemory, Source
from riskbound.inputs import Array, Estimator
from riskbound.options import option
from riskbound.predictors.fitted import name_of
from riskbound.records.sections import ModelOrigin
from riskbound.runs.sources.foreign import Foreign
from riskbound.runs.sources.matched_model import MatchedModel
from riskbound.runs.sources.source import Certifiable, sparing_truths, with_own_columns
from riskbound.verification.files.loading import IN_MEMORY, LoadedModel
from riskbound.verification.files.stored_form import are_same_numbers
from riskbound.wrappers import Unwrapped, is_regressor, snapshot, unwrap


class FromObject(Foreign):
    """Treats an estimator as its file would be treated.

    If it needs more of a frame than the reader keeps, such as the type of a column of dates, it
    gets the frame's own columns.
    """

    _estimator: Estimator
    _has_own_columns = False

    def read(self, table: Source) -> Data:
        options = self.request.options
        estimator = self._estimator = snapshot(options.model)
        model = LoadedModel(estimator, self._own_classes(estimator), IN_MEMORY, ())
        as_read = MatchedModel.read(
            model, table, self.reading, options.model_classes, self.classes_option
        )
        self.matched = as_read
        if isinstance(table, InMemory) and unwrap(estimator).feature_names is not None:
            own = replace(as_read, rows=with_own_columns(as_read.rows, table))
            self._has_own_columns = not _predict_alike(as_read, own)
            self.matched = own if self._has_own_columns else as_read
        else:
            as_read.require_known_categories()
        # The attack's options are resolved against the reader's columns, as for a file.
        return replace(self._confirmed_rows(), X=as_read.rows.X)

    def _own_classes(self, estimator: Estimator) -> Array | None:
        """Give a classifier's classes, or None for a regressor. Refuse what is neither."""
        name = type(estimator).__name__
        if is_regressor(estimator):
            return None
        if getattr(estimator, "classes_", None) is not None:
            return np.asarray(estimator.classes_)
        if name == "Booster":
            raise ValueError(
                f"A Booster is taken as a file. Write it with save_model, and give the path as "
                f"{option('model')}."
            )
        if not self.reading.is_regression:
            raise ValueError(
                f"This {name} has no classes_, so it is no fitted classifier of scikit-learn's "
                f"kind. If it predicts a number, pass {option('interval', 0.9)}. Otherwise put its "
                f"predictions into a column, and pass {option('predictions')} without "
                f"{option('model')}."
            )
        return None

    def certifiable(self, table: Source, rows: Data) -> Certifiable:
        prepared = super().certifiable(table, rows)
        if not self._has_own_columns:
            return prepared
        return prepared._replace(
            data=replace(rows, X=self.matched.rows.X),
            spec=sparing_truths(prepared.spec, rows),
            provenance=replace(prepared.provenance, is_as_read=False, given_model=self._estimator),
        )

    def _behind_steps(self) -> Unwrapped:
        if self._has_own_columns:
            return Unwrapped((), self.matched.model)
        return super()._behind_steps()

    @property
    def name(self) -> str:
        return name_of(self.request.options.model)

    def origin(self, assumptions: list[str]) -> ModelOrigin:
        return ModelOrigin(
            name=self.name,
            format=IN_MEMORY,
            sha256=None,
            classes=self._classes,
            assumptions=assumptions,
        )


def _predict_alike(as_read: MatchedModel, own: MatchedModel) -> bool:
    """Tell whether a model makes the same of the reader's columns as of the frame's own."""
    expected = own.outputs(Unwrapped((), own.model))
    with suppress(ValueError):
        as_read.require_known_categories()
        outputs = as_read.outputs(as_read.behind_steps())
        if outputs.scores is not None and expected.scores is not None:
            return np.allclose(outputs.scores, expected.scores, rtol=1e-6, atol=1e-9)
        if own.model.predicts_numbers:
            return are_same_numbers(outputs.predictions, expected.predictions)
        return np.array_equal(outputs.predictions, expected.predictions)
    return False
