"""What makes a true bound worth less than it seems."""

import shlex

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.certification.certificate import Certificate
from riskbound.inputs import Array, Estimator, Rows, take
from riskbound.threat import ThreatModel
from riskbound.verification.engine import predict

_FIRST_LOOK = 100
_ROWS_EXCHANGED = 2000
_EXCHANGES = 3
# Of the share that each class would have if all were equally common.
_RARE = 0.3


def constant_answers(answers: Array) -> tuple[str, ...]:
    if len(answers) < 2 or np.any(answers != answers[0]):
        return ()
    return (
        f"The model always gives the same answer, {answers[0]}, on all {len(answers):,} counted "
        "rows: it finds no row of another class.",
    )


def rare_class(y: Array) -> tuple[str, ...]:
    """What to ask for, where a low error can hide a model that is of no use."""
    classes, counts = np.unique(y, return_counts=True)
    if (share := counts.min() / len(y)) * len(classes) >= _RARE:
        return ()
    rare = classes.tolist()[counts.argmin()]
    return (
        f"Class {rare} is rare ({share:.1%} of the counted rows), so a low error says little about "
        f"finding it. Ask for what matters, as in --positive {shlex.quote(str(rare))} --require "
        "'recall>=0.7', or price the mistakes with --cost (in Python: positive, require, costs).",
    )


def remarks_on(
    model: Estimator, X: Rows, threat: ThreatModel, found: Certificate
) -> tuple[str, ...]:
    """Whether the model gives one answer to these rows, or ignores all that can be moved."""
    is_constant = constant_answers(predict(model, take(X, slice(_FIRST_LOOK))))
    if is_constant and (remarks := constant_answers(predict(model, X))):
        return remarks
    # The attacker can write values that no row holds, which an exchange would never show.
    if (
        threat.fixed
        and found.empirical <= found.clean.empirical
        and _ignores(model, X, threat.movable)
    ):
        return (
            "The model ignores every column that the attacker can move: exchanging their values "
            "between rows changes none of its answers.",
        )
    return ()


def _ignores(model: Estimator, X: Rows, movable: Array) -> bool:
    rng = np.random.default_rng(0)
    order = rng.permutation(X.shape[0])
    for size in (_FIRST_LOOK, *[_ROWS_EXCHANGED] * _EXCHANGES):
        rows = take(X, order[:size])
        mixed = with_columns_of(rows, take(X, rng.permutation(order)[:size]), movable)
        if np.any(predict(model, mixed) != predict(model, rows)):
            return False
    return True


def with_columns_of(X: Rows, other: Rows, chosen: Array) -> Rows:
    if sparse.issparse(X):
        return X @ sparse.diags_array(1.0 * ~chosen) + other @ sparse.diags_array(1.0 * chosen)
    if not isinstance(X, pd.DataFrame):
        return np.where(chosen, other, X)
    mixed, positions = X.copy(), np.flatnonzero(chosen).tolist()
    mixed.isetitem(positions, other.iloc[:, positions].set_axis(X.index))
    return mixed.copy()
