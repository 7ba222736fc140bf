"""A model that lives elsewhere, known by a column of its predictions, verdicts or scores."""

from dataclasses import replace

from riskbound.data import Data, Source, load
from riskbound.predictors.predictor import Predictor
from riskbound.predictors.reported import Reported
from riskbound.predictors.reported_numbers import ReportedNumbers
from riskbound.predictors.score_column import ScoreColumn
from riskbound.runs.sources.source import Certifiable, ModelSource


class FromColumns(ModelSource):
    """Takes what the table reports of a model in place of the model."""

    def read(self, table: Source) -> Data:
        return load(table, self.reading)

    def certifiable(self, table: Source, rows: Data) -> Certifiable:
        spec = self.request.spec_on(rows)
        predictor: Predictor
        if self.reading.scores:
            spec = replace(spec, needs_threshold=True)
            predictor = ScoreColumn(spec.goal.positive, list(rows.schema.names or ()))
        elif rows.is_regression and not self.reading.proven:
            predictor = ReportedNumbers()
        else:
            predictor = Reported.of(rows, self.reading.proven)
        return Certifiable(predictor, rows, spec, self._provenance(table, "auto"))
