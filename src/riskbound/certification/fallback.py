"""A constant answer takes the place of a named model that the attack makes clearly worse."""

import numpy as np
from sklearn.pipeline import Pipeline

from riskbound.certification.sample import Sample
from riskbound.certification.search import Candidate
from riskbound.inputs import Estimator, class_index
from riskbound.models.constant import ConstantClassifier
from riskbound.resampling.lobag import LobagClassifier
from riskbound.robustness.audit import Audit
from riskbound.robustness.unwrap import Unwrapped, unwrap
from riskbound.threat import Attack

_ROWS_TO_CHECK = 300
_MEMBERS_TO_CHECK = 5


def constant_like(candidate: Candidate, training: Sample) -> Candidate:
    """The commonest class, behind the same preprocessing, so that it is stored like the rest."""
    answer = _commonest(training)
    steps = [*candidate.estimator.steps[:-1], ("model", ConstantClassifier(answer))]
    return Candidate(Pipeline(steps), {"answer": answer})


def loses_to_constant(error: float, sample: Sample) -> bool:
    """Whether an error on these rows exceeds a constant answer's by a standard error."""
    others = sample.y != _commonest(sample)
    # Weights may ask for a model that errs on more rows than the constant does.
    rate = max(others.mean(), np.average(others, weights=sample.weights))
    n = sample.n_units
    return bool(error > rate + np.sqrt((rate * (1 - rate) + 1 / n) / n))


def fails_on_own_rows(model: Estimator, training: Sample, attack: Attack) -> bool:
    """Whether the model loses to a constant on its training rows; for a vote, out of bag.

    Cross-validation can miss this: with equal classes, an intercept may fall on a tie.
    """
    parts, rows = unwrap(model), training[:_ROWS_TO_CHECK]
    if not isinstance(parts.core, LobagClassifier):
        return loses_to_constant(1 - Audit(model, rows.X, rows.y, attack).proven.mean(), rows)
    vote, unsafe = parts.core, []
    for member, is_out in zip(vote.estimators_[:_MEMBERS_TO_CHECK], vote.out_of_bag_, strict=False):
        if len(member.classes_) > 1 and len(unseen := rows[is_out[: len(rows)]]):
            codes = class_index(vote.classes_, unseen.y)
            unsafe += list(~Audit(Unwrapped(parts.steps, member), unseen.X, codes, attack).proven)
    return bool(unsafe) and loses_to_constant(float(np.mean(unsafe)), rows)


def _commonest(sample: Sample) -> object:
    classes, codes = np.unique(sample.y, return_inverse=True)
    return classes.tolist()[np.bincount(codes, sample.weights).argmax()]
