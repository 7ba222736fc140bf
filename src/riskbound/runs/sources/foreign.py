"""What a model's file and a fitted estimator have in common, as sources of a model."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from riskbound.bounds.rounding import digits_up
from riskbound.data import Data, Findings, ReadOptions, Source
from riskbound.data.source import listed
from riskbound.inputs import Array, Estimator, Rows
from riskbound.options import option
from riskbound.predictors.fitted import FittedModel
from riskbound.predictors.predictor import Predictor, Setting
from riskbound.predictors.probabilities import probability_of
from riskbound.predictors.reported import Reported
from riskbound.preprocessing.as_fitted import AS_WRITTEN, AsFitted
from riskbound.quantities.goal import Goal
from riskbound.records.sections import ModelOrigin
from riskbound.runs.request import Request
from riskbound.runs.sources.matched_model import MatchedModel
from riskbound.runs.sources.model_fit import (
    is_off_scale,
    require_best_order,
    require_fitting_columns,
    require_same_scale,
)
from riskbound.runs.sources.probability import threshold_as_probability
from riskbound.runs.sources.production import Production
from riskbound.runs.sources.source import Certifiable, ModelSource
from riskbound.runs.typed_attack import require_moves
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.engine import predict
from riskbound.verification.files.loading import IN_MEMORY, XGBOOST, LoadedModel
from riskbound.verification.files.stored_form import plain_form, stored_form
from riskbound.verification.files.use import ZERO
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.wrappers import Unwrapped

_AS_THEY_ARE = "In use, the model gets its columns as these data have them, prepared no further."
_NO_ENTRY = "In use, it gets sparse rows too, in which XGBoost takes an absent value as missing."
_DENSE_IN_USE = "In use, it gets dense rows, with 0 for a value that is absent here."
_OFFSET_DIGITS = 7
_MOSTLY_WRONG = "The model is wrong on most rows. Check how its classes and columns were matched."
_OFF_SCALE = (
    "The model's predictions lie far from the labels. Check that it was trained on this column, "
    "in the same units."
)


@dataclass(frozen=True, eq=False)
class ForeignModel(FittedModel):
    """A library's model, which is counted in the form that a run stores.

    `library` is that model behind its steps, whatever form `model` has taken since. On the counted
    rows, a regressor's two forms differ by at most the `discrepancy`.
    """

    library: Unwrapped = field(kw_only=True)
    discrepancy: float = field(default=0.0, kw_only=True)

    def attack_meant_by(self, asked: Attack, data: Data) -> Attack:
        attack = asked.filled_from(Attack(0.0))
        require_moves(attack)
        return attack

    def facing(self, attack: Attack, data: Data, measured_on: Rows | None = None) -> Setting:
        _, threat, findings = super().facing(attack, data, measured_on)
        return Setting(replace(self, model=self._as_stored(data.X, threat)), threat, findings)

    def ready_to_widen(self, data: Data, goal: Goal, threat: ThreatModel) -> Predictor:
        ready = super().ready_to_widen(data, goal, threat)
        # Under attack, the verified range already allows for the library's rounding.
        if goal.interval is None or threat.is_active:
            return ready
        assert isinstance(ready, ForeignModel)
        differences = predict(self.model, data.X) - predict(self.library, data.X)
        return replace(ready, discrepancy=float(np.abs(differences).max()))

    def widened(self, goal: Goal, offsets: dict[Any, float]) -> Predictor:
        # So the same half-width holds around the predictions that production computes.
        if self.discrepancy:
            offsets = {None: float(digits_up(offsets[None] + self.discrepancy, _OFFSET_DIGITS))}
        return super().widened(goal, offsets)

    def own_probabilities(self, data: Data, label: Any) -> Array | None:
        return probability_of(label, self.library, data.X)

    def _as_stored(self, X: Rows, threat: ThreatModel) -> Estimator:
        """Give the form that a run stores. An estimator without one stays as it is, until saved."""
        loaded = self.library.core
        assert isinstance(loaded, LoadedModel)
        if loaded.format != IN_MEMORY:
            return stored_form(self.library.steps, loaded, X, threat)
        plain = plain_form(self.library.steps, loaded, X, threat)
        return self.library if plain is None or plain.stored is None else plain.stored

    def remarks(self, data: Data, threat: ThreatModel, is_attack_harmless: bool) -> tuple[str, ...]:
        return super().remarks(data, threat, is_attack_harmless) + self._on_threshold(data.X)

    def _on_threshold(self, X: Rows) -> tuple[str, ...]:
        """Restate a threshold that was chosen here as the probability that the library gives."""
        model = self.model
        loaded = self.library.core
        is_chosen = isinstance(model, ThresholdClassifier) and model.positive is not None
        if not (is_chosen and hasattr(loaded, "predict_proba")):
            return ()
        assert isinstance(model, ThresholdClassifier)
        if model.goal_.cutoff is not None:
            return ()
        column = loaded.classes_.tolist().index(model.positive)
        probabilities = loaded.predict_proba(self.library.transform(X))[:, column]
        return threshold_as_probability(model, model.scores(X), probabilities, model.goal_.favours)


class Foreign(ModelSource):
    """A model that was fitted elsewhere. `read` matches the table's columns and classes to it."""

    matched: MatchedModel

    def __init__(
        self, request: Request, reading: ReadOptions, classes_option: str = "model_classes"
    ) -> None:
        if reading.categorical:
            raise ValueError(
                f"The model's file says which columns are categories. Drop {option('categorical')}."
            )
        self.production, reading = Production.taken_from(reading)
        self.classes_option = classes_option
        super().__init__(request, reading)

    @property
    @abstractmethod
    def name(self) -> str:
        """Name the model, as certificates do."""

    @abstractmethod
    def origin(self, assumptions: list[str]) -> ModelOrigin:
        """Describe where the model came from, with what was taken for granted of it."""

    @property
    def _classes(self) -> list[Any]:
        """List the model's classes as the labels are spelled. A regressor has none."""
        classes = self.matched.model.classes
        return [] if classes is None else classes.tolist()

    def predictor(self) -> ForeignModel:
        """Give the model for the rows that were read, once its predictions bear out the match."""
        whole = self._behind_steps()
        premises = Findings(assumptions=self._assumptions(whole), warnings=self._doubts(whole))
        return ForeignModel(whole, self.name, premises=premises, library=whole)

    def certifiable(self, table: Source, rows: Data) -> Certifiable:
        fitted = self.predictor()
        spec = self.request.spec_on(rows)
        predictor: Predictor = fitted
        if self.reading.proven:
            predictor = Reported(fitted.name, self.reading.proven, fitted)
        origin = replace(
            self.origin([*self.matched.model.assumptions, *fitted.premises.assumptions]),
            is_order_unconfirmed=self._is_order_unconfirmed,
        )
        given = self.request.options.model
        name = origin.name if hasattr(given, "predict") else str(given)
        provenance = replace(self._provenance(table, name), model_origin=origin)
        return Certifiable(predictor, rows, spec, provenance)

    def _behind_steps(self) -> Unwrapped:
        return self.matched.behind_steps()

    def _confirmed_rows(self) -> Data:
        """Give the rows, once the model reproduces any column of production's own outputs."""
        if self.production is None:
            return self.matched.rows
        outputs = self.matched.outputs(self._behind_steps())
        return self.production.confirmed(self.matched.rows, outputs)

    @property
    def _is_order_unconfirmed(self) -> bool:
        """Tell whether the columns were matched by position, without the user's word for it."""
        is_assumed = "column-order" in self.request.options.assume
        return self.matched.rows.is_by_position and not is_assumed

    def _doubts(self, whole: Unwrapped) -> tuple[str, ...]:
        """Refuse guesses that the predictions contradict, and return what they put in doubt."""
        matched = self.matched
        y = matched.rows.y
        predictions = matched.predictions(whole)
        is_regression = matched.rows.is_regression
        if is_regression:
            require_same_scale(predictions, y, matched.rows.schema.label)
        if matched.is_order_guessed:
            require_best_order(predictions, y, matched.model.classes_, self.classes_option)
        if self._is_order_unconfirmed:
            require_fitting_columns(predictions, y, is_regression)
        if is_regression:
            return (_OFF_SCALE,) if is_off_scale(predictions, y) else ()
        is_mostly_wrong = np.mean(predictions != y) > 0.5
        return (_MOSTLY_WRONG,) if is_mostly_wrong and matched.are_classes_numbered else ()

    def _assumptions(self, whole: Unwrapped) -> tuple[str, ...]:
        """Say how production is taken to hand these rows to the model."""
        rows = self.matched.rows
        model = self.matched.model
        schema = rows.schema
        assumptions = [_AS_THEY_ARE]
        for step in whole.steps:
            if isinstance(step, AsFitted):
                assumptions += _assumptions_on_text(step)
        if rows.is_by_position:
            names = f": {listed(schema.names)}" if schema.names else ""
            assumptions.append(
                f"No names match the columns, so the data have the model's order{names}."
            )
        if sparse.issparse(rows.X) and not schema.names_hash:
            first = schema.first_index
            assumptions.append(f"The model's first column is feature {first} of the rows.")
        if sparse.issparse(rows.X) and model.format == XGBOOST:
            assumptions.append(_DENSE_IN_USE if model.use.absent == ZERO else _NO_ENTRY)
        return tuple(assumptions)


def _assumptions_on_text(step: AsFitted) -> list[str]:
    """Say in which form the model gets each column of text that is not handed over as written."""
    pairs = zip(step.names, step.categories, strict=True)
    columns = {name: known for name, known in pairs if known}
    forms = [
        f"It gets the values of {name!r} {known.form}, the form in which it knows most."
        for name, known in columns.items()
        if known.form != AS_WRITTEN
    ]
    blanks = [
        f"It gets a missing value in {name!r} as the text {known.gap_text!r}."
        for name, known in columns.items()
        if known.gap_text is not None
    ]
    return forms + blanks
