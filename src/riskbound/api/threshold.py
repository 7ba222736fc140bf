"""Choose the threshold that proves a requirement, for a fitted model or for its scores alone."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskbound import notebook
from riskbound.certification.certificate import Certificate, table_of
from riskbound.certification.decisions.scorecard import Scorecard
from riskbound.certification.fitted import Pilot
from riskbound.certification.spec import Spec
from riskbound.checks.use import as_assumptions
from riskbound.data import Data
from riskbound.inputs import Array, Estimator, Rows, Seed, against_the_rest, as_labels, as_rows
from riskbound.predictors.fitted import FittedModel
from riskbound.predictors.predictor import Predictor
from riskbound.predictors.score_column import ScoreColumn, as_score_column
from riskbound.quantities.goal import Goal
from riskbound.runs import pipeline
from riskbound.runs.provenance import Provenance
from riskbound.threat import Attack
from riskbound.verification.threshold_classifier import ThresholdClassifier
from riskbound.wrappers import snapshot


@dataclass(frozen=True, eq=False, repr=False)
class CertifiedThreshold:
    """What `certify_threshold` found.

    As a truth value, it is `met`.

    Attributes
    ----------
    met : bool
        Whether every requirement is proven. If not, the threshold is the one that comes nearest.
    threshold : float
        The score at which a row is flagged or, if the model may abstain, gets a prediction.
    model : estimator
        A copy of the model whose `predict` uses the threshold. Its `scores(X)` are what the
        threshold is compared with. It also has `decision_function`, any `predict_proba` of the
        original, and `stable`, as a `Run` does.
    scorecard : Scorecard
        The metrics at that threshold. They hold together, although it was chosen on the same rows.
    certificate : Certificate
        The bound on the error at that threshold, which holds on its own.
    counted_rows : ndarray of int
        The positions of the rows that the bounds count. The others were used to plan the tests.
    rows_needed : int or None
        If not `met`, an estimate of how many counted rows it would take, or None if no number would
        do.
    verdict : str
        All of that in sentences.

    References
    ----------
    docs/theory/thresholds.md has the proof.

    Examples
    --------
    >>> from riskbound import certify_threshold
    >>> from sklearn.linear_model import LogisticRegression
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(1000, random_state=0)
    >>> model = LogisticRegression().fit(X[:200], y[:200])
    >>> found = certify_threshold(model, X[200:], y[200:], require="recall>=0.95")
    >>> found.model.predict([[-2, -2], [2, 2]]).tolist()
    [0, 1]
    """

    met: bool
    threshold: float
    model: ThresholdClassifier
    scorecard: Scorecard
    certificate: Certificate
    counted_rows: Array
    rows_needed: int | None
    verdict: str

    def __bool__(self) -> bool:
        return bool(self.met)

    def __str__(self) -> str:
        return self.verdict

    def __repr__(self) -> str:
        return f"CertifiedThreshold(met={self.met}, threshold={self.threshold!r})"

    def _repr_html_(self) -> str:
        """Show the verdict, a table of the metrics at the threshold, and the assumptions."""
        first, *further = self.verdict.splitlines()
        return notebook.fragment(
            notebook.headline(first),
            notebook.paragraphs(further),
            "" if self.certificate.violations else table_of(self.scorecard.certificates),
            notebook.folded_list("What this assumes", self.certificate.assumptions),
        )


def certify_threshold(
    model: Estimator | None,
    X: Any,
    y: Any,
    *,
    require: Any,
    positive: Any = None,
    abstain: bool = False,
    attack: Attack | None = None,
    confidence_level: float = 0.95,
    random_state: Seed = 0,
    costs: Any = None,
    metrics: Any = None,
    by: Any = None,
    two_sided: bool = False,
    pilot: tuple[Any, Any] | None = None,
    time: Any = None,
    prevalence: float | None = None,
    assume: Any = None,
    groups: Any = None,
) -> CertifiedThreshold:
    """Choose a decision threshold that is proven to meet your requirements.

    Of the thresholds that do, it takes the best on what the requirements leave open: for a required
    recall, the one with the lowest false-positive rate. The model must never have seen these rows.
    docs/theory/thresholds.md has the proofs.

    Parameters
    ----------
    model : estimator or None
        A fitted model with `decision_function` or `predict_proba`. Under attack, it must be a model
        that can be verified. With None, `X` holds one score for each row, which is higher for the
        positive class.
    X : array, sparse matrix or frame of shape (n_rows, n_features)
        Held-out rows, which the model has never seen.
    y : array of shape (n_rows,)
        The true class of each row.
    require : str or list of str
        What must be proven, such as "recall>=0.8".
    positive : label, optional
        The class that recall, precision and the like are about. It can be left out if the classes
        are 0 and 1, no and yes, or the like.
    abstain : bool, default=False
        Whether the threshold is on the model's margin, below which it predicts None. Then require
        "error<=0.02", which is the error among its predictions, or "coverage>=0.8".
    attack : Attack, optional
        What an attacker may change. None means the attack that a robust model was trained or
        certified against, and no attack for any other model. `Attack(0)` means no attack.
    confidence_level : float, default=0.95
        The least probability, over the draw of the rows, that the bound is true.
    random_state : int, default=0
        Picks the 15% of the rows that are used to plan the tests, and are not counted. One
        requirement on recall, fpr or specificity needs no plan, unless there are `groups`.
    costs : dict, optional
        The cost of a mistake on each true class, such as `{"bad": 5, "good": 1}`. The best
        threshold is then the cheapest.
    metrics : str or list of str, optional
        The metrics to bound, of those that `certify_metrics` lists. By default, all that apply.
    by : str, list of str, array or frame, optional
        What slices the rows: a column's name, a list of names, a value for each row, or a frame.
        Each value of each column gets bounds of its own, and so does each combination of values.
        More than 50 numbers or dates are binned.
    two_sided : bool, default=False
        Whether to bound each metric from both sides.
    pilot : (X, y), optional
        Other rows and labels to plan the tests on, such as out-of-fold scores. No rows of `X` are
        then set aside for that.
    time : array of shape (n_rows,), optional
        A number or a date for each row. If the errors rise with it, an assumption is violated and
        nothing is proven.
    prevalence : float, optional
        The positive class's share of new rows, if the sample was drawn class by class. The metrics
        are then proven at that share.
    assume : str or list of str, optional
        Checks on the rows to overrule, such as "distinct-rows" or "feature:age". The certificate
        lists each as an assumption. docs/checks.md has the names.
    groups : array of shape (n_rows,), optional
        The group of each row, such as a patient, if rows depend on each other within groups only.
        Every group then weighs the same.

    Returns
    -------
    CertifiedThreshold
        The threshold, a model that uses it, and the bounds there. It is false if a requirement is
        not proven.

    References
    ----------
    Tong, Feng and Li, Science Advances 4, 2018. Angelopoulos et al., Learn then Test, 2021.

    Examples
    --------
    >>> from riskbound import certify_threshold
    >>> from sklearn.linear_model import LogisticRegression
    >>> from riskbound.generators import GaussianClasses
    >>> X, y = GaussianClasses(distance=4).sample(1000, random_state=0)
    >>> model = LogisticRegression().fit(X[:200], y[:200])
    >>> found = certify_threshold(model, X[200:], y[200:], require="recall>=0.95")
    >>> found.met, found.scorecard["recall"].bound >= 0.95
    (True, True)
    """
    goal = Goal.of(
        positive=positive,
        costs=costs,
        require=require,
        abstain=abstain,
        metrics=metrics,
        two_sided=two_sided,
        prevalence=prevalence,
    )
    if not goal.requirements:
        raise ValueError("Give a requirement, such as require='recall>=0.8'.")
    if model is None and attack is not None:
        raise ValueError("Scores alone cannot be attacked. Pass the model and its rows.")
    data = Data.of(_rows_for(model, X), y, groups=groups, by=by, time=time)
    planning = None
    if pilot is not None:
        pilot_X = _rows_for(model, pilot[0])
        planning = Pilot(pilot_X, as_labels(pilot[1], pilot_X.shape[0]))

    classes = np.unique(data.y)
    if model is None and positive is not None and len(classes) > 2:
        # One score tells only two sides apart.
        high_class = Goal(positive).for_classes(classes).positive
        data = replace(data, y=against_the_rest(data.y, high_class))
        planning = planning and Pilot(planning.X, against_the_rest(planning.y, high_class))
        goal = replace(goal, positive=str(high_class))
    predictor: Predictor = (
        ScoreColumn(goal.positive) if model is None else FittedModel.of(snapshot(model))
    )
    spec = Spec(
        attack=Attack.of(attack, None),
        goal=goal,
        confidence_level=confidence_level,
        seed=random_state,
        assume=as_assumptions(assume),
        needs_threshold=True,
    )
    provenance = Provenance(call="riskbound.certify_threshold")
    proof = pipeline.certify(predictor, data, spec, provenance, pilot=planning).proof

    decision = proof.decision
    assert isinstance(proof.model, ThresholdClassifier)
    return CertifiedThreshold(
        met=bool(decision.met),
        threshold=proof.model.threshold,
        model=proof.model,
        scorecard=decision.scorecard,
        certificate=decision.certificate,
        counted_rows=proof.data.positions[proof.counted_rows],
        rows_needed=decision.rows_needed,
        verdict=decision.summary,
    )


def _rows_for(model: Estimator | None, X: Any) -> Rows:
    """Give the rows as a model takes them or, without one, as a column of scores."""
    rows = as_rows(X, allow_flat=True)
    return as_score_column(rows) if model is None else rows
