"""Distributions on which a linear model's robust error has a closed form."""

from dataclasses import dataclass

import numpy as np
from oracles import DUAL
from scipy.stats import binom, norm


def plane_of(model, n_features):
    """The weights and intercept in raw units, read off the model's own scores."""
    scores = model.decision_function(np.vstack([np.zeros(n_features), np.eye(n_features)]))
    return scores[1:] - scores[0], scores[0]


@dataclass
class Gaussians:
    """Two classes at ±`separation` along the diagonal. At 0, the labels are coin flips."""

    n_features: int
    separation: float
    share: float = 0.5

    @property
    def scales(self):
        return np.geomspace(0.5, 20, self.n_features)

    @property
    def mean(self):
        return self.scales * self.separation / np.sqrt(self.n_features)

    def draw(self, n, rng):
        y = (rng.random(n) < self.share).astype(int)
        noise = rng.normal(size=(n, self.n_features)) * self.scales
        return 3 + np.outer(2 * y - 1, self.mean) + noise, y

    def risk(self, model, certificate):
        """The true value of the quantity that the certificate bounds."""
        w, b = plane_of(model, self.n_features)
        reach = np.linalg.norm(certificate.eps * w, DUAL[certificate.attack_norm])
        centres = w @ self.mean + np.array([-1, 1]) * (b + 3 * w.sum()) - reach
        by_class = norm.cdf(-centres / max(np.linalg.norm(w * self.scales), 1e-300))
        if certificate.label is not None:
            return by_class[certificate.label]
        return by_class @ [1 - self.share, self.share]


def too_many(failures, delta):
    """Whether an exact binomial test rejects a failure rate of at most delta."""
    return binom.sf(np.sum(failures) - 1, len(failures), delta) < 1e-3
