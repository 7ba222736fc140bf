"""The estimator that splits, trains a regressor and certifies its intervals."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from riskbound.certification.classifier import as_stored_seed, rows_as_fitted, with_input_tags
from riskbound.certification.spec import Spec
from riskbound.certification.training import Untrained
from riskbound.checks.outer_pipeline import refuse_supervised_steps_before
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
    """A regressor that trains a model, and gives it prediction intervals with proven coverage.

    It trains on some of the rows, and sets the intervals' width on the others. Put any
    preprocessing inside `estimator`: a step before this class would learn from the counted rows.

    Parameters
    ----------
    estimator : estimator or str
        An unfitted regressor or pipeline, or the name of a model that is tuned for you: "linear"
        (`RobustLinearRegressor`), "trees" (`RobustBoostingRegressor`), or "auto", which chooses
        between them by verified width. Named models also take categories and missing values. Their
        widths adapt to the row where that makes them narrower on average, unless a half-width is
        required.
    level : float, default=0.9
        The share of new rows whose interval must hold the true value, whatever the attack.
    eps : float, str, array or dict, optional
        How far the attacker can move each feature: one radius, one for each feature, or a dict by
        column name. "0.1sd" is a tenth of each feature's standard deviation, and "5%" is of its
        range. None means the attack that a robust estimator is trained against, and no attack for
        any other model.
    attack : Attack, optional
        A fuller description of the attacker, in place of `eps`.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.
    random_state : int, default=0
        Decides how the rows are split. Trying several seeds and keeping the best voids the bound.
    n_jobs : int, optional
        The number of parallel workers. The result does not depend on it.
    tolerance : float or str, optional
        Also bound the share of rows that are predicted within this distance of the true value: in
        the target's units, or such as "10%".
    cap : float, optional
        Also bound the mean absolute error, with no row's error counted beyond this many units.
    require : str or list of str, optional
        What must be proven, such as "half_width<=5", "within_tolerance>=0.8", "mae<=2" or
        "max_rise<=1".
    assume : str or list of str, optional
        Checks on the rows to overrule, such as "distinct-rows" or "feature:age". The certificate
        lists each as an assumption. docs/checks.md has the names.

    Attributes
    ----------
    certificate_ : Certificate
        The upper bound on the share of new rows whose true value the interval misses.
    scorecard_ : Scorecard
        That bound and those on the other metrics, which hold together.
    estimator_ : estimator
        The model that the bounds are about. It is not refitted on all rows.
    best_params_ : dict
        That model's settings.
    training_rows_ : ndarray of int
        The positions in `X` of the rows that trained the model.
    counted_rows_ : ndarray of int
        The positions in `X` of the rows that set the intervals' width.
    meets_requirements_ : bool or None
        Whether every requirement is proven, or None if nothing was required.
    verdict_ : str or None
        The verdict on each requirement, in sentences.
    run_ : Run
        All of the above as a run, which can be saved, writes a report, and says whether it passed.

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
        """Train a model, and set its intervals.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_rows, n_features)
            The rows.
        y : array of shape (n_rows,)
            The true value of each row.
        groups : array of shape (n_rows,), optional
            The group of each row, such as a patient. A group's rows stay on one side of every
            split.
        by : str, list of str, array or frame, optional
            What slices the rows: a column's name, a list of names, a value for each row, or a
            frame. Each value of each column gets bounds of its own, and so does each combination of
            values. More than 50 numbers or dates are binned.
        time : array of shape (n_rows,), optional
            A number or a date for each row. The model then trains on the earlier rows, and the
            bound counts the later ones.

        Returns
        -------
        self
            The fitted regressor.
        """
        refuse_supervised_steps_before(self)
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
