"""The estimator that splits, tunes, fits and certifies."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from riskbound.certification.certificate import attach_subject
from riskbound.certification.decisions.scorecard import Scorecard
from riskbound.certification.intake import after_training, for_training, may_drop_columns
from riskbound.certification.training import Training
from riskbound.data import Data
from riskbound.inputs import Array, Estimator, Rows, Seed, as_rows
from riskbound.quantities.goal import Goal
from riskbound.threat import Attack
from riskbound.wrappers import Wrapper, ask


def _offers(name: str) -> Any:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), name)


class CertifiedClassifier(Wrapper, ClassifierMixin, BaseEstimator):
    """Trains a classifier and proves how often it can be wrong on new rows.

    Whatever is learnt or chosen from rows either uses rows that the bound does not count, or is
    paid for out of δ = 1 - confidence_level.

    `fit` takes X of shape (n_rows, n_features), and y of shape (n_rows,).

    Parameters
    ----------
    estimator : an unfitted classifier or pipeline, or the name of a model that is scaled and tuned
        for you: "linear" (`RobustLinearSVC`), "sparse" (`RobustLinearClassifier`), "rbf", "poly",
        "trees" (`RobustBoostingClassifier`), "lobag", or "auto", which chooses among trees, linear,
        rbf and poly by verified robust error. Named models also take categories and gaps.
    method : "holdout", "rademacher", "local-rademacher", "vc", "margin", "pac-bayes",
        "compression", "pick-to-learn", "pick-to-learn-cold" or "out-of-bag"; a list of them,
        which share δ equally; or "all" that apply. docs/guarantees.md compares them.
    param_grid : settings of `estimator` to choose from, as for `GridSearchCV`.
    eps, attack_norm, feature_range : the attack to certify, as for `robust_error`. `eps` may
        also be "0.1sd" or "5%" (of each feature's range). None means a robust estimator's own
        attack, and none for other estimators. An estimator's own `eps` is never changed.
    fixed : names or positions of columns that the attacker cannot touch, whatever `eps` says.
    attack : an `Attack`, in place of these four.
    require : such as "recall>=0.8", or a list. The model is tuned for that, and gets the threshold
        that proves it. With `groups`, it is tested on the model's own answers.
    costs : the cost of a mistake on each true class. The model is trained to keep it low.
    abstain : whether the model may pass on a row, as for `certify_threshold`.
    positive, metrics, two_sided : as for `certify_metrics`. By default, all metrics that apply.
    confidence_level : the probability that the statement is true, 0.95 by default.
    random_state : decides the split. Trying several and keeping the best voids the bound.
    n_jobs : workers for tuning, through joblib. The result does not depend on it.
    prevalence : the positive class's real share, if the rows were drawn class by class.
    assume : overrules a check on the rows, as for `certify`.

    Attributes
    ----------
    certificate_ : the tightest bound on the robust error.
    estimator_ : the model that it speaks of, which `predict` uses. It is not refitted.
    best_params_ : that model's settings.
    training_rows_, counted_rows_ : positions in X of the rows that trained it, and of those
        that the bound counts.
    certificates_ : each method's robust, clean and per-class certificates.
    estimators_ : each method's model, by the method's name.
    skipped_ : with "all", why each of the other methods does not apply.
    scorecard_ : the metrics, which hold together. With no goal, just the `certificate_`.
    threshold_, meets_requirements_ : None where no threshold was chosen, or nothing required.
    verdict_ : on each requirement, in sentences.
    goal_ : what `compare` asks of a challenger to this model.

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
        estimator: Estimator,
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
        """Train and certify. The rows of each of the `groups` stay on one side of every split.

        `sample_weight` guides the training, the tuning and the split. `by` slices the scorecard.
        With a `time` for each row, a number or a date, it trains on the earlier rows and counts
        the later ones.
        """
        validate_data(self, X := self._rows(X), y, skip_check_array=True)
        data = Data.of(X, y, groups=groups, by=by, time=time, weights=sample_weight)
        attack = Attack.of(self.attack, self.eps, self.attack_norm, self.feature_range, self.fixed)
        goal = Goal.of(**{name: getattr(self, name) for name in Goal().to_dict()})
        data, attack = for_training(data, self.estimator, attack, goal, self.assume)
        training = Training(
            self.estimator,
            attack,
            confidence_level=self.confidence_level,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
            param_grid=self.param_grid,
            goal=goal,
        )
        found = training.certify(self.method, data)
        best = found.best
        if not may_drop_columns(self.estimator, data):
            after_training(data, best.estimator, self.assume)

        self.certificate_, self.estimator_ = best.certificate, best.estimator
        self.best_params_ = dict(best.candidate.params)
        self.training_rows_ = np.sort(data.positions[best.training.index])
        self.counted_rows_ = np.sort(data.positions[best.counted.index])
        self.estimators_ = {name: result.estimator for name, result in found.results.items()}
        self.certificates_, self.skipped_ = found.certificates, found.skipped
        self.classes_ = np.asarray(getattr(best.estimator, "classes_", np.unique(np.asarray(y))))
        decision, self.threshold_ = best.decision, best.certificate.threshold
        self.scorecard_ = decision.scorecard if decision else Scorecard((best.certificate,))
        attach_subject(best.estimator, data.X, best.certificate, *self.scorecard_)
        self.goal_ = decision.goal if decision else None
        self.meets_requirements_ = decision.met if decision else None
        self.verdict_ = decision.summary if decision and decision.verdicts else None
        if self.meets_requirements_ is False:
            warnings.warn(f"A requirement is not proven. {self.verdict_}", stacklevel=2)
        return self

    def to_frame(self) -> pd.DataFrame:
        """The methods side by side: one row for each method's bound on the robust error."""
        check_is_fitted(self, "certificates_")
        names = "method", "model", "bound", "empirical", "n", "vacuous", "terms", "assumptions"
        rows = [{name: getattr(each, name) for name in names} for each in self.certificates_]
        return pd.DataFrame(rows).drop_duplicates("method").set_index("method")

    def predict(self, X: Any) -> Array:
        """The certified model's class for each row, or None where it abstains."""
        return self._ask("predict", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of right answers. A pass is not one."""
        if not self.abstain:
            return float(super().score(X, y, sample_weight))
        return float(np.average(self.predict(X) == np.ravel(y), weights=sample_weight))

    @available_if(_offers("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        """The certified model's scores."""
        return self._ask("decision_function", X)

    @available_if(_offers("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """The certified model's probabilities. The certificate says nothing about them."""
        return self._ask("predict_proba", X)

    def _ask(self, method: str, X: Any) -> Array:
        check_is_fitted(self, "estimator_")
        X = self._rows(X)
        # A frame's columns are matched by name, and it may have further ones.
        if isinstance(X, np.ndarray) and X.ndim == 2 and not hasattr(self, "feature_names_in_"):
            validate_data(self, X, reset=False, skip_check_array=True)
        elif isinstance(X, np.ndarray) and X.shape[1:] == (getattr(self, "n_features_in_", 0),):
            # It may hold an identifier that the model was trained without.
            X = pd.DataFrame(X, columns=self.feature_names_in_).infer_objects()
        return ask(self.estimator_, method, X)

    def _rows(self, X: Any) -> Rows:
        return as_rows(X, allow_flat=not isinstance(self.estimator, str))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        is_named = isinstance(self.estimator, str)
        own = None if is_named else get_tags(self.estimator).input_tags
        tags.input_tags.sparse = own is None or own.sparse
        tags.input_tags.allow_nan = own is None or own.allow_nan
        return tags
