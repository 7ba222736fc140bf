"""The linear support vector machine, trained against an attacker."""

from dataclasses import replace
from typing import Any

import numpy as np

from riskbound.inputs import Array, check_positive
from riskbound.models.base import RobustLinearModel
from riskbound.solvers import HingeProblem, Solution, Start, solve, solve_hard_margin
from riskbound.threat import Attack


class RobustLinearSVC(RobustLinearModel):
    """Minimises ‖w‖²/2 + C Σ hinge(robust margin).

    The robust margin of a row is y (w·x + b) - ‖eps ∘ w‖, in the dual of the attack's norm.
    The intercept is not penalised, so with eps=0 this is `SVC(kernel="linear")`.

    `fit` takes X of shape (n_rows, n_features), and y of shape (n_rows,).

    Parameters
    ----------
    eps : float or one radius a feature, in the units of this estimator's input.
    attack_norm : 1, 2 or "inf"
    attack : an `Attack` on numbers, in place of these two. Training ignores its `feature_range`,
        and under L1 or L2 takes each column's longer side both ways.
    C : the price of a unit of hinge. `inf` is the hard margin, which needs separable rows.
    fit_intercept : bool
    class_weight : None, "balanced" or a dict from label to weight
    trim : how many times to refit without the rows whose robust margin is below -1. This
        descends on the ramp loss, which is closer to the error rate than the hinge is.
        `objective_` and the gap then describe the last refit.
    tol : the duality gap at which to stop, relative to the objective
    max_iter : the most rounds of growing the working set
    warm_start : whether to begin with the features and rows that mattered in the last fit

    Attributes
    ----------
    coef_, intercept_ : one row for two classes, else one for each class against the rest
    classes_ : the labels, sorted
    objective_ : the objective, summed over the rows of `coef_`
    duality_gap_ : the optimum is proven to lie at most this far below `objective_`
    support_ : the rows with a multiplier, in increasing order
    dual_coef_ : their multipliers times y, for each row of `coef_`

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
