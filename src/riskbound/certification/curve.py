"""The certified error at every attack size at once. See docs/theory/curve.md."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from riskbound import notebook
from riskbound.bounds.band import simultaneous_limit, usual_divisor
from riskbound.bounds.binomial import binomial_limit
from riskbound.bounds.rounding import decimals_up, percent_up
from riskbound.certification.budget import Budget
from riskbound.certification.certificate import Certificate
from riskbound.certification.claim import BoundTerms, Claim
from riskbound.certification.fitted import claim_on_unseen
from riskbound.certification.intake import checked_for_model
from riskbound.certification.ledger import Ledger
from riskbound.certification.scope import confidence_in_words
from riskbound.checks.timeline import Timeline
from riskbound.data import Data
from riskbound.inputs import Array, Estimator, Rows, as_rows
from riskbound.predictors.fitted import FittedModel, name_of
from riskbound.quantities import Quantity
from riskbound.threat import Attack
from riskbound.verification.distance import distances_on_grid, exact_distances, has_distance_formula
from riskbound.verification.engine import predict


@dataclass(frozen=True, eq=False, repr=False)
class CertifiedCurve:
    """Bounds on the robust error that hold for all attack sizes together, from `certify_curve`.

    A size is a multiple of the attack's radii `eps`. Since the bounds hold together, you may choose
    a size after looking at the curve. Categories and missing values can change at every size above
    0.

    Attributes
    ----------
    distances : ndarray of shape (n_rows,)
        For each row, the size up to which it is proven safe, or -inf if it is misclassified.
    largest : float
        The largest size that is worth showing.
    confidence_level : float
        The probability that the bounds hold at all sizes.

    References
    ----------
    docs/theory/curve.md has the proof.

    Examples
    --------
    >>> from riskbound import certify_curve
    >>> from sklearn.linear_model import LogisticRegression
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(1000, random_state=0)
    >>> model = LogisticRegression().fit(X[:200], y[:200])
    >>> curve = certify_curve(model, X[200:], y[200:], eps=0.5)
    >>> curve.to_frame([0, 1, 2])["bound"].round(2).tolist()
    [0.05, 0.13, 0.32]
    """

    distances: Array
    largest: float
    _claim: Claim
    _y: Array
    _model: str
    # How many different counts the sizes can have, if the distances lie on a grid.
    _n_steps: int | None = None

    @property
    def confidence_level(self) -> float:
        """Give the probability that the bounds hold at all sizes."""
        return self._claim.budget.confidence_level

    def at(self, size: float) -> Certificate:
        """Give the `Certificate` for an attack of `size` times the radii."""
        if not 0 <= size < np.inf:
            raise ValueError(f"The size of an attack must be a number of at least 0; got {size!r}.")

        def theorem(quantity: Quantity, budget: Budget) -> BoundTerms:
            (empirical,), (bound,) = self._values(np.array([size * quantity.attacked]))
            return BoundTerms.of_bound(bound, empirical, len(self._y))

        claim = replace(self._claim, threat=self._claim.threat.scaled(size))
        return claim.prove(
            theorem, self._y, method="holdout-curve", model=self._model, by_class=False
        )

    def to_frame(self, sizes: Any = None) -> pd.DataFrame:
        """Tabulate the observed error and the bound at these sizes, or at 101 up to `largest`."""
        sizes = np.linspace(0, self.largest, 101) if sizes is None else np.atleast_1d(sizes)
        if not np.all(sizes >= 0):
            raise ValueError("The sizes of an attack must be numbers of at least 0.")
        empirical, bound = self._values(sizes)
        return pd.DataFrame({"size": sizes, "empirical": empirical, "bound": bound})

    def __repr__(self) -> str:
        if self._claim.findings.violations:
            return f"CertifiedCurve: {self.at(0).statement}"
        table = self.to_frame(np.linspace(0, self.largest, 5)).to_string(
            index=False, formatters={"bound": decimals_up}
        )
        return (
            f"CertifiedCurve(confidence_level={self.confidence_level}, n={len(self._y)})\n{table}"
        )

    def _repr_html_(self) -> str:
        """Show the bound at five sizes of the attack."""
        if self._claim.findings.violations:
            return notebook.fragment(notebook.headline(self.at(0).statement))
        table = self.to_frame(np.linspace(0, self.largest, 5))
        rows = [
            [f"{size:.3g}", f"≤ {percent_up(bound)}", f"{empirical:.1%}"]
            for size, empirical, bound in table.to_numpy()
        ]
        level = confidence_in_words(self.confidence_level)
        return notebook.fragment(
            notebook.headline(f"The error at every size of the attack, with {level} confidence"),
            notebook.paragraphs([f"At size 1, {self._claim.threat}."]),
            notebook.table(["size", "proven", "observed"], rows),
        )

    def _values(self, sizes: Array) -> tuple[Array, Array]:
        """Give the observed error and its bound at each of these sizes."""
        counts = np.searchsorted(np.sort(self.distances), sizes, side="left")
        distinct, places = np.unique(counts, return_inverse=True)
        limits = np.array([self._limit(count) for count in distinct.tolist()])
        return counts / len(self._y), limits[places]

    def _limit(self, count: int) -> float:
        """Bound the error at a size at which so many rows are not proven safe."""
        n = len(self._y)
        delta = self._claim.budget.delta
        if self._claim.findings.violations:
            return 1.0
        if self._n_steps is not None and self._n_steps <= usual_divisor(n):
            return binomial_limit(count, n - count, delta / self._n_steps)
        return simultaneous_limit(count, n - count, delta)


def certify_curve(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    eps: Any = 1.0,
    attack_norm: Any = None,
    feature_range: Any = None,
    attack: Attack | None = None,
    sizes: Any = None,
    confidence_level: float = 0.95,
    assume: Any = None,
) -> CertifiedCurve:
    """Bound a fitted model's robust error at every size of an attack at once.

    Use it when you have not settled on one size. A size is a multiple of `eps`.

    Parameters
    ----------
    model : estimator
        A fitted classifier that can be verified: see docs/models.md.
    X : array, sparse matrix or frame of shape (n_rows, n_features)
        Held-out rows, which the model has never seen.
    y : array of shape (n_rows,)
        The true class of each row.
    eps : float or array of shape (n_features,), default=1.0
        How far the attack of size 1 can move each feature, in the units of `X`.
    attack_norm : {1, 2, "inf"}, optional
        The attacker may add any Δ to a row with ‖Δ / eps‖ ≤ 1 in this norm. None means a robust
        estimator's own norm, and otherwise "inf", under which every feature can move by its full
        radius at once.
    feature_range : (low, high), optional
        Two numbers, or two arrays with one for each feature. No value is moved out of this range,
        or further out of it.
    attack : Attack, optional
        A fuller description of the attacker, in place of `eps`, `attack_norm` and `feature_range`.
    sizes : array of float, optional
        The sizes at which each row is verified, by default 16 even steps up to 2. A linear model
        needs none: each row's distance to its boundary is exact, unless the attack has a range,
        limits or whole numbers.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.
    assume : str or list of str, optional
        Checks on the rows to overrule, such as "distinct-rows" or "feature:age". The certificate
        lists each as an assumption. docs/checks.md has the names.

    Returns
    -------
    CertifiedCurve
        The bounds, which hold together. `CurveDisplay` draws them.

    References
    ----------
    docs/theory/curve.md has the proof.

    Examples
    --------
    >>> from riskbound import certify_curve
    >>> from sklearn.linear_model import LogisticRegression
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(1000, random_state=0)
    >>> model = LogisticRegression().fit(X[:200], y[:200])
    >>> curve = certify_curve(model, X[200:], y[200:], eps=0.5)
    >>> round(curve.at(0.5).bound, 2)
    0.07
    """
    data = Data.of(as_rows(X), y)
    eps = None if attack is not None and np.isscalar(eps) and eps == 1 else eps
    attack = Attack.of(attack, eps, attack_norm, feature_range)
    data = checked_for_model(data, model, attack, assume=assume, takes_groups=False)
    predictor = FittedModel.of(model)
    setting = predictor.facing(predictor.attack_meant_by(attack, data), data)
    claim = claim_on_unseen(Ledger(data, confidence_level), setting)
    wrong = predict(model, data.X) != data.y
    claim = claim.after_counting(Timeline.of(data), data.y, wrong, wrong)
    return curve_of(model, data.X, data.y, claim, sizes)


def curve_of(
    model: Estimator, X: Rows, y: Array, claim: Claim, sizes: Any = None, is_thorough: bool = True
) -> CertifiedCurve:
    """Bound a model's error on these rows at every multiple of the claim's attack."""
    if not claim.threat.is_active:
        raise ValueError("A curve needs an attack to scale. Give eps above 0.")
    grid = np.linspace(0, 2, 17) if sizes is None else np.unique(np.asarray(sizes, dtype=float))
    if not len(grid) or not np.all((grid >= 0) & np.isfinite(grid)):
        raise ValueError(f"sizes must be finite numbers of at least 0; got {sizes!r}.")
    n_steps = None
    if has_distance_formula(model, X, claim.threat):
        distances = exact_distances(model, X, y, claim.threat)
    else:
        distances = distances_on_grid(model, X, y, claim.threat, grid, is_thorough)
        # One more at 0, and one beyond the grid.
        n_steps = int(np.count_nonzero(grid)) + 2
    largest = float(grid[-1])
    if sizes is None and (finite := distances[np.isfinite(distances)]).size:
        largest = float(np.quantile(finite, 0.9)) or largest
    return CertifiedCurve(distances, largest, claim, y, name_of(model), n_steps)
