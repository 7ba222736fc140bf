"""The Rademacher complexity of a robust linear class: the paper's estimate, inside a bracket."""

import itertools
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from riskbound.bounds.contraction import random_signs
from riskbound.bounds.rounding import decimals_up
from riskbound.complexity.bracket import Ceiling, bracket, require_budget
from riskbound.complexity.ramp_class import RampClass
from riskbound.complexity.search import Search, batches, search
from riskbound.inputs import (
    Array,
    Estimator,
    Seed,
    as_generator,
    as_rows,
    as_signs,
    check_int,
    failure_probability,
    require_finite,
    to_float,
)
from riskbound.models.norm_ball import RobustLinearClassifier, weight_ball
from riskbound.parallel import run_tasks


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RademacherComplexity:
    """An estimate of a Rademacher complexity, and how far to trust it. It is no certificate.

    For each draw of random signs, the complexity needs the hyperplane that fits them best. That
    cannot be found exactly, so there are values from below and from above. With several local radii
    `r`, the values gain a first axis over those radii.

    Attributes
    ----------
    relaxation : float
        The estimate of Oneto et al.: the mean score of the planes that their linear program (eq 71,
        or locally eq 72) finds.
    lower : float
        The mean score of the best plane that was found for each draw. It is never below
        `relaxation`.
    stderr : float
        The standard error of `lower`, or 0 if the draws are all the vectors of signs that there
        are.
    upper : float
        A proven bound on the expectation over all signs. With given `signs` and the `upper_method`
        "MILP", it bounds the mean over those signs instead. It is worked out when it is first read.
    upper_method : str
        The method that gave `upper`.
    confidence_level : float
        The probability that `upper` holds. It is 1 unless `upper` rests on random draws.
    objectives : ndarray
        The optimum of eq 71 for each draw.
    witnesses, intercepts : ndarray
        The weights and the intercept of the plane behind `lower`, for each draw.
    scores : ndarray
        The score of each of those planes.
    signs : ndarray of shape (n_draws, n_rows)
        The draws.

    References
    ----------
    Oneto, Ridella and Anguita, The benefits of adversarial defense in generalization,
    Neurocomputing 505, 2022.

    Examples
    --------
    >>> from riskbound import RobustLinearClassifier, rademacher_complexity
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(60, random_state=0)
    >>> ball = RobustLinearClassifier(eps=0.1, radius=1)
    >>> found = rademacher_complexity(ball, X, y, n_draws=3, random_state=0)
    >>> found.witnesses.shape, found.signs.shape
    ((3, 2), (3, 60))
    """

    r: float | Array | None
    relaxation: Any
    lower: Any
    stderr: Any
    objectives: Array
    witnesses: Array
    intercepts: Array
    scores: Array
    signs: Array
    _ceiling: Ceiling

    @property
    def upper(self) -> Any:
        """Give the proven upper bound, or one for each local radius."""
        values = self._ceiling.least.values
        return values if isinstance(self.r, np.ndarray) else values[0]

    @property
    def upper_method(self) -> str:
        """Name the method that gave `upper`."""
        return self._ceiling.least.method

    @property
    def confidence_level(self) -> float:
        """Give the probability that `upper` holds."""
        return self._ceiling.least.confidence_level

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the bracket, with one row for each local radius."""
        names = "r", "relaxation", "lower", "stderr", "upper"
        return pd.DataFrame({name: np.atleast_1d(getattr(self, name)) for name in names})

    def __repr__(self) -> str:
        if isinstance(self.r, np.ndarray):
            table = self.to_frame().to_string(index=False, formatters={"upper": decimals_up})
            return f"RademacherComplexity (local)\n{table}"
        return (
            f"RademacherComplexity(r={self.r}, relaxation={self.relaxation:.4f}, "
            f"lower={self.lower:.4f} ± {self.stderr:.4f}, "
            f"upper={decimals_up(self.upper)} by {self.upper_method})"
        )


def rademacher_complexity(
    estimator: Estimator,
    X: Any,
    y: Any,
    *,
    r: Any = None,
    n_draws: int = 30,
    signs: Any = None,
    refine: bool = True,
    confidence_level: float = 0.95,
    time_limit: float = 20.0,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> RademacherComplexity:
    """Estimate how well the models of a `RobustLinearClassifier` can fit random signs.

    The global value is the mean, over draws of signs, of the largest mean(sign · clip(g, -1, 1))
    that any of the models reaches, where g are its robust margins. That is the complexity under the
    ramp loss. The local value is eq 46 of Oneto et al. docs/theory/complexity.md has both.

    Parameters
    ----------
    estimator : RobustLinearClassifier
        Gives the attack, the ball of weights and the intercept. It need not be fitted.
    X : array of shape (n_rows, n_features)
        The rows, as numbers.
    y : array of shape (n_rows,)
        The labels, of two classes.
    r : float or array of float, optional
        One local radius or several. None gives the global value.
    n_draws : int, default=30
        The number of draws of signs. If no more vectors of signs exist, each is used once.
    signs : array of shape (n_draws, n_rows), optional
        The draws themselves, as ±1, in place of random ones.
    refine : bool, default=True
        Whether to improve on the paper's linear program, by local search and by a mixed-integer
        program (MILP). If not, `lower` is `relaxation`.
    confidence_level : float, default=0.95
        The probability that `upper` holds, where it rests on random draws.
    time_limit : float, default=20.0
        The work that the MILP may do, in seconds of a typical core. Its nodes are counted and no
        clock is read. It is tried on up to 40 rows and 6 features.
    random_state : int, default=0
        Seeds the signs and the search.
    n_jobs : int, optional
        The number of parallel workers. The result does not depend on it.

    Returns
    -------
    RademacherComplexity
        Estimates from below, and a proven bound from above.

    References
    ----------
    Oneto, Ridella and Anguita, The benefits of adversarial defense in generalization,
    Neurocomputing 505, 2022.

    Examples
    --------
    >>> from riskbound import RobustLinearClassifier, rademacher_complexity
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(60, random_state=0)
    >>> ball = RobustLinearClassifier(eps=0.1, radius=1)
    >>> found = rademacher_complexity(ball, X, y, n_draws=3, random_state=0)
    >>> bool(found.relaxation <= found.lower)
    True
    """
    require_budget(time_limit)
    delta = failure_probability(confidence_level)
    models = ramp_class(estimator, X, y)
    rng = as_generator(random_state)
    radii = None if r is None else local_radii(r)
    draws = (
        draw_signs(len(models.y), n_draws, rng) if signs is None else _given(signs, len(models.y))
    )
    tasks = [
        partial(search, draws[batch], radii, refine, seed) for batch, seed in batches(draws, rng)
    ]
    (searched,) = Search.joined(run_tasks(tasks, ([models],), n_jobs))
    seconds = time_limit if refine else 0.0
    values, ceiling = bracket(
        models, searched, draws, radii, signs is not None, delta, seconds, rng
    )
    return RademacherComplexity(
        r=np.asarray(r, dtype=float) if np.ndim(r) else r,
        signs=draws,
        objectives=searched.objectives,
        _ceiling=ceiling,
        **{name: value if np.ndim(r) else value[0] for name, value in values.items()},
    )


def ramp_class(estimator: Estimator, X: Any, y: Any) -> RampClass:
    """Build the class of planes that a `RobustLinearClassifier` picks from, on checked rows."""
    if not isinstance(estimator, RobustLinearClassifier):
        raise ValueError(
            f"{type(estimator).__name__} fixes no ball of weights, so it has no complexity. Pass "
            "RobustLinearClassifier(radius=...); for an SVM, with weight_norm=2 and its norm."
        )
    X = as_rows(X)
    require_finite(X)
    attack = estimator.training_attack().on(X).enclosing_ball()
    radius, p = weight_ball(estimator)
    return RampClass(
        to_float(X), as_signs(y, X.shape[0]), attack, radius, p, bool(estimator.fit_intercept)
    )


def local_radii(r: Any) -> Array:
    """Check one local radius or several, and return them as an array capped at 1."""
    radii = np.atleast_1d(np.asarray(r, dtype=float))
    if radii.ndim != 1 or not len(radii) or not np.all(radii >= 0):
        raise ValueError(f"r must be a number of at least 0, or a list of them; got {r!r}.")
    # A loss in [0, 1] has a mean square of at most 1.
    return np.asarray(np.minimum(radii, 1))


def draw_signs(n: int, n_draws: int, rng: np.random.Generator) -> Array:
    """Draw `n_draws` rows of `n` random signs, or list all 2^n if they are no more than that."""
    if check_int("n_draws", n_draws) >> n:
        return np.array(list(itertools.product([1.0, -1.0], repeat=n)))
    return random_signs(rng, n_draws, n)


def _given(signs: Any, n: int) -> Array:
    """Check the caller's own draws of signs, and return them as a matrix."""
    draws = np.atleast_2d(np.asarray(signs, dtype=float))
    if draws.ndim != 2 or draws.shape[1] != n or not len(draws) or np.any(np.abs(draws) != 1):
        raise ValueError(f"signs must hold only 1 and -1, with a row of {n} for each draw.")
    return draws
