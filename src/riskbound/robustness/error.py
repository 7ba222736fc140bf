"""A fitted model's error under attack, on given rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from riskbound.inputs import (
    Array,
    Estimator,
    Rows,
    as_labels,
    as_rows,
    blocks,
    class_index,
    dense,
    numbers,
    require_finite,
    take,
)
from riskbound.robustness.linear import LinearWorstCase
from riskbound.robustness.unwrap import unwrap
from riskbound.threat import Attack


@dataclass(frozen=True, eq=False, repr=False)
class RobustError:
    """The share of the given rows that an attacker can get misclassified. It is no certificate.

    Attributes
    ----------
    examples : X, with each fooled row replaced by an input that `predict` gets wrong.
    fooled : the rows for which such an input was found. A misclassified row is its own.
    proven : the rows on which no attack can succeed.
    clean_error : the share misclassified without an attack.
    """

    examples: Rows
    fooled: Array
    proven: Array
    clean_error: float

    @property
    def lower(self) -> float:
        """The share of rows on which an attack was found."""
        return float(np.mean(self.fooled))

    @property
    def upper(self) -> float:
        """The share of rows not proven safe."""
        return float(np.mean(~self.proven))

    @property
    def exact(self) -> bool:
        """Whether every row was decided."""
        return bool(np.all(self.fooled | self.proven))

    def __repr__(self) -> str:
        return (
            f"RobustError(lower={self.lower:.4g}, upper={self.upper:.4g}, exact={self.exact}, "
            f"clean_error={self.clean_error:.4g}, n={len(self.fooled)})"
        )


def robust_error(
    model: Estimator,
    X: Any,
    y: Any,
    *,
    eps: Any,
    attack_norm: Any = "inf",
    feature_range: Any = None,
) -> RobustError:
    """How many of these rows an attacker can get a fitted model to misclassify.

    For linear models the answer is exact, except that a row which the attacker can bring to a
    tie counts in `upper` and, if `predict` breaks the tie rightly, not in `lower`.

    Parameters
    ----------
    eps : float, or one radius a feature (0: cannot be changed), in the units of `X`.
        The attacker may add any Δ with ‖Δ / eps‖ ≤ 1.
    attack_norm : 1, 2 or "inf"
    feature_range : (low, high), optional
        Numbers or one a feature. No value is moved out of this range, or further out of it.
    """
    X = as_rows(X)
    y = as_labels(y, X.shape[0])
    attack = Attack.of(X, eps, attack_norm, feature_range)
    audit = Audit(model, X, y, attack)
    fooled = audit.wrong.copy()
    index, found = [np.zeros(0, dtype=int)], []
    open_rows = np.flatnonzero(~audit.proven & ~audit.wrong)
    for block in blocks(len(open_rows), X.shape[1]):
        rows = open_rows[block]
        assert audit.worst_case is not None
        for moves in audit.worst_case.moves(rows):
            values = _moved(dense(numbers(take(X, rows))), moves, attack)
            attacked = _with_values(take(X, rows), np.arange(len(rows)), values, attack)
            works = (predict(model, attacked) != y[rows]) & ~fooled[rows]
            fooled[rows[works]] = True
            index.append(rows[works])
            found.append(sparse.csr_array(values[works]) if sparse.issparse(X) else values[works])
    examples = X.copy()
    if found:
        stack = sparse.vstack if sparse.issparse(X) else np.vstack
        examples = _with_values(X, np.concatenate(index), stack(found), attack)
    return RobustError(examples, fooled, audit.proven, float(audit.wrong.mean()))


class Audit:
    """Which rows a model gets `wrong`, and which are `proven` right under every attack."""

    def __init__(self, model: Estimator, X: Rows, y: Array, attack: Attack) -> None:
        require_finite(X, allow_nan=True)
        predicted = predict(model, X)
        self.wrong: Array = predicted != y
        self.proven: Array = ~self.wrong
        self.worst_case = None
        if attack.is_active:
            parts = unwrap(model)
            classes = np.asarray(getattr(parts.core, "classes_", []))
            self.worst_case = LinearWorstCase(parts, X, class_index(classes, y), attack)
            self.worst_case.confirm(class_index(classes, predicted))
            self.proven &= self.worst_case.proven()


def predict(model: Estimator, X: Rows) -> Array:
    """The model's answers, with columns matched by name."""
    if not hasattr(model, "predict"):
        raise TypeError(f"Expected a fitted classifier; {type(model).__name__} has no predict.")
    answers = np.asarray(model.predict(unwrap(model).aligned(X)))
    if answers.shape not in ((X.shape[0],), (X.shape[0], 1)):
        raise ValueError(f"predict must give one label a row; it gave shape {answers.shape}.")
    return answers.ravel().astype(object)


def _moved(values: Array, moves: Array, attack: Attack) -> Array:
    low, high = np.fmin(values, attack.low), np.fmax(values, attack.high)
    return np.asarray(np.clip(values + moves, low, high))


def _with_values(X: Rows, rows: Array, values: Any, attack: Attack) -> Rows:
    """A copy of `X` whose movable columns hold `values` in these rows."""
    if sparse.issparse(X):
        source = np.arange(X.shape[0])
        source[rows] = X.shape[0] + np.arange(len(rows))
        return type(X)(sparse.vstack([X, sparse.csr_array(values)], format="csr")[source])
    moving = np.flatnonzero(attack.radii)
    columns = numbers(X)[:, moving]
    columns[rows] = values[:, moving]
    if isinstance(X, pd.DataFrame):
        changed = X.copy()
        changed.isetitem(list(moving), pd.DataFrame(columns, index=X.index))
        return changed.copy()
    changed = X.astype(object if X.dtype == object else float)
    changed[:, moving] = columns
    return changed
