"""Where the model of a certification comes from: training, a stored run, or elsewhere."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from riskbound.certification.certificate import Certificate, attack_of, within
from riskbound.certification.claim import Claim
from riskbound.certification.decisions.decision import Counted, Decision
from riskbound.certification.decisions.fitted import (
    goal_for,
    judge_answers,
    name_of,
    with_threshold,
)
from riskbound.certification.decisions.score_column import ScoreColumn
from riskbound.certification.decisions.slices import Slices
from riskbound.certification.fitted import (
    certify_claim,
    certify_predictions,
    claim_on_unseen,
    unseen_claim,
)
from riskbound.certification.overlap import announced, beyond_chance
from riskbound.certification.remarks import rare_class, remarks_on
from riskbound.certification.selection.named_models import MODELS
from riskbound.certification.training import Training
from riskbound.data import Dataset, ReadOptions, load, load_like
from riskbound.data.source import folded
from riskbound.inputs import Array, Estimator, as_groups
from riskbound.quantities.goal import Goal
from riskbound.runs.hashes import group_fingerprints
from riskbound.runs.request import Request
from riskbound.runs.stored import StoredRun
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.scores import has_scores


@dataclass(frozen=True, eq=False)
class Result:
    """`certificates` starts each method with its headline."""

    certificate: Certificate
    certificates: list[Certificate]
    model: Estimator
    training_rows: Array
    counted_rows: Array
    skipped: Mapping[str, str] = field(default_factory=dict)
    decision: Decision | None = None

    @classmethod
    def on_all_rows(cls, certificate: Certificate, model: Estimator, rows: Dataset) -> "Result":
        top, everyone = of_kept_rows(certificate, rows), np.arange(len(rows.y))
        return cls(top, [top, *top.companions], model, everyone[:0], everyone)

    @classmethod
    def decided(cls, decision: Decision, rows: Dataset, counted: Array | None = None) -> "Result":
        """For a model that was not trained here."""
        found = cls.on_all_rows(decision.certificate, decision.model, rows)
        counted = found.counted_rows if counted is None else counted
        return replace(found, counted_rows=counted, decision=_on_kept_rows(decision, rows))


def of_kept_rows(certificate: Certificate, rows: Dataset) -> Certificate:
    """With the rows that the reader left out excluded from the statement."""
    return within(certificate, rows.kept_classes, rows.n_unlabelled > 0)


def _on_kept_rows(decision: Decision, rows: Dataset) -> Decision:
    return decision.amended(lambda each: of_kept_rows(each, rows))


def counted_for(goal: Goal, claim: Claim, rows: Dataset, model_name: str) -> Counted:
    groups = as_groups(rows.groups, len(rows.y))
    slices = Slices.of(rows.slices, rows.X, groups)
    return Counted(rows.X, rows.y, claim, goal, model_name, groups, slices)


class ModelSource(Protocol):
    """`reading` is how it reads data, and `earlier` the run that the model comes from."""

    request: Request
    reading: ReadOptions
    earlier: StoredRun | None

    def read(self, data: str) -> Dataset: ...

    def certify(self, rows: Dataset, n_jobs: int) -> Result: ...


def source_for(request: Request, reading: ReadOptions, needs_model: bool) -> ModelSource:
    if reading.predictions and reading.scores:
        raise ValueError("Give either --predictions or --scores.")
    if reading.scores:
        return _Scores(request, replace(reading, positive=request.positive))
    if reading.predictions:
        if needs_model:
            raise ValueError(
                "With --predictions there is no model for --out or --test. Use --json."
            )
        return _Predictions(request, reading)
    is_run = request.model not in MODELS and Path(request.model).exists()
    return _Stored(request, reading) if is_run else _Trained(request, reading)


def _require_moves(attack: Attack) -> None:
    if attack.classes is not None and (attack.moves is None or not attack.is_active):
        raise ValueError("--attacker says who attacks. Say how too, with --move or --eps.")


class _Trained:
    earlier: StoredRun | None = None

    def __init__(self, request: Request, reading: ReadOptions) -> None:
        self.request, self.reading = request, reading

    def read(self, data: str) -> Dataset:
        rows = load(data, self.reading)
        if len(rows.kept_classes or ()) == 1 and self.reading.has_features:
            raise ValueError("--classes keeps only one class, and training needs two.")
        return rows

    def certify(self, rows: Dataset, n_jobs: int) -> Result:
        request = self.request
        _require_moves(attack := request.attack_on(rows))
        settings = request.confidence, request.seed, n_jobs
        training = Training(request.model, attack, *settings, goal=request.goal_on(rows))
        found = training.certify(list(request.methods), rows.X, rows.y, rows.groups, by=rows.slices)
        return Result(
            of_kept_rows(found.best.certificate, rows),
            [of_kept_rows(each, rows) for each in found.certificates],
            found.best.estimator,
            np.sort(found.best.training.index),
            np.sort(found.best.counted.index),
            found.skipped,
            found.best.decision and _on_kept_rows(found.best.decision, rows),
        )


def _claim_without_model(request: Request, rows: Dataset, option: str) -> Claim:
    if request.is_attacked or list(request.methods) != ["holdout"] or request.model != "auto":
        raise ValueError(
            f"{option} bounds the clean error only, or other metrics without an attacker. Drop "
            "--eps, --move, --attacker, --model and --method."
        )
    return unseen_claim(ThreatModel.none(), request.confidence, rows.groups is not None)


class _Predictions(_Trained):
    def certify(self, rows: Dataset, n_jobs: int) -> Result:
        request, answers = self.request, rows.predictions
        claim, goal = _claim_without_model(request, rows, "--predictions"), request.goal_on(rows)
        found = certify_predictions(
            rows.y, answers, confidence_level=request.confidence, groups=rows.groups
        )
        if not goal.is_given and rows.slices is None:
            return Result.on_all_rows(_with_hint(found, rows), None, rows)
        if goal.abstain:
            raise ValueError("--abstain needs scores. Pass --scores in place of --predictions.")
        assert answers is not None
        goal = goal.for_classes(np.unique(np.concatenate([rows.y, answers])))
        decision = judge_answers(answers, counted_for(goal, claim, rows, found.model))
        return Result.decided(decision.remarking(found.remarks), rows)


class _Scores(_Trained):
    def certify(self, rows: Dataset, n_jobs: int) -> Result:
        request = self.request
        claim = _claim_without_model(request, rows, "--scores")
        if rows.groups is not None:
            raise ValueError(
                "A threshold cannot be chosen on groups of rows. Apply one, and pass --predictions."
            )
        column, goal = ScoreColumn.of(np.unique(rows.y), request.goal_on(rows), [*rows.X])
        found, counted = with_threshold(
            column, counted_for(goal, claim, rows, name_of(column)), request.seed
        )
        return Result.decided(found, rows, counted)


def _with_hint(certificate: Certificate, rows: Dataset) -> Certificate:
    return replace(certificate, remarks=certificate.remarks + rare_class(rows.y))


class _Stored:
    """A run's model on new rows, under its own attack unless another is asked for."""

    def __init__(self, request: Request, reading: ReadOptions) -> None:
        self.run = StoredRun.open_unaltered(Path(request.model))
        inherited = [] if request.moves else self.run.record["request"]["fixed"]
        self.request = replace(request, fixed=[*request.fixed, *inherited])
        self.earlier: StoredRun | None = self.run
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
        if list(request.methods) != ["holdout"]:
            raise ValueError("A stored model is certified by counting its errors. Drop --method.")
        self.reading = replace(
            reading,
            classes=reading.classes or old.classes,
            keep_case=old.keep_case,
            scores=old.scores,
            positive=old.positive,
        )

    def read(self, data: str) -> Dataset:
        return load_like(data, self.reading, self.run.schema)

    def certify(self, rows: Dataset, n_jobs: int) -> Result:
        run, X, y = self.run, rows.X, rows.y
        attack = self.request.attack_on(rows).filled_from(attack_of(run.certificate))
        _require_moves(attack)
        if attack.needs_rows:
            asked = "A --move in sd or %" if self.request.moves else f"--eps {self.request.eps}"
            raise ValueError(
                f"{asked} would be measured on the counted rows. Give it in the file's units, or "
                "leave it out to keep the run's own attack."
            )
        groups = as_groups(rows.groups, len(y))
        claim = claim_on_unseen(
            run.model, X, y, attack, self.request.confidence, groups is not None
        )
        violations, doubts = self._overlap(rows)
        claim = replace(
            claim, violations=violations, warnings=claim.warnings + announced(doubts, 2)
        )
        goal, name = self._goal(rows), run.certificate.model
        if self.reading.scores and goal.abstain and not run.certificate.abstains:
            raise ValueError("To abstain on a column of scores, pass --scores in place of --model.")
        if not goal.is_given and rows.slices is None:
            found = certify_claim(run.model, X, y, groups, claim, name)
            return Result.on_all_rows(_with_hint(found, rows), run.model, rows)
        if goal.threshold_requirements and groups is None and has_scores(run.model, True):
            decision, counted = with_threshold(
                run.model, counted_for(goal, claim, rows, name), self.request.seed
            )
        else:
            judged = counted_for(goal_for(run.model, y, goal), claim, rows, name)
            decision, counted = judged.judge(run.model), None
            if goal.abstain and not decision.goal.abstain:
                raise ValueError("--abstain needs a model with scores, and rows without groups.")
        remarks = remarks_on(decision.model, X, claim.threat, decision.certificate)
        return Result.decided(decision.remarking(remarks), rows, counted)

    def _goal(self, rows: Dataset) -> Goal:
        """With the run's positive class and costs, unless others are asked for."""
        own = self.run.certificate
        goal = self.request.goal_on(rows, None if self.request.abstain else own.costs)
        if not goal.abstain and goal.positive is None:
            goal = replace(goal, positive=own.positive, abstain=own.abstains and not goal.costs)
        return goal.for_classes(self.run.model.classes_, rows.y)

    def _overlap(self, rows: Dataset) -> tuple[tuple[str, ...], list[str]]:
        """What the rows and groups that the run has seen violate, and what they put in doubt."""
        known, doubts = self.run.seen("known"), []
        seen, new = known.keys, known.keys_of(rows.X)
        n_seen = np.isin(new, seen).sum()
        overlap = f"{n_seen:,} of these {len(new):,} rows overlap the rows of the stored run."
        is_reuse = beyond_chance(seen, new)
        if n_seen:
            verdict = (
                "The bound does not hold."
                if is_reuse
                else "If they are copies, the bound is too low."
            )
            doubts.append(f"{overlap} {verdict} Use rows that the run never saw.")
        if n_shared := np.isin(group_fingerprints(rows), self.run.rows("groups")).sum():
            doubts.append(
                f"{n_shared:,} groups have the name of one in the stored run. If they are the same "
                "groups, the bound does not hold."
            )
        return (f"VIOLATED: {overlap}",) if is_reuse else (), doubts
