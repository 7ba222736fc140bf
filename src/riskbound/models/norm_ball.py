"""The robust classifier of Oneto, Ridella and Anguita (2022), with weights in a norm ball."""

from dataclasses import replace
from typing import Any

from riskbound.inputs import check_positive
from riskbound.models.base import RobustLinearModel
from riskbound.solvers import HingeProblem, Solution, Start, solve
from riskbound.threat import Attack


class RobustLinearClassifier(RobustLinearModel):
    """A sparse linear classifier that is trained to withstand an attack.

    It minimises the summed hinge loss of the robust margins, with the weights in a norm ball. A
    row's robust margin is what the attacker leaves of its margin: y (w·x + b) - ‖eps ∘ w‖, in the
    dual of the attack's norm. With the default norms this is a linear program, and most weights
    come out exactly 0.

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
    weight_norm : {1, 2}, default=1
        The norm in which the weights are limited.
    radius : float, default=10.0
        The largest norm that the weights may have. A smaller radius regularises more. The intercept
        is free.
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
        The weighted sum of hinge losses, over all rows of `coef_`.
    duality_gap_ : float
        The optimum is proven to lie at most this far below `objective_`.

    References
    ----------
    Oneto, Ridella and Anguita, The benefits of adversarial defense in generalization,
    Neurocomputing 505, 2022.

    Examples
    --------
    >>> from riskbound import RobustLinearClassifier
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(400, random_state=0)
    >>> model = RobustLinearClassifier(eps=0.3, radius=1).fit(X, y)
    >>> round(float(abs(model.coef_).sum()), 3)
    1.0
    """

    def __init__(
        self,
        *,
        eps: Any = 0.0,
        attack_norm: Any = "inf",
        attack: Attack | None = None,
        weight_norm: int = 1,
        radius: float = 10.0,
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
        self.weight_norm = weight_norm
        self.radius = radius
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.trim = trim
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start

    def _solve(self, problem: HingeProblem, start: Start) -> Solution:
        """Solve with the weights confined to this model's ball."""
        radius, p = weight_ball(self)
        return solve(replace(problem, radius=radius, p=p), self.tol, self.max_iter, start)


def weight_ball(model: RobustLinearClassifier) -> tuple[float, float]:
    """Check the model's weight ball, and return its radius and its exponent."""
    if model.weight_norm not in (1, 2):
        raise ValueError(f"weight_norm must be 1 or 2; got {model.weight_norm!r}.")
    return check_positive("radius", model.radius), float(model.weight_norm)
