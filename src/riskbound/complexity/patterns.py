"""The distinct error vectors of a set of models, and the complexities that follow from them."""

import itertools
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.bounds import log_growth
from riskbound.bounds.contraction import random_signs
from riskbound.bounds.rounding import decimals_up
from riskbound.complexity.bracket import require_budget
from riskbound.complexity.cells import Arrangement, OutOfBudgetError
from riskbound.complexity.pattern_sampling import sampled_patterns
from riskbound.complexity.ramp_class import local_scores
from riskbound.complexity.reach import UndecidedError
from riskbound.inputs import (
    Array,
    Matrix,
    Rows,
    Seed,
    as_generator,
    as_rows,
    as_signs,
    blocks,
    dense,
    failure_probability,
    require_finite,
    to_float,
)
from riskbound.threat import Ball, ball_on

_MOST_CELLS = 50_000_000
_MOST_SAMPLES = 100_000
_WORK_OF_SAMPLING = 2e10
_MOST_TO_ENUMERATE = 50_000
_LARGEST_DENSE = 5_000_000
_WORK_OF_AVERAGING = 3e10
_DRAWS = 100, 20_000


@dataclass(frozen=True)
class Bracket:
    """The true value lies between `lower` and `upper`, with probability `confidence_level`."""

    lower: float
    upper: float
    confidence_level: float = 1.0

    @property
    def exact(self) -> bool:
        """Tell whether the two ends coincide."""
        return self.lower == self.upper


@dataclass(frozen=True, eq=False, repr=False)
class ErrorPatterns:
    """The distinct ways in which a set of models can be wrong on given rows. It is no certificate.

    An *error pattern* says which rows one model gets wrong. The more patterns a set of models has,
    the better it can fit noise. The logarithm of their number is the VC entropy.

    Attributes
    ----------
    patterns : ndarray of shape (n_patterns, n_rows)
        The patterns that were found, with 1 for an error.
    exact : bool
        Whether there are no other patterns.
    dimension : int
        If there may be others, a bound on the VC dimension, which limits their number.

    References
    ----------
    Oneto, Ridella and Anguita, The benefits of adversarial defense in generalization,
    Neurocomputing 505, 2022.

    Examples
    --------
    >>> from riskbound import ErrorPatterns
    >>> ErrorPatterns.from_losses([[0, 1, 1], [0, 1, 1], [1, 0, 0]]).count()
    2
    """

    patterns: Array
    exact: bool
    dimension: int = 0
    seed: int = 0

    @classmethod
    def from_losses(cls, losses: Any, *, random_state: Seed = None) -> "ErrorPatterns":
        """Collect the patterns of any finite set of models.

        `losses` has a row for each model, holding its loss in [0, 1] on each row of data.
        """
        matrix = np.asarray(losses, dtype=float)
        if matrix.ndim != 2 or matrix.size == 0 or not np.all((matrix >= 0) & (matrix <= 1)):
            raise ValueError("losses must be a models x rows matrix of numbers from 0 to 1.")
        return cls(
            np.unique(matrix, axis=0), True, seed=int(as_generator(random_state).integers(2**63))
        )

    def count(self, r: float = 1.0) -> int:
        """Count the patterns found whose mean loss is at most `r`."""
        return int(np.sum(self.patterns.sum(axis=1) <= self._most_errors(r)))

    def entropy(self, r: float = 1.0) -> Bracket:
        """Bracket the VC entropy: the log of the number of patterns whose mean loss is at most `r`.

        The result has a `lower` and an `upper` end, which are 0 if there is no such pattern. These
        are eqs 15, 19, 26 and 29 of Oneto et al.
        """
        lower = float(np.log(max(1, self.count(r))))
        if self.exact:
            return Bracket(lower, lower)
        most = min(self.dimension, int(self._most_errors(r)))
        return Bracket(lower, log_growth(most, self.patterns.shape[1]))

    def rademacher(self, r: float | None = None, *, confidence_level: float = 0.95) -> Bracket:
        """Bracket the Rademacher complexity or, given a local radius `r`, the local one.

        The result has a `lower` and an `upper` end. All vectors of signs are enumerated where that
        is cheap. Otherwise they are sampled, and the bracket widens to hold with
        `confidence_level`. These are eqs 37 and 43 of Oneto et al., or with `r` eqs 39 and 47.
        """
        delta = failure_probability(confidence_level)
        k, n = self.patterns.shape
        if r is not None:
            self._most_errors(r)
        affordable = _WORK_OF_AVERAGING / (k * max(n, 100))
        is_complete = n <= np.log2(min(max(affordable, _DRAWS[0]), 2**20))
        m = 2**n if is_complete else int(np.clip(affordable, *_DRAWS))
        rng = np.random.default_rng(self.seed)
        losses = self.patterns.astype(np.float64)
        mean_squares = (losses**2).mean(axis=1)
        total = 0.0
        for block in blocks(m, max(k // 8, n)):
            if is_complete:
                signs = 1.0 - 2 * (np.arange(block.start, block.stop)[:, None] >> np.arange(n) & 1)
            else:
                signs = random_signs(rng, block.stop - block.start, n)
            correlations = signs @ losses.T * (2 / n)
            if r is None:
                # Taking off the signs' mean leaves the expectation and halves the noise.
                total += np.sum(correlations.max(axis=1) - signs.mean(axis=1))
            else:
                total += local_scores(correlations, mean_squares, min(r, 1)).max(axis=1).sum()
        noise = 0 if is_complete else np.sqrt((2 if r is None else 8) * np.log(2 / delta) / (n * m))
        lower = max(0.0, total / m - noise)
        upper = self._by_counting(r)
        upper = min(upper, total / m + noise) if self.exact else upper
        return Bracket(
            float(lower), float(max(lower, upper)), 1.0 if is_complete else confidence_level
        )

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the number of patterns and the entropy at each error rate that occurs."""
        rates = np.unique(self.patterns.mean(axis=1))
        rows = [(r, self.count(r), self.entropy(r).lower, self.entropy(r).upper) for r in rates]
        return pd.DataFrame(rows, columns=["r", "count", "entropy_lower", "entropy_upper"])

    def __repr__(self) -> str:
        k, n = self.patterns.shape
        if self.exact:
            return f"ErrorPatterns(exactly {k:,} on {n:,} rows)"
        return (
            f"ErrorPatterns(at least {k:,} and at most e^{decimals_up(self.entropy().upper, 1)} "
            f"on {n:,} rows: too large, or too near to ties, to enumerate)"
        )

    def _most_errors(self, r: float) -> float:
        """Check a local radius, and turn it into the largest total loss that it admits."""
        if not r >= 0:
            raise ValueError(f"r must be a number of at least 0; got {r!r}.")
        # So that r = 1/3 admits one error in three, however it was rounded.
        return float(min(r, 1) * self.patterns.shape[1] + 1e-9)

    def _by_counting(self, r: float | None) -> float:
        """Bound the Rademacher complexity from the number of error patterns, by Massart's lemma.

        With a radius `r` it is the local complexity, and with None that of the whole class.
        """
        n = self.patterns.shape[1]
        entropy = self.entropy().upper
        overall = float(np.sqrt(2 * entropy / n))
        if r is None:
            return min(1.0, overall)
        scaled = 2 * np.sqrt(2 * r * np.logaddexp(entropy, 0) / n)
        return float(min(1.0, np.sqrt(2 * r), overall + 1 / np.sqrt(n), scaled))


def error_patterns(
    X: Any,
    y: Any,
    *,
    eps: Any = 0.0,
    attack_norm: Any = "inf",
    fit_intercept: bool = True,
    time_limit: float = 30.0,
    random_state: Seed = None,
) -> ErrorPatterns:
    """List the distinct ways in which linear classifiers can be wrong on these rows, under attack.

    A row is an error when its robust margin is at most 0. Up to 100,000 random planes are tried
    first. Unless they already show 50,000 patterns, all patterns are then enumerated, as far as
    `time_limit` allows. At most 50 million entries are kept.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
        The rows, as numbers.
    y : array of shape (n_rows,)
        The labels, of two classes.
    eps : float or array of shape (n_features,), default=0.0
        How far the attacker can move each feature, in the units of `X`. Infinity reaches the whole
        domain.
    attack_norm : {1, 2, "inf"}, default="inf"
        The attacker may add any Δ to a row with ‖Δ / eps‖ ≤ 1 in this norm. Under "inf", every
        feature can move by its full radius at once.
    fit_intercept : bool, default=True
        Whether the planes have an intercept. If not, they pass through the origin.
    time_limit : float, default=30.0
        The work that the enumeration may do, in seconds of a typical core. Its steps are counted
        and no clock is read, so the result is the same on a slow or a busy machine.
    random_state : int, optional
        Seeds the random planes, and the signs of `ErrorPatterns.rademacher`.

    Returns
    -------
    ErrorPatterns
        The patterns, and whether they are all. It gives the entropies and the Rademacher
        complexities.

    References
    ----------
    Oneto, Ridella and Anguita, The benefits of adversarial defense in generalization,
    Neurocomputing 505, 2022.

    Examples
    --------
    >>> from riskbound import error_patterns
    >>> found = error_patterns([[-1, 0], [0, 0], [1, 0]], [1, 1, -1], eps=0.2, attack_norm=2)
    >>> found.count(), found.exact
    (7, True)
    """
    require_budget(time_limit)
    X, rng = as_rows(X), as_generator(random_state)
    require_finite(X)
    signs = as_signs(y, X.shape[0])
    n = X.shape[0]
    values, attack = _useful_features(X, eps, attack_norm, fit_intercept)
    d = values.shape[1]
    most_patterns = max(100, _MOST_CELLS // n)
    constants = [np.ones(n, dtype=bool)]
    if fit_intercept:
        constants += [signs > 0, signs < 0]
    trivial = {np.packbits(pattern).tobytes() for pattern in constants}
    seen = set(trivial)

    n_samples = int(
        min(_MOST_SAMPLES, most_patterns, max(100, _WORK_OF_SAMPLING / (n * max(d, 1))))
    )
    if d:
        for batch in sampled_patterns(values, signs, attack, fit_intercept, n_samples, rng):
            seen.update(row.tobytes() for row in np.packbits(batch, axis=1))
    exact = d == 0 or len(seen) == 2**n
    if (
        not exact
        and len(seen) < min(_MOST_TO_ENUMERATE, most_patterns / 2)
        and n * d <= _LARGEST_DENSE
    ):
        with suppress(UndecidedError):
            cells = Arrangement(dense(values), signs, attack, fit_intercept, time_limit)
            listed, is_complete = _enumerated(cells, most_patterns)
            exact = is_complete and seen <= listed | trivial
            seen |= listed
    packed = np.frombuffer(b"".join(sorted(seen)), dtype=np.uint8).reshape(len(seen), -1)
    patterns = np.unpackbits(packed, axis=1, count=n).view(np.int8)
    return ErrorPatterns(patterns, exact, d + fit_intercept, int(rng.integers(2**63)))


def _enumerated(cells: Arrangement, most: int) -> tuple[set[bytes], bool]:
    """List up to `most` patterns within the budget, and tell whether those are all."""
    listed: set[bytes] = set()
    with suppress(OutOfBudgetError):
        every = cells.patterns()
        listed.update(np.packbits(pattern).tobytes() for pattern in itertools.islice(every, most))
        return listed, next(every, None) is None
    return listed, False


def _useful_features(
    X: Rows, eps: Any, attack_norm: Any, fit_intercept: bool
) -> tuple[Matrix, Ball]:
    """Scale the features to unit size, and drop those that the attacker controls entirely.

    It also returns the attack in those units.
    """
    values = to_float(X)
    kept = np.ones(X.shape[1], dtype=bool)
    if isinstance(eps, float | list | tuple | np.ndarray) and np.isposinf(eps).any():
        unbounded = np.isposinf(eps)
        eps, kept = np.where(unbounded, 0, eps), ball_on(X, unbounded, attack_norm).radii == 0
    attack = ball_on(X, eps, attack_norm)
    if fit_intercept and not sparse.issparse(values):
        values = values - np.median(values, axis=0)
    sizes = dense(cast(Matrix, cast(Matrix, abs(values)).max(axis=0))).ravel()
    if not sparse.issparse(values):
        # A typical size, since one huge value would squeeze the others into a near tie.
        sizes = pd.DataFrame(np.abs(values)).replace(0, np.nan).median().fillna(0).to_numpy()
    sizes = np.where(sizes > 0, sizes, np.where(attack.radii > 0, attack.radii, 1))
    scaled = values @ sparse.diags_array(1 / sizes)
    return scaled[:, kept], Ball((attack.radii / sizes)[kept], attack.q)
