"""--model RUN."""

from dataclasses import replace
from pathlib import Path

from riskbound.certification.certificate import attack_of
from riskbound.certification.fitted import claim_on_unseen
from riskbound.certification.intake import for_model, with_inherited
from riskbound.data import Data, ReadOptions, load_like
from riskbound.data.source import folded
from riskbound.quantities.goal import Goal
from riskbound.runs.beside_stored import beside_stored
from riskbound.runs.fitted_model import certify_fitted
from riskbound.runs.production import Outputs, Production
from riskbound.runs.reported import trusting_verdicts
from riskbound.runs.request import Request
from riskbound.runs.result import Result
from riskbound.runs.stored import StoredRun
from riskbound.runs.typed_attack import require_moves
from riskbound.verification.engine import predict


class FromRun:
    """A run's model on new rows, under its own attack unless another is asked for."""

    def __init__(self, request: Request, reading: ReadOptions) -> None:
        self.run = StoredRun.open_unaltered(Path(request.model))
        self.run.require_model()
        inherited = [] if request.moves else self.run.record["request"]["fixed"]
        assume = with_inherited(request.assume, self.run.assume)
        self.request = replace(request, fixed=[*request.fixed, *inherited], assume=assume)
        self.earlier: StoredRun | None = self.run
        self.production, reading = Production.taken_from(reading)
        old = self.run.reading
        if old.groups and not reading.groups:
            raise ValueError(
                "The run was made from groups of rows. Name them here too, with --groups."
            )
        if set(reading.categorical) - set(old.categorical) or reading.keep_case > old.keep_case:
            raise ValueError(
                "A stored model has its own categories and classes. Drop --categorical and "
                "--keep-case."
            )
        if self.run.schema.names and {*map(folded, reading.drop)} & {
            *map(folded, self.run.schema.names)
        }:
            raise ValueError("--drop names a column that the stored model reads.")
        self.reading = replace(
            reading,
            classes=reading.classes or old.classes,
            keep_case=old.keep_case,
            scores=old.scores,
            positive=old.positive,
        )

    def read(self, data: str) -> Data:
        rows = load_like(data, self.reading, self.run.schema)
        if self.production is not None:
            model = self.run.model
            outputs = Outputs(predict(model, rows.X), model.classes_, model.classes_)
            rows = self.production.confirmed(rows, outputs)
        origin = self.run.record.get("model_file", {})
        return replace(rows, is_by_position=origin.get("is_order_unconfirmed", False))

    def check(self, rows: Data) -> Data:
        run, request = self.run, self.request
        attack, goal = request.attack_on(rows), self._goal(rows)
        return for_model(rows, run.model, attack, goal, request.assume, seen=run.known_rows)

    def certify(self, rows: Data, n_jobs: int) -> Result:
        run, request, verdicts = self.run, self.request, self.reading.proven
        attack = request.attack_on(rows).filled_from(attack_of(run.certificate))
        require_moves(attack)
        if attack.needs_rows:
            asked = "A --move in sd or %" if request.moves else f"--eps {request.eps}"
            raise ValueError(
                f"{asked} would be measured on the counted rows. Give it in the file's units, or "
                "leave it out to keep the run's own attack."
            )
        verified = attack.scaled(0) if verdicts else attack
        claim = claim_on_unseen(run.model, rows, verified, request.confidence)
        claim = trusting_verdicts(claim, attack, rows, verdicts) if verdicts else claim
        goal, name = self._goal(rows), run.certificate.model
        if self.reading.scores and goal.abstain and not run.certificate.abstains:
            raise ValueError("To abstain on a column of scores, pass --scores in place of --model.")
        found = certify_fitted(run.model, rows, claim, goal, name, request.seed)
        earlier = beside_stored(run, found, rows)
        return replace(found, model_file=run.record.get("model_file"), earlier=earlier)

    def _goal(self, rows: Data) -> Goal:
        """With the run's positive class, prevalence and costs, unless others are asked for."""
        own = self.run.certificate
        goal = self.request.goal_on(rows, None if self.request.abstain else own.costs)
        if not goal.abstain and goal.positive is None:
            goal = replace(goal, positive=own.positive, abstain=own.abstains and not goal.costs)
        if goal.prevalence is None and goal.positive == own.positive:
            goal = replace(goal, prevalence=own.prevalence)
        return goal.for_classes(self.run.model.classes_, rows.y)
