"""What the certify command was asked, and the three ways to answer it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from riskbound.certification.certificate import VIOLATED, Certificate, amended, within
from riskbound.certification.classifier import CertifiedClassifier
from riskbound.certification.fitted import certify, certify_predictions
from riskbound.certification.overlap import announced, beyond_chance
from riskbound.data import Labelled, Reading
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

    def of_kept_rows(self, rows: Labelled, reading: Reading) -> "Result":
        """With the rows that the reader left out excluded from every statement."""
        certificates = [of_kept_rows(each, rows, reading) for each in self.certificates]
        headline = of_kept_rows(self.certificate, rows, reading)
        return replace(self, certificate=headline, certificates=certificates)


def of_kept_rows(certificate: Certificate, rows: Labelled, reading: Reading) -> Certificate:
    return within(certificate, rows.kept_classes, rows.n_unlabelled > 0)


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
        # All that the run has seen is compared below, and not its training rows alone.
        replace(run.model, seen_rows_=None),
        rows.X,
        rows.y,
        eps=radii,
        attack_norm=request.norm or old.attack_norm,
        feature_range=limits,
        confidence_level=request.confidence,
        groups=rows.groups,
    )
    seen, new = run._seen("fingerprints"), row_fingerprints(rows.X)
    doubts, marks = [], []
    if n_seen := int(np.isin(new, seen).sum()):
        overlap = f"{n_seen:,} of these {len(new):,} rows overlap the rows of the stored run."
        if beyond_chance(seen, new):
            marks.append(f"{VIOLATED}: {overlap}")
        verdict = (
            "The bound does not hold." if marks else "If they are copies, the bound is too low."
        )
        doubts.append(f"{overlap} {verdict} Use rows that the run never saw.")
    if n_shared := np.isin(group_fingerprints(rows), run._seen("groups")).sum():
        doubts.append(
            f"{n_shared:,} groups have the name of one in the stored run. If they are the same "
            "groups, the bound does not hold."
        )
    announced(doubts, stacklevel=2)

    def marked(each: Certificate) -> Certificate:
        assumptions, warnings = (*marks, *each.assumptions), (*each.warnings, *doubts)
        return replace(each, model=old.model, assumptions=assumptions, warnings=warnings)

    return Result.on_all_rows(amended(found, marked), run.model, rows)
