"""Linear regression that is trained against an attacker."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from riskbound.inputs import (
    Array,
    Rows,
    as_pandas,
    as_targets,
    as_weights,
    check_int,
    check_positive,
    row_keys,
)
from riskbound.models.attacked_problem import AttackedProblem
from riskbound.models.base import DistinctRows, numbers_and_threat, require_target, warn_of_gap
from riskbound.models.targets import (
    check_quantile,
    check_tube,
    require_no_classes,
    spread,
    weighted_quantile,
)
from riskbound.seen import SeenRows, numeric_keys
from riskbound.solvers import HingeProblem, Solution, solve
from riskbound.threat import Attack

# In units of the targets' spread.
_FAR = 100.0


class RobustLinearRegressor(RegressorMixin, BaseEstimator):
    """A linear support vector regressor that is trained to withstand an attack.

    It minimises ‖w‖²/2 + C Σ [hinge(y - lowest - tube) + hinge(highest - y - tube)]. Here lowest
    and highest are the ends of a row's prediction under attack, and hinge(z) is max(0, z). The
    intercept is not penalised, so with `eps=0` this is `SVR(kernel="linear")`.

    Parameters
    ----------
    eps : float or array of shape (n_features,), default=0.0
        The attack to train against: how far each feature can be moved, in the units of this
        estimator's input. With 0, training is ordinary.
    attack_norm : {1, 2, "inf"}, default="inf"
        The attacker may add any Δ to a row with ‖Δ / eps‖ ≤ 1 in this norm. Under "inf", every
        feature can move by its full radius at once.
    attack : Attack, optional
        An attack on numeric columns, in place of `eps` and `attack_norm`. Training ignores its
        `feature_range`. Under the L1 or L2 norm, it lets each column move both ways by the longer
        side of its range.
    C : float, default=1.0
        The price of a unit of error. Targets that are k times as large need a C that is k times as
        large.
    tube : float, default=0.0
        Errors up to this size, in the target's units, cost nothing.
    quantile : float, default=0.5
        The first hinge weighs 2 · quantile, and the second 2 · (1 - quantile).
    fit_intercept : bool, default=True
        Whether to learn an intercept. If not, it is 0.
    tol : float, default=1e-06
        The duality gap at which the solver stops, relative to the objective.
    max_iter : int, default=200
        The most rounds in which the solver may grow its working set of features and rows.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The weights.
    intercept_ : float
        The intercept.
    objective_ : float
        The objective at those weights.
    duality_gap_ : float
        The optimum is proven to lie at most this far below `objective_`.

    Examples
    --------
    >>> from riskbound import RobustLinearRegressor
    >>> X, y = [[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0]
    >>> model = RobustLinearRegressor(eps=0.1, C=100, tube=0.2).fit(X, y)
    >>> model.predict([[3.0]]).round(2).tolist()
    [7.0]
    """

    def __init__(
        self,
        *,
        eps: Any = 0.0,
        attack_norm: Any = "inf",
        attack: Attack | None = None,
        C: float = 1.0,
        tube: float = 0.0,
        quantile: float = 0.5,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = 200,
    ) -> None:
        self.eps = eps
        self.attack_norm = attack_norm
        self.attack = attack
        self.C = C
        self.tube = tube
        self.quantile = quantile
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter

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
            The true value of each row.
        sample_weight : array of shape (n_rows,), optional
            A weight for each row. A weight of k counts the row k times.

        Returns
        -------
        self
            The fitted regressor.
        """
        C = check_positive("C", self.C)
        tube = check_tube(self.tube)
        quantile = check_quantile(self.quantile)
        check_positive("tol", self.tol)
        check_int("max_iter", self.max_iter)
        require_target(self, y)
        values, threat = numbers_and_threat(self, X)
        require_no_classes(self, threat)
        y = as_targets(y, values.shape[0])
        weights = as_weights(sample_weight, len(y))
        keys = row_keys(values)
        targets, codes = np.unique(y, return_inverse=True)
        rows = DistinctRows.of(values, keys, codes, weights)
        y = targets[rows.codes]

        # The solvers expect numbers of about 1.
        centre = weighted_quantile(y, rows.costs, 0.5) if self.fit_intercept else 0.0
        unit = spread(y, rows.costs)
        # Each row is there twice: once with its prediction pushed down, and once up.
        twice = np.tile(np.arange(len(y)), 2)
        signs = np.repeat([1.0, -1.0], len(y))
        costs = C / unit * rows.costs[twice] * 2 * np.where(signs > 0, quantile, 1 - quantile)
        attacks = np.ones(len(twice), dtype=bool)
        attacked = AttackedProblem.of(
            rows.X[twice], signs, costs, attacks, threat, bool(self.fit_intercept)
        )
        goals = (signs * (y[twice] - centre) - tube) / unit
        solution, unseen = _solve(attacked.problem, goals, self.tol, self.max_iter)

        self.coef_ = unit * solution.w
        self.intercept_ = unit * solution.b + centre
        self.objective_ = unit * unit * (solution.objective + unseen)
        self.duality_gap_ = unit * unit * solution.gap
        self.n_iter_ = solution.rounds
        self.seen_rows_ = SeenRows(keys[weights > 0], numeric_keys)
        if not solution.is_within(self.tol):
            warn_of_gap(self)
        return self

    def predict(self, X: Rows) -> Array:
        """Predict each row's value."""
        check_is_fitted(self, "coef_")
        X = validate_data(self, as_pandas(X), accept_sparse="csr", reset=False)
        return np.asarray(X @ self.coef_ + self.intercept_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _solve(
    problem: HingeProblem, goals: Array, tol: float, max_rounds: int
) -> tuple[Solution, float]:
    """Solve with far goals drawn in, and also give the part of the objective that this hides.

    A hinge is straight away from its bend, so the optimum is the same unless a prediction comes
    near such a goal. Left as it is, one wild target would be all that a relative gap measures.
    """
    far = _FAR
    while True:
        near = goals.clip(-far, far)
        solution = solve(replace(problem, goals=near), tol, max_rounds)
        margins = problem.margins(solution.w, solution.b, solution.t)
        if not np.any((near != goals) & (margins * np.sign(goals) > far / 2)):
            return solution, float(problem.costs @ (goals - near).clip(min=0))
        far *= _FAR
