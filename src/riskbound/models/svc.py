"""The linear support vector machine, trained against an attacker."""

from dataclasses import replace
from typing import Any

import numpy as np

from riskbound.inputs import Array, check_positive
from riskbound.models.base import RobustLinearModel
from riskbound.solvers import HingeProblem, Solution, Start, solve, solve_hard_margin
from riskbound.threat import Attack


class RobustLinearSVC(RobustLinearModel):
    """A linear support vector machine that is trained to withstand an attack.

    It minimises ‖w‖²/2 + C Σ hinge(robust margin). A row's robust margin is what the attacker
    leaves of its margin: y (w·x + b) - ‖eps ∘ w‖, in the dual of the attack's norm. The intercept
    is not penalised, so with `eps=0` this is `SVC(kernel="linear")`.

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
        The price of a unit of hinge loss. A smaller C regularises more. Infinity is the hard
        margin, which needs separable rows.
    fit_intercept : bool, default=True
        Whether to learn an intercept. If not, it is 0.
    class_weight : dict or "balanced", optional
        A weight for each class. "balanced" gives all classes the same total weight.
    trim : int, default=0
        How many times to refit without the rows whose robust margin is below -1. This descends on
        the ramp loss, which is closer to the error rate than the hinge loss is. `objective_` and
        `duality_gap_` then describe the last refit.
    tol : float, default=1e-06
        The duality gap at which the solver stops, relative to the objective.
    max_iter : int, default=200
        The most rounds in which the solver may grow its working set of features and rows.
    warm_start : bool, default=False
        Whether to begin with the features and rows that mattered in the last fit.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The weights: one row for two classes, and otherwise one for each class against the rest.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercept for each row of `coef_`.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    objective_ : float
        The objective, summed over the rows of `coef_`.
    duality_gap_ : float
        The optimum is proven to lie at most this far below `objective_`.
    support_ : ndarray of int
        The positions of the support vectors, in increasing order.
    dual_coef_ : ndarray
        The support vectors' multipliers times their signs y, for each row of `coef_`.

    References
    ----------
    docs/theory/rademacher.md and docs/theory/compression.md have its bounds.

    Examples
    --------
    >>> from riskbound import RobustLinearSVC
    >>> model = RobustLinearSVC(eps=0.5, C=100).fit([[-1.0], [1.0]], [0, 1])
    >>> model.coef_.round(3).tolist()
    [[2.0]]
    """

    def __init__(
        self,
        *,
        eps: Any = 0.0,
        attack_norm: Any = "inf",
        attack: Attack | None = None,
        C: float = 1.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        trim: int = 0,
        tol: float = 1e-6,
        max_iter: int = 200,
        warm_start: bool = False,
    ) -> None:
        self.eps = eps
        self.attack_norm = attack_norm
        self.attack = attack
        self.C = C
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.trim = trim
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start

    def _solve(self, problem: HingeProblem, start: Start) -> Solution:
        """Solve with the hinges priced at C, and keep only the support vectors' multipliers."""
        C = check_positive("C", self.C, allow_inf=True)
        if np.inf == C:
            solution = solve_hard_margin(problem, self.tol, self.max_iter)
        else:
            solution = solve(
                replace(problem, costs=C * problem.costs), self.tol, self.max_iter, start
            )
        # An interior point leaves a trace of a multiplier on every row; of a row's multiplier
        # and its room beyond the margin, the smaller is the one that is heading for 0.
        room = problem.margins(solution.w, solution.b, solution.t) - 1
        shares = solution.multipliers / problem.costs
        is_support = shares > room * shares.max()
        return replace(solution, multipliers=solution.multipliers * is_support)

    def _keep_multipliers(self, signed: Array) -> None:
        """Store the support vectors' positions and their signed multipliers."""
        self.support_ = np.flatnonzero(signed.any(axis=0))
        self.dual_coef_ = signed[:, self.support_]
