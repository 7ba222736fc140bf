"""Boosted trees that are trained against an attacker."""

from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import joblib
import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from riskbound.boosting.base import MOST_SAMPLES, RobustBoostingModel
from riskbound.boosting.binning import GAP, Bins
from riskbound.boosting.rounds import Boosting
from riskbound.inputs import (
    Array,
    Seed,
    as_labels,
    as_weights,
    check_int,
    check_positive,
    take,
)
from riskbound.models.base import class_weighted, require_target
from riskbound.threat import Attack
from riskbound.verification.families.trees.ensemble import Trees
from riskbound.verification.families.trees.nodes import Tree

# Files from before these parameters existed hold models that were trained so.
_LATER_PARAMETERS = {
    "max_samples": None,
    "max_bins": GAP,
    "l2_regularization": 1.0,
    "min_child_weight": 1e-3,
}


class RobustBoostingClassifier(ClassifierMixin, RobustBoostingModel):
    """Gradient-boosted trees that are trained to withstand an attack.

    Each row is charged the logistic loss of the worst leaves that an L∞ attacker can reach. With
    `eps=0` this is ordinary histogram boosting. It takes dense or sparse rows, missing values, and
    frames with categories or text.

    Parameters
    ----------
    eps : float or array of shape (n_features,), default=0.0
        The attack to train against: how far each feature can be moved, in the units of this
        estimator's input. With 0, training is ordinary.
    attack : Attack, optional
        A fuller description of the attacker, in place of `eps`. Under the L1 or L2 norm, training
        defends against the box that encloses the attack.
    n_estimators : int, default=300
        The number of rounds. Each adds one tree or, with more than two classes, one for each class.
    max_depth : int, default=4
        The depth of each tree.
    learning_rate : float, default=0.2
        The factor that shrinks each tree's contribution.
    max_features : float, default=0.3
        The share of the columns that each node draws to choose its split from.
    max_samples : int or None, default=30000
        About how many rows each tree is grown on, or None for all. Where there are more, rows with
        a large gradient are the likelier to be drawn.
    max_bins : int, default=255
        The most bins into which a numeric column is cut. Fewer bins make deep trees faster.
    l2_regularization : float, default=1.0
        What is added to a leaf's sum of hessians, which draws its value towards 0.
    min_child_weight : float, default=0.001
        The least sum of hessians on either side of a split.
    class_weight : dict or "balanced", optional
        A weight for each class. "balanced" gives all classes the same total weight.
    random_state : int, optional
        Seeds the draws of rows and columns.
    n_jobs : int, optional
        The number of threads. The result does not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    train_loss_ : ndarray
        After each round, the mean logistic loss of the worst leaves. Each tree faces its own worst
        attack there, so this is at least the loss under any one attack.

    References
    ----------
    Andriushchenko and Hein, NeurIPS 2019, for the loss. docs/theory/trees.md has the method.

    Examples
    --------
    >>> from riskbound import RobustBoostingClassifier
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(400, random_state=0)
    >>> model = RobustBoostingClassifier(eps=0.3, n_estimators=20, random_state=0).fit(X, y)
    >>> model.predict([[-2, -2], [2, 2]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        *,
        eps: Any = 0.0,
        attack: Attack | None = None,
        n_estimators: int = 300,
        max_depth: int = 4,
        learning_rate: float = 0.2,
        max_features: float = 0.3,
        max_samples: int | None = MOST_SAMPLES,
        max_bins: int = GAP,
        l2_regularization: float = 1.0,
        min_child_weight: float = 1e-3,
        class_weight: Any = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.eps = eps
        self.attack = attack
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.max_features = max_features
        self.max_samples = max_samples
        self.max_bins = max_bins
        self.l2_regularization = l2_regularization
        self.min_child_weight = min_child_weight
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({**_LATER_PARAMETERS, **state})

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the trees.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_rows, n_features)
            The rows.
        y : array of shape (n_rows,)
            The true class of each row.
        sample_weight : array of shape (n_rows,), optional
            A weight for each row. A weight of k counts the row k times.

        Returns
        -------
        self
            The fitted classifier.
        """
        n_rounds = check_int("n_estimators", self.n_estimators)
        boosting = self.prepared(X, y, sample_weight)
        losses = []
        trees: list[Tree] = []
        with closing(boosting.rounds(joblib.effective_n_jobs(self.n_jobs))) as rounds:
            for grown, probabilities in islice(rounds, n_rounds):
                trees += grown
                losses.append(-boosting.weights @ np.log(np.maximum(probabilities, 1e-300)))
        base = boosting.base
        self.trees_ = Trees.of(trees, np.arange(len(trees)) % len(base), base, self)
        self.train_loss_ = np.array(losses) / boosting.weights.sum()
        return self

    def decision_function(self, X: Any) -> Array:
        """Give each class's score, or with two classes the second's margin over the first."""
        scores = self._scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> Array:
        """Give the softmax of the scores.

        Training against an attack makes it cautious.
        """
        return np.asarray(softmax(self._scores(X), axis=1))

    def predict(self, X: Any) -> Array:
        """Predict the class of each row."""
        winners = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def prepared(self, X: Any, y: Any, sample_weight: Any) -> Boosting:
        """Build the problem to boost from the rows that have weight.

        It checks the settings, and sets the classes, the coding and the rows that were seen.
        """
        settings = replace(
            self._tree_settings(),
            l2_regularization=check_positive("l2_regularization", self.l2_regularization),
            min_child_weight=check_positive("min_child_weight", self.min_child_weight),
        )
        max_bins = check_int("max_bins", self.max_bins, least=2)
        require_target(self, y)
        X = self._checked(X, reset=True)
        y = as_labels(y, X.shape[0])
        self.classes_, labels, weights = class_weighted(
            y, as_weights(sample_weight, len(y)), self.class_weight
        )
        if not weights.all():
            kept = np.flatnonzero(weights)
            X, labels, weights = take(X, kept), labels[kept], weights[kept]
        threat = self._learn_coding(X)
        attackers = threat.attacks(self.classes_)
        values = self.coder_.transform(X)
        categorical = self.coder_.claimable(threat.discrete)
        bins = Bins.of(values, weights, attackers[labels], threat, categorical, max_bins=max_bins)
        return Boosting(bins, weights, settings, labels, attackers)
