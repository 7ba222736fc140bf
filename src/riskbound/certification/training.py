"""Split, tune, fit and certify, by one method or several."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from riskbound.certification.budget import Budget
from riskbound.certification.certificate import Certificate, attack_of
from riskbound.certification.claim import Claim
from riskbound.certification.decisions.slices import Slices
from riskbound.certification.decisions.trained import run_for_goal
from riskbound.certification.job import Job, MethodResult, NotApplicableError
from riskbound.certification.methods import METHODS
from riskbound.certification.overlap import announced, repeated_rows
from riskbound.certification.own_attack import intended_attack
from riskbound.certification.remarks import rare_class, remarks_on
from riskbound.certification.selection.choices import ModelChoice, NamedModel, OwnModel
from riskbound.certification.selection.criterion import Criterion
from riskbound.certification.splits import Sample, Splits
from riskbound.data.times import Times
from riskbound.inputs import (
    Array,
    Estimator,
    Rows,
    Seed,
    as_generator,
    as_groups,
    as_labels,
    as_weights,
    numeric_columns,
    require_finite,
)
from riskbound.quantities import Population
from riskbound.quantities.goal import Goal
from riskbound.seen import SeenRows, value_keys
from riskbound.threat import Attack
from riskbound.verification.categories import absent_categories

_FEWEST_ROWS = 10


@dataclass(frozen=True, eq=False)
class Certified:
    """Each method's result, and why each of the others does not apply."""

    results: dict[str, MethodResult]
    skipped: dict[str, str]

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
    random_state: Seed = None
    n_jobs: int | None = None
    param_grid: Any = None
    goal: Goal = field(default_factory=Goal)
    # What the caller has noticed in the rows, for the certificates to carry.
    doubts: tuple[str, ...] = ()

    def certify(
        self,
        methods: Any,
        X: Rows,
        y: Any,
        groups: Any = None,
        weights: Any = None,
        by: Any = None,
        times: Times | None = None,
    ) -> Certified:
        slices = Slices.of(by, X, as_groups(groups, X.shape[0]))
        job = self.job(X, y, groups, weights, times)
        is_holdout = methods in ("holdout", ["holdout"], ("holdout",))
        if times is not None and not is_holdout:
            raise ValueError("Only the method holdout counts later rows alone. Leave it at that.")
        if self.goal.is_given or slices:
            if not is_holdout:
                raise ValueError(
                    "Only the method holdout bounds other metrics than the error, slices, or a "
                    "threshold. Leave the method at that."
                )
            return Certified({"holdout": _completed(run_for_goal(job, slices))}, {})
        names, skipped = _applicable(methods, job)
        if len(names) > 1:
            job = replace(job, claim=partial(_shared_claim, job, len(names)))
        return Certified({name: _completed(METHODS[name].run(job)) for name in names}, skipped)

    def job(
        self, X: Rows, y: Any, groups: Any = None, weights: Any = None, times: Times | None = None
    ) -> Job:
        budget, rng = Budget.of(self.confidence_level), as_generator(self.random_state)
        models, y = self._models(rng), as_labels(y, X.shape[0])
        attack = intended_attack(self.estimator, self.attack, self.param_grid)
        # The radii are measured later. The other arguments can be checked now.
        asked = attack.unmeasured_on(X)
        asked.require_classes(y)
        if models.is_named and asked.discrete:
            asked.require_read_as_categories(np.flatnonzero(~numeric_columns(X)))
        if models.is_named or attack.is_active:
            require_finite(X, allow_nan=not sparse.issparse(X))
        # Measured on all rows for the warnings alone, which name a column that does not vary.
        doubts = (attack.on(X, X) if attack.is_by_column and attack.needs_rows else asked).doubts(X)
        doubts += (*absent_categories(asked, X), *self.doubts)
        doubts = announced(doubts + (repeated_rows(X) if groups is None else ()), stacklevel=4)
        weights = None if weights is None else as_weights(weights, len(y))
        sample = Sample.shuffled(X, y, weights, as_groups(groups, len(y)), rng, times)
        population = Population.ROWS if groups is None else Population.GROUPS
        _require_enough(sample, population)
        splits = Splits(sample, models.needs_pilot or attack.needs_rows, times)
        claim = partial(_claim, attack, budget, population, doubts)
        criterion = self._criterion(models, y, groups is not None)
        return Job(splits, models, claim, groups is not None, rng, self.n_jobs, criterion)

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
    doubts: tuple[str, ...],
    uncounted: Sample,
) -> Claim:
    """Radii such as "0.1sd" are measured on rows that are never counted."""
    threat = attack.on(uncounted.source, uncounted.X if attack.needs_rows else None)
    # A column may vary in the counted rows alone.
    doubts += tuple(each for each in threat.unmoved if each not in doubts)
    claim = Claim(threat, budget, population, warnings=doubts)
    if attack.needs_rows:
        claim = claim.assuming(
            f"The attack's radii were measured on {len(uncounted):,} rows that the bound does "
            "not count. The statement is about those radii, which the certificate records."
        )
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


def _completed(result: MethodResult) -> MethodResult:
    """The model remembers its training rows, and the certificate says if the model is idle."""
    found, model, X = result.certificate, result.estimator, result.counted.X
    model.seen_rows_ = SeenRows(value_keys(result.shaping.X))
    remarks = remarks_on(model, X, attack_of(found).on(result.counted.source), found)
    if result.decision is None and result.training.weights is None:
        remarks += rare_class(result.counted.y)
    decision = result.decision and result.decision.remarking(remarks)
    return replace(result, certificate=replace(found, remarks=remarks), decision=decision)
