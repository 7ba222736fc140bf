"""Classes whose scores under a plane are normal, so that every metric has a closed form.

Nothing here calls riskbound.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

REGIONS = np.array(["north", "south"])


@dataclass(frozen=True)
class ScoredWorld:
    """Two equally common regions. In the south, positives are rarer and harder to tell."""

    prevalence: float = 0.3
    separation: float = 1.2

    @property
    def chances(self):
        """By region and class."""
        positive = self.prevalence * np.array([1.2, 0.8])
        return np.column_stack([1 - positive, positive]) / 2

    @property
    def means(self):
        """By region, class and feature. Each feature has a variance of 1."""
        return np.multiply.outer(np.outer([1, 0.7], [-1, 1]), [self.separation, 0])

    def draw(self, n, rng):
        regions, y = np.divmod(rng.choice(4, n, p=self.chances.ravel()), 2)
        return self.means[regions, y] + rng.normal(size=(n, 2)), y, REGIONS[regions]

    def truth(self, plane, claim):
        """The value of what a certificate bounds, for the scores x·w + b."""
        (w, b), threshold = plane, claim.threshold or 0.0
        chances = self.chances * (claim.slice is None or (claim.slice == REGIONS)[:, None])
        chances = chances * (claim.label is None or claim.label == np.arange(2))
        chances, spread = chances / chances.sum(), np.linalg.norm(w)
        attacks = np.isin([0, 1], claim.attacker or [0, 1])
        reach = np.abs(claim.eps * w).sum() * attacks
        leads = (self.means @ w + b) * [-1, 1]

        def reaching(level, leads=leads):
            return (chances * ndtr((leads - reach - level) / spread)).sum(axis=0)

        if claim.abstains:
            right, wrong = reaching(threshold).sum(), 1 - reaching(-threshold).sum()
            answered = right + reaching(threshold, -leads).sum() if threshold else 1
            return {"error": wrong / (wrong + right), "coverage": answered}[claim.metric]
        tn, tp = reaching(np.array([-threshold, threshold]))
        fp, fn = chances.sum(axis=0) - [tn, tp]
        costs = dict(claim.costs or ())

        def auc():
            gaps = np.add.outer(*(leads - reach).T) / (spread * np.sqrt(2))
            return np.average(ndtr(gaps), weights=np.outer(*chances.T))

        return {
            "error": lambda: fp + fn,
            "recall": lambda: tp / (tp + fn),
            "precision": lambda: tp / (tp + fp),
            "fpr": lambda: fp / (fp + tn),
            "specificity": lambda: tn / (fp + tn),
            "npv": lambda: tn / (tn + fn),
            "f1": lambda: 2 * tp / (2 * tp + fp + fn),
            "balanced_error": lambda: (fn / (tp + fn) + fp / (fp + tn)) / 2,
            "cost": lambda: costs[0] * fp + costs[1] * fn,
            "auc": auc,
        }[claim.metric]()
