"""Sources of labelled rows whose true class probabilities are known."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, log_ndtr, ndtr, softmax

from riskbound.inputs import Array, Seed, as_generator, check_int
from riskbound.threat import ball_on

__all__ = ["P2", "GaussianClasses", "Generator", "Waveform"]


class Generator(ABC):
    """Subclass this to hand `bias_variance` a source of your own.

    `sample` gives rows of shape (n, n_features) and labels of shape (n,). `probabilities` gives an
    array of shape (n_rows, n_classes).

    Examples
    --------
    >>> from riskbound.generators import P2, Generator
    >>> class Noisy(Generator):
    ...     def sample(self, n, random_state=None):
    ...         X, y = P2().sample(n, random_state)
    ...         return X, y ^ (X[:, 0] * 1e6 % 1 < 0.1)
    ...     def probabilities(self, X):
    ...         return 0.1 + 0.8 * P2().probabilities(X)
    >>> Noisy().probabilities([[5, 1]]).round(1).tolist()
    [[0.1, 0.9]]
    """

    @property
    def classes(self) -> Array:
        """List the labels, in the order of the columns of `probabilities`."""
        return np.arange(2)

    @abstractmethod
    def sample(self, n: int, random_state: Seed = None) -> tuple[Array, Array]:
        """Draw `n` independent rows and their labels."""

    @abstractmethod
    def probabilities(self, X: Any) -> Array:
        """Give each row's true probability of each of `classes`."""


@dataclass(frozen=True)
class P2(Generator):
    """Valentini and Dietterich's noiseless problem on [0, 10]², fitted to their figure.

    References
    ----------
    Valentini and Dietterich, Bias-Variance Analysis of Support Vector Machines for the Development
    of SVM-Based Ensemble Methods, JMLR 5, 2004.

    Examples
    --------
    >>> from riskbound.generators import P2
    >>> X, y = P2().sample(5, random_state=0)
    >>> X.shape, y.shape
    ((5, 2), (5,))
    """

    def sample(self, n: int, random_state: Seed = None) -> tuple[Array, Array]:
        X = as_generator(random_state).uniform(0, 10, (check_int("n", n), 2))
        return X, self.probabilities(X).argmax(axis=1)

    def probabilities(self, X: Any) -> Array:
        x, height = np.asarray(X, dtype=float).T
        a = height > 2 * np.sin(x) + 5
        b = height > (x - 2) ** 2 + 1
        c = height > -0.1 * x**2 + 0.6 * np.sin(4 * x) + 8
        d = height > (x - 10) ** 2 / 2 + 7
        first = (b & c) | (b & ~a) | (a & ~b & ~c) | (c & ~a) | d
        return np.column_stack([first, ~first]).astype(float)


@dataclass(frozen=True)
class Waveform(Generator):
    """The waveform problem of Breiman et al. (1984).

    A row is 21 noisy readings of a random blend of two of three triangular waves.

    Parameters
    ----------
    keep : tuple of int, default=(0, 1, 2)
        The classes to draw, among 0, 1 and 2. They are numbered as in the published sample.

    Examples
    --------
    >>> from riskbound.generators import Waveform
    >>> X, y = Waveform(keep=(1, 2)).sample(5, random_state=0)
    >>> X.shape, Waveform().probabilities(X).shape
    ((5, 21), (5, 3))
    """

    keep: tuple[int, ...] = (0, 1, 2)

    @property
    def classes(self) -> Array:
        if len(set(self.keep)) < 2 or not set(self.keep) <= {0, 1, 2}:
            raise ValueError(
                f"keep must name two or three of the classes 0, 1, 2; got {self.keep}."
            )
        return np.unique(self.keep)

    def sample(self, n: int, random_state: Seed = None) -> tuple[Array, Array]:
        rng = as_generator(random_state)
        y = rng.choice(self.classes, check_int("n", n))
        blend = rng.random((n, 1))
        first, second = self._waves(y)
        return second + blend * (first - second) + rng.normal(size=(n, 21)), y

    def probabilities(self, X: Any) -> Array:
        first, second = self._waves(self.classes)
        offsets = np.asarray(X, dtype=float)[:, None] - second
        lengths = np.linalg.norm(first - second, axis=1)
        along = (offsets * (first - second)).sum(axis=2) / lengths
        # The blend is integrated out: a Gaussian across the segment, times its mass along it.
        near, far = (log_ndtr(sign * lengths / 2 - np.abs(along - lengths / 2)) for sign in (1, -1))
        logs = (along**2 - (offsets**2).sum(axis=2)) / 2 + near + np.log1p(-np.exp(far - near))
        return np.asarray(softmax(logs - np.log(lengths), axis=1))

    @staticmethod
    def _waves(y: Array) -> tuple[Array, Array]:
        """Give the two triangular waves that each label's rows blend."""
        peaks = np.array([[6, 14], [6, 10], [14, 10]])[y]
        waves = np.maximum(6 - np.abs(np.arange(21) - peaks[..., None]), 0)
        return waves[:, 0], waves[:, 1]


@dataclass(frozen=True)
class GaussianClasses(Generator):
    """Two classes that are Gaussians of unit variance, with their means on the diagonal.

    Parameters
    ----------
    n_features : int, default=2
        The number of features.
    distance : float, default=2.0
        The distance between the two means.
    share : float, default=0.5
        The probability of class 1.

    Examples
    --------
    >>> from riskbound.generators import GaussianClasses
    >>> source = GaussianClasses(distance=2)
    >>> round(source.bayes_error, 3), round(source.risk([1, 1], eps=0.1), 3)
    (0.159, 0.195)
    """

    n_features: int = 2
    distance: float = 2.0
    share: float = 0.5

    def __post_init__(self) -> None:
        check_int("n_features", self.n_features)
        if not (0 < self.share < 1 and 0 <= self.distance < np.inf):
            raise ValueError("share must lie strictly between 0 and 1, and distance be at least 0.")

    def sample(self, n: int, random_state: Seed = None) -> tuple[Array, Array]:
        rng = as_generator(random_state)
        y = (rng.random(check_int("n", n)) < self.share).astype(int)
        return np.outer(2 * y - 1, self._mean) + rng.normal(size=(n, self.n_features)), y

    def probabilities(self, X: Any) -> Array:
        second = expit(np.asarray(X, dtype=float) @ (2 * self._mean) + self._log_odds)
        return np.column_stack([1 - second, second])

    @property
    def bayes_error(self) -> float:
        """Compute the least error that any classifier can have."""
        if self.distance == 0:
            return min(self.share, 1 - self.share)
        return self.risk(2 * self._mean, self._log_odds)

    def risk(
        self, coef: Any, intercept: Any = 0.0, *, eps: Any = 0.0, attack_norm: Any = "inf"
    ) -> float:
        """Compute the exact robust error of predicting class 1 where coef·x + intercept > 0."""
        w = np.ravel(coef).astype(float)
        reach = ball_on(self._mean[None], eps, attack_norm).reach(w)
        margins = w @ self._mean + np.array([-1, 1]) * np.ravel(intercept) - reach
        errors = ndtr(-margins / np.linalg.norm(w)) if w.any() else margins <= 0
        return float(np.dot(errors, [1 - self.share, self.share]))

    @property
    def _mean(self) -> Array:
        """Give the mean of class 1, whose opposite is that of class 0."""
        return np.full(self.n_features, self.distance / (2 * np.sqrt(self.n_features)))

    @property
    def _log_odds(self) -> float:
        """Give the log odds of class 1 before a row is seen."""
        return float(np.log(self.share / (1 - self.share)))
