"""The estimator that splits, tunes, fits and certifies."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from riskbound.certification.certificate import Certificate
from riskbound.certification.proof import Proof
from riskbound.certification.spec import Spec
from riskbound.certification.training import Untrained
from riskbound.checks.outer_pipeline import refuse_supervised_steps_before
from riskbound.checks.use import as_assumptions
from riskbound.data import Data, ReadOptions
from riskbound.inputs import Array, Rows, Seed, Trainable, as_rows
from riskbound.parallel import using_workers
from riskbound.quantities.goal import Goal
from riskbound.runs import pipeline
from riskbound.runs.provenance import Provenance, name_of_column
from riskbound.runs.run import Run
from riskbound.threat import Attack
from riskbound.verification.stability import stable_predictions
from riskbound.wrappers import Wrapper, ask

# The parameters that the .skops files of the first release lack, with the values that they imply.
_LATER_PARAMETERS = {"prevalence": None, "assume": None}


def _offers(method: str) -> Callable[["CertifiedClassifier"], bool]:
    """Make the test of whether the model inside, fitted or not, has this method."""
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class CertifiedClassifier(Wrapper, ClassifierMixin, BaseEstimator):
    """A classifier that trains a model, and proves how often it can be wrong on new rows.

    Whatever is learnt or chosen either uses rows that the bound does not count, or is paid for out
    of the failure probability δ = 1 - confidence_level. So put any preprocessing inside
    `estimator`: a step before this class would learn from the counted rows.

    Parameters
    ----------
    estimator : estimator or str
        An unfitted classifier or pipeline, or the name of a model that is scaled and tuned for you:
        "linear" (`RobustLinearSVC`), "sparse" (`RobustLinearClassifier`), "rbf", "poly", "trees"
        (`RobustBoostingClassifier`), "lobag", or "auto", which chooses among trees, linear, rbf and
        poly by verified robust error. Named models also take categories and missing values.
    method : str or list of str, default="holdout"
        The theorem to use: "holdout", "rademacher", "local-rademacher", "vc", "margin",
        "pac-bayes", "compression", "pick-to-learn", "pick-to-learn-cold" or "out-of-bag". A list of
        them shares δ equally, and so does "all", which takes all that apply. docs/guarantees.md
        compares them.
    param_grid : dict or list of dict, optional
        Settings of `estimator` to choose from, as for scikit-learn's `GridSearchCV`.
    eps : float, str, array or dict, optional
        The attack to certify: how far each feature can be moved. Give one radius, one for each
        feature, or a dict by column name. "0.1sd" is a tenth of each feature's standard deviation,
        and "5%" is of its range. None means a robust estimator's own attack, and no attack for
        other estimators. An estimator's own `eps` is never changed.
    attack_norm : {1, 2, "inf"}, optional
        The attacker may add any Δ to a row with ‖Δ / eps‖ ≤ 1 in this norm. None means a robust
        estimator's own norm, and otherwise "inf", under which every feature can move by its full
        radius at once.
    feature_range : (low, high), optional
        Two numbers, or two arrays with one for each feature. No value is moved out of this range,
        or further out of it.
    fixed : list of str or int, optional
        The names or positions of columns that the attacker cannot change.
    attack : Attack, optional
        A fuller description of the attacker, in place of `eps`, `attack_norm`, `feature_range` and
        `fixed`.
    require : str or list of str, optional
        What must be proven, such as "recall>=0.8". The model is tuned for that, and gets the
        threshold that proves it.
    positive : label, optional
        The class that recall, precision and the like are about. It can be left out if the classes
        are 0 and 1, no and yes, or the like.
    costs : dict, optional
        The cost of a mistake on each true class, such as `{"bad": 5, "good": 1}`. The model is
        trained to keep the mean cost low.
    abstain : bool, default=False
        Whether the model may leave a row without a prediction, as for `certify_threshold`.
    metrics : str or list of str, optional
        The metrics to bound, of those that `certify_metrics` lists. By default, all that apply.
    two_sided : bool, default=False
        Whether to bound each metric from both sides.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.
    random_state : int, default=0
        Decides how the rows are split. Trying several seeds and keeping the best voids the bound.
    n_jobs : int, optional
        The number of parallel workers. The result does not depend on it.
    prevalence : float, optional
        The positive class's share of new rows, if the sample was drawn class by class. The metrics
        are then proven at that share.
    assume : str or list of str, optional
        Checks on the rows to overrule, such as "distinct-rows" or "feature:age". The certificate
        lists each as an assumption. docs/checks.md has the names.

    Attributes
    ----------
    certificate_ : Certificate
        The tightest bound on the robust error.
    estimator_ : estimator
        The model that the certificate is about, and that `predict` uses. It is not refitted on all
        rows.
    best_params_ : dict
        That model's settings.
    scorecard_ : Scorecard
        The bounds on the metrics, which hold together. With no goal, it holds just `certificate_`.
    threshold_ : float or None
        The chosen threshold, or None if none was chosen.
    meets_requirements_ : bool or None
        Whether every requirement is proven, or None if nothing was required.
    verdict_ : str or None
        The verdict on each requirement, in sentences.
    training_rows_ : ndarray of int
        The positions in `X` of the rows that trained the model.
    counted_rows_ : ndarray of int
        The positions in `X` of the rows that the bound counts.
    certificates_ : list of Certificate
        Each method's robust, clean and per-class certificates.
    estimators_ : dict
        Each method's model, by the method's name.
    skipped_ : dict
        With `method="all"`, why each of the other methods does not apply.
    run_ : Run
        All of the above as a run, which can be saved, writes a report, and says whether it passed.

    References
    ----------
    Langford, Tutorial on Practical Prediction Theory for Classification, JMLR 6, 2005.

    Each method has its proof and sources under docs/theory.

    Examples
    --------
    >>> from riskbound import CertifiedClassifier
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(400, random_state=0)
    >>> model = CertifiedClassifier("linear", eps=0.2, random_state=0).fit(X, y)
    >>> model.certificate_.bound < 0.15
    True
    >>> model.predict([[-2, -2], [2, 2]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        estimator: Trainable | str,
        *,
        method: str | list[str] = "holdout",
        param_grid: Any = None,
        eps: Any = None,
        attack_norm: Any = None,
        feature_range: Any = None,
        fixed: Any = None,
        attack: Attack | None = None,
        require: Any = None,
        positive: Any = None,
        costs: Any = None,
        abstain: bool = False,
        metrics: Any = None,
        two_sided: bool = False,
        confidence_level: float = 0.95,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        prevalence: float | None = None,
        assume: Any = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.param_grid = param_grid
        self.eps = eps
        self.attack_norm = attack_norm
        self.feature_range = feature_range
        self.fixed = fixed
        self.attack = attack
        self.require = require
        self.positive = positive
        self.costs = costs
        self.abstain = abstain
        self.metrics = metrics
        self.two_sided = two_sided
        self.confidence_level = confidence_level
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.prevalence = prevalence
        self.assume = assume

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        by: Any = None,
        time: Any = None,
    ) -> Self:
        """Train a model and certify it.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_rows, n_features)
            The rows.
        y : array of shape (n_rows,)
            The true class of each row.
        groups : array of shape (n_rows,), optional
            The group of each row, such as a patient. A group's rows stay on one side of every
            split.
        sample_weight : array of shape (n_rows,), optional
            Weights that guide the training, the tuning and the split.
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
            The fitted classifier.
        """
        refuse_supervised_steps_before(self)
        X = as_rows(X, allow_flat=not isinstance(self.estimator, str))
        validate_data(self, X, y, skip_check_array=True)
        data = Data.of(X, y, groups=groups, by=by, time=time, weights=sample_weight)
        attack = Attack.of(self.attack, self.eps, self.attack_norm, self.feature_range, self.fixed)
        spec = Spec(
            attack=attack,
            goal=self._goal(),
            confidence_level=self.confidence_level,
            seed=as_stored_seed(self.random_state),
            methods=[self.method] if isinstance(self.method, str) else list(self.method),
            assume=as_assumptions(self.assume),
        )
        estimator = self.estimator
        provenance = Provenance(
            call="riskbound.CertifiedClassifier",
            model_name=estimator if isinstance(estimator, str) else type(estimator).__name__,
            reading=ReadOptions(label=name_of_column(y), groups=name_of_column(groups)),
        )
        untrained = Untrained(estimator, self.param_grid, self.n_jobs)
        with using_workers(self.n_jobs):
            draft = pipeline.certify(untrained, data, spec, provenance)
        self.run_ = Run(draft)
        self._keep(draft.proof)
        if self.meets_requirements_ is False:
            warnings.warn(f"A requirement is not proven. {self.verdict_}", stacklevel=2)
        return self

    def _goal(self) -> Goal:
        """Gather the parameters that say what to prove beyond the error."""
        return Goal.of(
            positive=self.positive,
            costs=self.costs,
            require=self.require,
            abstain=self.abstain,
            metrics=self.metrics,
            two_sided=self.two_sided,
            prevalence=self.prevalence,
        )

    def _keep(self, proof: Proof) -> None:
        """Set the fitted attributes from what was proven."""
        decision = proof.decision
        assert proof.model is not None
        self.estimator_ = proof.model
        self.classes_ = np.asarray(getattr(proof.model, "classes_", np.unique(proof.data.y)))
        self.best_params_ = dict(proof.settings)
        self.training_rows_ = np.sort(proof.data.positions[proof.training_rows])
        self.counted_rows_ = np.sort(proof.data.positions[proof.counted_rows])
        self.certificate_ = decision.certificate
        self.scorecard_ = decision.scorecard
        self.threshold_ = decision.certificate.threshold
        self.meets_requirements_ = decision.met
        self.verdict_ = decision.summary if decision.verdicts else None
        self.certificates_: list[Certificate] = []
        for certificate in proof.by_method:
            self.certificates_ += [certificate, *certificate.companions]
        self.estimators_ = dict(proof.models)
        self.skipped_ = dict(proof.skipped)

    @property
    def goal_(self) -> Goal | None:
        """Give what `compare` asks of a challenger to this model."""
        if hasattr(self, "run_"):
            return self.run_.goal_
        # A .skops file of the first release holds no run.
        if not hasattr(self, "classes_"):
            raise AttributeError("goal_")
        goal = self._goal()
        return goal.for_classes(self.classes_, may_guess=True) if goal.is_given else None

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({**_LATER_PARAMETERS, **state})

    def to_frame(self) -> pd.DataFrame:
        """Set the methods side by side, with a row for each one's bound on the robust error."""
        check_is_fitted(self, "certificates_")
        names = "method", "model", "bound", "empirical", "n", "vacuous", "terms", "assumptions"
        rows = [{name: getattr(each, name) for name in names} for each in self.certificates_]
        return pd.DataFrame(rows).drop_duplicates("method").set_index("method")

    def predict(self, X: Any) -> Array:
        """Give the certified model's class for each row, or None where it abstains."""
        return self._ask("predict", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the share of rows that it predicts rightly. To abstain counts as wrong."""
        if not self.abstain:
            return float(super().score(X, y, sample_weight))
        return float(np.average(self.predict(X) == np.ravel(y), weights=sample_weight))

    @available_if(_offers("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        """Give the certified model's scores."""
        return self._ask("decision_function", X)

    @available_if(_offers("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Give the certified model's probabilities, which the certificate says nothing about."""
        return self._ask("predict_proba", X)

    def stable(self, X: Any) -> Array:
        """Mark the rows whose prediction is proven to stay the same under the certified attack."""
        check_is_fitted(self, "estimator_")
        with using_workers(self.n_jobs):
            rows = rows_as_fitted(self, X)
            return stable_predictions(self.estimator_, rows, self.certificate_.threat)

    def _ask(self, method: str, X: Any) -> Array:
        """Call a method of the certified model on these rows."""
        check_is_fitted(self, "estimator_")
        return ask(self.estimator_, method, rows_as_fitted(self, X))

    def __sklearn_tags__(self) -> Any:
        return with_input_tags(super().__sklearn_tags__(), self.estimator)


def rows_as_fitted(certified: Any, X: Any) -> Rows:
    """Validate new rows against those of an estimator's fit, and name an array's columns alike."""
    X = as_rows(X, allow_flat=not isinstance(certified.estimator, str))
    # A frame's columns are matched by name, and it may have further ones.
    if isinstance(X, np.ndarray) and X.ndim == 2 and not hasattr(certified, "feature_names_in_"):
        validate_data(certified, X, reset=False, skip_check_array=True)
    elif isinstance(X, np.ndarray) and X.shape[1:] == (getattr(certified, "n_features_in_", 0),):
        # It may hold an identifier that the model was trained without.
        X = pd.DataFrame(X, columns=certified.feature_names_in_).infer_objects()
    rows = as_rows(X, allow_flat=True)
    # A .skops file of the first release holds no run.
    return certified.run_.in_certified_form(rows) if hasattr(certified, "run_") else rows


def with_input_tags(tags: Any, estimator: Trainable | str) -> Any:
    """Say in scikit-learn's tags which rows the model inside takes. Named ones take all."""
    own = None if isinstance(estimator, str) else get_tags(estimator).input_tags
    tags.input_tags.sparse = own is None or own.sparse
    tags.input_tags.allow_nan = own is None or own.allow_nan
    return tags


def as_stored_seed(random_state: Seed) -> Seed:
    """Turn a seed into the number that draws the same, which a run can store, if there is one."""
    if random_state is None:
        return int(np.random.default_rng().integers(2**31 - 1))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return int(random_state) if isinstance(random_state, Integral) else random_state
