"""Distributions whose true risk is known. Nothing here calls riskbound."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

DUAL = {1: np.inf, 2: 2, "inf": 1}
_FRESH_ROWS = 3000


@dataclass(frozen=True, eq=False)
class Mixture:
    """Gaussian components, each with one label. One with a scale of 0 is a single point."""

    chances: np.ndarray
    labels: np.ndarray
    means: np.ndarray
    scales: np.ndarray

    def draw(self, n, rng):
        """The arguments of `fit`."""
        return self._rows(rng.choice(len(self.chances), n, p=self.chances), rng)

    def _rows(self, parts, rng):
        noise = rng.normal(size=self.means[parts].shape) * self.scales[parts]
        return {"X": self.means[parts] + noise, "y": self.labels[parts]}

    def risks_of_plane(self, model, certificates):
        """The exact value of what each certificate bounds, read off the model's own scores."""
        d = self.means.shape[1]
        scores = model.decision_function(np.vstack([np.zeros(d), np.eye(d)]))
        w, b = scores[1:] - scores[0], scores[0]
        spreads, found = np.linalg.norm(w * self.scales, axis=1), []
        for each in certificates:
            reach = np.linalg.norm(each.eps * w, DUAL[each.attack_norm])
            leads = (2 * self.labels - 1) * (self.means @ w + b) - reach
            # A score of exactly 0 names the first class.
            certain = np.where(self.labels == 1, leads <= 0, leads < 0)
            errors = np.where(spreads > 0, ndtr(-leads / np.maximum(spreads, 1e-100)), certain)
            found.append(_mean_for(each, errors, self.labels, self.chances))
        return found

    def risks_by_trial(self, model, certificates, rng):
        """An estimate for any model: fresh rows, with the first feature moved fully each way."""
        X, y = self._rows(rng.choice(len(self.chances), _FRESH_ROWS, p=self.chances), rng).values()
        radii = np.broadcast_to(certificates[0].eps, X.shape[1])
        assert not radii[1:].any()
        low, high = certificates[0].feature_range or (-np.inf, np.inf)
        moved = (
            np.clip(X + step * radii, np.minimum(X, low), np.maximum(X, high))
            for step in (0, -1, 1)
        )
        wrong = [model.predict(each) != y for each in moved]
        return [
            _mean_for(each, np.any(wrong, axis=0) if "robust" in each.quantity else wrong[0], y, 1)
            for each in certificates
        ]


def _mean_for(certificate, errors, labels, weights):
    is_meant = (
        np.full(len(labels), True) if certificate.label is None else labels == certificate.label
    )
    return np.average(errors, weights=weights * is_meant)


class Grouped(Mixture):
    """A draw is a component, and it gives 1 to 12 rows: more for some components than others."""

    def draw(self, n, rng):
        parts = rng.choice(len(self.chances), n, p=self.chances)
        groups = np.repeat(np.arange(n), 1 + parts % 12)
        return self._rows(parts[groups], rng) | {"groups": groups}


def gaussians(n_features, separation, share=0.5):
    """Two classes at ±`separation` along the diagonal, in unequal units. At 0, coin flips."""
    units = np.geomspace(0.5, 20, n_features)
    means = 3 + np.outer([-1, 1], units * separation / np.sqrt(n_features))
    return Mixture(np.array([1 - share, share]), np.arange(2), means, np.tile(units, (2, 1)))


def three_classes():
    return Mixture(
        np.full(3, 1 / 3), np.arange(3), np.array([[-2, 0], [0, 1], [2, 0]]), np.ones((3, 2))
    )


def with_outliers(world, chance):
    """Rarely, a row lies 10,000 units out on the other class's side."""
    far = world.means + 1e4 * (world.means[::-1] - world.means)
    return Mixture(
        np.append((1 - chance) * world.chances, chance * world.chances),
        np.tile(world.labels, 2),
        np.vstack([world.means, far]),
        np.tile(world.scales, (2, 1)),
    )


def clusters(world, count, scale, kind=Mixture):
    """`count` fixed rows of another world, each blurred by `scale` of its spread."""
    means, labels = world.draw(count, np.random.default_rng(0)).values()
    return kind(np.full(count, 1 / count), labels, means, scale * world.scales[labels])


def on_the_boundary(chance):
    """Rows at the origin fall to any attack on a plane through it, yet to only half its voters."""
    return Mixture(
        np.array([1 - chance, 1 - chance, chance, chance]) / 2,
        np.array([0, 1, 0, 1]),
        np.outer([-1, 1, 0, 0], [3.0, 3.0]),
        np.outer([1, 1, 0, 0], [0.3, 0.3]),
    )
