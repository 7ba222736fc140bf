"""Rows on a small lattice, so that every attack on every row can be listed.

Given a row's point, its label has a known distribution. Nothing here calls riskbound.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import ndtr, softmax

POINTS = np.array(list(product(range(12), repeat=2)), dtype=float)
REGIONS = np.where(POINTS[:, 0] < 6, "west", "east")
# The groups are largest where the noise is least.
GROUP_SIZES = 12 - POINTS[:, 0].astype(int)
_ALIKE_IN_GROUP = 0.8


def moved(eps):
    """Every point under each of 9 x 9 moves, point by point.

    They hold the corners, where a plane is at its extremes. For `eps` up to 1, they also reach
    every leaf of a tree that cuts at multiples of a half.
    """
    steps = np.linspace(-eps, eps, 9 if eps else 1)
    return (POINTS[:, None] + np.array(list(product(steps, repeat=2)))).reshape(-1, 2)


def by_point(values):
    """Arrange what a model gives for the `moved` rows by point and move."""
    return values.reshape(len(POINTS), -1, *values.shape[1:])


@dataclass(frozen=True)
class Numbers:
    """A plane plus noise, which grows to the east and is twice as large on every other line.

    Heavy tails are Cauchy's, which have no mean. The sum may be rounded, or be a logarithm.
    """

    has_heavy_tails: bool = False
    is_rounded: bool = False
    is_logarithm: bool = False
    is_regression = True
    means = POINTS @ [0.5, -0.25]
    spreads = (0.3 + 0.1 * POINTS[:, 0]) * (1 + POINTS[:, 1] % 2)

    def labels(self, points, rng):
        draw = rng.standard_cauchy if self.has_heavy_tails else rng.standard_normal
        y = self.means[points] + self.spreads[points] * draw(len(points))
        if self.is_logarithm:
            return np.exp(y / 4)
        return np.round(y) if self.is_rounded else y

    def outside(self, lower, upper):
        """Each point's chance of a label outside its own closed interval."""
        if self.is_rounded:
            lower = np.ceil(lower) - 0.5
            upper = np.floor(upper) + 0.5
        return 1 - np.maximum(self._below(upper) - self._below(lower), 0)

    def _below(self, values):
        if self.is_logarithm:
            values = 4 * np.log(np.maximum(values, 1e-300))
        z = (values - self.means) / self.spreads
        return 0.5 + np.arctan(z) / np.pi if self.has_heavy_tails else ndtr(z)


@dataclass(frozen=True)
class Classes:
    """Classes that overlap around a circle, and of which the first are the most common."""

    n_classes: int = 4
    is_regression = False

    @property
    def chances(self):
        """By point and class."""
        angles = 2 * np.pi * np.arange(self.n_classes) / self.n_classes + 0.3
        leads = (POINTS - 5.5) @ [np.cos(angles), np.sin(angles)]
        return softmax(0.5 * leads - 0.15 * angles, axis=1)

    def labels(self, points, rng):
        return (rng.random((len(points), 1)) > self.chances[points, :-1].cumsum(axis=1)).sum(axis=1)


def draw(world, n, rng, is_grouped=False):
    """The points, labels and any groups of `n` draws. Most rows of a group have the same label."""
    points = rng.integers(len(POINTS), size=n)
    y = world.labels(points, rng)
    if not is_grouped:
        return points, y, None
    groups = np.repeat(np.arange(n), GROUP_SIZES[points])
    points = points[groups]
    is_alike = rng.random(len(groups)) < _ALIKE_IN_GROUP
    return points, np.where(is_alike, y[groups], world.labels(points, rng)), groups
