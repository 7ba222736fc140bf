"""The estimator that splits, tunes, fits and certifies."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from riskbound.certification import (
    compression,
    holdout,
    local_rademacher,
    margin,
    out_of_bag,
    pac_bayes,
    pick_to_learn,
    rademacher,
    vc,
)
from riskbound.certification.job import Job, NotApplicableError, Outcome
from riskbound.certification.named_models import MODELS
from riskbound.certification.overlap import announced, repeated_rows
from riskbound.certification.own_attack import intended_attack
from riskbound.certification.remarks import remarks_on
from riskbound.certification.sample import Sample
from riskbound.inputs import (
    Array,
    Estimator,
    Rows,
    Seed,
    as_generator,
    as_groups,
    as_labels,
    as_rows,
    as_weights,
    failure_probability,
    require_finite,
    take,
)
from riskbound.robustness.unwrap import Wrapper, ask
from riskbound.seen import SeenRows, value_keys
from riskbound.threat import Attack, movable_columns, values_outside


class _Method(NamedTuple):
    # Raises NotApplicableError, without reading a counted row.
    check: Callable[[Job], None]
    run: Callable[[Job], Outcome]


_METHODS = {
    "holdout": _Method(holdout.check, holdout.run),
    "rademacher": _Method(rademacher.check, rademacher.run),
    "local-rademacher": _Method(local_rademacher.check, local_rademacher.run),
    "vc": _Method(vc.check, vc.run),
    "margin": _Method(margin.check, margin.run),
    "pac-bayes": _Method(pac_bayes.check, pac_bayes.run),
    "compression": _Method(compression.check, compression.run),
    "pick-to-learn": _Method(pick_to_learn.check, pick_to_learn.run),
    "pick-to-learn-cold": _Method(pick_to_learn.check, pick_to_learn.run_cold),
    "out-of-bag": _Method(out_of_bag.check, out_of_bag.run),
}
_FEWEST_ROWS = 10


def _completed(outcome: Outcome, X: Rows) -> Outcome:
    """The model remembers its training rows, and the certificate says if the model is idle."""
    found, model = outcome.certificate, outcome.estimator
    model.seen_rows_ = SeenRows(value_keys(take(X, outcome.training_rows)))
    attack = Attack.of(X, found.eps, found.attack_norm)
    remarks = remarks_on(model, take(X, outcome.counted_rows), attack)
    return replace(outcome, certificate=replace(found, remarks=remarks))


def _offers(name: str) -> Any:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), name)


class CertifiedClassifier(Wrapper, ClassifierMixin, BaseEstimator):
    """Trains a classifier and proves how often it can be wrong on new rows.

    Whatever is learnt or chosen from rows either uses rows that the bound does not count, or is
    paid for out of δ = 1 - confidence_level.

    Parameters
    ----------
    estimator : an unfitted classifier or pipeline, or the name of a model that is scaled and tuned
        for you: "linear" (`RobustLinearSVC`), "sparse" (`RobustLinearClassifier`), "rbf", "poly",
        "lobag", or "auto", which chooses among linear, rbf and poly by verified robust error.
        Named models also take categories and missing values.
    method : "holdout", "rademacher", "local-rademacher", "vc", "margin", "pac-bayes",
        "compression", "pick-to-learn", "pick-to-learn-cold" or "out-of-bag"; a list of them,
        which share δ equally; or "all" that apply. docs/guarantees.md compares them.
    param_grid : settings of `estimator` to choose from, as for `GridSearchCV`.
    eps, attack_norm, feature_range : the attack to certify, as for `robust_error`. `eps` may
        also be "0.1sd" or "5%" (of each feature's range). None means a robust estimator's own
        attack, and none for other estimators. An estimator's own `eps` is never changed.
    fixed : names or positions of columns that the attacker cannot touch, whatever `eps` says.
    confidence_level : float
    random_state : decides the split. Trying several and keeping the best voids the bound.
    n_jobs : workers for tuning, through joblib. The result does not depend on it.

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
        confidence_level: float = 0.95,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.param_grid = param_grid
        self.eps = eps
        self.attack_norm = attack_norm
        self.feature_range = feature_range
        self.fixed = fixed
        self.confidence_level = confidence_level
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, *, groups: Any = None, sample_weight: Any = None) -> Self:
        """Train and certify. The rows of each of the `groups` stay on one side of every split."""
        job = self._job(X, y, groups, sample_weight)
        methods, self.skipped_ = self._applicable(job)
        job = replace(job, delta=job.delta / len(methods), shares_attack=len(methods) > 1)
        outcomes = {
            name: _completed(_METHODS[name].run(job), job.sample.source) for name in methods
        }
        best = min(outcomes.values(), key=lambda outcome: outcome.certificate.bound)

        self.certificate_, self.estimator_ = best.certificate, best.estimator
        self.best_params_ = dict(best.candidate.params)
        self.training_rows_ = np.sort(best.training_rows)
        self.counted_rows_ = np.sort(best.counted_rows)
        self.estimators_ = {name: outcome.estimator for name, outcome in outcomes.items()}
        headlines = [outcome.certificate for outcome in outcomes.values()]
        self.certificates_ = [each for top in headlines for each in (top, *top.companions)]
        self.classes_ = np.asarray(getattr(self.estimator_, "classes_", np.unique(job.sample.y)))
        return self

    def to_frame(self) -> pd.DataFrame:
        """The methods side by side: one row for each method's bound on the robust error."""
        check_is_fitted(self, "certificates_")
        names = "method", "model", "bound", "empirical", "n", "vacuous", "terms", "assumptions"
        rows = [{name: getattr(each, name) for name in names} for each in self.certificates_]
        return pd.DataFrame(rows).drop_duplicates("method").set_index("method")

    def predict(self, X: Any) -> Array:
        """The certified model's class for each row."""
        return self._ask("predict", X)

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
        return ask(
            self.estimator_, method, as_rows(X, allow_flat=not isinstance(self.estimator, str))
        )

    def _job(self, X: Any, y: Any, groups: Any, sample_weight: Any) -> Job:
        delta = failure_probability(self.confidence_level)
        self._check_estimator()
        is_named = isinstance(self.estimator, str)
        X = as_rows(X, allow_flat=not is_named)
        validate_data(self, X, y, skip_check_array=True)
        y = as_labels(y, X.shape[0])
        eps, attack_norm = intended_attack(
            self.estimator, self.eps, self.attack_norm, self.param_grid
        )
        if X.ndim != 2:
            Attack.of(X, eps, attack_norm)
        elif is_named or np.any(np.asarray(eps) != 0):
            require_finite(X, allow_nan=not sparse.issparse(X))
        doubts = values_outside(X, self.feature_range)
        doubts = announced(doubts + (repeated_rows(X) if groups is None else ()), stacklevel=3)
        weights = None if sample_weight is None else as_weights(sample_weight, len(y))
        rng = as_generator(self.random_state)
        sample = Sample.shuffled(X, y, weights, as_groups(groups, len(y)), rng)
        if len(classes := np.unique(y)) < 2:
            raise ValueError(
                f"y has only one class, {classes.tolist()[0]!r}. Add rows of another class, or "
                "check that y is the label."
            )
        if sample.n_units < _FEWEST_ROWS:
            unit = "rows" if groups is None else "groups"
            raise ValueError(
                f"Too few {unit}: {sample.n_units} cannot be split for training and certifying. "
                f"At least {_FEWEST_ROWS} are needed, and a useful bound takes hundreds."
            )
        return Job(
            sample=sample,
            estimator=self.estimator,
            param_grid=self.param_grid,
            eps=eps,
            attack_norm=attack_norm,
            feature_range=self.feature_range,
            movable=movable_columns(X, self.fixed),
            confidence_level=self.confidence_level,
            delta=delta,
            grouped=groups is not None,
            rng=rng,
            n_jobs=self.n_jobs,
            warnings=doubts,
        )

    def _check_estimator(self) -> None:
        if not isinstance(self.estimator, str):
            if get_tags(self.estimator).input_tags.pairwise:
                raise ValueError(
                    "A precomputed kernel cannot be split into training and counted rows. "
                    "Pass the rows themselves, and name the kernel."
                )
        elif self.estimator not in MODELS:
            raise ValueError(f"Unknown model {self.estimator!r}. Choose {', '.join(MODELS)}.")
        elif self.param_grid:
            raise ValueError(f"The model {self.estimator!r} brings its own grid; drop param_grid.")

    def _applicable(self, job: Job) -> tuple[list[str], dict[str, str]]:
        wanted = [self.method] if isinstance(self.method, str) else list(dict.fromkeys(self.method))
        if wanted != ["all"] and (not wanted or set(wanted) - set(_METHODS)):
            raise ValueError(
                f"Unknown method {self.method!r}. Choose {', '.join(_METHODS)}, several, or all."
            )
        methods, skipped = [], {}
        for name in _METHODS if wanted == ["all"] else wanted:
            try:
                _METHODS[name].check(job)
                methods.append(name)
            except NotApplicableError as reason:
                if wanted != ["all"]:
                    raise
                skipped[name] = str(reason)
        return methods, skipped

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        is_named = isinstance(self.estimator, str)
        tags.input_tags.sparse = is_named or get_tags(self.estimator).input_tags.sparse
        return tags
