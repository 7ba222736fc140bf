"""The estimator that splits, trains a regressor and certifies its intervals."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from riskbound.certification.classifier import as_stored_seed, rows_as_fitted, with_input_tags
from riskbound.certification.spec import Spec
from riskbound.certification.training import Untrained
from riskbound.checks.use import as_assumptions
from riskbound.data import Data, ReadOptions
from riskbound.inputs import Array, Seed, Trainable, as_rows
from riskbound.parallel import using_workers
from riskbound.quantities.goal import Goal
from riskbound.runs import pipeline
from riskbound.runs.provenance import Provenance, name_of_column
from riskbound.runs.run import Run
from riskbound.threat import Attack
from riskbound.verification.interval_regressor import IntervalRegressor
from riskbound.wrappers import Wrapper


class CertifiedRegressor(Wrapper, RegressorMixin, BaseEstimator):
    """Trains a regressor, and gives it intervals that are proven to hold the true value.

    It trains on some of the rows, and sets the intervals' width on the others.

    `fit` takes X of shape (n_rows, n_features), and numbers y of shape (n_rows,).

    Parameters
    ----------
    estimator : an unfitted regressor or pipeline, or the name of a model that is tuned for you:
        "linear" (`RobustLinearRegressor`), "trees" (`RobustBoostingRegressor`), or "auto", which
        chooses among them by verified width. Named models also take categories and blanks.
    level : the share of new rows whose interval must hold the true value, whatever the attack.
    eps : how far the attacker can move each column: a number, one for each column, "0.1sd" or "5%".
        None means a robust estimator's own attack, and none for other estimators.
    attack : an `Attack`, in place of `eps`.
    confidence_level : the probability that the statement is true, 0.95 by default.
    random_state : decides the split. Trying several and keeping the best voids the bound.
    n_jobs : workers for tuning and verifying. The result does not depend on it.
    tolerance, cap, require : as for `certify_interval`. A named model's widths adapt to the row
        where that makes them narrower on average, unless a half-width is required.
    assume : overrules a check on the rows, as for `certify`.

    Attributes
    ----------
    certificate_ : the upper bound on the share of new rows that their interval misses.
    scorecard_ : that bound and those on the other metrics, which hold together.
    estimator_ : the model that they speak of. It is not refitted.
    best_params_ : that model's settings.
    training_rows_, counted_rows_ : positions in X of the rows that trained it, and of those that
        set its width.
    meets_requirements_, verdict_ : whether all are proven, and that in sentences. None without any.
    run_ : all of that as a `Run`, which saves, writes a report and says whether it passed.

    References
    ----------
    Vovk, Conditional Validity of Inductive Conformal Predictors, ACML 2012.
    docs/theory/intervals.md has the proof.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from riskbound import CertifiedRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = CertifiedRegressor("linear", eps="0.1sd").fit(X, y)
    >>> model.certificate_.bound <= 0.1, model.predict_interval(X[:3]).shape
    (True, (3, 2))
    """

    estimator_: IntervalRegressor
    run_: Run

    def __init__(
        self,
        estimator: Trainable | str,
        *,
        level: float = 0.9,
        eps: Any = None,
        attack: Attack | None = None,
        confidence_level: float = 0.95,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        tolerance: float | str | None = None,
        cap: float | None = None,
        require: Any = None,
        assume: Any = None,
    ) -> None:
        self.estimator = estimator
        self.level = level
        self.eps = eps
        self.attack = attack
        self.confidence_level = confidence_level
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.tolerance = tolerance
        self.cap = cap
        self.require = require
        self.assume = assume

    def fit(self, X: Any, y: Any, *, groups: Any = None, by: Any = None, time: Any = None) -> Self:
        """Train and certify. The rows of each of the `groups` stay on one side of every split.

        `by` slices the scorecard. With a `time` for each row, a number or a date, it trains on the
        earlier rows and counts the later ones.
        """
        estimator = self.estimator
        X = as_rows(X, allow_flat=not isinstance(estimator, str))
        validate_data(self, X, y, skip_check_array=True)
        data = Data.of(X, y, groups=groups, by=by, time=time, is_regression=True)
        goal = Goal.of(
            interval=self.level, tolerance=self.tolerance, cap=self.cap, require=self.require
        )
        spec = Spec(
            attack=Attack.of(self.attack, self.eps),
            goal=goal,
            confidence_level=self.confidence_level,
            seed=as_stored_seed(self.random_state),
            assume=as_assumptions(self.assume),
        )
        provenance = Provenance(
            call="riskbound.CertifiedRegressor",
            model_name=estimator if isinstance(estimator, str) else type(estimator).__name__,
            reading=ReadOptions(label=name_of_column(y), groups=name_of_column(groups)),
        )
        with using_workers(self.n_jobs):
            draft = pipeline.certify(
                Untrained(estimator, n_jobs=self.n_jobs), data, spec, provenance
            )

        proof = draft.proof
        assert isinstance(proof.model, IntervalRegressor)
        self.run_ = Run(draft)
        self.estimator_ = proof.model
        self.certificate_ = proof.certificate
        self.scorecard_ = proof.decision.scorecard
        self.best_params_ = dict(proof.settings)
        self.training_rows_ = np.sort(proof.data.positions[proof.training_rows])
        self.counted_rows_ = np.sort(proof.data.positions[proof.counted_rows])
        self.meets_requirements_ = proof.decision.met
        self.verdict_ = proof.decision.summary if proof.decision.verdicts else None
        if self.meets_requirements_ is False:
            warnings.warn(f"A requirement is not proven. {self.verdict_}", stacklevel=2)
        return self

    @property
    def goal_(self) -> Goal | None:
        """Give what `compare` asks of a challenger to this model."""
        return self.run_.goal_

    def predict(self, X: Any) -> Array:
        """Predict each row's value."""
        check_is_fitted(self, "estimator_")
        return self.estimator_.predict(rows_as_fitted(self, X))

    def predict_interval(self, X: Any) -> Array:
        """Give each row's lower and upper end, in an array of shape (n_rows, 2)."""
        check_is_fitted(self, "estimator_")
        return self.estimator_.predict_interval(rows_as_fitted(self, X))

    def __sklearn_tags__(self) -> Any:
        return with_input_tags(super().__sklearn_tags__(), self.estimator)
