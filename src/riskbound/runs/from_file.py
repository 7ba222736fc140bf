"""--model FILE."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from riskbound.certification.extremes import findings_on_radii, with_extremes_first
from riskbound.certification.fitted import claim_on_unseen
from riskbound.certification.intake import announced, for_model
from riskbound.certification.splits import Sample, pilot_size
from riskbound.data import Data, ReadOptions
from riskbound.data.source import listed
from riskbound.inputs import Array, Rows, as_generator
from riskbound.preprocessing.as_fitted import AS_WRITTEN, AsFitted
from riskbound.preprocessing.step import Step
from riskbound.runs.fitted_model import certify_fitted
from riskbound.runs.model_fit import require_best_order, require_fitting_columns
from riskbound.runs.opened_file import OpenedFile
from riskbound.runs.probability import threshold_as_probability
from riskbound.runs.production import Outputs, Production
from riskbound.runs.reported import trusting_verdicts
from riskbound.runs.request import Request
from riskbound.runs.result import Result
from riskbound.runs.settling import settled_use
from riskbound.runs.stored import StoredRun
from riskbound.runs.typed_attack import require_moves
from riskbound.threat import Attack
from riskbound.verification.files.loading import (
    XGBOOST,
    LoadedModel,
    applicable,
    content_of,
)
from riskbound.verification.files.stored_form import stored_form
from riskbound.verification.files.use import ZERO, ModelUse
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.wrappers import Unwrapped

_FEWEST_TO_SHARE = 40
_AS_THEY_ARE = "In use, the model gets its columns as these data have them, prepared no further."
_NO_ENTRY = "In use, it gets sparse rows too, in which XGBoost takes an absent value for a gap."
_DENSE_IN_USE = "In use, it gets dense rows, with 0 for a value that is absent here."


class FromFile:
    earlier: StoredRun | None = None

    def __init__(
        self,
        request: Request,
        reading: ReadOptions,
        option: str = "--model-classes",
        is_one_of_two: bool = False,
    ) -> None:
        """`option` names the model's classes.

        In a comparison it `is_one_of_two`, and ignores options that do not apply to its format.
        """
        if reading.categorical:
            raise ValueError(
                "The model's file says which columns are categories. Drop --categorical."
            )
        self.request, self.path, self.option = request, Path(request.model), option
        self.production, self.reading = Production.taken_from(reading)
        self.content = content_of(self.path)
        self.digest = hashlib.sha256(self.content).hexdigest()
        use = applicable(request.model_use, self.content) if is_one_of_two else request.model_use
        self.file = OpenedFile(self.content, request, use, option)

    def read(self, data: str) -> Data:
        """Read the rows for the model, once it is settled how production runs that."""
        rows, said = self.file.read(data, self.reading), self.file.loaded.use
        if (said.first_index is not None or said.absent) and not sparse.issparse(rows.X):
            raise ValueError("--first-index and --absent are each for a LIBSVM file.")

        def trial(use: ModelUse) -> Outputs | None:
            with suppress(ValueError):
                other = OpenedFile(self.content, self.request, said | use, self.option)
                return other.outputs(other.read(data, self.reading))
            return None

        if (settled := settled_use(self.file.loaded, rows, trial, self.production)).given:
            self.file = OpenedFile(self.content, self.request, said | settled, self.option)
            rows = self.file.read(data, self.reading)
            rows.notes.append(f"Read the model as with {settled.as_options()}.")
        self.file.require_known_categories()
        if self.production is None:
            return rows
        return self.production.confirmed(rows, self.file.outputs(rows))

    @property
    def model(self) -> LoadedModel:
        return self.file.model

    @property
    def name(self) -> str:
        return f"the {self.model.format} model in {self.path.name} (SHA-256 {self.digest[:12]}...)"

    def fitted(self, rows: Data) -> tuple[Unwrapped, list[str], tuple[str, ...]]:
        """The model of these rows' columns, with further assumptions and with warnings."""
        whole = Unwrapped(self.file.steps(rows), self.model)
        return whole, self._assumptions(rows, whole), self._require_answers(whole, rows)

    def check(self, rows: Data) -> Data:
        request, whole = self.request, self.fitted(rows)[0]
        attack, goal = request.attack_on(rows), request.goal_on(rows)
        return for_model(rows, whole, attack, goal, request.assume)

    def certify(self, rows: Data, n_jobs: int) -> Result:
        request, verdicts = self.request, self.reading.proven
        whole, further, doubts = self.fitted(rows)
        steps = whole.steps
        require_moves(attack := request.attack_on(rows).filled_from(Attack(0.0)))
        verified = attack.scaled(0) if verdicts else attack
        rows, pilot, extreme_rows = with_pilot(rows, verified, request.seed)
        measured_on = None if pilot is None else pilot.X
        claim = claim_on_unseen(whole, rows, verified, request.confidence, measured_on)
        model = stored_form(steps, self.model, rows.X, claim.threat)
        claim = replace(claim, warnings=claim.warnings + announced(doubts, 2)).assuming(*further)
        claim = trusting_verdicts(claim, attack, rows, verdicts) if verdicts else claim

        goal = request.goal_on(rows).for_classes(model.classes_, rows.y)
        found = certify_fitted(model, rows, claim, goal, self.name, request.seed, pilot)
        origin = {
            "name": self.path.name,
            "format": self.model.format,
            "sha256": self.digest,
            "classes": self.model.classes_,
            "assumptions": [*self.model.assumptions, *further],
            "is_order_unconfirmed": rows.is_by_position and "column-order" not in request.assume,
        }
        found = found.remarking(self._as_probability(found, steps, rows.X))
        return replace(found, model_file=origin, extreme_rows=extreme_rows.tolist())

    def _require_answers(self, whole: Unwrapped, rows: Data) -> tuple[str, ...]:
        """Refuse guesses that the answers contradict, and return what they put in doubt."""
        answers = self.file.answers(whole, rows)
        if self.file.is_guessed:
            require_best_order(answers, rows.y, self.model.classes_, self.option)
        if rows.is_by_position and "column-order" not in self.request.assume:
            require_fitting_columns(answers, rows.y)
        if np.mean(answers != rows.y) <= 0.5 or not self.file.are_classes_numbered:
            return ()
        return ("The model is wrong on most rows. Check how its classes and columns were matched.",)

    def _assumptions(self, rows: Data, whole: Unwrapped) -> list[str]:
        found = [_AS_THEY_ARE]
        for step in (each for each in whole.steps if isinstance(each, AsFitted)):
            found += [
                f"It gets the values of {name!r} {own.form}, the form in which it knows most."
                for name, own in zip(step.names, step.categories, strict=True)
                if own and own.form != AS_WRITTEN
            ]
            found += [
                f"It gets a missing value in {name!r} as the text {own.gap_text!r}."
                for name, own in zip(step.names, step.categories, strict=True)
                if own and own.gap_text is not None
            ]
        if rows.is_by_position:
            names = f": {listed(rows.schema.names)}" if rows.schema.names else ""
            found.append(f"No names match the columns, so the data have the model's order{names}.")
        if sparse.issparse(rows.X) and not rows.schema.names_hash:
            found.append(
                f"The model's first column is feature {rows.schema.first_index} of the rows."
            )
        if sparse.issparse(rows.X) and self.model.format == XGBOOST:
            found.append(_DENSE_IN_USE if self.model.use.absent == ZERO else _NO_ENTRY)
        return found

    def _as_probability(self, found: Result, steps: tuple[Step, ...], X: Rows) -> tuple[str, ...]:
        """The threshold in the terms that the model's library gives."""
        own, classes = ThresholdClassifier.within(found.model), self.model.classes_.tolist()
        if not (own and own.positive is not None and hasattr(self.model, "predict_proba")):
            return ()
        assert found.decision is not None
        given = Unwrapped(steps, None).transform(X)
        theirs = self.model.predict_proba(given)[:, classes.index(own.positive)]
        return threshold_as_probability(own, own.scores(X), theirs, found.decision.goal.favours)


def with_pilot(rows: Data, attack: Attack, seed: int) -> tuple[Data, Sample | None, Array]:
    """Set rows aside to measure the attack's radii on, if it needs that, and say so in the data.

    It returns the data, those rows, and the positions of the ones that were taken as extremes.
    """
    if not attack.needs_rows:
        return rows, None, np.zeros(0, dtype=int)
    sample = Sample.shuffled(rows.X, rows.y, None, rows.group_codes, as_generator(seed))
    if (n := sample.n_units) < _FEWEST_TO_SHARE:
        raise ValueError(
            "A radius in sd or % is measured on rows that are then not counted, and there are too "
            "few. Give it in the file's units."
        )
    sample, extreme_rows = with_extremes_first(sample, attack)
    pilot, _ = sample.split(max(pilot_size(n), sample.n_reserved))
    findings = rows.findings + findings_on_radii(len(pilot), len(extreme_rows))
    return replace(rows, findings=findings), pilot, extreme_rows
