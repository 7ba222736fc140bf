"""Split, tune, fit and certify, by one method or several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from riskbound.certification.certificate import with_violations
from riskbound.certification.claim import Claim
from riskbound.certification.decisions.decision import Decision
from riskbound.certification.decisions.evaluation import asks_beyond_error
from riskbound.certification.decisions.slices import slicings_of
from riskbound.certification.intake import (
    check_trained_model,
    checked_for_training,
    may_drop_columns,
    memory_of,
)
from riskbound.certification.interval_training import prove_intervals
from riskbound.certification.job import Job, MethodResult, NotApplicableError
from riskbound.certification.ledger import Ledger
from riskbound.certification.methods import METHODS
from riskbound.certification.opening import open_training
from riskbound.certification.proof import Proof, about_model, is_attack_harmless
from riskbound.certification.selection.choices import ModelChoice, NamedModel, OwnModel
from riskbound.certification.selection.criterion import Criterion
from riskbound.certification.spec import HOLDOUT, Spec
from riskbound.certification.splits import Sample, Splits
from riskbound.checks.timeline import Timeline
from riskbound.data import Data
from riskbound.inputs import Trainable, as_generator
from riskbound.predictors.fitted import name_of
from riskbound.predictors.own_attack import intended_attack
from riskbound.predictors.remarks import rare_class, remarks_on_model
from riskbound.quantities.coverage_goal import with_coverage_metrics
from riskbound.stages import announced
from riskbound.verification.engine import predict
from riskbound.wrappers import is_regressor


@dataclass(frozen=True, eq=False)
class Untrained:
    """A model that is yet to be trained: one of ours by name, or a user's unfitted estimator."""

    estimator: Trainable | str
    param_grid: Any = None
    n_jobs: int | None = None


def checked_for_untrained(untrained: Untrained, data: Data, spec: Spec) -> tuple[Data, Spec]:
    """Send rows that will train a model through the checks, and fit the spec to what they leave."""
    estimator = untrained.estimator
    data, attack = checked_for_training(data, estimator, spec.attack, spec.goal, spec.assume)
    return data, replace(spec, attack=attack)


def prove_by_training(untrained: Untrained, data: Data, spec: Spec) -> Proof:
    """Train a model on checked rows by each method that is asked for, and keep the least bound."""
    ledger = Ledger(data, spec.confidence_level, spec.tries)
    if data.is_regression:
        proof = prove_intervals(untrained.estimator, ledger, spec, untrained.n_jobs)
    else:
        proof = Training(untrained, spec).prove(ledger)
    if not may_drop_columns(untrained.estimator, data):
        assert proof.model is not None
        check_trained_model(data, proof.model, spec.assume)
    return proof


@dataclass(frozen=True, eq=False)
class Training:
    """Trains and certifies on the rows of a ledger, which have passed the checks."""

    untrained: Untrained
    spec: Spec

    def prove(self, ledger: Ledger) -> Proof:
        """Run each method on its share of δ, and keep the model with the least bound."""
        data = ledger.data
        # Too many slices should show before the training, and not after it.
        slicings_of(data.slices, data.group_codes)
        job = self.job(ledger)
        self._require_holdout_where_needed(data)
        names, skipped = _applicable_methods(self.spec.methods, job)
        if len(names) > 1:
            job = replace(job, claim=partial(_shared_claim, job, len(names)))
        results = {name: METHODS[name].run(job) for name in names}
        decisions = {name: _completed(result, data) for name, result in results.items()}
        best = min(names, key=lambda name: decisions[name].certificate.bound)
        return Proof(
            data=data,
            model=results[best].estimator,
            decision=decisions[best],
            training_rows=np.sort(results[best].training.index),
            counted_rows=np.sort(results[best].counted.index),
            extreme_rows=job.extreme_rows,
            by_method=tuple(decision.certificate for decision in decisions.values()),
            models={name: result.estimator for name, result in results.items()},
            skipped=skipped,
            settings=dict(results[best].candidate.params),
        )

    def job(self, ledger: Ledger) -> Job:
        """Validate the request against the rows, shuffle them, and spend the ledger's δ."""
        data = ledger.data
        rng = as_generator(self.spec.seed)
        models = self._model_choice(rng)
        untrained = self.untrained
        attack = intended_attack(untrained.estimator, self.spec.attack, untrained.param_grid)
        sample, extreme_rows, claim = open_training(ledger, attack, models.is_named, rng)
        return Job(
            data=data,
            extreme_rows=extreme_rows,
            splits=Splits(sample, models.needs_pilot or attack.needs_rows, data.times),
            models=models,
            claim=claim,
            rng=rng,
            n_jobs=untrained.n_jobs,
            criterion=self._criterion(models, data),
        )

    def _require_holdout_where_needed(self, data: Data) -> None:
        """Refuse other methods for a split by time, and for anything beyond the error."""
        if list(self.spec.methods) == [HOLDOUT]:
            return
        if data.times is not None:
            raise ValueError("Only the method holdout counts later rows alone. Leave it at that.")
        if asks_beyond_error(self.spec.goal, data):
            raise ValueError(
                "Only the method holdout bounds other metrics than the error, slices, or a "
                "threshold. Leave the method at that."
            )

    def _criterion(self, models: ModelChoice, data: Data) -> Criterion:
        """Work out what tuning should make best, and whether the model gets a threshold."""
        goal = self.spec.goal
        classes = np.unique(data.y)
        if goal.abstain and not goal.requirements:
            raise ValueError("To abstain, require an error or a coverage, as in 'error<=0.02'.")
        # A model that takes no weights can still be given the cheapest threshold.
        is_by_threshold = bool(goal.costs) and not models.takes_weights and goal.cutoff is None
        if is_by_threshold and goal.positive is None and len(classes) == 2:
            goal = replace(goal, positive=classes[1])
        goal = goal.for_classes(classes)
        # Metrics that cannot be proven should be refused before the training.
        is_grouped = data.groups is not None
        is_sliced = data.slices is not None
        goal.with_metrics(True, is_grouped, is_sliced)
        if goal.sets is not None:
            with_coverage_metrics(
                goal,
                has_one_width=False,
                is_attacked=False,
                is_sliced=is_sliced,
                is_grouped=is_grouped,
            )
        if is_by_threshold and goal.positive is None:
            raise ValueError(
                "This estimator takes no sample_weight, so costs can reach it only through a "
                "threshold. That needs a positive class."
            )
        has_threshold = is_by_threshold or bool(goal.threshold_requirements)
        return Criterion(goal, has_threshold, models.is_named)

    def _model_choice(self, rng: np.random.Generator) -> ModelChoice:
        """Give the models among which tuning chooses."""
        untrained = self.untrained
        estimator = untrained.estimator
        if not isinstance(estimator, str):
            if is_regressor(estimator):
                raise ValueError(
                    f"{name_of(estimator)} predicts a number, and the label has classes. For a "
                    "regression, use CertifiedRegressor."
                )
            return OwnModel(estimator, untrained.param_grid)
        models = NamedModel(estimator, rng, untrained.n_jobs, self.spec.goal.needs_scores)
        if untrained.param_grid:
            raise ValueError(f"The model {estimator!r} brings its own grid; drop param_grid.")
        return models


def _shared_claim(job: Job, n_methods: int, uncounted: Sample) -> Claim:
    """Give one method its share of δ, under the attack that all measure on the pilot rows."""
    claim = job.claim(job.splits.pilot()[0])
    return replace(claim, budget=claim.budget.shared(n_methods))


def _applicable_methods(asked: Sequence[str], job: Job) -> tuple[list[str], dict[str, str]]:
    """List the methods to run and, if all were asked for, why each of the others does not apply."""
    wanted = list(dict.fromkeys(asked))
    is_all = wanted == ["all"]
    if not is_all and (not wanted or set(wanted) - set(METHODS)):
        unknown = wanted[0] if len(wanted) == 1 else wanted
        raise ValueError(
            f"Unknown method {unknown!r}. Choose {', '.join(METHODS)}, several, or all."
        )
    names = []
    skipped = {}
    for name in METHODS if is_all else wanted:
        try:
            METHODS[name].check(job)
            names.append(name)
        except NotApplicableError as reason:
            if not is_all:
                raise
            skipped[name] = str(reason)
    return names, skipped


def _completed(result: MethodResult, data: Data) -> Decision:
    """Make a method's model remember its rows, and give its decision with any remarks."""
    model = result.estimator
    counted = result.counted
    X = counted.X
    vars(model)["seen_rows_"] = memory_of(data[result.shaping.index])
    decision = result.decision
    if decision is None:
        # The hold-out tests its own count for drift. The other theorems count no row alone.
        certificate = result.certificate
        if data.dates:
            wrong = predict(model, X) != counted.y
            rises = Timeline.of(data)[counted.index].violations(counted.y, wrong, wrong)
            certificate = with_violations(certificate, announced(rises))
        # Its predictions on its own training rows show nothing, so the bound must beat a guess.
        decision = Decision(certificate=certificate, beats_guessing=not certificate.clean.vacuous)
    certificate = decision.certificate
    remarks = remarks_on_model(model, X, certificate.threat, is_attack_harmless(certificate))
    if decision.goal is None and result.training.weights is None:
        remarks += rare_class(counted.y)
    return about_model(decision.remarking(remarks), model, data)
