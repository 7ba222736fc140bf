"""What makes a true bound worth less than it seems."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.inputs import Array, Estimator, Rows, take
from riskbound.options import option, speaks_in_flags
from riskbound.threat import ThreatModel
from riskbound.verification.engine import predict

_FIRST_LOOK = 100
_ROWS_EXCHANGED = 2000
_EXCHANGES = 3
# Of the share that each class would have if all were equally common.
_RARE = 0.3
_MORE_EFFORT = 8


def constant_predictions(predictions: Array) -> tuple[str, ...]:
    """Remark on it if all predictions are the same."""
    if len(predictions) < 2 or np.any(predictions != predictions[0]):
        return ()
    rows = f"on all {len(predictions):,} counted rows"
    if predictions.dtype.kind == "f":
        return (f"The model predicts the same value {rows}.",)
    return (
        f"The model always gives the same answer, {predictions[0]}, {rows}: it finds no row of "
        "another class.",
    )


def rare_class(y: Array) -> tuple[str, ...]:
    """Say what to ask for if a class is so rare that a low error can hide a useless model."""
    classes, counts = np.unique(y, return_counts=True)
    share = counts.min() / len(y)
    if share * len(classes) >= _RARE:
        return ()
    rare = classes.tolist()[counts.argmin()]
    return (
        f"Class {rare} is rare ({share:.1%} of the counted rows), so a low error says little about "
        f"finding it. Ask for what matters, as in {option('positive', rare)} with "
        f"{option('require', 'recall>=0.7')}, or price the mistakes with {option('cost')}.",
    )


def undecided_rows(n_undecided: int, n_rows: int, threat: ThreatModel) -> tuple[str, ...]:
    """Say what to ask for if the verifier's budget left rows undecided."""
    if not n_undecided:
        return ()
    more = _MORE_EFFORT * threat.effort
    asked = option("effort", more) if speaks_in_flags() else f"Attack(..., effort={more})"
    return (
        f"The verifier could neither prove nor attack {n_undecided:,} of the {n_rows:,} counted "
        f"rows, and such rows count as lost to the attacker. With {asked} it works longer and "
        "may prove more.",
    )


def remarks_on_model(
    model: Estimator, X: Rows, threat: ThreatModel, is_attack_harmless: bool
) -> tuple[str, ...]:
    """Remark on it if the model predicts one class for all rows, or ignores all that can move."""
    seems_constant = constant_predictions(predict(model, take(X, slice(_FIRST_LOOK))))
    if seems_constant and (remarks := constant_predictions(predict(model, X))):
        return remarks
    # The attacker can write values that no row holds, which an exchange would never show.
    if threat.fixed and is_attack_harmless and _ignores(model, X, threat.movable):
        return (
            "The model ignores every column that the attacker can move: exchanging their values "
            "between rows changes none of its answers.",
        )
    return ()


def _ignores(model: Estimator, X: Rows, columns: Array) -> bool:
    """Tell whether no prediction changes when the marked columns are exchanged between rows."""
    rng = np.random.default_rng(0)
    order = rng.permutation(X.shape[0])
    for size in (_FIRST_LOOK, *[_ROWS_EXCHANGED] * _EXCHANGES):
        rows = take(X, order[:size])
        mixed = with_columns_of(rows, take(X, rng.permutation(order)[:size]), columns)
        if np.any(predict(model, mixed) != predict(model, rows)):
            return False
    return True


def with_columns_of(X: Rows, other: Rows, chosen: Array) -> Rows:
    """Copy the rows X, with the columns that `chosen` marks taken from as many `other` rows."""
    if isinstance(X, pd.DataFrame):
        assert isinstance(other, pd.DataFrame)
        mixed = X.copy()
        positions = np.flatnonzero(chosen).tolist()
        columns: Any = other.iloc[:, positions].set_axis(X.index)
        mixed.isetitem(positions, columns)
        return mixed.copy()
    if isinstance(X, np.ndarray):
        return np.where(chosen, np.asarray(other), X)
    kept = X @ sparse.diags_array(1.0 * ~chosen)
    return sparse.csr_array(kept + sparse.csr_array(other) @ sparse.diags_array(1.0 * chosen))
