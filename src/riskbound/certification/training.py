"""Split, tune, fit and certify, by one method or several."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from riskbound.certification.budget import Budget
from riskbound.certification.certificate import Certificate, amended, attack_of, violated_by
from riskbound.certification.claim import Claim
from riskbound.certification.decisions.slices import Slices
from riskbound.certification.decisions.trained import run_for_goal
from riskbound.certification.extremes import findings_on_radii, with_extremes_first
from riskbound.certification.intake import announced, memory_of
from riskbound.certification.job import Job, MethodResult, NotApplicableError
from riskbound.certification.methods import METHODS
from riskbound.certification.own_attack import intended_attack
from riskbound.certification.remarks import rare_class, remarks_on
from riskbound.certification.selection.choices import ModelChoice, NamedModel, OwnModel
from riskbound.certification.selection.criterion import Criterion
from riskbound.certification.splits import Sample, Splits
from riskbound.checks.timeline import Timeline
from riskbound.data import Data, Findings
from riskbound.inputs import (
    Array,
    Estimator,
    Seed,
    as_generator,
    numeric_columns,
    require_finite,
)
from riskbound.quantities import Population
from riskbound.quantities.goal import Goal
from riskbound.threat import Attack
from riskbound.verification.categories import require_known_categories
from riskbound.verification.engine import predict

_FEWEST_ROWS = 10


@dataclass(frozen=True, eq=False)
class Certified:
    """Each method's result, and why each of the others does not apply."""

    results: dict[str, MethodResult]
    skipped: dict[str, str]
    extreme_rows: Array

    @property
    def best(self) -> MethodResult:
        return min(self.results.values(), key=lambda result: result.certificate.bound)

    @property
    def certificates(self) -> list[Certificate]:
        """Each method's headline, followed by its companions."""
        headlines = [result.certificate for result in self.results.values()]
        return [each for top in headlines for each in (top, *top.companions)]


@dataclass(frozen=True, eq=False)
class Training:
    """`CertifiedClassifier` documents these."""

    estimator: Estimator
    attack: Attack
    confidence_level: float = 0.95
    random_state: Seed = 0
    n_jobs: int | None = None
    param_grid: Any = None
    goal: Goal = field(default_factory=Goal)

    def certify(self, methods: Any, data: Data) -> Certified:
        """Train and certify on rows that have passed the checks."""
        slices, job = Slices.of(data.slices, data.group_codes), self.job(data)
        is_holdout = methods in ("holdout", ["holdout"], ("holdout",))
        if data.times is not None and not is_holdout:
            raise ValueError("Only the method holdout counts later rows alone. Leave it at that.")
        if self.goal.is_given or slices:
            if not is_holdout:
                raise ValueError(
                    "Only the method holdout bounds other metrics than the error, slices, or a "
                    "threshold. Leave the method at that."
                )
            return Certified({"holdout": _completed(run_for_goal(job), data)}, {}, job.extreme_rows)
        names, skipped = _applicable(methods, job)
        if len(names) > 1:
            job = replace(job, claim=partial(_shared_claim, job, len(names)))
        results = {name: _completed(METHODS[name].run(job), data) for name in names}
        return Certified(results, skipped, job.extreme_rows)

    def job(self, data: Data) -> Job:
        budget, rng = Budget.of(self.confidence_level), as_generator(self.random_state)
        models, X, groups = self._models(rng), data.X, data.group_codes
        attack = intended_attack(self.estimator, self.attack, self.param_grid)
        # The radii are measured later. The other arguments can be checked now.
        asked = attack.unmeasured_on(X)
        asked.require_classes(data.y)
        if models.is_named and asked.discrete:
            asked.require_read_as_categories(np.flatnonzero(~numeric_columns(X)))
        if models.is_named or attack.is_active:
            require_finite(X, allow_nan=not sparse.issparse(X))
        require_known_categories(asked, X)
        asked.require_fitting_range(X)
        findings = data.findings + Findings(warnings=announced(asked.doubts(X), stacklevel=4))
        sample = Sample.for_training(data, rng)
        population = Population.ROWS if groups is None else Population.GROUPS
        _require_enough(sample, population)
        sample, extreme_rows = with_extremes_first(sample, attack)
        return Job(
            data=data,
            extreme_rows=extreme_rows,
            splits=Splits(sample, models.needs_pilot or attack.needs_rows, data.times),
            models=models,
            claim=partial(_claim, attack, budget, population, findings, len(extreme_rows)),
            rng=rng,
            n_jobs=self.n_jobs,
            criterion=self._criterion(models, data.y, groups is not None),
        )

    def _criterion(self, models: ModelChoice, y: Array, is_grouped: bool) -> Criterion:
        goal, classes = self.goal, np.unique(y)
        if goal.abstain and not goal.requirements:
            raise ValueError("To abstain, require an error or a coverage, as in 'error<=0.02'.")
        # A model that takes no weights can still be given the cheapest threshold.
        is_by_threshold = bool(goal.costs) and not models.takes_weights
        if is_by_threshold and goal.positive is None and len(classes) == 2:
            goal = replace(goal, positive=classes[1])
        goal = goal.for_classes(classes)
        goal.with_metrics(True, is_grouped)
        if is_by_threshold and (is_grouped or goal.positive is None):
            raise ValueError(
                "This estimator takes no sample_weight, so costs can reach it only through a "
                "threshold. That needs a positive class, and rows without groups."
            )
        has_threshold = is_by_threshold or (bool(goal.threshold_requirements) and not is_grouped)
        return Criterion(goal, has_threshold, models.is_named)

    def _models(self, rng: np.random.Generator) -> ModelChoice:
        if not isinstance(self.estimator, str):
            return OwnModel(self.estimator, self.param_grid)
        models = NamedModel(self.estimator, rng, self.n_jobs, self.goal.needs_scores)
        if self.param_grid:
            raise ValueError(f"The model {self.estimator!r} brings its own grid; drop param_grid.")
        return models


def _claim(
    attack: Attack,
    budget: Budget,
    population: Population,
    findings: Findings,
    n_extreme: int,
    uncounted: Sample,
) -> Claim:
    """Radii such as "0.1sd" are measured on rows that are never counted."""
    threat = attack.on(uncounted.source, uncounted.X if attack.needs_rows else None)
    claim = Claim(threat, budget, population).noting(findings)
    if attack.needs_rows:
        claim = claim.noting(findings_on_radii(len(uncounted), n_extreme))
    if uncounted.weights is not None:
        claim = claim.assuming(
            "No row's weight depends on another row. The weights shaped training only: "
            "the bound weighs rows equally."
        )
    return claim.assuming(*threat.assumptions(uncounted.source))


def _shared_claim(job: Job, n_methods: int, uncounted: Sample) -> Claim:
    """Methods that are compared must face one attack, so they all measure it on the pilot rows."""
    claim = job.claim(job.splits.pilot()[0])
    return replace(claim, budget=claim.budget.shared(n_methods))


def _require_enough(sample: Sample, population: Population) -> None:
    if len(classes := np.unique(sample.y)) < 2:
        raise ValueError(
            f"y has only one class, {classes.tolist()[0]!r}. Add rows of another class, or "
            "check that y is the label."
        )
    if sample.n_units < _FEWEST_ROWS:
        raise ValueError(
            f"Too few {population.unit}s: {sample.n_units} cannot be split for training and "
            f"certifying. At least {_FEWEST_ROWS} are needed, and a useful bound takes hundreds."
        )


def _applicable(asked: Any, job: Job) -> tuple[list[str], dict[str, str]]:
    wanted = [asked] if isinstance(asked, str) else list(dict.fromkeys(asked))
    if wanted != ["all"] and (not wanted or set(wanted) - set(METHODS)):
        raise ValueError(f"Unknown method {asked!r}. Choose {', '.join(METHODS)}, several, or all.")
    names, skipped = [], {}
    for name in METHODS if wanted == ["all"] else wanted:
        try:
            METHODS[name].check(job)
            names.append(name)
        except NotApplicableError as reason:
            if wanted != ["all"]:
                raise
            skipped[name] = str(reason)
    return names, skipped


def _completed(result: MethodResult, data: Data) -> MethodResult:
    """The model remembers its training rows, and the certificate says if the model is idle."""
    found, model, X = result.certificate, result.estimator, result.counted.X
    model.seen_rows_ = memory_of(data[result.shaping.index])
    if data.dates and found.method != "holdout":
        # The hold-out has tested its own count. The other theorems count no row's outcome alone.
        y, wrong = result.counted.y, predict(model, X) != result.counted.y
        rises = announced(Timeline.of(data)[result.counted.index].violations(y, wrong, wrong), 4)
        found = amended(found, partial(violated_by, rises))
    remarks = remarks_on(model, X, attack_of(found).on(result.counted.source), found)
    if result.decision is None and result.training.weights is None:
        remarks += rare_class(result.counted.y)
    decision = result.decision and result.decision.remarking(remarks)
    return replace(result, certificate=replace(found, remarks=remarks), decision=decision)
