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
    """An estimate of a complexity, and how far to trust it. It is no certificate.

    With an array of local radii `r`, the values below gain a first axis over those radii.

    Attributes
    ----------
    relaxation : the paper's figure: the score of the plane that eq 71, or eq 72, finds.
    lower : the score of the best plane found for each draw, averaged. Never below `relaxation`.
    stderr : the standard error of that average; 0 if the draws are all 2^n patterns of signs.
    upper : a proven bound on the expectation over all signs. With given `signs` and the
        `upper_method` "MILP", it bounds the average over those signs instead. It is worked out
        when it is first read.
    confidence_level : the probability that `upper` holds; 1 unless it rests on random draws.
    objectives : eq 71's optimum for each draw.
    witnesses, intercepts : the planes behind `lower`, one for each draw.
    scores : their scores.
    signs : the draws.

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
    """How well the class of a `RobustLinearClassifier` can fit random signs under the ramp loss.

    The global value is the mean over draws of the largest mean(sign · clip(g, -1, 1)), for robust
    margins g. The local value is eq 46 of Oneto et al. docs/theory/complexity.md has both.

    Parameters
    ----------
    estimator : gives the attack, the weight ball and the intercept. It need not be fitted.
    X : numbers of shape (n_rows, n_features).
    y : labels of two classes, of shape (n_rows,).
    r : None for the global value, else one local radius or several.
    n_draws : how many draws of signs. If there are no more than this in all, each is used once.
    signs : the draws themselves, one row of ±1 for each.
    refine : False skips the local search and the MILP, so `lower` is `relaxation`.
    confidence_level : for an `upper` that rests on random draws.
    time_limit : the work that the MILP may do, in seconds of a typical core. Its nodes are counted
        and no clock is read. It is tried on up to 40 rows and 6 features.
    random_state : seeds the signs and the search.
    n_jobs : how many workers search, as in scikit-learn. The result does not depend on it.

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
