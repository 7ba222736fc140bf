"""A model that is trained here: one of ours by name, or a user's unfitted estimator."""

from dataclasses import replace

from riskbound.certification.training import Untrained
from riskbound.data import Data, InMemory, Source, load
from riskbound.options import option
from riskbound.predictors.fitted import name_of
from riskbound.runs.sources.source import Certifiable, ModelSource, sparing_truths, with_own_columns
from riskbound.runs.typed_attack import require_moves
from riskbound.wrappers import is_regressor


class Trained(ModelSource):
    """Splits the table, and trains on its first part."""

    def read(self, table: Source) -> Data:
        estimator = self.request.options.model
        if not isinstance(estimator, str) and self.reading.is_regression is None:
            self.reading = replace(self.reading, is_regression=is_regressor(estimator))
        rows = load(table, self.reading)
        if len(rows.kept_classes or ()) == 1:
            raise ValueError(f"{option('classes')} keeps only one class, and training needs two.")
        return rows

    def certifiable(self, table: Source, rows: Data) -> Certifiable:
        options = self.request.options
        estimator = options.model
        spec = self.request.spec_on(rows)
        require_moves(spec.attack)
        is_named = isinstance(estimator, str)
        provenance = self._provenance(table, estimator if is_named else name_of(estimator))
        n_jobs = options.n_jobs(rows.X.size, are_threads=is_named and estimator != "lobag")
        if isinstance(table, InMemory) and not is_named:
            if options.categorical:
                raise ValueError(
                    "Your estimator gets the frame's columns as they are. Give them the type that "
                    f"it needs, and drop {option('categorical')}."
                )
            spec = sparing_truths(spec, rows)
            rows = with_own_columns(rows, table)
            provenance = replace(provenance, is_as_read=False)
        return Certifiable(Untrained(estimator, n_jobs=n_jobs), rows, spec, provenance)
