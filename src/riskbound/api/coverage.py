"""Give a fitted model intervals, or sets of classes, that are proven to hold the truth."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from riskbound.certification.certificate import Certificate
from riskbound.certification.decisions.scorecard import Scorecard
from riskbound.certification.spec import Spec
from riskbound.checks.use import as_assumptions
from riskbound.data import Data, ReadOptions
from riskbound.inputs import Array, Estimator, Seed, as_rows
from riskbound.predictors.fitted import FittedModel, name_of
from riskbound.quantities.goal import Goal
from riskbound.records.certification import CertificationRecord
from riskbound.runs import pipeline
from riskbound.runs.provenance import Provenance, name_of_column
from riskbound.runs.run import Run
from riskbound.threat import Attack
from riskbound.verification.interval_regressor import IntervalRegressor
from riskbound.verification.set_classifier import SetClassifier
from riskbound.wrappers import is_regressor, snapshot

_Model = TypeVar("_Model", IntervalRegressor, SetClassifier)


@dataclass(frozen=True, eq=False, repr=False)
class CertifiedCoverage(Generic[_Model]):
    """What `certify_interval` or `certify_sets` found.

    As a truth value, it tells whether the `run` has passed.

    Attributes
    ----------
    model : estimator
        A copy of the model that also has `predict_interval(X)`, or `predict_set(X)`.
    certificate : Certificate
        The upper bound on the share of new rows whose true value an interval or a set misses.
    scorecard : Scorecard
        That bound and those on the other metrics, which hold together.
    counted_rows : ndarray of int
        The positions of the rows that set the width. Any others were used to measure the attack's
        radii.
    run : Run
        All of the above as a run, which can be saved and writes a report.

    References
    ----------
    docs/theory/intervals.md has the proof.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from riskbound import certify_interval
    >>> X, y = load_diabetes(return_X_y=True)
    >>> found = certify_interval(LinearRegression().fit(X[:200], y[:200]), X[200:], y[200:])
    >>> round(found.scorecard["half_width"].bound)
    103
    """

    model: _Model
    certificate: Certificate
    scorecard: Scorecard
    counted_rows: Array
    run: Run

    def __bool__(self) -> bool:
        return self.run.passed

    def __str__(self) -> str:
        findings: CertificationRecord = self.run.findings
        return "\n".join([*map(str, findings.decision.verdicts), str(self.certificate)])

    def __repr__(self) -> str:
        return f"CertifiedCoverage({self.model!r}, {self.certificate!r})"

    def _repr_html_(self) -> str:
        """Show the run's verdict, bounds and assumptions."""
        return self.run._repr_html_()


def certify_interval(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    level: float = 0.9,
    attack: Attack | None = None,
    confidence_level: float = 0.95,
    tolerance: float | str | None = None,
    cap: float | None = None,
    require: Any = None,
    by: Any = None,
    groups: Any = None,
    time: Any = None,
    assume: Any = None,
    random_state: Seed = 0,
) -> CertifiedCoverage[IntervalRegressor]:
    """Give a fitted regressor the narrowest prediction interval that has proven coverage.

    The model must never have seen these rows. docs/theory/intervals.md has the proof.

    Parameters
    ----------
    model : estimator
        Anything whose `predict` gives numbers. Under attack, it must be a model that can be
        verified.
    X : array, sparse matrix or frame of shape (n_rows, n_features)
        Held-out rows, which the model has never seen.
    y : array of shape (n_rows,)
        The true value of each row.
    level : float, default=0.9
        The share of new rows whose interval must hold the true value, whatever the attack.
    attack : Attack, optional
        What an attacker may change. None means the attack that a robust model was trained or
        certified against, and no attack for any other model. `Attack(0)` means no attack.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.
    tolerance : float or str, optional
        Also bound the share of rows that are predicted within this distance of the true value: in
        the target's units, or such as "10%".
    cap : float, optional
        Also bound the mean absolute error, with no row's error counted beyond this many units.
    require : str or list of str, optional
        What must be proven, such as "half_width<=5", "within_tolerance>=0.8", "mae<=2" or
        "max_rise<=1".
    by : str, list of str, array or frame, optional
        What slices the rows: a column's name, a list of names, a value for each row, or a frame.
        Each value of each column gets bounds of its own, and so does each combination of values.
        More than 50 numbers or dates are binned.
    groups : array of shape (n_rows,), optional
        The group of each row, such as a patient, if rows depend on each other within groups only.
        Every group then weighs the same.
    time : array of shape (n_rows,), optional
        A number or a date for each row. If the errors rise with it, an assumption is violated and
        nothing is proven.
    assume : str or list of str, optional
        Checks on the rows to overrule, such as "distinct-rows" or "feature:age". The certificate
        lists each as an assumption. docs/checks.md has the names.
    random_state : int, default=0
        Picks the rows on which a radius such as "0.1sd" or "5%" is measured. Those rows are not
        counted.

    Returns
    -------
    CertifiedCoverage
        The model with its intervals, and the bounds. It is false if a requirement is not proven.

    References
    ----------
    Vovk, Conditional Validity of Inductive Conformal Predictors, ACML 2012.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from riskbound import Attack, certify_interval
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = LinearRegression().fit(X[:200], y[:200])
    >>> found = certify_interval(model, X[200:], y[200:], attack=Attack(0.005))
    >>> found.certificate.bound <= 0.1, found.model.predict_interval(X[:3]).shape
    (True, (3, 2))
    """
    if hasattr(model, "classes_") and not is_regressor(model):
        raise ValueError(f"{name_of(model)} predicts classes. Pass it to certify_sets.")
    rows = as_rows(X, allow_flat=True)
    data = Data.of(rows, y, groups=groups, by=by, time=time, is_regression=True)
    spec = Spec(
        attack=Attack.of(attack, None),
        goal=Goal.of(interval=level, tolerance=tolerance, cap=cap, require=require),
        confidence_level=confidence_level,
        seed=random_state,
        assume=as_assumptions(assume),
    )
    own = snapshot(model)
    # Of a model that has nothing but `predict`, this call alone shows that it is a regressor.
    predictor = FittedModel.of(own if is_regressor(own) else IntervalRegressor(own))
    return _certified(predictor, data, spec, _provenance("certify_interval", model, y, groups))


def certify_sets(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    level: float = 0.9,
    attack: Attack | None = None,
    confidence_level: float = 0.95,
    each_class: bool = False,
    require: Any = None,
    by: Any = None,
    groups: Any = None,
    time: Any = None,
    assume: Any = None,
    random_state: Seed = 0,
) -> CertifiedCoverage[SetClassifier]:
    """Give a fitted classifier the smallest sets of classes that have proven coverage.

    The model must never have seen these rows. docs/theory/intervals.md has the proof.

    Parameters
    ----------
    model : estimator
        A fitted classifier with a score for each class. Under attack, it must be a model that can
        be verified.
    X : array, sparse matrix or frame of shape (n_rows, n_features)
        Held-out rows, which the model has never seen.
    y : array of shape (n_rows,)
        The true class of each row.
    level : float, default=0.9
        The share of new rows whose set must hold the true class, whatever the attack.
    attack : Attack, optional
        What an attacker may change. None means the attack that a robust model was trained or
        certified against, and no attack for any other model. `Attack(0)` means no attack.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.
    each_class : bool, default=False
        Whether the level must hold for the rows of each class, and not just for all rows together.
    require : str or list of str, optional
        What must be proven of the slices, such as "error<=0.15 in every slice".
    by : str, list of str, array or frame, optional
        What slices the rows: a column's name, a list of names, a value for each row, or a frame.
        Each value of each column gets bounds of its own, and so does each combination of values.
        More than 50 numbers or dates are binned.
    groups : array of shape (n_rows,), optional
        The group of each row, such as a patient, if rows depend on each other within groups only.
        Every group then weighs the same.
    time : array of shape (n_rows,), optional
        A number or a date for each row. If the errors rise with it, an assumption is violated and
        nothing is proven.
    assume : str or list of str, optional
        Checks on the rows to overrule, such as "distinct-rows" or "feature:age". The certificate
        lists each as an assumption. docs/checks.md has the names.
    random_state : int, default=0
        Picks the rows on which a radius such as "0.1sd" or "5%" is measured. Those rows are not
        counted.

    Returns
    -------
    CertifiedCoverage
        The model with its sets, and the bounds. It is false if a requirement is not proven.

    References
    ----------
    Vovk, Conditional Validity of Inductive Conformal Predictors, ACML 2012.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from riskbound import certify_sets
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=2).sample(1000, random_state=0)
    >>> model = LogisticRegression().fit(X[:200], y[:200])
    >>> found = certify_sets(model, X[200:], y[200:], level=0.95)
    >>> found.model.predict_set([[-2, -2], [0, 0]]).tolist()
    [[True, False], [True, True]]
    """
    data = Data.of(as_rows(X, allow_flat=True), y, groups=groups, by=by, time=time)
    spec = Spec(
        attack=Attack.of(attack, None),
        goal=Goal.of(sets=level, each_class=each_class, require=require),
        confidence_level=confidence_level,
        seed=random_state,
        assume=as_assumptions(assume),
    )
    predictor = FittedModel.of(snapshot(model))
    return _certified(predictor, data, spec, _provenance("certify_sets", model, y, groups))


def _provenance(function: str, model: Estimator, y: Any, groups: Any) -> Provenance:
    """Describe a call of one of these functions, for its run."""
    return Provenance(
        call=f"riskbound.{function}",
        model_name=name_of(model),
        reading=ReadOptions(label=name_of_column(y), groups=name_of_column(groups)),
    )


def _certified(
    predictor: FittedModel, data: Data, spec: Spec, provenance: Provenance
) -> CertifiedCoverage[Any]:
    """Certify a fitted model's intervals or sets, and gather the result."""
    if spec.goal.level is None:
        raise ValueError("level is the share of new rows to cover, such as 0.9; got None.")
    draft = pipeline.certify(predictor, data, spec, provenance)
    proof = draft.proof
    model: Any = proof.model
    return CertifiedCoverage(
        model=model,
        certificate=proof.certificate,
        scorecard=proof.decision.scorecard,
        counted_rows=proof.data.positions[proof.counted_rows],
        run=Run(draft),
    )
