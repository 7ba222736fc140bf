"""A fitted model's error under attack, on given rows."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskbound.bounds.rounding import digits_up
from riskbound.inputs import Array, Estimator, Rows, as_given, as_labels, as_rows
from riskbound.parallel import using_workers
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.categories import threat_model_for
from riskbound.verification.engine import (
    VisitingVerification,
    predict,
    require_classifier,
)
from riskbound.verification.model import ClassVerifier
from riskbound.verification.registry import reading_once
from riskbound.verification.replay import Replay


@dataclass(frozen=True, eq=False, repr=False)
class RobustError:
    """The share of given rows that an attacker can get misclassified, from `robust_error`.

    It is about these rows alone. For a bound on new rows, use `certify`.

    Attributes
    ----------
    lower : float
        The share of the rows on which an attack was found.
    upper : float
        The share of the rows that are not proven safe.
    exact : bool
        Whether every row was either fooled or proven safe.
    clean_error : float
        The share of the rows that are misclassified without an attack.
    examples : array or frame
        `X`, with each fooled row replaced by an allowed input that the model gets wrong.
    fooled : ndarray of bool
        Marks the rows for which an attack was found. That includes rows that are misclassified as
        they are.
    proven : ndarray of bool
        Marks the rows on which no attack can succeed.

    References
    ----------
    docs/theory/worst-case.md has the proof.

    Examples
    --------
    >>> from riskbound import robust_error
    >>> from sklearn.linear_model import LogisticRegression
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(1000, random_state=0)
    >>> model = LogisticRegression().fit(X[:200], y[:200])
    >>> found = robust_error(model, X[200:], y[200:], eps=0.5)
    >>> found.examples.shape, bool((found.fooled == ~found.proven).all())
    ((800, 2), True)
    """

    examples: Rows
    fooled: Array
    proven: Array
    clean_error: float

    @property
    def lower(self) -> float:
        """Give the share of rows on which an attack was found."""
        return float(np.mean(self.fooled))

    @property
    def upper(self) -> float:
        """Give the share of rows that are not proven safe."""
        return float(np.mean(~self.proven))

    @property
    def exact(self) -> bool:
        """Tell whether every row was decided."""
        return bool(np.all(self.fooled | self.proven))

    def __repr__(self) -> str:
        return (
            f"RobustError(lower={self.lower:.4g}, upper={digits_up(self.upper)}, "
            f"exact={self.exact}, clean_error={self.clean_error:.4g}, n={len(self.fooled)})"
        )


def robust_error(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    eps: Any = None,
    attack_norm: Any = "inf",
    feature_range: Any = None,
    attack: Attack | None = None,
    n_jobs: int | None = None,
) -> RobustError:
    """Find the share of these rows that an attacker can get a fitted model to misclassify.

    For linear models and trees the result is exact, with one exception: a row that the attacker can
    bring to a tie counts in `upper` and, if `predict` breaks the tie rightly, not in `lower`. Some
    rows may stay undecided for networks, kernels and votes, and under the L1 or L2 norm for trees
    or whole numbers. An `Attack` with a larger `effort` can decide more of them.

    Parameters
    ----------
    model : estimator
        A fitted classifier that can be verified: see docs/models.md.
    X : array, sparse matrix or frame of shape (n_rows, n_features)
        The rows.
    y : array of shape (n_rows,)
        The true class of each row.
    eps : float or array of shape (n_features,), optional
        How far the attacker can move each feature, in the units of `X`. A feature with the radius 0
        cannot be changed.
    attack_norm : {1, 2, "inf"}, default="inf"
        The attacker may add any Δ to a row with ‖Δ / eps‖ ≤ 1 in this norm. Under "inf", every
        feature can move by its full radius at once.
    feature_range : (low, high), optional
        Two numbers, or two arrays with one for each feature. No value is moved out of this range,
        or further out of it.
    attack : Attack, optional
        A fuller description of the attacker, in place of `eps`, `attack_norm` and `feature_range`.
    n_jobs : int, optional
        The number of threads that verify the rows. The result does not depend on it.

    Returns
    -------
    RobustError
        The share from below and from above, with the attacks that were found.

    References
    ----------
    docs/theory/worst-case.md has the proof.

    Examples
    --------
    >>> from riskbound import robust_error
    >>> from sklearn.linear_model import LogisticRegression
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(1000, random_state=0)
    >>> model = LogisticRegression().fit(X[:200], y[:200])
    >>> found = robust_error(model, X[200:], y[200:], eps=0.5)
    >>> round(found.lower, 2), round(found.upper, 2)
    (0.1, 0.1)
    """
    if eps is None and attack is None:
        raise TypeError("robust_error needs an attack: pass eps= or attack=.")
    require_classifier(model)
    X = as_rows(X)
    y = as_labels(y, X.shape[0])
    attack = Attack.of(attack, eps, attack_norm, feature_range)
    with using_workers(n_jobs), reading_once():
        threat, spared = threat_model_for(model, X, y, attack)
        threat.require_whole_numbers(X)
        if len(spared):
            names = ", ".join(repr(threat.name(j)) for j in spared)
            warnings.warn(
                f"The model reads {names} as categories, which cannot be moved.", stacklevel=2
            )
        result = attack_rows(model, X, y, threat)
    return replace(result, examples=as_given(result.examples))


def attack_rows(model: Estimator, X: Rows, y: Array, threat: ThreatModel) -> RobustError:
    """Verify checked rows under a threat model, and try attacks on those that are not proven."""
    replay = Replay(X, threat, lambda attacked, rows: predict(model, attacked) != y[rows])
    search = _CounterexampleSearch(model, y, replay)
    fooled = search.wrong | replay.fooled
    return RobustError(replay.examples(), fooled, search.proven, float(search.wrong.mean()))


class _CounterexampleSearch(VisitingVerification):
    """A verification that also tries attacks on `predict`, wherever nothing was proven."""

    def __init__(self, model: Estimator, y: Array, replay: Replay) -> None:
        self.replay = replay
        super().__init__(model, replay.X, y, replay.threat)

    def visit(self, rows: Array, verifier: ClassVerifier) -> None:
        is_open = (verifier.margin_lower_bounds <= 0) & ~self.wrong[rows]
        self.replay.try_on(rows, verifier, is_open, self.options)
