"""What the certify command was asked, and the three ways to answer it."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from riskbound.certification.certificate import VIOLATED, Certificate
from riskbound.certification.classifier import CertifiedClassifier
from riskbound.certification.fitted import certify, certify_predictions
from riskbound.certification.overlap import beyond_chance
from riskbound.data import Labelled
from riskbound.inputs import Array, Estimator
from riskbound.runs.hashes import group_fingerprints, row_fingerprints
from riskbound.runs.run import Run
from riskbound.threat import Attack, RelativeRadius


@dataclass(frozen=True)
class Request:
    """`eps` and `norm` are None where they were not given."""

    model: str
    methods: Sequence[str]
    eps: float | str | None
    norm: str | None
    feature_range: Sequence[float] | None
    fixed: Sequence[str]
    confidence: float
    seed: int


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
    def on_all_rows(cls, certificate: Certificate, model: Estimator, rows: Labelled) -> "Result":
        everyone = np.arange(len(rows.y))
        return cls(
            certificate, [certificate, *certificate.companions], model, everyone[:0], everyone
        )


def train(rows: Labelled, request: Request, n_jobs: int | None) -> Result:
    fitted = CertifiedClassifier(
        request.model,
        method=list(request.methods),
        eps=request.eps,
        attack_norm=request.norm,
        feature_range=request.feature_range,
        fixed=rows.schema.positions(request.fixed),
        confidence_level=request.confidence,
        random_state=request.seed,
        n_jobs=n_jobs,
    ).fit(rows.X, rows.y, groups=rows.groups)
    split = fitted.training_rows_, fitted.counted_rows_
    return Result(
        fitted.certificate_, fitted.certificates_, fitted.estimator_, *split, fitted.skipped_
    )


def judge_predictions(rows: Labelled, request: Request) -> Result:
    if request.eps or list(request.methods) != ["holdout"] or request.model != "auto":
        raise ValueError(
            "--predictions bounds the clean error only. Drop --eps, --model and --method."
        )
    found = certify_predictions(
        rows.y, rows.predictions, confidence_level=request.confidence, groups=rows.groups
    )
    return Result.on_all_rows(found, None, rows)


def certify_again(run: Run, rows: Labelled, request: Request) -> Result:
    """The stored model on new rows, under its own attack unless another is asked for."""
    if list(request.methods) != ["holdout"]:
        raise ValueError("A stored model is certified by counting its errors. Drop --method.")
    old = run.certificate
    limits = request.feature_range or old.feature_range
    if (relative := RelativeRadius.parse(request.eps)) and relative.needs_rows(limits):
        raise ValueError(
            f"--eps {request.eps} would be measured on the counted rows. Give it in the file's "
            "units, or leave it out to keep the run's own attack."
        )
    eps = old.eps if request.eps is None else request.eps
    radii = Attack.of(rows.X, eps, "inf", limits).radii
    radii[rows.schema.positions([*request.fixed, *run.record["request"]["fixed"]])] = 0
    found = certify(
        run.model,
        rows.X,
        rows.y,
        eps=radii,
        attack_norm=request.norm or old.attack_norm,
        feature_range=limits,
        confidence_level=request.confidence,
        groups=rows.groups,
    )
    seen, new = run._seen("fingerprints"), row_fingerprints(rows.X)
    if n_seen := int(np.isin(new, seen).sum()):
        overlap = f"{n_seen:,} of these {len(new):,} rows overlap the rows of the stored run."
        is_reuse = beyond_chance(seen, new)
        verdict = (
            "The bound does not hold." if is_reuse else "If they are copies, the bound is too low."
        )
        warnings.warn(f"{overlap} {verdict} Use rows that the run never saw.", stacklevel=2)
        if is_reuse:
            found = _marked(found, f"{VIOLATED}: {overlap}")
    if n_shared := np.isin(group_fingerprints(rows), run._seen("groups")).sum():
        warnings.warn(
            f"{n_shared:,} groups have the name of one in the stored run. If they are the same "
            "groups, the bound does not hold.",
            stacklevel=2,
        )
    return Result.on_all_rows(replace(found, model=old.model), run.model, rows)


def _marked(certificate: Certificate, mark: str) -> Certificate:
    companions = tuple(_marked(each, mark) for each in certificate.companions)
    return replace(certificate, assumptions=(mark, *certificate.assumptions), companions=companions)
