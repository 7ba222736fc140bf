"""Which of a model's predictions no attack can change, on rows that have no labels."""

import numpy as np
import pandas as pd

from riskbound.inputs import Array, Estimator, Rows
from riskbound.threat import Attack, ThreatModel
from riskbound.verification.engine import Verification
from riskbound.wrappers import unwrap


def stable_predictions(model: Estimator, X: Rows, certified: ThreatModel) -> Array:
    """Mark the rows whose prediction is proven to stay the same under a certified attack.

    A row's true class is unknown here, so every row is taken to attack. To abstain is not stable.
    """
    X = as_certified(model, X, certified)
    threat = Attack.from_threat(certified).on(X).for_every_class()
    verified = Verification(model, X, None, threat)
    return np.asarray(verified.proven & pd.notna(verified.predictions))


def as_certified(model: Estimator, X: Rows, certified: ThreatModel) -> Rows:
    """Put the columns of new rows in the order that a certified attack counts them in."""
    names = certified.names
    if isinstance(X, pd.DataFrame) and names is not None and set(names) <= set(X.columns):
        return X[list(names)]
    parts = unwrap(model)
    X = parts.aligned(X)
    has_same_names = isinstance(X, pd.DataFrame) and set(names or ()) == set(X.columns)
    return X[list(names or ())] if has_same_names else X
