"""--model FILE."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from riskbound.certification.extremes import findings_on_radii, with_extremes_first
from riskbound.certification.fitted import claim_on_unseen
from riskbound.certification.intake import announced, for_model
from riskbound.certification.splits import Sample, pilot_size
from riskbound.data import Data, ReadOptions, load
from riskbound.data.model_columns import ModelColumns
from riskbound.data.source import GeneralNote, listed
from riskbound.inputs import MISSING, Array, Rows, as_generator
from riskbound.preprocessing.as_fitted import AS_WRITTEN, TRUTHS, AsFitted, as_read
from riskbound.preprocessing.step import OTHERWISE, Step, UnverifiableError
from riskbound.runs.fitted_model import certify_fitted
from riskbound.runs.model_classes import are_numbered, matched_classes
from riskbound.runs.model_fit import require_best_order, require_fitting_columns
from riskbound.runs.probability import threshold_as_probability
from riskbound.runs.reported import trusting_verdicts
from riskbound.runs.request import Request
from riskbound.runs.result import Result
from riskbound.runs.stored import StoredRun
from riskbound.runs.typed_attack import require_moves
from riskbound.threat import Attack
from riskbound.verification.engine import predict
from riskbound.verification.files.inputs import UNLISTED, categories_of, width_of
from riskbound.verification.files.loading import XGBOOST, content_of, opened, with_classes
from riskbound.verification.files.stored_form import stored_form
from riskbound.verification.files.text_forms import with_known_forms
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.wrappers import Unwrapped, unwrap

_FEWEST_TO_SHARE = 40
_AS_THEY_ARE = "In use, the model gets its columns as these data have them, prepared no further."
_NO_ENTRY = "In use, it gets sparse rows too, in which XGBoost takes an absent value for a gap."


class FromFile:
    earlier: StoredRun | None = None

    def __init__(
        self, request: Request, reading: ReadOptions, option: str = "--model-classes"
    ) -> None:
        """`option` is that which names the model's classes."""
        if reading.categorical:
            raise ValueError(
                "The model's file says which columns are categories. Drop --categorical."
            )
        self.request, self.reading, self.path = request, reading, Path(request.model)
        self.option = option
        self.content = content_of(self.path)
        self.digest = hashlib.sha256(self.content).hexdigest()
        self.loaded = opened(self.content, request.model, len(request.model_classes) or None)
        parts, width = unwrap(self.loaded), width_of(self.loaded)
        self.names = parts.feature_names
        try:
            self.categories = categories_of(self.loaded)
        except UnverifiableError as error:
            raise ValueError(
                f"A file's cells cannot be matched to the categories of {request.model}. "
                f"{str(error).removesuffix(OTHERWISE).strip()} Certify it in Python, with "
                "load_model and a DataFrame as in training; or pass its --predictions."
            ) from None
        self.columns = ModelColumns(
            self.names and list(map(str, self.names)),
            width,
            sorted(set(parts.columns_read(width))),
            {j: each.like_gaps for j, each in self.categories.items()},
            [j for j, each in self.categories.items() if len(each.values)],
            [e for e in request.model_classes or self.loaded.classes_.tolist() if e in MISSING],
        )

    def read(self, data: str) -> Data:
        rows = load(data, self.reading, self.columns)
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

    @property
    def name(self) -> str:
        return f"the {self.model.format} model in {self.path.name} (SHA-256 {self.digest[:12]}...)"

    def fitted(self, rows: Data) -> tuple[Unwrapped, list[str], tuple[str, ...]]:
        """The model of these rows' columns, with further assumptions and with warnings."""
        whole = Unwrapped(self._steps(rows), self.model)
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
        model = stored_form(steps, self.model, self.content, rows.X, claim.threat)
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

    def _steps(self, rows: Data) -> tuple[Step, ...]:
        if sparse.issparse(rows.X):
            if self.categories or len(self.columns.read) < self.columns.width:
                raise ValueError("This model takes a table, and sparse rows are numbers alone.")
            return ()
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

    def _require_answers(self, whole: Unwrapped, rows: Data) -> tuple[str, ...]:
        """It returns what the answers put in doubt."""
        try:
            answers = predict(whole, rows.X)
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
        if self.is_guessed:
            require_best_order(answers, rows.y, self.model.classes_, self.option)
        if rows.is_by_position and "column-order" not in self.request.assume:
            require_fitting_columns(answers, rows.y)
        if np.mean(answers != rows.y) <= 0.5 or not self.are_classes_numbered:
            return ()
        return ("The model is wrong on most rows. Check how its classes and columns were matched.",)

    def _assumptions(self, rows: Data, whole: Unwrapped) -> list[str]:
        found = [_AS_THEY_ARE]
        for step in whole.steps:
            found += [
                f"It gets the values of {name!r} {own.form}, the form in which it knows most."
                for name, own in zip(step.names, step.categories, strict=True)
                if own and own.form != AS_WRITTEN
            ]
        if rows.is_by_position:
            names = f": {listed(rows.schema.names)}" if rows.schema.names else ""
            found.append(f"No names match the columns, so the data have the model's order{names}.")
        if sparse.issparse(rows.X) and self.model.format == XGBOOST:
            found.append(_NO_ENTRY)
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
