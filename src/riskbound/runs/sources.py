"""Where the model of a certification comes from: training, a run, a file, or elsewhere."""

from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from riskbound.certification.decisions.decision import Counted
from riskbound.certification.decisions.fitted import name_of, with_threshold
from riskbound.certification.decisions.score_column import ScoreColumn
from riskbound.certification.fitted import unseen_claim
from riskbound.certification.intake import for_model, for_training
from riskbound.certification.selection.named_models import MODELS
from riskbound.certification.training import Training
from riskbound.data import Data, ReadOptions, load
from riskbound.data.source import is_among
from riskbound.runs.from_file import FromFile
from riskbound.runs.from_run import FromRun
from riskbound.runs.reported import certify_without_model
from riskbound.runs.request import Request
from riskbound.runs.result import Result, of_kept_rows, on_kept_rows
from riskbound.runs.stored import StoredRun
from riskbound.runs.typed_attack import require_moves
from riskbound.threat import ThreatModel


class ModelSource(Protocol):
    """`reading` is how it reads data, and `earlier` the run that the model comes from."""

    request: Request
    reading: ReadOptions
    earlier: StoredRun | None

    def read(self, data: str) -> Data: ...

    def check(self, rows: Data) -> Data:
        """Send the rows through the checks, and return them as repaired."""

    def certify(self, rows: Data, n_jobs: int) -> Result: ...


def source_for(request: Request, reading: ReadOptions, has_test: bool) -> ModelSource:
    path, is_named = Path(request.model), request.model in MODELS
    is_run = not is_named and path.is_dir()
    is_file = not (is_named or is_run) and (path.exists() or bool(path.suffix))
    if request.model_classes and not is_file:
        raise ValueError("--model-classes is for a model in a file. Give that with --model.")
    if request.model_use.given and not is_file:
        raise ValueError(
            f"{request.model_use.as_options()} is for a model in a file. Give that with --model."
        )
    if reading.scores and (reading.predictions or reading.proven):
        raise ValueError(
            f"Give either --{'proven' if reading.proven else 'predictions'} or --scores."
        )
    if reading.proven and has_test:
        raise ValueError("--test would verify the model, which --proven leaves to another tool.")
    if reading.scores and not is_file:
        _require_no_model(request, "--scores", may_attack=False)
        return _Scores(request, replace(reading, positive=request.positive))
    if (reading.predictions or reading.proven) and not (is_run or is_file):
        option = "--predictions" if reading.predictions else "--proven"
        _require_no_model(request, option, may_attack=bool(reading.proven))
        if has_test:
            raise ValueError(f"With {option} there is no model for --test.")
        names_columns = bool(reading.proven and (request.moves or request.fixed))
        return _Reported(request, replace(reading, needs_features=names_columns))
    if not (is_run or is_file):
        return _Trained(request, reading)
    if list(request.methods) != ["holdout"]:
        raise ValueError("A stored model is certified by counting its errors. Drop --method.")
    reading = replace(reading, needs_features=bool(reading.proven))
    return FromRun(request, reading) if is_run else FromFile(request, reading)


def _require_no_model(request: Request, option: str, may_attack: bool) -> None:
    if list(request.methods) != ["holdout"] or request.model != "auto":
        raise ValueError(
            f"{option} is about a model that lives elsewhere. Drop --model and --method."
        )
    if request.is_attacked and not may_attack:
        raise ValueError(
            f"{option} bounds the clean error only, or other metrics without an attacker. Drop "
            "--eps, --move and --attacker; or give the model's file with --model, or an outside "
            "verifier's verdicts with --proven."
        )


class _Trained:
    earlier: StoredRun | None = None

    def __init__(self, request: Request, reading: ReadOptions) -> None:
        self.request, self.reading = request, reading

    def read(self, data: str) -> Data:
        rows = load(data, self.reading)
        if len(rows.kept_classes or ()) == 1:
            raise ValueError("--classes keeps only one class, and training needs two.")
        return rows

    def check(self, rows: Data) -> Data:
        request = self.request
        require_moves(attack := request.attack_on(rows))
        found, _ = for_training(rows, request.model, attack, request.goal_on(rows), request.assume)
        # A column that the model will not read needs no sparing.
        dropped = set(rows.schema.names or ()) - set(found.schema.names or ())
        self.request = replace(
            request, fixed=[e for e in request.fixed if not is_among(e, dropped)]
        )
        return found

    def certify(self, rows: Data, n_jobs: int) -> Result:
        request = self.request
        training = Training(
            request.model,
            request.attack_on(rows),
            confidence_level=request.confidence,
            random_state=request.seed,
            n_jobs=n_jobs,
            goal=request.goal_on(rows),
        )
        found = training.certify(list(request.methods), rows)
        return Result(
            of_kept_rows(found.best.certificate, rows),
            [of_kept_rows(each, rows) for each in found.certificates],
            found.best.estimator,
            np.sort(found.best.training.index),
            np.sort(found.best.counted.index),
            found.skipped,
            found.best.decision and on_kept_rows(found.best.decision, rows),
            extreme_rows=found.extreme_rows.tolist(),
        )


class _Reported(_Trained):
    def read(self, data: str) -> Data:
        return load(data, self.reading)

    def check(self, rows: Data) -> Data:
        goal, takes_groups = self.request.goal_on(rows), not self.reading.scores
        return for_model(rows, None, None, goal, self.request.assume, takes_groups=takes_groups)

    def certify(self, rows: Data, n_jobs: int) -> Result:
        return certify_without_model(self.request, self.reading, rows)


class _Scores(_Reported):
    def certify(self, rows: Data, n_jobs: int) -> Result:
        if rows.groups is not None:
            raise ValueError(
                "A threshold cannot be chosen on groups of rows. Apply one, and pass --predictions."
            )
        request = self.request
        claim = unseen_claim(rows, ThreatModel.none(), request.confidence)
        column, goal = ScoreColumn.of(np.unique(rows.y), request.goal_on(rows), [*rows.X])
        found, counted = with_threshold(
            column, Counted.of(rows, claim, goal, name_of(column)), request.seed
        )
        return Result.decided(found, rows, counted)
