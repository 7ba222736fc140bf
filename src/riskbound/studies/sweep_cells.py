"""The work behind the rows of a sweep's table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from riskbound.bounds import clopper_pearson, kl_upper
from riskbound.certification.budget import Budget
from riskbound.certification.certificate import Certificate
from riskbound.certification.ledger import Ledger
from riskbound.certification.spec import Spec
from riskbound.certification.training import Training, Untrained
from riskbound.complexity.bracket import bracket
from riskbound.complexity.rademacher import ramp_class
from riskbound.complexity.search import Search, batches, search
from riskbound.data import Data
from riskbound.inputs import Array
from riskbound.models.norm_ball import RobustLinearClassifier
from riskbound.parallel import Progress, run_tasks
from riskbound.studies.rows import StudyRows, require_no_violation
from riskbound.threat import norm
from riskbound.verification.engine import Verification

# Counted work, in seconds of a typical core. With less for a draw, the MILP solves too few to help.
_WORK_OF_MILP = 20.0
_LEAST_WORK_FOR_A_DRAW = 0.1
# Weights that use less of their ball than this are 0 up to the solver's tolerance.
NO_WEIGHT = 1e-5

# The columns that hold the terms of `clean_certificate`, and their names in words.
BOUND_TERMS = {
    "clean_loss_term": "training loss",
    "clean_complexity_term": "complexity",
    "clean_confidence_term": "confidence",
}


@dataclass(frozen=True, eq=False)
class Cell:
    """One setting's row of the table, and its certificate.

    `scores` and `relaxed` hold each draw's complexity, by the search and by the paper's program.
    `mistakes` marks the held-out rows that the model gets wrong without an attack.
    """

    record: dict[str, Any]
    scores: Array
    relaxed: Array
    mistakes: Array
    certificate: Certificate


@dataclass(frozen=True, eq=False, kw_only=True)
class Experiment:
    """What all settings of a sweep share. `signs` holds the draws for each sample size.

    `budget` is one setting's share of δ, and `template` a model with the norms and the intercept.
    """

    rows: StudyRows
    template: RobustLinearClassifier
    signs: dict[int, Array]
    refine: bool
    budget: Budget
    rng: np.random.Generator

    @property
    def dimension(self) -> int:
        """Give the VC dimension of the planes, which no attack raises."""
        return int(self.rows.X.shape[1] + self.template.fit_intercept)

    def estimator(self, radius: float, eps: float) -> RobustLinearClassifier:
        """Make the unfitted model of one weight radius and attack size."""
        model: RobustLinearClassifier = clone(self.template)
        model.set_params(radius=radius, eps=eps * self.rows.eps_unit)
        return model

    def run(
        self,
        sizes: Sequence[int],
        radii: Sequence[float],
        amounts: Sequence[float],
        n_jobs: int | None,
        progress: Progress | None,
    ) -> list[Cell]:
        """Work out the cell of each sample size, weight radius and attack size, in that order."""
        n_cells = len(sizes) * len(radii) * len(amounts)
        curves = [
            _Curve(
                amounts,
                [self.estimator(radius, eps) for eps in amounts],
                self.signs[n],
                self.refine,
                self.budget,
                self.refine * _WORK_OF_MILP / n_cells,
            )
            for n, radius in product(sizes, radii)
        ]
        parts = [batches(curve.signs, self.rng) for curve in curves]
        searches = [
            partial(curve.search, *batch)
            for curve, own in zip(curves, parts, strict=True)
            for batch in own
        ]
        n_tasks = len(searches) + n_cells
        found = iter(run_tasks(searches, (self.rows,), n_jobs, progress, (0, n_tasks)))
        seed = int(self.rng.integers(2**63))
        tasks = [
            partial(curve.cell, position, searched, seed)
            for curve, own in zip(curves, parts, strict=True)
            for position, searched in enumerate(Search.joined([next(found) for _ in own]))
        ]
        cells = run_tasks(tasks, (self.rows,), n_jobs, progress, (len(searches), n_tasks))
        return [
            _with_change(cell, cells[position - position % len(amounts)])
            for position, cell in enumerate(cells)
        ]


def _with_change(cell: Cell, unattacked: Cell) -> Cell:
    """Fill in the standard error of the complexity's change, in pairs over the same signs."""
    stderr = pd.Series(cell.scores - unattacked.scores).sem()
    return replace(cell, record=cell.record | {"change_stderr": stderr})


@dataclass(frozen=True, eq=False)
class _Curve:
    """One sample size and weight radius, over all attack sizes."""

    amounts: Sequence[float]
    estimators: list[RobustLinearClassifier]
    signs: Array
    refine: bool
    budget: Budget
    work_of_milp: float

    @property
    def n(self) -> int:
        """Give the sample size."""
        return int(self.signs.shape[1])

    def search(self, draws: slice, seed: int, rows: StudyRows) -> list[Search]:
        """Search, for some draws of signs, for the models that fit them best at each size."""
        classes = [ramp_class(each, *rows.training(self.n)) for each in self.estimators]
        return search(self.signs[draws], None, self.refine, seed, classes)

    def cell(self, position: int, found: Search, seed: int, rows: StudyRows) -> Cell:
        """Train and certify the model of one attack size, and bracket its class's complexity."""
        budget = self.budget
        estimator = self.estimators[position]
        training = rows.training(self.n)
        rng = np.random.default_rng(seed)
        models = ramp_class(estimator, *training)
        is_enough = self.work_of_milp >= _LEAST_WORK_FOR_A_DRAW * len(self.signs)
        seconds = self.work_of_milp if is_enough else 0.0
        complexity, ceiling = bracket(
            models, found, self.signs, None, False, budget.delta, seconds, rng
        )
        relaxation, lower, stderr = (
            float(complexity[name][0]) for name in ("relaxation", "lower", "stderr")
        )
        # The sweep has checked its rows once, for all its cells.
        ledger = Ledger.replaying(Data.of(*training), budget.level)
        proof = Training(Untrained(estimator), Spec(seed=rng, methods=["rademacher"])).prove(ledger)
        model = proof.model
        assert isinstance(model, RobustLinearClassifier)
        certificate = proof.certificate
        plane = np.append(model.coef_, model.intercept_)
        X_test, y_test = rows.test()
        predictions = model.predict(X_test)
        margins = models.margins(plane)
        test_margins = replace(models, X=X_test, y=y_test).margins(plane)
        losses, test_losses = (np.clip((1 - each) / 2, 0, 1) for each in (margins, test_margins))
        mistakes, robust_bound, clean_bound = _on_held_out(model, rows, budget)
        terms = certificate.clean.terms
        # The attack raises the margin that training asks for from 1 to 1 + its reach.
        equivalent = float(norm(plane[:-1], models.p) / (1 + models.attack.reach(plane[:-1])))
        record = {
            "n": self.n,
            "radius": estimator.radius,
            "eps": self.amounts[position],
            "empirical_risk": losses.mean(),
            "test_risk": test_losses.mean(),
            "test_risk_stderr": pd.Series(test_losses).sem(),
            "empirical_error": np.mean(margins <= 0),
            "test_error": np.mean(test_margins <= 0),
            "clean_test_error": np.mean(predictions != y_test),
            "one_answer": len(np.unique(predictions)) == 1,
            "relaxation": relaxation,
            "relaxation_stderr": pd.Series(found.relaxed[0]).sem(),
            "lower": lower,
            "lower_stderr": stderr,
            "change_stderr": np.nan,
            "upper": ceiling.least.values[0],
            "paper_sum": losses.mean() + relaxation,
            "lower_sum": losses.mean() + lower,
            "certificate": certificate.bound,
            "clean_certificate": certificate.clean.bound,
            "holdout_certificate": robust_bound,
            "clean_holdout_certificate": clean_bound,
            "clean_holdout_error": mistakes.mean() if len(mistakes) else np.nan,
            "clean_loss_term": terms["empirical"],
            "clean_complexity_term": terms["complexity"],
            "clean_confidence_term": terms["confidence"],
            "equivalent_radius": equivalent,
            "equivalent_holdout_error": _undefended_error(estimator, equivalent, self.n, rows),
        }
        return Cell(record, complexity["scores"][0], found.relaxed[0], mistakes, certificate)


def _undefended_error(
    estimator: RobustLinearClassifier, radius: float, n: int, rows: StudyRows
) -> float:
    """Train on `n` rows at this radius with no attack, and give the error on the held-out rows."""
    X, y = rows.held_out()
    if not len(y) or radius < NO_WEIGHT * estimator.radius:
        return np.nan
    model = clone(estimator).set_params(eps=0.0, radius=radius).fit(*rows.training(n))
    return float(np.mean(model.predict(X) != y))


def _on_held_out(
    model: RobustLinearClassifier, rows: StudyRows, budget: Budget
) -> tuple[Array, float, float]:
    """Mark a model's mistakes on the held-out rows, and bound its robust and its clean error."""
    X, y = rows.held_out()
    n = len(y)
    if not n:
        return np.zeros(0, dtype=bool), 1.0, 1.0
    found = Verification(model, X, y, model.training_attack().on(X))
    if not model.training_attack().is_active:
        require_no_violation(rows.timeline.violations(y, found.wrong, found.wrong))
    # Balanced rows are independent but not alike, which only the kl bound allows.
    robust, clean = (
        kl_upper(errors.mean(), np.log(1 / budget.delta) / n)
        if rows.is_balanced
        else clopper_pearson(int(errors.sum()), n, confidence_level=budget.level)
        for errors in (~found.proven, found.wrong)
    )
    return found.wrong, robust, clean
