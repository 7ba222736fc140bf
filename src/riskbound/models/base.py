"""What the robust linear estimators share: input, one problem a class, and the warning."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import validate_data

from riskbound.inputs import (
    Array,
    Estimator,
    LibraryModel,
    Matrix,
    Rows,
    as_labels,
    as_pandas,
    as_weights,
    check_int,
    check_positive,
    require_finite,
    row_keys,
)
from riskbound.models.attacked_problem import (
    AttackedProblem,
    shift_for_fewest_errors,
    with_blanks,
)
from riskbound.models.linear_scorer import LinearScorer
from riskbound.seen import SeenRows, numeric_keys
from riskbound.solvers import HingeProblem, Solution, Start
from riskbound.threat import Attack, ThreatModel


class RobustLinearModel(LinearScorer, ABC):
    """A linear classifier trained on the hinge of its robust margin, one class against the rest."""

    eps: Any
    attack_norm: Any
    attack: Attack | None
    fit_intercept: bool
    class_weight: Any
    trim: int
    tol: float
    max_iter: int
    warm_start: bool

    @abstractmethod
    def _solve(self, problem: HingeProblem, start: Start) -> Solution:
        """Add this model's regulariser to the problem, and solve it."""

    def _keep_multipliers(self, signed: Array) -> None:
        """Store what a subclass needs of the multipliers; by default, nothing.

        `signed` holds each problem's multipliers times the labels, for the rows given to `fit`.
        """

    def training_attack(self) -> Attack:
        """Build the attack that `attack`, or else `eps` and `attack_norm`, describe."""
        return Attack.of(self.attack, self.eps, self.attack_norm)

    def fit(self, X: Rows, y: Any, sample_weight: Any = None) -> Self:
        """Train the model.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)
            The rows.
        y : array of shape (n_rows,)
            The true class of each row.
        sample_weight : array of shape (n_rows,), optional
            A weight for each row. A weight of k counts the row k times.

        Returns
        -------
        self
            The fitted classifier.
        """
        check_positive("tol", self.tol)
        check_int("max_iter", self.max_iter)
        check_int("trim", self.trim, least=0)
        require_target(self, y)
        values, threat = numbers_and_threat(self, X)
        y = as_labels(y, values.shape[0])
        weights = as_weights(sample_weight, len(y))
        classes, codes, weights = class_weighted(y, weights, self.class_weight)

        keys = row_keys(values)
        extended, origin = with_blanks(values, threat.attacks(y), threat)
        extended_keys = keys if extended is values else row_keys(extended)
        rows = DistinctRows.of(extended, extended_keys, codes[origin], weights[origin])
        attacks = threat.attacks(classes)[rows.codes]
        of_each = rows.of_each[: len(y)]
        scored_classes = [1] if len(classes) == 2 else range(len(classes))
        starts = self._starts((len(scored_classes), values.shape[1]))
        solutions = []
        signed = []
        intercepts = []
        for scored_class, start in zip(scored_classes, starts, strict=True):
            signs = np.where(rows.codes == scored_class, 1.0, -1.0)
            attacked = AttackedProblem.of(
                rows.X, signs, rows.costs, attacks, threat, bool(self.fit_intercept)
            )
            solution = self._solve_and_trim(attacked.problem, start)
            solutions.append(solution)
            intercepts.append(attacked.intercept(solution.w, solution.b))
            if extended is not values and self.fit_intercept:
                margins = attacked.problem.margins(solution.w, solution.b, solution.t)
                intercepts[-1] += shift_for_fewest_errors(
                    margins[rows.of_each], origin, signs[of_each], weights
                )
            signed.append((signs * solution.multipliers / rows.costs)[of_each] * weights)

        self.classes_ = classes
        self.coef_ = np.stack([solution.w for solution in solutions])
        self.intercept_ = np.array(intercepts)
        self.objective_ = sum(solution.objective for solution in solutions)
        self.duality_gap_ = sum(solution.gap for solution in solutions)
        self.n_iter_ = max(solution.rounds for solution in solutions)
        self._ends = [solution.start for solution in solutions]
        self.seen_rows_ = SeenRows(keys[weights > 0], numeric_keys)
        self._keep_multipliers(np.stack(signed))
        if not all(solution.is_within(self.tol) for solution in solutions):
            warn_of_gap(self)
        return self

    def _solve_and_trim(self, problem: HingeProblem, start: Start) -> Solution:
        """Solve, then refit up to `trim` times without the rows whose margin is below -1."""
        solution = self._solve(problem, start)
        kept = np.arange(len(problem.y))
        for _ in range(self.trim):
            # A constant classifier puts a whole class at exactly -1; rounding must not split it.
            hopeful = np.flatnonzero(problem.margins(solution.w, solution.b, solution.t) > -1.001)
            if np.array_equal(hopeful, kept) or len(np.unique(problem.y[hopeful])) < 2:
                break
            kept = hopeful
            multipliers = np.zeros(len(problem.y))
            trimmed = problem.on_rows(kept, problem.costs[kept])
            solution = self._solve(trimmed, solution.start)
            multipliers[kept] = solution.multipliers
            solution = replace(solution, multipliers=multipliers)
        return solution

    def _starts(self, shape: tuple[int, int]) -> list[Start]:
        """Give each problem's start: with `warm_start`, the last fit's end if of this shape."""
        ends = getattr(self, "_ends", []) if self.warm_start else []
        return ends if ends and (len(ends), len(ends[0][0])) == shape else [None] * shape[0]


def require_target(model: BaseEstimator, y: Any) -> None:
    """Refuse to fit without `y`, in the words that scikit-learn expects."""
    if y is None:
        raise ValueError(
            f"{type(model).__name__} requires y to be passed, but the target y is None."
        )


def numbers_and_threat(model: LibraryModel, X: Rows) -> tuple[Matrix, ThreatModel]:
    """Validate a robust linear model's training rows, and give them with the threat to them."""
    X = as_pandas(X)
    values: Matrix = validate_data(
        model, X, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False
    )
    values = sparse.csr_array(values) if sparse.issparse(values) else values
    require_finite(values)
    table = X if hasattr(X, "columns") else values
    threat = model.training_attack().on(table, None if model.attack is None else values)
    threat = threat.for_training()
    if threat.discrete:
        raise ValueError(
            f"{type(model).__name__} takes neither categories nor gaps, so it cannot train "
            f"against a change of column {threat.name(min(threat.discrete))!r}. Use the model "
            '"linear" of CertifiedClassifier or CertifiedRegressor, which codes them.'
        )
    return values, threat


def warn_of_gap(model: LibraryModel) -> None:
    """Warn that the duality gap is still above `tol`, and name a remedy."""
    remedy = "Raise max_iter" if model.n_iter_ >= model.max_iter else "Scale the features"
    warnings.warn(
        f"{type(model).__name__} stopped short, with a duality gap of {model.duality_gap_:.3g} "
        f"on an objective of {model.objective_:.6g} (tol={model.tol:g}). {remedy}, or raise tol.",
        ConvergenceWarning,
        stacklevel=3,
    )


def start_from(model: Estimator, guide: Estimator) -> None:
    """Let a model's next fit begin where a similar one's ended, if both are of this kind."""
    if isinstance(model, RobustLinearModel) and isinstance(guide, RobustLinearModel):
        model.warm_start = True
        model._ends = guide._ends  # noqa: SLF001


def class_weighted(y: Array, weights: Array, class_weight: Any) -> tuple[Array, Array, Array]:
    """Find the classes that have weight, and apply `class_weight` to the rows' weights.

    It returns the classes, each row's place among them, and its weight times its class's.
    """
    classes = _classes_among(y[weights > 0])
    used = weights > 0
    codes = np.searchsorted(classes, y).clip(max=len(classes) - 1)
    factors = compute_class_weight(
        class_weight, classes=classes, y=y[used], sample_weight=weights[used]
    )
    if not np.all(np.isfinite(factors) & (factors >= 0)):
        raise ValueError("class_weight must be finite and not negative.")
    weights = weights * factors[codes]
    _classes_among(y[weights > 0])
    return classes, codes, weights


def _classes_among(y: Array) -> Array:
    """List the distinct labels, and refuse fewer than two."""
    classes = np.unique(y)
    if len(classes) < 2:
        raise ValueError(
            f"Training needs rows of at least two classes, with positive weight, but got "
            f"{len(classes)} class: {classes.tolist()}. Add rows of another class."
        )
    return classes


@dataclass(frozen=True)
class DistinctRows:
    """Weighted rows with repeats merged, in an order that does not depend on the given one."""

    X: Matrix
    codes: Array
    costs: Array
    of_each: Array

    @classmethod
    def of(cls, X: Matrix, keys: Array, codes: Array, weights: Array) -> "DistinctRows":
        """Sort the rows that have weight by their keys, and merge equal rows of one class.

        `of_each` in the result gives each original row's place among the merged ones.
        """
        order = np.lexsort((codes, keys))
        order = order[weights[order] > 0]
        repeats = np.append(False, (np.diff(keys[order]) == 0) & (np.diff(codes[order]) == 0))
        suspects = np.flatnonzero(repeats)
        differences = abs(X[order[suspects]] - X[order[suspects - 1]]).sum(axis=1)
        repeats[suspects] = differences == 0
        of_each = np.zeros(len(keys), dtype=int)
        of_each[order] = np.cumsum(~repeats) - 1
        first = order[~repeats]
        return cls(X[first], codes[first], np.bincount(of_each, weights), of_each)
