"""A constant prediction takes the place of a named model that the attack makes worse than one."""

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from riskbound.certification.selection.candidates import Candidate
from riskbound.certification.selection.criterion import Criterion, mean_error
from riskbound.certification.splits import Sample
from riskbound.inputs import Array, Estimator, Trainable, class_index
from riskbound.models.constant import ConstantClassifier
from riskbound.preprocessing.table_coder import TableCoder
from riskbound.resampling.lobag import LobagClassifier
from riskbound.threat import ThreatModel
from riskbound.verification.engine import Verification
from riskbound.verification.readers.scikit_learn import is_svm
from riskbound.wrappers import Unwrapped, unwrap

_ROWS_TO_CHECK = 300
_FEWEST_TO_RECHECK = 30
_MEMBERS_TO_CHECK = 5


def constant_like(candidate: Candidate, training: Sample) -> Candidate:
    """Build a candidate that always predicts the commonest class.

    It stands behind the same preprocessing as `candidate`, so that it is stored like the rest.
    """
    prediction = _commonest(training)
    if isinstance(candidate.estimator, Pipeline):
        steps = candidate.estimator.steps[:-1]
    else:
        steps = [] if sparse.issparse(training.source) else [("code", TableCoder.learn(training.X))]
    return Candidate(
        Pipeline([*steps, ("model", ConstantClassifier(prediction))]), {"answer": prediction}
    )


def loses_to_constant(
    model: Trainable, validation_error: float | None, training: Sample, threat: ThreatModel
) -> bool:
    """Tell whether a model is a standard error worse than a constant, on unseen rows or its own.

    Its own rows show what cross-validation can miss, such as an intercept that falls on a tie.
    With more columns than rows they show nothing, so the model must win by a standard error.
    """
    core = unwrap(model).core
    rows = training[:_ROWS_TO_CHECK]
    leeway = -1 if training.source.shape[1] > len(training) else 1
    if isinstance(core, LobagClassifier):
        return _exceeds(_out_of_bag_error(model, rows, threat), rows, leeway)
    if validation_error is not None and _exceeds(validation_error, training, leeway):
        unseen, rest = training.split(min(training.n_units // 5, _ROWS_TO_CHECK))
        # Tuning verifies a kernel in haste, which overstates its error on many rows.
        is_doubtful = is_svm(core) and len(unseen) >= _FEWEST_TO_RECHECK and rest.has_two_classes()
        if not is_doubtful or _exceeds(
            _error(rest.fit(model), unseen, threat), unseen, min(leeway, 0)
        ):
            return True
    return _exceeds(_error(model, rows, threat), rows, 1)


def constant_error(sample: Sample) -> float:
    """Compute the weighted share of the rows that are not of the commonest class."""
    return mean_error(sample.y != _commonest(sample), sample)


def _exceeds(error: float, sample: Sample, leeway: int) -> bool:
    """Tell whether an error on these rows is above a constant's plus `leeway` standard errors."""
    rate = constant_error(sample)
    n = Criterion().effective_size(sample)
    return bool(error > max(0, rate + leeway * np.sqrt((rate * (1 - rate) + 1 / n) / n)))


def _error(model: Estimator, sample: Sample, threat: ThreatModel) -> float:
    """Compute the weighted share of the rows on which the model is not proven right."""
    return mean_error(~Verification(model, sample.X, sample.y, threat).proven, sample)


def _out_of_bag_error(model: Estimator, first_rows: Sample, threat: ThreatModel) -> float:
    """Average the robust error of a vote's first few members, each on the rows that it lacks."""
    parts = unwrap(model)
    errors = []
    vote = parts.core
    for member, is_out in zip(vote.estimators_[:_MEMBERS_TO_CHECK], vote.out_of_bag_, strict=False):
        if len(member.classes_) > 1 and len(unseen := first_rows[is_out[: len(first_rows)]]):
            codes = class_index(vote.classes_, unseen.y)
            coded = threat.for_codes(vote.classes_)
            verified = Verification(Unwrapped(parts.steps, member), unseen.X, codes, coded)
            errors += [mean_error(~verified.proven, unseen)] * len(unseen)
    return sum(errors) / max(1, len(errors))


def _commonest(sample: Sample) -> object:
    """Find the class with the most weight."""
    classes, codes = np.unique(sample.y, return_inverse=True)
    return classes.tolist()[np.bincount(codes, _weights(sample)).argmax()]


def _weights(sample: Sample) -> Array | None:
    """Give the rows' weights, or None if they have none or all are 0."""
    return sample.weights if sample.is_weighted.any() else None
