"""Boosted regression trees that are trained against an attacker."""

from contextlib import closing
from itertools import islice
from typing import Any, Self

import joblib
import numpy as np
from sklearn.base import RegressorMixin

from riskbound.boosting.base import MOST_SAMPLES, RobustBoostingModel
from riskbound.boosting.binning import Bins
from riskbound.boosting.residual_rounds import BENDS, ResidualBoosting
from riskbound.inputs import Array, Seed, as_targets, as_weights, check_int, check_positive, take
from riskbound.models.base import require_target
from riskbound.models.targets import check_quantile, check_tube, require_no_classes
from riskbound.threat import Attack
from riskbound.verification.families.regression import HIGHER
from riskbound.verification.families.trees.ensemble import Trees

# A number tells more than a class does, so it supports finer cuts.
_ROWS_PER_CUT = 8


class RobustBoostingRegressor(RegressorMixin, RobustBoostingModel):
    """Gradient-boosted regression trees that are trained to withstand an attack.

    It minimises loss(y - lowest - tube) + loss(highest - y - tube), in which a negative error costs
    nothing. Here lowest and highest sum the extreme leaves that an L∞ attacker can reach in each
    tree. With `eps=0` this is ordinary histogram boosting. It takes dense or sparse rows, missing
    values, and frames with categories or text.

    Parameters
    ----------
    eps : float or array of shape (n_features,), default=0.0
        The attack to train against: how far each feature can be moved, in the units of this
        estimator's input. With 0, training is ordinary.
    attack : Attack, optional
        A fuller description of the attacker, in place of `eps`. Under the L1 or L2 norm, training
        defends against the box that encloses the attack.
    loss : {"squared_error", "huber", "absolute_error"}, default="huber"
        The loss. The last two are quadratic up to 2 and 1/4 times each round's typical error, and
        linear beyond.
    quantile : float, default=0.5
        The first term weighs 2 · quantile, and the second 2 · (1 - quantile). With "absolute_error"
        that is a smoothed pinball loss, which aims at this quantile.
    tube : float, default=0.0
        Errors up to this size, in the target's units, cost nothing.
    n_estimators : int, default=200
        The number of rounds, each of which adds one tree.
    max_depth : int, default=4
        The depth of each tree.
    learning_rate : float, default=0.1
        The factor that shrinks each tree's contribution.
    max_features : float, default=0.5
        The share of the columns that each node draws to choose its split from.
    l2_regularization : float, default=10.0
        Each leaf is drawn towards 0 as if it held this many more rows without error.
    max_samples : int or None, default=30000
        About how many rows each tree is grown on, or None for all. Where there are more, rows with
        a large gradient are the likelier to be drawn.
    random_state : int, optional
        Seeds the draws of rows and columns.
    n_jobs : int, optional
        The number of threads. The result does not depend on it.

    Attributes
    ----------
    train_error_ : ndarray
        After each round, the mean distance from the target to the further of lowest and highest. It
        is at least the mean absolute error under any attack.

    Examples
    --------
    >>> import numpy as np
    >>> from riskbound import RobustBoostingRegressor
    >>> X = np.linspace(-1, 1, 200)[:, None]
    >>> model = RobustBoostingRegressor(eps=0.05, random_state=0).fit(X, 10.0 * (X[:, 0] > 0))
    >>> abs(model.predict([[-0.5], [0.5]])).round().tolist()
    [0.0, 10.0]
    """

    def __init__(
        self,
        *,
        eps: Any = 0.0,
        attack: Attack | None = None,
        loss: str = "huber",
        quantile: float = 0.5,
        tube: float = 0.0,
        n_estimators: int = 200,
        max_depth: int = 4,
        learning_rate: float = 0.1,
        max_features: float = 0.5,
        l2_regularization: float = 10.0,
        max_samples: int | None = MOST_SAMPLES,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.eps = eps
        self.attack = attack
        self.loss = loss
        self.quantile = quantile
        self.tube = tube
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.max_features = max_features
        self.l2_regularization = l2_regularization
        self.max_samples = max_samples
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the trees.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_rows, n_features)
            The rows.
        y : array of shape (n_rows,)
            The true value of each row.
        sample_weight : array of shape (n_rows,), optional
            A weight for each row. A weight of k counts the row k times.

        Returns
        -------
        self
            The fitted regressor.
        """
        n_rounds = check_int("n_estimators", self.n_estimators)
        boosting = self.prepared(X, y, sample_weight)
        trees = []
        errors = []
        with closing(boosting.rounds(joblib.effective_n_jobs(self.n_jobs))) as rounds:
            for tree, lowest, highest in islice(rounds, n_rounds):
                trees.append(tree)
                worst = np.maximum(boosting.y - lowest, highest - boosting.y)
                errors.append(boosting.weights @ worst)
        self.trees_ = Trees.of(trees, 0, 0.0, self)
        self.link_ = boosting.link
        self.train_error_ = np.array(errors) / boosting.weights.sum()
        return self

    def predict(self, X: Any) -> Array:
        """Predict each row's value."""
        sums = self._scores(X)[:, HIGHER]
        return self.link_.forward(sums)

    def prepared(self, X: Any, y: Any, sample_weight: Any) -> ResidualBoosting:
        """Build the problem to boost from the rows that have weight.

        It checks the settings, and sets the coding and the rows that were seen.
        """
        settings = self._tree_settings()
        if not (isinstance(self.loss, str) and self.loss in BENDS):
            raise ValueError(f"loss must be one of {', '.join(BENDS)}; got {self.loss!r}.")
        quantile = check_quantile(self.quantile)
        tube = check_tube(self.tube)
        penalty = check_positive("l2_regularization", self.l2_regularization)
        require_target(self, y)
        X = self._checked(X, reset=True)
        y = as_targets(y, X.shape[0])
        weights = as_weights(sample_weight, len(y))
        if not weights.all():
            kept = np.flatnonzero(weights)
            X, y, weights = take(X, kept), y[kept], weights[kept]
        threat = self._learn_coding(X)
        require_no_classes(self, threat)
        values = self.coder_.transform(X)
        categorical = self.coder_.claimable(threat.discrete)
        bins = Bins.of(values, weights, threat.attacks(y), threat, categorical, _ROWS_PER_CUT)
        return ResidualBoosting(
            bins, weights, settings, y, BENDS[self.loss], quantile, tube, penalty
        )
