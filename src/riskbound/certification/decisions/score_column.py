"""A column of scores, as the model that reads just that column."""

from dataclasses import dataclass, replace

import numpy as np

from riskbound.inputs import Array, Rows, numeric_columns, to_float
from riskbound.quantities.goal import Goal
from riskbound.verification.families.linear import Linear
from riskbound.verification.model import VerifiableModel


@dataclass(frozen=True, eq=False)
class ScoreColumn:
    """High scores stand for the second of the two `classes`."""

    classes: Array
    names: list[str] | None = None

    @classmethod
    def of(
        cls, classes: Array, goal: Goal, names: list[str] | None = None
    ) -> tuple["ScoreColumn", Goal]:
        """With the goal checked against these classes."""
        if len(classes) != 2:
            raise ValueError(
                f"One score tells two sides apart, and the labels have {len(classes)} "
                + ("class." if len(classes) < 2 else "classes. Name the positive one.")
            )
        high = classes.tolist()[1] if goal.positive is None else goal.positive
        high = Goal(high).for_classes(classes).positive
        ordered = classes if classes.tolist()[1] == high else classes[::-1].copy()
        goal = replace(goal, positive=None if goal.abstain else high).for_classes(classes)
        return cls(ordered, names), goal

    def as_model(self, uncounted: Rows | None) -> VerifiableModel:
        """The classes tie at 0, or at 0.5 if the `uncounted` scores look like probabilities."""
        tie = 0.0
        if uncounted is not None and (values := to_float(uncounted)).min() >= 0:
            if values.max() > 1:
                raise ValueError(
                    "To abstain, scores must be probabilities, or margins on both sides of 0. "
                    "Subtract the score at which the classes tie."
                )
            tie = 0.5
        return VerifiableModel(
            (), Linear(np.ones((1, 1)), np.array([-tie]), self.classes), self.names
        )


def as_score_column(X: Rows) -> Array:
    X = X.reshape(-1, 1) if X.ndim == 1 else X
    if X.shape[1:] != (1,) or not numeric_columns(X).all():
        raise ValueError("Without a model, X must hold one number for each row: its score.")
    if len(gaps := np.flatnonzero(~np.isfinite(scores := np.asarray(to_float(X))))):
        raise ValueError(f"The score of row {gaps[0]} is missing or infinite. Give every row one.")
    return scores
