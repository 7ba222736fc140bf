"""Find the form in which a model knows a column's text, where it does not list its categories."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from riskbound.inputs import Array, Estimator
from riskbound.preprocessing.as_fitted import FORMS, AsFitted, Categories
from riskbound.verification.scores import DECISION, PROBABILITY
from riskbound.wrappers import ask

_ROWS_TRIED = 1000
_NEW = "~new value~"


def with_known_forms(step: AsFitted, model: Estimator, X: pd.DataFrame) -> AsFitted:
    """Each column gets the form in which most rows score otherwise than with a new category."""
    method = next(each for each in (PROBABILITY, DECISION, "predict") if hasattr(model, each))
    X = X.iloc[:: -(-len(X) // _ROWS_TRIED)]

    def scores(own: AsFitted, rows: pd.DataFrame) -> Array | None:
        try:
            return ask(model, method, own.transform(rows)).reshape(len(rows), -1)
        except Exception:
            # Each library has its own error for a category that it does not know.
            return None

    for j, own in enumerate(step.categories):
        if own is not None and not len(own.values):
            step = _best(step, j, X, scores)
    return step


def _best(
    step: AsFitted,
    column: int,
    X: pd.DataFrame,
    scores: Callable[[AsFitted, pd.DataFrame], Array | None],
) -> AsFitted:
    unknown, nothing = scores(step, X.assign(**{step.names[column]: _NEW})), np.zeros(0, object)

    def in_form(form: str) -> AsFitted:
        categories = list(step.categories)
        categories[column] = Categories(nothing, form=form)
        return replace(step, categories=categories)

    def n_known(form: str) -> int:
        if (found := scores(in_form(form), X)) is None:
            return -1
        return len(X) if unknown is None else int(np.any(found != unknown, axis=1).sum())

    return in_form(max(FORMS, key=n_known))
