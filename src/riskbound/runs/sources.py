"""Where the model of a certification comes from: training, a stored run, or elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from riskbound.certification.certificate import Certificate, attack_of, within
from riskbound.certification.fitted import certify_claim, certify_predictions, claim_on_unseen
from riskbound.certification.overlap import announced, beyond_chance
from riskbound.certification.selection.named_models import MODELS
from riskbound.certification.training import Training
from riskbound.data import Dataset, ReadOptions, load, load_like
from riskbound.data.source import folded
from riskbound.inputs import Array, Estimator, as_groups
from riskbound.runs.hashes import group_fingerprints
from riskbound.runs.stored import StoredRun
from riskbound.runs.typed_attack import typed_classes, typed_moves
from riskbound.threat import Attack, Position


@dataclass(frozen=True)
class Request:
    """What the certify command was asked, with columns and classes as they were typed."""

    model: str
    methods: Sequence[str]
    confidence: float
    seed: int
    eps: float | str | None
    norm: str | None
    feature_range: Sequence[float] | None
    fixed: Sequence[str]
    moves: Sequence[str]
    attacker: Sequence[str]

    def __post_init__(self) -> None:
        if self.moves and self.eps is not None:
            raise ValueError(
                "Give either --eps or --move. To move all the other numeric columns, add "
                f"--move '*={self.eps}'."
            )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def attack_on(self, rows: Dataset) -> Attack:
        return Attack(
            typed_moves(self.moves, rows) if self.moves else self.eps,
            norm=self.norm,
            feature_range=self.feature_range,
            classes=typed_classes(self.attacker, rows) or None,
            fixed=list(map(Position, rows.schema.positions(self.fixed))),
        )


@dataclass(frozen=True, eq=False)
class Result:
    """`certificates` starts each method with its headline."""

    certificate: Certificate
    certificates: list[Certificate]
    model: Estimator
    training_rows: Array
    counted_rows: Array
    skipped: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def on_all_rows(cls, certificate: Certificate, model: Estimator, rows: Dataset) -> "Result":
        top, everyone = of_kept_rows(certificate, rows), np.arange(len(rows.y))
        return cls(top, [top, *top.companions], model, everyone[:0], everyone)


def of_kept_rows(certificate: Certificate, rows: Dataset) -> Certificate:
    """With the rows that the reader left out excluded from the statement."""
    return within(certificate, rows.kept_classes, rows.n_unlabelled > 0)


class ModelSource(Protocol):
    """`reading` is how it reads data, and `earlier` the run that the model comes from."""

    request: Request
    reading: ReadOptions
    earlier: StoredRun | None

    def read(self, data: str) -> Dataset: ...

    def certify(self, rows: Dataset, n_jobs: int) -> Result: ...


def source_for(request: Request, reading: ReadOptions, needs_model: bool) -> ModelSource:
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
        if len(rows.kept_classes or ()) == 1 and not self.reading.predictions:
            raise ValueError("--classes keeps only one class, and training needs two.")
        return rows

    def certify(self, rows: Dataset, n_jobs: int) -> Result:
        request = self.request
        _require_moves(attack := request.attack_on(rows))
        training = Training(request.model, attack, request.confidence, request.seed, n_jobs)
        found = training.certify(list(request.methods), rows.X, rows.y, rows.groups)
        return Result(
            of_kept_rows(found.best.certificate, rows),
            [of_kept_rows(each, rows) for each in found.certificates],
            found.best.estimator,
            np.sort(found.best.training.index),
            np.sort(found.best.counted.index),
            found.skipped,
        )


class _Predictions(_Trained):
    def certify(self, rows: Dataset, n_jobs: int) -> Result:
        request = self.request
        is_attacked = request.eps or request.moves or request.attacker
        if is_attacked or list(request.methods) != ["holdout"] or request.model != "auto":
            raise ValueError(
                "--predictions bounds the clean error only. Drop --eps, --move, --attacker, "
                "--model and --method."
            )
        found = certify_predictions(
            rows.y, rows.predictions, confidence_level=request.confidence, groups=rows.groups
        )
        return Result.on_all_rows(found, None, rows)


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
            reading, classes=reading.classes or old.classes, keep_case=old.keep_case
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
        found = certify_claim(run.model, X, y, groups, claim, run.certificate.model)
        return Result.on_all_rows(found, run.model, rows)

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
