"""The model of an earlier run, on new rows."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from riskbound.certification.decisions.certified_slices import require_same_slices
from riskbound.certification.intake import with_inherited
from riskbound.certification.scope import Scope
from riskbound.data import Data, ReadOptions, Source, load_like
from riskbound.data.source import folded
from riskbound.options import option
from riskbound.predictors.fitted import FittedModel
from riskbound.predictors.predictor import Predictor
from riskbound.predictors.reported import Reported
from riskbound.quantities.goal import Goal
from riskbound.quantities.metrics import HALF_WIDTH
from riskbound.runs.request import Request
from riskbound.runs.retest import has_slices_of
from riskbound.runs.run import Run
from riskbound.runs.sources.production import Outputs, Production
from riskbound.runs.sources.source import Certifiable, ModelSource
from riskbound.runs.stored import StoredRun
from riskbound.runs.typed_attack import require_moves
from riskbound.threat import Attack, Position, ThreatModel
from riskbound.verification.engine import predict


@dataclass(frozen=True, eq=False)
class _RunsModel(FittedModel):
    """A run's model, which faces the `certified` attack unless another is asked for."""

    certified: ThreatModel = field(default_factory=ThreatModel.none)
    reads_scores: bool = False
    scope: Scope = field(default_factory=Scope)

    def known_threshold(self, goal: Goal) -> float | None:
        # Found anew, it could differ in its last digits, and no stored bound would be tested.
        if (goal.cutoff, goal.positive) == (self.scope.cutoff, self.scope.positive):
            return self.scope.threshold
        return goal.cutoff if self.reads_scores else None

    def attack_meant_by(self, asked: Attack, data: Data) -> Attack:
        attack = asked.filled_from(Attack.from_threat(self.certified))
        require_moves(attack)
        return attack


class FromRun(ModelSource):
    """Reads the table as the run's own was read, and keeps what that run was about."""

    def __init__(
        self, request: Request, reading: ReadOptions, *, keeps_slices: bool = True
    ) -> None:
        given = request.options.model
        is_open = isinstance(given, Run)
        self.run = given.as_stored() if is_open else StoredRun.open_unaltered(Path(given))
        self.model = self.run.required_model()
        self.production, reading = Production.taken_from(reading)
        self._require_fitting(reading)
        old = self.run.reading
        if keeps_slices and not reading.by and request.options.prevalence is None:
            reading = replace(reading, by=old.by)
        reading = replace(
            reading,
            classes=reading.classes or old.classes,
            keep_case=old.keep_case,
            scores=old.scores,
            positive=old.positive,
            is_regression=self.run.schema.is_regression,
        )
        super().__init__(request, reading)

    def _require_fitting(self, reading: ReadOptions) -> None:
        """Refuse options that would read the table otherwise than the run's model needs."""
        old = self.run.reading
        is_regression = self.run.schema.is_regression
        if reading.is_regression not in (None, is_regression):
            does, asked = ("a number", "classes") if is_regression else ("classes", "a number")
            raise ValueError(f"The run's model predicts {does}, and the options are for {asked}.")
        if old.groups and not reading.groups:
            raise ValueError(
                "The run was made from groups of rows. Name them here too, with "
                f"{option('groups')}."
            )
        if set(reading.categorical) - set(old.categorical) or reading.keep_case > old.keep_case:
            raise ValueError(
                f"A stored model has its own categories and classes. Drop {option('categorical')} "
                f"and {option('keep_case')}."
            )
        if set(map(folded, reading.drop)) & set(map(folded, self.run.schema.names or ())):
            raise ValueError(f"{option('drop')} names a column that the stored model reads.")

    def read(self, table: Source) -> Data:
        rows = load_like(table, self.reading, self.run.schema)
        if self.production is not None:
            classes = getattr(self.model, "classes_", None)
            outputs = Outputs(predict(self.model, rows.X), classes, classes)
            rows = self.production.confirmed(rows, outputs)
        origin = self.run.record.model_origin
        return replace(rows, is_by_position=origin is not None and origin.is_order_unconfirmed)

    def certifiable(self, table: Source, rows: Data) -> Certifiable:
        run = self.run
        headline = run.certificate
        spec = self.request.spec_on(rows, self._goal(rows))
        attack = spec.attack
        if run.asked.fixed and not attack.is_by_column:
            attack = attack.also_fixing(map(Position, rows.schema.positions(run.asked.fixed)))
        assume = with_inherited(spec.assume, run.asked.assume)
        spec = replace(spec, attack=attack, assume=assume, keeps_width=self._keeps_width(spec.goal))
        if self.reading.scores and spec.goal.abstain and not headline.abstains:
            raise ValueError(
                f"To abstain on a column of scores, pass {option('scores')} in place of "
                f"{option('model')}."
            )

        if has_slices_of(run, rows):
            require_same_slices(run.record.decision.metric_bounds, replace(rows, assume=assume))

        fitted = _RunsModel(
            self.model,
            headline.model,
            run.known_rows,
            certified=headline.threat,
            reads_scores=bool(run.reading.scores),
            scope=headline.scope,
        )
        predictor: Predictor = fitted
        if self.reading.proven:
            predictor = Reported(fitted.name, self.reading.proven, fitted)
        given = self.request.options.model
        provenance = replace(
            self._provenance(table, "a run" if isinstance(given, Run) else str(given)),
            model_origin=run.record.model_origin,
            earlier=run,
        )
        return Certifiable(predictor, rows, spec, provenance)

    def _keeps_width(self, goal: Goal) -> bool:
        """Tell whether the run's intervals or sets are tested as they are, and not made anew."""
        options = self.request.options
        # The stored half-width would meet its limit, however many of these rows it missed.
        is_limited = any(each.metric == HALF_WIDTH for each in goal.requirements)
        return not (options.interval or options.sets or is_limited)

    def _goal(self, rows: Data) -> Goal:
        """Keep the run's positive class, prevalence, cut-off and costs, unless others are given."""
        headline = self.run.certificate
        options = self.request.options
        usual_costs = None if options.abstain or options.sets else headline.costs
        goal = self.request.goal_on(rows, usual_costs, headline.cap)
        if rows.is_regression:
            tolerance = goal.tolerance or Goal.of(tolerance=headline.tolerance).tolerance
            return replace(goal, interval=goal.interval or headline.interval, tolerance=tolerance)
        if goal.sets is not None:
            return goal
        if headline.sets is not None and not goal.class_options:
            return replace(goal, sets=headline.sets)
        if not goal.abstain and goal.positive is None:
            abstains = headline.abstains and not goal.costs
            goal = replace(goal, positive=headline.positive, abstain=abstains)
        if goal.prevalence is None and goal.positive == headline.positive:
            goal = replace(goal, prevalence=headline.prevalence)
        if goal.cutoff is None and goal.positive == headline.positive and not self.reading.proven:
            goal = replace(goal, cutoff=headline.cutoff)
        return goal.for_classes(self.model.classes_, rows.y)
